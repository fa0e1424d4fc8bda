"""Writing arrays on a domain, in the format that the file's suffix names."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from meshgp.domains import Domain, Graph, Mesh, Sites
from meshgp.domains.base import check_domain
from meshgp.io.meshes.brain import import_nibabel
from meshgp.io.meshes.raw import Arrays
from meshgp.io.output.columns import as_arrays, collect_unique_arrays, flatten_columns
from meshgp.io.output.graphml import write_graphml
from meshgp.io.output.surfaces import write_gifti, write_ply, write_vtu
from meshgp.io.output.tables import TABLE_WRITERS, write_npz
from meshgp.io.output.target import choose_writer, open_output_path
from meshgp.support.errors import InputError, notify
from meshgp.support.types import FilePath, Indices

type _Writer = Callable[[Path, Any, Arrays, Arrays], None]


def write_fields(
    path: FilePath, domain: Domain, point_data: Mapping[str, Any], cell_data: Mapping[str, Any] | None = None
) -> None:
    """Write arrays with a row for each vertex, and for each cell or edge, atomically.

    The suffix chooses the format: .vtu, .ply, .gii, .graphml, .csv, .tsv, .parquet or .npz.
    """
    write = _select_writer(path, domain)
    cells = _get_cells(domain)
    point_arrays = as_arrays(point_data, "point_data", domain.size, "vertices")
    cell_arrays = as_arrays({} if cell_data is None else cell_data, "cell_data", len(cells), "cells")
    if cell_arrays and (
        write in (_write_gifti, _write_table) or (write is _write_ply and cells.shape[1] == 1)
    ):
        notify(
            f"{Path(path).name} cannot hold the cell arrays {', '.join(cell_arrays)}",
            remedy="write a .vtu or .npz file to keep them",
        )
    with open_output_path(path) as temporary_path:
        write(temporary_path, domain, point_arrays, cell_arrays)


def check_output(path: FilePath, domain: Domain) -> None:
    """Raise the errors that `write_fields` would raise about `path`, before a long computation."""
    _select_writer(path, domain)


def build_site_columns(sites: Sites) -> Arrays:
    """Return the label of each site's nearest vertex, and the site's coordinates if the domain has any."""
    labels = {name: column[sites.vertices] for name, column in _build_label_column(sites.domain).items()}
    return labels | {name: sites.weights @ column for name, column in _get_axes(sites.domain).items()}


def _select_writer(path: FilePath, domain: Domain) -> _Writer:
    check_domain(domain)
    corner_count = _get_cells(domain).shape[1]
    candidates: list[tuple[str, _Writer, bool]] = [
        (".vtu", _write_vtu, domain.coordinates is not None),
        (".ply", _write_ply, corner_count in (1, 3)),
        (".gii", _write_gifti, corner_count == 3),
        (".graphml", _write_graphml, corner_count == 2),
        *((suffix, _write_table, True) for suffix in TABLE_WRITERS),
        (".npz", _write_npz, True),
    ]
    writers = {suffix: writer for suffix, writer, is_available in candidates if is_available}
    if Path(path).suffix.lower() == ".vtu" and domain.coordinates is None:
        raise InputError(
            f"cannot write {domain!r} to {path}, because it has no coordinates",
            remedy=f"give them in {{nodes}}, or end the name with one of {', '.join(writers)}",
        )
    writer = choose_writer(path, writers, repr(domain))
    if writer is _write_gifti:
        import_nibabel()
    return writer


def _get_cells(domain: Domain) -> Indices:
    if isinstance(domain, Mesh):
        return domain.cells
    return domain.edges if isinstance(domain, Graph) else np.arange(domain.size)[:, None]


def _build_label_column(domain: Domain) -> Arrays:
    labels = domain.labels
    if labels.dtype == object:
        is_int64 = all(isinstance(label, int | np.integer) and abs(int(label)) < 2**63 for label in labels)
        labels = labels.astype(np.int64) if is_int64 else np.array([str(label) for label in labels])
        if len(np.unique(labels)) < len(labels):
            raise InputError("two node labels, such as 1 and '1', have the same text", remedy="relabel one")
    return {"node" if isinstance(domain, Graph) else "vertex": labels}


def _get_axes(domain: Domain) -> Arrays:
    names = ("lon", "lat") if getattr(domain, "geographic", False) else "xyz"
    return {} if domain.coordinates is None else dict(zip(names, domain.coordinates.T, strict=False))


def _write_vtu(path: Path, domain: Any, point_data: Arrays, cell_data: Arrays) -> None:
    if isinstance(domain, Graph) and "node" not in point_data:
        point_data = point_data | _build_label_column(domain)
    write_vtu(path, domain.coordinates, _get_cells(domain), point_data, cell_data)


def _write_ply(path: Path, domain: Any, point_data: Arrays, cell_data: Arrays) -> None:
    write_ply(path, domain.coordinates, _get_cells(domain), point_data, cell_data)


def _write_gifti(path: Path, mesh: Mesh, point_data: Arrays, cell_data: Arrays) -> None:
    write_gifti(path, mesh.vertices, mesh.cells, point_data)


def _write_graphml(path: Path, graph: Graph, point_data: Arrays, cell_data: Arrays) -> None:
    measures = {"weight": graph.weights, "length": graph.lengths}
    edge_data = {name: values for name, values in measures.items() if values is not None} | cell_data
    node_columns = flatten_columns(_get_axes(graph), point_data)
    write_graphml(path, graph.labels, graph.edges, node_columns, flatten_columns(edge_data), graph.polylines)


def _write_table(path: Path, domain: Domain, point_data: Arrays, cell_data: Arrays) -> None:
    columns = flatten_columns(_build_label_column(domain), _get_axes(domain), point_data)
    TABLE_WRITERS[path.suffix.lower()](path, columns)


def _write_npz(path: Path, domain: Domain, point_data: Arrays, cell_data: Arrays) -> None:
    """A cell array has the prefix 'cell_' where its name or its length could be a point array's."""
    geometry: dict[str, Any] = {"vertices": domain.coordinates, "cells": getattr(domain, "cells", None)}
    if isinstance(domain, Graph):
        labels = _build_label_column(domain)["node"]
        geometry = {"labels": labels, "coordinates": domain.coordinates, "edges": domain.edges}
    named_arrays = [(name, array) for name, array in geometry.items() if array is not None]
    named_arrays += point_data.items()
    for name, array in cell_data.items():
        is_ambiguous = name in point_data or len(array) == domain.size
        named_arrays.append((f"cell_{name}" if is_ambiguous else name, array))
    write_npz(path, collect_unique_arrays(named_arrays))
