"""Reading a mesh, the domain of any file, and per-vertex arrays alone."""

from typing import Any

import numpy as np

from meshgp.domains import Domain, Graph, Mesh, PointCloud
from meshgp.domains.boundaries import BOUNDARIES
from meshgp.domains.inputs import as_coordinates
from meshgp.io.meshes.formats import READERS, read_raw_mesh
from meshgp.io.meshes.raw import Arrays, RawMesh
from meshgp.io.meshes.simplices import split_cells
from meshgp.io.source import FileError, attach_path, get_suffix
from meshgp.io.suffixes import GRAPH_SUFFIXES, TABLE_SUFFIXES
from meshgp.support.checks import as_choice
from meshgp.support.errors import InputError
from meshgp.support.types import FilePath, Indices

DOMAIN_SUFFIXES = (*READERS, *GRAPH_SUFFIXES)  # of files that are never tables


def read_mesh(path: FilePath, boundary: str = "open", *, weld: bool = True) -> Mesh:
    """Read a surface, or a volume if the file has solid cells, with the file's own numbering and arrays."""
    as_choice(boundary, "boundary", BOUNDARIES)
    raw = read_raw_mesh(path)
    with attach_path(path):
        cells, cell_data = _extract_simplices(raw)
        if cells.shape[1] < 3:
            raise InputError(
                f"the file holds {'lines' if cells.shape[1] == 2 else 'points'} but no faces",
                remedy="check that it is not cut off, or use read_domain",
            )
        return Mesh(raw.vertices, cells, boundary, point_data=raw.point_data, cell_data=cell_data, weld=weld)


def read_domain(path: FilePath, boundary: str = "open", *, weld: bool = True, **graph_options: Any) -> Domain:
    """Read the mesh, graph or point cloud that the file holds. `graph_options` are `read_graph`'s."""
    as_choice(boundary, "boundary", BOUNDARIES)
    if is_graph_file(path, graph_options):
        from meshgp.io.graphs.read import read_graph  # It loads Arrow, which meshes do not need.

        return read_graph(path, boundary=boundary, **graph_options)
    decimal = graph_options.pop("decimal", None)
    if keywords := [f"{{{name}}}" for name, value in graph_options.items() if value is not None]:
        raise FileError(f"{path} is not a graph file", remedy=f"omit {' and '.join(keywords)}")
    raw = _read_point_table(path, decimal) if get_suffix(path) in TABLE_SUFFIXES else read_raw_mesh(path)
    with attach_path(path):
        return build_domain(raw, boundary, weld)


def is_graph_file(path: FilePath, options: dict[str, Any]) -> bool:
    if get_suffix(path) not in TABLE_SUFFIXES:
        return get_suffix(path) in GRAPH_SUFFIXES
    from meshgp.io.graphs.edges import is_edge_file

    return is_edge_file(path, options.get("source"), options.get("target"))


def read_fields(path: FilePath) -> Arrays:
    """Read the per-vertex arrays of a mesh file, or of a file that holds only arrays."""
    fields = read_raw_mesh(path).point_data
    if not fields:
        raise FileError(f"{path} holds no per-vertex arrays")
    return {name: np.array(array) for name, array in fields.items()}


def add_fields(domain: Domain, path: FilePath) -> None:
    """Add the per-vertex arrays of another file to the domain's `point_data`."""
    fields = read_fields(path)
    if (row_count := len(next(iter(fields.values())))) != domain.size:
        raise FileError(f"{path} has arrays of {row_count:,} rows, which do not fit {domain!r}")
    domain.point_data = domain.point_data | fields


def build_domain(raw: RawMesh, boundary: str = "open", weld: bool = True) -> Domain:
    """Return a mesh for faces or solids, a graph with lengths for lines, and a cloud for points alone."""
    cells, cell_data = _extract_simplices(raw)
    if cells.shape[1] > 2:
        return Mesh(raw.vertices, cells, boundary, point_data=raw.point_data, cell_data=cell_data, weld=weld)
    if cells.shape[1] < 2:
        return PointCloud(raw.vertices, boundary, point_data=raw.point_data)
    points = as_coordinates(raw.vertices, "vertices")
    sources, targets = cells.T
    return Graph.from_edges(
        sources,
        targets,
        lengths=np.linalg.norm(points[sources] - points[targets], axis=1),
        labels=range(len(points)),
        coordinates=points,
        point_data=raw.point_data,
        cell_data=cell_data,
    )


def _extract_simplices(raw: RawMesh) -> tuple[Indices, Arrays]:
    if not raw.vertices.size:
        remedy = "give a file that holds the mesh; in Python, read_fields reads arrays alone"
        raise InputError("it holds no vertices", remedy=remedy if raw.point_data else None)
    cells, parents = split_cells(raw)
    return cells, {name: array[parents] for name, array in raw.cell_data.items()}


def _read_point_table(path: FilePath, decimal: str | None) -> RawMesh:
    from meshgp.io.tables.read import read_table

    table = read_table(path, decimal=decimal, expected=("x", "y", "z"))
    if "x" not in table or "y" not in table:
        raise table.make_column_error("'source' and 'target' for edges, nor 'x' and 'y' for points")
    axes = [axis for axis in "xyz" if axis in table]
    points = np.column_stack([table.read_finite(axis) for axis in axes])
    return RawMesh(points, point_data=table.read_numeric_columns(axes))
