"""Legacy VTK files up to version 5.1: POLYDATA and UNSTRUCTURED_GRID, as text or binary."""

from collections import defaultdict
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from meshgp.io.meshes.cell_types import CellType
from meshgp.io.meshes.cursor import Cursor, build_truncation_error, to_native_order
from meshgp.io.meshes.raw import Cells, RawMesh, collect_arrays, compute_offsets
from meshgp.io.source import read_bytes
from meshgp.support.errors import InputError
from meshgp.support.types import FilePath, Indices

_DTYPES = {
    "bit": "u1",
    "char": "i1",
    "signed_char": "i1",
    "unsigned_char": "u1",
    "short": "i2",
    "unsigned_short": "u2",
    "int": "i4",
    "unsigned_int": "u4",
    "long": "i8",
    "unsigned_long": "u8",
    "float": "f4",
    "double": "f8",
    "vtkidtype": "i4",
} | {f"vtktype{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
_POLYDATA_TYPES = {  # in the order of their cell data
    "VERTICES": CellType.POLY_VERTEX,
    "LINES": CellType.POLY_LINE,
    "POLYGONS": CellType.POLYGON,
    "TRIANGLE_STRIPS": CellType.STRIP,
}
_ATTRIBUTE_WIDTHS = {
    "VECTORS": 3,
    "NORMALS": 3,
    "TENSORS": 9,
    "TENSORS6": 6,
    "GLOBAL_IDS": 1,
    "PEDIGREE_IDS": 1,
    "EDGE_FLAGS": 1,
}


def read_legacy_vtk(path: FilePath) -> RawMesh:
    return _LegacyVtkParser(read_bytes(path)).read_mesh()


class _LegacyVtkParser(Cursor):
    def read_mesh(self) -> RawMesh:
        self._read_header()
        points = types = None
        cell_lists = {}
        attributes: dict[str, list[tuple[str, NDArray[Any]]]] = defaultdict(list)
        owner = "DATASET"  # arrays before POINT_DATA or CELL_DATA describe the whole mesh, and are not kept
        row_count = 0
        while words := self.read_words():
            match keyword := words[0].upper():
                case "POINTS":
                    points = self._read_array(keyword, 3, words[1], words[2])
                case "CELLS" | "VERTICES" | "LINES" | "POLYGONS" | "TRIANGLE_STRIPS":
                    cell_lists[keyword] = self._read_cell_list(keyword, int(words[1]), int(words[2]))
                case "CELL_TYPES":
                    types = self._read_array(keyword, 1, words[1], "int")
                case "POINT_DATA" | "CELL_DATA":
                    owner = keyword
                    row_count = int(words[1])
                case "LOOKUP_TABLE":
                    self._read_colors(keyword, 4, words[2])
                case "FIELD":  # it may also hold arrays of any other length
                    arrays = filter(None, (self._read_field_array() for _ in range(int(words[2]))))
                    attributes[owner] += [(name, array) for name, array in arrays if len(array) == row_count]
                case _:
                    array = self._read_attribute(keyword, words[1:], row_count)
                    attributes[owner].append((unquote(words[1]), array))
        if points is None or ("CELLS" in cell_lists) != (types is not None):
            raise build_truncation_error("POINTS, CELLS or CELL_TYPES")
        if types is not None:
            cells = Cells(*cell_lists["CELLS"], types)
        else:
            cells = Cells.concatenate(
                Cells.from_offsets(cell_type, *cell_lists[keyword])
                for keyword, cell_type in _POLYDATA_TYPES.items()
                if keyword in cell_lists
            )
        point_data = collect_arrays(attributes["POINT_DATA"])
        return RawMesh(points, cells, point_data, collect_arrays(attributes["CELL_DATA"]))

    def _read_header(self) -> None:
        if "vtk datafile" not in " ".join(self.read_words()).lower():
            raise InputError("a legacy VTK file starts with '# vtk DataFile', and this one does not")
        self.read_line()  # the title
        self.is_binary = "".join(self.read_words()).upper() == "BINARY"
        dataset = " ".join(self.read_words()).upper()
        if dataset not in ("DATASET POLYDATA", "DATASET UNSTRUCTURED_GRID"):
            raise InputError(f"expected POLYDATA or an UNSTRUCTURED_GRID, but found {dataset[:40]!r}")

    def _read_cell_list(self, keyword: str, count: int, size: int) -> tuple[Indices, Indices]:
        """Return the connectivity and offsets. Before version 5, each cell starts with its vertex count."""
        if header := self.read_match(rb"\s*OFFSETS.*\n"):
            offsets = self._read_array(keyword, 1, count, header.split()[1])
            _, type_name = self.read_words()
            return self._read_array(keyword, 1, size, type_name), offsets if count else np.zeros(1, int)
        packed = self._read_array(keyword, 1, size, "int")
        stride = size // max(count, 1)
        if size and count * stride == size and (packed[::stride] == stride - 1).all():
            return packed.reshape(count, stride)[:, 1:].ravel(), np.arange(count + 1) * (stride - 1)
        values = packed.tolist()
        starts = []
        position = 0
        while position < size and values[position] >= 0:
            starts.append(position)
            position += values[position] + 1
        if position != size or len(starts) != count:
            raise InputError(f"{keyword} should list {count:,} cells in {size:,} numbers, but does not")
        return np.delete(packed, starts), compute_offsets(packed[starts])

    def _read_attribute(self, keyword: str, words: list[str], row_count: int) -> NDArray[Any]:
        match keyword, words:
            case "SCALARS", [name, type_name, *widths]:
                self.read_match(rb"\s*LOOKUP_TABLE.*\n")
                return self._read_array(name, widths[0] if widths else 1, row_count, type_name)
            case "COLOR_SCALARS", [name, width]:
                return self._read_colors(name, width, row_count)
            case "TEXTURE_COORDINATES", [name, width, type_name]:
                return self._read_array(name, width, row_count, type_name)
            case _, [name, type_name] if keyword in _ATTRIBUTE_WIDTHS:
                return self._read_array(name, _ATTRIBUTE_WIDTHS[keyword], row_count, type_name)
        raise InputError(f"cannot read the section {keyword[:40]!r}; the file is cut off or damaged")

    def _read_colors(self, name: str, width: int | str, row_count: int | str) -> NDArray[Any]:
        """Colours are bytes, which a text file holds divided by 255. Text outside [0, 1] is kept as it is."""
        values = self._read_array(name, width, row_count, "unsigned_char" if self.is_binary else "double")
        if self.is_binary or not ((values >= 0) & (values <= 1)).all():
            return values
        return np.rint(255 * values).astype(np.uint8)

    def _read_field_array(self) -> tuple[str, NDArray[Any]] | None:
        match self.read_words():
            case ["NULL_ARRAY"]:
                return None
            case [name, width, row_count, type_name]:
                return unquote(name), self._read_array(name, width, row_count, type_name)
        raise build_truncation_error("a FIELD")

    def _read_array(self, name: str, width: int | str, row_count: int | str, type_name: str) -> NDArray[Any]:
        width = int(width)
        values = self._read_values(int(row_count) * width, type_name.lower(), f"the array {name!r}")
        if self.read_match(rb"\s*METADATA.*\n"):
            while line := self.read_line():
                for _ in range(min(width, len(self.data)) if line == "COMPONENT_NAMES" else 0):
                    self.read_line()  # blank for a component with no name
        return values if width == 1 else values.reshape(int(row_count), width)

    def _read_values(self, count: int, type_name: str, section: str) -> NDArray[Any]:
        if type_name in ("string", "utf8_string"):
            return np.array([self._read_string(section) for _ in range(count)], dtype=object)
        if type_name not in _DTYPES:
            raise InputError(f"{section} has the unknown data type {type_name[:40]!r}")
        if not self.is_binary:
            return self.read_text(count, np.float64 if type_name == "float" else _DTYPES[type_name], section)
        if type_name == "bit":
            return np.unpackbits(self.read_binary(-(-count // 8), "u1", section), count=count)
        dtype = np.dtype(_DTYPES[type_name]).newbyteorder(">")
        return to_native_order(self.read_binary(count, dtype, section))

    def _read_string(self, section: str) -> str:
        if self.position >= len(self.data):
            raise build_truncation_error(section)
        if not self.is_binary:
            return unquote(self.read_line())
        prefix_size = 8 >> (self.data[self.position] >> 6)  # the first two bits encode it
        prefix = int.from_bytes(self.read_binary(prefix_size, "u1", section).tobytes())
        length = prefix % 2 ** (8 * prefix_size - 2)
        return self.read_binary(length, "u1", section).tobytes().decode(errors="replace")
