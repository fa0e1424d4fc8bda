"""pandas objects are aligned by label, not by position."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from shapes import build_square_mesh

import meshgp as mg

TABLE = pd.DataFrame(
    np.random.default_rng(0).uniform([1, 10, 0, 0], [2, 20, 1, 1], (30, 4)), columns=[*"abcd"]
)
BOUNDS = TABLE[["a", "b"]].agg(["min", "max"])


def test_covariates_and_fields_are_matched_by_name_after_loading(tmp_path):
    y = pd.DataFrame({"u": 5 * TABLE.c + np.sin(TABLE.a), "v": TABLE.b / 10 - 3 * TABLE.d})
    mg.fit(TABLE[["a", "b"]], y, covariates=TABLE[["c", "d"]], noise_sd=0.01).save(tmp_path / "model")
    post = mg.load(tmp_path / "model")
    reordered = TABLE[[*"dcba"]]
    post = post.update(reordered[:2], y[["v", "u"]][:2], covariates=reordered[:2])
    assert_allclose(post.predict(reordered, covariates=reordered).mean, y, atol=0.03)
    with pytest.raises(mg.InputError, match=r"covariates lacks the columns \['d'\]"):
        post.predict(TABLE, covariates=TABLE[["c", "a"]])


def test_covariates_at_vertices_are_matched_by_name():
    mesh = mg.Mesh(*build_square_mesh(6))
    columns = pd.DataFrame({"x": mesh.vertices[:, 0], "y": mesh.vertices[:, 1]})
    post = mg.fit(mesh.everywhere(), 3 * columns.x, noise_sd=0.001, covariates=columns)
    reordered = columns[["y", "x"]]
    assert_allclose(post.gradient(covariates=reordered).mean[:, 0], 3, atol=0.01)
    assert post.average({"left": columns.x < 0.5}, covariates=reordered).mean == pytest.approx(
        np.average(3 * columns.x, weights=mesh.vertex_measure * (columns.x < 0.5)), abs=0.01
    )


@pytest.mark.parametrize(
    "bounds", [BOUNDS, BOUNDS[["b", "a"]], BOUNDS[["b", "a"]].T, BOUNDS[["b", "a"]].to_dict("list")]
)
def test_bounds_are_matched_by_name(bounds):
    post = mg.fit(TABLE[["a", "b"]], TABLE.a * TABLE.b, mg.Matern(2.5, [1, 10], 100), noise_sd=0.1)
    assert_allclose(
        mg.design.suggest(post, 2, bounds=bounds), mg.design.suggest(post, 2, bounds=BOUNDS.T.values)
    )


def test_emulator_uses_column_names_and_node_labels():
    graph = mg.Graph.from_edges(range(1, 9), range(2, 10))
    emulator = mg.emulate(TABLE[["a", "b"]], np.outer(TABLE.a, np.arange(1, 10)), graph)
    mean = emulator.average([3, 4]).predict(pd.Series({"b": 15.0, "a": 1.5})).mean
    assert mean == pytest.approx(1.5 * 3.5, rel=1e-3)


@pytest.mark.parametrize("name", ["sd", "SD", "noise_sd"])
def test_stream_detects_noise_column(name):
    table = pd.DataFrame({"vertex": np.arange(30), "value": TABLE.c, name: 0.3})
    assert mg.fit(mg.Stream(mg.Mesh(*build_square_mesh(6)), table)).typical_noise_sd == pytest.approx(0.3)


def test_stream_prefers_sd_column_like_file_readers():
    table = pd.DataFrame({"vertex": np.arange(30), "value": TABLE.c, "noise_sd": 9.0, "sd": 0.3})
    assert mg.fit(mg.Stream(mg.Mesh(*build_square_mesh(6)), table)).typical_noise_sd == pytest.approx(0.3)


def test_adjacency_frame_provides_node_labels():
    graph = mg.Graph(nx.to_pandas_adjacency(nx.path_graph([3, 1, 2, 0]))[[0, 1, 2, 3]])
    assert sorted(map(sorted, graph.labels[graph.edges].tolist())) == [[0, 2], [1, 2], [1, 3]]


def test_node_tables_are_aligned_by_index():
    nodes = pd.DataFrame({"x": [0, 1, 3, 6], "y": 0}, index=[*"abcd"])
    graph = mg.Graph.from_edges([*"cba"], [*"dcb"], coordinates=nodes, point_data={"x": nodes.x})
    expected = nodes.x[graph.labels].tolist()
    assert graph.coordinates[:, 0].tolist() == graph.point_data["x"].tolist() == expected
