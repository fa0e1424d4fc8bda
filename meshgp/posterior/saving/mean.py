"""The trend and the covariates."""

from dataclasses import asdict
from typing import Any

import numpy as np

from meshgp.domains import Domain
from meshgp.mean_model import MeanModel
from meshgp.posterior.saving.kernel import get_function_name
from meshgp.support.checks import as_count, as_finite, make_read_only
from meshgp.support.errors import InputError
from meshgp.support.types import Floats, Indices
from meshgp.trends import FunctionTrend, PolynomialTrend, Trend, VertexTrend


def get_mean_state(mean: MeanModel, fields: Indices) -> dict[str, Any]:
    """Return the state for the columns `fields` of y."""
    state = {"covariates": mean.covariate_count, "offset": mean.offset[:, fields]}
    match mean.trend:
        case PolynomialTrend():
            return state | {"kind": "polynomial"} | asdict(mean.trend)
        case VertexTrend(columns):
            return state | {"kind": "per-vertex", "columns": columns}
        case FunctionTrend(function):
            return state | {"kind": "function", "function": get_function_name(function)}
    raise InputError(
        f"cannot save a trend of the class {type(mean.trend).__name__}", remedy="give it as a function"
    )


def restore_mean(state: dict[str, Any], function: Any) -> MeanModel:
    trend: Trend
    if state["kind"] == "function":
        if not callable(function):
            raise InputError(
                "the model was fitted with a trend function, and a file holds no code; "
                f"in Python, pass it again, as in mg.load(path, trend={state['function']})"
            )
        trend = FunctionTrend(function)
    elif function is not None:
        raise InputError(
            "was given, but the saved model holds its own", argument="trend", remedy="leave it out"
        )
    elif state["kind"] == "per-vertex":
        trend = VertexTrend(make_read_only(state["columns"]))
    else:
        trend = PolynomialTrend(
            str(state["name"]), *(state[name].copy() for name in ("powers", "centre", "scale"))
        )
    return MeanModel(
        trend,
        as_count(state["covariates"], "the saved covariate count", 0),
        as_finite(state["offset"], "the saved offset"),
    )


def probe_trend(mean: MeanModel, domain: Domain) -> Floats:
    """Return the trend's columns at up to 64 vertices."""
    used = np.flatnonzero(domain.used)
    return mean.trend.evaluate(domain.everywhere().select_rows(used[:: -(-len(used) // 64)]))
