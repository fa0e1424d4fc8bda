"""Notices about fits whose uncertainty cannot be trusted."""

import numpy as np

from meshgp.kernels import Kernel
from meshgp.observations import ObservationSet
from meshgp.posterior import Posterior
from meshgp.posterior.components import Component
from meshgp.solvers import RowData
from meshgp.support.errors import format_rows, notify


def report_constant_fields(pilot: RowData, kernel: Kernel) -> None:
    constant = np.flatnonzero(pilot.residual_variances == 0)
    if len(constant) and set(kernel.list_variances()) & set(kernel.list_free_parameters()):
        columns = (
            f" in {format_rows(constant, 'column')} (from 0)" if len(pilot.residual_variances) > 1 else ""
        )
        notify(
            f"y{columns} is constant or equal to its trend, so the field's variance cannot be estimated, and "
            "its sd is not a measure of uncertainty",
            remedy="give the kernel a {variance}",
        )


def report_missed_rows(post: Posterior, observations: ObservationSet) -> None:
    """Without noise the mean should interpolate, but jitter can prevent that."""
    fields = observations.fields
    mean = post.predict(observations.rows, covariates=observations.covariates).mean.reshape(fields.shape)
    errors = np.abs(mean - fields) * (observations.noise_sd == 0)[:, None]
    ranges = np.ptp(fields, axis=0)
    if len(rows := np.flatnonzero((errors > 1e-3 * np.where(ranges > 0, ranges, np.inf)).any(axis=1))):
        notify(
            f"no field with this kernel passes through {{rows}}, with errors up to {errors.max():.3g}",
            rows=rows,
            remedy="omit {extra_noise_sd} to estimate it",
        )


def report_insufficient_rank(component: Component, pilot: RowData, rank: int) -> None:
    """Report residuals that correlate with those of their nearest neighbours, which omitted modes cause."""
    from scipy.spatial import KDTree

    rows = pilot[:2000]
    domain = rows.rows.domain
    if rank >= domain.pencil.size or rows.row_count < 20 or not len(domain.modes(8).values):
        return
    residuals = component.regression.subtract_trend(
        rows.columns - component.conditional.predict_mean(rows.rows)
    )
    residuals /= np.sqrt(rows.known_variance + component.noise_variance + 1e-300)[:, None]
    if not pilot.residual_variances.any() or np.abs(residuals).max() < 0.1:  # far within the noise
        return
    residuals *= (component.weights > 0) / np.maximum(np.abs(residuals).max(axis=0), 1e-300)
    # The lowest modes serve as coordinates, which every domain has.
    modes = domain.modes(8)
    embedding = rows.rows.matrix @ modes.vectors[:, :8] / np.sqrt(modes.values[:8])
    pairs = np.column_stack([np.arange(rows.row_count), KDTree(embedding).query(embedding, [2])[1]])
    first, second = np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]]), axis=0).T
    products = (residuals[first] * residuals[second]).sum(axis=1)
    if products.sum() > 3.5 * np.linalg.norm(products):
        correlation = products.mean() / (residuals**2).sum(axis=1).mean()
        notify(
            f"of {rank} omits detail that the data resolve: neighbouring residuals have a correlation of "
            f"{min(correlation, 1):.2f}, so the intervals are too narrow",
            argument="rank",
            remedy="raise {rank}, or omit it to use the whole spectrum",
        )
