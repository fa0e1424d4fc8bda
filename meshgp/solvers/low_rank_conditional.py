"""Predictions from the posterior of a feature form's coefficients."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from meshgp.functionals import LinearFunctional
from meshgp.linalg.dense import BLAS_BLOCK_SIZE, matmul, solve_cholesky, solve_lower
from meshgp.linalg.row_products import compute_row_products
from meshgp.priors.features import FeatureForm
from meshgp.priors.spectral import compute_bilinear_forms
from meshgp.solvers.conditional import Conditional
from meshgp.support.types import Array, Floats, Indices, Sparse


@dataclass(frozen=True, eq=False, kw_only=True)
class LowRankConditional(Conditional):
    """The field is Phi (scales * u). For each column, u has mean `mode` and precision factor factor'."""

    form: FeatureForm
    scales: Array
    factor: Array
    mode: Array

    def predict_mean(self, rows: LinearFunctional) -> Floats:
        return self.form.multiply(rows, self.scales[:, None] * self.mode)

    def multiply_covariance(self, a: LinearFunctional, b: LinearFunctional, vectors: Floats) -> Floats:
        solved = solve_cholesky(self.factor, self.scales[:, None] * self.form.multiply_transpose(b, vectors))
        return self.form.multiply(a, self.scales[:, None] * solved)

    def compute_covariance(self, rows: LinearFunctional) -> Floats:
        root = self._compute_root(self.form.map_to_unknowns(rows), slice(None))
        return matmul(root, root.T)

    def compute_entries(self, points: LinearFunctional, first: Indices, second: Indices) -> Floats:
        """With many points to each unknown, go through the covariance of the unknowns that they share."""
        matrices = self.form.map_to_unknowns(points)
        batch_size = BLAS_BLOCK_SIZE // len(self.scales)
        if matrices[1:] or len(points) <= 2 * matrices[0].shape[1]:
            return compute_row_products(partial(self._compute_root, matrices), first, second, batch_size)
        identity = sparse.eye_array(matrices[0].shape[1], format="csr")
        root = self._compute_root([identity], slice(None))

        def compute_entries(pattern: Sparse) -> Floats:
            rows, columns = pattern.tocoo().coords
            return compute_row_products(root.__getitem__, rows, columns, batch_size)

        return compute_bilinear_forms(compute_entries, matrices[0][first], matrices[0][second])

    def draw_samples(self, rows: LinearFunctional, count: int, rng: np.random.Generator) -> Floats:
        draws = solve_lower(self.factor, rng.standard_normal((len(self.scales), count)), transposed=True)
        return self.form.multiply(rows, self.scales[:, None] * draws)

    def _compute_root(self, matrices: list[Sparse], indices: Indices | slice) -> Floats:
        """Return some rows of R, where R R' is the covariance."""
        return solve_lower(self.factor, (self.form.evaluate(matrices, indices) * self.scales).T).T
