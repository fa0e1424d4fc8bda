"""Rows that are copies of others. One copy would otherwise prove that there is no noise."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from meshgp.functionals import LinearFunctional
from meshgp.support.types import Floats, Indices

_FLOAT32_EPSILON = 1.2e-7


def find_copies(
    rows: LinearFunctional, fields: Floats, covariates: Floats, sampled_fraction: float = 1.0
) -> Indices:
    """Return for each row the first row that it copies, or its own index.

    A copy has the same site and values, up to rounding where there are at most 50,000 rows. Equal values
    are not copies if they are rounded so coarsely, beside the differences between repeats, that ties occur
    by chance. `sampled_fraction` says that the rows are a sample, whose repeats lie further apart.
    """
    indices = np.arange(len(fields))
    allows_rounding = len(fields) <= 50_000
    gaps = np.diff(np.sort(fields[:, 0]))
    tolerance = _estimate_rounding(fields[:, :1])[0] if allows_rounding else 0.0
    if not (gaps <= tolerance).any():
        return indices
    groups = _group_nearby_rows(rows) if allows_rounding else rows.unique_indices
    order = np.lexsort([fields[:, 0], groups])
    values = np.hstack([fields, covariates])
    steps = np.abs(np.diff(values[order], axis=0))
    is_repeat = np.diff(groups[order]) == 0
    is_copy = is_repeat & (steps <= (_estimate_rounding(values) if allows_rounding else 0)).all(axis=1)
    differences = steps[is_repeat & ~is_copy, 0] * sampled_fraction
    default_difference = np.inf if sampled_fraction == 1 else fields[:, 0].std()
    typical_difference = np.median(differences) if len(differences) else default_difference
    if gaps[gaps > tolerance].min(initial=np.inf) > 0.05 * typical_difference:
        return indices
    is_first = np.append(True, ~is_copy)
    indices[order] = np.minimum.reduceat(order, np.flatnonzero(is_first))[np.cumsum(is_first) - 1]
    return indices


def _estimate_rounding(columns: Floats) -> Floats:
    """Return each column's rounding error in float32, unless that is a visible part of its spread."""
    return np.minimum(_FLOAT32_EPSILON * np.abs(columns).max(axis=0), 1e-4 * columns.std(axis=0))


def _group_nearby_rows(rows: LinearFunctional) -> Indices:
    """Label rows that differ by about 1e-4 of the inputs' extent, or by 1e-3 of a cell, as one group."""
    from scipy.spatial import KDTree

    keys = rows.keys[np.unique(rows.unique_indices, return_index=True)[1]]
    extents = np.ptp(keys, axis=0)
    tolerances = np.clip(_FLOAT32_EPSILON * np.abs(keys).max(axis=0), 1e-4 * extents, 1e-3 * extents)
    scaled = keys / (1e-3 if rows.domain is not None else np.where(extents > 0, tolerances, 1))
    distances, neighbours = KDTree(scaled).query(scaled, [2], p=np.inf, distance_upper_bound=1)
    linked = np.flatnonzero(np.isfinite(distances))
    links = sparse.coo_array((np.ones(len(linked)), (linked, neighbours[linked, 0])), (len(keys), len(keys)))
    return connected_components(links, directed=False)[1][rows.unique_indices]
