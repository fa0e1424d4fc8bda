"""Splitting polygons into triangles."""

from collections import deque

import numpy as np

from meshgp.support.types import Floats, Indices


def triangulate(
    connectivity: Indices, offsets: Indices, vertices: Floats | None = None
) -> tuple[Indices, Indices]:
    """Return the triangles (t, 3), in order, and the polygon (t,) of each.

    Polygon i has the corners `connectivity[offsets[i]:offsets[i + 1]]`, and becomes a fan about the first.
    With `vertices`, a polygon whose fan has a reversed triangle is split by ear clipping instead. That covers
    concave polygons, and holes that are joined to the outline by an edge that is traversed twice.
    """
    triangle_counts = np.maximum(np.diff(offsets) - 2, 0)
    parents = np.repeat(np.arange(len(triangle_counts)), triangle_counts)
    starts = np.cumsum(triangle_counts) - triangle_counts
    first = offsets[parents]
    second = first + np.arange(len(parents)) - starts[parents] + 1
    triangles = connectivity[np.column_stack([first, second, second + 1])]
    if vertices is None or triangle_counts.max(initial=0) < 2:
        return triangles, parents
    points = np.pad(vertices, [(0, 0), (0, 3 - vertices.shape[1])])
    corners = points.take(triangles.T, axis=0)
    area_vectors = np.cross(corners[1] - corners[0], corners[2] - corners[0])
    normals = np.column_stack([np.bincount(parents, column) for column in area_vectors.T])
    for polygon in np.unique(parents[np.vecdot(area_vectors, normals[parents]) < 0]):
        ring = connectivity[offsets[polygon] : offsets[polygon + 1]]
        ears = _clip_ears(points[ring], normals[polygon])
        triangles[starts[polygon] : starts[polygon] + len(ears)] = ring[ears]
    return triangles, parents


def _clip_ears(points: Floats, normal: Floats) -> Indices:
    ring = deque(range(len(points)))
    ears = []
    failure_count = 0
    while len(ring) > 2:
        ear = [ring[-1], ring[0], ring[1]]
        has_no_ear = failure_count >= len(ring)  # the ring intersects itself, so the rest becomes a fan
        if has_no_ear or _is_ear(points[ear], points[list(ring)[2:-1]], normal):
            ears.append(ear)
            ring.popleft()
            failure_count = failure_count if has_no_ear else 0
        else:
            ring.rotate(-1)
            failure_count += 1
    return np.array(ears)


def _is_ear(corners: Floats, others: Floats, normal: Floats) -> bool:
    """Return whether the corner is convex and the triangle holds none of `others`, except on its corners."""
    inward_normals = np.cross(normal, np.roll(corners, -1, axis=0) - corners)
    tolerance = 1e-9 * (normal @ normal)
    displacements = others[:, None] - corners
    is_inside = (np.vecdot(displacements, inward_normals) >= -tolerance).all(axis=1)
    is_inside &= displacements.any(axis=2).all(axis=1)
    return bool((corners[2] - corners[0]) @ inward_normals[0] > tolerance and not is_inside.any())
