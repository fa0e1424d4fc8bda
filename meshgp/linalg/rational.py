"""A fractional power as a sum of partial fractions. Saved models depend on this choice of poles."""

import numpy as np

from meshgp.support.types import Array

_NEWTON_STEPS = 3


def approximate_power(exponent: Array, low: Array, high: Array, poles: int) -> tuple[Array, Array]:
    """Return r (poles + 1,) and p (poles,) with x^-exponent ~ r_0 + sum_k r_k / (x + p_k) on [low, high].

    For 0 < exponent < 1 this power is a Stieltjes function, so its interpolant has positive r and p. The
    nodes are close to Zolotarev's, which equalise the relative error. The result is analytic in its
    arguments: Newton's method carries a complex step into the roots, which are found in real arithmetic.
    """
    uniform = (np.arange(2 * poles + 1) + 0.5) / (2 * poles + 1)
    clustering = 4 / (4 + np.log(high / low))
    nodes = (high / low) ** (uniform + clustering * (np.sin(np.pi / 2 * uniform) ** 2 - uniform) - 0.5)

    # The barycentric interpolant, in units of the interval's geometric centre.
    support = nodes[::2]
    test_nodes = nodes[1::2, None]
    values = support**-exponent
    loewner = (test_nodes**-exponent - values) / (test_nodes - support)
    weights = np.append(1, -np.linalg.solve(loewner[:, 1:], loewner[:, 0]))

    denominator = sum(weight * np.poly(np.delete(support.real, j)) for j, weight in enumerate(weights.real))
    roots = np.sort(np.roots(denominator).real)[::-1]
    for _ in range(_NEWTON_STEPS):
        cauchy = 1 / (roots[:, None] - support)
        roots = roots + (cauchy @ weights) / (cauchy**2 @ weights)
    cauchy = 1 / (roots[:, None] - support)
    residues = -(cauchy @ (weights * values)) / (cauchy**2 @ weights)
    centre = np.sqrt(low * high)
    return np.append(weights @ values / weights.sum(), centre * residues) * centre**-exponent, -centre * roots


def invert_partial_fractions(residues: Array, offsets: Array) -> tuple[Array, Array]:
    """Return positive w and q with 1 / (r_0 + sum_k r_k / (x + p_k)) = w_0 + sum_k w_k x / (x + q_k)."""
    numerator = residues[0].real * np.poly(offsets.real)
    for k, residue in enumerate(residues[1:].real):
        numerator = np.polysub(numerator, residue * np.poly(np.delete(offsets.real, k)))
    zeros = np.sort(np.roots(np.atleast_1d(numerator)).real)
    for _ in range(_NEWTON_STEPS):
        cauchy = 1 / (offsets - zeros[:, None])
        zeros = zeros - (residues[0] + cauchy @ residues[1:]) / (cauchy**2 @ residues[1:])
    derivatives = (offsets - zeros[:, None]) ** -2 @ residues[1:]
    return 1 / np.append(residues[0] + residues[1:] @ (1 / offsets), zeros * derivatives), zeros


def estimate_fraction_error(ratio: float, poles: int) -> float:
    """Estimate the largest relative error for high / low = `ratio`. It is a few times more at the ends."""
    return 4 * float(np.exp(-(np.pi**2) * (2 * poles + 1) / np.log(16 * ratio)))
