"""Predictions from a sparse posterior precision. Variances come from its selected inverse."""

from dataclasses import dataclass

import numpy as np

from meshgp.functionals import LinearFunctional
from meshgp.priors.spectral import compute_bilinear_forms
from meshgp.solvers.conditional import Conditional
from meshgp.solvers.sparse.system import PosteriorPrecision
from meshgp.support.types import Floats, Indices


@dataclass(frozen=True, eq=False, kw_only=True)
class SparseConditional(Conditional):
    """`mode` is the mean of the latent vector for each column, (B, N, c)."""

    precision: PosteriorPrecision
    mode: Floats

    def predict_mean(self, rows: LinearFunctional) -> Floats:
        return self.precision.form.map_to_latent(rows) @ self.mode.reshape(-1, self.mode.shape[2])

    def multiply_covariance(self, a: LinearFunctional, b: LinearFunctional, vectors: Floats) -> Floats:
        form = self.precision.form
        return form.map_to_latent(a) @ self.precision.factor.solve(form.map_to_latent(b).T @ vectors)

    def compute_covariance(self, rows: LinearFunctional) -> Floats:
        matrix = self.precision.form.map_to_latent(rows)
        return self.precision.factor.solve_sparse(matrix, matrix)

    def compute_entries(self, points: LinearFunctional, first: Indices, second: Indices) -> Floats:
        matrix = self.precision.form.map_to_latent(points)
        return compute_bilinear_forms(self.precision.compute_entries, matrix[first], matrix[second])

    def draw_samples(self, rows: LinearFunctional, count: int, rng: np.random.Generator) -> Floats:
        return self.precision.form.map_to_latent(rows) @ self.precision.draw_samples(count, rng)
