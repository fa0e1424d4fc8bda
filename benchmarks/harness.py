"""Timing, peak memory and data for the benchmark scripts."""

import os
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

DATA_DIRECTORY = Path(os.environ.get("MESHGP_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
_SETTLE_SECONDS = 0.15  # lets the previous run's BLAS threads stop spinning


def best_time(job: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    """Return the minimum time of `repeats` runs in seconds, and the last result."""
    times = []
    for _ in range(repeats):
        time.sleep(_SETTLE_SECONDS)
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return min(times), result


def get_peak_gb() -> float:
    """Return this process's peak resident memory."""
    units_per_gb = 1e9 if sys.platform == "darwin" else 1e9 / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / units_per_gb


def report(job: str, seconds: float, peer: str = "", peer_seconds: float = 0.0, note: str = "") -> None:
    """Print one row: `seconds`, `peer_seconds` and the speedup."""
    comparison = f"{peer} {peer_seconds:.3g} s | {peer_seconds / seconds:.3g}x" if peer else "|"
    print(f"| {job} | {seconds:.3g} s | {comparison} | {note} |", flush=True)


def load_surface(name: str, subdivisions: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return the vertices and triangles of 'atrium', 'fine atrium', 'cortex' or 'igea'."""
    if name == "cortex":
        import nibabel

        vertices, faces = nibabel.load(DATA_DIRECTORY / "fsaverage5/pial_left.gii.gz").agg_data()
    elif name == "fine atrium":
        vertices = np.loadtxt(DATA_DIRECTORY / "opencarp/la_endo_1.pts", skiprows=1)
        faces = np.loadtxt(
            DATA_DIRECTORY / "opencarp/la_endo_1.elem", skiprows=1, usecols=(1, 2, 3), dtype=int
        )
    else:
        arrays = np.load(
            DATA_DIRECTORY / {"atrium": "la_fibernet/LA_model.npz", "igea": "meshes/igea.npz"}[name]
        )
        vertices = arrays["vertices"]
        faces = arrays["faces"]
    vertices = vertices.astype(float)
    for _ in range(subdivisions):
        from trimesh.remesh import subdivide

        vertices, faces = subdivide(vertices, faces)
    return vertices, faces


def time_eigsh_baseline(
    vertices: np.ndarray, faces: np.ndarray, modes: int = 256
) -> tuple[float, np.ndarray]:
    """Return the time and eigenvalues of the shift-invert call that quLATi and GeometricKernels make."""
    from scipy.sparse import diags_array
    from scipy.sparse.linalg import eigsh

    import meshgp as mg

    pencil = mg.Mesh(vertices, faces, boundary="reflecting").pencil
    stiffness = pencil.stiffness.tocsc()
    mass = diags_array(pencil.mass).tocsc()
    seconds, (values, _) = best_time(lambda: eigsh(stiffness, modes, mass, sigma=-1e-8), repeats=1)
    return seconds, np.sort(values)
