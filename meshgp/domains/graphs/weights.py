"""Adjacency matrices, and the Laplacian of a graph with weights."""

from typing import Any

import numpy as np
from scipy import sparse

from meshgp.domains.inputs import as_array
from meshgp.domains.operators import Discretisation, build_laplacian, build_sparse
from meshgp.linalg.pencil import Pencil
from meshgp.support.checks import as_floats, check_rows
from meshgp.support.errors import InputError
from meshgp.support.types import Floats, Indices, Sparse


def as_adjacency(adjacency: Any) -> Sparse:
    if hasattr(adjacency, "adj"):
        raise InputError(
            "must be a matrix", argument="adjacency", remedy="for a networkx graph use Graph.from_networkx"
        )
    matrix = (
        adjacency if sparse.issparse(adjacency) else as_floats(as_array(adjacency, "adjacency"), "adjacency")
    )
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.shape[0]:
        raise InputError(
            f"must be a square matrix, but has shape {matrix.shape}",
            argument="adjacency",
            remedy="for a list of edges use Graph.from_edges",
        )
    entries = sparse.coo_array(matrix)
    weights = as_floats(entries.data, "adjacency")
    check_rows(
        np.bincount(entries.row, ~(np.isfinite(weights) & (weights >= 0))) > 0,
        "has negative, NaN or infinite weights in {rows}",
        argument="adjacency",
        remedy="give the edge weights, not a Laplacian",
    )
    return build_sparse(weights, entries.row, entries.col, matrix.shape)


def is_asymmetric(arcs: Sparse) -> bool:
    return bool((abs(arcs - arcs.T) > 1e-9 * arcs).nnz)


def symmetrise_arcs(arcs: Sparse) -> tuple[Indices, Floats]:
    """Return edges (E, 2) and weights. Opposite arcs give their mean weight, and loops are dropped."""
    forward = sparse.triu(arcs, 1, "csr")
    backward = sparse.triu(arcs.T, 1, "csr")
    direction_counts = (forward > 0).astype(float) + (backward > 0).astype(float)
    links = sparse.coo_array((forward + backward).multiply(direction_counts.power(-1)))
    return np.column_stack([links.row, links.col]), links.data


def build_weighted_operator(edges: Indices, weights: Floats, size: int, normalized: bool) -> Discretisation:
    """Return L = D - W with M = I, or with M = D if `normalized`.

    The latter has the eigenvalues of I - D^-1/2 W D^-1/2, whose eigenvectors are D^1/2 times its own.
    """
    edges, weights = symmetrise_arcs(build_sparse(weights, edges[:, 0], edges[:, 1], (size, size)))
    stiffness = build_laplacian(edges[:, 0], edges[:, 1], weights, size)
    degrees = stiffness.diagonal()
    mass = np.where(degrees > 0, degrees, degrees.max() or 1.0) if normalized else np.ones(size)
    return Discretisation(Pencil(stiffness, mass), mass, sparse.diags_array(np.sqrt(mass), format="csr"))
