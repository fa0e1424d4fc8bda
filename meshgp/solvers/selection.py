"""Ranking the solvers by their own cost estimates, and falling back from one to the next."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from meshgp.kernels import Kernel
from meshgp.priors import Prior
from meshgp.solvers.base import Breakdown, PreparedSystem, Solver, Unsupported
from meshgp.solvers.conditional import Conditional
from meshgp.solvers.data import GaussianData
from meshgp.solvers.dense import DenseSolver
from meshgp.solvers.low_rank import LowRankSolver
from meshgp.solvers.replicated import ReplicatedSolver
from meshgp.solvers.sparse import SparseSolver
from meshgp.solvers.truncated import TruncatedSolver
from meshgp.support.checks import as_choice
from meshgp.support.errors import InputError, TooLargeError
from meshgp.support.jax_bridge import jax_float64

SOLVERS: list[Solver] = [
    DenseSolver(),
    ReplicatedSolver(),
    LowRankSolver(),
    SparseSolver(),
    TruncatedSolver(),
]


def register_solver(solver: Solver) -> None:
    """Add a solver to the ranking, and make its name a value of `solver=`."""
    SOLVERS.append(solver)


class SolverOptions(NamedTuple):
    """`name` and `device` are arguments of `fit`. A `preferred` solver ranks first wherever it applies."""

    name: str | None = None
    device: Any = None
    preferred: Solver | None = None


def rank_solvers(prior: Prior, data: GaussianData, options: SolverOptions) -> list[tuple[float, Solver]]:
    """Return the solvers that apply, with their costs, cheapest first. If none does, raise the reason."""
    solvers = SOLVERS
    if options.name is not None:
        as_choice(options.name, "solver", dict.fromkeys(solver.name for solver in SOLVERS))
        solvers = [next(solver for solver in SOLVERS if solver.name == options.name)]
    ranked: list[tuple[float, Solver]] = []
    reasons: list[InputError] = []
    for solver in solvers:
        is_usable = (solver.supports_jax or options.device is None) and (
            data.has_rows or not solver.needs_rows
        )
        cost = (
            solver.estimate_cost(prior, data)
            if is_usable
            else Unsupported("the rows in memory, and no device")
        )
        if isinstance(cost, InputError):
            reasons.append(cost)
        else:
            ranked.append((0.0 if type(solver) is type(options.preferred) else cost, solver))
    if not ranked:
        raise _choose_error(reasons, prior, data, options)
    return sorted(ranked, key=lambda item: item[0])


def _choose_error(
    reasons: list[InputError], prior: Prior, data: GaussianData, options: SolverOptions
) -> InputError:
    if specific := [reason for reason in reasons if not isinstance(reason, Unsupported)]:
        return specific[0]
    if data.has_rows:
        return InputError(
            f"{options.name!r} needs {reasons[0].problem}", argument="solver", remedy="omit {solver}"
        )
    cause = f"the solver {options.name!r}" if options.name else f"the kernel {prior.kernel}"
    return TooLargeError(
        f"with {cause}, the fit must hold every row, and this stream is too long for that",
        remedy="use Matern or RBF kernels and omit {solver}, or fit a subset of the rows",
    )


def try_solvers[Result](
    prior: Prior,
    data: GaussianData,
    options: SolverOptions,
    attempt: Callable[[Solver, Prior, bool], Result | Breakdown],
) -> Result:
    """Return the first result of `attempt(solver, its prior, is_last_resort)` that is not a breakdown.

    A solver is a last resort if the next one costs over three times as much.
    """
    ranked = rank_solvers(prior, data, options)
    next_costs = [cost for cost, _ in ranked[1:]] + [np.inf]
    attempts = [
        (solver, next_cost > 3 * cost) for (cost, solver), next_cost in zip(ranked, next_costs, strict=True)
    ]
    breakdowns = []
    for solver, is_last_resort in dict.fromkeys([*attempts, (ranked[0][1], True)]):
        adapted = solver.adapt_prior(prior, data)
        result = adapted if isinstance(adapted, Breakdown) else attempt(solver, adapted, is_last_resort)
        if not isinstance(result, Breakdown):
            return result
        breakdowns.append(result)
    raise breakdowns[0]


def prepare_system(solver: Solver, prior: Prior, data: Any) -> PreparedSystem:
    is_on_domain = not data.has_rows or data.rows.domain is not None
    return solver.prepare_system(prior.mark_observed(data.support) if is_on_domain else prior, data)


def condition_system(
    system: PreparedSystem, kernel: Kernel, data: GaussianData, device: Any = None
) -> Conditional | Breakdown:
    """Return the final conditional at these parameters, factored on `device` if there is one."""
    data = data.add_subgrid_variance(system.prior.with_kernel(kernel))
    if device is None:
        return system.condition_prior(kernel, data)
    with jax_float64(device) as jax:
        result = system.condition_prior(
            kernel, data.with_extra_variance(jax.device_put(data.extra_variance, device))
        )
    return result if isinstance(result, Breakdown) else result.with_host_data(data)


def condition_prior(prior: Prior, data: GaussianData, options: SolverOptions) -> tuple[Solver, Conditional]:
    """Condition a prior whose parameters are all known, with the cheapest solver that succeeds."""

    def attempt(
        solver: Solver, adapted: Prior, is_last_resort: bool
    ) -> tuple[Solver, Conditional] | Breakdown:
        result = condition_system(prepare_system(solver, adapted, data), prior.kernel, data, options.device)
        return result if isinstance(result, Breakdown) else (solver, result)

    return try_solvers(prior, data, options, attempt)
