import struct

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from shared_data import require_shared_file

from meshgp.domains import Graph
from meshgp.io import as_domain, read_domain, read_graph, write_fields
from meshgp.support.errors import InputError, Notice

pytestmark = pytest.mark.filterwarnings("error::meshgp.support.errors.Notice")
MATRIX = "%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n2 1 0.5\n3 2 2\n"


@pytest.fixture
def write_file(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


def format_graphml(edges, name="length", direction="undirected"):
    """Return GraphML with the nodes p, q and r on line 3, and an edge on each line from 4."""
    lines = [
        f'<graphml><key id="k" for="edge" attr.name="{name}" attr.type="double"><default>9</default></key>',
        f'<graph edgedefault="{direction}">',
        '<node id="p"/><node id="q"/><node id="r"/>',
    ]
    for source, target, value in edges:
        data = "" if value is None else f'<data key="k">{value}</data>'
        lines.append(f'<edge source="{source}" target="{target}">{data}</edge>')
    return "\n".join([*lines, "</graph></graphml>"])


def get_edge_labels(graph):
    return graph.labels[graph.edges].tolist()


@pytest.mark.parametrize(
    ("name", "text", "options", "kind"),
    [
        ("g.csv", "source,target,weight\n0,1,0.5\n1,2,2\n", {}, "weights"),
        ("g.csv", "Roads\n\nFrom;To;Length (km);lanes\n0;1;0,5;1\n1;2;2;2\n", {}, "lengths"),
        (
            "g.csv",
            "a,b,c\n0.0,1.0,0.5\n1.0,2.0,2\n",
            {"source": "a", "target": "b", "length": "c"},
            "lengths",
        ),
        ("g.csv", "0,1,0.5\n1,2,2\n", {"weight": "weight"}, "weights"),
        ("g.txt", "u v dist\n0 1 0.5\n1 2 2\n", {}, "lengths"),
        ("g.edges", "source target weight\n0 1 0.5\n1 2 2\n", {}, "weights"),
        ("g.txt", "# From\tTo\n0\t1\t0.5\n1\t2\t2\n", {"length": "length"}, "lengths"),
        ("g.edgelist", "0 1 0,5\n\n1  2 2 # a remark\n", {"weight": "w"}, "weights"),
        ("g.el", "0 1 {'length': 0.5, 'name': 'a, b'}\n1 2 {'length': np.float64(2.0)}\n", {}, "lengths"),
        ("g.mtx", MATRIX, {}, "weights"),
        ("g.mtx", MATRIX, {"length": "length"}, "lengths"),
    ],
)
def test_each_layout_gives_the_same_graph(write_file, name, text, options, kind):
    graph = read_domain(write_file(name, text), **options)
    assert graph.labels.tolist() == [0, 1, 2]
    assert graph.edges.tolist() == [[0, 1], [1, 2]]
    assert getattr(graph, kind).tolist() == [0.5, 2]


@pytest.mark.parametrize(
    ("name", "header", "separator"),
    [("g.csv", "source,target\n", ","), ("g.edgelist", "", " "), ("g.txt", "", " "), ("g.txt", "", "\t")],
)
@pytest.mark.parametrize(
    "edges",
    [
        [["u", "v"], ["v", "w"]],
        [["a", "u"], ["v", "u"], ["u", "v"], ["v", "b"]],
        [["a", "b"], ["b", "from"], ["from", "to"], ["to", "a"]],
        [["a", "Total"], ["Total", "b"]],
        [["m", "s"], ["1", "2"], ["2", "3"]],
        [["007", "7"], ["7", "NA"]],
    ],
)
def test_labels_that_resemble_headers_are_kept(write_file, name, header, separator, edges):
    path = write_file(name, header + "".join(separator.join(edge) + "\n" for edge in edges))
    if name == "g.txt" and edges[0] == ["m", "s"]:  # It is indistinguishable from a header.
        with pytest.raises(InputError, match="its columns are 'm', 's'"):
            read_graph(path)
    else:
        assert get_edge_labels(read_graph(path)) == edges


@pytest.mark.parametrize("text", ["# source,target\na,b\nb,c\n", "source,target,\na,b,ford\nb,c,bridge\n"])
def test_header_above_text_is_found_by_its_names(write_file, text):
    assert get_edge_labels(read_graph(write_file("g.csv", text))) == [["a", "b"], ["b", "c"]]


def test_spellings_of_one_label_are_one_node(write_file):
    graph = read_graph(write_file("g.csv", "source,target\nLe Puy,caf\u00e9\ncafe\u0301,Le\u00a0Puy\n"))
    assert graph.labels.tolist() == ["Le Puy", "caf\u00e9"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.csv", "source,target,cost\n0,1,5\n", "weight='cost'.*length='cost'.*weight='none'"),
        ("g.edgelist", "0 1 5\n", "weight='weight'.*length='length'"),
        ("g.edgelist", "0 1\n1 2\n2", "line 3 has 1 cells"),
        ("g.edgelist", "# roads\n0 1 {'length': -1}\n", "line 2, column 'length'"),
        ("g.edgelist", "(0, 1) (0, 2) {}\n", "tuples"),
        ("g.edgelist", "# nothing\n", "no edges"),
        ("g.csv", "source,target,weight\n0,1,5\n\n1,2,-1\n", "line 4, column 'weight': '-1' is negative"),
        ("g.csv", "source,target,length\n0,1,5 m\n", "line 2, column 'length'"),
        ("g.csv", "source,target,length\nA,B,far\nB,C,1\n", "line 2, column 'length'"),
        ("g.csv", "source,target\n0,1\n1,\n", "line 3, column 'target': an empty cell"),
        ("g.csv", "a,b\n0,1\n", "source= and target="),
        ("g.csv", "s,t\nt,u\nu,v\nv,w\n", "source= and target="),
        ("g.mtx", MATRIX[:-6], "cut off"),
        ("g.mtx", MATRIX.replace("2 2\n", "2 -2\n"), "entry '3 2' is negative"),
        ("g.mtx", MATRIX.replace("3 3 2", "3 3 1000000000000"), "cut off"),
        ("g.mtx", MATRIX.replace("3 3", "1000000000000 1000000000000"), "memory"),
        ("g.graphml", "<graphml><graph><node", "cut off"),
        ("g.graphml", "", "empty"),
        ("g.graphml", "<graphml><graph/><graph/></graphml>", "2 graphs"),
        ("g.graphml", "<graphml><graph>\n<hyperedge/></graph></graphml>", "line 2 has a hyperedge"),
        ("g.graphml", format_graphml([("p", "q", 1), ("q", "r", -1)]), "line 5, column 'length'"),
        ("g.graphml", format_graphml([("p", "q", 1), ("q", "s", 1)]), "line 5.*'s' is not among the nodes"),
    ],
)
def test_errors_name_the_line_and_the_remedy(write_file, name, text, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_graph(write_file(name, text))


@pytest.mark.parametrize(("name", "text"), [("g.edgelist", "0 1 2\n"), ("g.mtx", MATRIX)])
def test_boundary_is_passed_to_the_graph(write_file, name, text):
    assert read_domain(write_file(name, text), "reflecting", length="length").boundary == "reflecting"


def test_weights_can_be_ignored(write_file):
    assert read_graph(write_file("g.csv", "source,target,cost\n0,1,5\n"), "none").weights.tolist() == [1]


@pytest.mark.parametrize(("name", "text"), [("g.csv", "source,target\n0,1\n1,2\n"), ("g.mtx", MATRIX)])
def test_node_table_gives_order_and_coordinates(write_file, name, text):
    nodes = "id,lon,lat,height\n2,10,50,1\n1,11,50,2\n0,12,50,3\n9,13,50,4\n"
    graph = read_graph(write_file(name, text), nodes=write_file("n.csv", nodes))
    assert graph.labels.tolist() == [2, 1, 0, 9]
    assert graph.edges.tolist() == [[2, 1], [1, 0]]
    assert graph.geographic
    assert graph.coordinates[:, 0].tolist() == [10, 11, 12, 13]
    assert graph.point_data["height"].tolist() == [1, 2, 3, 4]
    with pytest.raises(InputError, match=name):
        read_graph(write_file(name, text), nodes=write_file("n.csv", nodes.replace("\n2,", "\n3,")))


@pytest.mark.parametrize(
    ("last_row", "message"),
    [("b,7,-91", "'lat'"), ("b,700,45", "'lon'"), ("b,7,", "'lat'"), ("a,7,45", "'node'.*earlier row")],
)
def test_node_table_errors_name_the_line(write_file, last_row, message):
    nodes = write_file("n.csv", f"Stations\n\nnode,lon,lat\na,7,46\n\n{last_row}\n")
    with pytest.raises(InputError, match=rf"n\.csv, line 6, column {message}"):
        read_graph(write_file("g.csv", "source,target\na,b\n"), nodes=nodes)


def test_node_column_with_an_invalid_number_is_reported(write_file):
    nodes = write_file("n.csv", "node,kind,height\na,well,3\nb,lake,4-\n")
    with pytest.warns(Notice, match="line 3, column 'height': '4-'.*not in point_data"):
        read_graph(write_file("g.csv", "source,target\na,b\n"), nodes=nodes)


def test_graphml_keeps_order_orientation_and_defaults(write_file):
    graph = read_graph(
        write_file("g.graphml", format_graphml([("r", "q", 3), ("p", "r", None), ("q", "p", 5)]))
    )
    assert graph.labels.tolist() == ["p", "q", "r"]
    assert get_edge_labels(graph) == [["r", "q"], ["p", "r"], ["q", "p"]]
    assert graph.lengths.tolist() == [3, 9, 5]


def test_undirected_opposite_edges_stay_parallel(write_file):
    edges = [("p", "q", 2), ("q", "p", 2), ("q", "r", 1), ("r", "q", 3)]
    path = write_file("g.graphml", format_graphml(edges, "weight"))
    laplacian = nx.laplacian_matrix(nx.read_graphml(path, force_multigraph=True), weight=None)
    assert_allclose(read_graph(path, "none").pencil.stiffness.toarray(), laplacian.toarray())
    with pytest.warns(Notice, match="swapped the ends on line 5,"):
        assert read_graph(write_file("g.graphml", format_graphml(edges))).total_measure == 8


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("g.graphml", format_graphml([("p", "q", 1), ("q", "p", 1), ("q", "r", 1)], direction="directed"), 6),
        ("g.graphml", format_graphml([("p", "q", 1)]).replace("<edge ", '<edge directed="true" '), 4),
        ("g.graphml", format_graphml([("p", "q", 1), ("q", "p", 1), ("q", "p", 2)], "weight", "directed"), 6),
        ("g.csv", "Source,Target,Type\np,q,Undirected\nq,r,Directed\n", 3),
        ("g.txt", "# Directed graph\n0 1\n1 0\n1 2\n", 4),
    ],
)
def test_one_way_arcs_are_reported(write_file, name, text, line):
    with pytest.warns(Notice, match=f"directed.* on line {line} became"):
        read_graph(write_file(name, text))


@pytest.mark.parametrize(("crs", "is_geographic"), [("epsg:4326", True), ("EPSG:4269", True), (32633, False)])
def test_graphml_from_osmnx(tmp_path, crs, is_geographic):
    network = nx.MultiDiGraph(crs=crs)
    network.add_nodes_from([(178877282, {"x": "-86.3", "y": "39.9"}), (5, {"x": "-86.4", "y": "39.9"})])
    network.add_edges_from([(178877282, 5), (5, 178877282)], length="12.5", osmid="[1, 2]", lanes="2")
    nx.write_graphml(network, tmp_path / "g.graphml")
    graph = read_graph(tmp_path / "g.graphml")
    assert graph.labels.tolist() == [178877282, 5]
    assert graph.geographic == is_geographic
    assert graph.total_measure == 12.5
    assert graph.cell_data["lanes"].tolist() == [2, 2]


@pytest.mark.parametrize("name", ["g.csv", "g.parquet"])
def test_geometry_is_read_and_written(write_file, tmp_path, name):
    """The road from a to b runs round three sides of a square, and passes (1, 4) at 5/12 of its length."""
    nodes = write_file("n.csv", "node,x,y\na,0,0\nb,4,0\nc,0,5\n")
    edges = pd.DataFrame({"source": ["a", "a"], "target": ["b", "c"], "length": [12, 5]})
    if name == "g.csv":
        edges.assign(geometry=["LINESTRING (0 0, 0 4, 4 4, 4 0)", None]).to_csv(tmp_path / name)
    else:
        wkb = struct.pack("<BII8d", 1, 2, 4, 0, 0, 0, 4, 4, 4, 4, 0)
        edges.assign(geometry=[wkb, None]).to_parquet(tmp_path / name)
    graph = read_graph(tmp_path / name, nodes=nodes)
    write_fields(tmp_path / "g.graphml", graph, {})
    for each in (graph, read_graph(tmp_path / "g.graphml")):
        assert_allclose(each.locate([[1, 4]]).weights.toarray(), [[7 / 12, 5 / 12, 0]])


def test_graphml_labels_round_trip(tmp_path):
    labels = ["1", "1.0", " a", "a", "'=b", "Le\u00a0Puy"]
    for count in (2, 6):
        write_fields(tmp_path / "g.graphml", Graph(np.ones((count, count)), labels=labels[:count]), {})
        assert read_graph(tmp_path / "g.graphml").labels.tolist() == labels[:count]
    with pytest.raises(InputError, match='labels have the text "2"'):
        write_fields(tmp_path / "g.graphml", Graph.from_edges([2], ["2"]), {})


def test_networkx_objects():
    network = nx.Graph([("a", "b", {"weight": 2, "length": 3})])
    with pytest.warns(Notice, match="length='length'"):
        assert as_domain(network).weights.tolist() == [2]
    assert as_domain(network, length="length").lengths.tolist() == [3]


def test_road_network_is_equal_in_three_formats():
    names = ["pems/pems.graphml", "pems/pems.edgelist", "pems/adjacency.mtx"]
    first, *others = (read_graph(require_shared_file(name), weight="weight") for name in names)
    for graph in others:
        assert_allclose(graph.pencil.stiffness.toarray(), first.pencil.stiffness.toarray())
