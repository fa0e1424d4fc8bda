"""Invariants of every domain type and every solver, on seeded irregular inputs."""

from functools import cache

import numpy as np
import pytest
from scipy.spatial import Delaunay
from scipy.stats import ortho_group
from shapes import build_cube_mesh, build_sphere_mesh
from solver_cases import SOLVER_CASES

import meshgp as mg

ROW_COUNT = 40


def build_irregular_surface(rng):
    plane = rng.random((150, 2))
    return np.column_stack([plane, 0.2 * np.sin(3 * plane[:, 0])]), Delaunay(plane).simplices


def perturb_vertices(vertices, cells, rng):
    return vertices + 0.02 * rng.standard_normal(vertices.shape), cells


def build_random_graph(kind, unit=1.0, vertex_indices=None):
    """`kind` is "weights" or "lengths". Node i gets the index `vertex_indices[i]`."""
    rng = np.random.default_rng(3)
    vertex_indices = np.arange(120) if vertex_indices is None else vertex_indices
    endpoints = vertex_indices[rng.integers(0, 120, (2, 200))]
    values = rng.lognormal(size=200)
    edges = (
        {"weights": values / unit**2} if kind == "weights" else {"lengths": values * unit, "spacing": unit}
    )
    return mg.Graph.from_edges(*endpoints, labels=range(120), **edges)


MESHES = {
    "surface": build_irregular_surface(np.random.default_rng(0)),
    "sphere": perturb_vertices(*build_sphere_mesh(2), np.random.default_rng(1)),
    "volume": perturb_vertices(*build_cube_mesh(4), np.random.default_rng(2)),
}
DOMAIN_BUILDERS = {
    "cloud": lambda: mg.PointCloud(MESHES["sphere"][0]),
    "weights": lambda: build_random_graph("weights"),
    "lengths": lambda: build_random_graph("lengths"),
}
parametrize_domains = pytest.mark.parametrize("name", [*MESHES, *DOMAIN_BUILDERS])
parametrize_meshes = pytest.mark.parametrize("name", MESHES)
parametrize_solvers = pytest.mark.parametrize("solver_case", SOLVER_CASES, ids=str)


@cache
def get_domain(name):
    return mg.Mesh(*MESHES[name]) if name in MESHES else DOMAIN_BUILDERS[name]()


def generate_observations(size):
    """Return vertex indices with repeats, values and heteroscedastic noise sds."""
    rng = np.random.default_rng(4)
    return rng.integers(0, size, ROW_COUNT), rng.standard_normal(ROW_COUNT), rng.uniform(0.05, 0.5, ROW_COUNT)


def fit_fixed_kernel(sites, y, noise_sd, solver_case, unit=1.0):
    kernel = mg.Matern(1.3, 0.6 * unit, 1.0)
    return solver_case.fit(sites, y, kernel, noise_sd=noise_sd, extra_noise_sd=0.05)


@cache
def get_posterior(name, solver_case):
    observed_vertices, y, noise_sd = generate_observations(get_domain(name).size)
    return fit_fixed_kernel(get_domain(name).at(observed_vertices), y, noise_sd, solver_case)


def assert_predictions_close(actual, expected, tolerance, rows=...):
    """Assert that mean and sd agree to `tolerance` times the expected sd."""
    assert np.all(np.abs(actual.mean[rows] - expected.mean) <= tolerance * expected.sd)
    assert np.all(np.abs(actual.sd[rows] - expected.sd) <= tolerance * expected.sd)


@parametrize_domains
@pytest.mark.parametrize("solver_case", SOLVER_CASES[1:], ids=str)
def test_solvers_agree_with_the_dense_one(name, solver_case):
    post = get_posterior(name, solver_case)
    dense = get_posterior(name, SOLVER_CASES[0])
    tolerance = 0.03 if solver_case.solver == "sparse" else 1e-6
    assert_predictions_close(post.predict(), dense.predict(), tolerance)
    if not solver_case.streamed:
        assert_predictions_close(post.leave_one_out(), dense.leave_one_out(), tolerance)
    assert_predictions_close(post.average(), dense.average(), tolerance)
    assert post.log_likelihood == pytest.approx(dense.log_likelihood, abs=10 * tolerance)


def transform_domain(name, unit, vertex_indices, rng):
    """Scale by `unit`, apply a rigid motion, and give vertex i the index `vertex_indices[i]`."""
    if get_domain(name).coordinates is None:
        return build_random_graph(name, unit, vertex_indices)
    rotated = get_domain(name).coordinates @ ortho_group.rvs(3, random_state=6)
    transformed = unit * (rotated + 50)[np.argsort(vertex_indices)]
    if name not in MESHES:
        return mg.PointCloud(transformed)
    return mg.Mesh(transformed, rng.permutation(vertex_indices[MESHES[name][1]]))


@parametrize_domains
@parametrize_solvers
def test_invariance_to_units_rigid_motion_and_ordering(name, solver_case):
    size = get_domain(name).size
    rng = np.random.default_rng(5)
    unit = 1e3
    observed_vertices, y, noise_sd = generate_observations(size)
    new_indices = rng.permutation(size)
    rows = rng.permutation(ROW_COUNT)
    domain = transform_domain(name, unit, new_indices, rng)
    post = fit_fixed_kernel(
        domain.at(new_indices[observed_vertices][rows]), y[rows], noise_sd[rows], solver_case, unit
    )
    assert_predictions_close(post.predict(), get_posterior(name, solver_case).predict(), 1e-4, new_indices)


@parametrize_domains
@parametrize_solvers
def test_covariances_are_positive_and_decrease_as_data_are_added(name, solver_case):
    post = get_posterior(name, solver_case)
    before = post.predict()
    after = post.update(post.domain.at([1, 20, 20]), [0.3, -1.0, -0.8], noise_sd=0.1).predict()
    assert after.cov.diagonal() == pytest.approx(after.variance, rel=1e-6)
    assert np.linalg.eigvalsh(after.cov).min() > -1e-9
    assert np.linalg.eigvalsh(before.cov - after.cov).min() > -1e-9


@parametrize_meshes
@parametrize_solvers
def test_derivatives_match_finite_differences_inside_cells(name, solver_case):
    post = get_posterior(name, solver_case)
    vertices, cells = MESHES[name]
    step = 1e-5
    corners = vertices[cells[10::40]]
    centres = corners.mean(axis=1)
    edge_vectors = corners[:, 1] - corners[:, 0]
    central, forward, backward = (
        post.predict(post.domain.locate(centres + k * step * edge_vectors)) for k in (0, 1, -1)
    )
    for statistic in ("mean", "variance", "sd"):
        difference = (getattr(forward, statistic) - getattr(backward, statistic)) / (2 * step)
        assert (getattr(central.derivatives, statistic) * edge_vectors).sum(axis=1) == pytest.approx(
            difference, abs=1e-5
        )


@parametrize_solvers
def test_derivatives_match_finite_differences_along_edges(solver_case):
    post = get_posterior("lengths", solver_case)
    edges = np.arange(5, 200, 20)
    # The derivative is a difference over one element length, so it is exact at an element's midpoint.
    lengths = post.domain.lengths[edges]
    midpoints = 0.5 / np.ceil(lengths / post.domain.spacing)
    step = 1e-5
    central, forward, backward = (
        post.predict(post.domain.along_edges(edges, midpoints + k * step)) for k in (0, 1, -1)
    )
    for statistic in ("mean", "variance", "sd"):
        difference = (getattr(forward, statistic) - getattr(backward, statistic)) / (2 * step * lengths)
        assert getattr(central.derivatives, statistic)[:, 0] == pytest.approx(difference, abs=1e-5)


@pytest.mark.parametrize("solver", ["dense", "replicated"])
@pytest.mark.parametrize("kernel", [mg.Matern(1.3, [0.6] * 3, 1.0), mg.RBF([0.4] * 3, 1.0)], ids=str)
def test_invariance_and_monotonicity_on_arrays(kernel, solver):
    points, _ = MESHES["surface"]
    observed_vertices, y, noise_sd = generate_observations(30)
    rotation = ortho_group.rvs(3, random_state=6)
    options = {"kernel": kernel, "trend": "linear", "extra_noise_sd": 0.05}
    post = mg.fit(points[observed_vertices], y, noise_sd=noise_sd, solver=solver, **options)
    field = post.predict(points)
    transformed_post = mg.fit(
        points[observed_vertices[::-1]] @ rotation + 50, y[::-1], noise_sd=noise_sd[::-1], **options
    )
    transformed = transformed_post.predict(points @ rotation + 50)
    assert_predictions_close(transformed, field, 1e-6)
    np.testing.assert_allclose(transformed.derivatives.sd, field.derivatives.sd @ rotation, atol=1e-6)
    after = post.update(points[-2:], [0.3, -1.0], noise_sd=0.1).predict(points)
    assert min(np.linalg.eigvalsh(after.cov).min(), np.linalg.eigvalsh(field.cov - after.cov).min()) > -1e-9
