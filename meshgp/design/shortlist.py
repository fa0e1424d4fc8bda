"""Greedy selection of candidates by expected improvement, with the kriging believer.

No selection raises any expected improvement. So the selections within a shortlist of the best candidates
are exact, as long as they beat the initial score of the best candidate outside it.
"""

from collections.abc import Iterator

import numpy as np

from meshgp.design.conditioning import ConditionalCovariance
from meshgp.design.improvement import ImprovementTarget, compute_log_improvement
from meshgp.support.types import Floats

_SHORTLIST_FACTORS = (16, 128)  # shortlist lengths per selection, tried before all candidates
_MAX_SHORTLIST_LENGTH = 2**11


def select_by_improvement(covariance: ConditionalCovariance, target: ImprovementTarget) -> Iterator[int]:
    """Yield the index of each selected candidate."""
    scores = _compute_scores(covariance, target)
    order = np.argsort(-scores, kind="stable")
    lengths = {min(factor * covariance.count, _MAX_SHORTLIST_LENGTH) for factor in _SHORTLIST_FACTORS}
    for length in sorted(lengths) if covariance.count < _MAX_SHORTLIST_LENGTH else ():
        candidates = covariance.candidates.select_candidates(order[:length])
        shortlist = ConditionalCovariance(covariance.post, candidates, covariance.count)
        excluded_score = scores[order[length:]].max(initial=-np.inf)
        if all(score >= excluded_score for _, score in _select_greedily(shortlist, target, is_dense=True)):
            yield from order[shortlist.selected]
            return
    yield from (index for index, _ in _select_greedily(covariance, target, is_dense=False))


def _select_greedily(
    covariance: ConditionalCovariance, target: ImprovementTarget, is_dense: bool
) -> Iterator[tuple[int, float]]:
    for _ in range(covariance.count):
        scores = _compute_scores(covariance, target)
        best = int(scores.argmax())
        covariance.add_measurement(best, covariance.compute_columns(np.array([best]), is_dense)[:, 0])
        yield best, scores[best]


def _compute_scores(covariance: ConditionalCovariance, target: ImprovementTarget) -> Floats:
    means = covariance.field.mean
    gains = target.update_threshold(means[covariance.selected]).compute_gain(means)
    scores = compute_log_improvement(gains, np.sqrt(covariance.variances))
    scores[covariance.selected] = -np.inf
    return scores
