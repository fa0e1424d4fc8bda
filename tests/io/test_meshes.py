"""Mesh files of each format, and other libraries' objects."""

import gzip
import struct
from types import SimpleNamespace

import numpy as np
import pytest
import trimesh
from mesh_checks import (
    SQUARE,
    assert_tiles_region,
    compute_measures,
    format_legacy_grid,
    format_rows,
    write_file,
)
from shapes import build_cube_mesh
from shared_data import require_shared_file

from meshgp.domains import Graph, PointCloud
from meshgp.io import as_domain, read_domain, read_fields, read_mesh
from meshgp.support.errors import InputError, Notice

pytestmark = pytest.mark.filterwarnings("ignore::meshgp.support.errors.Notice")
POINTS = format_rows(SQUARE)
PLY_VERTICES = (
    "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\nproperty float z\n"
)
MFEM = "MFEM mesh v1.0\ndimension\n2\nelements\n1\n1 3 0 1 2 3\nboundary\n0\nvertices\n4\n"
PLY = (
    "ply\nformat {} 1.0\nelement vertex 5\nproperty float x\nproperty float y\nproperty float z\n"
    "property short t\nelement face 2\nproperty list uchar int vertex_indices\nproperty double q\n"
    "end_header\n"
)


@pytest.fixture
def write_input(tmp_path):
    return lambda name, content: write_file(tmp_path / name, content)


def test_obj_keeps_its_numbering(write_input):
    text = "v 9 9 9\n" + "".join(f"v {line}\n" for line in POINTS.splitlines())
    text += "vt 0 0\nvt 1 1\nusemtl a\nf 4/1 2/1 3/1\nusemtl b\nf -4/2 -2/2 -1/2"
    with pytest.warns(Notice, match="1 of 5 vertices are unused"):
        mesh = read_mesh(write_input("m.OBJ", text), "zero")
    assert mesh.vertices.tolist() == [[9, 9, 9], *SQUARE]
    assert mesh.cells.tolist() == [[3, 1, 2], [1, 3, 4]]
    assert mesh.boundary == "zero"


@pytest.mark.parametrize("scale", [1e-9, 1, 1e12])
@pytest.mark.parametrize("kind", ["stl", "stl_ascii"])
def test_stl_is_welded_in_any_units(write_input, scale, kind):
    sphere = trimesh.creation.icosphere(1)
    path = write_input(
        "m.stl", trimesh.Trimesh(sphere.vertices * scale, sphere.faces, process=False).export(file_type=kind)
    )
    with pytest.warns(Notice, match="welded into 42 vertices"):
        mesh = read_mesh(path)
    np.testing.assert_allclose(mesh.vertices[mesh.cells] / scale, sphere.triangles, atol=1e-6)


def test_text_stl_keeps_double_precision(write_input):
    triangle = trimesh.Trimesh(np.add(SQUARE, 1e7 + 0.125), [[0, 1, 2]], process=False)
    assert (
        read_mesh(write_input("m.stl", triangle.export(file_type="stl_ascii"))).vertices[0, 0] == 1e7 + 0.125
    )


@pytest.mark.parametrize(
    "faces",
    [
        "f 1 2 3 # one",
        "f 1 2 \\\n3",
        "f 1/1/1 2/2/2 3/3/3",
        "f 1//1 2//2 3//3",
        "vn 0 0 1\nf 1/1/1 2/2/1 3/3/1",
    ],
)
def test_obj_spellings(write_input, faces):
    assert read_mesh(write_input("m.obj", f"v 0 0 0\nv 1 0 0\nv 0 1 0\n{faces}\n")).cells.tolist() == [
        [0, 1, 2]
    ]


def pack_mixed_ply(order):
    points = [*SQUARE, [2, 0, 0]]
    faces = [[1, 4, 2], [0, 1, 2, 3]]
    records = [("3fh", [*point, -index]) for index, point in enumerate(points)]
    records += [(f"B{len(face)}id", [len(face), *face, len(face) / 2]) for face in faces]
    if not order:
        return (PLY.format("ascii") + "".join(" ".join(map(str, row)) + "\n" for _, row in records)).encode()
    header = PLY.format(f"binary_{'big' if order == '>' else 'little'}_endian")
    return header.encode() + b"".join(struct.pack(order + layout, *row) for layout, row in records)


@pytest.mark.parametrize("order", ["", "<", ">"])
def test_ply_with_mixed_polygons(write_input, order):
    mesh = read_mesh(write_input("m.ply.gz", gzip.compress(pack_mixed_ply(order))))
    assert mesh.cells.tolist() == [[1, 4, 2], [0, 1, 2], [0, 2, 3]]
    assert mesh.point_data["t"].tolist() == [0, -1, -2, -3, -4]
    assert mesh.cell_data["q"].tolist() == [1.5, 2, 2]


@pytest.mark.parametrize(
    ("element", "records", "expected"),
    [
        ("tristrips 1\nproperty list int int vertex_indices", "8 0 1 2 -1 0 2 3 -1", [[0, 1, 2], [0, 2, 3]]),
        ("edge 2\nproperty int vertex1\nproperty int vertex2", "0 1\n\n3 1", [[0, 1], [3, 1]]),
    ],
)
def test_ply_elements_other_than_faces(write_input, element, records, expected):
    domain = read_domain(
        write_input("m.ply", f"{PLY_VERTICES}element {element}\nend_header\n{POINTS}{records}")
    )
    assert (domain.edges if isinstance(domain, Graph) else domain.cells).tolist() == expected


def test_undeclared_ply_values_reach_no_array(write_input):
    header = f"{PLY_VERTICES}element face 2\nproperty list uchar int vertex_indices\nproperty uchar red\n"
    with pytest.warns(Notice, match="undeclared values"):
        mesh = read_mesh(write_input("m.ply", f"{header}end_header\n{POINTS}3 0 1 2 2 5 5\n3 0 2 3 2 6 6\n"))
    assert mesh.cells.tolist() == [[0, 1, 2], [0, 2, 3]]
    assert not mesh.cell_data
    with pytest.raises(InputError, match="'vertex' record 0"):
        read_domain(
            write_input("m.ply", f"{PLY_VERTICES}end_header\n" + format_rows([*row, 1] for row in SQUARE))
        )


@pytest.mark.parametrize("seed", range(8))
def test_a_polygon_with_two_holes_keeps_its_area(write_input, seed):
    outline = [(0, 0), (7, 0), (7, 4), (0, 4)]
    holes = [(1, 1), (1, 3), (3, 3), (3, 1), (6, 3), (6, 1), (4, 1), (4, 3)]
    rotation = np.linalg.qr(np.random.default_rng(seed).normal(size=(3, 3))).Q if seed else np.eye(3)
    points = np.array(outline + holes) @ rotation[:2]
    ring = np.roll([0, 4, 5, 6, 7, 4, 0, 1, 2, 8, 9, 10, 11, 8, 2, 3], 2 * seed)
    mesh = read_mesh(write_input("m.off", f"OFF\n12 1 0\n{format_rows(points)}{format_rows([[16, *ring]])}"))
    assert_tiles_region(mesh, 20, 38)


@pytest.mark.parametrize("suffix", [".obj", ".off", ".vtk"])
def test_tetrahedra_stored_as_polygons_are_a_volume(write_input, suffix):
    points, cells = build_cube_mesh(3)
    contents = {
        ".obj": format_rows(["v", *row] for row in points) + format_rows(["f", *row + 1] for row in cells),
        ".off": "OFF\n"
        + format_rows([[len(points), len(cells), 0], *points, *np.insert(cells, 0, 4, axis=1)]),
        ".vtk": format_legacy_grid(points, cells, [9] * len(cells)),
    }
    with pytest.warns(Notice, match="read as tetrahedra"):
        assert_tiles_region(read_mesh(write_input(f"m{suffix}", contents[suffix])), 1, 6)


def test_warped_quads_stay_a_surface(write_input):
    points = [[x, y, (x + y) % 2] for x in range(3) for y in range(2)]
    quads = [[0, 2, 3, 1], [2, 4, 5, 3], [1, 3, 2, 0]]  # the last is the back of the first
    assert read_mesh(write_input("m.vtk", format_legacy_grid(points, quads, [9] * 3))).dimension == 2


def test_vtu_keeps_every_time_step(write_input):
    def format_array(name, values):
        return f'<DataArray type="Int32" Name="{name}" format="ascii">{values}</DataArray>'

    cells = format_array("connectivity", "0 1 2 3") + format_array("offsets", 4) + format_array("types", 70)
    text = (
        '<VTKFile type="UnstructuredGrid"><UnstructuredGrid><Piece NumberOfPoints="4" NumberOfCells="1">'
        f'<Points><DataArray type="Float32" NumberOfComponents="3">{POINTS}</DataArray></Points>'
        f"<Cells>{cells}</Cells><PointData>{format_array('u', '1 2 3 4')}{format_array('u', '5 6 7 8')}"
        "</PointData></Piece></UnstructuredGrid></VTKFile>"
    )
    mesh = read_mesh(write_input("m.vtu", text))
    assert_tiles_region(mesh, 1, 4)
    np.testing.assert_equal(mesh.point_data, {"u": [1, 2, 3, 4], "u_2": [5, 6, 7, 8]})


def test_strips_and_concave_polygons_keep_their_area_orientation_and_data(write_input):
    points = [*SQUARE, [2, 0, 0], [4, 1, 0], [2, 2, 0], [3, 1, 0]]
    mesh = read_mesh(
        write_input(
            "m.vtk", format_legacy_grid(points, [[0], [4, 5, 6, 7], [0, 1], [0, 1, 3, 2]], [1, 7, 3, 6])
        )
    )
    a, b, c = mesh.vertices[mesh.cells].transpose(1, 0, 2)
    assert np.cross(b - a, c - a)[:, 2].tolist() == [1, 1, 1, 1]
    assert mesh.cell_data["id"].tolist() == [1, 1, 3, 3]


def test_solids_split_identically_on_shared_faces(write_input):
    number = np.random.default_rng(0).permutation(27).reshape(3, 3, 3)
    points = np.argwhere(number >= 0)[np.argsort(number.ravel())]
    cells = []
    types = []
    for i, j, k in np.ndindex(2, 2, 2):
        a, b, c, d, e, f, g, h = (number[i + x, j + y, k + z] for z in (0, 1) for x, y, _ in SQUARE)
        cells += [[a, b, c, e, f, g], [a, c, d, e, g, h]] if i else [[a, b, c, d, e, f, g, h]]
        types += [13, 13] if i else [12]
    mesh = read_mesh(write_input("m.vtk", format_legacy_grid(points, cells, types)))
    assert_tiles_region(mesh, 8, 24)


@pytest.mark.parametrize(
    ("kind", "corners", "midpoints", "measure"),
    [
        (22, SQUARE[:3], "01 12 20", 1 / 2),
        (23, SQUARE, "01 12 23 30", 1),
        (28, SQUARE, "01 12 23 30 02", 1),
        (8, np.array(SQUARE)[[0, 1, 3, 2]], "", 1),
        (24, [*SQUARE[:3], [0, 0, 1]], "01 12 20 03 13 23", 1 / 6),
        (14, [*SQUARE, [0, 0, 1]], "", 1 / 3),
        (11, list(np.ndindex(2, 2, 2)), "", 1),
    ],
)
def test_every_node_of_a_cell_is_used(write_input, kind, corners, midpoints, measure):
    points = [*corners, *(np.add(corners[int(a)], corners[int(b)]) / 2 for a, b in midpoints.split())]
    mesh = read_mesh(write_input("m.vtk", format_legacy_grid(points, [range(len(points))], [kind])))
    assert mesh.used.all()
    assert compute_measures(mesh.vertices, mesh.cells).min() > 0.01
    assert compute_measures(mesh.vertices, mesh.cells).sum() == pytest.approx(measure)


def test_lines_make_a_graph_and_points_a_cloud(write_input):
    lines = write_input("m.vtk", format_legacy_grid(np.multiply(SQUARE, 2), [[0, 1, 2]], [4]))
    assert isinstance(graph := read_domain(lines), Graph)
    assert (graph.size, graph.lengths.tolist()) == (4, [2, 2])
    assert isinstance(read_domain(write_input("c.pts", "4\n" + POINTS)), PointCloud)
    assert read_domain(write_input("c.pts", "4\n" + POINTS), "reflecting").boundary == "reflecting"
    assert (
        read_domain(
            write_input("c.csv", "x,y,z,u,v\n" + POINTS.replace(" ", ",").replace("\n", ",1,2\n"))
        ).size
        == 4
    )
    with pytest.raises(InputError, match="lines but no faces"):
        read_mesh(lines)


def format_carto():
    vertices = "".join(f"{i} = {line} 0 0 1 0\n" for i, line in enumerate(POINTS.splitlines()))
    return (
        "#TriangulatedMeshVersion2.0\n[GeneralAttributes]\nMeshName = \nNumVertex = 4\nNumTriangle = 2\n"
        f"ColorsNames = Bipolar LAT\n[VerticesSection]\n; X Y Z\n{vertices}[TrianglesSection]\n"
        "0 = 0 1 2 0 0 1 0\n1 = 0 2 3 0 0 1 -1000000\n[VerticesColorsSection]\n"
        "0 = 1 5 0\n1 = 1 -10000 0\n2 = 1 7 0\n3 = 1 8 0\n"  # the last column has no name
    ).replace("\n", "\r\n")


def test_carto(write_input):
    with pytest.warns(Notice, match="1 triangles that CARTO marks as removed"):
        mesh = read_mesh(write_input("m.mesh", format_carto()))
    assert mesh.cells.tolist() == [[0, 1, 2]]
    np.testing.assert_array_equal(mesh.point_data["LAT"], [5, np.nan, 7, 8])


def test_opencarp(write_input):
    write_input("m.pts", "4\n" + POINTS)
    mesh = read_mesh(write_input("m.elem", "3\nTr 0 1 2 7\nLn 0 1 8\nTr 0 2 3 9\n"))
    assert (mesh.cells.tolist(), mesh.cell_data["region"].tolist()) == ([[0, 1, 2], [0, 2, 3]], [7, 9])
    with pytest.raises(InputError, match=r"m\.elem.*cut off"):
        read_mesh(write_input("m.elem", "3\nTr 0 1 2 7\n"))


def test_opencarp_with_upper_case_suffixes(write_input):
    write_input("m.PTS", "4\n" + POINTS)
    assert read_mesh(write_input("m.ELEM", "1\nQd 0 1 2 3 7\n")).size == 4


def test_opencarp_hexahedra_list_their_top_face_in_reverse(write_input):
    write_input("m.pts", "12\n" + format_rows([x, y, z] for z in range(3) for x, y, _ in SQUARE))
    mesh = read_mesh(write_input("m.elem", "2\nHx 0 1 2 3 4 7 6 5 1\nHx 4 5 6 7 8 11 10 9 2\n"))
    assert_tiles_region(mesh, 2, 10)


def test_a_scanners_pts_file_keeps_its_columns(write_input):
    cloud = read_domain(
        write_input("m.pts", "4\n" + format_rows([*row, -index] for index, row in enumerate(SQUARE)))
    )
    assert cloud.coordinates.tolist() == SQUARE
    assert cloud.point_data["column_4"].tolist() == [0, -1, -2, -3]


def test_linear_mfem(write_input):
    assert_tiles_region(read_mesh(write_input("m.mesh", f"{MFEM}2\n0 0\n1 0\n1 1\n0 1\n")), 1, 4)


def test_gifti_rows_follow_the_node_index(tmp_path):
    gifti = pytest.importorskip("nibabel.gifti")
    index = gifti.GiftiDataArray(np.int32([2, 0, 1]), "node index")
    values = gifti.GiftiDataArray(np.float32([20, 0, 10]))
    gifti.GiftiImage(darrays=[index, values]).to_filename(tmp_path / "m.func.gii")
    assert read_fields(tmp_path / "m.func.gii")["data"].tolist() == [0, 10, 20]


def test_npz_prefers_solids_and_refuses_ambiguous_cells(tmp_path):
    points, cells = build_cube_mesh(2)
    np.savez(tmp_path / "m.npz", vertices=points, faces=cells[:, :3], tetrahedra=cells)
    assert_tiles_region(read_mesh(tmp_path / "m.npz"), 1, 6)
    np.savez(tmp_path / "m.npz", vertices=points, cells=[range(8)])
    with pytest.raises(InputError, match="8 columns"):
        read_mesh(tmp_path / "m.npz")


def test_freesurfer(tmp_path):
    freesurfer = pytest.importorskip("nibabel.freesurfer")
    freesurfer.write_geometry(tmp_path / "lh.pial", np.array(SQUARE), np.array([[0, 1, 2], [0, 2, 3]]))
    freesurfer.write_morph_data(tmp_path / "lh.thickness", np.arange(4))
    assert read_mesh(tmp_path / "lh.pial").vertices.tolist() == SQUARE
    assert read_fields(tmp_path / "lh.thickness")["thickness"].tolist() == [0, 1, 2, 3]
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:-4])
        with pytest.raises(InputError, match="cut off"):
            read_fields(path)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("m.msh", {"file_format": form, "binary": binary})
        for form in ("gmsh", "gmsh22")
        for binary in (True, False)
    ]
    + [("m.mesh", {}), ("m.meshb", {}), ("m.vtu", {}), ("m.vtu", {"compression": None}), ("m.vtk", {})],
)
def test_files_that_meshio_writes(tmp_path, name, options):
    meshio = pytest.importorskip("meshio")
    points = np.array([*SQUARE, [0, 0, 1]], float)
    source = meshio.Mesh(points, [("tetra", np.array([[0, 1, 2, 4], [0, 2, 3, 4]], np.int32))])
    source.write(tmp_path / name, **options)
    for mesh in (read_mesh(tmp_path / name), as_domain(source)):
        np.testing.assert_array_equal(mesh.vertices, points)
        np.testing.assert_array_equal(mesh.cells, source.cells[0].data)


def test_binary_medit_refuses_what_meshio_skips(tmp_path):
    meshio = pytest.importorskip("meshio")
    path = tmp_path / "m.meshb"
    meshio.Mesh(np.array(SQUARE, float), [("triangle", np.int32([[0, 1, 2]]))]).write(path)
    content = path.read_bytes()
    with pytest.raises(InputError, match="cut off"):
        read_mesh(write_file(path, content[:-30]))
    with pytest.raises(InputError, match="higher-order"):  # the keyword Triangles becomes TrianglesP2
        read_mesh(write_file(path, content.replace(struct.pack("<i", 6), struct.pack("<i", 24))))


def test_objects_keep_their_cells_or_are_refused(write_input):
    import polyxios

    source = polyxios.read(write_input("m.off", f"OFF\n4 1 0\n{POINTS}4 0 1 2 3\n"))
    assert_tiles_region(as_domain(source), 1, 4)
    with pytest.raises(InputError, match="cannot make a domain"):
        as_domain(SimpleNamespace(vertices=SQUARE, triangles=[[0, 1, 2]]))


def test_masked_values_of_objects_become_nan():
    surface = trimesh.Trimesh(SQUARE, [[0, 1, 2], [0, 2, 3]])
    surface.vertex_attributes["u"] = np.ma.masked_equal([1.0, -999, 3, 4], -999)
    np.testing.assert_array_equal(as_domain(surface).point_data["u"], [1, np.nan, 3, 4])


def test_meshio_objects_keep_cell_data_and_gmshs_node_order():
    meshio = pytest.importorskip("meshio")
    points = [(0, 0), (3, 0), (0, 3), (1, 0), (2, 0), (2, 1), (1, 2), (0, 2), (0, 1), (1, 1)]
    blocks = [("line", [[0, 1]]), ("triangle10", [range(10)])]
    mesh = as_domain(meshio.Mesh(points, blocks, cell_data={"region": [[1], [2]]}))
    assert_tiles_region(mesh, 4.5, 6 + 3 * np.sqrt(2))
    assert type(mesh.cell_data["region"]) is np.ndarray
    assert mesh.cell_data["region"].tolist() == [2] * 9


def test_trimesh_objects():
    sphere = trimesh.creation.icosphere(1)
    sphere.vertex_attributes["t"] = np.arange(42)
    mesh = as_domain(sphere, boundary="reflecting")
    np.testing.assert_array_equal(mesh.cells, sphere.faces)
    assert (mesh.boundary, mesh.point_data["t"][-1]) == ("reflecting", 41)
    assert as_domain(mesh) is mesh
    assert as_domain(trimesh.Scene(sphere)).size == as_domain(trimesh.PointCloud(sphere.vertices)).size == 42
    with pytest.raises(InputError, match="cannot make a domain of a ndarray"):
        as_domain(np.eye(3))


SAMPLES = {
    "text.ply": pack_mixed_ply(""),
    "binary.ply": pack_mixed_ply("<"),
    "m.vtk": format_legacy_grid(SQUARE, [[0, 1, 2], [0, 2, 3]], [5, 5]).partition("CELL_DATA")[0].encode(),
    "m.off": f"OFF\n4 2 0\n{POINTS}3 0 1 2\n3 0 2 3\n".encode(),
    "m.mesh": format_carto().partition("[VerticesColors")[0].encode(),
    "m.stl": trimesh.Trimesh(SQUARE, [[0, 1, 2], [0, 2, 3]]).export(file_type="stl"),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_truncated_anywhere_is_refused(write_input, name):
    for end in range(len(SAMPLES[name]) - 10):
        with pytest.raises(InputError, match=name):
            read_mesh(write_input(name, SAMPLES[name][:end]))


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("text.ply", b"vertex 5"),
        ("binary.ply", b"face 2"),
        ("m.vtk", b"POINTS 4"),
        ("m.off", b"\n4"),
        ("m.mesh", b"x = 4"),
    ],
)
def test_a_huge_count_is_refused(write_input, name, count):
    with pytest.raises(InputError, match=name):
        read_mesh(write_input(name, SAMPLES[name].replace(count, count + b"0" * 12)))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\nf 1 2", "cut off"),
        ("m.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\n", "no faces"),
        ("m.obj", "hello\n", "no vertices"),
        ("m.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 0 1 2\n", "counts vertices from 1"),
        ("m.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3,\n", "integers, but found '3,'"),
        ("m.obj", "v 0 0 nan\nv 1 0 0\nv 0 1 0\nf 1 2 3\n", "NaN"),
        ("m.vtk", format_legacy_grid(SQUARE, [[0, 1, 4]], [5]), "cell 0 names vertex 4"),
        ("m.vtk", format_legacy_grid(SQUARE, [[0, 1, 2]], [42]), "type 42"),
        ("m.vtk", format_legacy_grid(SQUARE, [[0, 1, 2]], [5]).replace("CELLS 1", "CELLS 2"), "list 2 cells"),
        ("m.obj", "v 0 0 0\nsurf 0 1 0 1 1 1 1 1\n", "free-form"),
        ("m.pts", f"3\n{POINTS}", "declares 3 rows, but has 4"),
        ("m.mesh", f"{MFEM}nodes\nFiniteElementSpace\nFiniteElementCollection: L2_T1_2D_P1\n", "periodic"),
        ("m.mesh", "MFEM NURBS mesh v1.0\n", "NURBS"),
        ("m.mesh", "MeshVersionFormatted 2\nTrianglesP2\n1\n1 2 3 4 5 6 0\n", "TrianglesP2"),
        ("m.step", "ISO-10303", "not a known kind"),
    ],
)
def test_errors_name_the_file_and_the_cause(write_input, name, text, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_mesh(write_input(name, text))


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*m\.ply: No such file"):
        read_mesh(tmp_path / "m.ply")


def test_every_encoding_of_one_mesh():
    expected = np.load(require_shared_file("formats/vtk_written/expected.npz"))
    paths = list(require_shared_file("formats/vtk_written").glob("*.vt?"))
    assert len(paths) == 20
    for mesh in map(read_mesh, paths):
        np.testing.assert_array_equal(mesh.cells, expected["faces"])
        np.testing.assert_allclose(mesh.vertices, expected["vertices"], rtol=1e-5)
        np.testing.assert_allclose(mesh.point_data["Elevation"], expected["Elevation"], rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "vertices", "cells"),
    [
        ("formats/carto/3-Map.mesh", 2083, 4162),
        ("formats/msh/box.msh", 358, 1105),
        ("formats/off/whitespace.off", 8, 12),
        ("formats/ply/fuze.ply", 502, 1000),
        ("formats/obj/fuze.obj", 502, 1000),
        ("formats/vtk/sphere.vtk", 642, 1280),
        ("fsaverage5/pial_left.gii.gz", 10242, 20480),
        ("la_fibernet/LA_model.vtk", 8843, 17444),
        ("la_openep/openep_mesh_2_dense.vtk", 8848, 16942),
        ("meshes/bunny.mesh", 5433, 34055),
        ("opencarp/LA_1.pts", 12639, 24854),
    ],
)
def test_real_files(name, vertices, cells):
    if ".gii" in name:
        pytest.importorskip("nibabel")
    mesh = read_mesh(require_shared_file(name))
    assert (mesh.size, len(mesh.cells)) == (vertices, cells)
