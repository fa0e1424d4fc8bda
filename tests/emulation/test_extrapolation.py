"""Predictions outside the range of the runs."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import meshgp as mg

pytestmark = pytest.mark.filterwarnings("ignore::meshgp.Notice")
X = np.linspace(0, 1, 30)
PATH = mg.Graph(np.eye(30, k=1) + np.eye(30, k=-1))


def compute_errors(emulator, simulate, new_params):
    """Return the error at each row of `new_params`, relative to that of the mean field."""
    fields = simulate(emulator.params)
    expected = simulate(new_params)
    errors = emulator.predict(new_params).mean - expected
    return np.linalg.norm(errors, axis=1) / np.linalg.norm(expected - fields.mean(axis=0), axis=1)


def simulate_root(params):
    return 0.3 * np.sqrt(np.abs(params[:, :1])) * X + params[:, 1:] * np.sin(3 * X)


@pytest.fixture(scope="module")
def root_emulator():
    """A log-uniform design of a square root, which gets a strong warp."""
    rng = np.random.default_rng(35)
    params = np.column_stack([10 ** rng.uniform(-4, 0, 30), rng.uniform(1, 2, 30)])
    return mg.emulate(params, simulate_root(params), PATH)


def test_warp_for_one_output_does_not_affect_another():
    params = np.random.default_rng(3).uniform([0, 1], [1, 2], (30, 2))
    outputs = np.column_stack([params[:, 1] / (params[:, 0] + 0.05), params.sum(axis=1)])
    emulator = mg.emulate(params, outputs)
    assert emulator.warp[0] > 1
    assert emulator.predict([-0.04, 1.5]).mean[0, 1] == pytest.approx(1.46, abs=1e-3)


def test_diverging_warped_mean_falls_back_to_the_unwarped_one(root_emulator):
    params = root_emulator.params
    unwarped_emulator = mg.emulate(params, simulate_root(params), PATH, warp=False)
    new_params = np.array([[0.01, 1.5], [-0.04, 1.5]])
    warped = compute_errors(root_emulator, simulate_root, new_params)
    unwarped = compute_errors(unwarped_emulator, simulate_root, new_params)
    assert warped[0] < 0.5 * unwarped[0]
    assert warped[1] < 1.5 * unwarped[1]


def test_fallback_has_a_consistent_jacobian_and_survives_saving(root_emulator, tmp_path):
    emulator = root_emulator
    point = np.array([-0.04, 1.5])
    steps = 2e-3 * np.eye(2)
    differences = (emulator.predict(point + steps).mean - emulator.predict(point - steps).mean).T / 4e-3
    assert_allclose(emulator.predict(point).jacobian[0], differences, atol=1e-2)
    emulator.save(tmp_path / "emulator.meshgp")
    assert_allclose(
        mg.load(tmp_path / "emulator.meshgp").predict(point).mean, emulator.predict(point).mean, atol=1e-5
    )


def test_response_that_follows_the_warp_keeps_it():
    def simulate(params):
        return params[:, 1:] * X * (1 - X) / params[:, :1] + X

    params = np.random.default_rng(1).uniform([0.1, 1], [5, 2], (30, 2))
    new_params = np.array([[0.6 * params[:, 0].min(), 1.5]])
    emulators = [mg.emulate(params, simulate(params), PATH, warp=warp) for warp in (True, False)]
    warped, unwarped = (compute_errors(emulator, simulate, new_params) for emulator in emulators)
    assert warped < 0.3 * unwarped


def test_only_rows_far_outside_the_runs_are_reported(study):
    with pytest.warns(mg.Notice, match="outside the range") as notices:
        study.emulator.predict([[2, 2], [2, 3.5], [3.02, 2], [0.4, 2]])
    assert_array_equal(notices[0].message.rows, [1, 3])
    with pytest.warns(mg.Notice, match="outside the range"):
        study.emulator.sobol([(0, 3), (1, 3)])
    with warnings.catch_warnings(action="error", category=mg.Notice):
        study.emulator.predict(study.new_params)
        study.emulator.suggest(1, bounds=[(0, 5), (0, 5)])
