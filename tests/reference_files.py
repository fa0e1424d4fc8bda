"""Runs of DiceKriging, dolka, basisgp and quLATi; see reference/README.md."""

import json
import math
import re
from pathlib import Path

import numpy as np
import pytest

import meshgp as mg

REFERENCE_DIRECTORY = Path(__file__).parent / "reference"


def parametrize_references(pattern):
    paths = sorted(REFERENCE_DIRECTORY.glob(f"{pattern}.json"))
    assert paths
    return pytest.mark.parametrize(
        "case", [json.loads(path.read_text()) for path in paths], ids=[path.stem for path in paths]
    )


def assert_close(actual, expected, tolerance):
    """`tolerance` is relative to the largest entry of `expected`."""
    expected = np.array(expected, dtype=float)
    assert np.shape(actual) == expected.shape
    assert np.max(np.abs(actual - expected)) <= tolerance * np.max(np.abs(expected))


def build_dice_kernel(model, estimate=False):
    scales = {} if estimate else {"lengthscale": model["range"], "variance": model["sd2"]}
    if model["covtype"] == "gauss":
        kernel = mg.RBF(**scales)
    elif model["covtype"] == "powexp":
        kernel = mg.PowerExponential(model["shape"], **scales)
    else:
        nu = {"exp": 0.5, "matern3_2": 1.5, "matern5_2": 2.5}[model["covtype"]]
        kernel = mg.Matern(nu, product=True, **scales)
    if not model["nugget"]:
        return kernel
    return kernel + mg.White(None if estimate else model["nugget"])


def build_dice_trend(model):
    """Return the name of the matching built-in trend, or else a basis function."""
    factors = [
        [int(i) - 1 for i in re.findall(r"x(\d)", name)] * (1 + ("^2" in name))
        for name in model["trend_columns"]
    ]
    axes = range(len(model["X"][0]))
    linear = [[], *([i] for i in axes)]
    quadratic = linear + [[i, i] for i in axes] + [[i, j] for i in axes for j in axes if i < j]
    for name, columns in {"constant": [[]], "linear": linear, "quadratic": quadratic}.items():
        if factors == columns:
            return name
    import jax.numpy as jnp

    return lambda X: jnp.stack(
        [math.prod((X[:, i] for i in term), start=jnp.ones(len(X))) for term in factors], 1
    )


def fit_dice_model(model, estimate=False, **options):
    noise = None if model["noise_var"] is None else np.sqrt(model["noise_var"])
    kernel = build_dice_kernel(model, estimate)
    trend = build_dice_trend(model)
    return mg.fit(model["X"], model["y"], kernel, trend, noise, extra_noise_sd=0, method="ml", **options)
