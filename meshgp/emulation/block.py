"""The scores of one block's modes as functions of the parameters, and the model of their error.

Of the block's r modes, the first k are kriged. At parameters x, the error of the score of mode j is

    sd_g(x) e_j  +  sqrt(a sd_last(x)^2 + b) t_j,

where sd_g is the kriging sd of the mode's group. The kriging error e (k,) has the covariance of the
leave-one-out errors. It is correlated across modes, since a field's error concentrates in places such as a
front. The truncation error t (r,) is what the k modes miss of a run that they were not computed from.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import svd

from meshgp.emulation.groups import fit_groups
from meshgp.emulation.warping import build_identity_warp, fit_warp
from meshgp.kernels import Warped
from meshgp.linalg.dense import matmul
from meshgp.posterior import Posterior, Prediction
from meshgp.support.types import Floats, Indices, Mask


class EmulatorSettings(NamedTuple):
    modes: int | None
    warp: bool
    seed: int


@dataclass(frozen=True, eq=False)
class BlockModel:
    points: Floats  # (runs, d), the parameters that vary
    warp: Warped  # only its `stretch` is used
    groups: tuple[Posterior, ...]  # on the warped points
    scales: Floats  # (k,), from the groups' values to scores
    errors: Floats  # (runs, k), E with E'E = cov(e)
    residuals: Floats  # (runs, r), T with T'T = cov(t)
    residual_line: Floats  # (a, b)
    fallback_seed: int | None = None  # of `unwarped`; None disables the fallback

    @cached_property
    def group_sizes(self) -> Indices:
        return np.array([group.observations.y.shape[1] for group in self.groups])

    @cached_property
    def unwarped(self) -> "BlockModel":
        """The same k modes without the warp, fitted on first use."""
        scores = np.hstack([group.observations.y for group in self.groups]) * self.scales
        return fit_block(
            self.points, scores, EmulatorSettings(len(self.scales), False, self.fallback_seed or 0)
        )

    def truncate_groups(self, group_count: int) -> "BlockModel":
        """Return the first groups alone. `residuals` does not account for the others."""
        mode_count = self.group_sizes[:group_count].sum()
        return replace(
            self,
            groups=self.groups[:group_count],
            scales=self.scales[:mode_count],
            errors=self.errors[:, :mode_count],
        )

    def predict_scores(self, points: Floats) -> "BlockPrediction":
        warped_points, slopes = self.warp.stretch(points)
        return BlockPrediction(self, points, [group.predict(warped_points) for group in self.groups], slopes)

    def is_extrapolated(self, points: Floats) -> Mask:
        """Return, (q, d), where a value is over 10% of the runs' range outside it, or 25% after the warp."""
        lower, upper = self.warp.box
        plain = (points - lower) / (upper - lower)
        warped = self.warp.stretch(points)[0] / (upper - lower)
        return (np.abs(plain - 0.5) > 0.6) | (np.abs(warped - 0.5) > 0.75)


@dataclass(frozen=True, eq=False)
class BlockPrediction:
    """The kriged scores at q points."""

    block: BlockModel
    points: Floats
    groups: list[Prediction]
    slopes: Floats  # (q, d), of the warp

    @cached_property
    def mean(self) -> Floats:
        """(q, k)."""
        return np.hstack([group.mean for group in self.groups]) * self.block.scales

    @cached_property
    def jacobian(self) -> Floats:
        """The derivatives of `mean`, (q, d, k)."""
        derivatives = np.concatenate([group.derivatives.mean for group in self.groups], axis=2)
        return derivatives * self.slopes[:, :, None] * self.block.scales

    @cached_property
    def sd(self) -> Floats:
        """(q, groups). It includes the fitted noise, which is part of the simulator's output."""
        return np.column_stack([group.observed_sd[:, 0] for group in self.groups])

    @cached_property
    def error_norm(self) -> Floats:
        """The expected norm of the kriging error, (q,)."""
        variances = np.repeat(self.sd**2, self.block.group_sizes, axis=1)
        return np.sqrt(variances @ np.sum(self.block.errors**2, axis=0))

    def apply_fallback(self, attribute: str) -> Floats:
        """Return "mean" or "jacobian", with the rows of the fallback where it applies."""
        if self._fallback is None:
            return getattr(self, attribute)
        is_replaced, unwarped = self._fallback
        return np.where(is_replaced, getattr(unwarped, attribute).T, getattr(self, attribute).T).T

    @cached_property
    def _fallback(self) -> "tuple[Mask, BlockPrediction] | None":
        """A mask (q,) of the points whose mean is replaced, and the prediction that replaces it.

        A warp makes a short step past the runs a long one, and the mean then diverges or reverts to the
        trend. The unwarped mean is used there if it is much more certain and within the warped error bars.
        Where the response follows the warp, as 1 / x does, it is outside them.
        """
        clipped = np.clip(self.points, *self.block.warp.box)
        is_replaced = (self.points != clipped).any(axis=1)
        is_replaced &= self.block.fallback_seed is not None and self.block.warp.warp.any()
        if is_replaced.any():  # fit the unwarped model only if extrapolation has made the error large
            rows = np.flatnonzero(is_replaced)
            edge_error = self.block.predict_scores(clipped[rows]).error_norm
            min_error = np.maximum(2 * edge_error, 0.03 * np.linalg.norm(self.block.scales))
            is_replaced[rows] = self.error_norm[rows] > min_error
        if not is_replaced.any():
            return None
        unwarped = self.block.unwarped.predict_scores(self.points)
        is_replaced &= 4 * unwarped.error_norm < self.error_norm
        is_replaced &= np.linalg.norm(unwarped.mean - self.mean, axis=1) < 4 * self.error_norm
        return is_replaced, unwarped


def fit_block(points: Floats, scores: Floats, settings: EmulatorSettings) -> BlockModel:
    """Fit the scores (runs, r) of orthonormal modes, in order of decreasing variance."""
    run_count = len(points)
    scales = np.sqrt(np.mean(scores**2, axis=0))
    columns = scores / scales
    warp, warp_penalty = (
        fit_warp(points, columns, scales, settings.seed)
        if settings.warp
        else (build_identity_warp(points), 1.0)
    )
    groups, errors = fit_groups(warp.stretch(points)[0], columns, scales, settings.modes, settings.seed)
    scales = scales[: errors.shape[1]]
    # The errors' variance is estimated from the runs, so a new error is Student, with this variance.
    student_variance = (run_count - 1) / (run_count - 3)
    errors *= scales * np.sqrt(warp_penalty * student_variance / run_count)

    residuals = _compute_truncation_residuals(scores, len(scales), np.lexsort(points.T))
    variances = groups[-1].leave_one_out().sd[:, 0] ** 2
    residual_line = _fit_residual_line(np.sum(residuals**2, axis=1), variances)
    residuals /= np.sqrt(run_count * np.polyval(residual_line, variances))[:, None]
    return BlockModel(points, warp, groups, scales, errors, residuals, residual_line, settings.seed)


def _compute_truncation_residuals(scores: Floats, mode_count: int, run_order: Indices) -> Floats:
    """Return what `mode_count` modes miss of each run, (runs, r), by 10-fold cross-validation of the POD."""
    residuals = np.empty(scores.shape)
    fold_count = min(10, len(scores))
    for fold in range(fold_count):
        held_out = run_order[fold::fold_count]
        training_scores = np.delete(scores, held_out, axis=0)
        centre = training_scores.mean(axis=0)
        _, _, modes = svd(training_scores - centre, full_matrices=False)
        modes = modes[: min(mode_count, len(training_scores) - 1)]
        offsets = scores[held_out] - centre
        residuals[held_out] = offsets - matmul(matmul(offsets, modes.T), modes)
    return residuals


def _fit_residual_line(squared_norms: Floats, variances: Floats) -> Floats:
    """Return the most likely (a, b) for squared_norms ~ a variances + b, scaled so that this averages 1."""
    intercepts = np.median(variances) * np.logspace(-1, 4, 11)
    lines = variances + intercepts[:, None]
    losses = np.exp(np.log(lines).mean(axis=1)) * np.mean(squared_norms / lines, axis=1)
    best = losses.argmin()
    return np.array([1, intercepts[best]]) / lines[best].mean()
