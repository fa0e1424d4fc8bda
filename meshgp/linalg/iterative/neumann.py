"""A weighted, truncated Neumann series for an inverse, whose entries can be summed exactly.

With R = inv(D) for a diagonal D, inv(D - W) = R + R W R + R W R W R + ... The approximation here is

    P = R + sum_k coefficients[k - 1] R (W R)^k,      k = 1..4

where W is the `adjacency` and R the `inverse_diagonal`. Term k sums the walks of length k.
"""

import numpy as np

from meshgp.linalg.intrinsics import SIMD_WIDTH, load_row, make_zero_row, store_row
from meshgp.linalg.iterative.conjugate_gradients import CsrArrays, multiply_row
from meshgp.linalg.jit import allocate_aligned, compiled
from meshgp.linalg.threads import get_cpu_count, map_parallel
from meshgp.support.types import Floats, Indices

NEUMANN_DEGREE = 4


def compute_neumann_entries(
    adjacency: CsrArrays, inverse_diagonals: Floats, coefficients: Floats, rows: Indices, columns: Indices
) -> Floats:
    """Return P[rows, columns] for J diagonals (J, N), as (J, pairs). Equal `rows` are best adjacent."""

    def compute_batch(batch: Floats) -> Floats:
        panel = allocate_aligned(batch.shape[1], SIMD_WIDTH)
        panel[:, : len(batch)] = batch.T
        out = np.empty((len(rows), SIMD_WIDTH))
        map_parallel(
            lambda part: _sum_walks(adjacency, panel, coefficients, *part, allocate_aligned(*panel.shape)),
            zip(*(np.array_split(array, 4 * get_cpu_count()) for array in (rows, columns, out)), strict=True),
        )
        return np.ascontiguousarray(out.T[: len(batch)])

    batches = np.split(inverse_diagonals, range(SIMD_WIDTH, len(inverse_diagonals), SIMD_WIDTH))
    return np.concatenate([compute_batch(batch) for batch in batches])


@compiled(_nrt=False)
def apply_jacobi_step(
    adjacency: CsrArrays, inverse_diagonal: Floats, weight: float, rhs: Floats, iterate: Floats, out: Floats
) -> None:
    """out = R (weight rhs + W iterate)."""
    for row in range(len(inverse_diagonal)):
        total = weight * load_row(rhs, row) + multiply_row(adjacency, row, iterate)
        store_row(out, row, inverse_diagonal[row] * total)


@compiled(_nrt=False)
def _sum_walks(
    adjacency: CsrArrays,
    inverse_diagonals: Floats,
    coefficients: Floats,
    rows: Indices,
    columns: Indices,
    out: Floats,
    half_walks: Floats,
) -> None:
    """Join the walks of up to two edges from each row to those from each column. `half_walks` is zeros."""
    for pair in range(len(rows)):
        row = rows[pair]
        column = columns[pair]
        if pair == 0 or rows[pair - 1] != row:
            _scatter_walks(adjacency, inverse_diagonals, coefficients, row, 1.0, half_walks)
        total = make_zero_row()
        for entry in range(adjacency.indptr[column], adjacency.indptr[column + 1]):
            neighbour = adjacency.columns[entry]
            walks = (coefficients[0] if neighbour == row else 0.0) + multiply_row(
                adjacency, neighbour, half_walks
            )
            total = total + adjacency.data[entry] * load_row(inverse_diagonals, neighbour) * walks
        store_row(out, pair, ((1.0 if row == column else 0.0) + total) * load_row(inverse_diagonals, column))
        if pair == len(rows) - 1 or rows[pair + 1] != row:
            _scatter_walks(adjacency, inverse_diagonals, coefficients, row, 0.0, half_walks)


@compiled(_nrt=False)
def _scatter_walks(
    adjacency: CsrArrays,
    inverse_diagonals: Floats,
    coefficients: Floats,
    source: int,
    mask: float,
    out: Floats,
) -> None:
    """out = (c[1] + c[2] R W + c[3] R W R W) R e_source if `mask` is 1. A `mask` of 0 resets it to zero."""
    indptr, columns, weights = adjacency
    zero_step = mask * load_row(inverse_diagonals, source)
    store_row(out, source, coefficients[1] * zero_step)
    for entry in range(indptr[source], indptr[source + 1]):
        neighbour = columns[entry]
        one_step = weights[entry] * zero_step * load_row(inverse_diagonals, neighbour)
        store_row(out, neighbour, mask * load_row(out, neighbour) + coefficients[2] * one_step)
        for next_entry in range(indptr[neighbour], indptr[neighbour + 1]):
            end = columns[next_entry]
            term = coefficients[3] * weights[next_entry] * one_step * load_row(inverse_diagonals, end)
            store_row(out, end, mask * load_row(out, end) + term)
