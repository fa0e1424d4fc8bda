"""Resolvents by conjugate gradients."""

from functools import cached_property

import numpy as np
from scipy import sparse

from meshgp.linalg.dense import RESOLVENT_BLOCK_SIZE, allocate_grams
from meshgp.linalg.iterative.conjugate_gradients import ConjugateGradientSolver, PanelSolve
from meshgp.linalg.iterative.probing import ProbingEstimator
from meshgp.linalg.pencil import Pencil
from meshgp.support.types import Floats, Indices, Sparse

_MAX_CACHE_SIZE = 2**27  # float64 values


class IterativeResolvents:
    """An implementation of `Resolvents`, accurate to about 1e-11 unless `compute_entries` estimates."""

    block_size = RESOLVENT_BLOCK_SIZE

    def __init__(self, pencil: Pencil, shifts: Floats) -> None:
        self.shifts = shifts
        self._solver = ConjugateGradientSolver(pencil, shifts)
        self.order: Indices = self._solver.order
        self._solution_cache: tuple[bytes, Floats] | None = None
        self._gram_cache = sparse.csr_array((0, pencil.size)), np.zeros((len(shifts), 0, 0))

    def compute_grams(self, rows: Sparse) -> Floats:
        """A fit asks for growing prefixes of the same rows, so the last call's rows are not solved again."""
        out = allocate_grams(len(self.shifts), rows.shape[0])
        rows = self._permute_columns(rows)
        cached_rows, cached_grams = self._gram_cache
        reused_count = cached_rows.shape[0]
        if reused_count > rows.shape[0] or (rows[:reused_count] != cached_rows).nnz:
            reused_count = 0

        def solve_panel(span: slice, panel: Floats, solve: PanelSolve) -> None:
            for j, new_rows in enumerate(out[:, reused_count:]):
                new_rows[span] = (rows @ solve(j, panel)).T[: span.stop - span.start]

        self._solver.map_panels(rows[reused_count:].T, solve_panel, "Covariances")
        reused = slice(reused_count)
        for gram, cached_gram in zip(out, cached_grams, strict=True):
            gram[reused] = np.hstack([cached_gram[reused, reused], gram[reused_count:, reused].T])
            gram[:] = (gram + gram.T) / 2
        if out.size <= _MAX_CACHE_SIZE // 4:
            self._gram_cache = rows, out
        return out

    def compute_block(self, weights: Floats, left: Sparse, right: Sparse) -> Floats:
        """The solve does not depend on `left`, so it is cached for the next block of a prediction."""
        weights = np.asarray(weights, float)
        rhs = self._permute_columns(right)
        key = b"".join(array.tobytes() for array in (weights, rhs.indptr, rhs.indices, rhs.data))
        if (cache := self._solution_cache) and cache[0] == key:
            return self._permute_columns(left) @ cache[1]
        if left.shape[0] < right.shape[0]:
            return np.ascontiguousarray(self.compute_block(weights, right, left).T)
        self._solution_cache = cache = None  # frees its memory before the solve
        left = self._permute_columns(left)
        batch_size = max(_MAX_CACHE_SIZE // len(self.order), 1)
        if right.shape[0] > batch_size:
            batches = (rhs[start : start + batch_size].T for start in range(0, right.shape[0], batch_size))
            return np.hstack([left @ self._solver.solve_sum(weights, batch) for batch in batches])
        self._solution_cache = cache = key, self._solver.solve_sum(weights, rhs.T)
        return left @ cache[1]

    def apply(self, weights: Floats, rhs: Floats) -> Floats:
        columns = np.reshape(rhs, (len(rhs), -1))[self.order]
        solution = self._solver.solve_sum(np.asarray(weights, float), columns)
        return solution[self._solver.inverse_order].reshape(np.shape(rhs))

    def compute_entries(self, pattern: Sparse) -> Floats:
        coordinates = sparse.csr_array(pattern).tocoo().coords
        rows, columns = (self._solver.inverse_order[axis] for axis in coordinates)
        for targets, sources in ((rows, columns), (columns, rows)):
            if len(np.unique(sources)) <= 256:
                return self._solve_entries(targets, sources)
        out = self._diagonal.take(rows, axis=1)
        is_off_diagonal = rows != columns
        if is_off_diagonal.any():
            lower, upper = np.sort([rows[is_off_diagonal], columns[is_off_diagonal]], axis=0)
            keys, key_indices = np.unique(upper * len(self.order) + lower, return_inverse=True)
            estimates = self._estimator.estimate_entries(*np.divmod(keys, len(self.order)))
            out[:, is_off_diagonal] = estimates[:, key_indices]
        return out

    @cached_property
    def _estimator(self) -> ProbingEstimator:
        return ProbingEstimator(self._solver)

    @cached_property
    def _diagonal(self) -> Floats:
        unknowns = np.arange(len(self.order))
        return self._estimator.estimate_entries(unknowns, unknowns)

    def _solve_entries(self, rows: Indices, columns: Indices) -> Floats:
        """Return (J, pairs) exact entries, by one solve for each distinct column and shift."""
        sources, source_indices = np.unique(columns, return_inverse=True)
        out = np.empty((len(self.shifts), len(rows)))

        def solve_panel(span: slice, panel: Floats, solve: PanelSolve) -> None:
            pairs = np.flatnonzero((source_indices >= span.start) & (source_indices < span.stop))
            for j in range(len(self.shifts)):
                out[j, pairs] = solve(j, panel)[rows[pairs], source_indices[pairs] - span.start]

        unit_vectors = sparse.eye_array(len(self.order), format="csc")[:, sources]
        self._solver.map_panels(unit_vectors, solve_panel, "Variances")
        return out

    def _permute_columns(self, rows: Sparse) -> Sparse:
        return sparse.csr_array(rows)[:, self.order]
