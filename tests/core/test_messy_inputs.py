"""Common inputs that give a wrong mean or a wrong uncertainty unless they are detected and handled."""

import numpy as np
import pandas as pd
import pytest
from shapes import build_square_mesh

import meshgp as mg

pytestmark = pytest.mark.filterwarnings("error::meshgp.Notice")
RNG = np.random.default_rng(11)
POINTS = RNG.random((120, 2))
NEW_POINTS = RNG.random((200, 2))
DATES = np.datetime64("2024-01-01") + 3 * np.arange(25)


def evaluate_wave(points):
    return np.cos(4 * points[:, 0] + 1) * np.sin(3 * points[:, 1])


Y = RNG.normal(evaluate_wave(POINTS), 0.15)


@pytest.mark.parametrize("on_mesh", [False, True])
def test_unit_of_one_column_does_not_change_another(on_mesh):
    locate = mg.Mesh(*build_square_mesh(12)).locate if on_mesh else np.asarray
    where, new = (locate(np.pad(points, ((0, 0), (0, on_mesh)))) for points in (POINTS, NEW_POINTS))
    fields = np.column_stack([Y, np.random.default_rng(0).normal(evaluate_wave(1 - POINTS), 0.15)])
    expected = mg.fit(where, fields).predict(new)
    actual = mg.fit(where, fields * [1, 1e6]).predict(new)
    np.testing.assert_allclose(actual.mean / [1, 1e6], expected.mean, atol=1e-6)
    np.testing.assert_allclose(actual.sd / [1, 1e6], expected.sd, atol=1e-6)


def test_columns_in_different_units_are_fitted_separately_under_known_noise():
    expected = mg.fit(POINTS, Y, noise_sd=0.1).predict(NEW_POINTS)
    actual = mg.fit(POINTS, np.column_stack([Y, 1e6 * Y[::-1]]), noise_sd=0.1).predict(NEW_POINTS)
    np.testing.assert_allclose([actual.mean[:, 0], actual.sd[:, 0]], [expected.mean, expected.sd], atol=1e-4)


def test_rows_repeated_in_single_precision_count_once():
    with pytest.warns(mg.Notice, match="repeat"):
        post = mg.fit(np.vstack([POINTS, POINTS[:30].astype(np.float32)]), np.append(Y, Y[:30]))
    assert post.extra_noise_sd == pytest.approx(mg.fit(POINTS, Y).extra_noise_sd, rel=0.01)


def test_rows_repeated_in_a_stream_count_once():
    mesh = mg.Mesh(*build_square_mesh(12))
    y = np.random.default_rng(0).normal(evaluate_wave(mesh.vertices), 0.15)
    vertices = np.arange(0, mesh.size, 2)
    stream = mg.Stream(mesh, vertex=np.tile(vertices, 8000), y=np.tile(y[vertices], 8000))
    with pytest.warns(mg.Notice, match="repeat|copies"):
        post = mg.fit(stream)
    expected = mg.fit(mesh.at(vertices), y[vertices])
    np.testing.assert_allclose(post.predict().sd, expected.predict().sd, rtol=0.05)


def test_tiny_unobserved_component_has_the_sd_of_the_field():
    vertices, cells = build_square_mesh(12)
    component_vertices = [[3, 0, 0], [3.002, 0, 0], [3, 0.002, 0]]
    mesh = mg.Mesh(np.vstack([vertices, component_vertices]), np.vstack([cells, [[144, 145, 146]]]))
    post = mg.fit(mesh.locate(np.pad(POINTS, ((0, 0), (0, 1)))), Y, mg.Matern(1.5, 0.4, 1.0), "zero")
    np.testing.assert_allclose(post.predict().sd[144:], 1, rtol=0.05)


def test_sd_between_the_nodes_of_a_large_graph_is_that_of_a_brownian_bridge():
    """Given its ends, a Matern 1/2 has the variance tanh(length / (2 lengthscale)) at an edge's midpoint."""
    nodes = np.arange(30_000)
    ring = mg.Graph.from_edges(nodes, np.roll(nodes, 1), lengths=np.ones(len(nodes)))
    post = mg.fit(ring.everywhere(), np.sin(nodes), mg.Matern(0.5, 8.0, 1.0), extra_noise_sd=1e-3)
    prediction = post.predict(ring.along_edges(np.arange(5), 0.5))
    np.testing.assert_allclose(prediction.variance, np.tanh(1 / 16), rtol=0.03)


def test_constant_y_is_reported():
    with pytest.warns(mg.Notice, match="trend"):
        mg.fit(POINTS[:15], np.full(15, 2.5))


@pytest.mark.parametrize(("rank", "is_sufficient"), [(16, False), (300, True)])
def test_only_an_insufficient_rank_is_reported(rank, is_sufficient, recwarn):
    mesh = mg.Mesh(*build_square_mesh(22))
    y = np.random.default_rng(0).normal(evaluate_wave(3 * mesh.vertices), 0.05)
    mg.fit(mesh.everywhere(), y, noise_sd=0.05, rank=rank)
    assert any("rank" in str(record.message) for record in recwarn) != is_sufficient


def test_rank_is_not_reported_for_residuals_of_rounding():
    mesh = mg.Mesh(*build_square_mesh(12))
    post = mg.fit(mesh.everywhere(), mesh.vertices[:, 0], mg.Matern(1.5, 0.3, 1.0), "linear", 0.1, 0, rank=20)
    np.testing.assert_allclose(post.predict().mean, mesh.vertices[:, 0], atol=1e-9)


@pytest.mark.parametrize("unit", ["h", "ns"])
def test_dates_in_another_unit_give_the_same_prediction(unit):
    post = mg.fit(DATES[:, None], np.sin(np.arange(25) / 3))
    np.testing.assert_allclose(
        post.predict(DATES[:, None].astype(f"datetime64[{unit}]")).mean, post.predict(DATES[:, None]).mean
    )


def test_missing_date_is_rejected_with_its_row():
    dates = np.where(np.arange(25) == 7, np.datetime64("NaT", "D"), DATES)
    with pytest.raises(mg.InputError, match="row 7"):
        mg.fit(dates[:, None], Y[:25])


def test_categorical_covariate_equals_its_indicators_after_saving(tmp_path):
    soils = pd.DataFrame({"soil": np.resize(["clay", "loam", "sand"], 120)})
    indicators = np.column_stack([soils["soil"] == "loam", soils["soil"] == "sand"]).astype(float)
    y = Y + indicators @ [1, -2]
    mg.fit(POINTS, y, covariates=soils).save(tmp_path / "model")
    post = mg.load(tmp_path / "model")
    expected = mg.fit(POINTS, y, covariates=indicators).predict(POINTS[2:3], covariates=indicators[2:3])
    np.testing.assert_allclose(post.predict(POINTS[2:3], covariates=soils[2:3]).mean, expected.mean)
    with pytest.raises(mg.InputError, match="clay"):
        post.predict(POINTS[:1], covariates=pd.DataFrame({"soil": ["peat"]}))


def test_longitude_and_latitude_are_rejected_as_planar_inputs():
    with pytest.raises(mg.InputError, match="longitude"):
        mg.fit(pd.DataFrame(POINTS, columns=["lon", "lat"]), Y)
