"""Validation of the training runs, and removal of those that failed or repeat."""

from typing import Any

import numpy as np

from meshgp.domains import Domain
from meshgp.emulation.parameters import ParameterSpace
from meshgp.support.checks import as_finite, as_floats, make_read_only
from meshgp.support.errors import InputError, format_rows, notify
from meshgp.support.memory import check_memory
from meshgp.support.schema import TableSchema
from meshgp.support.types import Floats, Indices, Mask

MIN_RUN_COUNT = 4


def validate_runs(
    params: Any, fields: Any, domain: Domain | None
) -> tuple[ParameterSpace, Floats, Indices, Indices]:
    """Return the parameters, a copy of the fields and the rows of the runs to use, and the failed rows.

    An output that is absent is NaN in every run of the copy.
    """
    schema = TableSchema.infer(params, "params")
    points = as_finite(schema.encode(params), "params")
    if points.ndim not in (1, 2) or not points.size:
        raise InputError(f"must have shape (runs, d), but has {points.shape}", argument="params")
    points = points.reshape(len(points), -1)
    values = as_floats(fields, "fields")
    _check_shape(values.shape, len(points), domain)
    check_memory(5 * values.size, f"emulating fields of shape {values.shape}", "use fewer runs or vertices")

    is_absent, failed = _find_missing_values(values, domain)
    repeats = np.setdiff1d(_find_repeated_runs(points, values), failed)
    rows = np.delete(np.arange(len(points)), np.append(failed, repeats))
    if len(rows) < MIN_RUN_COUNT:
        cause = ", without those with NaN or infinity in {rows}" if len(failed) else ""
        raise InputError(
            f"an emulator needs at least {MIN_RUN_COUNT} runs that differ, but there are {len(rows)}{cause}",
            rows=failed if len(failed) else None,
            remedy="add runs",
        )
    if len(failed):
        notify("the runs in {rows} have NaN or infinite values, and are left out as failed", rows=failed)
    if len(repeats):
        notify("the runs in {rows} repeat earlier runs, and count once", rows=repeats)
    space = ParameterSpace(make_read_only(points[rows]), schema)
    if not space.is_varying.any():
        raise InputError("the parameters are the same in every run", remedy="vary at least one")

    values = values[rows]
    values[:, is_absent] = np.nan
    return space, values, make_read_only(rows), make_read_only(failed)


def _find_repeated_runs(params: Floats, fields: Floats) -> Indices:
    """Return the runs with an earlier run's field and, to float32, its parameters.

    A repeat would predict its original exactly, and so hide that run's leave-one-out error.
    """
    _, keys = np.unique(params.astype(np.float32), axis=0, return_inverse=True)
    is_repeat = [
        any(
            np.array_equal(fields[row], fields[other], equal_nan=True)
            for other in np.flatnonzero(keys[:row] == key)
        )
        for row, key in enumerate(keys)
    ]
    return np.flatnonzero(is_repeat)


def _check_shape(shape: tuple[int, ...], run_count: int, domain: Domain | None) -> None:
    if not isinstance(domain, Domain | None):
        raise InputError(
            f"must be a Mesh, Graph, PointCloud or None, but is a {type(domain).__name__}",
            argument="domain",
        )
    if (
        len(shape) not in (2, 3)
        or 0 in shape
        or shape[0] != run_count
        or (domain and shape[1] != domain.size)
    ):
        size = domain.size if domain else "outputs"
        raise InputError(
            f"must have shape ({run_count}, {size}) or ({run_count}, {size}, components), "
            f"with a row for each run, but has {shape}",
            argument="fields",
        )


def _find_missing_values(fields: Floats, domain: Domain | None) -> tuple[Mask, Indices]:
    """Return a mask of the outputs that most runs lack, and the runs that lack any other output."""
    is_missing = ~np.isfinite(np.atleast_3d(fields))
    is_used = domain.used if domain else np.ones(fields.shape[1], bool)
    is_missing[:, ~is_used] = True
    has_values = ~is_missing.all(axis=(1, 2))
    is_absent = 2 * is_missing[has_values].sum(axis=0) > has_values.sum()
    if is_absent.all():
        raise InputError(
            "the field is NaN or infinite at every vertex in most runs",
            remedy="correct or drop those runs",
        )
    columns = np.flatnonzero(is_absent.any(axis=1) & is_used)
    if len(columns):
        notify(f"most runs are NaN or infinite in {format_rows(columns, 'column')}, so results are NaN there")
    is_failed = (is_missing & ~is_absent).any(axis=(1, 2))
    return is_absent.reshape(fields.shape[1:]), np.flatnonzero(is_failed)
