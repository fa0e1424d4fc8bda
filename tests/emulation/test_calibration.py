import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import multivariate_normal

import meshgp as mg
from meshgp.emulation.calibration import search
from meshgp.emulation.calibration.sampling import diagnose_chains

pytestmark = pytest.mark.filterwarnings("error::meshgp.Notice")
SENSORS = np.arange(12, 81, 5)


def simulate_readings(study, noise_sd):
    noise = noise_sd * np.random.default_rng(2).standard_normal(len(SENSORS))
    return study.simulate(np.array([[2.0, 1.8]]))[0, SENSORS] + noise


@pytest.mark.parametrize("discrepancy", [None, mg.Matern(1.5, 0.5, 0.01)])
def test_posterior_matches_quadrature_with_the_simulator(study, discrepancy):
    sites = study.mesh.at(SENSORS)
    y = simulate_readings(study, 0.05)
    calibration = study.emulator.calibrate(
        sites, y, 0.05, discrepancy=discrepancy, log_prior=lambda params: -10 * params[:, 0]
    )
    grid = np.mgrid[1.2:2.8:150j, 1.1:2.8:150j].reshape(2, -1).T
    covariance = 0.05**2 * np.eye(len(y)) + (mg.prior_covariance(sites, discrepancy) if discrepancy else 0)
    weights = softmax(
        multivariate_normal(y, covariance).logpdf(study.simulate(grid)[:, SENSORS]) - 10 * grid[:, 0]
    )
    mean = weights @ grid
    sd = np.sqrt(weights @ (grid - mean) ** 2)
    assert calibration.converged
    assert calibration.samples.shape == (2000, 2)
    assert np.all(np.abs(calibration.mean - mean) < 0.15 * sd)
    assert_allclose(calibration.sd, sd, rtol=0.1)


def test_emulator_error_widens_the_posterior(study):
    coarse_emulator = mg.emulate(study.params[:8], study.fields[:8], study.mesh)
    calibration = coarse_emulator.calibrate(study.mesh.at(SENSORS), simulate_readings(study, 1e-5), 1e-5)
    assert np.all(np.abs(calibration.mean - [2, 1.8]) < 4 * calibration.sd)


def test_simulator_bias_is_reported_and_a_discrepancy_absorbs_it(study):
    sites = study.mesh.at(SENSORS)
    y = simulate_readings(study, 0.01) + 0.2 * np.cos(3 * sites.positions[:, 1])
    with pytest.warns(mg.Notice, match="no parameters within the bounds explain y"):
        study.emulator.calibrate(sites, y, 0.01)
    calibration = study.emulator.calibrate(sites, y, 0.01, discrepancy=mg.Matern(1.5))
    assert np.all(np.abs(calibration.mean - [2, 1.8]) < 3 * calibration.sd)
    assert 0.05 < np.sqrt(np.median(calibration.discrepancy["variance"])) < 0.5


def test_discrepancy_follows_the_unit_of_each_component(study):
    sites = study.mesh.at(SENSORS)
    y = study.simulate_vectors(np.array([[2.0, 1.8]]))[0, SENSORS] + 0.05 * np.cos(3 * sites.positions[:, :2])
    units = np.array([1e6, 1])
    emulator = mg.emulate(study.params, units * study.simulate_vectors(study.params), study.mesh)
    noise_sd = np.broadcast_to(0.005 * units, y.shape)
    calibration = emulator.calibrate(sites, units * y, noise_sd, discrepancy=mg.Matern(1.5, 0.5))
    discrepancy_sd = np.sqrt(np.median(calibration.discrepancy["variance"], axis=0)) / units
    assert np.all((discrepancy_sd > 0.005) & (discrepancy_sd < 0.2))
    assert np.all(np.abs(calibration.mean - [2, 1.8]) < 3 * calibration.sd)


def test_posterior_outside_the_runs_is_reported(study):
    with pytest.warns(mg.Notice, match="outside the range of the runs"):
        study.emulator.calibrate(study.mesh.at([80]), [3.0], 5.0, bounds=[(0, 4), (1, 3)])


def test_a_seed_fixes_the_draws_and_short_chains_are_reported(study):
    def draw_samples(seed):
        with pytest.warns(mg.Notice, match="did not converge"):
            return study.emulator.calibrate(study.mesh.at([80]), [3.0], 0.1, max_steps=8, seed=seed).samples

    assert_array_equal(draw_samples(1), draw_samples(1))


def test_unknown_noise_matches_quadrature_with_the_simulator(study):
    y = simulate_readings(study, 0.05)
    calibration = study.emulator.calibrate(study.mesh.at(SENSORS), y)
    grid = np.mgrid[1.5:2.5:200j, 1.2:2.6:200j].reshape(2, -1).T
    squared_errors = np.sum((study.simulate(grid)[:, SENSORS] - y) ** 2, axis=1)
    weights = softmax(-len(y) / 2 * np.log(squared_errors))  # the noise sd integrated out under 1 / sd
    mean = weights @ grid
    sd = np.sqrt(weights @ (grid - mean) ** 2)
    assert calibration.converged
    assert np.all(np.abs(calibration.mean - mean) < 0.15 * sd)
    assert_allclose(calibration.sd, sd, rtol=0.1)
    assert_allclose(np.mean(calibration.noise_sd**2), weights @ squared_errors / (len(y) - 2), rtol=0.1)


def test_each_component_has_its_own_noise_and_missing_values(study):
    units = np.array([1e6, 1])
    noise_sd = units * [0.003, 0.1]
    emulator = mg.emulate(study.params, units * study.simulate_vectors(study.params), study.mesh)
    rng = np.random.default_rng(0)
    y = rng.normal(units * study.simulate_vectors(np.array([[2.0, 1.8]]))[0], noise_sd)
    y[rng.random(y.shape) < 0.3] = np.nan
    calibration = emulator.calibrate(study.mesh.everywhere(), y)
    assert_allclose(np.median(calibration.noise_sd, axis=0), noise_sd, rtol=0.25)
    assert np.all(np.abs(calibration.mean - [2, 1.8]) < 3.5 * calibration.sd)


@pytest.mark.parametrize("has_one_unit", [True, False])
def test_noise_of_plain_outputs_is_common_or_relative(study, has_one_unit):
    units = np.ones(72) if has_one_unit else np.geomspace(1e-4, 1e4, 72)
    outputs = units * study.fields[:, 9:]
    noise_sd = 0.02 * (units if has_one_unit else outputs.std(axis=0))
    y = np.random.default_rng(0).normal(units * study.simulate(np.array([[2.0, 1.8]]))[0, 9:], noise_sd)
    calibration = mg.emulate(study.params, outputs).calibrate(np.arange(72), y)
    assert_allclose(np.median(calibration.noise_sd, axis=0), noise_sd, rtol=0.25)


def test_missing_values_equal_omitted_sites(study):
    y = simulate_readings(study, 0.05)
    is_missing = np.arange(len(y)) % 3 == 0
    options = {"discrepancy": mg.Matern(1.5, 0.5, 0.01)}
    expected = study.emulator.calibrate(study.mesh.at(SENSORS[~is_missing]), y[~is_missing], 0.05, **options)
    masked = np.ma.masked_array(np.where(is_missing, -9999, y), is_missing)
    actual = study.emulator.calibrate(
        study.mesh.at(SENSORS), masked, np.where(is_missing, np.nan, 0.05), **options
    )
    assert np.all(np.abs(actual.mean - expected.mean) < 0.15 * expected.sd)
    assert_allclose(actual.sd, expected.sd, rtol=0.1)


def test_unidentifiable_or_excessive_noise_is_reported(study):
    y = simulate_readings(study, 0.05)
    with pytest.warns(mg.Notice, match="too few values"):
        study.emulator.calibrate(study.mesh.at(SENSORS[-3:]), y[-3:])
    with pytest.warns(mg.Notice, match="check the units"):
        study.emulator.calibrate(study.mesh.at(SENSORS), 1000 * y)


@pytest.mark.parametrize("bounds", [[(2.05, 3), (1, 3)], [(1, 1.95), (1, 3)]])
def test_truncation_by_a_bound_is_reported(study, bounds):
    with pytest.warns(mg.Notice, match="at a bound of parameter 0,"):
        calibration = study.emulator.calibrate(
            study.mesh.at(SENSORS), simulate_readings(study, 0.02), bounds=bounds
        )
    assert calibration.at_bounds.tolist() == [True, False]


def simulate_symmetric(mesh, params):
    """The sign of parameter 0 affects only the vertices with x > 0.9."""
    x, y = mesh.vertices[:, :2].T
    return params[:, :1] ** 2 * (1 + y) + params[:, 1:] * x + 0.2 * params[:, :1] * (x > 0.9)


@pytest.fixture(scope="module")
def symmetric_emulator(study):
    params = np.random.default_rng(0).uniform(-1, 1, (30, 2))
    return mg.emulate(params, simulate_symmetric(study.mesh, params), study.mesh)


def test_separate_modes_get_their_probabilities_and_a_sensor_that_resolves_them(study, symmetric_emulator):
    sites = study.mesh.at(np.flatnonzero(study.mesh.vertices[:, 0] < 0.9)[::5])
    field = simulate_symmetric(study.mesh, np.array([[0.6, 0.2]]))[0]
    calibration = symmetric_emulator.calibrate(
        sites,
        np.random.default_rng(0).normal(field[sites.vertices], 0.01),
        log_prior=lambda params: np.log(3) * (params[:, 0] < 0),
    )
    assert calibration.converged
    assert_allclose(calibration.modes, [[-0.6, 0.2], [0.6, 0.2]], atol=0.03)
    assert_allclose(calibration.mode_probabilities, [0.75, 0.25], atol=0.05)
    assert "Mode with probability" in repr(calibration)
    assert mg.design.suggest(calibration).positions[0, 0] > 0.9


@pytest.mark.parametrize("noise_sd", [1e-3, None])
def test_narrow_global_mode_is_found_among_aliases(study, noise_sd):
    def simulate_phases(params):
        x, y = study.mesh.vertices[:, :2].T
        return np.cos(10 * params[:, :1] + 0.05 * y) * (1 + x) + np.sin(8 * params[:, 1:] + 0.05 * x) * y**2

    rng = np.random.default_rng(0)
    params = rng.random((70, 2))
    emulator = mg.emulate(params, simulate_phases(params), study.mesh)
    y = rng.normal(simulate_phases(np.array([[0.2, 0.5]]))[0, SENSORS], 1e-3)
    calibration = emulator.calibrate(study.mesh.at(SENSORS), y, noise_sd)
    assert calibration.converged
    # Parameter 0 has an exact alias, one period higher.
    assert_allclose(sorted(calibration.modes.tolist()), [[0.2, 0.5], [0.2 + np.pi / 5, 0.5]], atol=0.005)


def test_unfinished_mode_search_is_not_convergence(study, monkeypatch):
    minimise_costs = search._minimise_costs

    def isolate_one_optimum(*arguments):
        points, costs, hessians = minimise_costs(*arguments)
        costs[0] = costs.min() - 100
        return points, costs, hessians

    monkeypatch.setattr(search, "_minimise_costs", isolate_one_optimum)
    with pytest.warns(mg.Notice, match="search for modes did not converge"):
        assert not study.emulator.calibrate(study.mesh.at(SENSORS), simulate_readings(study, 0.05)).converged


def test_suggested_sensors_beat_random_ones(study):
    step = 1e-5
    fields = study.simulate(study.new_params)
    jacobians = np.stack([study.simulate(study.new_params + step * unit) - fields for unit in np.eye(2)], 2)

    def compute_variance(vertices):
        whitened = jacobians[:, vertices] / step / 0.05
        return np.linalg.trace(np.linalg.inv(3 * np.eye(2) + whitened.mT @ whitened)).mean()

    rng = np.random.default_rng(0)
    random_variances = [compute_variance(rng.choice(81, 5, replace=False)) for _ in range(200)]
    sensors = mg.design.suggest(study.emulator, 5, "sensors", noise_sd=0.05)
    assert len(set(sensors.vertices)) == 5
    assert compute_variance(sensors.vertices) < np.quantile(random_variances, 0.02)


def test_sensors_respect_candidates_and_their_noise(study):
    assert study.emulator.suggest_sensors(1, [1, 1e3], candidates=[40, 80]).vertices.tolist() == [40]
    plain_emulator = study.emulator.at(study.mesh.at([0, 1, 80, 2]))  # only vertex 80 varies
    assert plain_emulator.suggest_sensors(1, candidates=[1, 2, 3]).tolist() == [2]
    with pytest.raises(mg.InputError, match="only 2 candidates"):
        study.emulator.suggest_sensors(3, candidates=[40, 80])


def test_diagnostics_of_known_chains():
    points = np.random.default_rng(0).standard_normal((50, 400, 2))
    points[:, :200, 1] += 5
    chains = diagnose_chains(np.repeat(points, 4, axis=0))
    assert chains.ess[0] == pytest.approx(50 * 400, rel=0.2)
    assert chains.rhat[0] < 1.03 < 1.5 < chains.rhat[1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": [3.0]}, r"y must have shape \(2,\)"),
        ({"y": [3.0, np.inf]}, "y is infinite in row 1"),
        ({"y": [np.nan, np.nan]}, "y has no value"),
        ({"noise_sd": 0}, "noise_sd must be positive"),
        ({"discrepancy": mg.White()}, "every parameter given"),
        ({"log_prior": lambda params: 0.0}, "log_prior must give"),
        ({"log_prior": lambda params: np.full(len(params), -np.inf)}, "rules out"),
    ],
)
def test_invalid_input_is_refused(study, changes, message):
    with pytest.raises(mg.InputError, match=message):
        study.emulator.calibrate(study.mesh.at([50, 60]), **{"y": [3.0, 3.0], "noise_sd": 0.1} | changes)
