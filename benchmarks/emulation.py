"""Field emulation: python emulation.py [small] [large] [accuracy] [podi] [calibration] [memory]

The default is the first two, which need no data. They time every method beside a textbook emulator, which is
one scikit-learn regressor for each mode. `podi` compares with SMT on public data, and takes a minute or two.
"""

import sys
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import emcee
import numpy as np
import simulators
from harness import DATA_DIRECTORY
from rows import benchmark_job
from scipy.stats import sobol_indices, uniform
from simulators import simulate_runs, square
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import meshgp as mg

FIELDS = {"graetz": "u", "elastic_block": "u1"}


class TextbookEmulator:
    """The modes that hold 99% of the variance, each with a Matern 5/2 kernel from one start."""

    def __init__(self, params, fields):
        self.modes = PCA(0.99).fit(fields)
        kernel = 1.0 * kernels.Matern(np.ones(params.shape[1]), nu=2.5)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.regressors = [
                GaussianProcessRegressor(kernel, alpha=1e-8, normalize_y=True).fit(params, scores)
                for scores in self.modes.transform(fields).T
            ]

    def predict_mean(self, params, sensor_vertices=slice(None)):
        means = np.transpose([gp.predict(params) for gp in self.regressors])
        return self.modes.mean_[sensor_vertices] + means @ self.modes.components_[:, sensor_vertices]

    def predict(self, params, sensor_vertices=slice(None)):
        means, sds = np.transpose([gp.predict(params, return_std=True) for gp in self.regressors], (1, 2, 0))
        vectors = self.modes.components_[:, sensor_vertices]
        return self.modes.mean_[sensor_vertices] + means @ vectors, np.sqrt(sds**2 @ vectors**2)

    def sample(self, count, params):
        draws = np.transpose([gp.sample_y(params, count) for gp in self.regressors])
        return self.modes.mean_ + draws @ self.modes.components_

    def calibrate(self, sensor_vertices, y, noise_sd, steps):
        """Sample with emcee's default move and 32 walkers."""

        def compute_log_density(params):
            mean, sd = self.predict(params, sensor_vertices)
            variance = sd**2 + noise_sd**2
            inside = (np.abs(params - 0.5) < 0.5).all(axis=1)
            return np.where(
                inside, -np.sum((y - mean) ** 2 / variance + np.log(variance), axis=1) / 2, -np.inf
            )

        start = np.random.default_rng(0).random((32, self.regressors[0].X_train_.shape[1]))
        emcee.EnsembleSampler(*start.shape, compute_log_density, vectorize=True).run_mcmc(start, steps)


def predict_mean_and_sd(emulator, params):
    prediction = emulator.predict(params)
    return prediction.mean, prediction.sd


def compute_scores(mean, sd, training, held_out):
    """Return the error relative to that of the mean field, and the coverage of the 95% intervals."""
    errors = mean - held_out
    relative_error = np.linalg.norm(errors) / np.linalg.norm(held_out - training.mean(axis=0))
    return relative_error, np.mean(abs(errors) <= 1.96 * sd)


def format_scores(training, held_out, *predictions):
    scores = (compute_scores(*prediction, training, held_out) for prediction in predictions if prediction)
    return " against ".join(f"error {error:.3g}, coverage {coverage:.3f}" for error, coverage in scores)


def benchmark_methods(simulator, count, side):
    mesh = square(side)
    params, fields = simulate_runs(simulator, count, side)
    new, truth = simulate_runs(simulator, 100, side, 1)
    rng = np.random.default_rng(0)
    input_count = params.shape[1]
    peers = []
    print(f"{simulator.__name__}: {count} runs of {input_count} parameters on {mesh.size:,} vertices")
    emulator = benchmark_job(
        "emulate",
        lambda: mg.emulate(params, fields, mesh),
        "textbook",
        lambda: peers.append(TextbookEmulator(params, fields)),
    )
    peer = peers[0]
    sensor_vertices = rng.choice(mesh.size, 20, replace=False)
    noise_sd = 0.05 * fields.std(axis=0).mean()
    y = rng.normal(truth[0, sensor_vertices], noise_sd)
    vertex_subset = np.arange(0, mesh.size, mesh.size // 200)
    benchmark_job(
        "mean and sd of 100 fields",
        partial(predict_mean_and_sd, emulator, new),
        "textbook",
        partial(peer.predict, new),
        partial(format_scores, fields, truth),
    )
    benchmark_job(
        "20 samples of 10 fields",
        lambda: emulator.sample(20, new[:10]),
        "textbook",
        lambda: peer.sample(20, new[:10]),
    )
    benchmark_job(
        "Sobol maps",
        emulator.sobol,
        "SciPy on the textbook's, at 200 vertices only",
        lambda: sobol_indices(
            func=lambda x: peer.predict_mean(x.T, vertex_subset).T, n=2**13, dists=[uniform()] * input_count
        ),
    )
    benchmark_job(
        "calibrate",
        lambda: emulator.calibrate(mesh.at(sensor_vertices), y, noise_sd),
        "2,000 steps of emcee",
        lambda: peer.calibrate(sensor_vertices, y, noise_sd, 100),
        lambda result, _: f"effective size {result.ess.min():.0f}",
        peer_scale=20,
    )
    benchmark_job(
        "calibrate with a discrepancy",
        lambda: emulator.calibrate(mesh.at(sensor_vertices), y, noise_sd, discrepancy=mg.Matern(1.5)),
    )
    benchmark_job("10 next runs", lambda: emulator.suggest(10))
    benchmark_job("5 folds", emulator.cross_validate)
    with TemporaryDirectory() as directory:
        path = Path(directory) / "emulator.meshgp"
        benchmark_job(
            "save", lambda: emulator.save(path), note=lambda *_: f"{path.stat().st_size / 1e6:.0f} MB"
        )
        benchmark_job("load", lambda: mg.load(path))


def benchmark_accuracy():
    """Print the mean and the worst score over five designs."""
    for simulator in simulators.INPUT_COUNTS:
        new, truth = simulate_runs(simulator, 300, seed=1000)
        for count in (15, 40, 120):
            designs = (simulate_runs(simulator, count, seed=seed) for seed in range(100, 105))
            scores = []
            for params, fields in designs:
                emulator = mg.emulate(params, fields, square(25))
                scores.append(compute_scores(*predict_mean_and_sd(emulator, new), fields, truth))
            errors, coverages = np.transpose(scores)
            print(
                f"| {simulator.__name__}, {count} runs | error {errors.mean():.3f} ({errors.max():.3f}) | "
                f"coverage {coverages.mean():.3f} ({coverages.min():.3f}) |"
            )


def load_public_runs(name):
    """Return the mesh, then (params, fields) for 100 runs to fit and 100 to score."""
    data = np.load(DATA_DIRECTORY / f"simulations/{name}.npz")
    params = data["params"]
    fields = data[FIELDS[name]].astype(float)
    parts = np.split(np.random.default_rng(0).permutation(len(params))[:200], 2)
    return mg.Mesh(data["vertices"], data["faces"]), *((params[rows], fields[rows]) for rows in parts)


def fit_and_predict(title, mesh, training, held_out, *peer):
    note = partial(format_scores, training[1], held_out[1])
    benchmark_job(
        title, lambda: predict_mean_and_sd(mg.emulate(*training, mesh), held_out[0]), *peer, note=note
    )


def benchmark_podi():
    from smt.applications import PODI

    def predict_with_podi(training, new):
        model = PODI()
        model.compute_pod(training[1].T, tol=0.9999, seed=0)
        model.set_interp_options("KRG", [{"corr": "matern52"}])
        model.set_training_values(training[0])
        model.train()
        return model.predict_values(new).T, np.sqrt(np.maximum(model.predict_variances(new).T, 0))

    for name in FIELDS:
        mesh, training, held_out = load_public_runs(name)
        fit_and_predict(
            f"{name}: fit and predict",
            mesh,
            training,
            held_out,
            "PODI",
            partial(predict_with_podi, training, held_out[0]),
        )


def benchmark_memory():
    training = simulate_runs(simulators.front, 500, 317)
    held_out = simulate_runs(simulators.front, 100, 317, 1)
    fit_and_predict("500 runs on 100,489 vertices", square(317), training, held_out)


def benchmark_calibration():
    """Calibrate from 20 sensors, with noise of 5% of the field's variation."""
    mesh, training, (params, fields) = load_public_runs("graetz")
    emulator = mg.emulate(*training, mesh)
    noise_sd = 0.05 * np.sqrt(training[1].var(axis=0).mean())

    def check_coverage(run):
        rng = np.random.default_rng(run)
        sensor_vertices = rng.choice(mesh.size, 20, replace=False)
        y = rng.normal(fields[run, sensor_vertices], noise_sd)
        lower, upper = emulator.calibrate(mesh.at(sensor_vertices), y, noise_sd).interval(0.9)
        return (lower <= params[run]) & (params[run] <= upper)

    benchmark_job(
        "graetz: 50 calibrations",
        lambda: np.mean([*map(check_coverage, range(50))]),
        note=lambda coverage, _: f"coverage of 90% intervals {coverage:.1%}",
    )


JOBS = {
    "small": partial(benchmark_methods, simulators.darcy, 50, 25),
    "large": partial(benchmark_methods, simulators.arrival, 250, 150),
    "accuracy": benchmark_accuracy,
    "podi": benchmark_podi,
    "calibration": benchmark_calibration,
    "memory": benchmark_memory,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or ["small", "large"]:
        JOBS[name]()
