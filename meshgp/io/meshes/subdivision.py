"""Conforming triangulations of cells that have a reference element, with every node and no new one.

The Delaunay subdivision of the reference nodes gives convex polytopes. Each is then coned from its
lowest-numbered vertex, and so is each of its faces (a pulling triangulation). Both steps depend on a shared
face alone, so neighbouring cells split it identically.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy.spatial import ConvexHull

from meshgp.io.meshes.cell_types import find_reference_nodes
from meshgp.support.types import Floats, Indices

type _Flag = list[Indices]  # local nodes of a polytope, of a facet, of a facet of that, down to a simplex


def subdivide_cells(cell_type: int, cells: Indices) -> tuple[Indices, Indices]:
    """Return the simplices (k, d + 1) of `cells` (m, node_count), and the row (k,) of `cells` of each."""
    columns = np.ascontiguousarray(cells.T)
    simplices = []
    parents = []
    for flag in _list_flags(cell_type, len(columns)):
        apexes = np.array([columns[face].min(axis=0) for face in flag])
        rows = np.flatnonzero(np.diff(apexes, axis=0).all(axis=0))  # no apex lies in the facet below it
        simplices.append(np.vstack([apexes[:-1, rows], columns[np.ix_(flag[-1], rows)]]))
        parents.append(rows)
    return np.hstack(simplices).T, np.concatenate(parents)


@cache
def _list_flags(cell_type: int, node_count: int) -> list[_Flag]:
    nodes = find_reference_nodes(cell_type, node_count)
    # The Delaunay polytopes are the lower facets of the nodes on a paraboloid. `top` closes the hull.
    lifted = np.column_stack([nodes, np.vecdot(nodes, nodes)])
    top = np.append(nodes.mean(axis=0), 100)
    facets = _find_facets(np.vstack([lifted, top]))
    polytopes = [facet for facet in facets if node_count not in facet and _has_volume(nodes[facet])]
    return [flag for polytope in polytopes for flag in _extend_flag(nodes, [polytope])]


def _extend_flag(nodes: Floats, flag: _Flag) -> Iterator[_Flag]:
    """Yield each completion of `flag`, with the last simplex ordered so that its cone is positive."""
    *faces, last_face = flag
    dimension = nodes.shape[1] - len(faces)
    points = nodes[last_face]
    if len(points) == dimension + 1:
        cone = np.vstack([*(nodes[face].mean(axis=0) for face in faces), points])
        is_positive = np.linalg.det(cone[1:] - cone[0]) > 0
        yield [*faces, last_face if is_positive else last_face[[1, 0, *range(2, len(points))]]]
    else:
        axes = np.linalg.svd(points - points[0]).Vh[:dimension]
        for facet in _find_facets(points @ axes.T):
            yield from _extend_flag(nodes, [*flag, last_face[facet]])


def _find_facets(points: Floats) -> list[Indices]:
    """Return the indices of the points on each facet of their convex hull."""
    planes = ConvexHull(points, qhull_options="C-1e-11").equations
    is_on_plane = np.abs(planes[:, :-1] @ points.T + planes[:, -1:]) < 1e-9
    return [np.flatnonzero(row) for row in np.unique(is_on_plane, axis=0)[::-1]]


def _has_volume(points: Floats) -> bool:
    return bool(np.linalg.matrix_rank(points - points[0], tol=1e-9) == points.shape[1])
