"""Invalid input, interruptions and closed pipes."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import meshgp as mg

FIT_COMMAND = "fit sheet.vtu points.csv --nu 1.5 --lengthscale 2 --variance 3 --extra-noise-sd 0.02"


def read_directory():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        (f"{FIT_COMMAND} -o sheet.vtu", 1, "one of the inputs"),
        (f"{FIT_COMMAND} --save ./points.csv", 1, "one of the inputs"),
        (f"{FIT_COMMAND} -o a.npz --save a.npz", 1, "two outputs"),
        (f"{FIT_COMMAND} -o none/a.vtu", 1, "does not exist"),
        (f"{FIT_COMMAND} -o a.stl", 1, ".vtu"),
        (f"{FIT_COMMAND} --report a.pdf", 1, ".html"),
        (f"{FIT_COMMAND} -o a.vtu --covariates depth", 1, "'height'"),
        (f"{FIT_COMMAND} --drop-far", 1, "--drop-far needs --max-distance"),
        (f"{FIT_COMMAND} --value max_distance", 1, "no column 'max_distance'"),
        (f"{FIT_COMMAND} --kernel rbf", 2, "--nu does not apply"),
        (f"{FIT_COMMAND} --rank 0", 2, "above 0"),
        (f"{FIT_COMMAND} --lenghtscale 1", 2, "did you mean --lengthscale"),
        (f"{FIT_COMMAND} --speed --on-cells -o a.csv", 2, ".vtu"),
        ("fit sheet.vtu max_distance.csv", 1, "cannot read max_distance.csv"),
        ("fit points.csv sheet.vtu", 2, "mesh or graph first"),
        (f"{FIT_COMMAND} --vertex a --edge b", 1, "--vertex or --edge"),
        ("predict sheet.vtu", 1, "not saved by meshgp"),
        ("validate sheet.vtu", 2, "its observations"),
    ],
)
def test_invalid_input_gives_one_line_before_the_fit(run_cli, mesh, monkeypatch, command, status, cause):
    monkeypatch.setattr(mg, "fit", None)
    initial_files = read_directory()
    (message,) = run_cli(command, status).stderr.splitlines()
    assert cause in message
    assert read_directory() == initial_files


@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt(), 130), (OSError(28, "Disk full"), 1)])
def test_no_output_changes_unless_all_are_written(run_cli, mesh, monkeypatch, error, status):
    def write_partial_model(post, path):
        path.write_text("partial")
        raise error

    monkeypatch.setattr(mg.Posterior, "save", write_partial_model)
    Path("map.vtu").write_text("previous")
    initial_files = read_directory()
    assert len(run_cli(f"{FIT_COMMAND} -o map.vtu --save model", status).stderr.splitlines()) == 1
    assert read_directory() == initial_files


def test_closed_pipe_is_silent(run_cli, runs):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    command = [sys.executable, "-m", "meshgp", "info", "runs.csv", "-q"]
    process = subprocess.run(command, stdout=write_descriptor, stderr=subprocess.PIPE)
    os.close(write_descriptor)
    assert (process.returncode, process.stderr) == (141, b"")


@pytest.mark.parametrize("arguments", ["--help", "--version", "fit --help"])
def test_help_imports_no_numpy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "meshgp", *arguments.split()]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "meshgp" in process.stdout
    assert "numpy" not in process.stderr


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGXCPU"])
@pytest.mark.parametrize("system_call", ["mkdir", "replace", "rmdir"])
def test_signal_leaves_all_outputs_or_none(run_cli, mesh, monkeypatch, name, system_call):
    """The signal follows every such call, so it also recurs during the clean-up."""
    number = signal.Signals[name]
    run_cli(f"{FIT_COMMAND} --save model")
    initial_names = set(os.listdir())
    original_call = getattr(os, system_call)

    def call_and_signal(*args, **kwargs):
        original_call(*args, **kwargs)
        signal.raise_signal(number)

    def fail_on_signal(*_):
        pytest.fail(f"{name} was not handled")

    previous_handler = signal.signal(number, fail_on_signal)
    try:
        with monkeypatch.context() as patch:
            patch.setattr(os, system_call, call_and_signal)
            run_cli("predict model -o map.csv --report map.html", 128 + number)
        assert signal.getsignal(number) is fail_on_signal
    finally:
        signal.signal(number, previous_handler)
    assert set(os.listdir()) - initial_names in (set(), {"map.csv", "map.html"})


def test_signal_between_two_replacements_replaces_both(run_cli, mesh, monkeypatch):
    original_replace = os.replace

    def replace_and_signal(source, target):
        original_replace(source, target)
        if Path(target).parent == Path.cwd():
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(os, "replace", replace_and_signal)
    run_cli(f"{FIT_COMMAND} -o map.csv --save model", 143)
    assert sorted(os.listdir()) == ["map.csv", "model", "points.csv", "sheet.vtu"]


def test_sighup_stays_ignored_under_nohup(run_cli, mesh, monkeypatch):
    def signal_and_save(post, path):
        signal.raise_signal(signal.SIGHUP)
        path.write_text("complete")

    monkeypatch.setattr(mg.Posterior, "save", signal_and_save)
    previous_handler = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        run_cli(f"{FIT_COMMAND} --save model")
    finally:
        signal.signal(signal.SIGHUP, previous_handler)
    assert Path("model").read_text() == "complete"


def test_every_command_handles_every_kind_of_file(run_cli, mesh):
    """Each gives a result or one line of error. `run_cli` fails on an unexpected exception."""
    rng = np.random.default_rng(0)
    points = rng.random((8, 2))
    settings = {"kernel": mg.Matern(1.5, 1, 1), "extra_noise_sd": 0.01}
    outliers = 50 * np.eye(8, 2)
    mg.fit(points, points + outliers, **settings).save("two_fields.meshgp")
    mg.fit(mesh.at(range(8)), points + outliers, **settings).save("two_maps.meshgp")
    mg.fit(points, points[:, 0], covariates=rng.random(8), **settings).save("covariates.meshgp")
    mg.emulate(points, points @ mesh.vertices[:, :2].T, mesh, modes=1, warp=False).save("emulator.meshgp")
    mg.emulate(points, points[:, :, None] * [1, 2], modes=1, warp=False).save("vectors.meshgp")
    mesh.eigenbasis(3).save("basis.meshgp")
    np.savez("arrays.npz", values=points)
    Path("empty.csv").touch()
    Path("binary.meshgp").write_bytes(rng.bytes(100))
    Path("directory.csv").mkdir()
    paths = [*sorted(set(os.listdir()) - {"points.csv"}), "missing.csv"]
    Path("new.csv").write_text("x,y\n0.5,0.5\n")
    commands = [
        "info {}",
        "fit {} points.csv --rank 3 --nu 1 --lengthscale 1 --variance 1",
        "fit sheet.vtu {}",
        "krige {}",
        "emulate {}",
        "emulate {} directory.csv",
        "predict {}",
        "predict {} --at new.csv -o out.csv",
        "predict {} --at new.csv --derivatives",
        "predict {} --speed -o out.vtu",
        "predict {} --report out.html",
        "predict emulator.meshgp --at {} -o out.csv",
        "validate {} --folds 2 -o out.csv",
        "suggest {}",
        "suggest {} --criterion ei",
        "suggest two_maps.meshgp --candidates {}",
    ]
    for command in commands:
        for path in paths:
            result = run_cli(command.format(path), expected_status=None)
            assert result.status == 0 or "error: " in result.stderr.splitlines()[-1]
