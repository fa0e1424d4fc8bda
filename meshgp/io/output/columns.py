"""Named arrays for the writers: validation, flattening into columns, and XML escapes."""

import re
from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meshgp.io.meshes.raw import Arrays
from meshgp.support.errors import InputError


def as_arrays(data: Mapping[str, Any], argument: str, row_count: int | None, noun: str) -> Arrays:
    """Return numbers or text of shape (row_count,) or (row_count, k). None means the first array's count."""
    if not hasattr(data, "items"):
        problem = f"must map names to arrays, as in {{'mean': mean}}, but is {type(data).__name__}"
        raise InputError(problem, argument=argument)
    arrays = {str(name): _as_array(value, f"{argument}[{name!r}]") for name, value in data.items()}
    for name, array in arrays.items():
        row_count = len(array) if row_count is None else row_count
        if len(array) != row_count:
            raise InputError(
                f"{argument}[{name!r}] has {len(array):,} rows, but there are {row_count:,} {noun}"
            )
    return arrays


def _as_array(value: Any, name: str) -> NDArray[Any]:
    array = np.asarray(value)
    if array.ndim == 0 or array.dtype.kind == "c" or 0 in array.shape[1:]:
        raise InputError(
            f"{name} must be an array of real numbers or text, but is {array.dtype} {array.shape}"
        )
    if np.ma.is_masked(value):
        array = np.where(value.mask, np.array(np.nan if array.dtype.kind in "fiub" else None), array)
    if array.dtype.kind == "O" and all(isinstance(item, float | None) for item in array.flat):
        array = array.astype(np.float64)
    if array.dtype.kind not in "fiub":
        array = np.array(["" if item is None else str(item) for item in array.flat], str).reshape(array.shape)
    elif array.dtype.kind == "b":
        array = array.astype(np.uint8)
    elif array.dtype.kind == "f" and array.itemsize != 4:
        array = array.astype(np.float64, copy=False)
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    return array.reshape(len(array), int(np.prod(array.shape[1:]))) if array.ndim > 2 else array


def is_text(array: NDArray[Any]) -> bool:
    return array.dtype.kind == "U"


def flatten_columns(*groups: Arrays) -> Arrays:
    """Split 2 or 3 columns into name_x, name_y, name_z, and more into name_0, name_1, ..."""
    columns = []
    for name, array in (item for group in groups for item in group.items()):
        if array.size == len(array):
            columns.append((name, array.reshape(-1)))
        else:
            suffixes = "xyz" if array.shape[1] <= 3 else range(array.shape[1])
            columns += [
                (f"{name}_{suffix}", column) for suffix, column in zip(suffixes, array.T, strict=False)
            ]
    return collect_unique_arrays(columns)


def collect_unique_arrays(named_arrays: Iterable[tuple[str, NDArray[Any]]]) -> Arrays:
    """Return the arrays by name, and refuse a repeated name."""
    arrays: Arrays = {}
    for name, array in named_arrays:
        if name in arrays:
            raise InputError(f"the name {name!r} would be written twice", remedy="rename that array")
        arrays[name] = array
    return arrays


def check_numeric_arrays(arrays: Arrays, format_name: str) -> Arrays:
    if names := [name for name, array in arrays.items() if is_text(array)]:
        raise InputError(
            f"{format_name} cannot hold the text array {names[0]!r}", remedy="write .vtu or .csv"
        )
    return arrays


def sanitise_xml_text(text: str) -> str:
    """Replace the control characters that XML cannot hold, even escaped."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)


def quote_xml_attribute(text: str) -> str:
    """Return `text` as an attribute value, with its quotation marks."""
    escaped = (
        escape(sanitise_xml_text(text)).replace("\n", "&#10;").replace("\r", "&#13;").replace("\t", "&#9;")
    )
    return f'"{escaped}"'
