"""Whole jobs on meshes and graphs, from arrays to the mean and sd everywhere, beside eigsh.

    python benchmarks/fields.py atrium fine-atrium cortex-dense igea-dense million hubs

Run the large cases one to a process, since peak memory is the process's.
"""

import sys

import numpy as np
from harness import DATA_DIRECTORY, best_time, get_peak_gb, load_surface, report, time_eigsh_baseline

import meshgp as mg


def fit_and_predict(build_domain, rows, y, **options):
    post = mg.fit(build_domain().at(rows), y, **options)
    prediction = post.predict()
    return post, prediction.mean, prediction.sd


def benchmark_fit(
    title,
    build_domain,
    truth,
    row_count,
    true_noise_sd,
    time_baseline=None,
    repeats=1,
    held_out=False,
    **options,
):
    """Each repeat builds a new domain, so the time includes everything that a domain caches."""
    rng = np.random.default_rng(0)
    rows = (
        rng.permutation(len(truth))[:row_count]
        if held_out
        else rng.choice(len(truth), row_count, replace=False)
    )
    y = truth[rows] + true_noise_sd * rng.normal(size=row_count)
    seconds, (post, mean, sd) = best_time(lambda: fit_and_predict(build_domain, rows, y, **options), repeats)
    scored = np.delete(np.arange(len(truth)), rows) if held_out else slice(None)
    errors = (mean - truth)[scored]
    predictive_sd = np.hypot(sd, held_out * post.extra_noise_sd)[scored]
    rmse = np.sqrt(np.mean(errors**2))
    coverage = np.mean(np.abs(errors) < 1.96 * predictive_sd)
    note = (
        f"RMSE {rmse:.3g}, coverage {coverage:.3f}, "
        f"peak {get_peak_gb():.1f} GB, {post.solver.name}, {post.kernel}, extra {post.extra_noise_sd:.3g}"
    )
    report(title, seconds, *(("eigsh", time_baseline()) if time_baseline else ("", 0.0)), note)


def prepare_surface(name, subdivisions=0, repeats=1):
    vertices, faces = load_surface(name, subdivisions)
    return (
        vertices,
        lambda: mg.Mesh(vertices, faces),
        lambda: min(time_eigsh_baseline(vertices, faces)[0] for _ in range(repeats)),
    )


def evaluate_waves(vertices):
    scaled_vertices = vertices / np.ptp(vertices, axis=0).max()
    return np.sin(9 * scaled_vertices[:, 0] + 4 * np.abs(np.sin(6 * scaled_vertices[:, 1]))) + np.cos(
        11 * scaled_vertices[:, 2]
    )


def benchmark_atrium():
    _, build_mesh, time_baseline = prepare_surface("atrium", repeats=3)
    truth = np.load(DATA_DIRECTORY / "la_fibernet/LA_model.npz")["activation_times"]
    benchmark_fit("atrium, n = 1,000", build_mesh, truth, 1000, 1, time_baseline, repeats=3, noise_sd=1)
    benchmark_fit(
        "the same at rank 256", build_mesh, truth, 1000, 1, time_baseline, repeats=3, noise_sd=1, rank=256
    )


def benchmark_fine_atrium():
    vertices, build_mesh, time_baseline = prepare_surface("fine atrium")
    benchmark_fit(
        "60k-vertex atrium, n = 1,000",
        build_mesh,
        evaluate_waves(vertices),
        1000,
        0.05,
        time_baseline,
        noise_sd=0.05,
    )


def benchmark_cortex_dense():
    _, build_mesh, time_baseline = prepare_surface("cortex", repeats=3)
    (truth,) = mg.io.read_fields(DATA_DIRECTORY / "fsaverage5/thick_left.gii.gz").values()
    benchmark_fit(
        "cortical thickness, n = 9,000",
        build_mesh,
        truth.astype(float),
        9000,
        0,
        time_baseline,
        repeats=2,
        held_out=True,
    )


def benchmark_igea_dense():
    vertices, build_mesh, time_baseline = prepare_surface("igea")
    kernel = mg.Matern(0.7, 0.05 * np.ptp(vertices, axis=0).max(), 1.0)
    print(f"drawn from {kernel}, with noise of sd 0.2")
    benchmark_fit(
        "igea, n = 100,000",
        build_mesh,
        mg.sample_prior(build_mesh(), kernel, 1)[0],
        100_000,
        0.2,
        time_baseline,
    )


def benchmark_million():
    vertices, build_mesh, _ = prepare_surface("fine atrium", 2)
    benchmark_fit(
        f"{len(vertices):,} vertices, n = 1,000",
        build_mesh,
        evaluate_waves(vertices),
        1000,
        0.05,
        noise_sd=0.05,
    )


def benchmark_hubs():
    import networkx as nx

    weights = nx.adjacency_matrix(nx.barabasi_albert_graph(100_000, 3, seed=0))
    truth = mg.sample_prior(mg.Graph(weights), mg.Matern(1.5, 3.0, 1.0), 1)[0]
    benchmark_fit(
        "preferential attachment, 100k nodes, n = 1,000",
        lambda: mg.Graph(weights),
        truth,
        1000,
        0.1,
        noise_sd=0.1,
    )


JOBS = {
    "atrium": benchmark_atrium,
    "fine-atrium": benchmark_fine_atrium,
    "cortex-dense": benchmark_cortex_dense,
    "igea-dense": benchmark_igea_dense,
    "million": benchmark_million,
    "hubs": benchmark_hubs,
}

if __name__ == "__main__":
    vertices, build_mesh, _ = prepare_surface("atrium")
    fit_and_predict(
        build_mesh, np.arange(0, 8000, 80), evaluate_waves(vertices)[:8000:80]
    )  # loads the compiled code
    for case in sys.argv[1:] or ["atrium", "cortex-dense"]:
        JOBS[case]()
