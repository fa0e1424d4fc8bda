"""Mixtures of Student distributions, as Metropolis-Hastings proposals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from meshgp.support.types import Floats

_DEGREES_OF_FREEDOM = 12


@dataclass(frozen=True, eq=False)
class StudentMixture:
    """A mixture of c Student distributions, whose heavy tails reach regions that the fitted points lack."""

    weights: Floats  # (c,)
    centres: Floats  # (c, d)
    factors: Floats  # (c, d, d), lower triangular

    @cached_property
    def inverse_factors(self) -> Floats:
        return np.linalg.inv(self.factors)

    def compute_log_terms(self, points: Floats) -> Floats:
        """Return the log of each component's weighted density, (c, q), up to a shared constant."""
        whitened = (points - self.centres[:, None]) @ self.inverse_factors.mT
        log_peaks = np.log(self.weights) - np.log(np.einsum("cii->ci", self.factors)).sum(axis=1)
        decay = np.log1p(np.vecdot(whitened, whitened) / _DEGREES_OF_FREEDOM)
        return log_peaks[:, None] - (_DEGREES_OF_FREEDOM + points.shape[1]) / 2 * decay

    def compute_log_density(self, points: Floats) -> Floats:
        return np.logaddexp.reduce(self.compute_log_terms(points))

    def draw_points(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Return the draws (count, d), and their offsets from the centres of their components."""
        components = rng.choice(len(self.weights), count, p=self.weights)
        steps = rng.standard_normal((count, self.centres.shape[1]))
        steps /= np.sqrt(rng.chisquare(_DEGREES_OF_FREEDOM, (count, 1)) / _DEGREES_OF_FREEDOM)
        offsets = np.matvec(self.factors[components], steps)
        return self.centres[components] + offsets, offsets

    def propose_moves(self, points: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Return the proposals, and log q(point | proposal) - log q(proposal | point).

        70% are independent draws, which cross between modes and along curved ridges. The rest are random
        walk steps, with the covariance of a random component.
        """
        count, dimension = points.shape
        independent, offsets = self.draw_points(count, rng)
        step_sizes = 2.38 / np.sqrt(dimension) * 0.1 ** rng.random((count, 1))
        is_independent = np.less(rng.random(count), 0.7)
        log_ratios = self.compute_log_density(points) - self.compute_log_density(independent)
        proposals = np.where(is_independent[:, None], independent, points + step_sizes * offsets)
        return proposals, np.where(is_independent, log_ratios, 0)


def fit_mixture(points: Floats, reference: StudentMixture, rng: np.random.Generator) -> StudentMixture:
    """Fit by expectation-maximisation, from cells that do not span modes.

    The points are grouped by the most probable component of `reference`, other than its first, the prior.
    The groups are split further into the Voronoi cells of up to 16 random points. Up to 16 components of
    `reference` that have no point are added with a small weight, so that a lost mode can be found again.
    """
    points = rng.permutation(points)[:4096]
    count, dimension = points.shape
    groups = reference.compute_log_terms(points)[1:].argmax(axis=0)
    occupied, first_indices = np.unique(groups, return_index=True)
    seeds = np.union1d(first_indices, range(np.clip(count // (50 * dimension), 1, 16)))
    offsets = (points - points[seeds, None]) / (points.std(axis=0) + 1e-12)
    distances = np.where(groups == groups[seeds, None], np.vecdot(offsets, offsets), np.inf)
    responsibilities = np.eye(len(seeds))[:, distances.argmin(axis=0)]
    for _ in range(6):
        sizes = responsibilities.sum(axis=1) + 1e-9
        centres = responsibilities @ points / sizes[:, None]
        offsets = points - centres[:, None]
        scatter = (offsets * responsibilities[..., None]).mT @ offsets
        # A pseudo-observation of the pooled covariance keeps a small component from collapsing.
        pooled = scatter.sum(axis=0) / count
        pooled += np.diag(1e-10 * pooled.diagonal() + 1e-20)
        shrinkage = (2 * dimension / (sizes + 2 * dimension))[:, None, None] ** 2
        factors = np.linalg.cholesky((1 - shrinkage) * scatter / sizes[:, None, None] + shrinkage * pooled)
        mixture = StudentMixture(sizes / sizes.sum(), centres, factors)
        responsibilities = softmax(mixture.compute_log_terms(points), axis=0)
    empty = np.setdiff1d(np.arange(1, len(reference.weights)), occupied + 1)[:16]
    weights = np.append(mixture.weights, np.minimum(reference.weights[empty], 0.02))
    return StudentMixture(
        weights / weights.sum(),
        np.vstack([centres, reference.centres[empty]]),
        np.vstack([factors, reference.factors[empty]]),
    )
