"""Gmsh's MSH files of versions 2, 4.1 and 4.2, as text or binary.

Nodes and elements have tags in any order and with gaps. Elements and data sections refer to those tags.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meshgp.io.meshes import raw
from meshgp.io.meshes.cell_types import GMSH_OFFSET, CellType, build_type_error, generate_gmsh_nodes
from meshgp.io.meshes.cursor import Cursor, build_truncation_error, parse_numbers
from meshgp.io.source import read_bytes
from meshgp.support.errors import InputError, notify
from meshgp.support.types import FilePath, Floats, Indices


def read_gmsh(path: FilePath) -> raw.RawMesh:
    sections = _split_sections(read_bytes(path))
    if "Polytopes" in sections:
        raise build_type_error("polygon and polyhedron")
    for name in "MeshFormat", "Nodes", "Elements":  # appending a view to a file repeats its mesh
        if len(set(sections[name])) != 1:
            raise InputError(f"expected one ${name} section, but found {len(sections[name])}")
    if "ElementNodeData" in sections:
        notify(f"{path}: skipped $ElementNodeData, which has several values at each node")
    parser = _GmshParser(sections["MeshFormat"][0])
    node_tags, vertices = parser.read_nodes(sections["Nodes"][0])
    if parser.is_version2:
        cells, element_data = parser.read_element_list(sections["Elements"][0])
    else:
        cells, element_data = parser.read_element_blocks(sections)
    connectivity = _find_tags(node_tags, cells.connectivity, "node")
    point_data = parser.read_fields(sections["NodeData"], node_tags, "node")
    cell_data = parser.read_fields(sections["ElementData"], element_data.pop("tag"), "element")
    if not np.array_equal(node_tags, np.arange(1, len(node_tags) + 1)):
        point_data.setdefault("original_ids", node_tags.astype(np.int64))
    cells = raw.Cells(connectivity, cells.offsets, cells.types)
    return raw.RawMesh(vertices, cells, point_data, element_data | cell_data)


def _split_sections(data: bytes) -> dict[str, list[bytes]]:
    sections = defaultdict(list)
    cursor = Cursor(data)
    while header := cursor.read_match(rb"[^$]*\$\w*.*\n?"):
        name = header.partition("$")[2]
        end = data.find(f"$End{name}".encode(), cursor.position)
        if end < 0:
            raise build_truncation_error(f"${name[:40]}")
        sections[name].append(data[cursor.position : end])
        cursor.position = end + 1
    return sections


@cache
def _get_element_type(code: int) -> tuple[int, int]:
    """Return the cell type and the node count for a Gmsh element type."""
    linear_types = {
        1: (CellType.LINE, 2),
        2: (CellType.TRIANGLE, 3),
        3: (CellType.QUAD, 4),
        4: (CellType.TETRA, 4),
        5: (CellType.HEXAHEDRON, 8),
        6: (CellType.WEDGE, 6),
        7: (CellType.PYRAMID, 5),
        15: (CellType.VERTEX, 1),
    }
    return linear_types.get(code) or (GMSH_OFFSET + code, len(generate_gmsh_nodes(code)))


def _find_tags(defined_tags: Indices, tags: Indices, noun: str) -> Indices:
    """Return the index of each of `tags` in `defined_tags`."""
    order = np.argsort(defined_tags, kind="stable")
    sorted_tags = defined_tags[order]
    if not np.diff(sorted_tags).all():
        raise InputError(f"two {noun}s have the same tag")
    is_contiguous = sorted_tags[-1] - sorted_tags[0] == len(order) - 1
    ranks = (tags - sorted_tags[0]).astype(np.int64) if is_contiguous else np.searchsorted(sorted_tags, tags)
    if len(undefined := tags[sorted_tags.take(ranks, mode="clip") != tags]):
        raise InputError(f"the {noun} tag {undefined[0]:.0f} is used, but not defined")
    return order[ranks]


class _GmshParser:
    """Reads one section at a time. Text is parsed first, and then read as binary numbers of one dtype."""

    def __init__(self, mesh_format: bytes) -> None:
        header = Cursor(mesh_format)
        self.version, file_type, size_width = header.read_words()
        if not re.fullmatch(r"2(\.\d+)?|4\.[12]", self.version):
            raise InputError(f"MSH version {self.version} is not supported", remedy="export 2.2, 4.1 or 4.2")
        self.is_version2 = self.version.startswith("2")
        self.is_binary = file_type == "1"
        order = "<" if mesh_format.startswith(b"\1", header.position) else ">"
        self.binary_dtypes = {"int": f"{order}i4", "size": f"{order}i{size_width}", "double": f"{order}f8"}

    def read_nodes(self, payload: bytes) -> tuple[Indices, Floats]:
        """Return the tags (n,) and the coordinates (n, 3), in the file's order."""
        if self.is_version2:
            header = Cursor(payload)
            node_count = int(header.read_line())
            self._open_section(payload[header.position :], "Nodes")
            return self._read_records(node_count, 3)
        self._open_section(payload, "Nodes")
        tags = []
        coordinates = []
        for _ in range(self._read_integers(4, "size")[0]):
            dimension, _, is_parametric = self._read_integers(3, "int")
            [node_count] = self._read_integers(1, "size")
            tags.append(self._read_array(node_count, "size"))
            coordinates.append(self._read_rows(node_count, 3 + dimension * is_parametric, "double")[:, :3])
        return np.concatenate(tags), np.concatenate(coordinates)

    def read_element_list(self, payload: bytes) -> tuple[raw.Cells, raw.Arrays]:
        """Read version 2, where an element is its tag, its attributes and its nodes.

        In text, the type and the attribute count follow the tag. In binary, they head a run of elements.
        """
        count_line, _, payload = payload.partition(b"\n")
        self._open_section(payload, "Elements")
        numbers = self._read_array(len(self.cursor.data) // np.dtype(self.dtypes["int"]).itemsize, "int")
        values = numbers.tolist()
        records = []
        position = run_length = 0
        for _ in range(int(count_line)):
            if self.is_binary and not run_length:
                code, run_length, attribute_count = values[position : position + 3]
                position += 3
            elif not self.is_binary:
                _, code, attribute_count = values[position : position + 3]
            cell_type, size = _get_element_type(code)
            first_node = position + (1 if self.is_binary else 3) + attribute_count
            physical_tag = values[first_node - attribute_count] if attribute_count else 0
            records.append((values[position], physical_tag, cell_type, first_node, size))
            position = first_node + size
            run_length -= 1
        if position != len(values):
            raise InputError(f"$Elements does not hold the {int(count_line):,} elements that it declares")
        tags, physical_tags, types, first_nodes, sizes = np.array(records, np.int64).reshape(-1, 5).T
        cells = raw.Cells(
            numbers[raw.concatenate_ranges(first_nodes, sizes)], raw.compute_offsets(sizes), types
        )
        return cells, {"tag": tags, "phys_tag": physical_tags}

    def read_element_blocks(self, sections: dict[str, list[bytes]]) -> tuple[raw.Cells, raw.Arrays]:
        """Read version 4, where each block has the elements of one type on one entity."""
        physical_tags = dict(self._read_physical_tags(sections))
        self._open_section(sections["Elements"][0], "Elements")
        blocks = []
        arrays = [{"tag": np.empty(0, int), "phys_tag": np.empty(0, int)}]
        for _ in range(self._read_integers(4, "size")[0]):
            dimension, entity, code = self._read_integers(3, "int")
            [element_count] = self._read_integers(1, "size")
            cell_type, size = _get_element_type(code)
            rows = self._read_rows(element_count, 1 + size, "size")
            blocks.append(raw.Cells.from_rows(cell_type, rows[:, 1:]))
            physical_tag = physical_tags.get((dimension, entity), 0)
            arrays.append({"tag": rows[:, 0], "phys_tag": np.full(element_count, physical_tag)})
        return raw.Cells.concatenate(blocks), raw.concatenate_arrays(arrays)

    def read_fields(self, payloads: list[bytes], defined_tags: Indices, noun: str) -> raw.Arrays:
        """Return an array for each time step of each view, with its partitions merged and NaN elsewhere."""
        fields: dict[tuple[str, int, int], Floats] = {}
        occurrences: Counter[tuple[Any, ...]] = Counter()
        for payload in payloads:
            header = Cursor(payload)
            strings, _, integers = (
                [header.read_line() for _ in range(min(int(header.read_line()), len(payload)))]
                for _ in range(3)
            )
            name = strings[0].strip('"') if strings else "data"
            step, width, row_count, *partition = map(int, integers)
            self._open_section(payload[header.position :], f"{noun.title()}Data")
            occurrences[name, step, *partition] += 1
            key = name, step, occurrences[name, step, *partition]
            for tags, values in self._read_field_blocks(row_count, width):
                field = fields.setdefault(key, np.full((len(defined_tags), width), np.nan))
                field[_find_tags(defined_tags, tags, noun)] = values
        return raw.collect_arrays(
            (name, field[:, 0] if field.shape[1] == 1 else field) for (name, *_), field in fields.items()
        )

    def _read_field_blocks(self, row_count: int, width: int) -> Iterator[tuple[Indices, Floats]]:
        if self.version != "4.2":
            yield self._read_records(row_count, width)
            return
        for _ in range(self._read_integers(4, "size")[0]):
            [row_count] = self._read_integers(1, "size")
            yield self._read_array(row_count, "size"), self._read_rows(row_count, width, "double")

    def _read_physical_tags(self, sections: dict[str, list[bytes]]) -> Iterator[tuple[tuple[int, int], int]]:
        """Yield (dimension, entity tag) and the first physical tag, or 0, of each entity."""
        name = "PartitionedEntities" if "PartitionedEntities" in sections else "Entities"
        if name not in sections:
            return
        self._open_section(sections[name][0], name)
        if name == "PartitionedEntities":
            self._read_array(1, "size")  # partition count
            self._read_list(2)  # ghost entities
        for dimension, entity_count in enumerate(self._read_integers(4, "size")):
            for _ in range(entity_count):
                [entity] = self._read_integers(1, "int")
                if name == "PartitionedEntities":
                    self._read_array(2, "int")  # parent entity
                    self._read_list()  # partitions
                self._read_array(6 if dimension else 3, "double")  # bounding box
                yield (dimension, entity), next(iter(self._read_list()), 0)
                if dimension:
                    self._read_list()  # bounding entities
                if dimension and self.version == "4.2":
                    self._read_list(2)  # embedded entities

    def _open_section(self, payload: bytes, name: str) -> None:
        text_dtype = "i8" if name == "Elements" else "f8"
        self.section = f"${name}"
        self.dtypes = self.binary_dtypes if self.is_binary else dict.fromkeys(self.binary_dtypes, text_dtype)
        self.cursor = Cursor(payload if self.is_binary else parse_numbers(payload, text_dtype).tobytes())

    def _read_array(self, count: int, number_type: str) -> NDArray[Any]:
        return self.cursor.read_binary(count, self.dtypes[number_type], self.section)

    def _read_rows(self, row_count: int, width: int, number_type: str) -> NDArray[Any]:
        return self._read_array(row_count * width, number_type).reshape(row_count, width)

    def _read_integers(self, count: int, number_type: str) -> list[int]:
        return list(map(int, self._read_array(count, number_type)))

    def _read_list(self, item_width: int = 1) -> list[int]:
        return self._read_integers(item_width * self._read_integers(1, "size")[0], "int")

    def _read_records(self, row_count: int, width: int) -> tuple[Indices, Floats]:
        """Read rows of a tag and `width` values."""
        dtype = [("tag", self.dtypes["int"]), ("values", self.dtypes["double"], (width,))]
        records = self.cursor.read_binary(row_count, dtype, self.section)
        return records["tag"], records["values"]
