"""The spectrum above the computed modes, as a sum of resolvents.

For lambda in [lower, upper], S(lambda) is fitted by t(lambda) = sum_j c_j / (lambda + s_j). The shifts s_j
are fixed, so the matrices inv(L + s_j M) do not depend on the kernel's parameters; only c does.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from meshgp.linalg.dense import get_namespace
from meshgp.support.types import Array, Floats

type LogSpectrum = Callable[[Array], Array]
MAX_DECAY_EXPONENT = 4.0  # the general shifts fit spectra that decay no faster than lambda^-4


@dataclass(frozen=True, eq=False)
class Tail:
    lower: float
    upper: float
    shifts: Floats
    has_fast_decay: bool = False

    @classmethod
    def make_general(cls, lower: float, upper: float) -> Self:
        """Choose shifts for any Matern up to `MAX_DECAY_EXPONENT`, densest on the resolved spectrum."""
        upper = max(upper, 30 * lower)
        steps = np.linspace(0, 1, round(7.2 + 1.7 * np.log10(upper / lower)))
        return cls(lower, upper, 0.3 * lower * (upper / lower * 0.5 / 0.3) ** ((2 * steps + steps**4) / 3))

    @classmethod
    def make_specific(cls, lower: float, upper: float, log_spectrum: LogSpectrum) -> Self:
        """Choose shifts for one fast-decaying spectrum, across the band in which it decays."""
        upper = max(upper, 30 * lower)
        grid = np.geomspace(lower, upper, 400)
        log_variance = log_spectrum(grid) + np.log(grid)
        peak = grid[np.argmax(log_variance)]
        end = grid[log_variance > log_variance.max() - 16][-1]
        return cls(lower, upper, np.geomspace(0.5 * peak, max(2 * end, 30 * peak), 15), has_fast_decay=True)

    def has_similar_shifts(self, other: Self) -> bool:
        if len(self.shifts) != len(other.shifts):
            return False
        return bool(np.abs(np.log(self.shifts / other.shifts)).max() < 0.4)

    def evaluate_basis(self, eigenvalues: Floats) -> Floats:
        return 1 / (eigenvalues[:, None] + self.shifts)

    def fit_coefficients(self, log_spectrum: LogSpectrum) -> Array:
        """Return c, such that t is close to S in relative terms and never negative. Analytic in S.

        No rational function follows a very fast decay. The error is therefore taken relative to an envelope
        of S, and a small multiple of that envelope is added where the fit would be negative.
        """
        log_values = log_spectrum(self._grid)
        xp = get_namespace(log_values)
        spectrum = xp.exp(log_values - log_values[0])
        envelope = (self._envelope_matrix * spectrum).sum(axis=1)
        targets = xp.stack([spectrum / envelope, xp.ones_like(spectrum)], axis=1)
        design = self.evaluate_basis(self._grid) / envelope[:, None]
        solutions = _solve_least_squares(design, targets)
        fitted = design @ solutions
        deficits = -fitted[:, 0] / fitted[:, 1]
        deficit = deficits[xp.argmax(xp.real(deficits))]
        correction = xp.where(xp.real(deficit) > 0, 1.3 * deficit, 0)
        return (solutions[:, 0] + correction * solutions[:, 1]) * xp.exp(log_values[0])

    @cached_property
    def _grid(self) -> Floats:
        return self.lower * (self.upper / self.lower) ** np.linspace(0, 1, 12 * len(self.shifts)) ** 1.3

    @cached_property
    def _envelope_matrix(self) -> Floats:
        """The matrix that adds to S a slow decay of its earlier values, and a floor at rounding level."""
        ratios = self._grid / self._grid[:, None]
        widths = np.gradient(np.log(self._grid))
        weight, exponent = (1e-4, 2.0) if self.has_fast_decay else (1.0, 3.5)
        decay = weight * np.tril(np.minimum(ratios, 1) ** exponent) * np.append(1 / exponent, widths[1:])
        return np.eye(len(widths)) + decay + 1e-10 * ratios * widths


def _solve_least_squares(design: Array, targets: Array) -> Array:
    """Solve as stably as QR, but with no complex conjugate, so that a complex step passes through."""
    xp = get_namespace(design)
    preconditioner = xp.linalg.inv(xp.linalg.qr(xp.real(design), mode="r"))
    orthonormal = design @ preconditioner
    return preconditioner @ xp.linalg.solve(orthonormal.T @ orthonormal, orthonormal.T @ targets)
