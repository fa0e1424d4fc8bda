"""Dask collections on a local cluster, against the same rows read locally."""

import os

import numpy as np
import pytest

import meshgp as mg

distributed = pytest.importorskip("distributed")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
pytestmark = pytest.mark.usefixtures("small_blocks")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def fit_and_flatten(stream):
    post = mg.fit(stream, rank=30)
    return np.hstack(
        [post.log_likelihood, post.extra_noise_sd, *post.kernel.parameters().values(), post.beta]
    )


def convert_to_dask(columns):
    chunk_sizes = (7000, 13_000, 60_000, (11_000, 1))
    return {
        name: da.from_array(column, size)
        for (name, column), size in zip(columns.items(), chunk_sizes, strict=True)
    }


def test_arrays_need_no_cluster(mesh, columns):
    arrays = convert_to_dask(columns) | {"noise_sd": columns["noise_sd"]}
    np.testing.assert_array_equal(
        fit_and_flatten(mg.Stream(mesh, **arrays)), fit_and_flatten(mg.Stream(mesh, **columns))
    )
    subset = {name: column[::-100] for name, column in arrays.items()}
    assert len(mg.fit(mg.Stream(mesh, **subset), rank=30).observations) == 600


def test_series_of_a_shuffled_frame_stay_paired(mesh, columns):
    rows = {"vertex": columns["vertex"], "value": columns["vertex"] % 2 + columns["noise_sd"]}
    frame = dd.from_dict(rows | {"key": np.arange(60_000) % 50}, 8).shuffle("key")
    post = mg.fit(mg.Stream(mesh, vertex=frame.vertex, y=frame.value), kernel=mg.Matern(1.0))
    assert post.extra_noise_sd < 0.2


def test_arrays_of_a_shuffled_frame_are_rejected(mesh, columns):
    frame = dd.from_dict({"vertex": columns["vertex"], "value": columns["y"]}, 8).sort_values("value")
    with pytest.raises(mg.InputError, match="pass its series"):
        mg.Stream(mesh, vertex=frame.vertex.to_dask_array(True), y=frame.value.to_dask_array(True))


def test_worker_failure_does_not_change_result(mesh, columns, client, tmp_path):
    def exit_worker_once(block, block_id):
        if block_id == (3,) and not (tmp_path / "exited").exists():
            (tmp_path / "exited").touch()
            os._exit(1)
        return block

    arrays = convert_to_dask(columns)
    arrays["y"] = arrays["y"].map_blocks(exit_worker_once, meta=np.zeros(0))
    np.testing.assert_allclose(
        fit_and_flatten(mg.Stream(mesh, **arrays)), fit_and_flatten(mg.Stream(mesh, **columns)), 1e-9
    )
    assert (tmp_path / "exited").exists()


def test_a_filtered_frame_of_coordinates(mesh, columns, client):
    import pandas as pd

    x, y = np.random.default_rng(0).random((2, 60_000))
    frame = pd.DataFrame({"x": x, "y": y, "value": np.sin(5 * x) + columns["noise_sd"], "note": "text"})
    frame["row"] = frame.index
    dask_frame = dd.from_pandas(frame, npartitions=7)
    dask_frame = dask_frame[(dask_frame.row < 8000) | (dask_frame.row > 20_000)]
    local_frame = frame[(frame.row < 8000) | (frame.row > 20_000)]
    expected = fit_and_flatten(mg.Stream(mesh, local_frame))
    np.testing.assert_allclose(fit_and_flatten(mg.Stream(mesh, dask_frame)), expected, 1e-9)
    np.testing.assert_allclose(
        fit_and_flatten(mg.Stream(mesh, points=dask_frame[["x", "y"]], y=dask_frame.value)), expected, 1e-9
    )


def test_error_names_invalid_row_in_last_partition(mesh, columns, client):
    y = np.where(np.arange(60_000) == 59_990, np.nan, columns["y"])
    with pytest.raises(mg.InputError, match="y is NaN or infinite in row 59990"):
        fit_and_flatten(mg.Stream(mesh, **convert_to_dask(columns | {"y": y})))
