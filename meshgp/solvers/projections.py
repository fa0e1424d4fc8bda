"""F' P F for a tall dense F, and many sparse P that are nearly combinations of each other."""

import numpy as np

from meshgp.linalg.dense import matmul
from meshgp.support.types import Floats, Sparse


class ProjectionCache:
    """An orthonormal basis of the matrices P so far, with F' P F for each member.

    As a search moves the extra noise, the matrices A' W A stay within a space of a few dimensions, and of
    one if the noise is equal. Only a new direction costs a large product. Entries are taken relative to
    those of a `reference` matrix.
    """

    def __init__(self, features: Floats) -> None:
        self.features = features
        self.reference: Sparse = None
        self.directions: list[Floats] = []
        self.projections: list[Floats] = []

    def project(self, matrix: Sparse) -> Floats:
        if not (matrix.nnz and np.all(matrix.data > 0)):
            return self._multiply(matrix)
        if not self._is_near_reference(matrix):
            self.reference = matrix
            self.directions.clear()
            self.projections.clear()
        ratios = matrix.data / self.reference.data
        scale = ratios.max()
        ratios /= scale
        coefficients, remainder = self._orthogonalise(ratios)
        if np.any(np.abs(remainder) > 1e-12 * ratios):
            coefficients.append(np.sqrt(np.einsum("i,i", remainder, remainder)))
            self.directions.append(remainder / coefficients[-1])
            member = self.reference.copy()
            member.data *= self.directions[-1]
            self.projections.append(self._multiply(member))
        return np.einsum("d,dij->ij", scale * np.array(coefficients), self.projections)

    def _is_near_reference(self, matrix: Sparse) -> bool:
        """Past a ratio of 300, small entries would be lost in a combination of large ones."""
        if not 0 < len(self.directions) < 12 or not np.array_equal(matrix.indices, self.reference.indices):
            return False
        ratios = matrix.data / self.reference.data
        return bool(ratios.max() < 300 * ratios.min())

    def _orthogonalise(self, ratios: Floats) -> tuple[list[float], Floats]:
        """Apply Gram-Schmidt twice."""
        coefficients = [0.0] * len(self.directions)
        remainder = ratios.copy()
        for index, direction in 2 * list(enumerate(self.directions)):
            coefficient = np.einsum("i,i", direction, remainder)
            coefficients[index] += coefficient
            remainder -= coefficient * direction
        return coefficients, remainder

    def _multiply(self, matrix: Sparse) -> Floats:
        return matmul(self.features.T, matrix @ self.features)
