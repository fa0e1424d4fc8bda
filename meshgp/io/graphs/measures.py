"""Choosing the edge attribute that holds weights or lengths."""

import re
from collections.abc import Collection

from meshgp.io.source import format_name_keyword
from meshgp.support.errors import InputError, notify
from meshgp.support.frames import normalise_name

UNWEIGHTED = "none"
AMBIGUOUS_MEASURE = "whose meaning is not stated"


def choose_measure(
    numeric_names: Collection[str], weight: str | None, length: str | None
) -> tuple[str | None, str | None]:
    """Return the names of the weight and of the length, of which at least one is None."""
    if weight is not None and length is not None:
        raise InputError("edges have either weights or lengths", remedy="give {weight} or {length}, not both")
    if weight is not None or length is not None or not numeric_names:
        return None if weight == UNWEIGHTED else weight, length
    weights = [name for name in numeric_names if _is_weight(name)]
    lengths = [name for name in numeric_names if _is_length(name)]
    if len(weights) == 1:
        if lengths:
            remedy = f"to use their lengths, give {format_name_keyword('length', lengths[0])}"
            notify(f"the edges' {weights[0]!r} was used", remedy=remedy)
        return weights[0], None
    if len(lengths) == 1:
        return None, lengths[0]
    name = next(iter(lengths or numeric_names))
    raise make_measure_error(f"the numbers {', '.join(map(repr, numeric_names))}", name, name)


def is_measure(name: str) -> bool:
    return _is_weight(name) or _is_length(name)


def make_measure_error(description: str, weight: str, length: str) -> InputError:
    return InputError(
        f"the edges carry {description}, {AMBIGUOUS_MEASURE}",
        remedy=f"give {format_name_keyword('weight', weight)} if more means more alike, "
        f"{format_name_keyword('length', length)} if more means further apart, "
        "or {weight='none'} to ignore them",
    )


def _is_weight(name: str) -> bool:
    return normalise_name(name) in ("weight", "weights")


def _is_length(name: str) -> bool:
    pattern = r"(.*_)?(length|len|distance|dist)(_?(m|km|mm|cm|um|mi|ft)|[_ ]?[(\[].*)?"
    return re.fullmatch(pattern, normalise_name(name)) is not None
