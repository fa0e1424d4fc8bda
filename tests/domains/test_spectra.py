"""Operators against analytic spectra and textbook formulas."""

import numpy as np
import pytest
from shapes import build_cube_mesh, build_sphere_mesh, build_square_mesh

import meshgp as mg

PI2 = np.pi**2
SPHERE = [0, 2, 2, 2, 6, 6, 6, 6, 6]


def build_flat_torus(n):
    """A periodic unit square, folded flat onto a doubly covered tube whose two layers are not welded."""
    vertices, cells = build_square_mesh(n + 1)
    i, j = np.divmod(cells, n + 1)
    x, y = vertices.reshape(n + 1, n + 1, 3)[:n, :n].reshape(-1, 3).T[:2]
    radius = 1 / (2 * n * np.sin(np.pi / n))
    points = np.column_stack([radius * np.cos(2 * np.pi * x), radius * np.sin(2 * np.pi * x), abs(y - 0.5)])
    return mg.Mesh(points, i % n * n + j % n)


CASES = {
    "sphere": (lambda k: mg.Mesh(*build_sphere_mesh(k + 1)), SPHERE),
    "cloud": (lambda k: mg.PointCloud(build_sphere_mesh(k + 2)[0]), SPHERE),
    "torus": (lambda k: build_flat_torus(12 * k), 4 * PI2 * np.array([0, 1, 1, 1, 1, 2, 2, 2, 2])),
    "reflecting": (
        lambda k: mg.Mesh(*build_square_mesh(10 * k + 1), "reflecting"),
        PI2 * np.array([0, 1, 1, 2, 4, 4]),
    ),
    "zero": (lambda k: mg.Mesh(*build_square_mesh(10 * k + 1), "zero"), PI2 * np.array([2, 5, 5, 8, 10, 10])),
    "cube": (
        lambda k: mg.Mesh(*build_cube_mesh(4 * k + 1), "reflecting"),
        PI2 * np.array([0, 1, 1, 1, 2, 2, 2, 3]),
    ),
    "zero cube": (lambda k: mg.Mesh(*build_cube_mesh(4 * k + 1), "zero"), PI2 * np.array([3, 6, 6, 6])),
    "interval": (
        lambda k: mg.Graph.from_edges([0], [1], lengths=1, spacing=0.05 / k, boundary="reflecting"),
        PI2 * np.arange(4) ** 2,
    ),
    "loop": (lambda k: mg.Graph.from_edges([0], [0], lengths=1, spacing=0.05 / k), PI2 * np.array([0, 4, 4])),
}


@pytest.mark.parametrize("name", CASES)
def test_eigenvalues_converge_at_second_order(name):
    build, exact = CASES[name]
    coarse, fine = (np.abs(build(k).eigenbasis(len(exact)).values - exact).max() for k in (1, 2))
    assert np.log2(coarse / fine) == pytest.approx(2, abs=0.25)
    assert fine < 0.06 * max(exact)


@pytest.mark.parametrize("stretch", [1, 1e4])
def test_sound_triangles_get_exactly_cotangent_operator(stretch):
    vertices, cells = build_square_mesh(6)
    vertices = (vertices + np.random.default_rng(0).uniform(-0.07, 0.07, vertices.shape)) * [stretch, 1, 1]
    stiffness = np.zeros((36, 36))
    mass = np.zeros(36)
    for a, b, c in np.vstack([np.roll(cells, k, axis=1) for k in range(3)]):
        u = vertices[a] - vertices[c]
        v = vertices[b] - vertices[c]
        twice_area = np.linalg.norm(np.cross(u, v))
        stiffness[np.ix_([a, b], [a, b])] += u @ v / twice_area / 2 * np.array([[1, -1], [-1, 1]])
        mass[c] += twice_area / 6
    mesh = mg.Mesh(vertices, cells, "reflecting")
    assert np.triu(stiffness, 1).max() > 0  # some triangles are obtuse
    np.testing.assert_allclose(mesh.pencil.stiffness.toarray(), stiffness, rtol=1e-8, atol=1e-12)
    np.testing.assert_allclose([mesh.pencil.mass, mesh.measure, mesh.vertex_measure], [mass] * 3)


def test_open_edge_has_textbook_kernel_and_reflecting_one_doubles_it(compute_prior):
    vertices, cells = build_square_mesh(21)
    edge = 10
    centre = 220
    covariance = compute_prior(mg.Mesh(vertices, cells), 0.2)
    assert covariance[0, 0] / covariance[centre, centre] == pytest.approx(1, abs=0.12)  # a corner
    scaled_distance = 3**0.5 * np.linalg.norm(vertices - vertices[edge], axis=1) / 0.2
    assert covariance[edge, edge] / covariance[centre, centre] == pytest.approx(1, abs=0.03)
    np.testing.assert_allclose(
        covariance[edge] / covariance[edge, edge], (1 + scaled_distance) * np.exp(-scaled_distance), atol=0.04
    )
    covariance = compute_prior(mg.Mesh(vertices, cells, "reflecting"), 0.2)
    assert covariance[edge, edge] / covariance[centre, centre] == pytest.approx(2, abs=0.05)


def test_open_face_of_volume_has_inner_variance(compute_prior):
    variance = np.diag(compute_prior(mg.Mesh(*build_cube_mesh(7)), 0.3)).reshape(7, 7, 7)
    assert variance[0, 3, 3] / variance[3, 3, 3] == pytest.approx(1, abs=0.08)


def test_small_hole_gets_small_collar_without_measure():
    vertices, cells = build_sphere_mesh(3)
    mesh = mg.Mesh(vertices, cells[1:])
    assert 0 < mesh.pencil.size - mesh.size < 12
    assert not mesh.measure[mesh.size :].any()
    assert mesh.pencil.null_vectors.shape[1] == 1


def test_prior_variance_is_uniform_on_uneven_mesh(compute_prior):
    vertices, cells = build_sphere_mesh(3)
    vertices = vertices + np.array([0, 0, 0.65])
    mesh = mg.Mesh(vertices / np.linalg.norm(vertices, axis=1, keepdims=True), cells)
    assert mesh.measure.max() > 20 * mesh.measure.min()
    np.testing.assert_allclose(np.diag(compute_prior(mesh, 2.0)), 1, atol=0.02)


def test_collar_takes_under_two_thirds_of_modes():
    mesh = mg.Mesh(*build_square_mesh(40))
    assert (mesh.vertex_measure @ mesh.eigenbasis(256).vectors ** 2).sum() > 90


def test_approximate_eigensolver_converges_with_far_rings():
    exact, approximate = (
        mg.Mesh(*build_square_mesh(90)).eigenbasis(64, tol=tol).values[1:64] for tol in (None, 1e-2)
    )
    assert 1e-9 < np.abs(approximate / exact - 1).max() < 1e-2
