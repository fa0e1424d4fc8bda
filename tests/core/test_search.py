"""Data on which maximum likelihood reaches a local optimum or underestimates the uncertainty."""

import networkx as nx
import numpy as np
import pytest
from shapes import build_square_mesh

import meshgp as mg
from meshgp.fitting.optimiser import Evaluation, maximise
from meshgp.fitting.transform import ShiftedLogTransform


def compute_coverage(prediction, truth):
    lower, upper = prediction.interval()
    return np.mean((lower <= truth) & (truth <= upper))


def evaluate_smooth_field(points):
    return np.sin(4 * points[:, 0]) * np.cos(3 * points[:, 1])


@pytest.mark.parametrize(("amplitude", "noise"), [(1, 0.3), (0, 1)])
def test_noise_is_not_attributed_to_a_rough_field(amplitude, noise):
    graph = mg.Graph.from_networkx(nx.watts_strogatz_graph(300, 6, 0.05, seed=0))
    coverages = []
    for seed in range(7):
        truth = amplitude * mg.sample_prior(graph, mg.Matern(2.0, 3.0, 1.0), 1, seed=seed)[0]
        y = truth + noise * np.random.default_rng(seed + 99).normal(size=300)
        coverages.append(compute_coverage(mg.fit(graph.everywhere(), y).predict(), truth))
    assert min(coverages) > 0.25  # maximum likelihood alone gives 0
    assert np.mean(coverages) > 0.8


@pytest.mark.parametrize("seed", range(3))
def test_short_lengthscale_unresolved_by_subsets_is_found(seed):
    rng = np.random.default_rng(seed)
    x = rng.random(400)
    y = np.sin(300 * x) + 0.2 * rng.normal(size=400)
    assert mg.fit(x, y).log_likelihood > mg.fit(x, y, mg.Matern(lengthscale=0.006)).log_likelihood


@pytest.mark.parametrize("design", [0, 2])
def test_noise_free_optimum_is_found_for_every_seed(design):
    X = np.random.default_rng(design).random((30, 2))
    a = 15 * X[:, 0] - 5
    b = 15 * X[:, 1]
    branin = (b - 0.129 * a**2 + 1.59 * a - 6) ** 2 + 9.6 * np.cos(a)
    exact = mg.fit(X, branin, mg.RBF(), extra_noise_sd=0).log_likelihood
    assert min(mg.fit(X, branin, mg.RBF(), seed=seed).log_likelihood for seed in range(4)) > exact - 1


def test_outlying_input_does_not_determine_lengthscale():
    rng = np.random.default_rng(0)
    X = np.vstack([rng.random((60, 2)), [1e5, 1e5]])
    post = mg.fit(X, evaluate_smooth_field(X) + 0.1 * rng.normal(size=61))
    assert np.all(post.kernel.lengthscale < 2)


def test_duplicate_rows_do_not_change_noise_estimate():
    rng = np.random.default_rng(0)
    X = rng.random((80, 2))
    y = evaluate_smooth_field(X) + 0.2 * rng.normal(size=80)
    with pytest.warns(mg.Notice, match="rows 80, 81"):
        post = mg.fit(np.vstack([X, X[:8]]), np.append(y, y[:8]))
    assert post.extra_noise_sd == mg.fit(X, y).extra_noise_sd


@pytest.mark.parametrize("row_count", [5, 10])
def test_coverage_with_few_rows(row_count):
    new = np.random.default_rng(99).random((200, 2))
    designs = np.random.default_rng(0).random((12, row_count, 2))
    assert (
        np.mean(
            [
                compute_coverage(mg.fit(X, evaluate_smooth_field(X)).predict(new), evaluate_smooth_field(new))
                for X in designs
            ]
        )
        > 0.85
    )


def test_precise_data_on_a_smooth_field_do_not_fall_back_to_dense(monkeypatch):
    monkeypatch.setattr("meshgp.solvers.sparse.solver.BREAK_EVEN_ROW_COUNTS", (500, 500))
    monkeypatch.setattr("meshgp.solvers.sparse.solver.SEARCH_TOLERANCE", 1e-9)
    monkeypatch.setattr("meshgp.solvers.truncated._find_ranks", lambda *_, verify: [None])
    vertices, cells = build_square_mesh(32)
    truth = evaluate_smooth_field(vertices)
    y = truth + 0.002 * np.random.default_rng(0).normal(size=1024)
    post = mg.fit(mg.Mesh(vertices, cells).everywhere(), y)
    assert post.solver.name == "sparse"
    assert compute_coverage(post.predict(), truth) > 0.9


def test_leave_one_out_with_precise_repeats():
    rng = np.random.default_rng(0)
    X = np.tile(rng.random((30, 2)), (2, 1))[:50]
    noise = np.where(np.arange(50) % 3, 0.1, 1e-5)
    options = {"kernel": mg.Matern(1.5, 0.3, 1.0), "noise_sd": noise, "extra_noise_sd": 0}
    dense, merged = (
        mg.fit(X, evaluate_smooth_field(X), solver=name, **options).leave_one_out()
        for name in ("dense", "replicated")
    )
    np.testing.assert_allclose(merged, dense, rtol=1e-3, atol=1e-6)


def test_update_inconsistent_with_noise_free_model_is_rejected():
    X = np.random.default_rng(0).random((40, 2))
    with pytest.raises(mg.InputError, match="sd from what the model predicts"):
        mg.fit(X, evaluate_smooth_field(X)).update(X[:1], evaluate_smooth_field(X[:1]) + 0.1)


def test_update_defaults_to_typical_noise():
    X = np.random.default_rng(0).random((20, 2))
    post = mg.fit(X, evaluate_smooth_field(X), mg.RBF(0.3, 1.0), noise_sd=0.2, extra_noise_sd=0)
    assert post.update([[2.0, 2.0]], [1.0]).predict([[2.0, 2.0]]).sd == pytest.approx(0.2, rel=0.03)


def test_batch_points_are_distinct_when_optimum_is_a_corner():
    X = np.random.default_rng(0).random((30, 2))
    batch = mg.design.suggest(mg.fit(X, X[:, 1] - X[:, 0] ** 2), 3, "ei", bounds=[(0, 1)] * 2)
    assert len(np.unique(batch, axis=0)) == 3


def test_mesh_gradient_requires_covariates():
    vertices, cells = build_square_mesh(6)
    post = mg.fit(
        mg.Mesh(vertices, cells).everywhere(), evaluate_smooth_field(vertices), covariates=vertices[:, 0]
    )
    with pytest.raises(mg.InputError, match="covariates="):
        post.gradient()


def test_a_smooth_field_on_tiny_cells_does_not_stop_at_the_sparse_solvers_limit():
    vertices, cells = build_square_mesh(56)
    vertices[:, :2] = np.expm1(8 * vertices[:, :2]) / np.expm1(8)
    sites = mg.Mesh(vertices, cells).everywhere()
    truth = evaluate_smooth_field(vertices)
    y = np.random.default_rng(0).normal(truth, 0.05)
    post = mg.fit(sites, y)
    assert post.log_likelihood > mg.fit(sites, y, rank=256).log_likelihood - 3
    assert post.extra_noise_sd == pytest.approx(0.05, rel=0.05)


def test_optimiser_reports_remaining_gain_at_infeasible_boundary():
    def evaluate_objective(x):
        return Evaluation(-50 * (x[0] - 1) ** 2 if x[0] < 0 else -np.inf, -100 * (x - 1), np.array([[100.0]]))

    transform = ShiftedLogTransform(np.array([[-9.0], [9.0]]), np.ones(1), np.zeros(1))
    result = maximise(evaluate_objective, lambda _: transform, np.array([-0.5]), np.eye(1), 1e-3)
    assert result.remaining_gain == pytest.approx(50, rel=0.1)
