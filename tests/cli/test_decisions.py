"""`validate` and `suggest`."""

from pathlib import Path

import numpy as np

import meshgp as mg

DATA_ARGUMENTS = "sheet.vtu points.csv --nu 1.5 --lengthscale 2 --variance 3 --extra-noise-sd 0.02"


def test_validation_table_matches_the_library(run_cli, mesh):
    with open("points.csv", "a") as file:
        file.write("\n0.5,0.5,9,0.01\n")
    assert "line 43: 9," in run_cli(f"validate {DATA_ARGUMENTS} -o rows.csv").stdout
    table = mg.io.read_table("rows.csv")
    assert table.numbers("line")[table.numbers("suspect") == 1].tolist() == [43]
    run_cli(f"fit {DATA_ARGUMENTS} --save model")
    np.testing.assert_allclose(table.numbers("mean"), mg.load("model").leave_one_out().mean, atol=1e-8)
    assert "4-fold" in run_cli("validate model --folds 4").stdout
    assert "--nu cannot change a saved model" in run_cli("validate model --nu 2", 2).stderr


def test_suggestions_on_a_mesh(run_cli, mesh):
    run_cli(f"fit {DATA_ARGUMENTS} --save model")
    expected = mg.design.suggest(mg.load("model"), 3)
    assert run_cli("suggest model -n 3").get_column("vertex").tolist() == expected.vertices.tolist()
    Path("candidates.csv").write_text("vertex\n3\n70\n")
    assert set(
        run_cli(f"suggest {DATA_ARGUMENTS} -n 2 --candidates candidates.csv").get_column("vertex")
    ) == {3, 70}


def test_expected_improvement_respects_bounds(run_cli, runs):
    result = run_cli("suggest runs.csv --value drag --kernel rbf --criterion ei --maximize --bounds b=0:1.2")
    np.testing.assert_allclose(
        [result.get_column("a"), result.get_column("b")], [[np.pi / 6], [1.2]], atol=0.1
    )
