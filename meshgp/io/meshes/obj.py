"""Wavefront OBJ files. Normals, textures, groups and materials are ignored, so they split no vertex."""

import re
from itertools import compress

import numpy as np

from meshgp.io.meshes.cell_types import CellType, build_type_error
from meshgp.io.meshes.cursor import build_truncation_error, parse_numbers
from meshgp.io.meshes.raw import Cells, RawMesh, compute_offsets
from meshgp.io.source import read_text
from meshgp.support.errors import InputError
from meshgp.support.types import FilePath, Indices


def read_obj(path: FilePath) -> RawMesh:
    text = re.sub("#.*", "", read_text(path)).replace("\\\n", " ")  # a backslash continues a line
    lines = list(map(str.lstrip, text.replace("\t", " ").split("\n")))
    _check_last_line(lines[-1].split())
    keywords = np.array(lines, "U2")
    if any(lines[index].startswith("surf ") for index in np.flatnonzero(keywords == "su")):
        raise build_type_error("'surf' (a free-form surface)")
    is_vertex = keywords == "v "
    if not is_vertex.any():
        raise InputError("it holds no vertices")
    vertices = np.loadtxt(compress(lines, is_vertex.tolist()), usecols=(1, 2, 3), ndmin=2)
    vertex_counts = np.cumsum(is_vertex)
    blocks = (
        _parse_cells(cell_type, list(compress(lines, is_cell.tolist())), vertex_counts[is_cell])
        for cell_type, is_cell in [
            (CellType.POLYGON, keywords == "f "),
            (CellType.POLY_LINE, keywords == "l "),
        ]
        if is_cell.any()
    )
    return RawMesh(vertices, Cells.concatenate(blocks))


def _parse_cells(cell_type: int, lines: list[str], vertex_counts: Indices) -> Cells:
    """Indices count from 1, or if negative, back from the `vertex_counts` vertices above their line."""
    text = re.sub(r"/\S*", "", " ".join(lines))
    numbers = parse_numbers(text.replace(lines[0][:2], "0 "), np.int64)
    starts = np.flatnonzero(numbers == 0)  # no index is 0, so it can replace each line's keyword
    if len(starts) != len(lines):
        raise InputError("a cell names vertex 0, but OBJ counts vertices from 1")
    sizes = np.diff(starts, append=len(numbers)) - 1
    indices = numbers[numbers != 0]
    indices += np.where(indices < 0, np.repeat(vertex_counts, sizes), -1)
    return Cells.from_offsets(cell_type, indices, compute_offsets(sizes))


def _check_last_line(words: list[str]) -> None:
    """OBJ states no counts, so truncation shows only where it leaves an incomplete face."""
    corner_formats = {re.sub(r"-?\d+", "0", corner) for corner in words[1:]}
    if words[:1] == ["f"] and (len(words) < 4 or len(corner_formats) > 1):
        raise build_truncation_error("its last face")
