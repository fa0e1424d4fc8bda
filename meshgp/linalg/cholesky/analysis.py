"""The symbolic analysis of a sparsity pattern, and the numeric factors that share it."""

from collections import deque
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from meshgp.support.memory import check_memory
from meshgp.support.types import Floats, Indices, Sparse

if TYPE_CHECKING:
    from meshgp.linalg.cholesky.ordering import Supernodes
    from meshgp.linalg.cholesky.schedule import Schedule
    from meshgp.linalg.cholesky.solves import TriangularSolver


class NotDefiniteError(np.linalg.LinAlgError):
    """A pivot was zero, or had the wrong sign."""


class Analysis:
    """The ordering and factor layout for symmetric matrices within a CSR pattern. Explicit zeros count.

    `order` (N,) lists the unknowns as they are eliminated; a contiguous range of it is local in the graph.
    A factor stores `entry_count` values and takes about `flops` operations. Nothing of that size is
    allocated before `factor` is called.
    """

    def __init__(self, pattern: Sparse) -> None:
        from meshgp.linalg.cholesky.ordering import build_adjacency, find_supernodes

        adjacency = build_adjacency(sparse.csr_array(pattern))
        self._set_structure(adjacency, find_supernodes(*adjacency), np.ones(pattern.shape[0]), cache_size=3)

    def _set_structure(
        self, adjacency: tuple[Indices, Indices], supernodes: "Supernodes", signs: Floats, cache_size: int
    ) -> None:
        """`signs` (N,) are the pivots' signs in elimination order. `cache_size` is for `locate_pattern`."""
        self._adjacency = adjacency
        self._supernodes = supernodes
        self._signs = signs
        self._index_cache: deque[tuple[Indices, Indices, Indices]] = deque(maxlen=cache_size)
        self.order, widths, heights, *_ = supernodes
        self.entry_count = int(np.sum(widths * heights))
        self.flops = float(np.sum(heights**3.0 - (heights - widths) ** 3.0) / 3)

    def factor(self, matrix: Sparse) -> "Factor":
        """Factorise a symmetric positive definite matrix whose pattern lies within the analysed one."""
        self.check_memory(1)
        matrix = sparse.csr_array(matrix)
        if not matrix.has_canonical_format:
            matrix = matrix.tocoo().tocsr()
        values = np.zeros(self.entry_count)
        values[self.locate_subpattern(matrix)] = matrix.data
        return self.factor_in_place(values)

    def factor_in_place(self, values: Floats) -> "Factor":
        """Overwrite a matrix's entries, laid out as `locate_pattern` says, with its factor."""
        logdet = self.schedule.factorise(values)
        if not np.isfinite(logdet):
            raise NotDefiniteError("A pivot has the wrong sign, to working precision")
        return Factor(self, values, logdet)

    def check_memory(self, factor_count: int) -> None:
        """Raise `TooLargeError` if `factor_count` factors and their workspace cannot fit in memory."""
        job = f"The sparse factor of {len(self.order):,} unknowns"
        check_memory((factor_count + 0.5) * self.entry_count, job, "use a coarser domain")

    def locate_pattern(self, pattern: Sparse) -> Indices:
        """Return the index in a factor's values of each entry of a CSR pattern; -1 where it is not stored."""
        from meshgp.linalg.cholesky.tree import locate_entries

        if pattern.shape != (len(self.order),) * 2:
            raise ValueError(f"The pattern has shape {pattern.shape}, for {len(self.order)} unknowns")
        for indptr, columns, indices in tuple(self._index_cache):
            if np.array_equal(indptr, pattern.indptr) and np.array_equal(columns, pattern.indices):
                return indices
        indices = locate_entries(self.solver.tree, self.solver.inverse_order, pattern)
        self._index_cache.append((pattern.indptr.copy(), pattern.indices.copy(), indices))
        return indices

    def locate_subpattern(self, pattern: Sparse) -> Indices:
        """As `locate_pattern`, for a pattern that must lie within the analysed one."""
        indices = self.locate_pattern(pattern)
        if indices.min(initial=0) < 0:
            raise ValueError("The matrix has entries outside the analysed pattern")
        return indices

    @cached_property
    def solver(self) -> "TriangularSolver":
        from meshgp.linalg.cholesky.solves import TriangularSolver

        return TriangularSolver(self._adjacency, self._supernodes, self._signs)

    @cached_property
    def schedule(self) -> "Schedule":
        from meshgp.linalg.cholesky.schedule import Schedule

        return Schedule(self.solver.tree, self._signs)


@dataclass(frozen=True, eq=False)
class Factor:
    """A = C S C', for a sparse (N, N) matrix A and pivot signs S. `logdet` is log |det A|."""

    analysis: Analysis
    values: Floats
    logdet: float

    def solve(self, rhs: Floats) -> Floats:
        """Return inv(A) rhs, for `rhs` of shape (N,) or (N, k)."""
        return self.analysis.solver.solve_dense([(self.values[None], np.ones(1))], rhs)

    def solve_sparse(self, left: Sparse, right: Sparse) -> Floats:
        """Return left inv(A) right' as a dense array, for sparse `left` (q, N) and `right` (n, N)."""
        return self.analysis.solver.solve_sparse([(self.values[None], np.ones(1))], left, right)

    def compute_inverse_entries(self, pattern: Sparse) -> Floats:
        """Return inv(A) on a CSR pattern within the analysed one, aligned with `pattern.data`."""
        return self.compute_selected_inverse()[self.analysis.locate_subpattern(sparse.csr_array(pattern))]

    def compute_selected_inverse(self) -> Floats:
        """Return the selected inverse: inv(A) on the factor's pattern, laid out as `values`."""
        self.analysis.check_memory(2)
        return self.analysis.schedule.invert(self.values)

    def colour_noise(self, white_noise: Floats) -> Floats:
        """Return inv(C') white_noise, (N,) or (N, k): samples with covariance inv(A), if A is definite."""
        return self.analysis.solver.solve_dense([(self.values[None], np.ones(1))], white_noise, forward=False)
