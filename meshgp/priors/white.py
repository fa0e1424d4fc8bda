"""The White kernel: variance that only identical points share."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from meshgp.functionals import LinearFunctional, Points
from meshgp.priors.base import Gram, GramDerivatives, PointPrior
from meshgp.support.errors import InputError
from meshgp.support.types import Floats, Indices


class WhiteNoisePrior(PointPrior):
    def evaluate(self, a: Points, b: Points) -> Floats:
        indices = LinearFunctional(a).join(b).unique_indices
        return self.kernel.variance * (indices[: len(a), None] == indices[len(a) :])

    def prepare_point_gram(self, points: Points) -> Callable[[Any], Gram]:
        indices = LinearFunctional(points).unique_indices
        is_equal = indices[:, None] == indices

        def compute_gram(kernel: Any) -> Gram:
            def pullback(cotangent: Floats, probe: Floats, names: Collection[str]) -> GramDerivatives:
                gradient = {"variance": kernel.variance * cotangent[is_equal].sum(), "points": 0.0}
                return GramDerivatives(
                    gradient, {"variance": kernel.variance * np.bincount(indices, probe)[indices]}
                )

            return Gram(kernel.variance * is_equal, pullback)

        return compute_gram

    def compute_entries(self, points: LinearFunctional, first: Indices, second: Indices) -> Floats:
        return self.kernel.variance * (points.unique_indices[first] == points.unique_indices[second])

    def multiply_covariance(self, a: LinearFunctional, b: LinearFunctional, vectors: Floats) -> Floats:
        a_indices, b_indices = np.split(a.unweighted.join(b.unweighted).unique_indices, [len(a.points)])
        totals = np.zeros((len(a_indices) + len(b_indices), vectors.shape[1]))
        np.add.at(totals, b_indices, b.apply_transpose(vectors))
        return a.apply(self.kernel.variance * totals[a_indices])

    def draw_samples(self, rows: LinearFunctional, count: int, rng: np.random.Generator) -> Floats:
        draws = np.sqrt(self.kernel.variance) * rng.standard_normal((len(rows.points), count))
        return rows.apply(draws[rows.unweighted.unique_indices])

    def differentiate_covariance(self, a: Floats, b: Floats) -> Floats:
        """Return zero, which is the derivative wherever the points differ."""
        return np.zeros((a.shape[1], len(a), len(b)))

    def compute_gradient_covariance(self, points: Floats) -> Floats:
        raise InputError(
            "a field with a White part has no gradient", remedy="let {extra_noise_sd} model that variation"
        )
