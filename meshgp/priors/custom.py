"""A user's own kernel on coordinates, evaluated and differentiated by JAX."""

from collections.abc import Callable, Collection
from functools import lru_cache, partial
from typing import Any

import numpy as np

from meshgp.functionals import LinearFunctional
from meshgp.linalg.dense import get_namespace
from meshgp.priors.base import Gram, GramDerivatives, PointPrior
from meshgp.support.errors import InputError
from meshgp.support.jax_bridge import jax_float64
from meshgp.support.types import Array, Floats, Indices


class CustomPrior(PointPrior):
    def evaluate(self, a: Array, b: Array) -> Array:
        return self._call_compiled("covariance", a, b)

    def prepare_point_gram(self, points: Floats) -> Callable[[Any], Gram]:
        def compute_gram(kernel: Any) -> Gram:
            prior = self.with_kernel(kernel)
            return Gram(prior.evaluate(points, points), partial(prior._pull_back, points))

        return compute_gram

    def compute_entries(self, points: LinearFunctional, first: Indices, second: Indices) -> Floats:
        return self._call_compiled("entries", points.points[first], points.points[second])

    def differentiate_covariance(self, a: Floats, b: Floats) -> Floats:
        return self._call_compiled("derivatives", a, b)

    def compute_gradient_value_covariance(self, points: Floats) -> Floats:
        return self._call_compiled("gradient_value_covariance", points, points)

    def compute_gradient_covariance(self, points: Floats) -> Floats:
        return self._call_compiled("gradient_covariance", points, points)

    def _pull_back(
        self, points: Floats, cotangent: Floats, probe: Floats, names: Collection[str]
    ) -> GramDerivatives:
        by_value, by_point = self._call_compiled("pullback", points, cotangent)
        gradient = {name: by_value[name] * value for name, value in self.kernel.parameters().items()}
        return GramDerivatives(gradient | {"points": by_point}, {})

    def _call_compiled(self, name: str, *arrays: Array) -> Any:
        values = self.kernel.parameters()
        with jax_float64() as jax:
            result = _compile_functions(self.kernel.function)[name](values, *arrays)
            if get_namespace(*values.values(), *arrays) is not np:
                return result
            result = jax.tree.map(np.array, result)
            if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(result)):
                raise InputError(
                    f"{self.kernel}, or a derivative of it, is NaN or infinite",
                    remedy="a square root of the squared distance has no derivative at 0, "
                    "so add 1e-300 under it",
                )
            return result


@lru_cache(maxsize=32)
def _compile_functions(correlation: Callable[..., Any]) -> dict[str, Callable[..., Any]]:
    import jax

    def evaluate(values: dict[str, Any], x: Array, y: Array) -> Array:
        shape = {name: value for name, value in values.items() if name not in ("lengthscale", "variance")}
        return values["variance"] * correlation(x / values["lengthscale"], y / values["lengthscale"], **shape)

    def map_pairs(function: Callable[..., Any]) -> Callable[..., Any]:
        return jax.jit(jax.vmap(function, (None, 0, 0)))

    def map_product(function: Callable[..., Any]) -> Callable[..., Any]:
        return jax.jit(jax.vmap(jax.vmap(function, (None, None, 0), -1), (None, 0, None), -2))

    covariance = map_product(evaluate)
    gradient = jax.grad(evaluate, 1)
    return {
        "covariance": covariance,
        "entries": map_pairs(evaluate),
        "derivatives": map_product(gradient),
        "gradient_value_covariance": map_pairs(gradient),
        "gradient_covariance": map_pairs(jax.jacfwd(gradient, 2)),
        "pullback": jax.jit(
            jax.grad(lambda values, x, weights: (covariance(values, x, x) * weights).sum(), (0, 1))
        ),
    }
