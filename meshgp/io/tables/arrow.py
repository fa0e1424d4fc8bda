"""Conversions between NumPy and Arrow. Arrow's own conversions import pandas, which takes 0.3 s."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def to_numpy(array: Any) -> Any:
    """Convert a numeric or boolean array without nulls."""
    if pa.types.is_boolean(array.type):
        return np.from_dlpack(array.cast(pa.uint8())).astype(bool)
    return np.from_dlpack(array)


def from_numpy(array: NDArray[Any]) -> Any:
    data = np.packbits(array, bitorder="little") if array.dtype == bool else np.ascontiguousarray(array)
    return pa.Array.from_buffers(pa.from_numpy_dtype(array.dtype), len(array), [None, pa.py_buffer(data)])


def from_strings(strings: Iterable[str]) -> Any:
    encoded = list(map(str.encode, strings))
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(encoded), buffers).cast(pa.string())


def cast_to_strings(column: Any) -> Any:
    """Return an array of type string, with '' for null."""
    strings = column.cast(pa.string())
    return strings.fill_null(from_strings([""])[0]) if strings.null_count else strings
