"""Kernels that apply another kernel to other coordinates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from meshgp.kernels.base import Wrapper
from meshgp.linalg.dense import get_namespace
from meshgp.support.checks import as_finite, make_read_only
from meshgp.support.jax_bridge import is_tracer
from meshgp.support.types import Array


@dataclass(frozen=True, eq=False, repr=False)
class Ambient(Wrapper):
    """`kernel` on a domain's coordinates, by straight-line distance, with one length scale for all axes."""

    kind = "ambient"


@dataclass(frozen=True, eq=False, repr=False)
class Warped(Wrapper):
    """`kernel` on inputs that are each stretched towards one end of their range.

    With u the input scaled to [0, 1] over `box` (lowest and highest values, (2, d); by default those of
    the data), it becomes (1 + (e^a - 1) u)^exponent, scaled back to the box; exponent 0 is the logarithm.
    a is the input's `warp`: 0 changes nothing, log(highest / lowest) gives a power of the input itself, and
    a < 0 stretches the upper end. Outside the box the map continues as a straight line.
    """

    warp: Any = None
    exponent: Any = None
    box: Any = None
    kind = "warped"
    per_input = ("warp", "exponent")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("warp", "exponent", "box"):
            if (value := getattr(self, name)) is not None and not is_tracer(value):
                object.__setattr__(self, name, make_read_only(as_finite(value, name).copy()))

    def stretch(self, points: Array) -> tuple[Array, Array]:
        """Return the warped points, in the inputs' units, and their slopes. Analytic in the parameters."""
        xp = get_namespace(points, self.warp, self.exponent)
        span = np.where(self.box[1] > self.box[0], self.box[1] - self.box[0], 1)
        unit = (points - self.box[0]) / span
        clipped = self._clip_to_curved_range(unit)
        increment = clipped * _compute_expm1_ratio(self.warp)
        curvature = self.exponent * self.warp
        logarithm = increment * _compute_log1p_ratio(self.warp * increment)  # log(1 + (e^a - 1) u) / a
        warped = logarithm * _compute_expm1_ratio(curvature * logarithm)
        slope = _compute_expm1_ratio(self.warp) * xp.exp((curvature - self.warp) * logarithm)
        scale = 1 / _compute_expm1_ratio(curvature)
        return (warped + slope * (unit - clipped)) * scale * span, slope * scale

    def _clip_to_curved_range(self, unit: Array) -> Array:
        """The map has a pole beyond the stretched end, and turns linear at most halfway there."""
        xp = get_namespace(unit, self.warp)
        warp = xp.real(self.warp)
        margin = 0.5 / xp.maximum(xp.expm1(xp.abs(warp)), 1)
        return xp.clip(unit, -margin * (warp > 0), 1 + margin * (warp < 0))


def _compute_expm1_ratio(z: Array) -> Array:
    return _divide_by_argument(get_namespace(z).expm1, z, 1 + z * (1 / 2 + z * (1 / 6 + z / 24)))


def _compute_log1p_ratio(z: Array) -> Array:
    return _divide_by_argument(get_namespace(z).log1p, z, 1 - z * (1 / 2 - z * (1 / 3 - z / 4)))


def _divide_by_argument(function: Callable[[Array], Array], z: Array, series: Array) -> Array:
    """Return function(z) / z, or its `series` where that is close to 0 / 0."""
    xp = get_namespace(z)
    is_small = xp.abs(xp.real(z)) < 1e-3
    safe = xp.where(is_small, 1, z)
    return xp.where(is_small, series, function(safe) / safe)
