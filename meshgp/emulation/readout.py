"""Linear quantities of a field, as sparse matrices over its vertices."""

from typing import Any

import numpy as np
from scipy import sparse

from meshgp.domains import Domain
from meshgp.domains.inputs import as_array, as_index_list, find_mask
from meshgp.domains.regions import find_region_vertices
from meshgp.support.checks import as_finite
from meshgp.support.errors import InputError
from meshgp.support.types import Mask, Sparse


def build_site_matrix(sites: Any, domain: Domain | None, size: int) -> Sparse:
    """Return the interpolation to `sites`. Without a domain, they are indices or a mask of the outputs."""
    if domain is not None:
        domain.check_own_sites(sites)
        return as_weight_matrix(sites.weights, size)
    mask = find_mask(sites, "sites", size) if as_array(sites, "sites").size == size else None
    indices = as_index_list(sites, "sites", size) if mask is None else np.flatnonzero(mask)
    if not len(indices):
        raise InputError("selects no output", argument="sites")
    return sparse.eye_array(size, format="csr")[indices]


def as_weight_matrix(weights: Any, size: int) -> Sparse:
    """Return a CSR copy without stored zeros, which would propagate the NaN of an absent vertex."""
    if not sparse.issparse(weights):
        weights = as_finite(weights, "weights")
    if weights.ndim not in (1, 2) or weights.shape[-1] != size or 0 in weights.shape:
        raise InputError(
            f"must have shape ({size},) or (quantities, {size}), but has {weights.shape}",
            argument="weights",
        )
    matrix = sparse.csr_array(weights.reshape(-1, size), dtype=float, copy=True)
    as_finite(matrix.sum(axis=1), "weights")
    matrix.eliminate_zeros()
    return matrix


def build_average_matrix(region: Any, domain: Domain | None, has_value: Mask) -> Sparse:
    """Return the mean by area, volume or length over the vertices of `region` that have a value."""
    size = len(has_value)
    is_inside = np.ones(size, bool) if region is None else find_mask(region, "region", size)
    if is_inside is None:
        vertices = find_region_vertices(domain, region) if domain else as_index_list(region, "region", size)
        is_inside = np.isin(np.arange(size), vertices)
    weights = (is_inside & has_value) * (domain.vertex_measure if domain else 1.0)
    if not weights.any():
        raise InputError("holds no vertex where the field has a value", argument="region")
    return as_weight_matrix(weights / weights.sum(), size)
