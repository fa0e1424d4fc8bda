"""What is kept of some consecutive rows of a stream."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from meshgp.domains import Domain
from meshgp.mean_model import MeanModel
from meshgp.observations import PILOT_ROWS, ObservationSet
from meshgp.solvers import RowData
from meshgp.solvers.statistics import BandedMoments
from meshgp.support.types import Array
from meshgp.trends import Trend


@dataclass(frozen=True, eq=False)
class PartialStatistics:
    """The `moments` of [H, Y], and a sample: the distinct rows whose contents have the least `hashes`.

    `multiplicities` count how often each of those occurs. The sample is held as plain arrays, so that it
    travels between workers without its domain.
    """

    moments: BandedMoments
    hashes: Array
    multiplicities: Array
    sample_state: dict[str, Any]

    @classmethod
    def accumulate(cls, block: ObservationSet, trend: Trend, salt: int) -> Self:
        basis = MeanModel(trend, block.covariates.shape[1], np.zeros((0, 0))).evaluate(
            block.rows, block.covariates
        )
        data = RowData(
            block.rows, np.hstack([basis, block.fields]), block.noise_sd**2, term_count=basis.shape[1]
        )
        return cls._keep_sample(
            BandedMoments.accumulate(data), _hash_rows(block, salt), np.broadcast_to(1, len(block)), block
        )

    @classmethod
    def _keep_sample(
        cls, moments: BandedMoments, hashes: Array, multiplicities: Array, rows: ObservationSet
    ) -> Self:
        last = min(2 * PILOT_ROWS, len(hashes) - 1)
        candidates = np.flatnonzero(hashes <= np.partition(hashes, last)[last])
        if len(np.unique(hashes[candidates])) < PILOT_ROWS:  # many copies
            candidates = np.arange(len(hashes))
        distinct, firsts, labels = np.unique(hashes[candidates], return_index=True, return_inverse=True)
        counts = np.bincount(labels, multiplicities[candidates])
        return cls(
            moments,
            distinct[:PILOT_ROWS],
            counts[:PILOT_ROWS],
            rows[candidates[firsts[:PILOT_ROWS]]].get_state(),
        )

    def get_sample(self, domain: Domain) -> ObservationSet:
        return ObservationSet.restore(domain, self.sample_state)

    def join(self, other: Self, domain: Domain) -> Self:
        return self._keep_sample(
            self.moments + other.moments,
            np.append(self.hashes, other.hashes),
            np.append(self.multiplicities, other.multiplicities),
            self.get_sample(domain).join(other.get_sample(domain)),
        )


def _hash_rows(block: ObservationSet, salt: int) -> Array:
    """Mix the bits of each row's values and of a random projection of its functional, by SplitMix64."""
    matrix = block.rows.matrix
    projections = matrix @ np.random.default_rng(salt).random(matrix.shape[1])
    values = np.einsum("nk->n", block.fields) + block.noise_sd
    if block.covariates.size:
        projections += np.einsum("nc->n", block.covariates)
    hashes = projections.view(np.uint64) * 0x9E3779B97F4A7C15
    hashes += values.view(np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        hashes ^= hashes >> shift
        hashes *= factor
    return hashes
