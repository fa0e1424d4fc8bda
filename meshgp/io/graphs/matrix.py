"""Reading an adjacency matrix in MatrixMarket format."""

import io
from typing import Any

import numpy as np
from scipy import sparse

from meshgp.domains import Graph
from meshgp.io.graphs.measures import UNWEIGHTED, choose_measure
from meshgp.io.graphs.nodes import NodeTable
from meshgp.io.source import read_text, report_parse_errors
from meshgp.support.errors import InputError
from meshgp.support.memory import check_memory
from meshgp.support.types import FilePath, Sparse


def read_matrix_market(
    path: FilePath, nodes: NodeTable | None, weight: str | None, length: str | None, boundary: str
) -> Graph:
    """Entries are weights unless `length` is given."""
    choose_measure((), weight, length)
    with report_parse_errors(path):
        matrix = _read_matrix(path)
    graph = Graph((matrix.tocsr() != 0).astype(float) if weight == UNWEIGHTED else matrix)
    if length is None and nodes is None:
        return graph
    options: dict[str, Any] = {"labels": range(graph.size), "lengths" if length else "weights": graph.weights}
    if nodes:
        nodes.check_contains(list(map(str, range(graph.size))))
        labels = [int(float(text)) if text.removesuffix(".0").isdecimal() else text for text in nodes.labels]
        options |= nodes.options | {"labels": labels}
    return Graph.from_edges(graph.edges[:, 0], graph.edges[:, 1], boundary=boundary, **options)


def _read_matrix(path: FilePath) -> Sparse:
    from scipy.io import mminfo, mmread

    # SciPy's parser can crash on a NUL, or if the last line has no newline.
    data = (read_text(path).replace("\0", "?") + "\n").encode("ascii", "replace")
    row_count, column_count, entry_count, layout, *_ = mminfo(io.BytesIO(data))
    if row_count != column_count:
        raise InputError(f"an adjacency matrix is square, but this one is {row_count:,} by {column_count:,}")
    if not 0 < (row_count**2 // 2 if layout == "array" else entry_count) <= len(data):
        raise InputError(f"the header declares {entry_count:,} entries; the file is cut off, or has no edges")
    # A node takes about 40 words: its label, a dictionary entry, and the arrays over nodes.
    check_memory(40 * row_count, f"a graph of {row_count:,} nodes", "check the file's header")
    matrix = sparse.coo_array(mmread(io.BytesIO(data), spmatrix=False))
    if (is_invalid := ~np.isfinite(matrix.data) | (matrix.data.real < 0)).any():
        first = is_invalid.argmax()
        raise InputError(
            f"the entry '{matrix.row[first] + 1} {matrix.col[first] + 1}' is negative or not finite"
        )
    return matrix
