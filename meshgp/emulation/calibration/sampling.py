"""Sampling of a density by sequential Monte Carlo, followed by Metropolis-Hastings chains.

The particles start from a reference mixture q, and pass through q^(1 - power) p^power as the power rises to
1. So each mode of p that q covers gets its own probability, and jumps between the modes maintain it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri, softmax

from meshgp.emulation.calibration.proposals import StudentMixture, fit_mixture
from meshgp.support.errors import InputError
from meshgp.support.progress import report_stage
from meshgp.support.types import Floats

LogDensity = Callable[[Floats], Floats]  # from (q, d) to (q,)
MAX_RHAT = 1.1
MIN_ESS = 400


class MarkovChains(NamedTuple):
    points: Floats  # (steps, chains, d), after the burn-in
    rhat: Floats
    ess: Floats

    @property
    def converged(self) -> bool:
        return bool(self.rhat.max() < MAX_RHAT and self.ess.min() > MIN_ESS)


def sample_density(
    log_density: LogDensity, reference: StudentMixture, max_steps: int, rng: np.random.Generator
) -> MarkovChains:
    """Extend 256 chains by half until they converge, refitting the proposal each time. A third is burn-in."""
    with report_stage("Calibrating") as advance:
        sampler = _TemperedSampler(log_density, reference, rng, advance)
        archive = sampler.anneal_particles()
        points, _ = sampler.run_chains(rng.permutation(archive[-1])[:256], archive, min(30, max_steps))
        while True:
            chains = diagnose_chains(points[len(points) // 3 :])
            if chains.converged or len(points) >= max_steps:
                return chains
            step_count = min(len(points) // 2, max_steps - len(points))
            points = np.concatenate([points, sampler.run_chains(points[-1], chains.points, step_count)[0]])


class _TemperedSampler(NamedTuple):
    log_density: LogDensity
    reference: StudentMixture
    rng: np.random.Generator
    advance: Callable[[int], object]  # reports progress

    def compute_log_terms(self, points: Floats) -> Floats:
        """Return log q and log (p / q), (2, count)."""
        log_reference = self.reference.compute_log_density(points)
        return np.array([log_reference, self.log_density(points) - log_reference])

    def run_chains(
        self, points: Floats, archive: Floats, step_count: int, power: float = 1.0
    ) -> tuple[Floats, Floats]:
        """Return (step_count, chains, d) points and their log (p / q). Proposals are fitted to `archive`."""
        proposal = fit_mixture(archive.reshape(-1, points.shape[1]), self.reference, self.rng)
        terms = self.compute_log_terms(points)
        steps = []
        for _ in range(step_count):
            proposals, log_ratios = proposal.propose_moves(points, self.rng)
            new_terms = self.compute_log_terms(proposals)
            log_ratios += new_terms[0] - terms[0] + power * (new_terms[1] - terms[1])
            is_accepted = log_ratios > -self.rng.exponential(size=len(points))
            points = np.where(is_accepted[:, None], proposals, points)
            terms = np.where(is_accepted, new_terms, terms)
            steps.append((points, terms[1]))
            self.advance(1)
        all_points, log_weights = map(np.array, zip(*steps, strict=True))
        return all_points, log_weights

    def anneal_particles(self) -> Floats:
        """Return (4, 512, d) points from p. Every step of the chains is a particle of the next stage."""
        points, _ = self.reference.draw_points(2048, self.rng)
        log_weights = self.compute_log_terms(points)[1]
        is_feasible = np.isfinite(log_weights)
        if is_feasible.sum() <= 2 * points.shape[1]:
            raise InputError(
                "rules out nearly all parameters",
                argument="log_prior",
                remedy="narrow {bounds} to where it is finite",
            )
        points = points[is_feasible]
        log_weights = log_weights[is_feasible]
        remaining_power = 1.0
        power = 0.0
        while remaining_power > 0:
            increment = _find_power_increment(log_weights.ravel(), remaining_power)
            remaining_power -= increment
            power += increment
            cumulative_weights = np.cumsum(softmax(increment * log_weights))
            quantiles = (np.arange(2048) + self.rng.random()) / 2048
            archive = points.reshape(log_weights.size, -1)[
                np.searchsorted(cumulative_weights[:-1], quantiles)
            ]
            points, log_weights = self.run_chains(archive[::4], archive, 4, power)
        return points


def _find_power_increment(log_densities: Floats, max_increment: float) -> float:
    """Return the largest increment, up to `max_increment`, that keeps a third of the sample size."""

    def compute_surplus(log_fraction: float) -> float:
        weights = softmax(max_increment * np.exp(log_fraction) * log_densities)
        return 1 / np.sum(weights**2) - len(weights) / 3

    log_fraction = 0.0 if compute_surplus(0) >= 0 else brentq(compute_surplus, -200, 0, xtol=0.01)
    return max_increment * np.exp(log_fraction)


def diagnose_chains(points: Floats) -> MarkovChains:
    """Compute rank-normalised split R-hat, and the effective sample size from the variance of chain means.

    With this many chains that variance is accurate. Unlike an autocorrelation time, it also shows chains
    that are stuck in different modes.
    """
    from scipy.stats import rankdata

    step_count, chain_count, dimension = points.shape
    ranks = rankdata(points.reshape(-1, dimension), axis=0).reshape(points.shape)
    scores = ndtri((ranks - 0.5) / (step_count * chain_count))
    halves = np.concatenate([scores[: step_count // 2], scores[-(step_count // 2) :]], axis=1)
    within_variance = np.maximum(halves.var(axis=0, ddof=1).mean(axis=0), 1e-12)
    between_variance = halves.mean(axis=0).var(axis=0, ddof=1)
    rhat = np.sqrt(1 - 1 / len(halves) + between_variance / within_variance)
    mean_variance = np.maximum(scores.mean(axis=0).var(axis=0, ddof=1), 1 / step_count)
    return MarkovChains(points, rhat, chain_count * scores.var(axis=(0, 1)) / mean_variance)
