"""Other libraries' meshes and graphs, recognised by their attributes so that no library is imported."""

from os import PathLike
from typing import Any

import numpy as np

from meshgp.domains import Domain
from meshgp.io.domains import build_domain, read_domain
from meshgp.io.graphs.networks import convert_networkx
from meshgp.io.meshes.cell_types import CellType
from meshgp.io.meshes.exchange import convert_meshio_mesh, convert_polyxios_mesh
from meshgp.io.meshes.raw import Arrays, Cells, RawMesh
from meshgp.support.errors import InputError


def as_domain(source: Any, **options: Any) -> Domain:
    """Return the domain of a path, or of a trimesh, PyVista, meshio, polyxios or networkx object.

    Meshes take the options `boundary` and `weld`. Graphs take `weight` or `length`.
    """
    if isinstance(source, Domain):
        if options:
            raise InputError(f"{source!r} is built already, so {' and '.join(options)} cannot be given")
        return source
    if isinstance(source, str | PathLike):
        return read_domain(source, **options)
    if hasattr(source, "adj"):
        return convert_networkx(source, **options)
    return build_domain(_convert_object(source), **options)


def _convert_object(source: Any) -> RawMesh:
    if hasattr(source, "cell_sets"):
        return convert_meshio_mesh(source)
    if hasattr(source, "cast_to_unstructured_grid"):
        grid = source.cast_to_unstructured_grid()
        cells = Cells(grid.cell_connectivity, grid.cell_offsets, np.asarray(grid.celltypes))
        return _build_mesh(grid.points, cells, grid.point_data, grid.cell_data)
    if hasattr(source, "element_types"):
        return convert_polyxios_mesh(source)
    if hasattr(source, "to_mesh") and hasattr(source, "geometry"):  # a trimesh scene
        return _convert_object(source.to_mesh())
    if hasattr(source, "vertices") and (hasattr(source, "faces") or type(source).__name__ == "PointCloud"):
        faces = np.asarray(getattr(source, "faces", ()))
        cells = Cells.from_rows(CellType.POLYGON, faces) if len(faces) else Cells.concatenate()
        attributes = (getattr(source, name, {}) for name in ("vertex_attributes", "face_attributes"))
        return _build_mesh(source.vertices, cells, *attributes)
    raise InputError(
        f"cannot make a domain of a {type(source).__name__}",
        remedy="give a path or a trimesh, PyVista, meshio or networkx object, or pass arrays to Mesh, Graph "
        "or PointCloud",
    )


def _build_mesh(vertices: Any, cells: Cells, point_data: Any, cell_data: Any) -> RawMesh:
    point_data = _select_arrays(point_data, len(vertices))
    return RawMesh(np.asarray(vertices), cells, point_data, _select_arrays(cell_data, len(cells)))


def _select_arrays(attributes: Any, row_count: int) -> Arrays:
    return {
        name: np.asanyarray(array)
        for name, array in attributes.items()
        if np.shape(array)[:1] == (row_count,)
    }
