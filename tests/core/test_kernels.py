import jax
import jax.numpy as jnp
import numpy as np
import pytest
from brute_force import compute_kriging
from scipy.spatial.distance import cdist
from scipy.special import gamma, kv
from shapes import build_square_mesh

import meshgp as mg

RNG = np.random.default_rng(0)
X = RNG.random((40, 2))
X_NEW = RNG.random((6, 2))
Y = np.sin(4 * X[:, 0]) + X[:, 1] + 0.05 * RNG.normal(size=40)


def evaluate_bessel_matern(a, b, nu):
    scaled = np.sqrt(2 * nu) * np.maximum(cdist(a, b), 1e-100)
    return np.where(
        scaled < 1e-50, 1, 2 ** (1 - nu) / gamma(nu) * scaled**nu * kv(nu, np.maximum(scaled, 1e-9))
    )


def evaluate_gaussian(u, v):
    return jnp.exp(-jnp.sum((u - v) ** 2) / 2)


@pytest.mark.parametrize("nu", [0.3, 0.5, 1.0, 1.5, 2.2, 2.5, 12.0])
def test_radial_matern_of_any_smoothness(nu):
    scales = np.array([0.3, 0.8])
    u = X / scales
    v = X_NEW / scales
    K, cross_cov, prior_cov = (2 * evaluate_bessel_matern(a, b, nu) for a, b in ((u, u), (v, u), (v, v)))
    expected = compute_kriging(K, cross_cov, prior_cov, np.ones((40, 1)), np.ones((6, 1)), Y, 0.01)
    post = mg.fit(X, Y, mg.Matern(nu, scales, 2.0), extra_noise_sd=0.1)
    assert post.log_likelihood == pytest.approx(expected.reml, rel=1e-9)
    np.testing.assert_allclose(post.predict(X_NEW).mean, expected.mean, atol=1e-10)
    np.testing.assert_allclose(post.predict(X_NEW).cov, expected.cov, atol=1e-10)


@pytest.mark.parametrize(
    "kernel",
    [
        mg.Matern(0.8, 0.5, 1.0),
        mg.Matern(3.3, [0.3, 0.6], 1.0, product=True) + mg.RBF(2.0, 0.5),
        mg.CustomKernel(lambda u, v, c: (c + u @ v) ** 3, 1.0, 1.0, c=0.5),
    ],
    ids=["rough", "sum", "not stationary"],
)
def test_derivatives_match_finite_differences(kernel):
    post = mg.fit(X, Y, kernel, "quadratic", extra_noise_sd=0.1)
    for axis, step in enumerate(1e-5 * np.eye(2)):
        for name in ("mean", "sd"):
            forward = getattr(post.predict(X_NEW + step), name)
            backward = getattr(post.predict(X_NEW - step), name)
            derivative = getattr(post.predict(X_NEW).derivatives, name)[:, axis]
            np.testing.assert_allclose(derivative, (forward - backward) / 2e-5, atol=1e-6)


def test_custom_kernel_matches_built_in_kernel():
    custom = mg.fit(X, Y, mg.CustomKernel(evaluate_gaussian), method="reml")
    built_in = mg.fit(X, Y, mg.RBF(), method="reml")
    assert custom.log_likelihood == pytest.approx(built_in.log_likelihood, abs=1e-3)
    equivalent = mg.fit(
        X, Y, mg.RBF(custom.kernel.lengthscale, custom.kernel.variance), extra_noise_sd=custom.extra_noise_sd
    )
    np.testing.assert_allclose(custom.gradient(X_NEW).cov, equivalent.gradient(X_NEW).cov, rtol=1e-7)


@pytest.mark.parametrize(
    "build_kernel",
    [
        lambda: mg.Matern(nu=0),
        lambda: mg.RBF(variance=[1, 2]),
        lambda: mg.PowerExponential(2.5),
        lambda: mg.White(np.nan),
    ],
)
def test_invalid_parameters_are_rejected(build_kernel):
    with pytest.raises(mg.InputError, match="must be"):
        build_kernel()


def test_fixed_parameters_are_not_estimated():
    post = mg.fit(X, Y, mg.Matern(1.5, variance=0.7) + mg.RBF(lengthscale=2.0), extra_noise_sd=0.03)
    rough, smooth = post.kernel.parts
    assert (rough.nu, rough.variance, smooth.lengthscale, post.extra_noise_sd) == (1.5, 0.7, 2.0, 0.03)
    assert post.model.estimated == ("0.lengthscale", "1.variance")


INPUT_CASES = {
    "arrays": lambda: (X, {}),
    "whole spectrum": lambda: (mg.Mesh(*build_square_mesh(30)).at(np.arange(40) * 22), {}),
    "low rank": lambda: (mg.Mesh(*build_square_mesh(10)).at(np.arange(40) * 2), {"rank": 20}),
}


@pytest.mark.parametrize("input_case", INPUT_CASES)
def test_jax_differentiates_the_likelihood(input_case):
    where, options = INPUT_CASES[input_case]()

    def compute_traced_likelihood(parameters):
        return mg.log_likelihood(
            where, Y, mg.Matern(*parameters[:3]), "linear", 0.02, parameters[3], **options
        )

    def compute_fitted_likelihood(parameters):
        return mg.fit(
            where, Y, mg.Matern(*parameters[:3]), "linear", 0.02, parameters[3], **options
        ).log_likelihood

    point = np.array([1.3, 0.4, 0.8, 0.1])
    with jax.enable_x64():
        value, gradient = map(np.asarray, jax.jit(jax.value_and_grad(compute_traced_likelihood))(point))
    assert value == pytest.approx(compute_fitted_likelihood(point), rel=1e-7)
    differences = [
        (compute_fitted_likelihood(point + step) - compute_fitted_likelihood(point - step)) / 2e-5
        for step in 1e-5 * np.eye(4)
    ]
    np.testing.assert_allclose(gradient, differences, rtol=1e-4)


def test_single_precision_tracing_is_rejected():
    with pytest.raises(mg.InputError, match="enable_x64"):
        jax.grad(lambda scale: mg.log_likelihood(X, Y, mg.RBF(scale, 1.0), noise_sd=0.1))(0.3)


@pytest.mark.parametrize("input_case", INPUT_CASES)
def test_device_fit_matches_host_fit(input_case):
    where, options = INPUT_CASES[input_case]()
    x = getattr(where, "positions", where)
    y = np.sin(4 * x[:, 0]) + x[:, 1] + 0.1 * np.random.default_rng(1).normal(size=40)
    names = None, jax.default_backend()  # a GPU, where there is one
    host, device = (mg.fit(where, y, mg.Matern(1.5), device=name, **options) for name in names)
    assert device.log_likelihood == pytest.approx(host.log_likelihood, abs=1e-2)
    assert type(device.predict(where).sd) is np.ndarray
    np.testing.assert_allclose(device.predict(where).sd, host.predict(where).sd, rtol=2e-2)
    np.testing.assert_allclose(device.leave_one_out().mean, host.leave_one_out().mean, atol=1e-2)
    assert not jax.config.jax_enable_x64


def test_error_names_unavailable_device():
    with pytest.raises(mg.InputError, match="'tpu' is not available"):
        mg.fit(X, Y, device="tpu")
