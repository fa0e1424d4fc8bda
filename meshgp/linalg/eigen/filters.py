"""Chebyshev filters, which need only products with the stiffness, for graphs whose factor fills in."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
from scipy import sparse

from meshgp.linalg.eigen.krylov import KrylovBasis, NullSpace
from meshgp.linalg.eigen.modes import round_to_eigenspace
from meshgp.linalg.intrinsics import SIMD_WIDTH, load_row, store_row
from meshgp.linalg.iterative.conjugate_gradients import CsrArrays, multiply_row
from meshgp.linalg.jit import allocate_aligned, compiled
from meshgp.linalg.pencil import Pencil
from meshgp.linalg.threads import get_cpu_count, map_parallel
from meshgp.support.types import Floats, Sparse

_MAX_DEGREE = 300
_MAX_SPECTRAL_RATIO = 16  # of the highest eigenvalue to the median; above it, conjugate gradients are faster


@dataclass(frozen=True)
class ChebyshevFilter:
    """A `SpectralTransform`: the polynomial in `matrix` that is within +-1 on [cutoff, upper_bound].

    `matrix` is M^-1/2 L M^-1/2. Below `cutoff` the polynomial grows, to about cosh(4) at 0.
    """

    matrix: Sparse
    cutoff: float
    upper_bound: float
    block_size = SIMD_WIDTH

    @property
    def degree(self) -> int:
        """Odd, so that `upper_bound` maps to -1."""
        return int(4.0 / np.arccosh((self.upper_bound + self.cutoff) / (self.upper_bound - self.cutoff))) | 1

    @cached_property
    def _recurrence_matrix(self) -> CsrArrays:
        """`matrix` under the affine map of [cutoff, upper_bound] to [2, -2]."""
        centre = (self.upper_bound + self.cutoff) / 2 * sparse.eye_array(self.matrix.shape[0])
        return CsrArrays.from_matrix((centre - self.matrix) * (4 / (self.upper_bound - self.cutoff)))

    def __call__(self, rows: Floats) -> Floats:
        thread_count = min(get_cpu_count(), 1 + self.matrix.nnz // 200_000)
        starts = np.searchsorted(
            self.matrix.indptr, np.arange(thread_count) * self.matrix.nnz // thread_count
        )
        row_ranges = list(pairwise([*starts.tolist(), rows.shape[1]]))
        images = np.empty(rows.shape)
        for start in range(0, len(rows), SIMD_WIDTH):
            current, previous = allocate_aligned(2, rows.shape[1], SIMD_WIDTH)
            current[:] = rows[start : start + SIMD_WIDTH].T
            for step in range(self.degree):
                scale = 1.0 if step else 0.5
                map_parallel(
                    partial(_apply_recurrence, self._recurrence_matrix, scale, current, previous), row_ranges
                )
                current, previous = previous, current
            images[start : start + SIMD_WIDTH] = current.T
        return images

    def recover_values(self, thetas: Floats) -> Floats:
        """Where `thetas` are Ritz values, these are upper bounds."""
        below_cutoff = np.cosh(np.arccosh(np.maximum(thetas, 1)) / self.degree)
        above_cutoff = np.cos(np.arccos(np.clip(thetas, -1, 1)) / self.degree)
        return self.cutoff - (below_cutoff * above_cutoff - 1) * (self.upper_bound - self.cutoff) / 2


@compiled
def _apply_recurrence(
    matrix: CsrArrays, scale: float, current: Floats, previous: Floats, row_range: tuple[int, int]
) -> None:
    """previous = scale matrix current - previous, on a range of rows."""
    for row in range(row_range[0], row_range[1]):
        store_row(previous, row, scale * multiply_row(matrix, row, current) - load_row(previous, row))


def build_chebyshev_filter(pencil: Pencil, count: int) -> ChebyshevFilter | None:
    """Return a filter with its cutoff just above `count` modes, or None if its degree would be too high.

    Ritz values bound eigenvalues from above, so a short run with one filter gives a safe cutoff for the next.
    The cutoff leaves room for one more block of modes, so that it also clears the next eigenspace.
    """
    upper_bound = pencil.upper_bound
    if upper_bound > _MAX_SPECTRAL_RATIO * pencil.median_value:
        return None
    scaling = sparse.diags_array(pencil.mass**-0.5)
    matrix = sparse.csr_array(scaling @ pencil.stiffness @ scaling)
    candidate = ChebyshevFilter(matrix, upper_bound / 2, upper_bound)
    previous_cutoff = np.inf
    while candidate.degree <= _MAX_DEGREE:
        if candidate.cutoff > previous_cutoff / 8:
            return candidate
        basis = KrylovBasis(candidate, NullSpace(pencil))
        basis.start_random_block(SIMD_WIDTH)
        basis.extend(2 * count + 6 * SIMD_WIDTH)
        values = candidate.recover_values(basis.compute_ritz_pairs()[0])
        cutoff = 1.1 * values[min(round_to_eigenspace(values, count) + SIMD_WIDTH, len(values) - 1)]
        if not 0 < cutoff < 0.9 * upper_bound:
            break
        previous_cutoff = candidate.cutoff
        candidate = ChebyshevFilter(matrix, cutoff, upper_bound)
    return None
