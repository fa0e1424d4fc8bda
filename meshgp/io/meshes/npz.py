"""Meshes, fields and a simulator's runs in NumPy's .npz files."""

import numpy as np

from meshgp.io.meshes.cell_types import CellType
from meshgp.io.meshes.raw import Arrays, Cells, RawMesh
from meshgp.io.source import report_parse_errors
from meshgp.support.errors import InputError
from meshgp.support.types import FilePath

CELL_NAMES = ("cells", "tetrahedra", "faces", "triangles")


def read_arrays(path: FilePath) -> Arrays:
    """Return every array except scalars."""
    with report_parse_errors(path), open(path, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
        return {name: array for name, array in archive.items() if array.ndim}


def read_npz(path: FilePath) -> RawMesh:
    arrays = read_arrays(path)
    return build_npz_mesh(arrays) if "vertices" in arrays else RawMesh.from_point_data(arrays)


def build_npz_mesh(arrays: Arrays) -> RawMesh:
    """Build a mesh from `vertices`, one of `CELL_NAMES`, and the arrays with a row per vertex or cell.

    With as many cells as vertices, the arrays whose names start with 'cell_' are the cell arrays.
    """
    vertices = arrays["vertices"]
    cell_name = next((name for name in CELL_NAMES if name in arrays), "")
    rows = arrays.get(cell_name, np.empty((0, 3), int))
    if cell_name != "faces" and rows.shape[1] > 4:
        raise InputError(
            f"{cell_name!r} has {rows.shape[1]} columns, so it holds neither triangles nor tetrahedra",
            remedy="name polygons 'faces', and save other cells as .vtu",
        )
    is_solid = rows.shape[1] == 4 and cell_name != "faces"
    cells = Cells.from_rows(CellType.TETRA if is_solid else CellType.POLYGON, rows)
    point_data = {}
    cell_data = {}
    for name, array in arrays.items():
        if name in ("vertices", cell_name):
            continue
        if len(array) == len(cells) and (len(cells) != len(vertices) or name.startswith("cell_")):
            cell_data[name] = array
        elif len(array) == len(vertices):
            point_data[name] = array
    return RawMesh(vertices, cells, point_data, cell_data)


def select_run_fields(arrays: Arrays) -> Arrays:
    """Return the arrays with a row for each row of `params`."""
    run_count = len(arrays["params"])
    return {
        name: array
        for name, array in arrays.items()
        if name not in ("params", "vertices", *CELL_NAMES) and array.ndim > 1 and len(array) == run_count
    }
