"""Exact nearest points on segments, triangles and tetrahedra, through a bounding volume hierarchy."""

import numpy as np

from meshgp.linalg.threads import map_parallel
from meshgp.support.progress import report_stage
from meshgp.support.types import Floats, Indices


class CellTree:
    """A balanced binary tree over `cells` (m, k) of `points` (n, 3), with up to 4 cells in a leaf.

    Node i has the children 2i and 2i + 1, and the bounding box `boxes[i]` (2, 3). The root is node 1.
    """

    def __init__(self, points: Floats, cells: Indices) -> None:
        depth = ((len(cells) - 1) // 4).bit_length()
        self.order = _partition_cells(points[cells].mean(axis=1), depth)
        self.points = np.array(points, order="C")
        self.cells = cells[self.order].astype(np.int64, order="C")
        corners = self.points[self.cells.reshape(2**depth, -1).T]
        self.boxes = np.zeros((2 ** (depth + 1), 2, 3))
        self.boxes[2**depth :] = np.stack([corners.min(axis=0), corners.max(axis=0)], axis=1)
        for count in 2 ** np.arange(depth)[::-1]:
            left, right = self.boxes[2 * count : 4 * count].reshape(count, 2, 2, 3).swapaxes(0, 1)
            self.boxes[count : 2 * count, 0] = np.minimum(left[:, 0], right[:, 0])
            self.boxes[count : 2 * count, 1] = np.maximum(left[:, 1], right[:, 1])
        self.box = self.boxes[1]

    def find_nearest(self, queries: Floats, limit: float = np.inf) -> tuple[Indices, Floats, Floats]:
        """Return the nearest cell (q,), barycentric weights (q, k) and distance (q,): inf beyond `limit`."""
        from meshgp.domains.cell_search import search_tree

        bound = np.nextafter(limit * limit * (1 + 1e-12), np.inf)
        order = self._sort_by_voxel(queries)
        cells = np.empty(len(queries), np.int64)
        results = np.empty((len(queries), 5))

        def search_block(rows: Indices) -> None:
            block = np.ascontiguousarray(queries[rows])
            cells[rows], results[rows] = search_tree(self.points, self.cells, self.boxes, block, bound)
            advance(len(rows))

        with report_stage("Locating points", len(queries), "point") as advance:
            map_parallel(search_block, np.array_split(order, 1 + len(queries) // 2**12))
        return self.order[cells], results[:, 1 : 1 + self.cells.shape[1]], np.sqrt(results[:, 0])

    def _sort_by_voxel(self, queries: Floats) -> Indices:
        """Return an order in which consecutive searches reuse the CPU cache. 16-bit keys sort by radix."""
        low, high = self.box
        voxels = (queries.clip(low, high) - low) * (31 / np.where(high > low, high - low, 1))
        return np.argsort(voxels.astype(np.uint16) @ 32 ** np.arange(3, dtype=np.uint16), kind="stable")


def _partition_cells(centres: Floats, depth: int) -> Indices:
    """Return an order that halves each node along its longest axis. Some cells repeat to fill the leaves."""
    slot_count = -(-len(centres) // 2**depth) * 2**depth
    order = np.arange(slot_count) * len(centres) // slot_count
    axes = np.ascontiguousarray(centres.T)
    for level in range(depth):
        nodes = order.reshape(2**level, -1)
        coordinates = axes.take(nodes, axis=1)
        longest = coordinates[np.ptp(coordinates, axis=2).argmax(axis=0), np.arange(len(nodes))]
        order = np.take_along_axis(nodes, np.argpartition(longest, nodes.shape[1] // 2), axis=1).ravel()
    return order
