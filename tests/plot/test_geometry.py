"""The depth buffer against ray casting, and the cells that represent each kind of domain."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from shapes import build_cube_mesh, build_sphere_mesh, build_square_mesh

import meshgp as mg
from meshgp.plot.scenes.layout import compute_layout
from meshgp.plot.scenes.raster import DepthBuffer
from meshgp.plot.scenes.scene import build_scene
from meshgp.plot.views import View


@pytest.mark.parametrize("batch_pixel_count", [50, 2**22])
def test_intersecting_triangles_match_ray_casting(batch_pixel_count, monkeypatch):
    monkeypatch.setattr("meshgp.plot.scenes.raster._BATCH_PIXEL_COUNT", batch_pixel_count)
    points = np.random.default_rng(0).random((45, 3))
    buffer = DepthBuffer(points, np.arange(45).reshape(15, 3), 60)
    rows, columns = np.indices(buffer.depth.shape).reshape(2, -1)
    pixel_centres = buffer.origin[:2, None] + buffer.pixel_size * np.array([columns, rows])
    rays = np.vstack([pixel_centres, np.ones(len(rows))])
    corners = points.reshape(15, 3, 3)
    weights = np.linalg.solve(np.dstack([corners[..., :2], np.ones((15, 3))]).mT, rays)
    z = np.where(weights.min(axis=1) > 0, np.einsum("tk,tkp->tp", corners[..., 2], weights), -np.inf)
    is_hit = np.isfinite(z.max(axis=0))
    assert_array_equal(buffer.triangle_indices.ravel(), np.where(is_hit, z.argmax(axis=0), -1))
    assert_allclose(buffer.interpolate(points[:, 2]), z.max(axis=0)[is_hit], atol=1e-9)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-6, 0), (1, 1e7)])
def test_far_side_of_sphere_is_hidden(scale, offset):
    vertices, cells = build_sphere_mesh(3)
    view = View(build_scene(mg.Mesh(vertices * scale + offset, cells)), (40, 20))
    depths = vertices @ view.rotation[2]
    is_visible = view.is_visible(view.points)
    assert is_visible[depths > 0.05].all()
    assert not is_visible[depths < -0.15].any()


def test_sheet_hides_a_nearby_sheet():
    vertices, cells = build_square_mesh(8)
    lower_vertices = vertices * 0.9 + [0.05, 0.05, -0.01]
    mesh = mg.Mesh(np.vstack([vertices, lower_vertices]), np.vstack([cells, cells + 64]))
    view = View(build_scene(mesh), (10, 60))
    assert_array_equal(view.is_visible(view.points), np.arange(128) < 64)


def test_volume_is_drawn_as_its_boundary():
    scene = build_scene(mg.Mesh(*build_cube_mesh(4)))
    assert len(scene.cells) == 6 * 9 * 2
    assert_array_equal(scene.is_drawn, np.isin(scene.vertices, [0, 1]).any(axis=1))


def test_cloud_is_drawn_as_a_closed_surface():
    buffer = View(build_scene(mg.PointCloud(build_sphere_mesh(3)[0])), (0, 0)).buffer
    assert buffer.is_covered.sum() * buffer.pixel_size**2 == pytest.approx(np.pi, rel=0.02)


def test_triangles_of_planar_cloud_cover_its_area_once():
    scene = build_scene(mg.PointCloud(np.random.default_rng(0).random((1000, 2))))
    first, second, third = scene.vertices[scene.cells.T]
    areas = np.linalg.norm(np.cross(second - first, third - first), axis=1) / 2
    assert areas.sum() == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize("side_count", [8, 30])
def test_layout_of_grid_graph_is_a_grid(side_count):
    graph = mg.Graph.from_networkx(nx.grid_2d_graph(side_count, side_count))
    assert np.corrcoef(pdist(compute_layout(graph)), pdist(graph.labels.tolist()))[0, 1] > 0.98


def test_layout_separates_all_nodes():
    components = [nx.balanced_tree(3, 3), nx.complete_graph(5), nx.path_graph(2), nx.empty_graph(3)]
    graph = mg.Graph.from_networkx(nx.disjoint_union_all(components))
    assert pdist(compute_layout(graph)).min() > 0.2
