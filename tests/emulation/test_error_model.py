import warnings

import numpy as np
import pytest

import meshgp as mg
from meshgp.emulation.kriging import MIN_NOISE_SD, ScoreData


def draw_scores(seed, run_count=30):
    """Return points in 5 dimensions and a smooth function of them, (runs, 1)."""
    points = np.random.default_rng(seed).random((run_count, 5))
    values = np.sin(3 * points[:, 0] * points[:, 1]) + np.exp(points[:, 2] - points[:, 3] * points[:, 4])
    return points, 2 * (values[:, None] - 2)


def test_integrated_errors_are_nearer_to_new_errors_than_those_at_the_mode():
    new_points, new_values = draw_scores(100, 500)
    mean_squares = []
    for seed in range(6):
        points, values = draw_scores(seed)
        estimate = ScoreData(points, values, 0).estimate_kernel(mg.RBF())
        left_out = estimate.posterior.leave_one_out()
        prediction = estimate.posterior.predict(new_points)
        mode_errors = (left_out.mean - values) / left_out.sd
        integrated_errors = estimate.integrate_errors()
        new_errors = (prediction.mean - new_values) / prediction.observed_sd
        assert np.corrcoef(mode_errors[:, 0], integrated_errors[:, 0])[0, 1] > 0.8
        mean_squares.append([np.mean(each**2) for each in (mode_errors, integrated_errors, new_errors)])
    at_mode, integrated, expected = np.mean(mean_squares, axis=0)
    assert abs(integrated - expected) < 0.7 * abs(at_mode - expected)


def test_search_from_another_kernels_optimum_agrees_with_fit():
    points, values = draw_scores(0)
    scores = ScoreData(points, values, 0)
    estimate = scores.estimate_kernel(mg.Matern(2.5), [scores.estimate_kernel(mg.RBF())])
    expected = mg.fit(points, values, mg.Matern(2.5), noise_sd=MIN_NOISE_SD)
    assert estimate.posterior.log_likelihood == pytest.approx(expected.log_likelihood, abs=1)


def test_narrow_moving_peak_is_reported_with_the_users_rows():
    params = np.random.default_rng(0).random((41, 2))
    positions = np.linspace(0, 1, 60)
    fields = (1 + params[:, 1:]) / (1 + ((positions - params[:, :1]) / 0.01) ** 2)
    fields[0] = np.nan
    with pytest.warns(mg.Notice) as records:
        mg.emulate(params, fields)
    (notice,) = (record.message for record in records if "over 5 sd" in str(record.message))
    assert len(notice.rows) > 0
    assert 0 not in notice.rows


@pytest.mark.parametrize("run_count", [12, 30])
def test_smooth_simulator_is_not_reported(study, run_count):
    with warnings.catch_warnings(record=True, action="always") as records:
        mg.emulate(study.params[:run_count], study.fields[:run_count], study.mesh)
    assert not records
