import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import qmc

import meshgp as mg


def test_sobol_indices_match_analytic_values():
    """f = a x + b y + c x z on [-1, 1]^3 has the partial variances a^2 / 3, b^2 / 3 and c^2 / 9."""
    params = 2 * qmc.Sobol(3, rng=0).random(32) - 1
    x, y, z = params.T[:, :, None]
    a = np.linspace(0, 1, 5)
    b = 1 - a
    c = np.full(5, 2.0)
    path = mg.Graph(np.eye(5, k=1) + np.eye(5, k=-1))
    indices = mg.emulate(params, a * x + b * y + c * x * z, path).sobol([(-1, 1)] * 3)
    first = np.array([a**2 / 3, b**2 / 3, 0 * c])
    total = first + np.outer([1, 0, 1], c**2 / 9)
    variance = first.sum(axis=0) + c**2 / 9
    assert_allclose(indices.variance, variance, rtol=0.005)
    assert_allclose(indices.first, first / variance, atol=0.005)
    assert_allclose(indices.total, total / variance, atol=0.005)
    assert_allclose(indices.overall_first, first.sum(axis=1) / variance.sum(), atol=0.005)
    assert_allclose(indices.overall_total, total.sum(axis=1) / variance.sum(), atol=0.005)


def test_cross_validation_matches_an_emulator_fitted_without_the_run(study):
    params = study.params[:6]
    fields = study.fields[:6]
    validation = mg.emulate(params, fields, study.mesh, modes=2, warp=False).cross_validate(folds=6)
    expected = mg.emulate(params[1:], fields[1:], study.mesh, modes=2, warp=False).predict(params[0])
    assert_allclose(validation.mean[0], expected.mean[0], atol=1e-4)
    assert_allclose(validation.sd[0], expected.sd[0], rtol=0.01)
    with pytest.raises(mg.InputError, match="leaves 3 runs"):
        mg.emulate(params, fields, modes=1).cross_validate(folds=2)


def test_next_runs_fill_the_gaps():
    params = np.r_[0:0.2:6j, 0.45:0.55:4j, 0.8:1:6j]
    emulator = mg.emulate(params, np.sin(np.outer(params, [25, 30, 35])))
    assert_allclose(np.sort(emulator.suggest(2)[:, 0]), [0.325, 0.675], atol=0.07)
