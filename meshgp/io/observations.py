"""Reading a table of measurements on a domain."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from meshgp.domains import Domain, Sites
from meshgp.io.site_tables import RowLocator
from meshgp.io.source import FileError, format_name_keyword
from meshgp.io.tables.read import iter_tables, read_table
from meshgp.io.tables.rows import SkippedRowCounter
from meshgp.io.tables.table import Table
from meshgp.io.tables.text import SAMPLE_ROW_COUNT
from meshgp.support.checks import make_read_only
from meshgp.support.errors import notify
from meshgp.support.frames import NOISE_NAMES
from meshgp.support.types import FilePath, Floats, Indices


@dataclass(frozen=True, eq=False)
class Observations:
    """n measurements `y` at `sites`, from the file's `lines`. `skipped` rows had no value."""

    sites: Sites
    y: Floats = field(repr=False)
    noise_sd: Floats | None = field(repr=False)
    covariates: Floats | None = field(repr=False)  # (n, covariate_count)
    lines: Indices = field(repr=False)
    skipped: int

    def __len__(self) -> int:
        return len(self.y)


def read_observations(
    path: FilePath,
    domain: Domain,
    *,
    value: str | None = None,
    sd: str | None = None,
    vertex: str | None = None,
    coordinates: Sequence[str] | None = None,
    edge: str | None = None,
    fraction: str | None = None,
    covariates: Sequence[str] = (),
    max_distance: float | None = None,
    drop_far: bool = False,
    decimal: str | None = None,
) -> Observations:
    """Read measurements from a table. The options name the columns that differ from the defaults.

    The defaults are "value", an optional "sd" or "noise_sd", and the site: "vertex" or "node"; "x", "y" and
    "z"; or, on a graph with lengths, "fraction" with "edge" or with "source" and "target". With `drop_far`,
    rows beyond `max_distance` are skipped. A covariate that the table lacks is interpolated from the domain's
    point array of that name.
    """
    reader = _ObservationReader(
        domain, vertex, coordinates, covariates, max_distance, drop_far, edge, fraction, value, sd
    )
    (observations,) = reader.read_chunks([read_table(path, decimal=decimal, expected=reader.list_names())])
    return observations


def iter_observations(
    path: FilePath, domain: Domain, rows: int = 1_000_000, *, decimal: str | None = None, **options: Any
) -> Iterator[Observations]:
    """Yield `read_observations`, with its options, in non-empty chunks of at most `rows` rows."""
    reader = _ObservationReader(domain, **options)
    return reader.read_chunks(iter_tables(path, rows, decimal=decimal, expected=reader.list_names()))


def read_values(table: Table, name: str) -> Floats:
    """Return the measurements in the column `name`, with NaN where a row has none."""
    if name not in table:
        raise table.make_column_error(repr(name), "name the column of measurements with {value=}")
    values = table.numbers(name)
    table.check_cells(name, np.isinf(values), "is infinite", "correct it, or leave the cell empty")
    return values


def read_noise_sd(table: Table, name: str | None) -> Floats | None:
    """Return the column `name`, or by default the noise column, if the table has one."""
    name = name or table.find_column(*NOISE_NAMES)
    if name is None:
        return None
    noise_sd = table.read_finite(name)
    table.check_cells(name, noise_sd < 0, "is negative, which no standard deviation can be")
    return noise_sd


@dataclass
class _ObservationReader(RowLocator):
    value: str | None = None
    sd: str | None = None

    def list_names(self) -> list[str]:
        return [self.value or "value", self.sd or "sd", *super().list_names()]

    def read_chunks(self, tables: Iterable[Table]) -> Iterator[Observations]:
        empty_rows = SkippedRowCounter("with no value")
        reported_count = 0
        kept_count = 0
        for chunk in tables:
            y = read_values(chunk, self.value or "value")
            table, sites = self.locate_rows(empty_rows.skip_rows(chunk, np.isnan(y)))
            if not len(table):
                continue
            if not kept_count:
                self._report_unused_sd(table)
                self._report_conflicting_positions(table.select_rows(slice(SAMPLE_ROW_COUNT)), sites)
            yield Observations(
                sites,
                y if table is chunk else make_read_only(y[np.searchsorted(chunk.lines, table.lines)]),
                read_noise_sd(table, self.sd),
                self.read_covariates(table, sites) if self.covariates else None,
                make_read_only(table.lines),
                empty_rows.count - reported_count,
            )
            kept_count += len(table)
            reported_count = empty_rows.count
        self.report_far_rows(table, kept_count)
        if not kept_count:
            raise FileError(f"{table.path}: no row has a value in the column {self.value or 'value'!r}")
        empty_rows.report_count(table)

    def _report_unused_sd(self, table: Table) -> None:
        names = ("std", "stdev", "stddev", "sigma", "se", "error", "noise", "uncertainty")
        name = table.find_column(*(each for each in names if each not in self.list_names()))
        if name and not self.sd and not table.find_column(*NOISE_NAMES):
            remedy = f"if it is the noise's sd, give {format_name_keyword('sd', name)}"
            notify(f"{table.path}: the column {name!r} was not used", remedy=remedy)

    def _report_conflicting_positions(self, table: Table, sites: Sites) -> None:
        """Detect vertices counted from 1, or a column 'node' that only numbers the rows."""
        vertex = self.find_vertex_column(table)
        coordinates = self.domain.coordinates
        if self.vertex or not vertex or coordinates is None:
            return
        axes = "xyz"[: coordinates.shape[1]]
        with suppress(FileError):  # The table has no such columns.
            offsets = table.matrix(axes) - coordinates[sites[: len(table)].vertices]
            distance = np.median(np.linalg.norm(offsets, axis=1))
            if distance > 0.01 * np.ptp(coordinates, axis=0).max():
                notify(
                    f"{table.path}: the rows were located by {vertex!r}, typically {distance:.3g} from their "
                    f"{', '.join(axes)}. Vertices count from 0",
                    remedy=f"to use those, give {format_name_keyword('coordinates', ','.join(axes))}",
                )
