"""The input warp of one block. Sharing it among the modes is faster than one each, and overfits less."""

import numpy as np

from meshgp.emulation.groups import compute_squared_errors
from meshgp.emulation.kriging import KernelEstimate, ScoreData
from meshgp.kernels import RBF, Matern, Warped
from meshgp.support.types import Floats


def build_identity_warp(points: Floats) -> Warped:
    return Warped(RBF(), np.zeros(points.shape[1]), 0.0, [points.min(axis=0), points.max(axis=0)])


def fit_warp(points: Floats, columns: Floats, scales: Floats, seed: int) -> tuple[Warped, float]:
    """Return the most probable warp of the leading modes, shrunk to the least leave-one-out error.

    Return too the factor by which fitting that warp has lowered the squared leave-one-out errors.

    The likelihood gains by moving the run at the end of a range far from all others. That run is often the
    extreme field, which dominates the squared error. The unshrunk warp is not a candidate: it was fitted
    to the runs that are left out, so its error is biased low.
    """
    explained = np.cumsum(scales**2) / np.sum(scales**2)
    mode_count = min(1 + int(np.searchsorted(explained, 0.999)), 4)
    leading_columns = columns[:, :mode_count]
    estimate = _estimate_warp(ScoreData(points, leading_columns, seed, noise_sd=None)).kernel
    if np.abs(estimate.warp).max() < 0.3:  # nearly the identity
        return build_identity_warp(points), 1.0

    candidates = []
    earlier: list[KernelEstimate] = []
    for strength in (0.85, 0.7, 0.5, 0.0):
        warp = Warped(RBF(), strength * estimate.warp, estimate.exponent, estimate.box)
        scores = ScoreData(warp.stretch(points)[0], leading_columns, seed)
        earlier = [scores.estimate_kernel(Matern(2.5), earlier)]
        # Akaike's penalty, for `strength` times two parameters per input.
        penalty = float(np.exp(4 * strength * points.shape[1] / len(points)))
        error = compute_squared_errors(earlier[0].posterior, scales[:mode_count]).sum()
        candidates.append((penalty * error, warp, penalty))
    return min(candidates, key=lambda candidate: candidate[0])[1:]


def _estimate_warp(scores: ScoreData) -> KernelEstimate:
    """The prior's peak at 0 can trap an input, so restart with the strongest warp on every input."""
    estimate = scores.estimate_kernel(Matern(2.5), warp=True)
    start = estimate.optimum.point.copy()
    warps = start[estimate.level.space.slices["warp"]]  # a view
    strongest = warps[np.abs(warps).argmax()]
    if abs(strongest) < 1 or len(warps) == 1:
        return estimate
    warps[:] = strongest
    return estimate.restart_search(start)
