"""Cached modes, saved bases and saved domains."""

import pickle
import warnings
import weakref

import networkx as nx
import numpy as np
import pytest
from scipy.spatial import Delaunay
from shapes import build_cube_mesh, build_sphere_mesh, build_square_mesh

import meshgp as mg
from meshgp.domains import discretised, restore_domain
from meshgp.support.archive import read_archive, write_archive
from meshgp.support.errors import InputError, Notice

DOMAINS = {
    "unused": lambda: mg.Mesh(
        [*build_square_mesh(5)[0], [3, 3, 3]], build_square_mesh(5)[1], point_data={"a": np.arange(26)}
    ),
    "volume": lambda: mg.Mesh(*build_cube_mesh(4), "zero"),
    "grid": lambda: mg.Graph.from_networkx(nx.grid_2d_graph(3, 4), normalized=True),
    "matrix": lambda: mg.Graph(np.ones((6, 6))),
    "roads": lambda: mg.Graph.from_edges(["a", "b"], ["b", "c"], lengths=[1, 2], spacing=0.1),
    "cloud": lambda: mg.PointCloud(build_sphere_mesh(2)[0]),
}


@pytest.fixture(params=DOMAINS)
def domain(request):
    with warnings.catch_warnings(action="ignore", category=Notice):
        return DOMAINS[request.param]()


@pytest.fixture
def eigensolver_calls(monkeypatch):
    calls = []
    solve = discretised.compute_lowest_modes
    monkeypatch.setattr(
        discretised, "compute_lowest_modes", lambda *args: calls.append(args[1:3]) or solve(*args)
    )
    return calls


@pytest.mark.filterwarnings("error")
def test_restored_domain_loads_its_basis_and_solves_nothing(domain, eigensolver_calls, tmp_path):
    basis = domain.eigenbasis(5)
    basis.save(tmp_path / "basis")
    write_archive(tmp_path / "domain", "domain", domain.state())
    with read_archive(tmp_path / "domain") as (_, state):
        copy = restore_domain(state)
    assert copy.load_basis(tmp_path / "basis").vectors.shape == (domain.size, 5)
    np.testing.assert_array_equal(copy.eigenbasis(3).vectors, basis.vectors[:, :3])
    assert (list(copy.labels), copy.describe()) == (list(domain.labels), domain.describe())
    assert copy.point_data.keys() == domain.point_data.keys()
    assert len(eigensolver_calls) == 1


def test_domains_and_sites_pickle(domain):
    sites = pickle.loads(pickle.dumps(domain.everywhere()))
    assert (sites.matrix != domain.readout).nnz == 0
    assert len({domain, sites.domain, weakref.ref(domain)()}) == 2


def test_basis_of_another_domain_is_rejected(tmp_path):
    mg.Mesh(*build_square_mesh(5)).eigenbasis(4).save(tmp_path / "basis")
    for other in (
        mg.Mesh(*build_square_mesh(5), "reflecting"),
        mg.Mesh(2 * build_square_mesh(5)[0], build_square_mesh(5)[1]),
    ):
        with pytest.raises(InputError, match="another domain"):
            other.load_basis(tmp_path / "basis")


def test_cached_modes_serve_smaller_and_less_accurate_requests(eigensolver_calls):
    mesh = mg.Mesh(*build_sphere_mesh(3))
    for count, tol in (8, None), (3, 1e-2), (24, 1e-2), (8, None), (15, 1e-1):
        assert len(mesh.modes(count, tol).values) >= count
    assert eigensolver_calls == [(8, None), (24, 1e-2)]
    with pytest.raises(InputError, match="tol"):
        mesh.eigenbasis(3, tol=5)


def test_basis_has_requested_mode_count():
    mesh = mg.Mesh(*build_sphere_mesh(1))
    vectors = mesh.eigenbasis(6).vectors
    np.testing.assert_allclose(vectors.T * mesh.vertex_measure @ vectors, np.eye(6), atol=1e-10)
    assert mg.Graph(np.zeros((5, 5))).eigenbasis(2).vectors.shape == (5, 2)


def test_inputs_are_copied_and_read_only():
    vertices, cells = build_square_mesh(3)
    mesh = mg.Mesh(vertices, cells)
    vertices[:] = 0
    cells[:] = 0
    assert mesh.total_measure == pytest.approx(1)
    assert not mesh.vertices.flags.writeable
    assert not pickle.loads(pickle.dumps(mesh)).cells.flags.writeable


def test_saved_graph_stores_its_spacing():
    graph = mg.Graph.from_edges([0, 1], [1, 2], lengths=[1.0, 2.5])
    state = graph.state()
    matrix = graph.along(1, 2, 0.3).matrix
    assert state["spacing"] == pytest.approx(3.5 / 1000)
    copy = restore_domain(state)
    assert (copy.along(1, 2, 0.3).matrix != matrix).nnz == 0
    assert copy.fingerprint == graph.fingerprint
    assert (
        mg.Graph.from_edges([0, 1], [1, 2], lengths=[1.0, 2.5], spacing=0.1).fingerprint != graph.fingerprint
    )


@pytest.mark.parametrize("boundary", ["reflecting", "open", "zero"])
def test_approximate_basis_equals_its_loaded_copy(boundary, tmp_path):
    mesh = mg.Mesh(*build_square_mesh(70), boundary)
    basis = mesh.eigenbasis(64, tol=1e-2)
    basis.save(tmp_path / "basis")
    loaded = mesh.load_basis(tmp_path / "basis")
    np.testing.assert_array_equal(basis.vectors, loaded.vectors)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(basis)).vectors, loaded.vectors)
    assert not basis.vectors.flags.writeable
    assert np.shares_memory(basis.vectors, basis.modes.vectors) == (boundary != "zero")


@pytest.mark.parametrize(
    ("build_domain", "key"),
    [
        (DOMAINS["roads"], "boundary"),
        (
            lambda: mg.Mesh(build_cube_mesh(4)[0], Delaunay(build_cube_mesh(4)[0]).simplices),
            "correct_slivers",
        ),
    ],
)
def test_state_without_operator_key_restores_earlier_operator(build_domain, key, tmp_path):
    domain = build_domain()
    state = domain.state()
    del state[key]
    earlier = restore_domain(state)
    assert earlier.fingerprint == domain.definition_hash != domain.fingerprint
    assert restore_domain(earlier.state()).fingerprint == earlier.fingerprint
    earlier.check_own_sites(domain.everywhere())

    basis = earlier.eigenbasis(4)
    basis.save(tmp_path / "basis")
    with pytest.warns(Notice, match="will not use it"):
        loaded = domain.load_basis(tmp_path / "basis")
    np.testing.assert_array_equal(loaded.vectors, basis.vectors)
    assert not np.allclose(domain.eigenbasis(4).values, basis.values, rtol=1e-4)


def test_posterior_with_reflecting_dead_ends_accepts_sites_of_default_graph():
    inputs = {"sources": [0, 1], "targets": [1, 2], "lengths": [1, 2], "spacing": 0.25}
    reflecting = mg.Graph.from_edges(**inputs, boundary="reflecting")
    post = mg.fit(reflecting.everywhere(), [1.0, 3, 2], mg.Matern(1.5, 1, 1), extra_noise_sd=0.1)
    actual = post.predict(mg.Graph.from_edges(**inputs).along(1, 2, 0.4))
    np.testing.assert_allclose(actual.mean, post.predict(reflecting.along(1, 2, 0.4)).mean)
