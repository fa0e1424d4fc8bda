"""Evaluating a piecewise polynomial of degree 7 at many points."""

from collections.abc import Callable
from functools import cache
from itertools import count
from typing import Any

import numpy as np

from meshgp.linalg.dense import get_namespace
from meshgp.support.types import Array, Floats

# Loading the compiled loop costs about as much as this many large calls in numpy. Both give the same bits.
_CALLS_BEFORE_COMPILING = 400
_large_call_counter = count()


def evaluate_piecewise_polynomial(coefficients: Array, x: Array) -> Array:
    """Row i of `coefficients`, highest power first, is in x - i - 1/2 on [i, i + 1)."""
    if (
        get_namespace(coefficients, x) is np
        and x.size > 2**12
        and next(_large_call_counter) > _CALLS_BEFORE_COMPILING
    ):
        values = np.empty(x.size)
        _compile_kernel()(coefficients, x.ravel(), values)
        return values.reshape(x.shape)
    interval = x.astype(np.int64)
    by_power = get_namespace(x).moveaxis(coefficients.take(interval, axis=0), -1, 0)
    return _evaluate_horner(by_power, x - interval - 0.5)


def _evaluate_horner(coefficients: Array, offset: Array) -> Array:
    value = coefficients[0]
    for power in range(1, 8):
        value = value * offset + coefficients[power]
    return value


def _evaluate_points(coefficients: Floats, x: Floats, values: Floats) -> None:
    for index in range(len(x)):
        interval = np.uint64(x[index])
        values[index] = _evaluate_horner(coefficients[interval], x[index] - interval - 0.5)


@cache
def _compile_kernel() -> Callable[..., Any]:
    from numba.extending import register_jitable

    from meshgp.linalg.jit import compiled

    register_jitable(_evaluate_horner)
    return compiled(_evaluate_points)
