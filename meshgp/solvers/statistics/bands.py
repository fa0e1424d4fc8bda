"""Gaussian data whose size does not grow with the number of rows."""

from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from meshgp.linalg.dense import compute_triangular_root
from meshgp.linalg.threads import limit_blas_threads
from meshgp.solvers.data import GaussianData, RowData, WeightFunction
from meshgp.solvers.statistics.accumulation import accumulate_moments
from meshgp.solvers.statistics.chebyshev import VarianceRange, find_bands
from meshgp.solvers.statistics.moments import Moments, build_pattern, merge_sorted
from meshgp.support.types import Floats, Indices, Sparse

# The attribute of `Moments` for each key of a saved file.
_SAVED_KEYS = {
    "support": "support",
    "pairs": "pairs",
    "centre": "centre",
    "frame": "basis",
    "totals": "totals",
    "products": "precisions",
    "pulls": "information",
    "squares": "squares",
}


@dataclass(frozen=True, eq=False)
class BandedMoments:
    """The moments of each band of noise variances, ascending. Those of different rows add with `+`.

    They are computed on one BLAS thread, so that their last digits do not depend on the number of cores.
    """

    bands: dict[int, Moments]

    @classmethod
    def accumulate(cls, data: RowData) -> Self:
        with limit_blas_threads():
            return cls(dict(accumulate_moments(data)))

    def __add__(self, other: Self) -> Self:
        with limit_blas_threads():
            common = {key: band + other.bands[key] for key, band in self.bands.items() if key in other.bands}
        return type(self)(dict(sorted((self.bands | other.bands | common).items())))

    def transform_columns(self, transform: Floats) -> Self:
        """Return the moments of the columns B @ transform."""
        return type(self)({key: band.transform_columns(transform) for key, band in self.bands.items()})

    @property
    def row_count(self) -> int:
        return int(sum(band.totals[0] for band in self.bands.values()))

    @property
    def column_count(self) -> int:
        return len(next(iter(self.bands.values())).basis)

    @cached_property
    def support(self) -> Indices:
        return merge_sorted(*(band.support for band in self.bands.values()))

    @cached_property
    def pairs(self) -> Indices:
        return merge_sorted(*(band.pairs for band in self.bands.values()))

    @cached_property
    def pattern(self) -> tuple[Indices, Indices]:
        return build_pattern(self.pairs, self.support)

    @cached_property
    def layout(self) -> list[tuple[Moments, Any, Any]]:
        """Each band, with the indices of its unknowns and of its pairs among those of all bands."""
        return [
            (x, _find_subset(x.support, self.support), _find_subset(x.pairs, self.pairs))
            for x in self.bands.values()
        ]

    def get_state(self) -> dict[str, Any]:
        bands = [
            {"span": astuple(band.variances)}
            | {key: getattr(band, name) for key, name in _SAVED_KEYS.items()}
            for band in self.bands.values()
        ]
        return {"bands": bands}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        bands = [
            Moments(VarianceRange(*band["span"]), *(band[key] for key in _SAVED_KEYS))
            for band in state["bands"]
        ]
        return cls({int(find_bands(np.array(band.variances.low))): band for band in bands})


@dataclass(frozen=True, eq=False)
class SufficientStatistics(GaussianData):
    moments: BandedMoments

    @classmethod
    def accumulate(cls, data: RowData) -> Self:
        return cls(
            BandedMoments.accumulate(data), term_count=data.term_count, extra_variance=data.extra_variance
        )

    def join(self, other: RowData) -> Self:
        return replace(self, moments=self.moments + BandedMoments.accumulate(other))

    def select_fields(self, indices: Indices, multipliers: Any = 1.0) -> Self:
        identity = np.eye(self.moments.column_count)
        transform = np.hstack(
            [identity[:, : self.term_count], identity[:, self.term_count + indices] * multipliers]
        )
        return replace(self, moments=self.moments.transform_columns(transform))

    @property
    def row_count(self) -> int:
        return self.moments.row_count

    @property
    def min_known_variance(self) -> float:
        return min(band.variances.low for band in self.moments.bands.values())

    @property
    def support(self) -> Indices:
        return self.moments.support

    def sum_over_rows(self, function: WeightFunction) -> float:
        return float(sum(band.combine_terms(band.totals, function) for band in self.moments.bands.values()))

    def compute_precision(self, power: int = 1) -> Sparse:
        entries = np.zeros(len(self.moments.pairs))
        for band, _, pairs in self.moments.layout:
            entries[pairs] += band.combine_terms(band.precisions, self.make_weight_function(power))
        return sparse.csr_array((entries, *self.moments.pattern), shape=(len(self.support),) * 2)

    def compute_information_vector(self, power: int = 1) -> Floats:
        information = np.zeros((len(self.support), self.moments.column_count))
        for band, unknowns, _ in self.moments.layout:
            information[unknowns] += band.compute_information_vector(self.make_weight_function(power))
        return information

    def compute_residual_factor(self, latent: Floats, power: int = 1) -> Floats:
        weight = self.make_weight_function(power)
        factors = [
            band.compute_residual_factor(weight, latent[unknowns])
            for band, unknowns, _ in self.moments.layout
        ]
        return compute_triangular_root(np.vstack(factors)).T


def _find_subset(keys: Indices, all_keys: Indices) -> Indices | slice:
    return slice(None) if len(keys) == len(all_keys) else np.searchsorted(all_keys, keys)
