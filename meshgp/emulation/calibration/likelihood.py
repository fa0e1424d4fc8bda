"""The likelihood of the observations, reduced to the space of the modes.

y - mean = B' w(x) + e, where the covariance C of e does not depend on x: noise, discrepancy and truncation
error. With L L' = C, the QR factorisation of inv(L) [B', y - mean] leaves t = R w + N(0, I) in at most k
dimensions. With known noise that is done once. With unknown noise, the rest of C is diagonalised once for
each component, so that L is diagonal for every noise sd.

The nuisance parameters are points of a unit cube: an axis for each grid, then one for each unknown noise sd.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import eigh

from meshgp.emulation.calibration.discrepancy import build_grids, generate_covariances
from meshgp.emulation.calibration.observations import SensorData, validate_observations
from meshgp.emulation.model import FieldModel, ScorePrediction
from meshgp.kernels import Kernel
from meshgp.linalg.dense import (
    BLAS_BLOCK_SIZE,
    cholesky,
    compute_log_determinant,
    compute_triangular_root,
    matmul,
    solve_lower,
    split_rows,
)
from meshgp.support.memory import check_memory
from meshgp.support.types import Floats, Indices

_JITTER = 1e-12  # relative to a variance
_NOISE_RANGE = (1e-4, 10.0)  # of the log-uniform prior, relative to `noise_units`


@dataclass(frozen=True, eq=False)
class SensorLikelihood:
    """There is one C, and one row of each of the last four arrays, for each of the g grid points."""

    model: FieldModel
    data: SensorData
    error_covariance: Floats  # (k, k), of the scores at unit kriging sd
    grids: dict[str, Floats]  # of the discrepancy
    noise_units: Floats  # (1 or 2, n); the second row is a grid point of plain outputs
    factors: Floats  # (g, rows, k + 1): [R, t], or with unknown noise [B', y - mean] in the eigenvectors
    constants: Floats  # (g, 2): log det C, and the chi-square that no scores can explain
    eigenvalues: Floats  # (g, n), or (g, 0) with known noise

    @property
    def grid_shape(self) -> list[int]:
        sizes = [*map(len, self.grids.values()), len(self.noise_units)]
        return [size for size in sizes if size > 1]

    @property
    def nuisance_count(self) -> int:
        return len(self.grid_shape) + (len(self.data.scales) if self.data.noise_sd is None else 0)

    def decode_nuisance(self, nuisance: Floats) -> tuple[Indices, Floats]:
        """Return the flat grid indices (q,), and the relative noise sd (q, components) if it is unknown."""
        grid_indices = np.zeros(len(nuisance), int)
        for column, size in zip(nuisance.T, self.grid_shape, strict=False):
            grid_indices = grid_indices * size + np.minimum(column * size, size - 1).astype(int)
        low, high = _NOISE_RANGE
        return grid_indices, low * (high / low) ** nuisance[:, len(self.grid_shape) :]

    def compute_terms(self, params: Floats, nuisance: Floats) -> tuple[Floats, Floats]:
        """Return the log determinant and the chi-square, (q,) each, with the kriging error included."""
        blocks = split_rows(len(params), self.factors[0].size, BLAS_BLOCK_SIZE)
        log_determinant, chi_square = np.vstack(
            [self._compute_block(params[b], nuisance[b]) for b in blocks]
        ).T
        return log_determinant, chi_square

    def whiten_factors(self, params: Floats, nuisance: Floats) -> tuple[Floats, Floats]:
        """Return [R, t] whitened by the kriging error at each row of `params`, and its log determinant.

        `nuisance` has one row.
        """
        factors, _ = self._compute_factors(nuisance)
        lower = np.linalg.cholesky(self._compute_covariance(self.model.predict_scores(params), factors))
        return np.linalg.solve(lower, factors), 2 * np.log(np.einsum("qii->qi", lower)).sum(axis=1)

    def _compute_block(self, params: Floats, nuisance: Floats) -> Floats:
        """The last row of the Cholesky factor of [[S, r], [r', c]] is inv(L) r, for any large enough c."""
        scores = self.model.predict_scores(params)
        factors, constants = self._compute_factors(nuisance)
        residuals = factors[..., -1] - np.matvec(factors[..., :-1], scores.mean)
        bordered = np.zeros((len(params), residuals.shape[1] + 1, residuals.shape[1] + 1))
        bordered[:, :-1, :-1] = self._compute_covariance(scores, factors)
        bordered[:, -1, :-1] = residuals
        bordered[:, -1, -1] = 1 + 2 * np.vecdot(residuals, residuals)
        lower = np.linalg.cholesky(bordered)
        constants[:, 0] += 2 * np.log(np.einsum("qii->qi", lower)[:, :-1]).sum(axis=1)
        constants[:, 1] += np.sum(lower[:, -1, :-1] ** 2, axis=1)
        return constants

    def _compute_covariance(self, scores: ScorePrediction, factors: Floats) -> Floats:
        """Return the covariance of t, (q, rows, rows)."""
        loadings = factors[..., :-1] * scores.sd[:, None, self.model.group_indices]
        covariance = loadings @ self.error_covariance @ loadings.mT
        diagonal = np.einsum("qii->qi", covariance)
        diagonal += 1 + _JITTER * diagonal
        return covariance

    def _compute_factors(self, nuisance: Floats) -> tuple[Floats, Floats]:
        """Return [R, t] and the constants for each row of `nuisance`."""
        grid_indices, noise_sd = self.decode_nuisance(nuisance)
        factors = self.factors[grid_indices]
        constants = self.constants[grid_indices]
        if self.data.noise_sd is not None:
            return factors, constants
        variances = self.eigenvalues[grid_indices] + noise_sd[:, self.data.components] ** 2
        constants[:, 0] += np.log(variances).sum(axis=1)
        factors /= np.sqrt(variances)[..., None]
        if factors.shape[1] <= factors.shape[2]:
            return factors, constants
        gram = factors.mT @ factors
        diagonal = np.einsum("qii->qi", gram)
        diagonal += _JITTER * diagonal + np.finfo(float).tiny
        upper = np.linalg.cholesky(gram).mT
        constants[:, 1] += upper[:, -1, -1] ** 2
        return upper[:, :-1], constants


def build_likelihood(
    model: FieldModel, sites: Any, y: Any, noise_sd: Any, discrepancy: Kernel | None, has_domain: bool
) -> SensorLikelihood:
    """`model` is that of the field at `sites`."""
    data = validate_observations(model.basis, y, noise_sd)
    model = replace(model, basis=data.basis)
    value_count = len(data.offsets)
    check_memory(5 * value_count**2, f"calibrating from {value_count:,} values", "use fewer sensors")
    grids = build_grids(discrepancy, sites)
    noise_units = data.scales[None, data.components]
    if noise_sd is None and not has_domain:  # plain outputs may share one unit, or each have their own
        noise_units = np.vstack([noise_units, np.where(data.run_sd > 0, data.run_sd, noise_units)])

    # The runs span too few directions of truncation error for many precise sensors, so it is noise as well.
    truncation_factor = data.basis.combine_modes(model.residuals)
    truncation_variances = np.sum(truncation_factor**2, axis=0)
    min_noise_sd = _NOISE_RANGE[0] * noise_units.min(axis=0) if data.noise_sd is None else data.noise_sd
    detectable = _drop_undetectable_groups(model, truncation_variances + min_noise_sd**2)
    dropped = data.basis.select_modes(np.setdiff1d(model.kriged_indices, detectable.kriged_indices))
    dropped_factor = matmul(dropped.scores, dropped.vectors) / np.sqrt(len(dropped.scores))
    fixed_factor = np.vstack([truncation_factor, dropped_factor])
    fixed_covariance = matmul(fixed_factor.T, fixed_factor)
    np.einsum("ii->i", fixed_covariance)[:] += truncation_variances

    columns = np.column_stack([detectable.kriged_basis.vectors.T, data.offsets])
    reductions = [
        _diagonalise_covariance(fixed_covariance + covariance, units, data.components, columns)
        if data.noise_sd is None
        else _reduce_columns(fixed_covariance + covariance, data.noise_sd**2, columns)
        for covariance in generate_covariances(discrepancy, sites, grids, data)
        for units in noise_units
    ]
    error_covariance = matmul(detectable.errors.T, detectable.errors)
    arrays = map(np.array, zip(*reductions, strict=True))
    return SensorLikelihood(detectable, data, error_covariance, grids, noise_units, *arrays)


def _drop_undetectable_groups(model: FieldModel, noise_variances: Floats) -> FieldModel:
    """Drop each block's last groups while their summed signal-to-noise ratio is below 0.05, to save time."""
    basis = model.kriged_basis
    mode_ratios = np.mean(basis.scores**2, axis=0) * np.sum(basis.vectors**2 / noise_variances, axis=1)
    group_ratios = np.bincount(model.group_indices, mode_ratios)
    ends = np.cumsum([len(block.groups) for block in model.blocks])
    blocks = tuple(
        block.truncate_groups(max(int(np.sum(np.cumsum(ratios[::-1]) > 0.05)), 1))
        for block, ratios in zip(model.blocks, np.split(group_ratios, ends[:-1]), strict=True)
    )
    return replace(model, blocks=blocks)


def _reduce_columns(covariance: Floats, noise_variances: Floats, columns: Floats) -> tuple[Any, ...]:
    """Return one row of `factors`, `constants` and `eigenvalues`, for known noise."""
    lower = cholesky(covariance, noise_variances + _JITTER * covariance.diagonal())
    upper = compute_triangular_root(solve_lower(lower, columns)).T
    row_count = min(len(columns), columns.shape[1] - 1)
    return upper[:row_count], (compute_log_determinant(lower), np.sum(upper[row_count:, -1] ** 2)), ()


def _diagonalise_covariance(
    covariance: Floats, units: Floats, components: Indices, columns: Floats
) -> tuple[Any, ...]:
    """Return the same for unknown noise. It omits the correlation of truncation error across components."""
    covariance /= np.outer(units, units)
    rotated = columns / units[:, None]
    eigenvalues = np.empty(len(columns))
    for component in np.unique(components):
        rows = np.flatnonzero(components == component)
        eigenvalues[rows], vectors = eigh(covariance[np.ix_(rows, rows)])
        rotated[rows] = matmul(vectors.T, rotated[rows])
    return rotated, (2 * np.log(units).sum(), 0.0), np.maximum(eigenvalues, 0)
