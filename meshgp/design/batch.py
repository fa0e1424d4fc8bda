"""Expected improvement of the best point of a batch.

With gains G ~ N(u, S), the value is the sum over k of E[G_k; A_k], where A_k is the event that G_k is
positive and the largest. The gradient in point k is E[grad G_k; A_k]. Each A_k is an orthant, which Genz's
method samples directly, so the relative error stays small however unlikely an improvement is.
"""

from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from meshgp.design.improvement import ImprovementTarget, build_target, has_gradient
from meshgp.linalg.dense import compute_triangular_root, matmul, solve_lower
from meshgp.posterior import Posterior, Prediction
from meshgp.support.checks import check_rows, check_seed, make_read_only
from meshgp.support.errors import InputError
from meshgp.support.sobol import generate_sobol_points
from meshgp.support.types import Floats


def batch_expected_improvement(
    post: Posterior,
    X: Any,
    threshold: float | None = None,
    minimize: bool = True,
    *,
    seed: Any = 0,
    trend_uncertainty: bool = True,
    covariates: Any = None,
) -> tuple[float, Floats]:
    """Return E max(0, threshold - min_i f(x_i)), and its gradient in each of the q points, (q, d).

    It is a quasi-Monte Carlo estimate, fixed by `seed`. The arguments are as in `expected_improvement`.
    """
    target = build_target(post, threshold, minimize)
    field = post.predict(X, trend_uncertainty, covariates=covariates)
    if not 0 < len(field.points) <= 100:
        raise InputError(
            f"must be a batch of 1 to 100 points, but has {len(field.points):,}",
            argument="X",
            remedy="to score points one by one, use expected_improvement",
        )
    check_rows(np.isnan(field.mean), "has vertices of no cell in {rows}", argument="X", remedy="drop them")
    uniforms = generate_sobol_points(2**13, len(field.points), check_seed(seed))
    value, gradient = estimate_batch_improvement(field, target, uniforms, has_gradient(post))
    return value, make_read_only(gradient)


def estimate_batch_improvement(
    field: Prediction, target: ImprovementTarget, uniforms: Floats, with_gradient: bool = True
) -> tuple[float, Floats]:
    """Return the value and its gradient, from `uniforms` (draws, q).

    Given the gains, grad G_k has the mean grad u_k + cov(grad G_k, G) inv(S) (G - u).
    """
    gains = target.compute_gain(field.mean)
    variances, axes = np.linalg.eigh(field.cov)
    # The floor allows points that repeat, or lie on noise-free observations.
    root = axes * np.sqrt(np.maximum(variances, max(1e-10 * variances[-1], 1e-200)))
    terms = [_integrate_event(index, gains, root, uniforms) for index in range(len(gains))]
    values, probabilities, scores = map(np.array, zip(*terms, strict=True))
    value = float(max(values.sum(), 0))
    if not with_gradient:
        return value, np.zeros((len(gains), 0))
    covariance_term = np.einsum("kjd,kj->kd", field.derivatives.cov, scores * (field.sd > 0))
    return value, covariance_term - target.sign * probabilities[:, None] * field.derivatives.mean


def _integrate_event(
    index: int, gains: Floats, root: Floats, uniforms: Floats
) -> tuple[float, float, Floats]:
    """Return E[G_k; A_k], P(A_k) and E[inv(S) (G - u); A_k], for k = `index` and S = root root'."""
    contrasts = -np.eye(len(gains))  # all are positive on A_k: G_k, and G_k - G_j for each other j
    contrasts[:, index] = 1
    margins = contrasts @ gains / np.linalg.norm(contrasts @ root, axis=1)
    margins[index] = -np.inf
    contrasts = contrasts[np.argsort(margins, kind="stable")]
    factor = compute_triangular_root((contrasts @ root).T)
    factor = factor * np.sign(factor.diagonal())
    probability, moments = _integrate_orthant(contrasts @ gains, factor, uniforms)
    score = contrasts.T @ solve_lower(factor, moments[:, None], transposed=True)[:, 0]
    return gains[index] * probability + factor[0, 0] * moments[0], probability, score


def _integrate_orthant(means: Floats, factor: Floats, uniforms: Floats) -> tuple[float, Floats]:
    """Return P(A) and E[z; A], for A = {means + factor z > 0} and standard normal z."""
    weights = np.ones(len(uniforms))
    z = np.empty(uniforms.T.shape)
    for index, row in enumerate(factor):
        probabilities = ndtr((means[index] + matmul(z[:index].T, row[:index])) / row[index])
        weights *= probabilities
        z[index] = -ndtri(np.maximum(uniforms[:, index] * probabilities, 1e-300))
    return weights.mean(), matmul(z, weights) / len(weights)
