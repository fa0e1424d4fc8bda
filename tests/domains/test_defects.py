"""Defective meshes give the results of the clean mesh."""

import warnings

import numpy as np
import pytest
from scipy.spatial import ConvexHull, Delaunay
from shapes import build_cube_mesh, build_sphere_mesh, build_square_mesh
from shared_data import require_shared_file

import meshgp as mg
from meshgp.domains.polygons import triangulate
from meshgp.support.errors import InputError, Notice

VERTICES, CELLS = build_square_mesh(9)
QUADS = np.column_stack([CELLS[::2], CELLS[1::2, 2]])


def build_mesh_without_notices(*arguments, **options):
    with warnings.catch_warnings(action="ignore", category=Notice):
        return mg.Mesh(*arguments, **options)


def add_cap(height):
    """Split the cell (40, 49, 50) at a new vertex just inside its side (40, 49)."""
    vertices = np.vstack([VERTICES, VERTICES[[40, 49]].mean(axis=0) + np.array([0, height, 0])])
    others = CELLS[(np.array([40, 49, 50]) != CELLS).any(axis=1)]
    return vertices, np.vstack([others, [[40, 49, 81], [49, 50, 81], [50, 40, 81]]])


def add_needles(width):
    vertices, cells = add_cap(0)
    vertices[81] = VERTICES[40] + width * np.array([2, 1, 0])
    return vertices, cells


def add_tiny_patch(size):
    """A tiny patch of sound shape beside vertex 40, whose middle vertex touches no ordinary cell."""
    vertices, cells = add_needles(size)
    vertices = np.vstack([vertices, VERTICES[40] + size * np.array([[3, 1, 0], [5 / 3, 2 / 3, 0]])])
    patch = [[40, 49, 82], [82, 49, 81], [40, 82, 83], [82, 81, 83], [81, 40, 83]]
    return vertices, np.vstack([np.delete(cells, -3, axis=0), patch])


EQUIVALENT_MESHES = {
    "flipped": (VERTICES, np.vstack([CELLS[:50, ::-1], CELLS[50:]])),
    "shuffled": (VERTICES, np.random.default_rng(0).permutation(CELLS)),
    "repeated": (VERTICES, np.vstack([CELLS, CELLS[:9], CELLS[60:70, ::-1]])),
    "collapsed": (VERTICES, np.vstack([CELLS, [[3, 3, 40], [7, 7, 7]]])),
    "collinear": (VERTICES, np.vstack([CELLS, [[0, 1, 2], [39, 40, 41], [38, 39, 41]]])),
    "flat fin": (np.vstack([VERTICES, VERTICES[40:42].mean(axis=0)]), np.vstack([CELLS, [40, 41, 81]])),
    "no-length edge": add_needles(0),
    "plane": (VERTICES[:, :2], CELLS),
    "whole floats": (VERTICES, CELLS.astype(float)),
    "quads": (VERTICES, QUADS),
    "plane quads": (VERTICES[:, :2], QUADS),
    "ragged": (VERTICES, QUADS[1:].tolist() + CELLS[:2].tolist()),
    "padded quads": (VERTICES, np.vstack([QUADS[1:], CELLS[:2, [0, 1, 2, 2]]])),
    "turned": (VERTICES @ np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0], CELLS),
    "shifted": (VERTICES + 1e7, CELLS),
}
SIMILAR_MESHES = {
    **{f"cap {size}": add_cap(size) for size in (0, 1e-12, 1e-6, 1e-4)},
    **{f"needles {size}": add_needles(size) for size in (1e-9, 1e-5, 1e-4)},
    **{f"speck {size}": add_tiny_patch(size) for size in (1e-7, 1e-6, 1e-5)},
    "fin": (np.vstack([VERTICES, [0.5, 0.56, 0.02]]), np.vstack([CELLS, [40, 41, 81]])),
}


@pytest.mark.parametrize("name", EQUIVALENT_MESHES | SIMILAR_MESHES)
def test_defect_preserves_prior_and_gradient(name, compute_prior):
    clean = mg.Mesh(VERTICES, CELLS)
    mesh = build_mesh_without_notices(*(EQUIVALENT_MESHES | SIMILAR_MESHES)[name])
    error = np.abs(compute_prior(mesh, 0.4)[:81, :81] - compute_prior(clean, 0.4)).max()
    assert error < (1e-6 if name in EQUIVALENT_MESHES else 0.03)
    assert mesh.pencil.upper_bound < 1e3 * clean.pencil.upper_bound
    np.testing.assert_allclose(mesh.readout.sum(axis=1), 1)
    if name not in ("turned", "fin"):
        for sites in None, mesh.everywhere():
            gradients = [part @ mesh.vertices[:, 0] for part in mesh.gradient(sites).components]
            np.testing.assert_allclose(np.transpose(gradients) - [1, 0, 0], 0, atol=1e-4)


@pytest.mark.parametrize("shape", [build_square_mesh(7), build_cube_mesh(4)])
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_prior_is_invariant_to_units_and_vertex_order(shape, unit, compute_prior):
    vertices, cells = shape
    order = np.random.default_rng(0).permutation(len(vertices))
    other = mg.Mesh(unit * vertices[order], np.argsort(order)[cells])
    expected = compute_prior(mg.Mesh(vertices, cells), 0.4)[np.ix_(order, order)]
    np.testing.assert_allclose(compute_prior(other, 0.4 * unit), expected, atol=1e-9)


def test_fin_has_no_boundary_condition(compute_prior):
    with_fin, clean = (
        compute_prior(mg.Mesh(*shape, "zero"), 0.4)[:81, :81]
        for shape in (SIMILAR_MESHES["fin"], (VERTICES, CELLS))
    )
    np.testing.assert_allclose(with_fin, clean, atol=0.1)


def test_steeply_graded_mesh_is_sound():
    radius = 10 ** (-14 * build_square_mesh(80, 6)[0][:, 0])
    angle = build_square_mesh(80, 6)[0][:, 1]
    mesh = mg.Mesh(
        radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]), build_square_mesh(80, 6)[1]
    )
    assert mesh.describe().defects == {}


def test_flat_tetrahedron_preserves_prior(compute_prior):
    vertices, cells = build_cube_mesh(4)
    clean = mg.Mesh(vertices, cells)
    (a, b, c, d) = cells[80]
    split = [[64, b, c, d], [a, 64, c, d], [a, b, 64, d], [a, b, c, 64]]
    mesh = mg.Mesh([*vertices, vertices[[a, b, c]].mean(axis=0)], [*np.delete(cells, 80, axis=0), *split])
    assert mesh.describe().defects == {"degenerate cells": 1}
    assert mesh.pencil.upper_bound < 100 * clean.pencil.upper_bound
    np.testing.assert_allclose(compute_prior(mesh, 0.6)[:64, :64], compute_prior(clean, 0.6), atol=0.03)


def test_delaunay_grid_full_of_flat_tetrahedra_does_not_lock():
    points = build_cube_mesh(9)[0]
    mesh = mg.Mesh(points, Delaunay(points).simplices, "zero")
    np.testing.assert_allclose(mesh.eigenbasis(2).values / np.pi**2, [3, 6], rtol=0.07)


def build_random_delaunay(dimension, count=600):
    points = np.random.default_rng(0).random((count, dimension))
    return points, Delaunay(points).simplices


@pytest.mark.parametrize("seed", range(10, 16))
def test_delaunay_hull_does_not_constrain_distant_vertices(seed):
    points = np.random.default_rng(seed).random((400, 2))
    mesh = mg.Mesh(points, Delaunay(points).simplices)
    true_field = np.sin(4 * points.sum(axis=1))
    post = mg.fit(mesh.everywhere(), true_field, mg.Matern(2.5, 1, 1), noise_sd=0.005, extra_noise_sd=0)
    assert np.abs(post.predict().mean - true_field).max() < 0.04


@pytest.mark.parametrize(("dimension", "limit"), [(2, 0.01), (3, 0.03)])
def test_caps_on_delaunay_hull_let_field_curve(dimension, limit):
    points, cells = build_random_delaunay(dimension, 1200)
    mesh = mg.Mesh(points, cells)
    true_field = np.sin(3 * points[:, 0]) + np.cos(3 * points[:, 1:].sum(axis=1))
    post = mg.fit(
        mesh.at(np.arange(400)), true_field[:400], mg.Matern(2.5, 1, 1), noise_sd=0.01, extra_noise_sd=0
    )
    assert np.sqrt(np.mean((post.predict().mean - true_field) ** 2)) < limit


@pytest.mark.parametrize("dimension", [2, 3])
def test_caps_keep_their_measure_and_their_sites(dimension):
    points, cells = build_random_delaunay(dimension)
    mesh = mg.Mesh(points, cells)
    hull = ConvexHull(points)
    assert mesh.total_measure == pytest.approx(hull.volume, rel=1e-4)
    centres = points[cells].mean(axis=1)
    np.testing.assert_allclose(mesh.locate(centres).distance, 0, atol=1e-9)
    np.testing.assert_allclose(mesh.gradient().components[0] @ points[:, 0], 1)
    fixed_vertices = np.flatnonzero(mg.Mesh(points, cells, "zero").readout.sum(axis=1) == 0)
    assert len(fixed_vertices) < 1.5 * len(hull.vertices)


@pytest.mark.parametrize("dimension", [2, 3])
def test_caps_do_not_depend_on_units_rotation_or_numbering(dimension):
    (points, cells) = build_random_delaunay(dimension)
    rng = np.random.default_rng(1)
    order = rng.permutation(len(points))
    rotation = np.linalg.qr(rng.normal(size=(dimension, dimension)))[0]
    other = mg.Mesh(1e-6 * points[order] @ rotation, rng.permutation(np.argsort(order)[cells]))
    actual = other.pencil.stiffness[: len(points), : len(points)].toarray() * 1e6 ** (dimension - 2)
    expected = mg.Mesh(points, cells).pencil.stiffness[order][:, order].toarray()
    np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize("shape", [build_square_mesh(9), build_cube_mesh(9)])
@pytest.mark.parametrize(
    ("jitter", "stretch", "shear"), [(0.3, 1, 0), (0.3, 0.1, 0), (0.3, 30, 0), (0, 1, 10)]
)
def test_jittered_stretched_and_obtuse_grids_have_no_caps(shape, jitter, stretch, shear):
    vertices, cells = shape
    displacements = (
        np.random.default_rng(0).uniform(-jitter, jitter, vertices.shape) * np.ptp(vertices, axis=0) / 8
    )
    mesh = mg.Mesh((vertices + displacements) @ [[stretch, 0, 0], [shear, 1, 0], [0, 0, 1]], cells)
    assert mesh.describe().defects == {}


def test_unused_vertices_keep_their_rows(compute_prior):
    with pytest.warns(Notice, match="2 of 83 vertices are unused") as notices:
        mesh = mg.Mesh(np.vstack([[9, 9, 9], VERTICES, VERTICES[5]]), CELLS + 1)
    assert len(notices) == 1
    np.testing.assert_allclose(
        compute_prior(mesh, 0.4)[1:-1, 1:-1], compute_prior(mg.Mesh(VERTICES, CELLS), 0.4), atol=1e-10
    )
    assert np.flatnonzero(np.isnan(mesh.eigenbasis(3).vectors).any(axis=1)).tolist() == [0, 82]
    assert np.flatnonzero(~mesh.everywhere().valid).tolist() == [0, 82]
    assert mesh.everywhere()[[0, 82]].matrix.nnz == 0
    with pytest.raises(InputError, match="in no cell, in row 1"):
        mesh.at([4, 0])


@pytest.mark.parametrize("shape", [build_square_mesh(5), build_sphere_mesh(1), build_cube_mesh(3)])
@pytest.mark.parametrize("rounding", [0, 1e-8])
def test_disconnected_cells_are_welded(shape, rounding, compute_prior):
    vertices, cells = shape
    disconnected = vertices[cells.ravel()] + np.random.default_rng(0).normal(0, rounding, (cells.size, 3))
    indices = np.arange(cells.size).reshape(cells.shape)
    with pytest.warns(Notice, match="welded"):
        mesh = mg.Mesh(disconnected, indices)
    expected = compute_prior(mg.Mesh(vertices, cells), 0.5)[np.ix_(cells.ravel(), cells.ravel())]
    np.testing.assert_allclose(compute_prior(mesh, 0.5), expected, atol=1e-5)
    assert mg.Mesh(disconnected, indices, weld=False).describe().pieces == len(cells)


@pytest.mark.parametrize(
    ("shape", "mirror", "shift", "pieces"),
    [
        (build_square_mesh(5), 1, [1, 0, 0], 1),
        (build_square_mesh(5), 1, [1.001, 0, 0], 2),
        (build_square_mesh(5), 1, [0, 0, 0], 2),
        (build_square_mesh(5), 1, [1, 1, 0], 2),
        (build_sphere_mesh(1), -1, [2, 0, 0], 2),
    ],
    ids=["seam", "gap", "stacked", "corners touch", "spheres touch"],
)
def test_only_seams_are_closed(shape, mirror, shift, pieces):
    vertices, cells = shape
    mesh = build_mesh_without_notices(
        [*vertices, *(mirror * vertices + shift)], [*cells, *(cells + len(vertices))]
    )
    assert mesh.describe().pieces == pieces


def test_quads_are_distinguished_from_tetrahedra():
    vertices, cells = build_cube_mesh(3)
    assert mg.Mesh(vertices * [1, 1, 1e-4], cells).dimension == 3
    assert mg.Mesh(np.vstack([np.zeros(3), np.eye(3)]), [[0, 1, 2, 3]]).dimension == 3
    x, y, _ = VERTICES.T
    warped = mg.Mesh(np.column_stack([x, y, x * y]), QUADS, cell_data={"id": np.arange(64)})
    assert warped.cell_data["id"].tolist() == np.repeat(np.arange(64), 2).tolist()


@pytest.mark.parametrize("start", range(6))
def test_concave_polygons_keep_their_area(start):
    corners = np.array([[0, 0], [2, 0], [2, 1], [1, 1], [1, 2], [0, 2]])
    assert mg.Mesh(corners, [np.roll(range(6), start)]).total_measure == pytest.approx(3)


def test_jagged_outline_keeps_its_area():
    angle = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    radius = np.random.default_rng(0).uniform(1, 3, 400)
    area = np.sin(angle[1]) * radius @ np.roll(radius, 1) / 2
    corners = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
    assert mg.Mesh(corners, [np.arange(400)]).total_measure == pytest.approx(area)


def test_polygon_that_crosses_itself_still_uses_every_corner():
    triangles, _ = triangulate(np.arange(300), np.array([0, 300]), np.random.default_rng(0).random((300, 2)))
    assert (len(triangles), len(np.unique(triangles))) == (298, 300)


@pytest.mark.parametrize(
    ("vertices", "cells", "remedy"),
    [
        (VERTICES, CELLS.T, "cells.T"),
        (build_cube_mesh(4)[0], build_cube_mesh(4)[1].T, "cells.T"),
        (build_sphere_mesh(2)[0], np.insert(build_sphere_mesh(2)[1], 0, 3, axis=1), "number of corners"),
        (
            build_sphere_mesh(2)[0],
            np.insert(build_sphere_mesh(2)[1], 3, np.arange(320) // 100, axis=1),
            "tag",
        ),
        (build_cube_mesh(4)[0], np.insert(build_cube_mesh(4)[1], 4, 1, axis=1), "tag"),
        (build_cube_mesh(2)[0], [[0, 4, 6, 2, 1, 5, 7, 3]], "hexahedra"),
        (build_cube_mesh(2)[0] * [1, 1, 0.05], [[0, 4, 6, 2, 1, 5, 7, 3]], "hexahedra"),
    ],
)
def test_cells_in_another_layout_are_rejected(vertices, cells, remedy):
    with pytest.raises(InputError, match=remedy):
        mg.Mesh(vertices, cells)


def test_tetrahedra_may_all_share_apex():
    vertices, cells = build_sphere_mesh(2)
    cells = np.insert(cells, 0, len(vertices), axis=1)
    cells[:2] = cells[:2, ::-1]
    ball = mg.Mesh([*vertices, [0, 0, 0]], cells)
    assert ball.total_measure == pytest.approx(ConvexHull(vertices).volume)


def test_triangulate_returns_parent_polygons():
    triangles, parents = triangulate(np.arange(9), np.array([0, 4, 6, 9]))
    assert (triangles.tolist(), parents.tolist()) == ([[0, 1, 2], [0, 2, 3], [6, 7, 8]], [0, 0, 2])


def test_description_counts_defects():
    mesh = build_mesh_without_notices(
        [*SIMILAR_MESHES["fin"][0], [9, 9, 9]], [*SIMILAR_MESHES["fin"][1], CELLS[0], [0, 1, 2]]
    )
    actual = mesh.describe()
    assert (actual.pieces, actual.holes, actual.extent) == (1, 1, (1, 1, 0.02))
    names = "unused vertices", "degenerate cells", "repeated cells", "non-manifold edges"
    assert actual.defects == dict.fromkeys(names, 1)
    assert "repeated cells: 1" in str(actual)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.where(np.arange(81)[:, None] == 4, np.nan, VERTICES), CELLS), "vertices is NaN .* row 4"),
        ((VERTICES.T, CELLS), r"shape \(3, 81\)"),
        ((VERTICES, CELLS + 1), "between 0 and 80"),
        ((VERTICES, CELLS - 1), "the first is -1"),
        ((VERTICES, CELLS + 0.5), "whole numbers"),
        ((VERTICES, CELLS[:0]), "m > 0"),
        ((VERTICES, [[0, 1, 9], [0, 1, 9, 99]]), "in row 1"),
        ((VERTICES, CELLS, "closed"), "boundary must be one of"),
        ((VERTICES * [1, 0, 0], CELLS), "no cell of the mesh has any area"),
        ((*build_square_mesh(2), "zero"), "leaves nothing free"),
    ],
)
def test_invalid_meshes_are_rejected(arguments, message):
    with pytest.raises(InputError, match=message):
        build_mesh_without_notices(*arguments).eigenbasis(1)


@pytest.mark.parametrize(
    "name",
    [
        "beetle.obj",
        "truck.obj",
        "teapot.obj",
        "stanford-bunny.obj",
        "lion.off",
        "fertility.off",
        "bunny.mesh",
    ],
)
def test_real_meshes_give_sound_pencils(name):
    with warnings.catch_warnings(action="ignore", category=Notice):
        mesh = mg.read_mesh(require_shared_file(f"meshes/{name}"))
    pencil = mesh.pencil
    assert pencil.mass.min() > 0
    assert pencil.stiffness.has_canonical_format
    assert abs(pencil.stiffness - pencil.stiffness.T).max() == 0
    assert pencil.null_vectors.shape[1] == mesh.describe().pieces
    assert pencil.upper_bound < 1e6 * np.median(pencil.stiffness.diagonal() / pencil.mass)


def test_overflowing_coordinates_are_rejected():
    vertices, cells = build_square_mesh(5)
    vertices[3, 1] = -1e200
    with pytest.raises(mg.InputError, match=r"vertices is beyond .* in row 3"):
        mg.Mesh(vertices, cells)


def test_mesh_object_error_names_as_domain():
    with pytest.raises(mg.InputError, match=r"mg\.as_domain"):
        mg.Mesh(object())


def build_delaunay_grid(side_count, jitter, scale=1):
    points = build_cube_mesh(side_count)[0] * scale
    points += np.random.default_rng(0).normal(0, jitter, points.shape)
    return points, Delaunay(points).simplices


@pytest.mark.parametrize("jitter", [0, 1e-10, 1e-6, 1e-4])
@pytest.mark.parametrize("scale", [1, (1, 3, 0.4)])
def test_flat_tetrahedra_pass_the_patch_test(jitter, scale):
    points, cells = build_delaunay_grid(6, jitter, scale)
    mesh = mg.Mesh(points, cells, "reflecting")
    is_interior = np.all(np.abs(points / scale - 0.5) < 0.4, axis=1)
    stiffness = mesh.pencil.stiffness.toarray()
    assert mesh.describe().defects["degenerate cells"] > 50
    np.testing.assert_allclose((stiffness @ points)[is_interior], 0, atol=1e-9)
    np.testing.assert_allclose(points.T @ stiffness @ points, mesh.total_measure * np.eye(3), atol=1e-4)
    assert np.linalg.eigvalsh(stiffness)[1] > 1e-3


def test_sliver_stiffness_is_invariant_to_numbering_and_units():
    points, cells = build_delaunay_grid(5, 0)
    rng = np.random.default_rng(0)
    order = rng.permutation(len(points))
    other = mg.Mesh(1e-6 * points[order], rng.permutation(np.argsort(order)[cells]), "reflecting")
    expected = mg.Mesh(points, cells, "reflecting").pencil.stiffness.toarray()[np.ix_(order, order)]
    np.testing.assert_allclose(1e6 * other.pencil.stiffness.toarray(), expected, atol=1e-8)


@pytest.mark.parametrize("jitter", [0, 1e-7])
def test_speed_intervals_cover_plane_wave_in_delaunay_grid(jitter):
    points, cells = build_delaunay_grid(6, jitter)
    times = np.random.default_rng(2).normal(points @ [2 / 3, -1 / 3, 2 / 3] / 4, 0.002)
    post = mg.fit(mg.Mesh(points, cells).everywhere(), times)
    lower, upper = post.gradient().speed_quantiles([0.025, 0.975])
    assert np.mean((lower < 4) & (upper > 4)) > 0.85
    assert np.median(upper - lower) < 0.2
