"""Geometry and linear finite elements on segments, triangles and tetrahedra.

`corners` is (m, k, 3): the positions of the k corners of each of m cells.
"""

from itertools import combinations
from math import factorial

import numpy as np
from scipy.linalg import helmert

from meshgp.domains.operators import group_rows
from meshgp.support.types import Floats, Indices


def compute_norms(vectors: Floats) -> Floats:
    """Return the Euclidean norms along the last axis, faster than np.linalg.norm does for short vectors."""
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


def list_corner_pairs(corner_count: int) -> list[tuple[int, ...]]:
    return list(combinations(range(corner_count), 2))


def list_facets(cells: Indices) -> Indices:
    """Return (m k, k - 1): the facets of each cell in turn. Facet j omits corner k - 1 - j."""
    count = cells.shape[1]
    return cells.take(list(combinations(range(count), count - 1)), axis=1).reshape(-1, count - 1)


def count_facet_uses(facets: Indices) -> Indices:
    """Return the number of cells that share each of `facets`, whose corners are sorted."""
    groups = group_rows(facets)
    return np.bincount(groups)[groups]


def compute_measures(corners: Floats) -> Floats:
    """Return the length, area or volume of each cell."""
    spans = [corners[:, k] - corners[:, 0] for k in range(1, corners.shape[1])]
    product = spans[0] if len(spans) == 1 else np.cross(spans[0], spans[1])
    size = np.abs(np.einsum("ij,ij->i", product, spans[2])) if len(spans) == 3 else compute_norms(product)
    return size / factorial(len(spans))


def compute_diameters(corners: Floats) -> Floats:
    """Return the length of each cell's longest edge."""
    pairs = list_corner_pairs(corners.shape[1])
    return np.array([compute_norms(corners[:, i] - corners[:, j]) for i, j in pairs]).max(axis=0)


def compute_thicknesses(corners: Floats) -> Floats:
    """Return the smallest height of each triangle or tetrahedron."""
    count = corners.shape[1]
    facets = combinations(range(count), count - 1)
    largest_facet = np.max([compute_measures(corners[:, facet]) for facet in facets], axis=0)
    return (count - 1) * compute_measures(corners) / np.where(largest_facet > 0, largest_facet, 1)


def thicken_cells(corners: Floats, min_thickness: Floats) -> Floats:
    """Return the cells, centred on the origin, with no principal axis shorter than `min_thickness` (m,)."""
    basis = helmert(corners.shape[1])  # in which the order of the corners does not matter
    left, axes, right = np.linalg.svd(basis @ (corners - corners[:, :1]), full_matrices=False)
    return basis.T @ (left * np.maximum(axes, min_thickness[:, None])[:, None]) @ right


def compute_hat_gradients(corners: Floats) -> list[Floats]:
    """Return, for each corner, the gradient (m, 3) of the linear function that is 1 there and 0 elsewhere."""
    spans = [corners[:, k] - corners[:, 0] for k in range(1, corners.shape[1])]
    duals = spans
    if len(spans) > 1:
        a, b, c = spans if len(spans) == 3 else [*spans, np.cross(spans[0], spans[1])]
        duals = [np.cross(*pair) for pair in [(b, c), (c, a), (a, b)][: len(spans)]]
    scale = np.einsum("ij,ij->i", duals[0], spans[0])[:, None]
    gradients = [dual / scale for dual in duals]
    return [-np.sum(gradients, axis=0), *gradients]


def compute_edge_weights(cells: Indices, corners: Floats) -> tuple[Indices, Indices, Floats]:
    """Return the ends and weights (m, edges) of each cell's edges: -measure * grad phi_i . grad phi_j."""
    gradients = compute_hat_gradients(corners)
    pairs = list_corner_pairs(cells.shape[1])
    products = np.column_stack([np.einsum("ij,ij->i", gradients[i], gradients[j]) for i, j in pairs])
    first, second = np.transpose(pairs)
    return cells[:, first], cells[:, second], -compute_measures(corners)[:, None] * products
