"""Greedy selection of the measurements that most reduce the weighted variance.

With posterior covariance K and weights W, measuring c removes |sqrt(W) K e_c|^2 / (K_cc + noise). Where
K's columns do not all fit in memory, the rows of the sketch K sqrt(W) R, for random signs R, estimate that
norm for every candidate. The estimates select a pool, and the selection within the pool is exact.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import blas

from meshgp.design.conditioning import ConditionalCovariance
from meshgp.linalg.dense import matmul
from meshgp.support.types import Floats, Indices

_MAX_EXACT_SIZE = 2**23  # points times candidates


def select_by_variance(covariance: ConditionalCovariance, rng: np.random.Generator) -> Iterator[int]:
    """Yield the index of each selected candidate."""
    candidate_count = len(covariance.variances)
    weights = covariance.candidates.weights
    if candidate_count * len(weights) <= _MAX_EXACT_SIZE:
        is_dense = 2 * candidate_count > len(weights)
        yield from (index for index, _ in _select_from_pool(covariance, np.arange(candidate_count), is_dense))
        return

    targets, weights = _subsample_weights(weights, 2**13 if covariance.is_pairwise else len(weights), rng)
    probes: Floats = np.sqrt(weights)[:, None] * rng.choice([-1.0, 1.0], (len(targets), 128))
    sketch = covariance.multiply_columns(targets, probes)[:candidate_count].copy()
    gains = _estimate_gains(covariance, sketch)
    while len(covariance.selected) < covariance.count:
        pool = _select_pool(sketch, gains)
        for index, update in _select_from_pool(covariance, pool, is_dense=False):
            yield index
            projection = matmul(probes.T, update[targets])
            sketch = blas.dger(-1.0, projection, update[:candidate_count], a=sketch.T, overwrite_a=True).T
            gains = _estimate_gains(covariance, sketch)
            if gains[pool].max() < 0.9 * gains.max():  # the pool is stale
                break


def _select_from_pool(
    covariance: ConditionalCovariance, pool: Indices, is_dense: bool
) -> Iterator[tuple[int, Floats]]:
    """Yield each exact selection from the candidates `pool`, and its row of V."""
    root_weights = np.sqrt(covariance.candidates.weights)
    rows = covariance.compute_columns(pool, is_dense).T
    weighted = np.multiply(rows, root_weights, order="C")
    is_selected = np.zeros(len(pool), bool)
    updates = np.empty((min(covariance.count - len(covariance.selected), len(pool)), len(root_weights)))
    for step in range(len(updates)):
        squared_norms = np.einsum("ji,ji->j", weighted, weighted)
        if covariance.candidates.is_continuum:
            squared_norms -= weighted[np.arange(len(pool)), pool] ** 2
        gains = squared_norms / (covariance.variances[pool] + covariance.noise_variances[pool])
        best = np.where(is_selected, -1, gains).argmax()
        is_selected[best] = True
        column = rows[best] - matmul(updates[:step].T, updates[:step, pool[best]])
        updates[step] = update = covariance.add_measurement(pool[best], column)
        weighted = blas.dger(-1.0, update * root_weights, update[pool], a=weighted.T, overwrite_a=True).T
        yield pool[best], update


def _estimate_gains(covariance: ConditionalCovariance, sketch: Floats) -> Floats:
    """Return the variance that measuring each candidate would remove, or -1 if it is already selected."""
    gains = np.einsum("ij,ij->i", sketch, sketch) / (covariance.variances + covariance.noise_variances)
    gains[covariance.selected] = -1
    return gains


def _select_pool(sketch: Floats, gains: Floats) -> Indices:
    """Return up to 32 good and diverse candidates: each discounts those with parallel rows."""
    shortlist = np.argsort(-gains)[: min(2**13, np.sum(gains >= 0))]
    gains = gains[shortlist]
    directions = sketch[shortlist]
    directions /= np.sqrt(np.einsum("ij,ij->i", directions, directions) + 1e-300)[:, None]
    pool: list[int] = []
    for _ in range(min(32, len(shortlist))):
        pool.append(int(gains.argmax()))
        gains *= np.maximum(1 - matmul(directions, directions[pool[-1]]) ** 2, 0)
        gains[pool] = -1
    return shortlist[pool]


def _subsample_weights(weights: Floats, max_count: int, rng: np.random.Generator) -> tuple[Indices, Floats]:
    """Return the points that have weight, or a systematic sample of them, and their weights."""
    if np.count_nonzero(weights) <= max_count:
        return np.flatnonzero(weights), weights[weights > 0]
    totals = np.cumsum(weights)
    draws = np.searchsorted(totals, (np.arange(max_count) + rng.random()) * totals[-1] / max_count)
    targets, counts = np.unique(draws, return_counts=True)
    return targets, counts.astype(float)
