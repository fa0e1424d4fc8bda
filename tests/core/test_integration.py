"""Integration over the parameters, against quadrature, closed forms and the mixture's own draws."""

import numpy as np
import pytest
from brute_force import compute_kriging
from scipy import stats
from scipy.spatial.distance import cdist
from shapes import build_sphere_mesh

import meshgp as mg

X = np.random.default_rng(0).random((16, 1))
Y = np.random.default_rng(1).normal(np.sin(7 * X[:, 0]), 0.2)
NEW = np.linspace(0, 1, 9)[:, None]
SPHERE = mg.Mesh(*build_sphere_mesh(2))


def krige_rbf(lengthscale, noise_ratio):
    """With unit variance. Return the result, and the residuals' squared norm."""

    def correlate(a, b):
        return np.exp(-cdist(a, b, "sqeuclidean") / (2 * lengthscale**2))

    arguments = correlate(X, X), correlate(NEW, X), np.ones(9), np.ones((16, 1)), np.ones((9, 1))
    result = compute_kriging(*arguments, Y, noise_ratio)
    return result, 2 * (compute_kriging(*arguments, 0 * Y, noise_ratio).reml - result.reml)


def test_moments_and_intervals_are_close_to_quadrature_on_a_grid():
    rows = []
    for log_lengthscale in np.linspace(-5, 2, 45):
        for log_ratio in np.linspace(-10, 4, 45):
            result, squared_norm = krige_rbf(np.exp(log_lengthscale), np.exp(log_ratio))
            log_weight = result.reml + squared_norm / 2 - 15 / 2 * np.log(squared_norm)
            log_weight += stats.t.logpdf(log_lengthscale, 2, np.log(np.ptp(X) / 4), 1)
            log_weight += stats.t.logpdf(log_ratio, 4, np.log(0.15**2), 2)
            rows.append((np.exp(log_weight), result.mean, result.sd**2 * squared_norm / 13, log_lengthscale))
    weights, means, variances, log_lengthscales = map(np.array, zip(*rows, strict=True))
    weights /= weights.sum()
    mean = weights @ means
    sd = np.sqrt(weights @ (variances + (means - mean) ** 2))
    quantiles = np.quantile(log_lengthscales, [0.05, 0.95], weights=weights, method="inverted_cdf")

    post = mg.fit(X, Y, mg.RBF())

    np.testing.assert_allclose((post.predict(NEW).mean - mean) / sd, 0, atol=0.15)
    np.testing.assert_allclose(post.predict(NEW).sd, sd, rtol=0.15)
    interval = post.compute_parameter_intervals(0.9)["lengthscale"]
    np.testing.assert_allclose(np.log(interval).ravel(), quantiles, atol=0.25)


def test_a_free_scale_alone_gives_the_student_variance():
    options = {"kernel": mg.Matern(1.5, 0.2), "extra_noise_sd": 0}
    plug_in = mg.fit(X, Y, method="reml", **options)
    post = mg.fit(X, Y, **options)
    assert post.kernel == plug_in.kernel
    np.testing.assert_allclose(post.predict(NEW).variance, plug_in.predict(NEW).variance * 15 / 13)
    expected = 15 * post.kernel.variance / stats.chi2.ppf([0.95, 0.05], 15)
    np.testing.assert_allclose(post.compute_parameter_intervals(0.9)["variance"], expected, rtol=0.15)


@pytest.fixture(scope="module")
def mixture():
    rng = np.random.default_rng(2)
    sites = SPHERE.at(rng.choice(SPHERE.size, 14, replace=False))
    post = mg.fit(sites, rng.normal(np.sin(3 * sites.positions[:, 0]), 0.1))
    assert len(post.components) >= 7
    return post


def test_moments_are_those_of_the_components_fitted_one_by_one(mixture):
    data = mixture.observations
    weights = np.array([component.weights[0] for component in mixture.components])
    fits = [
        mg.fit(data.points, data.y, x.conditional.prior.kernel, extra_noise_sd=np.sqrt(x.noise_variance))
        for x in mixture.components
    ]
    assert weights.sum() == pytest.approx(1)
    for predict in (mg.Posterior.predict, mg.Posterior.leave_one_out):
        means = np.array([predict(post).mean for post in fits])
        sds = np.array([predict(post).sd for post in fits])
        np.testing.assert_allclose(predict(mixture).mean, weights @ means, atol=1e-8)
        variance = weights @ (sds**2 + (means - weights @ means) ** 2)
        np.testing.assert_allclose(predict(mixture).sd ** 2, variance, atol=1e-8)
    gradients = np.array([post.gradient().mean for post in fits])
    np.testing.assert_allclose(mixture.gradient().mean, np.tensordot(weights, gradients, 1), atol=1e-8)


def test_samples_intervals_and_exceedance_agree(mixture):
    prediction = mixture.predict(SPHERE.at(np.arange(20)))
    samples = prediction.sample(20_000, np.random.default_rng(0))
    lower, upper = prediction.interval(0.9)
    scale = np.outer(prediction.sd, prediction.sd)
    np.testing.assert_allclose(np.cov(samples.T) / scale, prediction.cov / scale, atol=0.06)
    np.testing.assert_allclose(np.mean((lower < samples) & (samples < upper), axis=0), 0.9, atol=0.015)
    np.testing.assert_allclose(prediction.exceedance(upper), 0.05, atol=1e-6)


def test_the_mixture_is_saved(mixture, tmp_path):
    mixture.save(tmp_path / "model")
    loaded = mg.load(tmp_path / "model")
    np.testing.assert_allclose(loaded.predict().interval(), mixture.predict().interval(), atol=1e-8)
    assert loaded.compute_parameter_intervals() == mixture.compute_parameter_intervals()


def test_intervals_contain_the_mode_and_are_printed(mixture):
    values = mixture.kernel.parameters() | {"extra_noise_sd": mixture.extra_noise_sd}
    intervals = mixture.compute_parameter_intervals()
    assert intervals.keys() == values.keys()
    for name, (lower, upper) in intervals.items():
        assert lower < values[name] < upper
        assert f"{name} {lower:.4g} to {upper:.4g}" in repr(mixture)


def test_intervals_follow_each_field_s_unit():
    post = mg.fit(X, np.column_stack([Y, 1000 * Y]))
    first, second = (post.field(index).compute_parameter_intervals() for index in range(2))
    np.testing.assert_allclose(second["extra_noise_sd"], 1000 * np.array(first["extra_noise_sd"]))
    np.testing.assert_allclose(second["nu"], first["nu"])


@pytest.mark.parametrize("solver", ["dense", "replicated", "low-rank", "sparse"])
def test_many_rows_give_one_component_and_the_classical_interval_of_the_noise(solver):
    rng = np.random.default_rng(3)
    sites = SPHERE.at(rng.integers(SPHERE.size, size=900))
    post = mg.fit(sites, rng.normal(np.sin(3 * sites.positions[:, 0]), 0.5), mg.Matern(1.0), solver=solver)
    lower, upper = post.compute_parameter_intervals(0.95)["extra_noise_sd"]
    assert len(post.components) == 1
    assert np.log(upper / lower) == pytest.approx(2 * 1.96 / np.sqrt(2 * 850), rel=0.25)


def test_a_plug_in_estimate_has_no_intervals():
    with pytest.raises(mg.InputError, match="plug-in"):
        mg.fit(X, Y, method="reml").compute_parameter_intervals()


def test_the_gradient_is_conditional_on_a_smooth_field():
    post = mg.fit(X, Y)
    assert min(x.conditional.prior.kernel.nu for x in post.components) < 1
    gradient = post.gradient(NEW)
    assert np.all(
        np.abs(gradient.mean[:, 0] - 7 * np.cos(7 * NEW[:, 0])) < 3 * np.sqrt(gradient.cov[:, 0, 0])
    )


def test_intervals_hold_with_twelve_observations():
    coverages = []
    for seed, truth in enumerate(mg.sample_prior(SPHERE, mg.Matern(1.5, 0.7, 1.0), 12)):
        rng = np.random.default_rng(seed)
        rows = rng.choice(SPHERE.size, 12, replace=False)
        prediction = mg.fit(SPHERE.at(rows), rng.normal(truth[rows], 0.1)).predict()
        lower, upper = prediction.interval()
        coverages.append(np.mean((lower < truth) & (truth < upper)))
        assert prediction.sd.min() > 0.01
    assert 0.9 < np.mean(coverages) < 0.99


def test_two_terms_of_one_kind_separate_two_scales():
    points = np.linspace(0, 1, 200)[:, None]
    truth = mg.sample_prior(points, mg.RBF(0.2, 4.0) + mg.RBF(0.015, 0.2), 1)[0]
    post = mg.fit(points, np.random.default_rng(0).normal(truth, 0.05), mg.RBF() + mg.RBF())
    lengthscales = [part.lengthscale[0] for part in post.kernel.parts]
    np.testing.assert_allclose(np.log(lengthscales), np.log([0.2, 0.015]), atol=0.7)
