"""Reading a table whole or in chunks, from delimited text, a workbook or Parquet."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from meshgp.io.source import FileError, get_suffix, report_parse_errors
from meshgp.io.tables.delimited import read_delimited_blocks
from meshgp.io.tables.numbers import DECIMAL_REMEDY, find_decimal_marks
from meshgp.io.tables.parquet import read_parquet_blocks
from meshgp.io.tables.rows import SkippedRowCounter, check_totals_row, find_repeated_headers, has_units_row
from meshgp.io.tables.table import Table
from meshgp.io.tables.text import SAMPLE_ROW_COUNT
from meshgp.io.tables.workbook import read_workbook_blocks
from meshgp.support.checks import as_choice, as_count
from meshgp.support.errors import InputError, notify
from meshgp.support.types import FilePath


def read_table(
    path: FilePath,
    *,
    decimal: str | None = None,
    expected: Collection[str] = (),
    labels: Collection[str] = (),
) -> Table:
    """Return the whole table.

    decimal: the decimal mark, '.' or ',', needed only if the file is ambiguous.
    expected: likely column names, which distinguish the header from notes above it.
    labels: the names of columns whose cells are labels, and so are never units.
    """
    blocks = _read_blocks(Table(str(path), decimal=decimal, label_names=labels), expected)
    return _concatenate_blocks(list(blocks))


def iter_tables(
    path: FilePath, rows: int = 1_000_000, *, decimal: str | None = None, expected: Collection[str] = ()
) -> Iterator[Table]:
    """Yield `read_table` in chunks of `rows` rows. Text and Parquet files need memory for one chunk only."""
    rows = as_count(rows, "rows")
    pending: list[Table] = []
    assumed_point = False
    for block in _read_blocks(Table(str(path), decimal=decimal), expected):
        if assumed_point and "," in block.decimal_marks:
            problem = f"the first decimal comma comes after {block.format_lines([0])}, too late for a stream"
            raise FileError(problem, location=path, remedy=DECIMAL_REMEDY)
        while len(block) >= (needed_count := rows - sum(map(len, pending))):
            chunk = _concatenate_blocks([*pending, block.select_rows(slice(needed_count))])
            pending = []
            assumed_point = "," not in block.decimal_marks
            yield chunk
            block = block.select_rows(slice(needed_count, None))
        pending.append(block)
    if any(map(len, pending)):
        yield _concatenate_blocks(pending)


def add_decimal_marks(block: Table, known_marks: frozenset[str] = frozenset()) -> Table:
    """Record the marks that the block's first rows prove, and a decimal comma in any of its rows."""
    if block.decimal or "," in known_marks:
        return replace(block, decimal_marks=known_marks)
    if not known_marks:
        known_marks = find_decimal_marks(
            pa.concat_arrays([each[:SAMPLE_ROW_COUNT] for each in block.columns])
        )
    for column in block.columns:
        if "," not in known_marks and ord(",") in np.frombuffer(column.buffers()[2], np.uint8):
            known_marks |= find_decimal_marks(column, ",")
    return replace(block, decimal_marks=known_marks)


def _concatenate_blocks(blocks: list[Table]) -> Table:
    """Numeric types are promoted, since they can differ between the part files of a Parquet directory."""
    if len(blocks) == 1:
        return blocks[0]
    names = [str(index) for index in range(len(blocks[0].names))]
    with report_parse_errors(blocks[0].path):
        parts = [pa.Table.from_arrays(list(block.columns), names) for block in blocks]
        joined = pa.concat_tables(parts, promote_options="permissive")
    columns = tuple(column.combine_chunks() for column in joined.columns)
    return replace(blocks[-1], columns=columns, lines=np.concatenate([block.lines for block in blocks]))


def _read_blocks(template: Table, expected: Collection[str]) -> Iterator[Table]:
    if template.decimal is not None:
        as_choice(template.decimal, "decimal", (".", ","))
    with report_parse_errors(template.path):
        match get_suffix(template.path):
            case ".parquet" | ".pq":
                blocks = read_parquet_blocks(template)
            case ".xlsx" | ".xlsm":
                blocks = _keep_data_rows(read_workbook_blocks(template, expected))
            case ".xls" | ".ods":
                raise InputError("this workbook format is not supported", remedy="save it as .xlsx or .csv")
            case _:
                blocks = _keep_data_rows(read_delimited_blocks(template, expected))
        row_count = 0
        for block in blocks:
            row_count += len(block)
            yield block
        if not row_count:
            raise InputError("the table has no rows")


def _keep_data_rows(blocks: Iterator[Table]) -> Iterator[Table]:
    """Skip a units row and repeated headers, refuse a totals row, and record the decimal marks."""
    repeated_headers = SkippedRowCounter("equal to the header")
    previous = None
    block_count = 0
    for block in filter(len, blocks):
        if previous is None and has_units_row(block):
            units = [column[0].as_py().strip() for column in block.columns]
            notify(f"{block.path}: skipped {block.format_lines([0])}, which holds the units {units}")
            block = block.select_rows(slice(1, None))
        block = repeated_headers.skip_rows(block, find_repeated_headers(block))
        previous = add_decimal_marks(block, frozenset() if previous is None else previous.decimal_marks)
        block_count += 1
        yield previous
    if previous:
        check_totals_row(previous, is_whole_file=block_count == 1)
        repeated_headers.report_count(previous)
