"""Interpolation in the logarithm of the known noise variance v.

Weights such as 1 / (v + e), its square and log(v + e) are analytic in log v for |Im log v| < pi, whatever
e >= 0 is. So on fixed bands of v, each a factor of 16 wide, 16 Chebyshev terms give them all to about ten
digits, and neither e nor the range of the data need be known when the rows are summed.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from meshgp.solvers.data import WeightFunction
from meshgp.support.types import Floats, Indices

_TERM_COUNT = 16
_OCTAVES_PER_BAND = 4
_ZERO_BAND = -1000  # below the band of every positive number
_NODES = chebyshev.chebpts1(_TERM_COUNT)
_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(_NODES, _TERM_COUNT - 1))


def find_bands(variances: Floats) -> Indices:
    return np.where(variances > 0, np.frexp(variances)[1] // _OCTAVES_PER_BAND, _ZERO_BAND).astype(np.int16)


def count_terms(variances: Floats) -> int:
    """Return the most terms that rows with these variances need, over all their bands."""
    if variances.min() == variances.max():
        return 1
    return _TERM_COUNT * int(np.count_nonzero(np.bincount(find_bands(variances) - _ZERO_BAND)))


@dataclass(frozen=True)
class VarianceRange:
    """The least and the largest v of some rows in one band. If they are equal, one term is exact."""

    low: float
    high: float

    @property
    def term_count(self) -> int:
        return 1 if self.low == self.high else _TERM_COUNT

    @property
    def _band_centre(self) -> float:
        return 2.0 ** (_OCTAVES_PER_BAND * (int(find_bands(np.array(self.low))) + 0.5) - 1)

    def map_to_interval(self, variances: Floats) -> Floats:
        """Return positions from -1 to 1 across the band."""
        if self.term_count == 1:
            return np.zeros(len(variances))
        return np.log2(variances / self._band_centre) * (2 / _OCTAVES_PER_BAND)

    def evaluate_polynomials(self, variance: float) -> Floats:
        """Return T_q at one variance, (term_count,)."""
        return chebyshev.chebvander(self.map_to_interval(np.array([variance])), self.term_count - 1)[0]

    def interpolate(self, function: WeightFunction) -> Floats:
        """Return c such that function(v) = sum_q c_q T_q, (term_count,)."""
        if self.term_count == 1:
            return function(np.array([self.low]))
        return _TO_COEFFICIENTS @ function(self._band_centre * 2 ** (_NODES * _OCTAVES_PER_BAND / 2))
