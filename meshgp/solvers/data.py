"""The data as solvers see them: columns B = [H, Y] at functionals A, with noise variances D."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from meshgp.functionals import LinearFunctional
from meshgp.linalg.dense import compute_triangular_root, get_namespace
from meshgp.priors import Prior
from meshgp.support.types import Array, Floats, Indices, Sparse

type WeightFunction = Callable[[Array], Array]  # of each row's known noise variance


@dataclass(frozen=True, eq=False, kw_only=True)
class GaussianData:
    """Weighted sums over the rows, with W = D^-power. On a domain, A has a column for each of `support`.

    D is each row's known variance plus `extra_variance`, which is None while it is still to be estimated.
    The first `term_count` columns of B are H.
    """

    has_rows: ClassVar[bool] = False
    term_count: int
    extra_variance: Array = None

    @property
    def row_count(self) -> int:
        raise NotImplementedError

    @property
    def min_known_variance(self) -> float:
        raise NotImplementedError

    @property
    def support(self) -> Indices:
        """The unknowns on which some row depends, ascending."""
        raise NotImplementedError

    def sum_over_rows(self, function: WeightFunction) -> Array:
        """Return the sum of `function` of the known variances."""
        raise NotImplementedError

    def compute_precision(self, power: int = 1) -> Sparse:
        """Return A' W A."""
        raise NotImplementedError

    def compute_information_vector(self, power: int = 1) -> Floats:
        """Return A' W B."""
        raise NotImplementedError

    def compute_residual_factor(self, latent: Floats, power: int = 1) -> Floats:
        """Return R with R'R = (B - A latent)' W (B - A latent)."""
        raise NotImplementedError

    def join(self, other: "RowData") -> Self:
        raise NotImplementedError

    def select_fields(self, indices: Indices, multipliers: Any = 1.0) -> Self:
        """Return the data with H and these columns of Y, multiplied."""
        raise NotImplementedError

    def add_subgrid_variance(self, prior: Prior) -> Self:
        """Return the data whose noise includes the variation that the prior's discretisation omits."""
        return self

    def with_extra_variance(self, extra_variance: Array) -> Self:
        return replace(self, extra_variance=extra_variance)

    @property
    def has_noise(self) -> bool:
        """Whether every row has a positive variance. One that is to be estimated, or traced, counts."""
        return not isinstance(self.extra_variance, float) or self.min_known_variance + self.extra_variance > 0

    @property
    def mean_known_variance(self) -> float:
        return float(self.sum_over_rows(lambda known: known) / self.row_count)

    def make_weight_function(self, power: int) -> WeightFunction:
        return (lambda known: (known + self.extra_variance) ** -power) if power else np.ones_like

    def compute_total_precision(self) -> float:
        """Return the trace of inv(D), which is infinite if some row has no noise."""
        return self.sum_over_rows(self.make_weight_function(1)) if self.has_noise else np.inf

    def compute_log_determinant(self) -> Array:
        """Return log det D."""
        return self.sum_over_rows(
            lambda known: get_namespace(self.extra_variance).log(known + self.extra_variance)
        )


@dataclass(frozen=True, eq=False)
class RowData(GaussianData):
    """Rows in memory: `columns` (n, c) at `rows`, with `known_variance` (n,)."""

    has_rows = True
    rows: LinearFunctional
    columns: Floats
    known_variance: Floats
    subgrid_variance: Floats | None = None

    def __getitem__(self, indices: Any) -> Self:
        return replace(
            self,
            rows=self.rows[indices],
            columns=self.columns[indices],
            known_variance=self.known_variance[indices],
            subgrid_variance=None,
        )

    def join(self, other: "RowData") -> Self:
        return replace(
            self,
            rows=self.rows.join(other.rows),
            columns=np.vstack([self.columns, other.columns]),
            known_variance=np.append(self.known_variance, other.known_variance),
            subgrid_variance=None,
        )

    def select_fields(self, indices: Indices, multipliers: Any = 1.0) -> Self:
        fields = self.columns[:, self.term_count + indices] * multipliers
        return replace(self, columns=np.hstack([self.columns[:, : self.term_count], fields]))

    def add_subgrid_variance(self, prior: Prior) -> Self:
        features = prior.compute_subgrid_features(self.rows)
        return self if features is None else replace(self, subgrid_variance=(features**2).sum(axis=1))

    @property
    def row_count(self) -> int:
        return len(self.known_variance)

    @cached_property
    def min_known_variance(self) -> float:
        return float(self.known_variance.min())

    @property
    def mean_known_variance(self) -> float:
        return float(self.known_variance.mean())

    @property
    def support(self) -> Indices:
        return self.rows.support

    @cached_property
    def residual_variances(self) -> Floats:
        """The mean square of each column of Y, from which its least-squares trend has been subtracted."""
        return np.mean(self.columns[:, self.term_count :] ** 2, axis=0)

    @property
    def noise_variance(self) -> Array:
        """The diagonal of D."""
        return self._fixed_variance + self.extra_variance

    @property
    def _fixed_variance(self) -> Floats:
        return (
            self.known_variance
            if self.subgrid_variance is None
            else self.known_variance + self.subgrid_variance
        )

    def sum_over_rows(self, function: WeightFunction) -> Array:
        return function(self._fixed_variance).sum()

    def compute_weights(self, power: int = 1) -> Floats:
        return self.make_weight_function(power)(self._fixed_variance)

    def compute_precision(self, power: int = 1) -> Sparse:
        matrix = self.rows.support_matrix
        entries = matrix.data * np.repeat(self.compute_weights(power), np.diff(matrix.indptr))
        return self.rows.support_transpose @ sparse.csr_array(
            (entries, matrix.indices, matrix.indptr), matrix.shape
        )

    def compute_information_vector(self, power: int = 1) -> Floats:
        return self.rows.support_matrix.T @ (self.compute_weights(power)[:, None] * self.columns)

    def compute_residual_factor(self, latent: Floats, power: int = 1) -> Floats:
        return self.compress_residuals(self.columns - self.rows.support_matrix @ latent, power)

    def compress_residuals(self, residuals: Floats, power: int = 1) -> Floats:
        """Return R with R'R = residuals' W residuals. QR is skipped where its cost, n c^2, would dominate."""
        weighted = np.sqrt(self.compute_weights(power))[:, None] * residuals
        return compute_triangular_root(weighted).T if weighted.shape[1] <= 128 else weighted
