"""Splitting a block of complete lines into the cells of a table."""

import csv
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from meshgp.io.source import FileError
from meshgp.io.tables.arrow import from_strings
from meshgp.io.tables.header import NumberedRows
from meshgp.io.tables.rows import match_rows
from meshgp.io.tables.table import Table
from meshgp.linalg.threads import get_cpu_count


def split_lines(lines: Iterable[str], separator: str, first_line: int = 1) -> NumberedRows:
    """Return the cells of each row. A quoted cell can span lines; a space separator is any whitespace."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = {}
    line = first_line
    for cells in reader:
        rows[line] = [cell.strip() for cell in cells]
        line = first_line + reader.line_num
    return rows


def parse_block(template: Table, text: str, separator: str, first_line: int) -> tuple[Table, int]:
    """Return the non-blank rows of `text`, which ends in a newline, and the number of the next line."""
    data = np.frombuffer(text.encode(), np.uint8)
    next_line = first_line + int(np.count_nonzero(data == ord("\n")))
    # Arrow reads a quotation mark after a space as text, and `_collapse_spaces` would alter quoted cells.
    if '"' not in text or (separator != " " and ' "' not in text):
        columns = _parse_with_arrow(_collapse_spaces(data) if separator == " " else data, separator, template)
        if columns and len(columns[0]) == next_line - first_line:
            table = replace(template, columns=columns, lines=np.arange(first_line, next_line))
            return table.select_rows(~match_rows(table, [""] * len(columns))), next_line
    lines = [line + "\n" for line in text.split("\n")[:-1]]
    rows = split_lines(lines, separator, first_line)
    for start, end in zip(rows, [*list(rows)[1:], next_line], strict=True):
        if end > start + 1 and "".join(lines[start - first_line : end - first_line]).count('"') % 2:
            raise FileError("a quotation mark is never closed", location=f"{template.path}, line {start}")
    return build_table(template, rows, allow_short_rows=separator != " "), next_line


def build_table(template: Table, rows: NumberedRows, allow_short_rows: bool = True) -> Table:
    """Return the table of the non-blank `rows`. Short rows are padded with empty cells."""
    width = len(template.names)
    rows = {line: cells for line, cells in rows.items() if any(cells)}
    for line, cells in rows.items():
        if any(cells[width:]) or (len(cells) < width and not allow_short_rows):
            raise FileError(
                f"{template.path}, {template.line_noun} {line} has {len(cells)} cells, "
                f"but the table has {width} columns",
                remedy="name every column, fill every cell, and quote cells that contain the separator",
            )
    columns = tuple(
        from_strings(cells[index] if index < len(cells) else "" for cells in rows.values())
        for index in range(width)
    )
    return replace(template, columns=columns, lines=np.array(list(rows), np.int64))


def _collapse_spaces(data: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return the bytes with one space between cells, and none at either end of a line."""
    newline, space, tab = b"\n \t"
    is_text = (data != space) & (data != tab) & (data != newline)
    data = data[is_text | (data == newline) | np.append(False, is_text[:-1])]
    data[data == tab] = space
    is_trailing = (data[:-1] == space) & (data[1:] == newline)
    return data[np.append(~is_trailing, True)] if is_trailing.any() else data


def _parse_with_arrow(data: NDArray[np.uint8], separator: str, template: Table) -> tuple[Any, ...]:
    """Return the string columns, or () unless every row has the width of `template`."""
    names = [str(index) for index in range(len(template.names))]
    # A buffer that Python owns aborts the process at exit if one of Arrow's threads releases it last.
    buffer = pa.allocate_buffer(len(data))
    np.frombuffer(buffer, np.uint8)[:] = data
    try:
        parsed = pyarrow.csv.read_csv(
            buffer,
            pyarrow.csv.ReadOptions(column_names=names, use_threads=get_cpu_count() > 1),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return ()
    return tuple(column.combine_chunks() for column in parsed.columns)
