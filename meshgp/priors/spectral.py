"""Matern and RBF kernels on a domain: functions of its Laplacian."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from meshgp.functionals import LinearFunctional
from meshgp.linalg.cholesky import get_analysis
from meshgp.linalg.complex_step import compute_log_derivative
from meshgp.linalg.dense import BLAS_BLOCK_SIZE, matmul
from meshgp.linalg.row_products import compute_row_products
from meshgp.priors.base import Gram, GramDerivatives, Prior
from meshgp.priors.expansion import Expansion, expand_spectrum, has_fast_decay, truncate_spectrum
from meshgp.priors.parameter import Parameter
from meshgp.priors.refinement import refine_tail
from meshgp.priors.spectral_parameters import describe_spectral_parameters
from meshgp.priors.subgrid import compute_bridge_features
from meshgp.support.types import Array, Floats, Indices, Mask, Sparse


@dataclass(frozen=True, eq=False)
class SpectralPrior(Prior):
    """k(x, x') = sum_j S(lambda_j) phi_j(x) phi_j(x'), over all modes or over the lowest `rank`.

    `is_unobserved` marks the connected components without data. `has_corrections` enables the cap on their
    variance, and the subgrid term; it is off for models that were saved in format version 1.
    """

    expansion: Expansion
    rank: int | None = None
    is_unobserved: Mask | None = None
    has_corrections: bool = True

    def describe_parameters(
        self, rows: LinearFunctional, row_count: int, extents: Any, data_variance: float
    ) -> dict[str, Parameter]:
        return describe_spectral_parameters(self.kernel, self.expansion, row_count, data_variance)

    def compute_log_spectrum(self, eigenvalues: Array) -> Array:
        return self.kernel.compute_log_spectrum(eigenvalues, self.expansion.domain.dimension)

    @cached_property
    def _relative_weights(self) -> Array:
        return self.expansion.compute_weights(self.compute_log_spectrum)

    @cached_property
    def scale(self) -> Array:
        """S at the lowest eigenvalue, such that the prior variance averages to the kernel's `variance`."""
        return self.kernel.variance / (self._relative_weights @ self.expansion.mean_variances)

    @cached_property
    def weights(self) -> Array:
        """The weights of the expansion's matrices."""
        return self.scale * self._relative_weights

    def differentiate_weights(self, name: str) -> Floats:
        """Return d weights / d log(the parameter `name`)."""
        if name == "variance":
            return self.weights
        return compute_log_derivative(
            lambda value: self.with_kernel(self.kernel.with_parameters({name: value})).weights,
            getattr(self.kernel, name),
        )

    def map_to_unknowns(self, rows: LinearFunctional) -> Sparse:
        """Return `rows` as a matrix on the unknowns, with the variance of unobserved components capped.

        The constant mode of a component of mass m has the variance S(0) / m, which diverges as m falls.
        Where no data constrain it, the component is scaled down until that is the kernel's `variance`.
        """
        if self.is_unobserved is None:
            return rows.matrix
        pencil = self.expansion.domain.pencil
        variances = self.scale * (pencil.null_vectors**2).sum(axis=1)
        amplitudes = (
            np.maximum(variances * self.is_unobserved[pencil.component_labels] / self.kernel.variance, 1)
            ** -0.5
        )
        return rows.matrix @ sparse.diags_array(amplitudes, format="csr")

    def compute_covariance(self, a: LinearFunctional, b: LinearFunctional) -> Floats:
        expansion = self.expansion
        constant_weight, mode_weights, coefficients = expansion.split_weights(self.weights)
        matrices = self.map_to_unknowns(a), self.map_to_unknowns(b)
        of_tail = expansion.resolvents.compute_block(coefficients, *matrices) if expansion.tail else None
        constants = expansion.constants[:, np.unique((matrices[1] @ expansion.constants).indices)]
        left, right = (np.hstack([(x @ constants).toarray(), x @ expansion.modes.vectors]) for x in matrices)
        weights = np.append(np.full(constants.shape[1], constant_weight), mode_weights)
        return matmul(left, (right * weights).T, plus=of_tail)

    def prepare_gram(self, rows: LinearFunctional) -> Callable[[Any], Gram]:
        terms = _GramTerms(self.expansion, rows.matrix)
        return lambda kernel: terms.compute_gram(self.with_kernel(kernel))

    def compute_entries(self, points: LinearFunctional, first: Indices, second: Indices) -> Floats:
        expansion = self.expansion
        constant_weight, mode_weights, coefficients = expansion.split_weights(self.weights)
        matrix = self.map_to_unknowns(points)
        constants = matrix @ expansion.constants
        entries = constant_weight * (constants[first] * constants[second]).sum(axis=1)
        block_rows = BLAS_BLOCK_SIZE // max(len(mode_weights), 1)
        entries += compute_row_products(
            lambda rows: matrix[rows] @ expansion.modes.vectors, first, second, block_rows, None, mode_weights
        )
        if expansion.tail:
            entries += compute_bilinear_forms(
                lambda pattern: matmul(expansion.resolvents.compute_entries(pattern).T, coefficients),
                matrix[first],
                matrix[second],
            )
        return entries

    def multiply_covariance(self, a: LinearFunctional, b: LinearFunctional, vectors: Floats) -> Floats:
        return self.map_to_unknowns(a) @ self.expansion.multiply(
            self.weights, self.map_to_unknowns(b).T @ vectors
        )

    def draw_samples(self, rows: LinearFunctional, count: int, rng: np.random.Generator) -> Floats:
        """Filter white noise by the square root of the spectrum."""
        root_weights = self.expansion.compute_weights(
            lambda eigenvalues: self.compute_log_spectrum(eigenvalues) / 2
        )
        mass = self.expansion.domain.pencil.mass
        noise = np.sqrt(self.scale * mass)[:, None] * rng.standard_normal((len(mass), count))
        return self.map_to_unknowns(rows) @ self.expansion.multiply(root_weights, noise)

    @property
    def feature_count(self) -> int | None:
        return None if self.expansion.tail else self.expansion.rank

    @property
    def has_precision_form(self) -> bool:
        return self.rank is None and not has_fast_decay(self.kernel, self.expansion.domain.dimension)

    def truncate(self, rank: int) -> Self:
        return replace(self, expansion=truncate_spectrum(self.expansion.domain, rank), rank=rank)

    def compute_variance_cut(self) -> float:
        """Return the fraction of the whole spectrum's prior variance that `rank` omits."""
        if self.rank is None:
            return 0.0
        whole = SpectralPrior(self.kernel, expand_spectrum(self.expansion.domain, self.kernel))
        return float(max(1 - whole.scale / self.scale, 0))

    def refine(self, total_precision: float) -> Self:
        if self.has_precision_form or not self.expansion.tail:
            return self
        expansion = expand_spectrum(self.expansion.domain, self.kernel)
        return replace(
            self,
            expansion=refine_tail(self.kernel, expansion, total_precision) if expansion.tail else expansion,
        )

    def covers(self, other: Self) -> bool:
        if self.rank or other.rank:
            return bool(self.rank and other.rank and self.rank >= other.rank)
        tail = self.expansion.tail
        if tail is None or other.expansion.tail is None:
            return tail is None
        return self.expansion.rank >= other.expansion.rank and tail.has_similar_shifts(other.expansion.tail)

    def mark_observed(self, support: Indices) -> Self:
        components = self.expansion.domain.pencil.component_labels
        is_unobserved = np.bincount(components[support], minlength=components.max() + 1) == 0
        return replace(
            self, is_unobserved=is_unobserved if self.has_corrections and is_unobserved.any() else None
        )

    def compute_subgrid_features(self, rows: LinearFunctional) -> Sparse | None:
        if self.rank is not None or not self.has_corrections:
            return None
        return compute_bridge_features(rows, self.kernel, self.scale)

    @property
    def block_size(self) -> int:
        return self.expansion.resolvents.block_size if self.expansion.tail else BLAS_BLOCK_SIZE

    @property
    def gram_matrix_count(self) -> int:
        return 1 + (len(self.expansion.tail.shifts) if self.expansion.tail else 0)

    @property
    def has_estimated_entries(self) -> bool:
        return self.expansion.tail is not None and get_analysis(self.expansion.domain.pencil) is None

    def find_local_order(self, rows: LinearFunctional) -> Indices | None:
        if not self.expansion.tail:
            return None
        elimination_ranks = np.argsort(self.expansion.resolvents.order)
        return np.argsort((rows.matrix != 0).multiply(elimination_ranks).max(axis=1).toarray())


def compute_bilinear_forms(
    compute_entries: Callable[[Sparse], Floats], left: Sparse, right: Sparse
) -> Floats:
    """Return the diagonal of left X right', given the entries of X on any CSR pattern."""
    pattern = sparse.csr_array(abs(left).T @ abs(right))
    pattern.sort_indices()
    pattern.data = compute_entries(pattern)
    return ((left @ pattern) * right).sum(axis=1)


class _GramTerms:
    """An expansion's matrices at the observations. They do not depend on the parameters."""

    def __init__(self, expansion: Expansion, rows: Sparse) -> None:
        self.size = rows.shape[0]
        features = expansion.evaluate_features(rows)
        is_nonzero = features.any(axis=0)
        self.features = features[:, is_nonzero]
        self.indices = expansion.feature_indices[is_nonzero]
        self.mode_count = 1 + len(expansion.modes.values)
        self.tails = (
            expansion.resolvents.compute_grams(rows)
            if expansion.tail
            else np.zeros((0, self.size, self.size))
        )

    def compute_gram(self, prior: SpectralPrior) -> Gram:
        flat_tails = self.tails.reshape(-1, self.size**2)
        of_tail = None
        if len(flat_tails):
            of_tail = matmul(flat_tails.T, prior.weights[self.mode_count :]).reshape(self.size, self.size)
        matrix = matmul(self.features * prior.weights[self.indices], self.features.T, plus=of_tail)

        def pullback(cotangent: Floats, probe: Floats, names: Collection[str]) -> GramDerivatives:
            by_feature = np.einsum("ij,ij->j", matmul(cotangent, self.features), self.features)
            by_weight = np.append(
                np.bincount(self.indices, by_feature, self.mode_count), matmul(flat_tails, cotangent.ravel())
            )
            projected_probe = matmul(self.features.T, probe)
            tail_products = matmul(self.tails.reshape(-1, self.size), probe).reshape(-1, self.size)
            result = GramDerivatives({}, {})
            for name in names:
                derivative = prior.differentiate_weights(name)
                result.gradient[name] = np.einsum("w,w", by_weight, derivative)
                result.products[name] = matmul(self.features, projected_probe * derivative[self.indices])
                result.products[name] += matmul(tail_products.T, derivative[self.mode_count :])
            return result

        return Gram(matrix, pullback)
