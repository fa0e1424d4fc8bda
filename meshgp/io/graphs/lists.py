"""Reading edge lists, which have no header."""

import ast
import re
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from meshgp.io.graphs.assembly import EdgeTable
from meshgp.io.graphs.measures import UNWEIGHTED, make_measure_error
from meshgp.io.source import FileError, open_text, read_text, report_parse_errors
from meshgp.io.tables.arrow import from_strings
from meshgp.io.tables.blocks import parse_block, split_lines
from meshgp.io.tables.read import add_decimal_marks
from meshgp.io.tables.table import Table
from meshgp.io.tables.text import SAMPLE_ROW_COUNT
from meshgp.support.errors import InputError
from meshgp.support.types import FilePath

_COMMENTS_AND_ATTRIBUTES = re.compile(r"(?m)^[ \t]*[#%].*|[,;\t]?\{.*|[ \t]#[ \t].*")


def read_first_rows(path: FilePath) -> tuple[list[list[str]], str]:
    """Return the cells of the first non-empty lines, and the first line's separator."""
    with report_parse_errors(path), open_text(path) as file:
        stripped = (_COMMENTS_AND_ATTRIBUTES.sub("", line).strip() for line in file)
        lines = list(islice(filter(None, stripped), SAMPLE_ROW_COUNT))
        separator = " "
        if lines and not re.fullmatch(
            r"[^\s,]+ +[^\s,]+ +\d*,\d+", lines[0]
        ):  # '0 1 0,5' has a decimal comma.
            separator = next((each for each in "\t;," if each in lines[0]), " ")
        rows = split_lines([line.removesuffix(separator) for line in lines], separator)
    return list(rows.values()), separator


def read_edge_list(path: FilePath, decimal: str | None) -> EdgeTable:
    """Read lines of 'u v', 'u v number' or, as networkx writes them, "u v {'name': number}"."""
    rows, separator = read_first_rows(path)
    with report_parse_errors(path):
        if not rows:
            raise InputError("the file holds no edges")
        if rows[0][0].startswith("(") and separator == ",":
            raise InputError("the labels are tuples, which contain commas", remedy="separate them with tabs")
        names = ("source", "target", *(f"column {index + 1}" for index in range(2, len(rows[0]))))
        text = read_text(path) + "\n"
        cells = _COMMENTS_AND_ATTRIBUTES.sub("", text) if any(each in text for each in "#%{") else text
        table, _ = parse_block(Table(str(path), names, decimal=decimal), cells, separator, 1)
        table = add_decimal_marks(table)
        if "{" in text:
            table = _add_attributes(table, text.split("\n"))
    is_directed = re.match(r"(?i)[#%] (directed|asym)\b", text)  # the first line in SNAP and KONECT
    return EdgeTable(table, ("source", "target"), np.ones(len(table), bool) if is_directed else None)


def name_third_column(table: Table, weight: str | None, length: str | None) -> tuple[str | None, str | None]:
    """Return the names of the weight and the length. An unnamed third column is the one given."""
    if table.names[2:] != ("column 3",) or weight == UNWEIGHTED:
        return weight, length
    if weight is None and length is None:
        raise make_measure_error("a third column", "weight", "length")
    return weight and "column 3", length and "column 3"


def _add_attributes(table: Table, lines: list[str]) -> Table:
    rows = [_parse_attributes(lines[line - 1], table.path, line) for line in table.lines.tolist()]
    keys = dict.fromkeys(key for row in rows for key in row)
    columns = (from_strings(str(row.get(key, "")) for row in rows) for key in keys)
    return replace(table, names=(*table.names, *map(str, keys)), columns=(*table.columns, *columns))


def _parse_attributes(line: str, path: str, line_number: int) -> dict[Any, Any]:
    text = "".join(line.partition("{")[1:])
    try:
        return dict(ast.literal_eval(re.sub(r"np\.\w+\(", "(", text))) if text else {}
    except (SyntaxError, TypeError, ValueError):
        raise FileError(f"{path}, line {line_number}: cannot read the attributes {text[:60]!r}") from None
