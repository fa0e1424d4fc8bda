"""Cross-validation by run."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from meshgp.domains import Domain
from meshgp.emulation.block import EmulatorSettings
from meshgp.emulation.model import FieldModel, fit_field_model
from meshgp.emulation.prediction import FieldPrediction
from meshgp.emulation.runs import MIN_RUN_COUNT
from meshgp.support.checks import as_count, make_read_only
from meshgp.support.errors import InputError
from meshgp.support.progress import report_stage
from meshgp.support.types import Floats, Indices


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """Each run as predicted by an emulator that was built without it. Norms use the basis's measure."""

    runs: Indices  # their rows in the `params` given to `emulate`
    mean: Floats  # (runs, vertices, ...)
    sd: Floats
    run_errors: Floats  # the norm of each run's error, over the RMS norm of the centred runs
    run_coverage: Floats  # the fraction of each run's values within their 95% intervals

    @property
    def error(self) -> float:
        return float(np.sqrt(np.mean(self.run_errors**2)))

    @property
    def coverage(self) -> float:
        return float(self.run_coverage.mean())

    def __repr__(self) -> str:
        return (
            f"Cross-validation of {len(self.runs):,} runs: relative error {self.error:.3g}, 95% intervals "
            f"hold {self.coverage:.1%}; the worst is run {self.runs[self.run_errors.argmax()]}, "
            f"at {self.run_errors.max():.3g}"
        )


def cross_validate_runs(
    model: FieldModel, domain: Domain | None, settings: EmulatorSettings, rows: Indices, folds: list[Indices]
) -> CrossValidation:
    """Refit the whole model without each fold. `rows` are the runs' rows in the user's input."""
    params = model.space.params
    fields = model.basis.reconstruct_fields(model.basis.scores)
    mean, sd = np.empty((2, *fields.shape))
    with report_stage("Cross-validating", len(folds), "fold") as advance:
        for fold in folds:
            space = replace(model.space, params=np.delete(params, fold, axis=0))
            fold_model = fit_field_model(space, np.delete(fields, fold, axis=0), domain, settings)
            prediction = FieldPrediction(fold_model, params[fold])
            mean[fold] = prediction.mean
            sd[fold] = prediction.sd
            advance(1)

    has_value = np.isfinite(fields[0])
    measure = model.basis.measure[has_value.ravel()]
    errors = np.abs(mean - fields)[:, has_value]
    total_variance = fields.var(axis=0)[has_value] @ measure or 1.0
    run_errors = np.sqrt(np.einsum("ij,ij,j->i", errors, errors, measure) / total_variance)
    run_coverage = np.mean(errors <= ndtri(0.975) * sd[:, has_value], axis=1)
    return CrossValidation(*map(make_read_only, (rows, mean, sd, run_errors, run_coverage)))


def split_folds(run_count: int, fold_count: int, seed: Any) -> list[Indices]:
    fold_count = min(as_count(fold_count, "folds", least=2), run_count)
    folds = np.array_split(np.random.default_rng(seed).permutation(run_count), fold_count)
    training_count = run_count - len(folds[0])
    if training_count < MIN_RUN_COUNT:
        raise InputError(
            f"of {fold_count} leaves {training_count} runs to fit on, and {MIN_RUN_COUNT} are needed",
            argument="folds",
            remedy="add folds or runs",
        )
    return list(folds)
