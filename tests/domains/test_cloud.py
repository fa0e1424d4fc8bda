import numpy as np
import pytest
from shapes import build_cube_mesh, build_sphere_mesh, build_square_mesh

import meshgp as mg
from meshgp.support.errors import InputError


@pytest.mark.parametrize(("unit", "shift"), [(1, 1e7), (1e-6, 0), (1e6, 0)])
def test_prior_is_invariant_to_units_and_repeated_points(unit, shift, compute_prior):
    points = build_sphere_mesh(2)[0]
    rows = np.r_[:162, [3] * 20, 7]
    repeated = points[rows]
    repeated[-1] += 1e-10
    cloud = mg.PointCloud(unit * repeated + shift)
    expected = compute_prior(mg.PointCloud(points), 0.7)[np.ix_(rows, rows)]
    np.testing.assert_allclose(compute_prior(cloud, 0.7 * unit), expected, atol=1e-6)
    assert cloud.describe().defects == {"repeated points": 21}
    assert cloud.total_measure == pytest.approx(4 * np.pi * unit**2, rel=0.03)


def test_random_points_on_sphere_have_its_spectrum():
    points = np.random.default_rng(0).normal(size=(2000, 3))
    cloud = mg.PointCloud(points / np.linalg.norm(points, axis=1, keepdims=True))
    np.testing.assert_allclose(cloud.eigenbasis(9).values, [0, 2, 2, 2, 6, 6, 6, 6, 6], rtol=0.03)
    assert cloud.pencil.size == 2000  # no gap was taken for a boundary


@pytest.mark.parametrize(("shape", "jitter"), [((25, 25), 0), ((25, 25), 0.01), ((12, 200), 0)])
def test_plane_region_has_its_area_and_spectrum(shape, jitter):
    points = build_square_mesh(*shape)[0][:, :2] + np.random.default_rng(0).uniform(
        -jitter, jitter, (np.prod(shape), 2)
    )
    cloud = mg.PointCloud(points, "reflecting")
    assert cloud.total_measure == pytest.approx(1, rel=0.05)
    np.testing.assert_allclose(cloud.eigenbasis(4).values / np.pi**2, [0, 1, 1, 2], rtol=0.05)


@pytest.mark.parametrize("boundary", ["open", "reflecting", "zero"])
def test_grid_cloud_matches_its_mesh(boundary, compute_prior):
    expected = compute_prior(mg.Mesh(*build_square_mesh(12), boundary), 0.3)
    actual = compute_prior(mg.PointCloud(build_square_mesh(12)[0], boundary), 0.3)
    np.testing.assert_allclose(actual, expected, rtol=0.08, atol=0.005)  # corners differ in mass


def test_outlier_stays_connected():
    pencil = mg.PointCloud([*build_sphere_mesh(2)[0], [9, 0, 0]]).pencil
    assert pencil.null_vectors.shape[1] == 1
    assert pencil.mass.min() > 0


def test_gradients_are_tangent():
    points = build_sphere_mesh(3)[0]
    gradients = np.column_stack([part @ points[:, 2] for part in mg.PointCloud(points).gradient().components])
    np.testing.assert_allclose(gradients, [0, 0, 1] - points * points[:, 2:], atol=0.06)


def test_located_points_interpolate():
    cloud = mg.PointCloud(build_square_mesh(12)[0])
    points = np.random.default_rng(0).uniform([0, 0, -0.02], [1, 1, 0.02], (50, 3))
    np.testing.assert_allclose(cloud.locate(points).positions, points * [1, 1, 0], atol=1e-12)
    with pytest.raises(InputError, match="row 1"):
        cloud.locate([[0, 0, 0], [9, 9, 9]])


@pytest.mark.parametrize(
    "points", [np.eye(3), np.ones((1, 2)), np.outer(np.arange(50), [1, 2, 3]), build_cube_mesh(8)[0]]
)
def test_points_off_any_surface_are_rejected(points):
    with pytest.raises(InputError, match="must sample a surface"):
        mg.PointCloud(points).eigenbasis(1)
