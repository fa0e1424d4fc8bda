"""The conditional moments of the field's gradient on arrays."""

from functools import cached_property
from typing import Any, Protocol

import numpy as np

from meshgp.functionals import LinearFunctional
from meshgp.priors.parameter import measure_extents
from meshgp.support.types import Floats


class GradientMoments(Protocol):
    """The conditional moments of the field's gradient at q points, along d axes."""

    @property
    def columns(self) -> Floats:
        """The mean for each column of B, (q, d, c)."""

    def compute_covariance(self) -> Floats:
        """Return the covariance of the gradient at each point, (q, d, d)."""

    def compute_value_covariance(self) -> Floats:
        """Return the covariance of the gradient and the value at the same point, (q, d)."""

    def compute_cross_covariance(self) -> Floats:
        """Return the covariance of the gradient at point i and the value at point j, (q, q, d)."""


class FiniteDifferenceGradient:
    """`GradientMoments` for any conditional. A central difference along each axis is a linear functional."""

    def __init__(self, conditional: Any, points: LinearFunctional) -> None:
        self.conditional = conditional
        self.points = points
        self.axes = []
        for step in np.diag(1e-5 * measure_extents(conditional.data.rows.points)):
            forward = LinearFunctional(points.points + step, parts=points.parts)
            backward = LinearFunctional(points.points - step, parts=points.parts)
            self.axes.append((forward - backward) * (0.5 / step.sum()))

    @cached_property
    def columns(self) -> Floats:
        return np.stack([self.conditional.predict_mean(axis) for axis in self.axes], axis=1)

    def compute_covariance(self) -> Floats:
        self.conditional.prior.compute_gradient_covariance(self.points.points[:1])  # raises if there is none
        return np.stack([self._covary(axis).diagonal().T for axis in self.axes], axis=1)

    def compute_value_covariance(self) -> Floats:
        return self.compute_cross_covariance().diagonal().T.copy()

    def compute_cross_covariance(self) -> Floats:
        return self._covary(self.points)

    def _covary(self, rows: LinearFunctional) -> Floats:
        identity = np.eye(len(rows))
        return np.stack(
            [self.conditional.multiply_covariance(axis, rows, identity) for axis in self.axes], axis=2
        )
