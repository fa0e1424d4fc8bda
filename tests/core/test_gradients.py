"""The search's analytic gradients against finite differences of its own values."""

import jax.numpy as jnp
import networkx as nx
import numpy as np
import pytest
from shapes import build_square_mesh

import meshgp as mg
from meshgp.fitting.inference import Objective
from meshgp.fitting.search_space import SearchSpace
from meshgp.mean_model import MeanModel
from meshgp.observations import ObservationSet
from meshgp.priors import build_prior, prepare_kernel
from meshgp.solvers.selection import SolverOptions, rank_solvers

SMALL_MESH = mg.Mesh(*build_square_mesh(12, 12))
LARGE_MESH = mg.Mesh(*build_square_mesh(38, 38), boundary="reflecting")


def evaluate_rational_quadratic(u, v, alpha):
    return (1 + jnp.sum((u - v) ** 2) / (2 * alpha)) ** -alpha


def assert_gradient_matches_differences(points, kernel, solver, has_known_noise, method, rank=None, nu=None):
    rng = np.random.default_rng(1)
    y = rng.normal(size=(len(points), 2))
    noise_sd = rng.uniform(0.1, 0.5, len(y)) if has_known_noise else None
    observations = ObservationSet.validate(points, y, noise_sd, rng.random(len(y)))
    data = MeanModel.build("constant", observations).build_data(observations, None)
    prior = build_prior(prepare_kernel(kernel, data.rows), observations.domain, rank)
    search_space = SearchSpace(prior, data, data)
    ((_, selected_solver),) = rank_solvers(prior, data, SolverOptions(solver))
    objective = Objective(search_space, selected_solver.prepare_system(prior, data), data, method)
    point = search_space.start_range.mean(axis=0) + rng.normal(0, 0.1, search_space.size)
    point[-1] += 2
    if nu:
        point[search_space.slices["nu"]] = np.log(nu)
    steps = 1e-4 * np.eye(len(point))
    differences = [
        (objective.get_score(point + step).value - objective.get_score(point - step).value) / 2e-4
        for step in steps
    ]
    gradient = objective.evaluate(point).gradient
    np.testing.assert_allclose(gradient, differences, rtol=2e-5, atol=2e-6 * np.abs(gradient).max())


@pytest.fixture(params=[(False, "reml"), (True, "ml")], ids=["profiled-reml", "known-noise-ml"])
def noise_and_method(request):
    return request.param


@pytest.mark.parametrize(
    "kernel",
    [
        mg.Matern(),
        mg.Matern(0.5),
        mg.Matern(1.5, product=True),
        mg.Matern(product=True),
        mg.Matern(2.5) + mg.RBF() + mg.White(),
        mg.PowerExponential(),
        mg.Warped(mg.Matern(2.5) + mg.White()),
        mg.Warped(mg.CustomKernel(evaluate_rational_quadratic, alpha=None)),
    ],
    ids=repr,
)
def test_on_coordinates(kernel, noise_and_method):
    assert_gradient_matches_differences(
        np.random.default_rng(0).random((40, 3)) * [1, 100, 0.01], kernel, "dense", *noise_and_method
    )


def test_repeated_points(noise_and_method):
    assert_gradient_matches_differences(
        np.tile(np.random.default_rng(0).random((15, 2)), (3, 1)),
        mg.Matern(),
        "replicated",
        *noise_and_method,
    )


@pytest.mark.parametrize(
    ("mesh", "kernel", "solver", "rank", "nu"),
    [
        (SMALL_MESH, mg.Matern(), "low-rank", 30, None),
        (SMALL_MESH, mg.RBF(), "low-rank", None, None),
        (SMALL_MESH, mg.Matern(), "dense", None, None),
        (LARGE_MESH, mg.Matern(), "dense", None, None),
        (LARGE_MESH, mg.Matern(1.5) + mg.Ambient(mg.Matern()) + mg.White(), "dense", None, None),
        (LARGE_MESH, mg.Matern(1.0), "sparse", None, None),
        (SMALL_MESH, mg.Matern() + mg.Matern(), "sparse", None, None),
        (SMALL_MESH, mg.Matern(2.0) + mg.Matern(0.4), "sparse", None, None),
        (SMALL_MESH, mg.Matern() + mg.RBF(), "low-rank", 30, None),
        *[(LARGE_MESH, mg.Matern(), "sparse", None, nu) for nu in (0.6, 1.4, 2.2)],
    ],
    ids=str,
)
def test_on_meshes(mesh, kernel, solver, rank, nu, noise_and_method):
    dimension = mesh.vertices.shape[1]
    points = np.random.default_rng(0).random((150, dimension)) * [1, 1, 0][:dimension]
    assert_gradient_matches_differences(mesh.locate(points), kernel, solver, *noise_and_method, rank, nu)


def test_sparse_on_a_graph_below_order_one(noise_and_method):
    graph = mg.Graph(nx.adjacency_matrix(nx.grid_2d_graph(12, 12)))
    assert_gradient_matches_differences(
        graph.at(np.arange(0, 144, 2)), mg.Matern(), "sparse", *noise_and_method, nu=0.6
    )
