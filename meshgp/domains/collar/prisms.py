"""Linear finite elements on the prisms between the collar's rings.

A prism is integrated at its corners, each of which spans a simplex with its neighbours. Unlike a split into
simplices, that does not depend on the numbering. On straight prisms it gives the product of the boundary
and a line: the stiffness L_b x M_t + M_b x L_t, and the mass M_b x M_t.
"""

from itertools import product
from math import factorial

import numpy as np

from meshgp.domains.collar.boundary_mesh import BoundaryMesh
from meshgp.domains.operators import build_laplacian
from meshgp.domains.simplices import list_corner_pairs
from meshgp.support.types import Floats, Indices, Sparse


def assemble_prisms(
    boundary: BoundaryMesh, rings: Floats, widths: Floats, stiffening: Floats, start: int
) -> tuple[Sparse, Floats]:
    """Return the stiffness and mass, with the collar's own nodes numbered from `start`."""
    is_present = widths > 0
    count = boundary.facets.shape[1]
    size = start + int(is_present.sum())
    ring_unknowns = is_present * (start - 1 + np.cumsum(is_present).reshape(widths.shape))
    # A layer of zero width repeats the ring before it.
    unknowns = np.maximum.accumulate(np.vstack([boundary.nodes, ring_unknowns]))
    layers, facets = np.nonzero(is_present[:, boundary.facets[:, 0]])
    matrices = []
    mass = np.zeros(size)
    for shift, side in product(range(count), (0, 1)):
        base = np.roll(boundary.facets[facets], shift, axis=1)
        simplices = (
            np.column_stack([*[layers + side] * count, layers + 1 - side]),
            base[:, [*range(count), 0]],
        )
        straight = _compute_metric(np.roll(boundary.corners[facets], shift, axis=1))
        straight = np.pad(straight, [(0, 0), (0, 1), (0, 1)])
        straight[:, -1, -1] = widths[layers, base[:, 0]] ** 2
        metric = _regularise_metric(_compute_metric(rings[simplices]), straight)
        volumes = np.sqrt(np.linalg.det(metric)) / (2 * factorial(count))
        conductivity = np.linalg.inv(metric)
        tangential = np.linalg.inv(straight[:, :-1, :-1])
        conductivity[:, :-1, :-1] += stiffening[layers + side, base[:, 0], None, None] * tangential
        matrices.append(_assemble_stiffness(unknowns[simplices], volumes[:, None, None] * conductivity, size))
        mass += np.bincount(unknowns[simplices][:, 0], volumes, size)
    return sum(matrices[1:], matrices[0]), mass


def _compute_metric(corners: Floats) -> Floats:
    """Return (m, k - 1, k - 1): the inner products of the edges that leave each simplex's first corner."""
    spans = corners[:, 1:] - corners[:, :1]
    return spans @ spans.mT


def _regularise_metric(metric: Floats, straight: Floats) -> Floats:
    """Blend in the straight prism's metric where a corner has under 0.06 of its volume, and is stiff."""
    volume_ratios = np.sqrt(np.abs(np.linalg.det(metric) / np.linalg.det(straight)))
    return metric + np.maximum(1 - volume_ratios / 0.06, 0)[:, None, None] * (straight - metric)


def _assemble_stiffness(simplices: Indices, conductivity: Floats, size: int) -> Sparse:
    dimension = conductivity.shape[1]
    differences = np.column_stack([-np.ones(dimension), np.eye(dimension)])
    first, second = np.transpose(list_corner_pairs(dimension + 1))
    weights = -(differences.T @ conductivity @ differences)[:, first, second]
    return build_laplacian(simplices[:, first], simplices[:, second], weights, size)
