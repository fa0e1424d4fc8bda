"""The sparse factor against dense numpy."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache, reduce

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from meshgp.linalg import threads
from meshgp.linalg.cholesky import Analysis, Block, BlockAnalysis, NotDefiniteError, schedule, solves
from meshgp.linalg.jit import compiled
from meshgp.linalg.linear_forms import compute_linear_form


def make_grid(*sides):
    paths = [sparse.diags_array([-1.0, 2.1, -1.0], offsets=[-1, 0, 1], shape=(side, side)) for side in sides]
    return sparse.csr_array(reduce(sparse.kronsum, paths))


def make_random_matrix(size, density):
    weights = sparse.random_array((size, size), density=density, rng=0)
    weights = weights + weights.T
    return sparse.csr_array(sparse.diags_array(weights.sum(axis=1) + 0.1) - weights)


MATRICES = {
    "scalar": lambda: sparse.csr_array([[2.0]]),
    "diagonal": lambda: sparse.diags_array(np.arange(1.0, 40), format="csr"),
    "path": lambda: make_grid(300),
    "surface": lambda: make_grid(31, 23),
    "volume": lambda: make_grid(9, 8, 10),
    "wide stencil": lambda: sparse.linalg.matrix_power(make_grid(24, 25) + sparse.eye_array(600), 5),
    "disconnected": lambda: sparse.block_diag(
        [make_grid(9, 9), sparse.eye_array(5), make_grid(40), make_grid(4, 5)], "csr"
    ),
    "forest": lambda: make_random_matrix(500, 0.001),
    "high fill-in": lambda: make_random_matrix(400, 0.02),
}


@cache
def get_case(name):
    """Return a matrix, its sparse factor and its dense inverse."""
    matrix = MATRICES[name]()
    return matrix, Analysis(matrix).factor(matrix), np.linalg.inv(matrix.toarray())


def assert_close(actual, expected):
    assert_allclose(actual, expected, rtol=0, atol=1e-11 * np.abs(expected).max(initial=0), strict=True)


@pytest.mark.parametrize("name", MATRICES)
class TestAgainstDense:
    def test_logdet(self, name):
        matrix, factor, _ = get_case(name)
        assert factor.logdet == pytest.approx(np.linalg.slogdet(matrix.toarray())[1], rel=1e-12)

    @pytest.mark.parametrize("column_shape", [(), (0,), (3,), (16,), (75,)])
    def test_dense_solve(self, name, column_shape):
        _, factor, inverse = get_case(name)
        rhs = np.random.default_rng(0).normal(size=(len(inverse), *column_shape))
        assert_close(factor.solve(rhs), inverse @ rhs)

    @pytest.mark.parametrize("row_counts", [(50, 70), (1, 1), (0, 4), (4, 0)])
    def test_sparse_solve(self, name, row_counts):
        _, factor, inverse = get_case(name)
        size = len(inverse)
        left, right = (
            sparse.random_array((count, size), density=min(1, 2 / size), rng=count).tocsr()
            for count in row_counts
        )
        assert_close(factor.solve_sparse(left, right), left @ inverse @ right.T)

    def test_selected_inverse(self, name):
        matrix, factor, inverse = get_case(name)
        for pattern in (matrix, sparse.tril(matrix, format="csr")):
            assert_close(factor.compute_inverse_entries(pattern), inverse[pattern.tocoo().coords])

    def test_sample_covariance(self, name):
        _, factor, inverse = get_case(name)
        root = factor.colour_noise(np.eye(len(inverse)))
        assert_close(root @ root.T, inverse)

    def test_minimum_degree_ordering(self, name, monkeypatch):
        matrix, _, inverse = get_case(name)
        monkeypatch.setitem(sys.modules, "pymetis", None)
        assert_close(Analysis(matrix).factor(matrix).solve(np.eye(len(inverse))), inverse)

    def test_subtrees_are_contiguous(self, name):
        tree = get_case(name)[1].analysis.solver.tree
        subtree_sizes = np.ones(len(tree.parents) + 1, int)  # the last entry collects the roots
        for node, parent in enumerate(tree.parents):
            subtree_sizes[parent] += subtree_sizes[node]
            assert tree.first_descendants[node] == node + 1 - subtree_sizes[node]
            assert parent < 0 or tree.first_descendants[parent] <= tree.first_descendants[node]


@pytest.mark.parametrize("cpu_count", [1, 2, 7])
def test_work_divided_among_threads(cpu_count, monkeypatch):
    for module in (schedule, solves, threads):
        monkeypatch.setattr(module, "get_cpu_count", lambda: cpu_count)
    monkeypatch.setattr(schedule, "_MIN_TASK_FLOPS", 0)
    monkeypatch.setattr(schedule, "_MIN_THREADED_BLAS_WIDTH", 50)
    monkeypatch.setattr(solves, "_MIN_ENTRIES_PER_THREAD", 1)
    matrix = sparse.block_diag([make_grid(12, 12, 12), sparse.eye_array(30), make_grid(40, 40)], "csr")
    factor = Analysis(matrix).factor(matrix)
    for column_count in (8, 70):
        rhs = np.random.default_rng(0).normal(size=(matrix.shape[0], column_count))
        assert_close(matrix @ factor.solve(rhs), rhs)
    rows = sparse.random_array((600, matrix.shape[0]), density=1e-3, rng=0).tocsr()
    assert_close(factor.solve_sparse(rows, rows), rows @ factor.solve(rows.T.toarray()))
    product_diagonal = np.add.reduceat(
        factor.compute_inverse_entries(matrix) * matrix.data, matrix.indptr[:-1]
    )
    assert_close(product_diagonal, np.ones(len(rhs)))


def test_minimum_degree_orders_hubs_last(monkeypatch):
    monkeypatch.setitem(sys.modules, "pymetis", None)
    matrix = sparse.lil_array(make_grid(20, 20))
    hubs = [7, 250]
    for hub in hubs:
        matrix[hub, :] = matrix[:, hub] = -1e-3
        matrix[hub, hub] = 5
    analysis = Analysis(matrix)
    assert sorted(analysis.order[-2:]) == hubs
    assert_close(analysis.factor(matrix).solve(np.eye(400)), np.linalg.inv(matrix.toarray()))


def test_explicit_zeros_widen_the_pattern():
    matrix = make_grid(12, 12)
    pattern = matrix @ matrix
    pattern.data[:] = 0
    actual = Analysis(pattern).factor(matrix).compute_inverse_entries(pattern)
    assert_close(actual, np.linalg.inv(matrix.toarray())[pattern.tocoo().coords])


@pytest.mark.parametrize("shift", [-1.0, np.nan, np.inf])
def test_indefinite_matrix_is_refused(shift):
    matrix = make_grid(9, 9)
    with pytest.raises(NotDefiniteError):
        Analysis(matrix).factor(matrix + shift * sparse.eye_array(81))


def test_mismatched_operands_are_refused():
    with pytest.raises(ValueError, match="outside"):
        Analysis(sparse.eye_array(9)).factor(make_grid(9))
    with pytest.raises(ValueError, match="5 unknowns"):
        get_case("path")[1].solve(np.ones(5))


def solve_grid():
    matrix = make_grid(30, 30)
    return Analysis(matrix).factor(matrix).solve(np.eye(900, 70))


def test_concurrent_solves_agree_exactly():
    with ThreadPoolExecutor(4) as pool:
        for future in [pool.submit(solve_grid) for _ in range(4)]:
            assert_array_equal(future.result(), solve_grid())


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_solve_after_fork():
    script = f"""
import multiprocessing, runpy, sys
import meshgp.linalg.resolvents
from meshgp.linalg import threads
assert "numba" not in sys.modules
threads.get_cpu_count = lambda: 2
solve_grid = runpy.run_path({__file__!r})["solve_grid"]
solve_grid()
child = multiprocessing.get_context("fork").Process(target=solve_grid, daemon=True)
child.start()
child.join(30)
assert child.exitcode == 0
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_compiles_without_a_writable_cache():
    namespace = {}
    exec("def double(x): return 2 * x", namespace)  # has no source file, and so no cache directory
    assert compiled(fastmath=True)(namespace["double"])(2) == 4


@pytest.mark.parametrize("pole_count", [0, 2])
@pytest.mark.parametrize("order", range(5))
@pytest.mark.parametrize("name", ["surface", "disconnected"])
def test_quasi_definite_blocks(name, order, pole_count):
    x = make_grid(11, 13) if name == "surface" else MATRICES[name]()
    size = x.shape[0]
    identity = sparse.eye_array(size, format="csr")
    x = x + identity
    residues = np.array([0.3, 1.0, 2.0])[: pole_count + 1]
    offsets = np.array([0.5, 4])[:pole_count]
    (linear, constant), signs = compute_linear_form(order, residues, offsets)
    blocks = [
        Block(row, column, weights[row, column], matrix)
        for weights, matrix in ((linear, x), (constant, identity))
        for row, column in np.argwhere(np.triu(weights))
    ]
    analysis = BlockAnalysis(Analysis(x), signs)
    factor = analysis.factor_sum(blocks)

    dense = np.kron(linear, x.toarray()) + np.kron(constant, np.eye(size))
    values, vectors = np.linalg.eigh(x.toarray())
    spectrum = (residues[0] + (residues[1:] / (values[:, None] + offsets)).sum(axis=1)) / values**order
    covariance = (vectors * spectrum) @ vectors.T
    first_block = sparse.eye_array(size, len(dense), format="csr")
    assert factor.logdet == pytest.approx(np.linalg.slogdet(dense)[1], rel=1e-11)
    assert_close(factor.solve(first_block.T.toarray())[:size], covariance)
    assert_close(factor.solve_sparse(first_block, first_block), covariance)
    assert_close(factor.compute_inverse_entries(analysis.embed_block(x)), covariance[x.tocoo().coords])
