"""The boundary of a mesh or cloud, with an operator of its own."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from meshgp.domains.operators import build_laplacian, label_components, lump_to_vertices
from meshgp.domains.simplices import (
    compute_diameters,
    compute_edge_weights,
    compute_measures,
    compute_norms,
    thicken_cells,
)
from meshgp.support.types import Floats, Indices


class BoundaryMesh:
    """`facets` number the n boundary `nodes` from 0. A loop is a connected component of the boundary.

    `spacing` (n,) is the mean facet diameter of each node's loop. `perimeter` (n,) is the loop's length, or
    in a volume the square root of its area.
    """

    def __init__(self, points: Floats, facets: Indices) -> None:
        self.nodes, self.facets = np.unique(facets, return_inverse=True)
        size = len(self.nodes)
        self.loops = label_components(self.facets[:, :1], self.facets[:, 1:], size)
        facet_loops = self.loops[self.facets[:, 0]]
        corners = points[facets]
        spacing = np.bincount(facet_loops, compute_diameters(corners)) / np.bincount(facet_loops)
        self.spacing = spacing[self.loops]
        measures = np.bincount(facet_loops, compute_measures(corners))
        self.perimeter = measures[self.loops] ** (1 / (facets.shape[1] - 1))
        # Tiny facets would be stiff in every layer.
        self.corners = thicken_cells(corners, 0.03 * spacing[facet_loops])
        self.stiffness = build_laplacian(*compute_edge_weights(self.facets, self.corners), size)
        self.mass = lump_to_vertices(self.facets, compute_measures(self.corners), size)

    def compute_radii(self, ring: Floats) -> Floats:
        """Return (n,): the mean radius of each node's loop, when the nodes lie at `ring` (n, 3)."""
        return self._average_over_loops(compute_norms(self._centre_loops(ring)))

    def compute_expansion_rates(self, ring: Floats, directions: Floats) -> Floats:
        """Return (n,): the approximate derivative of those radii as the nodes move along `directions`."""
        radial_steps = np.vecdot(self._centre_loops(ring), directions)
        return self._average_over_loops(radial_steps) / self.compute_radii(ring)

    def _centre_loops(self, ring: Floats) -> Floats:
        return ring - np.column_stack([self._average_over_loops(axis) for axis in ring.T])

    def _average_over_loops(self, values: Floats) -> Floats:
        return (np.bincount(self.loops, self.mass * values) / np.bincount(self.loops, self.mass))[self.loops]

    def build_smoother(self, radius: Floats) -> Callable[[Floats], Floats]:
        """Return v -> (L + M / radius^2)^-1 M v / radius^2, which averages columns (n, k) along the loops."""
        weights = self.mass / radius**2
        factor = splu(sparse.csc_array(self.stiffness + sparse.diags_array(weights)))
        return lambda values: factor.solve(weights[:, None] * values)
