"""Maximising a smooth function within bounds, by quasi-Newton steps in a trust region.

SciPy's bounded methods cannot start from a known curvature, and here that is most of the saving. The dense
and sparse solvers give an approximate one at every point. For the others, what BFGS has learned on a subset
of the data carries over to all of them.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from meshgp.fitting.quadratic import maximise_quadratic, update_bfgs
from meshgp.fitting.transform import ShiftedLogTransform
from meshgp.support.types import Floats

_MIN_RADIUS = 1e-4
_MAX_RADIUS = 4.0


class Evaluation(NamedTuple):
    value: float  # -inf where the solver breaks down
    gradient: Floats
    information: Floats | None = None  # an approximation of minus the Hessian


class Optimum(NamedTuple):
    point: Floats
    value: float
    curvature: Floats  # a positive definite estimate of minus the Hessian, in the transformed coordinates
    remaining_gain: float = 0.0  # as predicted, if the search met points that have no value


def maximise(
    evaluate: Callable[[Floats], Evaluation],
    make_transform: Callable[[Floats], ShiftedLogTransform],
    start: Floats,
    curvature: Floats,
    tolerance: float,
    known_optima: Sequence[Optimum] = (),
) -> Optimum:
    """Stop when the predicted gain is below `tolerance`, or rounding hides all progress.

    Stop too when the next step leads close to a known optimum, and predicts no better value.
    """
    evaluation = evaluate(start)
    if not np.isfinite(evaluation.value):
        return Optimum(start, evaluation.value, curvature)
    state = TrustRegionState(evaluate, make_transform, start, evaluation, curvature)
    gain = np.inf
    for _ in range(200):
        step = state.propose_step(state.radius)
        previous_gain = gain
        gain = state.predict_gain(step)
        if state.radius < _MIN_RADIUS or state.rejection_count >= (2 if gain < 5 * tolerance else 5):
            break
        if any(state.approaches(optimum, step, gain) for optimum in known_optima):
            break
        # Without information, one small prediction is not trusted: the curvature may be overestimated.
        has_information = state.evaluation.information is not None
        if gain > tolerance / (2 if has_information else 100) and not gain < previous_gain < tolerance:
            state.try_step(step, gain)
        elif has_information or not state.try_steepest_coordinate(tolerance):
            break
    remaining_gain = state.predict_gain(state.propose_step(1.0)) if state.has_met_breakdown else 0.0
    return Optimum(state.point, state.evaluation.value, state.curvature, remaining_gain)


class TrustRegionState:
    """The best point so far, with a transform, a quadratic model and a trust radius around it."""

    def __init__(
        self,
        evaluate: Callable[[Floats], Evaluation],
        make_transform: Callable[[Floats], ShiftedLogTransform],
        point: Floats,
        evaluation: Evaluation,
        curvature: Floats,
    ) -> None:
        self.evaluate = evaluate
        self.make_transform = make_transform
        self.curvature = curvature
        self.transform = make_transform(point).limit_offsets(point, evaluation.gradient)
        self.radius = 1.0
        self.rejection_count = 0
        self.has_met_breakdown = False
        self._move_to(point, evaluation)

    @property
    def gradient(self) -> Floats:
        """In the transformed coordinates."""
        return self.evaluation.gradient * self.transform.compute_jacobian(self.point)

    def propose_step(self, radius: float) -> Floats:
        bounds = np.clip(self.transform.compute_step_bounds(self.point), -radius, radius)
        return maximise_quadratic(self.gradient, self.curvature, *bounds)

    def predict_gain(self, step: Floats) -> float:
        return float(self.gradient @ step - step @ self.curvature @ step / 2)

    def approaches(self, optimum: Optimum, step: Floats, predicted_gain: float) -> bool:
        distance = self.transform.forward(optimum.point) - self.transform.forward(self.point) - step
        return self.evaluation.value + predicted_gain < optimum.value + 1 and np.abs(distance).max() < 0.5

    def try_step(self, step: Floats, predicted_gain: float) -> float:
        """Take the step if it gains, and update the model either way. Return the gain."""
        trial = self.transform.inverse(self.transform.forward(self.point) + step)
        evaluation = self.evaluate(trial)
        gain = evaluation.value - self.evaluation.value
        gradient_change = self.gradient - evaluation.gradient * self.transform.compute_jacobian(trial)
        self.radius = _update_radius(self.radius, np.abs(step).max(), gain / predicted_gain)
        self.has_met_breakdown |= not np.isfinite(gain)
        self.rejection_count = 0 if gain > 0 else self.rejection_count + 1
        if gain > 0:
            self._move_to(trial, evaluation)
        if gain > -10 * max(predicted_gain, 1):  # a larger loss says nothing about the local curvature
            self.curvature = update_bfgs(self.curvature, step, gradient_change * (step != 0))
        if gain > 0:
            self._update_transform()
        return gain

    def try_steepest_coordinate(self, tolerance: float) -> bool:
        """Return whether the steepest free coordinate still holds a gain that the model does not predict."""
        bounds = self.transform.compute_step_bounds(self.point)
        gradient = np.where(
            np.where(self.gradient > 0, bounds[1], -bounds[0]) > _MIN_RADIUS, self.gradient, 0
        )
        index = np.abs(gradient).argmax()
        if abs(gradient[index]) < 20 * np.sqrt(tolerance):
            return False
        step = np.zeros(len(gradient))
        step[index] = np.clip(10 * tolerance / gradient[index], *bounds[:, index])
        predicted_gain = float(gradient @ step) / 2
        return self.try_step(step, predicted_gain) > predicted_gain

    def _move_to(self, point: Floats, evaluation: Evaluation) -> None:
        self.point = point
        self.evaluation = evaluation
        if evaluation.information is not None:
            jacobian = self.transform.compute_jacobian(point)
            self.curvature = evaluation.information * jacobian[:, None] * jacobian + 1e-6 * np.eye(len(point))

    def _update_transform(self) -> None:
        """Change only the coordinates that are far from the ideal, and never raise the curvature."""
        ideal = self.make_transform(self.point).limit_offsets(self.point, self.evaluation.gradient)
        ratios = ideal.compute_jacobian(self.point) / self.transform.compute_jacobian(self.point)
        is_changed = np.abs(np.log(ratios)) > 1.5
        factors = np.where(is_changed, np.minimum(ratios, 1), 1)
        self.transform = replace(
            self.transform, offsets=np.where(is_changed, ideal.offsets, self.transform.offsets)
        )
        self.curvature = self.curvature * factors[:, None] * factors


def _update_radius(radius: float, step_norm: float, gain_ratio: float) -> float:
    """Return the next trust radius. `gain_ratio` is actual / predicted gain."""
    if gain_ratio < 0.1:
        return step_norm / 2
    if gain_ratio > 0.6:
        return min(max(radius, 2 * step_norm), _MAX_RADIUS)
    return radius
