"""A table, or one chunk of it, whose errors name the file, the line and the column."""

import re
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from meshgp.io.source import INDICATOR_REMEDY, FileError, attach_path
from meshgp.io.tables.arrow import cast_to_strings, from_numpy, to_numpy
from meshgp.io.tables.numbers import MISSING_PATTERN, match_cells, parse_numbers
from meshgp.io.tables.text import SAMPLE_ROW_COUNT, normalise_label
from meshgp.support.checks import make_read_only
from meshgp.support.errors import InputError, format_rows
from meshgp.support.frames import normalise_name
from meshgp.support.types import Floats, Indices, Mask


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Named columns of a file. `lines` has the file's line number of each row, counted from 1."""

    path: str
    names: tuple[str, ...] = ()
    columns: tuple[Any, ...] = ()  # Arrow arrays
    lines: Indices = field(default_factory=lambda: np.empty(0, np.int64))
    line_noun: str = "line"
    decimal: str | None = None  # the user's decimal mark
    decimal_marks: frozenset[str] = frozenset()  # the marks that cells of the file prove
    label_names: Collection[str] = ()  # columns that the user declares as labels
    categorical_names: Collection[str] = ()  # columns that the file declares as text or categorical
    decode_text: Callable[[str], str] = normalise_label

    def __repr__(self) -> str:
        return f"Table(path={self.path!r}, names={self.names!r})"

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return normalise_name(name) in map(normalise_name, self.names)

    def find_column(self, *names: str) -> str | None:
        """Return the first of `names` that is a column's name."""
        return next((name for name in names if name in self), None)

    def list_columns(self, excluded: Collection[str] = ()) -> list[str]:
        """Return the names of the columns, without unnamed ones and `excluded`."""
        excluded_keys = {"", *map(normalise_name, excluded)}
        return [name for name in self.names if normalise_name(name) not in excluded_keys]

    def numbers(self, name: str) -> Floats:
        """Return a column as numbers, with NaN for missing values."""
        column = self.get_column(name)
        try:
            if pa.types.is_string(column.type):
                return make_read_only(parse_numbers(column, self.decimal, self.decimal_marks))
            numbers = column.cast(pa.float64(), safe=False)
        except InputError as error:
            raise self._make_cell_error(name, error.rows, error.problem, error.remedy) from None
        except pa.ArrowException:
            raise FileError(f"{self.path}, column {name!r}: {column.type} is not a numeric type") from None
        nan = from_numpy(np.full(1, np.nan))[0]
        return make_read_only(to_numpy(numbers.fill_null(nan) if numbers.null_count else numbers))

    def read_finite(self, name: str) -> Floats:
        """Return a column that must have a finite number in every row."""
        numbers = self.numbers(name)
        self.check_cells(name, ~np.isfinite(numbers), "is not a finite number")
        return numbers

    def text(self, name: str) -> NDArray[np.object_]:
        """Return a column as text without padding. '007' and 'NA' are unchanged."""
        encoded = pc.dictionary_encode(self._get_strings(name))
        codes = to_numpy(encoded.indices)
        is_undecodable = match_cells(encoded.dictionary, r"\x{fffd}")
        self.check_cells(name, is_undecodable[codes], "is not UTF-8 text", "save the file as 'CSV UTF-8'")
        values = np.array(encoded.dictionary.to_pylist(), object)
        is_encoded = match_cells(encoded.dictionary, r"^[ ']| $|[^ -~]")
        values[is_encoded] = list(map(self.decode_text, values[is_encoded]))
        return make_read_only(values[codes])

    def is_label(self, name: str) -> bool:
        """Return whether the user or the column's name declares that it holds labels."""
        key = normalise_name(name)
        is_declared = key in map(normalise_name, self.label_names)
        return is_declared or bool(re.fullmatch(r"(.*_)?id|node|label|name|source|target", key))

    def has_numbers(self, name: str, include_booleans: bool = True) -> bool:
        """Return whether any cell of a column resembles a number, even one that `numbers` refuses."""
        number = r"[+\x{2212}-]?[.,]?\d[\d.,'\pZ]*([ed][+-]?\d+)?(%| \pL{1,4})?"
        pattern = f"{number}|true|false" if include_booleans else number
        with suppress(FileError):  # a list or binary column
            return bool(match_cells(self._get_strings(name), rf"(?i)^\s*({pattern})\s*$").any())
        return False

    def read_numeric_columns(self, excluded: Collection[str] = ()) -> dict[str, Floats]:
        """Return the columns that hold only numbers, without categorical ones and `excluded`."""
        columns = {}
        for name in self.list_columns([*excluded, *self.categorical_names]):
            with suppress(FileError):
                columns[name] = self.numbers(name)
        return {name: numbers for name, numbers in columns.items() if not np.isnan(numbers).all()}

    def matrix(self, names: Collection[str]) -> Floats:
        """Return the inputs or covariates `names`, (row_count, len(names)). None may be categorical."""
        head = self.select_rows(slice(SAMPLE_ROW_COUNT))
        for name in names:
            has_words = not match_cells(head._get_strings(name), MISSING_PATTERN).all()
            is_declared = normalise_name(name) in map(normalise_name, self.categorical_names)
            if is_declared or (has_words and not head.has_numbers(name)):
                problem = f"the column {name!r} is text or categorical, and cannot be fitted as a number"
                raise FileError(problem, location=self.path, remedy=INDICATOR_REMEDY)
        return make_read_only(np.column_stack([np.empty((len(self), 0)), *map(self.read_finite, names)]))

    def get_output_columns(self) -> dict[str, Any]:
        """Return the named columns for output: as numbers, unless that could change a label (007, NA)."""
        columns = {}
        for name, numbers in self.read_numeric_columns().items():
            cells = self._get_strings(name)
            is_integer = match_cells(cells, r"^\s*(0|-?[1-9]\d{0,14})?\s*$").all()
            is_label = self.is_label(name) or match_cells(cells, r"^\s*(0\d|\d{16,}\s*$)").any()
            if is_integer or (not is_label and match_cells(cells, r"[.,]\d").any()):
                columns[name] = numbers
        return {name: columns[name] if name in columns else self.text(name) for name in self.list_columns()}

    def select_rows(self, rows: Mask | slice) -> "Table":
        if isinstance(rows, slice):
            return replace(self, columns=tuple(each[rows] for each in self.columns), lines=self.lines[rows])
        if rows.all():
            return self
        mask = from_numpy(rows)
        columns = tuple(column.filter(mask) for column in self.columns)
        return replace(self, columns=columns, lines=self.lines[rows])

    def format_lines(self, rows: Any) -> str:
        """Return the file's lines of `rows`, such as 'lines 3, 7'."""
        return format_rows(self.lines[rows], self.line_noun)

    def check_cells(
        self, name: str, is_invalid: Mask, problem: str, remedy: str = "correct it, or drop the row"
    ) -> None:
        """Raise a `FileError` that quotes the first cell of the column `name` with `is_invalid`."""
        if is_invalid.any():
            raise self._make_cell_error(name, np.flatnonzero(is_invalid), problem, remedy)

    def check_unique(self, name: str, values: Sequence[Hashable], remedy: str) -> None:
        """Refuse the cells of the column `name` whose entry in `values` equals an earlier one."""
        first_rows: dict[Hashable, int] = {}
        is_repeated = np.array([first_rows.setdefault(value, row) != row for row, value in enumerate(values)])
        self.check_cells(name, is_repeated, "occurs in an earlier row too", remedy)

    @contextmanager
    def report_lines(self) -> Iterator[None]:
        """Make an `InputError` from the block name the file, and its `rows` the lines of this table."""
        with attach_path(self.path):
            try:
                yield
            except InputError as error:
                if error.rows is not None:
                    error.problem = error.problem.replace("{rows}", self.format_lines(error.rows))
                    error.rows = None
                raise

    def make_column_error(self, description: str, remedy: str | None = None) -> FileError:
        """Return the error for an absent column."""
        shown = ", ".join(map(repr, self.names[:20])) + (", ..." if len(self.names) > 20 else "")
        return FileError(f"{self.path} has no column {description}; its columns are {shown}", remedy=remedy)

    def get_column(self, name: str) -> Any:
        """Return the Arrow array with this exact name or, failing that, this normalised name."""
        key = normalise_name(name)
        indices = [index for index, each in enumerate(self.names) if each == name]
        indices = indices or [index for index, each in enumerate(self.names) if normalise_name(each) == key]
        if not indices:
            raise self.make_column_error(repr(name))
        if len(indices) > 1:
            raise FileError(f"{self.path} has {len(indices)} columns named {name!r}", remedy="rename them")
        return self.columns[indices[0]]

    def _get_strings(self, name: str) -> Any:
        column = self.get_column(name)
        try:
            return cast_to_strings(column)
        except pa.ArrowException:
            raise FileError(f"{self.path}, column {name!r}: {column.type} is not a text type") from None

    def _make_cell_error(self, name: str, rows: Indices, problem: str, remedy: str | None) -> FileError:
        value = self.get_column(name)[int(rows[0])].as_py()
        cell = "" if value is None else str(value)
        other_lines = f" (also {self.format_lines(rows[1:])})" if len(rows) > 1 else ""
        return FileError(
            f"{repr(cell[:60]) if cell else 'an empty cell'} {problem}{other_lines}",
            location=f"{self.path}, {self.format_lines(rows[:1])}, column {name!r}",
            remedy=remedy,
        )
