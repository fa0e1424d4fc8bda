"""Differences, averages and derivatives, as observations and as predictions, against dense brute force."""

import numpy as np
import pytest
from brute_force import compute_kriging, compute_prior_root
from shapes import build_square_mesh
from solver_cases import IN_MEMORY, SOLVER_CASES

import meshgp as mg
from meshgp import design
from meshgp.cli import main
from meshgp.plot.content import sample_markers

VERTICES, CELLS = build_square_mesh(9)
MESH = mg.Mesh(VERTICES[:, :2], CELLS)
KERNEL = mg.Matern(1.0, 0.4, 2.0)
NOISE_SD = 0.2


def build_points(count, rng):
    sites = MESH.locate(rng.uniform(0.02, 0.98, (count, 2)))
    return sites, sites.weights.toarray()


def build_differences(count, rng):
    first, first_matrix = build_points(count, rng)
    second, second_matrix = build_points(count, rng)
    return first - second, first_matrix - second_matrix


def build_averages(count, rng):
    masks = [np.linalg.norm(MESH.vertices - centre, axis=1) < 0.25 for centre in rng.random((count, 2))]
    triangle_counts = np.bincount(CELLS.ravel())  # all triangles have the same area
    weights = np.array(masks) * triangle_counts
    return MESH.average_regions(masks), weights / weights.sum(axis=1, keepdims=True)


def build_derivatives(count, rng):
    """The interpolant is linear within a triangle, so a finite difference is exact."""
    centres = MESH.vertices[CELLS[rng.integers(len(CELLS), size=count)]].mean(axis=1)
    angles = rng.uniform(0, 2 * np.pi, count)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    forward, backward = (MESH.locate(centres + step * directions).weights.toarray() for step in (0.01, -0.01))
    return MESH.locate(centres).differentiate(directions), (forward - backward) / 0.02


def build_joined(count, rng):
    builders = build_points, build_differences, build_averages, build_derivatives
    functionals, matrices = zip(*(build(count // 4, rng) for build in builders), strict=True)
    joined = functionals[0]
    for functional in functionals[1:]:
        joined = joined.join(functional)
    return joined, np.vstack(matrices)


def krige_matrices(observed, predicted, y, basis):
    root = MESH.everywhere().matrix @ compute_prior_root(MESH, KERNEL)
    observed_root = observed @ root
    new = predicted @ root
    return compute_kriging(
        observed_root @ observed_root.T,
        new @ observed_root.T,
        new @ new.T,
        observed @ basis,
        predicted @ basis,
        y,
        NOISE_SD**2,
    )


@pytest.mark.parametrize("case", IN_MEMORY, ids=str)
@pytest.mark.parametrize("build", [build_differences, build_averages, build_derivatives, build_joined])
def test_fit_and_predict_equal_brute_force(build, case):
    rng = np.random.default_rng(0)
    points, point_matrix = build_points(3, rng)
    functional, matrix = build(40, rng)
    new, new_matrix = build_joined(20, rng)
    y = rng.normal(size=43)
    basis = np.column_stack([np.ones(MESH.size), MESH.vertices])
    expected = krige_matrices(np.vstack([point_matrix, matrix]), new_matrix, y, basis)

    post = case.fit(points.join(functional), y, KERNEL, trend="linear", extra_noise_sd=NOISE_SD)
    prediction = post.predict(new)

    np.testing.assert_allclose(prediction.mean, expected.mean, atol=1e-8, rtol=0)
    np.testing.assert_allclose(prediction.sd, expected.sd, atol=1e-8, rtol=0)
    np.testing.assert_allclose(prediction.cov, expected.cov, atol=1e-8, rtol=0)
    np.testing.assert_allclose(post.beta, expected.beta, atol=1e-8, rtol=0)
    assert post.log_likelihood == pytest.approx(expected.reml, abs=1e-8)


@pytest.mark.parametrize("case", SOLVER_CASES, ids=str)
def test_vertex_trend_uses_the_functional_weights(case):
    rng = np.random.default_rng(1)
    observed, matrix = build_joined(240, rng)
    y = rng.normal(size=240)
    basis = np.column_stack([np.ones(MESH.size), rng.normal(size=MESH.size)])
    expected = krige_matrices(matrix, np.eye(MESH.size), y, basis)
    prediction = case.fit(observed, y, KERNEL, trend=basis, extra_noise_sd=NOISE_SD).predict()
    np.testing.assert_allclose([prediction.mean, prediction.sd], [expected.mean, expected.sd], atol=1e-8)


@pytest.fixture(scope="module")
def fit_and_truth():
    rng = np.random.default_rng(2)
    observed, matrix = build_joined(80, rng)
    truth = np.sin(3 * MESH.vertices[:, 0]) + MESH.vertices[:, 1] ** 2
    return mg.fit(observed, matrix @ truth + 0.02 * rng.normal(size=80)), truth


def test_parameters_are_estimated_from_functionals(fit_and_truth):
    post, truth = fit_and_truth
    assert np.sqrt(np.mean((post.predict().mean - truth) ** 2)) < 0.03
    assert 0.01 < post.extra_noise_sd < 0.04


def test_functionals_are_saved(fit_and_truth, tmp_path):
    post, _ = fit_and_truth
    post.save(tmp_path / "model")
    np.testing.assert_allclose(mg.load(tmp_path / "model").predict().sd, post.predict().sd, atol=1e-9)


def test_update_equals_a_fit_to_all_rows():
    rng = np.random.default_rng(3)
    first, _ = build_joined(20, rng)
    second, _ = build_joined(8, rng)
    y = rng.normal(size=28)
    updated = mg.fit(first, y[:20], KERNEL, extra_noise_sd=NOISE_SD).update(second, y[20:])
    expected = mg.fit(first.join(second), y, KERNEL, extra_noise_sd=NOISE_SD)
    np.testing.assert_allclose(updated.predict().mean, expected.predict().mean, atol=1e-8)


def test_leave_one_out_equals_a_fit_without_the_row():
    rng = np.random.default_rng(4)
    observed, _ = build_joined(20, rng)
    y = rng.normal(size=20)
    held_out = mg.fit(observed, y, KERNEL, extra_noise_sd=NOISE_SD).leave_one_out()
    for row in (2, 7, 12, 17):
        others = np.delete(np.arange(20), row)
        post = mg.fit(observed[others], y[others], KERNEL, extra_noise_sd=NOISE_SD)
        assert held_out.mean[row] == pytest.approx(post.predict(observed[row]).mean[0], abs=1e-8)


def test_validation_and_design_accept_functionals(fit_and_truth):
    post, _ = fit_and_truth
    assert post.validate(5).rmse < 0.2
    assert len(design.suggest(post, 3)) == 3


def test_differences_alone_cannot_determine_a_constant():
    differences, _ = build_differences(10, np.random.default_rng(5))
    with pytest.raises(mg.InputError, match="zero"):
        mg.fit(differences, np.arange(10.0))


def test_rows_must_match_to_be_subtracted():
    with pytest.raises(mg.InputError, match="2 and 3 rows"):
        MESH.at([0, 1]) - MESH.at([2, 3, 4])


def test_a_difference_has_no_derivatives(fit_and_truth):
    with pytest.raises(mg.InputError, match="no position"):
        fit_and_truth[0].gradient(MESH.at([0]) - MESH.at([5]))


def test_plots_mark_only_point_observations(fit_and_truth, tmp_path):
    post, _ = fit_and_truth
    np.testing.assert_array_equal(sample_markers(post).y, post.observations.y[:20])
    mg.plot.save(mg.plot.overview(post), tmp_path / "overview.png")
    mg.plot.report(post, tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size > 1000


def test_command_line_validates_a_model_of_functionals(fit_and_truth, tmp_path):
    fit_and_truth[0].save(tmp_path / "model.meshgp")
    assert main(["validate", str(tmp_path / "model.meshgp"), "-o", str(tmp_path / "scores.csv")]) == 0
    assert len((tmp_path / "scores.csv").read_text().splitlines()) == 81
