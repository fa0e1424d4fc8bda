"""Graphs with weights, and with lengths."""

import warnings

import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import spsolve
from shared_data import require_shared_file

import meshgp as mg
from meshgp.support.errors import InputError, Notice


def get_edge_weights(graph):
    return -np.triu(graph.pencil.stiffness.toarray(), 1)


def test_weights_give_plain_and_normalised_laplacian():
    network = nx.karate_club_graph()
    graph = mg.Graph.from_networkx(network, weight="weight")
    np.testing.assert_allclose(graph.pencil.stiffness.toarray(), nx.laplacian_matrix(network).toarray())
    graph = mg.Graph(nx.to_scipy_sparse_array(network), normalized=True)
    basis = graph.eigenbasis(99)
    expected = nx.normalized_laplacian_matrix(network).toarray()
    np.testing.assert_allclose(basis.vectors * basis.values @ basis.vectors.T, expected, atol=1e-10)


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize("unit", [1, 1e-12])
def test_variance_is_averaged_over_nodes_isolated_ones_too(normalized, unit, compute_prior):
    adjacency = np.pad(nx.to_numpy_array(nx.star_graph(4)), (0, 1))
    graph = mg.Graph(unit * adjacency, normalized=normalized)
    covariance = compute_prior(graph, 2 if normalized else 2 / unit**0.5)
    assert np.trace(covariance) == pytest.approx(6)
    np.testing.assert_allclose(
        covariance, compute_prior(mg.Graph(adjacency, normalized=normalized), 2), atol=1e-12
    )
    assert graph.pencil.stiffness.nnz == 14


def test_arcs_parallel_edges_and_loops_follow_documented_rules():
    expected = [[0, 3, 0], [0, 0, 5], [0, 0, 0]]
    with pytest.warns(Notice, match="not symmetric"):
        np.testing.assert_allclose(get_edge_weights(mg.Graph([[7, 2, 0], [4, 0, 0], [0, 5, 0]])), expected)
    graph = mg.Graph.from_edges([0, 1, 2, 2, 0], [1, 0, 1, 1, 0], weights=[2, 4, 1, 4, 7])
    np.testing.assert_allclose(get_edge_weights(graph), expected)
    assert graph.describe().defects == {"loops": 1, "parallel edges": 1}
    assert mg.Graph(np.zeros((2, 2))).eigenbasis(5).values.tolist() == [0, 0]


def test_labels_are_kept():
    grid = mg.Graph.from_networkx(nx.grid_2d_graph(2, 3))
    assert grid.at([(1, 2), (0, 1)]).vertices.tolist() == [5, 1]
    assert grid.at((1, 0)).labels.tolist() == grid.at(np.array([[1, 0]])).labels.tolist() == [(1, 0)]
    assert mg.Graph.from_edges(["bc", "a"], ["a", "c"]).at("bc").vertices.tolist() == [0]
    numbered = mg.Graph.from_edges([7_000_000_000, 5], [5, 1])
    assert numbered.at(np.array([5.0, 7e9])).vertices.tolist() == [1, 2]
    with pytest.raises(InputError, match="row 1; the first is '5'"):
        numbered.at([1, "5"])
    with pytest.raises(InputError, match="mask"):
        numbered.at([True, True, True])


def test_non_coordinate_attributes_are_ignored():
    network = nx.path_graph(2)
    nx.set_node_attributes(network, {node: {"x": [1, 2, 3], "y": 0, "pos": "noun"} for node in network})
    assert mg.Graph.from_networkx(network).coordinates is None


def test_length_is_never_read_as_weight():
    network = nx.Graph([(0, 1, {"length": 9.0}), (1, 2, {"length": 4.0, "w": 2})])
    with pytest.warns(Notice, match="length='length'"):
        assert get_edge_weights(mg.Graph.from_networkx(network)).max() == 1
    with pytest.raises(InputError, match=r"edge \(0, 1\) has no such attribute"):
        mg.Graph.from_networkx(network, weight="w")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda: mg.Graph([[0, -1], [-1, 0]]), "negative"),
        (lambda: mg.Graph(sparse.csr_array([[0, np.nan], [1, 0]])), "row 0"),
        (lambda: mg.Graph(np.ones((5, 2))), "from_edges"),
        (lambda: mg.Graph(nx.path_graph(2)), "from_networkx"),
        (lambda: mg.Graph(np.ones((2, 2)), labels="aa"), "distinct"),
        (lambda: mg.Graph(np.ones((2, 2)), coordinates=np.ones((3, 2))), "each of 2 nodes"),
        (lambda: mg.Graph(np.ones((2, 2))).gradient(), "with lengths"),
        (lambda: mg.Graph(np.ones((2, 2))).along(0, 1, 0.5), "with lengths"),
        (lambda: mg.Graph(np.ones((2, 2))).at(0).positions, "needs coordinates"),
        (lambda: mg.Graph(np.ones((2, 2))).locate([0, 0]), "needs coordinates"),
        (lambda: mg.Graph.from_networkx(nx.Graph()), "no nodes"),
        (lambda: mg.Graph.from_edges([0, 1], [1]), "targets has 1"),
        (lambda: mg.Graph.from_edges([0, 1], [1, np.nan]), "missing"),
        (lambda: mg.Graph.from_edges([0, 1], [1, 2], lengths=[1, -1]), "negative.*row 1"),
        (lambda: mg.Graph.from_edges([0], [1], weights=1, lengths=1), "one or the other"),
        (lambda: mg.Graph.from_edges([0], [1], lengths=1).along(0, 1, 1.2), "between 0 and 1"),
        (lambda: mg.Graph.from_edges([0], [1], lengths=1, spacing=1e-15).pencil, "raise spacing"),
        (lambda: mg.Graph.from_edges([0, 1], [1, 2], lengths=1).along(0, 2, 0.5), "not joined"),
        (lambda: mg.Graph.from_edges([0, 0], [1, 1], lengths=1).along(0, 1, 0.5), "along_edges"),
    ],
)
def test_invalid_input_is_rejected(function, message):
    with pytest.raises(InputError, match=message):
        function()


def compute_exponential_covariance(sites, kappa):
    solution = spsolve(sites.domain.pencil.add_shift(kappa**2).tocsc(), sites.matrix.T.toarray())
    return sites.matrix @ solution


@pytest.mark.parametrize("unit", [1, 1e-6, 1e6])
def test_two_parallel_roads_are_circle(unit):
    graph = mg.Graph.from_edges(["a", "a"], ["b", "b"], lengths=unit * np.array([1, 3]))
    sites = graph.along_edges([0, 1, 1], [0.3, 0.21, 0.9]).join(graph.at("b"))
    arcs = np.array([0.3, 4 - 0.63, 4 - 2.7, 1])
    expected = np.cosh(np.abs(arcs[:, None] - arcs) - 2) / (2 * np.sinh(2))
    np.testing.assert_allclose(compute_exponential_covariance(sites, 1 / unit) / unit, expected, rtol=3e-3)


def test_two_way_road_is_one_road():
    graph = mg.Graph.from_edges([1, 0, 1, 2], [0, 1, 2, 1], lengths=[2, 2, 1, 1.5])
    assert graph.total_measure == pytest.approx(graph.measure.sum()) == 4.5
    same = graph.along_edges([0, 1], [0.7, 0.3]).join(graph.along([0, 1], [1, 0], [0.3, 0.7]))
    np.testing.assert_allclose(np.ptp(same.matrix.toarray(), axis=0), 0, atol=1e-10)
    np.testing.assert_allclose((graph.along(0, 1, [0, 1]).matrix - graph.at([0, 1]).matrix).data, 0)


def test_zero_length_edges_merge_their_nodes():
    graph = mg.Graph.from_edges(
        [0, 1, 2, 3], [1, 2, 3, 4], lengths=[0.5, 0, 1e-12, 0.5], labels=range(6), boundary="reflecting"
    )
    np.testing.assert_allclose(graph.eigenbasis(3).values, [0, 0, np.pi**2], rtol=1e-5)
    assert np.isfinite(graph.gradient().components[0].data).all()


def test_slopes_run_from_first_node_to_second():
    graph = mg.Graph.from_edges([0, 2], [1, 1], lengths=[1, 2], boundary="reflecting")
    field = graph.modes(1).vectors[:, 0]
    field = field / (graph.readout @ field)[0]  # cos(pi x / 3)
    mixed = graph.along(0, 1, 0.2).join(graph.at([0, 1]))
    for sites, positions in (None, [0.5, -2]), (mixed, [0.2, 0, 0]):
        stencil = graph.gradient(sites)
        gradients = stencil.components[0] @ (stencil.points.matrix @ field)
        np.testing.assert_allclose(gradients, -np.pi / 3 * np.sin(np.pi / 3 * np.array(positions)), atol=3e-3)


def test_locate_finds_edges_or_nodes():
    coordinates = [[0, 0], [4, 0], [4, 3], [9, 9]]
    roads = mg.Graph.from_edges([0, 1], [1, 2], lengths=[8, 3], coordinates=coordinates)
    sites = roads.locate([[1, 0.2], [9, 9.1]])
    np.testing.assert_allclose(sites.distance, [0.2, 0.1])
    np.testing.assert_allclose((sites.matrix - roads.along(0, 1, 0.25).join(roads.at(3)).matrix).data, 0)
    assert mg.Graph.from_edges([0, 1], [1, 2], coordinates=coordinates).locate([3, 0]).labels.tolist() == [1]


def test_longitude_and_latitude_are_measured_in_metres():
    network = nx.Graph([("o", "north", {"m": 1e3}), ("o", "east", {"m": 1e3})], crs="epsg:4326")
    for node, (x, y) in {"o": (10, 60), "north": (10, 60.01), "east": (10.02, 60)}.items():
        network.nodes[node].update(x=x, y=y)
    graph = mg.Graph.from_networkx(network, length="m")
    sites = graph.locate([[10.0015, 60.001]])  # nearer the eastward road in degrees, but not on the ground
    np.testing.assert_allclose(sites.positions, [[10, 60.001]], atol=1e-6)
    assert sites.distance[0] == pytest.approx(83.4, abs=0.1)


def test_unsplit_roads_match_roads_split_at_their_sensors():
    def read_columns(name):
        return np.loadtxt(require_shared_file(f"pems_metricgraph/{name}.csv"), delimiter=",", skiprows=1).T

    unsplit, split = (
        mg.Graph.from_edges(u, v, lengths=km) for u, v, km in map(read_columns, ["road_edges", "edges"])
    )
    node, _, edge, fraction = read_columns("observations")[:, ::5]
    expected = compute_exponential_covariance(split.at(node), 0.1)
    np.testing.assert_allclose(
        compute_exponential_covariance(unsplit.along_edges(edge, fraction), 0.1), expected, rtol=0.01
    )


def build_tree(parents):
    return mg.Graph.from_edges(parents, 1 + np.arange(len(parents)))


@pytest.mark.parametrize(
    ("parents", "count", "mode_count"),
    [
        (np.zeros(40, int), 8, 0),
        (np.zeros(1300, int), 8, 0),
        (np.arange(1364) // 4, 8, 15),
        (np.arange(1463) // 11, 16, 10),
    ],
)
def test_modes_near_stops_below_large_eigenspace(parents, count, mode_count):
    graph = build_tree(parents)
    exact = np.linalg.eigvalsh(graph.pencil.stiffness.toarray())[1:]
    modes = graph.compute_modes_near(count)
    np.testing.assert_allclose([*modes.values, modes.next_value], exact[: mode_count + 1], rtol=1e-8)
    assert graph.compute_modes_near(count) is modes
    assert len(graph.modes(count).values) >= count
    assert len(graph.compute_modes_near(count).values) == mode_count


def test_default_fit_on_star_needs_no_whole_eigenspace(monkeypatch):
    monkeypatch.setattr(mg.Graph, "modes", lambda *args, **options: pytest.fail("computed whole eigenspaces"))
    graph = build_tree(np.zeros(1300, int))
    y = np.sin(np.arange(20.0))
    post = mg.fit(graph.at(np.arange(20)), y, mg.Matern(1.0, 1.0, 1.0), "zero", extra_noise_sd=0.5)
    compute_prior = np.linalg.inv(2 * np.eye(graph.size) + graph.pencil.stiffness.toarray())
    compute_prior /= np.diag(compute_prior).mean()
    mean = compute_prior[:, :20] @ np.linalg.solve(compute_prior[:20, :20] + 0.25 * np.eye(20), y)
    np.testing.assert_allclose(post.predict().mean, mean, atol=2e-3)


@pytest.mark.parametrize("graph_type", [nx.DiGraph, nx.MultiDiGraph])
@pytest.mark.parametrize("options", [{}, {"weight": "w"}, {"length": "w"}])
def test_one_way_arcs_give_a_notice(graph_type, options):
    network = graph_type([(0, 1, {"w": 2}), (1, 0, {"w": 2})])
    with warnings.catch_warnings(action="error"):
        mg.Graph.from_networkx(network, **options)
    network.add_edge(1, 2, w=1)
    with pytest.warns(Notice, match="direction is lost"):
        mg.Graph.from_networkx(network, **options)


def test_opposite_arcs_of_unequal_weight_give_a_notice():
    with pytest.warns(Notice, match="direction is lost"):
        mg.Graph.from_networkx(nx.DiGraph([(0, 1, {"w": 2}), (1, 0, {"w": 5})]), weight="w")


@pytest.mark.parametrize("graph_type", [nx.Graph, nx.MultiGraph, nx.MultiDiGraph])
@pytest.mark.filterwarnings("ignore::meshgp.Notice")
def test_from_networkx_keeps_edge_order_and_orientation(graph_type):
    network = graph_type()
    network.add_weighted_edges_from([("c", "b", 1), ("b", "a", 2), ("c", "a", 4), ("c", "b", 3)], "m")
    graph = mg.Graph.from_networkx(network, length="m")
    actual = [(*ends, length) for ends, length in zip(graph.labels[graph.edges], graph.lengths, strict=True)]
    assert actual == list(network.edges(data="m"))


def test_open_path_has_the_stationary_covariance():
    path = mg.Graph.from_edges([0, 1], [1, 2], lengths=[1, 3], spacing=0.02)
    positions = np.array([0, 1, 4])
    expected = np.exp(-np.abs(positions[:, None] - positions)) / 2
    np.testing.assert_allclose(compute_exponential_covariance(path.everywhere(), 1), expected, rtol=0.02)
    assert path.measure.sum() == pytest.approx(4)


def test_reflecting_dead_end_has_twice_the_variance():
    path = mg.Graph.from_edges([0, 1], [1, 2], lengths=10, boundary="reflecting")
    variances = np.diag(compute_exponential_covariance(path.everywhere(), 1))
    np.testing.assert_allclose(variances, [1, 0.5, 1], rtol=1e-3)


def test_graph_without_dead_ends_has_no_collar():
    ring = {"sources": [0, 1, 2], "targets": [1, 2, 0], "lengths": 1}
    reflecting = mg.Graph.from_edges(**ring, boundary="reflecting")
    assert mg.Graph.from_edges(**ring).fingerprint == reflecting.fingerprint


@pytest.mark.parametrize("edge_count", [8, 40])
@pytest.mark.parametrize("is_two_way", [False, True])
def test_speed_interval_at_dead_ends_contains_the_speed(edge_count, is_two_way):
    rng = np.random.default_rng(1)
    lengths = rng.uniform(2, 6, edge_count)
    edges = np.column_stack([np.arange(edge_count), np.arange(edge_count) + 1])
    if is_two_way:
        edges = np.vstack([edges, edges[:, ::-1]])
    path = mg.Graph.from_edges(*edges.T, lengths=np.resize(lengths, len(edges)))
    times = np.cumulative_sum(lengths, include_initial=True) / 2
    post = mg.fit(path.everywhere(), rng.normal(times, 0.01), noise_sd=0.01)
    lower, upper = post.gradient(path.at([0, edge_count])).speed_quantiles([0.005, 0.995])
    assert np.all((lower > 1.8) & (lower < 2) & (upper > 2) & (upper < 2.2))


@pytest.mark.parametrize(("nu", "published"), [(0.5, 1221.225), (1.5, 1207.996)])
@pytest.mark.parametrize("boundary", ["open", "reflecting"])
def test_published_likelihoods_on_road_network(nu, published, boundary):
    roads = np.genfromtxt(require_shared_file("pems_metricgraph/road_edges.csv"), delimiter=",", names=True)
    data = np.genfromtxt(require_shared_file("pems_metricgraph/observations.csv"), delimiter=",", names=True)
    graph = mg.Graph.from_edges(
        roads["source"], roads["target"], lengths=roads["length_km"], boundary=boundary
    )
    sites = graph.along_edges(data["road_edge"], data["fraction"])
    post = mg.fit(sites, data["speed_mph"], mg.Matern(nu), method="ml")
    assert -post.log_likelihood == pytest.approx(published, abs=0.3)
