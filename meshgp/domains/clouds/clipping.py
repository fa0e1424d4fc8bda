"""The compiled loops that clip Voronoi cells in the plane.

A polygon's rows are x, y and the neighbour whose bisector starts at that corner, which is -1 on the hull.
"""

import numpy as np

from meshgp.linalg.jit import compiled
from meshgp.support.types import Floats, Indices, Mask


@compiled
def _append_corner(polygon: Floats, count: int, x: float, y: float, neighbour: float) -> int:
    polygon[count, 0] = x
    polygon[count, 1] = y
    polygon[count, 2] = neighbour
    return count + 1


@compiled
def _build_convex_hull(points: Floats, order: Indices, polygon: Floats) -> int:
    """Andrew's monotone chain, anticlockwise, for points in lexical `order`. Return the corner count."""
    count = 0
    fixed_count = 1
    last = len(order) - 1
    for step in range(2 * last + 1):
        x, y = points[order[last - abs(last - step)]]
        while count > fixed_count and (
            (polygon[count - 2, 0] - x) * (polygon[count - 1, 1] - y)
            <= (polygon[count - 2, 1] - y) * (polygon[count - 1, 0] - x)
        ):
            count -= 1
        count = _append_corner(polygon, count, x, y, -1.0)
        fixed_count = count if step == last else fixed_count
    return count - 1


@compiled
def _clip_polygon(polygon: Floats, count: int, x: float, y: float, neighbour: int, result: Floats) -> int:
    """Write the part that is nearer to the origin than to (x, y) to `result`. Return its corner count."""
    result_count = 0
    threshold = (x * x + y * y) / 2
    for a in range(count):
        b = a + 1 if a + 1 < count else 0
        excess_a = polygon[a, 0] * x + polygon[a, 1] * y - threshold
        excess_b = polygon[b, 0] * x + polygon[b, 1] * y - threshold
        if excess_a <= 0:
            result_count = _append_corner(result, result_count, polygon[a, 0], polygon[a, 1], polygon[a, 2])
        if (excess_a <= 0) != (excess_b <= 0):
            fraction = excess_a / (excess_a - excess_b)
            result_count = _append_corner(
                result,
                result_count,
                polygon[a, 0] + fraction * (polygon[b, 0] - polygon[a, 0]),
                polygon[a, 1] + fraction * (polygon[b, 1] - polygon[a, 1]),
                float(neighbour) if excess_a <= 0 else polygon[a, 2],
            )
    return result_count


@compiled
def clip_cells(offsets: Floats, orders: Indices) -> tuple[Floats, Floats, Mask]:
    """Clip the cell of the origin to the hull of each row of `offsets` (n, k, 2), which starts with it.

    Return its area (n,), the length (n, k) of its side towards each neighbour, and whether that side meets
    the hull (n, k).
    """
    areas = np.zeros(len(offsets))
    sides = np.zeros(orders.shape)
    meets_hull = np.zeros(orders.shape, np.bool_)
    polygon = np.empty((4 * offsets.shape[1], 3))
    scratch = np.empty_like(polygon)
    for row in range(len(offsets)):
        count = _build_convex_hull(offsets[row], orders[row], polygon)
        for k in range(1, offsets.shape[1]):
            count = _clip_polygon(polygon, count, offsets[row, k, 0], offsets[row, k, 1], k, scratch)
            polygon, scratch = scratch, polygon
        min_length = 1e-6 * np.hypot(offsets[row, 1, 0], offsets[row, 1, 1])
        previous = 0
        for step in range(2 * count):  # two passes, so that the first side has a predecessor
            a = step % count
            b = (step + 1) % count
            length = np.hypot(polygon[b, 0] - polygon[a, 0], polygon[b, 1] - polygon[a, 1])
            neighbour = int(polygon[a, 2])
            areas[row] += (polygon[a, 0] * polygon[b, 1] - polygon[a, 1] * polygon[b, 0]) / 4
            if length > min_length:
                if neighbour > 0:
                    sides[row, neighbour] = length
                if neighbour * previous < 0:
                    meets_hull[row, max(neighbour, previous)] = True
                previous = neighbour
    return areas, sides, meets_hull
