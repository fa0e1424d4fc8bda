"""The distribution of the norm of a Gaussian vector, with no sampling.

On its principal axes the vector has means m_j and variances v_j, and Q = |g|^2 has the Laplace transform

    L(s) = prod_j (1 + 2 v_j s)^(-1/2) exp(-m_j^2 s / (1 + 2 v_j s)).

The integral of exp(s x) L(s) / (2 pi i s) up a line Re s = c is P(Q < x) if c > 0, and -P(Q > x) if c < 0.
Through the saddle point of the integrand, and bent into a hyperbola, the contour has no oscillation, so that
a few nodes give either tail to about four digits, whatever the dimension, strength and shape.
"""

from collections.abc import Callable

import numpy as np

from meshgp.support.types import Floats

_NODES = 0.22 * np.arange(22)
_CONTOUR = 1j * np.sinh(_NODES) - 0.6 * (np.cosh(_NODES) - 1)
_WEIGHTS = (np.cosh(_NODES) + 0.6j * np.sinh(_NODES)) * np.where(_NODES, 1, 0.5) * _NODES[1] / np.pi


class GaussianNormDistribution:
    """q vectors in units of their rms norm, `unit`. `squares` (m^2) and `variances` are (d, q)."""

    def __init__(self, means: Floats, variances: Floats) -> None:
        """Take (q, d) arrays on the principal axes."""
        total = (means**2 + variances).sum(axis=1)
        squares, variances = (x.T / np.where(total > 0, total, 1) for x in (means**2, variances))
        squares[-1, total == 0] = 1
        is_significant = (squares + variances).max(axis=1, initial=0) > 1e-15  # a surface's normal is not
        self.squares = squares[is_significant]
        self.variances = np.maximum(variances[is_significant], 1e-20)  # so a constant needs no special case
        self.unit = np.sqrt(total)

    def compute_quantile(self, level: float) -> Floats:
        """Apply Newton's method to log P against log x, from the saddle-point approximation."""
        # Nearer the middle, the pole at zero spoils a contour on its left.
        side, target = (1, np.log(level)) if level <= 0.85 else (-1, np.log1p(-level))
        saddle = self._find_saddle(side, lambda c: self._approximate_log_tail(c) > target)
        x = self._invert_saddle(saddle)
        contour, terms = self._evaluate_terms(saddle, x)
        shift = np.zeros(len(x))
        for _ in range(3):
            shifted = terms * np.exp((contour - saddle) * shift)
            tail = shifted.real.sum(axis=0)
            slope = (shifted * contour).real.sum(axis=0)
            excess = np.log(tail) + saddle * shift - target
            shift += (x + shift) * np.expm1(-excess * tail / (slope * (x + shift)))
        return self.unit * np.sqrt(x + shift)

    def compute_exceedance(self, norms: Floats) -> Floats:
        """Return P(|g| > norms)."""
        ratios = np.divide(norms, self.unit, out=np.full(len(self.unit), np.inf), where=self.unit > 0)
        x = np.clip(ratios, 1e-20, 1e4) ** 2
        sd = np.sqrt((2 * self.variances * (self.variances + 2 * self.squares)).sum(axis=0))
        side = np.where(x < 1 + sd, 1, -1)
        saddle = self._find_saddle(side, lambda c: side * (self._invert_saddle(c) - x) > 0)
        tail = self._evaluate_terms(saddle, x)[1].real.sum(axis=0).clip(0, 1)
        return np.where(side > 0, 1 - tail, tail)

    def compute_mean_cosine(self) -> Floats:
        """Return E cos(angle of g to its mean), from 1 / |g| = (2 / sqrt(pi)) int_0^inf exp(-t^2 Q) dt."""
        total = np.zeros(len(self.unit))
        for node in 0.18 * np.arange(70):
            s = np.sinh(node) ** 2 / 4
            projection = (self.squares / (1 + 2 * self.variances * s)).sum(axis=0)
            total += (
                np.cosh(node) * (0.18 if node else 0.09) * projection * np.exp(self._compute_log_transform(s))
            )
        normaliser = np.sqrt(np.pi * self.squares.sum(axis=0))
        return np.minimum(total / np.where((normaliser > 0) & (self.unit > 0), normaliser, np.inf), 1)

    def _compute_log_transform(self, s: Floats) -> Floats:
        factors = 1 + 2 * self.variances * s
        return -(np.log(factors) / 2 + self.squares * s / factors).sum(axis=0)

    def _invert_saddle(self, c: Floats) -> Floats:
        """Return the x whose saddle point is c."""
        factors = 1 + 2 * self.variances * c
        return ((self.variances + self.squares / factors) / factors).sum(axis=0) + 1 / c

    def _compute_peak_width(self, c: Floats) -> Floats:
        factors = 1 + 2 * self.variances * c
        curvatures = 2 * self.variances * (self.variances + 2 * self.squares / factors) / factors**2
        return (curvatures.sum(axis=0) + 1 / c**2) ** -0.5

    def _approximate_log_tail(self, c: Floats) -> Floats:
        peak = c * self._invert_saddle(c) + self._compute_log_transform(c)
        return peak + np.log(self._compute_peak_width(c) / np.abs(c) / np.sqrt(2 * np.pi))

    def _find_saddle(
        self, side: int | np.ndarray, is_too_near_zero: Callable[[Floats], np.ndarray]
    ) -> Floats:
        """Bisect on the given side of zero. A negative saddle point stays right of every branch point."""
        branch = 2 * self.variances.max(axis=0, initial=0)
        is_positive = np.broadcast_to(np.asarray(side) > 0, branch.shape)
        max_log_size = np.where(is_positive, 100, 30 - np.log(branch))
        log_size = (max_log_size - 8) / 2

        def get_saddle() -> Floats:
            size = np.exp(log_size)
            return np.where(is_positive, size, -size / (1 + branch * size))

        for exponent in range(2, 16):
            log_size += np.where(is_too_near_zero(get_saddle()), 1, -1) * (max_log_size + 8) / 2**exponent
        return get_saddle()

    def _evaluate_terms(self, saddle: Floats, x: Floats) -> tuple[np.ndarray, np.ndarray]:
        """Return the contour's nodes s, (nodes, q), and terms whose real parts sum to the tail at x."""
        width = self._compute_peak_width(saddle)
        contour = saddle + width * _CONTOUR[:, None]
        logs = contour * x
        for square, variance in zip(self.squares, self.variances, strict=True):
            factors = 1 + 2 * variance * contour
            logs -= square * contour / factors
            # In parts, because numpy's complex logarithm is many times slower.
            logs.real -= np.log(factors.real**2 + factors.imag**2) / 4
            logs.imag -= np.angle(factors) / 2
        np.minimum(logs.real, logs.real[0] + 1, out=logs.real)
        return contour, np.exp(logs) * (_WEIGHTS[:, None] * (np.sign(saddle) * width) / contour)
