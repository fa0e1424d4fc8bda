"""Tall-and-skinny products: a few long vectors, held as the rows of (k, N) arrays.

BLAS divides such shapes badly among its threads, which then spin against the sparse solver's. So each worker
thread takes a range of the N entries, in chunks that stay in cache. Call these under `limit_blas_threads`.
"""

from collections.abc import Callable
from functools import partial
from itertools import batched, pairwise
from typing import Any

import numpy as np

from meshgp.linalg.threads import get_cpu_count, map_parallel
from meshgp.support.types import Array, Floats

_TRANSPOSE_CHUNK_SIZE = 2048
_COPY_COST = 4  # of one value, in multiplications


def _map_chunks(
    job: Callable[[slice], Any],
    length: int,
    cost: int,
    chunk_size: int = 8192,
    combine: Callable[[Any], Any] = list,
) -> Any:
    """Run `job` on chunks of range(length), and `combine` the results within and then across threads.

    `cost` is the number of multiplications for each entry.
    """
    thread_count = min(get_cpu_count(), length * cost // 2**22) if length * cost >= 2**23 else 1
    chunks_per_thread = -(-length // (thread_count * chunk_size))
    chunk_count = thread_count * chunks_per_thread
    chunks = (slice(*ends) for ends in pairwise(length * i // chunk_count for i in range(chunk_count + 1)))
    groups = batched(chunks, chunks_per_thread)
    return combine(map_parallel(lambda group: combine(map(job, group)), groups))


def compute_inner_products(a: Array, b: Array) -> Floats:
    """Return a b', (len(a), len(b))."""
    add = partial(sum, start=np.zeros((len(a), len(b))))
    return _map_chunks(lambda chunk: a[:, chunk] @ b[:, chunk].T, a.shape[1], len(a) * len(b), combine=add)


def compute_float64_gram(rows: Array) -> Floats:
    """Return rows rows', computed in float64 whatever the dtype of `rows`."""

    def multiply(chunk: slice) -> Floats:
        block = rows[:, chunk].astype(float)
        return block @ block.T

    return _map_chunks(multiply, rows.shape[1], len(rows) ** 2, combine=sum)


def subtract_product(target: Array, weights: Array, rows: Array) -> None:
    """target -= weights rows. `target` may overlap `rows`."""
    _map_chunks(
        lambda chunk: np.subtract(target[:, chunk], weights @ rows[:, chunk], out=target[:, chunk]),
        rows.shape[1],
        weights.size,
    )


def combine_rows(weights: Floats, rows: Floats, out: Floats) -> None:
    """out = weights rows. `out` may overlap `rows`."""
    _map_chunks(lambda chunk: np.copyto(out[:, chunk], weights @ rows[:, chunk]), rows.shape[1], weights.size)


def combine_into_columns(weights: Floats, rows: Array, scales: Floats, out: Floats) -> None:
    """out = diag(scales) (weights rows)'."""

    def multiply(chunk: slice) -> None:
        np.matmul(rows[:, chunk].T, weights.T, out=out[chunk])
        out[chunk] *= scales[chunk, None]

    _map_chunks(multiply, len(out), weights.size)


def scale_columns(columns: Floats, scales: Floats) -> None:
    """columns = columns diag(scales)."""
    cost = _COPY_COST * len(scales)
    _map_chunks(lambda chunk: np.multiply(columns[chunk], scales, out=columns[chunk]), len(columns), cost)


def transpose_to_columns(rows: Array, scales: Floats) -> Floats:
    """Return diag(scales) rows', C-contiguous."""
    out = np.empty(rows.shape[::-1])
    _map_chunks(
        lambda chunk: np.copyto(out[chunk], (rows[:, chunk] * scales[chunk]).T),
        len(out),
        _COPY_COST * len(rows),
        _TRANSPOSE_CHUNK_SIZE,
    )
    return out


def transpose_to_rows(columns: Floats, scales: Floats, out: Array) -> None:
    """out = (diag(scales) columns)'."""
    _map_chunks(
        lambda chunk: np.multiply(columns[chunk].T, scales[chunk], out=out[:, chunk]),
        len(columns),
        _COPY_COST * len(out),
        _TRANSPOSE_CHUNK_SIZE,
    )
