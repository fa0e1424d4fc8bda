"""Coordinates in which the likelihood has no plateaus.

In the logarithm x of a tiny noise or of a huge length scale, the likelihood is flat, and a search stalls.
It is close to linear in w = exp(power x) there: the noise variance, or the inverse squared length. The
search therefore moves z = log(w + offset) / |power|, which follows w below the offset and x above it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from meshgp.support.types import Floats


@dataclass(frozen=True, eq=False)
class ShiftedLogTransform:
    """Each array has an entry for each coordinate. z is 0 at the bound of x where w is least."""

    bounds: Floats
    powers: Floats
    offsets: Floats

    @cached_property
    def _minimum(self) -> Floats:
        return np.exp(self.powers * self.bounds).min(axis=0)

    def compute_step_bounds(self, x: Floats) -> Floats:
        """Return bounds (2, parameter_count) on the step in z.

        Where w > offset * exp(-4), one step lowers log w by at most 4.
        """
        lower, upper = np.sort(self.forward(self.bounds), axis=0)
        is_significant = np.exp(self.powers * x + 4) > self.offsets
        lower = np.where(is_significant, np.maximum(lower, self.forward(x - 4 / self.powers)), lower)
        return np.array([lower, upper]) - np.clip(self.forward(x), lower, upper)

    def forward(self, x: Floats) -> Floats:
        excess = np.maximum(np.exp(self.powers * x) - self._minimum, 0)
        return np.log1p(excess / (self._minimum + self.offsets)) / np.abs(self.powers)

    def inverse(self, z: Floats) -> Floats:
        w = self._minimum + (self._minimum + self.offsets) * np.expm1(np.abs(self.powers) * np.maximum(z, 0))
        return np.clip(np.log(w) / self.powers, *self.bounds)

    def compute_jacobian(self, x: Floats) -> Floats:
        """Return dx / dz."""
        return np.sign(self.powers) * (1 + self.offsets * np.exp(-self.powers * x))

    def limit_offsets(self, x: Floats, gradient: Floats) -> Self:
        """Keep each offset below the change of w that moves the log likelihood by 10."""
        limits = 10 * np.exp(self.powers * x) / (np.abs(gradient / self.powers) + 1e-100)
        return replace(self, offsets=np.minimum(self.offsets, limits))
