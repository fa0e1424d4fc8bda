"""Time `Mesh.eigenbasis`, from arrays to vectors, beside SciPy's eigsh, GeometricKernels and LaPy.

    python benchmarks/eigenbasis.py [CASE ...]

`peers` needs the packages geometric_kernels (with numpy below 2.4) and lapy. `million` and `network` have
no peer, and run in processes of their own to measure memory.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
from harness import best_time, get_peak_gb, load_surface, report
from scipy.sparse import diags_array
from scipy.sparse.linalg import eigsh

import meshgp as mg

APPROXIMATE_TOL = 1e-2
LENGTHSCALES = (0.05, 0.1, 0.2)  # as fractions of the bounding box's diagonal


def compute_basis(vertices, faces, modes, tol=None):
    basis = mg.Mesh(vertices, faces, boundary="reflecting").eigenbasis(modes, tol=tol)
    return basis.values, basis.vectors


def time_eigsh(vertices, faces, modes):
    pencil = mg.Mesh(vertices, faces, boundary="reflecting").pencil
    stiffness = pencil.stiffness.tocsc()
    mass = diags_array(pencil.mass).tocsc()
    seconds, (values, vectors) = best_time(lambda: eigsh(stiffness, modes, mass, sigma=-1e-8), repeats=1)
    order = np.argsort(values)
    return seconds, (values[order], vectors[:, order])


def compute_kernel_errors(actual, expected, lengthscales):
    """Relative Frobenius errors of the Matern 3/2 kernel matrix, which is never formed."""
    actual_gram = (actual[1].T @ actual[1]) ** 2
    cross_gram = (actual[1].T @ expected[1]) ** 2
    expected_gram = (expected[1].T @ expected[1]) ** 2
    for lengthscale in lengthscales:
        s, t = ((3 / lengthscale**2 + values) ** -2.5 for values, _ in (actual, expected))
        yield np.sqrt(abs((s @ actual_gram @ s - 2 * s @ cross_gram @ t) / (t @ expected_gram @ t) + 1))


def compare_with_eigsh(name, subdivisions, modes=256, tols=(None, APPROXIMATE_TOL)):
    vertices, faces = load_surface(name, subdivisions)
    peer_seconds, expected = time_eigsh(vertices, faces, modes)
    lengthscales = np.linalg.norm(np.ptp(vertices, axis=0)) * np.array(LENGTHSCALES)
    for tol in tols:
        seconds, actual = best_time(partial(compute_basis, vertices, faces, modes, tol), repeats=2)
        note = f"eigenvalues {np.abs(actual[0][1:] / expected[0][1:] - 1).max():.1e}"
        if tol:
            note += "; kernel " + ", ".join(
                f"{e:.1e}" for e in compute_kernel_errors(actual, expected, lengthscales)
            )
        report(
            f"{name}, {len(vertices):,} vertices, {modes} modes, tol={tol}",
            seconds,
            "eigsh",
            peer_seconds,
            note,
        )


def compare_with_packages():
    import lapy
    from geometric_kernels.spaces import Mesh

    for subdivisions in (0, 1):
        vertices, faces = load_surface("cortex", subdivisions)
        seconds, _ = best_time(partial(compute_basis, vertices, faces, 256))
        peers = {
            "GeometricKernels": lambda v, f: Mesh(v, f).get_eigensystem(256),
            "LaPy": lambda v, f: lapy.Solver(lapy.TriaMesh(v, f), lump=True).eigs(k=256),
        }
        for peer, job in peers.items():
            peer_seconds, _ = best_time(partial(job, vertices, faces), repeats=1)
            report(f"cortex, {len(vertices):,} vertices, 256 modes", seconds, peer, peer_seconds)


def build_asymmetric_torus(size):
    """Return a torus with no symmetry, on about `size` vertices."""
    minor_count = round(np.sqrt(size / 2.5))
    index = np.arange(size // minor_count * minor_count).reshape(-1, minor_count)
    u, v = (2 * np.pi * steps / (steps.max() + 1) for steps in divmod(index.ravel(), minor_count))
    tube = 0.4 + 0.05 * np.sin(3 * u + v) + 0.04 * np.cos(2 * u - 2 * v + 1)
    ring = 1 + tube * np.cos(v)
    a, b, c, d = (np.roll(index, shift, (0, 1)).ravel() for shift in ((0, 0), (1, 0), (1, 1), (0, 1)))
    return np.c_[ring * np.cos(u), ring * np.sin(u), tube * np.sin(v)], np.r_[np.c_[a, b, c], np.c_[a, c, d]]


def time_torus(size):
    warm_up()
    seconds, _ = best_time(
        partial(compute_basis, *build_asymmetric_torus(size), 256, APPROXIMATE_TOL), repeats=1
    )
    return seconds, get_peak_gb()


def time_network(size):
    import networkx

    adjacency = networkx.to_scipy_sparse_array(networkx.barabasi_albert_graph(size, 3, seed=0))
    seconds, _ = best_time(lambda: mg.Graph(adjacency).eigenbasis(32).vectors, repeats=1)
    return seconds, get_peak_gb()


def run_in_subprocess(job, size):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(job, size).result()


def report_large_torus():
    times = []
    for size in (100_000, 1_000_000):
        seconds, peak = run_in_subprocess(time_torus, size)
        times.append(seconds)
        note = f"{peak:.1f} GB; {seconds / times[0]:.1f} times the first"
        report(f"torus, {size:,} vertices, 256 modes, tol={APPROXIMATE_TOL}", seconds, note=note)


def report_network():
    seconds, peak = run_in_subprocess(time_network, 100_000)
    report("preferential attachment, 100,000 nodes, 32 modes", seconds, note=f"{peak:.1f} GB")


def warm_up():
    """Load the compiled kernels."""
    compute_basis(*build_asymmetric_torus(8000), 64, APPROXIMATE_TOL)


CASES = {
    "10k": partial(compare_with_eigsh, "cortex", 0, tols=[None]),
    "41k": partial(compare_with_eigsh, "cortex", 1),
    "164k": partial(compare_with_eigsh, "cortex", 2),
    "igea": partial(compare_with_eigsh, "igea", 0),
    "1000-modes": partial(compare_with_eigsh, "cortex", 0, 1000, [None]),
    "peers": compare_with_packages,
    "million": report_large_torus,
    "network": report_network,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES) + "; all by default")
    case_names = parser.parse_args().cases or CASES
    if unknown := set(case_names) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    warm_up()
    for case in case_names:
        CASES[case]()
