"""Detection of the coincident vertices that are one point of the surface."""

import numpy as np

from meshgp.domains.meshes.cells import is_collapsed
from meshgp.domains.operators import compute_vertex_maxima, find_first_members, group_rows, label_components
from meshgp.domains.simplices import (
    compute_diameters,
    compute_norms,
    count_facet_uses,
    list_corner_pairs,
    list_facets,
)
from meshgp.support.types import Floats, Indices, Mask

_TOLERANCE = 1e-5  # of a cell's diameter: above the rounding of a seam, and far below any intended gap


def weld_vertices(points: Floats, cells: Indices, used: Mask, weld_seams: bool) -> Indices:
    """Return, for each vertex, the first of the vertices that share its unknown.

    The ends of an edge of zero length always share one. With `weld_seams`, so do the two sides of a seam.
    """
    pairs = _find_coincident_pairs(points, cells, used)
    if not len(pairs):
        return np.arange(len(points))
    clusters = label_components(pairs[:, 0], pairs[:, 1], len(points))
    cells = cells[(np.bincount(clusters)[clusters] > 1)[cells].any(axis=1)]
    cells = np.take_along_axis(cells, np.argsort(clusters[cells]), axis=1)
    edges = cells[:, list_corner_pairs(cells.shape[1])].reshape(-1, 2)
    pairs = edges[clusters[edges[:, 0]] == clusters[edges[:, 1]]]
    if weld_seams:
        pairs = np.vstack([pairs, _find_seam_pairs(cells[~is_collapsed(clusters[cells])], clusters)])
    groups = label_components(pairs[:, 0], pairs[:, 1], len(points))
    return find_first_members(groups)[groups]


def _find_seam_pairs(cells: Indices, clusters: Indices) -> Indices:
    """Pair coincident facets if one of them is exposed, unless their cells coincide too (stacked sheets)."""
    facets = list_facets(cells)
    groups = group_rows(clusters[facets])
    firsts = find_first_members(groups)[groups]
    owners = np.repeat(group_rows(clusters[cells]), cells.shape[1])
    is_exposed = np.bincount(groups, count_facet_uses(facets) == 1) > 0
    is_seam = (is_exposed & (np.bincount(groups, owners != owners[firsts]) > 0))[groups]
    return np.column_stack([facets[is_seam].ravel(), facets[firsts[is_seam]].ravel()])


def _find_coincident_pairs(points: Floats, cells: Indices, used: Mask) -> Indices:
    radius = _TOLERANCE * np.median(compute_diameters(points[cells[:: 1 + len(cells) // 10_000]]))
    # Unit vectors that no grid is aligned with. Each projection eliminates most remaining candidates.
    directions = np.sqrt(np.array([[2, 3, 5], [7, 2, 1], [1, 7, 2]]) / 10) * [
        [1, 1, 1],
        [1, -1, 1],
        [1, 1, -1],
    ]
    rows: Indices = np.flatnonzero(used)
    for direction in directions:
        rows = _filter_by_projection(points, rows, radius, direction)
    repeats = np.flatnonzero((points[rows[1:]] == points[rows[:-1]]).all(axis=1))
    equal_pairs = np.column_stack([rows[repeats], rows[repeats + 1]])
    rows = _filter_by_projection(points, np.delete(rows, repeats + 1), radius, directions[0])
    if not len(rows):
        return equal_pairs
    from scipy.spatial import cKDTree

    pairs = np.vstack([equal_pairs, rows[cKDTree(points[rows]).query_pairs(radius, output_type="ndarray")]])
    if len(pairs) == len(equal_pairs):
        return pairs
    # A finely graded region has a smaller tolerance.
    clusters = label_components(pairs[:, 0], pairs[:, 1], len(points))
    diameters = compute_vertex_maxima(clusters[cells], compute_diameters(points[cells]), len(points))[
        clusters
    ]
    return pairs[
        compute_norms(points[pairs[:, 0]] - points[pairs[:, 1]]) <= _TOLERANCE * diameters[pairs[:, 0]]
    ]


def _filter_by_projection(points: Floats, rows: Indices, radius: float, direction: Floats) -> Indices:
    """Return a superset of the rows that have another within `radius` along `direction`, in that order.

    Each sort key is a quantised projection with the row in its low bits, as sort is much faster than argsort.
    """
    if len(rows) < 2:
        return rows[:0]
    heights = np.einsum("ij,j->i", points if len(rows) == len(points) else points[rows], direction)
    bits = len(points).bit_length()
    low = heights.min()
    high = heights.max()
    step = max((high - low) / 2 ** (62 - bits), 8 * np.spacing(max(-low, high)), np.finfo(float).tiny)
    heights -= low
    heights /= step
    keys = heights.astype(np.int64)
    keys <<= bits
    keys |= rows
    keys.sort()
    is_close = np.zeros(len(keys) + 1, bool)
    np.less(np.diff(keys), int(min(radius, high - low) / step + 3) << bits, out=is_close[1:-1])
    return keys[is_close[1:] | is_close[:-1]] & (2**bits - 1)
