import csv

import numpy as np
import pytest
from shared_data import require_shared_file

import meshgp as mg


def read_columns(name):
    with open(require_shared_file(name)) as file:
        rows = list(csv.DictReader(file))
    return {key: np.array([float(row[key]) for row in rows]) for key in rows[0]}


@pytest.mark.parametrize(("nu", "published"), [(1, 1221.383), (2, 1208.703)])
def test_published_road_likelihoods(nu, published):
    edges = read_columns("pems_metricgraph/edges.csv")
    observed = read_columns("pems_metricgraph/observations.csv")
    weights = np.zeros((int(edges["source"].max()) + 1,) * 2)
    for a, b, length in zip(
        edges["source"].astype(int), edges["target"].astype(int), edges["length_km"], strict=True
    ):
        weights[a, b] = weights[b, a] = 1 / length
    post = mg.fit(mg.Graph(weights).at(observed["node"]), observed["speed_mph"], mg.Matern(nu), method="ml")
    assert -post.log_likelihood == pytest.approx(published, abs=0.01)


@pytest.mark.parametrize(("nu", "published"), [(0.5, 1221.225), (1.5, 1207.996)])
def test_published_likelihoods_along_unsplit_roads(nu, published):
    roads = read_columns("pems_metricgraph/road_edges.csv")
    observed = read_columns("pems_metricgraph/observations.csv")
    graph = mg.Graph.from_edges(
        roads["source"].astype(int), roads["target"].astype(int), lengths=roads["length_km"]
    )
    post = mg.fit(
        graph.along_edges(observed["road_edge"], observed["fraction"]),
        observed["speed_mph"],
        mg.Matern(nu),
        method="ml",
    )
    assert -post.log_likelihood == pytest.approx(published, abs=0.3)


@pytest.fixture(scope="module")
def atrium():
    return mg.read_mesh(require_shared_file("la_fibernet/LA_model.vtk"))


@pytest.mark.parametrize(
    ("field", "row_count", "max_rmse"),
    [
        ("activation_times", 250, 1.48),
        ("activation_times", 1000, 0.82),
        ("activation_times_scar", 250, 2.68),
        ("activation_times_scar", 1000, 1.08),
    ],
)
def test_atrium(atrium, field, row_count, max_rmse):
    truth = atrium.point_data[field]
    scores = []
    for rng in map(np.random.default_rng, range(3)):
        rows = rng.choice(atrium.size, row_count, replace=False)
        prediction = mg.fit(atrium.at(rows), truth[rows] + rng.normal(0, 1, row_count), noise_sd=1).predict()
        lower, upper = prediction.interval()
        rmse = np.sqrt(np.mean((prediction.mean - truth) ** 2))
        scores.append([rmse, np.mean((lower < truth) & (truth < upper))])
    error, coverage = np.mean(scores, axis=0)
    assert error < max_rmse
    assert 0.92 < coverage < 0.97


def test_rank_256_is_accurate_with_collar(atrium):
    truth = atrium.point_data["activation_times"]
    rng = np.random.default_rng(0)
    rows = rng.choice(atrium.size, 1000, replace=False)
    post = mg.fit(atrium.at(rows), truth[rows] + rng.normal(0, 1, 1000), noise_sd=1, rank=256)
    assert np.sqrt(np.mean((post.predict().mean - truth) ** 2)) < 0.97


@pytest.mark.parametrize(
    ("field", "row_count", "kernel", "max_rmse"),
    [
        ("thick", 1500, None, 0.208),
        ("thick", 9000, None, 0.095),
        ("sulc", 1500, mg.Matern() + mg.Ambient(mg.Matern(1.5)), 0.074),
    ],
)
def test_cortex(field, row_count, kernel, max_rmse):
    pytest.importorskip("nibabel")
    mesh = mg.read_mesh(require_shared_file("fsaverage5/pial_left.gii.gz"))
    (truth,) = mg.io.read_fields(require_shared_file(f"fsaverage5/{field}_left.gii.gz")).values()
    observed, held_out = np.split(
        np.random.default_rng(0).permutation(mesh.size)[: row_count + 2000], [row_count]
    )
    prediction = mg.fit(mesh.at(observed), truth[observed], kernel).predict(mesh.at(held_out))
    errors = prediction.mean - truth[held_out]
    assert np.sqrt(np.mean(errors**2)) < max_rmse
    assert 0.92 < np.mean(np.abs(errors) < 1.96 * prediction.observed_sd) < 0.97


@pytest.mark.filterwarnings("ignore::meshgp.support.errors.Notice")
@pytest.mark.parametrize(
    "name",
    [
        "beetle.obj",
        "truck.obj",
        "teapot.obj",
        "stanford-bunny.obj",
        "fertility.off",
        "lion.off",
        "bunny.mesh",
    ],
)
def test_defective_meshes_fit_and_predict(name):
    mesh = mg.read_mesh(require_shared_file(f"meshes/{name}"))
    rng = np.random.default_rng(0)
    used = np.flatnonzero(mesh.used)
    scaled_vertices = mesh.vertices / np.ptp(mesh.vertices[used], axis=0).max()
    truth = np.sin(4 * scaled_vertices[:, 0]) + np.cos(3 * scaled_vertices[:, 1] + 2 * scaled_vertices[:, 2])
    rows = rng.choice(used, 250, replace=False)
    prediction = mg.fit(mesh.at(rows), truth[rows] + 0.02 * rng.normal(size=250), noise_sd=0.02).predict()
    errors = np.abs(prediction.mean - truth)[used]
    assert np.median(errors) < 0.1 * truth[used].std()
    assert np.mean(errors < 1.96 * prediction.sd[used]) > 0.85


def test_search_leaves_a_white_field_that_suits_only_its_first_subset():
    graph = mg.read_graph(require_shared_file("pems/edges.csv"), length="length_m")
    data = mg.io.read_observations(require_shared_file("pems/observations.csv"), graph, value="speed_mph")
    folds = np.random.default_rng(0).permutation(len(data.y)) % 5
    for fold in range(5):
        training = data.sites[folds != fold], data.y[folds != fold]
        expected = mg.fit(*training, mg.Matern(1.5, 4000.0, 200.0), extra_noise_sd=10.5).log_likelihood
        assert mg.fit(*training, mg.Matern(1.5)).log_likelihood > expected - 1
