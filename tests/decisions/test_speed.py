import numpy as np
import pytest
from shapes import build_cube_mesh, build_square_mesh
from shared_data import require_shared_file

import meshgp as mg

LEVELS = [0.05, 0.5, 0.95]


@pytest.mark.parametrize(("inputs", "strength"), [(1, 0), (2, 1), (3, 100), (6, 1)])
def test_summaries_match_sampling(inputs, strength):
    rng, units = np.random.default_rng(0), np.geomspace(1, 30, inputs)
    X, kernel = rng.random((15, inputs)), mg.Matern(2.5, 0.5 * units, 1.0)
    post = mg.fit(X * units, strength * X.sum(axis=1) + 0.1 * X[:, 0], kernel, extra_noise_sd=0.05)
    g = post.gradient(X[:3] * units)
    quantiles = g.magnitude_quantiles(LEVELS)
    assert g.probability_slower(g.speed_quantiles([0.3])[0]) == pytest.approx([0.3] * 3, abs=1e-3)
    assert g.could_be_zero().tolist() == [strength == 0] * 3 or strength == 1
    for i in range(3):
        draws = rng.multivariate_normal(g.mean[i], g.cov[i], 100_000)
        lengths = np.linalg.norm(draws, axis=1)
        assert (lengths[:, None] < quantiles[:, i]).mean(axis=0) == pytest.approx(LEVELS, abs=0.006)
        assert 1 - np.mean(draws @ g.direction[i] / lengths) == pytest.approx(
            1 - np.cos(g.direction_sd[i]), rel=0.03
        )


def plane_wave_speeds(vertices, cells, noise, direction=(0.6, 0.8, 0)):
    """Quantiles in each cell, as a share of the true speed, from readings at half of the vertices."""
    rng, mesh = np.random.default_rng(0), mg.Mesh(vertices, cells)
    sites = mesh.at(rng.choice(mesh.size, mesh.size // 2, replace=False))
    gradient = mg.fit(sites, rng.normal(sites.positions @ direction / 2, noise), noise_sd=noise).gradient()
    assert not gradient.could_be_zero().any()
    return gradient.speed_quantiles(LEVELS) / 2


@pytest.mark.parametrize("direction", [(1, 0, 0), (0.6, 0.8, 0), (0.6, -0.8, 0)])
@pytest.mark.parametrize(("side", "noise", "limit"), [(20, 1e-4, 0.005), (33, 1e-3, 0.02)])
def test_plane_wave_has_its_speed_in_every_cell(side, noise, limit, direction):
    assert np.abs(plane_wave_speeds(*build_square_mesh(side), noise, direction)[1] - 1).max() < limit


def test_plane_wave_has_its_speed_in_a_volume():
    assert np.abs(plane_wave_speeds(*build_cube_mesh(7), 1e-4)[1] - 1).max() < 0.04


@pytest.mark.parametrize("sides", [(12, 12, 1), (12, 2, 2)], ids=["slab", "rod"])
def test_plane_wave_in_a_thin_volume(sides):
    vertices, cells = build_cube_mesh(13)
    used, kept = np.unique(
        cells[(12 * vertices[cells].mean(axis=1) < sides).all(axis=1)], return_inverse=True
    )
    assert np.abs(plane_wave_speeds(vertices[used], kept, 1e-4)[1] - 1).max() < 0.05


@pytest.mark.parametrize(("inner", "outer"), [(0, 0.48), (0.2, 1)])
def test_plane_wave_at_a_jagged_edge(inner, outer):
    vertices, cells = build_square_mesh(23)
    radii = np.linalg.norm(vertices[cells].mean(axis=1)[:, :2] - 0.5, axis=1)
    used, kept = np.unique(cells[(inner < radii) & (radii < outer)], return_inverse=True)
    low, middle, high = plane_wave_speeds(vertices[used], kept, 1e-4)
    assert np.quantile(np.abs(middle - 1), 0.99) < 0.1
    assert np.mean((low < 1) & (high > 1)) > 0.85


def test_unused_vertices_are_nan():
    vertices, cells = build_square_mesh(6)
    with pytest.warns(mg.Notice):
        mesh = mg.Mesh(np.vstack([vertices, [2, 2, 2]]), cells)
    post = mg.fit(mesh.at([0, 9, 30]), [0, 1, 2], mg.Matern(1.5, 0.5, 1.0), extra_noise_sd=0.1)
    g = post.gradient(mesh.everywhere())
    for values in (g.mean[:, 0], g.direction_sd, g.speed_quantiles([0.5])[0], g.probability_slower(1)):
        assert np.flatnonzero(np.isnan(values)).tolist() == [36]
    assert sorted(mg.design.suggest(post, 36).vertices) == list(range(36))


def test_atrium_gradient_and_suggestions():
    data = np.load(require_shared_file("la_fibernet/LA_model.npz"))
    mesh, truth = mg.Mesh(data["vertices"], data["faces"]), data["activation_times"].astype(float)

    def observed(n):
        rng = np.random.default_rng(0)
        at = rng.choice(mesh.size, n, replace=False)
        return at, truth[at] + rng.normal(0, 1, n)

    def fitted(at, y):
        return mg.fit(mesh.at(at), y, noise_sd=1)

    low, middle, high = fitted(*observed(1000)).gradient().magnitude_quantiles(LEVELS)
    true = np.linalg.norm([each @ truth for each in mesh.gradient().components], axis=0)
    assert np.median(np.abs(middle / true - 1)) <= 0.085
    assert 0.85 <= np.mean((low <= true) & (true <= high)) <= 0.98
    at, y = observed(50)
    more = mg.design.suggest(fitted(at, y), 200).vertices
    guided = fitted(np.append(at, more), np.append(y, np.random.default_rng(1).normal(truth[more])))
    errors = [np.linalg.norm(post.predict().mean - truth) for post in (guided, fitted(*observed(250)))]
    assert errors[0] <= 0.88 * errors[1]
