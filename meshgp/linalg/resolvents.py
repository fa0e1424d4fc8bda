"""The resolvents G_j = inv(L + shifts[j] M) of a pencil, by sparse factors or by iteration."""

from typing import Protocol

import numpy as np

from meshgp.linalg.cholesky import get_analysis
from meshgp.linalg.cholesky.shifted import FactoredResolvents
from meshgp.linalg.pencil import Pencil
from meshgp.support.types import Floats, Indices, Sparse


class Resolvents(Protocol):
    """Products with J resolvents of N unknowns. Sparse operands are CSR, and `weights` (J,) are signed."""

    shifts: Floats
    order: Indices  # contiguous ranges of this permutation are cheap as `left` in `compute_block`
    block_size: int  # the best size for one result of `compute_block`, in float64 values

    def compute_grams(self, rows: Sparse) -> Floats:
        """Return rows G_j rows', as (J, n, n), for sparse `rows` (n, N)."""

    def compute_block(self, weights: Floats, left: Sparse, right: Sparse) -> Floats:
        """Return left (sum_j weights[j] G_j) right', for sparse `left` (q, N) and `right` (n, N)."""

    def apply(self, weights: Floats, rhs: Floats) -> Floats:
        """Return (sum_j weights[j] G_j) rhs, for `rhs` (N,) or (N, k)."""

    def compute_entries(self, pattern: Sparse) -> Floats:
        """Return each G_j on an (N, N) pattern, as (J, nnz) aligned with `pattern.data`.

        Without a factor, those of more than a few hundred rows are estimates: see `iterative.probing`.
        """


def build_resolvents(pencil: Pencil, shifts: Floats) -> Resolvents:
    """Return the resolvents at positive `shifts`: factored, unless the fill-in is too large."""
    shifts = np.array(shifts, float)
    if analysis := get_analysis(pencil):
        return FactoredResolvents(pencil, shifts, analysis)
    from meshgp.linalg.iterative.shifted import IterativeResolvents

    return IterativeResolvents(pencil, shifts)
