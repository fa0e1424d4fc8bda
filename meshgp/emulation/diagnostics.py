"""A check of the error model against the runs' own leave-one-out errors."""

import numpy as np

from meshgp.emulation.model import FieldModel
from meshgp.emulation.variance import ErrorVarianceModel
from meshgp.linalg.dense import matmul
from meshgp.support.errors import notify
from meshgp.support.types import Indices, Mask

_MAX_OUTPUT_COUNT = 500
_MAX_OUTLIER_FRACTION = 0.003
_MIN_RUNS_PER_PARAMETER = 5  # with fewer, smooth simulators have outliers too


def report_heavy_tails(model: FieldModel, rows: Indices) -> None:
    """`rows` are the runs' rows in the user's input."""
    if len(rows) < _MIN_RUNS_PER_PARAMETER * model.space.is_varying.sum():
        return
    is_outlier = _find_outliers(model)
    if is_outlier.size and is_outlier.mean() > _MAX_OUTLIER_FRACTION:
        notify(
            f"when each run is left out, {is_outlier.mean():.1%} of the values are over 5 sd from their "
            "prediction, mostly in {rows}, so the intervals can be much too narrow near such runs",
            rows=rows[is_outlier.sum(axis=1) >= is_outlier.sum(axis=1).max() / 2],
            remedy="add runs near them, or emulate a smoother quantity, such as a logarithm",
        )


def _find_outliers(model: FieldModel) -> Mask:
    """Return, for the runs and a sample of the outputs that vary, where a leave-one-out error is an outlier.

    It must exceed 5 sd, as estimated from the other runs, and a tenth of a typical output's sd over the runs.
    """
    basis = model.basis
    varying = np.flatnonzero(basis.vectors.any(axis=0))
    outputs = np.random.default_rng(0).permutation(varying)[:_MAX_OUTPUT_COUNT]
    vectors = basis.vectors[:, outputs]
    kriged_vectors = vectors[model.kriged_indices]
    run_count = len(basis.scores)
    if not len(outputs):
        return np.zeros((run_count, 0), bool)

    group_sds = [[group.leave_one_out().sd[:, 0] for group in block.groups] for block in model.blocks]
    kriging_sd = np.concatenate(group_sds).T
    pairs = zip(model.blocks, group_sds, strict=True)
    truncation_sd = np.sqrt([np.polyval(block.residual_line, sds[-1] ** 2) for block, sds in pairs]).T
    variance = ErrorVarianceModel(
        (model.errors, kriged_vectors, model.group_indices), (model.residuals, vectors, model.block_indices)
    ).compute_variance(np.hstack([kriging_sd, truncation_sd]))

    # Each run's own contribution to `variance` is its squared error over the number of runs.
    contributions = matmul(model.errors * kriging_sd[:, model.group_indices], kriged_vectors) ** 2
    contributions += matmul(model.residuals * truncation_sd[:, model.block_indices], vectors) ** 2
    other_variance = (variance - contributions) * run_count / (run_count - 1)
    squared_errors = run_count * contributions
    weights = basis.measure[outputs]
    typical_variance = np.mean(matmul(basis.scores, vectors).var(axis=0) * weights)
    return (squared_errors > 5**2 * other_variance) & (squared_errors * weights > 0.1**2 * typical_variance)
