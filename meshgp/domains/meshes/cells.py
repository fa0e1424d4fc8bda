"""Conversion of the caller's triangles, tetrahedra, quads or polygons to simplices."""

from itertools import chain
from typing import Any

import numpy as np

from meshgp.domains.inputs import as_indices, embed_in_3d
from meshgp.domains.meshes.layouts import reject_count_or_tag_column, reject_non_polygons, reject_transposed
from meshgp.domains.operators import find_first_members, group_rows
from meshgp.domains.polygons import triangulate
from meshgp.domains.simplices import (
    compute_diameters,
    compute_measures,
    count_facet_uses,
    list_corner_pairs,
    list_facets,
)
from meshgp.support.checks import check_rows
from meshgp.support.errors import InputError
from meshgp.support.types import Floats, Indices, Mask


def as_simplices(cells: Any, vertices: Floats) -> tuple[Indices, Indices | None]:
    """Return triangles or tetrahedra, and the row of `cells` that each came from if polygons were split."""
    is_list = isinstance(cells, list | tuple) or (isinstance(cells, np.ndarray) and cells.dtype == object)
    if is_list and all(hasattr(cell, "__len__") for cell in cells) and len(set(map(len, cells))) > 1:
        return _triangulate_ragged(cells, vertices)
    array = as_indices(cells, "cells", len(vertices))
    if array.ndim != 2 or array.shape[1] < 3 or not len(array):
        raise InputError(
            "must have shape (m, 3) for triangles or (m, 4) for tetrahedra, with m > 0, "
            f"but has shape {array.shape}",
            argument="cells",
            remedy="for points alone use PointCloud, and for edges Graph",
        )
    width = array.shape[1]
    if width > 3:
        reject_transposed(array)
        reject_count_or_tag_column(array)
    if width == 3 or (width == 4 and not _are_quads(array, embed_in_3d(vertices))):
        return array, None
    triangles, parents = triangulate(array.ravel(), np.arange(0, array.size + 1, width), vertices)
    if width > 4:
        reject_non_polygons(embed_in_3d(vertices), array, triangles, parents)
    return triangles, parents


def _triangulate_ragged(cells: Any, vertices: Floats) -> tuple[Indices, Indices]:
    counts = np.array([len(cell) for cell in cells])
    check_rows(counts < 3, "has fewer than three corners in {rows}", argument="cells", remedy="drop them")
    try:
        connectivity = as_indices(list(chain.from_iterable(cells)), "cells", len(vertices))
    except InputError as error:
        if error.rows is not None:
            error.rows = np.unique(np.repeat(np.arange(len(counts)), counts)[error.rows])
        raise
    return triangulate(connectivity, np.cumulative_sum(counts, include_initial=True), vertices)


def _are_quads(cells: Indices, points: Floats) -> bool:
    """Quads are flat, or nearly so and joined by edges; tetrahedra, however flat, are joined by triangles."""
    sample = points[cells[:: 1 + len(cells) // 10_000]]
    cubes = np.maximum(compute_diameters(sample) ** 3, np.finfo(float).tiny)
    volume_ratio = np.median(compute_measures(sample) / cubes)  # 0.118 for a regular tetrahedron
    if volume_ratio > 0.025 or volume_ratio == 0:
        return bool(volume_ratio == 0)
    cells = np.sort(cells)
    cells = cells[find_distinct_cells(cells)]
    if len(cells) and np.mean(count_facet_uses(list_facets(cells)) > 1) > 0.1:
        return False
    edges = cells[:, list_corner_pairs(4)].reshape(-1, 2)
    return bool(volume_ratio < 0.003 or group_rows(edges).max(initial=0) + 1 < len(edges))


def is_collapsed(cells: Indices) -> Mask:
    """Return which cells, with sorted corners, name a vertex twice."""
    return np.any([cells[:, k] == cells[:, k - 1] for k in range(1, cells.shape[1])], axis=0)


def find_distinct_cells(cells: Indices) -> Indices:
    """Return the rows of cells, with sorted corners, that are neither collapsed nor repeat an earlier row."""
    rows = np.sort(find_first_members(group_rows(cells)))
    return rows[~is_collapsed(cells)[rows]]
