"""The same blocks and the same tree of sums, as a Dask graph.

Every task can be run again from the graph alone, so a lost worker costs only time.
"""

from collections.abc import Iterator
from operator import attrgetter, getitem
from typing import Any, NamedTuple

import numpy as np

from meshgp.domains import Domain, restore_domain
from meshgp.fitting.streams.chunks import offset_error_rows, reduce_pairwise
from meshgp.fitting.streams.partial_statistics import PartialStatistics
from meshgp.fitting.streams.stream import ChunkOptions, Stream, get_common_length, is_dask, slice_rows
from meshgp.observations import ObservationSet
from meshgp.support.errors import import_extra
from meshgp.support.progress import report_stage
from meshgp.trends import Trend

dask = import_extra("dask", "dask", "Reducing a Dask collection")
distributed = import_extra("distributed", "dask", "Reducing a Dask collection")


class PartitionedColumn(NamedTuple):
    """Consecutive `partitions`, each delayed or in memory, and their lengths, which may be delayed too."""

    partitions: list[Any]
    lengths: list[Any]


class DaskBlocks:
    """A stream's blocks, none of them computed yet. Partitions of unknown length are counted first."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.domain = stream.domain
        self.columns = _partition_columns(stream)
        (lengths,) = dask.compute({role: column.lengths for role, column in self.columns.items()})
        self.offsets = {role: np.cumsum([0, *sizes]) for role, sizes in lengths.items()}
        row_count = get_common_length({role: int(offsets[-1]) for role, offsets in self.offsets.items()})
        self.starts = range(0, row_count, stream.block_rows)
        self.is_short = len(self.starts) < 2

    def _iterate_slices(self, role: str, start: int) -> Iterator[Any]:
        offsets = self.offsets[role]
        stop = start + self.starts.step
        for index in np.flatnonzero(np.minimum(offsets[1:], stop) > np.maximum(offsets[:-1], start)):
            partition = self.columns[role].partitions[index]
            rows = slice(max(start - int(offsets[index]), 0), stop - int(offsets[index]))
            yield (
                dask.delayed(_copy_rows)(partition, rows)
                if dask.is_dask_collection(partition)
                else slice_rows(partition, rows)
            )

    def _get_block(self, start: int) -> dict[str, list[Any]]:
        return {role: list(self._iterate_slices(role, start)) for role in self.columns}

    def load_blocks(self) -> list[ObservationSet]:
        blocks = dask.compute(*map(self._get_block, self.starts))
        return [_assemble_block(self.domain, self.stream.options, block) for block in blocks]

    def reduce(self, trend: Trend, salt: int) -> PartialStatistics:
        """The domain and the trend are one task each, so they are sent once, and without any modes."""
        domain = dask.delayed(restore_domain)(_make_constant(self.domain.state()))
        shared = domain, _make_constant(self.stream.options), _make_constant(trend), salt
        leaves = [
            dask.delayed(_accumulate_block)(*shared, self._get_block(start), start) for start in self.starts
        ]
        root = reduce_pairwise(
            lambda first, second: dask.delayed(PartialStatistics.join)(first, second, domain), leaves
        )
        return _compute_with_progress(root, leaves, self.starts.stop)


def _partition_columns(stream: Stream) -> dict[str, PartitionedColumn]:
    if stream.table is None:
        return {role: _partition_array(array) for role, array in stream.columns.items()}
    names = dict.fromkeys(str(name) for names in stream.columns.values() for name in np.atleast_1d(names))
    table = _count_lazily(stream.table[list(names)].to_delayed())
    return {
        role: PartitionedColumn(
            [dask.delayed(getitem)(partition, names) for partition in table.partitions], table.lengths
        )
        for role, names in stream.columns.items()
    }


def _partition_array(array: Any) -> PartitionedColumn:
    """Skip optimisation, so that columns share their tasks: two runs of a shuffle differ in row order."""
    if not is_dask(array):
        return PartitionedColumn([array], [len(array)])
    if not hasattr(array, "chunks"):
        return _count_lazily(array.to_delayed(optimize_graph=False))
    whole_rows = array.rechunk(dict.fromkeys(range(1, array.ndim), -1))
    partitions = list(whole_rows.to_delayed(optimize_graph=False).ravel())
    return (
        _count_lazily(partitions)
        if np.isnan(array.shape[0])
        else PartitionedColumn(partitions, list(array.chunks[0]))
    )


def _count_lazily(partitions: list[Any]) -> PartitionedColumn:
    return PartitionedColumn(partitions, [dask.delayed(len)(partition) for partition in partitions])


def _make_constant(value: Any) -> Any:
    """Return one key of the graph, which Dask does not traverse."""
    return dask.delayed(_OpaqueValue(value).get_value)()


class _OpaqueValue:
    def __init__(self, value: Any) -> None:
        self.value = value

    def get_value(self) -> Any:
        return self.value


def _copy_rows(partition: Any, rows: slice) -> Any:
    """A view would keep the whole partition in memory."""
    return slice_rows(partition, rows).copy()


def _assemble_block(domain: Domain, options: ChunkOptions, block: dict[str, list[Any]]) -> ObservationSet:
    columns = {
        role: (np.ma if any(map(np.ma.is_masked, slices)) else np).concatenate(slices)
        for role, slices in block.items()
    }
    return ObservationSet.validate(*options.build_chunk(domain, columns))


def _accumulate_block(
    domain: Domain, options: ChunkOptions, trend: Trend, salt: int, block: dict[str, list[Any]], start: int
) -> PartialStatistics:
    with offset_error_rows(start):
        return PartialStatistics.accumulate(_assemble_block(domain, options, block), trend, salt)


def _compute_with_progress(root: Any, leaves: list[Any], row_count: int) -> PartialStatistics:
    client = getattr(dask.base.get_scheduler(), "__self__", None)
    if not isinstance(client, distributed.Client):
        return root.compute()
    result, *counts = client.compute([root, *map(dask.delayed(attrgetter("moments.row_count")), leaves)])
    try:
        with report_stage("Reading", row_count, "row") as advance:
            for _, count in distributed.as_completed(counts, with_results=True, loop=client.loop):
                advance(count)
        return result.result()
    finally:
        client.cancel([result, *counts])
