"""Derivatives of a prediction with respect to its points.

`variance` here is the gradient of the variance. The variance of the gradient is in `Posterior.gradient`.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from meshgp.posterior.component_prediction import ComponentPrediction, differentiate_components
from meshgp.posterior.components import centre_means, mix_covariances, mix_means
from meshgp.posterior.model import Model, mask_unused_vertices, squeeze_shared
from meshgp.support.checks import make_read_only
from meshgp.support.memory import check_memory
from meshgp.support.types import Floats


class Jacobians(NamedTuple):
    """Entry [i, k, l] is d value[i] / d X[k, l], and cov[i, j, k, l] is d cov[i, j] / d X[k, l]."""

    mean: Floats
    trend: Floats
    variance: Floats
    sd: Floats
    cov: Floats


class Derivatives:
    """Each is (q, d), and computed on first use. Those that differ between k fields have a last axis."""

    def __init__(self, model: Model, predictions: list[ComponentPrediction], inflation: float) -> None:
        self._model = model
        self._rows = predictions[0].rows
        self._components = tuple(prediction.component for prediction in predictions)
        self._predictions = predictions
        self._gradients = differentiate_components(model, self._components, self._rows)
        self._inflation = inflation

    @cached_property
    def mean(self) -> Floats:
        return self._format_means([gradient.mean for gradient in self._gradients])

    @cached_property
    def trend(self) -> Floats:
        return self._format_means([x.component.compute_trend(x.basis) for x in self._gradients])

    @cached_property
    def variance(self) -> Floats:
        return mask_unused_vertices(self._rows, squeeze_shared(self._variance))

    @cached_property
    def sd(self) -> Floats:
        """Zero where the sd is zero, and so has no derivative."""
        variances = (self._inflation * prediction.variance for prediction in self._predictions)
        sd = np.sqrt(
            mix_covariances(self._components, variances, lambda: (x**2 for x in self._centre_values()))
        )[:, None]
        return mask_unused_vertices(
            self._rows, squeeze_shared(self._variance / np.where(sd > 0, 2 * sd, np.inf))
        )

    @cached_property
    def cov(self) -> Floats:
        """(q, q, d): the derivative of cov[i, j] with respect to point i only."""
        self._check_memory(2, "the derivative of the covariance")
        within = [gradient.moments.compute_cross_covariance() for gradient in self._gradients]
        return mask_unused_vertices(
            self._rows, squeeze_shared(self._mix(within, "id{0},j{0}->ijd")), axis_count=2
        )

    def jacobians(self) -> Jacobians:
        """Return the same in full layout, as dolka has it: (q, q, d), and (q, q, q, d) for the covariance."""
        self._model.check_one_field("the full layout")
        self._check_memory(3, "the full layout of the derivatives")
        identity = np.eye(len(self.mean))[:, :, None]
        by_first_point = identity[:, None] * self.cov[:, :, None]
        arrays = [identity * x[:, None] for x in (self.mean, self.trend, self.variance, self.sd)]
        return Jacobians(*map(make_read_only, [*arrays, by_first_point + by_first_point.swapaxes(0, 1)]))

    @cached_property
    def _variance(self) -> Floats:
        within = [gradient.moments.compute_value_covariance() for gradient in self._gradients]
        return 2 * self._mix(within, "qd{0},q{0}->qd")

    def _mix(self, within: list[Floats], subscripts: str) -> Floats:
        """Add the trend's and the mixture's parts to covariances of the gradient with the value."""
        for cov, gradient, prediction in zip(within, self._gradients, self._predictions, strict=True):
            if prediction.has_trend_uncertainty:
                cov += np.einsum(subscripts.format("p"), gradient.trend_error, prediction.trend_error)
            cov *= self._inflation

        def multiply_deviations() -> list[Floats]:
            pairs = zip(self._gradients, self._centre_values(), strict=True)
            return [
                np.einsum(subscripts.format("k") + "k", gradient.mean, values) for gradient, values in pairs
            ]

        return mix_covariances(self._components, within, multiply_deviations)

    def _centre_values(self) -> list[Floats]:
        return centre_means(self._components, (prediction.mean for prediction in self._predictions))

    def _format_means(self, means: list[Floats]) -> Floats:
        mixed = mix_means(self._components, means)
        return mask_unused_vertices(self._rows, self._model.format_fields(mixed, mixed.shape[-1]))

    def _check_memory(self, power: int, job: str) -> None:
        point_count, axis_count = self._gradients[0].basis.shape[:2]
        check_memory(
            3 * axis_count * point_count**power, f"{job} at {point_count:,} points", "use fewer points"
        )
