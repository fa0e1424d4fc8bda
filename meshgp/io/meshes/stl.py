"""STL files: separate triangles, welded where their corners are exactly equal."""

import re

import numpy as np

from meshgp.io.meshes.cell_types import CellType
from meshgp.io.meshes.cursor import build_truncation_error, parse_numbers
from meshgp.io.meshes.raw import Cells, RawMesh
from meshgp.io.source import read_bytes
from meshgp.support.errors import InputError, notify
from meshgp.support.types import FilePath, Floats

_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def read_stl(path: FilePath) -> RawMesh:
    import pyarrow as pa

    corners = _parse_corners(read_bytes(path)) + 0.0  # -0 becomes 0
    if not len(corners):
        raise InputError("the file holds no triangles")
    # Arrow's hash table numbers the distinct corners in order of first appearance.
    keys = pa.Array.from_buffers(pa.binary(corners[0].nbytes), len(corners), [None, pa.py_buffer(corners)])
    encoded = keys.dictionary_encode()
    vertices = np.frombuffer(encoded.dictionary.buffers()[1], (corners.dtype, 3), len(encoded.dictionary))
    triangles = np.from_dlpack(encoded.indices).astype(np.int64).reshape(-1, 3)
    notify(
        f"{path} holds {len(triangles):,} loose triangles, as STL does; their corners were welded into "
        f"{len(vertices):,} vertices, numbered in order of first appearance"
    )
    return RawMesh(vertices, Cells.from_rows(CellType.TRIANGLE, triangles))


def _parse_corners(data: bytes) -> Floats:
    """Return the corners (3 m, 3). A binary file may start with 'solid' too, so the size decides."""
    triangle_count = int.from_bytes(data[80:84], "little")
    surplus = len(data) - 84 - triangle_count * _FACET.itemsize
    if surplus > 0 and surplus % _FACET.itemsize == 0 and any(data[-surplus:]):
        raise InputError(f"the header declares {triangle_count:,} triangles, but the file holds more")
    if surplus >= 0:
        return np.frombuffer(data, _FACET, triangle_count, 84)["corners"].reshape(-1, 3)
    text = data.lower()
    if not re.search(rb"end ?solid", text[-1024:]):
        raise build_truncation_error("its triangles")
    rows = re.findall(rb"vertex\s+([-+.\d]\S*\s+\S+\s+\S+)", text)
    if len(rows) != 3 * text.count(b"endloop"):
        raise InputError("a facet does not have three vertices with numbers for x, y and z")
    return parse_numbers(b" ".join(rows), np.float64).reshape(len(rows), 3)
