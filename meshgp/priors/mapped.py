"""Priors on transformed coordinates: a domain's ambient space, or warped inputs."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from meshgp.functionals import LinearFunctional, Points
from meshgp.linalg.complex_step import COMPLEX_STEP
from meshgp.linalg.dense import BLAS_BLOCK_SIZE, split_rows
from meshgp.priors.base import Gram, GramDerivatives, PointPrior, Prior
from meshgp.priors.parameter import Parameter, StudentPrior
from meshgp.support.types import Array, Floats, Indices


@dataclass(frozen=True, eq=False)
class MappedPrior(PointPrior):
    """The prior `inner` on the coordinates that `map_points` returns."""

    inner: Prior

    def map_points(self, points: Points) -> LinearFunctional:
        raise NotImplementedError

    def with_kernel(self, kernel: Any) -> Self:
        return type(self)(kernel, self.inner.with_kernel(kernel.kernel))

    def evaluate(self, a: Points, b: Points) -> Array:
        return self.inner.compute_covariance(self.map_points(a), self.map_points(b))

    def compute_entries(self, points: LinearFunctional, first: Indices, second: Indices) -> Floats:
        return self.inner.compute_entries(self.map_points(points.points), first, second)

    def multiply_covariance(self, a: LinearFunctional, b: LinearFunctional, vectors: Floats) -> Floats:
        mapped = self.map_points(a.points), self.map_points(b.points)
        return a.apply(self.inner.multiply_covariance(*mapped, b.apply_transpose(vectors)))

    def draw_samples(self, rows: LinearFunctional, count: int, rng: np.random.Generator) -> Floats:
        return rows.apply(self.inner.draw_samples(self.map_points(rows.points), count, rng))


class AmbientPrior(MappedPrior):
    def map_points(self, points: Points) -> LinearFunctional:
        return LinearFunctional(points.cartesian)

    def describe_parameters(
        self, rows: LinearFunctional, row_count: int, extents: Any, data_variance: float
    ) -> dict[str, Parameter]:
        mapped = self.map_points(rows.points)
        extent = 3 * float(np.sqrt(mapped.points.var(axis=0).sum())) or 1.0
        return self.inner.describe_parameters(mapped, row_count, extent, data_variance)

    def prepare_point_gram(self, points: Points) -> Callable[[Any], Gram]:
        compute_gram = self.inner.prepare_gram(self.map_points(points))
        return lambda kernel: compute_gram(kernel.kernel)


class WarpedPrior(MappedPrior):
    def map_points(self, points: Floats) -> LinearFunctional:
        return LinearFunctional(self.kernel.stretch(points)[0])

    def describe_parameters(
        self, rows: LinearFunctional, row_count: int, extents: Any, data_variance: float
    ) -> dict[str, Parameter]:
        return self.inner.describe_parameters(rows, row_count, extents, data_variance) | {
            "warp": Parameter(
                np.ones(np.shape(extents)),
                (-14, 14),
                (0, 0),
                StudentPrior(0, 0.3, 1, is_required=True),
                is_signed=True,
            ),
            "exponent": Parameter(1.0, (-1, 0.5), (-0.7, -0.3), is_signed=True),
        }

    def prepare_point_gram(self, points: Floats) -> Callable[[Any], Gram]:
        return lambda kernel: self.with_kernel(kernel)._compute_gram(points)

    def _compute_gram(self, points: Floats) -> Gram:
        warped, slopes = self.kernel.stretch(points)
        gram = self.inner.prepare_gram(LinearFunctional(warped))(self.kernel.kernel)

        def pullback(cotangent: Floats, probe: Floats, names: Collection[str]) -> GramDerivatives:
            gradient, products = gram.pullback(cotangent, probe, set(names) - set(self.kernel.per_input))
            if "points" not in gradient:
                gradient["points"] = 2 * np.einsum(
                    "dij,ij->id", self.inner.differentiate_covariance(warped, warped), cotangent
                )
            displacements = {name: self._differentiate_warp(points, name) for name in self.kernel.per_input}
            gradient |= {name: (gradient["points"] * x).sum(axis=0) for name, x in displacements.items()}
            if products:
                products |= self._differentiate_products(warped, probe, displacements)
            return GramDerivatives(gradient | {"points": gradient["points"] * slopes}, products)

        return Gram(gram.matrix, pullback)

    def _differentiate_warp(self, points: Floats, name: str) -> Floats:
        """Return the derivative of the warped points in one of the warp's parameters, (n, d)."""
        moved = self.kernel.with_parameters({name: getattr(self.kernel, name) + COMPLEX_STEP * 1j})
        return moved.stretch(points)[0].imag / COMPLEX_STEP

    def _differentiate_products(
        self, points: Floats, probe: Floats, displacements: dict[str, Floats]
    ) -> dict[str, Floats]:
        """Return the changes in K probe, (d, n), as a stationary kernel's points move along each axis."""
        fields = np.array([np.ones(points.shape), *displacements.values()]).transpose(2, 1, 0)
        blocks = split_rows(len(points), points.size, BLAS_BLOCK_SIZE)
        derivatives = (self.inner.differentiate_covariance(points[block], points) for block in blocks)
        sums = np.concatenate([block @ (fields * probe[:, None]) for block in derivatives], axis=1)
        return {name: fields[..., i] * sums[..., 0] - sums[..., i] for i, name in enumerate(displacements, 1)}

    def differentiate_covariance(self, a: Floats, b: Floats) -> Floats:
        warped, slopes = self.kernel.stretch(a)
        return self.inner.differentiate_covariance(warped, self.map_points(b).points) * slopes.T[:, :, None]

    def compute_gradient_value_covariance(self, points: Floats) -> Floats:
        warped, slopes = self.kernel.stretch(points)
        return self.inner.compute_gradient_value_covariance(warped) * slopes

    def compute_gradient_covariance(self, points: Floats) -> Floats:
        warped, slopes = self.kernel.stretch(points)
        return self.inner.compute_gradient_covariance(warped) * slopes[:, :, None] * slopes[:, None]
