"""The storage layout of a factor: the supernodal elimination tree, with its nodes numbered in postorder.

In elimination order A = C S C', where the diagonal S of signs is the identity for a definite matrix.
A supernode is a range of `width` columns of C that share `height` rows, of which the first `width` are its
pivot rows. If those columns are [C1; C2], the factor stores the column-major (height, width) block

    P = [T; Q]      T = inv(C1)      Q = -C2 T

so that a triangular solve is only matrix products: forward [y; update] = P b, backward x = P' [S y; x2].
"""

from typing import NamedTuple

import numpy as np

from meshgp.linalg.cholesky.ordering import Supernodes, invert_permutation
from meshgp.linalg.jit import as_kernel_input, compiled
from meshgp.support.types import Indices, Sparse


class SupernodalTree(NamedTuple):
    """Each `*_starts` array has one entry more than there are supernodes.

    The last child of a node is `node - 1`, and the child before `child` is `first_descendants[child] - 1`.
    """

    column_starts: Indices
    row_starts: Indices  # into `rows`, `relative_indices` and `path_indices`
    block_starts: Indices  # into a factor's values
    parents: Indices  # -1 for a root
    first_descendants: Indices  # a subtree is the range from this node to its root
    rows: Indices  # ascending within a supernode
    relative_indices: Indices  # each row's index among the parent's rows
    path_indices: Indices  # each row's index among the pivot rows on the path from the root


def build_tree(indptr: Indices, neighbours: Indices, supernodes: Supernodes) -> SupernodalTree:
    """Return the layout of the factor of a CSR graph."""
    order, widths, heights, parents, first_descendants = supernodes
    tree = SupernodalTree(
        np.cumulative_sum(widths, include_initial=True),
        np.cumulative_sum(heights, include_initial=True),
        np.cumulative_sum(widths * heights, include_initial=True),
        parents,
        first_descendants,
        *np.zeros((3, heights.sum()), np.int64),
    )
    _fill_rows(
        tree,
        as_kernel_input(indptr, np.int64),
        as_kernel_input(neighbours, np.int64),
        order,
        invert_permutation(order),
        map_columns_to_nodes(tree),
        tree.row_starts[:-1].copy(),
    )
    _fill_path_indices(tree)
    return tree


def map_columns_to_nodes(tree: SupernodalTree) -> Indices:
    """Return the supernode of each column, (N,)."""
    return np.repeat(np.arange(len(tree.parents)), np.diff(tree.column_starts))


def locate_entries(tree: SupernodalTree, inverse_order: Indices, pattern: Sparse) -> Indices:
    """Return the index in a factor's values of each entry of a CSR pattern, or of its transpose; else -1."""
    indices = np.empty(pattern.nnz, np.int64)
    indptr = as_kernel_input(pattern.indptr, np.int64)
    columns = as_kernel_input(pattern.indices, np.int32)
    _search_entries(tree, inverse_order, map_columns_to_nodes(tree), indptr, columns, indices)
    return indices


@compiled(forceinline=True, _nrt=False)
def get_block_shape(tree: SupernodalTree, node: int) -> tuple[int, int]:
    """Return the (height, width) of a supernode."""
    return (
        tree.row_starts[node + 1] - tree.row_starts[node],
        tree.column_starts[node + 1] - tree.column_starts[node],
    )


@compiled(_nrt=False)
def _fill_rows(
    tree: SupernodalTree,
    indptr: Indices,
    neighbours: Indices,
    order: Indices,
    inverse_order: Indices,
    column_nodes: Indices,
    row_ends: Indices,
) -> None:
    """Append each row to the supernodes on the paths from its entries up to its diagonal."""
    rows = tree.rows
    for row in range(len(order)):
        rows[row_ends[column_nodes[row]]] = row
        row_ends[column_nodes[row]] += 1
        for edge in range(indptr[order[row]], indptr[order[row] + 1]):
            column = inverse_order[neighbours[edge]]
            node = column_nodes[column]
            while column < row and rows[row_ends[node] - 1] != row:
                parent = tree.parents[node]
                relative_index = row_ends[parent] - tree.row_starts[parent]
                if relative_index > 0 and rows[row_ends[parent] - 1] == row:
                    relative_index -= 1
                rows[row_ends[node]] = row
                tree.relative_indices[row_ends[node]] = relative_index
                row_ends[node] += 1
                node = parent


@compiled(_nrt=False)
def _fill_path_indices(tree: SupernodalTree) -> None:
    for node in range(len(tree.parents) - 1, -1, -1):
        height, width = get_block_shape(tree, node)
        parent = tree.parents[node]
        start = tree.row_starts[node]
        depth = 0
        if parent >= 0:
            depth = tree.path_indices[tree.row_starts[parent]] + get_block_shape(tree, parent)[1]
        for i in range(width):
            tree.path_indices[start + i] = depth + i
        for i in range(start + width, start + height):
            tree.path_indices[i] = tree.path_indices[tree.row_starts[parent] + tree.relative_indices[i]]


@compiled(_nrt=False)
def _search_entries(
    tree: SupernodalTree,
    inverse_order: Indices,
    column_nodes: Indices,
    indptr: Indices,
    columns: Indices,
    indices: Indices,
) -> None:
    for unknown in range(len(inverse_order)):
        for entry in range(indptr[unknown], indptr[unknown + 1]):
            row = max(inverse_order[unknown], inverse_order[columns[entry]])
            column = min(inverse_order[unknown], inverse_order[columns[entry]])
            node = column_nodes[column]
            low = tree.row_starts[node]
            height = length = tree.row_starts[node + 1] - low
            while length > 1:  # a branch-free binary search
                half = length >> 1
                low += half * (tree.rows[low + half] <= row)
                length -= half
            column_start = tree.block_starts[node] + (column - tree.column_starts[node]) * height
            indices[entry] = column_start + low - tree.row_starts[node] if tree.rows[low] == row else -1
