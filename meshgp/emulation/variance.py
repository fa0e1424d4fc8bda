"""The variance of the emulator's error at every output.

The error is a sum of terms sd_s(x) z' F_s V_s, with z standard normal over the runs, a factor F_s and the
vectors V_s of the term's modes. So its variance is the sum over pairs of sd_s(x) sd_t(x) times a fixed map.
"""

from itertools import combinations_with_replacement

import numpy as np

from meshgp.linalg.dense import matmul
from meshgp.support.types import Floats, Indices


class ErrorVarianceModel:
    """Each of `sources` is independent of the others, and holds correlated terms.

    A source is a factor (runs, modes), the vectors (modes, m), and the sorted index of each mode's term.
    """

    def __init__(self, *sources: tuple[Floats, Floats, Indices]) -> None:
        self._pairs: list[tuple[int, int]] = []
        maps = []
        offset = 0
        for factor, vectors, term_indices in sources:
            boundaries = np.flatnonzero(np.diff(term_indices)) + 1
            factors = np.hsplit(factor, boundaries)
            modes = np.vsplit(vectors, boundaries)
            supports = [each.any(axis=0) for each in modes]
            for first, second in combinations_with_replacement(range(len(factors)), 2):
                if first == second or np.any(supports[first] & supports[second]):
                    covariance = matmul(factors[first].T, factors[second]) * (1 if first == second else 2)
                    maps.append(np.einsum("km,km->m", modes[first], matmul(covariance, modes[second])))
                    self._pairs.append((offset + first, offset + second))
            offset += len(factors)
        self._maps = np.array(maps)

    def compute_variance(self, sd: Floats) -> Floats:
        """Return (q, m), given the `sd` (q, terms) of all sources' terms in order."""
        first, second = np.transpose(self._pairs)
        variance = matmul(sd[:, first] * sd[:, second], self._maps)
        return np.maximum(variance, 0, out=variance)
