"""Adding observations while the parameters are held."""

from dataclasses import replace
from typing import Any

import numpy as np

from meshgp.mean_model import MeanModel
from meshgp.observations import ObservationSet
from meshgp.posterior.components import Component
from meshgp.solvers import Conditional, GaussianData, Solver
from meshgp.solvers.selection import SolverOptions, condition_prior
from meshgp.support.errors import InputError


def condition_on_data(component: Component, data: GaussianData) -> tuple[Solver, Conditional]:
    """Condition again on other rows. A solver that holds every row may be outgrown, and any other is kept."""
    preferred = None if component.solver.needs_rows else component.solver
    return condition_prior(component.conditional.prior, data, SolverOptions(preferred=preferred))


def append_observations(
    component: Component,
    mean: MeanModel,
    added: ObservationSet,
) -> tuple[Component, bool]:
    """Return the component with more rows, and whether its conditional extends the earlier one."""
    if len(component.scales) > 1 and added.noise_sd.any():
        raise InputError(
            "cannot be added to fields that were fitted on scales of their own",
            argument="noise_sd",
            remedy="fit all the rows again",
        )
    old = component.conditional
    rows = mean.build_data(added, old.data.extra_variance)
    rows = replace(rows, known_variance=rows.known_variance / component.scales[0])
    # A row in a component that had no data changes the prior there.
    masks: Any = (getattr(part, "is_unobserved", None) for part in old.prior.parts)
    is_new = any(
        mask is not None and mask[added.domain.pencil.component_labels[rows.support]].any()  # type: ignore[union-attr]
        for mask in masks
    )
    extended = None if is_new else old.append_rows(rows)
    solver, conditional = (
        (component.solver, extended) if extended else condition_on_data(component, old.data.join(rows))
    )
    updated = Component.build(
        solver, conditional, mean, component.weights, component.scales, component.quantiles
    )
    _check_innovations(component, updated)
    return updated, extended is not None


def _check_innovations(before: Component, after: Component) -> None:
    """With almost no noise, one row that contradicts the model would ruin its predictions everywhere."""
    old_norms, new_norms = (x.regression.squared_norms / x.scales * (x.weights > 0) for x in (before, after))
    mean_square = (new_norms - old_norms).mean() / (after.regression.row_count - before.regression.row_count)
    if mean_square > 3000**2 * max(old_norms.mean() / before.regression.row_count, 1):
        raise InputError(
            f"the new values lie about {np.sqrt(mean_square):.0e} sd from what the model predicts",
            remedy="give their {noise_sd}, or fit all the rows again so that the noise is estimated anew",
        )
