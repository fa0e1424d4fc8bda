"""The quadratic model of a function: updating its curvature, and maximising it in a box."""

import numpy as np

from meshgp.support.types import Floats


def update_bfgs(curvature: Floats, step: Floats, gradient_change: Floats) -> Floats:
    """Powell's damping keeps the estimate positive definite."""
    expected_change = curvature @ step
    expected = step @ expected_change
    actual = step @ gradient_change
    if actual < 0.1 * expected:
        gradient_change = expected_change + 0.9 * expected / (expected - actual) * (
            gradient_change - expected_change
        )
    removed = np.outer(expected_change, expected_change / expected)
    return curvature - removed + np.outer(gradient_change, gradient_change / (step @ gradient_change))


def maximise_quadratic(gradient: Floats, curvature: Floats, lower: Floats, upper: Floats) -> Floats:
    """Return the best step within a box about 0, by an active-set method."""
    step = np.zeros(len(gradient))
    is_active = np.zeros(len(gradient), dtype=bool)
    curvature = curvature + np.diag(1e-12 * curvature.diagonal() + 1e-14)
    for _ in range(4 * len(step)):
        direction = np.zeros(len(step))
        direction[~is_active] = np.linalg.solve(
            curvature[~is_active][:, ~is_active], (gradient - curvature @ step)[~is_active]
        )
        bounds = np.where(direction > 0, upper, lower)
        lengths = np.divide(bounds - step, direction, out=np.full(len(step), np.inf), where=direction != 0)
        blocking = lengths.argmin()
        step += min(lengths[blocking], 1) * direction
        if lengths[blocking] < 1:
            step[blocking] = bounds[blocking]
            is_active[blocking] = True
            continue
        multipliers = is_active * (gradient - curvature @ step) * np.where(step >= upper, -1, 1)
        if multipliers.max() <= 0:
            break
        is_active[multipliers.argmax()] = False
    return step
