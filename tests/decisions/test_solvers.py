"""Gradients, samples, regions, updates and validation of every solver, against its dense covariance."""

from functools import cache

import numpy as np
import pytest
from reference_files import assert_close
from shapes import build_square_mesh

import meshgp as mg

MESH = mg.Mesh(*build_square_mesh(36))
KERNEL = mg.Matern(1.0, 0.3, 1.0)
CASES = {
    "dense": {},
    "low-rank": {"rank": 40},
    "replicated": {"solver": "replicated"},
    "sparse": {"solver": "sparse"},
    "sum": {"kernel": KERNEL + mg.Ambient(mg.RBF(0.5, 0.5))},
}
RNG = np.random.default_rng(0)
AT = RNG.choice(MESH.size, 60)
Y = np.sin(4 * MESH.vertices[AT, 0]) + 0.1 * RNG.standard_normal(60)
each_solver = pytest.mark.parametrize("name", CASES)


def fitted(name, rows=slice(None), y=Y):
    options = {"kernel": KERNEL, "trend": "linear", "noise_sd": 0.1, "extra_noise_sd": 0} | CASES[name]
    return mg.fit(MESH.at(AT[rows]), y[rows], **options)


@cache
def whole(name):
    post = fitted(name)
    return post, post.predict()


@each_solver
def test_gradient_is_the_stencil_of_the_field(name):
    post, field = whole(name)
    rows = np.stack([each[::37].toarray() for each in MESH.gradient().components], axis=1)
    assert_close(post.gradient().mean[::37], rows @ field.mean, 1e-7)
    assert_close(post.gradient().cov[::37], rows @ field.cov @ rows.mT, 1e-6)


@each_solver
def test_derivatives_match_finite_differences(name):
    post, step = whole(name)[0], np.array([1e-5, 0, 0])
    points = np.array([[0.31, 0.42, 0], [0.705, 0.21, 0]])
    here, ahead, behind = (post.predict(MESH.locate(points + k * step)) for k in (0, 1, -1))
    for what in ("mean", "variance", "sd"):
        slope = (getattr(ahead, what) - getattr(behind, what)) / 2e-5
        assert_close(getattr(here.derivatives, what)[:, 0], slope, 1e-2 if name == "sum" else 1e-4)


@each_solver
def test_samples_have_the_posterior_moments(name):
    post, field = whole(name)
    draws = post.sample(400, MESH.at(np.tile(np.arange(MESH.size), 2)))[:, : MESH.size]
    z = (draws - field.mean) / field.sd
    assert np.abs(z.mean(axis=0)).max() < 0.25
    assert z.std() == pytest.approx(1, abs=0.03)
    steps = field.variance[1:] + field.variance[:-1] - 2 * field.cov.diagonal(1)
    assert np.mean(np.diff(draws).var(axis=0) / steps) == pytest.approx(1, abs=0.04)


@each_solver
def test_update_equals_conditioning_afresh(name):
    before, field = fitted(name, slice(57)), whole(name)[1]
    assert before.predict().sd.all()
    after = before.update(MESH.at(AT[57:]), Y[57:], 0.1).predict()
    assert_close(after.mean, field.mean, 1e-7)
    assert_close(after.sd, field.sd, 1e-7)


@each_solver
def test_regions(name):
    (post, field), left = whole(name), MESH.vertices[:, 0] < 0.4
    weights = np.array([left, np.ones(MESH.size)]) * MESH.vertex_measure
    both = post.integral({"left": left, "all": None})
    assert_close(both.mean, weights @ field.mean, 1e-8)
    assert_close(both.cov, weights @ field.cov @ weights.T, 1e-6)
    assert post.average(np.flatnonzero(left)).sd == pytest.approx(both.sd[0] / weights[0].sum())


@each_solver
@pytest.mark.parametrize("largest_block", [0, 400])
def test_folds_equal_refits(name, largest_block, monkeypatch):
    monkeypatch.setattr("meshgp.solvers.Conditional.max_inverse_block_size", largest_block)
    y, labels = np.column_stack([Y, Y**2]), np.arange(60) % 4
    result = fitted(name, y=y).validate(labels)
    held = fitted(name, labels != 1, y).predict(MESH.at(AT[labels == 1]))
    assert_close(result.mean[labels == 1], held.mean, 1e-6)
    assert_close(result.sd[labels == 1], held.observed_sd, 1e-6)


@each_solver
def test_a_wild_value_is_the_only_suspect(name):
    result = fitted(name, y=Y + 30 * (np.arange(60) == 7)).validate()
    assert result.suspects.tolist() == [7]
    assert "row 7" in repr(result)


def test_scores():
    from scipy.stats import norm

    post = whole("dense")[0]
    result, (mean, sd), grid = post.validate(), post.leave_one_out(), np.linspace(-6, 6, 20001)[:, None]
    assert result.rmse == pytest.approx(np.sqrt(np.mean((Y - mean) ** 2)))
    assert result.log_score == pytest.approx(-norm.logpdf(Y, mean, sd).mean())
    assert result.crps == pytest.approx(12 * np.mean((norm.cdf(grid, mean, sd) - (grid > Y)) ** 2), rel=1e-2)
    assert post.validate(60).rmse == pytest.approx(result.rmse)


def test_prior_samples_have_the_kernel_variance():
    assert np.mean(mg.sample_prior(MESH, KERNEL, 300) ** 2) == pytest.approx(1, abs=0.1)
    with pytest.raises(mg.InputError, match="lengthscale"):
        mg.sample_prior(MESH, mg.Matern(1.5), 3)
