"""Calibration with unknown noise: python calibration.py [CASE ...]

Each case has 100 true parameter sets, uniform within the range of the runs. The simulator itself gives the
observations, at 20 random vertices, with a noise sd that is log-uniform between 1% and 20% of the field's
variation. Each case takes three minutes or more.
"""

import sys
import time
import warnings

import numpy as np
import simulators

import meshgp as mg

TRUTH_COUNT = 100
SENSOR_COUNT = 20


def simulate_periodic(x, y, params):
    """Two phases that the field barely distinguishes from their aliases: about six local modes."""
    first = np.sin(9 * params[0] + 0.1 * x) * (1 + y)
    second = np.cos(7 * params[3] + 0.1 * y) * x**2
    return first + params[1] * x + (params[2] * y) ** 2 + second


def simulate_displacement(x, y, params):
    """A vector field, whose components differ in unit and in relative noise."""
    return np.column_stack(
        [1e3 * x * np.sin(2 * params[0] * x + 3 * params[1] * y), np.exp(params[2] * x - params[0] * y)]
    )


# The simulator, its parameter count, and the run count.
CASES = {
    "plume": (simulators.plume, 4, 150),
    "darcy": (simulators.darcy, 8, 100),
    "periodic": (simulate_periodic, 4, 100),
    "vector": (simulate_displacement, 3, 40),
}


def run_case(name):
    simulate, parameter_count, run_count = CASES[name]
    mesh = simulators.square(25)
    x, y = mesh.vertices.T
    rng = np.random.default_rng(0)
    params = rng.random((run_count, parameter_count))
    fields = np.array([simulate(x, y, row) for row in params])
    emulator = mg.emulate(params, fields, mesh)
    variation = np.sqrt(fields.var(axis=0).mean(axis=0))

    is_covered = []
    is_noise_covered = []
    converged_errors = []
    start_time = time.process_time()
    for seed in range(TRUTH_COUNT):
        truth = rng.uniform(params.min(axis=0), params.max(axis=0))
        vertices = rng.choice(mesh.size, SENSOR_COUNT, replace=False)
        noise_sd = 0.01 * 20 ** rng.random(variation.shape) * variation
        observed = rng.normal(simulate(x, y, truth)[vertices], noise_sd)
        with warnings.catch_warnings(action="ignore", category=mg.Notice):
            calibration = emulator.calibrate(mesh.at(vertices), observed, seed=seed)
        lower, upper = calibration.interval(0.9)
        is_covered.append((lower <= truth) & (truth <= upper))
        lower, upper = np.quantile(calibration.noise_sd, [0.05, 0.95], axis=0)
        is_noise_covered.append((lower <= noise_sd) & (noise_sd <= upper))
        if calibration.converged:
            converged_errors.append(np.max(np.abs(calibration.mean - truth) / calibration.sd))
    seconds = (time.process_time() - start_time) / TRUTH_COUNT
    cells = [
        name,
        f"90% intervals hold {np.mean(is_covered):.1%} ({np.mean(is_noise_covered):.0%} for the noise sd)",
        f"{len(converged_errors)} of {TRUTH_COUNT} converged",
        f"their largest error {max(converged_errors, default=np.nan):.1f} sd",
        f"{seconds:.2f} s each",
    ]
    print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    for case_name in sys.argv[1:] or CASES:
        run_case(case_name)
