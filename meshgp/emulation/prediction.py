"""The emulated field at new parameters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import eigh
from scipy.special import ndtri

from meshgp.emulation.model import FieldModel, ScorePrediction
from meshgp.linalg.dense import matmul
from meshgp.support.checks import as_count, as_level, check_seed, make_read_only
from meshgp.support.memory import check_memory
from meshgp.support.types import Floats


@dataclass(frozen=True, eq=False, repr=False)
class FieldPrediction:
    """Each array is computed on first use, and is (q, vertices) or (q, vertices, components)."""

    _model: FieldModel
    _params: Floats

    @cached_property
    def _scores(self) -> ScorePrediction:
        return self._model.predict_scores(self._params)

    @cached_property
    def mean(self) -> Floats:
        self._check_memory(1, "the mean")
        return make_read_only(self._model.kriged_basis.reconstruct_fields(self._scores.mean))

    @cached_property
    def sd(self) -> Floats:
        """The sd of the emulator's error, from kriging and from truncating the modes."""
        self._check_memory(1, "the sd")
        term_sd = np.hstack([self._scores.sd, self._scores.truncation_sd])
        variance = self._model.variance_model.compute_variance(term_sd)
        return make_read_only(self._model.basis.reshape_outputs(np.sqrt(variance, out=variance)))

    @cached_property
    def jacobian(self) -> Floats:
        """The derivatives of `mean`, with the parameters on a last axis."""
        self._check_memory(self._params.shape[1], "the Jacobian")
        basis = self._model.kriged_basis
        derivatives = np.zeros((*self._params.shape, len(basis.vectors)))
        derivatives[:, self._model.space.is_varying] = self._scores.jacobian
        return make_read_only(np.moveaxis(basis.reshape_outputs(basis.combine_modes(derivatives)), 1, -1))

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """Return (lower, upper)."""
        half_width = ndtri((1 + as_level(level)) / 2) * self.sd
        return make_read_only(self.mean - half_width), make_read_only(self.mean + half_width)

    def sample(self, count: int, seed: Any = 0) -> Floats:
        """Return draws (count, q, ...), joint over the vertices and over the sets of parameters."""
        self._check_memory(2 * as_count(count, "count"), f"{count:,} samples")
        model = self._model
        shape = (2, count, len(self._params), len(model.errors))
        normals = np.random.default_rng(check_seed(seed)).standard_normal(shape)
        kriging_normals, truncation_normals = self._compute_correlation_root() @ normals
        draws = self._scores.truncation_sd[:, model.block_indices] * (truncation_normals @ model.residuals)
        kriging_errors = self._scores.sd[:, model.group_indices] * (kriging_normals @ model.errors)
        draws[..., model.kriged_indices] += self._scores.mean + kriging_errors
        return make_read_only(model.basis.reconstruct_fields(draws))

    def _compute_correlation_root(self) -> Floats:
        """Return the symmetric root of the correlation (q, q) of the field's error, which all modes share."""
        covariance = np.tensordot(self._model.group_weights, self._scores.compute_covariances(), 1)
        sd = np.sqrt(covariance.diagonal())
        sd[sd == 0] = 1
        correlation = covariance / sd / sd[:, None]
        np.fill_diagonal(correlation, 1)
        values, vectors = eigh(correlation)
        return matmul(vectors * np.sqrt(np.maximum(values, 0)), vectors.T)

    def _check_memory(self, copy_count: int, result: str) -> None:
        output_count = len(self._model.basis.mean)
        check_memory(
            copy_count * len(self._params) * output_count,
            f"{result} of {len(self._params):,} fields of {output_count:,} values",
            "predict fewer fields at a time, or only some sites",
        )

    def __repr__(self) -> str:
        return f"<{len(self._params):,} emulated fields: .mean, .sd, .interval(), .jacobian, .sample()>"
