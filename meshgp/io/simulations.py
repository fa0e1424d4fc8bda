"""Reading a simulator's runs: a result file for each, or one .npz file."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from meshgp.domains import Domain
from meshgp.io.domains import build_domain
from meshgp.io.meshes.formats import read_raw_mesh
from meshgp.io.meshes.npz import build_npz_mesh, read_arrays, select_run_fields
from meshgp.io.meshes.raw import RawMesh
from meshgp.io.source import FileError, attach_path, report_parse_errors
from meshgp.support.errors import InputError, notify
from meshgp.support.memory import check_memory
from meshgp.support.progress import report_stage
from meshgp.support.types import FilePath, Floats


class Results(NamedTuple):
    domain: Domain | None
    fields: Floats  # (run_count, vertex_count, ...), NaN for a run whose file cannot be read


def read_results(files: list[Path], field: str | None = None, domain: Domain | None = None) -> Results:
    """Read the point array `field` of each file. All must have one mesh, that of `domain` if it is given."""
    reference = None
    failures = []
    with report_stage("Reading results", len(files), "file") as advance:
        for run, file in enumerate(files):
            try:
                raw = read_raw_mesh(file)
            except FileError as error:
                failures.append(str(error))
                continue
            field = _choose_field(file, raw.point_data, field)
            values = raw.point_data[field]
            if reference is None:
                reference = raw
                reference_file = file
                check_memory(len(files) * values.size, f"reading {len(files):,} results", "use fewer runs")
                fields = np.full((len(files), *values.shape), np.nan)
            with attach_path(file):
                _check_same_mesh(raw, reference, f"it has another mesh than {reference_file}")
                if values.shape != fields.shape[1:] or values.dtype.kind not in "fiub":
                    raise InputError(
                        f"{field!r} must be numbers of shape {fields.shape[1:]}, not {values.shape}"
                    )
            fields[run] = values
            advance(1)
    if reference is None or 2 * len(failures) > len(files):
        raise FileError(f"{len(failures)} of the {len(files)} result files cannot be used: {failures[0]}")
    for failure in failures:
        notify(failure)
    with attach_path(reference_file):
        if domain is not None:
            vertices = np.empty((domain.size, 0)) if domain.coordinates is None else domain.coordinates
            _check_same_mesh(reference, RawMesh(vertices, reference.cells), f"it does not fit {domain!r}")
        elif reference.vertices.size:
            domain = build_domain(RawMesh(reference.vertices, reference.cells))
    return Results(domain, fields)


def read_npz_runs(
    path: FilePath, field: str | None = None, domain: Domain | None = None
) -> tuple[Floats, Results]:
    """Read an .npz file with `params` (run_count, d), a field with a row for each run, and any mesh."""
    arrays = read_arrays(path)
    if (params := arrays.get("params")) is None or params.ndim > 2:
        raise FileError(
            f"{path} has no array 'params' of shape (runs, d); its arrays are {', '.join(arrays)}"
        )
    if domain is None and "vertices" in arrays:
        with report_parse_errors(path):
            domain = build_domain(build_npz_mesh(arrays))
    fields = select_run_fields(arrays)
    return params.reshape(len(params), -1), Results(domain, fields[_choose_field(path, fields, field)])


def _choose_field(path: FilePath, arrays: dict[str, Any], field: str | None) -> str:
    """Return `field` or, by default, the name of the only floating-point array."""
    names = [name for name, array in arrays.items() if array.dtype.kind == "f"] or list(arrays)
    if field in arrays or (field is None and len(names) == 1):
        return field or names[0]
    listing = ", ".join(map(repr, arrays)) or "none"
    if field is None and names:
        raise FileError(f"{path} has the arrays {listing}", remedy="choose one with {field=}")
    raise FileError(
        f"{path} has no array {f'{field!r} ' if field else ''}of results by vertex; it has {listing}"
    )


def _check_same_mesh(mesh: RawMesh, reference: RawMesh, problem: str) -> None:
    """Vertices may differ by 1e-6 of the largest coordinate, which allows for single precision."""
    remedy = "all runs must share one mesh"
    if len(mesh.vertices) != len(reference.vertices):
        counts = f"{len(mesh.vertices):,} vertices, not {len(reference.vertices):,}"
        raise InputError(f"{problem}: it has {counts}", remedy=remedy)
    axis_count = min(mesh.vertices.shape[1], reference.vertices.shape[1])
    distance = np.abs(mesh.vertices[:, :axis_count] - reference.vertices[:, :axis_count]).max(initial=0)
    if distance > 1e-6 * np.abs(reference.vertices).max(initial=0):
        raise InputError(f"{problem}: vertices differ by up to {distance:.3g}", remedy=remedy)
    if not np.array_equal(mesh.cells.connectivity, reference.cells.connectivity):
        raise InputError(f"{problem}: its cells differ", remedy=remedy)
