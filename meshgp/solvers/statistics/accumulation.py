"""From rows to their moments."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from meshgp.linalg.dense import matmul, split_rows
from meshgp.solvers.data import RowData
from meshgp.solvers.statistics.chebyshev import VarianceRange, find_bands
from meshgp.solvers.statistics.moments import PAIR_STRIDE, Moments, compute_basis, express_in_basis
from meshgp.support.memory import check_memory
from meshgp.support.types import Floats, Indices, Sparse


def accumulate_moments(data: RowData) -> Iterator[tuple[int, Moments]]:
    """Yield each band that has rows, with its moments."""
    bands = find_bands(data.known_variance)
    matrix = data.rows.matrix
    lowest = int(bands.min())
    for band in lowest + np.flatnonzero(np.bincount(bands - lowest)):
        rows = _sort_for_locality(matrix, np.flatnonzero(bands == band))
        yield (
            int(band),
            _accumulate_band(matrix[rows], data.columns.take(rows, axis=0), data.known_variance[rows]),
        )


def _sort_for_locality(matrix: Sparse, rows: Indices) -> Indices:
    """Rows inside cells update many sums each, which stay in the cache if the rows are roughly sorted."""
    if matrix.nnz <= matrix.shape[0]:
        return rows
    first_columns = matrix.indices.take(matrix.indptr[rows], mode="clip")
    return rows[
        np.argsort((first_columns >> matrix.shape[1].bit_length() // 2).astype(np.uint16), kind="stable")
    ]


def _accumulate_band(matrix: Sparse, columns: Floats, known_variance: Floats) -> Moments:
    variances = VarianceRange(float(known_variance.min()), float(known_variance.max()))
    support, rows = _restrict_to_support(matrix)
    check_memory(
        6 * variances.term_count * (len(support) + columns.shape[1]) * columns.shape[1],
        f"summing {columns.shape[1]:,} columns of y and trend at {len(support):,} vertices",
        "fit fewer fields at a time",
    )
    gram = _compute_absolute_gram(rows)
    pairs = np.repeat(support * PAIR_STRIDE, np.diff(gram.indptr)) + support[gram.indices]
    centre = _compute_local_means(gram, rows.T @ columns)
    residuals = columns - rows @ centre
    basis = compute_basis(residuals)
    positions = variances.map_to_interval(known_variance)
    sums = _compute_sums(rows, gram, express_in_basis(residuals, basis), positions, variances.term_count)
    return Moments(variances, support, pairs, centre, basis, *(np.moveaxis(x, -1, 0).copy() for x in sums))


def _restrict_to_support(matrix: Sparse) -> tuple[Indices, Sparse]:
    """Return the unknowns on which the rows depend, and the rows over those alone. This modifies `matrix`."""
    matrix.data[np.abs(matrix.data) < 1e-100] = 0  # their products would underflow, and leave the pattern
    matrix.eliminate_zeros()
    is_used = np.zeros(matrix.shape[1], bool)
    is_used[matrix.indices] = True
    local_indices = np.cumsum(is_used, dtype=matrix.indices.dtype) - 1
    shape = matrix.shape[0], int(is_used.sum())
    return np.flatnonzero(is_used), sparse.csr_array(
        (matrix.data, local_indices[matrix.indices], matrix.indptr), shape
    )


def _compute_absolute_gram(rows: Sparse) -> Sparse:
    """Return |A|'|A|, whose pattern loses no entry to cancellation."""
    if np.diff(rows.indptr).max() <= 1:
        starts = np.arange(rows.shape[1] + 1)
        diagonal = np.bincount(rows.indices, rows.data**2)
        return sparse.csr_array((diagonal, starts[:-1], starts), shape=(rows.shape[1],) * 2, dtype=float)
    magnitudes = sparse.csr_array((np.abs(rows.data), rows.indices, rows.indptr), rows.shape)
    return (magnitudes.T.tocsr() @ magnitudes).sorted_indices()


def _compute_local_means(gram: Sparse, information: Floats) -> Floats:
    """Approximate inv(A'A) A'B by Richardson's iteration. It is linear in B, so collinear columns stay so."""
    mass = gram.sum(axis=1)[:, None]
    means = information / mass
    for _ in range(16 if gram.nnz > len(mass) else 0):
        means += 1.6 * (information - gram @ means) / mass  # a mass matrix is 1/4 to 1 times its lumped form
    return means


def _compute_sums(
    rows: Sparse, gram: Sparse, residuals: Floats, positions: Floats, term_count: int
) -> list[Floats]:
    """Return the sums of `Moments`, with the terms on the last axis."""
    from meshgp.linalg.jit import as_kernel_input
    from meshgp.solvers.statistics.loops import add_information, add_precisions, evaluate_chebyshev

    width = residuals.shape[1]
    starts, columns, *pattern = (
        as_kernel_input(x, np.int32) for x in (rows.indptr, rows.indices, gram.indptr, gram.indices)
    )
    totals = np.zeros(term_count)
    precisions = np.zeros((gram.nnz, term_count))
    information = np.zeros((rows.shape[1], width * term_count))
    squares = np.zeros((width, width * term_count))
    for block in split_rows(len(positions), 1, max(2**16 // (width * term_count), 256)):
        terms = np.empty((block.stop - block.start, term_count))
        products = np.empty((len(terms), width * term_count))
        evaluate_chebyshev(positions[block], terms)
        arguments = starts[block.start : block.stop + 1], columns, rows.data, terms
        add_precisions(*arguments, *pattern, precisions)
        add_information(*arguments, residuals[block], products, information)
        totals += np.einsum("iq->q", terms)
        squares = matmul(residuals[block].T, products, plus=squares)
    return [
        totals,
        precisions,
        information.reshape(rows.shape[1], width, term_count),
        squares.reshape(width, width, term_count),
    ]
