"""The meshes of cardiac electrophysiology: openCARP's .pts and .elem, and CARTO's .mesh."""

import re
from itertools import groupby
from pathlib import Path

import numpy as np

from meshgp.io.meshes import raw
from meshgp.io.meshes.cell_types import CellType, build_type_error
from meshgp.io.meshes.cursor import build_truncation_error, parse_numbers
from meshgp.io.source import read_text, report_parse_errors
from meshgp.support.errors import InputError, notify
from meshgp.support.types import FilePath, Floats

# The cell type, and openCARP's node for each of VTK's.
_CARP_ELEMENTS = {
    "Ln": (CellType.LINE, [0, 1]),
    "Tr": (CellType.TRIANGLE, [0, 1, 2]),
    "Qd": (CellType.QUAD, [0, 1, 2, 3]),
    "Tt": (CellType.TETRA, [0, 1, 2, 3]),
    "Hx": (CellType.HEXAHEDRON, [0, 1, 2, 3, 4, 7, 6, 5]),
}


def get_carp_paths(path: FilePath) -> list[Path]:
    """Return the .pts and the .elem path, from either, in its letter case. Any other path is given twice."""
    suffixes = (".PTS", ".ELEM") if re.search(r"\.(PTS|ELEM)", Path(path).name) else (".pts", ".elem")
    return [Path(re.sub(r"(?i)\.(pts|elem)(?=(\.gz)?$)", suffix, str(path))) for suffix in suffixes]


def read_carp(path: FilePath) -> raw.RawMesh:
    """Either file of the pair names both. A .pts file alone, also a laser scanner's, is a point cloud."""
    point_path, element_path = get_carp_paths(path)
    with report_parse_errors(point_path):
        rows = np.loadtxt(_read_counted_lines(point_path), ndmin=2)
    point_data = {f"column_{number}": column for number, column in enumerate(rows.T[3:], 4)}
    if not element_path.exists():
        return raw.RawMesh(rows[:, :3], point_data=point_data)
    blocks = []
    cell_data = []
    with report_parse_errors(element_path):
        for name, lines in groupby(_read_counted_lines(element_path), key=lambda line: line[:2]):
            if name not in _CARP_ELEMENTS:
                raise build_type_error(repr(name))
            cell_type, nodes = _CARP_ELEMENTS[name]
            elements = np.loadtxt([line[2:] or "?" for line in lines], np.int64, ndmin=2)
            blocks.append(raw.Cells.from_rows(cell_type, elements.take(nodes, axis=1)))
            cell_data.append({"region": elements[:, len(nodes)]} if elements.shape[1] > len(nodes) else {})
    return raw.RawMesh(
        rows[:, :3], raw.Cells.concatenate(blocks), point_data, raw.concatenate_arrays(cell_data)
    )


def _read_counted_lines(path: Path) -> list[str]:
    """Return the lines after the first, which holds their number."""
    header, *lines = filter(None, map(str.strip, read_text(path).splitlines()))
    row_count = int(header.split()[0])
    if len(lines) != row_count or not lines:
        raise InputError(f"it declares {row_count:,} rows, but has {len(lines):,}; it is cut off or damaged")
    return lines


def read_carto(path: FilePath) -> raw.RawMesh:
    """A map's value -10000 is missing. Triangles in the group -1000000, such as a valve's, were removed."""
    text = re.sub(r"\n\s*;.*", "", read_text(path))
    _, *parts = re.split(r"\n\[(\w+)\]", text)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    attributes = dict(re.findall(r"(?m)^(\w+)[ \t]*=(.*)", sections.get("GeneralAttributes", "")))
    vertices = _parse_carto_rows(sections, "VerticesSection", int(attributes["NumVertex"]), 7)
    triangles = _parse_carto_rows(sections, "TrianglesSection", int(attributes["NumTriangle"]), 7)
    point_data = {"normals": vertices[:, 3:6], "GroupID": vertices[:, 6].astype(np.int64)}
    if (names := attributes.get("ColorsNames", "").split()) and "VerticesColorsSection" in sections:
        maps = _parse_carto_rows(sections, "VerticesColorsSection", len(vertices), len(names))
        point_data |= raw.collect_arrays(zip(names, np.where(maps == -10000, np.nan, maps).T, strict=True))
    kept = triangles[triangles[:, 6] != -1000000].astype(np.int64)
    if len(kept) < len(triangles):
        notify(f"{path}: left out {len(triangles) - len(kept):,} triangles that CARTO marks as removed")
    cells = raw.Cells.from_rows(CellType.TRIANGLE, kept[:, :3])
    return raw.RawMesh(vertices[:, :3], cells, point_data, {"GroupID": kept[:, 6]})


def _parse_carto_rows(sections: dict[str, str], name: str, row_count: int, width: int) -> Floats:
    """Return the first `width` values of each line 'index = values'. Some exports have unnamed ones after."""
    text = sections.get(name, "")
    numbers = parse_numbers(text.replace("=", " "), np.float64)
    if text.count("=") != row_count or len(numbers) % row_count or len(numbers) <= row_count * width:
        raise build_truncation_error(f"[{name}]")
    rows = numbers.reshape(row_count, -1)
    if (rows[:, 0] != np.arange(row_count)).any():
        raise InputError(f"the rows of [{name}] are not numbered 0, 1, 2, ...")
    return rows[:, 1 : width + 1]
