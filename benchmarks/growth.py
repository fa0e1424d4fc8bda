"""Time and peak memory of fit and predict, at a usual size and at ten times that size.

    python benchmarks/growth.py [CASE ...]

Each size runs in a process of its own, after a small run that loads the compiled code. Memory is what the
job adds to that process's peak. "Needs" is the growth of the work that the method cannot avoid.
"""

import subprocess
import sys

import numpy as np
from harness import best_time, get_peak_gb
from scipy import sparse
from scipy.spatial import ConvexHull, Delaunay

import meshgp as mg

RNG = np.random.default_rng(0)
NOISE_SD = 0.1


def evaluate_field(points):
    return (
        np.sin(5 * points[:, 0] + 3 * np.abs(np.sin(4 * points[:, 1]))) + np.abs(points[:, -1] - 0.3) ** 0.5
    )


def add_noise(values):
    return values + NOISE_SD * RNG.normal(size=len(values))


def sample_sphere(count):
    points = RNG.normal(size=(count, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def build_sphere(count):
    """Return evenly spaced vertices and their triangles."""
    heights = np.linspace(-1, 1, 2 * count + 1)[1::2]
    angles = np.pi * (3 - 5**0.5) * np.arange(count)
    radii = np.sqrt(1 - heights**2)
    vertices = np.column_stack([radii * np.cos(angles), radii * np.sin(angles), heights])
    return vertices, ConvexHull(vertices).simplices


def prepare_domain_job(build_domain, truth, count):
    rows = RNG.choice(len(truth), count, replace=False)
    y = add_noise(truth[rows])
    return lambda: mg.fit(build_domain().at(rows), y).predict().sd


def prepare_vertices(size, count=500):
    points, cells = build_sphere(size)
    return prepare_domain_job(lambda: mg.Mesh(points, cells), evaluate_field(points), count)


def prepare_densely_observed(size):
    """Observe 80% of the vertices."""
    points, cells = build_sphere(size)
    truth = mg.sample_prior(mg.Mesh(points, cells), mg.Matern(0.7, 0.3, 1.0), 1)[0]
    return prepare_domain_job(lambda: mg.Mesh(points, cells), truth, size * 4 // 5)


def prepare_planar_nodes(size):
    points = RNG.random((size, 2))
    endpoints = Delaunay(points).simplices[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).T
    adjacency = sparse.csr_array((np.ones(endpoints.shape[1]), tuple(endpoints)), (size, size))
    return prepare_domain_job(
        lambda: mg.Graph(1.0 * (adjacency + adjacency.T > 0)), evaluate_field(points), 500
    )


def prepare_scale_free_nodes(size):
    import networkx as nx

    weights = nx.adjacency_matrix(nx.barabasi_albert_graph(size, 3, seed=0))
    truth = mg.sample_prior(mg.Graph(weights), mg.Matern(1.5, 3.0, 1.0), 1)[0]
    return prepare_domain_job(lambda: mg.Graph(weights), truth, 200)


def prepare_few_observations(size):
    return prepare_vertices(10_000, size)


def prepare_many_observations(size, **options):
    """Observe points inside the cells."""
    points, cells = build_sphere(10_000)
    locations = sample_sphere(size)
    y = add_noise(evaluate_field(locations))
    return lambda: mg.fit(mg.Mesh(points, cells).locate(locations), y, **options).predict().sd


def prepare_observations_at_rank_256(size):
    return prepare_many_observations(size, rank=256)


def prepare_kriging_observations(size, points=1000):
    inputs = RNG.random((size, 3))
    new = RNG.random((points, 3))
    y = add_noise(evaluate_field(inputs))
    return lambda: mg.fit(inputs, y).predict(new).sd


def prepare_kriging_points(size):
    return prepare_kriging_observations(300, size)


def prepare_posterior_job(operation):
    points, cells = build_sphere(10_000)
    rows = RNG.choice(10_000, 300, replace=False)
    y = add_noise(evaluate_field(points[rows]))

    def run_job():
        mesh = mg.Mesh(points, cells)
        return operation(mg.fit(mesh.at(rows), y), mesh)

    return run_job


def prepare_mesh_points(size):
    locations = sample_sphere(size)
    return prepare_posterior_job(lambda post, mesh: post.predict(mesh.locate(locations)).sd)


def prepare_samples(size):
    return prepare_posterior_job(lambda post, mesh: post.sample(size))


CASES = {  # the function that prepares the job, the base size, and the method's minimum growth in time
    "vertices": (prepare_vertices, 10_000, "12 to 32"),
    "crowded_vertices": (prepare_densely_observed, 5_000, "32"),
    "planar_nodes": (prepare_planar_nodes, 10_000, "12 to 32"),
    "social_nodes": (prepare_scale_free_nodes, 6_000, "10"),
    "few_observations": (prepare_few_observations, 200, "10 to 1,000"),
    "many_observations": (prepare_many_observations, 100_000, "10"),
    "observations_at_rank_256": (prepare_observations_at_rank_256, 100_000, "10"),
    "kriging_observations": (prepare_kriging_observations, 200, "1,000"),
    "kriging_points": (prepare_kriging_points, 100_000, "10"),
    "mesh_points": (prepare_mesh_points, 50_000, "10"),
    "samples": (prepare_samples, 200, "10"),
}


def measure_case(case, size):
    prepare_vertices(2000, 100)()
    prepare_job = CASES[case][0]
    job = prepare_job(size)
    initial_peak = get_peak_gb()
    print(best_time(job, 1)[0], get_peak_gb() - initial_peak, get_peak_gb())


def measure_in_subprocess(case, size):
    command = [sys.executable, __file__, "--one", case, str(size)]
    return np.array(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split(), float)


def main(names):
    print("| Case | Usual size | Seconds | Growth | Needs | Added GB | Peak GB |\n" + "|---" * 7 + "|")
    for case in names or CASES:
        _, size, minimum_growth = CASES[case]
        seconds, added, peaks = np.transpose(
            [measure_in_subprocess(case, factor * size) for factor in (1, 10)]
        )
        print(
            f"| {case} | {size:,} | {seconds[0]:.2g} to {seconds[1]:.3g} "
            f"| {seconds[1] / seconds[0]:.1f} | {minimum_growth} "
            f"| {added[0]:.2f} to {added[1]:.2f} | {peaks[1]:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        measure_case(sys.argv[2], int(sys.argv[3]))
    else:
        main(sys.argv[1:])
