"""The gradient of the field, as a random vector, and the wave speed that follows from it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from meshgp.domains import Domain
from meshgp.functionals import LinearFunctional
from meshgp.linalg.dense import split_rows
from meshgp.posterior.component_prediction import ComponentGradient
from meshgp.posterior.components import centre_means, mix_covariances, mix_means
from meshgp.posterior.model import mask_unused_vertices
from meshgp.posterior.norm_distribution import GaussianNormDistribution
from meshgp.support.checks import as_finite, make_read_only
from meshgp.support.errors import InputError
from meshgp.support.types import Floats, Mask


@dataclass(frozen=True, eq=False, repr=False)
class Gradient:
    """Gaussian at each of q points, with `mean` (q, d) and `cov` (q, d, d). On a mesh d is 3.

    Speed is 1 / |gradient|: that of a wave whose arrival time is the field. Its variance is infinite, so
    it has quantiles and no sd.
    """

    _domain: Domain | None
    _rows: LinearFunctional | None
    _gradients: list[ComponentGradient]

    @cached_property
    def mean(self) -> Floats:
        return mask_unused_vertices(self._rows, self._mean)

    @cached_property
    def cov(self) -> Floats:
        return mask_unused_vertices(self._rows, self._cov)

    @cached_property
    def direction(self) -> Floats:
        """(q, d): the unit vector along `mean`, in which a wave travels; zero where `mean` is."""
        norms = np.linalg.norm(self._mean, axis=1, keepdims=True)
        return mask_unused_vertices(self._rows, self._mean / np.where(norms > 0, norms, 1))

    @cached_property
    def direction_sd(self) -> Floats:
        """(q,): arccos E cos(angle to `direction`), in radians.

        That is the root mean square angle while it is small, and pi / 2 where the direction is unknown.
        """
        return self._map_blocks(lambda distribution, _: np.arccos(distribution.compute_mean_cosine()))

    def magnitude_quantiles(self, levels: Any) -> Floats:
        """Return those of |gradient|, (len(levels), q)."""
        return self._compute_quantiles(_as_levels(levels, "levels"))

    def speed_quantiles(self, levels: Any) -> Floats:
        """Return those of 1 / |gradient|, (len(levels), q); infinite where the field is certainly flat."""
        with np.errstate(divide="ignore"):
            return make_read_only(1 / self._compute_quantiles(1 - _as_levels(levels, "levels")))

    def probability_slower(self, threshold: Any) -> Floats:
        """Return (q,): the probability that the speed is below `threshold`, a scalar or one per point."""
        speeds = as_finite(threshold, "threshold")
        size = len(self._mean)
        if speeds.shape not in ((), (size,)) or (speeds <= 0).any():
            raise InputError(
                f"must be a speed above 0, or {size:,} of them, but is {threshold!r}", argument="threshold"
            )
        norms = np.broadcast_to(1 / speeds, size)
        return self._map_blocks(lambda distribution, block: distribution.compute_exceedance(norms[block]))

    def could_be_zero(self, level: float = 0.95) -> Mask:
        """Return (q,): True where zero lies in the gradient's credible ellipsoid, so speed is unbounded."""
        from scipy.special import chdtri

        if np.ndim(level):
            raise InputError(f"must be one number, such as 0.95, but is {level!r}", argument="level")
        if self._domain is not None:  # only the axes along the domain
            means, variances = (x[:, -self._domain.dimension :] for x in self._principal_moments)
        else:  # free of each input's unit
            sd = np.sqrt(np.einsum("qaa->qa", self._cov))
            sd[sd == 0] = 1
            means, variances = _diagonalise(self._mean / sd, self._cov / sd[:, :, None] / sd[:, None])
        floors = np.maximum(1e-12 * variances[:, -1:], np.finfo(float).tiny)
        ranks = np.maximum((variances > floors).sum(axis=1), 1)
        limits = chdtri(np.arange(1, means.shape[1] + 1), 1 - _as_levels(level, "level"))
        with np.errstate(over="ignore"):
            return make_read_only((means**2 / np.maximum(variances, floors)).sum(axis=1) <= limits[ranks - 1])

    @cached_property
    def _mean(self) -> Floats:
        return mix_means([x.component for x in self._gradients], (x.mean for x in self._gradients))[..., 0]

    @cached_property
    def _cov(self) -> Floats:
        components = [gradient.component for gradient in self._gradients]
        within = (
            x.moments.compute_covariance() + np.einsum("qap,qbp->qab", x.trend_error, x.trend_error)
            for x in self._gradients
        )
        means = (gradient.mean for gradient in self._gradients)
        cov = mix_covariances(
            components, within, lambda: (x[:, :, None] * x[:, None] for x in centre_means(components, means))
        )[..., 0]
        cov = (cov + cov.swapaxes(1, 2)) / 2
        variances = np.einsum("qaa->qa", cov)
        variances[variances < 0] = 0
        return cov

    @cached_property
    def _principal_moments(self) -> tuple[Floats, Floats]:
        return _diagonalise(self._mean, self._cov)

    def _compute_quantiles(self, levels: Floats) -> Floats:
        return self._map_blocks(
            lambda distribution, _: np.column_stack([distribution.compute_quantile(x) for x in levels])
        ).T

    def _map_blocks(self, function: Callable[[GaussianNormDistribution, slice], Floats]) -> Floats:
        means, variances = self._principal_moments
        blocks = split_rows(len(means), 1, 2**11)
        results = [
            function(GaussianNormDistribution(means[block], variances[block]), block) for block in blocks
        ]
        return mask_unused_vertices(self._rows, np.concatenate(results))

    def __repr__(self) -> str:
        return "<Gradient: .mean, .cov, .direction, .magnitude_quantiles(), .speed_quantiles()>"


def _diagonalise(mean: Floats, cov: Floats) -> tuple[Floats, Floats]:
    """Return the means and the ascending variances on the principal axes, each (q, d)."""
    variances, axes = np.linalg.eigh(cov)
    return np.einsum("qa,qab->qb", mean, axes), np.maximum(variances, 0)


def _as_levels(levels: Any, name: str) -> Floats:
    values = np.atleast_1d(as_finite(levels, name))
    if values.ndim > 1 or not values.size or not np.all((values > 0) & (values < 1)):
        raise InputError(
            f"must lie strictly between 0 and 1, such as 0.05 or 0.95, but is {levels!r}", argument=name
        )
    return values.clip(1e-15, 1 - 1e-15)
