"""Searches for the kernel of some mode scores, and the integration over the selected kernel's parameters.

An emulator makes tens of similar searches, so each starts from an earlier optimum where there is one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, logit

from meshgp.fitting.inference import Objective
from meshgp.fitting.integration import Node, build_nodes
from meshgp.fitting.multistart import COARSE_TOLERANCE, MultistartOptimiser
from meshgp.fitting.optimiser import Optimum
from meshgp.fitting.search_space import SearchSpace
from meshgp.fitting.starts import generate_spread_starts
from meshgp.fitting.subsets import generate_subsets
from meshgp.kernels import Kernel
from meshgp.mean_model import MeanModel
from meshgp.observations import ObservationSet, arrange_rows
from meshgp.posterior import Model, Posterior
from meshgp.posterior.components import Component
from meshgp.posterior.cross_validation import CrossValidator
from meshgp.priors import build_prior, prepare_kernel
from meshgp.solvers import Breakdown, Solver
from meshgp.solvers.selection import SolverOptions, condition_system, prepare_system, rank_solvers
from meshgp.support.schema import TableSchema
from meshgp.support.types import Floats

MIN_NOISE_SD = 1e-4  # with less, smooth kernels oscillate outside the runs
_RANDOM_START_COUNT = 4


class ScoreData:
    """Standardised scores `columns` (runs, k) at `points` (runs, d), in the form that the solvers take."""

    def __init__(
        self, points: Floats, columns: Floats, seed: int, noise_sd: float | None = MIN_NOISE_SD
    ) -> None:
        observations = ObservationSet.validate(points, columns, noise_sd, None)
        self.observations, self.solver_rows = arrange_rows(observations, None, seed)
        ordered = self.observations.select_solver_rows(self.solver_rows)
        self.mean = MeanModel.build("constant", ordered)
        self.data = self.mean.build_data(ordered, None)
        self.seed = seed

    def estimate_kernel(
        self, kernel: Kernel, earlier: Sequence["KernelEstimate"] = (), warp: bool = False
    ) -> "KernelEstimate":
        """Optimise from the best of the `earlier` optima and a few random starts; with none, from many."""
        prior = build_prior(prepare_kernel(kernel, self.data.rows, warp), None, None, False)
        space = SearchSpace(prior, self.data, self.data)
        _, solver = rank_solvers(prior, self.data, SolverOptions())[0]
        rng = np.random.default_rng(self.seed)
        optimiser = MultistartOptimiser(rng, lambda _: None)
        subsets = () if earlier else generate_subsets(prior, self.data, self.data, space.size, False)
        for data in (*subsets, self.data):
            level = Objective(space, prepare_system(solver, prior, data), data, "reml" if warp else "bayes")
            if earlier:
                start = _select_start(level, [each.optimum.point for each in earlier], rng)
                optimiser.accept(level, [earlier[-1].optimum._replace(point=start)])
            tolerance = (
                level.system.tolerance * space.size if warp and data is self.data else COARSE_TOLERANCE
            )
            optimiser.accept(level, optimiser.find_optima(level, tolerance))
        return KernelEstimate(self, solver, level, optimiser.optima[0])


def _select_start(level: Objective, earlier_points: list[Floats], rng: np.random.Generator) -> Floats:
    space = level.space
    random_points = generate_spread_starts(space, _RANDOM_START_COUNT, rng)
    starts = [*np.clip([*earlier_points, *random_points], *space.bounds)]
    starts += [space.scale_variances(start, level.get_score(start).scale) for start in starts]
    return max(starts, key=lambda start: level.get_score(start).value)


@dataclass(frozen=True, eq=False)
class KernelEstimate:
    """The posterior mode of a kernel's parameters."""

    scores: ScoreData
    solver: Solver
    level: Objective
    optimum: Optimum

    @cached_property
    def kernel(self) -> Any:
        return self.level.decode_result(self.optimum.point)[0]

    @cached_property
    def posterior(self) -> Posterior:
        """The process at the mode."""
        scores = self.scores
        estimated = (*self.level.space.kernel_names, "extra_noise_sd")
        schemas = TableSchema("X"), TableSchema("covariates"), TableSchema("y")
        input_count = scores.observations.points.shape[1]
        model = Model(None, scores.mean, "bayes", input_count, True, estimated, *schemas)
        component = self._build_component(Node(self.optimum.point, 1.0, 1.0))
        return Posterior(model, (component,), scores.observations, scores.solver_rows)

    def restart_search(self, start: Floats) -> "KernelEstimate":
        """Return the better of this optimum and the one that is reached from `start`."""
        optimiser = MultistartOptimiser(np.random.default_rng(self.scores.seed), lambda _: None)
        optimiser.accept(self.level, [self.optimum._replace(point=start)])
        optima = [self.optimum, *optimiser.find_optima(self.level, COARSE_TOLERANCE)]
        return KernelEstimate(self.scores, self.solver, self.level, max(optima, key=lambda each: each.value))

    def integrate_errors(self) -> Floats:
        """Return standardised leave-one-out errors (runs, k), with the parameters integrated out.

        At the mode they are biased low, since it was fitted to the run that is left out. So for run i, the
        integration nodes are reweighted by p(theta | y_-i) ~ p(theta | y) / p(y_i | y_-i, theta). Each node
        is an independent step from the mode, since leaving out a run moves theta along many axes at once.
        The errors are those of the reweighted mean, scaled to the expected squared error over theta.
        """
        mode = self.optimum.point
        nodes = build_nodes(self.level, mode, self.level.fit_local_model(mode))
        results = [CrossValidator(self._build_component(node)).leave_one_out() for node in nodes]
        errors = np.array([errors for errors, _ in results])  # (nodes, runs, k)
        log_variances = np.log([variances for _, variances in results])
        z_scores = errors / np.exp(log_variances / 2)[..., None]
        log_densities = -np.sum(z_scores**2 + log_variances[..., None], axis=2) / 2
        log_odds = logit([node.weight for node in nodes[1:]])[:, None]
        weights = expit(log_odds + log_densities[0] - log_densities[1:])  # (nodes - 1, runs)

        def average_nodes(values: Floats) -> Floats:
            return values[0] + np.einsum("nr,nr...->r...", weights, values[1:] - values[0])

        standardised = -average_nodes(errors) / np.exp(average_nodes(log_variances) / 2)[:, None]
        z_variances = np.einsum("nr,nrk->rk", weights * (1 - weights), (z_scores[1:] - z_scores[0]) ** 2)
        expected_square = np.mean(average_nodes(z_scores) ** 2 + z_variances)
        standardised *= np.sqrt(expected_square / (np.mean(standardised**2) or 1.0))
        return standardised[self.scores.solver_rows]

    def _build_component(self, node: Node) -> Component:
        kernel, extra_variance = self.level.space.decode_result(node.point, node.scale)
        data = self.scores.data.with_extra_variance(extra_variance)
        conditional = condition_system(self.level.system, kernel, data)
        if isinstance(conditional, Breakdown):
            raise conditional
        return Component.build(self.solver, conditional, self.scores.mean)
