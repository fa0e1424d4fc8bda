"""Reading edge tables, which have a header, and telling them from edge lists and point tables."""

import warnings

from meshgp.io.graphs.assembly import EdgeTable
from meshgp.io.graphs.lists import read_first_rows
from meshgp.io.source import get_suffix
from meshgp.io.suffixes import EDGE_LIST_SUFFIXES, TEXT_SUFFIXES
from meshgp.io.tables.header import count_matches
from meshgp.io.tables.read import iter_tables, read_table
from meshgp.io.tables.text import looks_numeric
from meshgp.support.errors import Notice
from meshgp.support.types import FilePath


def read_edge_table(path: FilePath, source: str | None, target: str | None, decimal: str | None) -> EdgeTable:
    pairs = _list_endpoint_names(source, target)
    table = read_table(path, decimal=decimal, expected=sum(pairs, ()), labels=sum(pairs, ()))
    pair = next((pair for pair in pairs if all(name in table for name in pair)), None)
    if pair is None:
        raise table.make_column_error(
            "{!r} and {!r}".format(*pairs[0]), "name the two with {source=} and {target=}"
        )
    if "type" in table and set(table.text("type")) <= {"Directed", "Undirected"}:  # Gephi's column
        return EdgeTable(table, pair, table.text("type") == "Directed")
    return EdgeTable(table, pair)


def is_edge_file(path: FilePath, source: str | None, target: str | None) -> bool:
    if source or target or is_edge_list(path, source, target):
        return True
    pairs = _list_endpoint_names(source, target)
    with warnings.catch_warnings(action="ignore", category=Notice):  # The caller reads the file again.
        table = next(iter_tables(path, 1, expected=sum(pairs, ("x", "y", "z"))))
    found = [pair for pair in pairs if all(name in table for name in pair)]
    return bool(found) and not (found == [("u", "v")] and "x" in table)  # There, u and v are a velocity.


def is_edge_list(path: FilePath, source: str | None, target: str | None) -> bool:
    """Return whether the file has no header. A CSV file has one, unless its first row is all numbers."""
    suffix = get_suffix(path)
    if suffix not in (*EDGE_LIST_SUFFIXES, *TEXT_SUFFIXES):
        return False
    rows, _ = read_first_rows(path)
    if suffix in (".csv", ".tsv"):
        return bool(rows) and len(rows[0]) > 1 and all(map(looks_numeric, rows[0]))
    has_number = [any(map(looks_numeric, row)) for row in rows]
    for index, row in enumerate(rows[: 1 if suffix in EDGE_LIST_SUFFIXES else 20]):
        has_names = any(count_matches(row, pair) == 2 for pair in _list_endpoint_names(source, target))
        # The row is an edge if its cells are labels elsewhere, or if it is 'u v' among other text labels.
        other_cells = {cell for other in rows if other != row for cell in other}
        is_edge = other_cells.intersection(row) or (
            row == ["u", "v"] and not all(map(looks_numeric, other_cells))
        )
        if has_names and not has_number[index] and not is_edge:
            return False
    return suffix in EDGE_LIST_SUFFIXES or not any(has_number) or has_number[0]


def _list_endpoint_names(source: str | None, target: str | None) -> list[tuple[str, str]]:
    defaults = [
        ("source", "target"),
        ("from", "to"),
        ("u", "v"),
        ("src", "dst"),
        ("node1", "node2"),
        ("from_node", "to_node"),
    ]
    return [(source or first, target or second) for first, second in defaults]
