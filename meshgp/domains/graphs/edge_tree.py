"""Nearest points on a graph."""

import numpy as np

from meshgp.domains.cell_tree import CellTree
from meshgp.domains.graphs.polylines import Polylines
from meshgp.support.types import Floats, Indices


class EdgeTree:
    """Searches the segments of `edges`, and the nodes that they miss as segments of zero length.

    `points` (size, 3) are the Cartesian positions of the nodes.
    """

    def __init__(self, points: Floats, edges: Indices, polylines: Polylines | None) -> None:
        nodes = np.delete(np.arange(len(points)), edges.ravel())
        self._ends = segments = np.vstack([edges, np.column_stack([nodes, nodes])])
        self._edge_count = len(edges)
        self._rows = np.arange(len(segments))
        self._fractions: Floats = np.broadcast_to([0.0, 1.0], segments.shape)
        if polylines:
            curved = polylines.segments
            self._rows = np.append(polylines.edge_of_point[curved[:, 0]], self._rows[len(edges) :])
            self._fractions = np.vstack([polylines.fractions[curved], self._fractions[len(edges) :]])
            segments = np.vstack([len(points) + curved, segments[len(edges) :]])
            points = np.vstack([points, polylines.cartesian])
        self.segments = CellTree(points, segments)

    def find_nearest(self, queries: Floats, limit: float) -> tuple[Indices, Floats, Indices, Floats]:
        """Return the nodes (q, 2), their weights (q, 2), the edge or -1 (q,), and the distance (q,)."""
        segments, weights, distance = self.segments.find_nearest(queries, limit)
        fractions = np.vecdot(weights, self._fractions[segments]).clip(0, 1)
        rows = self._rows[segments]
        edges = np.where(rows < self._edge_count, rows, -1)
        return self._ends[rows], np.column_stack([1 - fractions, fractions]), edges, distance
