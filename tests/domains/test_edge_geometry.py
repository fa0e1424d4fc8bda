"""Curved edges and coordinate reference systems."""

import pickle
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pyproj
import pytest
from numpy.testing import assert_allclose

import meshgp as mg
from meshgp.domains import restore_domain
from meshgp.domains.graphs.crs import is_geographic_crs
from meshgp.support.archive import read_archive, write_archive

NODES = [[0, 0], [8, 0], [0, 5], [8, 5], [20, 20]]
BEND = np.array([[0, 0], [0, 4], [8, 4], [8, 0]])  # 16 long


def build_roads(geometry, coordinates=NODES):
    return mg.Graph.from_edges([2, 0], [3, 1], lengths=[8, 16], coordinates=coordinates, geometry=geometry)


@pytest.mark.parametrize(
    "line",
    [
        BEND,
        BEND[::-1],
        SimpleNamespace(coords=BEND.tolist()),
        "LINESTRING (0 0, 0 4, 8 4, 8 0)",
        "SRID=32633;linestring z(8 0 1,8 4 1,0 4 1,0 4 1,0 0 1)",
    ],
)
@pytest.mark.parametrize("straight", [None, np.nan, "", "LINESTRING EMPTY"])
def test_locate_and_positions_follow_geometry(line, straight):
    roads = build_roads([straight, line])
    sites = roads.locate([[2, 4.2], [8.1, 1], [4, 4.9], [20, 20]])
    expected = roads.along_edges([1, 1, 0], [6 / 16, 15 / 16, 0.5]).join(roads.at(4))
    assert_allclose(sites.distance, [0.2, 0.1, 0.1, 0], atol=1e-12)
    assert_allclose(sites.matrix.toarray(), expected.matrix.toarray(), atol=1e-9)
    assert_allclose(expected.positions, [[2, 4], [8, 1], [4, 5], [20, 20]], atol=1e-12)


def test_planar_geometry_takes_heights_from_nodes():
    roads = build_roads([None, BEND[::-1]], np.column_stack([NODES, [0, 3, 0, 0, 0]]))
    assert_allclose(roads.along_edges(1, [0, 0.5, 1]).positions, [[0, 0, 0], [4, 4, 1.5], [8, 0, 3]])


def test_geometry_is_saved_and_pickled(tmp_path):
    roads = build_roads([None, BEND])
    write_archive(tmp_path / "roads", "domain", roads.state())
    with read_archive(tmp_path / "roads") as (_, state):
        restored = restore_domain(state)
    for copy in restored, pickle.loads(pickle.dumps(roads)):
        assert_allclose(copy.along_edges(1, 0.5).positions, [[4, 4]])
        assert copy.fingerprint == roads.fingerprint


@pytest.mark.parametrize(
    ("geometry", "message"),
    [
        ([BEND], "each of 2 edges"),
        ([None, BEND + 100], "does not end at the nodes of its edge in row 1"),
        ([None, BEND[:, ::-1]], "does not end"),
        ([None, "MULTILINESTRING ((0 0, 1 1), (2 2, 8 0))"], "not one line .* row 1"),
        (["LINESTRING (0 5, nan 1, 8 5)", None], "not one line .* row 0"),
        ([None, [[0, 0]]], "not one line"),
    ],
)
def test_invalid_geometry_is_rejected(geometry, message):
    with pytest.raises(mg.InputError, match=message):
        build_roads(geometry)


def test_geographic_geometry_crosses_antimeridian():
    network = nx.Graph(crs="EPSG:4269")
    network.add_node("west", x=179.99, y=60)
    network.add_node("east", x=-179.99, y=60)
    network.add_edge(
        "west", "east", m=3e3, geometry="LINESTRING (179.99 60, 179.99 60.01, -179.99 60.01, -179.99 60)"
    )
    sites = mg.Graph.from_networkx(network, length="m").locate([[179.995, 60.011]])
    assert_allclose(sites.positions, [[179.995, 60.01]], atol=1e-6, rtol=0)
    assert_allclose(sites.distance, 111.2, rtol=1e-3)


@pytest.mark.parametrize(
    "crs",
    [
        4326,
        "4326",
        "EPSG:4269",
        "epsg:4979",
        "OGC:CRS84",
        "+init=epsg:4326",
        "{'init': 'epsg:4326'}",
        "+proj=longlat +datum=WGS84",
        pyproj.CRS(4258),
        pyproj.CRS(4283).to_wkt(),
    ],
    ids=lambda crs: str(crs)[:30],
)
def test_geographic_crs_is_recognised(crs):
    assert is_geographic_crs(crs)


@pytest.mark.parametrize(
    "crs", [None, "", 3857, "+proj=utm +zone=33", pyproj.CRS(32633).to_wkt()], ids=lambda crs: str(crs)[:30]
)
def test_projected_crs_is_planar(crs):
    assert not is_geographic_crs(crs)


@pytest.mark.parametrize(("crs", "message"), [("my grid", "not a known"), (4807, "grad")])
def test_unusable_crs_is_rejected(crs, message):
    with pytest.raises(mg.InputError, match=message):
        is_geographic_crs(crs)


def test_both_arcs_of_a_road_share_their_elements():
    roads = mg.Graph.from_edges([0, 1, 1], [1, 0, 2], lengths=[4, 4, 3], spacing=2)
    sites = roads.along_edges([0, 1, 2], [0.625, 0.375, 0.25]).join(roads.at(1))
    elements, local, lengths = roads.locate_in_elements(sites)
    assert elements.tolist() == [1, 1, 2, -1]
    assert_allclose([local[:3], lengths[:3]], [[0.25, 0.25, 0.5], [2, 2, 1.5]])
    weighted = mg.Graph.from_edges([0], [1])
    assert weighted.locate_in_elements(weighted.at(0)) is None


@pytest.mark.parametrize(("return_path", "expected_length"), [(BEND[::-1], 16), (BEND[::-1] * [1, -1], 32)])
def test_opposite_arcs_with_different_geometry_are_two_roads(return_path, expected_length):
    roads = mg.Graph.from_edges([0, 1], [1, 0], lengths=16, coordinates=NODES, geometry=[BEND, return_path])
    assert roads.total_measure == expected_length
