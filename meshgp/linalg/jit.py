"""Compiling kernels with numba. Importing this module imports numba."""

import math
import zlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from meshgp.support.types import Array, Floats

_CACHE_LINE_BYTES = 64


def compiled(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """`numba.njit` without the GIL, cached on disk where a directory is writable. Bare or with options."""
    if function is None:
        return partial(compiled, **options)
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
    function.__qualname__ += f"_{_hash_kernel_sources()}"  # the qualified name names the cache files
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # numba found no writable cache directory
        return numba.njit(**options)(function)


@cache
def _hash_kernel_sources() -> str:
    """Return a digest of linalg's kernels. numba's cache misses a change to a callee in another file."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    kernels = (source for source in sources if b"@compiled" in source or b"intrinsic" in source)
    return f"{zlib.crc32(b''.join(kernels)):08x}"


def as_kernel_input(values: ArrayLike, dtype: DTypeLike = np.float64) -> Array:
    """Return a contiguous read-only view, so that a kernel is compiled for one array type only."""
    view = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view


def allocate_aligned(*shape: int) -> Floats:
    """Return zeros that start on a cache line, so that no vector load straddles two lines."""
    size = math.prod(shape)
    buffer = np.zeros(size + _CACHE_LINE_BYTES // 8)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES // 8
    return buffer[start : start + size].reshape(shape)
