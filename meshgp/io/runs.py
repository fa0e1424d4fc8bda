"""Tables of runs: choosing the input columns and the output column."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from meshgp.io.observations import read_noise_sd, read_values
from meshgp.io.source import INDICATOR_REMEDY, FileError, format_name_keyword
from meshgp.io.tables.rows import SkippedRowCounter
from meshgp.io.tables.table import Table
from meshgp.io.tables.text import looks_numeric
from meshgp.support.errors import InputError, notify
from meshgp.support.frames import NOISE_NAMES, normalise_name
from meshgp.support.types import Floats


@dataclass(frozen=True, eq=False)
class Frame:
    """Numbers (n, d) in named columns, which `fit` and `emulate` accept like a data frame."""

    columns: tuple[str, ...]
    values: Floats

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.values, dtype, copy=copy)

    def __getitem__(self, names: list[str]) -> "Frame":
        return Frame(tuple(names), self.values[:, [self.columns.index(name) for name in names]])


class Runs(NamedTuple):
    table: Table  # the rows that have a value
    output: str
    inputs: Frame
    y: Floats
    noise_sd: Floats | None
    covariates: Floats


def extract_runs(
    table: Table,
    new: Table | None = None,
    *,
    value: str | None = None,
    sd: str | None = None,
    inputs: Sequence[str] = (),
    covariates: Sequence[str] = (),
) -> Runs:
    """Return the runs in `table`. `new`, the table of prediction points, helps to identify the output."""
    reserved = [sd or table.find_column(*NOISE_NAMES) or "sd", *covariates]
    output = value or _choose_output(table, new, _list_numeric_columns(table, [*reserved, *inputs]))
    reserved.append(output)
    if shared := [name for name in inputs if normalise_name(name) in map(normalise_name, reserved)]:
        raise InputError(f"{shared[0]!r} is among the inputs, and is also the output, its sd or a covariate")
    names = tuple(inputs or choose_input_names(table, new, reserved))
    empty_rows = SkippedRowCounter("with no value")
    table = empty_rows.skip_rows(table, np.isnan(read_values(table, output)))
    if not len(table):
        raise FileError(f"{table.path}: no row has a value in the column {output!r}")
    empty_rows.report_count(table)
    points = Frame(names, table.matrix(names))
    return Runs(
        table, output, points, table.numbers(output), read_noise_sd(table, sd), table.matrix(covariates)
    )


def is_run_label(table: Table, name: str) -> bool:
    """Return whether a column such as 'run' or 'id' names the rows: it holds text or whole numbers."""
    pattern = r"#|unnamed:_0|(.*_)?id|(run|case|sample|row|index)(_?(id|no|number))?"
    return re.fullmatch(pattern, normalise_name(name)) is not None and all(
        cell.removesuffix(".0").isdigit() for cell in filter(looks_numeric, table.text(name))
    )


def choose_input_names(table: Table, new: Table | None, excluded: Collection[str]) -> list[str]:
    """Return the numeric columns other than labels and `excluded`. `new` must have them all."""
    names = _list_numeric_columns(table, excluded)
    if not names:
        raise table.make_column_error("of numbers to serve as an input")
    if new is not None and (absent := [name for name in names if name not in new]):
        shared = ",".join(name for name in names if name in new)
        alternative = f", or use the others with {format_name_keyword('inputs', shared)}" if shared else ""
        raise new.make_column_error(
            f"{', '.join(map(repr, absent))}, which {table.path} has", f"add them{alternative}"
        )
    for name in table.list_columns([*names, *excluded]):
        if not is_run_label(table, name):
            problem = f"{table.path}: the column {name!r} holds no numbers, so it is no input"
            notify(problem, remedy=f"to use it, {INDICATOR_REMEDY}")
    return names


def extract_inputs(table: Table, names: Sequence[str], input_count: int) -> Floats:
    """Return a model's inputs (n, input_count): by `names` or, if it has none, in the table's order."""
    names = names or _list_numeric_columns(table)
    if len(names) != input_count:
        raise FileError(
            f"{table.path} has {len(names)} columns of numbers, "
            f"but the model has {input_count} inputs with no names",
            remedy="give only those, in order",
        )
    return table.matrix(names)


def _list_numeric_columns(table: Table, excluded: Collection[str] = ()) -> list[str]:
    names = table.list_columns(excluded)
    return [name for name in names if table.has_numbers(name) and not is_run_label(table, name)]


def _choose_output(table: Table, new: Table | None, names: list[str]) -> str:
    """Return 'value'; else the only one of `names` that `new` lacks; else 'y', unless it is a coordinate."""
    if "value" in table:
        return "value"
    absent = [name for name in names if new is not None and name not in new]
    if len(absent) == 1:
        return absent[0]
    keys = list(map(normalise_name, names))
    is_coordinate = ("x", "y") in pairwise(keys[:-1]) and "y" not in map(normalise_name, absent)
    if "y" in keys and not is_coordinate:
        return names[keys.index("y")]
    raise table.make_column_error("that is clearly the output", "name it with {value=}")
