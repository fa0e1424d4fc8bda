"""The one pass over a stream."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from os import PathLike
from typing import Any

import numpy as np

from meshgp.domains import Sites
from meshgp.duplicates import find_copies
from meshgp.fitting.streams.chunks import iterate_blocks, reduce_pairwise
from meshgp.fitting.streams.partial_statistics import PartialStatistics
from meshgp.fitting.streams.stream import Stream, is_dask
from meshgp.functionals import LinearFunctional
from meshgp.observations import ObservationSet
from meshgp.solvers import GaussianData, RowData
from meshgp.solvers.statistics import BandedMoments, SufficientStatistics
from meshgp.support.errors import InputError, TooLargeError, notify
from meshgp.support.progress import report_stage
from meshgp.trends import Trend, make_trend


def read_stream(
    chunks: Any,
    trend: Any,
    extra_variance: float | None,
    seed: Any,
    check_model: Callable[[ObservationSet, GaussianData], object],
) -> tuple[ObservationSet, BandedMoments | None, Any]:
    """Return all the rows if they fit in one block, and otherwise a sample and the moments; then the trend.

    Before a long pass, `check_model` may refuse a model that could not be fitted after it.
    """
    source = _open_source(chunks)
    if source.is_short:
        if not (blocks := source.load_blocks()):
            raise InputError(
                "the stream has no rows", remedy="an iterator can be read only once, so make a new one"
            )
        return blocks[0], None, trend
    if (domain := source.domain) is None:
        raise TooLargeError(
            "with coordinates for sites, the fit must hold every row, and this stream is too long for that",
            remedy="put the points on a mesh or graph, or fit a subset of the rows",
        )
    vertices = Sites.at_vertices(domain, np.flatnonzero(domain.used))
    placeholder = RowData(LinearFunctional(vertices)[:1], np.ones((1, 1)), np.ones(1), term_count=0)
    sample = ObservationSet.validate(vertices, np.zeros(len(vertices)))
    check_model(sample, SufficientStatistics.accumulate(placeholder))
    trend = make_trend(trend, vertices)  # scaled to the domain, since the rows are not known yet
    statistics = source.reduce(trend, int(np.random.default_rng(seed).integers(2**63)))
    sample = statistics.get_sample(domain)
    if extra_variance is None and _holds_only_copies(statistics, sample):
        return sample, None, trend
    return sample, statistics.moments, trend


def _holds_only_copies(statistics: PartialStatistics, sample: ObservationSet) -> bool:
    """Return whether the stream is its sample, plus copies. Other copies cannot be removed, so raise."""
    repeated = np.flatnonzero((statistics.multiplicities > 1) & (sample.noise_sd == 0))
    row_count = statistics.moments.row_count
    fraction = statistics.multiplicities.sum() / row_count
    copy_fraction = (statistics.multiplicities[repeated] - 1).sum() / statistics.multiplicities.sum()
    if copy_fraction <= (0 if fraction == 1 else 0.02):
        return False
    rows = sample.join(sample[repeated])
    if np.array_equal(find_copies(rows.rows, rows.fields, rows.covariates, fraction), np.arange(len(rows))):
        return False
    if fraction < 1:
        raise InputError(
            f"about {copy_fraction:.0%} of the stream's rows are copies of others, in site and value, "
            "which would make the intervals too narrow",
            remedy="drop the duplicates, or give {extra_noise_sd} if they are independent observations",
        )
    notify(f"{row_count - len(sample):,} of the stream's rows repeat an earlier row, and count once")
    return True


class _LocalBlocks:
    """The blocks of an iterable, read in this process. `cluster.DaskBlocks` does the same on Dask."""

    def __init__(self, chunks: Iterable[Any]) -> None:
        self.remaining = iterate_blocks(chunks)
        self.head = list(islice(self.remaining, 2))
        self.is_short = len(self.head) < 2
        self.domain: Any = self.head[0].domain if self.head else None

    def load_blocks(self) -> list[ObservationSet]:
        return self.head

    def reduce(self, trend: Trend, salt: int) -> PartialStatistics:
        return reduce_pairwise(
            partial(PartialStatistics.join, domain=self.domain), self._accumulate_blocks(trend, salt)
        )

    def _accumulate_blocks(self, trend: Trend, salt: int) -> Iterator[PartialStatistics]:
        with report_stage("Reading", unit="row") as advance:
            for block in chain((self.head.pop(0) for _ in range(2)), self.remaining):
                yield PartialStatistics.accumulate(block, trend, salt)
                advance(len(block))


def _open_source(chunks: Any) -> Any:
    if is_dask(chunks) or hasattr(chunks, "iloc"):
        raise InputError(
            "y is missing", remedy="to fit the columns of a data frame, pass Stream(domain, frame)"
        )
    if isinstance(chunks, str | PathLike):
        raise InputError(
            "y is missing", remedy="to fit a file, pass meshgp.io.iter_observations(path, domain)"
        )
    if isinstance(chunks, Sites | np.ndarray) or not isinstance(chunks, Iterable):
        raise InputError(
            f"y is missing; only a Stream or chunks (sites, y) go without it, not a {type(chunks).__name__}"
        )
    if not (isinstance(chunks, Stream) and chunks.is_on_dask):
        return _LocalBlocks(chunks)
    from meshgp.fitting.streams.cluster import DaskBlocks

    return DaskBlocks(chunks)
