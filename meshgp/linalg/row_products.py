"""Selected entries of R R', for an R that is too large to store."""

from collections.abc import Callable

import numpy as np

from meshgp.linalg.dense import CACHE_BLOCK_SIZE, split_rows
from meshgp.support.types import Floats, Indices


def compute_row_products(
    compute_rows: Callable[[Indices], Floats],
    first: Indices,
    second: Indices,
    batch_size: int,
    order: Indices | None = None,
    weights: Floats | None = None,
) -> Floats:
    """Return sum_k R[first[i], k] weights[k] R[second[i], k], for each i.

    `rows_at(indices)` computes rows of R. It gets about `batch_size` indices, contiguous in `order`.
    """
    products = np.empty(len(first))
    ranks = first if order is None else np.argsort(order)[first]
    by_rank = np.argsort(ranks, kind="stable")
    batches = split_rows(int(ranks.max(initial=0)) + 1, 1, max(batch_size, 1))
    batch_ends = np.searchsorted(ranks[by_rank], [batch.stop for batch in batches])
    for pairs in filter(len, np.split(by_rank, batch_ends[:-1])):
        indices, local_indices = np.unique([first[pairs], second[pairs]], return_inverse=True)
        products[pairs] = _dot_rows(compute_rows(indices), local_indices[0], local_indices[1], weights)
    return products


def _dot_rows(rows: Floats, first: Indices, second: Indices, weights: Floats | None) -> Floats:
    scaled = rows if weights is None else rows * weights
    if np.array_equal(first, second):
        return np.einsum("ij,ij->i", scaled, rows)[first]
    chunks = split_rows(len(first), rows.shape[1], CACHE_BLOCK_SIZE)
    return np.concatenate(
        [np.einsum("ij,ij->i", scaled[first[chunk]], rows[second[chunk]]) for chunk in chunks]
    )
