import jax
import numpy as np
import pytest
from reference_files import assert_close, fit_dice_model, parametrize_references

import meshgp as mg

DERIVATIVES = {"mean": "mean", "trend": "trend", "variance": "sd2", "sd": "sd", "cov": "cov"}


def iterate_predictions(case):
    post = fit_dice_model(case["model"])
    for expected in case["predictions"]:
        yield post.predict(case["X_new"], expected["type"] == "UK", expected["bias_correct"]), expected


def mask_off_design_points(case):
    is_off_design = np.ones(len(case["X_new"]), dtype=bool)
    if case["new_equals_design"]:
        is_off_design[case["new_equals_design"]["new_index"]] = False
    return is_off_design


@parametrize_references("km_*")
def test_dicekriging_values(case):
    post = fit_dice_model(case["model"])
    is_off_design = mask_off_design_points(case)
    assert_close(post.beta, case["beta"], 1e-8)
    assert post.log_likelihood == pytest.approx(case["log_likelihood"], rel=1e-8)
    for actual, expected in iterate_predictions(case):
        for name, key in {"mean": "mean", "trend": "trend", "variance": "sd2", "cov": "cov"}.items():
            assert_close(getattr(actual, name), expected[key], 1e-8)
        for values, key in zip([actual.sd, *actual.interval()], ["sd", "lower95", "upper95"], strict=True):
            assert_close(values[is_off_design], np.array(expected[key])[is_off_design], 1e-8)
    for expected in case["leave_one_out"]:
        if expected["type"] == "UK" and expected["trend_reestim"] and "error" not in expected:
            assert_close(post.leave_one_out().mean, expected["mean"], 1e-8)
            assert_close(post.leave_one_out().sd, expected["sd"], 1e-8)


@parametrize_references("km_*")
def test_dolka_derivatives(case):
    is_off_design = mask_off_design_points(case)
    for prediction, expected in iterate_predictions(case):
        jacobians = prediction.derivatives.jacobians()
        for name, key in DERIVATIVES.items():
            status = expected["deriv_status"][f"{key}_deriv"]
            actual = getattr(jacobians, name)
            reference = np.array(
                expected[f"{key}_deriv" if status == "ok" else f"{key}_deriv_numderiv"], dtype=float
            )
            assert np.isfinite(actual).all()
            if status == "not_differentiable":
                actual = actual[is_off_design][..., is_off_design, :]
                reference = reference[is_off_design][..., is_off_design, :]
            assert_close(actual, reference, 1e-6)


@parametrize_references("mle_*")
def test_search_is_as_good_as_thirty_starts(case):
    assert fit_dice_model(case["model"], estimate=True).log_likelihood > case["log_likelihood"] - 0.01


@parametrize_references("basisgp_*")
@pytest.mark.parametrize("form", ["profiled", "explicit"])
def test_basisgp(case, form):
    expected = case[form]
    X = np.array(case["X"])
    y_sd = case["y_std"]
    z = (np.array(case["y"]) - case["y_mean"]) / y_sd
    nugget = case["nugget"]
    sigma = expected["sigma"]
    lengthscale = case["lengthscale"]
    post = mg.fit(X, z, mg.RBF(lengthscale, sigma**2), case["basis"], extra_noise_sd=sigma * nugget)
    prediction = post.predict(case["X_new"])
    assert post.log_likelihood == pytest.approx(-expected["neg_log_likelihood"], rel=1e-8)
    assert_close(post.beta, expected["beta"], 1e-8)
    assert_close(case["y_mean"] + y_sd * prediction.mean, expected["mean"], 1e-8)
    assert_close(y_sd * prediction.sd, expected["sd"], 1e-8)
    assert_close(y_sd**2 * prediction.cov, expected["cov"], 1e-8)
    if form == "profiled" and not nugget:
        profiled = mg.fit(X, z, mg.RBF(lengthscale), case["basis"], extra_noise_sd=0)
        assert profiled.kernel.variance == pytest.approx(sigma**2, rel=1e-8)

    def compute_loss(log_parameters):
        scales = jax.numpy.exp(
            jax.numpy.array([log_parameters[f"log_lengthscale_{i}"] for i in range(X.shape[1])])
        )
        sd = sigma * jax.numpy.exp(log_parameters["log_sigma"])
        noise = sd * nugget * jax.numpy.exp(log_parameters["log_nugget"])
        return -mg.log_likelihood(X, z, mg.RBF(scales, sd**2), case["basis"], extra_noise_sd=noise)

    log_parameters = {f"log_lengthscale_{i}": np.log(value) for i, value in enumerate(lengthscale)}
    with jax.enable_x64():
        gradient = jax.jit(jax.grad(compute_loss))(log_parameters | {"log_sigma": 0.0, "log_nugget": 0.0})
    assert_close(np.array([gradient[name] for name in expected["gradient_wrt"]]), expected["gradient"], 1e-6)


@parametrize_references("qulati_*")
@pytest.mark.parametrize("solver", ["dense", "low-rank"])
def test_qulati(case, solver):
    mesh = mg.Mesh(case["vertices"], case["faces"], boundary="reflecting")
    rank = len(case["eigenvalues"])
    edge_scale = case["edge_scale"]
    y_sd = case["y_std"]
    assert_close(mesh.eigenbasis(rank).values * edge_scale**2, case["eigenvalues"], 1e-8)
    variance = (
        y_sd**2 * case["amplitude"] * np.sum(case["spectral_density"]) * edge_scale**2 / mesh.total_measure
    )
    scales = (2 * np.pi * case["rho"] * edge_scale, variance)
    kernel = mg.RBF(*scales) if case["kernel"] == "rbf" else mg.Matern(case["smoothness"], *scales)
    y = np.array(case["y"]) - case["y_mean"]
    extra_noise_sd = y_sd * np.sqrt(case["nugget"])
    post = mg.fit(
        mesh.at(case["vertex"]), y, kernel, "zero", case["yerr"], extra_noise_sd, "ml", rank, solver=solver
    )
    assert -post.log_likelihood - len(y) * np.log(y_sd) == pytest.approx(case["neg_log_likelihood"], rel=1e-8)
    assert_close(post.predict().mean + case["y_mean"], case["mean"], 1e-8)
    assert_close(post.predict().sd, case["sd"], 1e-8)
    assert_close(post.predict(mesh.at(case["cov_indices"])).cov / y_sd**2, case["cov_standardised"], 1e-8)
