"""Regions of a domain, and integrals over them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from meshgp.domains.inputs import find_mask
from meshgp.domains.sites import Sites
from meshgp.functionals import LinearFunctional
from meshgp.support.errors import InputError
from meshgp.support.types import Indices


def as_region_sites(domain: Any, region: Any, name: str) -> Sites:
    """Accept sites, a mask over the vertices, what `domain.at` takes, or None for every used vertex."""
    if isinstance(region, Sites):
        domain.check_own_sites(region)
        sites = region if region.valid.all() else region[region.valid]
    elif (mask := domain.used if region is None else find_mask(region, name, domain.size)) is not None:
        sites = Sites.at_vertices(domain, np.flatnonzero(domain.used & mask))
    else:
        sites = domain.at(list(region) if isinstance(region, set | frozenset) else region)
    if not len(sites):
        raise InputError("is empty", argument=name, remedy="it needs a vertex that is in some cell")
    return sites


def find_region_vertices(domain: Any, region: Any, name: str = "region") -> Indices:
    """Return the region's distinct vertices, whose total measure must be positive."""
    vertices = np.unique(as_region_sites(domain, region, name).vertices)
    if not domain.vertex_measure[vertices].any():
        raise InputError("has no area or length, as its vertices are in no valid cell or edge", argument=name)
    return vertices


def build_region_functional(domain: Any, regions: Any) -> LinearFunctional:
    """Return the integral over a region, or over each of a dict. It is exact for piecewise linear fields."""
    named = (
        {f"region {key!r}": regions[key] for key in regions}
        if isinstance(regions, Mapping)
        else {"region": regions}
    )
    if not named:
        raise InputError("is an empty dictionary", argument="region", remedy="give it a region for each name")
    members = [find_region_vertices(domain, region, name) for name, region in named.items()]
    vertices = np.concatenate(members)
    starts = np.cumsum([0, *map(len, members)])
    weights = sparse.csr_array(
        (domain.vertex_measure[vertices], vertices, starts), (len(members), domain.size)
    )
    return LinearFunctional(domain.everywhere(), weights)[:]
