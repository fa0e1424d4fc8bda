"""The observed values of y, flattened, and their known or unknown noise."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from meshgp.emulation.basis import ModeBasis
from meshgp.support.checks import as_floats, check_rows
from meshgp.support.errors import InputError
from meshgp.support.types import Floats, Indices, Mask


@dataclass(frozen=True, eq=False)
class SensorData:
    """Of the (sites, components) values, n are observed."""

    basis: ModeBasis  # of the n values; its `shape` is that of y
    is_observed: Mask  # (sites, components)
    offsets: Floats  # (n,), y minus the mean field
    noise_sd: Floats | None  # (n,)

    @cached_property
    def components(self) -> Indices:
        """The component of each value, (n,)."""
        return np.nonzero(self.is_observed)[1]

    @cached_property
    def run_sd(self) -> Floats:
        """The sd of each value over the runs, (n,)."""
        return self.basis.combine_modes(self.basis.scores).std(axis=0)

    @cached_property
    def scales(self) -> Floats:
        """The unit of each component's priors: the RMS of y and of the runs about the mean field."""
        scales = self.compute_rms(np.hypot(self.offsets, self.run_sd))
        return np.where(scales > 0, scales, 1)

    def compute_rms(self, values: Floats) -> Floats:
        """Return the root mean square of `values` (n,) in each component; 0 if it is not observed."""
        counts = self.is_observed.sum(axis=0)
        return np.sqrt(np.bincount(self.components, values**2, len(counts)) / np.maximum(counts, 1))


def validate_observations(basis: ModeBasis, y: Any, noise_sd: Any) -> SensorData:
    """`basis` is that of the field at the sites. NaN and masked values of `y` are missing."""
    values = as_floats(y, "y")
    if values.shape != basis.shape:
        raise InputError(f"must have shape {basis.shape}, but has {values.shape}", argument="y")
    check_rows(np.isinf(values), "is infinite in {rows}", argument="y", remedy="mark missing values with NaN")
    is_observed = ~np.isnan(values.reshape(len(values), -1))
    if not is_observed.any():
        raise InputError("has no value that is not missing", argument="y")
    is_absent = is_observed & np.isnan(basis.mean).reshape(is_observed.shape)
    check_rows(is_absent, "the runs have no value at the sites in {rows}", remedy="drop them")
    if noise_sd is not None:
        noise_sd = broadcast_noise_sd(noise_sd, basis.shape, is_observed)[is_observed]
    indices = np.flatnonzero(is_observed)
    basis = replace(
        basis, mean=basis.mean[indices], vectors=basis.vectors[:, indices], measure=basis.measure[indices]
    )
    return SensorData(basis, is_observed, values.ravel()[indices] - basis.mean, noise_sd)


def broadcast_noise_sd(noise_sd: Any, shape: tuple[int, ...], is_used: Mask) -> Floats:
    """Return (sites, components), from one number, one for each site or one for each value of `shape`."""
    sd = as_floats(noise_sd, "noise_sd")
    if sd.shape not in ((), shape[:1], shape):
        raise InputError(f"must be one number or have shape {shape}, but has {sd.shape}", argument="noise_sd")
    sd = np.broadcast_to(sd.T, shape[::-1]).T.reshape(shape[0], -1)
    is_valid = np.isfinite(sd) & (sd > 0)
    check_rows(is_used & ~is_valid, "must be positive and finite, but is not in {rows}", argument="noise_sd")
    return sd
