"""Dense kriging for rows that repeat: each distinct functional enters once, with its weighted mean."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from meshgp.kernels import Kernel
from meshgp.linalg.dense import invert_cholesky
from meshgp.priors import Prior
from meshgp.solvers.base import (
    Breakdown,
    Directions,
    LikelihoodGradient,
    PreparedSystem,
    Solver,
    differentiate_noise,
    make_noise_error,
)
from meshgp.solvers.conditional import Conditional
from meshgp.solvers.data import RowData
from meshgp.solvers.dense import DenseSystem, compute_cotangent, estimate_dense_cost
from meshgp.solvers.dense_conditional import DenseConditional
from meshgp.support.errors import InputError
from meshgp.support.types import Floats, Indices


class ReplicatedSolver(Solver):
    name = "replicated"

    def estimate_cost(self, prior: Prior, data: Any) -> float | InputError:
        """The search has no curvature here, and passes over all the rows at each step."""
        if not data.has_noise:
            return make_noise_error(data, self.name)
        row_count = data.row_count
        distinct_count = data.rows.count_distinct_rows() if row_count > 300 else row_count
        cost = estimate_dense_cost(prior, distinct_count)
        if isinstance(cost, InputError):
            return cost
        if distinct_count >= 0.7 * row_count:
            return 1.01 * row_count**3
        return (8 if row_count > max(10_000, 2 * distinct_count) else 1) * cost + 4000 * row_count

    def prepare_system(self, prior: Prior, data: Any) -> PreparedSystem:
        return ReplicatedSystem(prior, data)


@dataclass(frozen=True, eq=False, kw_only=True)
class ReplicatedConditional(DenseConditional):
    """`factored` holds the means of the `groups` of rows. `whitened` also holds the scatter about them."""

    max_inverse_block_size = Conditional.max_inverse_block_size
    groups: Indices

    def solve_observations(self) -> tuple[Floats, Floats]:
        """Add each row's part within its group to its share of the group's own."""
        weights = self.data.compute_weights()
        fractions = weights * self.factored.known_variance[self.groups]
        repeated_weights = weights * (np.bincount(self.groups)[self.groups] > 1)
        within = repeated_weights[:, None] * (self.data.columns - self.factored.columns[self.groups])
        diagonal = (
            repeated_weights * (1 - fractions) + fractions**2 * self.compute_inverse_diagonal()[self.groups]
        )
        return within + fractions[:, None] * self.solved_columns[self.groups], diagonal

    compute_inverse_block = Conditional.compute_inverse_block
    prepare_marginals = Conditional.prepare_marginals
    append_rows = Conditional.append_rows
    get_state = Conditional.get_state


class ReplicatedSystem(PreparedSystem):
    def __init__(self, prior: Prior, data: RowData) -> None:
        super().__init__(prior, data)
        self.groups = data.rows.unique_indices
        self.membership = sparse.csc_array(
            (np.ones(data.row_count), self.groups, np.arange(data.row_count + 1))
        )
        self.distinct = data[np.unique(self.groups, return_index=True)[1]]
        self.dense = DenseSystem(prior, self.distinct)

    def condition_prior(
        self, kernel: Kernel, data: RowData, is_searching: bool = False
    ) -> Conditional | Breakdown:
        weights = data.compute_weights()
        variances = 1 / (self.membership @ weights)
        means = self.membership @ (weights[:, None] * data.columns) * variances[:, None]
        grouped = replace(self.distinct, columns=means, known_variance=variances, extra_variance=0.0)
        inner = self.dense.condition_prior(kernel, grouped, is_searching)
        if isinstance(inner, Breakdown):
            return inner
        return ReplicatedConditional(
            prior=inner.prior,
            data=data,
            log_determinant=inner.log_determinant + data.compute_log_determinant() - np.log(variances).sum(),
            whitened=np.vstack([inner.whitened, data.compress_residuals(data.columns - means[self.groups])]),
            jitter=inner.jitter,
            factor=inner.factor,
            factored=grouped,
            groups=self.groups,
        )

    def differentiate_likelihood(
        self, conditional: Any, directions: Directions, names: Collection[str]
    ) -> LikelihoodGradient:
        data = conditional.data
        noise = conditional.factored.known_variance
        inverse = invert_cholesky(conditional.factor)
        latent = conditional.factored.columns - noise[:, None] * conditional.solved_columns
        trace = float((noise - noise**2 * inverse.diagonal()) @ (self.membership @ data.compute_weights(2)))
        residual_factor = data.compress_residuals(data.columns - latent[self.groups], 2)
        gram = self.dense.get_gram(conditional.prior.kernel)
        cotangent, _ = compute_cotangent(conditional, gram, inverse, directions)
        by_kernel = gram.pullback(cotangent, np.zeros(len(noise)), names).gradient
        return LikelihoodGradient(by_kernel, differentiate_noise(data, residual_factor, trace, directions))
