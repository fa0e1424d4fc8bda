"""Observations held in arrays or tables that are too large to load."""

from collections.abc import Iterator
from math import prod
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from meshgp.domains import Domain
from meshgp.domains.base import check_domain
from meshgp.domains.inputs import find_axis_columns
from meshgp.fitting.streams.chunks import count_block_rows
from meshgp.support.checks import check_not_categorical
from meshgp.support.errors import InputError
from meshgp.support.frames import NOISE_NAMES, normalise_name


class ChunkOptions(NamedTuple):
    """What all rows share. `noise_sd` serves where they have none of their own."""

    max_distance: float | None
    noise_sd: Any

    def build_chunk(self, domain: Domain, columns: dict[str, Any]) -> tuple[Any, ...]:
        sites = (
            domain.at(columns["vertex"])
            if "vertex" in columns
            else domain.locate(columns["points"], self.max_distance)
        )
        return sites, columns["y"], columns.get("noise_sd", self.noise_sd), columns.get("covariates")


class Stream:
    """Rows on a domain, for `fit(stream)` to read a block at a time.

    The site is `vertex` (n,), as for `domain.at`, or `points` (n, 3), as for `domain.locate` with
    `max_distance`. `y`, `noise_sd` and `covariates` are as in `fit`. Each is an array that can be sliced
    (memory-mapped, HDF5, Zarr), or a Dask array or series, which is then reduced by Dask's current scheduler.

    With a `table`, a Dask or pandas data frame, each is a column's name or a list of names instead. They
    default to "value", to any "sd" or "noise_sd", and to "vertex", "node" or ["x", "y", "z"].
    """

    def __init__(
        self,
        domain: Domain,
        table: Any = None,
        *,
        vertex: Any = None,
        points: Any = None,
        y: Any = None,
        noise_sd: Any = None,
        covariates: Any = None,
        max_distance: float | None = None,
    ) -> None:
        check_domain(domain)
        given = {"vertex": vertex, "points": points, "y": y, "noise_sd": noise_sd, "covariates": covariates}
        columns = {role: column for role, column in given.items() if column is not None}
        if table is not None:
            columns = _get_default_names(table, columns) | columns
        if "y" not in columns or ("vertex" in columns) == ("points" in columns):
            raise InputError(f"a Stream needs y, and either vertex or points, but got {list(columns)}")
        is_noise_shared = isinstance(noise_sd, Real) or getattr(noise_sd, "ndim", None) == 0
        self.options = ChunkOptions(max_distance, columns.pop("noise_sd") if is_noise_shared else None)
        self.domain = domain
        self.table = table
        self.columns: dict[str, Any] = {
            role: _as_array(column, role) if table is None else _as_names(column, role, table)
            for role, column in columns.items()
        }
        for role in self.columns.keys() - {"vertex"}:
            check_not_categorical(self.columns[role] if table is None else table[self.columns[role]], role)
        _check_row_order(self.columns)

    @property
    def is_on_dask(self) -> bool:
        return any(map(is_dask, [self.table, *self.columns.values()]))

    @property
    def block_rows(self) -> int:
        values = [self.columns[role] for role in ("y", "covariates") if role in self.columns]
        return count_block_rows(sum(prod(x.shape[1:]) if self.table is None else np.size(x) for x in values))

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        """Yield chunks (sites, y, noise_sd, covariates)."""
        arrays = (
            self.columns if self.table is None else {role: self.table[x] for role, x in self.columns.items()}
        )
        row_count = get_common_length({role: len(array) for role, array in arrays.items()})
        for start in range(0, row_count, self.block_rows):
            rows = slice(start, start + self.block_rows)
            yield self.options.build_chunk(
                self.domain, {role: slice_rows(array, rows) for role, array in arrays.items()}
            )

    def __repr__(self) -> str:
        return f"Stream({', '.join(self.columns)} on {self.domain!r})"


def is_dask(value: Any) -> bool:
    return hasattr(value, "__dask_graph__") and hasattr(value, "to_delayed")


def slice_rows(array: Any, rows: slice) -> Any:
    """Slice by position, whatever a frame's index is."""
    return np.asanyarray(getattr(array, "iloc", array)[rows])


def get_common_length(lengths: dict[str, int]) -> int:
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{role} has {length:,}" for role, length in lengths.items())
        raise InputError(f"the arrays of a Stream must have the same number of rows, but {found}")
    return lengths["y"]


def _check_row_order(columns: dict[str, Any]) -> None:
    """Each Dask array that is made from a shuffled frame repeats the shuffle, with its own order of rows."""
    for role, column in columns.items():
        if is_dask(column) and hasattr(column, "chunks"):
            tasks = {str(key[0] if isinstance(key, tuple) else key) for key in column.__dask_graph__()}
            if any(
                word in task
                for task in tasks
                for word in ("diskshuffle", "shuffle-barrier", "shuffle_barrier", "p2p")
            ):
                raise InputError(
                    "is a Dask array from a sorted, shuffled or merged frame, "
                    "so its rows may not match the other arrays'",
                    argument=role,
                    remedy="pass the frame as the table, or pass its series",
                )


def _get_default_names(table: Any, given: dict[str, Any]) -> dict[str, Any]:
    if not hasattr(table, "iloc") or not hasattr(table, "columns"):
        raise InputError(
            f"must be a Dask or pandas data frame, not a {type(table).__name__}",
            argument="table",
            remedy="give arrays by keyword, and read files with meshgp.io.iter_observations",
        )
    noise_names = [name for key in NOISE_NAMES for name in table.columns if normalise_name(str(name)) == key]
    names: dict[str, Any] = {"y": "value"} | ({"noise_sd": noise_names[0]} if noise_names else {})
    if "vertex" in given or "points" in given:
        return names
    if vertex := next((name for name in ("vertex", "node") if name in table.columns), None):
        return names | {"vertex": vertex}
    return names | {"points": ["x", "y", "z"] if "z" in table.columns else ["x", "y"]}


def _as_names(names: Any, role: str, table: Any) -> str | list[str]:
    listed = list(names) if isinstance(names, list | tuple) else [names]
    for name in listed:
        if not isinstance(name, str) or name not in table.columns:
            found = repr(name) if isinstance(name, str) else f"a {type(name).__name__}"
            raise InputError(
                f"must name columns of the table, {list(table.columns)}, but is {found}", argument=role
            )
    return names if isinstance(names, str) else listed


def _as_array(column: Any, role: str) -> Any:
    if role == "points" and hasattr(column, "columns") and (axes := find_axis_columns(column)):
        return column[axes]
    array = column if hasattr(column, "shape") else np.ma.asanyarray(column)
    if len(array.shape) == 0:
        raise InputError(
            f"must be an array with one row for each observation, but is {column!r}", argument=role
        )
    return array
