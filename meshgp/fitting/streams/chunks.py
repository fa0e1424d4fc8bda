"""From chunks of any sizes to blocks of a fixed size, which are reduced in a fixed order."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any

import numpy as np

from meshgp.observations import ObservationSet
from meshgp.support.errors import InputError

BLOCK_ROWS = 2**19


def count_block_rows(column_count: int) -> int:
    """Return the rows in a block, for this many columns of y and covariates."""
    return max(min(BLOCK_ROWS, 2**23 // max(column_count, 1)), 1)


def reduce_pairwise[Item](join: Callable[[Item, Item], Item], items: Iterable[Item]) -> Item:
    """Join neighbours in a binary tree, which holds only the logarithm of their number at once."""
    stack: list[Item] = []
    for count, item in enumerate(items, 1):
        stack.append(item)
        while count % 2 == 0:
            stack[-2:] = [join(*stack[-2:])]
            count //= 2
    return reduce(join, stack)


@contextmanager
def offset_error_rows(start: int) -> Iterator[None]:
    """Within the block, an error about rows of a chunk gives their indices in the whole stream."""
    try:
        yield
    except InputError as error:
        if error.rows is not None:
            error.rows = error.rows + start
        raise


def iterate_blocks(chunks: Iterable[Any]) -> Iterator[ObservationSet]:
    pending: list[ObservationSet] = []
    pending_count = 0
    for chunk in _validate_chunks(iter(chunks)):
        size = count_block_rows(chunk.fields.shape[1] + chunk.covariates.shape[1])
        while len(chunk) > size - pending_count:
            yield reduce_pairwise(ObservationSet.join, filter(len, [*pending, chunk[: size - pending_count]]))
            chunk = chunk[size - pending_count :]
            pending = []
            pending_count = 0
        pending.append(chunk)
        pending_count += len(chunk)
    if pending:
        yield reduce_pairwise(ObservationSet.join, pending)


def _validate_chunks(chunks: Iterator[Any]) -> Iterator[ObservationSet]:
    start = 0
    first = None
    while True:
        with offset_error_rows(start):  # the chunk's producer may raise too, as `mesh.at` does
            item = next(chunks, chunks)
            if item is chunks:
                return
            chunk = _validate_chunk(item, first)
        if chunk is not None:
            first = first or chunk
            start += len(chunk)
            yield chunk


def _validate_chunk(item: Any, first: ObservationSet | None) -> ObservationSet | None:
    """Return None for an empty chunk."""
    if hasattr(item, "sites"):
        item = item.sites, item.y, getattr(item, "noise_sd", None), getattr(item, "covariates", None)
    if not isinstance(item, tuple | list) or not 2 <= len(item) <= 4:
        raise InputError(
            "y is missing, so the first argument must give chunks (sites, y), (sites, y, noise_sd) or "
            f"(sites, y, noise_sd, covariates), but it gave a {type(item).__name__}"
        )
    if all(hasattr(x, "__len__") and len(x) == 0 for x in item[:2]):
        return None
    try:
        chunk = ObservationSet.validate(*item)
        if first is not None and first.domain is not None:
            first.domain.check_own_sites(chunk.rows.points)
        if first is not None and _describe_layout(chunk) != _describe_layout(first):
            raise InputError(
                f"it has {_describe_layout(chunk)}, but the first chunk has {_describe_layout(first)}"
            )
    except InputError as error:
        if error.rows is not None:
            raise
        problem = (
            f"in the chunk that starts at {{rows}}: {InputError(error.problem, argument=error.argument)}"
        )
        raise InputError(problem, rows=np.zeros(1, int), remedy=error.remedy) from None
    return chunk


def _describe_layout(chunk: ObservationSet) -> str:
    inputs = "sites" if chunk.domain is not None else f"{chunk.points.shape[1]} inputs"
    shape = f"(n, {chunk.y.shape[1]})" if chunk.y.ndim == 2 else "(n,)"
    return f"{inputs}, y of shape {shape} and {chunk.covariates.shape[1]} covariates"
