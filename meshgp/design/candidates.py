"""The candidates for a measurement, and the points over which the variance is averaged."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from meshgp.domains import Domain, Sites
from meshgp.domains.regions import as_region_sites, find_region_vertices
from meshgp.functionals import LinearFunctional
from meshgp.observations import as_noise
from meshgp.posterior import Posterior
from meshgp.support.errors import InputError
from meshgp.support.frames import as_bounds
from meshgp.support.sobol import sample_box
from meshgp.support.types import Floats, Indices

_BOX_POINT_COUNT = 2**11


@dataclass(frozen=True, eq=False)
class CandidateSet:
    points: Any  # sites or coordinates: the candidates, then any other points that have weight
    noise_variances: Floats  # of a measurement, for each candidate
    weights: Floats  # in the averaged variance, for each of `points`
    covariates: Floats  # for each of `points`
    is_continuum: bool = False  # the points sample a box, in which a candidate itself has no weight

    def select_candidates(self, rows: Indices) -> "CandidateSet":
        """Return these candidates, and no other points."""
        return CandidateSet(
            self.points[rows], self.noise_variances[rows], self.weights[rows], self.covariates[rows]
        )


def as_box(post: Posterior, bounds: Any, candidates: Any, region: Any) -> Floats | None:
    """Return `bounds` as (d, 2), after checking that the arguments suit the model."""
    if post.domain is not None and bounds is not None:
        raise InputError(
            "applies to coordinates",
            argument="bounds",
            remedy="on a mesh or graph, give {candidates=} or {region=}",
        )
    if post.domain is None and (region is not None or (bounds is None and candidates is None)):
        raise InputError(
            "the model is on coordinates", remedy="give {bounds=} or {candidates=}, and no {region}"
        )
    return None if bounds is None else as_bounds(bounds, post.model.input_count, post.model.input_names)


def build_domain_candidates(
    post: Posterior,
    domain: Domain,
    candidates: Any,
    region: Any,
    noise_sd: Any,
    covariates: Any,
    is_averaged: bool,
) -> CandidateSet:
    """With `is_averaged`, the vertices of `region` have weights in proportion to their measure."""
    sites = as_region_sites(domain, candidates, "candidates")
    vertex_weights = np.zeros(domain.size)
    if is_averaged:
        targets = find_region_vertices(domain, region)
        vertex_weights[targets] = domain.vertex_measure[targets] / domain.vertex_measure[targets].sum()
    site_weights = np.zeros(len(sites))
    if sites.corners.shape[1] == 1:  # the candidates are vertices, which need not be listed twice
        vertices, rows = np.unique(sites.vertices, return_index=True)
        site_weights[rows] = vertex_weights[vertices]
        vertex_weights[vertices] = 0
    points = sites.join(Sites.at_vertices(domain, np.flatnonzero(vertex_weights)))
    return CandidateSet(
        points,
        _compute_noise_variances(post, noise_sd, len(sites)),
        np.append(site_weights, vertex_weights[vertex_weights > 0]),
        points.weights @ post.model.as_covariates(covariates, domain.size),
    )


def build_array_candidates(
    post: Posterior,
    candidates: Any,
    box: Floats | None,
    noise_sd: Any,
    covariates: Any,
    rng: np.random.Generator,
) -> CandidateSet:
    """The variance is averaged over a sample of `box`, or without one over the candidates."""
    points = post.model.as_rows(candidates).points
    noise_variances = _compute_noise_variances(post, noise_sd, len(points))
    if box is None:
        columns = post.model.as_covariates(covariates, len(points))
        return CandidateSet(points, noise_variances, np.ones(len(points)), columns)
    if post.observations.covariates.size:
        raise InputError(
            "the covariates are unknown over a box",
            remedy="give {candidates=} and {covariates=}, and no {bounds}",
        )
    weights = np.repeat([0.0, 1.0], [len(points), _BOX_POINT_COUNT])
    points = np.vstack([points, sample_box(box, _BOX_POINT_COUNT, rng)])
    return CandidateSet(points, noise_variances, weights, np.zeros((len(points), 0)))


def sample_candidates(
    post: Posterior, count: int, box: Floats, noise_sd: Any, covariates: Any, rng: np.random.Generator
) -> CandidateSet:
    """Return a sample of `box` that is large enough to select `count` points from."""
    points = sample_box(box, max(_BOX_POINT_COUNT, 4 * count), rng)
    return replace(build_array_candidates(post, points, None, noise_sd, covariates, rng), is_continuum=True)


def drop_known_candidates(post: Posterior, candidates: CandidateSet, count: int) -> CandidateSet:
    """Drop the candidates that were observed without noise, if `count` others remain.

    At the best such observation, rounding error would pass for an expected improvement.
    """
    if post.streamed or post.extra_noise_sd or post.observations.noise_sd.all():
        return candidates
    known_rows = post.observations.rows[post.observations.noise_sd == 0]
    indices = LinearFunctional(candidates.points).join(known_rows).unique_indices
    is_known = np.isin(indices[: len(candidates.points)], indices[len(candidates.points) :])
    return (
        candidates.select_candidates(np.flatnonzero(~is_known)) if np.sum(~is_known) >= count else candidates
    )


def _compute_noise_variances(post: Posterior, noise_sd: Any, count: int) -> Floats:
    return as_noise(noise_sd, count) ** 2 + post.extra_noise_sd**2
