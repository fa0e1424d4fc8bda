"""Quasi-random points. A box has shape (d, 2): the lower and upper bound of each input."""

from typing import Any

import numpy as np

from meshgp.support.types import Floats

_BITS = 30


def generate_sobol_points(min_count: int, dimension: int, seed: Any) -> Floats:
    """Return scrambled Sobol points in the open unit cube: `min_count`, rounded up to a power of 2."""
    from scipy.stats import qmc

    sequence = qmc.Sobol(dimension, bits=_BITS, rng=np.random.default_rng(seed))
    return sequence.random_base2((min_count - 1).bit_length()) + 0.5 / 2**_BITS


def scale_to_box(unit_points: Floats, box: Floats) -> Floats:
    return box[:, 0] + unit_points * np.ptp(box, axis=1)


def sample_box(box: Floats, min_count: int, seed: Any) -> Floats:
    return scale_to_box(generate_sobol_points(min_count, len(box), seed), box)
