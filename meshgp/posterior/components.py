"""The posterior as a mixture of Gaussian conditionals, and the mixture's moments.

Arrays have a last axis over the k fields. Its length is 1 for a value that all fields share.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add
from typing import Any, Self

import numpy as np

from meshgp.gls import Regression
from meshgp.mean_model import MeanModel
from meshgp.solvers import Conditional, Solver
from meshgp.support.errors import InputError
from meshgp.support.types import Floats

QUANTILE_SCORES = np.linspace(-5, 5, 51)  # the normal scores at which parameters' quantiles are tabulated


@dataclass(frozen=True, eq=False)
class Component:
    """Universal kriging at one set of parameters: a solver's conditional, plus the regression's part.

    For each field, it has the probability `weights` and the covariance `scales` times the conditional's.
    The component at the mode has the `quantiles` of the estimated parameters, before scaling.
    """

    solver: Solver
    conditional: Conditional
    regression: Regression
    beta: Floats  # (p, k), for the mean model's own basis
    weights: Floats = field(default_factory=lambda: np.ones(1))
    scales: Floats = field(default_factory=lambda: np.ones(1))
    quantiles: dict[str, Floats] = field(default_factory=dict)

    @classmethod
    def build(cls, solver: Solver, conditional: Conditional, mean: MeanModel, *optional_fields: Any) -> Self:
        regression = Regression.solve(conditional)
        return cls(solver, conditional, regression, regression.beta + mean.offset, *optional_fields)

    @property
    def noise_variance(self) -> Any:
        """The variance that is added to each known one, before scaling."""
        return self.conditional.data.extra_variance + self.conditional.jitter

    def compute_trend(self, basis: Floats) -> Floats:
        return np.einsum("...p,pk->...k", basis, self.beta)

    def compute_mean(self, basis: Floats, columns: Floats) -> Floats:
        """`columns` are the conditional's means of B."""
        return self.compute_trend(basis) + self.regression.subtract_trend(columns)

    def select_field(self, index: int) -> Self:
        weights, scales = (x if len(x) == 1 else x[[index]] for x in (self.weights, self.scales))
        return replace(
            self,
            regression=self.regression.select_field(index),
            beta=self.beta[:, [index]],
            weights=weights,
            scales=scales,
        )


def mix_means(components: Sequence[Component], means: Iterable[Floats]) -> Floats:
    return reduce(add, (component.weights * mean for component, mean in zip(components, means, strict=True)))


def centre_means(components: Sequence[Component], means: Iterable[Floats]) -> list[Floats]:
    """Return each component's deviation from the mixture's mean."""
    listed = list(means)
    mixed = mix_means(components, listed)
    return [mean - mixed for mean in listed]


def mix_covariances(
    components: Sequence[Component], within: Iterable[Floats], between: Callable[[], Iterable[Floats]]
) -> Floats:
    """Apply the law of total covariance.

    `within` are the unscaled covariances, without a last axis. `between` returns the products of the
    components' deviations.
    """
    total = reduce(
        add, (x.weights * x.scales * cov[..., None] for x, cov in zip(components, within, strict=True))
    )
    return total + mix_means(components, between()) if components[1:] else total


def find_modes(components: Sequence[Component]) -> Floats:
    """Return (components, k or 1): 1 where a component is the field's first, its mode, and otherwise 0."""
    is_present = np.array(np.broadcast_arrays(*(component.weights > 0 for component in components)))
    return 1.0 * (is_present & (is_present.cumsum(axis=0) == 1))


def select_differentiable(components: tuple[Component, ...], points: Floats) -> tuple[Component, ...]:
    """Condition the mixture on the field having a gradient. If no component has one, return them all."""
    selected = []
    for component in components:
        with suppress(InputError):
            component.conditional.prior.compute_gradient_covariance(points[:1])
            selected.append(component)
    total_weight = sum(component.weights for component in selected)
    return tuple(replace(x, weights=x.weights / total_weight) for x in selected) or components
