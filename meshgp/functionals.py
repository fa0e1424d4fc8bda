"""Linear functionals: what a row of observations or predictions measures."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from meshgp.support.checks import as_finite
from meshgp.support.errors import InputError
from meshgp.support.types import Array, Floats, Indices, Mask, Sparse

type Points = Any  # Sites on a domain, or coordinates (point_count, d)


@dataclass(frozen=True, eq=False, repr=False)
class LinearFunctional:
    """The n values `weights @ f(points)` of a field f.

    `weights` is sparse, (n, point_count); None is the identity. `parts`, (point_count,), selects for each
    point one term of a sum of kernels, or -1 for the whole sum.
    """

    points: Points
    weights: Sparse | None = None
    parts: Indices | None = None

    @classmethod
    def wrap(cls, where: Any) -> Self:
        """Return points as their own functional. A functional is unchanged."""
        return where if isinstance(where, cls) else cls(where)

    def unwrap(self) -> Any:
        """Return the points, unless the rows are combinations of them."""
        return self.points if self.weights is None else self

    @property
    def domain(self) -> Any:
        return getattr(self.points, "domain", None)

    @cached_property
    def unweighted(self) -> Self:
        """The functional whose rows are the points."""
        return self if self.weights is None else replace(self, weights=None)

    @property
    def explicit_weights(self) -> Sparse:
        return sparse.eye_array(len(self), format="csr") if self.weights is None else self.weights

    def apply(self, values: Array) -> Array:
        """Map `values` at the points, (point_count, ...), to the rows."""
        if self.weights is None:
            return values
        is_numpy = isinstance(values, np.ndarray) or sparse.issparse(values)
        return (self.weights if is_numpy else self.weights.toarray()) @ values

    def apply_transpose(self, values: Array) -> Array:
        """Map `values` at the rows, (n, ...), to the points."""
        return values if self.weights is None else self.weights.T @ values

    @cached_property
    def matrix(self) -> Sparse:
        """(n, U): the rows as functions of the domain's U unknowns."""
        matrix = self.apply(self.points.matrix)
        matrix.sort_indices()
        return matrix

    @cached_property
    def support(self) -> Indices:
        """The unknowns on which some row depends, ascending."""
        return np.flatnonzero(np.bincount(self.matrix.indices))

    @cached_property
    def support_matrix(self) -> Sparse:
        """The columns `support` of `matrix`."""
        return self.matrix[:, self.support]

    @cached_property
    def support_transpose(self) -> Sparse:
        return sparse.csr_array(self.support_matrix.T)

    @cached_property
    def valid(self) -> Mask:
        """(n,): False for rows that depend on a vertex of no cell."""
        if self.domain is None:
            return np.ones(len(self), bool)
        return self.points.valid if self.weights is None else abs(self.weights) @ ~self.points.valid == 0

    @cached_property
    def keys(self) -> Floats:
        """(n, d): numbers that identify each row. Similar rows have similar keys.

        They are the coordinates or, on a domain, a fixed random projection of `matrix`.
        """
        if self.domain is None:
            return self.apply(self.points)
        return self.matrix @ np.random.default_rng(0).random((self.matrix.shape[1], 3))

    @cached_property
    def unique_indices(self) -> Indices:
        """(n,): indices from 0 that are equal exactly where the rows are."""
        order = np.lexsort(self.keys.T)
        is_new = np.diff(self.keys[order], axis=0).any(axis=1)
        indices = np.zeros(len(self), np.intp)
        indices[order[1:]] = np.cumsum(is_new)
        return indices

    def count_distinct_rows(self) -> int:
        """Return about `unique_indices.max() + 1`, without sorting by several keys."""
        if self.domain is not None and self.matrix.nnz == len(self):
            return len(self.support)
        return len(
            np.unique(np.einsum("nd,d->n", self.keys, np.random.default_rng(0).random(self.keys.shape[1])))
        )

    def __len__(self) -> int:
        return len(self.points) if self.weights is None else self.weights.shape[0]

    def __getitem__(self, rows: Any) -> Self:
        rows = rows if isinstance(rows, slice) else np.atleast_1d(rows)
        weights = None
        if self.weights is not None:
            weights = self.weights[rows]
            rows = np.unique(weights.indices)
            weights = weights[:, rows]
        points = self.points[rows] if self.domain is None else self.points.select_rows(rows)
        return type(self)(points, weights, None if self.parts is None else self.parts[rows])

    def join(self, other: Any) -> Self:
        """Return these rows, followed by those of other sites or functionals."""
        pair = self, self.wrap(other)
        is_array = self.domain is None
        points = np.vstack([self.points, pair[1].points]) if is_array else self.points.join(pair[1].points)
        weights = parts = None
        if any(item.weights is not None for item in pair):
            weights = sparse.block_diag([item.explicit_weights for item in pair], format="csr")
        if any(item.parts is not None for item in pair):
            parts = np.concatenate([np.full(len(x.points), -1) if x.parts is None else x.parts for x in pair])
        return type(self)(points, weights, parts)

    def __add__(self, other: Any) -> Self:
        joined = self.join(other)
        if len(other) != len(self):
            raise InputError(
                f"sites are added or subtracted row by row, but have {len(self):,} and {len(other):,} rows"
            )
        weights = joined.explicit_weights
        return replace(joined, weights=weights[: len(self)] + weights[len(self) :])

    def __sub__(self, other: Any) -> Self:
        return self + self.wrap(other) * -1.0

    def __mul__(self, factors: Any) -> Self:
        """Multiply the rows by one number, or by one for each row."""
        factors = as_finite(factors, "factors")
        if factors.shape not in ((), (len(self),)):
            raise InputError(
                f"must be one number or {len(self):,}, but has shape {factors.shape}", argument="factors"
            )
        scaling = sparse.diags_array(np.broadcast_to(factors, len(self)), format="csr")
        return replace(self, weights=scaling @ self.explicit_weights)

    __rmul__ = __mul__
    __array_ufunc__ = None  # makes numpy defer to __rmul__

    def __getstate__(self) -> dict[str, Any]:
        return {"points": self.points, "weights": self.weights, "parts": self.parts}

    def __repr__(self) -> str:
        return f"LinearFunctional({len(self):,} rows over {len(self.points):,} points)"
