"""Every prior with every solver that accepts it, against dense brute force."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from brute_force import compute_kriging, compute_prior_root
from scipy.spatial.distance import cdist
from shapes import build_square_mesh
from solver_cases import ALL_MODES, SolverCase

import meshgp as mg
from meshgp.functionals import LinearFunctional
from meshgp.gls import Regression
from meshgp.priors import build_prior
from meshgp.solvers import RowData
from meshgp.solvers.selection import SolverOptions, prepare_system, rank_solvers

MESH = mg.Mesh(*build_square_mesh(8))
RING = mg.Graph.from_edges(np.arange(64), np.roll(np.arange(64), 1), lengths=np.linspace(0.5, 1.5, 64) / 16)
COVARIANCE_SOLVERS = ("dense", "replicated")
ALL_SOLVERS = (*COVARIANCE_SOLVERS, "low-rank", "sparse")
NOISE_SD = 0.3


def compute_cauchy(u, v):
    return 1 / (1 + ((u - v) ** 2).sum())


# name: (domain or None for arrays, kernel, solvers)
TABLE = {
    "Matern on a mesh": (MESH, mg.Matern(1.0, 0.3, 2.0), ALL_SOLVERS),
    "Matern on a graph": (RING, mg.Matern(1.5, 0.5, 2.0), ALL_SOLVERS),
    "fractional Matern": (MESH, mg.Matern(1.3, 0.3, 2.0), (*COVARIANCE_SOLVERS, "low-rank")),
    "RBF on a mesh": (MESH, mg.RBF(0.2, 2.0), (*COVARIANCE_SOLVERS, "low-rank")),
    "two Materns": (MESH, mg.Matern(1.0, 0.1, 0.5) + mg.Matern(2.0, 0.6, 2.0), ALL_SOLVERS),
    "Matern and ambient": (MESH, mg.Matern(1.0, 0.3, 1.0) + mg.Ambient(mg.RBF(0.4, 0.7)), COVARIANCE_SOLVERS),
    "RBF on arrays": (None, mg.RBF(0.3, 2.0), COVARIANCE_SOLVERS),
    "sum on arrays": (None, mg.RBF(0.1, 0.5) + mg.Matern(0.5, 0.7, 1.0), COVARIANCE_SOLVERS),
    "custom on arrays": (None, mg.CustomKernel(compute_cauchy, 0.3, 2.0), COVARIANCE_SOLVERS),
}
CELLS = [(name, solver) for name, (_, _, solvers) in TABLE.items() for solver in solvers]
pytestmark = pytest.mark.parametrize(("name", "solver"), CELLS)


def compute_term_covariance(domain, kernel):
    """Return the covariance of 64 points: the domain's vertices, or the mesh's as an array."""
    if isinstance(kernel, mg.Ambient):
        return compute_term_covariance(None, kernel.kernel)
    if domain is not None:
        root = domain.everywhere().matrix @ compute_prior_root(domain, kernel)
        return root @ root.T
    distances = cdist(MESH.vertices, MESH.vertices) / kernel.lengthscale
    profiles = {mg.RBF: np.exp(-(distances**2) / 2), mg.Matern: np.exp(-distances)}
    return kernel.variance * profiles.get(type(kernel), 1 / (1 + distances**2))


@cache
def build_problem(name):
    domain, kernel, _ = TABLE[name]
    rng = np.random.default_rng(0)
    terms = [compute_term_covariance(domain, term) for term in kernel.parts]
    return SimpleNamespace(
        select=(lambda indices: MESH.vertices[indices]) if domain is None else domain.at,
        terms=terms,
        covariance=sum(terms),
        indices=rng.integers(64, size=50),
        y=rng.normal(size=50),
        noise_sd=rng.uniform(0.1, 0.4, 50),
    )


def krige_rows(problem, rows=slice(None), noise_variance=None):
    indices = problem.indices[rows]
    if noise_variance is None:
        noise_variance = problem.noise_sd[rows] ** 2 + NOISE_SD**2
    cross = problem.covariance[:, indices]
    bases = np.ones((len(indices), 1)), np.ones((64, 1))
    return compute_kriging(cross[indices], cross, problem.covariance, *bases, problem.y[rows], noise_variance)


def fit_rows(name, solver, rows=slice(None), **options):
    problem = build_problem(name)
    options |= {"noise_sd": problem.noise_sd[rows], "extra_noise_sd": NOISE_SD}
    sites = problem.select(problem.indices[rows])
    return SolverCase(solver).fit(sites, problem.y[rows], TABLE[name][1], **options)


def predict_everywhere(name, post, **options):
    return post.predict(build_problem(name).select(np.arange(64)), **options)


def test_posterior_moments(name, solver):
    expected = krige_rows(build_problem(name))
    prediction = predict_everywhere(name, fit_rows(name, solver))
    np.testing.assert_allclose([prediction.mean, prediction.sd], [expected.mean, expected.sd], atol=1e-8)
    np.testing.assert_allclose(prediction.cov, expected.cov, atol=1e-8)
    np.testing.assert_allclose(prediction.cov_times(np.eye(64, 3)), expected.cov[:, :3], atol=1e-8)


def test_log_likelihoods(name, solver):
    expected = krige_rows(build_problem(name))
    assert fit_rows(name, solver, method="reml").log_likelihood == pytest.approx(expected.reml, abs=1e-7)
    assert fit_rows(name, solver, method="ml").log_likelihood == pytest.approx(expected.ml, abs=1e-7)


def test_sample_moments(name, solver):
    expected = krige_rows(build_problem(name))
    samples = predict_everywhere(name, fit_rows(name, solver)).sample(4000, np.random.default_rng(0))
    np.testing.assert_allclose((samples.mean(axis=0) - expected.mean) / expected.sd, 0, atol=0.08)
    np.testing.assert_allclose((np.cov(samples.T) - expected.cov) / np.outer(*[expected.sd] * 2), 0, atol=0.1)


def test_leave_one_out(name, solver):
    problem = build_problem(name)
    held_out = fit_rows(name, solver).leave_one_out()
    for row in (0, 17, 49):
        expected = krige_rows(problem, np.arange(50) != row)
        assert held_out.mean[row] == pytest.approx(expected.mean[problem.indices[row]], abs=1e-7)


def test_update(name, solver):
    problem = build_problem(name)
    expected = krige_rows(problem)
    added = problem.select(problem.indices[40:]), problem.y[40:], problem.noise_sd[40:]
    prediction = predict_everywhere(name, fit_rows(name, solver, slice(40)).update(*added))
    np.testing.assert_allclose([prediction.mean, prediction.sd], [expected.mean, expected.sd], atol=1e-8)


def test_each_part(name, solver):
    problem = build_problem(name)
    post = fit_rows(name, solver)
    observed = problem.covariance[np.ix_(problem.indices, problem.indices)]
    for index, term in enumerate(problem.terms):
        bases = np.ones((50, 1)), np.zeros((64, 1))
        noise = problem.noise_sd**2 + NOISE_SD**2
        expected = compute_kriging(observed, term[:, problem.indices], term, *bases, problem.y, noise)
        prediction = predict_everywhere(name, post, part=index)
        np.testing.assert_allclose([prediction.mean, prediction.sd], [expected.mean, expected.sd], atol=1e-8)


def prepare_problem(name, solver_name):
    domain, kernel, _ = TABLE[name]
    problem = build_problem(name)
    rows = LinearFunctional(problem.select(problem.indices))
    columns = np.column_stack([np.ones(50), problem.y])
    data = RowData(rows, columns, problem.noise_sd**2, term_count=1, extra_variance=NOISE_SD**2)
    prior = build_prior(kernel, domain, ALL_MODES if solver_name == "low-rank" else None)
    [(_, solver)] = rank_solvers(prior, data, SolverOptions(solver_name))
    return prepare_system(solver, solver.adapt_prior(prior, data), data), data


def test_one_system_is_conditioned_repeatedly_with_new_variances(name, solver):
    """Newton's method for Poisson counts, where each step is kriging with new variances and new values."""
    problem = build_problem(name)
    system, data = prepare_problem(name, solver)
    counts = np.random.default_rng(1).poisson(np.exp(1 + problem.y / 2))
    latent = np.log(counts + 0.5)
    for _ in range(8):
        rates = np.exp(latent)
        working_values = latent + counts / rates - 1
        columns = np.column_stack([np.ones(50), working_values])
        step_data = replace(data, columns=columns, known_variance=1 / rates, extra_variance=0.0)
        conditional = system.condition_prior(TABLE[name][1], step_data)
        regression = Regression.solve(conditional)
        latent = (regression.beta[0] + regression.subtract_trend(conditional.predict_mean(data.rows)))[:, 0]
        step_problem = SimpleNamespace(**vars(problem) | {"y": working_values})
        expected = krige_rows(step_problem, noise_variance=1 / rates)
        np.testing.assert_allclose(latent, expected.mean[problem.indices], atol=1e-7)
        assert regression.compute_log_likelihoods("reml")[0] == pytest.approx(expected.reml, abs=1e-6)
    assert np.exp(latent).sum() == pytest.approx(counts.sum())  # the score equation of the constant


def test_likelihood_gradient_equals_finite_differences(name, solver):
    system, data = prepare_problem(name, solver)
    kernel = TABLE[name][1]
    names = [key for key in kernel.parameters() if key.endswith(("variance", "lengthscale"))]

    def compute_likelihood(values, extra_variance=NOISE_SD**2):
        moved = kernel.with_parameters(values), data.with_extra_variance(extra_variance)
        return Regression.solve(system.condition_prior(*moved, True)).compute_log_likelihoods("reml")[0]

    conditional = system.condition_prior(kernel, data, True)
    directions = Regression.solve(conditional).get_directions("reml")
    gradient = system.differentiate_likelihood(conditional, directions, names)
    for key in names:
        upper, lower = (
            compute_likelihood({key: kernel.parameters()[key] * np.exp(x)}) for x in (1e-5, -1e-5)
        )
        assert np.sum(gradient.by_kernel[key]) == pytest.approx((upper - lower) / 2e-5, abs=1e-4)
    upper, lower = (compute_likelihood({}, NOISE_SD**2 + step) for step in (1e-6, -1e-6))
    assert gradient.by_extra_variance == pytest.approx((upper - lower) / 2e-6, rel=1e-5)
