"""Dense algebra on numpy or JAX arrays, so that the code above it is written once.

numpy and SciPy each bundle a BLAS with its own threads, and the idle one spins against the busy one.
Every large product therefore goes through SciPy's, where the factorisations are.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.linalg import blas, eigh, lapack

from meshgp.support.memory import check_memory
from meshgp.support.types import Array, Floats

# Block sizes, in float64 values.
CACHE_BLOCK_SIZE = 2**15  # for elementwise work, which should stay in the cache
BLAS_BLOCK_SIZE = 2**21  # for BLAS
RESOLVENT_BLOCK_SIZE = 2**26  # large, as each block costs a pass over the top of every sparse factor


def get_namespace(*values: Any) -> Any:
    """Return `jax.numpy` if any value is a JAX array or tracer, otherwise `numpy`."""
    for value in values:
        if not isinstance(value, np.ndarray | np.generic) and hasattr(value, "__array_namespace__"):
            return value.__array_namespace__()
    return np


def _as_fortran(matrix: Array) -> tuple[Array, bool]:
    """Return a view that BLAS can take without a copy, and whether it is transposed."""
    return (matrix, False) if matrix.flags.f_contiguous else (matrix.T, True)


def matmul(a: Array, b: Array, plus: Array = None) -> Array:
    """Return a @ b + plus, for a matrix `a` and a matrix or vector `b`. `plus` may be overwritten."""
    if get_namespace(a, b, plus) is not np or 0 in (a.size, b.size) or a.size + b.size < 2**13:
        return a @ b if plus is None else a @ b + plus
    if b.ndim == 1:
        matrix, is_transposed = _as_fortran(a)
        return blas.dgemv(1.0, matrix, b, trans=is_transposed)
    left, transpose_left = _as_fortran(b.T)
    right, transpose_right = _as_fortran(a.T)
    addend = {} if plus is None else {"beta": 1.0, "c": plus.T, "overwrite_c": True}
    return blas.dgemm(1.0, left, right, trans_a=transpose_left, trans_b=transpose_right, **addend).T


def cholesky(matrix: Array, diagonal: Array = 0.0) -> Array:
    """Return the lower factor of matrix + diag(diagonal). As in JAX, it is NaN if that is not definite."""
    xp = get_namespace(matrix, diagonal)
    if xp is not np:
        return xp.linalg.cholesky(matrix + xp.eye(len(matrix)) * diagonal)
    shifted = np.array(matrix, order="C")
    np.einsum("ii->i", shifted)[:] += diagonal
    factor, info = lapack.dpotrf(shifted.T, lower=False, overwrite_a=True)
    return np.full_like(matrix, np.nan) if info else factor.T


def solve_lower(factor: Array, b: Array, transposed: bool = False) -> Array:
    """Return inv(L) b, or inv(L') b, for a lower triangular L and a matrix b."""
    if get_namespace(factor, b) is not np:
        from jax.scipy.linalg import solve_triangular

        return solve_triangular(factor, b, lower=True, trans=int(transposed))
    if b.size == 0:
        return np.zeros(b.shape)
    triangle, is_upper = _as_fortran(factor)
    rhs, is_transposed = _as_fortran(b)
    transpose = is_upper ^ transposed ^ is_transposed
    solution = blas.dtrsm(1.0, triangle, rhs, side=is_transposed, lower=not is_upper, trans_a=transpose)
    return solution.T if is_transposed else solution


def solve_cholesky(factor: Array, b: Array) -> Array:
    """Return inv(L L') b."""
    return solve_lower(factor, solve_lower(factor, b), transposed=True)


def invert_cholesky(factor: Floats) -> Floats:
    """Return inv(L L')."""
    inverse = lapack.dpotri(factor.T, lower=False)[0].T
    for rows in split_rows(len(inverse), 1, 64):
        inverse[: rows.start, rows] = inverse[rows, : rows.start].T
        inverse[rows, rows] += np.tril(inverse[rows, rows], -1).T
    return inverse


def compute_triangular_root(matrix: Array) -> Array:
    """Return a square lower triangular L with L L' = matrix' matrix, by QR."""
    xp = get_namespace(matrix)
    row_count, column_count = matrix.shape
    if row_count < column_count:
        matrix = xp.vstack([matrix, xp.zeros((column_count - row_count, column_count))])
    if xp is not np:
        return xp.linalg.qr(matrix, mode="r").T
    return np.triu(lapack.dgeqrt(min(32, column_count), matrix)[0][:column_count]).T


def compute_gram_root(gram: Floats) -> Floats:
    """Return a square R with R'R = gram, for a matrix that is positive semidefinite but for rounding."""
    scales = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    values, vectors = eigh((gram + gram.T) / 2 / scales[:, None] / scales)
    return np.sqrt(np.maximum(values, 0))[:, None] * vectors.T * scales


def compute_log_determinant(factor: Array) -> Array:
    """Return log det (L L')."""
    xp = get_namespace(factor)
    return 2 * xp.log(xp.abs(factor.diagonal())).sum()


def split_rows(row_count: int, width: int, block_size: int) -> Iterator[slice]:
    """Return equal slices of the rows, at least one, each with at most about `block_size` values."""
    count = max(1, min(row_count, -(-row_count * width // block_size)))
    return (slice(row_count * index // count, row_count * (index + 1) // count) for index in range(count))


def allocate_grams(gram_count: int, site_count: int) -> Floats:
    """Return an empty (gram_count, site_count, site_count) array, or raise `TooLargeError`."""
    check_memory(gram_count * site_count**2, f"The covariance of {site_count:,} sites", "use fewer sites")
    return np.empty((gram_count, site_count, site_count))
