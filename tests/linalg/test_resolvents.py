"""Factored and iterative resolvents against dense inverses."""

from functools import cache

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from meshgp.linalg import threads
from meshgp.linalg.cholesky import get_analysis, solves
from meshgp.linalg.cholesky import shifted as factored
from meshgp.linalg.iterative import shifted as iterative
from meshgp.linalg.pencil import Pencil
from meshgp.linalg.resolvents import build_resolvents

SHIFTS = np.geomspace(0.05, 20, 4)
WEIGHTS = np.array([1.0, -3.0, 5.0, -2.0])
PATTERNS = {
    "diagonal": lambda stiffness: sparse.eye_array(stiffness.shape[0], format="csr"),
    "edges": lambda stiffness: sparse.tril(stiffness, -1, format="csr"),
    "two rings": lambda stiffness: abs(stiffness) @ abs(stiffness),
    "few pairs": lambda stiffness: sparse.random_array(stiffness.shape, density=1e-4, rng=0).tocsr(),
    "many pairs": lambda stiffness: sparse.random_array(stiffness.shape, density=1e-2, rng=0).tocsr(),
    "empty": lambda stiffness: sparse.csr_array(stiffness.shape),
}


@pytest.fixture(autouse=True)
def use_two_threads(monkeypatch):
    monkeypatch.setattr(threads, "get_cpu_count", lambda: 2)


def make_pencil(graph):
    stiffness = sparse.csr_array(nx.laplacian_matrix(graph), dtype=float)
    return Pencil(stiffness, np.random.default_rng(0).uniform(0.5, 2, len(graph)))


def invert_densely(pencil, shifts=SHIFTS):
    return np.array([np.linalg.inv(pencil.add_shift(shift).toarray()) for shift in shifts])


def make_rows(row_count, pencil):
    return sparse.random_array((row_count, pencil.size), density=2 / pencil.size, rng=row_count).tocsr()


def assert_entries_exact(case, pattern_name, tolerance):
    pencil, solver, inverses = case
    pattern = PATTERNS[pattern_name](pencil.stiffness)
    assert_allclose(solver.compute_entries(pattern), inverses[:, *pattern.tocoo().coords], atol=tolerance)


@cache
def get_lattice():
    pencil = make_pencil(nx.disjoint_union(nx.triangular_lattice_graph(24, 40), nx.path_graph(9)))
    return pencil, invert_densely(pencil)


@pytest.fixture(params=[4, 2, 0], ids="memory for {} factors".format)
def factored_case(request, monkeypatch):
    pencil, inverses = get_lattice()
    memory_limit = 8 * request.param * get_analysis(pencil).entry_count / 0.3
    monkeypatch.setattr(factored, "get_memory_limit", lambda: memory_limit + 100)
    return pencil, build_resolvents(pencil, SHIFTS), inverses


@pytest.fixture(scope="module")
def iterative_case():
    graphs = [nx.barabasi_albert_graph(1500, 3, seed=0), nx.path_graph(30), nx.empty_graph(2)]
    pencil = make_pencil(nx.disjoint_union_all(graphs))
    return pencil, iterative.IterativeResolvents(pencil, SHIFTS), invert_densely(pencil)


@pytest.mark.parametrize("row_count", [0, 5, 100])
def test_factored_grams(factored_case, row_count):
    pencil, solver, inverses = factored_case
    rows = make_rows(row_count, pencil)
    assert_allclose(solver.compute_grams(rows), [rows @ inverse @ rows.T for inverse in inverses], atol=1e-12)


def test_factored_products(factored_case):
    pencil, solver, inverses = factored_case
    total = np.tensordot(WEIGHTS, inverses, 1)
    left = make_rows(90, pencil)
    right = make_rows(41, pencil)
    assert_allclose(solver.compute_block(WEIGHTS, left, right), left @ total @ right.T, atol=1e-12)
    assert_allclose(solver.apply(WEIGHTS, right.T.toarray()), total @ right.T, atol=1e-12)


def test_threads_divide_the_terms_of_a_single_panel(factored_case, monkeypatch):
    pencil, solver, inverses = factored_case
    rhs = np.random.default_rng(0).normal(size=pencil.size)
    solver.apply(WEIGHTS, rhs)  # caches the tree as one part
    monkeypatch.setattr(solves, "_count_threads", lambda entry_count: 3)
    assert_allclose(solver.apply(WEIGHTS, rhs), np.tensordot(WEIGHTS, inverses, 1) @ rhs, atol=1e-12)


def test_far_field_is_dropped_only_below_rounding():
    pencil = make_pencil(nx.grid_2d_graph(300, 4))
    total = np.tensordot(WEIGHTS, invert_densely(pencil), 1)
    identity = sparse.eye_array(pencil.size, format="csr")
    actual = build_resolvents(pencil, SHIFTS).compute_block(WEIGHTS, identity, 1e-30 * identity[:70])
    assert_allclose(1e30 * actual, total[:, :70], rtol=1e-10, atol=1e-15)


@pytest.mark.parametrize("name", PATTERNS)
def test_factored_entries(factored_case, name):
    assert_entries_exact(factored_case, name, 1e-12)


def test_edge_entries_are_computed_lazily_on_a_large_domain(factored_case, monkeypatch):
    monkeypatch.setattr(factored, "_MAX_EAGER_EDGE_ENTRIES", 0)
    for name in ("diagonal", "edges", "diagonal"):
        assert_entries_exact(factored_case, name, 1e-12)


def test_iterative_products(iterative_case):
    pencil, solver, inverses = iterative_case
    total = np.tensordot(WEIGHTS, inverses, 1)
    many = make_rows(90, pencil)
    few = make_rows(21, pencil)
    for rows in (few, many[:5], many[:40], many, many, few):
        assert_allclose(
            solver.compute_grams(rows), [rows @ inverse @ rows.T for inverse in inverses], atol=1e-10
        )
    for left, right in [(many, few), (many[:7], few), (few, many), (many, 2 * few), (many, few[:0])]:
        assert_allclose(solver.compute_block(WEIGHTS, left, right), left @ total @ right.T, atol=1e-10)
    assert_allclose(solver.apply(WEIGHTS, pencil.mass), total @ pencil.mass, atol=1e-9)


def test_iterative_solve_in_batches(iterative_case, monkeypatch):
    pencil, solver, inverses = iterative_case
    monkeypatch.setattr(iterative, "_MAX_CACHE_SIZE", 8 * pencil.size)
    rows = make_rows(19, pencil)
    expected = rows @ np.tensordot(WEIGHTS, inverses, 1) @ rows.T
    assert_allclose(solver.compute_block(WEIGHTS, rows, rows), expected, atol=1e-10)


@pytest.mark.parametrize("name", ["few pairs", "empty"])
def test_few_iterative_entries_are_exact(iterative_case, name):
    assert_entries_exact(iterative_case, name, 1e-10)


def test_probed_entries_survive_cancellation(iterative_case):
    pencil = iterative_case[0]
    shifts = 1 + 0.01 * np.arange(4)
    third_difference = np.array([1, -3, 3, -1])  # the terms cancel to one part in a million
    expected = np.tensordot(third_difference, invert_densely(pencil, shifts), 1)
    actual = third_difference @ iterative.IterativeResolvents(pencil, shifts).compute_entries(
        pencil.stiffness
    )
    rows, columns = pencil.stiffness.tocoo().coords
    scales = np.sqrt(expected[rows, rows] * expected[columns, columns])
    errors = np.abs(actual - expected[rows, columns]) / scales
    assert np.quantile(errors, 0.95) < 0.05
    assert errors[rows >= 1500].max() < 1e-3


def test_probed_diagonal(iterative_case):
    pencil, solver, inverses = iterative_case
    assert_allclose(
        solver.compute_entries(sparse.eye_array(pencil.size)), np.einsum("jii->ji", inverses), rtol=0.01
    )


def test_fill_in_selects_the_method():
    scale_free = make_pencil(nx.barabasi_albert_graph(20_000, 4, seed=0))
    assert isinstance(build_resolvents(scale_free, SHIFTS), iterative.IterativeResolvents)
    for graph in (nx.balanced_tree(4, 7), nx.star_graph(6000), nx.grid_graph((18, 18, 18))):
        pencil = make_pencil(graph)
        assert get_analysis(pencil) is get_analysis(pencil) is not None
