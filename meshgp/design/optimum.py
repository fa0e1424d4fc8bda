"""Maximisation of the expected improvement within a box (d, 2).

Points are selected in turn, each as if the earlier ones had returned their predicted values (the kriging
believer). Each is moved to a local maximum, and a batch of up to 10 is finally optimised jointly.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from meshgp.design.batch import estimate_batch_improvement
from meshgp.design.improvement import (
    ImprovementTarget,
    compute_log_improvement,
    compute_log_improvement_gradient,
)
from meshgp.posterior import Posterior
from meshgp.support.sobol import generate_sobol_points, sample_box
from meshgp.support.types import Floats, Mask


def optimise_batch(
    post: Posterior,
    count: int,
    box: Floats,
    target: ImprovementTarget,
    noise_sd: float,
    rng: np.random.Generator,
) -> Floats:
    """Return (count, d) distinct points."""
    batch = np.empty((0, len(box)))
    believer = post
    values = np.empty(0)
    for _ in range(count):
        point = _optimise_point(believer, box, target.update_threshold(values), batch, rng)
        batch = np.vstack([batch, point])
        values = np.append(values, believer.predict(point).mean)
        believer = believer.update(point, values[-1:], noise_sd)
    if not 1 < count <= 10:
        return batch

    uniforms = generate_sobol_points(2**9, count, rng)

    def compute_objective(points: Floats) -> tuple[float, Floats]:
        value, gradient = estimate_batch_improvement(post.predict(points), target, uniforms)
        value += 1e-250
        return np.log(value), gradient / value

    refined = _maximise_locally(compute_objective, batch, box)
    return refined if all(_is_distinct(refined[[row]], refined[:row], box) for row in range(count)) else batch


def _is_distinct(points: Floats, selected: Floats, box: Floats) -> Mask:
    """Return which `points` are over 1e-4 of the box away from every point of `selected`."""
    return (np.abs(points[:, None] - selected) > 1e-4 * np.ptp(box, axis=1)).any(axis=2).all(axis=1)


def _optimise_point(
    post: Posterior, box: Floats, target: ImprovementTarget, selected: Floats, rng: np.random.Generator
) -> Floats:
    """Return the best point, (1, d), that is distinct from `selected`."""

    def compute_scores(points: Floats) -> Floats:
        field = post.predict(points)
        return compute_log_improvement(target.compute_gain(field.mean), field.sd)

    def compute_objective(points: Floats) -> tuple[float, Floats]:
        field = post.predict(points)
        scores = compute_log_improvement(target.compute_gain(field.mean), field.sd)
        return scores.sum(), compute_log_improvement_gradient(field, target)

    samples = [sample_box(box, 2**11, rng), _sample_near_best(post, box, target, rng)]
    starts = np.vstack([points[np.argsort(-compute_scores(points))[:4]] for points in samples])
    # Optimising all starts as one sum costs little more than optimising one.
    coarse = _maximise_locally(compute_objective, starts, box, max_evaluations=20)
    best_rows = np.argsort(-compute_scores(coarse))[:2]
    refined = [_maximise_locally(compute_objective, coarse[[row]], box) for row in best_rows]
    candidates = np.vstack([*refined, coarse, samples[0]])
    scores = np.where(_is_distinct(candidates, selected, box), compute_scores(candidates), -np.inf)
    return candidates[[scores.argmax()]]


def _sample_near_best(
    post: Posterior, box: Floats, target: ImprovementTarget, rng: np.random.Generator
) -> Floats:
    """Late in a search, the maxima lie beside the best observations, and uniform samples miss them."""
    data = post.observations.select_point_values()
    best_rows = np.argsort(-target.compute_gain(data.y))[:8]
    radii = np.ptp(box, axis=1) * 10 ** rng.uniform(-3, -0.5, (2**9, 1))
    centres = rng.choice(data.points[best_rows], len(radii))
    return np.clip(centres + radii * rng.standard_normal(radii.shape), *box.T)


def _maximise_locally(
    objective: Callable[[Floats], tuple[float, Floats]], start: Floats, box: Floats, max_evaluations: int = 60
) -> Floats:
    """Run L-BFGS-B on a logarithmic `objective`, in the unit cube so that units do not matter."""
    width = np.ptp(box, axis=1)
    start_value, _ = objective(start)

    def decode_points(unit: Floats) -> Floats:
        return np.clip(box[:, 0] + width * unit.reshape(start.shape), *box.T)

    def compute_loss(unit: Floats) -> tuple[float, Floats]:
        value, gradient = objective(decode_points(unit))
        return start_value - value, -(gradient * width).ravel()

    unit_start = (start - box[:, 0]) / np.where(width > 0, width, 1)
    result = minimize(
        compute_loss,
        unit_start.ravel(),
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, 1)] * start.size,
        options={"maxfun": max_evaluations, "ftol": 1e-7},
    )
    return decode_points(result.x) if result.fun < 0 else start
