"""The contract of a prior."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from meshgp.functionals import LinearFunctional, Points
from meshgp.kernels import Kernel
from meshgp.linalg.dense import BLAS_BLOCK_SIZE, matmul, split_rows
from meshgp.priors.parameter import Parameter, describe_coordinate_parameters, measure_extents
from meshgp.support.errors import InputError
from meshgp.support.memory import check_memory
from meshgp.support.types import Array, Floats, Indices, Sparse


class GramDerivatives(NamedTuple):
    """Derivatives by parameter name: in the logarithm of a positive parameter, and in a signed one itself.

    `gradient` is that of the objective; a prior on coordinates may add the key "points", (n, d).
    `products` are the derivatives of K times the probe, (..., n). They are optional, and give curvature.
    """

    gradient: dict[str, Any]
    products: dict[str, Floats]


class Gram(NamedTuple):
    """The covariance form: K at the observations, and the chain rule through it.

    `pullback(cotangent, probe, names)` takes the symmetric d objective / d K, a vector and the names of the
    parameters that are needed.
    """

    matrix: Array
    pullback: Callable[[Floats, Floats, Collection[str]], GramDerivatives]


@dataclass(frozen=True, eq=False)
class Prior:
    """A zero-mean Gaussian process. A subclass must implement `compute_covariance`.

    The other methods have defaults that are correct, and slower than a specialised version. Covariances
    need a value for every parameter of `kernel`. `a`, `b` and `rows` are linear functionals.
    """

    kernel: Any

    # Parameters

    def with_kernel(self, kernel: Kernel) -> Self:
        """Return the same prior with other parameter values."""
        return replace(self, kernel=kernel)

    def describe_parameters(
        self, rows: LinearFunctional, row_count: int, extents: Any, data_variance: float
    ) -> dict[str, Parameter]:
        """Return the parameters' ranges, for sampled observations `rows` whose inputs span `extents`."""
        return describe_coordinate_parameters(self.kernel, extents, data_variance)

    # The covariance form

    def compute_covariance(self, a: LinearFunctional, b: LinearFunctional) -> Array:
        """Return k(a, b), (len(a), len(b))."""
        raise NotImplementedError

    def prepare_gram(self, rows: LinearFunctional) -> Callable[[Kernel], Gram]:
        """Do the work at `rows` that no parameter changes. The default pullback uses central differences."""

        def compute_gram(kernel: Kernel) -> Gram:
            def evaluate(name: str, factors: Floats) -> Floats:
                moved = kernel.with_parameters({name: kernel.parameters()[name] * factors})
                return self.with_kernel(moved).compute_covariance(rows, rows)

            def pullback(cotangent: Floats, probe: Floats, names: Collection[str]) -> GramDerivatives:
                result = GramDerivatives({name: [] for name in names}, {})
                for name in names:
                    value = kernel.parameters()[name]
                    for step in 1e-5 * np.eye(np.size(value)).reshape(-1, *np.shape(value)):
                        derivative = (evaluate(name, np.exp(step)) - evaluate(name, np.exp(-step))) / 2e-5
                        result.gradient[name].append(np.vdot(cotangent, derivative))
                return result

            return Gram(self.with_kernel(kernel).compute_covariance(rows, rows), pullback)

        return compute_gram

    def compute_entries(self, points: LinearFunctional, first: Indices, second: Indices) -> Floats:
        """Return k(points[first[i]], points[second[i]]) for each i. `points` has no weights."""
        pairs = ((points[first[block]], points[second[block]]) for block in split_rows(len(first), 1, 128))
        return np.concatenate([self.compute_covariance(*pair).diagonal() for pair in pairs])

    def multiply_covariance(self, a: LinearFunctional, b: LinearFunctional, vectors: Floats) -> Floats:
        """Return k(a, b) @ vectors, in bounded memory."""
        points = a.unweighted
        blocks = split_rows(len(points), len(b.points), BLAS_BLOCK_SIZE)
        vectors = b.apply_transpose(vectors)
        products = [matmul(self.compute_covariance(points[block], b.unweighted), vectors) for block in blocks]
        return a.apply(np.vstack(products))

    def draw_samples(self, rows: LinearFunctional, count: int, rng: np.random.Generator) -> Floats:
        """Return joint draws, (len(rows), count)."""
        check_memory(3 * len(rows) ** 2, f"sampling this kernel at {len(rows):,} points", "use fewer points")
        return draw_gaussian(self.compute_covariance(rows, rows), count, rng)

    # Derivatives in the coordinates, on arrays

    def differentiate_covariance(self, a: Floats, b: Floats) -> Floats:
        """Return d k(a, b) / d a, (d, len(a), len(b)). The default uses central differences."""
        derivatives = []
        for step in np.diag(1e-6 * measure_extents(np.vstack([a, b]))):
            difference = LinearFunctional(a + step) - LinearFunctional(a - step)
            derivatives.append(self.compute_covariance(difference, LinearFunctional(b)) / (2 * step.sum()))
        return np.array(derivatives)

    def compute_gradient_value_covariance(self, points: Floats) -> Floats:
        """Return the covariance of the gradient and the value at each point, (q, d); zero if stationary."""
        return np.zeros(points.shape)

    def compute_gradient_covariance(self, points: Floats) -> Floats:
        """Return the covariance of the gradient at each point, (q, d, d)."""
        raise InputError(f"the kernel {self.kernel} does not provide the covariance of its gradient")

    # The feature and precision forms, on domains

    @property
    def parts(self) -> tuple["Prior", ...]:
        """The terms of a sum. Any other prior is its own only part."""
        return (self,)

    @property
    def feature_count(self) -> int | None:
        """The number of features, or None if there is no feature form."""
        return None

    @property
    def has_precision_form(self) -> bool:
        return False

    # Discretisation, which most priors do not have

    def refine(self, total_precision: float) -> Self:
        """Return a discretisation that suits these parameters and this sum of inverse noise variances."""
        return self

    def covers(self, other: Self) -> bool:
        """Return whether this discretisation is as accurate as that of `other`."""
        return True

    def mark_observed(self, support: Indices) -> Self:
        """Return the prior for observations that depend on the unknowns `support`."""
        return self

    def compute_subgrid_features(self, rows: LinearFunctional) -> Sparse | None:
        """Return F, such that F F' is the covariance of the variation that the discretisation omits."""
        return None

    # Performance hints

    @property
    def block_size(self) -> int:
        """The number of entries that one call of `compute_covariance` should return."""
        return BLAS_BLOCK_SIZE

    @property
    def gram_matrix_count(self) -> int:
        """The number of n by n matrices that the covariance form holds."""
        return 1

    @property
    def has_estimated_entries(self) -> bool:
        """Whether `compute_entries` is a stochastic estimate."""
        return False

    def find_local_order(self, rows: LinearFunctional) -> Indices | None:
        """Return an order of `rows` whose contiguous runs are neighbours, if that speeds up covariances."""
        return None


class PointPrior(Prior):
    """A prior that is defined between points. This class applies the functionals' weights."""

    def evaluate(self, a: Points, b: Points) -> Array:
        """Return k(a, b), (len(a), len(b)), for coordinates or for sites."""
        raise NotImplementedError

    def prepare_point_gram(self, points: Points) -> Callable[[Kernel], Gram]:
        return super().prepare_gram(LinearFunctional(points))

    def compute_covariance(self, a: LinearFunctional, b: LinearFunctional) -> Array:
        if a.weights is None and b.weights is None:
            return self.evaluate(a.points, b.points)
        points = a.unweighted
        blocks = split_rows(len(points), len(b.points), BLAS_BLOCK_SIZE)
        return a.apply(
            np.vstack([b.apply(self.evaluate(points.points[block], b.points).T).T for block in blocks])
        )

    def prepare_gram(self, rows: LinearFunctional) -> Callable[[Kernel], Gram]:
        point_count = len(rows.points)
        check_memory(3 * point_count**2, f"the covariance of {point_count:,} points", "use fewer points")
        compute_point_gram = self.prepare_point_gram(rows.points)

        def compute_gram(kernel: Kernel) -> Gram:
            gram = compute_point_gram(kernel)

            def pullback(cotangent: Floats, probe: Floats, names: Collection[str]) -> GramDerivatives:
                cotangent = rows.apply_transpose(rows.apply_transpose(cotangent).T)
                gradient, products = gram.pullback(cotangent, rows.apply_transpose(probe), names)
                return GramDerivatives(gradient, {name: rows.apply(x.T).T for name, x in products.items()})

            return Gram(rows.apply(rows.apply(gram.matrix).T), pullback)

        return compute_point_gram if rows.weights is None else compute_gram


def draw_gaussian(covariance: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return draws (q, count) from N(0, covariance). Pivoting allows a singular matrix."""
    factor, pivots, rank, _ = lapack.dpstrf(covariance, lower=True)
    draws = np.empty((len(covariance), count))
    draws[pivots - 1] = matmul(np.tril(factor[:, :rank]), rng.standard_normal((rank, count)))
    return draws
