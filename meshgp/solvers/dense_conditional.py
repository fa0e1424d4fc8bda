"""Predictions from a dense Cholesky factor."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import blas, lapack

from meshgp.functionals import LinearFunctional
from meshgp.linalg.dense import (
    cholesky,
    compute_log_determinant,
    get_namespace,
    invert_cholesky,
    matmul,
    solve_lower,
)
from meshgp.linalg.row_products import compute_row_products
from meshgp.solvers.conditional import Conditional, Marginals
from meshgp.solvers.data import RowData
from meshgp.solvers.dense_derivatives import CoordinateGradient
from meshgp.solvers.gradients import GradientMoments
from meshgp.support.jax_bridge import jax_float64, to_host
from meshgp.support.memory import find_memory_error
from meshgp.support.progress import report_stage
from meshgp.support.types import Array, Floats, Indices

RELATIVE_JITTER = 1e-15  # times the trace of K: just above the rounding in its eigenvalues
MIN_PIVOT = 1e3  # squared pivots this far above the jitter show that none is needed


@dataclass(frozen=True, eq=False, kw_only=True)
class DenseConditional(Conditional):
    """`factor` is L with L L' = C for the rows `factored`. It stays on its device."""

    max_inverse_block_size = np.inf
    factor: Array
    factored: RowData

    def whiten(self, columns: Floats, transposed: bool = False) -> Floats:
        with nullcontext() if get_namespace(self.factor) is np else jax_float64():
            return to_host(solve_lower(self.factor, columns, transposed))

    def solve(self, columns: Floats) -> Floats:
        """Return inv(C) columns."""
        return self.whiten(self.whiten(columns), transposed=True)

    @cached_property
    def solved_columns(self) -> Floats:
        """inv(C) B."""
        return self.whiten(self.whitened[: len(self.factor)], transposed=True)

    def compute_cross_covariance(self, rows: LinearFunctional) -> Floats:
        """Return the prior covariance with the observations, (len(rows), n)."""
        return self.prior.compute_covariance(rows, self.factored.rows)

    def whiten_rows(self, matrix: Floats) -> Floats:
        """Return matrix inv(L'), which may overwrite `matrix`. BLAS multiplies faster than it solves."""
        if len(matrix) < 2 * len(self.factor) or self._inverse_factor is None:
            return self.whiten(matrix.T).T
        return blas.dtrmm(1.0, self._inverse_factor, matrix.T, lower=True, overwrite_b=True).T

    @cached_property
    def _inverse_factor(self) -> Floats | None:
        """None where it would cost accuracy."""
        if (
            get_namespace(self.factor) is not np
            or self.factor.diagonal().min() < 1e-4 * self.factor.diagonal().max()
        ):
            return None
        return lapack.dtrtri(self.factor, lower=True)[0]

    def predict_mean(self, rows: LinearFunctional) -> Floats:
        return self.prior.multiply_covariance(rows, self.factored.rows, self.solved_columns)

    def multiply_covariance(self, a: LinearFunctional, b: LinearFunctional, vectors: Floats) -> Floats:
        observed = self.factored.rows
        solved = self.solve(self.prior.multiply_covariance(observed, b, vectors))
        return self.prior.multiply_covariance(a, b.join(observed), np.vstack([vectors, -solved]))

    def compute_covariance(self, rows: LinearFunctional) -> Floats:
        whitened = self.whiten_rows(self.compute_cross_covariance(rows))
        return matmul(-whitened, whitened.T, plus=self.prior.compute_covariance(rows, rows))

    def compute_entries(self, points: LinearFunctional, first: Indices, second: Indices) -> Floats:
        block_rows = self.prior.block_size // len(self.factor)
        order = self.prior.find_local_order(points) if len(points) > block_rows else None
        with report_stage("Uncertainty", len(points), "point") as advance:

            def compute_rows(indices: Indices) -> Floats:
                whitened = self.whiten_rows(self.compute_cross_covariance(points[indices]))
                advance(len(indices))
                return whitened

            explained = compute_row_products(compute_rows, first, second, block_rows, order)
            return self.prior.compute_entries(points, first, second) - explained

    def compute_variance(self, rows: LinearFunctional) -> Floats:
        variances = super().compute_variance(rows)
        if not self.prior.has_estimated_entries or rows.parts is not None:
            return variances
        # At an observation the estimate's error could exceed the variance, which inv(C) gives exactly.
        own_indices, observed_indices = np.split(rows.join(self.factored.rows).unique_indices, [len(rows)])
        noise = self.factored.noise_variance + self.jitter
        exact = np.full(len(rows) + len(noise), np.nan)
        exact[observed_indices] = noise - noise**2 * self.compute_inverse_diagonal()
        return np.where(np.isnan(exact[own_indices]), variances, exact[own_indices])

    def draw_samples(self, rows: LinearFunctional, count: int, rng: np.random.Generator) -> Floats:
        """For many rows, correct a prior draw by kriging its noisy observations (Matheron's rule)."""
        if len(rows) <= 1500:
            return super().draw_samples(rows, count, rng)
        observed = self.factored.rows
        draws, at_observed = np.split(self.prior.draw_samples(rows.join(observed), count, rng), [len(rows)])
        noise = np.sqrt(self.factored.noise_variance + self.jitter)[:, None] * rng.standard_normal(
            at_observed.shape
        )
        return draws - self.prior.multiply_covariance(rows, observed, self.solve(at_observed + noise))

    def predict_gradient(self, points: LinearFunctional) -> GradientMoments:
        return CoordinateGradient(self, points)

    def prepare_marginals(self, rows: LinearFunctional, previous: Marginals | None = None) -> Marginals:
        if rows.domain is None and len(rows) * len(self.factor) <= 2**24:
            return _SharedCrossMarginals(self, rows)
        marginals = Marginals(self, rows)
        if previous and previous.has_variance:
            old_count = previous.conditional.data.row_count
            added_count = self.data.row_count - old_count
            if added_count <= 64:  # only the last rows of the factor are new
                new_rows = self.whiten(np.eye(self.data.row_count, added_count, -old_count), transposed=True)
                innovations = self.prior.multiply_covariance(rows, self.data.rows, new_rows)
                marginals.columns = previous.columns + np.einsum(
                    "qa,ac->qc", innovations, self.whitened[old_count:]
                )
                marginals.variance = previous.variance - (innovations**2).sum(axis=1)
        return marginals

    def compute_inverse_diagonal(self) -> Floats:
        return invert_cholesky(np.asarray(self.factor)).diagonal().copy()

    def solve_observations(self) -> tuple[Floats, Floats]:
        return self.solved_columns, self.compute_inverse_diagonal()

    def compute_inverse_block(self, indices: Indices) -> Floats:
        selection = np.zeros((len(self.factor), len(indices)))
        selection[indices, np.arange(len(indices))] = 1
        whitened = self.whiten(selection)
        return matmul(whitened.T, whitened)

    def append_rows(self, added: RowData) -> Self | None:
        """Border the factor, unless the rows are so many that another solver may be faster."""
        old_count = self.data.row_count
        count = old_count + added.row_count
        is_large = added.row_count > max(old_count, 1000) or find_memory_error(4 * count**2, "", "")
        if is_large or get_namespace(self.factor) is not np or self.factored.row_count < old_count:
            return None
        data = self.data.join(added).add_subgrid_variance(self.prior)
        cross, own = np.hsplit(self.prior.compute_covariance(data.rows, added.rows).T, [old_count])
        border = self.whiten(cross.T).T
        corner = cholesky(own - border @ border.T, data.noise_variance[old_count:] + self.jitter)
        min_pivots = 0 if self.jitter else MIN_PIVOT * RELATIVE_JITTER * count * own.diagonal()
        if not np.all(corner.diagonal() ** 2 > min_pivots):
            return None
        factor = np.zeros((count, count))
        factor[:old_count, :old_count] = self.factor
        factor[old_count:] = np.hstack([border, corner])
        whitened = np.vstack([self.whitened, solve_lower(corner, added.columns - border @ self.whitened)])
        log_determinant = compute_log_determinant(factor)
        return replace(
            self, data=data, factored=data, factor=factor, log_determinant=log_determinant, whitened=whitened
        )

    def with_host_data(self, data: Any) -> Self:
        return replace(self, data=data, factored=data)

    def get_state(self, columns: Indices) -> dict[str, Any] | None:
        """Keep the factor if its condition number exceeds 1e7, since predictions then depend on rounding."""
        factor = np.asarray(self.factor)
        if lapack.dpocon(factor.T, np.einsum("ij,ij", factor, factor))[0] >= 1e-7:
            return None
        # Even the layout in memory decides how BLAS rounds.
        whitened = np.asarray(self.whitened[:, columns], order="F" if np.isfortran(self.whitened) else "C")
        return {
            "lower": factor[np.tri(len(factor), dtype=bool)],
            "whitened": whitened,
            "jitter": float(self.jitter),
        }

    def restore_state(self, state: dict[str, Any]) -> Self:
        """Use the saved factor, provided that it belongs to the same covariance and trend."""
        factor = np.zeros_like(self.factor)
        factor[np.tri(len(factor), dtype=bool)] = state["lower"]
        whitened = state["whitened"].reshape(self.whitened.shape)
        probes = np.random.default_rng(0).standard_normal((len(factor), 2))
        terms = slice(self.data.term_count)
        actual = np.hstack([matmul(factor, matmul(factor.T, probes)), matmul(factor, whitened[:, terms])])
        expected = np.hstack(
            [matmul(self.factor, matmul(self.factor.T, probes)), self.data.columns[:, terms]]
        )
        if not np.all(np.linalg.norm(actual - expected, axis=0) <= 1e-7 * np.linalg.norm(expected, axis=0)):
            return self
        log_determinant = compute_log_determinant(factor)
        return replace(
            self,
            factor=factor,
            log_determinant=log_determinant,
            whitened=whitened,
            jitter=float(state["jitter"]),
        )


class _SharedCrossMarginals(Marginals):
    """On coordinates, the mean and the variance share one evaluation of the cross-covariance."""

    _cross: Floats | None = None

    @cached_property
    def columns(self) -> Floats:
        self._cross = self.conditional.compute_cross_covariance(self.rows)
        return matmul(self._cross, self.conditional.solved_columns)

    @cached_property
    def variance(self) -> Floats:
        indices = np.arange(len(self.columns))
        cross, self._cross = self._cross, None  # whitening overwrites it
        if cross is None:  # another thread has taken it
            return self.conditional.compute_variance(self.rows)
        whitened = self.conditional.whiten_rows(cross)
        return self.conditional.prior.compute_entries(self.rows, indices, indices) - np.einsum(
            "qn,qn->q", whitened, whitened
        )
