import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from shapes import build_square_mesh
from shared_data import require_shared_file

import meshgp as mg


def score_prediction(prediction, expected, training_fields):
    """Return the error relative to that of the mean field, and the coverage of 95% intervals."""
    errors = prediction.mean - expected
    relative_error = np.linalg.norm(errors) / np.linalg.norm(expected - training_fields.mean(axis=0))
    return relative_error, np.mean(np.abs(errors) <= 1.96 * prediction.sd)


def test_predicts_new_runs_and_keeps_fixed_vertices_exact(study):
    prediction = study.emulator.predict(study.new_params)
    error, coverage = score_prediction(prediction, study.simulate(study.new_params), study.fields)
    assert error < 0.01
    assert coverage > 0.85  # loose: there are only 40 runs, and the errors within a run are correlated
    assert_array_equal(prediction.mean[:, :9], 3)
    assert_array_equal(prediction.sd[:, :9], 0)
    assert_allclose(prediction.interval(0.95)[1], prediction.mean + 1.959964 * prediction.sd)


def test_modes_are_orthonormal_by_area(study):
    modes = study.emulator.modes
    assert_allclose((modes * study.mesh.vertex_measure) @ modes.T, np.eye(len(modes)), atol=1e-8)


def test_variance_covers_what_few_modes_miss(study):
    prediction = mg.emulate(study.params, study.fields, study.mesh, modes=1).predict(study.new_params)
    errors = prediction.mean - study.simulate(study.new_params)
    assert np.linalg.norm(prediction.sd) == pytest.approx(np.linalg.norm(errors), rel=0.3)


def test_sharp_front_is_covered():
    mesh = mg.Mesh(*build_square_mesh(20))
    params = np.random.default_rng(1).random((120, 2))
    x, y = mesh.vertices[:, :2].T
    fields = np.tanh((x - 0.2 - 0.6 * params[:, :1] - 0.4 * (params[:, 1:] - 0.5) * (y - 0.5)) / 0.005)
    prediction = mg.emulate(params[:40], fields[:40], mesh).predict(params[40:])
    _, coverage = score_prediction(prediction, fields[40:], fields[:40])
    assert 0.9 < coverage < 0.995


def test_a_warp_that_predicts_worse_than_none_is_dropped():
    """The likelihood favours a strong warp here, and shrinking it a little has almost no effect."""
    mesh = mg.Mesh(*build_square_mesh(9))
    params = np.random.default_rng(2).random((240, 3))
    x, y = mesh.vertices[:, :2].T
    load, aspect, sag = params.T[..., None]
    buckle = np.sqrt(np.maximum(2 * load - 0.6 - 0.4 * aspect, 0)) * np.sin((1 + (aspect > 0.6)) * np.pi * x)
    fields = (buckle + 0.2 * sag * x * (1 - x)) * np.sin(np.pi * y)
    prediction = mg.emulate(params[:40], fields[:40], mesh).predict(params[40:])
    error, _ = score_prediction(prediction, fields[40:], fields[:40])
    assert error < 0.4


def test_accuracy_on_graetz_data():
    data = np.load(require_shared_file("simulations/graetz.npz"))
    training, held_out = np.split(np.random.default_rng(0).permutation(200), 2)
    params = data["params"]
    fields = data["u"]
    emulator = mg.emulate(params[training], fields[training], mg.Mesh(data["vertices"], data["faces"]))
    error, coverage = score_prediction(emulator.predict(params[held_out]), fields[held_out], fields[training])
    assert error < 0.02
    assert 0.9 < coverage < 0.995


def test_jacobian_matches_differences():
    params = np.random.default_rng(0).uniform(0.1, 3, (25, 2))
    emulator = mg.emulate(params, np.column_stack([1 / params[:, 0], np.log(params).sum(axis=1)]))
    assert emulator.warp[0] > 1
    point = np.array([1.0, 2.0])
    steps = 1e-3 * np.eye(2)
    differences = (emulator.predict(point + steps).mean - emulator.predict(point - steps).mean).T / 2e-3
    assert_allclose(emulator.predict(point).jacobian[0], differences, atol=1e-3)
    assert_allclose(differences, [[-1, 0], [1, 0.5]], atol=0.02)


def test_samples_have_the_sd_of_the_field_and_of_its_linear_quantities(study):
    params = study.new_params[[0, 1]]
    draws = study.emulator.sample(4000, params)
    prediction = study.emulator.predict(params)
    assert_allclose(draws.std(axis=0), prediction.sd, rtol=0.06)
    assert np.all(np.abs(draws.mean(axis=0) - prediction.mean) <= 0.1 * prediction.sd)
    region = study.mesh.vertices[:, 1] > 0.5
    means = np.average(draws, axis=2, weights=region * study.mesh.vertex_measure)
    average = study.emulator.average(region).predict(params)
    assert_allclose(average.sd[:, 0], means.std(axis=0), rtol=0.06)
    assert np.all(np.abs(average.mean[:, 0] - means.mean(axis=0)) < 0.1 * average.sd[:, 0])


def test_samples_are_joint_over_parameters():
    params = np.random.default_rng(0).random((12, 2))
    emulator = mg.emulate(params, np.sin(5 * params @ [[1, 0.5], [0.3, 1]]))
    draws = emulator.sample(200, [[0.5, 0.1], [0.501, 0.1]])
    assert np.corrcoef(draws[:, :, 0].T)[0, 1] > 0.95


def test_sites_interpolate(study):
    sites = study.mesh.locate([[0.3, 0.41, 0], [0.8, 0.7, 0]])
    expected = study.emulator.predict(study.new_params).mean @ sites.weights.T
    for quantities in (study.emulator.at(sites), study.emulator.linear(sparse.csr_matrix(sites.weights))):
        assert_allclose(quantities.predict(study.new_params).mean, expected)


def test_results_follow_units_and_ignore_the_order_of_runs(study):
    mesh = mg.Mesh(1e-5 * study.mesh.vertices, study.mesh.cells)
    scale = np.array([1e-6, 1e4])
    emulator = mg.emulate((study.params[::-1] + 273) * scale, 1e-9 * study.fields[::-1], mesh)
    actual = emulator.predict((study.new_params + 273) * scale)
    expected = study.emulator.predict(study.new_params)
    assert np.all(np.abs(1e9 * actual.mean - expected.mean) <= 0.1 * expected.sd + 1e-12)
    assert_allclose(1e9 * actual.sd, expected.sd, rtol=0.1)


def test_vector_fields(study):
    fields = study.simulate_vectors(study.params)
    expected = study.simulate_vectors(study.new_params)
    emulator = mg.emulate(study.params, fields, study.mesh)
    prediction = emulator.predict(study.new_params)
    sites = study.mesh.at([30, 50, 70, 80])
    assert score_prediction(prediction, expected, fields)[0] < 0.01
    assert prediction.jacobian.shape == (40, 81, 2, 2)
    assert_allclose(
        emulator.at(sites).predict(study.new_params).sd, prediction.sd[:, sites.vertices], rtol=1e-6
    )
    calibration = emulator.calibrate(sites, expected[0, sites.vertices], [0.01, 0.02, 0.01, 0.01])
    assert_allclose(calibration.mean, study.new_params[0], atol=0.05)


def test_failed_runs_and_absent_vertices_are_reported(study):
    fields = study.fields.copy()
    fields[3] = np.nan
    fields[7, 20] = np.inf
    fields[:, 40] = np.nan
    with pytest.warns(mg.Notice) as notices:
        emulator = mg.emulate(study.params, fields, study.mesh, modes=4)
    assert "column 40" in str(notices[0].message)
    assert_array_equal(notices[1].message.rows, [3, 7])
    assert_array_equal(emulator.failed, [3, 7])
    prediction = emulator.predict(study.new_params[0])
    for values in (
        prediction.mean[0],
        prediction.sd[0],
        prediction.sample(1)[0, 0],
        emulator.sobol().first[0],
    ):
        assert_array_equal(np.flatnonzero(np.isnan(values)), [40])
    assert np.isfinite(emulator.average().predict(study.new_params).sd).all()
    validation = emulator.cross_validate(folds=2)
    assert_array_equal(validation.runs[2:7], [2, 4, 5, 6, 8])
    assert validation.error < 0.5
    with pytest.raises(mg.InputError, match="no value at the sites in row 1"):
        emulator.calibrate(study.mesh.at([39, 40]), [3, 3], 0.1)


def test_masked_values_in_a_list_of_runs_are_missing(study):
    runs = [np.ma.masked_array(field.copy()) for field in study.fields[:12]]
    runs[5][30] = 1e20
    runs[5][30] = np.ma.masked
    with pytest.warns(mg.Notice, match="row 5"):
        emulator = mg.emulate(study.params[:12], runs, study.mesh, modes=2, warp=False)
    assert_array_equal(emulator.failed, [5])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_repeated_runs_count_once(study, dtype):
    params = np.vstack([study.params, study.params.astype(dtype)])
    with pytest.warns(mg.Notice, match="rows 30, 31.*repeat"):
        emulator = mg.emulate(params, np.vstack([study.fields, study.fields]), study.mesh)
    assert_allclose(emulator.predict([2, 2]).sd, study.emulator.predict([2, 2]).sd)
    assert len(emulator.failed) == 0


def test_data_frame_columns_are_matched_by_name(study):
    emulator = mg.emulate(pd.DataFrame(study.params, columns=["a", "b"]), study.fields, study.mesh)
    expected = study.emulator.predict([1.5, 2.5]).mean
    assert_allclose(emulator.predict(pd.DataFrame({"b": [2.5], "c": [0], "a": [1.5]})).mean, expected)
    assert_allclose(emulator.predict(pd.Series({"b": 2.5, "a": 1.5})).mean, expected)
    assert_array_equal(emulator.suggest(2, bounds={"b": (2, 2), "a": (1, 3)})[:, 1], 2)


def test_times_are_converted_to_the_unit_of_the_runs(tmp_path):
    days = np.arange(0, 60, 4)
    dates = np.datetime64("2021-03-01") + days
    depths = np.random.default_rng(0).random(len(days))
    params = pd.DataFrame({"date": dates.astype("datetime64[s]"), "depth": depths})
    mg.emulate(params, (np.sin(days / 20) + depths)[:, None], warp=False).save(tmp_path / "emulator.meshgp")
    emulator = mg.load(tmp_path / "emulator.meshgp")
    new_params = pd.DataFrame({"depth": [0.5], "date": np.array(["2021-03-31"], "datetime64[ns]")})
    assert emulator.predict(new_params).mean[0, 0] == pytest.approx(np.sin(1.5) + 0.5, abs=1e-2)
    with pytest.raises(mg.InputError, match="bounds must be numbers"):
        emulator.suggest(bounds=[dates[[0, 5]], (0, 1)])


@pytest.mark.parametrize("dtype", [bool, np.uint8, float])
def test_mask_selects_plain_outputs(study, dtype):
    sensors = study.emulator.at(study.mesh.at([30, 50, 70, 80]))
    actual = sensors.at(np.array([0, 0, 1, 1], dtype)).predict([2, 2]).mean
    assert_allclose(actual, study.emulator.predict([2, 2]).mean[:, [70, 80]])


def test_constant_parameter_is_fixed(study):
    emulator = mg.emulate(np.insert(study.params, 1, 5, axis=1), study.fields, study.mesh)
    assert_allclose(emulator.predict([2, 5, 2]).mean, study.emulator.predict([2, 2]).mean)
    assert_array_equal(emulator.predict([2, 5, 2]).jacobian[..., 1], 0)
    assert_array_equal(emulator.suggest(2)[:, 1], 5)
    assert_array_equal(emulator.calibrate(study.mesh.at([80]), [3.0], 0.5).samples[:, 1], 5)
    with pytest.raises(mg.InputError, match="parameter 1, which no run varied"):
        emulator.predict([2, 6, 2])


def test_constant_field(study):
    prediction = mg.emulate(study.params[:6], np.full((6, 3), 0.1)).predict(study.params[:6].mean(axis=0))
    assert_array_equal(prediction.sample(2), 0.1)
    assert_array_equal(prediction.sd, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda study: mg.emulate(study.params, study.fields.T, study.mesh), r"shape \(30, 81\)"),
        (lambda study: mg.emulate(study.params[:3], study.fields[:3]), "at least 4 runs"),
        (lambda study: mg.emulate(study.params * np.nan, study.fields), "params is NaN"),
        (lambda study: mg.emulate(study.params, study.fields * np.nan), "NaN or infinity"),
        (lambda study: mg.emulate(study.params * 0, study.fields), "same in every run"),
        (lambda study: mg.emulate(study.params, study.fields, "mesh.vtu"), "domain must be"),
        (lambda study: study.emulator.predict([1, 2, 3]), r"shape \(q, 2\)"),
        (lambda study: study.emulator.at([1, 2]), "expected sites"),
        (lambda study: study.emulator.linear([1, 2]), "weights must have shape"),
        (lambda study: study.emulator.average(np.zeros(81, bool)), "region holds no vertex"),
        (lambda study: study.emulator.sobol([(2, 1), (1, 2)]), "bounds must be"),
        (lambda study: study.emulator.sample(10**12, study.new_params), "GB of memory"),
    ],
)
def test_invalid_input_is_refused(study, call, message):
    with pytest.raises(mg.InputError, match=message):
        call(study)
