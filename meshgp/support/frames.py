"""Matching the names and labels of tables, data frames and series, without importing pandas."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from meshgp.support.checks import as_finite
from meshgp.support.errors import InputError
from meshgp.support.types import Floats

NOISE_NAMES = ("sd", "noise_sd")  # of the column of known noise; the first match is used


def normalise_name(name: str) -> str:
    """Return a column's name in lower case, without padding, and with underscores between words."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def get_column_names(table: Any) -> tuple[str, ...]:
    names = tuple(getattr(table, "columns", ()))
    return names if all(isinstance(name, str) for name in names) and len(set(names)) == len(names) else ()


def check_planar_columns(names: Sequence[str]) -> None:
    """Refuse inputs that are named as a longitude and a latitude, since kernels of coordinates are planar."""
    words = [set(normalise_name(name).split("_")) for name in names]
    has_longitude = any(word & {"lon", "long", "lng", "longitude"} for word in words)
    has_latitude = any(word & {"lat", "latitude"} for word in words)
    if has_longitude and has_latitude:
        raise InputError(
            f"the columns {list(names)} hold longitude and latitude, and degrees are not planar distances",
            remedy="project them, or convert them to x, y, z on the sphere",
        )


def get_row_labels(table: Any) -> list[Any]:
    """Return the index of a frame or series, or nothing if it only counts the rows."""
    labels = table.index.tolist() if hasattr(table, "loc") else []
    return [] if labels == list(range(len(labels))) else labels


def select_columns(table: Any, names: Sequence[str], argument: str) -> Any:
    """Return the columns `names` of a frame, or those entries of one row. Other input is unchanged."""
    if not names:
        return table
    if given_names := get_column_names(table):
        if missing := [name for name in names if name not in given_names]:
            raise InputError(f"lacks the columns {missing}, which the model was fitted on", argument=argument)
        return table[list(names)]
    is_row = getattr(table, "ndim", None) == 1 and set(names) <= set(get_row_labels(table))
    return table[list(names)] if is_row else table


def align_rows(table: Any, labels: Sequence[Any]) -> Any:
    """Return the rows of `table` in the order of `labels`, if those are its index."""
    indices = {label: index for index, label in enumerate(get_row_labels(table))}
    if indices and indices.keys() == set(labels):
        return table.iloc[[indices[label] for label in labels]]
    return table


def as_bounds(bounds: Any, input_count: int, names: Sequence[str], may_hold: bool = True) -> Floats:
    """Return a low and a high for each input, (input_count, 2). With `may_hold`, the two may be equal."""
    if isinstance(bounds, Mapping):
        if not names or set(bounds) != set(names):
            problem = f"names {list(bounds)}, but the inputs' names are {list(names) or None}"
            raise InputError(problem, argument="bounds")
        bounds = [bounds[name] for name in names]
    elif get_row_labels(bounds) == ["min", "max"] or (names and set(names) <= set(get_column_names(bounds))):
        bounds = select_columns(bounds, names, "bounds").T
    if re.search("datetime64|timedelta64", repr(getattr(bounds, "dtypes", bounds))):
        raise InputError("must be numbers, in the units of the inputs, and not times", argument="bounds")
    box = np.atleast_2d(as_finite(align_rows(bounds, names), "bounds"))
    if box.shape != (input_count, 2):
        problem = f"must be (low, high) for each input, shape ({input_count}, 2), but has shape {box.shape}"
        raise InputError(problem, argument="bounds")
    is_invalid = box[:, 0] > box[:, 1] if may_hold else box[:, 0] >= box[:, 1]
    if is_invalid.any():
        inputs = [names[index] if names else index for index in np.flatnonzero(is_invalid).tolist()]
        problem = f"must be (low, high) for each input, but high is not above low for the inputs {inputs}"
        raise InputError(problem, argument="bounds")
    return box
