"""Scan-line rasterisation of triangles, with a depth buffer."""

from functools import cached_property

import numpy as np

from meshgp.support.types import Floats, Indices, Mask

_BATCH_PIXEL_COUNT = 2**18


class DepthBuffer:
    """Triangles seen from +z, in an image whose longer side has `resolution` pixels.

    Pixel (row, column) has its centre at origin + pixel_size * (column, row, 0). `points` (n, 3) and `depth`
    are in pixels. On the background, `triangle_indices` is -1 and `depth` is -inf.
    """

    def __init__(self, points: Floats, triangles: Indices, resolution: int) -> None:
        used_points = points[np.bincount(triangles.ravel(), minlength=len(points)) > 0]
        extent = np.ptp(used_points[:, :2], axis=0)
        margin = 4
        self.pixel_size = float(extent.max()) / (resolution - 2 * margin) or 1.0
        self.origin = used_points.min(axis=0) - margin * self.pixel_size
        self.points = (points - self.origin) / self.pixel_size
        self.triangles = triangles
        width, height = np.ceil(extent / self.pixel_size).astype(int) + 2 * margin
        self.triangle_indices, self.depth = _rasterise_triangles(self.points, triangles, height, width)
        self.is_covered = self.triangle_indices >= 0
        self._min_depth = _filter_neighbours(np.minimum, self.depth)
        left, bottom = self.origin[:2] - self.pixel_size / 2
        self.extent = (left, left + width * self.pixel_size, bottom, bottom + height * self.pixel_size)

    def interpolate(self, values: Floats) -> Floats:
        """Interpolate `values` (n,) from the points to the covered pixels."""
        corners, weights = self._barycentric_weights
        return np.einsum("pk,pk->p", values[corners], weights)

    def is_visible(self, points: Floats, tolerance: float) -> Mask:
        """Return False for each point that lies over `tolerance` plus 1.5 pixels behind a triangle."""
        x, y, z = ((points - self.origin) / self.pixel_size).T
        pixels = np.ravel_multi_index(np.round([y, x]).astype(int), self.depth.shape, mode="clip")
        return z >= self._min_depth.ravel()[pixels] - 1.5 - tolerance / self.pixel_size

    @cached_property
    def brightness(self) -> Floats:
        """From 0 to 1 at the covered pixels. Lighting is two-sided, so that winding has no effect."""
        first, second, third = self.points[self.triangles.T]
        normals = np.cross(second - first, third - first)
        lit_areas, areas = (
            np.bincount(self.triangles.ravel(), np.repeat(triangle_areas, 3), len(self.points))
            for triangle_areas in (np.abs(normals @ [-0.35, 0.5, 0.79]), np.linalg.norm(normals, axis=1))
        )
        diffuse = self.interpolate(lit_areas / np.where(areas > 0, areas, 1))
        depth = self.depth[self.is_covered]
        rise = _filter_neighbours(np.maximum, self.depth)[self.is_covered] - depth
        fall = depth - self._min_depth[self.is_covered]
        # On a steep slope, rise and fall are similar. Behind an occluding edge there is only a rise.
        is_outline = np.isinf(fall) | (rise > 12 + 3 * fall)
        return (0.58 + 0.42 * diffuse**0.8) * np.where(is_outline, 0.55, 1)

    @cached_property
    def _barycentric_weights(self) -> tuple[Indices, Floats]:
        """The corners (p, 3) of the triangle at each covered pixel, and their weights (p, 3)."""
        corners = self.triangles[self.triangle_indices[self.is_covered]]
        rows, columns = np.nonzero(self.is_covered)
        x = self.points[:, 0][corners.T] - columns
        y = self.points[:, 1][corners.T] - rows
        areas = np.abs(x[[1, 2, 0]] * y[[2, 0, 1]] - x[[2, 0, 1]] * y[[1, 2, 0]]) + 1e-300
        return corners, (areas / areas.sum(axis=0)).T


def _filter_neighbours(combine: np.ufunc, image: Floats) -> Floats:
    """Reduce each 3 by 3 window with `combine`."""
    padded = np.pad(image, 1, "edge")
    rows = combine(combine(padded[:-2], padded[1:-1]), padded[2:])
    return combine(combine(rows[:, :-2], rows[:, 1:-1]), rows[:, 2:])


def _rasterise_triangles(
    points: Floats, triangles: Indices, height: int, width: int
) -> tuple[Indices, Floats]:
    """Return the index and the depth of the nearest triangle at each pixel, both (height, width)."""
    triangle_indices = np.full(height * width, -1)
    depth = np.full(height * width, -np.inf)
    box_areas = np.ptp(np.ceil(points[:, :2])[triangles.T], axis=0).prod(axis=1)
    candidates = np.flatnonzero(box_areas)  # the other triangles contain no pixel centre
    batch_numbers = np.cumsum(box_areas[candidates]) // _BATCH_PIXEL_COUNT
    for batch in np.split(candidates, 1 + np.flatnonzero(np.diff(batch_numbers))):
        indices, pixels, z = _compute_fragments(points[triangles[batch]], width)
        np.maximum.at(depth, pixels, z)
        is_nearest = z == depth[pixels]
        triangle_indices[pixels[is_nearest]] = batch[indices[is_nearest]]
    return triangle_indices.reshape(height, width), depth.reshape(height, width)


def _compute_fragments(corners: Floats, width: int) -> tuple[Indices, Indices, Floats]:
    """Return the triangle index, flat pixel index and z of each pixel in each triangle of (m, 3, 3)."""
    sorted_corners = corners[np.arange(len(corners)), corners[..., 1].argsort().T]
    triangles, rows = _enumerate_integers(sorted_corners[0, :, 1], sorted_corners[2, :, 1])
    low, middle, high = sorted_corners[:, triangles]
    is_below = (rows < middle[:, 1])[:, None]
    x0, z0 = _intersect_edges(low, high, rows)
    x1, z1 = _intersect_edges(np.where(is_below, low, middle), np.where(is_below, middle, high), rows)
    spans, columns = _enumerate_integers(np.minimum(x0, x1), np.maximum(x0, x1))
    slopes = (z1 - z0) / np.where(x0 == x1, 1, x1 - x0)
    z = z0[spans] + slopes[spans] * (columns - x0[spans])
    return triangles[spans], rows[spans] * width + columns, z


def _intersect_edges(start: Floats, end: Floats, y: Indices) -> Floats:
    """Return x and z, (2, n), at which the edges from `start` to `end`, (n, 3), reach `y`."""
    fractions = (y - start[:, 1]) / (end[:, 1] - start[:, 1])
    return start[:, ::2].T + (end - start)[:, ::2].T * fractions


def _enumerate_integers(start: Floats, stop: Floats) -> tuple[Indices, Indices]:
    """Return the interval index and the value of every integer in each interval [start, stop)."""
    first = np.ceil(start).astype(np.intp)
    counts = np.ceil(stop).astype(np.intp) - first
    intervals = np.repeat(np.arange(len(first)), counts)
    return intervals, np.arange(len(intervals)) + (first + counts - np.cumsum(counts))[intervals]
