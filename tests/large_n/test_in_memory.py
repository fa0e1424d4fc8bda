"""Many rows in memory, against the textbook likelihood."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize
from shapes import build_square_mesh

import meshgp as mg
from meshgp.solvers.projections import ProjectionCache
from meshgp.solvers.statistics import SufficientStatistics

RANK = 30


@pytest.fixture(scope="module")
def rows(mesh, columns):
    y = columns["y"] - columns["covariates"] @ [0.5, 2]
    return {"where": mesh.at(columns["vertex"]), "y": y, "noise_sd": columns["noise_sd"]}


@pytest.fixture
def accumulated_row_counts(monkeypatch):
    row_counts = []
    accumulate = SufficientStatistics.accumulate

    def record_and_accumulate(data):
        row_counts.append(data.row_count)
        return accumulate(data)

    monkeypatch.setattr(SufficientStatistics, "accumulate", record_and_accumulate)
    return row_counts


def test_the_optimum_is_that_of_the_textbook_likelihood(mesh, rows, accumulated_row_counts):
    post = mg.fit(**rows, kernel=mg.Matern(nu=1.5), trend="zero", method="reml", rank=RANK)
    assert accumulated_row_counts == [len(rows["y"])]
    basis = mesh.eigenbasis(post.components[0].conditional.prior.expansion.rank)
    y = rows["y"]
    modes = basis.vectors[rows["where"].vertices]
    mode_norms = mesh.vertex_measure @ basis.vectors**2

    def compute_loss(point):
        length, variance, extra_sd = np.exp(point)
        density = (3 / length**2 + basis.values) ** -2.5
        noise = rows["noise_sd"] ** 2 + extra_sd**2
        scaled = modes * np.sqrt(variance * density / (density @ mode_norms))
        inner = np.eye(len(density)) + scaled.T @ (scaled / noise[:, None])
        information_vector = scaled.T @ (y / noise)
        logdet = np.linalg.slogdet(inner)[1] + np.log(2 * np.pi * noise).sum()
        return (
            logdet + y @ (y / noise) - information_vector @ np.linalg.solve(inner, information_vector)
        ) / 2

    actual = np.log([post.kernel.lengthscale, post.kernel.variance, post.extra_noise_sd])
    assert post.log_likelihood == pytest.approx(-compute_loss(actual), abs=1e-6)
    assert (
        minimize(compute_loss, actual, method="Nelder-Mead", options={"maxfev": 40}).fun
        > compute_loss(actual) - 2e-3
    )


def test_the_search_does_not_stop_early_on_a_ridge(rows):
    """On an open surface, lengthscale and variance are only jointly identified at any row count."""
    sites = mg.Mesh(*build_square_mesh(12)).at(rows["where"].vertices)
    fits = [mg.fit(**rows | {"where": sites}, trend="linear", rank=100, seed=seed) for seed in range(4)]
    assert np.ptp([post.log_likelihood for post in fits]) < 0.01


def test_inaccurate_sufficient_statistics_are_discarded(rows, monkeypatch):
    expected = mg.fit(**rows, rank=RANK)
    accumulate = SufficientStatistics.accumulate
    monkeypatch.setattr(
        SufficientStatistics,
        "accumulate",
        lambda data: accumulate(replace(data, known_variance=data.known_variance * 1.1)),
    )
    assert mg.fit(**rows, rank=RANK).log_likelihood == pytest.approx(expected.log_likelihood, abs=1e-3)


def test_leave_one_out_and_update_agree(mesh, accumulated_row_counts):
    rng = np.random.default_rng(1)
    sites = mesh.locate(rng.random((60_000, 2)))
    y = np.sin(5 * sites.positions[:, :2]) + 0.1 * rng.normal(size=(60_000, 2))
    without_first = mg.fit(sites[1:], y[1:], rank=RANK)
    held_out = without_first.update(sites[:1], y[:1]).leave_one_out()
    expected = without_first.predict(sites[:1])
    assert accumulated_row_counts
    np.testing.assert_allclose(held_out.mean[-1], expected.mean[0], rtol=1e-8)
    np.testing.assert_allclose(held_out.sd[-1], expected.observed_sd[0], rtol=1e-8)
    np.testing.assert_allclose(
        without_first.predict(sites).sd[:5], without_first.predict(sites[:5]).sd, rtol=1e-8
    )


def test_no_rows_by_modes_array_is_allocated(mesh, rows):
    repeated_rows = np.tile(np.arange(len(rows["y"])), 4)
    mg.fit(**rows, rank=100)
    tracemalloc.start()
    mg.fit(**{name: column[repeated_rows] for name, column in rows.items()}, rank=100).leave_one_out()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(repeated_rows) * 100 / 2


def test_projections_are_exact_and_reuse_their_products(monkeypatch):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(200, 5))
    known_variance = np.append(0, rng.uniform(0, 1, 199))
    projections = ProjectionCache(features)
    products = []
    project = ProjectionCache._multiply
    monkeypatch.setattr(
        ProjectionCache, "_multiply", lambda *arguments: products.append(1) or project(*arguments)
    )
    for extra_variance in [1e-15, 1e-8, 10, *rng.uniform(0.5, 0.51, 40)]:
        weights = 1 / (known_variance + extra_variance)
        actual = projections.project(sparse.diags_array(weights, format="csr"))
        expected = features.T @ (weights[:, None] * features)
        np.testing.assert_allclose(actual, expected, atol=1e-11 * expected.max())
    assert len(products) < 12
