"""Kriging by the textbook formulas, on the whole spectrum from dense `eigh`."""

from functools import cache
from types import SimpleNamespace

import numpy as np
from scipy.linalg import cholesky, eigh, solve_triangular

import meshgp as mg


@cache
def compute_spectrum(domain):
    inverse_root_mass = domain.pencil.mass**-0.5
    values, vectors = eigh(
        inverse_root_mass[:, None] * domain.pencil.stiffness.toarray() * inverse_root_mass, driver="evd"
    )
    return np.maximum(values, 0), inverse_root_mass[:, None] * vectors


def compute_prior_root(domain, kernel, rank=None):
    """Return R, with one row per unknown, such that the prior covariance is R R'."""
    values, vectors = (array[..., :rank] for array in compute_spectrum(domain))
    if isinstance(kernel, mg.RBF):
        density = np.exp(-(kernel.lengthscale**2) * values / 2)
    else:
        density = (2 * kernel.nu / kernel.lengthscale**2 + values) ** -(kernel.nu + domain.dimension / 2)
    mean_variance = domain.measure @ vectors**2 @ density / domain.total_measure
    return vectors * np.sqrt(density * kernel.variance / mean_variance)


def compute_kriging(K, cross_cov, prior_cov, H, H_new, y, noise_variance):
    """Universal kriging. `prior_cov` is the prior covariance of the new points, or only its diagonal."""
    factor = cholesky(K + np.diag(np.broadcast_to(noise_variance, len(y))), lower=True)
    H, y, cross_cov = (solve_triangular(factor, array, lower=True) for array in (H, y, cross_cov.T))
    G = H.T @ H
    beta = np.linalg.solve(G, H.T @ y)
    residual = y - H @ beta
    trend_residual = H_new - cross_cov.T @ H
    left = np.hstack([-cross_cov.T, trend_residual @ np.linalg.inv(G)])
    right = np.hstack([cross_cov.T, trend_residual])
    cov = prior_cov + (left @ right.T if prior_cov.ndim == 2 else (left * right).sum(axis=1))
    ml = -np.log(factor.diagonal()).sum() - (residual @ residual + len(y) * np.log(2 * np.pi)) / 2
    reml = ml + (len(beta) * np.log(2 * np.pi) - np.linalg.slogdet(G)[1]) / 2
    sd = np.sqrt(cov.diagonal() if prior_cov.ndim == 2 else cov)
    return SimpleNamespace(
        mean=H_new @ beta + cross_cov.T @ residual, sd=sd, cov=cov, beta=beta, ml=ml, reml=reml
    )


def krige_sites(sites, y, kernel, noise_variance, where, rank=None, full=False):
    """Predict at `where` from `y` at `sites`, with a constant trend."""
    root = compute_prior_root(sites.domain, kernel, rank)
    observed_root = sites.matrix @ root
    new_root = where.matrix @ root
    prior_cov = new_root @ new_root.T if full else (new_root**2).sum(axis=1)
    H = np.ones((len(y), 1))
    H_new = np.ones((len(new_root), 1))
    return compute_kriging(
        observed_root @ observed_root.T, new_root @ observed_root.T, prior_cov, H, H_new, y, noise_variance
    )


def sample_observations(sites, kernel, noise_sd, rng):
    root = compute_prior_root(sites.domain, kernel)
    field = root @ rng.standard_normal(root.shape[1])
    return sites.matrix @ field + noise_sd * rng.standard_normal(len(sites))
