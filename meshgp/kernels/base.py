"""What all kernels share: named parameters, and sums."""

from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from meshgp.support.checks import as_floats, make_read_only
from meshgp.support.errors import InputError
from meshgp.support.jax_bridge import is_tracer

KERNEL_TYPES: dict[str, type] = {}


class Kernel:
    """A parameter that is given is fixed, and one that is `None` is estimated.

    A subclass is a dataclass. It lists its positive parameters in `scalars`, or in `per_input` if they may
    have a value for each input. Its `kind` identifies it in saved files.
    """

    kind: ClassVar[str]
    scalars: ClassVar[tuple[str, ...]] = ()
    per_input: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        cls.kind = vars(cls).get("kind", cls.__qualname__)
        KERNEL_TYPES[cls.kind] = cls

    def __post_init__(self) -> None:
        for name in self.scalars + self.per_input:
            object.__setattr__(self, name, as_positive(getattr(self, name), name, name in self.per_input))

    @property
    def parts(self) -> tuple["Kernel", ...]:
        """The terms of a sum. Any other kernel is its own only part."""
        return (self,)

    def parameters(self) -> dict[str, Any]:
        """Return every parameter by name. In a sum, names start with the part's index, as in '1.variance'."""
        return {name: getattr(self, name) for name in self.scalars + self.per_input}

    def list_free_parameters(self) -> list[str]:
        return [name for name, value in self.parameters().items() if value is None]

    def list_variances(self) -> list[str]:
        return [name for name in self.parameters() if name.rpartition(".")[2] == "variance"]

    def with_parameters(self, values: dict[str, Any]) -> Self:
        """Return a copy with some of `parameters()` replaced. The values are not checked."""
        changed = copy(self)
        changed.__dict__.update(values)
        return changed

    def scale_variance(self, factor: float) -> Self:
        values = self.parameters()
        return self.with_parameters({name: float(factor * values[name]) for name in self.list_variances()})

    def __add__(self, other: "Kernel") -> "Sum":
        return Sum(self.parts + other.parts) if isinstance(other, Kernel) else NotImplemented

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return False
        return all(np.array_equal(value, getattr(other, name)) for name, value in self.__dict__.items())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(self._format_arguments())})"

    def _format_arguments(self) -> list[str]:
        return [f"{name}={format_value(value)}" for name, value in self.parameters().items()]


@dataclass(frozen=True, eq=False, repr=False)
class Sum(Kernel):
    """Independent fields added together; written `a + b`. The terms are in `parts`."""

    kind = "sum"
    terms: tuple[Kernel, ...]

    @property
    def parts(self) -> tuple[Kernel, ...]:
        return self.terms

    def parameters(self) -> dict[str, Any]:
        return add_prefixes([part.parameters() for part in self.terms])

    def with_parameters(self, values: dict[str, Any]) -> Self:
        parts = [part.with_parameters(select_prefix(values, index)) for index, part in enumerate(self.terms)]
        return type(self)(tuple(parts))

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.terms))


@dataclass(frozen=True, eq=False, repr=False)
class Wrapper(Kernel):
    """A kernel of coordinates, applied to a transformation of the inputs."""

    kernel: Kernel

    def __post_init__(self) -> None:
        check_kernel(self.kernel)

    def parameters(self) -> dict[str, Any]:
        return self.kernel.parameters() | super().parameters()

    def with_parameters(self, values: dict[str, Any]) -> Self:
        own_values = {name: values[name] for name in self.per_input if name in values}
        inner_values = {name: value for name, value in values.items() if name not in own_values}
        return super().with_parameters(own_values | {"kernel": self.kernel.with_parameters(inner_values)})

    def _format_arguments(self) -> list[str]:
        return [
            repr(self.kernel),
            *(f"{name}={format_value(getattr(self, name))}" for name in self.per_input),
        ]


def add_prefixes(parts: list[dict[str, Any]]) -> dict[str, Any]:
    """Merge a dict for each part of a sum into one, with keys such as '1.variance'."""
    return {f"{index}.{name}": value for index, part in enumerate(parts) for name, value in part.items()}


def select_prefix(values: dict[str, Any], index: int) -> dict[str, Any]:
    """Invert `add_prefixes` for one part."""
    prefix = f"{index}."
    return {name.removeprefix(prefix): value for name, value in values.items() if name.startswith(prefix)}


def check_kernel(kernel: object) -> None:
    if not isinstance(kernel, Kernel):
        raise InputError(
            f"must be a kernel, such as meshgp.Matern(nu=1.5), but is {kernel!r}", argument="kernel"
        )


def as_positive(value: Any, name: str, is_per_input: bool = False) -> Any:
    """Return a checked float or read-only vector. `None` and JAX tracers are unchanged."""
    if value is None or is_tracer(value):
        return value
    array = as_floats(value, name)
    if array.ndim > is_per_input or array.size == 0 or not np.all(np.isfinite(array) & (array > 0)):
        expected = "a positive number" + (", one for each input" if is_per_input else "")
        raise InputError(
            f"must be {expected}, but is {value!r}", argument=name, remedy="omit it to estimate it"
        )
    return make_read_only(array.copy()) if array.ndim else float(array)


def format_value(value: Any) -> str:
    if isinstance(value, np.ndarray) and value.ndim:
        return f"[{', '.join(map(format_value, value))}]"
    return f"{value:.4g}" if isinstance(value, float | np.ndarray) else str(value)
