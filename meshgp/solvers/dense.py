"""Exact kriging by a Cholesky factor of the n by n matrix C, for any prior."""

from collections.abc import Collection
from typing import Any

import numpy as np

from meshgp.kernels import Kernel
from meshgp.linalg.dense import cholesky, compute_log_determinant, invert_cholesky, matmul, solve_lower
from meshgp.priors import Gram, Prior
from meshgp.solvers.base import (
    Breakdown,
    Directions,
    LikelihoodGradient,
    PreparedSystem,
    Solver,
    make_noise_error,
)
from meshgp.solvers.data import GaussianData, RowData
from meshgp.solvers.dense_conditional import MIN_PIVOT, RELATIVE_JITTER, DenseConditional
from meshgp.support.errors import InputError
from meshgp.support.jax_bridge import is_tracer, to_host
from meshgp.support.memory import find_memory_error
from meshgp.support.types import Array, Floats


class DenseSolver(Solver):
    name = "dense"
    supports_jax = True

    def estimate_cost(self, prior: Prior, data: GaussianData) -> float | InputError:
        if not data.has_noise and all(getattr(part, "rank", None) for part in prior.parts):
            exact_row_count = data.sum_over_rows(lambda known: known == 0)
            if exact_row_count > prior.feature_count:
                return make_noise_error(data, "low-rank")
        return estimate_dense_cost(prior, data.row_count)

    def prepare_system(self, prior: Prior, data: Any) -> PreparedSystem:
        return DenseSystem(prior, data)


def estimate_dense_cost(prior: Prior, size: int) -> float | InputError:
    return (
        find_memory_error(
            (4 + prior.gram_matrix_count) * size**2,
            f"dense kriging of {size:,} observations",
            "fit a subset, or put the points on a mesh or graph and use Matern kernels, which scale",
        )
        or float(size) ** 3
    )


class DenseSystem(PreparedSystem):
    def __init__(self, prior: Prior, data: RowData) -> None:
        super().__init__(prior, data)
        self.tolerance = float(np.clip(0.007 * (data.row_count / 1000) ** 3, PreparedSystem.tolerance, 0.007))
        self._compute_gram = prior.prepare_gram(data.rows)
        self._cached_gram: tuple[Kernel, Gram] | None = None

    def get_gram(self, kernel: Kernel) -> Gram:
        """Return K. The latest one is cached, for the gradient and for new noise variances."""
        if self._cached_gram is None or self._cached_gram[0] is not kernel:
            self._cached_gram = None  # frees its memory first
            self._cached_gram = kernel, self._compute_gram(kernel)
        return self._cached_gram[1]

    def condition_prior(
        self, kernel: Kernel, data: RowData, is_searching: bool = False
    ) -> DenseConditional | Breakdown:
        factor, jitter = _factor_with_jitter(self.get_gram(kernel).matrix, data.noise_variance, is_searching)
        if factor is None:
            return Breakdown(
                "the kernel's matrix is not positive definite at these points", remedy="check its parameters"
            )
        return DenseConditional(
            prior=self.prior.with_kernel(kernel),
            data=data,
            log_determinant=to_host(compute_log_determinant(factor)),
            whitened=to_host(solve_lower(factor, data.columns)),
            jitter=jitter,
            factor=factor,
            factored=data,
        )

    def differentiate_likelihood(
        self, conditional: Any, directions: Directions, names: Collection[str]
    ) -> LikelihoodGradient:
        gram = self.get_gram(conditional.prior.kernel)
        cotangent, by_noise = compute_cotangent(
            conditional, gram, invert_cholesky(conditional.factor), directions
        )
        probe = conditional.solved_columns @ directions.probe
        gradient, products = gram.pullback(cotangent, probe, names)
        if not products.keys() >= set(names):
            return LikelihoodGradient(gradient, by_noise)
        variates = {name: np.atleast_2d(products[name]) for name in names} | {"extra": probe[None]}
        whitened = conditional.whiten(np.vstack(list(variates.values())).T).T
        ends = np.cumsum([len(rows) for rows in variates.values()])
        return LikelihoodGradient(
            gradient, by_noise, dict(zip(variates, np.split(whitened, ends[:-1]), strict=True))
        )


def compute_cotangent(
    conditional: DenseConditional, gram: Gram, inverse: Floats, directions: Directions
) -> tuple[Floats, float]:
    """Return the likelihood's derivatives in K and in the noise variance. `inverse`, inv(C), is overwritten.

    The derivative in C is (a a' - k inv(C)) / 2, with a = inv(C) B V. The jitter, which grows with K, adds.
    """
    solved = directions.apply(conditional.solved_columns)
    inverse *= -directions.field_count / 2
    cotangent = matmul(solved / 2, solved.T, plus=inverse)
    by_noise = cotangent.trace()
    np.einsum("ii->i", cotangent)[:] += by_noise * conditional.jitter / gram.matrix.trace()
    return cotangent, by_noise


def _factor_with_jitter(covariance: Array, noise: Array, is_searching: bool) -> tuple[Array, Array]:
    """Return the factor of covariance + diag(noise), or None, and the jitter that it needed."""
    jitter = RELATIVE_JITTER * covariance.trace()
    if is_tracer(jitter) or is_tracer(noise):
        return cholesky(covariance, noise + jitter), jitter
    if not is_searching:
        factor = cholesky(covariance, noise)
        if (factor.diagonal() ** 2 > MIN_PIVOT * jitter).all():
            return factor, 0.0
    for trial_jitter in float(jitter) * 10.0 ** np.arange(8):
        factor = cholesky(covariance, noise + trial_jitter)
        if np.isfinite(factor[-1, -1]):
            return factor, trial_jitter
    return None, jitter
