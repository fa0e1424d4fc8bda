"""Files of earlier releases, files that need code, and files that cannot be used."""

import json
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

import meshgp as mg
from meshgp.support import archive

pytestmark = pytest.mark.filterwarnings("error::meshgp.Notice")
FIXTURES = sorted(Path(__file__).parent.glob("version*/*.meshgp"))
X = np.random.default_rng(0).random((15, 2))
Y = np.sin(3 * X).sum(axis=1)


def fit_model():
    return mg.fit(X, Y, mg.RBF(0.5, 1.0), extra_noise_sd=0.1)


def evaluate_sine(x):
    return jnp.sin(x)


def evaluate_cauchy(u, v, alpha):
    return (1 + jnp.sum((u - v) ** 2)) ** -alpha


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_files_of_every_release_open(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    prediction = mg.load(path).predict(expected["where"])
    np.testing.assert_allclose(
        [prediction.mean, prediction.sd], [expected["mean"], expected["sd"]], atol=1e-8
    )


def test_custom_functions_are_required_and_verified(tmp_path):
    post = mg.fit(
        X, Y, mg.CustomKernel(evaluate_cauchy, 0.5, 1.0, alpha=2.0), evaluate_sine, extra_noise_sd=0
    )
    path = tmp_path / "model"
    post.save(path)
    loaded = mg.load(path, trend=evaluate_sine, kernel_function=evaluate_cauchy)
    np.testing.assert_allclose(loaded.predict(X / 2).mean, post.predict(X / 2).mean, atol=1e-10)
    for trend, function, message in [
        (None, evaluate_cauchy, "trend=evaluate_sine"),
        (evaluate_sine, None, "kernel_function=evaluate_cauchy"),
        (jnp.cos, evaluate_cauchy, "log likelihood"),
        (lambda x: x[:, 0], evaluate_cauchy, "2 trend terms"),
        (evaluate_sine, lambda u, v, alpha: evaluate_cauchy(u, v, 1.01 * alpha), "log likelihood"),
        (evaluate_sine, lambda u, v: u @ v, "kernel_function fails"),
    ]:
        with pytest.raises(mg.InputError, match=message):
            mg.load(path, trend=trend, kernel_function=function)


@pytest.mark.parametrize("name", ["trend", "kernel_function"])
def test_unused_function_argument_is_rejected(name, tmp_path):
    fit_model().save(tmp_path / "model")
    with pytest.raises(mg.InputError, match="leave it out"):
        mg.load(tmp_path / "model", **{name: evaluate_sine})


def test_truncated_files_are_rejected(tmp_path):
    path = tmp_path / "model"
    fit_model().save(path)
    content = path.read_bytes()
    for size in (0, 3, 100, len(content) // 2, len(content) - 1):
        path.write_bytes(content[:size])
        with pytest.raises(mg.InputError, match="damaged"):
            mg.load(path)


def test_corrupted_byte_is_rejected_or_has_no_effect(tmp_path):
    post = fit_model()
    path = tmp_path / "model"
    post.save(path)
    content = path.read_bytes()
    for index in range(0, len(content), 13):
        path.write_bytes(content[:index] + bytes([content[index] ^ 0x21]) + content[index + 1 :])
        try:
            loaded = mg.load(path)
        except mg.InputError:
            continue
        assert loaded.log_likelihood == post.log_likelihood


def test_newer_versions_and_other_file_types_are_rejected(tmp_path, monkeypatch):
    mg.Graph(np.ones((3, 3))).eigenbasis(2).save(tmp_path / "basis")
    with monkeypatch.context() as patch:
        patch.setattr(archive, "FORMAT_VERSION", archive.FORMAT_VERSION + 1)
        fit_model().save(tmp_path / "newer")
    for name, message in {"basis": "load_basis", "newer": "upgrade meshgp", "absent": "cannot read"}.items():
        with pytest.raises(mg.InputError, match=message):
            mg.load(tmp_path / name)


def test_likelihood_mismatch_gives_notice(tmp_path):
    archive.write_archive(tmp_path / "model", "posterior", fit_model().state() | {"log_likelihood": 1.0})
    with pytest.warns(mg.Notice, match="another release"):
        mg.load(tmp_path / "model")
