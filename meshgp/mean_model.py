"""The design matrix H of the mean: a trend and covariates, and whether the rows determine them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import lstsq, qr

from meshgp.functionals import LinearFunctional
from meshgp.linalg.dense import compute_triangular_root
from meshgp.observations import ObservationSet
from meshgp.solvers import RowData
from meshgp.solvers.statistics import BandedMoments, SufficientStatistics
from meshgp.support.errors import InputError, format_rows
from meshgp.support.types import Floats, Indices
from meshgp.trends import Trend, make_trend

_RANK_TOLERANCE = 1e-11


@dataclass(frozen=True, eq=False)
class MeanModel:
    """H = [trend, covariates]. Solvers see Y - H `offset`, so that a large mean costs no digits."""

    trend: Trend
    covariate_count: int
    offset: Floats  # (p, k)

    @classmethod
    def build(cls, trend: Any, observations: ObservationSet) -> Self:
        model = cls(
            make_trend(trend, observations.rows.points), observations.covariates.shape[1], np.zeros((0, 0))
        )
        basis = model.evaluate(observations.rows, observations.covariates)
        if basis.shape[1] == 0:
            return replace(model, offset=np.zeros((0, observations.fields.shape[1])))
        norms = _compute_column_norms(basis)
        return replace(
            model, offset=lstsq(basis / norms, observations.fields, _RANK_TOLERANCE)[0] / norms[:, None]
        )

    @property
    def term_count(self) -> int:
        return len(self.offset)

    def evaluate(self, rows: LinearFunctional, covariates: Floats) -> Floats:
        """Return H. The trend passes through the functional's weights, and `covariates` are by row."""
        if covariates.shape[1] != self.covariate_count:
            raise InputError(
                f"the model was fitted with {self.covariate_count} covariates, but got {covariates.shape[1]}",
                remedy="pass {covariates=} with a row for each point",
            )
        at_points = self.trend.evaluate(rows.points)
        basis = rows.apply(at_points)
        if rows.weights is not None:  # a term that cancels, as a constant does in a difference, is exactly 0
            basis *= np.abs(basis) > 1e-12 * (abs(rows.weights) @ np.abs(at_points))
        return np.hstack([basis, covariates])

    def build_data(self, observations: ObservationSet, extra_variance: Any) -> RowData:
        basis = self.evaluate(observations.rows, observations.covariates)
        residuals = observations.fields - np.einsum("np,pk->nk", basis, self.offset)
        # Pure rounding error may lie exactly in the trend's span, where no solver can measure it.
        residuals *= np.abs(residuals).max(axis=0) > 1e-14 * np.abs(observations.fields).max(axis=0)
        columns = np.hstack([basis, residuals])
        return RowData(
            observations.rows,
            columns,
            observations.noise_sd**2,
            term_count=self.term_count,
            extra_variance=extra_variance,
        )

    def build_statistics(self, moments: BandedMoments, extra_variance: float | None) -> SufficientStatistics:
        """Subtract the offset from the `moments` of [H, Y]."""
        transform = np.eye(moments.column_count)
        transform[: self.term_count, self.term_count :] = -self.offset
        return SufficientStatistics(
            moments.transform_columns(transform), term_count=self.term_count, extra_variance=extra_variance
        )

    @cached_property
    def user_transform(self) -> Floats:
        """The map from coefficients of H to those of the user's own columns."""
        trend_count = self.term_count - self.covariate_count
        transform = np.eye(self.term_count)
        transform[:trend_count, :trend_count] = self.trend.compute_user_transform(trend_count)
        return transform

    def compute_log_jacobian(self, method: str) -> float:
        """Return the term that converts REML, which depends on the scale of H, to the user's columns."""
        return float(np.log(self.user_transform.diagonal()).sum()) if method != "ml" else 0.0


def check_identifiable(data: Any, covariate_names: Sequence[str] = ()) -> None:
    """Refuse a trend that the rows cannot determine."""
    term_count = data.term_count
    if data.row_count < term_count:
        raise InputError(
            f"the trend has {term_count} terms, but there are only {data.row_count} observations",
            remedy="use a simpler {trend}",
        )
    # Any matrix with the Gram matrix of H serves.
    columns = (
        data.columns
        if data.has_rows
        else data.compute_residual_factor(np.zeros((len(data.support), data.moments.column_count)), 0)
    )
    if not len(find_dependent_columns(columns[:, :term_count])):
        return
    root = compute_triangular_root(columns[:, :term_count]).T
    is_independent = np.zeros(term_count, bool)
    for index in range(term_count):  # in order, so that a covariate is named and not the constant
        is_independent[index] = True
        is_independent[index] = not len(find_dependent_columns(root[:, is_independent]))
    if not root[:, 0].any() and data.has_rows and data.rows.weights is not None:
        raise InputError(
            "differences and derivatives alone do not determine the trend's constant",
            remedy="join an observation at a site, or set {trend='zero'}",
        )
    dependent = np.flatnonzero(~is_independent)
    first_named = term_count - len(covariate_names)
    names = "".join(
        f" ({covariate_names[index - first_named]!r})" for index in dependent if index >= first_named
    )
    raise InputError(
        f"the trend is collinear at the observed points: "
        f"its {format_rows(dependent, 'column')} (from 0, with "
        f"covariates last){names} can be made from the others",
        remedy="drop them or use a simpler {trend}",
    )


def find_dependent_columns(basis: Floats) -> Indices:
    """Return columns that the others span, for a basis that is not wide."""
    if basis.shape[1] == 0:
        return np.zeros(0, dtype=int)
    root = compute_triangular_root(basis).T  # much faster than pivoting on every row
    triangle, pivots = qr(root / _compute_column_norms(root), mode="r", pivoting=True, check_finite=False)
    return np.sort(pivots[np.abs(triangle.diagonal()) <= _RANK_TOLERANCE])


def _compute_column_norms(basis: Floats) -> Floats:
    norms = np.sqrt(np.einsum("np,np->p", basis, basis))
    return np.where(norms > 0, norms, 1)
