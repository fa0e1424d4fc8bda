"""Fits of millions of observations, with 256 modes, unequal noise and a fitted extra noise.

python large_n.py [small] [large]    on a synthetic shell: fits in memory and streamed, and what follows them
python large_n.py memory             a million rows on the cortex, beside one textbook Woodbury step in JAX
python large_n.py stream 1e6 1e7     streams of these lengths on the cortex, with the peak memory
python large_n.py dask 1e7           a LocalCluster that loses a worker, beside a local pass
"""

import os
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Timer

import numpy as np
from harness import best_time, get_peak_gb, load_surface, report
from rows import benchmark_job, build_shell

import meshgp as mg

RANK = 256
EXTRA_SD = 0.2
CHUNK_ROWS = 500_000
PEER_ROW_COUNT = 100_000  # the textbook step is timed on this many rows, and its time is scaled linearly
fit = partial(mg.fit, rank=RANK)


def build_mesh_and_field(vertices, faces):
    """Return the mesh and a draw of the model with `RANK` modes."""
    mesh = mg.Mesh(vertices, faces)
    basis = mesh.eigenbasis(RANK)
    spectrum = (250 / mesh.total_measure + basis.values) ** -2.5
    field = basis.vectors @ np.random.default_rng(0).normal(0, np.sqrt(spectrum))
    return mesh, field / field.std()


def build_cortex():
    return build_mesh_and_field(*load_surface("cortex"))


def add_noise(truth, rng):
    noise_sd = rng.uniform(0.05, 0.5, len(truth))
    return truth + np.hypot(noise_sd, EXTRA_SD) * rng.standard_normal(len(truth)), noise_sd


def generate_rows(field, count, seed):
    rng = np.random.default_rng(seed)
    vertex = rng.integers(len(field), size=count)
    return vertex, *add_noise(field[vertex], rng)


def compile_textbook_step(mesh, vertex, y, noise_sd):
    """Return a compiled function for one value and gradient, which rebuilds Z from every row."""
    import jax
    import jax.numpy as jnp

    basis = mesh.eigenbasis(RANK)

    def compute_loss(point, modes, y, known_variance):
        nu, length, variance, extra_variance = jnp.exp(point)
        spectrum = (2 * nu / length**2 + basis.values) ** -(nu + 1)
        noise = known_variance + extra_variance
        scaled = modes * jnp.sqrt(variance * mesh.total_measure * spectrum / spectrum.sum())
        factor = jnp.linalg.cholesky(jnp.eye(RANK) + scaled.T @ (scaled / noise[:, None]))
        whitened_information = jax.scipy.linalg.solve_triangular(factor, scaled.T @ (y / noise), lower=True)
        return (
            jnp.log(factor.diagonal()).sum()
            + (jnp.log(noise).sum() + y @ (y / noise) - whitened_information @ whitened_information) / 2
        )

    def step():
        with jax.enable_x64(True):
            return jax.block_until_ready(compiled(*arguments))

    with jax.enable_x64(True):
        arguments = [*map(jnp.asarray, (np.log([1.5, 30, 1, 0.04]), basis.vectors[vertex], y, noise_sd**2))]
    compiled = jax.jit(jax.value_and_grad(compute_loss))
    step()
    return step


def estimate_remaining_gain(post, sites, y, noise_sd):
    """Return the gain of one Newton step on the exact likelihood, by central differences."""

    def compute_exact_likelihood(point):
        *kernel, extra_sd = np.exp(point)
        model = {"kernel": mg.Matern(*kernel), "extra_noise_sd": extra_sd}
        return fit(sites, y, noise_sd=noise_sd, **model).log_likelihood

    kernel = post.kernel
    steps = np.diag([1e-2, 1e-2, 1e-2, 3e-4])
    optimum = np.log([kernel.nu, kernel.lengthscale, kernel.variance, post.extra_noise_sd])
    centre = compute_exact_likelihood(optimum)
    forward = np.array([compute_exact_likelihood(optimum + step) for step in steps])
    backward = np.array([compute_exact_likelihood(optimum - step) for step in steps])
    curvature = np.diag(2 * centre - forward - backward)
    for i, j in zip(*np.triu_indices(4, 1), strict=True):
        diagonal_sum = compute_exact_likelihood(optimum + steps[i] + steps[j]) + compute_exact_likelihood(
            optimum - steps[i] - steps[j]
        )
        curvature[i, j] = curvature[j, i] = (
            2 * centre - diagonal_sum - curvature[i, i] - curvature[j, j]
        ) / 2
    return (forward - backward) @ np.linalg.solve(curvature, forward - backward) / 8


def benchmark_methods(size, count):
    mesh, field = build_mesh_and_field(*build_shell(size))
    vertex, y, noise_sd = generate_rows(field, count, 0)
    step = compile_textbook_step(mesh, vertex[:PEER_ROW_COUNT], y[:PEER_ROW_COUNT], noise_sd[:PEER_ROW_COUNT])
    benchmark_with_peer = partial(
        benchmark_job, peer="one textbook step", peer_job=step, peer_scale=count / PEER_ROW_COUNT
    )
    print(f"{count:,} rows on {mesh.size:,} vertices, whose modes are known")
    post = benchmark_with_peer("fit in memory", lambda: fit(mesh.at(vertex), y, noise_sd=noise_sd))
    benchmark_with_peer("leave-one-out", post.leave_one_out)
    benchmark_with_peer("10 folds", lambda: post.validate(10).rmse)
    benchmark_with_peer("1,000 more rows", lambda: post.update(mesh.at(vertex[:1000]), y[:1000]))
    streamed = benchmark_with_peer(
        "fit of a stream", lambda: fit(mg.Stream(mesh, vertex=vertex, y=y, noise_sd=noise_sd))
    )
    benchmark_with_peer("1,000 more rows for it", lambda: streamed.update(mesh.at(vertex[:1000]), y[:1000]))
    with TemporaryDirectory() as directory:
        path = Path(directory) / "model.meshgp"
        for name, model in (("in memory", post), ("streamed", streamed)):
            benchmark_job(
                f"save, {name}",
                partial(model.save, path),
                note=lambda *_: f"{path.stat().st_size / 1e6:.0f} MB",
            )
            benchmark_with_peer(f"load, {name}", lambda: mg.load(path))
    benchmark_with_peer(
        "fit of the whole spectrum",
        lambda: mg.fit(mesh.at(vertex), y, noise_sd=noise_sd),
        note=lambda post, _: post.solver.name,
    )


def benchmark_memory():
    mesh, field = build_cortex()
    count = 10**6
    rng = np.random.default_rng(1)
    vertex, y, noise_sd = generate_rows(field, count, 0)
    step = compile_textbook_step(mesh, vertex[:PEER_ROW_COUNT], y[:PEER_ROW_COUNT], noise_sd[:PEER_ROW_COUNT])
    peer = ("one textbook step", 10 * best_time(step)[0])
    seconds, post = best_time(lambda: fit(mesh.at(vertex), y, noise_sd=noise_sd))
    remaining_gain = estimate_remaining_gain(post, mesh.at(vertex), y, noise_sd)
    report("1e6 rows at vertices", seconds, *peer, f"{remaining_gain:.1g} below the exact optimum")
    report("leave-one-out", best_time(post.leave_one_out, 1)[0])
    corners = mesh.vertices[mesh.cells[rng.integers(len(mesh.cells), size=count)]]
    points = np.einsum("nk,nkd->nd", rng.dirichlet([1] * 3, count), corners)
    covariates = rng.random((count, 2))
    locate_seconds, sites = best_time(lambda: mesh.locate(points), 1)
    y, noise_sd = add_noise(sites.weights @ field + covariates @ [1, 2], rng)
    seconds, _ = best_time(lambda: fit(sites[:], y, noise_sd=noise_sd, covariates=covariates))
    report("1e6 rows inside cells, 2 covariates", seconds, *peer, f"after {locate_seconds:.2g} s in locate")


def benchmark_stream(*lengths):
    mesh, field = build_cortex()

    def generate_chunks(count):
        for seed, start in enumerate(range(0, count, CHUNK_ROWS)):
            start_time = time.perf_counter()
            vertex, y, noise_sd = generate_rows(field, min(CHUNK_ROWS, count - start), seed)
            generation_times.append(time.perf_counter() - start_time)
            yield mesh.at(vertex), y, noise_sd

    generation_times = []
    fit(generate_chunks(2 * CHUNK_ROWS))
    for count in lengths:
        generation_times.clear()
        seconds, post = best_time(partial(fit, generate_chunks(count)), 1)
        note = f"{sum(generation_times):.2g} s more to draw the rows; peak {get_peak_gb():.2f} GB"
        report(
            f"{count:.0e} rows streamed",
            seconds - sum(generation_times),
            note=f"{note}; {post.extra_noise_sd=:.5f}",
        )


def benchmark_dask(count):
    import dask.array as da
    from dask import delayed
    from distributed import Client, LocalCluster

    def flatten_results(post):
        prediction = post.predict()
        return np.hstack(
            [post.log_likelihood, *post.kernel.parameters().values(), prediction.mean, prediction.sd]
        )

    mesh, field = build_cortex()
    seeds = range(count // CHUNK_ROWS)
    local = (
        (mesh.at(vertex), *rest)
        for vertex, *rest in (generate_rows(field, CHUNK_ROWS, seed) for seed in seeds)
    )
    peer, expected = best_time(lambda: fit(local), 1)
    delayed_field = delayed(field)
    parts = [delayed(generate_rows)(delayed_field, CHUNK_ROWS, seed) for seed in seeds]
    dask_columns = {
        name: da.concatenate([da.from_delayed(part[index], (CHUNK_ROWS,), dtype) for part in parts])
        for index, (name, dtype) in enumerate({"vertex": int, "y": float, "noise_sd": float}.items())
    }
    cluster_options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    cluster_options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **cluster_options) as cluster,
        Client(cluster) as client,
    ):
        worker_pid = next(iter(client.run(os.getpid).values()))
        for job in ("first run", "second run", "a worker lost midway"):
            if "lost" in job:
                Timer(peer / 3, os.kill, (worker_pid, 9)).start()
            seconds, post = best_time(lambda: fit(mg.Stream(mesh, **dask_columns)), 1)
            difference = np.abs(flatten_results(post) / flatten_results(expected) - 1).max()
            report(f"{count:.0e} rows on Dask, {job}", seconds, "local", peer, f"differs by {difference:.1g}")


JOBS = {
    "small": partial(benchmark_methods, 2500, 100_000),
    "large": partial(benchmark_methods, 20_000, 2_000_000),
    "memory": benchmark_memory,
    "stream": benchmark_stream,
    "dask": benchmark_dask,
}

if __name__ == "__main__":
    sizes = [int(float(argument)) for argument in sys.argv[1:] if argument not in JOBS]
    for name in [argument for argument in sys.argv[1:] if argument in JOBS] or ["small", "large"]:
        JOBS[name](*sizes)
