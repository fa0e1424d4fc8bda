"""Generalised least squares on whitened columns [H, Y]: the trend's algebra, for every solver."""

from dataclasses import dataclass, replace
from math import log, pi
from typing import Self

import numpy as np

from meshgp.linalg.dense import compute_log_determinant, compute_triangular_root, get_namespace, solve_lower
from meshgp.solvers import Conditional
from meshgp.solvers.base import Directions
from meshgp.support.types import Array, Floats, Indices

METHODS = ("bayes", "reml", "ml")  # "bayes" has the likelihood of "reml"


@dataclass(frozen=True, eq=False)
class Regression:
    """G = H' inv(C) H = root root'. Each of the k columns of Y has its own beta and residual r."""

    row_count: int
    log_determinant: Array  # of C
    root: Array  # (p, p)
    beta: Array  # (p, k)
    squared_norms: Array  # r' inv(C) r, (k,)
    fields: Indices  # the columns of B that hold Y

    @classmethod
    def solve(cls, conditional: Conditional) -> Self:
        """Apply QR to H and at most 32 columns of Y at a time, so that the cost is linear in k."""
        term_count = conditional.data.term_count
        whitened = conditional.whitened
        xp = get_namespace(whitened)
        betas = []
        squared_norms = []
        for start in range(term_count, whitened.shape[1], 32):
            full = compute_triangular_root(
                xp.concatenate([whitened[:, :term_count], whitened[:, start : start + 32]], axis=1)
            )
            root = full[:term_count, :term_count]
            betas.append(solve_lower(root, full[term_count:, :term_count].T, transposed=True))
            squared_norms.append((full[term_count:, term_count:] ** 2).sum(axis=1))
        fields = np.arange(term_count, whitened.shape[1])
        beta = xp.concatenate(betas, axis=1)
        return cls(
            conditional.data.row_count,
            conditional.log_determinant,
            root,
            beta,
            xp.concatenate(squared_norms),
            fields,
        )

    @property
    def term_count(self) -> int:
        return len(self.root)

    def select_field(self, index: int) -> Self:
        return replace(
            self,
            beta=self.beta[:, [index]],
            squared_norms=self.squared_norms[[index]],
            fields=self.fields[[index]],
        )

    def count_degrees_of_freedom(self, method: str) -> int:
        return self.row_count - self.term_count * (method != "ml")

    def estimate_scales(self, method: str) -> Array:
        """Return the factor on C that maximises each field's likelihood, (k,)."""
        return self.squared_norms / self.count_degrees_of_freedom(method)

    def compute_log_likelihoods(self, method: str, scales: Array = 1.0) -> Array:
        """Return each field's, (k,), for the covariance `scales` C. REML has no log det H'H term."""
        log_determinant = self.log_determinant + (compute_log_determinant(self.root) if method != "ml" else 0)
        normaliser = self.count_degrees_of_freedom(method) * (log(2 * pi) + get_namespace(scales).log(scales))
        return -(log_determinant + normaliser + self.squared_norms / scales) / 2

    def get_directions(self, method: str, scale: float = 1.0) -> Directions:
        """Return the V for which a solver's gradient is that of the summed log likelihoods."""
        field_count = len(self.fields)

        def apply(columns: Floats) -> Floats:
            residuals = self.subtract_trend(columns) / np.sqrt(scale)
            if method == "ml":
                return residuals
            return np.concatenate(
                [residuals, np.sqrt(field_count) * self.compute_trend_error(0.0, columns)], axis=-1
            )

        return Directions(
            apply, np.append(-self.beta.sum(axis=1), np.ones(field_count)) / np.sqrt(scale), field_count
        )

    def subtract_trend(self, columns: Floats) -> Floats:
        """Return Y - H beta, for anything linear in the columns: (..., c) to (..., k)."""
        return columns[..., self.fields] - np.einsum(
            "...p,pk->...k", columns[..., : self.term_count], self.beta
        )

    def compute_trend_error(self, basis: Floats | float, columns: Floats) -> Floats:
        """Return E, (..., p), such that E E' is the covariance that the unknown beta adds to a prediction."""
        differences = basis - columns[..., : self.term_count]
        flat = differences.reshape(np.prod(differences.shape[:-1], dtype=int), self.term_count)
        return solve_lower(self.root, flat.T).T.reshape(differences.shape)

    def leave_one_out(self, solved: Floats, diagonal: Floats) -> tuple[Floats, Floats]:
        """Return the errors (n, k) and their variances, with beta estimated each time (Dubrule's formula).

        `solved` is inv(C) [H, Y], and `diagonal` is that of inv(C). The variance is infinite for a row
        without which beta cannot be estimated.
        """
        precisions = diagonal - (self.compute_trend_error(0.0, solved) ** 2).sum(axis=1)
        is_estimable = precisions > 1e-12 * diagonal
        variances = np.divide(1, precisions, out=np.full(len(precisions), np.inf), where=is_estimable)
        return self.subtract_trend(solved) * np.where(is_estimable, variances, 0)[:, None], variances
