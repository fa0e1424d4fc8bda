from pathlib import Path

import numpy as np
import pytest

import meshgp as mg
from meshgp.io.runs import Frame

TRUE_PARAMS = np.array([[0.4, 0.7]])


def simulate_vectors(mesh, params):
    x, y = mesh.vertices[:, :2].T
    return np.stack([np.sin(params[:, :1] * x + 2 * params[:, 1:] * y), params[:, 1:] * x], axis=2)


@pytest.fixture
def save_emulator(mesh):
    """Write readings.csv, whose columns u and v have noise sd 0.01. Return a function that saves `model`."""
    rng = np.random.default_rng(0)
    u, v = rng.normal(simulate_vectors(mesh, TRUE_PARAMS)[0], 0.01).T
    u[3] = np.nan
    indices = np.arange(mesh.size)
    mg.io.write_table("readings.csv", {"vertex": indices, "output": indices, "u": u, "v": v})
    params = rng.random((20, 2))

    def save_model(components, domain=mesh):
        fields = simulate_vectors(mesh, params)[..., components]
        mg.emulate(Frame(("a", "b"), params), fields, domain).save("model")

    return save_model


def test_draws_hold_the_parameters_and_the_noise(run_cli, save_emulator):
    save_emulator(0)
    summary = run_cli("calibrate model readings.csv --value u --draws 500 -o draws.csv").stdout
    draws = mg.io.read_table("draws.csv").matrix(["a", "b", "noise_sd"])
    assert "500 draws, converged" in summary
    assert np.all(np.abs(draws.mean(axis=0) - [0.4, 0.7, 0.01]) < 4 * draws.std(axis=0))
    notes = run_cli("calibrate model readings.csv --value u --noise-sd 0.01 --bounds a=0.41:0.9").stderr
    assert "at a bound of a," in notes
    assert "widen --bounds" in notes


def test_vector_field_takes_a_column_for_each_component(run_cli, save_emulator):
    save_emulator([0, 1])
    assert "2 components" in run_cli("calibrate model readings.csv --value u", 2).stderr
    run_cli("calibrate model readings.csv --value u,v -o draws.csv")
    draws = mg.io.read_table("draws.csv").matrix(["a", "b", "noise_sd_1", "noise_sd_2"])
    np.testing.assert_allclose(draws.mean(axis=0), [0.4, 0.7, 0.01, 0.01], rtol=0.25)


def test_plain_outputs_are_located_by_index(run_cli, save_emulator):
    save_emulator(0, None)
    run_cli("calibrate model readings.csv --value u --noise-sd 0.01 -o draws.csv")
    draws = mg.io.read_table("draws.csv").matrix(["a", "b"])
    np.testing.assert_allclose(draws.mean(axis=0), TRUE_PARAMS[0], atol=0.02)
    Path("candidates.csv").write_text("output\n0\n40\n")  # output 0 is constant
    result = run_cli("suggest model --criterion sensors --candidates candidates.csv")
    assert result.get_column("output").tolist() == [40]


def test_suggest_places_first_and_further_sensors(run_cli, save_emulator):
    save_emulator(0)
    expected = mg.load("model").suggest_sensors(3, 0.02).vertices
    result = run_cli("suggest model --criterion sensors -n 3 --noise-sd 0.02")
    np.testing.assert_array_equal(result.get_column("vertex"), expected)
    Path("candidates.csv").write_text("vertex\n0\n40\n")
    result = run_cli("suggest model readings.csv --criterion sensors --value u --candidates candidates.csv")
    assert result.get_column("vertex").tolist() == [40]


def test_a_posterior_is_not_an_emulator(run_cli, mesh):
    run_cli("fit sheet.vtu points.csv --save model")
    assert "is not an emulator" in run_cli("calibrate model points.csv", 1).stderr
