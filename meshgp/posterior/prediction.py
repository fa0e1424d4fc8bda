"""The field at some rows: mean, sd, covariance and intervals."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from meshgp.functionals import LinearFunctional
from meshgp.posterior.component_prediction import ComponentPrediction
from meshgp.posterior.components import Component, centre_means, mix_covariances, mix_means
from meshgp.posterior.derivatives import Derivatives
from meshgp.posterior.model import Model, mask_unused_vertices, squeeze_shared
from meshgp.support.checks import as_finite, as_level
from meshgp.support.errors import InputError
from meshgp.support.memory import check_memory
from meshgp.support.types import Floats


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    """Each array is computed on first use. With k fields, `mean`, `trend`, `sd` and the like are (q, k)."""

    _model: Model
    _predictions: list[ComponentPrediction]
    _known_variance: Floats
    trend_uncertainty: bool
    bias_correct: bool

    @property
    def points(self) -> Any:
        return self._rows.unwrap()

    @cached_property
    def mean(self) -> Floats:
        return self._format(self._mean)

    @cached_property
    def trend(self) -> Floats:
        return self._format(
            mix_means(self._components, (x.component.compute_trend(x.basis) for x in self._predictions))
        )

    @cached_property
    def variance(self) -> Floats:
        return self._format(self._variance)

    @cached_property
    def sd(self) -> Floats:
        """That of the field itself, without noise."""
        return self._format(np.sqrt(self._variance))

    @cached_property
    def observed_sd(self) -> Floats:
        """That of a new observation: with the extra noise, and the `noise_sd` given to `predict`."""
        noise = mix_means(self._components, (x.scales * x.noise_variance for x in self._components))
        return self._format(np.sqrt(self._variance + noise + self._known_variance[:, None]))

    @cached_property
    def cov(self) -> Floats:
        """(q, q), with a last axis where it differs between the fields."""
        size = len(self._rows)
        check_memory(
            (3 + self._variance_count) * size**2,
            f"the covariance of {size:,} points",
            "use sd, sample() or fewer points",
        )
        within = (self._inflation * prediction.compute_covariance() for prediction in self._predictions)
        cov = mix_covariances(
            self._components, within, lambda: (x[:, None] * x for x in self._centre_means())
        )
        return mask_unused_vertices(self._rows, squeeze_shared(cov), axis_count=2)

    @cached_property
    def derivatives(self) -> Derivatives:
        """With respect to each point's own position; on a surface, in its tangent plane."""
        if self._rows.weights is not None:
            raise InputError("derivatives need sites, since a difference or an average has no position")
        return Derivatives(self._model, self._predictions, self._inflation)

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """Return (lower, upper) for the field: Student, n - p degrees of freedom, with trend uncertainty."""
        level = as_level(level)
        return self._format(self._compute_quantile((1 - level) / 2)), self._format(
            self._compute_quantile((1 + level) / 2)
        )

    def exceedance(self, threshold: Any) -> Floats:
        """Return the probability that the field exceeds `threshold`, under the distribution of `interval`."""
        thresholds = as_finite(threshold, "threshold")
        return self._format(
            self._compute_exceedance(thresholds if self._model.has_field_axis else thresholds[..., None])
        )

    def cov_times(self, weights: Any, other: Self | None = None) -> Floats:
        """Return cov(self, other) @ `weights`, (len(other), m), without the matrix. `other=None` is self."""
        right = other or self
        vectors = as_finite(weights, "weights")
        if vectors.ndim != 2 or len(vectors) != len(right._rows):
            raise InputError(
                f"must have shape ({len(right._rows)}, k), but has {vectors.shape}", argument="weights"
            )
        pairs = zip(self._predictions, right._predictions, strict=True)
        within = (self._inflation * first.multiply_covariance(second, vectors) for first, second in pairs)

        def multiply_deviations() -> list[Floats]:
            return [
                a[:, None] * (vectors.T @ b)
                for a, b in zip(self._centre_means(), right._centre_means(), strict=True)
            ]

        return mask_unused_vertices(
            self._rows, squeeze_shared(mix_covariances(self._components, within, multiply_deviations))
        )

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Return joint draws, (count, q). Each draw of a field comes from one component."""
        size, field_count = self._mean.shape
        check_memory(
            5 * count * field_count * size, f"{count:,} samples at {size:,} points", "draw fewer at a time"
        )
        thresholds = (
            rng.random((count, field_count)) if self._components[1:] else np.zeros((count, field_count))
        )
        cumulative_weights = np.cumsum(
            [np.broadcast_to(x.weights, field_count) for x in self._components], axis=0
        )
        choices = (thresholds[:, None] >= cumulative_weights[:-1]).sum(axis=1)
        samples = np.empty((count, field_count, size))
        for index, prediction in enumerate(self._predictions):
            draws, fields = np.nonzero(choices == index)
            if len(draws):
                factors = np.sqrt(
                    self._inflation * np.broadcast_to(prediction.component.scales, field_count)[fields]
                )
                samples[draws, fields] = (
                    prediction.draw_errors(len(draws), rng) * factors + prediction.mean[:, fields]
                ).T
        return self._format(samples.transpose(2, 0, 1)).swapaxes(0, 1)

    @property
    def _rows(self) -> LinearFunctional:
        return self._predictions[0].rows

    @property
    def _components(self) -> list[Component]:
        return [prediction.component for prediction in self._predictions]

    @cached_property
    def _mean(self) -> Floats:
        return mix_means(self._components, (prediction.mean for prediction in self._predictions))

    def _centre_means(self) -> list[Floats]:
        return centre_means(self._components, (prediction.mean for prediction in self._predictions))

    @cached_property
    def _variance(self) -> Floats:
        within = (self._inflation * prediction.variance for prediction in self._predictions)
        return mix_covariances(self._components, within, lambda: (x**2 for x in self._centre_means()))

    @property
    def _variance_count(self) -> int:
        """The number of fields whose covariances differ."""
        first, *others = self._components
        return first.beta.shape[1] if others else len(first.scales)

    @cached_property
    def _component_sds(self) -> list[Floats]:
        """The Student distributions' scales. An integrated variance includes their excess already."""
        factor = self._inflation
        if self._model.method == "bayes" and self._components[1:]:
            factor *= 1 - 2 / max(self._degrees_of_freedom, 3)
        return [np.sqrt(factor * x.component.scales * x.variance[:, None]) for x in self._predictions]

    def _compute_exceedance(self, thresholds: Floats) -> Floats:
        from scipy.special import stdtr

        probabilities = []
        for prediction, sd in zip(self._predictions, self._component_sds, strict=True):
            excess = prediction.mean - thresholds
            scores = np.divide(excess, sd, out=np.where(excess > 0, np.inf, -np.inf), where=sd != 0)
            probabilities.append(stdtr(self._degrees_of_freedom, scores))
        return mix_means(self._components, probabilities)

    def _compute_quantile(self, probability: float) -> Floats:
        """Bisect between the least and the greatest of the components' own quantiles."""
        from scipy.special import stdtrit

        score = stdtrit(self._degrees_of_freedom, probability)
        quantiles = [
            np.where(x.component.weights > 0, x.mean + score * sd, np.nan)
            for x, sd in zip(self._predictions, self._component_sds, strict=True)
        ]
        lower, upper = np.fmin.reduce(quantiles), np.fmax.reduce(quantiles)
        for _ in range(30 if np.any(lower < upper) else 0):
            middle = (lower + upper) / 2
            is_low = self._compute_exceedance(middle) > 1 - probability
            lower, upper = np.where(is_low, middle, lower), np.where(is_low, upper, middle)
        return lower

    @property
    def _degrees_of_freedom(self) -> float:
        count = self._components[0].regression.count_degrees_of_freedom("reml")
        return float(count) if self.trend_uncertainty and count else np.inf

    @property
    def _inflation(self) -> float:
        is_corrected = self.bias_correct and self.trend_uncertainty
        return self._components[0].regression.row_count / self._degrees_of_freedom if is_corrected else 1.0

    def _format(self, values: Floats) -> Floats:
        return mask_unused_vertices(
            self._rows, self._model.format_fields(values, self._components[0].beta.shape[1])
        )

    def __repr__(self) -> str:
        return f"<Prediction at {len(self._rows):,} points: .mean, .sd, .interval(), .cov, .derivatives>"
