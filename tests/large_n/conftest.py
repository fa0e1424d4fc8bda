import numpy as np
import pytest
from shapes import build_square_mesh

import meshgp as mg
from meshgp.fitting.streams import chunks


@pytest.fixture(scope="session")
def mesh():
    return mg.Mesh(*build_square_mesh(12), boundary="reflecting")


@pytest.fixture(scope="session")
def columns(mesh):
    """60,000 rows, sorted by vertex, with a covariate far from zero and a category that comes last."""
    rng = np.random.default_rng(0)
    row_count = 60_000
    vertex = np.sort(rng.integers(mesh.size, size=row_count))
    noise_sd = rng.uniform(0.02, 0.6, row_count)
    covariates = np.column_stack([1e6 + rng.normal(size=row_count), np.arange(row_count) >= row_count - 5])
    field = np.sin(7 * mesh.vertices[:, 0]) * np.cos(5 * mesh.vertices[:, 1])
    y = field[vertex] + covariates @ [0.5, 2] + np.hypot(noise_sd, 0.2) * rng.normal(size=row_count)
    return {"vertex": vertex, "y": y, "noise_sd": noise_sd, "covariates": covariates}


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(chunks, "BLOCK_ROWS", 9000)
