"""Write the files that every later release must open, with what they predicted: python make_fixtures.py

Once a format has been released, its files stay as they are. A new format version gets a new directory.
"""

import json
from pathlib import Path
from unittest.mock import patch

import numpy as np

import meshgp as mg
from meshgp.support.archive import FORMAT_VERSION


def fit_on_mesh(rng, rank=12):
    x, y = (axis.ravel() for axis in np.mgrid[0:1:7j, 0:1:7j])
    squares = np.arange(49).reshape(7, 7)[:-1, :-1].reshape(-1, 1) + np.array([0, 7, 8, 1])
    mesh = mg.Mesh(np.column_stack([x, y, x * y]), squares, point_data={"height": x * y})
    points = mesh.vertices[rng.integers(49, size=40)] + rng.normal(0, 0.02, (40, 3))
    post = mg.fit(mesh.locate(points), np.sin(4 * points[:, 0]), mg.Matern(1.5), "linear", 0.05, rank=rank)
    return post, None


def fit_with_tail(rng):
    """Force the large-mesh representation (few modes plus a tail) on a small mesh, for a small file."""
    with patch.multiple("meshgp.priors.expansion", MAX_FULL_SPECTRUM_SIZES=(0, 0), MODE_COUNTS=(10, 10)):
        post, where = fit_on_mesh(rng, rank=None)
    assert post.components[0].conditional.prior.expansion.tail
    return post, where


def fit_on_graph(rng):
    names = ["Åby", "b", ("c", 1), 4, "<e>"]
    graph = mg.Graph.from_edges(
        names, names[1:] + names[:1], lengths=[1, 2, 1.5, 1, 3], labels=names, spacing=0.5
    )
    sites = graph.along_edges(rng.integers(5, size=12), rng.random(12))
    return mg.fit(sites, rng.normal(size=12), mg.Matern(0.5, 2.0, 1.0), extra_noise_sd=0.3), None


def fit_on_arrays(rng):
    X = rng.uniform(1, 9, (20, 2))
    post = mg.fit(X, np.log(X[:, 0]) * np.sin(X[:, 1]), mg.Matern(2.5) + mg.White(0.01), warp=True)
    return post, rng.uniform(1, 9, (5, 2)).tolist()


def fit_functionals(rng):
    """Differences and an average, with two fields in different units."""
    graph = mg.Graph(np.eye(12, k=1) + np.eye(12, k=-1))
    rows = (graph.at(np.arange(11)) - graph.at(np.arange(1, 12))).join(graph.average_regions([np.arange(6)]))
    return mg.fit(rows, rng.normal(size=(12, 2)) * [1, 100]), None


def fit_emulator(rng):
    graph = mg.Graph(np.eye(6, k=1) + np.eye(6, k=-1))
    params = rng.uniform(0.2, 3, (12, 2))
    fields = np.tanh(np.arange(6) - 2 * params[:, :1]) / params[:, 1:]
    return mg.emulate(params, fields, graph, modes=3), rng.uniform(0.5, 2.5, (3, 2)).tolist()


if __name__ == "__main__":
    output_directory = Path(__file__).parent / f"version{FORMAT_VERSION}"
    output_directory.mkdir(exist_ok=True)
    for name, build in {
        "mesh": fit_on_mesh,
        "tail": fit_with_tail,
        "graph": fit_on_graph,
        "arrays": fit_on_arrays,
        "functionals": fit_functionals,
        "emulator": fit_emulator,
    }.items():
        post, where = build(np.random.default_rng(0))
        post.save(output_directory / f"{name}.meshgp")
        prediction = post.predict(where)
        expected = {"where": where, "mean": prediction.mean.tolist(), "sd": prediction.sd.tolist()}
        (output_directory / f"{name}.json").write_text(json.dumps(expected) + "\n")
