"""Weak, independent priors on the coordinates of the search."""

import numpy as np

from meshgp.fitting.search_space import SearchSpace
from meshgp.linalg.dense import get_namespace
from meshgp.support.types import Array

_MAX_DEVIATION = 10.0  # beyond it the density is flat, so the search does not creep along a plateau


class Hyperprior:
    """Student densities, whose heavy tails yield to data that contradict them.

    A plug-in `method` keeps only the priors that are `is_required`.
    """

    def __init__(self, space: SearchSpace, method: str) -> None:
        self.centres = np.zeros(space.size)
        self.squared_widths = np.ones(space.size)
        self.exponents = np.zeros(space.size)
        for name, parameter in space.parameters.items():
            prior = parameter.prior
            if prior is not None and (method == "bayes" or prior.is_required):
                indices = space.slices[name]
                self.centres[indices] = parameter.encode(prior.centre)
                self.squared_widths[indices] = prior.degrees_of_freedom * prior.scale**2
                self.exponents[indices] = (prior.degrees_of_freedom + 1) / 2

    def evaluate(self, point: Array) -> tuple[Array, Array, Array]:
        """Return the log density, its gradient, and a bound on its curvature along each coordinate."""
        xp = get_namespace(point)
        deviations = xp.clip(point - self.centres, -_MAX_DEVIATION, _MAX_DEVIATION)
        squares = self.squared_widths + deviations**2
        value = -self.exponents @ xp.log(squares / self.squared_widths)
        curvatures = 2 * self.exponents / squares * (abs(deviations) < _MAX_DEVIATION)
        return value, -curvatures * deviations, curvatures
