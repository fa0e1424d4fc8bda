"""Tables of runs."""

from pathlib import Path

import numpy as np
import pytest

import meshgp as mg

FIXED_FLAGS = "--kernel rbf --lengthscale 0.5,0.7 --variance 2 --extra-noise-sd 0.001"
NEW_POINTS = np.array([[0.25, 0.5], [0.75, 0.2]])


def test_defaults_predict_accurately(run_cli, runs):
    result = run_cli("krige runs.csv --predict new.csv")
    np.testing.assert_allclose(
        result.get_column("mean"), np.sin(3 * NEW_POINTS[:, 0]) + NEW_POINTS[:, 1] ** 2, atol=0.02
    )
    assert result.get_column("id", str).tolist() == ["007", "008"]
    assert ": a, b" in result.stderr


def test_derivatives_and_the_saved_model_match_the_library(run_cli, runs):
    expected = mg.fit(*runs, mg.RBF([0.5, 0.7], 2), extra_noise_sd=0.001).predict(NEW_POINTS)
    direct = run_cli(f"krige runs.csv --predict new.csv {FIXED_FLAGS} --derivatives --save model")
    for result in (direct, run_cli("predict model --at new.csv --derivatives")):
        np.testing.assert_allclose(result.get_column("sd"), expected.sd, atol=1e-8)
        np.testing.assert_allclose(result.get_column("dmean_db"), expected.derivatives.mean[:, 1], atol=1e-7)


@pytest.mark.parametrize(
    ("header", "new", "output"),
    [
        ("x,y,value", "x,y", "value"),
        ("x,y,zinc", "x,y", "zinc"),
        ("y,p,q", "q,p,y", "y"),
        ("x,t,y", "x,t", "y"),
    ],
)
def test_output_column_is_selected(run_cli, header, new, output):
    np.savetxt("runs.csv", np.random.default_rng(0).random((6, 3)), delimiter=",", header=header, comments="")
    Path("new.csv").write_text(f"{new}\n{','.join('1' * len(new.split(',')))}\n")
    assert run_cli(f"krige runs.csv --predict new.csv {FIXED_FLAGS} -o out.csv").stdout.split()[-1] == output


@pytest.mark.parametrize(
    ("header", "new", "cause"),
    [("x,y,zinc", "x,y,zinc", "--value"), ("a,b,value", "a,bb,c", "no column 'b'")],
)
def test_ambiguous_columns_are_refused(run_cli, header, new, cause):
    np.savetxt("runs.csv", np.random.default_rng(0).random((6, 3)), delimiter=",", header=header, comments="")
    Path("new.csv").write_text(f"{new}\n1,2,3\n")
    assert cause in run_cli("krige runs.csv --predict new.csv", 1).stderr


@pytest.mark.parametrize("command", ["krige", "validate", "suggest"])
@pytest.mark.parametrize("header", ["lon,lat,value", "Latitude,Longitude,value", "lat_deg,lng_deg,value"])
def test_longitude_and_latitude_are_refused_as_inputs(run_cli, command, header):
    np.savetxt("runs.csv", np.random.default_rng(0).random((6, 3)), delimiter=",", header=header, comments="")
    assert "longitude and latitude" in run_cli(f"{command} runs.csv", 1).stderr
