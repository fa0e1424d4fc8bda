"""Covariates from a domain's point arrays."""

from collections.abc import Sequence

import numpy as np

from meshgp.domains import Domain
from meshgp.io.source import INDICATOR_REMEDY
from meshgp.support.checks import make_read_only
from meshgp.support.errors import InputError, format_rows
from meshgp.support.frames import normalise_name
from meshgp.support.types import Floats


def select_vertex_covariates(domain: Domain, names: Sequence[str]) -> Floats:
    """Return the point arrays `names`, (size, len(names)), with 0 at unused vertices."""
    covariates = np.zeros((domain.size, len(names)))
    arrays_by_key = {normalise_name(name): array for name, array in domain.point_data.items()}
    for column, name in zip(covariates.T, names, strict=True):
        array = domain.point_data.get(name, arrays_by_key.get(normalise_name(name)))
        if array is None or array.dtype.kind not in "fiub":
            numeric_names = [
                each for each, values in domain.point_data.items() if values.dtype.kind in "fiub"
            ]
            raise InputError(
                f"the covariate {name!r} is not among the domain's numeric point arrays, {numeric_names}",
                remedy=f"correct the name, or {INDICATOR_REMEDY}",
            )
        if array.size != domain.size:
            raise InputError(f"the covariate {name!r} needs one number a vertex, but has shape {array.shape}")
        column[domain.used] = array.ravel()[domain.used]
        if len(labels := domain.labels[~np.isfinite(column)]):
            raise InputError(f"the covariate {name!r} is NaN or infinite at {format_rows(labels, 'node')}")
    return make_read_only(covariates)
