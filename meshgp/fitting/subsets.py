"""The growing subsets of the rows on which the search starts."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from meshgp.mean_model import find_dependent_columns
from meshgp.priors import Prior
from meshgp.solvers import RowData
from meshgp.support.types import Indices


def generate_subsets(
    prior: Prior, data: Any, pilot: RowData, parameter_count: int, needs_patches: bool
) -> Iterator[RowData]:
    """Yield subsets of 60 to 1,500 rows, each three times the last, without the trend terms they lack."""
    min_size = 60 + 3 * (parameter_count + data.term_count)
    size = max(data.row_count // 3, min_size * (data.row_count >= 2 * min_size))
    size = min(size, pilot.row_count, max(1500, min_size))
    subsets: list[RowData] = []
    while size >= min_size:
        subsets.insert(0, pilot[:size])
        size //= 3
    if (
        needs_patches
        and data.has_rows
        and subsets[1:]
        and (order := prior.find_local_order(data.rows)) is not None
    ):
        subsets[-1] = _add_patches(subsets[-2], data, order)
    for subset in subsets:
        dependent = find_dependent_columns(subset.columns[:, : data.term_count])
        yield replace(
            subset,
            columns=np.delete(subset.columns, dependent, axis=1),
            term_count=data.term_count - len(dependent),
        )


def _add_patches(scattered: RowData, data: RowData, local_order: Indices) -> RowData:
    """Add about as many rows again, in six patches of neighbours.

    Scattered rows cannot distinguish noise from roughness. A search that knows only them starts badly on
    all the rows, where each step costs a sparse factor.
    """
    size = scattered.row_count // 6
    starts = ((np.arange(6) + 0.5) / 6 * (data.row_count - size)).astype(int)
    joined = scattered.join(data[local_order[np.unique(starts[:, None] + np.arange(size))]])
    old, new = np.split(joined.rows.unique_indices, [scattered.row_count])
    return joined[np.flatnonzero(np.append(np.ones(len(old), bool), ~np.isin(new, old)))]
