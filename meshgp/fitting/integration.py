"""Integration over the parameters, by a small deterministic design around the mode.

In d dimensions, the points +-r along each principal axis, with the weight 1 / (2 r^2) each and the rest at
the centre, integrate a normal density's first three moments exactly. The posterior is skewed, so each point
is placed where the log posterior has fallen by r^2 / 2, and each side weighs in proportion to its distance.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from meshgp.fitting.inference import LocalModel, Objective
from meshgp.fitting.optimiser import maximise
from meshgp.fitting.search_space import NOISE
from meshgp.fitting.transform import ShiftedLogTransform
from meshgp.support.types import Floats

ROWS_PER_PARAMETER = 30  # with more, the parameters add only a few percent to a predictive variance
MIN_PRECISION = 0.05  # of a coordinate, which keeps the design finite where the posterior is flat


class Node(NamedTuple):
    """A `point` of the search space. `scale` multiplies its variances, if the scale is profiled."""

    point: Floats
    scale: float
    weight: float


def compute_principal_axes(precision: Floats) -> Floats:
    """Return rows a_i, such that the covariance is the sum of a_i a_i'."""
    values, vectors = np.linalg.eigh(precision)
    return (vectors / np.sqrt(np.maximum(values, MIN_PRECISION))).T


def has_few_rows(level: Objective) -> bool:
    return level.data.row_count < ROWS_PER_PARAMETER * (level.space.size + 1)


def build_nodes(level: Objective, mode: Floats, model: LocalModel) -> list[Node]:
    """Return the design, starting with the mode. Where the data determine the parameters, that is all."""
    axes = compute_principal_axes(model.precision)
    if not has_few_rows(level):
        axes = _find_noise_axis(level, mode, model, axes)
    radius = np.sqrt(max(len(axes) + 1, 3))
    nodes = []
    for axis in axes:
        points, distances = zip(*(find_contour(level, mode, x, radius) for x in (axis, -axis)), strict=True)
        nodes += [
            Node(point, level.get_profiled_scale(point), distance / sum(distances) / radius**2)
            for point, distance in zip(points, distances, strict=True)
            if distance > 0.01 * sum(distances)
        ]
    centre = Node(mode, level.get_profiled_scale(mode), 1 - sum(node.weight for node in nodes))
    if has_few_rows(level) and NOISE in level.space.slices:
        tail = _find_low_noise_tail(level, mode, axes)
        if tail.weight > 0.005:
            centre, *nodes = (x._replace(weight=x.weight * (1 - tail.weight)) for x in (centre, *nodes))
            nodes.append(tail)
    if not (level.space.is_profiled and has_few_rows(level)):
        return [centre, *nodes]
    if not nodes:  # only the scale is free
        centre = centre._replace(weight=0.5)
        nodes = [centre]
    factor = compute_outer_scale_factor(level.count_degrees_of_freedom(), centre.weight)
    return [centre, *(node._replace(scale=factor * node.scale) for node in nodes)]


def _find_low_noise_tail(level: Objective, mode: Floats, axes: Floats) -> Node:
    """Return one node for the posterior below 2 sd of the noise, where a rougher field replaces the noise.

    That ridge is curved, so the axes leave it. The node is the best point at the middle of the tail's width.
    """
    sd = np.linalg.norm(axes[:, -1])
    width = 4.0  # in the logarithm of the noise variance, as for its prior
    start = mode.copy()
    start[-1] -= 2 * sd + width / 2
    if start[-1] <= level.space.bounds[0, -1]:
        return Node(mode, 1.0, 0.0)
    bounds = level.space.bounds.copy()
    bounds[:, -1] = start[-1]

    def make_transform(point: Floats) -> ShiftedLogTransform:
        return replace(level.make_transform(point), bounds=bounds)

    optimum = maximise(level.evaluate, make_transform, start, np.eye(len(mode)), tolerance=0.1)
    odds = np.exp(min(optimum.value - level.get_score(mode).value, 0)) * width / (np.sqrt(2 * np.pi) * sd)
    return Node(optimum.point, level.get_profiled_scale(optimum.point), odds / (1 + odds))


def compute_outer_scale_factor(degrees_of_freedom: int, mode_weight: float) -> float:
    """Return the factor on the other nodes' scales that gives the mixture the scale's posterior mean.

    With the prior 1 / scale and m degrees of freedom, that mean is m / (m - 2) times the profiled value.
    """
    mean_factor = 1 / (1 - 2 / max(degrees_of_freedom, 3))
    return (mean_factor - mode_weight) / (1 - mode_weight)


def _find_noise_axis(level: Objective, mode: Floats, model: LocalModel, axes: Floats) -> Floats:
    """Return no axis, or that of the noise, if even many rows cannot distinguish it from a rough field."""
    if NOISE not in level.space.slices:
        return axes[:0]
    log_noise_changes = axes[:, -1] + axes @ model.log_scale_gradient
    covariances = log_noise_changes @ axes
    log_sd = np.linalg.norm(log_noise_changes)
    fraction = level.space.decode(mode)[1] / level.get_score(mode).unexplained_variance
    return covariances[None] / log_sd if log_sd > 0.3 and fraction * log_sd > 0.05 else axes[:0]


def find_contour(level: Objective, mode: Floats, axis: Floats, radius: float) -> tuple[Floats, float]:
    """Return the point along `axis` where the log posterior is about radius^2 / 2 lower, and its distance."""
    peak = level.get_score(mode).value
    inside = 0.0, 0.0  # a distance, and the square root of twice the fall there
    outside = np.inf, np.inf
    distance = radius
    best = np.inf, mode
    for _ in range(6):
        point = np.clip(mode + distance * axis, *level.space.bounds)
        reached = np.sqrt(2 * max(peak - level.get_score(point).value, 0))
        best = min(best, (abs(reached - radius), point), key=lambda pair: pair[0])
        if abs(reached - radius) < 0.1 * radius:
            break
        if reached < radius:
            inside = distance, reached
        else:
            outside = distance, reached
        if np.isinf(outside[0]):
            distance *= radius / max(reached, radius / 2)
        else:
            fraction = (radius - inside[1]) / (outside[1] - inside[1])
            distance = inside[0] + np.clip(fraction, 0.25, 0.9) * (outside[0] - inside[0])
    return best[1], float(np.linalg.norm(best[1] - mode) / np.linalg.norm(axis))
