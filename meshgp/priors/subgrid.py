"""The variation of a field inside the finite elements of a large network.

A small network has many elements to each road. A large one has as few as one, and linear interpolation then
omits most of the uncertainty between the nodes. On an element of length h, that remainder is the sine series

    sum_j a_j sin(j pi t),        var a_j  ~  S((j pi / h)^2),        0 <= t <= 1,

which for nu = 1/2 is the exact bridge between the element's ends. Its scale is set so that the midpoint has
the interpolation error of the same kernel on a straight line.
"""

from typing import Any

import numpy as np
from scipy import sparse

from meshgp.functionals import LinearFunctional
from meshgp.kernels import Matern
from meshgp.support.types import Floats, Sparse

MIN_EDGE_COUNT = 1700  # below this, the default spacing gives each road 12 elements on average
_TERM_COUNT = 16


def compute_bridge_features(rows: LinearFunctional, kernel: Any, spectrum_at_zero: float) -> Sparse | None:
    """Return F, (len(rows), terms of all elements), with F F' the covariance of the remainder."""
    domain = rows.domain
    if domain.dimension != 1 or len(domain.edges) < MIN_EDGE_COUNT:
        return None
    elements, positions, lengths = domain.locate_in_elements(rows.points)
    inside = np.flatnonzero((elements >= 0) & (lengths > 0))
    orders = np.arange(1, _TERM_COUNT + 1)
    log_variances = kernel.compute_log_spectrum((np.pi * orders / lengths[inside, None]) ** 2, 1)
    variances = np.exp(log_variances - log_variances[:, :1])
    midpoint_variances = _compute_line_variance(kernel, spectrum_at_zero) * _compute_midpoint_error(
        kernel, lengths[inside]
    )
    variances *= (midpoint_variances / variances[:, ::2].sum(axis=1))[:, None]
    values = np.sqrt(variances) * np.sin(np.pi * orders * positions[inside, None])
    columns = _TERM_COUNT * elements[inside, None] + orders - 1
    shape = len(elements), _TERM_COUNT * (domain.pencil.size + len(domain.edges))
    return rows.apply(
        sparse.csr_array((values.ravel(), (inside.repeat(_TERM_COUNT), columns.ravel())), shape)
    )


def _compute_line_variance(kernel: Any, spectrum_at_zero: float) -> float:
    """Return the variance on an infinite line: the integral of S(omega^2) / (2 pi) over omega."""
    from scipy.special import poch

    ratio = np.sqrt(kernel.nu) / poch(kernel.nu, 0.5) if isinstance(kernel, Matern) else 1.0
    return spectrum_at_zero * ratio / (np.sqrt(2 * np.pi) * kernel.lengthscale)


def _compute_midpoint_error(kernel: Any, lengths: Floats) -> Floats:
    """Return var(f(h / 2) - (f(0) + f(h)) / 2) at unit variance."""
    kernel = kernel.with_parameters({"nu": min(kernel.nu, 40.0)}) if isinstance(kernel, Matern) else kernel
    half, whole = kernel.compute_correlation(np.outer([0.25, 1], (lengths / kernel.lengthscale) ** 2), 0)
    return np.maximum(1.5 - 2 * half + 0.5 * whole, 0)
