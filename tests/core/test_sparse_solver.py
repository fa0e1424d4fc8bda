"""The sparse solver's working variates and draws, for each layout of its blocks."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose

import meshgp as mg
from meshgp.functionals import LinearFunctional
from meshgp.priors import build_prior
from meshgp.solvers import RowData
from meshgp.solvers.base import Directions
from meshgp.solvers.dense import DenseSolver
from meshgp.solvers.sparse import SparseSolver

GRAPH = mg.Graph(nx.adjacency_matrix(nx.triangular_lattice_graph(8, 14)))
RNG = np.random.default_rng(0)
COLUMNS = np.column_stack([np.ones(60), RNG.normal(size=60)])
ROWS = LinearFunctional(GRAPH.at(RNG.integers(GRAPH.size // 2, size=60)))
DATA = RowData(ROWS, COLUMNS, RNG.uniform(0.01, 0.1, 60), term_count=1, extra_variance=0.05)
KERNELS = [
    *(mg.Matern(nu, 3.0, 1.0) for nu in (0.6, 1.5, 2.4, 3.3)),
    mg.Matern(2.4, 3.0, 1.0) + mg.Matern(1.5, 1.0, 0.3),
    mg.Matern(0.6, 1.0, 0.3) + mg.Matern(3.3, 3.0, 1.0),
]


def compute_variate_products(solver, kernel, data):
    system = solver.prepare_system(build_prior(kernel, GRAPH), data)
    conditional = system.condition_prior(kernel, data)
    probe = np.array([-0.2, 1.0])
    directions = Directions(lambda columns: columns @ probe[:, None], probe, 1)
    gradient = system.differentiate_likelihood(conditional, directions, list(kernel.parameters()))
    variates = np.vstack(list(gradient.working_variates.values()))
    return variates @ variates.T, variates[:, : len(conditional.whitened)] @ conditional.whitened


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_working_variates_have_the_products_of_the_dense_solver(kernel):
    actual = compute_variate_products(SparseSolver(), kernel, DATA)
    expected = compute_variate_products(DenseSolver(), kernel, DATA)
    assert_allclose(np.hstack(actual), np.hstack(expected), rtol=0.03, atol=0.02)


def test_working_variates_with_almost_no_noise():
    rows = LinearFunctional(GRAPH.at(np.arange(60)))
    data = RowData(rows, COLUMNS, np.zeros(60), term_count=1, extra_variance=1e-14)
    actual, _ = compute_variate_products(SparseSolver(), KERNELS[1], data)
    expected, _ = compute_variate_products(DenseSolver(), KERNELS[1], data)
    assert_allclose(actual, expected, rtol=0.03)


@pytest.mark.parametrize("kernel", [*KERNELS, *(mg.Matern(nu, 3.0, 1.0) for nu in (1, 2, 3, 4))], ids=str)
def test_draws_have_the_posterior_covariance(kernel):
    class IdentityGenerator:
        def standard_normal(self, shape):
            return np.eye(*shape)

    system = SparseSolver().prepare_system(build_prior(kernel, GRAPH), DATA)
    conditional = system.condition_prior(kernel, DATA)
    rows = LinearFunctional(GRAPH.everywhere())
    root = conditional.draw_samples(rows, conditional.mode[..., 0].size, IdentityGenerator())
    assert_allclose(root @ root.T, conditional.compute_covariance(rows), atol=1e-8)
