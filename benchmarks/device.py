"""`device=` beside the default numpy path on the same machine: times, and how far the answers differ.

    python benchmarks/device.py [--device gpu] [--sizes 2000 8000] [cases]

The device's time is that of a second fit on other rows, so JAX is loaded, but each fit compiles anew.
"""

import argparse

import numpy as np
from functions import hartmann6
from harness import best_time, report

import meshgp as mg


def on_arrays(size, rng):
    X = rng.random((size, 6))
    return X, rng.normal(hartmann6(X), 0.01), rng.random((50_000, 6))


def on_sheet(size, rng, side=160):
    x, y = np.indices((side, side)).reshape(2, -1) / side
    i = (np.arange(side - 1)[:, None] * side + np.arange(side - 1)).ravel()
    cells = np.vstack([np.c_[i, i + side, i + 1], np.c_[i + 1, i + side, i + side + 1]])
    mesh, rows = mg.Mesh(np.c_[x, y, np.sin(5 * x) * y / 3], cells), rng.choice(side**2, size)
    truth = np.sin(9 * x + 4 * np.abs(np.sin(6 * y)))
    return mesh.at(rows), rng.normal(truth[rows], 0.05), mesh.everywhere()


CASES = {
    "arrays": (on_arrays, {}),
    "product": (on_arrays, {"kernel": mg.Matern(2.5, product=True)}),
    "mesh": (on_sheet, {}),
    "sum": (on_sheet, {"kernel": mg.Matern() + mg.Ambient(mg.Matern(1.5))}),
    "rank": (on_sheet, {"rank": 512}),
}


def timed(case, size, device):
    make, options = CASES[case]
    where, y, new = make(size, np.random.default_rng(0))
    fitting, post = best_time(lambda: mg.fit(where, y, device=device, **options), 1)
    predicting, (mean, sd) = best_time(lambda: ((p := post.predict(new)).mean, p.sd), 1)
    return fitting, predicting, post, mean, sd


def compare(case, size, device):
    host_fit, host_predict, host, host_mean, host_sd = timed(case, size, None)
    fitting, predicting, post, mean, sd = timed(case, size, device)
    gap = f"log likelihood {post.log_likelihood - host.log_likelihood:+.2g}"
    report(f"{case}, n = {size:,}: fit", fitting, f"numpy, {host.solver.name}", host_fit, gap)
    shift, ratio = np.max(np.abs(mean - host_mean) / host_sd), np.abs(sd / host_sd - 1).max()
    gap = f"mean within {shift:.1g} sd, sd within {ratio:.1g}"
    report(f"mean and sd at {len(mean):,} points", predicting, "numpy", host_predict, gap)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--sizes", type=int, nargs="*", default=[2000, 8000])
    options = parser.parse_args()
    for device in (None, options.device):  # so that no row pays for imports
        timed("arrays", 700, device), timed("mesh", 300, device)
    for case in options.cases:
        for size in options.sizes:
            compare(case, size, options.device)
