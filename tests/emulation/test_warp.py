import numpy as np
import pytest
from numpy.testing import assert_allclose

import meshgp as mg


@pytest.mark.parametrize(("exponent", "function"), [(0.0, np.log), (-1.0, np.reciprocal), (0.5, np.sqrt)])
def test_warps_are_powers_of_the_input(exponent, function):
    x = np.linspace(0.3, 10, 20)[:, None]
    warped, _ = mg.Warped(mg.RBF(), np.log(10 / 0.5), exponent, [[0.5], [10]]).stretch(x)
    assert_allclose(warped / 9.5, (function(x) - function(0.5)) / (function(10.0) - function(0.5)))


@pytest.mark.parametrize("warp", [-3.0, 0.0, 5e-4, 4.0])
def test_slopes_inside_and_outside_the_box(warp):
    x = np.linspace(-2, 3, 42)[:, None]
    kernel = mg.Warped(mg.RBF(), warp, -0.6, [[0.0], [1.0]])
    differences = (kernel.stretch(x + 1e-6)[0] - kernel.stretch(x - 1e-6)[0]) / 2e-6
    assert_allclose(kernel.stretch(x)[1], differences, rtol=1e-5)


def compute_error_ratio(function, dimension, run_count, seed):
    """Return the error with a warp, over the error without."""
    X, new_X = np.split(np.random.default_rng(seed).random((run_count + 300, dimension)), [run_count])
    fits = (mg.fit(X, function(*X.T), mg.Matern(2.5), warp=warp) for warp in (True, False))
    return np.divide(*(np.linalg.norm(post.predict(new_X).mean - function(*new_X.T)) for post in fits))


def test_fit_gains_from_a_warp_and_loses_little_where_none_is_needed():
    assert compute_error_ratio(lambda x, y: np.sin(3 * np.log(x + 0.05)) + y, 2, 40, 0) < 0.5
    ratios = [
        compute_error_ratio(lambda x, y, z: np.sin(6 * x) * np.cos(4 * y + z), 3, 40, seed)
        for seed in range(3)
    ]
    assert np.mean(ratios) < 1.1
