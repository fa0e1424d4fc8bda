"""Helpers for the tests of mesh files."""

import math
from collections import Counter
from itertools import combinations

import numpy as np
import pytest

SQUARE = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]


def write_file(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def format_rows(rows):
    return "".join(" ".join(map(str, row)) + "\n" for row in rows)


def format_legacy_grid(points, cells, types):
    """Return a text VTK file whose cell array `id` holds each cell's index."""
    rows = [[len(cell), *cell] for cell in cells]
    return (
        "# vtk DataFile Version 4.2\n\nASCII\nDATASET UNSTRUCTURED_GRID\n"
        f"POINTS {len(points)} double\n{format_rows(points)}"
        f"CELLS {len(rows)} {sum(map(len, rows))}\n{format_rows(rows)}"
        f"CELL_TYPES {len(rows)}\n{format_rows([types])}"
        f"CELL_DATA {len(rows)}\nSCALARS id int\n{format_rows([range(len(rows))])}"
    )


def compute_measures(vertices, simplices):
    edges = vertices[simplices[:, 1:]] - vertices[simplices[:, :1]]
    return np.sqrt(np.abs(np.linalg.det(edges @ edges.mT))) / math.factorial(edges.shape[1])


def assert_tiles_region(mesh, measure, boundary_measure):
    """Assert that the cells use every vertex and fill a region, with no gap, overlap or mismatched facet."""
    measures = compute_measures(mesh.vertices, mesh.cells)
    assert len(np.unique(mesh.cells)) == mesh.size
    assert measures.sum() == pytest.approx(measure)
    assert measures.min() > 1e-3 * measures.mean()
    cells = np.sort(mesh.cells).tolist()
    facet_counts = Counter(facet for cell in cells for facet in combinations(cell, mesh.dimension))
    boundary = np.array([facet for facet, count in facet_counts.items() if count == 1])
    assert max(facet_counts.values()) <= 2
    assert compute_measures(mesh.vertices, boundary).sum() == pytest.approx(boundary_measure)
