"""The header of a PLY file."""

from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from meshgp.io.meshes.cursor import Cursor, build_truncation_error
from meshgp.support.errors import InputError

PLY_TYPES = {
    "char": "int8",
    "uchar": "uint8",
    "short": "int16",
    "ushort": "uint16",
    "int": "int32",
    "uint": "uint32",
    "float": "float32",
    "double": "float64",
}


class PlyProperty(NamedTuple):
    """Text is parsed to float64 before it is read, so its `dtype` and `length_dtype` are float64."""

    name: str
    declared_dtype: np.dtype[Any]
    dtype: np.dtype[Any]
    length_dtype: np.dtype[Any] | None  # None unless the property is a list


class PlyElement(NamedTuple):
    name: str
    record_count: int
    properties: list[PlyProperty]


def read_header(cursor: Cursor) -> tuple[bool, list[PlyElement]]:
    """Return whether the body is text, and the elements that it holds."""
    if cursor.read_line().lower().lstrip("\ufeff") != "ply":
        raise InputError("a PLY file starts with 'ply', and this one does not")
    order = ""
    elements = []
    while (words := cursor.read_words()) != ["end_header"]:
        match words:
            case []:
                raise build_truncation_error("its header")
            case ["format", name, _]:
                order = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}[name]
            case ["element", name, count] if count.isdecimal():
                elements.append(PlyElement(name, int(count), []))
            case ["property", "list", _, type_name, name] | ["property", type_name, name]:
                length_dtype = _get_dtype(words[2], order) if words[1] == "list" else None
                dtypes = _get_dtype(type_name, "="), _get_dtype(type_name, order), length_dtype
                elements[-1].properties.append(PlyProperty(unquote(name), *dtypes))
            case ["format" | "element" | "property", *_]:
                raise InputError(f"cannot read the header line {' '.join(words)[:60]!r}")
    return not order, [element for element in elements if element.properties and element.record_count]


def _get_dtype(type_name: str, order: Any) -> np.dtype[Any]:
    if type_name not in (*PLY_TYPES, *PLY_TYPES.values(), "int64", "uint64"):
        raise InputError(f"a property has the unknown data type {type_name!r}")
    return np.dtype(PLY_TYPES.get(type_name, type_name)).newbyteorder(order) if order else np.dtype(float)
