"""Two distant rings on which the field is restricted to polynomials in the position.

A field much longer than the mesh, such as a plane wave, must continue for several of the mesh's widths, or
it bends at the boundary. Unrestricted rings there would fill the low spectrum; these add about nine unknowns.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import helmert

from meshgp.domains.operators import convert_to_laplacian
from meshgp.support.types import Floats, Indices, Sparse


def restrict_far_rings(
    stiffness: Sparse, mass: Floats, layers: Indices, loops: Indices, positions: Floats
) -> tuple[Sparse, Floats]:
    """Restrict the last m unknowns, with these `layers`, `loops` (m,) and `positions` (m, 3).

    Layer 0 is restricted to quadratic functions, and layer 1 to linear ones.
    """
    near_count = len(mass) - len(layers)
    rings = 2 * loops + layers
    order = np.argsort(rings, kind="stable")
    bases = [
        _build_polynomial_basis(positions[ring], mass[near_count + ring], degree=2 - layers[ring[0]])
        for ring in np.split(order, np.flatnonzero(np.diff(rings[order])) + 1)
    ]
    far_basis = sparse.block_diag([sparse.coo_array(basis) for basis in bases], "csr")[np.argsort(order)]
    basis = sparse.block_diag([sparse.eye_array(near_count), far_basis], format="csr")
    return convert_to_laplacian(basis.T @ stiffness @ basis), basis.T @ mass


def _build_polynomial_basis(positions: Floats, mass: Floats, degree: int) -> Floats:
    """Return (m, k): orthogonal polynomials that sum to one, so that they can replace nodal functions."""
    weights = mass / mass.sum()
    offsets = positions - weights @ positions
    offsets /= np.sqrt(weights @ np.sum(offsets**2, axis=1))
    products = (offsets[:, :, None] * offsets[:, None]).reshape(len(mass), -1)
    terms = np.column_stack([offsets, products]) if degree == 2 else offsets
    scale = np.sqrt(weights)[:, None]
    left, singular_values, _ = np.linalg.svd(scale * (terms - weights @ terms), full_matrices=False)
    independent = left[:, singular_values > 1e-3] / scale
    count = independent.shape[1] + 1
    return 1 / count + independent @ helmert(count) / np.sqrt(count)
