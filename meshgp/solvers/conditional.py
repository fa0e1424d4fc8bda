"""The contract of a solver's result: a zero-mean prior conditioned on the columns B."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from meshgp.functionals import LinearFunctional
from meshgp.linalg.dense import split_rows
from meshgp.priors import Prior
from meshgp.priors.base import draw_gaussian
from meshgp.solvers.data import RowData
from meshgp.solvers.gradients import FiniteDifferenceGradient, GradientMoments
from meshgp.support.types import Array, Floats, Indices, Sparse


@dataclass(frozen=True, eq=False, kw_only=True)
class Conditional:
    """A subclass must implement `predict_mean` and `multiply_covariance`. The other methods have defaults.

    `whitened` is W B for some W with W'W = inv(C), and `log_determinant` is that of C. `jitter` is a variance
    that was added to the diagonal of C against rounding. Covariances are conditional on the data.
    """

    max_inverse_block_size: ClassVar[float] = 400  # for a larger fold, conditioning again is faster
    prior: Prior
    data: Any  # GaussianData
    log_determinant: Array
    whitened: Array
    jitter: Array = 0.0

    def predict_mean(self, rows: LinearFunctional) -> Floats:
        """Return k(rows, observed) inv(C) B, (len(rows), c)."""
        raise NotImplementedError

    def multiply_covariance(self, a: LinearFunctional, b: LinearFunctional, vectors: Floats) -> Floats:
        """Return cov(a, b) @ vectors."""
        raise NotImplementedError

    def compute_covariance(self, rows: LinearFunctional) -> Floats:
        return self.multiply_covariance(rows, rows, np.eye(len(rows)))

    def compute_entries(self, points: LinearFunctional, first: Indices, second: Indices) -> Floats:
        """Return cov(points[first[i]], points[second[i]]) for each i. `points` has no weights."""
        pairs = ((points[first[block]], points[second[block]]) for block in split_rows(len(first), 1, 128))
        return np.concatenate([self.multiply_covariance(a, b, np.eye(len(b))).diagonal() for a, b in pairs])

    def compute_variance(self, rows: LinearFunctional) -> Floats:
        """Rows over many points, or few rows, take one product each. The others need only local entries."""
        if rows.weights is None:
            return self.compute_entries(rows, np.arange(len(rows)), np.arange(len(rows)))
        variances = np.empty(len(rows))
        is_direct = (np.diff(rows.weights.indptr) > 64) | (len(rows) <= 256)
        if len(local := rows[~is_direct]):
            variances[~is_direct] = self.contract_entries(local.unweighted, [local.weights], [local.weights])[
                :, 0, 0
            ]
        direct = np.flatnonzero(is_direct)
        for block in filter(len, (direct[x] for x in split_rows(len(direct), 1, 64))):
            variances[block] = self.multiply_covariance(
                rows[block], rows[block], np.eye(len(block))
            ).diagonal()
        return variances

    def contract_entries(self, points: LinearFunctional, left: list[Sparse], right: list[Sparse]) -> Floats:
        """Return the diagonal of left[a] cov(points) right[b]' for all a, b: (q, len(left), len(right))."""
        pattern = sparse.csr_array(sum(map(abs, left))).T.tocsr() @ sum(map(abs, right))
        upper = sparse.triu(pattern if left is right else pattern + pattern.T, format="coo")
        upper.data = self.compute_entries(points, upper.row, upper.col)
        entries = sparse.csr_array(upper + sparse.triu(upper, 1).T)
        products = [matrix @ entries for matrix in left]
        return np.moveaxis(np.array([[(x * matrix).sum(axis=1) for matrix in right] for x in products]), 2, 0)

    def draw_samples(self, rows: LinearFunctional, count: int, rng: np.random.Generator) -> Floats:
        """Return joint draws with zero mean, (len(rows), count)."""
        return draw_gaussian(self.compute_covariance(rows), count, rng)

    def predict_gradient(self, points: LinearFunctional) -> GradientMoments:
        """Differentiate in the coordinates. On a domain, gradients are functionals and this is not needed."""
        return FiniteDifferenceGradient(self, points)

    def prepare_marginals(self, rows: LinearFunctional, previous: "Marginals | None" = None) -> "Marginals":
        """`previous` is the same before rows were appended, from which a solver may derive the new one."""
        return Marginals(self, rows)

    def solve_observations(self) -> tuple[Floats, Floats]:
        """Return inv(C) B and the diagonal of inv(C), from inv(C) = inv(D) - inv(D) cov inv(D)."""
        noise = self.data.noise_variance + self.jitter
        solved = (self.data.columns - self.predict_mean(self.data.rows)) / noise[:, None]
        return solved, (1 - self.compute_variance(self.data.rows) / noise) / noise

    def compute_inverse_block(self, indices: Indices) -> Floats:
        """Return the rows and columns `indices` of inv(C)."""
        noise = self.data.noise_variance[indices] + self.jitter
        return (np.diag(noise) - self.compute_covariance(self.data.rows[indices])) / np.outer(noise, noise)

    def append_rows(self, added: RowData) -> Self | None:
        """Return the conditional with more rows, if that is faster than conditioning again."""
        return None

    def with_host_data(self, data: Any) -> Self:
        """Return the conditional with `data` in place of the copy whose variance is on a JAX device."""
        return replace(self, data=data)

    def get_state(self, columns: Indices) -> dict[str, Any] | None:
        """Return what conditioning again would not reproduce, for these `columns` of B."""
        return None

    def restore_state(self, state: dict[str, Any]) -> Self:
        return self


class Marginals:
    """A conditional's mean `columns` and `variance` at some rows, each computed on first use."""

    def __init__(self, conditional: Any, rows: LinearFunctional) -> None:
        self.conditional = conditional
        self.rows = rows

    @cached_property
    def columns(self) -> Floats:
        return self.conditional.predict_mean(self.rows)

    @cached_property
    def variance(self) -> Floats:
        return self.conditional.compute_variance(self.rows)

    @property
    def has_variance(self) -> bool:
        return "variance" in self.__dict__
