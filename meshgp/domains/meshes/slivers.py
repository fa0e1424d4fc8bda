"""A stiffness for degenerate tetrahedra that reproduces linear fields.

The Delaunay mesh of a grid has flat tetrahedra on many faces. Their exact stiffness is infinite, and locks
the field. That of a thickened cell is finite, but a linear field is then not harmonic, so the posterior
gradient of a plane wave is biased by several sd.

Let g be the mean gradient of the adjacent sound cells, and r = f - X g the part of the cell's four values
that g does not explain. With B = V grad(phi), which is finite at volume V = 0, the exact energy is

    V |g|^2 + 2 g . B'r + r'K r.

Only the last term is singular. It is zero for linear fields, so K can be that of the thickened cell.
The further term 2 |B'r|^2 / c, where c is the volume of sound cells allotted to the cell, keeps the sum
over the mesh positive semidefinite.
"""

import numpy as np
from scipy import sparse

from meshgp.domains.operators import (
    build_row_matrix,
    build_sparse,
    find_adjacent_cells,
    group_rows,
    normalise_rows,
)
from meshgp.domains.simplices import compute_hat_gradients, compute_measures, list_facets
from meshgp.support.types import Floats, Indices, Mask, Sparse


def assemble_slivers(points: Floats, cells: Indices, is_degenerate: Mask, thickened: Floats) -> Sparse:
    """Return the stiffness of the n degenerate ones of the sorted `cells`. `thickened` is (n, 4, 3)."""
    size = len(points)
    slivers = cells[is_degenerate]
    sound = cells[~is_degenerate & find_adjacent_cells(cells, slivers, size)]
    orientations, hosts = _find_hosts(points, slivers, sound)
    hosts = normalise_rows(hosts.T).T @ sparse.diags_array(compute_measures(points[sound]))
    allotted_volumes = hosts.sum(axis=1)
    host_gradients = _stack_components(np.stack(compute_hat_gradients(points[sound]), axis=1), sound, size)
    gradient = sparse.kron(normalise_rows(hosts), np.eye(3), "csr") @ host_gradients
    gradient.eliminate_zeros()
    corners = points[slivers] - points[slivers[:, :1]]

    def apply_to_residual(weights: Floats) -> Sparse:
        """Return (3 n, size): weights' r, for weights (n, 4, 3)."""
        blocks = sparse.bsr_array(
            (weights.mT @ corners, np.arange(len(slivers)), np.arange(len(slivers) + 1))
        )
        return _stack_components(weights, slivers, size) - blocks @ gradient

    cofactors = np.cross(corners[:, [2, 3, 1]], corners[:, [3, 1, 2]]) * orientations[:, None, None] / 6
    flux = apply_to_residual(np.concatenate([-cofactors.sum(axis=1, keepdims=True), cofactors], axis=1))
    residual_gradient = apply_to_residual(np.stack(compute_hat_gradients(thickened), axis=1))
    terms = [
        (gradient, compute_measures(corners), gradient),
        (gradient, np.ones(len(slivers)), flux),
        (flux, np.ones(len(slivers)), gradient),
        (flux, 2 / np.where(allotted_volumes > 0, allotted_volumes, np.inf), flux),
        (residual_gradient, compute_measures(thickened), residual_gradient),
    ]
    return sum(left.T @ sparse.diags_array(np.repeat(scale, 3)) @ right for left, scale, right in terms)


def _find_hosts(points: Floats, slivers: Indices, sound: Indices) -> tuple[Floats, Sparse]:
    """Return each sliver's orientation (n,), and weights (n, sound cells) of its nearest cells across faces.

    A flat cell has no orientation of its own, so both spread from the sound cells by breadth-first search.
    """
    cells = np.vstack([slivers, sound])
    faces = group_rows(list_facets(cells)).reshape(-1, 4)
    rows = np.arange(len(cells))[:, None]
    incidence = build_sparse(np.array([1.0, -1, 1, -1]), rows, faces, (len(cells), faces.max() + 1))
    agreement = -incidence @ incidence.T  # two cells induce opposite orientations on their common face
    signs = np.append(
        np.zeros(len(slivers)), np.sign(np.linalg.det(points[sound[:, 1:]] - points[sound[:, :1]]))
    )
    hosts = sparse.eye_array(len(cells), len(sound), k=-len(slivers), format="csr")
    while (new_signs := np.sign(agreement @ signs) * (signs == 0)).any():
        hosts += sparse.diags_array(np.abs(new_signs)) @ abs(agreement) @ hosts
        signs += new_signs
    return signs[: len(slivers)], hosts[: len(slivers)]


def _stack_components(weights: Floats, cells: Indices, size: int) -> Sparse:
    """Return (3 m, size), whose row 3 i + a holds `weights[i, :, a]` at `cells[i]`."""
    return build_row_matrix(weights.mT.reshape(-1, 4), np.repeat(cells, 3, axis=0), size)
