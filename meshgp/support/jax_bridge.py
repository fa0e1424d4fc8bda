"""The one module that loads JAX and switches it to float64, leaving its global flag alone."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np

from meshgp.support.errors import InputError


def is_tracer(value: Any) -> bool:
    return "jax" in sys.modules and isinstance(value, sys.modules["jax"].core.Tracer)


@contextmanager
def jax_float64(device: Any = None) -> Iterator[Any]:
    """Yield the `jax` module, in float64 and on `device` for the length of the block."""
    import jax

    with jax.enable_x64(True), jax.default_device(device) if device else nullcontext():
        yield jax


def compile_with_constants(function: Callable[..., Any], example: Any) -> Callable[[Any], Any]:
    """`jax.jit`, with the arrays that `function` closes over sent to the device once.

    A plain `jit` would copy them into the program, which makes compiling slow and fails past 2 GB.
    """
    import jax

    traced, shapes = jax.make_jaxpr(function, return_shape=True)(example)
    constants = jax.device_put(traced.consts)
    evaluate = jax.jit(partial(jax.core.eval_jaxpr, traced.jaxpr))
    return lambda argument: jax.tree.unflatten(jax.tree.structure(shapes), evaluate(constants, argument))


def find_device(device: Any) -> Any:
    """Return the JAX device for a device, or for a name such as 'gpu' or 'gpu:1'."""
    import jax

    if isinstance(device, jax.Device):
        return device
    platform, _, index = str(device).partition(":")
    try:
        return jax.devices(platform)[int(index or 0)]
    except (RuntimeError, IndexError, ValueError):
        raise InputError(
            f"{device!r} is not available: JAX sees {', '.join(map(str, jax.devices()))}",
            argument="device",
            remedy='for a GPU, install its JAX build, as in pip install "jax[cuda13]"',
        ) from None


def check_double_precision(*values: Any) -> None:
    """Under a caller's `jit` or `grad` with x64 off, JAX would round every input to float32."""
    if any(map(is_tracer, values)) and not sys.modules["jax"].config.jax_enable_x64:
        raise InputError(
            "JAX is tracing in float32, which is too coarse for a Gaussian process",
            remedy="run your code under `with jax.enable_x64():`, "
            "or call jax.config.update('jax_enable_x64', True) first",
        )


def to_host(value: Any) -> Any:
    """Convert any array to numpy. A tracer is returned unchanged."""
    return value if is_tracer(value) else np.asarray(value)
