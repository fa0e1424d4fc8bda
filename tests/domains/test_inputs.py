"""Masks, masked arrays and data frames as inputs of domains."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from shapes import build_cube_mesh, build_square_mesh

import meshgp as mg
from meshgp.domains.inputs import find_mask

VERTICES, CELLS = build_square_mesh(5)
MESH = mg.Mesh(VERTICES, CELLS)
RING = mg.Graph.from_edges(np.arange(25), np.roll(np.arange(25), 1), lengths=1)
MASK = VERTICES[:, 0] > 0.5
SELECTORS = {
    "mesh": MESH.at,
    "cloud": mg.PointCloud(VERTICES).at,
    "labelled graph": RING.at,
    "matrix graph": mg.Graph(np.ones((25, 25))).at,
    "edges": lambda rows: RING.along_edges(rows, 0.5),
    "sites": MESH.everywhere().__getitem__,
}


def mask_first_entry(values):
    array = np.ma.array(values)
    array[np.unravel_index(0, array.shape)] = np.ma.masked
    return array


@pytest.mark.parametrize("name", SELECTORS)
def test_numeric_mask_is_not_read_as_indices(name):
    for mask in MASK.astype(np.uint8), (1 * MASK).tolist(), pd.Series(1 * MASK), 7 * MASK, np.ones(25, int):
        with pytest.raises(mg.InputError, match="mask"):
            SELECTORS[name](mask)


@pytest.mark.parametrize("name", SELECTORS)
def test_repeated_indices_are_accepted(name):
    for indices in [0, 1, 1, 0], [0, 1] * 20, [3] * 25, [0, 1] * 12 + [2]:
        assert len(SELECTORS[name](indices)) == len(indices)


@pytest.mark.parametrize("dtype", [float, np.float32, int, bool, str, "datetime64[D]"])
def test_masked_data_are_missing(dtype):
    values = mask_first_entry(np.arange(25).astype(dtype))
    for data in (
        mg.Mesh(VERTICES, CELLS, point_data={"a": values}).point_data,
        mg.Mesh(VERTICES, CELLS, cell_data={"a": np.ma.resize(values, 32)}).cell_data,
        mg.PointCloud(VERTICES, point_data={"a": values}).point_data,
        mg.Graph.from_edges(*RING.edges.T, cell_data={"a": values}).cell_data,
    ):
        assert_array_equal(pd.isna(data["a"][:25]), values.mask)
        assert_array_equal(data["a"][1:25], values.compressed())


def test_list_of_masked_rows_keeps_its_masks():
    rows = list(mask_first_entry(VERTICES))
    assert np.isnan(mg.Mesh(VERTICES, CELLS, point_data={"a": rows}).point_data["a"]).sum() == 1
    with pytest.raises(mg.InputError, match="row 0"):
        mg.Mesh(rows, CELLS)


def test_masked_entry_of_a_region_is_outside_it():
    for region in np.ones(25, bool), np.ones(25, int):
        assert_array_equal(find_mask(mask_first_entry(region), "region", 25), np.arange(25) > 0)


@pytest.mark.parametrize(
    ("function", "values"),
    [
        (lambda values: mg.Mesh(values, CELLS), VERTICES),
        (lambda values: mg.Mesh(VERTICES, values), CELLS),
        (lambda values: mg.Mesh(VERTICES, list(values)), CELLS),
        (mg.PointCloud, VERTICES),
        (mg.Graph, np.ones((2, 2))),
        (lambda values: mg.Graph(np.ones((2, 2)), labels=values), [5, 6]),
        (lambda values: mg.Graph.from_edges(values, [1, 2]), [0, 1]),
        (lambda values: mg.Graph.from_edges([0, 1], [1, 2], values), [1, 1]),
        (lambda values: mg.Graph.from_edges([0, 1], [1, 2], lengths=values), [1, 1]),
        (lambda values: RING.along_edges([1, 2], values), [0.5, 0.5]),
        (MESH.locate, VERTICES),
        *[(selector, [2, 3]) for selector in SELECTORS.values()],
    ],
)
def test_masked_entry_is_rejected_where_a_value_is_required(function, values):
    with pytest.raises(mg.InputError, match=r"row 0|masked"):
        function(mask_first_entry(values))


def test_locate_matches_columns_by_name():
    frame = pd.DataFrame({"value": [9.0, 9.0], "Y": [0.8, 0.1], "X": [0.2, 0.6]})
    expected = np.array([[0.2, 0.8, 0], [0.6, 0.1, 0]])
    assert_allclose(MESH.locate(frame).positions, expected)
    assert_allclose(MESH.locate(frame.to_records()).positions, expected)
    assert_allclose(MESH.locate(frame.iloc[1]).positions, expected[1:])
    volume = mg.Mesh(*build_cube_mesh(3))
    assert_allclose(
        volume.locate(frame.assign(z=0.3)[["z", "X", "Y"]]).positions, expected + np.array([0, 0, 0.3])
    )
    with pytest.raises(mg.InputError, match="third coordinate z"):
        volume.locate(frame)


def test_coordinates_match_columns_by_name():
    frame = pd.DataFrame(VERTICES[:, ::-1], columns=["z", "y", "x"])
    assert_array_equal(mg.Mesh(frame, CELLS).vertices, VERTICES)
    assert_array_equal(mg.PointCloud(frame[["y", "x"]]).points, VERTICES[:, :2])
    assert_array_equal(mg.Graph(np.ones((25, 25)), coordinates=frame).coordinates, VERTICES)
    assert_array_equal(mg.Mesh(pd.DataFrame(VERTICES, columns=list("cba")), CELLS).vertices, VERTICES)
    with pytest.raises(mg.InputError, match="names no axis"):
        mg.Mesh(frame.rename(columns={"z": "level"}), CELLS)


def test_degree_columns_make_a_graph_geographic():
    nodes = pd.DataFrame({"lat": [60.01, 60.0], "lon": [10.0, 10.0]}, index=["north", "south"])
    graph = mg.Graph.from_edges(["south"], ["north"], lengths=1112, coordinates=nodes)
    sites = graph.locate(pd.DataFrame({"Latitude": [60.0], "Longitude": [10.001]}))
    assert sites.labels.tolist() == ["south"]
    assert graph.locate(nodes.assign(x=5e5, y=6e6)).labels.tolist() == ["north", "south"]
    assert_allclose(sites.distance, 55.6, rtol=1e-3)
    assert not mg.Graph.from_edges(["south"], ["north"], coordinates=nodes, geographic=False).geographic


@pytest.mark.parametrize("build_domain", [lambda frame: mg.Mesh(frame, CELLS), mg.PointCloud])
def test_degree_columns_of_a_mesh_or_cloud_give_a_notice(build_domain):
    with pytest.warns(mg.Notice, match="longitude and latitude"):
        domain = build_domain(pd.DataFrame(VERTICES[:, [1, 0]], columns=["lat", "lon"]))
    assert_array_equal(domain.coordinates, VERTICES[:, :2])
