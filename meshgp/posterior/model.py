"""What all components of a posterior share: the mean model, and the layout of inputs and results."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from meshgp.domains import Domain, Sites
from meshgp.functionals import LinearFunctional
from meshgp.mean_model import MeanModel
from meshgp.observations import as_covariates, as_functional
from meshgp.support.checks import make_read_only
from meshgp.support.errors import InputError
from meshgp.support.schema import TableSchema
from meshgp.support.types import Floats, Indices


@dataclass(frozen=True, eq=False)
class Model:
    domain: Domain | None
    mean: MeanModel
    method: str
    input_count: int  # columns of X; 0 on a domain
    has_field_axis: bool  # whether y had columns
    estimated: tuple[str, ...]
    input_schema: TableSchema
    covariate_schema: TableSchema
    field_schema: TableSchema
    lines: Indices | None = None  # of each observation in its file

    @property
    def input_names(self) -> tuple[str, ...]:
        return self.input_schema.names

    @property
    def covariate_names(self) -> tuple[str, ...]:
        return self.covariate_schema.encoded_names

    def as_rows(self, where: Any) -> LinearFunctional:
        """Check `where` against what the model was fitted on. `None` is every vertex."""
        is_on_domain = where is None or isinstance(LinearFunctional.wrap(where).points, Sites)
        if self.domain is None:
            rows = None if is_on_domain else as_functional(self.input_schema.encode(where))
            if rows is None or rows.points.shape[1] != self.input_count:
                found = "no coordinates" if rows is None else np.shape(where)
                raise InputError(f"X must have shape (q, {self.input_count}), as in the fit, but has {found}")
            return rows
        if not is_on_domain:
            raise InputError(
                "the model was fitted on a mesh or graph",
                remedy="give domain.at(indices) or domain.locate(points)",
            )
        rows = as_functional(self.domain.everywhere() if where is None else where)
        self.domain.check_own_sites(rows.points)
        return (
            rows
            if rows.domain is self.domain
            else replace(rows, points=Sites.restore(self.domain, rows.points.state()))
        )

    def as_covariates(self, covariates: Any, row_count: int) -> Floats:
        """Return (row_count, c), encoded as in the fit."""
        return as_covariates(self.covariate_schema.encode(covariates), row_count)

    def format_fields(self, values: Floats, field_count: int) -> Floats:
        """Convert (..., k), or (..., 1) for a value that all fields share, to the shape of a mean."""
        return make_read_only(
            np.broadcast_to(values, (*values.shape[:-1], field_count))
            if self.has_field_axis
            else values[..., 0]
        )

    def check_one_field(self, purpose: str) -> None:
        if self.has_field_axis:
            raise InputError(
                f"{purpose} needs one field, and y had several",
                remedy="in Python, select one with post.field(index)",
            )


def squeeze_shared(values: Floats) -> Floats:
    """Drop the axis over the fields where they share the values."""
    return make_read_only(values[..., 0] if values.shape[-1] == 1 else values)


def mask_unused_vertices(rows: LinearFunctional | None, values: Floats, axis_count: int = 1) -> Floats:
    """Return `values`, read-only, with NaN along its first axes at vertices that are in no cell."""
    if rows is not None and rows.domain is not None and not rows.valid.all():
        values = np.array(values)
        for axis in range(axis_count):
            np.moveaxis(values, axis, 0)[~rows.valid] = np.nan
    return make_read_only(values)
