"""Reading Excel workbooks with openpyxl."""

import warnings
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from meshgp.io.tables.blocks import build_table
from meshgp.io.tables.header import NumberedRows, count_matches, find_header
from meshgp.io.tables.table import Table
from meshgp.io.tables.text import SAMPLE_ROW_COUNT, normalise_label
from meshgp.support.errors import InputError, import_extra, notify


def read_workbook_blocks(template: Table, expected: Collection[str]) -> Iterator[Table]:
    """Yield the first visible sheet among those with the highest score."""
    sheets = _read_sheets(template.path)
    if not sheets:
        raise InputError("the workbook holds no table")
    heads = {title: dict(islice(rows.items(), SAMPLE_ROW_COUNT)) for title, rows in sheets.items()}
    title = max(heads, key=lambda each: _score_sheet(list(heads[each].values()), expected))
    if len(sheets) > 1:
        notify(f"{template.path} has {len(sheets)} sheets; read the sheet {title!r}")
    rows = sheets[title]
    template = replace(template, line_noun="row")
    header = find_header(template, heads[title], expected)
    padding = [""] * (max(map(len, rows.values())) - len(rows[header]))
    template = replace(template, names=tuple(map(normalise_label, rows[header] + padding)))
    yield build_table(template, {line: cells for line, cells in rows.items() if line > header})


def _score_sheet(rows: list[list[str]], expected: Collection[str]) -> tuple[int, bool]:
    """Return the most `expected` names in one row, and whether the sheet has two rows of two cells."""
    wide_row_count = sum(sum(map(bool, row)) > 1 for row in rows)
    return max(count_matches(row, expected) for row in rows), wide_row_count > 1


def _read_sheets(path: str) -> dict[str, NumberedRows]:
    openpyxl = import_extra("openpyxl", "xlsx", "An Excel workbook")
    sheets = {}
    with open(path, "rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which are unused
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # Some writers state wrong dimensions.
            rows = [list(map(_format_cell, row)) for row in sheet.iter_rows(values_only=True)]
            if sheet.sheet_state == "visible" and any(map(any, rows)):
                sheets[sheet.title] = dict(enumerate(rows, 1))
    return sheets


def _format_cell(value: Any) -> str:
    """Return the cell's text. The float 1.234 becomes '1.2340', whose point can only be a decimal mark."""
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        return text + "0" if text[-4:-3] == "." and "e" not in text else text
    return "" if value is None else str(value).strip()
