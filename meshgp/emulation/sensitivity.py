"""Sobol indices of the emulator's mean, at every vertex."""

from typing import Any, NamedTuple

import numpy as np

from meshgp.emulation.model import FieldModel
from meshgp.linalg.dense import matmul
from meshgp.support.checks import make_read_only
from meshgp.support.progress import report_stage
from meshgp.support.sobol import sample_box
from meshgp.support.types import Floats


class SobolIndices(NamedTuple):
    """Fractions of the variance due to a parameter alone (`first`), and with its interactions (`total`).

    They are 0 where the field does not vary.
    """

    first: Floats  # (d, vertices, ...)
    total: Floats
    variance: Floats  # (vertices, ...)
    overall_first: Floats  # (d,), of the whole field in its inner product
    overall_total: Floats


def compute_sobol_indices(model: FieldModel, box: Floats, seed: Any) -> SobolIndices:
    """Apply Saltelli's and Jansen's estimators as (k, k) matrices, so that the mesh size costs little."""
    basis = model.kriged_basis

    def average_product(left: Floats, right: Floats) -> Floats:
        """Return the sample mean (m,) of the product of the fields with these scores."""
        moments = matmul(left.T, right) / len(left)
        return np.einsum("km,km->m", basis.combine_modes(moments), basis.vectors)

    params_a, params_b = np.hsplit(sample_box(np.vstack([box, box]), 2**13, seed), 2)
    scores_a = model.predict_scores(params_a).mean
    centred = np.vstack([scores_a, model.predict_scores(params_b).mean])
    centred -= centred.mean(axis=0)
    variance = average_product(centred, centred)

    partial_variances = np.zeros((2, len(box), len(variance)))  # first-order, then total
    with report_stage("Sensitivity", len(box), "parameter") as advance:
        for index in np.flatnonzero(np.ptp(box, axis=1)):
            mixed_params = np.where(np.arange(len(box)) == index, params_b, params_a)
            change = model.predict_scores(mixed_params).mean - scores_a
            partial_variances[0, index] = average_product(centred[len(params_a) :], change)
            partial_variances[1, index] = average_product(change, change) / 2
            advance(1)

    overall = _compute_fraction(partial_variances @ basis.measure, variance @ basis.measure)
    maps = basis.reshape_outputs(_compute_fraction(partial_variances, variance))
    return SobolIndices(*map(make_read_only, [*maps, basis.reshape_outputs(variance), *overall]))


def _compute_fraction(part: Floats, total: Any) -> Floats:
    return np.clip(part / np.where(total > 0, total, np.inf), 0, 1)
