"""The log marginal likelihood, and its gradient, as functions of the free parameters."""

from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from meshgp.fitting.hyperprior import Hyperprior
from meshgp.fitting.optimiser import Evaluation
from meshgp.fitting.search_space import SearchSpace
from meshgp.fitting.transform import ShiftedLogTransform
from meshgp.gls import Regression
from meshgp.kernels import Kernel
from meshgp.linalg.dense import compute_triangular_root, get_namespace
from meshgp.linalg.threads import limit_blas_threads
from meshgp.solvers import Breakdown, Conditional, GaussianData, PreparedSystem
from meshgp.support.jax_bridge import compile_with_constants, jax_float64
from meshgp.support.types import Array, Floats


class Score(NamedTuple):
    value: Array  # the log likelihood plus the log hyperprior
    scale: Array  # the factor on all the variances that would fit the data best
    unexplained_variance: Array  # the geometric mean of each row's variance, given the rows before it


class LocalModel(NamedTuple):
    """The log posterior's approximate curvature at a point, and how the profiled scale varies there."""

    precision: Floats
    log_scale_gradient: Floats


class Objective:
    def __init__(self, space: SearchSpace, system: PreparedSystem, data: GaussianData, method: str) -> None:
        self.space = space
        self.system = system
        self.data = data
        self.method = method
        self.hyperprior = Hyperprior(space, method)
        self._scores: dict[bytes, Score] = {}
        self._local_models: dict[bytes, LocalModel] = {}
        self._gradients: dict[bytes, Floats] = {}

    def condition_at(self, point: Array) -> Conditional | Breakdown:
        kernel, extra_variance = self.space.decode(point)
        return self.system.condition_prior(
            kernel, self.data.with_extra_variance(extra_variance), is_searching=True
        )

    def _compute_score(self, point: Array, regression: Regression) -> Score:
        xp = get_namespace(point)
        scale = xp.maximum(regression.estimate_scales(self.method).mean(), 1e-30)
        likelihood = regression.compute_log_likelihoods(
            self.method, scale if self.space.is_profiled else 1.0
        ).sum()
        unexplained_variance = xp.exp(regression.log_determinant / regression.row_count)
        return Score(likelihood + self.hyperprior.evaluate(point)[0], scale, unexplained_variance)

    def get_score(self, point: Floats) -> Score:
        """Return the score, from the cache if the point has been evaluated."""
        if point.tobytes() not in self._scores:
            self.evaluate(point, needs_gradient=False)
        return self._scores.get(point.tobytes(), Score(-np.inf, 1.0, 0.0))

    def get_profiled_scale(self, point: Floats) -> float:
        return self.get_score(point).scale if self.space.is_profiled else 1.0

    def evaluate(self, point: Floats, needs_gradient: bool = True) -> Evaluation:
        conditional = self.condition_at(point)
        if isinstance(conditional, Breakdown):
            return Evaluation(-np.inf, np.zeros(len(point)))
        regression = Regression.solve(conditional)
        score = self._scores[point.tobytes()] = self._compute_score(point, regression)
        if not needs_gradient:
            return Evaluation(score.value, np.zeros(len(point)))
        directions = regression.get_directions(self.method, self.get_profiled_scale(point))
        by_kernel, by_extra, variates = self.system.differentiate_likelihood(
            conditional, directions, self.space.kernel_names
        )
        values = conditional.prior.kernel, conditional.data.extra_variance
        _, prior_gradient, prior_curvatures = self.hyperprior.evaluate(point)
        gradient = self.space.pull_back(by_kernel, by_extra, *values) + prior_gradient
        self._gradients[point.tobytes()] = gradient
        if variates is None:
            return Evaluation(score.value, gradient)
        working = self.space.pull_back(variates, variates["extra"][0], *values)
        nuisances = [conditional.whitened[:, : regression.term_count]]
        log_scale_gradient = np.zeros(len(point))
        if self.space.is_profiled:
            residuals = conditional.whitened @ directions.probe
            nuisances.append(residuals)
            log_scale_gradient = -working[:, : len(residuals)] @ residuals / (residuals @ residuals or 1.0)
        precision = _compute_average_information(working, nuisances) + np.diag(prior_curvatures)
        self._local_models[point.tobytes()] = LocalModel(precision, log_scale_gradient)
        return Evaluation(score.value, gradient, precision)

    def fit_local_model(self, point: Floats) -> LocalModel:
        """Use the average information, or differences of gradients if the solver does not provide it."""
        if not len(point):
            return LocalModel(np.zeros((0, 0)), np.zeros(0))
        if point.tobytes() not in self._gradients:
            self.evaluate(point)
        if point.tobytes() in self._local_models:
            return self._local_models[point.tobytes()]
        steps = np.where(point + 0.02 < self.space.bounds[1], 0.02, -0.02)
        neighbours = point + np.diag(steps)
        changes = np.array([self.evaluate(x).gradient for x in neighbours]) - self._gradients[point.tobytes()]
        hessian = changes / steps[:, None]
        ratios = np.array([self.get_profiled_scale(x) for x in neighbours]) / self.get_profiled_scale(point)
        return LocalModel(-(hessian + hessian.T) / 2, np.log(ratios) / steps)

    def limit_threads(self) -> AbstractContextManager[Any]:
        """Below 1,200 rows, waking BLAS threads costs more than they save."""
        return limit_blas_threads() if self.data.row_count <= 1200 else nullcontext()

    def count_degrees_of_freedom(self) -> int:
        return self.data.row_count - self.data.term_count

    def make_transform(self, point: Floats) -> ShiftedLogTransform:
        return self.space.make_transform(
            point, self.get_score(point).unexplained_variance, self.get_profiled_scale(point)
        )

    def decode_result(self, point: Floats) -> tuple[Kernel, float]:
        return self.space.decode_result(point, self.get_profiled_scale(point))


def _compute_average_information(variates: Floats, nuisances: list[Floats]) -> Floats:
    """Return the mean of the observed and the expected information, less what the trend and scale absorb."""
    columns = np.column_stack(nuisances)
    columns = np.vstack([columns, np.zeros((variates.shape[1] - len(columns), columns.shape[1]))])
    root = compute_triangular_root(np.hstack([columns, variates.T]))[-len(variates) :, -len(variates) :]
    return root @ root.T / 2


class DeviceObjective(Objective):
    """The same value, compiled and differentiated by JAX."""

    def __init__(self, device: Any, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.device = device

    @cached_property
    def _compiled(self) -> Any:
        import jax

        def compute_score(point: Array) -> tuple[Array, Score]:
            score = self._compute_score(point, Regression.solve(self.condition_at(point)))  # type: ignore[arg-type]
            return score.value, score

        return compile_with_constants(
            jax.value_and_grad(compute_score, has_aux=True), np.zeros(self.space.size)
        )

    def evaluate(self, point: Floats, needs_gradient: bool = True) -> Evaluation:
        with jax_float64(self.device) as jax:
            (value, score), gradient = jax.tree.map(np.asarray, self._compiled(point))
        if not np.isfinite(value + gradient.sum()):
            return Evaluation(-np.inf, np.zeros(len(point)))
        self._scores[point.tobytes()] = score
        self._gradients[point.tobytes()] = gradient
        return Evaluation(float(value), gradient)
