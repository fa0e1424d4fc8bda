"""Coverage of 95% intervals from few observations, with every parameter unknown to the fit.

    python benchmarks/intervals.py [sphere roads 2-d 6-d real] [--method reml] [--brute-force]

Each cell is the coverage and the mean negative log density. With --brute-force, 400 importance samples of
the parameters replace the design, under the same priors.
"""

import argparse
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import scores
from harness import DATA_DIRECTORY
from scipy.stats import multivariate_t
from trimesh.creation import icosphere

import meshgp as mg
from meshgp.fitting import integration, search

MODELS = [(0.5, 0.4, 0.3), (1.5, 0.7, 0.1), (2.5, 1.0, 0.3)]  # nu, length scale and noise sd
SEEDS = range(100, 120)


def build_points(name: str) -> tuple[Any, float]:
    """Return the points, and the unit of the length scale."""
    if name == "sphere":
        sphere = icosphere(3)
        return mg.Mesh(sphere.vertices, sphere.faces).everywhere(), 1.0
    if name == "roads":
        directory = scores.EXAMPLE_DIRECTORY
        graph = mg.read_graph(directory / "roads.csv", length="length", nodes=directory / "junctions.csv")
        return graph.everywhere(), np.ptp(graph.coordinates, axis=0).max() / 2
    return np.random.default_rng(0).random((400, int(name[0]))), 0.5 if name == "2-d" else 1.0


def score_draws(points: Any, kernel: mg.Matern, noise_sd: float, row_count: int, method: str) -> str:
    results = []
    for seed in SEEDS:
        rng = np.random.default_rng([seed, row_count])
        truth = mg.sample_prior(points, kernel, 1, rng)[0]
        rows = rng.choice(len(truth), row_count, replace=False)
        prediction = mg.fit(points[rows], rng.normal(truth[rows], noise_sd), method=method).predict(points)
        lower, upper = prediction.interval()
        errors = (prediction.mean - truth) / prediction.sd
        log_score = np.mean(errors**2 / 2 + np.log(np.sqrt(2 * np.pi) * prediction.sd))
        results.append((np.mean((lower <= truth) & (truth <= upper)), log_score))
    return "{:.3f}, {:.2f}".format(*np.mean(results, axis=0))


def sample_nodes(level: Any, mode: np.ndarray, model: Any) -> list[integration.Node]:
    axes = integration.compute_principal_axes(model.precision)
    proposal = multivariate_t(mode, 2 * axes.T @ axes, df=4, seed=0)
    points = proposal.rvs(400)
    points = points[np.all((level.space.bounds[0] < points) & (points < level.space.bounds[1]), axis=1)]
    log_weights = np.array([level.get_score(point).value for point in points]) - proposal.logpdf(points)
    cumulative = np.cumsum(np.exp(log_weights - log_weights.max()))
    resampled = np.searchsorted(cumulative / cumulative[-1], (np.arange(40) + 0.5) / 40)
    factor = integration.compute_outer_scale_factor(level.count_degrees_of_freedom(), 0.0)
    return [integration.Node(x, factor * level.get_profiled_scale(x), 1 / 40) for x in points[resampled]]


def generate_real_sets() -> Iterator[tuple[str, list[scores.Split]]]:
    for name in ("plain-250", "scar-250", "clinical", "thick", "sulc", "roads"):
        yield name, list(scores.FIELDS[name]())
    table = mg.io.read_table(DATA_DIRECTORY / "kriging/meuse.csv")
    X = scores.stack_columns(table, "x", "y")
    orders = (np.random.default_rng(seed).permutation(len(X)) for seed in SEEDS)
    yield "meuse", [scores.build_split(X, np.log(table.numbers("zinc")), x[:50], x[50:]) for x in orders]
    tables = [mg.io.read_table(DATA_DIRECTORY / f"kriging/jura_{part}.csv") for part in ("pred", "val")]
    X, new = (scores.stack_columns(table, "Xloc", "Yloc") for table in tables)
    for metal in scores.METALS:
        y, truth = (np.log(table.numbers(metal)) for table in tables)
        yield f"jura {metal}", [scores.Split(X, y, new, truth)]


def score_real_set(splits: list[scores.Split], method: str) -> str:
    results = []
    for seed in SEEDS:
        split = splits[seed % len(splits)]
        rows = np.random.default_rng(seed).choice(len(split.y), 50, replace=False)
        post = mg.fit(split.training[rows], split.y[rows], noise_sd=split.noise_sd, method=method)
        test = slice(None, None, max(len(split.truth) // 500, 1))
        prediction = post.predict(split.test[test])
        sd = prediction.observed_sd if split.noise_sd is None else prediction.sd
        results.append((prediction.mean - split.truth[test], sd))
    return scores.format_scores(*np.hstack(results))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["sphere", "roads", "2-d", "6-d", "real"])
    parser.add_argument("--method", default="bayes")
    parser.add_argument("--brute-force", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore", mg.Notice)
    if options.brute_force:
        search.build_nodes = sample_nodes
    for case in options.cases:
        if case == "real":
            for name, splits in generate_real_sets():
                print(f"| {name} | {score_real_set(splits, options.method)} |", flush=True)
            continue
        points, unit = build_points(case)
        for nu, lengthscale, noise_sd in MODELS:
            kernel = mg.Matern(nu, unit * lengthscale, 1.0)
            cells = [score_draws(points, kernel, noise_sd, count, options.method) for count in (12, 30, 80)]
            print(f"| {case} | {nu}, {lengthscale}, {noise_sd} | {' | '.join(cells)} |", flush=True)
