"""A fill-reducing ordering and its supernodes, in time close to linear in the size of the pattern.

A graph is a pair `indptr`, `neighbours` in CSR form. Kernels fill in arrays that their caller allocates.
"""

from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
from scipy import sparse

from meshgp.linalg.jit import as_kernel_input, compiled
from meshgp.support.types import Indices, Sparse


class Supernodes(NamedTuple):
    """The elimination `order` (N,), and four arrays with an entry for each supernode. See `tree`."""

    order: Indices
    widths: Indices
    heights: Indices
    parents: Indices
    first_descendants: Indices


def build_adjacency(pattern: Sparse) -> tuple[Indices, Indices]:
    """Return the pattern's graph, without self-loops. It is symmetrised, as METIS crashes otherwise."""
    edges = sparse.csr_array((np.ones(pattern.nnz, bool), pattern.indices, pattern.indptr), pattern.shape)
    edges = (edges + edges.T) > sparse.eye_array(pattern.shape[0], dtype=bool, format="csr")
    return as_kernel_input(edges.indptr, np.int64), as_kernel_input(edges.indices, np.int64)


def invert_permutation(permutation: Indices) -> Indices:
    inverse = np.empty(len(permutation), np.int64)
    inverse[permutation] = np.arange(len(permutation))
    return inverse


def find_supernodes(indptr: Indices, neighbours: Indices) -> Supernodes:
    """Order a graph to reduce the fill-in, and group the factor's columns into relaxed supernodes."""
    order_graph = _order_by_nested_dissection if find_spec("pymetis") else _order_by_minimum_degree
    order = order_graph(indptr, neighbours)
    columns = np.arange(len(order))
    parents, ancestors, last_leaves = np.full((3, len(order)), -1)
    _build_elimination_tree(indptr, neighbours, order, invert_permutation(order), parents, ancestors)

    subtree_sizes, ranks, widths = np.ones((3, len(order)), np.int64)
    _rank_in_postorder(parents, subtree_sizes, ranks, np.empty_like(ranks))
    postorder = invert_permutation(ranks)
    order = order[postorder]
    parents = np.append(ranks, -1)[parents[postorder]]
    first_descendants = columns + 1 - subtree_sizes[postorder]

    counts = (first_descendants == columns).astype(np.int64)
    _count_column_entries(
        indptr,
        neighbours,
        order,
        invert_permutation(order),
        parents,
        first_descendants,
        counts,
        columns.copy(),
        last_leaves,
    )

    last_columns = columns.copy()
    _amalgamate_columns(parents, counts, widths, np.zeros_like(widths), last_columns)
    is_last = last_columns == columns
    last_column_counts = np.cumulative_sum(is_last, include_initial=True)
    column_nodes = np.append(last_column_counts[last_columns], -1)
    return Supernodes(
        order=order[np.argsort(last_columns, kind="stable")],
        widths=widths[is_last],
        heights=(widths + counts - 1)[is_last],
        parents=column_nodes[parents[is_last]],
        first_descendants=last_column_counts[first_descendants[is_last]],
    )


def _order_by_nested_dissection(indptr: Indices, neighbours: Indices) -> Indices:
    """Return the isolated unknowns, and then METIS's ordering of the rest."""
    import pymetis

    has_edges = np.diff(indptr) > 0
    isolated = np.flatnonzero(~has_edges)
    connected = np.flatnonzero(has_edges)
    if not len(connected):
        return isolated
    graph = pymetis.CSRAdjacency(
        np.append(indptr[connected], indptr[-1]), (np.cumsum(has_edges) - 1)[neighbours]
    )
    order, _ = pymetis.nested_dissection(graph, options=pymetis.Options(seed=0, niter=1))
    return np.concatenate([isolated, connected[np.asarray(order)]])


def _order_by_minimum_degree(indptr: Indices, neighbours: Indices) -> Indices:
    """Return SuperLU's ordering, with the hubs last: its time is quadratic in their degrees.

    At most 5 sqrt(N) hubs are deferred, so that their dense block costs little more than a surface's factor.
    """
    from scipy.sparse.linalg import spilu

    size = len(indptr) - 1
    degrees = np.diff(indptr)
    hub_count = min(int(np.sum(degrees > 5 * max(np.median(degrees), 3))), int(5 * np.sqrt(size)))
    others, hubs = np.split(np.argsort(degrees, kind="stable"), [size - hub_count])
    others.sort()
    unweighted = np.ones(len(neighbours)), neighbours.astype(np.int32), indptr.astype(np.int32)
    dominant = sparse.csc_array(unweighted, (size, size)) + size * sparse.eye_array(size, format="csc")
    # SciPy gives the ordering only with a factor, so this one drops all of its fill-in.
    factor = spilu(
        dominant[others][:, others], 1.0, 1.0, permc_spec="MMD_AT_PLUS_A", options={"SymmetricMode": True}
    )
    return np.concatenate([others[invert_permutation(factor.perm_c)], hubs])


@compiled
def _build_elimination_tree(
    indptr: Indices,
    neighbours: Indices,
    order: Indices,
    inverse_order: Indices,
    parents: Indices,
    ancestors: Indices,
) -> None:
    """Fill in `parents` (Liu), with path compression in `ancestors`. Both start at -1."""
    for column in range(len(order)):
        for edge in range(indptr[order[column]], indptr[order[column] + 1]):
            node = inverse_order[neighbours[edge]]
            while 0 <= node < column:
                ancestor = ancestors[node]
                ancestors[node] = column
                if ancestor < 0:
                    parents[node] = column
                node = ancestor


@compiled
def _rank_in_postorder(parents: Indices, subtree_sizes: Indices, ranks: Indices, next_ranks: Indices) -> None:
    """Fill in `subtree_sizes`, which start at 1, and `ranks` under which each subtree is contiguous."""
    for node in range(len(parents)):
        if parents[node] >= 0:
            subtree_sizes[parents[node]] += subtree_sizes[node]
    next_root_rank = len(parents) - 1
    for node in range(len(parents) - 1, -1, -1):
        if parents[node] < 0:
            ranks[node] = next_root_rank
            next_root_rank -= subtree_sizes[node]
        else:
            ranks[node] = next_ranks[parents[node]]
            next_ranks[parents[node]] -= subtree_sizes[node]
        next_ranks[node] = ranks[node] - 1


@compiled
def _count_column_entries(
    indptr: Indices,
    neighbours: Indices,
    order: Indices,
    inverse_order: Indices,
    parents: Indices,
    first_descendants: Indices,
    counts: Indices,
    ancestors: Indices,
    last_leaves: Indices,
) -> None:
    """Turn `counts`, 1 at the leaves and 0 elsewhere, into the column counts (Gilbert, Ng and Peyton).

    Each row of the factor is a subtree. It adds 1 at each of its leaves, and subtracts 1 at the least common
    ancestor of consecutive leaves and above its root. Sums over descendants then count the rows of a column.
    """
    for column in range(len(order)):
        for edge in range(indptr[order[column]], indptr[order[column] + 1]):
            row = inverse_order[neighbours[edge]]
            if row > column and last_leaves[row] < first_descendants[column]:
                counts[column] += 1
                ancestor = last_leaves[row]
                last_leaves[row] = column
                if ancestor >= 0:
                    while ancestors[ancestor] != ancestor:
                        ancestors[ancestor] = ancestors[ancestors[ancestor]]
                        ancestor = ancestors[ancestor]
                    counts[ancestor] -= 1
        if parents[column] >= 0:
            ancestors[column] = parents[column]
            counts[parents[column]] += counts[column] - 1


@compiled
def _amalgamate_columns(
    parents: Indices, counts: Indices, widths: Indices, zero_counts: Indices, last_columns: Indices
) -> None:
    """Merge children into parents, and set `last_columns` to the last column of each column's supernode.

    Larger blocks run faster, so a supernode may store 24 explicit zeros plus 6% of its entries.
    """
    for child in range(len(parents)):
        parent = parents[child]
        if parent >= 0:
            width = widths[child] + widths[parent]
            added_zeros = widths[child] * (widths[parent] + counts[parent] - counts[child])
            zero_count = zero_counts[child] + zero_counts[parent] + added_zeros
            if added_zeros == 0 or zero_count <= 24 + 0.06 * width * (width / 2 + counts[parent]):
                widths[parent] = width
                zero_counts[parent] = zero_count
                last_columns[child] = parent
    for column in range(len(parents) - 1, -1, -1):
        last_columns[column] = last_columns[last_columns[column]]
