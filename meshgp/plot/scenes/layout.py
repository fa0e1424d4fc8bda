"""A planar layout for a graph without coordinates, whose distances approximate the shortest paths."""

import numpy as np
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial.distance import cdist

from meshgp.domains import Graph
from meshgp.domains.operators import build_sparse, find_first_members, group_rows
from meshgp.support.types import Floats, Sparse


def compute_layout(graph: Graph) -> Floats:
    """Return positions (size, 2), in median edge lengths. Connected components do not overlap."""
    adjacency = _build_adjacency(graph)
    _, components = connected_components(adjacency, directed=False)
    order = np.argsort(components, kind="stable")
    adjacency = adjacency[order][:, order]
    ends = np.cumsum(np.bincount(components))
    layouts = [
        _embed_component(adjacency[start:end, start:end]) if end > start + 1 else np.zeros((1, 2))
        for start, end in zip([0, *ends[:-1]], ends, strict=True)
    ]
    return _pack_layouts(layouts)[np.argsort(order)]


def _build_adjacency(graph: Graph) -> Sparse:
    """Return the relative edge lengths (size, size). Of parallel edges, the first counts."""
    rows = find_first_members(group_rows(np.sort(graph.edges)))
    lengths = np.ones(len(rows))
    if graph.lengths is not None:
        lengths = np.maximum(graph.lengths[rows] / np.median(graph.lengths[graph.lengths > 0]), 0.01)
    return build_sparse(lengths, graph.edges[rows, 0], graph.edges[rows, 1], (graph.size, graph.size))


def _embed_component(adjacency: Sparse) -> Floats:
    """Return classical scaling of the distances to 30 distant nodes (pivot MDS, Brandes and Pich)."""
    node_count = adjacency.shape[0]
    distances = dijkstra(adjacency, directed=False) if node_count <= 600 else None
    pivot_distances = np.empty((min(30, node_count), node_count))
    nearest_distances = np.full(node_count, np.inf)
    for row in pivot_distances:
        pivot = nearest_distances.argmax()
        row[:] = dijkstra(adjacency, directed=False, indices=pivot) if distances is None else distances[pivot]
        nearest_distances = np.minimum(nearest_distances, row)
    squares = pivot_distances.T**2
    squares -= squares.mean(axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    vectors, singular_values, _ = np.linalg.svd(squares, full_matrices=False)
    positions = vectors[:, :2] * np.sqrt(singular_values[:2])
    positions *= pivot_distances.max() / np.ptp(positions[:, 0])
    return positions if distances is None else _majorise_stress(positions, distances)


def _majorise_stress(positions: Floats, distances: Floats) -> Floats:
    """Reduce sum((|x_i - x_j| / d_ij - 1)^2). This separates nodes with equal distances to the pivots."""
    positions = positions + np.random.default_rng(0).normal(0, 0.1, positions.shape)
    weights = np.divide(1, distances**2, out=np.zeros_like(distances), where=distances > 0)
    inverse_laplacian = np.linalg.inv(np.diag(weights.sum(axis=1)) - weights + weights.mean())
    for _ in range(60):
        ratios = weights * distances / np.maximum(cdist(positions, positions), 1e-9)
        positions = inverse_laplacian @ (ratios.sum(axis=1)[:, None] * positions - ratios @ positions)
    return positions


def _pack_layouts(layouts: list[Floats]) -> Floats:
    """Translate the layouts into rows, the tallest first (shelf packing), and stack their positions."""
    sizes = np.array([np.ptp(layout, axis=0) for layout in layouts])
    sizes += max(1, 0.03 * sizes.max())
    max_width = max(sizes[:, 0].max(), 1.2 * np.sqrt(sizes.prod(axis=1).sum()))
    x = y = row_height = 0.0
    for index in np.argsort(-sizes[:, 1], kind="stable"):
        width, height = sizes[index]
        if x + width > max_width:
            y += row_height
            x = row_height = 0.0
        layouts[index] = layouts[index] - layouts[index].min(axis=0) + (x, y)
        x += width
        row_height = max(row_height, height)
    return np.vstack(layouts)
