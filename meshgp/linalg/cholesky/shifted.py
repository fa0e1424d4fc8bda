"""Resolvents from one sparse factor of L + shifts[j] M for each shift."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

from meshgp.linalg.cholesky.analysis import Analysis
from meshgp.linalg.dense import RESOLVENT_BLOCK_SIZE, allocate_grams
from meshgp.linalg.pencil import Pencil
from meshgp.linalg.threads import get_cpu_count, map_parallel
from meshgp.support.memory import get_memory_limit
from meshgp.support.progress import report_stage
from meshgp.support.types import Floats, Indices, Sparse

_MAX_EAGER_EDGE_ENTRIES = 2**25
_DROP_TOLERANCE = 1e-17  # below rounding; at high shifts a resolvent decays this far in a few dozen edges


class ShiftedFactorCache:
    """The factors' values, indexed by shift. They are cached if all fit in 30% of the memory.

    If not, half of that budget caches the first few, and each use refactorises the rest. The other half is
    `spare_size`, in float64 values, so that callers can batch more work for each use.
    """

    def __init__(self, pencil: Pencil, shifts: Floats, analysis: Analysis) -> None:
        analysis.check_memory(2)
        self._shifts = shifts
        self._analysis = analysis
        # A copy, so that a cache that is keyed weakly on `pencil` can hold this object.
        self.pencil = Pencil(pencil.stiffness, pencil.mass)
        self.stiffness_indices = analysis.locate_subpattern(pencil.stiffness)
        self.diagonal_indices = analysis.locate_subpattern(sparse.eye_array(pencil.size, format="csr"))
        budget = int(0.3 * get_memory_limit() / 8)
        self.spare_size = 0 if len(shifts) * analysis.entry_count <= budget else budget // 2
        cached_count = self.spare_size // analysis.entry_count if self.spare_size else len(shifts)
        self._cached = np.zeros((cached_count, analysis.entry_count))
        _run_batches(
            "Factoring", lambda j: self._factorise(j, self._cached[j]), cached_count, get_cpu_count()
        )

    def __getitem__(self, j: int) -> Floats:
        if j < len(self._cached):
            return self._cached[j]
        return self._factorise(j, np.zeros(self._analysis.entry_count))

    def map_factors(self, title: str, job: Callable[[int, Floats], object], allocates: bool = False) -> None:
        """Call `job(j, factor)` for each shift; one at a time if each `allocates` a large factor's size."""
        is_large = 8 * self._analysis.entry_count * get_cpu_count() > 2**28
        batch_size = 1 if is_large and (allocates or self.spare_size) else get_cpu_count()
        _run_batches(title, lambda j: job(j, self[j]), len(self._shifts), batch_size)

    def generate_terms(self, weights: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Yield batches of factors with their `weights`, as `TriangularSolver` takes them."""
        weights = np.asarray(weights, float).reshape(self._shifts.shape)
        yield self._cached, weights[: len(self._cached)]
        for j in range(len(self._cached), len(weights)):
            yield self[j][None], weights[j : j + 1]

    def _factorise(self, j: int, zeros: Floats) -> Floats:
        zeros[self.stiffness_indices] = self.pencil.stiffness.data
        zeros[self.diagonal_indices] += self._shifts[j] * self.pencil.mass
        return self._analysis.factor_in_place(zeros).values


def _run_batches(title: str, job: Callable[[int], object], count: int, batch_size: int) -> None:
    """Call `job(j)` for j < count, `batch_size` at a time. A job that runs alone starts its own threads."""
    with report_stage(title, count, "shift") as advance:
        for start in range(0, count, batch_size):
            advance(len(map_parallel(job, range(start, min(start + batch_size, count)))))


class FactoredResolvents:
    """An implementation of `Resolvents`, exact to rounding."""

    def __init__(self, pencil: Pencil, shifts: Floats, analysis: Analysis) -> None:
        self.shifts = shifts
        self.order = analysis.order
        self._analysis = analysis
        self._factors = ShiftedFactorCache(pencil, shifts, analysis)
        self.block_size = self._factors.spare_size or RESOLVENT_BLOCK_SIZE
        # Ascending indices into a factor's values, and the (J, len(indices)) resolvent entries at them.
        self._entry_cache: tuple[Indices, Floats] = np.empty(0, int), np.empty(0)

    def compute_grams(self, rows: Sparse) -> Floats:
        solver = self._analysis.solver
        out = allocate_grams(len(self.shifts), rows.shape[0])
        rows, ranks = solver.sort_rows(rows)
        if len(ranks):
            self._factors.map_factors(
                "Covariances", lambda j, factor: solver.compute_gram(factor, rows, ranks, out[j])
            )
        return out

    def compute_block(self, weights: Floats, left: Sparse, right: Sparse) -> Floats:
        terms = self._factors.generate_terms(weights)
        return self._analysis.solver.solve_sparse(terms, left, right, _DROP_TOLERANCE)

    def apply(self, weights: Floats, rhs: Floats) -> Floats:
        return self._analysis.solver.solve_dense(self._factors.generate_terms(weights), rhs)

    def compute_entries(self, pattern: Sparse) -> Floats:
        pattern = sparse.csr_array(pattern)
        indices = self._analysis.locate_pattern(pattern)
        cached_indices, cached_entries = self._update_entry_cache(indices)
        matches = np.minimum(np.searchsorted(cached_indices, indices), len(cached_indices) - 1)
        out = cached_entries.take(matches, axis=1)
        is_missing = cached_indices[matches] != indices
        if is_missing.any():
            rows, columns = (axis[is_missing] for axis in pattern.tocoo().coords)
            out[:, is_missing] = self._compute_entries(rows, columns, indices[is_missing])
        return out

    def _update_entry_cache(self, requested: Indices) -> tuple[Indices, Floats]:
        """Cache the diagonal and the edges; on a large domain, the edges only once they are requested."""
        cache = self._entry_cache
        indices = self._factors.diagonal_indices
        if len(cache[0]) > len(indices):
            return cache
        rows, columns = self._factors.pencil.stiffness.tocoo().coords
        edges = self._factors.stiffness_indices[rows < columns]
        if len(self.shifts) * len(edges) <= _MAX_EAGER_EDGE_ENTRIES or not np.isin(requested, indices).all():
            indices = np.append(indices, edges)
        if len(indices) > len(cache[0]):
            indices = np.sort(indices)
            cache = self._entry_cache = indices, self._invert_selected(indices)
        return cache

    def _compute_entries(self, rows: Indices, columns: Indices, indices: Indices) -> Floats:
        """Return (J, pairs) entries, by solves or from factors that cover the pairs, whichever is cheaper."""
        rows, columns = sorted((rows, columns), key=lambda axis: -len(np.unique(axis)))
        if (column_count := len(np.unique(columns))) <= 256:
            return self._solve_entries(rows, columns)
        if indices.min() >= 0:
            return self._invert_selected(indices)
        pencil = self._factors.pencil
        pairs = sparse.csr_array((np.ones(len(rows)), (rows, columns)), pencil.stiffness.shape)
        extended = Analysis(abs(pencil.stiffness) + pairs)
        if extended.flops > column_count * self._analysis.entry_count:
            return self._solve_entries(rows, columns)
        out = np.empty((len(self.shifts), len(rows)))
        for j, shift in enumerate(self.shifts):
            pairs.data = extended.factor(pencil.add_shift(shift)).compute_inverse_entries(pairs)
            out[j] = pairs[rows, columns]
        return out

    def _solve_entries(self, rows: Indices, columns: Indices) -> Floats:
        """Return (J, pairs) entries by solves, for 64 neighbouring columns at a time."""
        solver = self._analysis.solver
        identity = sparse.eye_array(len(self.order), format="csr")
        batch_numbers = np.unique(solver.inverse_order[columns], return_inverse=True)[1] // 64
        batches = np.split(np.argsort(batch_numbers), np.cumsum(np.bincount(batch_numbers))[:-1])
        out = np.empty((len(self.shifts), len(rows)))
        for j in range(len(self.shifts)):
            terms = [(self._factors[j][None], np.ones(1))]
            for pairs in batches:
                left, left_indices = np.unique(rows[pairs], return_inverse=True)
                right, right_indices = np.unique(columns[pairs], return_inverse=True)
                block = solver.solve_sparse(terms, identity[left], identity[right], _DROP_TOLERANCE)
                out[j, pairs] = block[left_indices, right_indices]
        return out

    def _invert_selected(self, indices: Indices) -> Floats:
        """Return (J, len(indices)) entries of the selected inverses."""
        out = np.empty((len(self.shifts), len(indices)))
        invert = self._analysis.schedule.invert
        self._factors.map_factors(
            "Variances", lambda j, factor: invert(factor).take(indices, out=out[j]), allocates=True
        )
        return out
