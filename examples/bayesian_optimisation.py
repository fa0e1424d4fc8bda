"""Minimise Branin by expected improvement, two runs at a time. Writes bayesian_optimisation.png."""

import matplotlib.pyplot as plt
import numpy as np

import meshgp as mg

BOUNDS = np.array([[-5.0, 10.0], [0.0, 15.0]])
MINIMUM = 0.397887
INITIAL_RUN_COUNT = 10


def evaluate_branin(X):
    x1 = X[..., 0]
    x2 = X[..., 1]
    residual = x2 - 5.1 * x1**2 / (4 * np.pi**2) + 5 * x1 / np.pi - 6
    return residual**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x1) + 10


X = np.random.default_rng(0).uniform(*BOUNDS.T, (INITIAL_RUN_COUNT, 2))
for step in range(12):
    post = mg.fit(X, evaluate_branin(X), mg.Matern(nu=2.5), extra_noise_sd=0)
    batch = mg.design.suggest(post, 2, "ei", bounds=BOUNDS, seed=step)
    X = np.vstack([X, batch])
y = evaluate_branin(X)
print(f"best of {len(y)} runs: {y.min():.4f} at {X[y.argmin()].round(3)}; the minimum is {MINIMUM:.4f}")

figure, (map_axes, history_axes) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
grid = np.stack(np.meshgrid(*np.linspace(*BOUNDS.T, 150).T), axis=-1)
contours = map_axes.contourf(*grid.T, np.log10(evaluate_branin(grid)).T, 20)
figure.colorbar(contours, label="log10 Branin")
map_axes.scatter(*X[:INITIAL_RUN_COUNT].T, c="white", edgecolors="black", label="random start")
map_axes.scatter(*X[INITIAL_RUN_COUNT:].T, c="tab:red", edgecolors="white", label="suggested", clip_on=False)
map_axes.set(xlabel="x1", ylabel="x2")
map_axes.legend()
history_axes.semilogy(1 + np.arange(len(y)), np.minimum.accumulate(y) - MINIMUM, drawstyle="steps-post")
history_axes.set(xlabel="runs", ylabel="best value above the minimum")
figure.savefig("bayesian_optimisation.png", dpi=120)
