"""The sums over the rows of one band of noise, and how two sets of them are added.

Sums of products lose what cancels in them: the residual of a precise fit, or a covariate beside its own large
offset. So, as in the pairwise update of a variance, the columns are held as

    B = A centre + E basis

where `centre` is a local mean at each unknown, and the triangular `basis` leaves E nearly orthonormal.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from meshgp.linalg.dense import compute_triangular_root, matmul, solve_lower
from meshgp.solvers.data import WeightFunction
from meshgp.solvers.statistics.chebyshev import VarianceRange
from meshgp.support.types import Array, Floats, Indices, Sparse

PAIR_STRIDE = 2**31  # the unknowns i and j have the key i * PAIR_STRIDE + j


@dataclass(frozen=True, eq=False)
class Moments:
    """For s unknowns and c columns. W_q is the diagonal matrix of the q-th Chebyshev polynomial."""

    variances: VarianceRange
    support: Indices  # (s,), ascending
    pairs: Indices  # the keys of the entries of A'A, ascending
    centre: Floats  # (s, c)
    basis: Floats  # (c, c)
    totals: Floats  # the trace of W_q, (q,)
    precisions: Floats  # A' W_q A, (q, pairs)
    information: Floats  # A' W_q E, (q, s, c)
    squares: Floats  # E' W_q E, (q, c, c)

    @cached_property
    def _pattern(self) -> tuple[Indices, Indices]:
        return build_pattern(self.pairs, self.support)

    @cached_property
    def _mass(self) -> Floats:
        """(s, 1): a diagonal bound on A'A."""
        return self._build_matrix(np.abs(self.precisions[0])) @ np.ones((len(self.support), 1))

    def _build_matrix(self, entries: Floats) -> Sparse:
        return sparse.csr_array((entries, *self._pattern), shape=(len(self.support),) * 2)

    def combine_terms(self, sums: Floats, weight: WeightFunction) -> Floats:
        """Return one of the sums, with W in place of W_q."""
        return matmul(sums.reshape(len(sums), -1).T, self.variances.interpolate(weight)).reshape(
            sums.shape[1:]
        )

    def compute_information_vector(self, weight: WeightFunction) -> Floats:
        centred = matmul(self.combine_terms(self.information, weight), self.basis)
        return centred + self._build_matrix(self.combine_terms(self.precisions, weight)) @ self.centre

    def compute_residual_factor(self, weight: WeightFunction, latent: Floats) -> Floats:
        basis = compute_basis(self._bound_residuals(latent))
        sums = (
            self.combine_terms(x, weight)[None] for x in (self.precisions, self.information, self.squares)
        )
        _, squares = self._change_coordinates(latent, basis, *sums)
        factor, pivots, rank, _ = lapack.dpstrf(squares[0])  # drops what rounding has made negative
        return matmul(np.triu(factor[:rank])[:, np.argsort(pivots)], basis)

    def transform_columns(self, transform: Floats) -> Self:
        transformed = matmul(self.basis, transform)
        basis = compute_basis(transformed)
        rotation = express_in_basis(transformed, basis)
        return replace(
            self,
            centre=matmul(self.centre, transform),
            basis=basis,
            information=np.array([matmul(term, rotation) for term in self.information]),
            squares=np.array([matmul(rotation.T, matmul(term, rotation)) for term in self.squares]),
        )

    def __add__(self, other: Self) -> "Moments":
        variances = VarianceRange(
            min(self.variances.low, other.variances.low), max(self.variances.high, other.variances.high)
        )
        support = merge_sorted(self.support, other.support)
        pairs = merge_sorted(self.pairs, other.pairs)
        first, second = (part._extend(variances, support, pairs) for part in (self, other))
        centre = first.centre + second._mass / (first._mass + second._mass) * (second.centre - first.centre)
        basis = compute_basis(np.vstack([first._bound_residuals(centre), second._bound_residuals(centre)]))
        sums = [
            x._change_coordinates(centre, basis, x.precisions, x.information, x.squares)
            for x in (first, second)
        ]
        totals = first.totals + second.totals
        precisions = first.precisions + second.precisions
        return Moments(variances, support, pairs, centre, basis, totals, precisions, *map(np.add, *sums))

    def _extend(self, variances: VarianceRange, support: Indices, pairs: Indices) -> "Moments":
        """Return the same sums over a wider range of variances and more unknowns."""
        sums = [
            self.totals,
            _pad(self.precisions, self.pairs, pairs),
            _pad(self.information, self.support, support),
            self.squares,
        ]
        if variances.term_count > self.variances.term_count:
            sums = [np.multiply.outer(variances.evaluate_polynomials(self.variances.low), x[0]) for x in sums]
        return Moments(
            variances, support, pairs, _pad(self.centre[None], self.support, support)[0], self.basis, *sums
        )

    def _bound_residuals(self, centre: Floats) -> Floats:
        """Return a matrix whose Gram matrix bounds that of B - A centre, to a factor of two."""
        return np.vstack([self.basis, np.sqrt(self._mass) * (centre - self.centre)])

    def _change_coordinates(
        self, centre: Floats, basis: Floats, precisions: Floats, information: Floats, squares: Floats
    ) -> tuple[Floats, Floats]:
        """Return the information and the squares of the new E, which is E rotation - A shift."""
        rotation = express_in_basis(self.basis, basis)
        shift = express_in_basis(centre - self.centre, basis)
        new_information = np.empty_like(information)
        new_squares = np.empty_like(squares)
        for term, entries in enumerate(precisions):
            rotated = matmul(information[term], rotation)
            new_information[term] = rotated - self._build_matrix(entries) @ shift
            cross_terms = matmul(rotated.T, shift) + matmul(shift.T, new_information[term])
            new_squares[term] = matmul(rotation.T, matmul(squares[term], rotation)) - cross_terms
        return new_information, new_squares


def compute_basis(columns: Floats) -> Floats:
    """Return the upper triangular root of their Gram matrix, kept invertible where columns are dependent."""
    basis = compute_triangular_root(columns).T
    min_pivots = np.maximum(1e-15 * np.abs(basis).max(axis=0), 1e-150)
    np.fill_diagonal(basis, np.where(np.abs(basis.diagonal()) > min_pivots, basis.diagonal(), min_pivots))
    return np.ascontiguousarray(basis)


def express_in_basis(columns: Floats, basis: Floats) -> Floats:
    """Return columns inv(basis)."""
    return np.ascontiguousarray(solve_lower(basis.T, columns.T).T)


def build_pattern(pairs: Indices, support: Indices) -> tuple[Indices, Indices]:
    """Return the CSR column indices and row starts of `pairs`, with the unknowns numbered along `support`."""
    local_indices = np.zeros(support.max(initial=0) + 1, np.int32)
    local_indices[support] = np.arange(len(support))
    starts = np.append(np.searchsorted(pairs, support * PAIR_STRIDE), len(pairs))
    return local_indices[pairs % PAIR_STRIDE], starts.astype(np.int32)


def merge_sorted(*keys: Indices) -> Indices:
    """Return the union of ascending arrays."""
    merged = np.sort(np.concatenate(keys), kind="stable")
    return merged[np.diff(merged, prepend=-1) > 0]


def _pad(sums: Array, keys: Indices, all_keys: Indices) -> Floats:
    if len(keys) == len(all_keys):
        return sums
    padded = np.zeros((len(sums), len(all_keys), *sums.shape[2:]))
    padded[:, np.searchsorted(all_keys, keys)] = sums
    return padded
