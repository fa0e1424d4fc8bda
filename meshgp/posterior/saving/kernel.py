"""Kernels by kind and parameters."""

from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass
from typing import Any

from meshgp.kernels import CustomKernel, Kernel, Sum, Wrapper
from meshgp.kernels.base import KERNEL_TYPES
from meshgp.support.errors import InputError


def get_function_name(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)


def get_kernel_state(kernel: Kernel) -> dict[str, Any]:
    if isinstance(kernel, CustomKernel):
        return {
            "kind": kernel.kind,
            "values": kernel.parameters(),
            "function": get_function_name(kernel.function),
        }
    if not is_dataclass(kernel):
        raise InputError(
            f"cannot save a kernel of the class {type(kernel).__name__}", remedy="make it a dataclass"
        )
    values = {field.name: getattr(kernel, field.name) for field in fields(kernel)}
    inner = (
        values.pop("terms")
        if isinstance(kernel, Sum)
        else [values.pop("kernel")]
        if isinstance(kernel, Wrapper)
        else []
    )
    return {"kind": kernel.kind, "values": values, "inner": [get_kernel_state(part) for part in inner]}


def restore_kernel(state: dict[str, Any], functions: Any) -> Kernel:
    """`functions` has one for each CustomKernel, from left to right."""
    names = list(_iterate_function_names(state))
    given = list(functions) if isinstance(functions, list | tuple) else [functions] * (functions is not None)
    if given and not names:
        raise InputError(
            "was given, but the saved model has no CustomKernel",
            argument="kernel_function",
            remedy="leave it out",
        )
    if len(given) != len(names):
        value = names[0] if len(names) == 1 else f"[{', '.join(names)}]"
        raise InputError(
            "the model was fitted with a CustomKernel, and a file holds no code; "
            f"in Python, pass it again, as in mg.load(path, kernel_function={value})"
        )
    return _build_kernel(state, iter(given))


def _iterate_function_names(state: dict[str, Any]) -> Iterator[str]:
    if "function" in state:
        yield state["function"]
    for inner in state.get("inner", ()):
        yield from _iterate_function_names(inner)


def _build_kernel(state: dict[str, Any], functions: Iterator[Any]) -> Kernel:
    if state["kind"] not in KERNEL_TYPES:
        raise InputError(
            f"the saved kernel is of the unknown kind {state['kind']!r}",
            remedy="import the module that defines it",
        )
    inner = tuple(_build_kernel(part, functions) for part in state.get("inner", ()))
    arguments = (
        (inner,) if state["kind"] == Sum.kind else (next(functions),) if "function" in state else inner
    )
    return KERNEL_TYPES[state["kind"]](*arguments, **state["values"])
