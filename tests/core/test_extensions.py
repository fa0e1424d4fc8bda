"""A prior and a solver that implement only the required methods work with the rest of the library."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import meshgp as mg
from meshgp.kernels import Kernel
from meshgp.priors import PointPrior, register_prior
from meshgp.solvers import Conditional, PreparedSystem, Solver, register_solver, selection

X = np.random.default_rng(0).random((30, 2))
Y = np.random.default_rng(1).normal(np.sin(4 * X[:, 0]) + X[:, 1], 0.1)
NEW = np.random.default_rng(2).random((5, 2))


@dataclass(frozen=True, eq=False, repr=False)
class Bell(Kernel):
    scalars = ("width", "variance")
    width: float | None = None
    variance: float | None = None


class BellPrior(PointPrior):
    def evaluate(self, a, b):
        return self.kernel.variance * np.exp(-cdist(a, b, "sqeuclidean") / (2 * self.kernel.width**2))


register_prior(Bell, lambda kernel, domain: BellPrior(kernel))


@dataclass(frozen=True, eq=False)
class InverseConditional(Conditional):
    whitening: np.ndarray

    def whiten_covariance(self, rows):
        return self.whitening @ self.prior.compute_covariance(self.data.rows, rows)

    def predict_mean(self, rows):
        return self.whiten_covariance(rows).T @ self.whitened

    def multiply_covariance(self, a, b, vectors):
        explained = self.whiten_covariance(a).T @ self.whiten_covariance(b)
        return (self.prior.compute_covariance(a, b) - explained) @ vectors


class InverseSystem(PreparedSystem):
    def condition_prior(self, kernel, data, is_searching=False):
        prior = self.prior.with_kernel(kernel)
        factor = np.linalg.cholesky(
            prior.compute_covariance(data.rows, data.rows) + np.diag(data.noise_variance)
        )
        whitening = np.linalg.inv(factor)
        log_determinant = 2 * np.log(factor.diagonal()).sum()
        return InverseConditional(
            whitening,
            prior=prior,
            data=data,
            log_determinant=log_determinant,
            whitened=whitening @ data.columns,
        )


class InverseSolver(Solver):
    name = "inverse"

    def estimate_cost(self, prior, data):
        return 5.0 * data.row_count**3

    def prepare_system(self, prior, data):
        return InverseSystem(prior, data)


@pytest.fixture
def registered_solver():
    register_solver(InverseSolver())
    yield
    selection.SOLVERS[:] = [solver for solver in selection.SOLVERS if solver.name != "inverse"]


def assert_same_predictions(actual_post, expected_post):
    actual = actual_post.predict(NEW)
    expected = expected_post.predict(NEW)
    np.testing.assert_allclose([actual.mean, actual.sd], [expected.mean, expected.sd], atol=1e-9)
    for name in ("mean", "variance", "cov"):
        np.testing.assert_allclose(
            getattr(actual.derivatives, name), getattr(expected.derivatives, name), atol=1e-6
        )


def test_minimal_prior_equals_the_built_in_one(tmp_path):
    mg.fit(X, Y, Bell(0.3, 2.0), extra_noise_sd=0.1).save(tmp_path / "model")
    assert_same_predictions(mg.load(tmp_path / "model"), mg.fit(X, Y, mg.RBF(0.3, 2.0), extra_noise_sd=0.1))


@pytest.mark.parametrize("unit", [1e-6, 1e4])
def test_a_length_among_its_parameters_is_found_in_any_unit(unit):
    expected = mg.fit(X, Y, Bell(), method="reml")
    actual = mg.fit(unit * X, Y, Bell(), method="reml")
    assert actual.kernel.width / unit == pytest.approx(expected.kernel.width, rel=0.02)


def test_minimal_solver_equals_the_dense_one(registered_solver):
    actual, expected = (
        mg.fit(X, Y, mg.RBF(0.3, 2.0), extra_noise_sd=0.1, solver=x) for x in ("inverse", "dense")
    )
    assert_same_predictions(actual, expected)
    np.testing.assert_allclose(actual.gradient(NEW).cov, expected.gradient(NEW).cov, atol=1e-3)
    np.testing.assert_allclose(actual.leave_one_out().sd, expected.leave_one_out().sd, atol=1e-8)


def test_minimal_solver_estimates_parameters(registered_solver):
    actual, expected = (mg.fit(X, Y, mg.RBF(), solver=name) for name in ("inverse", "dense"))
    assert actual.log_likelihood == pytest.approx(expected.log_likelihood, abs=0.05)


def test_a_file_names_its_missing_solver(registered_solver, tmp_path):
    mg.fit(X, Y, mg.RBF(0.3, 2.0), extra_noise_sd=0.1, solver="inverse").save(tmp_path / "model")
    selection.SOLVERS.pop()
    with pytest.raises(mg.InputError, match=r"'inverse' is unknown.*import"):
        mg.load(tmp_path / "model")
