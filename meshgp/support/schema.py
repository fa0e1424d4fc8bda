"""The names and types of a table's columns, so that later tables are encoded as the first one was."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from meshgp.support.checks import as_floats, check_rows
from meshgp.support.errors import InputError
from meshgp.support.frames import get_column_names, select_columns


@dataclass(frozen=True)
class TableSchema:
    """`time_units` has a numpy unit for each column of times, and `levels` a list for each categorical one.

    Other columns have None. `time_units` is empty if the types are unknown, and `levels` if there are none.
    """

    argument: str
    names: tuple[str, ...] = ()
    time_units: tuple[str | None, ...] = ()
    levels: tuple[list[Any] | None, ...] = ()

    @classmethod
    def infer(cls, table: Any, argument: str, allows_categories: bool = False) -> Self:
        columns = _split_columns(table)
        units = tuple(map(_get_time_unit, columns))
        levels = tuple(map(_get_levels, columns)) if allows_categories else ()
        return cls(argument, get_column_names(table), units, levels if any(levels) else ())

    @property
    def has_times(self) -> bool:
        return any(self.time_units)

    @property
    def encoded_names(self) -> tuple[str, ...]:
        """The names of the encoded columns. An indicator is called 'name=level'."""
        names: list[str] = []
        for name, levels in zip(self.names, self.levels or [None] * len(self.names), strict=False):
            names += [name] if levels is None else [f"{name}={level}" for level in levels[1:]]
        return tuple(names)

    def encode(self, table: Any) -> Any:
        """Select the columns by name. Convert times to their unit, and categories to indicator columns."""
        if table is None or (self.levels and get_column_names(table) == self.encoded_names != ()):
            return table
        table = select_columns(table, self.names, self.argument)
        columns = _split_columns(table)
        if self.levels and (not hasattr(table, "iloc") or len(columns) != len(self.levels)):
            return self._check_indicators(table)
        if not (self.levels or (self.time_units and any(map(_get_time_unit, columns)))):
            return table
        units = self.time_units
        if len(units) != len(columns):  # an array on one side, and a data frame on the other
            units = (units[0] if len(set(units)) == 1 else None,) * len(columns)
        encoded = [
            self._encode_categories(column, levels) if levels else self._convert_times(column, unit)
            for column, unit, levels in zip(columns, units, self.levels or [None] * len(columns), strict=True)
        ]
        return encoded[0] if columns[0] is table else np.column_stack(encoded)

    def _encode_categories(self, column: Any, levels: list[Any]) -> Any:
        indicators = np.column_stack([column.isin([level]) for level in levels])
        problem = f"has a missing category, or one that the fit did not have, in {{rows}}; expected {levels}"
        check_rows(~indicators.any(axis=1), problem, argument=self.argument)
        return indicators[:, 1:].astype(float)

    def _convert_times(self, column: Any, unit: str | None) -> Any:
        """Return times as multiples of `unit`, counted from 1970. Numbers are unchanged."""
        own_unit = _get_time_unit(column)
        if own_unit is None:
            return as_floats(column, self.argument)
        if unit is None:
            raise InputError("has times in a column where the fit had numbers", argument=self.argument)
        times = _to_numpy(column)
        counts = as_floats(times.astype(f"{times.dtype.char}8[{own_unit}]"), self.argument)
        return counts * (np.timedelta64(1, own_unit) / np.timedelta64(1, unit))  # type: ignore[call-overload]

    def _check_indicators(self, table: Any) -> Any:
        """Accept an array as encoded already, unless it holds levels in place of indicators."""
        array = as_floats(table, self.argument)
        is_indicator = np.repeat(
            [levels is not None for levels in self.levels],
            [len(levels) - 1 if levels else 1 for levels in self.levels],
        )
        if array.size % len(is_indicator) or np.any(
            np.abs(array.reshape(-1, len(is_indicator))[:, is_indicator] - 0.5) > 0.5
        ):
            problem = "had categorical columns in the fit, so it must be a data frame or their indicators"
            raise InputError(problem, argument=self.argument)
        return array


def _split_columns(table: Any) -> list[Any]:
    """Return the columns of a data frame. Any other table has one type, and counts as one column."""
    if hasattr(table, "iloc") and table.ndim == 2:
        return [table.iloc[:, index] for index in range(table.shape[1])]
    return [table]


def _to_numpy(column: Any) -> Any:
    if getattr(getattr(column, "dtype", None), "tz", None) is not None:
        column = getattr(column, "dt", column).tz_convert(None)
    try:
        return np.asanyarray(
            column if hasattr(column, "__array__") or isinstance(column, list | tuple) else ()
        )
    except ValueError:  # ragged input, which `as_floats` reports
        return np.zeros(0)


def _get_time_unit(column: Any) -> str | None:
    dtype = _to_numpy(column).dtype
    if dtype.kind not in "mM":
        return None
    unit = np.datetime_data(dtype)[0]
    return "D" if unit in ("Y", "M") else unit  # years and months have no fixed length


def _get_levels(column: Any) -> list[Any] | None:
    """Return the categories that occur in a categorical or text column of pandas."""
    if not hasattr(column, "iloc") or str(column.dtype) not in ("category", "str", "string"):
        return None
    return column.astype("category").cat.remove_unused_categories().cat.categories.tolist()
