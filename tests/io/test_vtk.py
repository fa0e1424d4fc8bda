"""Files from VTK's own writers, and PyVista objects."""

import numpy as np
import pytest
from mesh_checks import assert_tiles_region, compute_measures, format_legacy_grid, write_file
from numpy.testing import assert_allclose, assert_array_equal

import meshgp as mg
from meshgp.io.meshes.cell_types import find_reference_nodes
from meshgp.io.meshes.formats import read_raw_mesh

pytest.importorskip("pyvista")
import pyvista
from vtkmodules import vtkCommonCore, vtkFiltersSources, vtkIOLegacy, vtkIOXML
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkGenericCell

pytestmark = pytest.mark.filterwarnings("ignore::meshgp.support.errors.Notice")


def build_sphere():
    source = vtkFiltersSources.vtkSphereSource(theta_resolution=70, phi_resolution=60)
    source.Update()
    surface = source.GetOutput()
    indices = np.arange(surface.GetNumberOfPoints())
    text = vtkCommonCore.vtkStringArray()
    bits = vtkCommonCore.vtkBitArray()
    for index in indices.tolist():
        text.InsertNextValue(["a b", "", "x" * 70][index % 3])
        bits.InsertNextValue(index % 3 == 0)
    tensor = numpy_to_vtk(np.arange(9.0 * len(indices)).reshape(-1, 9), deep=True)
    tensor.SetComponentName(1, "second")
    tensor.GetRange(-1)  # makes the writers add metadata
    values = numpy_to_vtk(np.where(indices == 1, np.nan, indices / 8), deep=True)
    keys = numpy_to_vtk(~indices.astype(np.uint64), deep=True)
    for name, array in {"text": text, "bits": bits, "tensor": tensor, "a b%": values, "keys": keys}.items():
        array.SetName(name)
        surface.GetPointData().AddArray(array)
    surface.GetPointData().SetActiveScalars("a b%")
    surface = pyvista.wrap(surface)
    surface.cell_data["region"] = np.arange(surface.n_cells).astype(np.uint8)  # written as COLOR_SCALARS
    surface.cell_data.active_scalars_name = "region"
    surface.field_data["time"] = [1]
    return surface


def assert_round_trip(writer, path, is_unstructured):
    surface = build_sphere()
    writer.SetInputData(surface.cast_to_unstructured_grid() if is_unstructured else surface)
    writer.SetFileName(str(path))
    writer.Write()
    mesh = read_raw_mesh(path)
    assert_allclose(mesh.vertices, surface.points, atol=1e-6)
    assert_array_equal(mesh.cells.connectivity, vtk_to_numpy(surface.GetPolys().GetConnectivityArray()))
    for name in "a b%", "tensor", "keys":
        assert_array_equal(mesh.point_data[name], surface.point_data[name])
    assert_array_equal(mesh.point_data["bits"], np.arange(surface.n_points) % 3 == 0)
    assert mesh.point_data["text"][:4].tolist() == ["a b", "", "x" * 70, "a b"]
    assert_array_equal(mesh.cell_data["region"], surface.cell_data["region"])


def build_block(cell_type, order):
    """Return VTK's own mesh of a square or cube of side 2."""
    source = vtkFiltersSources.vtkCellTypeSource(cell_type=cell_type, cell_order=order, output_precision=1)
    source.SetBlocksDimensions(2, 2, 2)
    source.Update()
    grid = pyvista.wrap(source.GetOutput())
    if cell_type == 71:  # the source repeats some nodes that neighbours share
        points, inverse = np.unique(grid.points.round(9) + 0.0, axis=0, return_inverse=True)
        cells = inverse[grid.cell_connectivity].reshape(grid.n_cells, -1)
        return pyvista.UnstructuredGrid(np.insert(cells, 0, cells.shape[1], axis=1), grid.celltypes, points)
    return grid


@pytest.mark.parametrize("is_unstructured", [False, True])
@pytest.mark.parametrize("version", [42, 51])
@pytest.mark.parametrize("file_type", [1, 2])
def test_legacy_encodings(tmp_path, is_unstructured, version, file_type):
    writer = (vtkIOLegacy.vtkUnstructuredGridWriter if is_unstructured else vtkIOLegacy.vtkPolyDataWriter)()
    writer.SetFileVersion(version)
    writer.SetFileType(file_type)
    assert_round_trip(writer, tmp_path / "m.vtk", is_unstructured)


@pytest.mark.parametrize("compressor", ["None", "ZLib", "LZ4", "LZMA"])
@pytest.mark.parametrize(
    ("mode", "is_encoded", "header_bits", "byte_order", "suffix"),
    [
        ("Ascii", True, 32, "Little", ".vtu"),
        ("Binary", True, 32, "Big", ".vtp"),
        ("Binary", True, 64, "Little", ".vtu"),
        ("Appended", True, 32, "Little", ".vtp"),
        ("Appended", False, 64, "Big", ".vtu"),
    ],
)
def test_xml_encodings(tmp_path, compressor, mode, is_encoded, header_bits, byte_order, suffix):
    writer = (vtkIOXML.vtkXMLUnstructuredGridWriter if suffix == ".vtu" else vtkIOXML.vtkXMLPolyDataWriter)()
    for setting in (f"CompressorTypeTo{compressor}", f"DataModeTo{mode}", f"ByteOrderTo{byte_order}Endian"):
        getattr(writer, f"Set{setting}")()
    writer.SetEncodeAppendedData(is_encoded)
    writer.SetHeaderType(header_bits)
    writer.SetCompressionLevel(1)
    assert_round_trip(writer, tmp_path / f"m{suffix}", suffix == ".vtu")


@pytest.mark.parametrize(
    ("cell_type", "order"),
    [
        (cell_type, 1)
        for cell_type in (5, 9, 10, 12, 13, 14, 22, 23, 24, 25, 26, 27, 28, 29, 37, *range(76, 81))
    ]
    + [(cell_type, order) for cell_type in (69, 70, 71, 72) for order in (1, 2, 3, 5)]
    + [(73, 1), (73, 2)],
)
def test_cell_types_tile_their_block(tmp_path, cell_type, order):
    grid = build_block(cell_type, order)
    grid.save(tmp_path / "m.vtu")
    grid.save(tmp_path / "m.vtk")
    for source in grid, tmp_path / "m.vtu", tmp_path / "m.vtk":
        mesh = mg.as_domain(source)
        assert_tiles_region(mesh, *((4, 8) if mesh.dimension == 2 else (8, 24)))


@pytest.mark.parametrize("cell_type", [8, 11, 21, 30, 31, 32, 33, 34, 35])
def test_reference_nodes_are_affine_images_of_vtks(cell_type):
    cell = vtkGenericCell()
    cell.SetCellType(cell_type)
    expected = np.reshape(cell.GetParametricCoords(), (-1, 3))
    nodes = np.insert(find_reference_nodes(cell_type, len(expected)), 0, 1, axis=1)
    assert_allclose(nodes @ np.linalg.lstsq(nodes, expected)[0], expected, atol=1e-6)


@pytest.mark.parametrize("cell_type", [15, 16])
def test_polygonal_prisms_keep_their_volume(cell_type):
    mesh = mg.as_domain(build_block(cell_type, 1))
    assert compute_measures(mesh.vertices, mesh.cells).sum() == pytest.approx(8)


@pytest.mark.parametrize("is_swapped", [False, True])
def test_lagrange_hexahedra_in_the_node_orders_of_vtk_8_and_9(tmp_path, is_swapped):
    grid = build_block(72, 3)
    cells = grid.cell_connectivity.reshape(-1, 64).copy()
    if is_swapped:
        cells[:, 28:32] = cells[:, [30, 31, 28, 29]]
    path = write_file(tmp_path / "m.vtk", format_legacy_grid(grid.points, cells, grid.celltypes))
    assert np.array_equal(pyvista.read(path).cell_connectivity, grid.cell_connectivity) == is_swapped
    assert_tiles_region(mg.read_mesh(path), 8, 24)


@pytest.mark.parametrize(("cell_type", "order"), [(42, 1), (73, 3), (76, 2), (79, 2)])
def test_cells_that_cannot_be_split_are_refused(tmp_path, cell_type, order):
    grid = build_block(cell_type, order)
    grid.save(tmp_path / "m.vtu")
    grid.save(tmp_path / "m.vtk")
    for source in grid, tmp_path / "m.vtu", tmp_path / "m.vtk":
        with pytest.raises(mg.InputError, match=f"type {cell_type} .*not supported"):
            mg.as_domain(source)


def test_unequal_lagrange_degrees_are_refused():
    grid = build_block(70, 3)
    grid.cell_data["HigherOrderDegrees"] = np.tile([1, 7, 0], (grid.n_cells, 1))
    with pytest.raises(mg.InputError, match="HigherOrderDegrees"):
        mg.as_domain(grid)


@pytest.mark.parametrize("suffix", [".vtk", ".vtp"])
def test_cell_data_follows_mixed_polydata(tmp_path, suffix):
    points = [[x, y, 0.0] for x in range(3) for y in range(2)]
    surface = pyvista.PolyData(
        points, faces=[4, 0, 2, 3, 1], strips=[4, 2, 4, 3, 5], lines=[2, 0, 1], verts=[1, 0]
    )
    surface.cell_data["type"] = [cell.type for cell in surface.cell]
    surface.save(tmp_path / f"m{suffix}")
    for source in surface, tmp_path / f"m{suffix}":
        mesh = mg.as_domain(source)
        assert_array_equal(mesh.cell_data["type"], np.where(mesh.cells.max(axis=1) > 3, 6, 9))


def test_structured_grids_lose_their_blanked_cells():
    grid = pyvista.ImageData(dimensions=(4, 2, 2))
    assert_tiles_region(mg.as_domain(grid), 3, 14)
    mesh = mg.as_domain(grid.cast_to_structured_grid().hide_cells([0]))
    assert compute_measures(mesh.vertices, mesh.cells).sum() == pytest.approx(2)
