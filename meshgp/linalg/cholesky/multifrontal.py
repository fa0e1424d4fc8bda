"""Multifrontal factorisation, and selected inversion, which is the same traversal in reverse.

A supernode's frontal matrix is its (height, width) block, and a square update matrix on its other
height - width rows. Both are column-major, and only their lower triangles are used. In the factorisation the
update matrix holds the subtree's contribution to the Schur complement; in the inversion, the inverse on those
rows. `signs` are the pivots' signs, in elimination order. `tree` defines C1, C2, S, T and Q.
"""

import math

from meshgp.linalg.cholesky.tree import SupernodalTree, get_block_shape
from meshgp.linalg.intrinsics import (
    LEFT,
    LOWER,
    NO_TRANSPOSE,
    NON_UNIT,
    RIGHT,
    TRANSPOSE,
    Pointer,
    bind_fortran,
    get_pointer,
)
from meshgp.linalg.jit import compiled
from meshgp.support.types import Floats, Indices

gemm, symm, syrk, trmm, trsm = (
    bind_fortran("blas", name) for name in ("dgemm", "dsymm", "dsyrk", "dtrmm", "dtrsm")
)
lauum, potrf, trtri = (bind_fortran("lapack", name) for name in ("dlauum", "dpotrf", "dtrtri"))


@compiled(_nrt=False)
def factorise_nodes(
    tree: SupernodalTree,
    start: int,
    stop: int,
    values: Floats,
    updates: Floats,
    update_starts: Indices,
    signs: Floats,
) -> float:
    """Overwrite the matrix's entries in a range of supernodes with their blocks. Return log |det|, or NaN."""
    logdet = 0.0
    for node in range(start, stop):
        height, width = get_block_shape(tree, node)
        block = get_pointer(values, tree.block_starts[node])
        update = get_pointer(updates, update_starts[node])
        node_signs = get_pointer(signs, tree.column_starts[node])
        update_size = height - width
        for j in range(update_size):
            for i in range(j * update_size + j, (j + 1) * update_size):
                update[i] = 0.0
        _exchange_updates(tree, node, values, updates, update_starts, True)
        logdet += _factorise_pivot_block(block, height, width, node_signs)
        if math.isnan(logdet):
            break
        trtri((LOWER, NON_UNIT, width, block, height))
        if update_size:
            _update_schur_complement(block, height, width, node_signs, update)
    return logdet


@compiled(_nrt=False)
def invert_nodes(
    tree: SupernodalTree,
    start: int,
    stop: int,
    values: Floats,
    inverse: Floats,
    updates: Floats,
    update_starts: Indices,
    signs: Floats,
) -> None:
    """Fill in `inverse` on a range of supernodes, by Takahashi's equations.

    If Z is the inverse on a supernode's update rows, its block of the inverse is [T'S T + Q'Z Q; Z Q].
    """
    for node in range(stop - 1, start - 1, -1):
        height, width = get_block_shape(tree, node)
        block = get_pointer(values, tree.block_starts[node])
        result = get_pointer(inverse, tree.block_starts[node])
        _invert_pivot_block(block, height, width, get_pointer(signs, tree.column_starts[node]), result)
        size = height - width
        if size:
            z = get_pointer(updates, update_starts[node])
            q = get_pointer(block, width)
            zq = get_pointer(result, width)
            symm((LEFT, LOWER, size, width, 1.0, z, size, q, height, 0.0, zq, height))
            gemm(
                (TRANSPOSE, NO_TRANSPOSE, width, width, size, 1.0, q, height, zq, height, 1.0, result, height)
            )
        _exchange_updates(tree, node, inverse, updates, update_starts, False)


@compiled(_nrt=False)
def _exchange_updates(
    tree: SupernodalTree, node: int, blocks: Floats, updates: Floats, update_starts: Indices, extend_add: bool
) -> None:
    """Add the children's update matrices into a node's front if `extend_add`; else extract them from it."""
    height, width = get_block_shape(tree, node)
    child = node - 1
    while child >= tree.first_descendants[node]:
        child_height, child_width = get_block_shape(tree, child)
        size = child_height - child_width
        indices = get_pointer(tree.relative_indices, tree.row_starts[child] + child_width)
        for j in range(size):
            child_column = get_pointer(updates, update_starts[child] + j * size)
            if indices[j] < width:
                front_column = get_pointer(blocks, tree.block_starts[node] + indices[j] * height)
            else:
                offset = (indices[j] - width) * (height - width) - width
                front_column = get_pointer(updates, update_starts[node] + offset)
            if extend_add:
                for i in range(j, size):
                    front_column[indices[i]] += child_column[i]
            else:
                for i in range(j, size):
                    child_column[i] = front_column[indices[i]]
        child = tree.first_descendants[child] - 1


@compiled
def _factorise_pivot_block(block: Pointer, height: int, width: int, signs: Pointer) -> float:
    """Overwrite a block's pivot rows with C1. Return their log |det|, or NaN."""
    j = 0
    while j < width:
        count = _count_equal_signs(signs, j, width)
        pivots = get_pointer(block, j * height + j)
        if signs[j] < 0:
            _negate_block(pivots, count, count, height)
        if potrf((LOWER, count, pivots, height)):
            return math.nan
        rest = width - j - count
        if rest:
            below = get_pointer(pivots, count)
            trailing = get_pointer(below, count * height)
            trsm((RIGHT, LOWER, TRANSPOSE, NON_UNIT, rest, count, signs[j], pivots, height, below, height))
            syrk((LOWER, NO_TRANSPOSE, rest, count, -signs[j], below, height, 1.0, trailing, height))
        j += count
    logdet = 0.0
    for j in range(width):
        logdet += 2 * math.log(block[j * height + j])
    return logdet


@compiled
def _update_schur_complement(
    block: Pointer, height: int, width: int, signs: Pointer, update: Pointer
) -> None:
    """Given T in a block's pivot rows, subtract C2 S C2' from `update`, and turn the other rows into Q."""
    size = height - width
    below = get_pointer(block, width)
    trmm((RIGHT, LOWER, TRANSPOSE, NON_UNIT, size, width, 1.0, block, height, below, height))
    j = 0
    while j < width:
        count = _count_equal_signs(signs, j, width)
        columns = get_pointer(below, j * height)
        syrk((LOWER, NO_TRANSPOSE, size, count, -signs[j], columns, height, 1.0, update, size))
        if signs[j] < 0:
            _negate_block(columns, size, count, height)
        j += count
    trmm((RIGHT, LOWER, NO_TRANSPOSE, NON_UNIT, size, width, -1.0, block, height, below, height))


@compiled
def _invert_pivot_block(block: Pointer, height: int, width: int, signs: Pointer, result: Pointer) -> None:
    """result = T'S T, computed as T'T minus twice the contribution of the negative rows."""
    for j in range(width):
        for i in range(j * height, j * height + width):
            result[i] = block[i]
    lauum((LOWER, width, result, height))
    j = 0
    while j < width:
        count = _count_equal_signs(signs, j, width)
        if signs[j] < 0:
            syrk(
                (LOWER, TRANSPOSE, j + count, count, -2.0, get_pointer(block, j), height, 1.0, result, height)
            )
        j += count


@compiled
def _count_equal_signs(signs: Pointer, start: int, stop: int) -> int:
    """Return how many consecutive pivots from `start` have the same sign."""
    end = start + 1
    while end < stop and signs[end] == signs[start]:
        end += 1
    return end - start


@compiled
def _negate_block(block: Pointer, row_count: int, column_count: int, stride: int) -> None:
    for j in range(column_count):
        for i in range(j * stride, j * stride + row_count):
            block[i] = -block[i]
