"""Complex-step derivatives of analytic functions, exact to rounding: f'(x) = Im f(x + ih) / h."""

from collections.abc import Callable
from typing import Any

from meshgp.support.types import Array

COMPLEX_STEP = 1e-20


def compute_log_derivative(function: Callable[[Any], Array], value: float) -> Array:
    """Return d function / d log value."""
    return function(value * (1 + COMPLEX_STEP * 1j)).imag / COMPLEX_STEP
