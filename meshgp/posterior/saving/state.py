"""The state of a posterior as nested dicts of numbers, text and arrays, for `write_archive`."""

from typing import Any

import numpy as np

from meshgp.domains import get_domain_state, restore_domain
from meshgp.gls import METHODS
from meshgp.observations import ObservationSet
from meshgp.posterior.components import Component
from meshgp.posterior.model import Model
from meshgp.posterior.saving.mean import get_mean_state, probe_trend, restore_mean
from meshgp.posterior.saving.prior import (
    get_expansion_state,
    get_prior_state,
    restore_expansion,
    restore_prior,
)
from meshgp.priors.expansion import Expansion
from meshgp.solvers import GaussianData
from meshgp.solvers.selection import SOLVERS, SolverOptions, condition_prior
from meshgp.solvers.statistics import BandedMoments, SufficientStatistics
from meshgp.support.checks import as_choice, as_count, as_finite
from meshgp.support.errors import InputError
from meshgp.support.schema import TableSchema
from meshgp.support.types import Indices

_SCHEMA_KEYS = {"X": "input_names", "covariates": "covariate_names", "y": "field_names"}
# The keys that format version 1 lacks, with the values that reproduce its results.
_VERSION_1_DEFAULTS: dict[str, Any] = {
    "corrections": False,
    "weights": np.ones(1),
    "scales": np.ones(1),
    "quantiles": {},
    "other_components": [],
    "column_types": dict.fromkeys(_SCHEMA_KEYS, ((), ())),
    "lines": None,
}


def get_posterior_state(
    model: Model, components: tuple[Component, ...], observations: ObservationSet | None, solver_rows: Any
) -> dict[str, Any]:
    """The first component's keys are at the top level."""
    term_count = model.mean.term_count
    fields = components[0].regression.fields
    columns = np.append(np.arange(term_count), fields)
    expansions: dict[Expansion, int] = {}
    first, *others = (_get_component_state(component, columns, expansions) for component in components)
    schemas = model.input_schema, model.covariate_schema, model.field_schema
    if observations is not None:
        data = {"kind": "rows", "solver_rows": solver_rows} | observations.get_state()
    else:
        statistics = components[0].conditional.data
        if len(columns) < statistics.moments.column_count:
            statistics = statistics.select_fields(fields - term_count)
        assert model.domain is not None
        data = {
            "kind": "summary",
            "summary": statistics.moments.get_state(),
            "trend_probe": probe_trend(model.mean, model.domain),
        }
    return first | {
        "other_components": others,
        "domain": model.domain and get_domain_state(model.domain),
        "operator": model.domain and model.domain.discretisation.state(),
        "spectra": [get_expansion_state(expansion) for expansion in expansions],
        "trend": get_mean_state(model.mean, fields - term_count),
        "data": data,
        "method": model.method,
        "inputs": model.input_count,
        "many_fields": model.has_field_axis,
        "estimated": model.estimated,
        "lines": model.lines,
        "column_types": {schema.argument: (schema.time_units, schema.levels) for schema in schemas},
        **{_SCHEMA_KEYS[schema.argument]: schema.names for schema in schemas},
    }


def _get_component_state(
    component: Component, columns: Indices, expansions: dict[Expansion, int]
) -> dict[str, Any]:
    conditional = component.conditional
    return get_prior_state(conditional.prior, expansions) | {
        "solver": component.solver.name,
        "extra_variance": float(conditional.data.extra_variance),
        "factor": conditional.get_state(columns),
        "weights": component.weights,
        "scales": component.scales,
        "quantiles": component.quantiles,
    }


def restore_state(
    state: dict[str, Any], trend: Any, kernel_function: Any
) -> tuple[Model, tuple[Component, ...], ObservationSet | None, Indices | None]:
    """Return the arguments of `Posterior`."""
    state = _VERSION_1_DEFAULTS | state
    model = _restore_model(state, trend)
    expansions = [restore_expansion(spectrum, model.domain) for spectrum in state["spectra"]]  # type: ignore[arg-type]
    data, observations, solver_rows = _restore_data(state["data"], model)
    components = []
    for saved in (state, *state["other_components"]):
        if saved["solver"] not in [solver.name for solver in SOLVERS]:
            raise InputError(
                f"the saved solver {saved['solver']!r} is unknown",
                remedy="import the module that registers it",
            )
        prior = restore_prior(saved, model.domain, expansions, kernel_function)
        noisy_data = data.with_extra_variance(float(saved["extra_variance"]))
        solver, conditional = condition_prior(prior, noisy_data, SolverOptions(str(saved["solver"])))
        if saved["factor"] is not None:
            conditional = conditional.restore_state(saved["factor"])
        factors = (as_finite(saved[key], f"the saved {key}").reshape(-1) for key in ("weights", "scales"))
        quantiles = {name: as_finite(x, "the saved quantiles") for name, x in saved["quantiles"].items()}
        components.append(Component.build(solver, conditional, model.mean, *factors, quantiles))
    return model, tuple(components), observations, solver_rows


def _restore_model(state: dict[str, Any], trend: Any) -> Model:
    input_schema, covariate_schema, field_schema = (
        TableSchema(argument, tuple(map(str, state[key])), *map(tuple, state["column_types"][argument]))
        for argument, key in _SCHEMA_KEYS.items()
    )
    return Model(
        state["domain"] and restore_domain(state["domain"], state["operator"]),
        restore_mean(state["trend"], trend),
        as_choice(state["method"], "the saved method", METHODS),
        as_count(state["inputs"], "the saved input count", 0),
        bool(state["many_fields"]),
        tuple(map(str, state["estimated"])),
        input_schema,
        covariate_schema,
        field_schema,
        None if state["lines"] is None else state["lines"].astype(int),
    )


def _restore_data(
    state: dict[str, Any], model: Model
) -> tuple[GaussianData, ObservationSet | None, Indices | None]:
    remedy = "pass the same function as to fit"
    if state["kind"] == "summary":  # the sums hold the fitted trend, so the likelihood cannot reveal another
        assert model.domain is not None
        probe = probe_trend(model.mean, model.domain)
        expected = state["trend_probe"]
        if probe.shape != expected.shape or np.any(
            np.abs(probe - expected) > 1e-9 * np.abs(expected).max(axis=0)
        ):
            raise InputError("this trend differs from the one that was fitted", remedy=remedy)
        return (
            SufficientStatistics(BandedMoments.restore(state["summary"]), term_count=model.mean.term_count),
            None,
            None,
        )
    observations = ObservationSet.restore(model.domain, state)
    term_count = model.mean.evaluate(observations.rows[:1], observations.covariates[:1]).shape[1]
    if term_count != model.mean.term_count:
        raise InputError(
            f"the model was fitted with {model.mean.term_count} trend terms, "
            f"and this trend makes it {term_count}",
            remedy=remedy,
        )
    solver_rows = state["solver_rows"].reshape(len(observations))
    return (
        model.mean.build_data(observations.select_solver_rows(solver_rows), None),
        observations,
        solver_rows,
    )
