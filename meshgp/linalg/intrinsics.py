"""Pointers, prefetching, SIMD vectors and BLAS calls for compiled kernels, emitted as LLVM IR.

An intrinsic takes numba types, and returns a signature and a `generate` function that emits the code.
"""

import operator
from typing import Any

from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils

from meshgp.linalg.jit import compiled

type Pointer = Any

SIMD_WIDTH = 16
LOWER, LEFT, RIGHT, NO_TRANSPOSE, TRANSPOSE, NON_UNIT = map(ord, "LLRNTN")  # BLAS options
_CACHE_LINE = 8  # float64 values
_SIMD_TYPE = ir.VectorType(ir.DoubleType(), SIMD_WIDTH)

intrinsic: Any = extending.intrinsic  # numba's own annotations reject calls to what it returns


@intrinsic
def get_pointer(typing: Any, array: Any, offset: Any) -> Any:
    """Return a pointer to `array.flat[offset]`, for a contiguous array or a pointer. Nothing is checked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = arguments[0]
        if isinstance(array, types.Array):
            start = context.make_array(array)(context, builder, start).data
        return builder.gep(start, [arguments[1]])

    return types.CPointer(array.dtype)(array, types.int64), generate


@intrinsic
def _prefetch_line(typing: Any, pointer: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(arguments[0], cgutils.voidptr_t)
        options = map(cgutils.int32_t, (0, 3, 1))  # for reading, into all cache levels, as data
        _emit_call(builder, "llvm.prefetch.p0", [address, *options])

    return types.void(pointer), generate


@compiled(forceinline=True)
def prefetch(start: Pointer, count: int) -> None:
    """Start to load `start[:count]` into the cache. The addresses need not be valid."""
    for offset in range(0, count + _CACHE_LINE - 1, _CACHE_LINE):
        _prefetch_line(get_pointer(start, offset))


def emit_broadcast(builder: Any, scalar: Any, vector_type: Any) -> Any:
    """Emit the code that copies `scalar` into every element of an LLVM vector."""
    vector = builder.insert_element(vector_type(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), vector_type.count)(None))


@intrinsic
def _add_scaled_line(typing: Any, target: Any, scale: Any, source: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector_type = ir.VectorType(ir.DoubleType(), _CACHE_LINE)
        target, source = (builder.bitcast(pointer, vector_type.as_pointer()) for pointer in arguments[::2])
        term = builder.fmul(emit_broadcast(builder, arguments[1], vector_type), builder.load(source, align=8))
        builder.store(builder.fadd(builder.load(target, align=8), term), target, align=8)

    return types.void(target, types.float64, source), generate


@compiled(forceinline=True)
def add_scaled(target: Pointer, scale: float, source: Pointer, count: int) -> None:
    """target[:count] += scale * source[:count]. LLVM's own vectorised loop pays only on much longer rows."""
    vector_count = count - count % _CACHE_LINE
    for i in range(0, vector_count, _CACHE_LINE):
        _add_scaled_line(get_pointer(target, i), scale, get_pointer(source, i))
    for i in range(vector_count, count):
        target[i] += scale * source[i]


class SimdVector(types.Type):
    """One row of an (N, SIMD_WIDTH) array, in registers.

    It supports +, - and *, with another vector or a float on the left.
    """

    def __init__(self) -> None:
        super().__init__("SimdVector")


extending.register_model(SimdVector)(
    lambda manager, numba_type: extending.models.PrimitiveModel(manager, numba_type, _SIMD_TYPE)
)


def _emit_row_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    offset = builder.mul(arguments[1], cgutils.intp_t(SIMD_WIDTH))
    return builder.bitcast(builder.gep(start, [offset]), _SIMD_TYPE.as_pointer())


@intrinsic
def load_row(typing: Any, array: Any, row: Any) -> Any:
    """Return `array[row]` as a `SimdVector`, for a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_emit_row_address(context, builder, signature, arguments), align=8)

    return SimdVector()(array, types.intp), generate


@intrinsic
def store_row(typing: Any, array: Any, row: Any, vector: Any) -> Any:
    """array[row] = vector, for a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _emit_row_address(context, builder, signature, arguments), align=8)

    return types.void(array, types.intp, vector), generate


@intrinsic
def make_zero_row(typing: Any) -> Any:
    return SimdVector()(), lambda *_: _SIMD_TYPE(None)


def _define_operator(operation: Any, instruction: str) -> None:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = arguments
        left = left if left.type == _SIMD_TYPE else emit_broadcast(builder, left, _SIMD_TYPE)
        return getattr(builder, instruction)(left, right, flags=["contract"])

    extending.type_callable(operation)(
        lambda context: lambda left, right: right if isinstance(right, SimdVector) else None
    )
    for left_type in (SimdVector, types.float64):
        extending.lower_builtin(operation, left_type, SimdVector)(generate)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")


def bind_fortran(library: str, name: str) -> Any:
    """Return a routine of SciPy's "blas" or "lapack", called by symbol name so that numba can cache it.

    It takes one tuple of numbers and pointers, and returns LAPACK's `info`. Integers are passed with 64 bits:
    on a little-endian machine they also read as 32-bit integers and as characters.
    """
    symbol = f"meshgp_{name}"
    binding.add_symbol(symbol, extending.get_cython_function_address(f"scipy.linalg.cython_{library}", name))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointers = [
            value if isinstance(value.type, ir.PointerType) else cgutils.alloca_once_value(builder, value)
            for value in cgutils.unpack_tuple(builder, arguments[0])
        ]
        info = cgutils.alloca_once_value(builder, ir.IntType(64)(0))
        _emit_call(builder, symbol, [*pointers, info] if library == "lapack" else pointers)
        return builder.load(info)

    return intrinsic(lambda typing, arguments: (types.int64(arguments), generate))


def _emit_call(builder: Any, symbol: str, arguments: list[Any]) -> None:
    function_type = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(cgutils.get_or_insert_function(builder.module, function_type, symbol), arguments)
