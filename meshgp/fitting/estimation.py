"""From a prior and data to the posterior's components."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from meshgp.fitting.fields import group_fields, has_free_scale
from meshgp.fitting.search import Estimate, search_parameters
from meshgp.fitting.settings import FitSettings
from meshgp.fitting.summaries import check_stream_accuracy, have_equal_likelihoods, summarise_rows
from meshgp.gls import Regression
from meshgp.mean_model import MeanModel
from meshgp.posterior.components import Component
from meshgp.priors import Prior
from meshgp.solvers import Breakdown, Conditional, GaussianData, RowData
from meshgp.solvers.selection import condition_prior, prepare_system
from meshgp.support.errors import InputError, TooLargeError
from meshgp.support.types import Floats


def estimate_components(
    prior: Prior, data: GaussianData, pilot: RowData, mean: MeanModel, settings: FitSettings
) -> tuple[Component, ...]:
    """`pilot` holds some or all of the rows, in random order."""
    if data.extra_variance is not None and not prior.kernel.list_free_parameters():
        solver, conditional = condition_prior(
            prior.refine(data.compute_total_precision()), data, settings.solver
        )
        check_stream_accuracy(solver, conditional, pilot)
        return (Component.build(solver, conditional, mean),)
    if data.row_count < max(data.term_count + 1, 2):
        raise InputError(
            f"{data.row_count} observations cannot determine {data.term_count} trend terms and the kernel",
            remedy="add some, simplify the {trend}, or give every parameter, with {extra_noise_sd}",
        )
    if len(pilot.residual_variances) == 1:
        return tuple(
            _build_components(_search_rows_or_summary(prior, data, pilot, settings), mean, np.ones(1))
        )
    components: list[Component] = []
    for indices, multipliers, weights in group_fields(prior.kernel, data, pilot):
        own_data, own_pilot = (x.select_fields(indices, multipliers) for x in (data, pilot))
        estimate = _search_rows_or_summary(prior, own_data, own_pilot, settings)
        group = _build_components(estimate.condition_again(data, settings), mean, weights)
        if has_free_scale(prior.kernel, data):
            pairs = zip(group, estimate.conditionals, strict=True)
            group = [_scale_fields(component, searched, settings.method) for component, searched in pairs]
        components += group
    return tuple(components)


def _build_components(estimate: Estimate, mean: MeanModel, field_weights: Floats) -> list[Component]:
    mode, *others = (
        Component.build(estimate.solver, conditional, mean, weight * field_weights)
        for conditional, weight in zip(estimate.conditionals, estimate.weights, strict=True)
    )
    return [replace(mode, quantiles=estimate.quantiles), *others]


def _scale_fields(component: Component, searched: Conditional, method: str) -> Component:
    """Give each field its own scale, relative to the standardised fields on which the search ran."""
    reference = Regression.solve(searched).estimate_scales(method).mean() or 1.0
    return replace(
        component, scales=np.maximum(component.regression.estimate_scales(method) / reference, 1e-200)
    )


def _search_rows_or_summary(prior: Prior, data: Any, pilot: Any, settings: FitSettings) -> Estimate:
    """Search on sufficient statistics where that is faster. If they prove inaccurate, search on the rows."""
    pilot = pilot.with_extra_variance(data.extra_variance)
    with suppress(Breakdown, TooLargeError):
        if statistics := summarise_rows(prior, data, settings.solver):
            summarised = search_parameters(prior, statistics, pilot, settings)
            system = prepare_system(summarised.solver, summarised.system.prior, data)
            exact = summarised._replace(system=system).condition_again(data, settings)
            mode = exact.conditionals[0]
            if have_equal_likelihoods(summarised.conditionals[0], mode, Regression.solve(mode)):
                return exact
    estimate = search_parameters(prior, data, pilot, settings)
    check_stream_accuracy(estimate.solver, estimate.conditionals[0], pilot)
    return estimate
