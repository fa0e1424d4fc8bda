"""GIFTI and FreeSurfer files, through nibabel."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from meshgp.io.meshes.cell_types import CellType
from meshgp.io.meshes.cursor import build_truncation_error, to_native_order
from meshgp.io.meshes.raw import Cells, RawMesh, collect_arrays
from meshgp.io.source import read_bytes
from meshgp.support.errors import InputError, import_extra
from meshgp.support.types import FilePath


def import_nibabel() -> Any:
    return import_extra("nibabel", "brain", "A GIFTI or FreeSurfer file")


def read_gifti(path: FilePath) -> RawMesh:
    """A node index gives the vertex of each row of the other arrays, so they are sorted by it."""
    if re.search(rb"Dimensionality\s*=\s*.\s*\+?\d\d", read_bytes(path)):  # nibabel loops over the dimensions
        raise InputError("an array declares ten dimensions or more; the file is damaged")
    image = import_nibabel().GiftiImage.from_filename(path)
    points, triangles, node_indices = (
        [to_native_order(np.array(array.data)) for array in image.get_arrays_from_intent(intent)]
        for intent in ("pointset", "triangle", "node index")
    )
    if len(points) > 1:
        raise InputError(f"expected one surface, but found {len(points)} point sets")
    order = np.argsort(node_indices[0].ravel()) if node_indices else slice(None)
    fields = []
    for array in image.darrays:
        if array.intent not in (1008, 1009):  # NIfTI's codes of points and triangles; 2002 is a node index
            name = array.meta.get("Name") or ("vertex" if array.intent == 2002 else "data")
            name = _get_field_name(name) if name.startswith("/") else name  # FreeSurfer writes a path
            values = to_native_order(np.array(array.data))[order]
            fields.append((name, values[:, 0] if values.shape[1:] == (1,) else values))
    if not points:
        return RawMesh.from_point_data(collect_arrays(fields))
    cells = Cells.concatenate(Cells.from_rows(CellType.TRIANGLE, rows) for rows in triangles)
    return RawMesh(points[0], cells, collect_arrays(fields))


def read_freesurfer_surface(path: FilePath) -> RawMesh:
    body = read_bytes(path).split(b"\n", 2)[-1]
    if len(body) < 8 + 12 * sum(np.frombuffer(body[:8], ">u4").tolist()):
        raise build_truncation_error("its surface")
    vertices, triangles = import_nibabel().freesurfer.read_geometry(path)
    return RawMesh(vertices, Cells.from_rows(CellType.TRIANGLE, to_native_order(triangles)))


def read_freesurfer_curvature(path: FilePath) -> RawMesh:
    data = read_bytes(path)
    if int.from_bytes(data[11:15]) != 1:  # a quadrangle surface has the same magic number
        raise InputError("expected a FreeSurfer triangle surface, or a curv file with one value per vertex")
    if len(data) < 15 + 4 * int.from_bytes(data[3:7]):
        raise build_truncation_error("its values")
    values = import_nibabel().freesurfer.read_morph_data(path)
    return RawMesh.from_point_data({_get_field_name(path): to_native_order(values)})


def _get_field_name(path: FilePath) -> str:
    """Return 'thickness' for surf/lh.thickness."""
    return Path(path).name.split(".", 1)[-1]
