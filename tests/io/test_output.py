import networkx as nx
import numpy as np
import pytest
import trimesh

from meshgp.domains import Graph, Mesh, PointCloud
from meshgp.io import (
    as_domain,
    check_output,
    read_domain,
    read_fields,
    read_graph,
    read_mesh,
    read_table,
    write_fields,
)
from meshgp.support.errors import InputError, Notice

POINTS = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]]) + 1e7 + 0.1
SURFACE = Mesh(POINTS, [[0, 1, 2], [0, 3, 1]])
CENTRED_SURFACE = Mesh(POINTS - 1e7, SURFACE.cells)
VOLUME = Mesh(POINTS, [[0, 1, 2, 3]])
LABELS = ["007", '<a b="c">&', "=1+1", "é"]
GRAPH = Graph.from_edges(LABELS[:3], LABELS[1:], lengths=[1, 2, 3], coordinates=POINTS[:, :2])
SPECIAL_NAME = "a <b> & 'c' \"é\""
FIELDS = {
    "mean": np.array([0.1, np.nan, 1e-300, -3]),
    SPECIAL_NAME: np.arange(4),
    "g": np.arange(12.0).reshape(4, 3),
}


@pytest.mark.parametrize(
    ("domain", "types"), [(SURFACE, [5, 5]), (VOLUME, [10]), (GRAPH, [3] * 3), (PointCloud(POINTS), [1] * 4)]
)
def test_vtu_opens_in_vtk(tmp_path, domain, types):
    reader = pytest.importorskip("vtkmodules.vtkIOXML").vtkXMLUnstructuredGridReader()
    from vtkmodules.util.numpy_support import vtk_to_numpy

    write_fields(tmp_path / "o.vtu", domain, FIELDS | {"text": LABELS}, {"big": np.array(types) > 4})
    reader.SetFileName(str(tmp_path / "o.vtu"))
    reader.Update()
    grid = reader.GetOutput()
    points = vtk_to_numpy(grid.GetPoints().GetData())
    np.testing.assert_array_equal(points[:, : domain.coordinates.shape[1]], domain.coordinates)
    assert [grid.GetCellType(index) for index in range(grid.GetNumberOfCells())] == types
    for name, array in FIELDS.items():
        np.testing.assert_array_equal(vtk_to_numpy(grid.GetPointData().GetArray(name)), array)
    text = grid.GetPointData().GetAbstractArray("node" if domain is GRAPH else "text")
    assert [text.GetValue(index) for index in range(4)] == LABELS
    assert vtk_to_numpy(grid.GetCellData().GetArray("big")).tolist() == [kind > 4 for kind in types]


@pytest.mark.parametrize("suffix", [".vtu", ".npz"])
@pytest.mark.parametrize("mesh", [SURFACE, VOLUME])
def test_meshes_read_back_exactly(tmp_path, suffix, mesh):
    write_fields(tmp_path / f"o{suffix}", mesh, FIELDS | {"file": LABELS}, {"id": np.arange(len(mesh.cells))})
    restored = read_mesh(tmp_path / f"o{suffix}")
    assert restored.fingerprint == mesh.fingerprint
    np.testing.assert_equal(restored.point_data, FIELDS | {"file": LABELS})
    assert restored.cell_data["id"][-1] == len(mesh.cells) - 1


def test_ply_opens_in_trimesh(tmp_path):
    write_fields(tmp_path / "o.ply", SURFACE, FIELDS, {"q": [1.5, 2.5]})
    mesh = trimesh.load(tmp_path / "o.ply", process=False)
    np.testing.assert_array_equal(mesh.triangles, POINTS[SURFACE.cells])
    np.testing.assert_array_equal(mesh.metadata["_ply_raw"]["vertex"]["data"]["mean"], FIELDS["mean"])
    assert list(read_fields(tmp_path / "o.ply")) == ["mean", SPECIAL_NAME, "g_x", "g_y", "g_z"]
    write_fields(tmp_path / "o.ply", PointCloud(POINTS), FIELDS)
    assert isinstance(read_domain(tmp_path / "o.ply"), PointCloud)


@pytest.mark.parametrize(("name", "first"), [("o.gii", 2), ("o.func.gii", 0)])
def test_gifti_opens_in_nibabel(tmp_path, name, first):
    nibabel = pytest.importorskip("nibabel")
    write_fields(tmp_path / name, CENTRED_SURFACE, FIELDS)
    arrays = nibabel.load(tmp_path / name).darrays
    np.testing.assert_array_equal(arrays[first].data, FIELDS["mean"].astype(np.float32))
    assert [array.meta["Name"] for array in arrays[first:]] == list(read_fields(tmp_path / name))
    assert arrays[first + 1].meta["Name"] == SPECIAL_NAME


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("o.func.gii", 1.7e9 + np.array([0.5, 10, 20, np.nan])),
        ("o.func.gii", 1e4 + np.arange(4) * 1e-4),
        ("o.func.gii", np.arange(4) * 1e-50),
        ("o.func.gii", np.arange(4) * 1e50),
        ("o.func.gii", 2**40 + np.arange(4)),
        ("o.ply", 1_700_000_000 * 10**9 + np.arange(4)),
        ("o.gii", np.zeros(4)),  # the vertices are 1e7 edge lengths from the origin
    ],
)
def test_rounding_that_erases_differences_is_refused(tmp_path, name, values):
    pytest.importorskip("nibabel")
    with pytest.raises(InputError, match="precision"):
        write_fields(tmp_path / name, SURFACE, {"time": values})


@pytest.mark.parametrize("name", ["o.func.gii", "o.ply"])
def test_integers_are_exact_and_constants_are_accepted(tmp_path, name):
    pytest.importorskip("nibabel")
    fields = {"time": 1_700_000_001 + np.arange(4), "constant": 0.1 + np.arange(4) * 1e-15}
    write_fields(tmp_path / name, SURFACE, fields)
    restored = read_fields(tmp_path / name)
    np.testing.assert_array_equal(restored["time"], fields["time"])
    np.testing.assert_allclose(restored["constant"], 0.1)


def test_npz_keeps_cell_arrays_off_an_equal_number_of_vertices(tmp_path):
    mesh = Mesh(POINTS, [[0, 2, 1], [0, 1, 3], [1, 2, 3], [0, 3, 2]])
    write_fields(tmp_path / "o.npz", mesh, {"u": np.ones(4)}, {"k": np.arange(4)})
    restored = read_mesh(tmp_path / "o.npz")
    assert list(restored.point_data) == ["u"]
    assert restored.cell_data["cell_k"].tolist() == [0, 1, 2, 3]


def test_labels_with_the_same_text_are_refused(tmp_path):
    with pytest.raises(InputError, match="same text"):
        write_fields(tmp_path / "o.csv", as_domain(nx.Graph([(1, "1")])), {})


def test_graphml_opens_in_networkx(tmp_path):
    write_fields(tmp_path / "o.graphml", GRAPH, FIELDS, {"slope": [1, np.nan, 3]})
    network = nx.read_graphml(tmp_path / "o.graphml")
    assert list(network) == LABELS
    np.testing.assert_array_equal([mean for _, mean in network.nodes(data="mean")], FIELDS["mean"])
    assert read_graph(tmp_path / "o.graphml").fingerprint == GRAPH.fingerprint


def test_graphml_keeps_opposite_arcs_as_one_edge(tmp_path):
    graph = Graph.from_edges([0, 1, 1, 1], [1, 0, 2, 2], [1, 3, 5, 7])
    write_fields(tmp_path / "o.graphml", graph, {})
    assert (read_graph(tmp_path / "o.graphml").pencil.stiffness != graph.pencil.stiffness).nnz == 0


def test_csv(tmp_path):
    with pytest.warns(Notice, match="cannot hold the cell arrays slope"):
        write_fields(tmp_path / "o.csv", GRAPH, FIELDS, {"slope": [1, 2, 3]})
    table = read_table(tmp_path / "o.csv")
    assert table.names == ("node", "x", "y", "mean", SPECIAL_NAME, "g_x", "g_y", "g_z")
    assert table.text("node").tolist() == LABELS
    np.testing.assert_array_equal(table.numbers("mean"), FIELDS["mean"])


@pytest.mark.parametrize(
    ("name", "domain", "message"),
    [
        ("o.txt", SURFACE, r"one of \.vtu, \.ply, \.gii, \.csv"),
        ("o.ply", VOLUME, r"one of \.vtu, \.csv"),
        ("o.vtu", Graph(np.ones((2, 2))), r"no coordinates.*\.graphml"),
        ("absent/o.vtu", SURFACE, "does not exist"),
    ],
)
def test_a_bad_path_is_refused_early(tmp_path, name, domain, message):
    with pytest.raises(InputError, match=message):
        check_output(tmp_path / name, domain)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"a": [1, 2]}, "2 rows, but there are 4"),
        ({"x": np.ones(4)}, "twice"),
        ({"a": LABELS}, "text"),
        (np.ones(4), "map names"),
    ],
)
def test_a_failure_leaves_the_old_file(tmp_path, fields, message):
    (tmp_path / "o.ply").write_text("old")
    with pytest.raises(InputError, match=message):
        write_fields(tmp_path / "o.ply", SURFACE, fields)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
