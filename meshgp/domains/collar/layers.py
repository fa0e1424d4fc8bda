"""The geometry of the collar: rings that copy the boundary, at geometrically growing steps outwards.

The steps follow the outward normal, averaged along the boundary over about their own width. So a flat sheet
continues flat, also at corners and jagged edges, and a linear field need not bend there. Where the normals
cancel in a gap, or a hole would close, the steps turn into a fourth dimension and form a tube.
"""

import numpy as np

from meshgp.domains.collar.boundary_mesh import BoundaryMesh
from meshgp.domains.collar.far_field import restrict_far_rings
from meshgp.domains.collar.prisms import assemble_prisms
from meshgp.domains.operators import compute_layer_widths
from meshgp.domains.simplices import compute_norms
from meshgp.linalg.pencil import Pencil
from meshgp.support.types import Floats, Indices, Sparse


def build_collar(inner: Pencil, points: Floats, facets: Indices) -> tuple[Sparse, Floats]:
    """Return the collar's stiffness and mass, over the inner unknowns followed by the collar's own."""
    boundary = BoundaryMesh(points, facets)
    points = points - points.mean(axis=0)
    positions = points[boundary.nodes]
    # A small hole gets a short tube, since a long one would only add modes that lie outside the mesh.
    depth = np.minimum(boundary.perimeter, _compute_component_diameters(inner, points)[boundary.nodes]) / 3
    normals = inner.stiffness[boundary.nodes] @ points / boundary.mass[:, None]  # divergence theorem
    directions = _smooth_normals(boundary, positions, normals, depth / 2)

    # A loop that expands quickly, as a sheet's outer edge does, ends sooner and gets two far rings.
    is_outer = boundary.compute_expansion_rates(positions + depth[:, None] * directions, directions) > 0.5
    near_widths = compute_layer_widths(boundary.spacing, depth * np.where(is_outer, 0.7, 1))
    near_rings, directions = _extrude_rings(boundary, positions, normals, near_widths)
    far_widths = np.array([1.5 * near_widths.max(axis=0), 12 * depth]) * is_outer
    far_rings = near_rings[-1] + np.cumsum(far_widths, axis=0)[..., None] * directions

    widths = np.vstack([near_widths, far_widths])
    stiffening = _compute_stiffening(boundary, widths, depth) * ~is_outer
    collar = assemble_prisms(boundary, np.vstack([near_rings, far_rings]), widths, stiffening, inner.size)
    if not is_outer.any():
        return collar
    layers, nodes = np.nonzero(far_widths)
    return restrict_far_rings(*collar, layers, boundary.loops[nodes], far_rings[layers, nodes, :3])


def _smooth_normals(boundary: BoundaryMesh, positions: Floats, normals: Floats, radius: Floats) -> Floats:
    """Return the mean normals (n, 3), at unit length unless they cancel to below 0.4 in a concave part.

    They also cancel at the edge of a thin slab or the end of a rod. That is convex, so nothing obstructs.
    """
    smooth = boundary.build_smoother(radius)
    means = smooth(normals)
    convexity = smooth(np.vecdot(normals, positions)[:, None])[:, 0] - np.vecdot(means, smooth(positions))
    min_norm = np.where(convexity > 1e-3 * boundary.spacing, 1e-3, 0.4)
    return means / np.maximum(compute_norms(means), min_norm)[:, None]


def _compute_component_diameters(inner: Pencil, points: Floats) -> Floats:
    """Return twice the radius of gyration of each node's connected component."""
    components = inner.component_labels
    weights = inner.mass / np.bincount(components, inner.mass)[components]
    squares = sum((axis - np.bincount(components, weights * axis)[components]) ** 2 for axis in points.T)
    return 2 * np.sqrt(np.bincount(components, weights * squares))[components]


def _extrude_rings(
    boundary: BoundaryMesh, positions: Floats, normals: Floats, widths: Floats
) -> tuple[Floats, Floats]:
    """Return the positions (layers + 1, n, 4) of the boundary and its copies, and the last directions."""
    rings = [np.pad(positions, [(0, 0), (0, 1)])]
    smooth = boundary.build_smoother(0.5 * boundary.spacing)  # keeps nodes from colliding in a notch
    min_radii = 0.5 * boundary.compute_radii(positions)
    for width, max_width in zip(widths[..., None], np.maximum.accumulate(widths), strict=True):
        ring = rings[-1][:, :3]
        outward = _smooth_normals(boundary, positions, normals, 1.5 * max_width)
        clearance = np.maximum(boundary.compute_radii(ring) - min_radii, 0)
        contraction = -max_width * boundary.compute_expansion_rates(ring, outward)
        outward *= np.divide(clearance, contraction, out=np.ones(len(ring)), where=contraction > clearance)[
            :, None
        ]
        directions = np.column_stack([outward, np.sqrt(np.maximum(1 - compute_norms(outward) ** 2, 0))])
        extruded = rings[-1] + width * directions
        smoothed = smooth(extruded)
        # At a sharp edge smoothing shortens the step. It may do so by a tenth at most.
        excess = np.minimum(np.vecdot(smoothed - extruded, directions)[:, None] + 0.1 * width, 0)
        rings.append(np.where(width > 0, smoothed - excess * directions, rings[-1]))
    return np.array(rings), directions


def _compute_stiffening(boundary: BoundaryMesh, widths: Floats, depth: Floats) -> Floats:
    """Return (layers + 1, n): extra stiffness along deep rings, whose detail would only use up low modes.

    It is at most 3, since more would widen the spectrum and cost the sparse solver precision.
    """
    onset = np.maximum(depth / 2, 5 * boundary.spacing)
    distances = np.cumulative_sum(widths, axis=0, include_initial=True)
    return np.minimum((distances / onset) ** 6, 3.0)
