"""Every model type survives a round trip through `save` and through pickle."""

import pickle
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
from shapes import build_cube_mesh, build_sphere_mesh, build_square_mesh

import meshgp as mg

pytestmark = pytest.mark.filterwarnings("error::meshgp.Notice")
RNG = np.random.default_rng(0)
X = RNG.uniform(1, 3, (40, 2))
X_NEW = RNG.uniform(1, 3, (9, 2))
Y = np.sin(2 * X[:, 0]) + X[:, 1]
FIXED = {"kernel": mg.Matern(1.5, 0.4, 1.0), "extra_noise_sd": 0.1}


def fit_on_domain(domain, row_count=30, **options):
    vertices = np.random.default_rng(1).integers(domain.size, size=row_count)
    return mg.fit(domain.at(vertices), np.sin(vertices), **FIXED | options)


@cache
def get_large_mesh():
    return mg.Mesh(*build_square_mesh(30))


def fit_with_jitter():
    post = mg.fit(X[:35], Y[:35], mg.RBF(3.0, 1.0), extra_noise_sd=0)
    assert post.jitter
    return post


def fit_located_sites():
    points = np.column_stack([X / 3, np.full(40, 0.01)])
    return mg.fit(get_large_mesh().locate(points), Y, trend="linear", noise_sd=Y / 50, **FIXED)


def fit_labelled_graph():
    names = ["a", ("b", 1), 3, "é"]
    notes = np.array(["x", None, "y", "z"], dtype=object)
    graph = mg.Graph.from_edges(
        names[:3], names[1:], lengths=[1, 2, 3], labels=names, spacing=0.2, point_data={"note": notes}
    )
    return mg.fit(graph.along(names[:3], names[1:], 0.3).join(graph.at(["a"])), [1, 2, 3, 2], **FIXED)


MODELS = {
    "searched": lambda: mg.fit(X, Y, trend="quadratic"),
    "warped": lambda: mg.fit(X, Y, mg.Matern(2.5), warp=True, method="ml", extra_noise_sd=0),
    "sum": lambda: mg.fit(X, Y, mg.PowerExponential(1.5, [1, 2], 1.0) + mg.White(0.1), "zero", 0.1, 0),
    "product": lambda: mg.fit(X, Y, mg.Matern(1.5, [1, 2], 1.0, product=True), extra_noise_sd=0.1),
    "jitter": fit_with_jitter,
    "jitter, updated": lambda: fit_with_jitter().update(X[35:], Y[35:]),
    "exact repeats": lambda: mg.fit(
        X[[0, 1, 2, 1, 3]], Y[[0, 1, 2, 1, 3]], mg.RBF(1.0, 1.0), extra_noise_sd=0
    ),
    "replicated": lambda: mg.fit(np.tile(X, (10, 1)), np.tile(Y, 10) + np.sin(np.arange(400)), **FIXED),
    "fields": lambda: mg.fit(X, np.column_stack([Y, Y**2]), **FIXED),
    "one field": lambda: mg.fit(X, np.column_stack([Y, Y**2]), mg.RBF(1.0, 1.0), extra_noise_sd=1e-3).field(
        1
    ),
    "tail": fit_located_sites,
    "tail, updated": lambda: fit_located_sites().update(get_large_mesh().at([3, 500]), [1, 2], 0.1),
    "two spectra": lambda: fit_on_domain(
        get_large_mesh(), kernel=mg.Matern(0.5, 1.0, 1.0) + mg.Matern(2.5, 0.1, 1.0)
    ),
    "sparse": lambda: fit_on_domain(get_large_mesh(), solver="sparse"),
    "fast decay": lambda: fit_on_domain(get_large_mesh(), kernel=mg.RBF(0.1, 1.0)),
    "rank": lambda: fit_on_domain(mg.Mesh(*build_sphere_mesh(2)), rank=9),
    "ambient": lambda: fit_on_domain(
        mg.Mesh(*build_sphere_mesh(1)), kernel=mg.Ambient(mg.RBF(1.0, 1.0)) + FIXED["kernel"]
    ),
    "per-vertex trend": lambda: fit_on_domain(mg.Mesh(*build_sphere_mesh(1)), trend=build_sphere_mesh(1)[0]),
    "volume": lambda: fit_on_domain(mg.Mesh(*build_cube_mesh(5), boundary="zero")),
    "cloud": lambda: fit_on_domain(mg.PointCloud(build_sphere_mesh(2)[0])),
    "weights": lambda: fit_on_domain(mg.Graph(np.eye(9, k=1) + np.eye(9, k=-1))),
    "labels": fit_labelled_graph,
}


def get_prediction_inputs(post):
    return X_NEW if post.domain is None else None


def assert_models_equal(post, restored):
    before = post.predict(get_prediction_inputs(post))
    after = restored.predict(get_prediction_inputs(post))
    np.testing.assert_allclose([after.mean, after.sd], [before.mean, before.sd], rtol=0, atol=1e-10)
    np.testing.assert_allclose(restored.leave_one_out(), post.leave_one_out(), rtol=1e-8, atol=1e-10)
    assert restored.kernel == post.kernel
    assert restored.jitter == post.jitter
    assert repr(restored) == repr(post)


@pytest.mark.parametrize("name", MODELS)
def test_saved_and_pickled_models_predict_the_same(name, tmp_path):
    post = MODELS[name]()
    post.save(tmp_path / "model")
    assert_models_equal(post, mg.load(tmp_path / "model"))
    assert_models_equal(post, pickle.loads(pickle.dumps(post)))


def test_a_new_process_neither_searches_nor_solves_an_eigenproblem(tmp_path):
    post = mg.fit(get_large_mesh().at(np.arange(0, 900, 23)), Y, mg.Matern(1.5))
    post.save(tmp_path / "model")
    script = (
        "import sys, numpy as np, meshgp as mg, meshgp.domains.discretised as discretised\n"
        "discretised.compute_lowest_modes = None\n"
        "p = mg.load('model').predict()\n"
        "assert 'meshgp.fitting' not in sys.modules\n"
        "np.save('result', [p.mean, p.sd])"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    expected = [post.predict().mean, post.predict().sd]
    np.testing.assert_allclose(np.load(tmp_path / "result.npy"), expected, rtol=0, atol=1e-10)


def test_loaded_model_updates_with_sites_of_original_domain(tmp_path):
    post = fit_labelled_graph()
    post.save(tmp_path / "model")
    restored = mg.load(tmp_path / "model")
    sites = post.domain.along("a", ("b", 1), [0.2, 0.9])
    assert restored.domain.labels.tolist() == post.domain.labels.tolist()
    assert restored.domain.point_data["note"].tolist() == ["x", None, "y", "z"]
    assert_models_equal(post.update(sites, [0, 1]), restored.update(sites, [0, 1]))


def test_column_names_and_covariates_are_kept(tmp_path):
    post = mg.fit(pd.DataFrame(X, columns=["a", "b"]), Y, covariates=X[:, 0] ** 2, **FIXED)
    post.save(tmp_path / "model")
    swapped = pd.DataFrame(X_NEW[:, ::-1], columns=["b", "a"])
    mean = mg.load(tmp_path / "model").predict(swapped, covariates=X_NEW[:, 1]).mean
    np.testing.assert_allclose(mean, post.predict(X_NEW, covariates=X_NEW[:, 1]).mean, atol=1e-10)
