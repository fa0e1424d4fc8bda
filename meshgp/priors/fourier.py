"""Random Fourier features: draws of a radial kernel at more points than a dense factor allows."""

import numpy as np

from meshgp.kernels import RBF, Matern, Stationary
from meshgp.linalg.dense import BLAS_BLOCK_SIZE, matmul, split_rows
from meshgp.support.types import Floats

_FREQUENCY_COUNT = 2048


def has_spectral_density(kernel: Stationary) -> bool:
    return isinstance(kernel, RBF) or (isinstance(kernel, Matern) and not kernel.product)


def draw_fourier_samples(kernel: Stationary, points: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return draws (q, count) at `points` in units of the length scales.

    The frequencies are stratified, with most strata in the spectrum's upper tail, because the posterior
    uncertainty lies there.
    """
    edges = np.linspace(0, 1, _FREQUENCY_COUNT + 1) ** 4
    masses = np.diff(edges)
    directions = rng.standard_normal((points.shape[1], _FREQUENCY_COUNT))
    radii = _invert_tail_mass(kernel, points.shape[1], edges[1:] - masses * rng.random(_FREQUENCY_COUNT))
    frequencies = directions * (radii / np.linalg.norm(directions, axis=0))
    cosines, sines = (
        rng.standard_normal((2, _FREQUENCY_COUNT, count)) * np.sqrt(kernel.variance * masses)[:, None]
    )
    draws = np.empty((len(points), count))
    for rows in split_rows(len(points), _FREQUENCY_COUNT, BLAS_BLOCK_SIZE):
        phases = matmul(points[rows], frequencies)
        draws[rows] = matmul(np.cos(phases), cosines) + matmul(np.sin(phases), sines)
    return draws


def _invert_tail_mass(kernel: Stationary, input_count: int, tail_masses: Floats) -> Floats:
    """Return the angular frequencies above which the fractions `tail_masses` of the variance lie."""
    from scipy.special import betaincinv, chdtri

    if isinstance(kernel, Matern):
        quantiles = np.maximum(betaincinv(kernel.nu, input_count / 2, tail_masses), 1e-30)
        return np.sqrt(2 * kernel.nu * (1 / quantiles - 1))
    return np.sqrt(chdtri(input_count, tail_masses))
