"""A mesh's operator and readout."""

import numpy as np

from meshgp.domains.boundaries import apply_boundary
from meshgp.domains.cell_tree import CellTree
from meshgp.domains.meshes.repair import RepairedMesh
from meshgp.domains.meshes.slivers import assemble_slivers
from meshgp.domains.operators import (
    Discretisation,
    build_laplacian,
    build_selection,
    build_sparse,
    convert_to_laplacian,
    lump_to_vertices,
)
from meshgp.domains.simplices import compute_edge_weights, compute_measures, thicken_cells
from meshgp.linalg.pencil import Pencil
from meshgp.linalg.threads import run_concurrently
from meshgp.support.types import Floats, Indices, Mask, Sparse


def assemble_operator(
    mesh: RepairedMesh, readout: Sparse, boundary: str, correct_slivers: bool
) -> Discretisation:
    """`readout` gives the caller's vertices from the nodes of `mesh`."""
    body = mesh.remove_caps()
    size = len(body.nodes)
    is_degenerate = body.min_thickness > 0
    corners = body.points[body.cells]
    corners[is_degenerate] = thicken_cells(corners[is_degenerate], body.min_thickness[is_degenerate])
    rows = ~is_degenerate if correct_slivers else slice(None)
    stiffness, (mass, measure, facets) = run_concurrently(
        lambda: build_laplacian(*compute_edge_weights(body.cells[rows], corners[rows]), size),
        lambda: (
            lump_to_vertices(body.cells, compute_measures(corners), size),
            lump_to_vertices(mesh.cells, mesh.measures, size),
            body.boundary_facets,
        ),
    )
    if correct_slivers:
        slivers = assemble_slivers(body.points, body.cells, is_degenerate, corners[is_degenerate])
        stiffness += convert_to_laplacian(slivers)
    return apply_boundary(
        Discretisation(Pencil(stiffness, mass), measure, readout), mesh.points, facets, boundary
    )


def build_readout(mesh: RepairedMesh, points: Floats, welds: Indices, used: Mask) -> Sparse:
    """Return (size, nodes). A vertex whose cells were all removed takes the value at the nearest point."""
    node_of_vertex = np.full(len(points), -1)
    node_of_vertex[mesh.nodes] = np.arange(len(mesh.nodes))
    readout = build_selection(node_of_vertex[welds], len(mesh.nodes))
    detached = np.flatnonzero(used & (node_of_vertex[welds] < 0))
    if len(detached):
        cells, weights, _ = CellTree(mesh.points, mesh.cells).find_nearest(points[detached])
        readout += build_sparse(weights, detached[:, None], mesh.cells[cells], readout.shape)
    return readout
