"""Rows that are not data: blank rows, repeated headers, units and totals, and rows that a reader skips."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from meshgp.io.source import FileError
from meshgp.io.tables.arrow import from_strings, to_numpy
from meshgp.io.tables.numbers import MISSING_PATTERN, match_cells
from meshgp.io.tables.table import Table
from meshgp.io.tables.text import SAMPLE_ROW_COUNT, looks_numeric
from meshgp.support.errors import notify
from meshgp.support.types import Mask


@dataclass
class SkippedRowCounter:
    """Counts the rows that are skipped for one `reason` in all chunks of a table, for one notice."""

    reason: str
    count: int = 0
    first_line: str = ""

    def skip_rows(self, table: Table, is_skipped: Mask) -> Table:
        if is_skipped.any():
            self.count += int(is_skipped.sum())
            self.first_line = self.first_line or table.format_lines([is_skipped.argmax()])
        return table.select_rows(~is_skipped)

    def report_count(self, table: Table) -> None:
        if self.count:
            rows = "1 row" if self.count == 1 else f"{self.count:,} rows"
            notify(f"{table.path}: skipped {rows} {self.reason}, the first on {self.first_line}")


def match_rows(table: Table, cells: Sequence[str]) -> Mask:
    """Match the rows that equal `cells`, without padding. Letter case counts only in single letters."""
    is_match = np.ones(len(table), bool)
    for column, cell in zip(table.columns, cells, strict=False):
        if is_match.any():
            column = pc.ascii_trim_whitespace(column)
            if len(cell) > 1:
                column = pc.ascii_lower(column)
                cell = cell.encode().lower().decode()
            is_match &= to_numpy(pc.equal(column, from_strings([cell])[0]))
    return is_match


def find_repeated_headers(table: Table) -> Mask:
    """Match the copies of the header in concatenated files. Refuse them if they could be data."""
    is_header = match_rows(table, table.names)
    if is_header.any():
        names = from_strings(table.list_columns())
        if any(pc.any(pc.is_in(each, names)).as_py() for each in table.select_rows(~is_header).columns):
            raise FileError(
                "the row repeats the header, but other rows have a column name as a label",
                location=f"{table.path}, {table.format_lines(is_header)}",
                remedy="delete the row, or rename the columns if it is data",
            )
    return is_header


def has_units_row(table: Table) -> bool:
    """Return whether the first row has units above columns of numbers, and no number or label."""
    below = table.select_rows(slice(1, SAMPLE_ROW_COUNT))
    for name, column, cells_below in zip(table.names, table.columns, below.columns, strict=True):
        cell = column[0].as_py().strip()
        if cell in ("", "-", "[-]", "(-)", "UTC"):
            continue
        is_unit = re.match(r"[(\[]?([^\W\d]|[%°‰℃]|1/)", cell) and not re.fullmatch(
            "(?i)true|false|inf", cell
        )
        if not is_unit or not name or table.is_label(name) or match_cells(column[:1], MISSING_PATTERN)[0]:
            return False
        is_number = match_cells(cells_below, r"^\s*[+\x{2212}-]?[.,]?\d")
        if not is_number.any() or not (is_number | match_cells(cells_below, MISSING_PATTERN)).all():
            return False
    return len(table.names) > 1 and any(map(below.has_numbers, below.names))


def check_totals_row(table: Table, is_whole_file: bool) -> None:
    """Refuse a last row of 'Total' and numbers. In a whole file, one number must be its column's sum."""
    label, *cells = (column[-1].as_py().strip() for column in table.columns)
    cells = list(filter(None, cells))
    if not re.fullmatch(r"(?i)(grand )?(totals?|sum):?", label) or not all(map(looks_numeric, cells)):
        return
    columns = table.read_numeric_columns().values()
    if not is_whole_file or any(np.isclose(np.nansum(each[:-1]), each[-1], rtol=0.01) for each in columns):
        raise FileError(
            f"the row {label!r} seems to hold the totals of the rows above",
            location=f"{table.path}, {table.format_lines([-1])}",
            remedy="delete it, or move it up if it is data",
        )
