"""The eigensolvers repeatedst dense LAPACK and analytic spectra, on the graphs that break others."""

import subprocess
import sys
from functools import partial

import mpmath
import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse

from meshgp.linalg import threads
from meshgp.linalg.cholesky import get_analysis
from meshgp.linalg.eigen import compute_lowest_modes, direct, filters, lowest, multilevel, tall
from meshgp.linalg.eigen.krylov import NullSpace
from meshgp.linalg.eigen.shift_invert import build_shifted_inverse
from meshgp.linalg.pencil import Pencil
from meshgp.support import memory
from meshgp.support.errors import InputError, TooLargeError


def make_pencil(graph, mass=None, row_sums=0.0):
    weights = nx.to_scipy_sparse_array(graph, dtype=float) if isinstance(graph, nx.Graph) else graph
    stiffness = sparse.csr_array(sparse.eye_array(weights.shape[0]) - weights)
    stiffness.setdiag(weights.sum(axis=1) + row_sums)
    return Pencil(stiffness, np.ones(weights.shape[0]) if mass is None else mass)


def make_path(weights):
    return sparse.diags_array([weights, weights], offsets=[1, -1], format="csr")


def make_grid(rows, columns):
    """Return a grid's edge weights and its nonzero eigenvalues."""
    path_spectra = [4 * np.sin(np.pi * np.arange(n) / (2 * n)) ** 2 for n in (rows, columns)]
    weights = sparse.csr_array(sparse.kronsum(make_path(np.ones(rows - 1)), make_path(np.ones(columns - 1))))
    return weights, np.sort(np.add.outer(*path_spectra).ravel())[1:]


def compute_dense_spectrum(pencil):
    values = linalg.eigvalsh(pencil.stiffness.toarray(), np.diag(pencil.mass))
    return values[pencil.null_vectors.shape[1] :]


def assert_orthonormal(pencil, modes):
    weighted = modes.vectors * pencil.mass[:, None]
    assert modes.vectors.flags.c_contiguous
    assert_allclose(modes.vectors.T @ weighted, np.eye(len(modes.values)), atol=1e-11)
    assert_allclose(pencil.null_vectors.T @ weighted, 0, atol=1e-7 if modes.tol else 1e-11)


def assert_modes_exact(pencil, count, expected):
    modes = compute_lowest_modes(pencil, count)
    mode_count = np.sum(expected <= expected[min(count, len(expected)) - 1] * (1 + 1e-7))
    assert_allclose(modes.values, expected[:mode_count], rtol=1e-9)
    assert modes.next_value == pytest.approx(np.append(expected, np.inf)[mode_count], rel=1e-6)
    assert_orthonormal(pencil, modes)
    residuals = pencil.stiffness @ modes.vectors / pencil.mass[:, None] / modes.values - modes.vectors
    assert np.all(pencil.mass @ residuals**2 < 1e-7**2)


@pytest.fixture(params=["dense", "factor", "filter", "conjugate gradients"])
def method(request, monkeypatch):
    """Force small problems through each method that large ones use."""
    if request.param != "dense":
        monkeypatch.setattr(lowest, "compute_dense_threshold", lambda pencil: pencil.size // 4)
    if request.param in ("filter", "conjugate gradients"):
        monkeypatch.setattr(lowest, "get_analysis", lambda pencil: None)
        monkeypatch.setattr(filters, "_MAX_SPECTRAL_RATIO", np.inf if request.param == "filter" else 0)


SMALL_GRAPHS = {
    "tree": (partial(nx.balanced_tree, 3, 4), 27),
    "periodic grid": (partial(nx.grid_2d_graph, 12, 12, periodic=True), 21),
    "paths": (lambda: nx.disjoint_union_all([nx.path_graph(10)] * 30), 10),
    "isolated node": (lambda: nx.disjoint_union(nx.cycle_graph(9), nx.empty_graph(1)), 50),
}
LARGER_GRAPHS = {
    "tree": (partial(nx.balanced_tree, 3, 5), 20),
    "periodic grid": (partial(nx.grid_2d_graph, 22, 22, periodic=True), 21),
    "hypercube": (partial(nx.hypercube_graph, 9), 10),
    "star": (partial(nx.star_graph, 400), 3),
    "complete": (partial(nx.complete_graph, 400), 3),
    "hubs": (partial(nx.barabasi_albert_graph, 600, 3, seed=0), 12),
    "disconnected": (lambda: nx.disjoint_union_all([nx.path_graph(20)] * 40 + [nx.empty_graph(50)]), 5),
}


@pytest.mark.parametrize("name", SMALL_GRAPHS)
def test_hard_graphs_in_twenty_permutations(name):
    make_graph, count = SMALL_GRAPHS[name]
    weights = nx.to_scipy_sparse_array(make_graph(), dtype=float)
    expected = compute_dense_spectrum(make_pencil(weights))
    for seed in range(20):
        order = np.random.default_rng(seed).permutation(weights.shape[0])
        assert_modes_exact(make_pencil(weights[order][:, order]), count, expected)


def test_lanczos_is_complete_in_twenty_permutations(monkeypatch):
    monkeypatch.setattr(lowest, "compute_dense_threshold", lambda pencil: pencil.size // 4)
    for make_graph, count in (LARGER_GRAPHS["tree"], LARGER_GRAPHS["periodic grid"]):
        weights = nx.to_scipy_sparse_array(make_graph(), dtype=float)
        expected = compute_dense_spectrum(make_pencil(weights))
        for seed in range(20):
            order = np.random.default_rng(seed).permutation(weights.shape[0])
            assert_modes_exact(make_pencil(weights[order][:, order]), count, expected)


@pytest.mark.parametrize("name", LARGER_GRAPHS)
def test_every_method_is_complete(name, method):
    make_graph, count = LARGER_GRAPHS[name]
    pencil = make_pencil(make_graph())
    expected = compute_dense_spectrum(pencil)
    assert_modes_exact(pencil, count, expected)
    no_modes = compute_lowest_modes(pencil, 0)
    assert no_modes.vectors.shape == (pencil.size, 0)
    assert no_modes.next_value == pytest.approx(expected[0], rel=0.03)


def test_uneven_masses_and_a_fixed_boundary(method):
    mass = np.random.default_rng(0).uniform(0.1, 1, 500)
    pencil = make_pencil(make_grid(25, 20)[0], mass, row_sums=np.arange(500) < 25)
    assert_modes_exact(pencil, 15, compute_dense_spectrum(pencil))


def test_modes_are_deterministic_and_independent_of_units(method):
    pencil = make_pencil(make_grid(23, 19)[0], np.random.default_rng(0).uniform(0.5, 1, 437))
    first = compute_lowest_modes(pencil, 10)
    repeated = compute_lowest_modes(pencil, 10)
    scaled = compute_lowest_modes(Pencil(pencil.stiffness * 1e-12, pencil.mass * 1e12), 10)
    assert_array_equal(first.vectors, repeated.vectors)
    assert_allclose(scaled.values * 1e24, first.values, rtol=1e-10)
    assert_allclose(scaled.vectors * 1e6, first.vectors, atol=1e-7)


def test_a_large_grid():
    weights, expected = make_grid(300, 300)
    assert_modes_exact(make_pencil(weights), 10, expected)


def test_thousands_of_equal_components():
    pencil = make_pencil(sparse.csr_array(sparse.kron(sparse.eye_array(1000), make_path(np.ones(2)))))
    assert_modes_exact(pencil, 4, np.repeat([1.0, 3.0], 1000))


def test_no_edges():
    modes = compute_lowest_modes(make_pencil(nx.empty_graph(5000)), 3)
    assert (modes.vectors.shape, modes.next_value) == ((5000, 0), np.inf)


def count_modes_below(value, weights, mass):
    """Return the Sturm count on a path: the negative pivots of L - value M, in high precision."""
    with mpmath.workdps(40):
        negative_count = 0
        pivot = 1
        left = mpmath.mpf(0)
        for right, node_mass in zip(map(mpmath.mpf, [*weights, 0.0]), mass, strict=True):
            pivot = left + right - mpmath.mpf(value) * node_mass - left**2 / pivot
            negative_count += pivot < 0
            left = right
    return negative_count


@pytest.mark.parametrize(
    ("weights", "mass"),
    [
        (np.logspace(-6, 0, 4999), np.ones(5000)),
        (10 ** np.random.default_rng(0).uniform(-6, 0, 4999), np.ones(5000)),
        (np.ones(1999), 10 ** np.random.default_rng(0).uniform(-14, 0, 2000)),
        (np.ones(299), 10 ** np.random.default_rng(0).uniform(-14, 0, 300)),
    ],
)
def test_weights_and_masses_of_many_orders(weights, mass):
    values = compute_lowest_modes(make_pencil(make_path(weights), mass), 32).values
    for j in (0, 31):
        assert count_modes_below(values[j] * (1 - 1e-8), weights, mass) == j + 1
        assert count_modes_below(values[j] * (1 + 1e-8), weights, mass) == j + 2


def test_first_rounds_up_and_shares_memory():
    modes = compute_lowest_modes(make_pencil(nx.cycle_graph(20)), 8)
    subset = modes.truncate(3)
    assert (len(subset.values), subset.next_value) == (4, modes.values[4])
    assert np.shares_memory(subset.vectors, modes.vectors)
    assert modes.truncate(0).next_value == modes.values[0]
    assert modes.truncate(99) is modes


@pytest.mark.parametrize(("shape", "tol"), [((90, 90), 1e-2), ((150, 47), 1e-3)])
def test_a_loose_tolerance_is_met_with_true_bounds(shape, tol):
    weights, expected = make_grid(*shape)
    pencil = make_pencil(weights)
    modes = compute_lowest_modes(pencil, 70, tol)
    mode_count = len(modes.values)
    assert mode_count >= 70
    assert expected[mode_count] > expected[mode_count - 1] * (1 + 1e-9)
    assert np.all(np.abs(modes.values / expected[:mode_count] - 1) <= modes.errors + 1e-6)
    assert modes.errors.max() <= tol
    assert modes.next_value == pytest.approx(expected[mode_count], rel=tol)
    assert_orthonormal(pencil, modes)


def test_threads_and_basis_layout_change_no_mode(monkeypatch):
    pencil = make_pencil(make_grid(150, 47)[0])
    expected = compute_lowest_modes(pencil, 70, 1e-2)
    for module in (tall, threads):
        monkeypatch.setattr(module, "get_cpu_count", lambda: 3)
    actual = compute_lowest_modes(pencil, 70, 1e-2, as_basis=True)
    assert_allclose(actual.values, expected.values, rtol=1e-5)
    assert_allclose(actual.vectors[:, :5], expected.vectors[:, :5], atol=1e-5)
    assert_allclose(actual.basis[:, 0], pencil.size**-0.5)
    assert np.shares_memory(actual.basis, actual.vectors)


def test_the_bounds_detect_a_missing_mode():
    pencil = make_pencil(make_grid(60, 47)[0])
    inverse = build_shifted_inverse(
        pencil, 60, lambda shift: get_analysis(pencil).factor(pencil.add_shift(shift)).solve
    )
    rows = compute_lowest_modes(pencil, 96).vectors.T.astype(np.float32, order="C")
    iterate = partial(
        multilevel._iterate_subspace, inverse=inverse, null_space=NullSpace(pencil), count=60, tol=1e-2
    )
    assert iterate(rows.copy()) is not None
    for missing in (5, 55):
        assert iterate(np.delete(rows, missing, axis=0)) is None


def test_a_loose_tolerance_holds_on_a_graph_that_does_not_coarsen():
    pencil = make_pencil(nx.barabasi_albert_graph(4000, 1, seed=0))
    assert_allclose(
        compute_lowest_modes(pencil, 60, 1e-2).values[:60],
        compute_lowest_modes(pencil, 60).values[:60],
        rtol=1e-2,
    )


@pytest.mark.parametrize(("count", "tol"), [(-1, None), (2.5, None), (2, 0), (2, 1.5), (2, np.nan), (2, "a")])
def test_invalid_arguments_are_refused(count, tol):
    with pytest.raises(InputError, match="count" if tol is None else "tol"):
        compute_lowest_modes(make_pencil(nx.path_graph(4)), count, tol)


@pytest.mark.parametrize("count", [1000, 20_000])
def test_too_many_modes_are_refused(count, monkeypatch):
    monkeypatch.setattr(memory, "get_memory_limit", lambda: 2**28)
    pencil = make_pencil(make_grid(200, 200)[0])
    assert (count > direct.compute_dense_threshold(pencil)) == (count > 1000)
    with pytest.raises(TooLargeError, match="fewer"):
        compute_lowest_modes(pencil, count)


def test_small_problems_need_no_numba():
    script = """
import sys, numpy as np, meshgp
meshgp.Graph(np.eye(50, k=1) + np.eye(50, k=-1)).eigenbasis(5, tol=0.01)
sys.exit('numba' in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
