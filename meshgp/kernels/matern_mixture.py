"""The Matern correlation of any smoothness, without Bessel functions.

It is a mixture of Gaussians: with s = log(nu r^2 / 2) and a gamma weight w(t) ~ exp(nu t - e^t),

    g = integral of w(t) exp(-e^(s - t)) dt.

The trapezoid rule is exact to rounding here, and on an even grid it is a convolution, which tabulates g
for all s. Look-up in that table is far quicker than `scipy.special.kv`, and JAX can differentiate it in nu.
"""

from functools import cached_property, lru_cache

import numpy as np

from meshgp.linalg.dense import get_namespace, matmul
from meshgp.linalg.piecewise import evaluate_piecewise_polynomial
from meshgp.support.errors import InputError
from meshgp.support.types import Array

_MAX_NU = 40.0
_NODE_STEP = 1 / 8
_PHASES = 4  # knots for each node
_STEP = _NODE_STEP / _PHASES
_KNOTS = np.arange(-50, 9.5, _STEP)  # s; at the last one, g is below 1e-60
_NODES = np.arange(-54, 6, _NODE_STEP)  # t
_OFFSETS = np.arange(_KNOTS[0] - _NODES[-1], _KNOTS[-1] - _NODES[0] + _STEP / 2, _STEP)
_GAUSSIANS = np.exp(-np.exp(np.minimum(_OFFSETS, 6))).reshape(-1, _PHASES).T.copy()
_MARGIN = 1e-9  # keeps rounding from stepping off the table
_STENCIL = np.arange(-3, 5)
_WINDOWS = _STENCIL + np.arange(-_STENCIL[0], len(_KNOTS) - _STENCIL[-1])[:, None]
_TO_MONOMIALS = np.linalg.inv(np.vander(_STENCIL - 0.5))


def compute_log_correlation(nu: Array, squared_distance: Array) -> Array:
    """Return log g."""
    return _evaluate_table("log_correlation", nu, squared_distance)


def differentiate_distance(nu: float, squared_distance: Array) -> Array:
    """Return d log g / d r^2, which is finite at r = 0."""
    return -np.exp(_evaluate_table("log_decay", nu, squared_distance))


def differentiate_smoothness(nu: float, squared_distance: Array) -> Array:
    """Return d log g / d log nu."""
    return _evaluate_table("smoothness", nu, squared_distance)


def _integrate_mixture(weights: Array) -> Array:
    """Return the integral at every knot: a convolution, for each of the knots between two nodes."""
    xp = get_namespace(weights)
    return xp.stack([xp.convolve(phase, weights, mode="valid") for phase in _GAUSSIANS], axis=1).ravel()


def _fit_interpolants(values: Array) -> Array:
    """Return the coefficients between each pair of knots, highest power first."""
    return matmul(values[_WINDOWS], _TO_MONOMIALS.T)


class _MaternTables:
    """The tables for one nu. Each is computed on first use, since most values need only the correlation."""

    def __init__(self, nu: Array) -> None:
        self.nu = nu
        self.xp = xp = get_namespace(nu)
        self.weights = xp.exp(xp.maximum(nu * (_NODES - xp.log(nu) + 1) - np.exp(_NODES), -290))
        self.left_tail = self.weights[0] / xp.expm1(nu * _NODE_STEP)  # the geometric series left of the nodes
        self.total = self.weights.sum() + self.left_tail
        self.integrals = _integrate_mixture(self.weights)

    @cached_property
    def _decay(self) -> Array:
        return _integrate_mixture(self.weights * np.exp(-_NODES)) / self.integrals

    @cached_property
    def log_correlation(self) -> Array:
        return _fit_interpolants(self.xp.log(self.integrals / self.total))

    @cached_property
    def log_decay(self) -> Array:
        return _fit_interpolants(np.log(self.nu / 2 * self._decay))

    @cached_property
    def smoothness(self) -> Array:
        """The second term accounts for the change of s with nu at a fixed distance."""
        left_tail = self.left_tail * (_NODES[0] + _NODE_STEP / np.expm1(-self.nu * _NODE_STEP))
        shift = _integrate_mixture(self.weights * (_NODES - (self.weights @ _NODES + left_tail) / self.total))
        return _fit_interpolants(self.nu * shift / self.integrals - self._decay * np.exp(_KNOTS))


_get_cached_tables = lru_cache(maxsize=8)(_MaternTables)


def _evaluate_table(quantity: str, nu: Array, squared_distance: Array) -> Array:
    xp = get_namespace(nu, squared_distance)
    is_concrete = get_namespace(nu) is np
    if is_concrete and nu > _MAX_NU:
        raise InputError(
            f"must be at most {_MAX_NU:g} on coordinates, but is {nu:g}",
            argument="nu",
            remedy="use RBF, its limit",
        )
    coefficients = xp.asarray(getattr((_get_cached_tables if is_concrete else _MaternTables)(nu), quantity))
    first, last = _KNOTS[[-_STENCIL[0], -_STENCIL[-1] - 1]]
    offset = xp.log(nu / 2) - first
    position = xp.log(xp.clip(squared_distance, xp.exp(_MARGIN - offset), xp.exp(last - first - offset)))
    position += offset
    position *= 1 / _STEP
    values = evaluate_piecewise_polynomial(coefficients, position)
    return values if is_concrete and nu > 1 else xp.where(squared_distance > 0, values, 0)
