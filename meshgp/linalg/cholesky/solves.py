"""Triangular solves with factors that share a tree, for dense and for sparse right-hand sides.

The solves apply a weighted sum of inverses, G = sum_j weights[j] inv(A_j), to one panel of columns at a time.
"""

from collections.abc import Iterable
from functools import cached_property, partial, reduce
from itertools import pairwise
from operator import iadd
from typing import NamedTuple

import numpy as np
from scipy import sparse

from meshgp.linalg.cholesky.ordering import Supernodes, invert_permutation
from meshgp.linalg.cholesky.sweeps import (
    CscArrays,
    Panel,
    gather_rows,
    mark_ancestors,
    multiply_panels,
    permute_columns,
    scatter_products,
    sweep_backward,
    sweep_forward,
)
from meshgp.linalg.cholesky.tiles import MAX_PANEL_WIDTH, choose_panel_width
from meshgp.linalg.cholesky.tree import build_tree, map_columns_to_nodes
from meshgp.linalg.jit import allocate_aligned, as_kernel_input
from meshgp.linalg.threads import get_cpu_count, map_parallel
from meshgp.support.types import Floats, Indices, Sparse

_MIN_ENTRIES_PER_THREAD = 750_000

type Terms = Iterable[tuple[Floats, Floats]]  # of G, in batches: factors (J, entry_count) and weights (J,)
type Span = tuple[int, int]  # the columns of one panel


class _TreePart(NamedTuple):
    """A range of supernodes that one thread sweeps, together with their ancestors."""

    pivot_rows: slice
    nodes: Indices  # the range and its ancestors
    row_starts: Indices  # as in `Panel`, with the ancestors' rows redirected to `buffer_rows`
    ancestor_rows: Indices
    buffer_rows: slice
    selection: CscArrays  # writes `pivot_rows` to the output, in the original order


class TriangularSolver:
    """Solves with any factor of one pattern. `signs` (N,) are the pivots' signs, in elimination order."""

    def __init__(self, adjacency: tuple[Indices, Indices], supernodes: Supernodes, signs: Floats) -> None:
        self.tree = build_tree(*adjacency, supernodes)
        self.column_nodes = map_columns_to_nodes(self.tree)
        self.inverse_order = invert_permutation(supernodes.order)
        self._order, self._widths, *_ = supernodes
        self._signs = signs if np.any(signs < 0) else None
        self._path_length = int(self.tree.path_indices.max()) + 1
        self._identity = np.arange(len(signs) + MAX_PANEL_WIDTH)

    def solve_dense(self, terms: Terms, rhs: Floats, forward: bool = True) -> Floats:
        """Return G rhs, for `rhs` (N,) or (N, k). Without `forward`, inv(C_j') replaces inv(A_j).

        Threads take a panel each. With a single panel they take a part of the tree each, or, if the tree is
        too small to split, a subset of the terms.
        """
        self._check_size(len(rhs))
        columns = as_kernel_input(rhs).reshape(len(rhs), -1)
        spans = _split_columns(columns.shape[1])
        parts = self._parallel_parts if len(spans) == 1 else self._serial_parts
        partial_sums = [np.zeros(columns.shape)]

        def add_terms(factors: Floats, weights: Floats, thread_count: int, thread: int) -> None:
            for j in range(thread, len(weights), thread_count):
                term = factors[j : j + 1], weights[j : j + 1]
                solve = partial(self._solve_dense_panel, *term, parts, columns, partial_sums[thread], forward)
                map_parallel(solve, spans)

        for factors, weights in terms:
            thread_count = _count_threads(factors.size) if len(spans) == len(parts) == 1 else 1
            partial_sums += [np.zeros(columns.shape) for _ in range(len(partial_sums), thread_count)]
            map_parallel(partial(add_terms, factors, weights, thread_count), range(thread_count))
        return reduce(iadd, partial_sums).reshape(np.shape(rhs))

    def solve_sparse(self, terms: Terms, left: Sparse, right: Sparse, drop_tolerance: float = 0.0) -> Floats:
        """Return left G right' as a dense array, for sparse `left` (q, N) and `right` (n, N).

        Each solution is truncated where it has decayed to `drop_tolerance` times its maximum.
        """
        left = self._permute_columns(left).tocsc()
        left_arrays = CscArrays(left.indptr.astype(np.int64), left.indices.astype(np.int64), left.data)
        left_reach = self._find_reach(np.flatnonzero(np.diff(left.indptr)))
        right, ranks = self.sort_rows(right)
        right_norms = abs(right).sum(axis=1)
        out = np.zeros((left.shape[0], right.shape[0]))

        def add_panel(factors: Floats, weights: Floats, span: Span) -> None:
            panel = self._solve_forward(factors, right, span, choose_panel_width(span[1] - span[0]))
            tolerances = drop_tolerance * _bound_maxima(panel.values, right_norms[slice(*span)])
            self._apply_signs(panel.values, panel.nodes)
            panel = panel._replace(nodes=left_reach)
            self._sweep_backward(factors, weights, panel, tolerances, left_arrays, out, span)

        for batch in terms:
            map_parallel(partial(add_panel, *batch), _split_columns(len(ranks)))
        row_blocks = np.array_split(out, get_cpu_count() if out.size > 2**18 else 1)
        map_parallel(lambda block: permute_columns(block, ranks, np.empty(len(ranks))), row_blocks)
        return out

    def compute_gram(self, factor: Floats, rows: Sparse, ranks: Indices, out: Floats) -> None:
        """out = B inv(A) B', (n, n), for a definite A and `rows, ranks = sort_rows(B)`.

        This is W'W for W = inv(C) B', which is sparse by supernode and needs only a forward sweep.
        """
        spans = _split_columns(len(ranks))
        panels = [self._solve_forward(factor[None], rows, span, MAX_PANEL_WIDTH) for span in spans]
        offsets = np.cumulative_sum([panel.values.shape[1] for panel in panels], include_initial=True)
        row_starts = np.array([panel.row_starts for panel in panels], np.int32)
        np.add(row_starts, offsets[:-1, None], out=row_starts, where=row_starts >= 0)
        stacked = allocate_aligned(offsets[-1], MAX_PANEL_WIDTH)
        np.concatenate([panel.values[0] for panel in panels], out=stacked)
        out_rows = invert_permutation(ranks)
        for index, panel in enumerate(panels):
            products = allocate_aligned(len(panels), MAX_PANEL_WIDTH, MAX_PANEL_WIDTH)
            multiply_panels(self._widths, panel.nodes, index, row_starts, stacked, self._identity, products)
            scatter_products(products, out_rows[slice(*spans[index])], ranks, out)

    def sort_rows(self, rows: Sparse) -> tuple[Sparse, Indices]:
        """Return `rows` in elimination order, sorted so that neighbours share a reach, and their ranks."""
        rows = self._permute_columns(rows)
        rows.sum_duplicates()
        first_columns = np.append(rows.indices, 0)[rows.indptr[:-1]]
        row_order = np.argsort(first_columns, kind="stable")
        return rows[row_order], invert_permutation(row_order)

    def _check_size(self, size: int) -> None:
        if size != len(self._order):
            raise ValueError(f"An operand has {size} unknowns, and the factor has {len(self._order)}")

    def _permute_columns(self, rows: Sparse) -> Sparse:
        """Return a copy of `rows` with its columns in elimination order."""
        self._check_size(rows.shape[1])
        rows = sparse.csr_array(rows)
        columns = self.inverse_order[rows.indices]
        return sparse.csr_array((rows.data.astype(float), columns, rows.indptr.copy()), rows.shape)

    def _find_reach(self, columns: Indices) -> Indices:
        """Return the supernodes on the paths from `columns` to their roots."""
        is_marked = np.zeros(len(self._widths), bool)
        mark_ancestors(self.tree.parents, self.column_nodes[columns], is_marked)
        return np.flatnonzero(is_marked)

    def _solve_forward(self, factors: Floats, rows: Sparse, span: Span, panel_width: int) -> Panel:
        """Return inv(C_j) rows[span]', for sorted rows. It is zero outside the reach of their entries."""
        indptr = rows.indptr[span[0] : span[1] + 1]
        entries = slice(indptr[0], indptr[-1])
        columns = rows.indices[entries]
        reach = self._find_reach(columns)
        reach_starts = np.cumulative_sum(self._widths[reach], include_initial=True)
        row_starts = np.full(len(self._widths), -1)
        row_starts[reach] = reach_starts[:-1]
        panel = Panel(reach, row_starts, allocate_aligned(len(factors), reach_starts[-1], panel_width))
        nodes = self.column_nodes[columns]
        panel_rows = row_starts[nodes] + columns - self.tree.column_starts[nodes]
        panel_columns = np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))
        panel.values[:, panel_rows, panel_columns] = rows.data[entries]
        sweep_forward(self.tree, factors, panel, self._allocate_path(panel), self._identity)
        return panel

    def _solve_dense_panel(
        self,
        factors: Floats,
        weights: Floats,
        parts: list[_TreePart],
        rhs: Floats,
        out: Floats,
        forward: bool,
        span: Span,
    ) -> None:
        """The forward sweep is linear, so the parts' contributions to their ancestors' rows are summed."""
        rows = allocate_aligned(parts[-1].buffer_rows.stop, choose_panel_width(span[1] - span[0]))

        def run_forward(part: _TreePart) -> None:
            gather_rows(rhs, self._order[part.pivot_rows], *span, rows[part.pivot_rows])
            if forward:
                panel = Panel(part.nodes, part.row_starts, rows[None])
                sweep_forward(self.tree, factors, panel, self._allocate_path(panel), self._identity)

        def run_backward(part: _TreePart) -> None:
            panel = Panel(part.nodes, self.tree.column_starts, rows[None])
            self._sweep_backward(factors, weights, panel, np.zeros(1), part.selection, out, span)

        map_parallel(run_forward, parts)
        for part in parts:
            rows[part.ancestor_rows] += rows[part.buffer_rows]
        if forward:
            self._apply_signs(rows[: len(rhs)], self._identity[: len(self._widths)])
        map_parallel(run_backward, parts)

    def _apply_signs(self, rows: Floats, nodes: Indices) -> None:
        """Multiply the pivot rows of `nodes` by S, between the two sweeps."""
        if self._signs is not None:
            rows *= self._signs[np.isin(self.column_nodes, nodes), None]

    def _sweep_backward(
        self,
        factors: Floats,
        weights: Floats,
        panel: Panel,
        tolerances: Floats,
        left: CscArrays,
        out: Floats,
        span: Span,
    ) -> None:
        is_active = np.empty((len(self._widths), len(factors)), bool)
        path = self._allocate_path(panel)
        sweep_backward(
            self.tree, factors, as_kernel_input(weights), panel, path, tolerances, is_active, left, out, *span
        )

    def _allocate_path(self, panel: Panel) -> Floats:
        return allocate_aligned(len(panel.values), self._path_length, panel.values.shape[2])

    @cached_property
    def _serial_parts(self) -> list[_TreePart]:
        return self._split_tree(1)

    @cached_property
    def _parallel_parts(self) -> list[_TreePart]:
        return self._split_tree(_count_threads(self.tree.block_starts[-1]))

    def _split_tree(self, part_count: int) -> list[_TreePart]:
        """Return parts with about equal numbers of entries, split where the shared ancestors are few."""
        tree = self.tree
        ancestor_entries = tree.path_indices[tree.row_starts[:-1]] ** 2 / 2
        block_ends = tree.block_starts[1:]
        splits = {
            1 + int(np.argmin(abs(block_ends - block_ends[-1] * k / part_count) + ancestor_entries))
            for k in range(1, part_count)
        }
        ones = np.ones(len(self._order))
        buffer_rows = slice(0, len(self._order))
        parts = []
        for start, stop in pairwise(sorted({0, *splits, len(block_ends)})):
            pivot_rows = slice(tree.column_starts[start], tree.column_starts[stop])
            ancestors = self._find_reach(np.array([pivot_rows.stop - 1]))[1:]
            buffer_starts = buffer_rows.stop + np.cumulative_sum(
                self._widths[ancestors], include_initial=True
            )
            buffer_rows = slice(buffer_starts[0], buffer_starts[-1])
            row_starts = tree.column_starts.copy()
            row_starts[ancestors] = buffer_starts[:-1]
            parts.append(
                _TreePart(
                    pivot_rows=pivot_rows,
                    nodes=np.append(np.arange(start, stop), ancestors),
                    row_starts=row_starts,
                    ancestor_rows=np.flatnonzero(np.isin(self.column_nodes, ancestors)),
                    buffer_rows=buffer_rows,
                    selection=CscArrays(np.minimum(self._identity, pivot_rows.stop), self._order, ones),
                )
            )
        return parts


def _count_threads(entry_count: int) -> int:
    useful_count = entry_count // _MIN_ENTRIES_PER_THREAD
    return min(get_cpu_count(), useful_count) if useful_count > 1 else 1


def _split_columns(column_count: int) -> list[Span]:
    return list(pairwise([*range(0, column_count, MAX_PANEL_WIDTH), column_count]))


def _bound_maxima(forward_solutions: Floats, rhs_norms: Floats) -> Floats:
    """Return (J,) lower bounds on max |x| for all x = inv(A_j) b: |inv(C) b|^2 = b'x <= |b|_1 max |x|."""
    squares = np.einsum("jik,jik->jk", forward_solutions, forward_solutions)[:, np.flatnonzero(rhs_norms)]
    return np.min(squares / rhs_norms[rhs_norms > 0], axis=1, initial=np.finfo(float).max)
