"""A point cloud's operator, from each point's Voronoi cell in its own tangent plane.

An edge's weight is the length of the side that two cells share over the distance of their points, and the
mass is the cell's area. On a plane that is the cotangent operator of the Delaunay triangulation, but it
needs no choice of triangles, so regular grids are no special case.
"""

import numpy as np

from meshgp.domains.clouds.tangents import TangentPlanes, fit_planes
from meshgp.domains.operators import build_laplacian, label_components
from meshgp.domains.simplices import compute_norms
from meshgp.linalg.pencil import Pencil
from meshgp.support.errors import InputError
from meshgp.support.progress import report_stage
from meshgp.support.types import Floats, Indices, Mask


def build_voronoi_operator(tangents: TangentPlanes) -> tuple[Pencil, Indices]:
    """Return the pencil, and the edges (r, 2) along the boundary."""
    _check_surface(tangents)
    size = len(tangents.points)
    mass = np.full(size, np.nan)
    blocks = []
    with report_stage("Joining points", size, "point") as advance:
        for count in 25, 75, 225:  # more neighbours where the nearest lie along one scan line
            pending = np.flatnonzero(np.isnan(mass))
            block_size = 2**19 // count
            for start in range(0, len(pending), block_size):
                neighbours, offsets = tangents.find_neighbourhoods(pending[start : start + block_size], count)
                planes, moments = fit_planes(offsets)
                is_final = (moments[:, 1] > 0.03) | (count == 225)
                areas, *block = _build_cells(neighbours[is_final], offsets[is_final], planes[is_final])
                mass[neighbours[is_final, 0]] = areas
                blocks.append(block)
                advance(len(areas))
    edges, weights, hull_edges = map(np.concatenate, zip(*blocks, strict=True))
    stiffness = build_laplacian(edges[:, 0], edges[:, 1], weights / 2, size)
    return Pencil(stiffness, mass), _select_boundary_edges(hull_edges, size)


def _check_surface(tangents: TangentPlanes) -> None:
    size = len(tangents.points)
    if size < 4 or fit_planes(tangents.points[None])[1][0, 1] < 1e-12:
        raise InputError(
            f"points must sample a surface, but the {size:,} distinct ones are too few or lie on a line",
            remedy="for a curve use a graph with lengths",
        )
    offsets = tangents.find_neighbourhoods(np.arange(0, size, 1 + size // 1000), 25)[1]
    # The least moment over the greatest is about 0.4 in a volume.
    if size > 100 and np.median(fit_planes(offsets)[1][:, 0]) > 0.3:
        raise InputError(
            "points must sample a surface, but they fill a volume, or their noise exceeds their spacing",
            remedy="thin a noisy scan, or mesh a volume, as scipy.spatial.Delaunay does",
        )


def _select_boundary_edges(hull_edges: Indices, size: int) -> Indices:
    """Return the distinct edges in chains of 12 or more. Shorter chains are random gaps in the sampling."""
    edges = np.unique(np.sort(hull_edges), axis=0)
    chains = label_components(edges[:, 0], edges[:, 1], size)[edges[:, 0]]
    return edges[np.bincount(chains)[chains] >= min(12, size**0.5)]


def _build_cells(
    neighbours: Indices, offsets: Floats, planes: Floats
) -> tuple[Floats, Indices, Floats, Indices]:
    """Return the cells' areas, the edges (e, 2) across their sides, their weights, and those on the hull."""
    from meshgp.domains.clouds.clipping import clip_cells

    distances = compute_norms(offsets)
    projected = offsets @ planes
    # True distances undo the projection's shrinking, and keep the far side of a thin part away.
    radii = compute_norms(projected)
    projected *= (distances / np.where(radii > 0, radii, 1))[..., None]
    areas, sides, meets_hull = clip_cells(projected, np.lexsort((projected[..., 1], projected[..., 0])))
    # Lower bounds of 0.05 of a regular cell keep outlying points attached.
    sides[:, 1] = np.maximum(sides[:, 1], 0.05 * distances[:, 1])
    is_adjacent = sides > 0
    return (
        np.maximum(areas, 0.05 * distances[:, 1] ** 2),
        _list_edges(neighbours, is_adjacent),
        sides[is_adjacent] / distances[is_adjacent],
        _list_edges(neighbours, meets_hull),
    )


def _list_edges(neighbours: Indices, is_selected: Mask) -> Indices:
    return np.column_stack([neighbours[np.nonzero(is_selected)[0], 0], neighbours[is_selected]])
