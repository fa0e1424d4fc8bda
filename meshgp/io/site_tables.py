"""Locating the rows of a table on a domain."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from meshgp.domains import Domain, Graph, Sites
from meshgp.domains.base import check_domain
from meshgp.io.covariates import select_vertex_covariates
from meshgp.io.labels import LabelReader
from meshgp.io.source import INDICATOR_REMEDY, FileError
from meshgp.io.tables.read import read_table
from meshgp.io.tables.rows import SkippedRowCounter
from meshgp.io.tables.table import Table
from meshgp.support.checks import make_read_only
from meshgp.support.errors import InputError
from meshgp.support.frames import normalise_name
from meshgp.support.types import FilePath, Floats


class SiteTable(NamedTuple):
    table: Table
    sites: Sites
    covariates: Floats  # (row_count, covariate_count)


def read_site_table(
    path: FilePath, domain: Domain, *, decimal: str | None = None, **options: Any
) -> SiteTable:
    """Read a table of sites without measurements. The options are those of `read_observations`."""
    locator = RowLocator(domain, **options)
    table = read_table(
        path, decimal=decimal, expected=locator.list_names(), labels=[locator.vertex or "vertex"]
    )
    table, sites = locator.locate_rows(table)
    locator.report_far_rows(table, len(table))
    return SiteTable(table, sites, locator.read_covariates(table, sites))


@dataclass
class RowLocator:
    """Locates rows by vertex, by edge and fraction, or by coordinates."""

    domain: Domain
    vertex: str | None = None
    coordinates: Sequence[str] | None = None
    covariates: Sequence[str] = ()
    max_distance: float | None = None
    drop_far: bool = False
    edge: str | None = None
    fraction: str | None = None

    def __post_init__(self) -> None:
        check_domain(self.domain)
        methods = {"vertex": self.vertex, "coordinates": self.coordinates, "edge": self.edge or self.fraction}
        given = [f"{{{name}=}}" for name, value in methods.items() if value]
        if len(given) > 1:
            raise InputError("rows are located in one way", remedy=f"give {given[0]} or {given[1]}, not both")
        if self.drop_far and self.max_distance is None:
            raise InputError("the limit of far rows is missing", remedy="{drop_far} needs {max_distance}")
        self.coordinates = _split_names(self.coordinates or ())
        self.covariates = _split_names(self.covariates)
        self.far_rows = SkippedRowCounter(f"further than {self.max_distance} from the domain")

    def list_names(self) -> list[str]:
        """Return the column names to expect in the header."""
        given = list(filter(None, [self.vertex, self.edge, self.fraction, *(self.coordinates or ())]))
        return [*(given or ["vertex", "node", "x", "y", "z", "fraction"]), *self.covariates]

    def locate_rows(self, table: Table) -> tuple[Table, Sites]:
        """Return the rows that are kept, and their sites."""
        with table.report_lines():
            sites = self._find_sites(table) if len(table) else self.domain.everywhere()[:0]
        if not self.drop_far or self.max_distance is None:
            return table, sites
        is_far = sites.distance > self.max_distance
        return self.far_rows.skip_rows(table, is_far), sites[~is_far]

    def report_far_rows(self, table: Table, kept_count: int) -> None:
        if self.far_rows.count and not kept_count:
            problem = f"every row is {self.far_rows.reason}"
            raise FileError(problem, location=table.path, remedy="check the units and the frame")
        self.far_rows.report_count(table)

    def read_covariates(self, table: Table, sites: Sites) -> Floats:
        covariates = np.empty((len(table), len(self.covariates)))
        for index, name in enumerate(self.covariates):
            if name in table:
                covariates[:, [index]] = table.matrix([name])
            elif normalise_name(name) in map(normalise_name, self.domain.point_data):
                covariates[:, [index]] = sites.weights @ select_vertex_covariates(self.domain, [name])
            else:
                description = f"{name!r}, nor has the domain a numeric point array of that name"
                raise table.make_column_error(description, f"correct the name, or {INDICATOR_REMEDY}")
        return make_read_only(covariates)

    def find_vertex_column(self, table: Table) -> str | None:
        """Return its name if the rows are located by vertex."""
        if self.coordinates or self.edge or self.fraction:
            return None
        return self.vertex or table.find_column("vertex", "node")

    def _find_sites(self, table: Table) -> Sites:
        if vertex := self.find_vertex_column(table):
            return self.domain.at(self._label_reader.read_labels(table, vertex))
        has_fractions = isinstance(self.domain, Graph) and "fraction" in table and not self.coordinates
        if self.edge or self.fraction or has_fractions:
            return self._find_edge_sites(table)
        points = np.column_stack(
            [table.read_finite(name) for name in self.coordinates or self._find_axes(table)]
        )
        if self.domain.coordinates is None:
            raise InputError("the graph has no coordinates", remedy="give a table of them with {nodes}")
        try:
            return self.domain.locate(points, np.inf if self.drop_far else self.max_distance)
        except InputError as error:
            if error.rows is not None and "max_distance" in (error.remedy or ""):
                error.remedy = (
                    "check the units and the frame, raise {max_distance}, "
                    "or set it with {drop_far=True} to skip far rows"
                )
            raise

    def _find_edge_sites(self, table: Table) -> Sites:
        if not isinstance(graph := self.domain, Graph):
            raise InputError(f"{graph!r} is not a graph", remedy="leave out {edge} and {fraction}")
        fractions = table.read_finite(self.fraction or "fraction")
        if self.edge or ("edge" in table and "source" not in table):
            return graph.along_edges(table.read_finite(self.edge or "edge"), fractions)
        if "source" not in table:
            raise table.make_column_error(
                "'edge', nor 'source' and 'target'", "name the edge indices with {edge=}"
            )
        sources, targets = (self._label_reader.read_labels(table, name) for name in ("source", "target"))
        return graph.along(sources, targets, fractions)

    def _find_axes(self, table: Table) -> Sequence[str]:
        choices: list[tuple[str, ...]] = [("x", "y", "z")]
        if getattr(self.domain, "geographic", False):
            choices = [("lon", "lat"), ("longitude", "latitude"), ("x", "y")]
        elif self.domain.coordinates is None or not self.domain.coordinates[:, 2:].any():
            choices.append(("x", "y"))
        for axes in choices:
            if all(axis in table for axis in axes):
                return axes
        raise table.make_column_error(
            f"'vertex' or 'node', nor all of {', '.join(map(repr, choices[-1]))}",
            "name the columns of the sites with {vertex=} or {coordinates=}",
        )

    @cached_property
    def _label_reader(self) -> LabelReader:
        return LabelReader(self.domain)


def _split_names(names: Sequence[str]) -> list[str]:
    return names.split(",") if isinstance(names, str) else list(names)
