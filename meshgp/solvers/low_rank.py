"""The Woodbury solver, for a prior with m features.

The field is V u with V = Phi sqrt(S) and u ~ N(0, I). One Cholesky factor of the m by m matrix
Z = I + V' inv(D) V gives the likelihood and the posterior of u, and nothing n by n is formed.
"""

from collections.abc import Collection
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import qr

from meshgp.kernels import Kernel
from meshgp.linalg.dense import (
    BLAS_BLOCK_SIZE,
    cholesky,
    compute_log_determinant,
    compute_triangular_root,
    get_namespace,
    invert_cholesky,
    matmul,
    solve_cholesky,
    solve_lower,
    split_rows,
)
from meshgp.priors import Prior
from meshgp.priors.features import FeatureForm
from meshgp.solvers.base import (
    Breakdown,
    Directions,
    LikelihoodGradient,
    PreparedSystem,
    Solver,
    Unsupported,
    differentiate_noise,
    make_noise_error,
)
from meshgp.solvers.conditional import Conditional
from meshgp.solvers.data import GaussianData, RowData
from meshgp.solvers.low_rank_conditional import LowRankConditional
from meshgp.solvers.projections import ProjectionCache
from meshgp.support.errors import InputError
from meshgp.support.jax_bridge import to_host
from meshgp.support.types import Array, Floats

type Factorisation = tuple[Array, Array, Array]  # the factor of Z, the mean of u, and the whitened columns


class LowRankSolver(Solver):
    name = "low-rank"
    needs_rows = False
    supports_jax = True

    def estimate_cost(self, prior: Prior, data: GaussianData) -> float | InputError:
        if prior.feature_count is None:
            return Unsupported("Matern or RBF kernels on a mesh or graph, and a rank")
        return float(prior.feature_count) ** 3 if data.has_noise else make_noise_error(data, self.name)

    def prepare_system(self, prior: Prior, data: GaussianData) -> PreparedSystem:
        return LowRankSystem(prior, data)


class LowRankSystem(PreparedSystem):
    def __init__(self, prior: Prior, data: GaussianData) -> None:
        super().__init__(prior, data)
        identity = sparse.eye_array(prior.parts[0].expansion.domain.pencil.size, format="csr")  # type: ignore[attr-defined]
        self.features = FeatureForm(prior.parts).evaluate([identity] * len(prior.parts), data.support)
        self.projections = ProjectionCache(self.features)

    def condition_prior(
        self, kernel: Kernel, data: Any, is_searching: bool = False
    ) -> Conditional | Breakdown:
        prior = self.prior.with_kernel(kernel)
        form = FeatureForm(prior.parts)
        xp = get_namespace(form.variances, data.extra_variance)
        scales = xp.sqrt(form.variances + 1e-300)  # keeps the derivative finite
        result = self._factor_sums(scales, data) if xp is np else self._factor_rows(scales, data)
        if result is None:
            return Breakdown(
                "the noise is too small beside the field for sums of rows", remedy="give a larger {noise_sd}"
            )
        factor, mode, whitened = map(to_host, result)
        return LowRankConditional(
            prior=prior,
            data=data,
            log_determinant=to_host(compute_log_determinant(result[0]) + data.compute_log_determinant()),
            whitened=whitened,
            form=form,
            scales=to_host(scales),
            factor=factor,
            mode=mode,
        )

    def _project_precision(self, scales: Floats, data: GaussianData, power: int) -> Floats:
        """Return V' W V."""
        return self.projections.project(data.compute_precision(power)) * scales[:, None] * scales

    def _factor_sums(self, scales: Floats, data: Any) -> Factorisation | None:
        """Use the normal equations, and QR where they lose too many digits."""
        factor = cholesky(self._project_precision(scales, data, 1), 1.0)
        if not _is_well_conditioned(factor):
            has_few_rows = data.has_rows and data.row_count <= 2 * len(self.features)
            if not has_few_rows and (result := self._factor_root(scales, data)):
                return result
            if data.has_rows:
                return self._factor_rows(scales, data)
        if not np.isfinite(factor[-1, -1]):
            return None
        information = scales[:, None] * matmul(self.features.T, data.compute_information_vector())
        return self._add_residuals(factor, solve_cholesky(factor, information), scales, data)

    def _add_residuals(
        self, factor: Floats, mode: Floats, scales: Floats, data: GaussianData
    ) -> Factorisation:
        residual_factor = data.compute_residual_factor(matmul(self.features, scales[:, None] * mode))
        return factor, mode, np.vstack([residual_factor, mode])

    @cached_property
    def _orthonormal_features(self) -> tuple[ProjectionCache, Floats]:
        """Q and T of features = Q T. Modes that differ mostly in a collar are nearly dependent here."""
        basis, triangle = qr(self.features, mode="economic", check_finite=False)
        return ProjectionCache(np.ascontiguousarray(basis)), triangle

    def _factor_root(self, scales: Floats, data: GaussianData) -> Factorisation | None:
        """Apply QR to a root of Q' W Q in place of the rows. None if unequal noise spoils that root too."""
        projections, triangle = self._orthonormal_features
        inner = cholesky(projections.project(data.compute_precision()))
        if not _is_well_conditioned(inner):
            return None
        information = solve_lower(inner, matmul(projections.features.T, data.compute_information_vector()))
        rows = np.hstack([matmul(inner.T, triangle * scales), information])
        root = compute_triangular_root(np.vstack([rows, np.eye(len(scales), rows.shape[1])]))
        factor, mode, _ = _split_root(root, len(scales))
        return self._add_residuals(factor, mode, scales, data)

    def _factor_rows(self, scales: Array, data: RowData) -> Factorisation:
        """Apply QR to [V B; I 0] with the most precise rows first, which keeps twice the digits."""
        xp = get_namespace(scales, data.extra_variance)
        order = np.argsort(data.known_variance, kind="stable")
        noise_sd = xp.sqrt(data.noise_variance)
        width = len(scales) + data.columns.shape[1]
        root = xp.eye(len(scales), width).T
        for block in split_rows(len(order), width, 4 * BLAS_BLOCK_SIZE):
            indices = order[block]
            rows = xp.hstack(
                [(data.rows.support_matrix[indices] @ self.features) * scales, data.columns[indices]]
            )
            root = compute_triangular_root(xp.vstack([rows / noise_sd[indices][:, None], root.T]))
        return _split_root(root, len(scales))

    def differentiate_likelihood(
        self, conditional: Any, directions: Directions, names: Collection[str]
    ) -> LikelihoodGradient:
        data = conditional.data
        variances = conditional.form.variances
        inverse = invert_cholesky(conditional.factor)
        second_moments = (directions.apply(conditional.mode) ** 2).sum(axis=1)
        by_log_variance = (second_moments - directions.field_count * (1 - inverse.diagonal())) / 2
        by_kernel = conditional.form.pull_back(
            by_log_variance / np.where(variances > 1e-200, variances, np.inf), names
        )
        latent = matmul(self.features, conditional.scales[:, None] * conditional.mode)
        trace = self._compute_trace(conditional, inverse)
        return LikelihoodGradient(
            by_kernel, differentiate_noise(data, data.compute_residual_factor(latent, 2), trace, directions)
        )

    def _compute_trace(self, conditional: LowRankConditional, inverse: Floats) -> float:
        """Return tr(inv(Z) V' W^2 V)."""
        if _is_well_conditioned(conditional.factor):
            return np.einsum(
                "ij,ij", inverse, self._project_precision(conditional.scales, conditional.data, 2)
            )
        projections, triangle = self._orthonormal_features
        whitened = solve_lower(conditional.factor, (triangle * conditional.scales).T)
        return np.einsum(
            "ij,ij", matmul(whitened, projections.project(conditional.data.compute_precision(2))), whitened
        )


def _split_root(root: Array, rank: int) -> Factorisation:
    """Split the triangular root of the Gram matrix of [V B; I 0]."""
    factor = get_namespace(root).asarray(root[:rank, :rank], copy=True)
    return factor, solve_lower(factor, root[rank:, :rank].T, transposed=True), root[rank:, rank:].T


def _is_well_conditioned(factor: Floats) -> bool:
    """Return whether each squared pivot keeps 1e-7 of its diagonal entry."""
    return bool(np.all(factor.diagonal() ** 2 > 1e-7 * np.einsum("ij,ij->i", factor, factor)))
