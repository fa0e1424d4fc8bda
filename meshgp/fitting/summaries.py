"""When to search on sufficient statistics, and the check of their likelihood against that of the rows."""

from typing import Any

from meshgp.gls import Regression
from meshgp.observations import MAX_SHUFFLED_ROWS
from meshgp.priors import Prior
from meshgp.solvers import Conditional, RowData, Solver
from meshgp.solvers.selection import SolverOptions, rank_solvers
from meshgp.solvers.statistics import SufficientStatistics, count_terms
from meshgp.support.errors import InputError

TOLERANCE = 1e-3  # in log likelihood


def summarise_rows(prior: Prior, data: Any, options: SolverOptions) -> SufficientStatistics | None:
    """Return statistics if there are many rows to each unknown, and the best solver needs no rows."""
    if (
        not data.has_rows
        or data.row_count <= MAX_SHUFFLED_ROWS
        or not data.has_noise
        or options.device is not None
    ):
        return None
    if rank_solvers(prior, data, options)[0][1].needs_rows or data.row_count <= 4 * len(data.support):
        return None
    size = count_terms(data.known_variance) * len(data.support) * data.columns.shape[1]
    return SufficientStatistics.accumulate(data) if size <= max(data.columns.size, 2**25) else None


def check_stream_accuracy(solver: Solver, conditional: Conditional, pilot: RowData) -> None:
    """Only the pilot's rows remain of a stream, so it is their statistics that are checked."""
    if conditional.data.has_rows or not pilot.residual_variances.any():
        return
    rows = pilot.with_extra_variance(conditional.data.extra_variance)
    system = solver.prepare_system(conditional.prior, rows)
    pair: Any = [
        system.condition_prior(conditional.prior.kernel, x)
        for x in (SufficientStatistics.accumulate(rows), rows)
    ]
    if any(isinstance(x, InputError) for x in pair) or not have_equal_likelihoods(
        pair[0], pair[1], Regression.solve(conditional)
    ):
        raise InputError(
            "the noise is so small beside the field that sums over a stream lose the likelihood to rounding",
            remedy="give a larger {noise_sd} or {extra_noise_sd}, or fit fewer rows in memory",
        )


def have_equal_likelihoods(summarised: Conditional, exact: Conditional, regression: Regression) -> bool:
    """Return whether the two give the same log likelihood to the residuals Y - H beta."""
    field_count = len(regression.fields)
    norms = [(regression.subtract_trend(x.whitened) ** 2).sum() for x in (summarised, exact)]
    difference = (
        norms[0] - norms[1] + field_count * (summarised.log_determinant - exact.log_determinant)
    ) / 2
    return abs(difference) <= TOLERANCE + 1e-9 * max(field_count * exact.data.row_count, norms[1])
