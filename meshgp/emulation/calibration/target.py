"""The posterior in the normal scores of its uniform priors, which are unbounded.

A point has a coordinate for each free parameter, and then those of the likelihood's nuisance parameters.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import chdtrc, ndtr

from meshgp.emulation.calibration.likelihood import SensorLikelihood
from meshgp.support.checks import as_floats
from meshgp.support.errors import InputError
from meshgp.support.sobol import scale_to_box
from meshgp.support.types import Floats, Indices

MIN_P_VALUE = 1e-4


@dataclass(frozen=True, eq=False)
class CalibrationTarget:
    likelihood: SensorLikelihood
    box: Floats
    log_prior: Callable[[Floats], Any] | None

    @cached_property
    def free_indices(self) -> Indices:
        return np.flatnonzero(np.ptp(self.box, axis=1))

    def decode_points(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the parameters (q, d), and the nuisance parameters in their unit cube."""
        free_params, nuisance = np.hsplit(ndtr(points), [len(self.free_indices)])
        unit_params = np.zeros((len(points), len(self.box)))
        unit_params[:, self.free_indices] = free_params
        return scale_to_box(unit_params, self.box), nuisance

    def compute_log_density(self, points: Floats) -> Floats:
        params, nuisance = self.decode_points(points)
        log_determinant, chi_square = self.likelihood.compute_terms(params, nuisance)
        return (
            self._evaluate_log_prior(params) - (log_determinant + chi_square + np.vecdot(points, points)) / 2
        )

    def compute_p_value(self, points: Floats) -> float:
        """Return the p-value of the chi-square of y, averaged over `points`."""
        _, chi_square = self.likelihood.compute_terms(*self.decode_points(points))
        return float(chdtrc(len(self.likelihood.data.offsets), chi_square).mean())

    def linearise_cost(self, factors: Floats, points: Floats) -> tuple[Floats, Floats, Floats]:
        """Return (|t - R w|^2 + |point|^2) / 2, its gradient and its Gauss-Newton Hessian.

        `factors` has each point's [R, t], and `points` have the coordinates of the free parameters only.
        """
        model = self.likelihood.model
        scores = model.predict_scores(self.decode_points(points)[0])
        residuals = np.matvec(factors[..., :-1], scores.mean) - factors[..., -1]
        widths = np.ptp(self.box, axis=1)
        slopes = widths[self.free_indices] * np.exp(-(points**2) / 2) / np.sqrt(2 * np.pi)
        jacobian = scores.jacobian[:, widths[model.space.is_varying] > 0] * slopes[..., None]
        jacobian = jacobian @ factors[..., :-1].mT
        costs = (np.vecdot(residuals, residuals) + np.vecdot(points, points)) / 2
        hessians = jacobian @ jacobian.mT
        diagonals = np.einsum("qii->qi", hessians)
        diagonals += 1 + 1e-12 * diagonals
        return costs, np.matvec(jacobian, residuals) + points, hessians

    def _evaluate_log_prior(self, params: Floats) -> Any:
        if self.log_prior is None:
            return 0.0
        values = as_floats(self.log_prior(params), "the result of log_prior")
        if values.shape != (len(params),) or not np.all(values < np.inf):
            raise InputError(
                f"must give a number or -inf for each row of an array {params.shape}, but gave {values}",
                argument="log_prior",
            )
        return values
