"""Ill-conditioned and degenerate data, through every solver."""

import subprocess
import sys
from dataclasses import dataclass

import mpmath
import numpy as np
import pytest
from brute_force import compute_prior_root
from shapes import build_square_mesh
from solver_cases import SOLVER_CASES, SolverCase

import meshgp as mg
from meshgp.solvers import PreparedSystem

VERTICES, CELLS = build_square_mesh(37)
MESH = mg.Mesh(VERTICES, CELLS, boundary="reflecting")
RNG = np.random.default_rng(0)
ROWS = RNG.choice(MESH.size, 70, replace=False)
Y = np.sin(5 * VERTICES[ROWS, 0]) * np.cos(3 * VERTICES[ROWS, 1]) + 0.1 * RNG.normal(size=70)
NOISE_SD = RNG.uniform(0.03, 0.1, 70)
FIXED_KERNEL = {"kernel": mg.Matern(1.5, 0.4, 1.0)}
SOLVER_OPTIONS = {
    "low-rank": {"rank": 40},
    "sparse": {"kernel": mg.Matern(1.0)},
}  # nu = 1 needs one factor a step


@dataclass(frozen=True)
class FitCase:
    """Fits on the mesh with `solver_case`, or on the vertex coordinates if that is None."""

    solver_case: SolverCase | None = None

    @property
    def streamed(self):
        return self.solver_case is not None and self.solver_case.streamed

    def get_inputs(self, rows):
        return MESH.at(rows) if self.solver_case else VERTICES[rows, :2]

    def fit(self, rows, y, **options):
        return self.fit_inputs(self.get_inputs(rows), y, **options)

    def fit_inputs(self, where, y, **options):
        if self.solver_case is None:
            return mg.fit(where, y, **options)
        return self.solver_case.fit(where, y, **SOLVER_OPTIONS.get(self.solver_case.solver, {}) | options)

    def predict(self, post):
        return post.predict(self.get_inputs(np.arange(0, MESH.size, 7)))


@pytest.fixture(params=[None, *SOLVER_CASES], ids=lambda case: str(case or "arrays"))
def fit_case(request):
    return FitCase(request.param)


@pytest.mark.parametrize(("shift", "scale"), [(1e9, 1.0), (0.0, 1e-9)])
def test_results_are_equivariant_to_units_of_y(fit_case, shift, scale):
    reference = fit_case.predict(fit_case.fit(ROWS, Y, noise_sd=NOISE_SD))
    transformed = fit_case.predict(fit_case.fit(ROWS, shift + scale * Y, noise_sd=scale * NOISE_SD))
    np.testing.assert_allclose((transformed.mean - shift) / scale, reference.mean, atol=1e-4)
    np.testing.assert_allclose(transformed.sd / scale, reference.sd, rtol=1e-3)
    np.testing.assert_allclose(transformed.derivatives.mean / scale, reference.derivatives.mean, atol=1e-3)


def test_results_are_equivariant_to_input_units():
    X = VERTICES[ROWS, :2]
    new = VERTICES[::50, :2] + 0.01
    units = np.array([1e-3, 1e4])
    reference = mg.fit(X, Y, trend="quadratic")
    scaled = mg.fit(X * units + [0, 1e7], Y, trend="quadratic")
    expected = reference.predict(new)
    actual = scaled.predict(new * units + [0, 1e7])
    np.testing.assert_allclose(scaled.kernel.lengthscale / units, reference.kernel.lengthscale, rtol=1e-5)
    np.testing.assert_allclose(actual.mean, expected.mean, atol=1e-6)
    np.testing.assert_allclose(actual.derivatives.sd * units, expected.derivatives.sd, atol=1e-6)


def test_results_are_invariant_to_row_order(fit_case):
    order = np.random.default_rng(1).permutation(len(Y))
    reference = fit_case.fit(ROWS, Y, noise_sd=NOISE_SD)
    permuted = fit_case.fit(ROWS[order], Y[order], noise_sd=NOISE_SD[order])
    if fit_case.streamed:  # its sums are taken in the order of the rows
        np.testing.assert_allclose(
            fit_case.predict(permuted).mean, fit_case.predict(reference).mean, atol=1e-5
        )
    else:
        assert permuted.kernel == reference.kernel
        np.testing.assert_allclose(
            permuted.leave_one_out().mean, reference.leave_one_out().mean[order], atol=1e-10
        )


@pytest.mark.parametrize("difference", [0.0, 0.3])
@pytest.mark.filterwarnings("ignore:the site and value")
def test_repeated_sites(fit_case, difference):
    post = fit_case.fit(np.append(ROWS, ROWS[:9]), np.append(Y, Y[:9] + difference))
    without_repeats = fit_case.predict(fit_case.fit(ROWS, Y))
    assert np.abs(fit_case.predict(post).mean - without_repeats.mean).mean() < 0.1
    assert np.all(fit_case.predict(post).sd >= 0)
    assert post.extra_noise_sd > difference / 4


def test_conflicting_noise_free_repeats_are_averaged_with_notice():
    X = np.array([[0.0], [0.5], [1.0], [0.5]])
    y = np.array([0.0, 1.0, 0.0, 2.0])
    with pytest.warns(mg.Notice, match="row 3"):
        post = mg.fit(X, y, extra_noise_sd=0, **FIXED_KERNEL)
    assert post.predict([[0.5]]).mean == pytest.approx(1.5)
    assert len(post.leave_one_out().mean) == 4


def test_points_that_nearly_coincide_report_their_jitter():
    X = np.array([[0.0], [0.3], [0.3 + 1e-10], [1.0]])
    post = mg.fit(X, np.sin(X[:, 0]), mg.RBF(0.5, 1.0), extra_noise_sd=0)
    assert 0 < post.jitter < 1e-12
    assert "jitter" in str(post)
    np.testing.assert_allclose(post.predict(X).mean, np.sin(X[:, 0]), atol=1e-8)
    with pytest.warns(mg.Notice, match="errors up to 0.5"):
        mg.fit(X, [0.0, 1.0, 2.0, 0.0], mg.RBF(0.5, 1.0), extra_noise_sd=0)


@pytest.mark.parametrize("noise_sd", [None, 0.1])
def test_points_1e_10_apart_act_as_one_site(fit_case, noise_sd):
    points = VERTICES[np.append(ROWS, ROWS[:9]), :2] * 0.99 + 0.003
    y = np.append(Y, Y[:9] + 0.1)
    perturbation = 1e-10 * (np.arange(len(y)) >= len(Y))[:, None]
    predictions = []
    for coordinates in (points, points + perturbation):
        where = MESH.locate(coordinates) if fit_case.solver_case else coordinates
        post = fit_case.fit_inputs(where, y, kernel=mg.Matern(1.0), noise_sd=noise_sd)
        predictions.append(fit_case.predict(post))
    coincident, perturbed = predictions
    np.testing.assert_allclose([perturbed.mean, perturbed.sd], [coincident.mean, coincident.sd], atol=1e-3)


def test_zero_noise_interpolates_or_raises(fit_case):
    if fit_case.streamed or str(fit_case.solver_case) in (
        "replicated",
        "low-rank",
    ):  # they divide by the noise
        with pytest.raises(mg.InputError, match=r"cannot pass exactly.*extra_noise_sd"):
            fit_case.fit(ROWS, Y, extra_noise_sd=0)
        return
    post = fit_case.fit(ROWS[:30], Y[:30], extra_noise_sd=0)
    prediction = post.predict(fit_case.get_inputs(ROWS[:30]))
    np.testing.assert_allclose(prediction.mean, Y[:30], atol=1e-6)
    assert np.all((prediction.sd >= 0) & (prediction.sd < 1e-4))
    assert np.isfinite(prediction.derivatives.sd).all()


@pytest.mark.parametrize("noise", [1e-5, 0.1])
def test_results_are_finite_at_observed_points(fit_case, noise):
    post = fit_case.fit(ROWS[:30], Y[:30], extra_noise_sd=noise, **FIXED_KERNEL)
    observed = fit_case.get_inputs(ROWS[:30])
    derivatives = post.predict(observed).derivatives
    gradient = post.gradient(observed)
    draws = post.sample(5, observed)
    results = [
        *(derivatives.mean, derivatives.variance, derivatives.sd, derivatives.cov, gradient.cov),
        *mg.design.expected_improvement(post, observed, Y.min()),
        *mg.design.batch_expected_improvement(post, observed[:3], Y.min()),
        draws,
    ]
    assert all(np.isfinite(result).all() for result in results)
    assert np.abs(draws - Y[:30]).max() < 10 * noise + 1e-5


def test_zero_noise_with_more_observations_than_modes_raises():
    with pytest.raises(mg.InputError, match=r"cannot pass exactly.*extra_noise_sd"):
        mg.fit(MESH.at(ROWS), Y, extra_noise_sd=0, rank=20)


@pytest.mark.parametrize("solver_case", [case for case in SOLVER_CASES if case.solver != "sparse"], ids=str)
def test_noise_over_fourteen_orders_matches_high_precision(solver_case):
    sites = MESH.at(ROWS[:30])
    y = Y[:30]
    variances = np.geomspace(1e-12, 1e2, 30)
    post = solver_case.fit(
        sites, y, trend="zero", noise_sd=variances**0.5, extra_noise_sd=0, rank=19, **FIXED_KERNEL
    )
    root = compute_prior_root(
        MESH, FIXED_KERNEL["kernel"], post.components[0].conditional.prior.expansion.rank
    )
    with mpmath.workdps(50):
        observed_root = mpmath.matrix(root[ROWS[:30]].tolist())
        new = mpmath.matrix(root[:5].tolist())
        C = observed_root * observed_root.T + mpmath.diag(variances.tolist())
        cross = new * observed_root.T
        weights = mpmath.lu_solve(C, y.tolist())
        gain = cross * C**-1
        quadratic_form = mpmath.fdot(weights, y.tolist())
        likelihood = -(mpmath.log(mpmath.det(C)) + quadratic_form + 30 * np.log(2 * np.pi)) / 2
        mean = np.array((cross * weights).tolist(), float)
        cov = np.array((new * new.T - gain * cross.T).tolist(), float)
    assert post.log_likelihood == pytest.approx(float(likelihood), rel=1e-6)
    np.testing.assert_allclose(post.predict(MESH.at(range(5))).mean, mean[:, 0], rtol=1e-6)
    np.testing.assert_allclose(post.predict(MESH.at(range(5))).sd ** 2, cov.diagonal(), rtol=1e-6)


@pytest.mark.parametrize("solver_case", [case for case in SOLVER_CASES if case.solver == "sparse"], ids=str)
def test_noise_over_fourteen_orders_in_the_sparse_solver(solver_case):
    data = {
        "y": Y,
        "noise_sd": np.geomspace(1e-6, 10, len(Y)),
        "extra_noise_sd": 0,
        "kernel": mg.Matern(1, 0.4, 1),
    }
    post = solver_case.fit(MESH.at(ROWS), **data)
    dense = mg.fit(MESH.at(ROWS), **data)
    assert post.log_likelihood == pytest.approx(dense.log_likelihood, abs=0.1)
    assert np.all(np.abs(post.predict().mean - dense.predict().mean) < 0.03 * dense.predict().sd)
    np.testing.assert_allclose(post.predict().sd, dense.predict().sd, rtol=0.03, atol=np.sqrt(post.jitter))


@pytest.mark.parametrize("noise_sd", [None, 0.1])
@pytest.mark.parametrize(
    ("trend", "level", "slope"), [("constant", 0, 0), ("constant", 7.3, 0), ("linear", 2, 3)]
)
def test_y_within_the_trend(fit_case, trend, level, slope, noise_sd):
    post = fit_case.fit(ROWS, level + slope * VERTICES[ROWS, 0], trend=trend, noise_sd=noise_sd)
    np.testing.assert_allclose(fit_case.predict(post).mean, level + slope * VERTICES[::7, 0], atol=1e-9)
    assert np.isfinite([*fit_case.predict(post).sd, post.log_likelihood]).all()


def test_likelihood_of_constant_y_is_independent_of_level(fit_case):
    likelihoods = [
        fit_case.fit(ROWS, np.full(len(ROWS), level)).log_likelihood for level in (0.0, 0.1, 7.3, -1e9)
    ]
    np.testing.assert_allclose(likelihoods, likelihoods[0], rtol=1e-6)


def test_too_few_observations(fit_case):
    with pytest.raises(mg.InputError, match="cannot determine"):
        fit_case.fit(ROWS[:1], Y[:1])
    with pytest.raises(mg.InputError, match="cannot determine"):
        fit_case.fit(ROWS[:3], Y[:3], trend="linear")
    with pytest.raises(mg.InputError, match="6 terms"):
        fit_case.fit(ROWS[:3], Y[:3], trend="quadratic", extra_noise_sd=0.1, **FIXED_KERNEL)
    prediction = fit_case.predict(fit_case.fit(ROWS[:1], Y[:1], extra_noise_sd=0.1, **FIXED_KERNEL))
    np.testing.assert_allclose(prediction.mean, Y[0])
    assert prediction.sd.min() > 0.09
    assert np.isfinite(prediction.interval()).all()


def test_collinear_trend(fit_case):
    with pytest.raises(mg.InputError, match=r"collinear.* column 2 "):
        fit_case.fit(ROWS, Y, covariates=np.column_stack([NOISE_SD, 1 - 2 * NOISE_SD]))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": np.where(np.arange(70) % 30 == 4, np.nan, Y)}, "y is NaN or infinite in rows 4, 34, 64"),
        ({"y": np.append(Y[:-1], np.inf)}, "row 69"),
        ({"y": Y[1:]}, r"70 points.*\(69,\)"),
        ({"y": ["a"] * 70}, "y must be an array of real numbers"),
        ({"noise_sd": np.append(-1, NOISE_SD[1:])}, "noise_sd is negative in row 0"),
        ({"noise_sd": NOISE_SD[1:]}, r"noise_sd.*70 rows.*\(69,\)"),
        ({"extra_noise_sd": -1}, "extra_noise_sd"),
        ({"method": "mle"}, "'reml', 'ml'"),
        ({"trend": "cubic"}, "'quadratic'"),
        ({"trend": np.ones(70)}, "each of the 1,369 vertices"),
        ({"rank": 2.5}, "rank must be a whole number"),
        ({"kernel": mg.Matern}, "kernel must be a kernel"),
        ({"kernel": mg.PowerExponential()}, "Ambient"),
        ({"kernel": mg.Matern(lengthscale=[1, 2])}, "one number"),
        ({"solver": "low-rank"}, "a rank"),
        ({"where": ROWS}, r"mesh\.at"),
        ({"where": MESH}, "give sites"),
        ({"where": VERTICES[ROWS], "kernel": mg.RBF([1, 2])}, "2 values, but there are 3 inputs"),
        ({"where": VERTICES[ROWS], "rank": 5}, "rank applies only"),
    ],
)
def test_invalid_input_error_names_the_cause(changes, message):
    with pytest.raises(mg.InputError, match=message):
        mg.fit(**{"where": MESH.at(ROWS), "y": Y} | changes)


def test_too_large_error_gives_size_and_remedy():
    X = np.random.default_rng(0).random((400_000, 2))
    with pytest.raises(mg.TooLargeError, match=r"400,000 observations needs about [\d,.]+ GB.*subset"):
        mg.fit(X, X[:, 0])


def test_second_prediction_does_not_refactorise(fit_case, monkeypatch):
    post = fit_case.fit(ROWS, Y, extra_noise_sd=0.1, **FIXED_KERNEL)
    first = fit_case.predict(post).sd
    for target in ("scipy.linalg.lapack.dpotrf", "meshgp.linalg.cholesky.Analysis.factor_in_place"):
        monkeypatch.setattr(target, None)
    for system in PreparedSystem.__subclasses__():
        monkeypatch.setattr(system, "condition_prior", None)
    np.testing.assert_array_equal(fit_case.predict(post).sd, first)


def test_variances_decrease_as_data_are_added(fit_case):
    fits = [
        fit_case.fit(ROWS[:count], Y[:count], extra_noise_sd=0.1, **FIXED_KERNEL) for count in (10, 45, 70)
    ]
    assert np.all(np.diff([fit_case.predict(post).sd for post in fits], axis=0) < 1e-9)


def test_results_are_read_only_and_inputs_are_copied():
    X = VERTICES[ROWS, :2]
    y = Y.copy()
    post = mg.fit(X, y, extra_noise_sd=0.1, **FIXED_KERNEL)
    expected = mg.fit(X, y, extra_noise_sd=0.1, **FIXED_KERNEL).leave_one_out().mean
    X[:] = 0
    y[:] = 0
    np.testing.assert_array_equal(post.leave_one_out().mean, expected)
    with pytest.raises(ValueError, match="read-only"):
        post.predict(X).mean[0] = 1


def run_script(code):
    subprocess.run([sys.executable, "-c", code], check=True)


def test_small_fit_imports_no_large_dependency():
    run_script(
        "import sys, numpy as np, meshgp as mg\n"
        "X = np.random.default_rng(0).random((50, 2))\n"
        "p = mg.fit(X, np.sin(4 * X[:, 0]), trend='linear').predict(X + 0.01)\n"
        "p.sd, p.derivatives.sd\n"
        "assert not {'jax', 'numba', 'matplotlib', 'networkx', 'pandas'} & set(sys.modules)"
    )


def test_jax_precision_setting_is_preserved():
    run_script(
        "import jax, jax.numpy as jnp, numpy as np, meshgp as mg\n"
        "X = np.random.default_rng(0).random((20, 1))\n"
        "post = mg.fit(X, 1 + np.sin(X[:, 0]), trend=lambda X: jnp.hstack([X**0, jnp.sin(X)]))\n"
        "slope = post.predict([[0.5]]).derivatives.mean\n"
        "assert slope.dtype == np.float64 and abs(slope - np.cos(0.5)) < 1e-12\n"
        "assert not jax.config.jax_enable_x64"
    )
