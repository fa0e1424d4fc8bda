"""Fits on defective and irregular meshes and graphs."""

from functools import partial

import networkx as nx
import numpy as np
import pytest
from brute_force import krige_sites
from scipy.sparse.linalg import spsolve
from scipy.spatial.transform import Rotation
from shapes import build_sphere_mesh, build_square_mesh
from solver_cases import SOLVER_CASES

import meshgp as mg

VERTICES, CELLS = build_square_mesh(24)
VERTICES[:, 2] = 0.2 * np.sin(3 * VERTICES[:, 0])
RNG = np.random.default_rng(0)
ROWS = RNG.choice(len(VERTICES), 60, replace=False)
Y = np.sin(5 * VERTICES[ROWS, 0]) * np.cos(3 * VERTICES[ROWS, 1]) + 0.1 * RNG.normal(size=60)


parametrize_solvers = pytest.mark.parametrize("solver_case", SOLVER_CASES, ids=str)


def fit_with_estimates(solver_case, sites, y=Y):
    """Estimate the parameters. An integer nu + d/2 needs only one sparse factorisation per step."""
    if solver_case.solver == "sparse":
        return solver_case.fit(sites, y, mg.Matern(2 - sites.domain.dimension / 2))
    return solver_case.fit(sites, y, rank=30 if solver_case.solver == "low-rank" else None)


@pytest.fixture(scope="module", params=SOLVER_CASES, ids=str)
def reference_fit(request):
    return fit_with_estimates(request.param, mg.Mesh(VERTICES, CELLS).at(ROWS)), request.param


def assert_predictions_close(prediction, post, rows=slice(None)):
    np.testing.assert_allclose(prediction.mean[rows], post.predict().mean, atol=2e-4)
    np.testing.assert_allclose(prediction.sd[rows], post.predict().sd, rtol=2e-3)


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e6, 0), (1, 1e7)])
def test_units_and_rigid_motion(reference_fit, scale, shift):
    post, solver_case = reference_fit
    mesh = mg.Mesh(Rotation.from_rotvec([1, 2, 3]).apply(VERTICES) * scale + shift, CELLS)
    transformed = fit_with_estimates(solver_case, mesh.at(ROWS))
    assert_predictions_close(transformed.predict(), post)
    assert transformed.kernel.lengthscale == pytest.approx(scale * post.kernel.lengthscale, rel=1e-2)


def test_vertex_order_and_unused_vertices(reference_fit):
    post, solver_case = reference_fit
    order = np.random.default_rng(1).permutation(len(VERTICES) + 5)
    vertices = np.vstack([VERTICES, np.full((5, 3), 9.0)])[np.argsort(order)]
    with pytest.warns(mg.Notice, match="5 "):
        mesh = mg.Mesh(vertices, order[CELLS])
    prediction = fit_with_estimates(solver_case, mesh.at(order[ROWS])).predict()
    assert_predictions_close(prediction, post, order[:-5])
    assert np.isnan([prediction.mean[order[-5:]], prediction.sd[order[-5:]]]).all()


def add_sliver(height):
    """Split a cell at a new vertex whose barycentric distance from one edge is `height`."""
    a, b, c = CELLS[500]
    new = len(VERTICES)
    point = VERTICES[[a, b, c]].T @ [0.5, 0.5 - height, height]
    cells = np.vstack([np.delete(CELLS, 500, 0), [[a, b, new], [b, c, new], [c, a, new]]])
    return np.vstack([VERTICES, point]), cells


DEFECTS = {
    "a seam": (np.vstack([VERTICES, VERTICES]), np.vstack([CELLS[:500], CELLS[500:] + len(VERTICES)])),
    "repeated, flipped and collapsed faces": (
        VERTICES,
        np.vstack([CELLS[:, ::-1], CELLS[:99], [[3, 3, 40]]]),
    ),
    "a face of no area": add_sliver(0),
    "a sliver": add_sliver(1e-6),
    "a non-manifold edge": (
        np.vstack([VERTICES, VERTICES[300] + 0.002]),
        np.vstack([CELLS, [300, 301, 576]]),
    ),
}


@pytest.mark.parametrize("name", DEFECTS)
@pytest.mark.filterwarnings("ignore::meshgp.Notice")
def test_defects_preserve_predictions(reference_fit, name):
    post, solver_case = reference_fit
    mesh = mg.Mesh(*DEFECTS[name])
    options = {
        "extra_noise_sd": post.extra_noise_sd,
        "rank": 30 if solver_case.solver == "low-rank" else None,
    }
    actual = solver_case.fit(mesh.locate(VERTICES[ROWS]), Y, post.kernel, **options)
    field = actual.predict(mesh.locate(VERTICES))
    expected = solver_case.fit(post.domain.at(ROWS), Y, post.kernel, **options).predict()
    assert np.all(np.abs([field.mean - expected.mean, field.sd - expected.sd]) < 0.1 * expected.sd)
    assert np.isfinite(actual.gradient().cov).all()


@parametrize_solvers
def test_prior_variance_is_uniform_on_uneven_mesh(solver_case):
    vertices, cells = build_sphere_mesh(3)
    vertices = vertices + np.array([0, 0, 0.65])
    mesh = mg.Mesh(vertices / np.linalg.norm(vertices, axis=1, keepdims=True), cells)
    rank = {"rank": 49} if solver_case.solver == "low-rank" else {}
    post = solver_case.fit(mesh.at(ROWS), Y, mg.Matern(1.5, 2, 1), trend="zero", extra_noise_sd=1e3, **rank)
    np.testing.assert_allclose(post.predict().sd, 1, atol=0.02)


GRADED_PATH = mg.Graph.from_edges(range(4999), range(1, 5000), np.geomspace(1e-6, 1, 4999))
GRAPHS = {
    "tree": nx.balanced_tree(3, 4),
    "torus": nx.grid_2d_graph(12, 12, periodic=True),
    "arcs, loops and text": nx.relabel_nodes(nx.MultiDiGraph(RNG.integers(90, size=(400, 2)).tolist()), str),
}


@parametrize_solvers
@pytest.mark.parametrize("name", GRAPHS)
@pytest.mark.filterwarnings("ignore:the graph is directed")
def test_graphs_with_repeated_eigenvalues_or_irregular_edges(solver_case, name):
    graph = mg.Graph.from_networkx(GRAPHS[name])
    kernel = mg.Matern(2.0, 3.0, 1.0)
    sites = graph.at(graph.labels[ROWS % graph.size])
    rank = 21 if solver_case.solver == "low-rank" else None
    post = solver_case.fit(sites, Y, kernel, extra_noise_sd=0.1, rank=rank)
    eigenvalues = np.linalg.eigvalsh(graph.pencil.stiffness.toarray())
    mode_count = rank and np.sum(eigenvalues < eigenvalues[rank - 1] + 1e-8)  # a whole eigenspace
    expected = krige_sites(sites, Y, kernel, 0.01, graph.everywhere(), mode_count)
    np.testing.assert_allclose(
        [post.predict().mean, post.predict().sd], [expected.mean, expected.sd], atol=1e-6
    )


@parametrize_solvers
def test_graph_weights_have_no_units(solver_case):
    weights = nx.adjacency_matrix(nx.grid_2d_graph(24, 24))
    post, rescaled = (
        fit_with_estimates(solver_case, mg.Graph(weights * scale).at(ROWS)) for scale in (1, 1e-12)
    )
    assert_predictions_close(rescaled.predict(), post)
    assert rescaled.kernel.lengthscale == pytest.approx(1e6 * post.kernel.lengthscale, rel=1e-3)


@pytest.mark.parametrize(
    "fit",
    [*(solver_case.fit for solver_case in SOLVER_CASES), partial(mg.fit, rank=10)],
    ids=[*map(str, SOLVER_CASES), "rank 10"],
)
def test_unobserved_components_get_trend_and_prior_sd(fit):
    graph = mg.Graph.from_networkx(nx.disjoint_union_all([nx.path_graph(8)] * 30 + [nx.empty_graph(1)]))
    rows = np.arange(0, 160, 2)
    post = fit(graph.at(rows), 5 + np.sin(rows // 8) + 0.1 * np.sin(rows))
    prediction = post.predict()
    np.testing.assert_allclose(prediction.mean[160:], post.beta[0])
    assert prediction.sd[160:].min() > 3 * prediction.sd[:160].mean()


def test_graph_with_no_edges():
    post = mg.fit(
        mg.Graph(np.zeros((9, 9))).at(range(6)),
        [1.0, 3, 2, 5, 4, 3],
        noise_sd=0.01,
        extra_noise_sd=0,
        method="reml",
    )
    assert post.predict().mean[-1] == pytest.approx(3)
    assert post.kernel.variance == pytest.approx(2, rel=0.01)


@pytest.mark.parametrize(
    "solver_case", [solver_case for solver_case in SOLVER_CASES if solver_case.solver != "sparse"], ids=str
)
def test_rank_that_cuts_eigenspace_is_rounded_up(solver_case):
    rank_six, rank_nine = (
        solver_case.fit(
            mg.Mesh(*build_sphere_mesh(2)).at(ROWS % 162),
            Y,
            mg.Matern(1.5, 1, 1),
            extra_noise_sd=0.1,
            rank=rank,
        )
        for rank in (6, 9)
    )
    np.testing.assert_allclose(rank_six.predict().cov, rank_nine.predict().cov, atol=1e-12)


@pytest.mark.parametrize(
    "solver_case", [solver_case for solver_case in SOLVER_CASES if solver_case.solver != "low-rank"], ids=str
)
def test_path_with_weights_over_six_orders(solver_case):
    rows = np.arange(0, 5000, 25)
    y = np.sin(np.arange(200) / 16)
    post = solver_case.fit(
        GRADED_PATH.at(rows), y, mg.Matern(1.0, 100.0, 1.0), trend="zero", extra_noise_sd=1e-4
    )
    precision = GRADED_PATH.pencil.add_shift(2 / 100**2)
    unobserved = np.delete(np.arange(5000), rows)
    expected_mean = spsolve(precision[unobserved][:, unobserved], -precision[unobserved][:, rows] @ y)
    np.testing.assert_allclose(post.predict().mean[unobserved], expected_mean, atol=1e-3)


def test_fold_separates_its_sides():
    flat, cells = build_square_mesh(60, 20)
    arc_position = 2 * flat[:, 0] - 1
    rng = np.random.default_rng(0)
    height = 0.1 * np.sin(7 * np.abs(arc_position) + 3 * flat[:, 1]) + 0.004 * np.tanh(30 * arc_position)
    mesh = mg.Mesh(np.column_stack([np.abs(arc_position), 0.6 * flat[:, 1], height]), cells)
    field = np.sin(2.5 * arc_position) + 0.3 * np.cos(5 * flat[:, 1])
    rows = rng.choice(mesh.size, 100, replace=False)
    y = field[rows] + 0.05 * rng.normal(size=100)
    surface = mg.fit(mesh.at(rows), y).predict()
    euclidean = mg.fit(mesh.vertices[rows], y).predict(mesh.vertices)
    assert np.linalg.norm(euclidean.mean - field) > 3 * np.linalg.norm(surface.mean - field)


def test_ambient_is_kriging_on_coordinates():
    mesh = mg.Mesh(VERTICES, CELLS)
    kernel = mg.Matern(1.5, 0.3, 1.0) + mg.White(0.01)
    sites = mesh.locate(VERTICES[ROWS] + 0.01)
    on_mesh = mg.fit(sites, Y, mg.Ambient(kernel), extra_noise_sd=0.1).predict()
    on_arrays = mg.fit(sites.positions, Y, kernel, extra_noise_sd=0.1).predict(VERTICES)
    np.testing.assert_allclose([on_mesh.mean, on_mesh.sd], [on_arrays.mean, on_arrays.sd], atol=1e-10)


@pytest.mark.parametrize("longitude", [10.0, 179.99])
def test_ambient_measures_longitude_and_latitude_in_metres(longitude):
    metres = 3000 * VERTICES[:, :2]
    degrees = np.degrees(metres / 6_371_009) * [2, 1] + [longitude, 60]
    degrees[:, 0] = (degrees[:, 0] + 180) % 360 - 180
    roads = {"sources": CELLS[::2, 0], "targets": CELLS[::2, 1], "lengths": 130, "labels": range(len(metres))}
    flat, geographic = (
        mg.fit(graph.along_edges(ROWS % 500, 0.3), Y, mg.Ambient(mg.Matern(1.5)))
        for graph in (
            mg.Graph.from_edges(**roads, coordinates=metres),
            mg.Graph.from_edges(**roads, coordinates=degrees, geographic=True),
        )
    )
    assert geographic.kernel.kernel.lengthscale == pytest.approx(flat.kernel.kernel.lengthscale, rel=1e-2)
    np.testing.assert_allclose(geographic.predict().mean, flat.predict().mean, atol=2e-3)


def test_covariates_by_vertex_and_by_row_agree():
    mesh = mg.Mesh(VERTICES, CELLS)
    covariate = np.random.default_rng(2).normal(size=len(VERTICES))
    y = 10 + Y + 3 * covariate[ROWS]
    by_vertex = mg.fit(mesh.at(ROWS), y, trend=np.column_stack([covariate**0, covariate]))
    by_row = mg.fit(mesh.at(ROWS), y, covariates=covariate[ROWS])
    assert abs(by_row.beta[1] - 3) < 3 * np.sqrt(by_row.beta_cov[1, 1]) < 0.1
    assert_predictions_close(by_row.predict(covariates=covariate), by_vertex)
    with pytest.raises(mg.InputError, match="covariates="):
        by_row.predict()
    gradients = by_row.gradient(covariates=covariate)
    expected = by_vertex.gradient()
    np.testing.assert_allclose(gradients.mean, expected.mean, atol=1e-2)
    np.testing.assert_allclose(gradients.cov, expected.cov, atol=1e-2)
    at_fixed_covariate = by_row.gradient(mesh.at(ROWS), covariates=np.zeros(mesh.size)).mean
    np.testing.assert_allclose(
        at_fixed_covariate, by_row.predict(mesh.at(ROWS), covariates=y).derivatives.mean, atol=1e-9
    )
    with pytest.raises(mg.InputError, match="at every vertex"):
        by_row.gradient()


@pytest.mark.parametrize("options", [{}, {"rank": 30}, {"solver": "sparse"}], ids=str)
def test_joint_fit_of_fields_equals_separate_fits(options):
    sites = mg.Mesh(VERTICES, CELLS).at(ROWS)
    fields = np.column_stack([Y, 5 - Y[::-1], Y**2])
    post = mg.fit(sites, fields, trend="linear", method="reml", **options)
    separate_fits = [
        mg.fit(sites, y, field.kernel, trend="linear", extra_noise_sd=field.extra_noise_sd, **options)
        for y, field in zip(fields.T, map(post.field, range(3)), strict=True)
    ]
    assert post.log_likelihood == pytest.approx(
        sum(separate_fit.log_likelihood for separate_fit in separate_fits)
    )
    np.testing.assert_allclose(
        post.predict().mean.T, [separate_fit.predict().mean for separate_fit in separate_fits], atol=1e-7
    )
    np.testing.assert_allclose(post.field(1).gradient().mean, separate_fits[1].gradient().mean, atol=1e-6)
    np.testing.assert_allclose(
        post.leave_one_out().mean[:, 2], separate_fits[2].leave_one_out().mean, atol=1e-7
    )
