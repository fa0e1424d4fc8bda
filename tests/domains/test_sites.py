"""Sites, nearest points and gradients."""

import warnings

import numpy as np
import pytest
from scipy.optimize import nnls
from shapes import build_cube_mesh, build_sphere_mesh, build_square_mesh

import meshgp as mg
from meshgp.support.errors import InputError, Notice


def compute_cell_distance(corners, point):
    """By non-negative least squares, with a last row that scales out of the answer."""
    weights = nnls(np.vstack([(corners - point).T, np.ones(len(corners))]), [0, 0, 0, 1])[0]
    return np.linalg.norm(weights @ corners / weights.sum() - point)


@pytest.mark.parametrize("shape", [build_sphere_mesh(1), build_square_mesh(6), build_cube_mesh(3)])
def test_locate_matches_brute_force_on_uneven_cells(shape):
    vertices = shape[0] ** 3
    cells = shape[1]
    rng = np.random.default_rng(0)
    points = np.vstack([rng.uniform(-0.3, 1.1, (40, 3)), rng.normal(0, 30, (5, 3))])
    sites = mg.Mesh(vertices, cells).locate(points, max_distance=np.inf)
    expected = [min(compute_cell_distance(corners, point) for corners in vertices[cells]) for point in points]
    np.testing.assert_allclose(sites.distance, expected, atol=1e-9)
    np.testing.assert_allclose(np.linalg.norm(sites.positions - points, axis=1), expected, atol=1e-9)
    assert sites.weights.min() >= 0


def test_far_points_are_named_and_can_be_dropped():
    vertices, cells = build_sphere_mesh(3)
    mesh = mg.Mesh(30 * vertices, cells)
    points = vertices[:3] * [[30], [33], [42]]
    with pytest.raises(InputError, match=r"in row 2; the first is 12 away.*max_distance=inf"):
        mesh.locate(points, max_distance=7)
    assert mesh.locate(points[:2]).vertices.tolist() == [0, 1]
    assert mesh.locate(mesh.vertices, max_distance=0).vertices.tolist() == list(range(642))
    sites = mesh.locate(points, max_distance=np.inf)
    np.testing.assert_allclose(sites[sites.distance <= 7].distance, [0, 3], atol=1e-12)


@pytest.mark.parametrize("factor", [1e-3, 0.1, 1 / 25.4, 10, 1e3])
@pytest.mark.parametrize("centre", [0, 1.05, 5])
def test_other_units_are_rejected(factor, centre):
    vertices, cells = build_sphere_mesh(2)
    vertices = vertices + np.array([centre, 0, 0])
    with pytest.raises(InputError, match="units"):
        mg.Mesh(vertices, cells).locate(factor * vertices)


def test_other_units_inside_mesh_give_notice():
    vertices, cells = build_square_mesh(5)
    with pytest.warns(Notice, match="other units"):
        mg.Mesh(vertices, cells).locate(vertices[:, :2] / 1000)


@pytest.mark.parametrize(
    ("indices", "message"),
    [
        ([0, -1], "row 1"),
        ([42], "between 0 and 41"),
        ([1.5], "whole"),
        ([np.nan], "whole"),
        (np.ones(42, bool), "mask"),
        (np.zeros((2, 3)), "use locate"),
        (["a"], "real numbers"),
    ],
)
def test_invalid_indices_are_rejected(indices, message):
    with pytest.raises(InputError, match=message):
        mg.Mesh(*build_sphere_mesh(1)).at(indices)


@pytest.mark.parametrize(
    ("points", "limit", "message"),
    [
        ([[0, 1]], None, "shape"),
        ([[0, 0, 1], [0, 1]], None, "differ in length"),
        ([[0, 0, np.nan]], None, "NaN"),
        ([[0, 0, 1]], -1, "max_distance"),
        ([[0, 0, 1e200]], np.inf, "row 0"),
    ],
)
def test_invalid_points_are_rejected(points, limit, message):
    with pytest.raises(InputError, match=message):
        mg.Mesh(*build_sphere_mesh(1)).locate(points, limit)


def test_sites_slice_join_and_restore():
    mesh = mg.Mesh(*build_square_mesh(4))
    sites = mesh.at([3.0, 5]).join(mesh.locate([[0.3, 0.4], [0.9, 0.1]]))
    expected = np.array([[0, 1, 0], [1 / 3, 1 / 3, 0], [0.3, 0.4, 0], [0.9, 0.1, 0]])
    for rows in slice(1, 3), [3, 0], np.arange(4) > 1, -1, []:
        part = mg.Sites.restore(mesh, sites[rows].state())
        np.testing.assert_allclose(part.positions, expected[rows].reshape(-1, 3))
        np.testing.assert_allclose(part.matrix @ (mesh.readout.T @ mesh.vertices), part.positions)
    assert sites.vertices.tolist() == [3, 5, 5, 12]
    assert len(mesh.at([])) == len(mesh.locate(np.empty((0, 3)))) == 0
    with pytest.raises(InputError, match="another domain"):
        sites.join(mg.Mesh(*build_square_mesh(5)).at([0]))


def test_gradients_are_tangent_and_use_right_cells():
    mesh = mg.Mesh(*build_sphere_mesh(2))
    corners = mesh.vertices[mesh.cells]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas = np.linalg.norm(normals, axis=1)
    expected = [0, 0, 1] - normals * normals[:, 2:] / areas[:, None] ** 2

    def compute_gradients(sites):
        return np.column_stack([part @ mesh.vertices[:, 2] for part in mesh.gradient(sites).components])

    is_adjacent = (mesh.cells == 50).any(axis=1)
    mixed = [np.average(expected[is_adjacent], axis=0, weights=areas[is_adjacent]), expected[7]]
    np.testing.assert_allclose(compute_gradients(None), expected, atol=1e-12)
    np.testing.assert_allclose(
        compute_gradients(mesh.at(50).join(mesh.locate(corners[7].mean(axis=0)))), mixed, atol=1e-12
    )


def test_linear_field_in_volume_has_its_own_gradient():
    mesh = mg.Mesh(*build_cube_mesh(3))
    for part, slope in zip(mesh.gradient().components, [1, 2, 3], strict=True):
        np.testing.assert_allclose(part @ (mesh.vertices @ [1, 2, 3]), slope)


def sample_square(low, high, count=100):
    return np.random.default_rng(0).uniform(low, high, (count, 2))


@pytest.mark.parametrize("factor", [10, 25.4, 304.8, 1000])
@pytest.mark.parametrize("origin", [0, -50, -20])
@pytest.mark.parametrize("count", [12, 500])
def test_points_in_larger_unit_inside_a_sheet_give_a_notice(factor, origin, count):
    vertices, cells = build_square_mesh(8)
    mesh = mg.Mesh(100 * vertices[:, :2] + origin, cells)
    with pytest.warns(Notice, match=f"other units.*times {factor} "):
        mesh.locate(sample_square(origin, origin + 100, count) / factor)


def test_points_in_larger_unit_are_reported_in_volumes_clouds_and_graphs():
    vertices, cells = build_square_mesh(12)
    points = np.random.default_rng(0).uniform(size=(80, 3))
    roads = mg.Graph.from_edges(*cells[::2, :2].T, lengths=1, coordinates=vertices)
    with pytest.warns(Notice, match="other units"):
        mg.Mesh(*build_cube_mesh(4)).locate(points / 10)
    with pytest.warns(Notice, match="other units"):
        mg.PointCloud(vertices).locate(points[:, :2] / 10)
    with warnings.catch_warnings(action="error"), pytest.raises((Notice, InputError), match="other units"):
        roads.locate(roads.along_edges(np.arange(100), 0.3).positions / 10)


def test_inches_that_partly_miss_a_sheet_in_centimetres_give_a_notice():
    vertices, cells = build_square_mesh(8)
    with pytest.warns(Notice, match="times 2.54"):
        mg.Mesh(100 * vertices[:, :2] + 12, cells).locate(sample_square(12, 112) / 2.54)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("low", "high"),
    [(45, 55), (90, 100), (5, 15), (70, 71), (0, 20), (0, 30), (0, 39), (0, 2.2), ([0, 0], [10, 100])],
)
def test_clustered_points_give_no_notice(low, high):
    vertices, cells = build_square_mesh(8)
    points = sample_square(low, high)
    np.testing.assert_allclose(mg.Mesh(100 * vertices[:, :2], cells).locate(points).positions, points)
