"""Point clouds."""

from functools import cached_property
from typing import Any

import numpy as np

from meshgp.domains.base import Domain
from meshgp.domains.boundaries import BOUNDARIES, apply_boundary
from meshgp.domains.clouds.tangents import TangentPlanes, group_coincident_points
from meshgp.domains.clouds.voronoi import build_voronoi_operator
from meshgp.domains.description import Description
from meshgp.domains.inputs import Arrays, as_coordinates, as_named_arrays, embed_in_3d, notify_of_degrees
from meshgp.domains.locator import PointLocator
from meshgp.domains.operators import Discretisation, build_row_matrix, build_selection, find_first_members
from meshgp.domains.sites import Sites, Stencil
from meshgp.linalg.pencil import Pencil
from meshgp.support.checks import as_choice, make_read_only
from meshgp.support.types import Floats, Indices


class PointCloud(Domain):
    """A surface or plane region, sampled by `points` (n, 2 or 3), with the same `boundary` options as `Mesh`.

    Points that coincide share an unknown.
    """

    def __init__(self, points: Any, boundary: str = "open", *, point_data: Arrays = None) -> None:
        self._initialise(points, boundary, point_data)
        notify_of_degrees(points, "points")

    def _initialise(self, points: Any, boundary: str, point_data: Arrays) -> None:
        self.points = self.coordinates = as_coordinates(points, "points")
        self.size = len(self.points)
        self.dimension = 2
        self.boundary = as_choice(boundary, "boundary", BOUNDARIES)
        self.point_data = as_named_arrays(point_data, "point_data", self.size)
        self.cell_data = {}

    def state(self) -> dict[str, Any]:
        return {"kind": "cloud"} | {
            name: getattr(self, name) for name in ("points", "point_data", "boundary")
        }

    def _get_definition(self) -> tuple[Any, ...]:
        return embed_in_3d(self.points), self.boundary

    @cached_property
    def _unknown_of_point(self) -> Indices:
        return group_coincident_points(embed_in_3d(self.points))

    @cached_property
    def _point_of_unknown(self) -> Indices:
        return find_first_members(self._unknown_of_point)

    @cached_property
    def _tree(self) -> TangentPlanes:
        return TangentPlanes(embed_in_3d(self.points)[self._point_of_unknown])

    @cached_property
    def _operator(self) -> tuple[Pencil, Indices]:
        return build_voronoi_operator(self._tree)

    def _discretise(self) -> Discretisation:
        pencil, boundary_edges = self._operator
        reflecting = Discretisation(pencil, pencil.mass, build_selection(self._unknown_of_point, pencil.size))
        return apply_boundary(reflecting, self._tree.points, boundary_edges, self.boundary)

    @cached_property
    def vertex_measure(self) -> Floats:
        unknowns = self._unknown_of_point
        return make_read_only((self._operator[0].mass / np.bincount(unknowns))[unknowns])

    def _build_locator(self) -> PointLocator:
        return PointLocator(self._find_sites, self._tree.box, self._tree.spacing)

    def _find_sites(self, points: Floats, limit: float) -> Sites:
        unknowns, weights, distance = self._tree.interpolate(points, limit)
        return Sites(
            self, self._point_of_unknown[unknowns], weights, np.broadcast_to(-1, len(points)), distance
        )

    def gradient(self, sites: Sites | None = None) -> Stencil:
        """Return three components, from a plane fitted about each site; by default, at every point."""
        sites = self.everywhere() if sites is None else sites
        self.check_own_sites(sites)
        unknowns, weights = self._tree.compute_gradient_weights(self._unknown_of_point[sites.corners[:, 0]])
        columns = self._point_of_unknown[unknowns]
        components = [build_row_matrix(weights[:, axis], columns, self.size) for axis in range(3)]
        return Stencil(self.everywhere(), components)

    def describe(self) -> Description:
        pencil = self._operator[0]
        defects = {"repeated points": self.size - pencil.size}
        return self._build_description("point cloud", 0, pencil.component_labels, None, defects)

    def __repr__(self) -> str:
        return f"PointCloud({self.size:,} points, boundary={self.boundary!r})"
