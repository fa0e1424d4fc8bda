"""The simplicial complex under a mesh: welded, free of repeats, and with its degenerate cells marked."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from meshgp.domains.meshes.caps import find_caps
from meshgp.domains.meshes.cells import find_distinct_cells
from meshgp.domains.operators import compute_vertex_maxima, find_adjacent_cells, label_components
from meshgp.domains.simplices import (
    compute_diameters,
    compute_measures,
    compute_thicknesses,
    count_facet_uses,
    list_facets,
)
from meshgp.support.errors import InputError
from meshgp.support.types import Floats, Indices, Mask

_DEGENERATE_RATIO = 1e-3  # thickness, relative to the adjacent cells


@dataclass(frozen=True, eq=False)
class RepairedMesh:
    """The `rows` of the caller's cells, as sorted `cells` over the vertices `nodes`, which lie at `points`.

    `min_thickness` is what each of `cells` is thickened to, and 0 for a sound one. `is_cap` marks the caps
    among them. `is_sound` has an entry for each of the caller's cells.
    """

    points: Floats
    nodes: Indices
    cells: Indices
    rows: Indices
    min_thickness: Floats
    is_cap: Mask
    is_sound: Mask

    def remove_caps(self) -> Self:
        """Return the other cells, which have all the same nodes."""
        if not self.is_cap.any():
            return self
        names = "cells", "rows", "min_thickness", "is_cap"
        return replace(self, **{name: getattr(self, name)[~self.is_cap] for name in names})

    @cached_property
    def measures(self) -> Floats:
        return compute_measures(self.points[self.cells])

    @cached_property
    def boundary_facets(self) -> Indices:
        """The facets that only one cell has, except those of a fin: a single cell on a non-manifold facet.

        A fin is a defect and no edge of the domain, so it must not impose a boundary condition.
        """
        facets = list_facets(self.cells)
        uses = count_facet_uses(facets).reshape(self.cells.shape)
        if uses.max() > 2:
            uses[(uses > 2).any(axis=1) & (uses != 2).all(axis=1)] = 0
        return facets[uses.ravel() == 1]

    def label_nodes(self, simplices: Indices) -> Indices:
        """Return the connected component of each node, when `simplices` link them."""
        return label_components(simplices[:, :1], simplices[:, 1:], len(self.nodes))

    def count_defects(self) -> dict[str, Any]:
        uses = count_facet_uses(list_facets(self.cells))
        return {
            "degenerate cells": np.sum(~self.is_sound),
            "repeated cells": self.is_sound.sum() - self.is_sound[self.rows].sum(),
            f"non-manifold {'edges' if self.cells.shape[1] == 3 else 'faces'}": round(
                np.sum(1 / uses[uses > 2])
            ),
        }


def repair_mesh(points: Floats, cells: Indices, welds: Indices, is_open: bool) -> RepairedMesh:
    """Only an open boundary may move inwards, so only a mesh that `is_open` has caps."""
    cells = np.sort(welds[cells])
    corners = points[cells]
    thickness = compute_thicknesses(corners)
    diameter = compute_diameters(corners)
    min_thickness = _compute_min_thickness(cells, points, thickness, diameter)
    rows = _remove_flaps(cells, points, find_distinct_cells(cells), min_thickness != 0)
    if not len(rows):
        raise InputError(
            f"no cell of the mesh has any {'area' if cells.shape[1] == 3 else 'volume'}",
            remedy="check that vertices and cells belong together",
        )
    is_node = np.bincount(cells[rows].ravel(), minlength=len(points)) > 0
    is_cap = (
        find_caps(cells[rows], points, thickness[rows], diameter[rows])
        if is_open
        else np.zeros_like(rows, bool)
    )
    is_sound = min_thickness == 0
    is_sound[rows[is_cap]] = False
    return RepairedMesh(
        points=points[is_node],
        nodes=np.flatnonzero(is_node),
        cells=(np.cumsum(is_node) - 1)[cells[rows]],
        rows=rows,
        min_thickness=min_thickness[rows],
        is_cap=is_cap,
        is_sound=is_sound,
    )


def _compute_min_thickness(cells: Indices, points: Floats, thickness: Floats, diameter: Floats) -> Floats:
    """Return 0 for sound cells. Neighbours set the scale, so stretched or graded meshes are sound."""
    median_diameter = np.median(diameter)
    if np.all(thickness > _DEGENERATE_RATIO * np.maximum(diameter, median_diameter)):
        return np.zeros(len(cells))
    local_thickness = compute_vertex_maxima(cells, thickness, len(points))[cells].max(axis=1)
    local_diameter = compute_vertex_maxima(cells, diameter, len(points))[cells].max(axis=1)
    local_diameter = np.minimum(local_diameter, median_diameter)
    # Neighbours that are all flat are no reference, and a tiny cell is degenerate whatever its shape.
    reference = np.where(local_thickness > 1e-6 * diameter, np.minimum(local_thickness, diameter), diameter)
    reference = np.where(diameter <= _DEGENERATE_RATIO * local_diameter, local_diameter, reference)
    # Thicker cells add mass and resistance. Thinner ones lock the field, tetrahedra sooner than triangles.
    target = np.maximum((0.03 if cells.shape[1] == 3 else 0.1) * reference, np.finfo(float).tiny)
    return np.where(thickness <= _DEGENERATE_RATIO * reference, target, 0)


def _remove_flaps(cells: Indices, points: Floats, rows: Indices, is_degenerate: Mask) -> Indices:
    """Return `rows` without degenerate cells that are half exposed: they would form a false boundary."""
    near = rows[find_adjacent_cells(cells[rows], cells[rows[is_degenerate[rows]]], len(points))]
    is_removed = np.zeros(len(cells), bool)
    while is_degenerate[near].any():
        facets = list_facets(cells[near])
        areas = compute_measures(points[facets]).reshape(len(near), -1)
        exposed_areas = areas * (count_facet_uses(facets) == 1).reshape(areas.shape)
        is_flap = is_degenerate[near] & (exposed_areas.sum(axis=1) >= 0.49 * areas.sum(axis=1))
        if not is_flap.any():
            break
        is_removed[near[is_flap]] = True
        near = near[~is_flap]
    return rows[~is_removed[rows]]
