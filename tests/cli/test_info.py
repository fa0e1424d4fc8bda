from pathlib import Path

import numpy as np


def test_simulation_arrays_are_listed_with_the_mesh(run_cli, mesh):
    runs = {"params": np.ones((7, 2)), "u": np.zeros((7, mesh.size))}
    np.savez("runs.npz", vertices=mesh.vertices, faces=mesh.cells, **runs)
    text = run_cli("info runs.npz").stdout
    assert all(part in text for part in ("triangle mesh", "7 x 2 values", "7 x 81 values"))


def test_graph_with_ambiguous_edge_values_is_described(run_cli):
    Path("g.edgelist").write_text("0 1 5\n1 2 7\n")
    result = run_cli("info g.edgelist")
    assert "5 to 7" in result.stdout
    assert "--length length" in result.stderr
