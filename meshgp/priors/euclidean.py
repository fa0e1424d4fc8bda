"""Stationary kernels on coordinates."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from meshgp.functionals import LinearFunctional
from meshgp.linalg.dense import CACHE_BLOCK_SIZE, get_namespace, matmul, split_rows
from meshgp.linalg.threads import map_parallel
from meshgp.priors.base import Gram, GramDerivatives, PointPrior
from meshgp.priors.fourier import draw_fourier_samples, has_spectral_density
from meshgp.support.errors import InputError
from meshgp.support.types import Array, Floats, Indices


class EuclideanPrior(PointPrior):
    """`u` and `v` are points in units of the length scales."""

    def evaluate(self, a: Array, b: Array) -> Array:
        u = self._scale_points(a, b)
        v = self._scale_points(b, b)
        if self._is_traced(u):
            return self._evaluate_distances(self._iterate_distances(u, v))
        matrix = np.empty((len(u), len(v)))

        def fill_block(rows: slice) -> None:
            matrix[rows] = self._evaluate_distances(self._iterate_distances(u[rows], v))

        _run_blocks(fill_block, len(u), len(v))
        return matrix

    def prepare_point_gram(self, points: Floats) -> Callable[[Any], Gram]:
        return lambda kernel: self.with_kernel(kernel)._compute_gram(points)

    def compute_entries(self, points: LinearFunctional, first: Indices, second: Indices) -> Floats:
        squares = ((points.points[first] - points.points[second]) / self.kernel.lengthscale) ** 2
        groups = self.kernel.group_inputs(squares.shape[1])
        return self._evaluate_distances((axes, squares[:, axes].sum(axis=1)) for axes in groups)

    def draw_samples(self, rows: LinearFunctional, count: int, rng: np.random.Generator) -> Floats:
        if len(rows) <= 5000 or not has_spectral_density(self.kernel):
            return super().draw_samples(rows, count, rng)
        scaled = self._scale_points(rows.points, rows.points)
        return rows.apply(draw_fourier_samples(self.kernel, scaled, count, rng))

    def differentiate_covariance(self, a: Floats, b: Floats) -> Floats:
        u = self._scale_points(a, b)
        v = self._scale_points(b, b)
        factors = 2 / self.kernel.lengthscale
        left = (u * factors).T[:, :, None]
        right = np.ascontiguousarray((v * factors).T)[:, None]
        derivatives = np.empty((a.shape[1], len(a), len(b)))

        def fill_block(rows: slice) -> None:
            distances = list(self._iterate_distances(u[rows], v))
            values = self._evaluate_distances(distances)
            for group, (axes, squared_distance) in enumerate(distances):
                block = np.subtract(left[axes, rows], right[axes], out=derivatives[axes, rows])
                block *= values * self.kernel.differentiate_distance(squared_distance, group)

        _run_blocks(fill_block, len(a), len(b))
        return derivatives

    def compute_gradient_covariance(self, points: Floats) -> Floats:
        kernel = self.kernel
        variances = kernel.variance * kernel.compute_derivative_variance() / kernel.lengthscale**2
        if not np.all(np.isfinite(variances)):
            raise InputError(
                f"a field with the kernel {kernel} is too rough to have a gradient",
                remedy="use Matern with nu > 1 or RBF, or use the derivatives of the prediction's mean",
            )
        return np.broadcast_to(np.eye(points.shape[1]) * variances, (*points.shape, points.shape[1]))

    def _is_traced(self, points: Array) -> bool:
        return get_namespace(points, *self.kernel.parameters().values()) is not np

    def _scale_points(self, points: Array, reference: Array) -> Array:
        """Shift the origin to the first `reference` point, so that a large offset costs no digits."""
        return (points - reference[:1].sum(axis=0)) / self.kernel.lengthscale

    def _iterate_distances(self, u: Array, v: Array) -> Iterator[tuple[slice, Array]]:
        """Yield each group of inputs, with the squared distances along it."""
        groups = self.kernel.group_inputs(u.shape[1])
        return ((axes, _compute_squared_distances(u[:, axes], v[:, axes])) for axes in groups)

    def _evaluate_distances(self, distances: Iterable[tuple[slice, Array]]) -> Array:
        values = self.kernel.variance
        for group, (_, squared_distance) in enumerate(distances):
            values = self.kernel.compute_correlation(squared_distance, group) * values
        return values

    def _compute_gram(self, points: Array) -> Gram:
        """Evaluate only the lower triangle."""
        u = self._scale_points(points, points)
        if self._is_traced(u):
            matrix = self.evaluate(points, points)
            return Gram(matrix, partial(self._pull_back, u, matrix))
        matrix = np.empty((len(u), len(u)))

        def fill_block(rows: slice) -> None:
            matrix[rows, : rows.stop] = self._evaluate_distances(
                self._iterate_distances(u[rows], u[: rows.stop])
            )
            matrix[: rows.start, rows] = matrix[rows, : rows.start].T

        _run_blocks(fill_block, len(u), len(u))
        return Gram(matrix, partial(self._pull_back, u, matrix))

    def _pull_back(
        self, u: Floats, matrix: Floats, cotangent: Floats, probe: Floats, names: Collection[str]
    ) -> GramDerivatives:
        """With S = dK / d r^2, every derivative is a product of S, or of S * cotangent, with 1, u and u^2."""
        kernel = self.kernel
        shape_name = kernel.shape_name or "shape"
        monomials = np.stack([np.ones(u.shape), u, u**2], axis=2)
        probed_monomials = monomials * probe[:, None, None]
        cotangent_sums, probe_sums = np.zeros((2, *monomials.shape))
        shape_products = np.zeros((len(kernel.group_inputs(u.shape[1])), len(u)))
        shape_gradient = np.zeros(len(shape_products))
        for rows in split_rows(len(u), len(u), CACHE_BLOCK_SIZE):
            values = matrix[rows, : rows.stop]
            weights = cotangent[rows, : rows.stop]
            for group, (axes, squared_distance) in enumerate(
                self._iterate_distances(u[rows], u[: rows.stop])
            ):
                slopes = values * kernel.differentiate_distance(squared_distance, group)
                _add_product(probe_sums[:, axes], slopes, rows, probed_monomials[:, axes])
                _add_product(cotangent_sums[:, axes, :2], slopes * weights, rows, monomials[:, axes, :2])
                if shape_name in names:
                    slopes = values * kernel.differentiate_shape(squared_distance, group)
                    _add_product(shape_products[group, :, None], slopes, rows, probe[:, None])
                    shape_gradient[group] += 2 * np.einsum("ij,ij", slopes, weights)
                    shape_gradient[group] -= np.einsum("ij,ij", slopes[:, rows], weights[:, rows])
        by_point = 4 * (u * cotangent_sums[..., 0] - cotangent_sums[..., 1])
        gradient = {
            "variance": np.einsum("ij,ij", matrix, cotangent),
            "lengthscale": -(u * by_point).sum(axis=0),
            "points": by_point / kernel.lengthscale,
            shape_name: shape_gradient,
        }
        products = {
            "variance": matmul(matrix, probe),
            "lengthscale": -2
            * (u**2 * probe_sums[..., 0] - 2 * u * probe_sums[..., 1] + probe_sums[..., 2]).T,
            shape_name: shape_products,
        }
        return GramDerivatives(gradient, products)


def _run_blocks(function: Callable[[slice], None], row_count: int, column_count: int) -> None:
    if row_count * column_count >= 2**20:
        map_parallel(function, split_rows(row_count, column_count, 4 * CACHE_BLOCK_SIZE))
        return
    for block in split_rows(row_count, column_count, CACHE_BLOCK_SIZE):
        function(block)


def _add_product(total: Floats, block: Floats, rows: slice, factors: Floats) -> None:
    """Add to `total` the part of S @ factors that lies in a symmetric S's `block`, S[rows, :rows.stop]."""
    flat = factors[: rows.stop].reshape(rows.stop, -1)
    total[rows] += matmul(block, flat).reshape(total[rows].shape)
    if rows.start:
        total[: rows.start] += matmul(block.T, flat[rows])[: rows.start].reshape(total[: rows.start].shape)


def _compute_squared_distances(u: Array, v: Array) -> Array:
    if u.shape[1] == 1 or get_namespace(u, v) is not np:
        first, *others = ((u[:, axis, None] - v[:, axis]) ** 2 for axis in range(u.shape[1]))
        return sum(others, first)
    from scipy.spatial.distance import cdist

    return cdist(u, v, "sqeuclidean")
