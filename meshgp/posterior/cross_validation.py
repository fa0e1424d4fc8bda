"""Rows left out in groups, from the precision P of the observations once the trend is projected out.

With P = inv(C) - inv(C) H inv(G) H' inv(C), the rows I differ from their prediction from all the others by
inv(P_II) (P y)_I, and that error has the covariance inv(P_II).
"""

from functools import cached_property

import numpy as np

from meshgp.gls import Regression
from meshgp.linalg.dense import cholesky, invert_cholesky, matmul
from meshgp.mean_model import check_identifiable
from meshgp.posterior.components import Component
from meshgp.posterior.updating import condition_on_data
from meshgp.support.errors import InputError
from meshgp.support.types import Floats, Indices


class CrossValidator:
    """For one component, over the solver's rows: errors (rows, k) and unscaled variances (rows,)."""

    def __init__(self, component: Component) -> None:
        self.component = component
        self.conditional = component.conditional
        self.regression = component.regression

    @cached_property
    def _solved(self) -> tuple[Floats, Floats]:
        return self.conditional.solve_observations()

    def leave_one_out(self) -> tuple[Floats, Floats]:
        return self.regression.leave_one_out(*self._solved)

    def leave_out(self, rows: Indices) -> tuple[Floats, Floats]:
        kept = self.conditional.data[np.delete(np.arange(self.regression.row_count), rows)]
        try:
            check_identifiable(kept)
        except InputError as error:
            raise InputError(
                f"with one of the folds left out, {error.problem}",
                remedy=f"{error.remedy}, or other {{folds}}",
            ) from None
        if len(rows) <= self.conditional.max_inverse_block_size:
            factor = cholesky(self.compute_precision_block(rows))
            if np.isfinite(factor[-1, -1]):
                cov = invert_cholesky(factor)
                return matmul(cov, self.multiply_precision(rows)), cov.diagonal()
        _, conditional = condition_on_data(self.component, kept)
        regression = Regression.solve(conditional)
        held_out = self.conditional.data[rows]
        columns = conditional.predict_mean(held_out.rows)
        errors = regression.subtract_trend(held_out.columns - columns)[
            :, self.regression.fields - regression.term_count
        ]
        trend_error = regression.compute_trend_error(held_out.columns[:, : regression.term_count], columns)
        variances = np.maximum(conditional.compute_variance(held_out.rows), 0) + (trend_error**2).sum(axis=1)
        return errors, variances + self.conditional.data.noise_variance[rows] + conditional.jitter

    def multiply_precision(self, rows: Indices) -> Floats:
        """Return (P y)_I."""
        return self.regression.subtract_trend(self._solved[0][rows])

    def compute_precision_block(self, rows: Indices) -> Floats:
        """Return P_II."""
        trend_error = self.regression.compute_trend_error(0.0, self._solved[0][rows])
        return matmul(-trend_error, trend_error.T, plus=self.conditional.compute_inverse_block(rows))

    def score_outliers(self, multipliers: Floats) -> Floats:
        """Return each row's leave-one-out residual where it passes Bonferroni's limit at 5%, and otherwise 0.

        `multipliers` standardise the fields. An outlier also spoils its neighbours' predictions, so each of
        the worst 500 is judged without the worse ones; dropping a row is a Schur complement.
        """
        from scipy.special import ndtri

        errors, variances = self.leave_one_out()
        limit = -ndtri(0.025 / errors.size)
        scores = np.abs(errors * multipliers).max(axis=1) / np.sqrt(variances)
        scores[scores <= limit] = 0
        rows = np.argsort(-scores)[: min(np.count_nonzero(scores), 500)]
        if len(rows) < 2:
            return scores
        block = self.compute_precision_block(rows)
        products = self.multiply_precision(rows) * multipliers
        min_precisions = 1e-9 * np.abs(block.diagonal())
        scores[rows] = 0
        for _ in rows:
            residuals = np.abs(products).max(axis=1) / np.sqrt(
                np.where(block.diagonal() > min_precisions, block.diagonal(), np.inf)
            )
            worst = residuals.argmax()
            if residuals[worst] <= limit:
                break
            scores[rows[worst]] = residuals[worst]
            factors = block[:, [worst]] / block[worst, worst]
            products = products - factors * products[worst]
            block = block - factors * block[worst]
        return scores
