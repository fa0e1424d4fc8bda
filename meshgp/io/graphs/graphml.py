"""Reading GraphML as an edge table and a node table, in the file's order and with its line numbers."""

from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np

from meshgp.domains.graphs.crs import is_geographic_crs
from meshgp.io.graphs.assembly import EdgeTable
from meshgp.io.graphs.nodes import AXIS_NAMES, NodeTable, build_node_table
from meshgp.io.source import open_file, report_parse_errors
from meshgp.io.tables.arrow import from_strings
from meshgp.io.tables.table import Table
from meshgp.support.errors import InputError
from meshgp.support.types import FilePath


def read_graphml(path: FilePath) -> tuple[EdgeTable, NodeTable]:
    """Nested graphs are flattened. Attributes are typed by their text, since OSMnx declares no numbers."""
    with report_parse_errors(path):
        root = _parse_xml(path)
        if len(graphs := root.findall("graph")) != 1:
            raise InputError(f"the file holds {len(graphs)} graphs", remedy="save each in its own file")
        if (hyperedge := next(root.iter("hyperedge"), None)) is not None:
            raise InputError(f"line {hyperedge.get('line')} has a hyperedge, but an edge must join two nodes")
        nodes = _build_table(path, root, "node", ["id"])
        edges = _build_table(path, root, "edge", ["source", "target"])
        if not len(nodes):
            raise InputError("the file holds no nodes")
        graph_data = _build_table(path, root, "graph", [])
    directed_graphs = [graph for graph in root.iter("graph") if graph.get("edgedefault") == "directed"]
    defaults = {edge: "true" for graph in directed_graphs for edge in graph.findall("edge")}
    is_directed = [edge.get("directed", defaults.get(edge)) in ("true", "1") for edge in root.iter("edge")]
    point_data = nodes.read_numeric_columns(["<id>"])
    complete_names = {name for name, values in point_data.items() if np.isfinite(values).all()}
    axes = next((axes for axes in AXIS_NAMES if complete_names.issuperset(axes)), ())
    is_geographic = bool(axes) and "crs" in graph_data and is_geographic_crs(graph_data.text("crs")[0])
    return (
        EdgeTable(edges, ("<source>", "<target>"), np.array(is_directed, bool)),
        build_node_table(nodes, "<id>", axes, point_data, is_geographic),
    )


def _parse_xml(path: FilePath) -> Element:
    """Return the tree with no namespaces in its tags, and each element's line in the attribute 'line'."""
    builder = TreeBuilder()
    parser = expat.ParserCreate()

    def start_element(tag: str, attributes: dict[str, Any]) -> None:
        attributes["line"] = parser.CurrentLineNumber
        builder.start(tag.rpartition(":")[2], attributes)

    parser.StartElementHandler = start_element
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    with open_file(path) as file:
        parser.ParseFile(file)
    return builder.close()


def _build_table(path: FilePath, root: Element, tag: str, attributes: list[str]) -> Table:
    """Return a row for each `tag` element, with the columns '<attribute>' and one for each key's name."""
    elements = list(root.iter(tag))
    columns = {f"<{name}>": [element.get(name, "") for element in elements] for name in attributes}
    names = {key.get("id"): key.get("attr.name") or key.attrib["id"] for key in root.findall("key")}
    for key in root.findall("key"):
        if key.get("for", "all") in (tag, "all") and (default := key.findtext("default")):
            columns[names[key.get("id")]] = [default] * len(elements)
    for row, element in enumerate(elements):
        for data in element.findall("data"):
            if (name := names[data.get("key")]) not in columns:
                columns[name] = [""] * len(elements)
            columns[name][row] = data.text or ""
    lines = np.array([element.get("line") for element in elements], np.int64)
    return Table(
        str(path), tuple(columns), tuple(map(from_strings, columns.values())), lines, decode_text=str
    )
