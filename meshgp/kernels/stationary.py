"""The built-in kernels: as functions of distance for arrays, and of the Laplacian for domains."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from meshgp.kernels import matern_mixture
from meshgp.kernels.base import Kernel
from meshgp.linalg.dense import get_namespace
from meshgp.support.errors import InputError
from meshgp.support.types import Array

_FUSED_ROUNDING_ERROR = 1e-26  # fused arithmetic can leave a point this far from itself


class Stationary(Kernel):
    """`variance` times a product of correlations g(r^2), one for each group of inputs.

    r^2 is the group's squared distance in length scales. A radial kernel has one group; a product kernel
    has one for each input.
    """

    shape_name: ClassVar[str | None] = None
    lengthscale: Any
    variance: Any

    def group_inputs(self, input_count: int) -> list[slice]:
        return [slice(0, input_count)]

    def compute_correlation(self, squared_distance: Array, group: int) -> Array:
        raise NotImplementedError

    def differentiate_distance(self, squared_distance: Array, group: int) -> Array:
        """Return d log g / d r^2. Where g is not differentiable at 0, any finite value serves."""
        raise NotImplementedError

    def differentiate_shape(self, squared_distance: Array, group: int) -> Array:
        """Return d log g / d log(the parameter called `shape_name`)."""
        raise NotImplementedError

    def compute_derivative_variance(self) -> Array:
        """Return -2 g'(0), the variance of a derivative at unit scales; inf if there is no derivative."""
        raise NotImplementedError


class SpectralKernel(Stationary):
    def compute_log_spectrum(self, eigenvalues: Array, dimension: int) -> Array:
        """Return log S(lambda), with S(0) = 1. It is analytic in the parameters, which may be complex."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False, repr=False)
class Matern(SpectralKernel):
    """The Matern kernel of smoothness `nu`; on a domain, S ~ (2 nu / l^2 + lambda)^-(nu + d/2).

    On arrays there is one length scale for each input, and `product=True` multiplies 1-D kernels.
    """

    nu: Any = None
    lengthscale: Any = None
    variance: Any = None
    product: bool = False
    kind = "matern"
    scalars = ("nu", "variance")
    per_input = ("lengthscale",)
    shape_name = "nu"

    @property
    def _has_closed_form(self) -> bool:
        return isinstance(self.nu, float) and self.nu in (0.5, 1.5, 2.5)

    def group_inputs(self, input_count: int) -> list[slice]:
        return _separate_inputs(input_count) if self.product else super().group_inputs(input_count)

    def compute_correlation(self, squared_distance: Array, group: int) -> Array:
        xp = get_namespace(squared_distance, self.nu)
        if not self._has_closed_form:
            return xp.exp(matern_mixture.compute_log_correlation(self.nu, squared_distance))
        distance = _compute_power(2 * self.nu * squared_distance, 0.5)
        if self.nu == 0.5:
            return xp.exp(-distance)
        polynomial = 1 + distance if self.nu == 1.5 else 1 + distance * (1 + distance * (1 / 3))
        return xp.exp(-distance) * polynomial

    def differentiate_distance(self, squared_distance: Array, group: int) -> Array:
        if not self._has_closed_form:
            return matern_mixture.differentiate_distance(self.nu, squared_distance)
        if self.nu == 0.5:
            return -0.5 * _compute_power(squared_distance, -0.5)
        distance = np.sqrt(2 * self.nu * squared_distance)
        return -1.5 / (1 + distance) if self.nu == 1.5 else -2.5 / (3 + distance * distance / (1 + distance))

    def differentiate_shape(self, squared_distance: Array, group: int) -> Array:
        return matern_mixture.differentiate_smoothness(self.nu, squared_distance)

    def compute_derivative_variance(self) -> Array:
        return self.nu / (self.nu - 1) if self.nu > 1 else np.inf

    def compute_log_spectrum(self, eigenvalues: Array, dimension: int) -> Array:
        scaled = eigenvalues * self.lengthscale**2 / (2 * self.nu)
        return -(self.nu + dimension / 2) * get_namespace(scaled).log(1 + scaled)

    def _format_arguments(self) -> list[str]:
        nu, variance, lengthscale = super()._format_arguments()
        return [nu, lengthscale, variance] + ["product=True"] * self.product


@dataclass(frozen=True, eq=False, repr=False)
class RBF(SpectralKernel):
    """exp(-r^2 / 2 l^2); on a domain, S ~ exp(-l^2 lambda / 2)."""

    lengthscale: Any = None
    variance: Any = None
    kind = "rbf"
    scalars = ("variance",)
    per_input = ("lengthscale",)

    def compute_correlation(self, squared_distance: Array, group: int) -> Array:
        return get_namespace(squared_distance).exp(-0.5 * squared_distance)

    def differentiate_distance(self, squared_distance: Array, group: int) -> Array:
        return -0.5

    def compute_derivative_variance(self) -> Array:
        return 1.0

    def compute_log_spectrum(self, eigenvalues: Array, dimension: int) -> Array:
        return -0.5 * eigenvalues * self.lengthscale**2


@dataclass(frozen=True, eq=False, repr=False)
class PowerExponential(Stationary):
    """exp(-sum_i |h_i / l_i|^power_i), with powers in (0, 2], as in DiceKriging."""

    power: Any = None
    lengthscale: Any = None
    variance: Any = None
    kind = "power-exponential"
    scalars = ("variance",)
    per_input = ("power", "lengthscale")
    shape_name = "power"

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.power, float | np.ndarray) and np.max(self.power) > 2:
            raise InputError(
                f"must be at most 2 for the kernel to be valid, but is {self.power}", argument="power"
            )

    def group_inputs(self, input_count: int) -> list[slice]:
        return _separate_inputs(input_count)

    def _get_half_power(self, group: int) -> Array:
        return (self.power[group] if np.ndim(self.power) else self.power) / 2

    def compute_correlation(self, squared_distance: Array, group: int) -> Array:
        decay = _compute_power(squared_distance, self._get_half_power(group))
        return get_namespace(decay).exp(-decay)

    def differentiate_distance(self, squared_distance: Array, group: int) -> Array:
        half_power = self._get_half_power(group)
        return -half_power * _compute_power(squared_distance, half_power - 1)

    def differentiate_shape(self, squared_distance: Array, group: int) -> Array:
        decay = _compute_power(squared_distance, self._get_half_power(group))
        return -decay * np.log(np.where(decay > 0, decay, 1))

    def compute_derivative_variance(self) -> Array:
        return np.where(self.power == 2, 2.0, np.inf)


@dataclass(frozen=True, eq=False, repr=False)
class White(Kernel):
    """Variation of the field itself that no two distinct points share: DiceKriging's nugget."""

    variance: Any = None
    kind = "white"
    scalars = ("variance",)


def _separate_inputs(input_count: int) -> list[slice]:
    return [slice(axis, axis + 1) for axis in range(input_count)]


def _compute_power(base: Array, exponent: Array) -> Array:
    """Return base^exponent, or 0 at base 0, so that neither it nor its JAX derivative is infinite."""
    xp = get_namespace(base, exponent)
    if xp is np and exponent > 0:
        return base**exponent
    is_positive = base > (0 if xp is np else _FUSED_ROUNDING_ERROR)
    return xp.where(is_positive, xp.where(is_positive, base, 1) ** exponent, 0)
