"""Tangent planes of a point cloud, by local least squares."""

from functools import cached_property
from typing import Any

import numpy as np

from meshgp.domains.operators import label_components
from meshgp.linalg.threads import get_cpu_count
from meshgp.support.types import Floats, Indices

_NEIGHBOUR_COUNT = 13


def group_coincident_points(points: Floats) -> Indices:
    """Return each point's group, from 0. Points coincide within 1e-3 of their neighbourhood's radius."""
    _, firsts, groups = np.unique(points, axis=0, return_index=True, return_inverse=True)
    distances, neighbours = TangentPlanes(points[firsts]).query_tree(points[firsts], _NEIGHBOUR_COUNT)
    rows, columns = np.nonzero(distances <= 1e-3 * distances[:, -1:])
    sources = np.append(np.arange(len(points)), firsts[rows])
    targets = np.append(firsts[groups], firsts[neighbours[rows, columns]])
    return label_components(sources, targets, len(points))


def fit_planes(points: Floats) -> tuple[Floats, Floats]:
    """Return the two major axes (q, 3, 2) of each set (q, k, 3), and its moments (q, 3), ascending to 1."""
    centred = points - points.mean(axis=1, keepdims=True)
    moments, axes = np.linalg.eigh(centred.mT @ centred)
    return axes[..., 1:], moments / np.where(moments[:, 2:] > 0, moments[:, 2:], 1)


class TangentPlanes:
    """Linear fits about each of the distinct `points` (n, 3), to its k nearest, of which it is the first."""

    def __init__(self, points: Floats) -> None:
        from scipy.spatial import cKDTree

        self.points = points
        self._tree = cKDTree(points, balanced_tree=False)  # faster to build, and as fast to search
        self.box = np.array([self._tree.mins, self._tree.maxes])

    def query_tree(self, queries: Floats, count: int, **options: Any) -> tuple[Floats, Indices]:
        """Return the distances and indices (q, k) of the nearest k = min(count, n) points."""
        ranks = range(1, min(count, len(self.points)) + 1)
        workers = get_cpu_count() if len(queries) >= 2**11 else 1
        return self._tree.query(queries, ranks, workers=workers, **options)

    @cached_property
    def spacing(self) -> float:
        """The median distance to the nearest neighbour."""
        return float(np.median(self.query_tree(self.points, 2)[0][:, -1]))

    def find_neighbourhoods(self, centres: Indices, count: int) -> tuple[Indices, Floats]:
        """Return the k nearest points (q, k) to each centre, itself first, and their offsets (q, k, 3)."""
        distances, neighbours = self.query_tree(self.points[centres], count)
        if count < len(self.points):
            # Rounding would choose among ties for the last rank, so all are replaced by the centre.
            is_tied = distances > (1 - 1e-6) * distances[:, -1:]
            neighbours = np.where(is_tied & ~is_tied[:, [count // 3]], neighbours[:, :1], neighbours)
        return neighbours, self.points[neighbours] - self.points[centres, None]

    def compute_gradient_weights(self, centres: Indices) -> tuple[Indices, Floats]:
        """Return the neighbours (q, k) of each centre, and their weights (q, 3, k) in the gradient."""
        centres, inverse = np.unique(centres, return_inverse=True)
        neighbours, offsets = self.find_neighbourhoods(centres, _NEIGHBOUR_COUNT)
        planes = fit_planes(offsets)[0]
        projected = (offsets - offsets.mean(axis=1, keepdims=True)) @ planes
        moments = np.sum(projected**2, axis=1, keepdims=True)
        moments[moments <= 1e-12 * moments[..., 1:]] = np.inf  # collinear neighbours
        return neighbours[inverse], (planes @ (projected / moments).mT)[inverse]

    def interpolate(self, queries: Floats, limit: float) -> tuple[Indices, Floats, Floats]:
        """Return points and weights (q, k) on the nearest point's plane, and the distance to that point."""
        distances, nearest = self.query_tree(queries, 1, distance_upper_bound=2 * limit + self.spacing)
        nearest = np.where(np.isinf(distances), 0, nearest)[:, 0]
        corners = np.empty((len(queries), min(_NEIGHBOUR_COUNT, len(self.points))), np.int64)
        weights = np.empty(corners.shape)
        for start in range(0, len(queries), 2**15):
            rows = slice(start, start + 2**15)
            corners[rows], gradients = self.compute_gradient_weights(nearest[rows])
            weights[rows] = np.einsum("qa,qak->qk", queries[rows] - self.points[nearest[rows]], gradients)
        weights /= np.maximum(np.abs(weights).sum(axis=1, keepdims=True), 1)  # limits extrapolation
        weights[:, 0] += 1
        return corners, weights, distances[:, 0]
