"""A Galerkin coarse problem, whose prolongated low modes are close to those of the fine problem."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse

from meshgp.linalg.cholesky import Analysis
from meshgp.linalg.eigen.aggregation import build_prolongators, multiply_sparse
from meshgp.linalg.eigen.lanczos import solve_lanczos
from meshgp.linalg.eigen.shift_invert import ShiftedInverse, Solve, build_shifted_inverse
from meshgp.linalg.eigen.tall import transpose_to_rows
from meshgp.linalg.intrinsics import add_scaled, get_pointer
from meshgp.linalg.jit import allocate_aligned, as_kernel_input, compiled
from meshgp.linalg.pencil import Pencil
from meshgp.linalg.threads import map_parallel
from meshgp.support.types import Array, Floats, Indices, Sparse

_MAX_ENTRIES_PER_ROW = 150  # a surface has about 40


@dataclass(frozen=True)
class CoarseProblem:
    """The `stiffness` P'L P and the `mass` B = P'M P, for a `prolongator` P (N, n)."""

    prolongator: Sparse
    stiffness: Sparse
    mass: Sparse

    def compute_vectors(self, count: int) -> Floats | None:
        """Return approximate lowest modes (n, count), or None if the last eigenspace is too large.

        Lumping B to a diagonal D would add spurious modes. But with A = B inv(D) and Q = A (3 - A) / 2,
        Q D Q' is B to second order on smooth vectors, and never more. So Q' inv(P'L P + shift B) Q can
        replace the inverse of the lumped pencil.
        """
        lumped = Pencil(self.stiffness, self.mass.sum(axis=1))
        averaging = self.mass @ sparse.diags_array(1 / lumped.mass)
        averaging_transpose = averaging.T.tocsr()
        analysis = Analysis(abs(self.stiffness) + abs(self.mass))
        get_factor = cache(lambda shift: analysis.factor(self.stiffness + shift * self.mass))

        def apply_q(matrix: Sparse, columns: Floats) -> Floats:
            return _multiply_columns(matrix, 1.5 * columns - 0.5 * _multiply_columns(matrix, columns))

        def build_solve(shift: float) -> Solve:
            return lambda rhs: apply_q(averaging_transpose, get_factor(shift).solve(apply_q(averaging, rhs)))

        inverse = build_shifted_inverse(lumped, count, build_solve)
        modes = solve_lanczos(lumped, inverse, count, residual_tol=1e-2, max_count=2 * count)
        if modes is None:
            return None
        loads = modes.vectors[:, :count] * lumped.mass[:, None] * (modes.values[:count] + inverse.shift)
        return get_factor(inverse.shift).solve(apply_q(averaging, loads))

    def prolongate_vectors(
        self, vectors: Floats, inverse: ShiftedInverse, out: Array, batch_size: int
    ) -> None:
        """out = (M^1/2 P vectors)', with the fine problem's `inverse` applied to all but the lowest 45%."""
        load_prolongator = sparse.diags_array(inverse.shift * inverse.root_mass**2) @ self.prolongator

        def prolongate_batch(start: int) -> None:
            batch = slice(start, start + batch_size)
            if batch.stop <= 0.45 * len(out):
                columns = _multiply_columns(self.prolongator, vectors[:, batch])
            else:
                columns = inverse.solve(_multiply_columns(load_prolongator, vectors[:, batch]))
            transpose_to_rows(columns, inverse.root_mass, out[batch])

        map_parallel(prolongate_batch, range(0, len(out), batch_size))


def build_coarse_problem(pencil: Pencil, size: int) -> CoarseProblem | None:
    """Return the problem on about `size` nodes besides its null space, or None if coarsening fails."""
    nullity = pencil.null_vectors.shape[1]
    tentative, prolongator = build_prolongators(pencil, size + nullity)
    if prolongator is None or not size / 1.5 < tentative.shape[1] - nullity < 2 * size:
        return None
    restriction = prolongator.T.tocsr()
    stiffness, mass = (
        multiply_sparse(restriction, multiply_sparse(matrix, prolongator))
        for matrix in (pencil.stiffness, sparse.diags_array(pencil.mass, format="csr"))
    )
    if mass.nnz > _MAX_ENTRIES_PER_ROW * mass.shape[0]:
        return None
    # These keep the matrices definite where smoothing makes columns of P nearly dependent.
    summation = tentative.T.tocsr()
    stiffness += 1e-6 * (summation @ pencil.stiffness @ tentative)
    mass += sparse.diags_array(np.maximum(0.1 * (summation @ pencil.mass) - mass.sum(axis=1), 0))

    # Despite rounding, the stiffness must be symmetric, with zero row sums on each singular component.
    upper = sparse.triu(stiffness, k=1)
    off_diagonal = sparse.csr_array(upper + upper.T)
    is_singular = summation @ np.diff(pencil.null_vectors.indptr) > 0
    diagonal = np.where(is_singular, -off_diagonal.sum(axis=1), stiffness.diagonal())
    stiffness = sparse.csr_array(off_diagonal + sparse.eye_array(len(diagonal)))
    stiffness.setdiag(diagonal)
    return CoarseProblem(prolongator, stiffness, mass)


def _multiply_columns(matrix: Sparse, columns: Floats) -> Floats:
    """Return matrix @ columns, for a few dense columns, whose short rows SciPy does not vectorise."""
    matrix = matrix.tocsr()
    out = allocate_aligned(matrix.shape[0], columns.shape[1])
    _add_csr_product(
        as_kernel_input(matrix.indptr, np.int64),
        as_kernel_input(matrix.indices, np.int32),
        as_kernel_input(matrix.data),
        as_kernel_input(columns),
        out,
    )
    return out


@compiled
def _add_csr_product(indptr: Indices, indices: Indices, data: Floats, columns: Floats, out: Floats) -> None:
    width = out.shape[1]
    for row in range(len(out)):
        for entry in range(indptr[row], indptr[row + 1]):
            add_scaled(
                get_pointer(out, row * width),
                data[entry],
                get_pointer(columns, indices[entry] * width),
                width,
            )
