"""Operations on a posterior: python decisions.py [small] [large] [arrays] [atrium] [igea]

The peer is scikit-learn's regressor on the coordinates, with a fixed kernel. Where it would need a matrix of
vertices by vertices on the large mesh, there is none; compare those rows with the fit. The default is the
first three, which need no data.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import DATA_DIRECTORY, load_surface, report, time_eigsh_baseline
from rows import benchmark_job, build_shell, evaluate_wave, measure_time
from scipy.optimize import minimize
from scipy.stats import norm
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import meshgp as mg

NOISE_SD = 0.05
SUGGESTION_COUNT = 20
LEVELS = [0.05, 0.5, 0.95]
PEER = "scikit-learn"


def fit_regressor(X, y):
    return GaussianProcessRegressor(kernels.Matern(1.0, nu=2.5), alpha=NOISE_SD**2, optimizer=None).fit(X, y)


def predict_mean_and_sd(post):
    field = post.predict()
    return np.array([field.mean, field.sd])


def compute_improvement(peer, X, threshold):
    mean, sd = peer.predict(X, return_std=True)
    return (threshold - mean) * norm.cdf(threshold, mean, sd) + sd**2 * norm.pdf(threshold, mean, sd)


def select_by_variance(covariance, weights):
    for _ in range(SUGGESTION_COUNT):
        observed = covariance.diagonal() + NOISE_SD**2
        best = np.argmax(weights @ covariance**2 / observed)
        covariance = covariance - np.outer(covariance[best], covariance[best] / observed[best])


def sample_speed_quantiles(gradient, count=2000):
    """Return Monte Carlo quantiles, as quLATi does, on every tenth cell."""
    values, axes = np.linalg.eigh(gradient.cov[::10])
    draws = axes * np.sqrt(np.abs(values))[:, None] @ np.random.default_rng(0).normal(size=(3, count))
    return np.quantile(1 / np.linalg.norm(gradient.mean[::10, :, None] + draws, axis=1), LEVELS, axis=1)


def benchmark_mesh(size, count):
    mesh = mg.Mesh(*build_shell(size))
    rng = np.random.default_rng(0)
    points = mesh.vertices
    observed_vertices = rng.choice(mesh.size, count, replace=False)
    area = mesh.vertex_measure
    X = points[observed_vertices]
    y = rng.normal(evaluate_wave(points[observed_vertices]), NOISE_SD)
    peer = fit_regressor(X, y)
    regions = np.eye(20, dtype=bool)[:, np.arange(mesh.size) * 20 // mesh.size]
    print(f"{mesh.size:,} vertices, {count:,} readings")

    def fit_and_map():
        post = mg.fit(mg.Mesh(points, mesh.cells).at(observed_vertices), y, noise_sd=NOISE_SD)
        predict_mean_and_sd(post)
        return post

    def compute_gradient():
        gradient = post.gradient()
        _ = gradient.cov  # computed on first access
        return gradient

    def compute_covariance():
        return peer.predict(points, return_cov=True)[1]

    def predict_held_out(rows):
        return fit_regressor(np.delete(X, rows, 0), np.delete(y, rows)).predict(X[rows], return_std=True)

    def skip_if_large(job):
        return job if size <= 5000 else None

    post = benchmark_job("fit and map", fit_and_map)
    benchmark_job(
        "100 samples", lambda: post.sample(100), PEER, skip_if_large(lambda: peer.sample_y(points, 100))
    )
    named_regions = dict(enumerate(regions))
    weights = regions * area
    benchmark_job(
        "20 regions",
        lambda: post.integral(named_regions),
        PEER,
        skip_if_large(lambda: weights @ compute_covariance() @ weights.T),
    )
    benchmark_job(
        "leave-one-out", post.leave_one_out, "refits", lambda: predict_held_out([0]), peer_scale=count
    )
    benchmark_job(
        "10 folds",
        lambda: post.validate(10).rmse,
        "refits",
        lambda: predict_held_out(range(count // 10)),
        peer_scale=10,
    )
    benchmark_job(
        "one more reading, and the map",
        lambda: predict_mean_and_sd(post.update(mesh.at(7), evaluate_wave(points[[7]]))),
        PEER,
        lambda: fit_regressor(X, y).predict(points, return_std=True),
    )
    gradient = benchmark_job("gradient and its covariance", compute_gradient)
    benchmark_job(
        "its speed quantiles",
        lambda: gradient.speed_quantiles(LEVELS),
        "2,000 draws",
        lambda: sample_speed_quantiles(gradient),
        peer_scale=10,
    )
    benchmark_job(
        f"{SUGGESTION_COUNT} sites by variance",
        lambda: mg.design.suggest(post, SUGGESTION_COUNT),
        PEER,
        skip_if_large(lambda: select_by_variance(compute_covariance(), area)),
    )
    benchmark_job(
        f"{SUGGESTION_COUNT} sites by improvement",
        lambda: mg.design.suggest(post, SUGGESTION_COUNT, "ei"),
        "refits",
        lambda: compute_improvement(fit_regressor(X, y), points, y.min()),
        peer_scale=SUGGESTION_COUNT,
    )
    with TemporaryDirectory() as directory:
        path = Path(directory) / "model.meshgp"
        benchmark_job("save", lambda: post.save(path), note=lambda *_: f"{path.stat().st_size / 1e6:.0f} MB")
        benchmark_job("load", lambda: mg.load(path))
        benchmark_job(
            "load and map", lambda: predict_mean_and_sd(mg.load(path)), "fitting again", fit_and_map
        )


def benchmark_arrays(count, input_count):
    rng = np.random.default_rng(0)
    bounds = [(0, 2)] * input_count
    X = rng.uniform(0, 2, (count, input_count))
    new = rng.uniform(0, 2, (2048, input_count))
    y = rng.normal(np.sin(2 * X + np.roll(X, 1, axis=1)).mean(axis=1), NOISE_SD)
    post = mg.fit(X, y, mg.Matern(2.5, [1.0] * input_count, 1.0), "zero", extra_noise_sd=NOISE_SD)
    peer = fit_regressor(X, y)
    batch = new[np.argsort(post.predict(new).mean)[:8]]
    print(f"{count:,} runs of {input_count} inputs")

    def sample_batch_improvement():
        """2**18 Monte Carlo draws have about the same error as meshgp's estimate."""
        mean, covariance = peer.predict(batch, return_cov=True)
        return np.maximum(y.min() - rng.multivariate_normal(mean, covariance, 2**18).min(axis=1), 0).mean()

    def maximise_improvement():
        starts = new[np.argsort(-compute_improvement(peer, new, y.min()))[:8]]
        return [
            minimize(
                lambda x: -np.log(compute_improvement(peer, x[None], y.min())[0] + 1e-300), x, bounds=bounds
            )
            for x in starts
        ]

    benchmark_job(
        "improvement and gradient at 2,048 points",
        lambda: mg.design.expected_improvement(post, new)[0],
        "differences",
        lambda: compute_improvement(peer, new, y.min()),
        lambda actual, expected: f"differ by {np.abs(actual - expected).max():.0e}",
        peer_scale=input_count + 1,
    )
    benchmark_job(
        "that of a batch of 8",
        lambda: mg.design.batch_expected_improvement(post, batch)[0],
        "draws and differences",
        sample_batch_improvement,
        lambda actual, expected: f"{actual:.4g} against {expected:.4g}",
        peer_scale=batch.size + 1,
    )
    benchmark_job(
        "one run by improvement",
        lambda: mg.design.suggest(post, 1, "ei", bounds=bounds),
        "8 L-BFGS starts",
        maximise_improvement,
    )
    benchmark_job(
        "5 runs by improvement",
        lambda: mg.design.suggest(post, 5, "ei", bounds=bounds),
        "8 L-BFGS starts each",
        maximise_improvement,
        peer_scale=5,
    )
    benchmark_job(
        f"{SUGGESTION_COUNT} runs by variance",
        lambda: mg.design.suggest(post, SUGGESTION_COUNT, bounds=bounds),
        PEER,
        lambda: select_by_variance(peer.predict(new, return_cov=True)[1], np.ones(len(new))),
    )


def benchmark_atrium():
    """Measure accuracy on simulated activation times."""
    mesh = mg.Mesh(*load_surface("atrium"))
    truth = np.load(DATA_DIRECTORY / "la_fibernet/LA_model.npz")["activation_times"].astype(float)
    true_magnitudes = np.linalg.norm([operator @ truth for operator in mesh.gradient().components], axis=0)

    def generate_observations(count, seed, extra_vertices=()):
        rng = np.random.default_rng(seed)
        observed_vertices = np.append(rng.choice(mesh.size, count, replace=False), extra_vertices).astype(int)
        return mesh.at(observed_vertices), rng.normal(truth[observed_vertices])

    def fit_observations(*arguments):
        return mg.fit(*generate_observations(*arguments), noise_sd=1)

    def benchmark_gradients(seed, eigsh_seconds):
        post = fit_observations(1000, seed)
        seconds, (low, middle, high) = measure_time(lambda: post.gradient().magnitude_quantiles(LEVELS))
        error = np.median(abs(middle / true_magnitudes - 1))
        coverage = np.mean((low < true_magnitudes) & (true_magnitudes < high))
        note = f"median error {error:.3f}, {coverage:.1%} coverage"
        report(f"gradient and quantiles, seed {seed}", seconds, "eigsh", eigsh_seconds, note)

    def compare_designs(seed):
        suggested = mg.design.suggest(fit_observations(50, seed), 200).vertices
        fits = fit_observations(50, seed, suggested), fit_observations(250, seed)
        return [np.sqrt(np.mean((fit.predict().mean - truth) ** 2)) for fit in fits]

    def format_design_gain(*_):
        guided, random = np.transpose([compare_designs(seed) for seed in range(10)])
        ratios = " ".join(f"{ratio:.2f}" for ratio in guided / random)
        return f"RMSE {guided.mean():.3f}, 250 random points {random.mean():.3f}; by seed {ratios}"

    eigsh_seconds, _ = time_eigsh_baseline(mesh.vertices, mesh.cells)
    for seed in range(3):
        benchmark_gradients(seed, eigsh_seconds)
    sites, y = generate_observations(1001, 0)
    post = mg.fit(sites[:-1], y[:-1], noise_sd=1)
    initial_post = fit_observations(50, 0)
    predict_mean_and_sd(post)
    benchmark_job(
        "one more reading, and the map",
        lambda: predict_mean_and_sd(post.update(sites[-1], y[-1:], 1)),
        "conditioning afresh",
        lambda: predict_mean_and_sd(
            mg.fit(sites, y, post.kernel, noise_sd=1, extra_noise_sd=post.extra_noise_sd)
        ),
        lambda actual, expected: f"differ by {np.abs(actual - expected).max():.0e}",
    )
    benchmark_job("200 suggestions", lambda: mg.design.suggest(initial_post, 200), note=format_design_gain)


def benchmark_igea():
    mesh = mg.Mesh(*load_surface("igea"))
    rng = np.random.default_rng(0)
    observed_vertices = rng.choice(mesh.size, 1000, replace=False)
    y = rng.normal(1000 * mesh.vertices[observed_vertices, 0])
    post = mg.fit(
        mesh.at(observed_vertices), y, mg.Matern(1.5, 0.2 * np.ptp(mesh.vertices), y.var()), extra_noise_sd=1
    )
    benchmark_job("100 samples on igea", lambda: post.sample(100))
    benchmark_job("20 suggestions on igea", lambda: mg.design.suggest(post, 20))


JOBS = {
    "small": lambda: benchmark_mesh(2500, 200),
    "large": lambda: benchmark_mesh(40_000, 1000),
    "arrays": lambda: (benchmark_arrays(40, 2), benchmark_arrays(1000, 8)),
    "atrium": benchmark_atrium,
    "igea": benchmark_igea,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or ["small", "large", "arrays"]:
        JOBS[name]()
