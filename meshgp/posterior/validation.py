"""Cross-validation with the parameters held: scores, and observations that the rest contradict."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from meshgp.posterior.components import Component, centre_means, find_modes, mix_covariances, mix_means
from meshgp.posterior.cross_validation import CrossValidator
from meshgp.posterior.model import Model
from meshgp.support.checks import as_count, check_seed, make_read_only
from meshgp.support.errors import InputError, format_rows
from meshgp.support.progress import report_stage
from meshgp.support.types import Floats, Indices


class LeaveOneOut(NamedTuple):
    """Each observation as predicted from all the others. `sd` includes the observation's noise."""

    mean: Floats
    sd: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """Each observation `y` against its `mean` and `sd` (with noise) from the other folds, all in y's shape.

    Scores are means over all values, apart from rows without which the trend has no estimate; their sd is
    infinite. `suspects` are indices of rows, worst first. `folds` is None for leave-one-out.
    """

    y: Floats
    mean: Floats
    sd: Floats
    suspects: Indices
    folds: int | None
    lines: Indices | None = None

    @cached_property
    def residuals(self) -> Floats:
        """Standardised: (y - mean) / sd."""
        return make_read_only((self.y - self.mean) / self.sd)

    @property
    def rmse(self) -> float:
        return float(np.sqrt(np.mean((self._finite_residuals * self._finite_sd) ** 2)))

    @property
    def log_score(self) -> float:
        """The negative log density; lower is better."""
        return float(np.mean(self._finite_residuals**2 / 2 + np.log(np.sqrt(2 * np.pi) * self._finite_sd)))

    @property
    def crps(self) -> float:
        """The continuous ranked probability score, in the units of y; lower is better."""
        from scipy.special import erf

        z = self._finite_residuals
        scores = z * erf(z / np.sqrt(2)) + (np.sqrt(2) * np.exp(-(z**2) / 2) - 1) / np.sqrt(np.pi)
        return float(np.mean(self._finite_sd * scores))

    @property
    def coverage(self) -> float:
        """The fraction of values inside their 95% intervals."""
        return float(np.mean(np.abs(self._finite_residuals) <= 1.959963984540054))

    @property
    def _finite_residuals(self) -> Floats:
        return self.residuals[np.isfinite(self.sd)]

    @property
    def _finite_sd(self) -> Floats:
        return self.sd[np.isfinite(self.sd)]

    def __repr__(self) -> str:
        suspects = (
            format_rows(self.suspects)
            if self.lines is None
            else format_rows(self.lines[self.suspects], "line")
        )
        rows = {
            "RMSE": f"{self.rmse:.4g}",
            "log score": f"{self.log_score:.4g} (negative log density; lower is better)",
            "CRPS": f"{self.crps:.4g}",
            "coverage": f"{self.coverage:.1%} inside their 95% intervals",
            "residuals": f"{np.sqrt(np.mean(self._finite_residuals**2)):.3f} sd "
            "(root mean square; 1 if calibrated)",
            "suspects": suspects if len(self.suspects) else "none",
        }
        scheme = "Leave-one-out" if self.folds is None else f"{self.folds}-fold"
        title = f"{scheme} validation of {len(self.y):,} observations"
        return "\n".join([title, *(f"  {name:<12}{text}" for name, text in rows.items())])


def mix_held_out(
    model: Model,
    components: Sequence[Component],
    results: Sequence[tuple[Floats, Floats]],
    fields: Floats,
    rows: Any,
) -> LeaveOneOut:
    """Combine each component's errors and variances. `rows` is the solver's row for each row of `fields`."""
    errors = [errors[rows] for errors, _ in results]
    is_estimable = np.isfinite(results[0][1][rows])
    within = (np.where(is_estimable, variances[rows], 0) for _, variances in results)
    variances = mix_covariances(components, within, lambda: (x**2 for x in centre_means(components, errors)))
    sd = np.where(is_estimable[:, None], np.sqrt(variances), np.inf)
    return LeaveOneOut(
        *(model.format_fields(x, fields.shape[1]) for x in (fields - mix_means(components, errors), sd))
    )


def cross_validate(
    model: Model, components: Sequence[Component], y: Floats, rows: Indices, folds: Any, seed: Any
) -> Validation:
    """`rows` is the solver's row for each row of `y`."""
    groups = [] if folds is None else _split_folds(folds, rows, components[0].regression.row_count, seed)
    validators = [CrossValidator(component) for component in components]
    results = [validator.leave_one_out() for validator in validators]
    if not np.isfinite(results[0][1]).any():
        raise InputError("validation needs more observations than the trend has terms")
    modes = zip(validators, find_modes(components), strict=True)
    scores: Any = np.max(
        [x.score_outliers(mask / np.sqrt(x.component.scales)) for x, mask in modes if mask.any()], axis=0
    )[rows]
    suspects = np.flatnonzero(scores)[np.argsort(-scores[scores > 0], kind="stable")]
    with report_stage("Validation", len(groups), "fold") as advance:
        for group in groups:
            for validator, (errors, variances) in zip(validators, results, strict=True):
                errors[group], variances[group] = validator.leave_out(group)
            advance(1)
    mean, sd = mix_held_out(model, components, results, y.reshape(len(y), -1), rows)
    return Validation(make_read_only(y), mean, sd, make_read_only(suspects), len(groups) or None, model.lines)


def _split_folds(folds: Any, rows: Indices, row_count: int, seed: Any) -> list[Indices]:
    """Return the solver's rows in each fold."""
    if np.ndim(folds) == 0:
        if as_count(folds, "folds", least=2) > row_count:
            raise InputError(
                f"must be at most the {row_count:,} distinct observations, but is {folds}", argument="folds"
            )
        labels = np.random.default_rng(check_seed(seed)).permutation(row_count) % folds
    elif np.shape(folds) != rows.shape:
        raise InputError(
            f"must be a number, or {len(rows):,} labels, but has shape {np.shape(folds)}", argument="folds"
        )
    else:
        labels = np.empty(row_count, int)
        labels[rows] = np.unique(np.asarray(folds), return_inverse=True)[1]
    order = np.argsort(labels, kind="stable")
    groups: list[Indices] = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    if len(groups) < 2:
        raise InputError("must hold at least two different labels, but all are the same", argument="folds")
    return groups
