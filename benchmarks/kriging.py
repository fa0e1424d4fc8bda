"""Kriging beside libKriging, scikit-learn and SMT: time, held-out error and interval coverage.

python benchmarks/kriging.py [--sizes 50 200 1000 2000] [--peers libkriging sklearn smt] [--predict]
"""

import argparse
import warnings
from collections import defaultdict
from functools import partial

import numpy as np
from functions import FUNCTIONS, hartmann6
from harness import best_time, report

import meshgp as mg


def predict_mean_and_sd(post, new):
    prediction = post.predict(new)
    return prediction.mean, prediction.sd


def predict_derivatives(post, new):
    derivatives = post.predict(new).derivatives
    return derivatives.mean, derivatives.sd


def build_meshgp_fitter(kernel):
    def fit(X, y):
        post = mg.fit(X, y, kernel)
        return partial(predict_mean_and_sd, post)

    return fit


def fit_libkriging(X, y):
    import pylibkriging

    model = pylibkriging.Kriging(y, X, "matern5_2")

    def predict(new, with_derivatives=False):
        mean, sd, *_ = model.predict(new, True, False, with_derivatives)
        return mean.squeeze(), sd.squeeze()

    return predict


def fit_sklearn(X, y):
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    kernel = kernels.ConstantKernel() * kernels.Matern(np.ones(X.shape[1]), nu=2.5)
    model = GaussianProcessRegressor(kernel, normalize_y=True).fit(X, y)
    return lambda new: model.predict(new, return_std=True)


def fit_smt(X, y):
    from smt.surrogate_models import KRG

    model = KRG(corr="matern52", print_global=False, n_start=1)
    model.set_training_values(X, y)
    model.train()
    return lambda new: (model.predict_values(new)[:, 0], np.sqrt(model.predict_variances(new)[:, 0]))


MESHGP_FITTERS = {
    "meshgp": build_meshgp_fitter(None),
    "meshgp product 5/2": build_meshgp_fitter(mg.Matern(2.5, product=True)),
}
PEERS = {"libkriging": fit_libkriging, "sklearn": fit_sklearn, "smt": fit_smt}


def compare_fits(size, fitters):
    """Errors are relative to the function's own sd."""
    log_scores = defaultdict(list)
    for name, (function, input_count) in FUNCTIONS.items():
        X, new = np.split(np.random.default_rng(0).random((size + 2000, input_count)), [size])
        y = function(X)
        truth = function(new)
        cells = []
        for label, fitter in fitters.items():
            seconds, predict = best_time(partial(fitter, X, y), 3 if size < 100 else 1)
            mean, sd = predict(new)
            error = np.sqrt(np.mean((mean - truth) ** 2)) / truth.std()
            coverage = np.mean(abs(mean - truth) < 1.96 * sd)
            cells.append(f"{seconds:.2g} s, {error:.2g}, {coverage:.2f}")
            log_scores[label].append(np.log([seconds, error]))
        print(f"| {name} | {size} | {' | '.join(cells)} |", flush=True)
    means = ("{:.2g} s, {:.2g}".format(*np.exp(np.mean(scores, axis=0))) for scores in log_scores.values())
    print(f"| geometric mean | {size} | {' | '.join(means)} |")


def compare_predictions():
    X, new = np.split(np.random.default_rng(0).random((11_000, 6)), [1000])
    y = hartmann6(X)
    peers = {name: PEERS[name](X, y) for name in ("libkriging", "sklearn")}
    times = {name: best_time(partial(predict, new))[0] for name, predict in peers.items()}
    derivative_seconds = best_time(lambda: peers["libkriging"](new[:1000], True))[0]
    fastest = min(times, key=times.get)
    for label, kernel in {
        "default": None,
        "5/2": mg.Matern(2.5),
        "product 5/2": mg.Matern(2.5, product=True),
    }.items():
        post = mg.fit(X, y, kernel)
        seconds, _ = best_time(partial(predict_mean_and_sd, post, new))
        report(f"mean and sd at 10,000 points, {label}", seconds, fastest, times[fastest])
        seconds, _ = best_time(partial(predict_derivatives, post, new[:1000]))
        report(f"their derivatives at 1,000 points, {label}", seconds, "libkriging", derivative_seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="*", default=[50, 200, 1000])
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=["libkriging"])
    parser.add_argument("--predict", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    fitters = MESHGP_FITTERS | {name: PEERS[name] for name in options.peers}
    X = np.random.default_rng(1).random((700, 6))
    for fitter in fitters.values():  # excludes import times from the results
        fitter(X[:50], hartmann6(X[:50]))
    mg.fit(X, hartmann6(X))
    print(f"| function | n | {' | '.join(fitters)} |")
    for size in options.sizes:
        compare_fits(size, fitters)
    if options.predict:
        compare_predictions()
