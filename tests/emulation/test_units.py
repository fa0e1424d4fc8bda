"""Neither the unit nor the difficulty of one component or output may affect another."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import meshgp as mg

X = np.linspace(0, 1, 12)
PATH = mg.Graph(np.eye(12, k=1) + np.eye(12, k=-1))
PARAMS = np.random.default_rng(0).random((25, 2))
NEW_PARAMS = np.random.default_rng(1).uniform(0.2, 0.8, (20, 2))


def simulate_components(params, component_count):
    """Return (runs, 12, component_count)."""
    frequency, phase = params.T[:, :, None, None]
    index = np.arange(component_count)
    return np.sin((2 + index % 3) * frequency * X[:, None] + (1 + index / 3) * phase)


@pytest.mark.parametrize(
    ("domain", "component_count", "modes"),
    [(PATH, 2, None), (PATH, 2, 5), (PATH, 8, None), (None, 3, None), (None, 9, None)],
    ids=["vector", "vector with modes", "many components", "few outputs", "many outputs"],
)
def test_scaling_one_component_scales_only_its_results(domain, component_count, modes):
    fields = simulate_components(PARAMS, component_count)
    fields = fields if domain else fields[:, 8]
    units = np.where(np.arange(component_count) == 0, 1e6, 1)
    expected = mg.emulate(PARAMS, fields, domain, modes=modes, warp=False).predict(NEW_PARAMS)
    actual = mg.emulate(PARAMS, fields * units, domain, modes=modes, warp=False).predict(NEW_PARAMS)
    assert_allclose(actual.mean / units, expected.mean, atol=1e-5)
    assert_allclose(actual.sd / units, expected.sd, rtol=1e-4)


@pytest.mark.parametrize("noise_sd", [1, 1e-17])
def test_component_beside_pure_noise_is_emulated_as_if_alone(noise_sd):
    field = simulate_components(PARAMS, 1)[..., 0]
    noise = np.random.default_rng(2).normal(0, noise_sd, field.shape)
    actual = mg.emulate(PARAMS, np.dstack([noise, field]), PATH).predict(NEW_PARAMS)
    expected = mg.emulate(PARAMS, field, PATH).predict(NEW_PARAMS)
    assert_allclose(actual.mean[..., 1], expected.mean, atol=1e-6)
    assert_allclose(actual.sd[..., 1], expected.sd, rtol=1e-3)


def test_hard_output_does_not_affect_an_easy_one():
    outputs = np.column_stack([np.sin(99 * PARAMS.prod(axis=1)), PARAMS[:, 0]])
    assert_allclose(mg.emulate(PARAMS, outputs).predict(NEW_PARAMS).mean[:, 1], NEW_PARAMS[:, 0], atol=1e-3)


def test_errors_of_separate_outputs_keep_their_correlation():
    output = np.sin(7 * PARAMS[:, 0]) * np.cos(5 * PARAMS[:, 1])
    emulator = mg.emulate(PARAMS, np.column_stack([output, 2 * output]), warp=False)
    sd = emulator.predict(NEW_PARAMS).sd[:, 0]
    combined_sd = emulator.linear([[1, 1], [2, -1]]).predict(NEW_PARAMS).sd
    assert_allclose(combined_sd[:, 0], 3 * sd, rtol=1e-3)
    assert np.all(combined_sd[:, 1] < 0.01 * sd)
    draws = emulator.sample(50, NEW_PARAMS[:1])[:, 0]
    assert np.corrcoef(draws.T)[0, 1] > 0.999


def test_overall_sobol_indices_ignore_units():
    """Each component is linear in one parameter, and is measured relative to its variance over the runs."""
    fields = X[:, None] * PARAMS[:, None] * [1e6, 1]
    indices = mg.emulate(PARAMS, fields, PATH, warp=False).sobol()
    relative_variances = np.ptp(PARAMS, axis=0) ** 2 / 12 / PARAMS.var(axis=0)
    assert_allclose(indices.overall_first, relative_variances / relative_variances.sum(), atol=0.005)
