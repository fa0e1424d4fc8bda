"""Sample a kernel's parameters with NumPyro, with their uncertainty. Writes numpyro_hyperparameters.png.

Needs the extras "numpyro" and "plot". The likelihood takes sites on a mesh or graph in the same way.
"""

import jax
import matplotlib.pyplot as plt
import numpy as np
import numpyro
from numpyro.distributions import LogNormal
from numpyro.infer import MCMC, NUTS

import meshgp as mg

rng = np.random.default_rng(3)
X = rng.uniform(0, 10, (12, 1))
grid = np.linspace(0, 10, 200)[:, None]
y = np.sin(X[:, 0]) + rng.normal(0, 0.2, len(X))


def define_model():
    lengthscale = numpyro.sample("lengthscale", LogNormal(np.log(2), 1))
    variance = numpyro.sample("variance", LogNormal(0, 1))
    noise_sd = numpyro.sample("noise_sd", LogNormal(np.log(0.2), 1))
    kernel = mg.Matern(2.5, lengthscale, variance)
    # The default, REML, integrates the trend out under a flat prior.
    numpyro.factor("y", mg.log_likelihood(X, y, kernel, extra_noise_sd=noise_sd))


with jax.enable_x64():
    sampler = MCMC(NUTS(define_model), num_warmup=200, num_samples=400, progress_bar=False)
    sampler.run(jax.random.key(0))
    sampler.print_summary()
    draws = {name: np.asarray(values) for name, values in sampler.get_samples().items()}

# With every parameter given, fit only conditions. Curves from many such fits carry both kinds of uncertainty.
thinned_draws = np.column_stack([draws["lengthscale"], draws["variance"], draws["noise_sd"]])[::10]
curves = [
    mg.fit(X, y, mg.Matern(2.5, lengthscale, variance), extra_noise_sd=noise_sd).sample(50, grid, rng)
    for lengthscale, variance, noise_sd in thinned_draws
]
fitted = mg.fit(X, y, mg.Matern(2.5))

figure, (parameter_axes, curve_axes) = plt.subplots(
    1, 2, figsize=(10, 4), width_ratios=(2, 3), layout="constrained"
)
parameter_axes.plot(draws["lengthscale"], draws["noise_sd"], ".", alpha=0.3, label="draws")
parameter_axes.plot(fitted.kernel.lengthscale, fitted.extra_noise_sd, "*", markersize=14, label="mg.fit")
parameter_axes.set(xlabel="length scale", ylabel="noise sd")
parameter_axes.legend()
band = np.quantile(np.vstack(curves), [0.025, 0.975], axis=0)
curve_axes.fill_between(grid[:, 0], *band, alpha=0.3, label="95%, parameters sampled")
lower, upper = fitted.predict(grid).interval()
curve_axes.plot(grid, lower, "C1", label="95%, parameters of mg.fit")
curve_axes.plot(grid, upper, "C1")
curve_axes.plot(grid, np.sin(grid), "k--", label="truth")
curve_axes.plot(X, y, "ko")
curve_axes.set(xlabel="x", ylabel="y")
curve_axes.legend()
figure.savefig("numpyro_hyperparameters.png", dpi=120)
