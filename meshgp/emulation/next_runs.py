"""Greedy selection of the runs that most reduce the emulator's error."""

from typing import Any

import numpy as np
from scipy.linalg import blas

from meshgp.emulation.model import FieldModel
from meshgp.support.checks import as_count, make_read_only
from meshgp.support.errors import InputError
from meshgp.support.sobol import sample_box
from meshgp.support.types import Floats

_MAX_COUNT = 256


def select_next_runs(model: FieldModel, count: int, box: Floats, seed: Any) -> Floats:
    """Return (count, d). A run at candidate c removes |K e_c|^2 / K_cc from each group's summed variance."""
    if as_count(count, "count") > _MAX_COUNT:
        raise InputError(
            f"must be at most {_MAX_COUNT}, but is {count}",
            argument="count",
            remedy="make that many runs, then emulate again",
        )
    candidates = sample_box(box, 4 * _MAX_COUNT, seed)
    covariances = model.predict_scores(candidates).compute_covariances()
    variances = np.einsum("gii->gi", covariances)  # a view, which follows the updates
    min_variances = 1e-6 * variances + np.finfo(float).tiny  # anything less is mostly rounding error
    selected: list[int] = []
    for _ in range(count):
        squared_norms = np.einsum("gij,gij->gi", covariances, covariances)
        gains = model.group_weights @ (squared_norms / np.maximum(variances, min_variances))
        gains[selected] = -np.inf
        best = int(gains.argmax())
        selected.append(best)
        for group in np.flatnonzero(variances[:, best] > min_variances[:, best]):
            update = covariances[group, best] / np.sqrt(variances[group, best])
            blas.dger(-1.0, update, update, a=covariances[group].T, overwrite_a=True)
    return make_read_only(candidates[selected])
