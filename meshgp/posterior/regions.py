"""Means and integrals of the field over regions of a domain."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from meshgp.linalg.dense import split_rows
from meshgp.posterior.prediction import Prediction
from meshgp.support.checks import make_read_only
from meshgp.support.memory import check_memory
from meshgp.support.types import Floats


@dataclass(frozen=True, eq=False)
class Totals:
    """`mean` and `sd` are numbers for one region and (r,) for a dictionary of them, in the order of `names`.

    With k fields they gain a last axis. `measure` is each region's area, volume, length or node count, and
    `cov` is (r, r).
    """

    mean: Floats
    sd: Floats
    cov: Floats
    measure: Floats
    names: tuple[Any, ...]

    @classmethod
    def from_prediction(cls, prediction: Prediction, measure: Floats, names: tuple[Any, ...]) -> Self:
        count = len(measure)
        check_memory(
            4 * count**2,
            f"the covariance of {count:,} regions",
            "predict at domain.average_regions(regions) for sds alone",
        )
        blocks = split_rows(count, len(prediction.points.points), 2**23)
        cov = np.hstack([prediction.cov_times(np.eye(count, x.stop - x.start, -x.start)) for x in blocks])
        sd = np.sqrt(np.maximum(np.einsum("ii...->i...", cov), 0))
        rows = slice(None) if names else 0
        return cls(
            prediction.mean[rows],
            np.broadcast_to(sd.T, prediction.mean.T.shape).T[rows],
            make_read_only((cov + cov.swapaxes(0, 1)) / 2),
            make_read_only(measure)[rows],
            names,
        )
