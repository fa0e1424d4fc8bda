"""Small meshes for tests. Each builder returns vertices and cells."""

from itertools import combinations, permutations, product

import numpy as np


def build_square_mesh(nx, ny=None):
    """The unit square at z = 0 with nx by ny vertices. Vertex i * ny + j is the i-th along x."""
    ny = ny or nx
    x, y = np.meshgrid(np.linspace(0, 1, nx), np.linspace(0, 1, ny), indexing="ij")
    first_vertices = np.arange(nx * ny).reshape(nx, ny)[:-1, :-1].reshape(-1, 1, 1)
    cells = first_vertices + np.array([[0, ny, ny + 1], [0, ny + 1, 1]])
    return np.column_stack([x.ravel(), y.ravel(), np.zeros(nx * ny)]), cells.reshape(-1, 3)


def build_sphere_mesh(subdivisions):
    """The unit sphere from an icosahedron: 12, 42, 162, 642, 2562, ... vertices, faces wound outwards."""
    golden_ratio = (1 + 5**0.5) / 2
    vertices = np.array(
        [np.roll([0, a, b * golden_ratio], k) for a in (-1, 1) for b in (-1, 1) for k in range(3)]
    )
    cells = np.array([c for c in combinations(range(12), 3) if np.sum(vertices[list(c)].sum(0) ** 2) > 20])
    cells = np.where(np.linalg.det(vertices[cells])[:, None] > 0, cells, cells[:, ::-1])
    for _ in range(subdivisions):
        vertices, cells = _subdivide_triangles(_normalise(vertices), cells)
    return _normalise(vertices), cells


def build_cube_mesh(n):
    """The unit cube with n vertices a side, and six tetrahedra in each grid cell."""
    vertices = np.array(list(product(np.linspace(0, 1, n), repeat=3)))
    first_vertices = np.arange(n**3).reshape(n, n, n)[:-1, :-1, :-1].reshape(-1, 1, 1)
    paths = np.array([np.cumsum([0, *steps]) for steps in permutations([1, n, n * n])])
    return vertices, (first_vertices + paths).reshape(-1, 4)


def _normalise(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _subdivide_triangles(vertices, cells):
    cell_edges = np.sort(cells[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2))
    edges, midpoint_indices = np.unique(cell_edges, axis=0, return_inverse=True)
    cell_nodes = np.hstack([cells, len(vertices) + midpoint_indices.reshape(-1, 3)])
    children = cell_nodes[:, [0, 3, 5, 1, 4, 3, 2, 5, 4, 3, 4, 5]].reshape(-1, 3)
    return np.vstack([vertices, vertices[edges].mean(axis=1)]), children
