"""Conjugate gradients on SIMD_WIDTH columns at once, preconditioned by symmetric Gauss-Seidel.

Scale A to I - E - E', with E strictly lower triangular. The iteration runs on B = inv(I - E) A inv(I - E').
With t = inv(I - E') p, Eisenstat's form B p = t + inv(I - E) (p - t) and p'B p = t'(2 p - t) takes one pass
over A. The first unknowns are an independent set, on which B is the identity, so they leave the iteration.

Diagonal scaling makes the iteration count insensitive to hubs. These stretch the spectrum of inv(M) L so far
that one polynomial for all shifts would take over ten times as many iterations.

In the kernels, r is the residual, p the direction and y the iterate of B, each (N, SIMD_WIDTH).
`scales` is diag(A)^-1/2, and t is stored multiplied by it.
"""

from collections.abc import Callable
from functools import partial
from threading import local
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from meshgp.linalg.intrinsics import SIMD_WIDTH, load_row, make_zero_row, store_row
from meshgp.linalg.jit import allocate_aligned, compiled
from meshgp.linalg.pencil import Pencil
from meshgp.linalg.threads import map_parallel
from meshgp.support.progress import report_stage
from meshgp.support.types import Array, Floats, Indices, Mask, Sparse

_TOLERANCE = 1e-11  # on the relative residual norm; for each unknown, that is close to rounding
_MAX_ITERATIONS = 100_000
_STEP, _BETA, _RESIDUAL_SQUARES, _CURVATURE = range(4)  # the rows of `scalars`

type PanelSolve = Callable[[int, Floats], Floats]


class CsrArrays(NamedTuple):
    """A CSR matrix for kernels. Unsigned indices spare numba's check for negative ones."""

    indptr: Indices
    columns: Indices
    data: Floats

    @classmethod
    def from_matrix(cls, matrix: Sparse) -> Self:
        matrix = sparse.csr_array(matrix).sorted_indices()
        return cls(
            matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32), matrix.data.astype(float)
        )


class ConjugateGradientSolver:
    """Solves with L + shifts[j] M = diag(diagonals[j]) - adjacency. All arrays are permuted by `order`."""

    def __init__(self, pencil: Pencil, shifts: Floats) -> None:
        diagonal = pencil.stiffness.diagonal()
        adjacency = sparse.csr_array(sparse.diags_array(diagonal) - pencil.stiffness)
        degrees = np.diff(adjacency.indptr)
        is_dependent = np.zeros(pencil.size, bool)
        _mark_dependent_nodes(
            CsrArrays.from_matrix(adjacency), np.argsort(degrees, kind="stable"), is_dependent
        )
        self.order = np.lexsort((degrees, is_dependent))
        self.inverse_order = np.argsort(self.order)
        self.adjacency = adjacency[self.order][:, self.order]
        self.mass = pencil.mass[self.order]
        self.diagonals = diagonal[self.order] + shifts[:, None] * self.mass
        self._scales = self.diagonals**-0.5
        self._independent_count = int(np.sum(~is_dependent))
        # On the independent set the forward sweep would only negate t, so the sign goes into the matrix.
        signs = sparse.diags_array(np.where(is_dependent[self.order], 1.0, -1.0))
        self._lower = CsrArrays.from_matrix(sparse.tril(self.adjacency) @ signs)
        self._upper = CsrArrays.from_matrix(sparse.triu(self.adjacency))

    def solve_sum(self, weights: Floats, rhs: Array) -> Floats:
        """Return sum_j weights[j] inv(L + shifts[j] M) rhs, for a dense or CSC `rhs` (N, k)."""
        out = np.empty(rhs.shape)

        def solve_panel(span: slice, panel: Floats, solve: PanelSolve) -> None:
            total = np.zeros(panel.shape)
            for j in np.flatnonzero(weights).tolist():
                solution = solve(j, panel)
                total += np.multiply(solution, weights[j], out=solution)
            out[:, span] = total[:, : span.stop - span.start]

        self.map_panels(rhs, solve_panel, "Solving")
        return out

    def map_panels[Result](
        self, columns: Array, job: Callable[[slice, Floats, PanelSolve], Result], title: str
    ) -> list[Result]:
        """Return `job(span, panel, solve)` for each SIMD_WIDTH of the (N, k) `columns`, on worker threads.

        `panel` is `columns[:, span]`, padded with zeros. `solve(j, panel)` overwrites its previous result.
        """
        thread_state = local()

        def run_job(start: int) -> Result:
            if not hasattr(thread_state, "workspace"):
                thread_state.workspace = allocate_aligned(5, len(self.order), SIMD_WIDTH)
            panel, *vectors = thread_state.workspace
            span = slice(start, min(start + SIMD_WIDTH, columns.shape[1]))
            panel[:] = 0
            if sparse.issparse(columns):
                entries = columns[:, span].tocoo()
                np.add.at(panel, entries.coords, entries.data)
            else:
                panel[:, : span.stop - start] = columns[:, span]
            result = job(span, panel, partial(self._solve_panel, vectors))
            advance(span.stop - start)
            return result

        with report_stage(title, columns.shape[1], "column") as advance:
            return map_parallel(run_job, range(0, columns.shape[1], SIMD_WIDTH))

    def _solve_panel(self, vectors: list[Floats], j: int, rhs: Floats) -> Floats:
        r, p, y, t = vectors
        step, beta, residual_squares, curvature = scalars = np.zeros((4, SIMD_WIDTH))
        _initialise(self._lower, self._independent_count, self._scales[j], rhs, r, p, y, t, scalars)
        target_squares = _TOLERANCE**2 * (residual_squares + curvature)
        for _ in range(_MAX_ITERATIONS):
            is_active = residual_squares > target_squares
            if not is_active.any():
                _recover_solution(self._upper, self._scales[j], y, t)
                return t
            previous_squares = np.where(is_active, residual_squares, 1)
            _update_direction(self._upper, self._independent_count, self._scales[j], r, p, t, scalars)
            step[:] = is_active * residual_squares / np.where(is_active, curvature, 1)
            _update_iterate(self._lower, self._independent_count, self._scales[j], r, p, y, t, scalars)
            beta[:] = is_active * residual_squares / previous_squares
        raise np.linalg.LinAlgError(f"Conjugate gradients did not converge in {_MAX_ITERATIONS:,} iterations")


@compiled
def _mark_dependent_nodes(adjacency: CsrArrays, visit_order: Indices, is_dependent: Mask) -> None:
    """Mark the complement of a greedy independent set."""
    for row in visit_order:
        if not is_dependent[row]:
            for entry in range(adjacency.indptr[row], adjacency.indptr[row + 1]):
                is_dependent[adjacency.columns[entry]] = True


@compiled(inline="always")
def multiply_row(matrix: CsrArrays, row: int, panel: Floats) -> Floats:
    """Return (matrix @ panel)[row], as a `SimdVector`."""
    total = make_zero_row()
    for entry in range(matrix.indptr[row], matrix.indptr[row + 1]):
        total = total + matrix.data[entry] * load_row(panel, matrix.columns[entry])
    return total


@compiled(_nrt=False)
def _initialise(
    lower: CsrArrays,
    independent_count: int,
    scales: Floats,
    rhs: Floats,
    r: Floats,
    p: Floats,
    y: Floats,
    t: Floats,
    scalars: Floats,
) -> None:
    """r = inv(I - E) rhs. Its squared norm on the independent set is stored as the curvature."""
    independent_squares = residual_squares = make_zero_row()
    for row in range(independent_count):
        value = scales[row] * load_row(rhs, row)
        store_row(y, row, value)
        store_row(t, row, -scales[row] * value)
        independent_squares = independent_squares + value * value
    for row in range(independent_count, len(scales)):
        value = scales[row] * (load_row(rhs, row) + multiply_row(lower, row, t))
        store_row(r, row, value)
        store_row(t, row, scales[row] * value)
        store_row(p, row, make_zero_row())
        store_row(y, row, make_zero_row())
        residual_squares = residual_squares + value * value
    store_row(scalars, _RESIDUAL_SQUARES, residual_squares)
    store_row(scalars, _CURVATURE, independent_squares)


@compiled(_nrt=False)
def _update_direction(
    upper: CsrArrays, independent_count: int, scales: Floats, r: Floats, p: Floats, t: Floats, scalars: Floats
) -> None:
    """The backward sweep: p = r + beta p, t = inv(I - E') p, and the curvature p'B p."""
    beta = load_row(scalars, _BETA)
    curvature = make_zero_row()
    for row in range(len(scales) - 1, -1, -1):
        off_diagonal = scales[row] * multiply_row(upper, row, t)
        direction = make_zero_row()
        if row >= independent_count:
            direction = load_row(r, row) + beta * load_row(p, row)
            store_row(p, row, direction)
        store_row(t, row, scales[row] * (direction + off_diagonal))
        curvature = curvature + (direction + off_diagonal) * (direction - off_diagonal)
    store_row(scalars, _CURVATURE, curvature)


@compiled(_nrt=False)
def _update_iterate(
    lower: CsrArrays,
    independent_count: int,
    scales: Floats,
    r: Floats,
    p: Floats,
    y: Floats,
    t: Floats,
    scalars: Floats,
) -> None:
    """The forward sweep: y += step p, r -= step B p, and the squared norm of r."""
    step = load_row(scalars, _STEP)
    residual_squares = make_zero_row()
    for row in range(independent_count, len(scales)):
        direction = load_row(p, row)
        image = direction + scales[row] * multiply_row(lower, row, t)
        store_row(t, row, scales[row] * image - load_row(t, row))
        residual = load_row(r, row) - step * image
        store_row(r, row, residual)
        store_row(y, row, load_row(y, row) + step * direction)
        residual_squares = residual_squares + residual * residual
    store_row(scalars, _RESIDUAL_SQUARES, residual_squares)


@compiled(_nrt=False)
def _recover_solution(upper: CsrArrays, scales: Floats, y: Floats, x: Floats) -> None:
    """x = scales inv(I - E') y."""
    for row in range(len(scales) - 1, -1, -1):
        store_row(x, row, scales[row] * (load_row(y, row) + scales[row] * multiply_row(upper, row, x)))
