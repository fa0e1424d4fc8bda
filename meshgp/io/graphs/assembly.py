"""Building a graph from the edge table and the node table of any file format."""

import math
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from meshgp.domains import Graph
from meshgp.io.graphs.measures import choose_measure, is_measure
from meshgp.io.graphs.nodes import NodeTable, convert_labels, read_labels
from meshgp.io.tables.table import Table
from meshgp.support.errors import notify
from meshgp.support.types import Floats, Mask


class EdgeTable(NamedTuple):
    table: Table
    endpoint_names: tuple[str, str]
    is_directed: Mask | None = None  # for each row; None if the file does not say


def build_graph(
    edges: EdgeTable, nodes: NodeTable | None, weight: str | None, length: str | None, boundary: str
) -> Graph:
    """Return the graph whose `edges` have the order and the orientation of the table's rows."""
    table = edges.table
    source_texts, target_texts = (read_labels(table, name) for name in edges.endpoint_names)
    labels = convert_labels(nodes.labels if nodes else [], source_texts + target_texts)
    sources = list(map(labels.get, source_texts))
    targets = list(map(labels.get, target_texts))
    options: dict[str, Any] = {"cell_data": table.read_numeric_columns(edges.endpoint_names)}
    if nodes:
        options |= nodes.options | {"labels": list(map(labels.get, nodes.labels))}
        listed = set(options["labels"])
        for name, column in zip(edges.endpoint_names, (sources, targets), strict=True):
            is_listed = np.fromiter(map(listed.__contains__, column), bool)
            table.check_cells(name, ~is_listed, f"is not among the nodes of {nodes.path}")
    candidates = table.list_columns(["id", "key", *edges.endpoint_names]) if not (weight or length) else []
    numeric_names = [name for name in candidates if is_measure(name) or table.has_numbers(name, False)]
    weights, lengths = (_read_measure(table, name) for name in choose_measure(numeric_names, weight, length))
    if "geometry" in table and "coordinates" in options and lengths is not None:
        options["geometry"] = _read_geometry(table)
    if edges.is_directed is not None:
        _report_one_way_arcs(table, sources, targets, weights, edges.is_directed)
        _align_parallel_edges(table, sources, targets, lengths, edges.is_directed)
    with table.report_lines():
        return Graph.from_edges(sources, targets, weights, lengths, boundary=boundary, **options)


def _read_measure(table: Table, name: str | None) -> Floats | None:
    if name is None:
        return None
    values = table.read_finite(name)
    table.check_cells(name, values < 0, "is negative, which no weight or length can be")
    table.check_cells(name, values > 1e100, "is too large to compute with")
    return values


def _read_geometry(table: Table) -> Any:
    """Return each edge's WKT text, or its points (m, 2) from the WKB of GeoParquet."""
    column = table.get_column("geometry")
    if column.type not in (pa.binary(), pa.large_binary()):
        return table.text("geometry")
    values = column.to_pylist()
    is_invalid = np.array([bool(value) and not value.startswith(b"\1\2\0\0\0") for value in values])
    table.check_cells("geometry", is_invalid, "is not a 2-D, little-endian LINESTRING", "write it as WKT")
    return [np.frombuffer(value, "<f8", offset=9).reshape(-1, 2) if value else None for value in values]


def _report_one_way_arcs(
    table: Table, sources: list[Any], targets: list[Any], weights: Floats | None, is_directed: Mask
) -> None:
    """Report the directed rows that have no opposite arc of the same weight."""
    arcs = list(zip(sources, [1] * len(table) if weights is None else weights.tolist(), targets, strict=True))
    all_arcs = set(arcs)
    rows = [row for row in np.flatnonzero(is_directed).tolist() if arcs[row][::-1] not in all_arcs]
    if rows:
        notify(
            f"{table.path}: the graph is directed, but the model has no direction, "
            f"so the one-way arcs on {table.format_lines(rows)} became undirected edges"
        )


def _align_parallel_edges(
    table: Table, sources: list[Any], targets: list[Any], lengths: Floats | None, is_directed: Mask
) -> None:
    """Reverse, in place, each undirected edge that `Graph` would merge with an earlier opposite one."""
    earlier_rows: dict[tuple[Any, Any], list[int]] = {}
    reversed_rows = []
    for row in np.flatnonzero(~is_directed).tolist():
        opposite_rows = earlier_rows.get((targets[row], sources[row]), ())
        if sources[row] != targets[row] and any(
            lengths is None or math.isclose(lengths[row], lengths[each], rel_tol=1e-5)
            for each in opposite_rows
        ):
            sources[row], targets[row] = targets[row], sources[row]
            reversed_rows.append(row)
        earlier_rows.setdefault((sources[row], targets[row]), []).append(row)
    if reversed_rows and lengths is not None:
        notify(
            f"{table.path}: swapped the ends on {table.format_lines(reversed_rows)}, "
            "since an opposite edge of equal length would count as the same road"
        )
