"""`emulate`, and the `Emulator` that it returns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from meshgp.domains import Domain, get_domain_state, restore_domain
from meshgp.domains.inputs import as_index_list
from meshgp.emulation import readout
from meshgp.emulation.block import EmulatorSettings
from meshgp.emulation.calibration.likelihood import build_likelihood
from meshgp.emulation.calibration.posterior import sample_posterior
from meshgp.emulation.calibration.result import Calibration
from meshgp.emulation.calibration.sensors import DRAW_COUNT, SensorPlacement
from meshgp.emulation.calibration.target import CalibrationTarget
from meshgp.emulation.diagnostics import report_heavy_tails
from meshgp.emulation.model import FieldModel, fit_field_model
from meshgp.emulation.next_runs import select_next_runs
from meshgp.emulation.prediction import FieldPrediction
from meshgp.emulation.runs import validate_runs
from meshgp.emulation.saving import get_model_state, restore_model
from meshgp.emulation.sensitivity import SobolIndices, compute_sobol_indices
from meshgp.emulation.validation import CrossValidation, cross_validate_runs, split_folds
from meshgp.kernels import Kernel
from meshgp.support.archive import write_archive
from meshgp.support.checks import as_count, check_seed, make_read_only
from meshgp.support.errors import InputError, notify
from meshgp.support.sobol import sample_box
from meshgp.support.types import FilePath, Floats, Indices, Sparse


def emulate(
    params: Any,
    fields: Any,
    domain: Domain | None = None,
    *,
    modes: int | None = None,
    warp: bool = True,
    seed: int = 0,
) -> "Emulator":
    """Fit field = mean + sum_j w_j(params) mode_j to runs of a simulator, by kriging each score w_j.

    params: (runs, d), an array or a data frame.
    fields: (runs, vertices), or (runs, vertices, components) with each component in its own unit. A run
        with a NaN, infinite or masked value counts as failed.
    domain: the mesh or graph, in whose inner product the modes are orthogonal. With `None`, the columns
        are plain outputs, each in its own unit.
    modes: the maximum number of modes; by default, as many as reduce the error.
    warp: fit a warp of each parameter (see `Warped`).
    """
    settings = _validate_settings(modes, warp, seed)
    space, values, rows, failed = validate_runs(params, fields, domain)
    model = fit_field_model(space, values, domain, settings)
    report_heavy_tails(model, rows)
    return Emulator(domain, failed, rows, model, settings)


def _validate_settings(modes: Any, warp: Any, seed: Any) -> EmulatorSettings:
    max_modes = None if modes is None else as_count(modes, "modes")
    return EmulatorSettings(max_modes, bool(warp), as_count(seed, "seed", least=0))


@dataclass(frozen=True, eq=False, repr=False)
class Emulator:
    """An immutable surrogate for a simulator, with a model of its own error.

    `bounds`, where a method takes it, is (low, high) for each parameter; by default, the range of the runs.
    """

    domain: Domain | None
    failed: Indices  # the rows of the runs that were left out for NaN or infinity
    _rows: Indices  # of the runs in use
    _model: FieldModel
    _settings: EmulatorSettings
    lines: Indices | None = None  # the line in a source file of each row of `params`, failed runs included

    @property
    def params(self) -> Floats:
        """The parameters of the runs in use, (runs, d)."""
        return self._model.space.params

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the parameters, if they came as a data frame."""
        return self._model.space.schema.names

    @property
    def modes(self) -> Floats:
        """The k modes in use, (k, vertices, ...)."""
        basis = self._model.kriged_basis
        return make_read_only(basis.reshape_outputs(basis.vectors.copy()))

    @property
    def warp(self) -> Floats:
        """Each parameter's warp, (d,), as in `Warped`; the strongest, if the outputs each have their own."""
        warps = np.array([block.warp.warp for block in self._model.blocks])
        strongest = np.zeros(self.params.shape[1])
        strongest[self._model.space.is_varying] = np.choose(np.abs(warps).argmax(axis=0), warps)
        return make_read_only(strongest)

    def with_lines(self, lines: Any) -> "Emulator":
        """Return a copy that records the source line of each row given to `emulate`."""
        lines = as_index_list(lines, "lines", np.iinfo(int).max)
        if len(lines) <= np.append(self._rows, self.failed).max():
            raise InputError(f"must have an entry for each run, but has {len(lines)}", argument="lines")
        return replace(self, lines=make_read_only(lines))

    def predict(self, params: Any) -> FieldPrediction:
        """Return the field for each row of `params`, (q, d)."""
        points = self._model.space.as_params(params)
        rows = np.flatnonzero(self._model.is_extrapolated(points))
        if len(rows):
            notify(
                "the parameters in {rows} are far outside the range of the runs, so the sd may be too small",
                rows=rows,
                remedy="add runs that cover them",
            )
        return FieldPrediction(self._model, points)

    def sample(self, count: int, params: Any, seed: Any = 0) -> Floats:
        """Return joint draws of the fields, (count, q, vertices, ...)."""
        return self.predict(params).sample(count, seed)

    def at(self, sites: Any) -> "Emulator":
        """Return the emulator of the field at `sites`; without a domain, at indices or a mask of outputs."""
        return self._apply_matrix(readout.build_site_matrix(sites, self.domain, self._model.basis.shape[0]))

    def linear(self, weights: Any) -> "Emulator":
        """Return the emulator of `weights @ field`, for dense or sparse weights (quantities, vertices)."""
        return self._apply_matrix(readout.as_weight_matrix(weights, self._model.basis.shape[0]))

    def average(self, region: Any = None) -> "Emulator":
        """Return the emulator of the mean by area over a mask, indices or labels of vertices, or over all."""
        basis = self._model.basis
        has_value = np.isfinite(basis.mean).reshape(basis.shape[0], -1).all(axis=1)
        return self._apply_matrix(readout.build_average_matrix(region, self.domain, has_value))

    def _apply_matrix(self, matrix: Sparse) -> "Emulator":
        model = replace(self._model, basis=self._model.basis.apply_matrix(matrix))
        return replace(self, domain=None, _model=model)

    def cross_validate(self, folds: int = 5, seed: Any = 0) -> CrossValidation:
        """Refit the whole emulator without each fold of the runs, and predict that fold."""
        fold_indices = split_folds(len(self._rows), folds, check_seed(seed))
        return cross_validate_runs(self._model, self.domain, self._settings, self._rows, fold_indices)

    def sobol(self, bounds: Any = None, seed: Any = 0) -> SobolIndices:
        """Return maps of Sobol indices, for parameters that are independent and uniform within `bounds`."""
        box = self._model.space.as_box(bounds)
        if self._model.is_extrapolated(box.T).any():
            notify(
                "reaches far outside the range of the runs, so the indices rest on extrapolation",
                argument="bounds",
                remedy="add runs that cover it",
            )
        return compute_sobol_indices(self._model, box, check_seed(seed))

    def suggest(self, count: int = 1, bounds: Any = None, seed: Any = 0) -> Floats:
        """Return the parameters (count, d) of the runs that most reduce the error variance."""
        return select_next_runs(self._model, count, self._model.space.as_box(bounds), check_seed(seed))

    def calibrate(
        self,
        sites: Any,
        y: Any,
        noise_sd: Any = None,
        *,
        discrepancy: Kernel | None = None,
        bounds: Any = None,
        log_prior: Callable[[Floats], Any] | None = None,
        draws: int = 2000,
        max_steps: int = 4000,
        seed: Any = 0,
    ) -> Calibration:
        """Return the posterior of the parameters, given y = field(sites) + discrepancy(sites) + noise.

        y: (n,), or (n, components). NaN and masked values are missing.
        noise_sd: one number, one for each site, or one for each value. By default it is estimated, for
            each component.
        discrepancy: a kernel on the domain, such as `Matern(1.5)`, for the simulator's own error. Its
            parameters that are `None` are sampled too.
        log_prior: from parameters (q, d) to their log density (q,), within `bounds`; by default, uniform.
        max_steps: the sampler stops there, with a notice, if it has not converged.
        """
        site_model = self.at(sites)._model
        likelihood = build_likelihood(site_model, sites, y, noise_sd, discrepancy, self.domain is not None)
        target = CalibrationTarget(likelihood, self._model.space.as_box(bounds), log_prior)
        return sample_posterior(target, self._model, self.domain, draws, max_steps, check_seed(seed))

    def suggest_sensors(
        self,
        count: int = 1,
        noise_sd: Any = None,
        *,
        candidates: Any = None,
        bounds: Any = None,
        seed: Any = 0,
    ) -> Any:
        """Return the sites whose observation most reduces the variance of parameters uniform in `bounds`.

        noise_sd: one number, or one for each candidate or value; by default, 5% of the sd over the runs.
        candidates: sites, a vertex mask, indices or labels; by default, every vertex. Without a domain, the
            candidates and the result are indices of outputs.
        """
        box = self._model.space.as_box(bounds)
        rng = np.random.default_rng(check_seed(seed))
        draws = rng.permutation(sample_box(box, DRAW_COUNT, rng))
        placement = SensorPlacement(
            self._model, self.domain, box, draws, np.diag(np.ptp(box, axis=1) ** 2 / 12)
        )
        return placement.select_sensors(count, noise_sd, candidates)

    def save(self, path: FilePath) -> None:
        """Write the emulator, with its domain and runs, to one file for `meshgp.load`."""
        write_archive(path, "emulator", self.state())

    def state(self) -> dict[str, Any]:
        """Return plain data for `Emulator.restore`."""
        return get_model_state(self._model) | {
            "domain": self.domain and get_domain_state(self.domain),
            "failed": self.failed,
            "rows": self._rows,
            "settings": self._settings._asdict(),
            "lines": self.lines,
        }

    @classmethod
    def restore(cls, state: dict[str, Any]) -> "Emulator":
        model = restore_model(state)
        domain = None if state["domain"] is None else restore_domain(state["domain"])
        if domain and domain.size != model.basis.shape[0]:
            raise ValueError(f"the domain has {domain.size} vertices, and the modes {model.basis.shape[0]}")
        run_count = len(model.space.params)
        failed = as_index_list(state["failed"], "failed", np.iinfo(int).max)
        default_rows = np.setdiff1d(np.arange(run_count + len(failed)), failed)
        rows = as_index_list(state.get("rows", default_rows), "rows", np.iinfo(int).max)
        if len(rows) != run_count:
            raise ValueError(f"rows and failed do not match {run_count} runs")
        settings = _validate_settings(**state["settings"])
        emulator = cls(domain, make_read_only(failed), make_read_only(rows), model, settings)
        return emulator if state.get("lines") is None else emulator.with_lines(state["lines"])

    def __repr__(self) -> str:
        shape = " by ".join(f"{size:,}" for size in self._model.basis.shape)
        failed = f" ({len(self.failed):,} more failed)" if len(self.failed) else ""
        return (
            f"<Emulator of {shape} values from {self.params.shape[1]} parameters: "
            f"{len(self.params):,} runs{failed}, {len(self._model.kriged_indices)} modes>"
        )
