"""Points on a domain, as linear functionals of its field."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from meshgp.domains.inputs import as_array, as_indices, reject_mask
from meshgp.domains.operators import build_row_matrix
from meshgp.functionals import LinearFunctional
from meshgp.support.checks import as_finite, make_read_only
from meshgp.support.errors import InputError
from meshgp.support.types import Floats, Indices, Mask, Sparse


@dataclass(frozen=True, eq=False, repr=False)
class Sites:
    """n points on a `Domain`, from its `at`, `locate`, `along` or `everywhere`.

    Site i interpolates the vertices `corners[i]` with the barycentric weights `shares[i]`, both (n, k).
    It lies in the cell or edge `cells[i]`, which is -1 at a vertex, at `distance[i]` from the query point.
    """

    domain: Any
    corners: Indices
    barycentric_weights: Floats
    cells: Indices
    distance: Floats

    def __post_init__(self) -> None:
        for name in vars(self).keys() - {"domain"}:
            vars(self)[name] = make_read_only(vars(self)[name])

    @classmethod
    def at_vertices(cls, domain: Any, vertices: Indices) -> Self:
        return cls(
            domain,
            vertices[:, None],
            np.broadcast_to(1.0, (len(vertices), 1)),
            np.broadcast_to(-1, len(vertices)),
            np.broadcast_to(0.0, len(vertices)),
        )

    @cached_property
    def matrix(self) -> Sparse:
        """(n, U): the field at the sites, from the domain's unknowns."""
        return self.domain.build_site_matrix(self)

    @cached_property
    def weights(self) -> Sparse:
        """(n, size): interpolates per-vertex arrays to the sites."""
        return build_row_matrix(self.barycentric_weights, self.corners, self.domain.size)

    @cached_property
    def positions(self) -> Floats:
        """(n, D), on the domain."""
        return make_read_only(self.domain.compute_positions(self))

    @cached_property
    def cartesian(self) -> Floats:
        """As `positions`; for longitude and latitude, (n, 3) in metres from the Earth's centre."""
        return make_read_only(self.domain.convert_to_cartesian(self.positions, "coordinates"))

    @cached_property
    def vertices(self) -> Indices:
        """(n,): the nearest vertex of each site's own cell."""
        if self.corners.shape[1] == 1:
            return self.corners[:, 0]
        if self.domain.dimension < 2:
            nearest = self.barycentric_weights.argmax(axis=1)
        else:
            offsets = (self.domain.coordinates[corner] - self.positions for corner in self.corners.T)
            nearest = np.argmin([np.vecdot(offset, offset) for offset in offsets], axis=0)
        return make_read_only(self.corners[np.arange(len(self)), nearest])

    @property
    def labels(self) -> Any:
        """(n,): the labels of `vertices`; where the domain has none, their indices."""
        return make_read_only(self.domain.labels[self.vertices])

    @cached_property
    def valid(self) -> Mask:
        """(n,): False at the unused vertices that `everywhere` includes."""
        return make_read_only(self.domain.used[self.corners[:, 0]])

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: Any) -> Self:
        if not isinstance(rows, slice):
            rows = np.atleast_1d(as_array(rows, "rows")) if np.size(rows) else np.arange(0)
            if rows.ndim > 1 or rows.dtype.kind not in "biu":
                raise InputError(
                    "sites take an index, a slice, or a flat list of integers or booleans with none masked, "
                    f"but got {rows.dtype} values of shape {rows.shape}"
                )
            # Short int64 arrays of 0 and 1, and arrays of zeros, are ordinary indices of pairs.
            if rows.dtype.kind != "b" and rows.any() and (len(self) > 16 or rows.itemsize == 1):
                reject_mask(rows, "rows", len(self))
        return self.select_rows(rows)

    def select_rows(self, rows: Indices | slice) -> Self:
        """Index without checks."""
        return type(self)(self.domain, *(array[rows] for array in self.state().values()))

    def __add__(self, other: Any) -> LinearFunctional:
        return LinearFunctional(self) + other

    def __sub__(self, other: Any) -> LinearFunctional:
        """Return the field here less the field at `other`, row by row."""
        return LinearFunctional(self) - other

    def __mul__(self, factors: Any) -> LinearFunctional:
        return LinearFunctional(self) * factors

    __rmul__ = __mul__
    __array_ufunc__ = None  # makes numpy defer to __rmul__

    def differentiate(self, directions: Any) -> LinearFunctional:
        """Return the gradient at each site, dotted with its row of `directions`, (n, 3), or with one vector.

        On a planar mesh two components suffice. On a graph there is one, along the edge.
        """
        stencil = self.domain.gradient(self)
        vectors = as_finite(directions, "directions")
        axis_count = len(stencil.components)
        vectors = vectors.reshape(-1, 1) if axis_count == 1 else np.atleast_2d(vectors)
        widths = {axis_count, self.domain.coordinates.shape[1] if axis_count > 1 else 1}
        if vectors.ndim > 2 or len(vectors) not in (1, len(self)) or vectors.shape[1] not in widths:
            problem = f"must have shape ({len(self)}, {axis_count}), but has {np.shape(directions)}"
            raise InputError(problem, argument="directions")
        terms = (
            matrix * column[:, None] for matrix, column in zip(stencil.components, vectors.T, strict=False)
        )
        return LinearFunctional(stencil.points, sparse.csr_array(sum(terms)))[:]

    def join(self, other: Any) -> Any:
        """Return these sites, followed by other sites or by a linear functional."""
        if isinstance(other, LinearFunctional):
            return LinearFunctional(self).join(other)
        self.domain.check_own_sites(other)
        width = max(self.corners.shape[1], other.corners.shape[1])
        pairs = zip(self._pad_arrays(width), other._pad_arrays(width), strict=True)
        return Sites(self.domain, *map(np.concatenate, pairs))

    def _pad_arrays(self, width: int) -> tuple[Any, ...]:
        padding = [(0, 0), (0, width - self.corners.shape[1])]
        return (
            np.pad(self.corners, padding, "edge"),
            np.pad(self.barycentric_weights, padding),
            self.cells,
            self.distance,
        )

    def state(self) -> dict[str, Any]:
        """Return what `Sites.restore` needs beside the domain."""
        return {
            "corners": self.corners,
            "shares": self.barycentric_weights,
            "cells": self.cells,
            "distance": self.distance,
        }

    @classmethod
    def restore(cls, domain: Any, state: dict[str, Any]) -> Self:
        corners = as_indices(state["corners"], "the saved sites", domain.size)
        return cls(
            domain,
            corners,
            state["shares"].reshape(corners.shape),
            state["cells"].reshape(len(corners)),
            state["distance"].reshape(len(corners)),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Sites, (self.domain, *self.state().values())

    def __repr__(self) -> str:
        return f"Sites({len(self):,} on {self.domain!r})"


@dataclass(frozen=True, eq=False)
class Stencil:
    """Component a of the gradient at q sites is `components[a] @ f(points)`; each is (q, len(points))."""

    points: Sites
    components: list[Sparse]
