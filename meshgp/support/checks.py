"""Argument checks whose errors name the argument, its value and the first invalid rows."""

from collections.abc import Collection
from numbers import Integral
from typing import Any

import numpy as np

from meshgp.support.errors import InputError
from meshgp.support.types import Floats, Mask


def check_rows(
    is_invalid: Mask, problem: str, *, argument: str | None = None, remedy: str | None = None
) -> None:
    """Raise an `InputError` for the rows with a true entry in `is_invalid`. `problem` contains `{rows}`."""
    if is_invalid.any():
        rows = np.flatnonzero(is_invalid.any(axis=tuple(range(1, is_invalid.ndim))))
        raise InputError(problem, argument=argument, rows=rows, remedy=remedy)


def check_not_categorical(value: Any, name: str) -> None:
    """Refuse pandas categories, whose numeric labels would otherwise be read as quantities."""
    dtypes = getattr(value, "dtypes", ())
    if any(str(dtype) == "category" for dtype in (dtypes if getattr(value, "ndim", 1) == 2 else [dtypes])):
        raise InputError(
            "has a categorical column, where numbers are expected",
            argument=name,
            remedy="convert it to numbers, or to one indicator column for each level but one",
        )


def as_floats(value: Any, name: str) -> Floats:
    """Return a float64 array, copied only if necessary. Masked entries, NaT and pandas NA become NaN."""
    check_not_categorical(value, name)
    try:
        if isinstance(value, list | tuple) and np.ma.MaskedArray in map(type, value):
            value = np.ma.stack(value)
        if np.iscomplexobj(value):
            raise TypeError("they are complex")
        if hasattr(value, "iloc") and np.asarray(value).dtype == object:
            value = value.astype(object).where(value.notna(), np.nan)
        array = np.asanyarray(value)
        if array.dtype.kind in "mM":
            array = np.ma.masked_where(np.isnat(array), array)
        return np.asarray(np.ma.filled(array.astype(np.float64, copy=False), np.nan))
    except (TypeError, ValueError) as error:
        raise InputError(f"must be an array of real numbers: {error}", argument=name) from None


def as_finite(value: Any, name: str) -> Floats:
    array = as_floats(value, name)
    is_invalid = ~np.isfinite(np.atleast_1d(array))
    check_rows(is_invalid, "is NaN or infinite in {rows}", argument=name, remedy="drop or correct them")
    return array


def as_count(value: Any, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"must be a whole number of at least {least}, but is {value!r}", argument=name)
    return int(value)


def as_level(level: Any) -> float:
    if not (isinstance(level, float | np.floating) and 0 < level < 1):
        raise InputError(f"must lie between 0 and 1, such as 0.95, but is {level!r}", argument="level")
    return float(level)


def as_choice(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"must be one of {', '.join(map(repr, choices))}, but is {value!r}", argument=name)
    return value


def check_seed(seed: Any) -> Any:
    try:
        np.random.default_rng(seed)
    except (TypeError, ValueError):
        problem = f"must be a whole number of at least 0, or None, but is {seed!r}"
        raise InputError(problem, argument="seed") from None
    return seed


def make_read_only(array: Any) -> Any:
    """Return a read-only view, so that results cannot be modified by accident."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view
