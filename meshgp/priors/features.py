"""The feature form of a prior: f = Phi w with independent coefficients. The parts' features concatenate."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np

from meshgp.functionals import LinearFunctional
from meshgp.kernels.base import select_prefix
from meshgp.linalg.dense import BLAS_BLOCK_SIZE, get_namespace, matmul, split_rows
from meshgp.priors.sums import select_part
from meshgp.support.types import Array, Floats, Sparse


@dataclass(frozen=True, eq=False)
class FeatureForm:
    """`parts` are spectral priors without a tail. There are m features in all."""

    parts: tuple[Any, ...]

    @cached_property
    def variances(self) -> Array:
        """The prior variance of each coefficient, (m,)."""
        variances = [part.weights[part.expansion.feature_indices] for part in self.parts]
        return get_namespace(*variances).concatenate(variances)

    def pull_back(self, by_variance: Floats, names: Collection[str]) -> dict[str, float]:
        """Map derivatives in `variances` to derivatives in the logarithms of the parameters `names`."""
        gradient = {}
        for index, (part, cotangent) in enumerate(
            zip(self.parts, self._split_parts(by_variance), strict=True)
        ):
            full_names = dict(zip(names, names, strict=True))
            for name, full_name in (
                select_prefix(full_names, index) if self.parts[1:] else full_names
            ).items():
                gradient[full_name] = np.einsum(
                    "m,m", cotangent, part.differentiate_weights(name)[part.expansion.feature_indices]
                )
        return gradient

    def map_to_unknowns(self, rows: LinearFunctional) -> list[Sparse]:
        """Return, for each part, the matrix that `rows` applies to its unknowns."""
        return [part.map_to_unknowns(select_part(rows, index)) for index, part in enumerate(self.parts)]

    def evaluate(self, matrices: list[Sparse], rows: Any = slice(None)) -> Floats:
        """Return Phi at some `rows` of the result of `map_to_unknowns`."""
        features = [
            part.expansion.evaluate_features(x[rows]) for part, x in zip(self.parts, matrices, strict=True)
        ]
        return np.hstack(features) if features[1:] else features[0]

    def multiply(self, rows: LinearFunctional, coefficients: Floats) -> Floats:
        """Return Phi @ coefficients, in bounded memory."""
        result = np.zeros((len(rows), coefficients.shape[1]))
        for part, matrix, own in zip(
            self.parts, self.map_to_unknowns(rows), self._split_parts(coefficients), strict=True
        ):
            expansion = part.expansion
            if len(rows) > matrix.shape[1] // 8:
                of_constants, of_modes = np.split(own, [expansion.constants.shape[1]])
                result += matrix @ (
                    expansion.constants @ of_constants + matmul(expansion.modes.vectors, of_modes)
                )
                continue
            for block in split_rows(len(rows), len(own), BLAS_BLOCK_SIZE):
                result[block] += matmul(expansion.evaluate_features(matrix[block]), own)
        return result

    def multiply_transpose(self, rows: LinearFunctional, vectors: Floats) -> Floats:
        """Return Phi' @ vectors, in bounded memory."""
        matrices = self.map_to_unknowns(rows)
        blocks = split_rows(len(rows), len(self.variances), BLAS_BLOCK_SIZE)
        return reduce(add, (matmul(self.evaluate(matrices, block).T, vectors[block]) for block in blocks))

    def _split_parts(self, values: Floats) -> list[Floats]:
        return np.split(values, np.cumsum([part.feature_count for part in self.parts[:-1]], dtype=int))
