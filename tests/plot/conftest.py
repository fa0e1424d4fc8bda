"""A small posterior of each kind that has its own picture."""

import numpy as np
import pytest
from shapes import build_cube_mesh, build_sphere_mesh, build_square_mesh

import meshgp as mg

FIXED_PARAMETERS = {"kernel": mg.Matern(1.5, 0.6, 1.0), "extra_noise_sd": 0.05}
MARKUP_LABEL = '</script><b id="bold">$a_$ & é'


def fit_on_domain(domain):
    sites = domain.everywhere()[np.flatnonzero(domain.used)[::2]]
    y = sites.vertices if domain.coordinates is None else sites.positions[:, 0]
    return mg.fit(sites, y, **FIXED_PARAMETERS)


def fit_on_coordinates(input_count):
    points = np.random.default_rng(0).random((20, input_count))
    return mg.fit(points, points[:, 0], noise_sd=0.02, **FIXED_PARAMETERS)


def build_mesh_with_unused_vertex():
    vertices, cells = build_sphere_mesh(2)
    with pytest.warns(mg.Notice, match="unused"):
        return mg.Mesh(np.vstack([vertices, [50, 50, 50]]), cells)


@pytest.fixture(autouse=True)
def reduce_resolution(monkeypatch):
    monkeypatch.setattr("meshgp.plot.views._RESOLUTION", 500)


@pytest.fixture(scope="session")
def models():
    edges = {"sources": ["a", MARKUP_LABEL], "targets": [MARKUP_LABEL, "c"]}
    coordinates = [[-1, 0], [0, 0], [1, 0]]
    roads = mg.Graph.from_edges(**edges, lengths=[1, 1], coordinates=coordinates, spacing=0.1)
    sheet_vertices, sheet_cells = build_square_mesh(6)
    return {
        "surface": fit_on_domain(build_mesh_with_unused_vertex()),
        "flat": fit_on_domain(mg.Mesh(sheet_vertices[:, :2], sheet_cells)),
        "volume": fit_on_domain(mg.Mesh(*build_cube_mesh(3))),
        "cloud": fit_on_domain(mg.PointCloud(build_sphere_mesh(2)[0])),
        "roads": fit_on_domain(roads),
        "weights": fit_on_domain(mg.Graph.from_edges(**edges)),
        "1 input": fit_on_coordinates(1),
        "2 inputs": fit_on_coordinates(2),
        "3 inputs": fit_on_coordinates(3),
    }
