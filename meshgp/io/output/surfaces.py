"""Writing vertices, simplices and their arrays as VTU, PLY or GIFTI."""

from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from meshgp.io.meshes.brain import import_nibabel
from meshgp.io.meshes.cell_types import CellType
from meshgp.io.meshes.ply_header import PLY_TYPES
from meshgp.io.meshes.raw import Arrays
from meshgp.io.output.columns import (
    check_numeric_arrays,
    flatten_columns,
    is_text,
    quote_xml_attribute,
    sanitise_xml_text,
)
from meshgp.support.errors import InputError
from meshgp.support.types import Floats, Indices


def write_vtu(path: Path, points: Floats, cells: Indices, point_data: Arrays, cell_data: Arrays) -> None:
    cell_count, corner_count = cells.shape
    cell_type = (CellType.VERTEX, CellType.LINE, CellType.TRIANGLE, CellType.TETRA)[corner_count - 1]
    sections: dict[str, Arrays] = {
        "Points": {"Points": _pad_to_3d(points)},
        "Cells": {
            "connectivity": _narrow_integers(cells).ravel(),
            "offsets": _narrow_integers(corner_count * np.arange(1, cell_count + 1)),
            "types": np.full(cell_count, cell_type, np.uint8),
        },
        "PointData": point_data,
        "CellData": cell_data,
    }
    with open(path, "w", encoding="utf-8") as file:
        file.write(
            '<?xml version="1.0"?>\n'
            '<VTKFile type="UnstructuredGrid" version="1.0" byte_order="LittleEndian" header_type="UInt64">\n'
            f'<UnstructuredGrid>\n<Piece NumberOfPoints="{len(points)}" NumberOfCells="{cell_count}">\n'
        )
        for tag, arrays in sections.items():
            file.writelines(_format_vtu_section(tag, arrays))
        file.write("</Piece>\n</UnstructuredGrid>\n</VTKFile>\n")


def _format_vtu_section(tag: str, arrays: Arrays) -> Iterator[str]:
    """ParaView shows the array named by `Scalars` when it opens the file."""
    scalars = [name for name, array in arrays.items() if array.ndim == 1 and array.dtype.kind == "f"]
    yield f"<{tag} Scalars={quote_xml_attribute(scalars[0])}>\n" if scalars else f"<{tag}>\n"
    for name, array in arrays.items():
        element = "Array" if is_text(array) else "DataArray"
        if is_text(array):
            type_name = "String"
            data = "".join(f"{text}\0" for text in array.flat).encode()
        else:
            type_name = array.dtype.name.title().replace("Uint", "UInt")
            data = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
        yield (
            f'<{element} type="{type_name}" Name={quote_xml_attribute(name)} '
            f'NumberOfComponents="{array.shape[1] if array.ndim > 1 else 1}" format="binary">\n'
        )
        yield b64encode(len(data).to_bytes(8, "little") + data).decode()
        yield f"\n</{element}>\n"
    yield f"</{tag}>\n"


def write_ply(path: Path, points: Floats, cells: Indices, point_data: Arrays, cell_data: Arrays) -> None:
    axes = dict(zip("xyz", _pad_to_3d(points).T, strict=True))
    properties, columns = _convert_ply_columns(flatten_columns(axes, point_data))
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(points)}\n{properties}"
    elements = [columns]
    if cells.shape[1] == 3:
        properties, columns = _convert_ply_columns(flatten_columns(cell_data))
        header += f"element face {len(cells)}\nproperty list uchar int vertex_indices\n{properties}"
        elements.append([np.full(len(cells), 3, "u1"), *cells.astype("<i4").T, *columns])
    with open(path, "wb") as file:
        file.write(f"{header}end_header\n".encode())
        file.writelines(np.rec.fromarrays(columns).tobytes() for columns in elements)


def _convert_ply_columns(arrays: Arrays) -> tuple[str, list[NDArray[Any]]]:
    """Return the header lines and the columns. A name is one ASCII word, so it is percent-encoded."""
    type_names = {dtype: name for name, dtype in PLY_TYPES.items()}
    properties = ""
    columns = []
    for name, array in check_numeric_arrays(arrays, "PLY").items():
        column = _narrow_integers(array) if array.dtype.kind in "iu" and array.itemsize == 8 else array
        if column.dtype.name not in type_names:  # PLY has no 64-bit integers
            column = _convert_precision(name, column, np.float64, tolerance=0)
        properties += f"property {type_names[column.dtype.name]} {quote(name)}\n"
        columns.append(column.astype(column.dtype.newbyteorder("<"), copy=False))
    return properties, columns


def write_gifti(path: Path, points: Floats, cells: Indices, point_data: Arrays) -> None:
    """GIFTI holds int32 and float32 only. A .func.gii or .shape.gii file holds arrays and no surface."""
    gifti = import_nibabel().gifti
    arrays = []
    if not path.name.lower().endswith((".func.gii", ".shape.gii")):
        edge_length = np.median(np.linalg.norm(points[cells[:, 0]] - points[cells[:, 1]], axis=1))
        points = _convert_precision("vertices", _pad_to_3d(points), np.float32, 0.01 * edge_length)
        arrays.append(gifti.GiftiDataArray(points, "pointset"))
        arrays.append(gifti.GiftiDataArray(cells.astype(np.int32), "triangle"))
    for name, array in check_numeric_arrays(flatten_columns(point_data), "GIFTI").items():
        column = _narrow_integers(array) if array.dtype.kind in "iu" else array
        if column.dtype != np.int32:
            column = _convert_precision(name, column, np.float32, _compute_tolerance(column))
        arrays.append(gifti.GiftiDataArray(column, meta={"Name": sanitise_xml_text(name)}))
    path.write_bytes(gifti.GiftiImage(darrays=arrays).to_bytes())


def _compute_tolerance(column: NDArray[Any]) -> float:
    """Return the rounding error that leaves a column's differences intact: 1e-3 of its range.

    Integers must be exact. Above 2^24, float32 merges whole numbers such as epoch times, so the
    interquartile range applies, which a few zeros among them do not widen.
    """
    finite = column[np.isfinite(column)]
    if column.dtype.kind != "f" or not len(finite):
        return 0
    magnitude = np.abs(finite).max()
    if magnitude > 2**24:
        return 1e-3 * float(np.ptp(np.percentile(finite, [25, 75]))) or 0.5
    is_constant = np.ptp(finite) <= 1e-9 * magnitude
    return 1e-3 * float(magnitude if is_constant else np.ptp(finite))


def _convert_precision(name: str, array: NDArray[Any], dtype: type, tolerance: float) -> NDArray[Any]:
    with np.errstate(over="ignore", invalid="ignore"):
        converted: NDArray[Any] = array.astype(dtype)
        restored = converted.astype(array.dtype)
        errors = np.maximum(restored, array) - np.minimum(restored, array)
    if (errors > tolerance).any():
        raise InputError(
            f"this format stores {name!r} as {converted.dtype}, whose precision changes it by up to "
            f"{np.nanmax(errors):.3g}",
            remedy="write a .vtu or .npz file, or subtract an offset",
        )
    return converted


def _pad_to_3d(points: Floats) -> Floats:
    return np.pad(points, ((0, 0), (0, 3 - points.shape[1])))


def _narrow_integers(integers: Indices) -> Indices:
    narrowed = integers.astype(np.int32)
    return narrowed if np.array_equal(narrowed, integers) else integers
