"""Sparse matrices and index operations that all domains share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from meshgp.linalg.pencil import Pencil
from meshgp.support.types import Floats, Indices, Sparse


@dataclass(frozen=True, eq=False)
class Discretisation:
    """The operator on U unknowns, the domain's own `measure` (U,) of each, and the `readout` (size, U)."""

    pencil: Pencil
    measure: Floats
    readout: Sparse

    def state(self) -> dict[str, Any]:
        return {
            "stiffness": self.pencil.stiffness,
            "mass": self.pencil.mass,
            "measure": self.measure,
            "readout": self.readout,
        }


def build_sparse(values: Floats | float, rows: Indices, columns: Indices, shape: tuple[int, int]) -> Sparse:
    """Return the CSR matrix that sums `values` at (`rows`, `columns`). The three are broadcast together."""
    index_type = sparse.get_index_dtype(maxval=max(shape))
    arrays = np.broadcast_arrays(values, rows.astype(index_type), columns.astype(index_type))
    entries, *indices = (array.ravel() for array in arrays)
    return sparse.csr_array((entries, tuple(indices)), shape=shape)


def build_row_matrix(weights: Floats, columns: Indices, width: int) -> Sparse:
    """Return the CSR matrix (n, width) whose row i holds the nonzero `weights[i]` at `columns[i]`."""
    index_type = sparse.get_index_dtype(maxval=max(columns.size + 1, width))
    starts = np.arange(0, columns.size + 1, columns.shape[1], dtype=index_type)
    indices = columns.astype(index_type).ravel()
    matrix = sparse.csr_array((weights.flatten(), indices, starts), shape=(len(columns), width))
    matrix.eliminate_zeros()
    return matrix


def build_selection(columns: Indices, width: int) -> Sparse:
    """Return the matrix (n, width) that selects the entries `columns`. A negative one gives an empty row."""
    return build_row_matrix((columns[:, None] >= 0).astype(float), np.maximum(columns[:, None], 0), width)


def normalise_rows(weights: Sparse) -> Sparse:
    """Scale each nonempty row to sum to one."""
    totals = weights.sum(axis=1)
    return sparse.csr_array(sparse.diags_array(1 / np.where(totals > 0, totals, 1)) @ weights)


def build_laplacian(first: Indices, second: Indices, weights: Floats | float, size: int) -> Sparse:
    """Return D - W for undirected edges, in canonical form and with its whole diagonal stored."""
    arcs = build_sparse(np.where(first == second, 0.0, weights), first, second, (size, size))
    links = (arcs + arcs.T).tocoo()
    nodes = np.arange(size, dtype=links.row.dtype)
    values = np.concatenate([-links.data, np.bincount(links.row, links.data, size)], dtype=float)
    return build_sparse(values, np.append(links.row, nodes), np.append(links.col, nodes), (size, size))


def convert_to_laplacian(matrix: Sparse) -> Sparse:
    """Return a symmetric matrix with zero row sums in the form of `build_laplacian`, free of rounding."""
    links = sparse.triu(matrix, 1)
    return build_laplacian(links.row, links.col, -links.data, matrix.shape[0])


def label_components(first: Indices, second: Indices, size: int) -> Indices:
    """Return the connected component, from 0, of each of `size` items with links `first[i]`-`second[i]`."""
    links = build_sparse(1.0, first, second, (size, size))
    return connected_components(links, directed=False)[1].astype(np.int64)


def lump_to_vertices(cells: Indices, amounts: Floats, size: int) -> Floats:
    """Return (size,): each cell's amount, divided equally among its corners."""
    weights = np.repeat(amounts / cells.shape[1], cells.shape[1])
    return np.bincount(cells.ravel(), weights, size).astype(float, copy=False)


def compute_vertex_maxima(cells: Indices, amounts: Floats, size: int) -> Floats:
    """Return (size,): the largest amount among the cells of each vertex."""
    maxima = np.zeros(size)
    for corner in cells.T:
        np.maximum.at(maxima, corner, amounts)
    return maxima


def find_adjacent_cells(cells: Indices, vertices: Indices, size: int) -> Any:
    """Return (m,): whether each cell has one of `vertices` as a corner."""
    is_listed = np.bincount(vertices.ravel(), minlength=size) > 0
    return np.any([is_listed[corner] for corner in cells.T], axis=0)


def group_rows(rows: Indices) -> Indices:
    """Return the group of each row of an index array, with the distinct rows numbered from 0."""
    base = int(rows.max(initial=0)) + 1
    keys = rows[:, 0].astype(np.int64)
    for column in rows.T[1:]:
        if (int(keys.max(initial=0)) + 1) * base >= 2**63:
            keys = np.unique(keys, return_inverse=True)[1]
        keys = keys * base + column
    return np.unique(keys, return_inverse=True)[1]


def find_first_members(groups: Indices) -> Indices:
    """Return the first item of each group, for groups numbered from 0 without gaps."""
    members = np.full(groups.max(initial=-1) + 1, len(groups))
    np.minimum.at(members, groups, np.arange(len(groups)))
    return members


def compute_layer_widths(first_width: Floats, depth: Floats) -> Floats:
    """Return (layers, n): widths that grow by 1.5 from `first_width` until they sum to `depth`, then 0."""
    counts = np.ceil(np.log1p(0.5 * depth / first_width) / np.log(1.5) - 1e-6).clip(1)
    layers = np.arange(counts.max(initial=1))[:, None]
    return np.where(layers < counts, first_width * 1.5**layers, 0)
