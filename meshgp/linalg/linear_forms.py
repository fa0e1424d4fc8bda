"""The linearisation of x^order / R(x): a small symmetric matrix E x + F with that Schur complement on row 0.

Here R(x) = r_0 + sum_k r_k / (x + p_k), with positive `residues` r and `offsets` p. Each row has a sign: for
x > 0 the matrix is positive semidefinite on the positive rows, and negative semidefinite on the others.
E and F are analytic in r and p.
"""

import numpy as np

from meshgp.linalg.rational import invert_partial_fractions
from meshgp.support.types import Array, Floats


def compute_linear_form(order: int, residues: Array, offsets: Array) -> tuple[Array, Floats]:
    """Return E and F, stacked as (2, B, B), and the rows' signs (B,). Row 0 belongs to the field f."""
    pole_signs = np.ones(len(offsets))
    if order == 0:
        # The energy of f = white noise + sum_k g_k, where g_k has the spectrum r_k / (x + p_k).
        form = _build_diagonal([0], [0], 1 / residues[1:], offsets)
        white_noise = np.append(1, -pole_signs)
        form[1] += np.outer(white_noise, white_noise) / residues[0]
        return form, np.append(1, pole_signs)
    if order == 1:
        # x / R = w_0 x + sum_k w_k x^2 / (x + q_k).
        weights, zeros = invert_partial_fractions(residues, offsets)
        form = _build_diagonal([weights[0]], [0], -1 / weights[1:], zeros)
        form[0, 0, 1:] = form[0, 1:, 0] = 1
        return form, np.append(1, -pole_signs)
    if order == 2:
        # x f is the sum of order 0. Row 1 is its white noise, divided by r_0.
        form = _build_diagonal([0, 0], [0, -residues[0]], 1 / residues[1:], offsets)
        form[1, 1, 2:] = form[1, 2:, 1] = -1
        inner_signs = pole_signs
    else:
        # Row 1 is a Lagrange multiplier, which makes row 0 of the inner form equal to x f.
        inner_form, inner_signs = compute_linear_form(order - 2, residues, offsets)
        form = np.pad(inner_form, ((0, 0), (2, 0), (2, 0)))
        form[1, 1, 2] = form[1, 2, 1] = -1
    form[0, 0, 1] = form[0, 1, 0] = 1
    return form, np.append([1, -1], inner_signs)


def _build_diagonal(leading_e: list[Array], leading_f: list[Array], scales: Array, offsets: Array) -> Array:
    """Return a diagonal E and F with these leading entries, and then scales (x + offsets)."""
    return np.array([np.diag(np.append(leading_e, scales)), np.diag(np.append(leading_f, scales * offsets))])
