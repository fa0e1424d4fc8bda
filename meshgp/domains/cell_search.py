"""The compiled loops of `CellTree`.

Vectors are tuples, so that nothing is allocated for each query. The query is at the origin. A projection is
(squared distance, weight of a, of b, of c, of d) for the nearest point of the simplex a, b, c, d.
"""

import numpy as np

from meshgp.linalg.jit import compiled
from meshgp.support.types import Floats, Indices

type Vector = tuple[float, float, float]
type Projection = tuple[float, float, float, float, float]


@compiled
def _get_offset(points: Floats, row: int, origin: Vector) -> Vector:
    return points[row, 0] - origin[0], points[row, 1] - origin[1], points[row, 2] - origin[2]


@compiled
def _add_scaled(a: Vector, scale: float, b: Vector) -> Vector:
    return a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]


@compiled
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@compiled
def _project_on_segment(a: Vector, b: Vector) -> Projection:
    ab = _add_scaled(b, -1.0, a)
    along = -_dot(a, ab)
    s = 0.0 if along <= 0 else 1.0 if along >= _dot(ab, ab) else along / _dot(ab, ab)
    nearest = _add_scaled(a, s, ab)
    return _dot(nearest, nearest), 1.0 - s, s, 0.0, 0.0


@compiled
def _project_on_triangle(a: Vector, b: Vector, c: Vector) -> Projection:
    ab = _add_scaled(b, -1.0, a)
    ac = _add_scaled(c, -1.0, a)
    normal = _cross(ab, ac)
    area = _dot(normal, normal)
    s = _dot(normal, _cross(ac, a))
    t = _dot(normal, _cross(a, ab))
    if s >= 0 and t >= 0 and s + t <= area and area > 1e-20 * _dot(ab, ab) * _dot(ac, ac):
        nearest = _add_scaled(_add_scaled(a, s / area, ab), t / area, ac)
        return _dot(nearest, nearest), max(1.0 - (s + t) / area, 0.0), s / area, t / area, 0.0
    best = _project_on_segment(a, b)
    side = _project_on_segment(a, c)
    best = (side[0], side[1], 0.0, side[2], 0.0) if side[0] < best[0] else best
    side = _project_on_segment(b, c)
    return (side[0], 0.0, side[1], side[2], 0.0) if side[0] < best[0] else best


@compiled
def _project_on_tetrahedron(a: Vector, b: Vector, c: Vector, d: Vector) -> Projection:
    ab = _add_scaled(b, -1.0, a)
    ac = _add_scaled(c, -1.0, a)
    ad = _add_scaled(d, -1.0, a)
    volume = _dot(ab, _cross(ac, ad))
    if volume * volume > 1e-20 * _dot(ab, ab) * _dot(ac, ac) * _dot(ad, ad):
        s = _dot(a, _cross(ad, ac)) / volume
        t = _dot(a, _cross(ab, ad)) / volume
        u = _dot(a, _cross(ac, ab)) / volume
        if s >= 0 and t >= 0 and u >= 0 and s + t + u <= 1:
            return 0.0, max(1.0 - s - t - u, 0.0), s, t, u
    best = _project_on_triangle(a, b, c)
    face = _project_on_triangle(a, b, d)
    best = (face[0], face[1], face[2], 0.0, face[3]) if face[0] < best[0] else best
    face = _project_on_triangle(a, c, d)
    best = (face[0], face[1], 0.0, face[2], face[3]) if face[0] < best[0] else best
    face = _project_on_triangle(b, c, d)
    return (face[0], 0.0, face[1], face[2], face[3]) if face[0] < best[0] else best


@compiled
def _project_on_cell(points: Floats, cells: Indices, cell: int, query: Vector) -> Projection:
    a = _get_offset(points, cells[cell, 0], query)
    b = _get_offset(points, cells[cell, 1], query)
    if cells.shape[1] == 2:
        return _project_on_segment(a, b)
    c = _get_offset(points, cells[cell, 2], query)
    if cells.shape[1] == 3:
        return _project_on_triangle(a, b, c)
    return _project_on_tetrahedron(a, b, c, _get_offset(points, cells[cell, 3], query))


@compiled
def _measure_box_distance(boxes: Floats, node: int, query: Vector) -> float:
    """Return the squared distance from `query` to the box of `node`."""
    square = 0.0
    for axis in range(3):
        square += max(boxes[node, 0, axis] - query[axis], max(query[axis] - boxes[node, 1, axis], 0.0)) ** 2
    return square


@compiled
def search_tree(
    points: Floats, cells: Indices, boxes: Floats, queries: Floats, bound: float
) -> tuple[Indices, Floats]:
    """Return each query's nearest cell (q,) and projection (q, 5), within the squared distance `bound`.

    The search is depth first, with the nearer child first.
    """
    leaf_count = len(boxes) // 2
    leaf_size = len(cells) // leaf_count
    nearest_cells = np.zeros(len(queries), np.int64)
    projections = np.zeros((len(queries), 5))
    projections[:, 0] = np.inf
    stack_nodes = np.empty(64, np.int64)
    stack_distances = np.empty(64)
    for row in range(len(queries)):
        query = queries[row, 0], queries[row, 1], queries[row, 2]
        best = bound
        stack_nodes[0] = height = 1
        stack_distances[0] = 0.0
        while height:
            height -= 1
            node = stack_nodes[height]
            if stack_distances[height] >= best:
                continue
            if node < leaf_count:
                left = _measure_box_distance(boxes, 2 * node, query)
                right = _measure_box_distance(boxes, 2 * node + 1, query)
                stack_nodes[height] = 2 * node + (right >= left)
                stack_nodes[height + 1] = 2 * node + (right < left)
                stack_distances[height] = max(left, right)
                stack_distances[height + 1] = min(left, right)
                height += 2
                continue
            for cell in range((node - leaf_count) * leaf_size, (node - leaf_count + 1) * leaf_size):
                projection = _project_on_cell(points, cells, cell, query)
                if projection[0] < best:
                    best = projection[0]
                    nearest_cells[row] = cell
                    projections[row] = projection
    return nearest_cells, projections
