"""Node tables: the order, coordinates and arrays of a graph's nodes."""

import re
from typing import Any, NamedTuple

import numpy as np

from meshgp.io.source import FileError
from meshgp.io.tables.read import read_table
from meshgp.io.tables.table import Table
from meshgp.support.errors import InputError, notify
from meshgp.support.types import FilePath

AXIS_NAMES = [("x", "y", "z"), ("x", "y"), ("lon", "lat"), ("longitude", "latitude")]


class NodeTable(NamedTuple):
    path: str
    labels: list[str]
    options: dict[str, Any]  # the arguments of `Graph.from_edges` that describe the nodes

    def check_contains(self, labels: list[str]) -> None:
        """Refuse the table if it lacks one of the `labels` that the graph file declares."""
        typed = convert_labels(self.labels, labels)
        listed = set(map(typed.get, self.labels))
        if absent := [label for label in labels if typed[label] not in listed]:
            raise InputError(f"{self.path} lacks {len(absent):,} of its nodes, such as {absent[0]!r}")


def read_node_table(path: FilePath, decimal: str | None) -> NodeTable:
    label_names = ("node", "id", "node_id", "osmid", "label", "name", "vertex")
    table = read_table(
        path, decimal=decimal, expected=(*label_names, "x", "y", "lon", "lat"), labels=label_names
    )
    name = table.find_column(*label_names)
    if name is None:
        raise table.make_column_error("'node' or 'id'")
    axes = next((axes for axes in AXIS_NAMES if all(axis in table for axis in axes)), ())
    point_data = table.read_numeric_columns([name, *axes])
    for column in table.list_columns([*label_names, *axes, *point_data]):
        try:
            if table.has_numbers(column):
                table.numbers(column)
        except FileError as error:
            notify(
                f"{error.location}: {error.problem}, so the column is not in point_data", remedy=error.remedy
            )
    return build_node_table(table, name, axes, point_data)


def build_node_table(
    table: Table, name: str, axes: tuple[str, ...], point_data: dict[str, Any], is_geographic: bool = False
) -> NodeTable:
    """Return the nodes with labels in the column `name` and coordinates in the columns `axes`."""
    labels = read_labels(table, name)
    table.check_unique(name, labels, "list each node once")
    options: dict[str, Any] = {"point_data": point_data}
    if axes:
        options["coordinates"] = np.column_stack([table.read_finite(axis) for axis in axes])
        options["geographic"] = is_geographic or axes[0] != "x"
    if options.get("geographic"):
        for axis, limit, values in zip(axes, (360, 90), options["coordinates"].T, strict=False):
            remedy = "give longitude and latitude in degrees, in that order"
            table.check_cells(axis, np.abs(values) > limit, f"is not between -{limit} and {limit}", remedy)
    return NodeTable(table.path, labels, options)


def read_labels(table: Table, name: str) -> list[str]:
    labels = table.text(name)
    table.check_cells(name, labels == "", "is not the label of a node")
    return labels.tolist()


def convert_labels(declared: list[str], used: list[str]) -> dict[str, Any]:
    """Map each text to an integer if all are written as integers, and otherwise to itself.

    '7.0' counts as 7, unless both are among the `declared` nodes. '007' does not.
    """
    texts = dict.fromkeys([*declared, *used])
    is_integer = all(map(re.compile(r"(0|-?[1-9]\d{0,30})(\.0)?").fullmatch, texts))
    if is_integer and len({text.removesuffix(".0") for text in declared}) == len(declared):
        return {text: int(text.removesuffix(".0")) for text in texts}
    return {text: text for text in texts}
