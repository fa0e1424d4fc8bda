"""Splitting cells of any type into segments, triangles or tetrahedra, with no new vertices."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from meshgp.domains.inputs import as_coordinates
from meshgp.domains.polygons import triangulate
from meshgp.io.meshes.cell_types import VTK8_LAGRANGE_HEXAHEDRON, CellType, build_type_error
from meshgp.io.meshes.raw import RawMesh
from meshgp.io.meshes.subdivision import subdivide_cells
from meshgp.support.errors import InputError, notify
from meshgp.support.types import Floats, Indices


def split_cells(mesh: RawMesh) -> tuple[Indices, Indices | slice]:
    """Return the simplices (k, d + 1) of the cells of highest dimension d, in order, and the cell of each."""
    cells = mesh.cells
    _check_cells(mesh)
    sizes = np.diff(cells.offsets)
    for cell_type, size in (CellType.TRIANGLE, 3), (CellType.POLYGON, 3), (CellType.TETRA, 4):
        if len(cells) and (cells.types == cell_type).all() and (sizes == size).all():
            return cells.connectivity.reshape(-1, size), slice(None)
    groups = []
    for cell_type in np.unique(cells.types[cells.types > CellType.POLY_VERTEX]).tolist():
        has_type = cells.types == cell_type
        for size in np.unique(sizes[has_type]):
            members = np.flatnonzero(has_type & (sizes == size))
            rows = sliding_window_view(cells.connectivity, size)[cells.offsets[members]]
            simplices, parents = _split_rows(cell_type, rows.astype(np.int64), mesh.vertices)
            groups.append((simplices, members[parents]))
    width = max((simplices.shape[1] for simplices, _ in groups), default=0)
    if width < 2:
        return np.empty((0, 1), int), slice(0)
    groups = [group for group in groups if group[0].shape[1] == width]
    simplices, parents = map(np.concatenate, zip(*groups, strict=True))
    order = np.argsort(parents, kind="stable")
    return simplices[order], parents[order]


def _check_cells(mesh: RawMesh) -> None:
    indices = mesh.cells.connectivity
    vertex_count = len(mesh.vertices)
    if 42 in mesh.cells.types:  # checked first, because a legacy file lists face sizes among the indices
        raise build_type_error("42 (polyhedron)")
    if len(indices) and (indices.min() < 0 or indices.max() >= vertex_count):
        position = np.argmax((indices < 0) | (indices >= vertex_count))
        cell = np.searchsorted(mesh.cells.offsets, position, side="right") - 1
        raise InputError(
            f"cell {cell} names vertex {indices[position]}, but the vertices are 0 to {vertex_count - 1}"
        )
    if (degrees := mesh.cell_data.get("HigherOrderDegrees")) is not None:
        degrees = degrees[np.isin(mesh.cells.types, [70, 72])]
        if (degrees[:, 0] != degrees[:, 1]).any():
            raise build_type_error("Lagrange, with unequal HigherOrderDegrees,")


def _split_rows(cell_type: int, rows: Indices, vertices: Floats) -> tuple[Indices, Indices]:
    """Return the simplices of `rows` (m, node_count), all of `cell_type`, and the row of each."""
    row_count, size = rows.shape
    if cell_type in (CellType.POLY_LINE, CellType.STRIP, CellType.POLYGON) and size < 3:
        return rows, np.arange(row_count)
    if cell_type in (CellType.POLY_LINE, CellType.STRIP):
        width = 3 if cell_type == CellType.STRIP else 2
        windows = sliding_window_view(np.arange(size), width).copy()
        if cell_type == CellType.STRIP:  # every second triangle of a strip is reversed
            windows[1::2] = windows[1::2, [1, 0, 2]]
        return rows[:, windows].reshape(-1, width), np.repeat(np.arange(row_count), len(windows))
    if cell_type == 72 and size >= 27 and _has_swapped_edges(rows, vertices):
        cell_type = VTK8_LAGRANGE_HEXAHEDRON
    if cell_type != CellType.POLYGON and (cell_type, size) != (CellType.QUAD, 4):
        return subdivide_cells(cell_type, rows)
    vertices = as_coordinates(vertices, "vertices")
    if size == 4 and _are_tetrahedra(rows, vertices):
        notify(f"{row_count:,} polygons are not planar and share triangles; they were read as tetrahedra")
        return rows, np.arange(row_count)
    return triangulate(rows.ravel(), np.arange(0, rows.size + 1, size), vertices)


def _has_swapped_edges(rows: Indices, vertices: Floats) -> bool:
    """Return whether Lagrange hexahedra list the nodes of edge 3-7 before those of edge 2-6.

    The file version does not decide it: VTK 9 and meshio write the new order under old version numbers too.
    """
    nodes_per_edge = round(np.cbrt(rows.shape[1])) - 2
    first, second, corner2, corner3 = vertices[
        rows.T[[8 + 10 * nodes_per_edge, 8 + 11 * nodes_per_edge, 2, 3]]
    ]
    return bool(np.mean(np.vecdot(first - second, corner2 - corner3) < 0) > 0.5)


def _are_tetrahedra(rows: Indices, vertices: Floats) -> bool:
    """Return whether most `rows` (m, 4) have volume and share three vertices with another row.

    The quadrilaterals of a surface share two. A vertex set's key is the sum of its vertices' random keys.
    """
    sample = vertices[rows[:: 1 + len(rows) // 1000]]
    edges = sample[:, 1:] - sample[:, :1]
    edge_products = np.linalg.norm(edges, axis=2).prod(axis=1)
    if vertices.shape[1] < 3 or np.mean(np.abs(np.linalg.det(edges)) > 1e-4 * edge_products) <= 0.5:
        return False
    vertex_keys = np.random.default_rng(0).integers(2**60, size=len(vertices))[rows]
    cell_keys, distinct = np.unique(vertex_keys.sum(axis=1), return_index=True)
    facet_keys = np.sort(cell_keys[:, None] - vertex_keys[distinct], axis=None)
    return bool(2 * np.sum(np.diff(facet_keys) == 0) >= len(distinct))
