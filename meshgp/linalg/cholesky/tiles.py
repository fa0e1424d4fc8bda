"""The register-blocked microkernel of the triangular solves: a small matrix times scattered rows of a panel.

Most supernodes are too small for BLAS, whose operands would also have to be gathered and scattered.
A panel is a row-major block of right-hand sides, 8, 16 or 32 columns wide.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from meshgp.linalg.intrinsics import Pointer, emit_broadcast, get_pointer, intrinsic
from meshgp.linalg.jit import compiled

MAX_PANEL_WIDTH = 32
TILE_HEIGHT = 4
# numba would compile `multiply_rows` again for each literal argument, but not for a numpy scalar.
UNIT_STRIDE = np.int64(1)
ACCUMULATE, OVERWRITE = np.array([True, False])
# A tile must fit in the vector registers, with some to spare.
_MAX_TILE_WIDTH = MAX_PANEL_WIDTH if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 8


def choose_panel_width(column_count: int) -> int:
    """Return the width of the narrowest panel that holds `column_count` columns, or the widest."""
    return next((width for width in (8, 16) if column_count <= width), MAX_PANEL_WIDTH)


def _define_tile(tile_width: int) -> Any:
    """Return `multiply_rows` for one tile of `tile_width` columns. Rows past `last_row` repeat that row."""
    vector_type = ir.VectorType(ir.DoubleType(), tile_width)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        out, out_rows, last_row, matrix, row_stride, column_stride, panel, rows, count, width, accumulate = (
            cgutils.unpack_tuple(builder, arguments[0])
        )

        def emit_row_address(base: Any, row_indices: Any, i: Any) -> Any:
            offset = builder.mul(builder.load(builder.gep(row_indices, [i])), width)
            return builder.bitcast(builder.gep(base, [offset]), vector_type.as_pointer())

        tile_rows = [
            builder.select(builder.icmp_signed("<", last_row, i), last_row, i)
            for i in map(cgutils.intp_t, range(TILE_HEIGHT))
        ]
        targets = [emit_row_address(out, out_rows, i) for i in tile_rows]
        matrix_rows = [builder.gep(matrix, [builder.mul(i, row_stride)]) for i in tile_rows]
        totals = [cgutils.alloca_once_value(builder, vector_type(None)) for _ in tile_rows]
        with builder.if_then(builder.icmp_signed("!=", accumulate, accumulate.type(0))):
            for total, target in zip(totals, targets, strict=True):
                builder.store(builder.load(target, align=8), total)
        with cgutils.for_range(builder, count) as loop:
            panel_row = builder.load(emit_row_address(panel, rows, loop.index), align=8)
            for total, matrix_row in zip(totals, matrix_rows, strict=True):
                entry = builder.load(builder.gep(matrix_row, [builder.mul(loop.index, column_stride)]))
                term = builder.fmul(
                    emit_broadcast(builder, entry, vector_type), panel_row, flags=["contract"]
                )
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for total, target in zip(totals, targets, strict=True):
            builder.store(builder.load(total), target, align=8)

    return intrinsic(lambda typing, arguments: (types.void(arguments), generate))


_multiply_tile_8, _multiply_tile_16, _multiply_tile_32 = (
    _define_tile(min(width, _MAX_TILE_WIDTH)) for width in (8, 16, 32)
)


@compiled
def multiply_rows(
    out: Pointer,
    out_rows: Pointer,
    row_count: int,
    matrix: Pointer,
    row_stride: int,
    column_stride: int,
    panel: Pointer,
    panel_rows: Pointer,
    column_count: int,
    panel_width: int,
    accumulate: bool,
) -> None:
    """out[out_rows] = matrix @ panel[panel_rows], or += if `accumulate`.

    `matrix` is (row_count, column_count), with the given strides. `out` may be `panel`: each tile reads all
    of its input before it writes.
    """
    for i in range(0, row_count, TILE_HEIGHT):
        for j in range(0, panel_width, _MAX_TILE_WIDTH):
            arguments = (
                *(get_pointer(out, j), get_pointer(out_rows, i), row_count - 1 - i),
                *(get_pointer(matrix, i * row_stride), row_stride, column_stride),
                *(get_pointer(panel, j), panel_rows, column_count, panel_width, accumulate),
            )
            if panel_width == 32:
                _multiply_tile_32(arguments)
            elif panel_width == 16:
                _multiply_tile_16(arguments)
            else:
                _multiply_tile_8(arguments)
