"""MSH files: small ones that follow the specification, and ones that Gmsh writes."""

import gzip
from functools import partial

import numpy as np
import pytest
from mesh_checks import SQUARE, assert_tiles_region, format_rows, write_file
from numpy.testing import assert_allclose, assert_array_equal

import meshgp as mg
from meshgp.io.meshes.cell_types import generate_gmsh_nodes

pytestmark = pytest.mark.filterwarnings("ignore::meshgp.support.errors.Notice")
ENCODINGS = [(version, is_binary) for version in (2.2, 4.1, 4.2) for is_binary in (0, 1)]
VERSION_42 = f"""$MeshFormat\n4.2 0 8\n$EndMeshFormat
$Entities\n0 0 2 0\n1 0 0 0 1 1 0 1 7 0 1 0 5\n2 0 0 0 1 1 0 0 0 0\n$EndEntities
$Nodes\n1 4 3 40\n2 1 0 4\n40\n3\n12\n7\n{format_rows(SQUARE)}$EndNodes
$Elements\n2 2 5 8\n2 1 2 1\n8 40 3 12\n2 2 2 1\n5 40 12 7\n$EndElements
$NodeData\n1\n"u"\n1\n0.5\n4\n0\n1\n3\n0\n1 3 3 40\n3\n3\n7\n40\n0.3\n0.7\n4\n$EndNodeData
$NodeData\n1\n"u"\n1\n1.5\n4\n1\n1\n1\n0\n1 1 12 12\n1\n12\n9\n$EndNodeData
$ElementData\n1\n"k"\n1\n0\n4\n0\n1\n2\n0\n1 2 5 8\n2\n5\n8\n0.5\n0.8\n$EndElementData
"""


@pytest.fixture
def gmsh():
    module = pytest.importorskip("gmsh")
    module.initialize(readConfigFiles=False, interruptible=False)
    module.option.setNumber("General.Terminal", 0)
    yield module
    module.finalize()


def set_encoding(gmsh, version, is_binary):
    gmsh.option.setNumber("Mesh.MshFileVersion", version)
    gmsh.option.setNumber("Mesh.Binary", is_binary)


def generate_square(gmsh, is_recombined=False):
    gmsh.model.occ.addRectangle(0, 0, 0, 1, 1)
    gmsh.model.occ.synchronize()
    gmsh.option.setNumber("Mesh.MeshSizeMin", 0.4)
    gmsh.option.setNumber("Mesh.RecombineAll", is_recombined)
    gmsh.model.mesh.generate(2)


def generate_cube(gmsh, cell_shape):
    if cell_shape in ("hexahedron", "prism"):
        gmsh.model.occ.addRectangle(0, 0, 0, 1, 1)
        gmsh.model.occ.extrude([(2, 1)], 0, 0, 1, [2], recombine=True)
    else:
        gmsh.model.occ.addBox(0, 0, 0, 1, 1, 1)
    gmsh.model.occ.synchronize()
    for _, curve in gmsh.model.getEntities(1):
        gmsh.model.mesh.setTransfiniteCurve(curve, 3)
    if cell_shape in ("hexahedron", "pyramid"):  # pyramids join a face of quadrangles to tetrahedra
        gmsh.model.mesh.setTransfiniteSurface(1)
        gmsh.model.mesh.setRecombine(2, 1)
    gmsh.model.mesh.generate(3)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_version_42_matches_values_by_tag(tmp_path, newline):
    content = gzip.compress(VERSION_42.replace("\n", newline).encode())
    mesh = mg.read_mesh(write_file(tmp_path / "m.msh.gz", content))
    assert mesh.cells.tolist() == [[0, 1, 2], [0, 2, 3]]
    assert_array_equal(mesh.point_data["u"], [4, 0.3, np.nan, 0.7])
    assert_array_equal(mesh.point_data["u_2"], [np.nan, np.nan, 9, np.nan])
    assert mesh.point_data["original_ids"].tolist() == [40, 3, 12, 7]
    assert mesh.cell_data["k"].tolist() == [0.8, 0.5]
    assert mesh.cell_data["phys_tag"].tolist() == [7, 0]


def test_version_2_merges_the_partitions_of_a_view(tmp_path):
    nodes = format_rows([tag, *point] for tag, point in enumerate(SQUARE, 1))
    text = f"$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n4\n{nodes}$EndNodes\n"
    text += "$Elements\n2\n1 1 0 1 2\n2 3 4 6 1 1 2 1 2 3 4\n$EndElements\n"
    for partition, rows in (1, "2 6\n1 5"), (2, "4 8\n3 7"):
        text += f'$NodeData\n1\n"t"\n1\n0.0\n4\n0\n1\n2\n{partition}\n{rows}\n$EndNodeData\n'
    mesh = mg.read_mesh(write_file(tmp_path / "m.msh", text))
    np.testing.assert_equal(mesh.point_data, {"t": [5, 6, 7, 8]})
    assert mesh.cell_data["phys_tag"].tolist() == [6, 6]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("4.2 0 8", "4 0 8", "version 4 is not supported"),
        ("8 40 3 12", "8 40 3 13", "node tag 13 is used, but not defined"),
        ("2 2 2 1", "2 2 90 1", "type 90"),
        ("2 2 2 1", "2 2 2 1000000000000", r"ends within \$Elements"),
        ("$EndElementData", "", r"ends within \$ElementData"),
        ("$EndElements", "$EndElements\n$Polytopes\n$EndPolytopes", "polyhedron"),
        ("$EndElements", "$EndElements\n$Nodes\n0 0 0 0\n$EndNodes", r"one \$Nodes section"),
    ],
)
def test_unusable_files_are_refused(tmp_path, old, new, message):
    with pytest.raises(mg.InputError, match=f"m.msh.*{message}"):
        mg.read_mesh(write_file(tmp_path / "m.msh", VERSION_42.replace(old, new)))


@pytest.mark.parametrize(("version", "is_binary"), ENCODINGS)
@pytest.mark.parametrize("is_partitioned", [False, True])
def test_views_that_gmsh_writes(gmsh, tmp_path, version, is_binary, is_partitioned):
    generate_square(gmsh)
    model = gmsh.model
    model.addPhysicalGroup(2, [1], 7, name="plate")
    old_tags = model.mesh.getNodes()[0]
    model.mesh.renumberNodes(old_tags, 5 * np.random.default_rng(0).permutation(old_tags))
    if is_partitioned:
        gmsh.option.setNumber("Mesh.PartitionCreateGhostCells", 1)
        model.mesh.partition(2)
    node_tags, coordinates, _ = model.mesh.getNodes()
    element_tags = model.mesh.getElementsByType(2)[0]
    centroids = model.mesh.getBarycenters(2, -1, False, True)
    node_view = gmsh.view.add("position")
    element_view = gmsh.view.add("centroid x")
    add_data = partial(gmsh.view.addHomogeneousModelData, modelName=model.getCurrent())
    for step in range(2):
        values = coordinates + step
        add_data(node_view, step, dataType="NodeData", tags=node_tags, data=values, numComponents=3)
    add_data(element_view, 0, dataType="ElementData", tags=element_tags, data=centroids[::3])
    set_encoding(gmsh, version, is_binary)
    gmsh.option.setNumber("Mesh.SaveAll", version > 4)
    gmsh.view.write(node_view, str(tmp_path / "m.msh"))
    gmsh.view.write(element_view, str(tmp_path / "m.msh"), append=True)
    mesh = mg.read_mesh(tmp_path / "m.msh")
    assert_tiles_region(mesh, 1, 4)
    assert_allclose(mesh.point_data["position"], mesh.vertices, atol=1e-14)
    assert_allclose(mesh.point_data["position_2"], mesh.vertices + 1)
    assert_allclose(mesh.cell_data["centroid x"], mesh.vertices[mesh.cells, 0].mean(axis=1))


@pytest.mark.parametrize(("version", "is_binary"), ENCODINGS)
@pytest.mark.parametrize("option", ["SaveAll", "SaveParametric", "PartitionCreateGhostCells"])
def test_physical_tags_that_gmsh_writes(gmsh, tmp_path, version, is_binary, option):
    generate_square(gmsh)
    gmsh.model.addPhysicalGroup(2, [1], 7)
    gmsh.option.setNumber(f"Mesh.{option}", version > 4)  # version 2 has no physical tags under SaveAll
    if option.startswith("Partition"):
        gmsh.model.mesh.partition(3)
    set_encoding(gmsh, version, is_binary)
    gmsh.write(str(tmp_path / "m.msh"))
    mesh = mg.read_mesh(tmp_path / "m.msh")
    assert_tiles_region(mesh, 1, 4)
    assert set(mesh.cell_data["phys_tag"]) == {7}


@pytest.mark.parametrize(("order", "is_incomplete"), [(1, 0), (2, 0), (2, 1), (3, 0), (3, 1), (4, 0)])
@pytest.mark.parametrize("shape", ["triangle", "quad", "tetrahedron", "hexahedron", "prism", "pyramid"])
def test_elements_of_each_shape_and_order(gmsh, tmp_path, shape, order, is_incomplete):
    if (shape, order, is_incomplete) == ("pyramid", 3, 1):
        pytest.skip("Gmsh 5.0 crashes on incomplete cubic pyramids")
    is_planar = shape in ("triangle", "quad")
    if is_planar:
        generate_square(gmsh, shape == "quad")
    else:
        generate_cube(gmsh, shape)
    gmsh.option.setNumber("Mesh.SecondOrderIncomplete", is_incomplete)
    gmsh.model.mesh.setOrder(order)
    gmsh.write(str(tmp_path / "m.msh"))
    if shape in ("prism", "pyramid") and order > 2 and not is_incomplete:
        with pytest.raises(mg.InputError, match="not supported"):
            mg.read_mesh(tmp_path / "m.msh")
    else:
        assert_tiles_region(mg.read_mesh(tmp_path / "m.msh"), 1, 4 if is_planar else 6)


def test_reference_nodes_are_affine_images_of_gmshs(gmsh):
    codes = {*range(8, 34), *range(36, 67), *range(71, 76), *range(79, 84), *range(92, 106), 137} - {15}
    for code in codes | {*range(111, 118), *range(125, 132)}:
        _, dimension, _, _, expected, _ = gmsh.model.mesh.getElementProperties(code)
        expected = expected.reshape(-1, dimension)
        nodes = np.insert(generate_gmsh_nodes(code), 0, 1, axis=1)
        assert_allclose(nodes @ np.linalg.lstsq(nodes, expected)[0], expected, atol=1e-9, err_msg=str(code))


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize(
    ("shape", "suffix"),
    [
        ("hexahedron", ".mesh"),
        ("prism", ".mesh"),
        ("hexahedron", ".vtk"),
        ("prism", ".vtu"),
        ("pyramid", ".vtk"),
    ],
)
def test_other_formats_that_gmsh_writes(gmsh, tmp_path, shape, order, suffix):
    generate_cube(gmsh, shape)
    gmsh.option.setNumber("Mesh.SecondOrderIncomplete", 1)
    gmsh.model.mesh.setOrder(order)
    gmsh.write(str(tmp_path / f"m{suffix}"))
    if suffix == ".mesh" and order == 2:
        with pytest.raises(mg.InputError, match="not supported"):
            mg.read_mesh(tmp_path / "m.mesh")
    else:
        assert_tiles_region(mg.read_mesh(tmp_path / f"m{suffix}"), 1, 6)
