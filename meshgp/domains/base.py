"""The interface that meshes, graphs and point clouds share."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from meshgp.domains.basis import Basis
from meshgp.domains.description import Description
from meshgp.domains.discretised import DiscretisedDomain
from meshgp.domains.inputs import as_index_list
from meshgp.domains.locator import PointLocator
from meshgp.domains.regions import build_region_functional
from meshgp.domains.sites import Sites, Stencil
from meshgp.functionals import LinearFunctional
from meshgp.linalg.eigen import Modes
from meshgp.support.archive import read_archive
from meshgp.support.checks import as_count, check_rows, make_read_only
from meshgp.support.errors import InputError, notify
from meshgp.support.types import FilePath, Floats, Indices, Sparse


class Domain(DiscretisedDomain):
    """The space on which a field is defined. Its vertices keep the caller's numbering."""

    dimension: int
    coordinates: Floats | None
    point_data: dict[str, Any]
    cell_data: dict[str, Any]
    # The meaning of the keys that a saved state may lack.
    _state_defaults: ClassVar[dict[str, Any]] = {}

    @abstractmethod
    def _initialise(self, *inputs: Any, **options: Any) -> None:
        """Validate and store the inputs, which `state` returns by name. Give no notice."""

    @abstractmethod
    def _build_locator(self) -> PointLocator: ...

    @property
    @abstractmethod
    def vertex_measure(self) -> Floats:
        """(size,): each vertex's share of the area, volume, length or node count."""

    @abstractmethod
    def gradient(self, sites: Sites | None = None) -> Stencil:
        """Return the tangential gradient at `sites`; by default, on every cell."""

    @abstractmethod
    def describe(self) -> Description:
        """Return the size, extent, connected components, holes and defects."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """Return what `restore_domain` needs to rebuild this domain."""

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Return the domain with these arguments of `_initialise`."""
        domain = cls.__new__(cls)
        inputs = {name: value for name, value in state.items() if name != "kind"}
        domain._initialise(**cls._state_defaults | inputs)
        return domain

    @cached_property
    def derived_cache(self) -> dict[Any, Any]:
        """A cache for higher layers, with the lifetime of this domain."""
        return {}

    @cached_property
    def total_measure(self) -> float:
        return float(self.vertex_measure.sum())

    @cached_property
    def labels(self) -> Any:
        """(size,): the name of each vertex in `at`."""
        return make_read_only(np.arange(self.size))

    def at(self, indices: Any) -> Sites:
        """Return sites at vertices."""
        vertices = as_index_list(indices, "indices", self.size)
        check_rows(
            ~self.used[vertices],
            "the vertex is in no cell, in {rows}",
            remedy="drop them",
        )
        return Sites.at_vertices(self, vertices)

    def everywhere(self) -> Sites:
        """Return one site for each vertex, unused ones included."""
        return self._all_sites

    @cached_property
    def _all_sites(self) -> Sites:
        return Sites.at_vertices(self, np.arange(self.size))

    def locate(self, points: Any, max_distance: float | None = None) -> Sites:
        """Return the sites that are nearest to `points` (n, D). A frame's columns are matched by name.

        Points beyond `max_distance` are an error. By default the limit is a tenth of the domain's diagonal,
        and points that seem to be in other units are reported. `np.inf` accepts all; see `Sites.distance`.
        """
        return self._build_locator().locate(points, max_distance)

    def average_regions(self, regions: Any) -> LinearFunctional:
        """Return the mean by area, volume or length over each region of a dict, or of a list of masks."""
        is_stack = isinstance(regions, list | tuple | np.ndarray) and all(
            isinstance(x, np.ndarray | Sites) for x in regions
        )
        integrals = build_region_functional(self, dict(enumerate(regions)) if is_stack else regions)
        return integrals * (1 / integrals.weights.sum(axis=1))  # type: ignore[union-attr]

    def locate_in_elements(self, sites: Sites) -> tuple[Indices, Floats, Floats] | None:
        """Return None, except on a graph with lengths.

        There, return three (n,) arrays: the index of the finite element that holds each site (-1 at a
        node), the local coordinate in [0, 1] within it, and its length.
        """
        return None

    def compute_positions(self, sites: Sites) -> Floats:
        """Return (n, D): the sites in the domain's own coordinates."""
        return sites.weights @ self.require_coordinates("the position of a site")

    def convert_to_cartesian(self, points: Floats, name: str) -> Floats:
        """Return `points`, which are in the domain's own coordinates, in the units of distances."""
        return points

    def build_site_matrix(self, sites: Sites) -> Sparse:
        """Return (n, U): the field at the sites, from the unknowns."""
        matrix = sites.weights @ self.readout
        matrix.sort_indices()
        return matrix

    def require_coordinates(self, purpose: str) -> Floats:
        if self.coordinates is None:
            raise InputError(
                f"{purpose} needs coordinates, and {self!r} has none",
                remedy="give the nodes coordinates (for a file, with {nodes})",
            )
        return self.coordinates

    def check_own_sites(self, sites: Sites) -> None:
        """Raise unless `sites` lie on this domain or on an equal copy of it."""
        if not isinstance(sites, Sites):
            raise InputError(
                f"expected sites, but got a {type(sites).__name__}", remedy="make them with at or locate"
            )
        if sites.domain is not self and sites.domain.definition_hash != self.definition_hash:
            raise InputError(
                f"the sites lie on another domain, {sites.domain!r}, whose vertices, cells or options differ",
                remedy=f"make them on {self!r}",
            )

    def eigenbasis(self, m: int, tol: float | None = None) -> Basis:
        """Return the `m` lowest modes, or all if there are fewer. `tol` bounds the values' relative error."""
        count = min(as_count(m, "m"), self.pencil.size)
        nonconstant_count = max(count - self.pencil.null_vectors.shape[1], 0)
        return Basis(self, self.modes(nonconstant_count, tol, as_basis=True), count)

    def load_basis(self, path: FilePath) -> Basis:
        """Read and cache a basis that `Basis.save` wrote for this domain."""
        domain = self
        with read_archive(path) as (kind, content):
            if kind != "basis":
                raise InputError(f"{path} holds a saved {kind}, not a basis")
            if content["fingerprint"] == self.definition_hash != self.fingerprint:
                domain = self.from_state(self.state() | self._state_defaults)
                notify(
                    f"{path} is the basis of this domain's operator with {self._state_defaults}, so fits on "
                    "this domain will not use it",
                    remedy="compute and save a new one with eigenbasis",
                )
            if content["fingerprint"] != domain.fingerprint:
                raise InputError(
                    f"{path} is the basis of another domain: its vertices, cells or options differ from "
                    f"those of {self!r}",
                    remedy="compute this one's with eigenbasis",
                )
            basis = Basis(domain, Modes(**content["modes"]), content["count"])
        domain.cache_modes(basis.modes)
        return basis

    def _build_description(
        self, kind: str, cell_count: int, components: Indices, holes: int | None, defects: dict[str, Any]
    ) -> Description:
        points = self.coordinates
        return Description(
            kind=kind,
            dimension=self.dimension,
            vertices=self.size,
            cells=cell_count,
            measure=self.total_measure,
            extent=None if points is None else tuple(np.ptp(points[self.used], axis=0).tolist()),
            pieces=int(components.max()) + 1,
            holes=holes,
            defects={name: int(count) for name, count in defects.items() if count},
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_all_sites", "_tree")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            vars(self)[name] = make_read_only(value) if isinstance(value, np.ndarray) else value


def check_domain(domain: Any) -> None:
    if not isinstance(domain, Domain):
        raise InputError(
            f"must be a Mesh, Graph or PointCloud, not a {type(domain).__name__}", argument="domain"
        )
