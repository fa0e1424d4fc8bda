"""scikit-learn and pandas, as their users expect them to work."""

import numpy as np
import pandas as pd
import pytest
from shapes import build_sphere_mesh
from sklearn.base import clone
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import meshgp as mg
from meshgp.sklearn import MeshGPRegressor

X, NEW_X = np.split(np.random.default_rng(0).random((36, 2)), [30])
Y = np.sin(4 * X[:, 0]) + X[:, 1]
FIXED_PARAMETERS = {"kernel": mg.Matern(1.5, 0.7, 2.0), "extra_noise_sd": 0.1}


def test_passes_the_estimator_checks():
    check_estimator(MeshGPRegressor(mg.Matern(2.5, 3.0)), on_skip=None)


@pytest.mark.parametrize("y", [Y, np.column_stack([Y, Y**2])], ids=["one target", "two targets"])
def test_predicts_as_the_regressor_of_scikit_learn(y):
    model = MeshGPRegressor(trend="zero", **FIXED_PARAMETERS).fit(X, y)
    reference = GaussianProcessRegressor(2.0 * kernels.Matern(0.7), alpha=0.01, optimizer=None).fit(X, y)
    for option in ("return_std", "return_cov"):
        results = [each.predict(NEW_X, **{option: True}) for each in (model, reference)]
        for actual, expected in zip(*results, strict=True):
            np.testing.assert_allclose(actual, expected, atol=1e-10, strict=True)
            assert actual.flags.writeable
    assert model.sample_y(NEW_X, 4).shape == reference.sample_y(NEW_X, 4).shape


def test_cross_validation_and_search_share_the_domain():
    mesh = mg.Mesh(*build_sphere_mesh(2))
    vertices = np.random.default_rng(0).permutation(162)[:60, None]
    y = mesh.vertices[vertices[:, 0], 2]
    model = MeshGPRegressor(domain=mesh, sites="vertices", **FIXED_PARAMETERS)
    assert cross_val_score(make_pipeline(model), vertices, y, cv=3).min() > 0.9
    search = GridSearchCV(model, {"extra_noise_sd": [0.01, 10.0]}, cv=2).fit(vertices, y)
    assert search.best_params_ == {"extra_noise_sd": 0.01}
    assert search.best_estimator_.posterior_.domain is mesh
    assert not hasattr(clone(search.best_estimator_), "posterior_")


def test_points_are_located_and_rows_have_their_own_noise():
    mesh = mg.Mesh(*build_sphere_mesh(2))
    noise = np.linspace(0.1, 0.5, 30)
    points = 1.02 * mesh.vertices[:30]
    model = MeshGPRegressor(domain=mesh, sites="points", **FIXED_PARAMETERS).fit(points, Y, noise_sd=noise)
    expected = mg.fit(mesh.at(np.arange(30)), Y, noise_sd=noise, **FIXED_PARAMETERS).predict().mean
    np.testing.assert_allclose(model.predict(mesh.vertices), expected, atol=1e-10)
    assert np.isfinite(cross_val_score(model, points, Y, cv=2, params={"noise_sd": noise})).all()


def test_node_labels_come_from_a_data_frame():
    graph = mg.Graph.from_edges(list("abc"), list("bcd"))
    table = pd.DataFrame({"node": list("dab")})
    model = MeshGPRegressor(domain=graph, sites="vertices", **FIXED_PARAMETERS).fit(table, [3, 0, 1])
    expected = mg.fit(graph.at(table.node), [3, 0, 1], **FIXED_PARAMETERS).predict(graph.at("c")).mean
    np.testing.assert_allclose(model.predict(pd.DataFrame({"node": ["c"]})), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"domain": mg.Graph(np.ones((3, 3)))}, "'vertices', 'points'"),
        ({"domain": mg.Graph(np.ones((3, 3))), "sites": "vertices"}, "one column"),
        ({"domain": "mesh.ply", "sites": "points"}, "must be a Mesh"),
        ({"sites": "points"}, "needs a domain"),
    ],
)
def test_the_meaning_of_x_is_never_guessed(options, message):
    with pytest.raises(mg.InputError, match=message):
        MeshGPRegressor(**options).fit(X, Y)


@pytest.mark.parametrize("convert", [np.ma.asarray, list], ids=["array", "list of rows"])
def test_masked_entries_are_refused(convert):
    masked_X = np.ma.masked_array(X)
    masked_X[7, 1] = np.ma.masked
    masked_y = np.ma.masked_array(Y[:, None], masked_X.mask[:, 1:])
    model = MeshGPRegressor(**FIXED_PARAMETERS).fit(X, Y)
    for call in (
        lambda: clone(model).fit(convert(masked_X), Y),
        lambda: clone(model).fit(X, convert(masked_y)),
        lambda: model.predict(convert(masked_X)),
        lambda: model.score(X, convert(masked_y)),
    ):
        with pytest.raises(ValueError, match="NaN"):
            call()


def test_point_columns_are_matched_by_name():
    mesh = mg.Mesh(*build_sphere_mesh(2))
    frame = pd.DataFrame(mesh.vertices[:30], columns=["x", "y", "z"])[["z", "x", "y"]]
    model = MeshGPRegressor(domain=mesh, sites="points", **FIXED_PARAMETERS).fit(frame, Y)
    np.testing.assert_array_equal(model.posterior_.observations.points.vertices, np.arange(30))


def test_fit_and_predict_take_pandas_objects():
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": Y, "sd": Y**2 / 9}, index=np.arange(30)[::-1] * 2)
    post = mg.fit(table[["a", "b"]].convert_dtypes(), table.y, noise_sd=table.sd, **FIXED_PARAMETERS)
    expected = mg.fit(X, Y, noise_sd=Y**2 / 9, **FIXED_PARAMETERS).predict(X).mean
    np.testing.assert_allclose(post.predict(table[["y", "b", "a"]]).mean, expected, atol=1e-12)
    with pytest.raises(mg.InputError, match="lacks the columns"):
        post.predict(table[["a", "y"]])


def test_a_series_is_one_input_and_missing_values_are_named():
    x = pd.Series(X[:, 0])
    y = pd.Series(Y, dtype="Float64")
    expected = mg.fit(X[:, :1], Y, **FIXED_PARAMETERS).predict(X[:, :1]).mean
    np.testing.assert_allclose(mg.fit(x, y, **FIXED_PARAMETERS).predict(x).mean, expected)
    with pytest.raises(mg.InputError, match="row 4"):
        mg.fit(x, y.mask(y.index == 4), **FIXED_PARAMETERS)
