"""Functions of a kernel whose parameters are all given: its covariance, draws, and the log likelihood."""

from typing import Any

import numpy as np

from meshgp.domains import Domain
from meshgp.fitting.settings import as_extra_variance, as_rank
from meshgp.functionals import LinearFunctional
from meshgp.gls import Regression
from meshgp.kernels import Kernel
from meshgp.mean_model import MeanModel, check_identifiable
from meshgp.observations import ObservationSet, as_functional
from meshgp.priors import Prior, build_prior, prepare_kernel
from meshgp.solvers import Breakdown
from meshgp.solvers.selection import SolverOptions, rank_solvers
from meshgp.support.checks import as_choice, as_count, check_seed, make_read_only
from meshgp.support.errors import InputError
from meshgp.support.jax_bridge import check_double_precision, is_tracer
from meshgp.support.memory import check_memory
from meshgp.support.schema import TableSchema
from meshgp.support.types import Array, Floats


def prior_covariance(where: Any, kernel: Kernel) -> Floats:
    """Return k(where, where), (n, n), at sites, linear functionals or coordinates."""
    rows = as_functional(where)
    check_memory(3 * len(rows) ** 2, f"the covariance of {len(rows):,} points", "use fewer points")
    return make_read_only(_build_given_prior(rows, kernel, None).compute_covariance(rows, rows))


def sample_prior(where: Any, kernel: Kernel, count: int, seed: Any = 0, rank: int | None = None) -> Floats:
    """Return joint draws (count, q) of the zero-mean field, at sites, coordinates or a whole domain."""
    rows = as_functional(where.everywhere() if isinstance(where, Domain) else where)
    count = as_count(count, "count")
    check_memory(4 * count * len(rows), f"{count:,} samples at {len(rows):,} points", "draw fewer at a time")
    draws = _build_given_prior(rows, kernel, rank).draw_samples(
        rows, count, np.random.default_rng(check_seed(seed))
    )
    return make_read_only(np.where(rows.valid, draws.T, np.nan))


def log_likelihood(
    where: Any,
    y: Any,
    kernel: Kernel,
    trend: Any = "constant",
    noise_sd: Any = None,
    extra_noise_sd: Any = 0.0,
    method: str = "reml",
    rank: int | None = None,
    *,
    covariates: Any = None,
) -> Array:
    """Return that of `fit` with every parameter given, for use under `jax.grad`, `jax.jit` or NumPyro.

    The kernel's parameters and `extra_noise_sd` may be traced. The data may not: close over them.
    """
    import jax

    method = as_choice(method, "method", ("reml", "ml"))
    covariates = TableSchema.infer(covariates, "covariates", allows_categories=True).encode(covariates)
    where = TableSchema.infer(where, "X").encode(where)
    observations = ObservationSet.validate(where, y, noise_sd, covariates)
    prior = _build_given_prior(observations.rows, kernel, rank)
    if extra_noise_sd is None:
        raise InputError("must be given, since nothing is estimated here", argument="extra_noise_sd")
    check_double_precision(extra_noise_sd, *prior.kernel.parameters().values())
    extra_variance = extra_noise_sd**2 if is_tracer(extra_noise_sd) else as_extra_variance(extra_noise_sd)
    with jax.ensure_compile_time_eval():  # a trend function must give numbers, also under jit
        mean = MeanModel.build(trend, observations)
        data = mean.build_data(observations, extra_variance)
    check_identifiable(data)
    ranked = rank_solvers(prior, data, SolverOptions(device=jax))
    solver = next(solver for _, solver in ranked if solver.needs_rows or prior.feature_count)  # no truncation
    conditional = solver.prepare_system(prior, data).condition_prior(prior.kernel, data)
    if isinstance(conditional, Breakdown):
        raise conditional
    return (
        Regression.solve(conditional).compute_log_likelihoods(method) + mean.compute_log_jacobian(method)
    ).sum()


def _build_given_prior(rows: LinearFunctional, kernel: Kernel, rank: int | None) -> Prior:
    kernel = prepare_kernel(kernel, rows)
    if missing := kernel.list_free_parameters():
        raise InputError(f"nothing is estimated here, so the kernel needs its {', '.join(missing)}")
    return build_prior(kernel, rows.domain, as_rank(rank))
