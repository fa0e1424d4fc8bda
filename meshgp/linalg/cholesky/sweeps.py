"""The compiled loops of the triangular solves, on one panel and J factors C_j that share a tree.

`factors` is (J, entry_count). A sweep holds only the rows on the path from the current supernode to the root,
which stay in the cache: `path` is (J, longest path, panel width), and starts as zeros.
`identity` is 0, 1, 2, ..., the row indices of a contiguous block.
"""

from typing import NamedTuple

from meshgp.linalg.cholesky.tiles import (
    ACCUMULATE,
    MAX_PANEL_WIDTH,
    OVERWRITE,
    TILE_HEIGHT,
    UNIT_STRIDE,
    multiply_rows,
)
from meshgp.linalg.cholesky.tree import SupernodalTree, get_block_shape
from meshgp.linalg.intrinsics import Pointer, add_scaled, get_pointer, prefetch
from meshgp.linalg.jit import compiled
from meshgp.support.types import Floats, Indices, Mask

_PREFETCH_DISTANCE = 3  # supernodes


class Panel(NamedTuple):
    """Right-hand sides that are zero outside some supernodes."""

    nodes: Indices  # the supernodes to visit: ascending, and with all of their ancestors
    row_starts: Indices  # each supernode's first row in `values`; -1 if its rows are zero
    values: Floats  # (J, rows, panel width)


class CscArrays(NamedTuple):
    """A sparse matrix in CSC form, with its columns in elimination order."""

    indptr: Indices
    rows: Indices
    data: Floats


@compiled
def mark_ancestors(parents: Indices, nodes: Indices, is_marked: Mask) -> None:
    for node in nodes:
        while node >= 0 and not is_marked[node]:
            is_marked[node] = True
            node = parents[node]


@compiled(_nrt=False)
def sweep_forward(
    tree: SupernodalTree, factors: Floats, panel: Panel, path: Floats, identity: Indices
) -> None:
    """panel[j] = inv(C_j) panel[j]."""
    nodes, row_starts, values = panel
    panel_width = values.shape[2]
    for j in range(len(factors)):
        path_rows = get_pointer(path, j * path.shape[1] * panel_width)
        factor = get_pointer(factors, j * factors.shape[1])
        for step in range(len(nodes)):
            node = nodes[step]
            if step + _PREFETCH_DISTANCE < len(nodes):
                _prefetch_block(tree, factor, nodes[step + _PREFETCH_DISTANCE])
            height, width = get_block_shape(tree, node)
            path_indices = get_pointer(tree.path_indices, tree.row_starts[node])
            pivot_rows = get_pointer(path_rows, path_indices[0] * panel_width)
            solution = get_pointer(values, (j * values.shape[1] + row_starts[node]) * panel_width)
            for i in range(width * panel_width):
                pivot_rows[i] += solution[i]
            for start in range(0, width, 16):  # few enough columns for the hardware prefetcher to follow
                columns = get_pointer(factor, tree.block_starts[node] + start * height)
                count = min(width - start, 16)
                multiply_rows(
                    solution,
                    get_pointer(identity, start),
                    width - start,
                    get_pointer(columns, start),
                    UNIT_STRIDE,
                    height,
                    path_rows,
                    get_pointer(path_indices, start),
                    count,
                    panel_width,
                    start > 0,
                )
                multiply_rows(
                    path_rows,
                    get_pointer(path_indices, width),
                    height - width,
                    get_pointer(columns, width),
                    UNIT_STRIDE,
                    height,
                    path_rows,
                    get_pointer(path_indices, start),
                    count,
                    panel_width,
                    ACCUMULATE,
                )
            for i in range(width * panel_width):
                pivot_rows[i] = 0.0


@compiled(_nrt=False)
def sweep_backward(
    tree: SupernodalTree,
    factors: Floats,
    weights: Floats,
    panel: Panel,
    path: Floats,
    drop_tolerances: Floats,
    is_active: Mask,
    left: CscArrays,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    """out[:, start:stop] += left sum_j weights[j] inv(C_j') panel[j].

    Where a subtree's right-hand side is zero, it only interpolates the solution on its boundary. It is
    skipped if all of that is within drop_tolerances[j]. `is_active` (supernodes, J) is workspace.
    """
    nodes, row_starts, values = panel
    panel_width = values.shape[2]
    path_size = path.shape[1] * panel_width
    for step in range(len(nodes) - 1, -1, -1):
        node = nodes[step]
        upcoming = nodes[max(step - _PREFETCH_DISTANCE, 0)]
        parent = tree.parents[node]
        height, width = get_block_shape(tree, node)
        path_indices = get_pointer(tree.path_indices, tree.row_starts[node])
        boundary = get_pointer(path_indices, width)
        for j in range(len(factors)):
            path_rows = get_pointer(path, j * path_size)
            is_active[node, j] = row_starts[node] >= 0 or (
                parent >= 0
                and is_active[parent, j]
                and _exceeds_tolerance(path_rows, boundary, height - width, panel_width, drop_tolerances[j])
            )
            if is_active[node, j]:
                factor = get_pointer(factors, j * factors.shape[1])
                _prefetch_block(tree, factor, upcoming)
                block = get_pointer(factor, tree.block_starts[node])
                rhs = get_pointer(values, (j * values.shape[1] + row_starts[node]) * panel_width)
                _substitute_block(
                    block, height, width, path_rows, path_indices, panel_width, rhs, row_starts[node] < 0
                )
        for entry in range(
            left.indptr[tree.column_starts[upcoming]], left.indptr[tree.column_starts[upcoming + 1]]
        ):
            prefetch(get_pointer(out, left.rows[entry] * out.shape[1] + start), stop - start)
        for j in range(len(factors)):
            if is_active[node, j]:
                for i in range(width):
                    solution = get_pointer(path, j * path_size + (path_indices[0] + i) * panel_width)
                    column = tree.column_starts[node] + i
                    for entry in range(left.indptr[column], left.indptr[column + 1]):
                        target = get_pointer(out, left.rows[entry] * out.shape[1] + start)
                        add_scaled(target, weights[j] * left.data[entry], solution, stop - start)


@compiled(_nrt=False, forceinline=True)
def _substitute_block(
    block: Pointer,
    height: int,
    width: int,
    path_rows: Pointer,
    path_indices: Pointer,
    panel_width: int,
    rhs: Pointer,
    is_rhs_zero: bool,
) -> None:
    """Set a supernode's pivot rows on the path to P' [rhs; the solution on its other rows]."""
    if is_rhs_zero:
        multiply_rows(
            path_rows,
            path_indices,
            width,
            get_pointer(block, width),
            height,
            UNIT_STRIDE,
            path_rows,
            get_pointer(path_indices, width),
            height - width,
            panel_width,
            OVERWRITE,
        )
        return
    pivot_rows = get_pointer(path_rows, path_indices[0] * panel_width)
    for i in range(width * panel_width):
        pivot_rows[i] = rhs[i]
    for i in range(0, width, TILE_HEIGHT):
        multiply_rows(
            path_rows,
            get_pointer(path_indices, i),
            min(width - i, TILE_HEIGHT),
            get_pointer(block, i * height + i),
            height,
            UNIT_STRIDE,
            path_rows,
            get_pointer(path_indices, i),
            height - i,
            panel_width,
            OVERWRITE,
        )


@compiled(forceinline=True)
def _exceeds_tolerance(panel: Pointer, rows: Pointer, count: int, panel_width: int, tolerance: float) -> bool:
    for k in range(count):
        for i in range(rows[k] * panel_width, (rows[k] + 1) * panel_width):
            if not abs(panel[i]) <= tolerance:
                return True
    return False


@compiled(_nrt=False, forceinline=True)
def _prefetch_block(tree: SupernodalTree, factor: Pointer, node: int) -> None:
    """Most blocks end before the hardware prefetcher has started to follow them."""
    size = tree.block_starts[node + 1] - tree.block_starts[node]
    prefetch(get_pointer(factor, tree.block_starts[node]), min(size, 1024))


@compiled(_nrt=False)
def gather_rows(matrix: Floats, rows: Indices, start: int, stop: int, panel: Floats) -> None:
    """panel[:len(rows), :stop - start] += matrix[rows, start:stop]."""
    for i in range(len(rows)):
        if i + 16 < len(rows):
            prefetch(get_pointer(matrix, rows[i + 16] * matrix.shape[1] + start), stop - start)
        source = get_pointer(matrix, rows[i] * matrix.shape[1] + start)
        add_scaled(get_pointer(panel, i * panel.shape[1]), 1.0, source, stop - start)


@compiled
def permute_columns(matrix: Floats, permutation: Indices, row_buffer: Floats) -> None:
    """matrix[:] = matrix[:, permutation]."""
    buffer = get_pointer(row_buffer, 0)
    for i in range(len(matrix)):
        row = get_pointer(matrix, i * len(permutation))
        for j in range(len(permutation)):
            buffer[j] = row[j]
        for j in range(len(permutation)):
            row[j] = buffer[permutation[j]]


@compiled
def multiply_panels(
    widths: Indices,
    nodes: Indices,
    index: int,
    row_starts: Indices,
    rows: Floats,
    identity: Indices,
    out: Floats,
) -> None:
    """out[p] += W_index' W_p for each panel W_p, over those `nodes` of W_index on which W_p is nonzero.

    `rows` holds all the panels, and `row_starts` (panels, supernodes) indexes it as in `Panel`.
    """
    size = out.shape[1]
    contiguous = get_pointer(identity, 0)
    for other in range(len(out)):
        for node in nodes:
            if row_starts[other, node] >= 0:
                for start in range(0, widths[node], 64):  # 64 rows of two panels fit in the L1 cache
                    left = get_pointer(rows, (row_starts[index, node] + start) * size)
                    right = get_pointer(rows, (row_starts[other, node] + start) * size)
                    multiply_rows(
                        get_pointer(out, other * size * size),
                        contiguous,
                        size,
                        left,
                        UNIT_STRIDE,
                        size,
                        right,
                        contiguous,
                        min(widths[node] - start, 64),
                        size,
                        ACCUMULATE,
                    )


@compiled
def scatter_products(products: Floats, out_rows: Indices, ranks: Indices, out: Floats) -> None:
    """out[out_rows] = hstack(products)[:len(out_rows), ranks], for the result of `multiply_panels`."""
    for i in range(len(out_rows)):
        source = get_pointer(products, i * MAX_PANEL_WIDTH)
        target = get_pointer(out, out_rows[i] * len(ranks))
        for j in range(len(ranks)):
            target[j] = source[ranks[j] // MAX_PANEL_WIDTH * MAX_PANEL_WIDTH**2 + ranks[j] % MAX_PANEL_WIDTH]
