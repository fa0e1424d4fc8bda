"""Eigenvalues from one step of subspace iteration, each between two bounds.

For rows X and their images Y = T X, the Nystrom approximation Y' inv(X Y') Y never exceeds T. Its error is
positive semidefinite and vanishes on X, so the norm of that error bounds T from above.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from meshgp.linalg.eigen.krylov import KrylovBasis, NullSpace
from meshgp.linalg.eigen.shift_invert import ShiftedInverse
from meshgp.linalg.eigen.tall import compute_inner_products, subtract_product
from meshgp.support.types import Array, Floats

_FLOAT32_PRODUCT_ERROR = 3e-7


class SubspaceGrams(NamedTuple):
    """X X', X Y' and Y Y'."""

    xx: Floats
    xy: Floats
    yy: Floats


def compute_bounded_ritz_pairs(
    grams: SubspaceGrams, images: Array, inverse: ShiftedInverse, null_space: NullSpace
) -> tuple[Floats, Floats, Floats] | None:
    """Return the Ritz values on Y = `images`, their vectors' weights on Y as rows, and relative error bounds.

    Return None if the rows are so nearly dependent that rounding would invalidate the bounds.
    """
    independence = min(map(_measure_independence, grams))
    if independence < 1e-3:
        return None
    thetas, weights = linalg.eigh(grams.yy, grams.xy)
    thetas = thetas[::-1]
    weights = weights.T[::-1]
    theta_bounds = _bound_thetas(grams, _estimate_nystrom_error(images, weights, inverse, null_space))
    values = inverse.recover_values(thetas)
    lower_bounds = inverse.recover_values(theta_bounds * (1 + _FLOAT32_PRODUCT_ERROR / independence))
    errors = np.abs(values - lower_bounds) / np.maximum(lower_bounds, np.finfo(float).eps * inverse.shift)
    return values, weights / np.sqrt(thetas)[:, None], errors


def _measure_independence(gram: Floats) -> float:
    """Return 1 for orthogonal vectors, and 0 for linearly dependent ones."""
    norms = np.sqrt(np.diag(gram))
    return float(linalg.eigvalsh(gram / np.outer(norms, norms))[0])


def _estimate_nystrom_error(
    images: Array, weights: Floats, inverse: ShiftedInverse, null_space: NullSpace
) -> float:
    """Return the error's norm, by five Lanczos steps from random vectors. A missed mode shows up here."""
    inverse_xy = weights.T @ weights

    def apply_error(probes: Floats) -> Floats:
        result = inverse(probes)
        coefficients = compute_inner_products(probes.astype(images.dtype), images) @ inverse_xy
        subtract_product(result, coefficients.astype(images.dtype), images)
        return result

    basis = KrylovBasis(apply_error, null_space)
    basis.start_random_block(8)
    basis.extend(5 * basis.block_size)
    thetas, _, residuals = basis.compute_ritz_pairs()
    return float(thetas[0] + np.linalg.norm(residuals[0]))


def _bound_thetas(grams: SubspaceGrams, nystrom_error: float) -> Floats:
    """Return upper bounds on the highest eigenvalues of T, descending.

    Make X orthonormal with X T X' = diag(t), and let G'G be the Gram matrix of the residuals. Then
    T <= [[t, G'], [G, G t^-1 G' + nystrom_error I]].
    """
    thetas, weights = linalg.eigh(grams.xy, grams.xx)
    squares, directions = linalg.eigh(weights.T @ grams.yy @ weights - np.diag(thetas**2))
    root = np.sqrt(np.maximum(squares, 0))[:, None] * directions.T
    trailing_block = (root / thetas) @ root.T + nystrom_error * np.eye(len(thetas))
    bounds = linalg.eigvalsh(np.block([[np.diag(thetas), root.T], [root, trailing_block]]))
    return bounds[::-1][: len(thetas)]
