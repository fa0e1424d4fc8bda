"""The search for the parameters: on growing subsets, and then on all the rows with the best solver."""

from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from meshgp.fitting.inference import DeviceObjective, Objective
from meshgp.fitting.integration import Node, build_nodes
from meshgp.fitting.multistart import COARSE_TOLERANCE, MultistartOptimiser
from meshgp.fitting.quantiles import compute_quantiles
from meshgp.fitting.search_space import SearchSpace
from meshgp.fitting.settings import FitSettings
from meshgp.fitting.subsets import generate_subsets
from meshgp.kernels import Kernel
from meshgp.priors import Prior
from meshgp.solvers import Breakdown, Conditional, GaussianData, PreparedSystem, RowData, Solver
from meshgp.solvers.selection import (
    SolverOptions,
    condition_system,
    prepare_system,
    rank_solvers,
    try_solvers,
)
from meshgp.support.errors import notify
from meshgp.support.progress import report_stage
from meshgp.support.types import Floats

_MAX_REMAINING_GAIN = 10.0  # in log likelihood, where breakdowns stop the optimiser


class Estimate(NamedTuple):
    """The conditionals at the integration nodes, the mode first, and the system that produced them."""

    solver: Solver
    system: PreparedSystem
    conditionals: list[Conditional]
    weights: list[float]
    quantiles: dict[str, Floats]

    def condition_again(self, data: GaussianData, settings: FitSettings) -> Self:
        """Return the same estimate for other columns at the same functionals."""
        conditionals = [
            _condition_or_raise(
                self.system, x.prior.kernel, data.with_extra_variance(x.data.extra_variance), settings
            )
            for x in self.conditionals
        ]
        return self._replace(conditionals=conditionals)


def search_parameters(prior: Prior, data: GaussianData, pilot: RowData, settings: FitSettings) -> Estimate:
    space = SearchSpace(prior, data, pilot)
    with report_stage("Fitting", unit="evaluation") as report_progress:
        search = _Search(
            space, settings, MultistartOptimiser(np.random.default_rng(settings.seed), report_progress)
        )
        needs_patches = (
            settings.solver.name is None and not rank_solvers(prior, data, settings.solver)[0][1].needs_rows
        )
        for subset in generate_subsets(prior, data, pilot, space.size, needs_patches):
            try_solvers(prior, subset, SolverOptions(), partial(search.optimise_subset, subset))
        # The best solver and discretisation depend on the parameters, so repeat until they stop changing.
        for _ in range(5):
            current_prior, current_data = search.apply_estimate(prior, data)
            if not try_solvers(
                current_prior, current_data, settings.solver, partial(search.optimise_all_rows, prior, data)
            ):
                break
        return search.finish(data)


class _Search:
    def __init__(self, space: SearchSpace, settings: FitSettings, optimiser: MultistartOptimiser) -> None:
        self.space = space
        self.settings = settings
        self.optimiser = optimiser
        self.solver: Any = None  # the latest that has searched all the rows

    def apply_estimate(self, prior: Prior, data: GaussianData) -> tuple[Prior, GaussianData]:
        """Return the prior and the data at the best parameters so far."""
        if not self.optimiser.optima:
            return prior, data
        kernel, extra_variance = self.optimiser.level.decode_result(self.optimiser.optima[0].point)
        estimated = data.with_extra_variance(extra_variance)
        # Noise that is being estimated is positive at each step, even if its estimate is 0.
        data = estimated if estimated.has_noise else data
        return prior.with_kernel(kernel).refine(estimated.compute_total_precision()), data

    def optimise_subset(
        self, subset: RowData, solver: Solver, prior: Prior, is_last_resort: bool
    ) -> Breakdown | None:
        level = Objective(self.space, prepare_system(solver, prior, subset), subset, self.settings.method)
        return self._optimise_level(level, COARSE_TOLERANCE, is_last_resort=True)

    def optimise_all_rows(
        self, template: Prior, data: GaussianData, solver: Solver, prior: Prior, is_last_resort: bool
    ) -> Breakdown | bool:
        """Return False if an equivalent system has been optimised already."""
        if solver is self.solver and self.optimiser.level.system.prior.covers(prior):
            return False
        system = prepare_system(solver, prior.with_kernel(template.kernel), data)
        device = self.settings.solver.device
        make_level = Objective if device is None else partial(DeviceObjective, device)
        level = make_level(self.space, system, data, self.settings.method)
        if breakdown := self._optimise_level(level, system.tolerance * self.space.size, is_last_resort):
            return breakdown
        self.solver = solver
        return True

    def _optimise_level(self, level: Objective, tolerance: float, is_last_resort: bool) -> Breakdown | None:
        """As a last resort, accept a rougher kernel than the best. Otherwise defer to the next solver."""
        optima = self.optimiser.find_optima(level, tolerance)
        if is_last_resort and self.optimiser.optima and not np.isfinite(optima[0].value):
            self.optimiser.reduce_smoothness(level)
            optima = self.optimiser.find_optima(level, tolerance)
        if not np.isfinite(optima[0].value):
            result = level.condition_at(optima[0].point) if self.settings.solver.device is None else None
            return (
                result
                if isinstance(result, Breakdown)
                else Breakdown("the likelihood is not finite at any start")
            )
        if optima[0].remaining_gain > _MAX_REMAINING_GAIN and not is_last_resort:
            return Breakdown("the best parameters lie where this solver is ill-conditioned")
        self.optimiser.accept(level, optima)
        return None

    def finish(self, data: GaussianData) -> Estimate:
        level = self.optimiser.level
        best = self.optimiser.optima[0]
        if best.remaining_gain > _MAX_REMAINING_GAIN and not self.solver.needs_rows:
            notify(
                "the field is smoother than the sparse solver can represent on cells this small, "
                "so a rougher kernel was fitted",
                remedy="compare the log likelihood with that of {rank=1000}",
            )
        nodes = [Node(best.point, level.get_profiled_scale(best.point), 1.0)]
        quantiles = {}
        if self.settings.method == "bayes":
            with level.limit_threads():
                model = level.fit_local_model(best.point)
                nodes = build_nodes(level, best.point, model)
                quantiles = compute_quantiles(level, best.point, model)
        conditionals = [self._condition_node(node, data) for node in nodes]
        return Estimate(self.solver, level.system, conditionals, [node.weight for node in nodes], quantiles)

    def _condition_node(self, node: Node, data: GaussianData) -> Conditional:
        system = self.optimiser.level.system
        kernel, extra_variance = self.space.decode_result(node.point, node.scale)
        if data.extra_variance is None:  # the estimate has absorbed the subgrid variance, which is now added
            refined = data.add_subgrid_variance(system.prior.with_kernel(kernel))
            subgrid_variance = getattr(refined, "subgrid_variance", None)
            if subgrid_variance is not None:
                extra_variance = max(extra_variance - float(subgrid_variance.mean()), 0.1 * extra_variance)
        return _condition_or_raise(system, kernel, data.with_extra_variance(extra_variance), self.settings)


def _condition_or_raise(
    system: PreparedSystem, kernel: Kernel, data: GaussianData, settings: FitSettings
) -> Conditional:
    result = condition_system(system, kernel, data, settings.solver.device)
    if isinstance(result, Breakdown):
        raise result
    return result
