"""Messages show keywords as flags, and rows as the lines of the user's file."""

import time
from pathlib import Path

import numpy as np
import pytest

import meshgp as mg
from meshgp.cli.messages import format_message
from meshgp.support.errors import notify
from meshgp.support.progress import report_stage

FIXED_FLAGS = "--nu 1.5 --lengthscale 2 --variance 3 --extra-noise-sd 0.02"


def write_table_with_gaps(path, mesh):
    """Write a comment, a blank line, a row without a value and an outlier. Return the line of each value."""
    values = mesh.vertices[:30, 0].copy()
    values[20] = 77
    lines = ["# survey", "x,y,value"]
    lines += [f"{x},{y},{value}" for (x, y), value in zip(mesh.vertices[:30, :2], values, strict=True)]
    lines.insert(6, "")
    lines.insert(15, "0.5,0.5,")
    Path(path).write_text("\n".join(lines) + "\n")
    return [3, 4, 5, 6, *range(8, 16), *range(17, 35)]


@pytest.mark.parametrize(
    ("remedy", "expected"),
    [
        ("set {max_distance}", "set --max-distance"),
        ("set {max_distance=}", "set --max-distance"),
        ("set {max_distance=7} and {drop_far=True}", "set --max-distance 7 and --drop-far"),
        ("set {solver='low-rank'}", "set --solver low-rank"),
        ("set {weld=False}", "set --no-weld"),
        ("in Python, set {trend=f}", "in Python, set trend=f"),
    ],
)
def test_marked_keywords_become_flags(remedy, expected):
    flags = {
        name: "--" + name.replace("_", "-") for name in ("max_distance", "drop_far", "solver", "no_weld")
    }
    error = mg.InputError("is 'max_distance=1, {solver}, row 3'", argument="solver", remedy=remedy)
    assert format_message(error, flags) == f"--solver is 'max_distance=1, {{solver}}, row 3'; {expected}"


@pytest.mark.parametrize(("command", "files"), [("fit", "sheet.vtu gaps.csv"), ("krige", "gaps.csv")])
def test_suspect_is_named_by_its_line_in_every_output(run_cli, mesh, command, files):
    lines = write_table_with_gaps("gaps.csv", mesh)
    assert Path("gaps.csv").read_text().splitlines()[lines[20] - 1].endswith(",77.0")
    run_cli(f"{command} {files} {FIXED_FLAGS} --save model --report direct.html")
    run_cli("predict model --report loaded.html")
    texts = [Path("direct.html").read_text(), Path("loaded.html").read_text()]
    for source in ("model", f"{files} {FIXED_FLAGS}"):
        texts.append(run_cli(f"validate {source} -o rows.csv").stdout)
        assert mg.io.read_table("rows.csv").numbers("line").tolist() == lines
    for text in texts:
        assert f"line {lines[20]}: 77," in text
        assert "row 20" not in text


def test_rows_of_a_streamed_table_are_shown_as_lines(run_cli, mesh, monkeypatch):
    def consume_and_fail(chunks, **_):
        row_count = sum(len(chunk[1]) for chunk in chunks)
        notify("unusual values in {rows}", rows=np.array([3, 4, 12]))
        raise mg.InputError("invalid value in {rows}", rows=[row_count - 1])

    write_table_with_gaps("gaps.csv", mesh)
    monkeypatch.setattr("meshgp.cli.models.BLOCK_ROWS", 7)
    monkeypatch.setattr(mg, "fit", consume_and_fail)
    messages = run_cli("fit sheet.vtu gaps.csv", 1).stderr
    assert "note: unusual values in lines 6, 8, 17 of gaps.csv" in messages
    assert "error: invalid value in line 34 of gaps.csv" in messages


def test_notice_of_repeated_rows_names_the_line(run_cli, mesh):
    Path("repeats.csv").write_text("# survey\nvertex,value\n0,1\n9,2\n\n0,1\n40,0\n")
    notes = run_cli("fit sheet.vtu repeats.csv --nu 1.5 --lengthscale 1 --variance 1").stderr
    assert "line 6 of repeats.csv" in notes


def test_logged_progress_has_a_line_for_each_doubling_of_time(monkeypatch, capsys):
    with mg.show_progress(bars=False), report_stage("Reading", 1000, "row") as advance:
        times = iter(time.monotonic() + 0.25 + np.arange(1000))
        monkeypatch.setattr(time, "monotonic", lambda: next(times))
        for _ in range(1000):
            advance(1)
        monkeypatch.undo()
    assert len(capsys.readouterr().err.splitlines()) == 8
