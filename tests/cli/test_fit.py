"""`fit`, `predict` and `info` on meshes and graphs."""

from pathlib import Path

import numpy as np
import pytest
from shared_data import require_shared_file

import meshgp as mg

FIXED_FLAGS = "--nu 1.5 --lengthscale 2 --variance 3 --extra-noise-sd 0.02"
FIT_COMMAND = f"fit sheet.vtu points.csv {FIXED_FLAGS}"


def fit_with_library(mesh, kernel=None, **options):
    data = mg.io.read_observations("points.csv", mesh)
    kernel = kernel or mg.Matern(1.5, 2, 3)
    return mg.fit(data.sites, data.y, kernel, noise_sd=data.noise_sd, extra_noise_sd=0.02, **options)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--rank 20 --trend linear", {"rank": 20, "trend": "linear"}),
        (
            "--ambient rbf --ambient-lengthscale 0.3 --ambient-variance 2",
            {"kernel": mg.Matern(1.5, 2, 3) + mg.Ambient(mg.RBF(0.3, 2))},
        ),
    ],
)
def test_map_matches_the_library(run_cli, mesh, flags, options):
    assert "40 observations" in run_cli(f"{FIT_COMMAND} -o map.vtu --level 0.8 {flags}").stdout
    written = mg.io.read_fields("map.vtu")
    expected = fit_with_library(mesh, **options).predict()
    actual = [written[name] for name in ("mean", "sd", "lower", "upper")]
    np.testing.assert_allclose(actual, [expected.mean, expected.sd, *expected.interval(0.8)], atol=1e-8)


@pytest.mark.parametrize("on_cells", [False, True])
def test_speed_of_plane_wave_is_recovered(run_cli, mesh, on_cells):
    run_cli(
        f"{FIT_COMMAND} --trend linear -o map.vtu --speed --gradient --slower-than 50"
        + " --on-cells" * on_cells
    )
    written = mg.read_mesh("map.vtu")
    arrays = written.cell_data if on_cells else written.point_data
    assert np.median(arrays["speed"]) == pytest.approx(0.5, rel=0.1)
    assert (arrays["speed_lower"] < arrays["speed_upper"]).all()
    np.testing.assert_allclose(arrays["gradient"].mean(axis=0), [2, 0, 0], atol=0.1)
    assert arrays["probability_slower"].min() > 0.99


def test_saved_model_keeps_its_covariates(run_cli, mesh):
    run_cli(f"{FIT_COMMAND} --covariates height --save model")
    trend = np.column_stack([np.ones(mesh.size), mesh.point_data["height"]])
    expected = fit_with_library(mesh, trend=trend).predict().mean
    np.testing.assert_allclose(run_cli("predict model").get_column("mean"), expected, atol=1e-8)
    Path("at.csv").write_text("vertex,sd\n5,1\n2,1\n")
    result = run_cli("predict model --at at.csv")
    np.testing.assert_allclose(result.get_column("mean"), expected[[5, 2]], atol=1e-8)
    assert result.get_column("given_sd").tolist() == [1, 1]
    assert "constant + height" in run_cli("info model").stdout


def test_gradient_includes_that_of_the_covariates(run_cli, mesh):
    run_cli(f"{FIT_COMMAND} --covariates height --gradient --on-cells -o map.npz --save model")
    expected = mg.load("model").gradient(covariates=mesh.point_data["height"]).mean
    np.testing.assert_allclose(np.load("map.npz")["gradient"], expected, atol=1e-8)


def test_covariates_from_another_file(run_cli, mesh):
    np.savez("more.npz", depth=mesh.point_data["height"])
    run_cli(f"{FIT_COMMAND} --covariates height -o own.npz")
    run_cli(f"{FIT_COMMAND} --covariates depth --point-data more.npz --save model")
    np.testing.assert_allclose(
        run_cli("predict model").get_column("mean"), np.load("own.npz")["mean"], atol=1e-8
    )


def test_streamed_table_gives_the_same_map(run_cli, mesh, monkeypatch):
    expected = fit_with_library(mesh, rank=20).predict().mean
    monkeypatch.setattr("meshgp.cli.models.BLOCK_ROWS", 8)
    monkeypatch.setattr("meshgp.fitting.streams.chunks.BLOCK_ROWS", 8)
    run_cli(f"{FIT_COMMAND} --rank 20 -o map.npz")
    np.testing.assert_allclose(np.load("map.npz")["mean"], expected, atol=1e-6)
    with open("points.csv", "a") as file:
        file.write("0.5,0.5,oops,1\n")
    assert "line 42, column 'value'" in run_cli(f"{FIT_COMMAND} --rank 20 -o map.npz", 1).stderr


def test_far_rows_are_named_and_can_be_skipped(run_cli, mesh):
    expected = fit_with_library(mesh).predict().mean
    with open("points.csv", "a") as file:
        file.write("0.5,0.5,,1\n90,90,1,1\n")
    message = run_cli(f"{FIT_COMMAND} -o map.npz", 1).stderr
    assert "line 43" in message
    assert "--max-distance" in message
    assert "--drop-far" in message
    notes = run_cli(f"{FIT_COMMAND} -o map.npz --max-distance 0.1 --drop-far").stderr
    assert "note: points.csv: skipped 1 row further than 0.1" in notes
    assert "skipped 1 row with no value, the first on line 42" in notes
    np.testing.assert_allclose(np.load("map.npz")["mean"], expected, atol=1e-8)


def test_graph_keeps_its_labels(run_cli):
    Path("edges.csv").write_text("source,target,km\n007,b,1\nb,c,1\nc,d,1\nd,e,1\n")
    Path("nodes.csv").write_text("node,flow\n007,1\ne,3\n")
    assert "--length km" in run_cli("fit edges.csv nodes.csv", 1).stderr
    run_cli(f"fit edges.csv nodes.csv --length km --value flow {FIXED_FLAGS} -o map.csv")
    table = mg.io.read_table("map.csv")
    assert dict(zip(table.text("node"), table.numbers("mean"), strict=True))["c"] == pytest.approx(2)
    assert "007" in table.text("node")
    assert "edges       4" in run_cli("info edges.csv --length km").stdout


def test_plot_and_report_are_written(run_cli, mesh):
    pytest.importorskip("matplotlib")
    run_cli(f"{FIT_COMMAND} --covariates height --plot map.png --report map.html")
    assert Path("map.png").read_bytes().startswith(b"\x89PNG")
    assert "constant + height" in Path("map.html").read_text()


def test_info_describes_meshes_tables_and_arrays(run_cli, mesh):
    assert "height" in run_cli("info sheet.vtu").stdout
    assert "rows        40" in run_cli("info points.csv").stdout
    np.savez("only.npz", thickness=[1, np.nan, 4])
    assert "1 to 4, 1 missing" in run_cli("info only.npz").stdout


def test_atrium_is_recovered_from_1000_noisy_vertices(run_cli):
    path = require_shared_file("la_fibernet/LA_model.vtk")
    rng = np.random.default_rng(0)
    expected = mg.io.read_fields(path)["activation_times"].ravel()
    indices = rng.permutation(len(expected))[:1000]
    mg.io.write_table("points.csv", {"vertex": indices, "value": rng.normal(expected[indices], 1)})
    Path("atrium.vtk").write_bytes(path.read_bytes())
    run_cli("fit atrium.vtk points.csv -o map.vtu")
    assert np.sqrt(np.mean((mg.io.read_fields("map.vtu")["mean"] - expected) ** 2)) <= 0.97


def test_node_labels_that_resemble_missing_values_are_written_unchanged(run_cli):
    Path("edges.csv").write_text("source,target\nNA,1\n1,nan\nnan,2.0\n2.0,null\n")
    Path("values.csv").write_text("node,value\nNA,1\nnull,3\n")
    Path("at.csv").write_text("node\nNA\n1\nnan\n2.0\n")
    result = run_cli(f"fit edges.csv values.csv {FIXED_FLAGS} --at at.csv --save model")
    assert result.get_column("node", str).tolist() == ["NA", "1", "nan", "2.0"]
    assert set(run_cli("predict model").get_column("node", str)) == {"NA", "1", "nan", "2.0", "null"}


def test_graph_without_coordinates_is_plotted(run_cli):
    Path("edges.csv").write_text("source,target\na,b\nb,c\n")
    Path("values.csv").write_text("node,value\na,1\nc,3\n")
    run_cli(f"fit edges.csv values.csv {FIXED_FLAGS} --plot map.png")
    assert Path("map.png").read_bytes().startswith(b"\x89PNG")


def test_boundary_applies_to_a_graph_with_lengths(run_cli):
    Path("edges.csv").write_text("source,target,length\na,b,1\nb,c,1\n")
    Path("values.csv").write_text("node,value\na,1\nb,3\n")
    command = f"fit edges.csv values.csv {FIXED_FLAGS} --boundary reflecting"
    run_cli(f"{command} --save model")
    graph = mg.Graph.from_edges(["a", "b"], ["b", "c"], lengths=[1, 1], boundary="reflecting")
    expected = mg.fit(graph.at(["a", "b"]), [1, 3], mg.Matern(1.5, 2, 3), extra_noise_sd=0.02).predict()
    np.testing.assert_allclose(mg.load("model").predict().sd, expected.sd, atol=1e-8)
    assert "graph with weights" in run_cli(f"{command} --weight none", 2).stderr
