"""Validation of simulator parameters against those of the training runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from meshgp.support.checks import as_finite
from meshgp.support.errors import InputError, format_rows
from meshgp.support.frames import as_bounds
from meshgp.support.schema import TableSchema
from meshgp.support.types import Floats, Mask


@dataclass(frozen=True, eq=False)
class ParameterSpace:
    params: Floats  # (runs, d)
    schema: TableSchema  # of the table that `params` came from

    @cached_property
    def is_varying(self) -> Mask:
        return np.ptp(self.params, axis=0) > 0

    def as_params(self, params: Any, name: str = "params") -> Floats:
        """Return a (q, d) copy. A vector is one row, or a column if d is 1."""
        dimension = self.params.shape[1]
        points = as_finite(self.schema.encode(params), name)
        if points.ndim < 2:
            points = points.reshape((-1, 1) if dimension == 1 else (1, -1))
        if points.shape[1:] != (dimension,) or not len(points):
            raise InputError(
                f"must have shape (q, {dimension}), as in the runs, but has {np.shape(params)}",
                argument=name,
            )
        # The tolerance allows for a round trip through float32 or text.
        is_equal = np.isclose(points, self.params[0], rtol=1e-6, atol=0).all(axis=0)
        changed = np.flatnonzero(~self.is_varying & ~is_equal)
        if len(changed):
            raise InputError(
                f"changes {format_rows(changed, 'parameter')}, which no run varied",
                argument=name,
                remedy=f"keep to {self.params[0, changed].tolist()}, or add runs that vary it",
            )
        return points.copy()

    def as_box(self, bounds: Any) -> Floats:
        """Return the lower and upper bound of each parameter, (d, 2). `None` is the range of the runs."""
        if bounds is None:
            return np.column_stack([self.params.min(axis=0), self.params.max(axis=0)])
        pairs = list(bounds.values()) if isinstance(bounds, Mapping) else bounds
        tables = pairs if isinstance(pairs, list | tuple) else [pairs]
        if any(TableSchema.infer(table, "bounds").has_times for table in tables):
            raise InputError("must be numbers, in the units of the emulator's params", argument="bounds")
        box = as_bounds(bounds, self.params.shape[1], self.schema.names)
        if not np.ptp(box, axis=1).any():
            raise InputError(
                "holds every parameter fixed",
                argument="bounds",
                remedy="give at least one a lower bound below its upper bound",
            )
        return self.as_params(box.T, "bounds").T
