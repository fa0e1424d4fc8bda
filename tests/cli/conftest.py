import csv
import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from shapes import build_square_mesh

import meshgp as mg
from meshgp.cli import main


class CommandResult(NamedTuple):
    status: int
    stdout: str
    stderr: str

    def get_column(self, name, convert=float):
        return np.array([convert(row[name]) for row in csv.DictReader(io.StringIO(self.stdout))])


@pytest.fixture
def run_cli(tmp_path, monkeypatch, capsys):
    """Return a function that runs a command in a temporary directory, and checks its exit status."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MESHGP_TRACEBACK", "")

    def run_command(command, expected_status=0):
        try:
            status = main(command.split())
        except SystemExit as error:
            status = error.code
        result = CommandResult(status, *capsys.readouterr())
        assert "fault in meshgp" not in result.stderr, command
        assert expected_status in (status, None), result.stderr
        return result

    return run_command


@pytest.fixture
def mesh(run_cli):
    """Write sheet.vtu with the array height, and points.csv with a plane wave of speed 0.5 at 40 vertices."""
    mesh = mg.Mesh(*build_square_mesh(9))
    mg.write_fields("sheet.vtu", mesh, {"height": np.sin(7 * mesh.vertices[:, 1])})
    rng = np.random.default_rng(0)
    x, y = mesh.vertices[rng.permutation(mesh.size)[:40], :2].T
    columns = {"x": x, "y": y, "value": rng.normal(2 * x, 0.01), "sd": np.full(40, 0.01)}
    mg.io.write_table("points.csv", columns)
    return mg.read_mesh("sheet.vtu")


@pytest.fixture
def runs(run_cli):
    """Write runs.csv and new.csv, with the inputs a and b."""
    points = np.random.default_rng(1).random((20, 2))
    y = np.sin(3 * points[:, 0]) + points[:, 1] ** 2
    mg.io.write_table("runs.csv", {"run": np.arange(20), "a": points[:, 0], "b": points[:, 1], "drag": y})
    Path("new.csv").write_text("id,b,a\n007,0.5,0.25\n008,0.2,0.75\n")
    return points, y
