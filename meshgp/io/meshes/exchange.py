"""OFF, text Medit and MFEM files, through polyxios; binary Medit files, through meshio."""

import io
import re
from typing import Any

import numpy as np

from meshgp.io.meshes import raw
from meshgp.io.meshes.cardiac import read_carto
from meshgp.io.meshes.cell_types import GMSH_OFFSET, build_type_error
from meshgp.io.meshes.cursor import Cursor
from meshgp.io.source import read_bytes, read_text
from meshgp.support.errors import InputError, import_extra
from meshgp.support.types import FilePath

# meshio orders the nodes of the first group as VTK does, and leaves those of the second in Gmsh's order.
_MESHIO_TYPES = {
    "vertex": 1, "line": 3, "triangle": 5, "polygon": 7, "pixel": 8, "quad": 9, "tetra": 10,
    "hexahedron": 12, "wedge": 13, "pyramid": 14, "line3": 21, "triangle6": 22, "quad8": 23, "tetra10": 24,
    "hexahedron20": 25, "wedge15": 26, "pyramid13": 27, "quad9": 28, "hexahedron27": 29, "triangle7": 34,
    "VTK_LAGRANGE_CURVE": 68, "VTK_LAGRANGE_TRIANGLE": 69, "VTK_LAGRANGE_QUADRILATERAL": 70,
    "VTK_LAGRANGE_TETRAHEDRON": 71, "VTK_LAGRANGE_HEXAHEDRON": 72,
} | {
    name: GMSH_OFFSET + code
    for name, code in {
        "pyramid14": 14, "triangle10": 21, "triangle15": 23, "triangle21": 25, "line4": 26, "line5": 27,
        "tetra20": 29, "tetra35": 30, "quad16": 36, "quad25": 37, "hexahedron64": 92, "hexahedron125": 93,
    }.items()
}  # fmt: skip


def read_off(path: FilePath) -> raw.RawMesh:
    """Some writers, ModelNet's among them, leave no space after 'OFF'."""
    return _parse_mesh(re.sub(rb"\A(\s*OFF)(?=\d)", rb"\1\n", read_bytes(path)), ".off")


def read_dot_mesh(path: FilePath) -> raw.RawMesh:
    """Read CARTO, Medit or MFEM, which all use the suffix .mesh.

    The checks refuse what polyxios would skip, or would misread as vertex coordinates.
    """
    if b"#TriangulatedMeshVersion" in read_bytes(path, 64):
        return read_carto(path)
    text = re.sub("#.*", "", read_text(path))
    unsupported_mfem = r"MFEM (?!mesh v1).*|FiniteElementCollection: (?!H1_\dD_P1\b|Linear\b).*"
    if "MFEM" in text and (match := re.search(unsupported_mfem, text)):
        raise InputError(
            f"periodic, curved, NURBS, inline and non-conforming MFEM meshes are not supported ({match[0]})",
            remedy="export a .vtk file",
        )
    if match := re.search(r"P((?<=sP)\d|oly\w+)", text) or re.search(r"Q\d", text):  # as in TrianglesP2
        raise build_type_error(text[: match.end()].rsplit(maxsplit=1)[-1])
    return _parse_mesh(text.encode(), ".mesh")


def read_binary_medit(path: FilePath) -> raw.RawMesh:
    """Check the linked list of sections first: meshio skips higher-order elements, and accepts truncation."""
    cursor = Cursor(read_bytes(path))
    order = "<" if cursor.data[0] else ">"
    _, version = cursor.read_binary(2, f"{order}i4", "its header")
    while (keyword := cursor.read_binary(1, f"{order}i4", "a section").item()) != 54:  # End
        if keyword in (24, 25, 27, 30, 33, 46, 47, *range(86, 94), *range(96, 104)):
            raise build_type_error(f"{keyword} (a Medit keyword for higher-order or polyhedral elements)")
        next_position = cursor.read_binary(1, f"{order}i{8 if version > 2 else 4}", "a section").item()
        cursor.position = max(cursor.position, next_position)
    meshio = import_extra("meshio", "meshio", "A binary Medit file")
    with open(
        path, "rb"
    ) as file:  # meshio.read exits the process on a bad file, and needs a lower-case suffix
        return convert_meshio_mesh(meshio.medit._medit.read_binary_buffer(file))


def convert_meshio_mesh(mesh: Any) -> raw.RawMesh:
    if unknown := [block.type for block in mesh.cells if block.type not in _MESHIO_TYPES]:
        raise build_type_error(repr(unknown[0]))
    blocks = (raw.Cells.from_rows(_MESHIO_TYPES[block.type], block.data) for block in mesh.cells)
    point_data = {name: np.asanyarray(array) for name, array in mesh.point_data.items()}
    cell_data: dict[str, Any] = {
        name: np.ma.concatenate(arrays) for name, arrays in mesh.cell_data.items() if arrays
    }
    return raw.RawMesh(mesh.points, raw.Cells.concatenate(blocks), point_data, cell_data)


def convert_polyxios_mesh(mesh: Any) -> raw.RawMesh:
    from polyxios._element_types import ELEMENT_TYPES_INV, POLYXIOS_TO_VTK

    codes, inverse = np.unique(mesh.element_types, return_inverse=True)
    types = np.array([POLYXIOS_TO_VTK[ELEMENT_TYPES_INV[code]] for code in codes.tolist()], np.uint8)
    cells = raw.Cells(mesh.connectivity, mesh.offsets, types[inverse])
    return raw.RawMesh(mesh.vertices, cells, dict(mesh.vertex_attrs), dict(mesh.element_attrs))


def _parse_mesh(data: bytes, suffix: str) -> raw.RawMesh:
    import polyxios

    return convert_polyxios_mesh(polyxios.read(io.BytesIO(data), fmt=suffix))
