"""Validation of the arrays that domains are built from and queried with."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from meshgp.support.checks import as_finite, as_floats, check_rows, make_read_only
from meshgp.support.errors import InputError, notify
from meshgp.support.frames import get_column_names, normalise_name
from meshgp.support.types import Floats, Indices, Mask

type Arrays = Mapping[str, Any] | None

# Column names of the first, second and third coordinate, in order of precedence.
_DEGREE_NAMES = ("lon", "lng", "long", "longitude", "lat", "latitude")
_AXIS_NAMES = (
    ("x", "easting", *_DEGREE_NAMES[:4]),
    ("y", "northing", *_DEGREE_NAMES[4:]),
    ("z", "elevation", "altitude", "height", "depth"),
)


def is_missing(value: Any) -> bool:
    """Return whether `value` is None, NaN, masked, or the NA or NaT of pandas."""
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ in ("MaskedConstant", "NAType", "NaTType")


def as_array(value: Any, name: str) -> Any:
    """Return an array whose masked entries, also those of a list's rows, are NaN, NaT or None."""
    has_masked_rows = isinstance(value, list | tuple) and any(
        issubclass(row_type, np.ma.MaskedArray) for row_type in set(map(type, value))
    )
    try:
        array = np.ma.stack(value) if has_masked_rows else np.asanyarray(value)
    except ValueError:
        raise InputError("must be an array, but its rows differ in length", argument=name) from None
    if not np.ma.is_masked(array):
        return np.asarray(array)
    filled = np.array(
        array, {"b": float, "i": float, "u": float, "S": object, "U": object}.get(array.dtype.kind)
    )
    filled[np.ma.getmaskarray(array)] = None
    return filled


def as_indices(value: Any, name: str, count: int) -> Indices:
    """Return a new int64 array of integers from 0 to count - 1."""
    array = np.atleast_1d(as_array(value, name))
    if array.dtype.kind == "b":
        reject_mask(array, name, count)
    if array.dtype.kind not in "iu":
        array = as_floats(array, name)
        check_rows(array != np.floor(array), "must be whole numbers, but is not in {rows}", argument=name)
    if array.size and (array.min() < 0 or array.max() >= count):
        is_outside = (array < 0) | (array >= count)
        check_rows(
            is_outside,
            f"must lie between 0 and {count - 1} (counting starts at 0), "
            f"but does not in {{rows}}; the first is {array[is_outside][0]}",
            argument=name,
        )
    return np.array(array, dtype=np.int64)


def as_index_list(value: Any, name: str, count: int) -> Indices:
    """Return (n,) indices below `count`, and reject a mask of that length."""
    array = np.atleast_1d(as_array(value, name))
    if array.ndim > 1:
        raise InputError(
            f"must be a flat list, but has shape {array.shape}",
            argument=name,
            remedy="for coordinates use locate",
        )
    reject_mask(array, name, count)
    return as_indices(array, name, count)


def reject_mask(array: Any, name: str, count: int) -> None:
    """Raise if `array` is boolean, or has the length `count` and the values of a numeric mask.

    Those are 0 and 1; above 16 entries, also 0 and any one other number, or only ones.
    """
    is_mask = array.dtype.kind == "b"
    if array.dtype.kind in "iuf" and array.shape == (count,) and count > 3:
        high = array.max()
        is_binary = np.all((array == 0) | (array == high))
        is_mask = is_binary and ((high == 1) | (array.min() == 0) if count > 16 else high == 1 > array.min())
    if is_mask:
        raise InputError(
            "has the values of a mask, but must list the selected entries",
            argument=name,
            remedy="pass np.flatnonzero(mask)",
        )


def find_mask(region: Any, name: str, size: int) -> Mask | None:
    """Return `region` as a mask over the vertices, or None if it lists vertices.

    Files store a mask as 0 and one other number, which is too repetitive for a list of over 16 vertices.
    """
    if getattr(region, "dtype", None) == np.dtype(object):
        region = region.tolist()
    if isinstance(region, list | tuple) and not all(isinstance(entry, Real | np.bool_) for entry in region):
        return None  # labels, which need not form an array
    array = as_array(region, name)
    if array.dtype.kind != "b":
        if array.dtype.kind not in "iuf" or not (array.size > 16 or array.size == size > 2):
            return None
        values = np.unique(np.nan_to_num(array))
        if np.count_nonzero(values) > 1:
            if array.size == size >= 16 * len(values):
                raise InputError(
                    "seems to hold a tag for each vertex",
                    argument=name,
                    remedy="pass a mask, as in tags == 1",
                )
            return None
    if array.shape != (size,):
        raise InputError(f"as a mask must have shape ({size},), but has {array.shape}", argument=name)
    return np.nan_to_num(array) != 0


def _get_field_names(table: Any) -> tuple[str, ...]:
    """Return the column names of a frame, the fields of a structured array, or the index of a frame's row."""
    if hasattr(table, "iloc") and table.ndim == 1:
        return tuple(map(str, table.index[:64]))
    return get_column_names(table) or getattr(getattr(table, "dtype", None), "names", None) or ()


def find_axis_columns(table: Any, geographic: bool = False) -> list[str]:
    """Return the names of the columns of `table` that name a coordinate, in the order x, y, z.

    If it has both, x and y take precedence over longitude and latitude, unless `geographic`.
    """
    columns = {normalise_name(name): name for name in _get_field_names(table)}
    matches = [[columns[name] for name in names if name in columns] for names in _AXIS_NAMES]
    if geographic:
        matches[:2] = [match[::-1] for match in matches[:2]]
    return [match[0] for match in matches if match] if matches[0] and matches[1] else []


def has_degree_columns(table: Any) -> bool:
    """Return whether the coordinate columns of `table` are named as longitude and latitude."""
    return any(normalise_name(name) in _DEGREE_NAMES for name in find_axis_columns(table))


def notify_of_degrees(table: Any, name: str) -> None:
    """Give a notice if a domain that has only Cartesian coordinates is built from longitude and latitude."""
    if has_degree_columns(table):
        notify(
            "has longitude and latitude columns, which are taken as planar, so distances are distorted",
            argument=name,
            remedy="project them, or convert them to x, y, z on the sphere",
        )


def as_points(table: Any, name: str, geographic: bool = False) -> Floats:
    """Return coordinates as floats. Columns that are named as axes are matched by name."""
    if columns := find_axis_columns(table, geographic):
        return np.stack([as_floats(table[column], name) for column in columns], axis=-1)
    return as_floats(as_array(table, name), name)


def as_coordinates(value: Any, name: str, geographic: bool = False) -> Floats:
    """Return a read-only copy with shape (n, 2) or (n, 3)."""
    array = as_points(value, name, geographic)
    if array.ndim != 2 or array.shape[1] not in (2, 3) or not len(array):
        raise InputError(
            f"must have shape (n, 2) or (n, 3) with n > 0, but has shape {array.shape}", argument=name
        )
    if array.shape[1] == 2 and len(_get_field_names(value)) == 3:
        raise InputError(
            f"has the columns {list(_get_field_names(value))}, of which one names no axis",
            argument=name,
            remedy="rename it to z, or drop it",
        )
    # Areas are computed from fourth powers of lengths, which must not overflow.
    if not -1e70 <= array.min() <= array.max() <= 1e70:
        check_rows(
            np.abs(as_finite(array, name)) > 1e70,
            "is beyond 1e70 in {rows}, which overflows in areas",
            argument=name,
            remedy="check its source for damage",
        )
    return make_read_only(array.copy())


def embed_in_3d(points: Floats) -> Floats:
    """Return (n, 3), with z = 0 for points of the plane."""
    return points if points.shape[1] == 3 else np.pad(points, [(0, 0), (0, 1)])


def as_named_arrays(arrays: Arrays, name: str, count: int) -> dict[str, Any]:
    """Return read-only copies of named arrays with `count` rows each."""
    if not isinstance(arrays, Mapping | None):
        raise InputError(f"must be a dict of arrays, but is a {type(arrays).__name__}", argument=name)
    copies = {key: make_read_only(as_array(array, name).copy()) for key, array in (arrays or {}).items()}
    for key, array in copies.items():
        if array.shape[:1] != (count,):
            raise InputError(f"{key!r} must have {count} rows, but has shape {array.shape}", argument=name)
    return copies
