import numpy as np
import pandas as pd
import pytest
from reference_files import assert_close, fit_dice_model, parametrize_references
from shapes import build_square_mesh

import meshgp as mg
from meshgp.design import batch_expected_improvement, expected_improvement, suggest

X = np.random.default_rng(0).random((12, 2))
POST = mg.fit(X, np.sin(5 * X).sum(axis=1), mg.Matern(2.5, 0.4, 1.0), extra_noise_sd=0)


@parametrize_references("ei_*")
def test_improvement_matches_dolka(case):
    post = fit_dice_model(case["model"])
    for entry in case["ei"] + case["qei"]:
        arguments = entry.get("X") or [entry["x"]], entry["threshold"], entry["minimization"]
        function = batch_expected_improvement if "X" in entry else expected_improvement
        tolerance = 2e-3 if "X" in entry else 1e-5
        value, gradient = function(post, *arguments, trend_uncertainty=entry["type"] == "UK")
        assert_close(np.squeeze(value), entry["value"], tolerance)
        assert_close(gradient, np.atleast_2d(entry["gradient_numderiv"]), tolerance)


def test_batch_of_ten_matches_sampling():
    batch = np.random.default_rng(1).random((10, 2))
    value = batch_expected_improvement(POST, batch, 0.0)[0]
    assert value == batch_expected_improvement(POST, batch, 0.0)[0]
    assert value == pytest.approx(np.maximum(-POST.sample(200_000, batch).min(axis=1), 0).mean(), rel=1e-2)


def test_training_points_give_finite_results():
    results = [POST.predict(X).derivatives.sd, POST.sample(3, X), *expected_improvement(POST, X)]
    results += [*batch_expected_improvement(POST, X), *batch_expected_improvement(POST, X[[0, 0]])]
    assert all(np.isfinite(each).all() for each in results)


@pytest.mark.parametrize(("max_exact_size", "min_fraction"), [(2**23, 1 - 1e-9), (0, 0.7)])
def test_each_suggestion_is_the_greedy_one(max_exact_size, min_fraction, monkeypatch):
    monkeypatch.setattr("meshgp.design.variance._MAX_EXACT_SIZE", max_exact_size)
    mesh = mg.Mesh(*build_square_mesh(15))
    post = mg.fit(mesh.locate(X), X[:, 0], mg.Matern(1.5, 0.3, 1.0), noise_sd=0.1, extra_noise_sd=0)
    cov = post.predict().cov
    is_allowed = mesh.vertices[:, 0] < 0.8
    for vertex in suggest(post, 15, candidates=is_allowed).vertices:
        gains = is_allowed * (mesh.vertex_measure @ cov**2) / (cov.diagonal() + 0.01)
        assert gains[vertex] >= min_fraction * gains.max()
        cov = cov - np.outer(cov[vertex], cov[vertex]) / (cov[vertex, vertex] + 0.01)
        is_allowed[vertex] = False


@pytest.mark.parametrize("shortlist_factors", [(16,), (1, 2), ()], ids=["shortlist", "too short", "none"])
def test_each_improvement_is_the_best_given_the_earlier_ones(shortlist_factors, monkeypatch):
    monkeypatch.setattr("meshgp.design.shortlist._SHORTLIST_FACTORS", shortlist_factors)
    mesh = mg.Mesh(*build_square_mesh(15))
    post = mg.fit(mesh.locate(X), X[:, 0], mg.Matern(1.5, 0.3, 1.0), noise_sd=0.1, extra_noise_sd=0)
    sites = suggest(post, 8, "ei")
    is_allowed = np.ones(mesh.size)
    for row, vertex in enumerate(sites.vertices):
        assert vertex == np.argmax(is_allowed * expected_improvement(post, None)[0])
        post = post.update(sites[row], post.predict(sites[row]).mean)
        is_allowed[vertex] = 0


def test_improvement_skips_a_known_optimum():
    mesh = mg.Mesh(*build_square_mesh(12))
    y = np.sum((mesh.vertices - mesh.vertices[88]) ** 2, axis=1)
    observed = np.arange(0, 144, 2)
    post = mg.fit(mesh.at(observed), y[observed], extra_noise_sd=0)
    assert not np.isin(suggest(post, 4, "ei").vertices, observed).any()
    assert suggest(post, 1, "ei", candidates=[88]).vertices == 88


@pytest.mark.parametrize("form", [np.uint8, float, object, lambda mask: [255 * int(each) for each in mask]])
def test_zeros_and_ones_are_a_mask(form):
    mesh = mg.Mesh(*build_square_mesh(8))
    x = mesh.vertices[:, 0]
    params = np.linspace(1, 2, 8)[:, None]
    post = mg.fit(mesh.everywhere(), x, noise_sd=0.01)
    is_right = x > 0.5
    mask = is_right.astype(form) if isinstance(form, type) else form(is_right)
    assert post.average(mask).mean == pytest.approx(post.average(is_right).mean)
    assert is_right[suggest(post, 3, candidates=mask).vertices].all()
    mean = mg.emulate(params, params * x, mesh).average(mask).predict([[1.0]]).mean
    assert mean == pytest.approx(np.average(x, weights=mesh.vertex_measure * is_right), rel=1e-3)


@pytest.mark.parametrize(("region", "cause"), [(np.arange(98) % 2, "shape"), (np.arange(64) % 3, "tag")])
def test_other_arrays_of_flags_are_not_indices(region, cause):
    mesh = mg.Mesh(*build_square_mesh(8))
    with pytest.raises(mg.InputError, match=cause):
        mg.fit(mesh.everywhere(), mesh.vertices[:, 0], noise_sd=0.01).average(region)


def test_graph_suggestions():
    graph = mg.Graph(np.eye(30, k=1) + np.eye(30, k=-1))
    post = mg.fit(graph.at([0, 5, 9]), [1, 0, 2], mg.Matern(1.5, 4.0, 1.0), extra_noise_sd=0.1)
    assert suggest(post, 3, "ei").vertices[0] == expected_improvement(post, None)[0].argmax()
    assert suggest(post).vertices[0] > 15


def test_box_suggestions():
    box = [(0, 1), (0, 1)]
    random_points = np.random.default_rng(2).random((3000, 2))
    best = expected_improvement(POST, suggest(POST, 1, "ei", bounds=box))[0][0]
    assert best >= expected_improvement(POST, random_points)[0].max()
    assert batch_expected_improvement(POST, suggest(POST, 3, "ei", bounds=box))[0] > best
    suggested = suggest(POST, 8, bounds=box)
    mean_variances = [
        POST.update(each, np.zeros(8)).predict(random_points).variance.mean()
        for each in (suggested, random_points[:8])
    ]
    assert mean_variances[0] < 0.7 * mean_variances[1]
    with pytest.raises(mg.InputError, match="bounds"):
        suggest(POST, 2)


def test_emulator_suggests_runs_and_refuses_other_criteria():
    emulator = mg.emulate(X, np.sin(3 * X), warp=False)
    box = [(0.2, 0.8), (0, 1)]
    assert np.array_equal(suggest(emulator, 3, bounds=box, seed=1), emulator.suggest(3, box, seed=1))
    for options in ({"criterion": "ei"}, {"candidates": X}, {"noise_sd": 0.1}):
        with pytest.raises(mg.InputError, match="an emulator suggests"):
            suggest(emulator, **options)
    for function in (expected_improvement, batch_expected_improvement):
        with pytest.raises(mg.InputError, match="Emulator"):
            function(emulator, X)


def test_a_path_is_not_a_model():
    with pytest.raises(mg.InputError, match="result of fit"):
        suggest("model.meshgp")


def test_candidate_columns_are_matched_by_name():
    post = mg.fit(pd.DataFrame(X, columns=["a", "b"]), POST.observations.y, POST.kernel, extra_noise_sd=0)
    candidates = np.random.default_rng(3).random((20, 2))
    frame = pd.DataFrame({"b": candidates[:, 1], "a": candidates[:, 0]})
    assert np.array_equal(suggest(post, 3, candidates=frame), suggest(POST, 3, candidates=candidates))
