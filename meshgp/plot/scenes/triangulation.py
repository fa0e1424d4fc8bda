"""Local Delaunay triangles of a point cloud. They may overlap, so they serve only for drawing."""

import numpy as np
from scipy.spatial import KDTree

from meshgp.domains.operators import find_first_members, group_rows
from meshgp.linalg.threads import get_cpu_count
from meshgp.support.errors import InputError
from meshgp.support.types import Floats, Indices


def triangulate_cloud(points: Floats) -> tuple[Indices, float]:
    """Return each point's Delaunay triangles in its tangent plane, (m, 3), and the median spacing."""
    if np.linalg.matrix_rank(points - points[0]) < 2:
        raise InputError("the cloud's points are collinear, so there is no surface to draw")
    points, original_indices = np.unique(points, axis=0, return_index=True)
    distances, neighbours = KDTree(points).query(points, min(21, len(points)), workers=get_cpu_count())
    blocks = np.array_split(neighbours, 1 + len(points) // 6000)  # each fits in the cache
    cells = original_indices[np.vstack([_build_fans(points, block[:, 0], block[:, 1:]) for block in blocks])]
    return cells[find_first_members(group_rows(np.sort(cells)))], float(np.median(distances[:, 1:7]))


def _build_fans(points: Floats, centres: Indices, neighbours: Indices) -> Indices:
    """Return up to 8 triangles round each of `centres` (n,), from its `neighbours` (n, k), nearest first.

    Each triangle joins the current edge to the neighbour at which that edge subtends the largest angle.
    """
    offsets = points[neighbours] - points[centres, None]
    tangents = np.linalg.eigh(offsets[:, :8].mT @ offsets[:, :8]).eigenvectors[..., 1:]
    # Complex coordinates in the tangent plane. They keep the distances, so that nothing folds back.
    polar_angles = np.angle(offsets @ tangents @ np.array([1, 1j]))
    planar = np.linalg.norm(offsets, axis=2) * np.exp(1j * polar_angles)
    max_angle = np.radians(155)  # flatter triangles only bridge concave parts of the boundary
    rows = np.arange(len(centres))
    current = np.zeros_like(rows)
    triangles = []
    for _ in range(8):
        edges = planar[rows, current, None]
        angles = np.angle((planar[rows] - edges) * planar[rows].conj())
        angles[np.arange(len(rows)), current] = -np.pi
        following = angles.argmax(axis=1)
        central_angles = np.angle(planar[rows, following] * edges[:, 0].conj())
        is_valid = (central_angles > 0) & (central_angles < max_angle) & (angles.max(axis=1) < max_angle)
        corners = [centres[rows], neighbours[rows, current], neighbours[rows, following]]
        triangles.append(np.column_stack(corners)[is_valid])
        is_open = is_valid & (following > 0)
        rows = rows[is_open]
        current = following[is_open]
    return np.vstack(triangles)
