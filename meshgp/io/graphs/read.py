"""Reading a graph from GraphML, MatrixMarket, an edge list or an edge table."""

from meshgp.domains import Graph
from meshgp.io.graphs.assembly import build_graph
from meshgp.io.graphs.edges import is_edge_list, read_edge_table
from meshgp.io.graphs.graphml import read_graphml
from meshgp.io.graphs.lists import name_third_column, read_edge_list
from meshgp.io.graphs.matrix import read_matrix_market
from meshgp.io.graphs.nodes import read_node_table
from meshgp.io.source import attach_path, get_suffix
from meshgp.io.suffixes import GRAPH_SUFFIXES, TABLE_SUFFIXES
from meshgp.support.errors import InputError
from meshgp.support.types import FilePath


def read_graph(
    path: FilePath,
    weight: str | None = None,
    length: str | None = None,
    *,
    nodes: FilePath | None = None,
    source: str | None = None,
    target: str | None = None,
    decimal: str | None = None,
    boundary: str = "open",
) -> Graph:
    """Return the graph with the file's labels, and its edges in the file's order.

    weight, length: the name of the edges' column or attribute. `weight="none"` gives every edge weight 1.
    nodes: the path of a table of nodes with their coordinates.
    source, target: the names of an edge table's label columns.
    boundary: the condition at dead ends, as in `Graph.from_edges`.
    """
    suffix = get_suffix(path)
    with attach_path(path):
        if suffix not in GRAPH_SUFFIXES + TABLE_SUFFIXES:
            remedy = f"use one of {', '.join(GRAPH_SUFFIXES + TABLE_SUFFIXES)}"
            raise InputError("the suffix is not that of a graph file", remedy=remedy)
        node_table = None if nodes is None else read_node_table(nodes, decimal)
        if suffix == ".mtx":
            return read_matrix_market(path, node_table, weight, length, boundary)
        if suffix == ".graphml":
            edges, declared_nodes = read_graphml(path)
            if node_table:
                node_table.check_contains(declared_nodes.labels)
            node_table = node_table or declared_nodes
        elif is_edge_list(path, source, target):
            edges = read_edge_list(path, decimal)
            weight, length = name_third_column(edges.table, weight, length)
        else:
            edges = read_edge_table(path, source, target, decimal)
        return build_graph(edges, node_table, weight, length, boundary)
