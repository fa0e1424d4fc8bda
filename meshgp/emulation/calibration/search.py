"""The search for the posterior's modes, by least squares from many starts.

Tempering alone loses a narrow mode, since it has little probability until the power is nearly 1.
"""

import numpy as np
from scipy.linalg import block_diag
from scipy.special import ndtri

from meshgp.emulation.calibration.proposals import StudentMixture
from meshgp.emulation.calibration.target import MIN_P_VALUE, CalibrationTarget
from meshgp.support.sobol import generate_sobol_points
from meshgp.support.types import Floats

MAX_START_COUNT = 4096
_MAX_MODE_COUNT = 64


def search_modes(target: CalibrationTarget, rng: np.random.Generator) -> tuple[StudentMixture, bool]:
    """Return a mixture of the prior and the modes' Laplace approximations, and whether the search converged.

    It has converged if 8 starts reach the least cost. The starts are doubled until they do, and until that
    optimum explains y. Each round holds the nuisance parameters at the best so far, and reweights each
    point by its own kriging error.
    """
    free_count = len(target.free_indices)
    best = np.zeros((1, free_count + target.likelihood.nuisance_count))
    trials = ndtri(generate_sobol_points(256 if target.likelihood.nuisance_count else 1, best.shape[1], rng))
    points = np.zeros((0, free_count))
    while True:
        starts = ndtri(generate_sobol_points(max(len(points), 256), free_count, rng))
        points = np.vstack([points, starts])
        for _ in range(3):
            params, _ = target.decode_points(points)
            factors, log_determinants = target.likelihood.whiten_factors(
                params, target.decode_points(best)[1]
            )
            points, costs, hessians = _minimise_costs(target, factors, points)
            optima = np.hstack([points, np.tile(best[:, free_count:], (len(points), 1))])
            log_densities = np.maximum(target.compute_log_density(optima), -1e300)
            trials[:, :free_count] = points[log_densities.argmax()]
            best = trials[[target.compute_log_density(trials).argmax()]]
        costs += log_determinants / 2
        is_converged = bool(np.sum(costs < costs.min() + 2 + free_count / 2) >= 8)
        if len(points) >= MAX_START_COUNT or (is_converged and target.compute_p_value(best) > MIN_P_VALUE):
            return _build_mixture(optima, log_densities, hessians), is_converged


def _minimise_costs(
    target: CalibrationTarget, factors: Floats, points: Floats
) -> tuple[Floats, Floats, Floats]:
    """Take up to 10 Levenberg-Marquardt steps from each point. Return the points, costs and Hessians."""
    points = points.copy()
    costs, gradients, hessians = target.linearise_cost(factors, points)
    identity = np.eye(points.shape[1])
    damping = np.full(len(points), 1e-3)
    for _ in range(10):
        damped = hessians * (1 + damping[:, None, None] * identity)
        steps = -np.linalg.solve(damped, gradients[..., None])[..., 0]
        rows = np.flatnonzero(-np.vecdot(steps, gradients) > 0.1 + 1e-3 * (costs - costs.min()))
        if not len(rows):
            break
        trials = points[rows] + steps[rows] / np.maximum(np.abs(steps[rows]).max(axis=1, keepdims=True), 1)
        results = target.linearise_cost(factors[rows], trials)
        is_better = results[0] < costs[rows]
        damping[rows] *= np.where(is_better, 0.1, 20)
        for array, values in zip((points, costs, gradients, hessians), (trials, *results), strict=True):
            array[rows[is_better]] = values[is_better]
    return points, costs, hessians


def _build_mixture(optima: Floats, log_densities: Floats, hessians: Floats) -> StudentMixture:
    """The prior has weight 1/4. The distinct optima share the rest, with heavy-tailed weights.

    Their densities are at the nuisance parameters of the best one, which understates the others' masses.
    """
    free_count = hessians.shape[1]
    log_masses = log_densities - np.linalg.slogdet(hessians)[1] / 2
    weights = 1 / (2 + np.minimum(log_masses.max() - log_masses, 1e3)) ** 2
    remaining = np.argsort(-log_densities)
    remaining = remaining[weights[remaining] > 1e-4]
    selected: list[int] = []
    while len(remaining) and len(selected) < _MAX_MODE_COUNT:
        selected.append(remaining[0])
        offsets = (optima[remaining] - optima[selected[-1]])[:, :free_count]
        remaining = remaining[np.vecdot(offsets @ hessians[selected[-1]], offsets) > 9 + free_count]
    nuisance_factor = 0.6 * np.eye(optima.shape[1] - free_count)
    factors = [
        block_diag(each, nuisance_factor) for each in np.linalg.cholesky(np.linalg.inv(hessians[selected]))
    ]
    return StudentMixture(
        np.append(0.25, 0.75 * weights[selected] / weights[selected].sum()),
        np.vstack([np.zeros(optima.shape[1]), optima[selected]]),
        np.array([np.eye(optima.shape[1]), *factors]),
    )
