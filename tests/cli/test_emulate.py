"""`emulate`, and the other commands on a saved emulator."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import meshgp as mg

RATES = np.random.default_rng(0).permutation(np.linspace(1, 2, 12))
EMULATE_COMMAND = "emulate params.csv results --no-warp --modes 2"


def simulate_field(mesh, rate):
    return rate * mesh.vertices[:, 0] + rate**2 * mesh.vertices[:, 1]


@pytest.fixture
def results(mesh):
    Path("results").mkdir()
    for run, rate in enumerate(RATES, 1):
        mg.write_fields(f"results/run{run}.vtu", mesh, {"u": simulate_field(mesh, rate)})
    mg.io.write_table("params.csv", {"rate": RATES})
    Path("new.csv").write_text("rate\n1.25\n1.5\n")
    return mesh


def test_directory_of_results_gives_a_series_and_a_model(run_cli, results):
    run_cli(f"{EMULATE_COMMAND} --predict new.csv -o out.pvd --save model --sobol sobol.vtu")
    files = [element.get("file") for element in ElementTree.parse("out.pvd").iter("DataSet")]
    np.testing.assert_allclose(mg.io.read_fields(files[1])["mean"], simulate_field(results, 1.5), atol=0.01)
    assert np.median(mg.io.read_fields("sobol.vtu")["first_rate"]) == pytest.approx(1, abs=0.02)
    run_cli("predict model --at new.csv -o both.vtu")
    np.testing.assert_allclose(mg.io.read_fields("both.vtu")["mean_2"], mg.io.read_fields(files[1])["mean"])
    assert 1.1 <= run_cli("suggest model --bounds rate=1.1:1.2").get_column("rate")[0] <= 1.2
    assert "12 runs" in run_cli("validate model --folds 2").stdout


def test_labels_pair_rows_with_files_and_failed_runs_are_named(run_cli, results):
    mg.io.write_table("params.csv", {"run": np.arange(12, 0, -1), "rate": RATES[::-1]})
    mg.write_fields("results/run3.vtu", results, {"u": np.full(results.size, np.nan)})
    Path("results/run5.vtu").write_text("<VTKFile")
    Path("results/run7.vtu").unlink()
    notes = run_cli(f"{EMULATE_COMMAND} --predict new.csv -o out.npz --save model").stderr
    assert "line 7 (run 7), line 9 (run5.vtu), line 11 (run3.vtu)" in notes
    np.testing.assert_allclose(np.load("out.npz")["mean"][0], simulate_field(results, 1.25), atol=0.01)
    summary = run_cli("validate model --folds 3 -o scores.csv").stdout
    scores = mg.io.read_table("scores.csv")
    assert scores.numbers("line").tolist() == [2, 3, 4, 5, 6, 8, 10, 12, 13]
    assert f"line {scores.numbers('line')[scores.numbers('error').argmax()]:.0f}," in summary


def test_npz_holds_all_runs(run_cli, results):
    fields = [simulate_field(results, rate) for rate in RATES]
    np.savez("runs.npz", params=RATES, vertices=results.vertices, faces=results.cells, u=fields, v=fields)
    assert "choose one with --field" in run_cli("emulate runs.npz", 1).stderr
    run_cli("emulate runs.npz --field v --no-warp --predict new.csv -o out.vtu")
    np.testing.assert_allclose(
        mg.io.read_fields("out.vtu")["mean_1"], simulate_field(results, 1.25), atol=0.01
    )


def test_inconsistent_files_are_refused(run_cli, results):
    assert (
        "one of the inputs" in run_cli(f"{EMULATE_COMMAND} --predict new.csv -o results/run2.vtu", 1).stderr
    )
    scaled_mesh = mg.Mesh(results.vertices * 1.01, results.cells)
    mg.write_fields("results/run10.vtu", scaled_mesh, {"u": simulate_field(scaled_mesh, 1)})
    assert "run10.vtu: it has another mesh" in run_cli(EMULATE_COMMAND, 1).stderr
    mg.io.write_table("params.csv", {"run": np.arange(12), "rate": RATES})
    assert "line 2, column 'run'" in run_cli(EMULATE_COMMAND, 1).stderr
