"""Trends: the basis H of the mean H beta, and its derivatives."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
from scipy.linalg import qr

from meshgp.functionals import Points
from meshgp.support.checks import as_choice, as_floats, check_rows, make_read_only
from meshgp.support.errors import InputError
from meshgp.support.jax_bridge import jax_float64
from meshgp.support.types import Floats, Indices

_DEGREES = {"zero": -1, "constant": 0, "linear": 1, "quadratic": 2}


class Trend:
    name: str

    def evaluate(self, points: Points) -> Floats:
        """Return H, (n, p)."""
        raise NotImplementedError

    def differentiate(self, points: Floats) -> Floats:
        """Return the derivatives of H along each input, (d, n, p)."""
        raise NotImplementedError

    def compute_user_transform(self, term_count: int) -> Floats:
        """Return T, (p, p), such that T beta holds the coefficients of the user's own columns."""
        return np.eye(term_count)


@dataclass(frozen=True, eq=False)
class PolynomialTrend(Trend):
    """Monomials with the given `powers` (p, d), in the order 1, x_i, x_i^2, x_i x_j.

    They are evaluated on centred and scaled coordinates, so they stay independent far from the origin.
    """

    name: str
    powers: Indices
    centre: Floats
    scale: Floats

    def evaluate(self, points: Points) -> Floats:
        if not self.powers.any():
            return np.ones((len(points), len(self.powers)))
        return self._evaluate_monomials(_get_positions(points), self.powers)

    def differentiate(self, points: Floats) -> Floats:
        if not self.powers.any():
            return np.zeros((points.shape[1], len(points), len(self.powers)))
        steps = np.eye(points.shape[1], dtype=int)
        lowered = [self._evaluate_monomials(points, np.maximum(self.powers - step, 0)) for step in steps]
        return np.array(lowered) * (self.powers / self.scale).T[:, None]

    def compute_user_transform(self, term_count: int) -> Floats:
        user_powers = self.powers[:, None]
        binomials = np.vectorize(comb, otypes=[float])(self.powers, user_powers)
        shifts = (-self.centre) ** np.maximum(self.powers - user_powers, 0)
        return np.prod(binomials * shifts / self.scale**self.powers, axis=2)

    def _evaluate_monomials(self, points: Floats, powers: Indices) -> Floats:
        scaled = (points - self.centre) / self.scale
        axes = np.arange(points.shape[1])
        return np.column_stack([scaled[:, np.repeat(axes, row)].prod(axis=1) for row in powers])


@dataclass(frozen=True, eq=False)
class FunctionTrend(Trend):
    """A `jax.numpy` function from (n, d) coordinates to (n, p)."""

    function: Callable[[Any], Any]
    name: str = "function"

    def evaluate(self, points: Points) -> Floats:
        positions = _get_positions(points)
        with jax_float64() as jax:
            columns = as_floats(self.function(jax.numpy.asarray(positions)), "the trend's result")
        if columns.ndim not in (1, 2) or len(columns) != len(points):
            problem = f"must give ({len(points)}, p) for {len(points)} points, but gave {columns.shape}"
            raise InputError(problem, argument="trend")
        if len(invalid := np.argwhere(~np.isfinite(columns))):
            raise InputError(f"is NaN or infinite at {positions[invalid[0, 0]]}", argument="trend")
        return columns if columns.ndim == 2 else columns[:, None]

    def differentiate(self, points: Floats) -> Floats:
        with jax_float64() as jax:
            try:
                _, push_forward = jax.linearize(self.function, jax.numpy.asarray(points))
            except jax.errors.JAXTypeError as error:
                raise InputError("derivatives need a trend written with jax.numpy, not numpy") from error
            slopes = [push_forward(np.broadcast_to(step, points.shape)) for step in np.eye(points.shape[1])]
        return np.atleast_3d(np.array(slopes, dtype=float))


@dataclass(frozen=True, eq=False)
class VertexTrend(Trend):
    """Columns given at every vertex, (size, p), and interpolated between them."""

    columns: Floats
    name: str = "per-vertex"

    def evaluate(self, points: Points) -> Floats:
        return points.weights @ self.columns


def make_trend(trend: Any, points: Points) -> Trend:
    """Return the trend that the argument of `fit` specifies, scaled to the observed `points`."""
    if isinstance(trend, Trend):
        return trend
    if callable(trend):
        return FunctionTrend(trend)
    if isinstance(trend, str) or trend is None:
        return _make_polynomial(as_choice(trend, "trend", _DEGREES), points)
    if isinstance(points, np.ndarray):
        remedy = "pass values by row as {covariates=}"
        raise InputError("must be a name or a function on arrays", argument="trend", remedy=remedy)
    columns = as_floats(trend, "trend")
    domain = points.domain
    if columns.ndim not in (1, 2) or len(columns) != domain.size:
        problem = f"must have a row for each of the {domain.size:,} vertices, but has shape {columns.shape}"
        raise InputError(problem, argument="trend", remedy="pass values by observation as {covariates=}")
    columns = columns.reshape(domain.size, -1)
    check_rows(~np.isfinite(columns) & domain.used[:, None], "is NaN or infinite in {rows}", argument="trend")
    return VertexTrend(make_read_only(columns.copy()))


def _get_positions(points: Points) -> Floats:
    return points if isinstance(points, np.ndarray) else points.positions


def _make_polynomial(name: str, points: Points) -> PolynomialTrend:
    degree = _DEGREES[name]
    if degree < 1:
        return PolynomialTrend(name, np.zeros((degree + 1, 0), dtype=int), np.zeros(0), np.zeros(0))
    positions = _get_positions(points)
    steps = np.eye(positions.shape[1], dtype=int)
    if not isinstance(points, np.ndarray):
        steps = steps[_find_spanning_axes(points.domain.everywhere().positions[points.domain.used])]
    powers = [np.zeros(positions.shape[1], dtype=int), *steps]
    if degree == 2:
        powers += [*(2 * steps), *(first + second for first, second in combinations(steps, 2))]
    extents = np.ptp(positions, axis=0)
    return PolynomialTrend(name, np.array(powers), positions.mean(axis=0), np.where(extents > 0, extents, 1))


def _find_spanning_axes(coordinates: Floats) -> Indices:
    """Return the independent axes. A plane, to float32 precision, has two."""
    triangle, axes = qr(coordinates - coordinates.mean(axis=0), mode="r", pivoting=True)
    extents = np.abs(triangle.diagonal())
    return np.sort(axes[: len(extents)][extents > 1e-6 * extents[0]])
