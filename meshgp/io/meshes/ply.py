"""PLY files, as text or binary, with faces of any size and every scalar property."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meshgp.io.meshes import raw
from meshgp.io.meshes.cell_types import CellType
from meshgp.io.meshes.cursor import Cursor, build_truncation_error, parse_numbers, to_native_order
from meshgp.io.meshes.ply_header import PlyElement, PlyProperty, read_header
from meshgp.io.source import read_buffer
from meshgp.support.errors import InputError, notify
from meshgp.support.types import FilePath, Indices

type _Columns = dict[str, tuple[NDArray[Any], Indices | None]]  # values, and their offsets if they are lists


def read_ply(path: FilePath) -> raw.RawMesh:
    cursor = Cursor(read_buffer(path))
    is_text, elements = read_header(cursor)
    if is_text:
        content = dict(_read_text_body(bytes(cursor.data[cursor.position :]), elements))
    else:
        content = {element.name: _read_binary_element(cursor, element) for element in elements}
    point_data = _select_scalars(content.get("vertex", {}))
    if "x" not in point_data or "y" not in point_data:
        raise InputError("the file has no vertices with x and y")
    axes = [point_data.pop(axis) for axis in "xyz" if axis in point_data]
    vertices = np.stack(axes, axis=1, dtype=np.float64)
    for group in ["tetra"], ["face", "tristrips"], ["edge"]:  # by descending dimension
        if names := [name for name in group if name in content]:
            cells = raw.Cells.concatenate(_build_cells(name, content[name]) for name in names)
            cell_data = {} if "tristrips" in names else _select_scalars(content[names[0]])
            return raw.RawMesh(vertices, cells, point_data, cell_data)
    return raw.RawMesh(vertices, point_data=point_data)


def _read_text_body(text: bytes, elements: list[PlyElement]) -> Iterator[tuple[str, _Columns]]:
    """Each line that is not blank is a record."""
    line_bounds = np.flatnonzero(np.frombuffer(b"\n" + text + b"\n", np.uint8) == ord("\n"))
    word_offsets = np.searchsorted(Cursor(text).word_ends, line_bounds)
    lines = np.flatnonzero(np.diff(word_offsets, prepend=-1))  # the first bound, then each record's end
    if len(lines) - 1 != sum(element.record_count for element in elements):
        raise InputError("the number of lines differs from the header's; the file is cut off or damaged")
    for element in elements:
        bounds = lines[: element.record_count + 1]
        lines = lines[element.record_count :]
        block = text[line_bounds[bounds[0]] : line_bounds[bounds[-1]]]
        is_integer = b"." not in block and all(item.declared_dtype.kind != "f" for item in element.properties)
        values = parse_numbers(block, np.int64 if is_integer else np.float64)  # integers parse faster
        offsets = 8 * (word_offsets[bounds] - word_offsets[bounds[0]])
        columns, ends = _gather_columns(Cursor(values.astype(np.float64).tobytes()), element, offsets[:-1])
        surplus = offsets[1:] - ends
        name = element.properties[0].name
        if surplus.min() < 0 or (surplus.any() and not name.startswith("vertex_ind")):
            raise InputError(
                f"'{element.name}' record {np.argmax(surplus != 0)} does not have the values in the header"
            )
        if surplus.any():  # MeshLab writes undeclared wedge colours, which shift the later properties
            notify(f"the '{element.name}' lines hold undeclared values, so only {name} was read")
        yield element.name, {name: columns[name]} if surplus.any() else columns


def _read_binary_element(cursor: Cursor, element: PlyElement) -> _Columns:
    """Read all records as strided views if they have the first one's list lengths, or else one by one."""
    count = element.record_count
    position, end = _find_record_offsets(cursor, element, 1)
    stride = end - position
    columns: _Columns = {}
    for item in element.properties if cursor.position + count * stride <= len(cursor.data) else ():
        length = 1
        offsets = None
        if item.length_dtype:
            lengths = np.ndarray(count, item.length_dtype, cursor.data, position, stride)
            length = int(lengths[0])
            if not length or (lengths != length).any():
                break
            offsets = np.arange(0, count * length + 1, length)
            position += item.length_dtype.itemsize
        values = np.ndarray((count, length), item.dtype, cursor.data, position, (stride, item.dtype.itemsize))
        columns[item.name] = to_native_order(values.reshape(-1)), offsets
        position += length * item.dtype.itemsize
    if position == end:
        cursor.position += count * stride
        return columns
    *starts, cursor.position = _find_record_offsets(cursor, element, count)
    return _gather_columns(cursor, element, np.array(starts))[0]


def _find_record_offsets(cursor: Cursor, element: PlyElement, record_count: int) -> list[int]:
    """Return the byte offset of each of the next `record_count` records, and of their end."""
    data = cursor.data
    position = cursor.position
    offsets = [position]
    for _ in range(record_count):
        for _, _, dtype, length_dtype in element.properties:
            length = 1
            if length_dtype:
                prefix = data[position : position + length_dtype.itemsize]
                length = int.from_bytes(prefix, "big" if length_dtype.byteorder == ">" else "little")
                position += length_dtype.itemsize
            position += length * dtype.itemsize
        if position > len(data):
            raise build_truncation_error(f"its {element.record_count:,} '{element.name}' records")
        offsets.append(position)
    return offsets


def _gather_columns(cursor: Cursor, element: PlyElement, starts: Indices) -> tuple[_Columns, Indices]:
    """Return the properties of the records at the byte offsets `starts`, and the offsets of their ends."""

    def gather_values(dtype: np.dtype[Any], positions: Indices) -> NDArray[Any]:
        return np.ndarray(len(cursor.data) - dtype.itemsize + 1, dtype, cursor.data, strides=1)[positions]

    columns: _Columns = {}
    for item in element.properties:
        positions = starts
        offsets = None
        lengths: Any = 1
        if item.length_dtype:
            lengths = gather_values(item.length_dtype, starts)
            if not 0 <= lengths.min() <= lengths.sum(dtype=float) <= len(cursor.data):
                raise build_truncation_error(f"its {element.record_count:,} '{element.name}' records")
            lengths = lengths.astype(np.int64)
            offsets = raw.compute_offsets(lengths)
            starts = starts + item.length_dtype.itemsize
            positions = raw.concatenate_ranges(starts, lengths, item.dtype.itemsize)
        columns[item.name] = _convert_values(gather_values(item.dtype, positions), item), offsets
        starts = starts + lengths * item.dtype.itemsize
    return columns, starts


def _convert_values(values: NDArray[Any], item: PlyProperty) -> NDArray[Any]:
    """Give parsed text its declared integer dtype, unless that changes a value."""
    if values.dtype.kind == item.declared_dtype.kind:
        return to_native_order(values)
    with np.errstate(invalid="ignore"):
        integers = values.astype(item.declared_dtype)
    return integers if (integers == values).all() else values


def _build_cells(element_name: str, columns: _Columns) -> raw.Cells:
    if element_name == "edge" and "vertex1" in columns:
        ends = [columns.pop(name)[0] for name in ("vertex1", "vertex2")]
        return raw.Cells.from_rows(CellType.LINE, np.column_stack(ends))
    indices, offsets = columns.get("vertex_indices") or columns.get("vertex_index") or (None, None)
    if indices is None or offsets is None:
        raise InputError(f"the element '{element_name}' has no list named vertex_indices")
    if element_name == "tristrips":  # an index of -1 starts a new strip
        starts = np.union1d(offsets, np.flatnonzero(indices < 0))
        offsets = raw.compute_offsets(indices >= 0)[starts]
        indices = indices[indices >= 0]
    cell_types = {"tetra": CellType.TETRA, "tristrips": CellType.STRIP}
    return raw.Cells.from_offsets(cell_types.get(element_name, CellType.POLYGON), indices, offsets)


def _select_scalars(columns: _Columns) -> raw.Arrays:
    return {name: values for name, (values, offsets) in columns.items() if offsets is None}
