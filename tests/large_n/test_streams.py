"""Streams, against the same rows in memory."""

import numpy as np
import pandas as pd
import pytest
from shapes import build_square_mesh

import meshgp as mg

pytestmark = pytest.mark.usefixtures("small_blocks")
MODEL = {"rank": 30, "trend": "linear"}


def iterate_chunks(mesh, columns, size):
    for start in range(0, len(columns["y"]), size):
        vertex, *rest = (column[start : start + size] for column in columns.values())
        yield mesh.at(vertex), *rest


def fit_in_memory(mesh, columns, **model):
    sites, y, noise_sd, covariates = next(iterate_chunks(mesh, columns, 10**9))
    return mg.fit(sites, y, noise_sd=noise_sd, covariates=covariates, **model)


def flatten_results(post):
    prediction = post.predict(covariates=np.ones((post.domain.size, post.model.mean.covariate_count)) * 1e6)
    return np.hstack(
        [
            post.log_likelihood,
            post.extra_noise_sd,
            *map(np.ravel, (post.beta, prediction.mean, prediction.sd)),
        ]
    )


def get_fitted_parameters(post):
    return {"kernel": post.kernel, "extra_noise_sd": post.extra_noise_sd}


def test_a_stream_gives_the_fit_in_memory(mesh, columns):
    post = mg.fit(iterate_chunks(mesh, columns, 7000), **MODEL)
    np.testing.assert_allclose(
        flatten_results(post),
        flatten_results(fit_in_memory(mesh, columns, **MODEL, **get_fitted_parameters(post))),
        1e-7,
    )
    assert post.log_likelihood == pytest.approx(
        fit_in_memory(mesh, columns, **MODEL).log_likelihood, abs=2e-3
    )
    assert "60,000 observations" in repr(post)
    with pytest.raises(mg.InputError, match="fitted on a stream"):
        post.leave_one_out()


def test_result_is_independent_of_chunk_type_and_size(mesh, columns, tmp_path):
    for name, column in columns.items():
        np.save(tmp_path / name, column)
    mapped = {name: np.load(tmp_path / f"{name}.npy", mmap_mode="r") for name in columns}
    names = {"vertex": columns["vertex"], "value": columns["y"], "sd": columns["noise_sd"]}
    frame = pd.DataFrame(names | dict(zip("ab", columns["covariates"].T, strict=True)), columns["vertex"])
    frame.to_csv(tmp_path / "rows.csv", index=False)
    frame.to_parquet(tmp_path / "rows.parquet", index=False)
    expected = flatten_results(mg.fit(iterate_chunks(mesh, columns, 10**9), **MODEL))
    for stream in (
        [(mesh.at([]), []), *iterate_chunks(mesh, columns, 311)],
        mg.Stream(mesh, **mapped),
        mg.Stream(mesh, frame, covariates=["a", "b"]),
        mg.io.iter_observations(tmp_path / "rows.csv", mesh, 25_000, covariates=["a", "b"]),
        mg.io.iter_observations(tmp_path / "rows.parquet", mesh, 9000, covariates=["a", "b"]),
    ):
        np.testing.assert_array_equal(flatten_results(mg.fit(stream, **MODEL)), expected)


def test_a_short_stream_is_the_fit_in_memory(mesh, columns):
    subset = {name: column[::-100] for name, column in columns.items()}
    post = mg.fit(iterate_chunks(mesh, subset, 77), **MODEL)
    expected = fit_in_memory(mesh, subset, **MODEL)
    np.testing.assert_array_equal(post.leave_one_out().mean, expected.leave_one_out().mean)
    inputs = np.linspace(0, 1, 20)
    assert mg.fit([(inputs[:9], inputs[:9] ** 2), (inputs[9:], inputs[9:] ** 2)]).solver.name == "dense"


def test_many_fields_inside_cells_can_be_updated_and_saved(mesh, tmp_path):
    rng = np.random.default_rng(0)
    points = rng.random((20_000, 2))
    y = 1e6 + np.sin(points @ rng.normal(0, 3, (2, 40))) + 0.1 * rng.normal(size=(20_000, 40))
    post = mg.fit(mg.Stream(mesh, points=points[9:], y=y[9:], noise_sd=0.05), **MODEL)
    post = post.update(mesh.locate(points[:9]), y[:9], 0.05)
    expected = mg.fit(mesh.locate(points), y, noise_sd=0.05, **MODEL, **get_fitted_parameters(post))
    np.testing.assert_allclose(flatten_results(post), flatten_results(expected), rtol=1e-8, atol=1e-8)
    for saved in (post, post.field(3)):
        saved.save(tmp_path / "model")
        np.testing.assert_allclose(
            flatten_results(mg.load(tmp_path / "model")), flatten_results(saved), rtol=1e-9, atol=1e-9
        )


def test_a_saved_stream_needs_the_same_trend_function(mesh, columns, tmp_path):
    mg.fit(iterate_chunks(mesh, columns, 7000), trend=lambda x: x[:, :2], rank=30).save(tmp_path / "model")
    mg.load(tmp_path / "model", trend=lambda x: x[:, :2])
    with pytest.raises(mg.InputError, match="same function"):
        mg.load(tmp_path / "model", trend=lambda x: x[:, :2] ** 2)


@pytest.mark.parametrize(("trend", "slope"), [("constant", 0), ("linear", 2)])
def test_values_in_the_span_of_the_trend_are_reproduced(mesh, columns, trend, slope):
    sites = mesh.at(columns["vertex"])
    post = mg.fit([(sites, 3 + slope * sites.positions[:, 0])], trend=trend, rank=30)
    np.testing.assert_allclose(post.predict().mean, 3 + slope * mesh.vertices[:, 0], rtol=1e-9)


def test_stream_supports_untruncated_prior():
    mesh = mg.Mesh(*build_square_mesh(36), boundary="reflecting")
    rng = np.random.default_rng(0)
    vertex = rng.integers(mesh.size, size=20_000)
    y = rng.normal(0, 0.2, mesh.size)[vertex] + np.sin(9 * mesh.vertices[vertex, 0]) + rng.normal(size=20_000)
    post = mg.fit(mg.Stream(mesh, vertex=vertex, y=y), kernel=mg.Matern(nu=1.0))
    assert post.streamed
    expected = mg.fit(mesh.at(vertex), y, **get_fitted_parameters(post), solver=post.solver.name)
    np.testing.assert_allclose(flatten_results(post), flatten_results(expected), rtol=1e-7)


@pytest.mark.parametrize(
    ("name", "value"), [("y", np.nan), ("noise_sd", -1), ("vertex", 9999), ("covariates", np.inf)]
)
def test_error_names_invalid_row_in_last_chunk(mesh, columns, name, value):
    invalid_columns = columns | {name: columns[name].copy()}
    invalid_columns[name][59_990] = value
    for stream in (iterate_chunks(mesh, invalid_columns, 7000), mg.Stream(mesh, **invalid_columns)):
        with pytest.raises(mg.InputError, match="row 59990"):
            mg.fit(stream, **MODEL)


def test_error_names_line_of_invalid_row_in_file(mesh, tmp_path):
    (tmp_path / "rows.csv").write_text("vertex,value\n" + "1,0.5\n" * 20_000 + "9999,0.5\n")
    with pytest.raises(mg.InputError, match=r"rows\.csv.*line 20002"):
        mg.fit(mg.io.iter_observations(tmp_path / "rows.csv", mesh, 3000), **MODEL)


@pytest.mark.parametrize(
    "model",
    [
        {"kernel": mg.Ambient(mg.RBF())},
        {"kernel": mg.Matern() + mg.White()},
        {"solver": "dense"},
        {"device": "cpu"},
    ],
)
def test_model_that_needs_rows_is_rejected_before_reading_stream(mesh, columns, model):
    stream = iterate_chunks(mesh, columns, 7000)
    with pytest.raises(mg.TooLargeError, match="must hold every row"):
        mg.fit(stream, **model)
    assert next(stream)


def test_stream_that_fails_accuracy_check_is_rejected(mesh, columns, monkeypatch):
    monkeypatch.setattr("meshgp.fitting.summaries.TOLERANCE", -1)
    with pytest.raises(mg.InputError, match="rounding"):
        mg.fit(iterate_chunks(mesh, columns, 7000), **MODEL)


def test_invalid_stream_errors_name_the_cause(mesh, columns):
    sites = mesh.at(columns["vertex"])
    y = columns["y"]
    frame = pd.DataFrame({"vertex": [0], "value": [1]})
    for message, call in {
        "no rows": lambda: mg.fit(iter([])),
        "y is missing.*Sites": lambda: mg.fit(sites),
        "iter_observations": lambda: mg.fit("rows.csv"),
        r"Stream\(domain, frame\)": lambda: mg.fit(frame),
        "gave a float": lambda: mg.fit([1.0, 2.0]),
        "go in the chunks": lambda: mg.fit([(sites, y)], noise_sd=0.1),
        "row 60000: it has.*1 covariates": lambda: mg.fit([(sites, y), (sites, y, 0.1, y)]),
        "row 60000: the sites lie on another": lambda: mg.fit(
            [(sites, y), (mg.Mesh(*build_square_mesh(3)).at(0), 1.0)]
        ),
        "coordinates": lambda: mg.fit([(sites.positions, y)]),
        "collinear": lambda: mg.fit([(sites, y, 0.1, 3 * sites.positions[:, 0] + 1)], **MODEL),
        "zero noise": lambda: mg.fit([(sites, y)], extra_noise_sd=0),
        "y has 5": lambda: mg.fit(mg.Stream(mesh, vertex=columns["vertex"], y=y[:5])),
        "either vertex or points": lambda: mg.Stream(mesh, y=y),
        "y must name columns": lambda: mg.Stream(mesh, frame, y="height"),
    }.items():
        with pytest.raises(mg.InputError, match=message):
            call()


def test_modes_that_differ_mostly_in_the_collar_keep_precision(monkeypatch):
    monkeypatch.setattr("meshgp.fitting.streams.chunks.BLOCK_ROWS", 200)
    mesh = mg.Mesh(*build_square_mesh(20))
    sites = mesh.everywhere()
    y = np.sin(30 * mesh.vertices[:, 0])
    model = {"kernel": mg.Matern(3.0, 1.0, 1e12), "extra_noise_sd": 0.1, "rank": 150}
    streamed = mg.fit([(sites, y)], **model)
    expected = mg.fit(sites, y, **model)
    assert streamed.log_likelihood == pytest.approx(expected.log_likelihood, abs=1e-2)
    np.testing.assert_allclose(streamed.predict().mean, expected.predict().mean, atol=1e-5)
