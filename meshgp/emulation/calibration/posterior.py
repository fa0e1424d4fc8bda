"""Draws of the parameters, with their summaries and notices."""

from typing import Any

import numpy as np
from scipy.special import ndtr

from meshgp.domains import Domain
from meshgp.emulation.calibration.likelihood import SensorLikelihood
from meshgp.emulation.calibration.result import Calibration
from meshgp.emulation.calibration.sampling import MAX_RHAT, MIN_ESS, MarkovChains, sample_density
from meshgp.emulation.calibration.search import MAX_START_COUNT, search_modes
from meshgp.emulation.calibration.sensors import DRAW_COUNT, SensorPlacement
from meshgp.emulation.calibration.target import MIN_P_VALUE, CalibrationTarget
from meshgp.emulation.model import FieldModel
from meshgp.support.checks import as_count, make_read_only
from meshgp.support.errors import notify
from meshgp.support.types import Floats, Indices, Mask


def sample_posterior(
    target: CalibrationTarget, model: FieldModel, domain: Domain | None, draws: int, max_steps: int, seed: Any
) -> Calibration:
    """`model` is that of the whole field, for the placement of further sensors."""
    draws = as_count(draws, "draws")
    max_steps = as_count(max_steps, "max_steps", least=8)
    rng = np.random.default_rng(seed)
    reference, is_search_converged = search_modes(target, rng)
    chains = sample_density(target.compute_log_density, reference, max_steps, rng)
    _report_convergence(chains, is_search_converged, max_steps)

    free = target.free_indices
    rhat = np.ones(len(target.box))
    rhat[free] = chains.rhat[: len(free)]
    ess = np.full(len(target.box), np.inf)
    ess[free] = chains.ess[: len(free)]
    names = model.space.schema.names or tuple(f"parameter {index}" for index in range(len(target.box)))

    points = rng.permutation(chains.points.reshape(-1, chains.points.shape[2]))
    params, nuisance = target.decode_points(points)
    at_bounds = np.zeros(len(target.box), bool)
    at_bounds[free] = _find_truncated_axes(ndtr(points[:, : len(free)]))
    p_value = target.compute_p_value(points[:256])
    _report_limits(p_value, np.array(names)[at_bounds], model.is_extrapolated(params).mean())

    labels = _label_modes(params)
    modes = np.array([params[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
    covariance = np.atleast_2d(np.cov((params - modes[labels]).T))
    rows = np.arange(draws) % len(points)
    noise_sd, typical_noise_sd = _decode_noise(target.likelihood, nuisance[rows], len(free))
    return Calibration(
        make_read_only(params[rows]),
        make_read_only(rhat),
        make_read_only(ess),
        chains.converged and is_search_converged,
        p_value,
        _decode_discrepancy(target.likelihood, nuisance[rows]),
        names,
        noise_sd,
        make_read_only(at_bounds),
        make_read_only(modes),
        make_read_only(np.bincount(labels) / len(labels)),
        SensorPlacement(
            model,
            domain,
            target.box,
            params[:DRAW_COUNT].copy(),
            covariance,
            typical_noise_sd if domain else None,
        ),
    )


def _report_convergence(chains: MarkovChains, is_search_converged: bool, max_steps: int) -> None:
    if not is_search_converged:
        notify(
            f"the search for modes did not converge: few of {MAX_START_COUNT:,} starts reached the best one, "
            "so a better one may exist",
            remedy="narrow {bounds}",
        )
    if not chains.converged:
        notify(
            f"the sampler did not converge in {max_steps:,} steps: R-hat is {chains.rhat.max():.3g} (limit "
            f"{MAX_RHAT}) and the effective sample size is {chains.ess.min():.0f} (minimum {MIN_ESS})",
            remedy="raise {max_steps}",
        )


def _report_limits(p_value: float, truncated_names: Any, extrapolated_fraction: float) -> None:
    if p_value < MIN_P_VALUE:
        notify(
            f"no parameters within the bounds explain y (p = {p_value:.1g}), so the intervals are too narrow",
            remedy="check the units and {noise_sd}, widen {bounds}, or allow for the simulator's own error "
            "with a {discrepancy}",
        )
    if len(truncated_names):
        notify(
            f"the posterior is concentrated at a bound of {', '.join(truncated_names)}, so the true value "
            "may lie outside the bounds",
            remedy="unless that is impossible, widen {bounds} and add runs that cover them",
        )
    if extrapolated_fraction > 0.05:
        notify(
            "the posterior reaches far outside the range of the runs, so its intervals may be too narrow",
            remedy="add runs that cover it, or narrow {bounds}",
        )


def _find_truncated_axes(unit_params: Floats) -> Mask:
    """Return where the 10% of draws nearest a bound are as dense as the next 10%, and 4 times uniform.

    The tolerance of the first condition admits a normal density that peaks within 1.5 sd of the bound.
    """
    first, second = np.quantile([unit_params, 1 - unit_params], [0.1, 0.2], axis=1)
    return np.any((first < 0.025) & (first < 0.6 * second), axis=0)


def _label_modes(params: Floats) -> Indices:
    """Return each draw's mode, numbered by decreasing probability.

    Each parameter is split at the gaps that are wider than the spans of the 20 values on both sides together.
    """
    bins = []
    for column in params.T:
        values = np.unique(column)
        gaps = np.diff(values)[20:-20]
        is_split = 2 * gaps > values[41:] - values[:-41]
        bins.append(np.searchsorted(values[20:-21][is_split], column))
    _, labels, counts = np.unique(bins, axis=1, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-counts))[labels]


def _decode_noise(likelihood: SensorLikelihood, nuisance: Floats, free_count: int) -> tuple[Any, Floats]:
    """Return the draws of the noise sd, or None if it is known, and its typical value in each component."""
    data = likelihood.data
    if data.noise_sd is not None:
        return None, data.compute_rms(data.noise_sd)
    grid_indices, relative_sd = likelihood.decode_nuisance(nuisance)
    counts = data.is_observed.sum(axis=0)
    if len(likelihood.noise_units) == 1:
        draws = np.where(counts, relative_sd * data.scales, np.nan).reshape(-1, *data.basis.shape[1:])
        medians = np.median(relative_sd, axis=0)[data.components] * likelihood.noise_units[0]
    else:
        draws = np.full((len(nuisance), *data.basis.shape), np.nan)
        values = relative_sd[:, data.components] * likelihood.noise_units[grid_indices]
        draws[:, data.is_observed.reshape(data.basis.shape)] = values
        medians = np.median(values, axis=0)
    typical_sd = data.compute_rms(medians)
    run_sd = data.compute_rms(data.run_sd)
    if counts.sum() <= free_count + np.count_nonzero(counts):
        notify(
            f"has too few values ({counts.sum()}) to estimate the noise as well as the parameters, so the "
            "intervals depend on the noise's prior",
            argument="y",
            remedy="give {noise_sd}, or add sensors",
        )
    elif np.any((typical_sd > 3 * run_sd) & (run_sd > 0)):
        notify(
            "the estimated noise sd is over 3 times the sd of the runs at the sensors",
            remedy="check the units of the observations, and that the runs cover them",
        )
    return make_read_only(draws), typical_sd


def _decode_discrepancy(likelihood: SensorLikelihood, nuisance: Floats) -> dict[str, Floats]:
    """Return each parameter's draws. With several components, the variance is (draws, components)."""
    indices = np.unravel_index(likelihood.decode_nuisance(nuisance)[0], likelihood.grid_shape or [1])
    draws = {
        name: grid[index] for (name, grid), index in zip(likelihood.grids.items(), indices, strict=False)
    }
    if "variance" in draws:
        units = likelihood.data.scales.reshape(likelihood.data.basis.shape[1:]) ** 2
        draws["variance"] = np.multiply.outer(draws["variance"], units)
    return {name: make_read_only(values) for name, values in draws.items()}
