"""The gradient of a dense conditional in the coordinates, from the kernel's own derivatives."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from meshgp.functionals import LinearFunctional
from meshgp.linalg.dense import BLAS_BLOCK_SIZE, matmul, split_rows
from meshgp.support.types import Floats


class CoordinateGradient:
    """See `GradientMoments`."""

    def __init__(self, conditional: Any, rows: LinearFunctional) -> None:
        self.conditional = conditional
        self.rows = rows
        self.prior = conditional.prior if rows.parts is None else conditional.prior.parts[rows.parts[0]]

    @cached_property
    def columns(self) -> Floats:
        return self._map_blocks(
            lambda _, derivatives: _multiply_axes(derivatives, self.conditional.solved_columns)
        )

    def compute_covariance(self) -> Floats:
        def compute_explained(_: slice, derivatives: Floats) -> Floats:
            flat = derivatives.reshape(-1, derivatives.shape[2])
            whitened = self.conditional.whiten(flat.T).T.reshape(derivatives.shape)
            return np.einsum("aqn,bqn->qab", whitened, whitened)

        return self.prior.compute_gradient_covariance(self.rows.points) - self._map_blocks(compute_explained)

    def compute_value_covariance(self) -> Floats:
        explained = self._map_blocks(
            lambda block, derivatives: np.einsum(
                "dqn,nq->qd", derivatives, self._compute_kriging_weights(block)
            )
        )
        return self.prior.compute_gradient_value_covariance(self.rows.points) - explained

    def compute_cross_covariance(self) -> Floats:
        weights = self._compute_kriging_weights(slice(None))
        explained = self._map_blocks(lambda _, derivatives: _multiply_axes(derivatives, weights))
        of_prior = self.prior.differentiate_covariance(self.rows.points, self.rows.points)
        return of_prior.transpose(1, 2, 0) - explained.swapaxes(1, 2)

    def _map_blocks(self, function: Callable[[slice, Floats], Floats]) -> Floats:
        """Concatenate `function(block, d k(points[block], observed))` over blocks of the points."""
        observed = self.conditional.factored.rows.points
        blocks = split_rows(len(self.rows), observed.size, BLAS_BLOCK_SIZE)
        differentiate = self.prior.differentiate_covariance
        return np.concatenate(
            [function(block, differentiate(self.rows.points[block], observed)) for block in blocks]
        )

    def _compute_kriging_weights(self, block: slice) -> Floats:
        return self.conditional.solve(self.conditional.compute_cross_covariance(self.rows[block]).T)


def _multiply_axes(derivatives: Floats, matrix: Floats) -> Floats:
    """Return (d, q, n) times (n, k), as (q, d, k)."""
    product = matmul(derivatives.reshape(-1, len(matrix)), matrix)
    return product.reshape(*derivatives.shape[:2], matrix.shape[1]).swapaxes(0, 1)
