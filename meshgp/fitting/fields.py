"""Columns of y in different units, which must not share a variance."""

from collections.abc import Iterator

import numpy as np

from meshgp.kernels import Kernel
from meshgp.solvers import GaussianData, RowData
from meshgp.support.types import Floats, Indices


def has_free_scale(kernel: Kernel, data: GaussianData) -> bool:
    """Return whether no variance is given in the units of y, so that C may be multiplied by any factor."""
    are_variances_free = set(kernel.list_variances()) <= set(kernel.list_free_parameters())
    return (
        bool(kernel.list_variances())
        and are_variances_free
        and not data.mean_known_variance
        and not data.extra_variance
    )


def group_fields(
    kernel: Kernel, data: GaussianData, pilot: RowData
) -> Iterator[tuple[Indices, Floats, Floats]]:
    """Yield each group's fields to search on, their multipliers, and the group's weight for every field.

    With a free scale there is one group, of standardised fields. Otherwise fields are split wherever their
    sorted sds, noise included, jump by a factor of five.
    """
    variances = pilot.residual_variances
    varying = np.flatnonzero(variances) if variances.any() else np.arange(len(variances))
    log_sds = (
        np.log(
            np.maximum(variances[varying], data.mean_known_variance + (data.extra_variance or 0) or 1e-300)
        )
        / 2
    )
    if has_free_scale(kernel, data):
        yield varying, np.exp(log_sds.mean() - log_sds), np.ones(1)
        return
    order = np.argsort(log_sds)
    labels = np.zeros(len(variances), int)
    labels[varying[order[1:]]] = np.cumsum(np.diff(log_sds[order]) > np.log(5))
    for label in dict.fromkeys(labels):
        yield (
            varying[labels[varying] == label],
            np.ones(1),
            (labels == label) * 1.0 if labels.any() else np.ones(1),
        )
