"""Caps: the flat cells with which a Delaunay mesh fills its convex hull.

A cap constrains the corner behind its large exposed facet to the plane through the values at that facet's
distant corners, with a stiffness of 1 / height, so the field cannot curve there. Removing it only moves the
boundary inwards by its height, and the other cells keep the standard operator.
"""

from itertools import combinations_with_replacement

import numpy as np

from meshgp.domains.operators import compute_vertex_maxima, find_adjacent_cells, group_rows, lump_to_vertices
from meshgp.domains.simplices import compute_measures, compute_norms, list_corner_pairs, list_facets
from meshgp.support.types import Floats, Indices, Mask


def find_caps(cells: Indices, points: Floats, thickness: Floats, diameter: Floats) -> Mask:
    """Return which of the distinct, sorted `cells` are caps.

    Peeling starts only at an obtuse cell that is far thinner or longer than its neighbours, which stretching
    and grading do not produce. It continues through adjacent flat cells that touch a well-shaped one.
    """
    size = len(points)
    is_cap = np.zeros(len(cells), bool)
    is_flat = thickness < 0.2 * diameter  # a regular triangle has 0.87, and a regular tetrahedron 0.82
    if not is_flat.any():
        return is_cap
    is_flat &= find_adjacent_cells(cells, cells[~is_flat], size)
    is_thin = thickness < 0.03 * compute_vertex_maxima(cells, thickness, size)[cells].max(axis=1)
    totals = lump_to_vertices(cells, diameter * ~is_flat, size)[cells].sum(axis=1)
    counts = lump_to_vertices(cells, (~is_flat).astype(float), size)[cells].sum(axis=1)
    is_long = diameter * counts > 2.5 * totals  # than the mean of the well-shaped cells at its corners
    is_seed = is_flat & (is_thin | is_long)
    is_seed[is_seed] = _has_obtuse_angle(points[cells[is_seed]])
    if is_seed.any():
        is_near = find_adjacent_cells(cells, cells[is_flat], size)
        is_cap[is_near] = _peel_cells(cells[is_near], points, is_flat[is_near], is_seed[is_near])
    return is_cap


def _has_obtuse_angle(corners: Floats) -> Mask:
    """Return whether any two facets of each cell meet at more than 150 degrees."""
    count = corners.shape[1]
    is_obtuse = np.zeros(len(corners), bool)
    for pair in list_corner_pairs(count):
        origin, *others = (k for k in range(count) if k not in pair)
        first, second, *axis = (corners[:, k] - corners[:, origin] for k in (*pair, *others))
        if axis:
            first, second = np.cross([first, second], axis[0])
        threshold = np.cos(np.radians(150)) * compute_norms(first) * compute_norms(second)
        is_obtuse |= np.vecdot(first, second) < threshold
    return is_obtuse


def _peel_cells(cells: Indices, points: Floats, is_flat: Mask, is_seed: Mask) -> Mask:
    """Remove flat cells from the outside in, but none that would pierce the mesh or isolate a vertex."""
    size = len(points)
    facets = list_facets(cells)
    facet_ids = group_rows(facets)
    uses = np.bincount(facet_ids)
    degrees = np.bincount(cells.ravel(), minlength=size)
    surface_keys = _list_corner_and_edge_keys(facets[uses[facet_ids] == 1], size)
    facet_ids = facet_ids.reshape(cells.shape)[:, ::-1]  # facet k is opposite corner k
    is_cap = np.zeros(len(cells), bool)
    while True:
        rows = np.flatnonzero(is_flat & ~is_cap & (is_seed | find_adjacent_cells(cells, cells[is_cap], size)))
        is_exposed = uses[facet_ids[rows]] == 1
        areas = compute_measures(points[list_facets(cells[rows])]).reshape(is_exposed.shape)[:, ::-1]
        # Half of an exactly flat cap is exposed. A threshold below 0.45 would leave a jagged boundary.
        is_open = (areas * is_exposed).sum(axis=1) > 0.45 * areas.sum(axis=1)
        rows = rows[is_open][
            _has_interior_apex(cells[rows[is_open]], is_exposed[is_open], surface_keys, size)
        ]
        keeps_a_cell = np.bincount(cells[rows].ravel(), minlength=size) < degrees
        rows = rows[keeps_a_cell[cells[rows]].all(axis=1)]
        if not len(rows):
            return is_cap
        is_cap[rows] = True
        np.subtract.at(uses, facet_ids[rows], 1)
        np.subtract.at(degrees, cells[rows], 1)
        surface_keys = np.append(surface_keys, _list_corner_and_edge_keys(cells[rows], size))


def _list_corner_and_edge_keys(simplices: Indices, size: int) -> Indices:
    """Return the key i size + j of each edge (i, j), and of each corner as (i, i)."""
    first, second = np.transpose(list(combinations_with_replacement(range(simplices.shape[1]), 2)))
    return (simplices[:, first].astype(np.int64) * size + simplices[:, second]).ravel()


def _has_interior_apex(cells: Indices, is_exposed: Mask, surface_keys: Indices, size: int) -> Mask:
    """Return whether the corner or edge opposite each cell's exposed facets lies inside the mesh."""
    first = np.where(is_exposed, cells, size).min(axis=1).astype(np.int64)
    last = np.where(is_exposed, cells, 0).max(axis=1)
    return ((~is_exposed).sum(axis=1) >= 2) & ~np.isin(first * size + last, surface_keys)
