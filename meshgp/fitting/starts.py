"""Where the search starts."""

import numpy as np

from meshgp.fitting.search_space import NOISE, SearchSpace
from meshgp.support.types import Floats


def generate_spread_starts(space: SearchSpace, count: int, rng: np.random.Generator) -> Floats:
    """Return a Latin hypercube. In half of its rows, the values for different inputs are perturbed too."""
    fractions = np.empty((count, space.size))
    for indices in space.slices.values():
        common = (rng.permutation(count)[:, None] + 0.5) / count
        fractions[:, indices] = (
            common + rng.normal(0, 0.2, fractions[:, indices].shape) * (np.arange(count) % 2)[:, None]
        )
    low, high = space.start_range
    return np.clip(low + fractions * (high - low), *space.bounds)


def generate_low_noise_starts(space: SearchSpace, point: Floats, unexplained_variance: float) -> list[Floats]:
    """Return a start without noise. Screening favours noisy ones, which can miss a simulator's optimum."""
    if space.min_known_variance or not _exceeds_noise(space, point, 0.01 * unexplained_variance):
        return []
    start = point.copy()
    start[space.slices["lengthscale"]] -= np.log(2)
    start[-1] = space.start_range[0, -1] - 5
    return [np.clip(start, *space.bounds)]


def generate_short_scale_starts(
    space: SearchSpace, point: Floats, row_count: int, unexplained_variance: float
) -> list[Floats]:
    """Return starts with length scales of a few spacings of the rows."""
    if not _exceeds_noise(space, point, 0.5 * unexplained_variance):
        return []
    indices = space.slices["lengthscale"]
    spacing = row_count ** (-1 / (indices.stop - indices.start))
    lengths = np.log(spacing * np.array([1.5, 5, 15]))
    lengths = lengths[lengths < min(point[indices].min() - 1, space.start_range[0, indices.start])]
    starts = np.tile(space.start_range.mean(axis=0), (len(lengths), 1))
    starts[:, indices] = lengths[:, None]
    starts[:, -1] = space.start_range[1, -1]
    return list(starts)


def generate_noisy_starts(
    space: SearchSpace, point: Floats, unexplained_variance: float, scale: float
) -> list[Floats]:
    """Return a start with much noise and a long length scale, if the field at `point` is nearly white."""
    if NOISE not in space.slices or space.decode(point)[1] > 0.1 * unexplained_variance:
        return []
    if scale * unexplained_variance < 0.5 * space.data_variance:
        return []
    start = 0.25 * space.start_range[0] + 0.75 * space.start_range[1]
    start[-1] = space.start_range[1, -1]
    return [np.clip(start, *space.bounds)]


def _exceeds_noise(space: SearchSpace, point: Floats, variance: float) -> bool:
    """Return whether, on arrays with free length scales, the free noise exceeds `variance`."""
    is_applicable = {"lengthscale", NOISE} <= space.slices.keys() and np.ndim(
        space.parameters["lengthscale"].unit
    ) > 0
    return is_applicable and space.decode(point)[1] > variance
