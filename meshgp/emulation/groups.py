"""Kriging of the mode scores, in groups of consecutive modes that share a kernel.

`columns` (runs, r) are the scores divided by their root mean squares, `scales` (r,).
"""

import numpy as np

from meshgp.emulation.kriging import MIN_NOISE_SD, KernelEstimate, ScoreData
from meshgp.fitting import fit
from meshgp.kernels import RBF, Matern
from meshgp.posterior import Posterior
from meshgp.support.progress import report_stage
from meshgp.support.types import Floats


def fit_groups(
    points: Floats, columns: Floats, scales: Floats, max_modes: int | None, seed: int
) -> tuple[tuple[Posterior, ...], Floats]:
    """Fit `max_modes` modes; by default, until the rest are negligible beside the error, or unpredictable.

    Each group is half as large as all earlier groups together. Return the groups, and their standardised
    leave-one-out errors (runs, k).
    """
    mode_count = min(max_modes or len(scales), len(scales))
    squared_scores = (columns * scales) ** 2
    total_errors = np.zeros(len(points))
    groups: list[Posterior] = []
    standardised_errors = []
    selector = _KernelSelector()
    start = 0
    with report_stage("Emulating", unit="mode") as advance:
        while start < mode_count:
            stop = min(start + max(start // 2, 1), mode_count)
            group = (
                _reuse_kernel(groups[-1], columns[:, start:stop]) if scales[start] < 0.5 * scales[0] else None
            )
            if group and compute_squared_errors(group, scales[start:stop]).sum() < 0.15 * total_errors.sum():
                left_out = group.leave_one_out()
                standardised_errors.append((left_out.mean - group.observations.y) / left_out.sd)
            else:
                estimate = selector.select_kernel(ScoreData(points, columns[:, start:stop], seed))
                group = estimate.posterior
                standardised_errors.append(estimate.integrate_errors())
            groups.append(group)
            advance(stop - start)

            errors = compute_squared_errors(group, scales[start:stop])
            total_errors += errors
            remainder = squared_scores[:, stop:].sum(axis=1)
            is_negligible = np.median(remainder) < 0.003 * np.median(total_errors)
            is_unpredictable = stop - start > 2 and errors.sum() > 0.95 * squared_scores[:, start:stop].sum()
            if max_modes is None and (is_negligible or is_unpredictable):
                break
            start = stop
    return tuple(groups), np.hstack(standardised_errors)


def compute_squared_errors(group: Posterior, scales: Floats) -> Floats:
    """Return each run's squared leave-one-out error in the scores, summed over the group's modes."""
    return (group.leave_one_out().mean - group.observations.y) ** 2 @ scales**2


def _reuse_kernel(previous: Posterior, columns: Floats) -> Posterior:
    points = previous.observations.points
    return fit(
        points, columns, previous.kernel, noise_sd=MIN_NOISE_SD, extra_noise_sd=previous.extra_noise_sd
    )


class _KernelSelector:
    """Selects a kernel for one group after another, and starts each search from the earlier optima."""

    def __init__(self) -> None:
        self.rbf_estimates: list[KernelEstimate] = []
        self.selected: list[KernelEstimate] = []

    def select_kernel(self, scores: ScoreData) -> KernelEstimate:
        """Try rougher kernels while the posterior increases, which is much faster than a search over nu."""
        best = scores.estimate_kernel(RBF(), self.rbf_estimates[-1:])
        self.rbf_estimates.append(best)
        is_smooth = len(self.selected) >= 2 and all(isinstance(each.kernel, RBF) for each in self.selected)
        for nu in () if is_smooth else (2.5, 1.5, 0.5):
            estimate = scores.estimate_kernel(Matern(nu), [*self.selected[-1:], best])
            if estimate.optimum.value <= best.optimum.value:
                break
            best = estimate
        self.selected.append(best)
        return best
