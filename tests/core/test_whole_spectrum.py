"""The default, untruncated model against dense `eigh` of the whole Laplacian."""

from functools import cache

import networkx as nx
import numpy as np
import pytest
from brute_force import compute_spectrum, krige_sites, sample_observations
from shapes import build_cube_mesh, build_sphere_mesh, build_square_mesh

import meshgp as mg


def build_graded_mesh():
    vertices, cells = build_square_mesh(45)
    return mg.Mesh(np.expm1(2.5 * vertices), cells, boundary="reflecting")


BUILDERS = {
    "sphere": lambda: mg.Mesh(*build_sphere_mesh(4)),
    "graded square": build_graded_mesh,
    "open square": lambda: mg.Mesh(*build_square_mesh(26)),
    "zero boundary": lambda: mg.Mesh(*build_square_mesh(40), boundary="zero"),
    "volume": lambda: mg.Mesh(*build_cube_mesh(11), boundary="reflecting"),
    "disconnected graph": lambda: mg.Graph.from_networkx(nx.random_geometric_graph(1500, 0.035, seed=1)),
    "hubs": lambda: mg.Graph.from_networkx(nx.barabasi_albert_graph(1500, 2, seed=1)),
}


@cache
def get_domain(name):
    return BUILDERS[name]()


def compute_lengthscales(domain):
    values = compute_spectrum(domain)[0]
    values = values[values > 1e-9 * np.median(values)]
    return {"long": 3 / np.sqrt(values[0]), "short": 2 / np.sqrt(values[300])}


def fit_and_check(domain, kernel, row_count=300, noise=0.02, **options):
    rng = np.random.default_rng(0)
    active_sites = domain.at(np.flatnonzero(np.diff(domain.readout.indptr)))
    sites = active_sites[rng.choice(len(active_sites), row_count, replace=False)]
    y = sample_observations(sites, kernel, noise, rng)
    post = mg.fit(sites, y, kernel, extra_noise_sd=noise, **options)
    expected = krige_sites(sites, y, kernel, noise**2, active_sites)
    actual = post.predict(active_sites)
    assert np.quantile(np.abs(actual.sd / expected.sd - 1), 0.95) < 0.03
    assert np.quantile(np.abs(actual.mean - expected.mean) / expected.sd, 0.95) < 0.05
    assert actual.sd.min() > 0.5 * expected.sd.min()
    assert post.log_likelihood == pytest.approx(expected.reml, abs=0.002 * row_count)
    return post


@pytest.mark.parametrize("solver", ["dense", "sparse"])
@pytest.mark.parametrize(
    ("nu", "length"), [(0.5, "long"), (0.8, "short"), (1.5, "long"), (2.5, "short"), (2.5, "long")]
)
@pytest.mark.parametrize("name", BUILDERS)
def test_matern(name, nu, length, solver):
    domain = get_domain(name)
    fit_and_check(domain, mg.Matern(nu, compute_lengthscales(domain)[length], 1.0), solver=solver)


@pytest.mark.parametrize("length", ["short", "long"])
@pytest.mark.parametrize(
    "build_kernel", [mg.RBF, lambda *scales: mg.Matern(6.0, *scales)], ids=["rbf", "nu=6"]
)
def test_fast_decaying_spectra(build_kernel, length, monkeypatch):
    monkeypatch.setattr("meshgp.priors.expansion.MAX_FULL_SPECTRUM_SIZES", (1200, 0))
    domain = build_graded_mesh()
    post = fit_and_check(domain, build_kernel(compute_lengthscales(get_domain("graded square"))[length], 1.0))
    assert post.components[0].conditional.prior.expansion.tail.has_fast_decay


@pytest.mark.parametrize("mode_index", [30, 300])
def test_precise_data_give_an_rbf_more_modes(mode_index, monkeypatch):
    monkeypatch.setattr("meshgp.priors.expansion.MAX_FULL_SPECTRUM_SIZES", (1200, 0))
    kernel = mg.RBF(2 / np.sqrt(compute_spectrum(get_domain("graded square"))[0][mode_index]), 1.0)
    post = fit_and_check(build_graded_mesh(), kernel, row_count=600, noise=1e-4)
    assert post.components[0].conditional.prior.expansion.rank > 300


@pytest.mark.parametrize(
    ("solver", "rank"), [("dense", None), ("sparse", None), ("low-rank", 49), ("replicated", None)]
)
def test_sites_inside_cells_covariance_and_leave_one_out(solver, rank):
    mesh = get_domain("sphere")
    rng = np.random.default_rng(1)
    kernel = mg.Matern(1.5, 0.4, 2.0)
    points = rng.normal(size=(100, 3))
    located = mesh.locate(points / np.linalg.norm(points, axis=1)[:, None])
    sites = located[rng.integers(70, size=120)]
    new = located[65:]
    noise = rng.uniform(0.05, 0.3, 120)
    y = sample_observations(sites, kernel, noise, rng)
    post = mg.fit(sites, y, kernel, noise_sd=noise, extra_noise_sd=0.1, rank=rank, solver=solver)
    noise = noise**2 + 0.01
    tolerance = 1e-9 if rank else 1e-2 if solver == "sparse" else 1e-3
    expected = krige_sites(sites, y, kernel, noise, new, rank, full=True)
    held_out = post.leave_one_out()
    np.testing.assert_allclose(post.predict(new).cov, expected.cov, atol=tolerance * expected.cov.max())
    np.testing.assert_allclose(post.predict(new).mean, expected.mean, atol=tolerance)
    np.testing.assert_allclose(post.beta, expected.beta, atol=tolerance)
    assert post.log_likelihood == pytest.approx(expected.reml, abs=30 * tolerance)
    for row in (0, 57):
        is_retained = np.arange(120) != row
        without_row = krige_sites(
            sites[is_retained], y[is_retained], kernel, noise[is_retained], sites[row], rank
        )
        assert held_out.mean[row] == pytest.approx(without_row.mean[0], abs=tolerance)
        assert held_out.sd[row] == pytest.approx(np.sqrt(without_row.sd[0] ** 2 + noise[row]), rel=tolerance)


def test_results_are_continuous_at_switch_to_sparse_solver(monkeypatch):
    mesh = get_domain("sphere")
    rng = np.random.default_rng(2)
    sites = mesh.at(rng.choice(mesh.size, 800, replace=False))
    y = sample_observations(sites, mg.Matern(1.3, 0.5, 1.0), 0.1, rng)
    dense = mg.fit(sites, y)
    monkeypatch.setattr("meshgp.solvers.sparse.solver.BREAK_EVEN_ROW_COUNTS", (500, 500))
    sparse = mg.fit(sites, y)
    assert (dense.solver.name, sparse.solver.name) == ("dense", "sparse")
    assert dense.kernel.nu == pytest.approx(1.3, abs=0.35)
    assert sparse.log_likelihood == pytest.approx(dense.log_likelihood, abs=0.5)
    np.testing.assert_allclose(sparse.predict().sd, dense.predict().sd, rtol=0.03)
    assert np.quantile(np.abs(sparse.predict().mean - dense.predict().mean) / dense.predict().sd, 0.95) < 0.05


def test_many_observations_of_a_smooth_field_get_enough_modes(monkeypatch):
    monkeypatch.setattr("meshgp.priors.expansion.MAX_FULL_SPECTRUM_SIZES", (1200, 0))
    monkeypatch.setattr("meshgp.solvers.sparse.solver.BREAK_EVEN_ROW_COUNTS", (500, 500))
    assert fit_and_check(build_graded_mesh(), mg.RBF(2.0, 1.0), row_count=900).solver.name == "low-rank"


def test_a_graph_that_is_not_factored(monkeypatch):
    monkeypatch.setattr("meshgp.linalg.cholesky.fill._analyse_if_affordable", lambda *pencil: None)
    graph = BUILDERS["hubs"]()
    post = fit_and_check(graph, mg.Matern(1.5, compute_lengthscales(get_domain("hubs"))["long"], 1.0))
    assert post.components[0].conditional.prior.has_estimated_entries


def test_summary_reports_truncated_variance():
    mesh = get_domain("sphere")
    kernel = mg.Matern(1.0, 0.3, 1.0)
    post = mg.fit(mesh.at([0, 5, 9]), [1.0, 2.0, 0.0], kernel, extra_noise_sd=0.1, rank=25)
    density = (2 / 0.3**2 + compute_spectrum(mesh)[0]) ** -2.0
    assert post.variance_cut == pytest.approx(density[25:].sum() / density.sum(), rel=1e-3)
    assert f"25 modes, which cut {100 * post.variance_cut:.3g}%" in str(post)


def test_approximate_modes_are_used_only_where_noise_exceeds_their_error(monkeypatch):
    vertices, cells = build_square_mesh(70)
    rng = np.random.default_rng(0)
    kernel = mg.Matern(2.5, 0.5, 1.0)
    rows = rng.choice(len(vertices), 300, replace=False)
    y = np.sin(4 * vertices[rows, 0]) + 0.03 * rng.normal(size=300)

    def fit(noise):
        return mg.fit(mg.Mesh(vertices, cells, "reflecting").at(rows), y, kernel, extra_noise_sd=noise)

    expected = fit(0.03).predict()
    monkeypatch.setattr("meshgp.priors.expansion.MIN_APPROXIMATE_SIZE", 1000)
    approximate = fit(0.03)
    assert approximate.components[0].conditional.prior.expansion.modes.errors.max() > 1e-6
    assert np.abs((approximate.predict().mean - expected.mean) / expected.sd).max() < 0.05
    np.testing.assert_allclose(approximate.predict().sd, expected.sd, rtol=0.005)
    assert fit(1e-3).components[0].conditional.prior.expansion.modes.tol is None
