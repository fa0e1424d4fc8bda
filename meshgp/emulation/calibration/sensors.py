"""Greedy placement of the sensors that most reduce the summed variance of the parameters.

The parameters are in units of their bounds' width. The expected variance has two terms, each averaged over
draws. Within a mode it is tr(S), where a sensor with the whitened Jacobian J adds J'J to inv(S). Between
two draws it is |x - x'|^2 exp(-|f - f'|^2 / 4) / 2, for the whitened fields f at the sensors. The second term
selects the sensors that distinguish separate modes.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from meshgp.domains import Domain
from meshgp.domains.regions import as_region_sites
from meshgp.emulation.basis import ModeBasis
from meshgp.emulation.calibration.observations import broadcast_noise_sd
from meshgp.emulation.model import FieldModel
from meshgp.emulation.prediction import FieldPrediction
from meshgp.emulation.readout import build_site_matrix
from meshgp.support.checks import as_count, make_read_only
from meshgp.support.errors import InputError
from meshgp.support.memory import check_memory
from meshgp.support.types import Floats

DRAW_COUNT = 64


@dataclass(frozen=True, eq=False)
class SensorPlacement:
    model: FieldModel
    domain: Domain | None
    box: Floats
    draws: Floats  # (DRAW_COUNT, d), in random order
    covariance: Floats  # (d, d), within a mode
    default_noise_sd: Floats | None = None  # of each component; 0 where it is unknown

    def select_sensors(self, count: int, noise_sd: Any, candidates: Any) -> Any:
        """Return sites of the domain, or without one the indices of outputs."""
        size = self.model.basis.shape[0]
        if self.domain is None:
            matrix = build_site_matrix(np.ones(size, bool) if candidates is None else candidates, None, size)
            sites: Any = matrix.indices
        else:
            sites = as_region_sites(self.domain, candidates, "candidates")
            matrix = build_site_matrix(sites, self.domain, size)
        model = replace(self.model, basis=self.model.basis.apply_matrix(matrix))
        is_valid = np.isfinite(model.basis.mean).reshape(len(sites), -1).all(axis=1)
        if as_count(count, "count") > is_valid.sum():
            raise InputError(
                f"is {count:,}, but there are only {is_valid.sum():,} candidates", argument="count"
            )
        value_count = 3 * self.draws.size * len(model.basis.mean)
        check_memory(value_count, f"placing sensors among {len(sites):,} sites", "give fewer {candidates}")
        if noise_sd is None:
            noise_sd = self._compute_default_noise_sd(model.basis)
        else:
            noise_sd = broadcast_noise_sd(noise_sd, model.basis.shape, is_valid[:, None])

        prediction = FieldPrediction(model, self.draws)
        shape = (len(self.draws), len(sites), -1)
        precision_roots = 1 / np.hypot(noise_sd, prediction.sd.reshape(shape))
        fields = prediction.mean.reshape(shape)
        separations = np.sum(((fields - np.roll(fields, 1, axis=0)) * precision_roots) ** 2, axis=2) / 4
        jacobians = prediction.jacobian.reshape(*fields.shape, -1) * precision_roots[..., None]
        indices = np.flatnonzero(is_valid)
        selected = indices[self._select_indices(count, jacobians[:, indices], separations[:, indices])]
        return sites[selected] if self.domain else make_read_only(sites[selected])

    def _compute_default_noise_sd(self, basis: ModeBasis) -> Floats:
        """Where it is unknown: 5% of the sd over the runs, of each component or else of each plain output."""
        variances = (np.mean(basis.scores**2, axis=0) @ basis.vectors**2).reshape(basis.shape[0], -1)
        noise_sd = 0.05 * np.sqrt(variances.mean(axis=0) if self.domain else variances)
        noise_sd = np.where(noise_sd > 0, noise_sd, 1)
        known = self.default_noise_sd
        return noise_sd if known is None else np.where(known > 0, known, noise_sd)

    def _select_indices(self, count: int, jacobians: Floats, separations: Floats) -> list[int]:
        """`jacobians` is (draws, sites, components, d), and `separations` is (draws, sites)."""
        widths = np.ptp(self.box, axis=1)
        weights = 1 / np.where(widths > 0, widths, np.inf) ** 2
        pair_variances = (self.draws - np.roll(self.draws, 1, axis=0)) ** 2 @ weights / 2
        overlaps = np.exp(-separations)
        covariances = np.array([self.covariance] * len(self.draws))
        identity = np.eye(jacobians.shape[2])
        selected: list[int] = []
        for _ in range(count):
            gains = pair_variances @ (1 - overlaps)
            for jacobian, covariance in zip(jacobians, covariances, strict=True):
                cross = np.tensordot(jacobian, covariance, 1)
                solved = np.linalg.inv(identity + cross @ jacobian.mT) @ cross
                gains += np.sum(cross * solved, axis=1) @ weights
            gains[selected] = -np.inf
            selected.append(int(gains.argmax()))
            pair_variances *= overlaps[:, selected[-1]]
            jacobian = jacobians[:, selected[-1]]
            cross = jacobian @ covariances
            covariances -= cross.mT @ np.linalg.solve(identity + cross @ jacobian.mT, cross)
        return selected
