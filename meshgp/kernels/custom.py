"""A kernel from one function that the user writes."""

from collections.abc import Callable
from typing import Any, Self

from meshgp.kernels.base import Kernel, as_positive
from meshgp.support.errors import InputError


class CustomKernel(Kernel):
    """`variance * function(u, v, **shape)`, where u and v, (d,) each, are two points in length scales.

    Write `function` with `jax.numpy`; JAX supplies every derivative. Keywords beyond `lengthscale` and
    `variance` are positive numbers that are passed on to it, and estimated where they are `None`:

        def rational_quadratic(u, v, alpha):
            return (1 + jnp.sum((u - v) ** 2) / (2 * alpha)) ** -alpha

        kernel = CustomKernel(rational_quadratic, alpha=None)
    """

    kind = "custom"
    scalars = ("variance",)
    per_input = ("lengthscale",)
    function: Callable[..., Any]
    lengthscale: Any
    variance: Any
    shape: dict[str, Any]

    def __init__(
        self, function: Callable[..., Any], lengthscale: Any = None, variance: Any = None, **shape: Any
    ) -> None:
        if not callable(function):
            raise InputError(
                f"must map two points to their correlation, but is {function!r}", argument="function"
            )
        shape = {name: as_positive(value, name) for name, value in shape.items()}
        self.__dict__.update(function=function, lengthscale=lengthscale, variance=variance, shape=shape)
        self.__post_init__()

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("kernels are immutable")

    def parameters(self) -> dict[str, Any]:
        return super().parameters() | self.shape

    def with_parameters(self, values: dict[str, Any]) -> Self:
        own_values = {name: value for name, value in values.items() if name not in self.shape}
        shape = {name: values.get(name, value) for name, value in self.shape.items()}
        return super().with_parameters(own_values | {"shape": shape})

    def _format_arguments(self) -> list[str]:
        return [getattr(self.function, "__name__", "function"), *super()._format_arguments()]
