"""Gradients of piecewise linear fields."""

import numpy as np

from meshgp.domains.cell_tree import CellTree
from meshgp.domains.meshes.repair import RepairedMesh
from meshgp.domains.operators import build_row_matrix, build_selection, build_sparse, normalise_rows
from meshgp.domains.simplices import compute_hat_gradients
from meshgp.domains.sites import Sites
from meshgp.support.types import Floats, Indices, Mask, Sparse


class MeshGradient:
    """The gradient on each of s sound cells, as three `components` (s, size), and averages of it.

    A row of `vertex_averages` (size, s) is the mean of the vertex's sound cells by measure. In
    `cell_averages` (cells, s), a degenerate cell takes the mean of its corners' cells.
    """

    def __init__(
        self, mesh: RepairedMesh, points: Floats, cells: Indices, welds: Indices, used: Mask
    ) -> None:
        size = len(points)
        rows = np.flatnonzero(mesh.is_sound)
        gradients = np.stack(compute_hat_gradients(points[welds[cells[rows]]]), axis=1)
        self.components = [build_row_matrix(gradients[..., axis], cells[rows], size) for axis in range(3)]

        measures = np.bincount(mesh.rows, mesh.measures, len(cells))  # a repeated cell counts once
        columns = np.arange(len(rows))
        stars = build_sparse(measures[rows, None], welds[cells[rows]], columns[:, None], (size, len(rows)))[
            welds
        ]
        detached = np.flatnonzero(used & (stars.sum(axis=1) == 0))
        if len(detached):
            nearest = CellTree(points, cells[rows]).find_nearest(points[detached])[0]
            stars += build_sparse(1.0, detached, nearest, stars.shape)
        degenerate = np.flatnonzero(~mesh.is_sound)
        in_cells = build_sparse(1.0, degenerate[:, None], cells[degenerate], (len(cells), size)) @ stars
        in_cells += build_sparse(1.0, rows, columns, in_cells.shape)
        self.cell_averages = normalise_rows(in_cells)
        self.vertex_averages = normalise_rows(stars)

    def build_components(self, sites: Sites | None) -> list[Sparse]:
        """Return three matrices (q, size): the gradient at `sites`, or on every cell."""
        averages = self.cell_averages
        if sites is not None:
            vertices = np.where(sites.cells < 0, sites.corners[:, 0], -1)
            averages = build_selection(sites.cells, averages.shape[0]) @ averages
            averages += build_selection(vertices, self.vertex_averages.shape[0]) @ self.vertex_averages
        return [averages @ component for component in self.components]
