"""Surfaces of triangles and volumes of tetrahedra."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from meshgp.domains.base import Domain
from meshgp.domains.boundaries import BOUNDARIES
from meshgp.domains.cell_tree import CellTree
from meshgp.domains.description import Description
from meshgp.domains.inputs import (
    Arrays,
    as_coordinates,
    as_indices,
    as_named_arrays,
    embed_in_3d,
    notify_of_degrees,
)
from meshgp.domains.locator import PointLocator
from meshgp.domains.meshes.assembly import assemble_operator, build_readout
from meshgp.domains.meshes.cells import as_simplices
from meshgp.domains.meshes.gradients import MeshGradient
from meshgp.domains.meshes.repair import RepairedMesh, repair_mesh
from meshgp.domains.meshes.welding import weld_vertices
from meshgp.domains.operators import Discretisation, lump_to_vertices
from meshgp.domains.sites import Sites, Stencil
from meshgp.support.checks import as_choice, make_read_only
from meshgp.support.errors import InputError, format_rows, notify
from meshgp.support.types import Floats, Indices, Mask


class Mesh(Domain):
    """`vertices` (n, 2 or 3) with `cells`: triangles (m, 3), tetrahedra (m, 4), or polygons, which are split.

    At an "open" `boundary` the field continues as if the mesh did; at a "reflecting" one its normal gradient
    is zero; at a "zero" one it vanishes. With `weld`, coincident vertices along a seam act as one.
    """

    _state_defaults: ClassVar[dict[str, Any]] = {"correct_slivers": False}

    def __init__(
        self,
        vertices: Any,
        cells: Any = None,
        boundary: str = "open",
        *,
        point_data: Arrays = None,
        cell_data: Arrays = None,
        weld: bool = True,
    ) -> None:
        if cells is None:
            raise InputError(
                f"Mesh takes vertices and cells, but got only a {type(vertices).__name__}",
                remedy="for a trimesh, PyVista or meshio object or a path use mg.as_domain, and for points "
                "alone mg.PointCloud",
            )
        points = as_coordinates(vertices, "vertices")
        simplices, parents = as_simplices(cells, points)
        if parents is not None:
            by_polygon = as_named_arrays(cell_data, "cell_data", len(cells))
            cell_data = {name: array[parents] for name, array in by_polygon.items()}
        self._store(points, simplices, boundary, point_data, cell_data, weld, correct_slivers=True)
        notify_of_degrees(vertices, "vertices")
        if len(unused := np.flatnonzero(~self.used)):
            notify(
                f"{len(unused):,} of {self.size:,} vertices are unused ({format_rows(unused, 'number')}): "
                "they are in no cell, and their results are NaN"
            )
        if welded_count := self._count_welded_vertices():
            notify(
                f"{welded_count:,} of {self.size:,} vertices coincide with others and were welded to them, "
                "with their numbering unchanged",
                remedy="set {weld=False} to keep seams open" if self.weld else None,
            )

    def _initialise(self, vertices: Any, cells: Any, **options: Any) -> None:
        points = as_coordinates(vertices, "vertices")
        self._store(points, as_indices(cells, "cells", len(points)), **options)

    def _store(
        self,
        vertices: Floats,
        cells: Indices,
        boundary: str,
        point_data: Arrays,
        cell_data: Arrays,
        weld: bool,
        correct_slivers: bool,
    ) -> None:
        self.vertices = self.coordinates = vertices
        self.cells: Indices = make_read_only(cells)
        self.size = len(vertices)
        self.dimension = cells.shape[1] - 1
        self.boundary = as_choice(boundary, "boundary", BOUNDARIES)
        self.weld = bool(weld)
        self.correct_slivers = correct_slivers
        self.point_data = as_named_arrays(point_data, "point_data", self.size)
        self.cell_data = as_named_arrays(cell_data, "cell_data", len(cells))

    def state(self) -> dict[str, Any]:
        names = "vertices", "cells", "boundary", "point_data", "cell_data", "weld", "correct_slivers"
        return {"kind": "mesh"} | {name: getattr(self, name) for name in names}

    def _get_definition(self) -> tuple[Any, ...]:
        return self._points, self.cells, self.boundary, self.weld

    def _get_operator_variant(self) -> str:
        applies = self.correct_slivers and self.dimension == 3
        return "-slivers" if applies and self._repaired.min_thickness[~self._repaired.is_cap].any() else ""

    @cached_property
    def used(self) -> Mask:
        used = np.zeros(self.size, bool)
        used[self.cells.ravel()] = True
        return make_read_only(used)

    @property
    def _points(self) -> Floats:
        return embed_in_3d(self.vertices)

    @cached_property
    def _welds(self) -> Indices:
        return weld_vertices(self._points, self.cells, self.used, self.weld)

    def _count_welded_vertices(self) -> int:
        return int(np.count_nonzero(self._welds != np.arange(self.size)))

    @cached_property
    def _repaired(self) -> RepairedMesh:
        return repair_mesh(self._points, self.cells, self._welds, self.boundary == "open")

    def _discretise(self) -> Discretisation:
        readout = build_readout(self._repaired, self._points, self._welds, self.used)
        return assemble_operator(self._repaired, readout, self.boundary, bool(self._get_operator_variant()))

    @cached_property
    def vertex_measure(self) -> Floats:
        return make_read_only(
            lump_to_vertices(self.cells[self._repaired.rows], self._repaired.measures, self.size)
        )

    @cached_property
    def _tree(self) -> CellTree:
        return CellTree(self._points, self.cells)

    def _build_locator(self) -> PointLocator:
        return PointLocator(self._find_sites, self._tree.box)

    def _find_sites(self, points: Floats, limit: float) -> Sites:
        cells, weights, distance = self._tree.find_nearest(points, limit)
        return Sites(self, self.cells[cells], weights, cells, distance)

    @cached_property
    def _gradient(self) -> MeshGradient:
        return MeshGradient(self._repaired, self._points, self.cells, self._welds, self.used)

    def gradient(self, sites: Sites | None = None) -> Stencil:
        """Return three components, in each site's cell; at a vertex, the mean of its cells by measure."""
        if sites is not None:
            self.check_own_sites(sites)
        return Stencil(self.everywhere(), self._gradient.build_components(sites))

    def describe(self) -> Description:
        mesh = self._repaired
        loops = mesh.label_nodes(mesh.boundary_facets)[mesh.boundary_facets[:, 0]]
        defects = {"unused vertices": np.sum(~self.used), "welded vertices": self._count_welded_vertices()}
        return self._build_description(
            "triangle mesh" if self.dimension == 2 else "tetrahedral mesh",
            len(self.cells),
            mesh.label_nodes(mesh.cells),
            len(np.unique(loops)),
            defects | mesh.count_defects(),
        )

    def __repr__(self) -> str:
        noun = "triangles" if self.dimension == 2 else "tetrahedra"
        return f"Mesh({self.size:,} vertices, {len(self.cells):,} {noun}, boundary={self.boundary!r})"
