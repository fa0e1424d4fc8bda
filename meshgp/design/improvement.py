"""Expected improvement of the noise-free field over a threshold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtr

from meshgp.posterior import Posterior, Prediction
from meshgp.support.checks import as_finite, make_read_only
from meshgp.support.errors import InputError
from meshgp.support.types import Floats


@dataclass(frozen=True)
class ImprovementTarget:
    threshold: float
    sign: float  # 1 to minimise, -1 to maximise

    def compute_gain(self, values: Floats) -> Floats:
        return self.sign * (self.threshold - values)

    def update_threshold(self, values: Floats) -> "ImprovementTarget":
        """Return the target once `values` have been observed."""
        best_gain = float(self.compute_gain(values).max(initial=0))
        return ImprovementTarget(self.threshold - self.sign * best_gain, self.sign)


def check_posterior(post: Any) -> None:
    if not isinstance(post, Posterior):
        raise InputError(
            f"this needs the result of fit, but the model is of type {type(post).__name__}",
            remedy="to optimise a simulator, fit one output of its runs",
        )


def build_target(post: Posterior, threshold: Any, minimize: bool) -> ImprovementTarget:
    """`threshold` defaults to the best observation."""
    check_posterior(post)
    post.require_one_field("improvement")
    if threshold is None:
        values = post.observations.select_point_values().y
        if not len(values):
            raise InputError("is needed, as no observation is a value at a point", argument="threshold")
        threshold = values.min() if minimize else values.max()
    if as_finite(threshold, "threshold").ndim:
        raise InputError(f"must be one number, but has shape {np.shape(threshold)}", argument="threshold")
    return ImprovementTarget(float(threshold), 1.0 if minimize else -1.0)


def expected_improvement(
    post: Posterior,
    X: Any,
    threshold: float | None = None,
    minimize: bool = True,
    *,
    trend_uncertainty: bool = True,
    covariates: Any = None,
) -> tuple[Floats, Floats]:
    """Return E max(0, threshold - f(x)) at each point, (q,), and its gradient in x, (q, d).

    With u the mean gain and z = u / sd, the value is u Phi(z) + sd phi(z). The threshold is on the scale
    of y, also when maximising, and defaults to the best observation. `X` is coordinates or sites.
    """
    target = build_target(post, threshold, minimize)
    field = post.predict(X, trend_uncertainty, covariates=covariates)
    gain = target.compute_gain(field.mean)
    z = gain / _floor_sd(gain, field.sd)
    density = np.exp(_compute_log_density(z))
    value = np.maximum(gain * ndtr(z) + field.sd * density, 0)
    gradient = (
        _chain_gradient(field, target, ndtr(z), density) if has_gradient(post) else np.zeros((len(z), 0))
    )
    return make_read_only(value), make_read_only(gradient)


def has_gradient(post: Posterior) -> bool:
    """A weighted graph has no points between its nodes, so gradients on it have no columns."""
    return post.domain is None or post.domain.dimension > 0


def compute_log_improvement(gain: Floats, sd: Floats) -> Floats:
    """Return the log of the expected improvement, which still ranks points where the value underflows.

    With h(z) = z Phi(z) + phi(z), the value is sd h(z), and h(z) = max(z, 0) + h(-|z|).
    """
    sd = _floor_sd(gain, sd)
    z = gain / sd
    mills_ratio = np.sqrt(np.pi / 2) * erfcx(np.abs(z) / np.sqrt(2))
    log_tail = _compute_log_density(z) + np.log1p(-np.abs(z) * mills_ratio)
    return np.log(sd) + np.log(z + np.exp(log_tail), out=log_tail, where=z > 0)


def compute_log_improvement_gradient(field: Prediction, target: ImprovementTarget) -> Floats:
    """Return the gradient of `compute_log_improvement`, (q, d)."""
    gain = target.compute_gain(field.mean)
    z = gain / _floor_sd(gain, field.sd)
    log_partials = np.array([log_ndtr(z), _compute_log_density(z)]) - compute_log_improvement(gain, field.sd)
    return _chain_gradient(field, target, *np.exp(np.minimum(log_partials, 300)))


def _chain_gradient(field: Prediction, target: ImprovementTarget, by_gain: Floats, by_sd: Floats) -> Floats:
    """Return the gradient in x of a function with these partial derivatives in the gain and the sd."""
    return by_sd[:, None] * field.derivatives.sd - target.sign * by_gain[:, None] * field.derivatives.mean


def _floor_sd(gain: Floats, sd: Floats) -> Floats:
    """Return a positive sd that keeps |z| at most 1e4."""
    return np.maximum(np.maximum(sd, np.abs(gain) / 1e4), np.finfo(float).tiny)


def _compute_log_density(z: Floats) -> Floats:
    return -(z**2 + np.log(2 * np.pi)) / 2
