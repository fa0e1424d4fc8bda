"""Every example runs unmodified from any directory, saves its figure and gives accurate results."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from shared_data import require_shared_file

EXAMPLE_DIRECTORY = Path(__file__).resolve().parents[1] / "examples"


@pytest.fixture
def run_example(tmp_path, monkeypatch):
    """Return a function that runs an example, checks its figure, and returns its globals."""

    def run_script(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        namespace = runpy.run_path(str(EXAMPLE_DIRECTORY / f"{name}.py"), run_name="__main__")
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        return namespace

    return run_script


def compute_rmse(actual, expected):
    return np.sqrt(np.mean((actual - expected) ** 2))


def compute_coverage(interval, truth):
    lower, upper = interval
    return np.mean((lower <= truth) & (truth <= upper))


def test_every_example_has_a_test():
    names = [path.stem for path in EXAMPLE_DIRECTORY.glob("*.py")]
    assert names
    assert [name for name in names if f"test_{name}" not in globals()] == []


def test_bayesian_optimisation(run_example):
    example = run_example("bayesian_optimisation")
    regret = example["y"] - example["MINIMUM"]
    assert regret[: example["INITIAL_RUN_COUNT"]].min() > 1
    assert -1e-6 < regret.min() < 0.1


def test_cardiac_map(run_example, tmp_path):
    example = run_example("cardiac_map")
    is_scar = example["is_scar"]
    assert 580 <= len(example["observations"].y) <= 595  # the five outliers are dropped
    assert example["rmse"] < 2
    assert compute_coverage(example["activation"].interval(), example["true_time"]) > 0.85
    assert 0.25 < example["scar_speed"] < 0.5  # the true speed is 0.3; the estimate is about 0.42
    assert example["healthy_speed"] == pytest.approx(0.8, abs=0.08)
    assert example["probability_slow"][is_scar].mean() > 0.5
    assert example["probability_slow"][~is_scar].mean() < 0.1
    assert (tmp_path / "cardiac_map.vtu").exists()


def test_emulate_and_calibrate(run_example):
    example = run_example("emulate_and_calibrate")
    calibration = example["calibration"]
    true_field = example["true_field"]
    errors = calibration.samples.mean(axis=0) - example["true_params"]
    assert np.abs(errors).max() < 0.03
    assert np.all(np.abs(errors) < 5 * calibration.samples.std(axis=0))
    assert 0.05 < np.median(calibration.noise_sd) < 0.6
    assert compute_rmse(example["draws"].mean(axis=0), true_field) < 0.05 * true_field.std()
    true_average = np.average(true_field, weights=example["mesh"].vertex_measure)
    assert example["mean_temperature"].mean() == pytest.approx(true_average, rel=0.02)


def test_kriging(run_example):
    example = run_example("kriging")
    prediction = example["prediction"]
    frequency, damping = example["new_inputs"].T
    truth = 1 / np.hypot(1 - frequency**2, 2 * damping * frequency)
    true_damping_derivative = -4 * damping * frequency**2 * truth**3
    assert compute_rmse(prediction.mean, truth) < 0.05
    assert np.all(np.abs(prediction.mean - truth) < 4 * prediction.sd)
    assert np.median(np.abs(prediction.derivatives.mean[:, 1] - true_damping_derivative)) < 0.1


def test_large_n(run_example):
    example = run_example("large_n")
    prediction = example["prediction"]
    observed = example["observed_vertices"]
    assert example["mesh"].total_measure == pytest.approx(4 * np.pi**2 * 2 * 0.8, rel=0.01)
    assert example["rmse"] < 0.015
    assert example["post"].extra_noise_sd == pytest.approx(0.5, abs=0.01)
    assert np.delete(prediction.sd, observed).mean() > 1.5 * prediction.sd[observed].mean()


def test_network(run_example):
    example = run_example("network")
    prediction = example["post"].predict()
    truth = example["roads"].point_data["truth"]
    assert compute_rmse(prediction.mean, truth) < 0.4 * truth.std()
    assert compute_coverage(prediction.interval(), truth) > 0.85
    assert example["scores"].rmse < 4.5


def test_numpyro_hyperparameters(run_example):
    example = run_example("numpyro_hyperparameters")
    assert compute_coverage(np.quantile(example["draws"]["noise_sd"], [0.005, 0.995]), 0.2) == 1
    assert 1 < np.median(example["draws"]["lengthscale"]) < 4
    assert compute_coverage(example["band"], np.sin(example["grid"][:, 0])) > 0.85


def test_river(run_example):
    require_shared_file("river_middlefork")
    example = run_example("river")
    post = example["post"]
    scores = example["scores"]
    assert scores["with"].rmse < 0.9
    assert scores["with"].rmse < 1.05 * scores["without"].rmse
    assert post.beta[2] > 2 * np.sqrt(post.beta_cov[2, 2])  # temperature increases with drainage area


def test_river_error_names_the_data_source(run_example, tmp_path):
    with pytest.raises(SystemExit, match="SSN2"):
        run_example("river", str(tmp_path))


def test_surface(run_example):
    example = run_example("surface")
    rmse = example["rmse"]
    assert rmse["along the surface"] < 0.15 * example["truth"].std()
    assert rmse["along the surface"] < 0.6 * rmse["through space"]
    assert example["coverage"]["along the surface"] > 0.88
