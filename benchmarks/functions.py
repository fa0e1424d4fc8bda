"""Standard test functions of computer experiments, each on the unit cube."""

import numpy as np


def branin(X):
    a = 15 * X[:, 0] - 5
    b = 15 * X[:, 1]
    residual = b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6
    return residual**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def _evaluate_hartmann(X, rates, centres):
    exponents = (np.array(rates) * (X[:, None] - 1e-4 * np.array(centres)) ** 2).sum(axis=2)
    return -np.exp(-exponents) @ [1, 1.2, 3, 3.2]


def hartmann3(X):
    centres = [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
    return _evaluate_hartmann(X, [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]], centres)


def hartmann6(X):
    rates = [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
    centres = [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
    return _evaluate_hartmann(X, rates, centres)


def borehole(X):
    low = np.array([0.05, 100, 63070, 990, 63.1, 700, 1120, 9855])
    high = np.array([0.15, 50000, 115600, 1110, 116, 820, 1680, 12045])
    inputs = (low + X * (high - low)).T
    (
        well_radius,
        influence_radius,
        upper_transmissivity,
        upper_head,
        lower_transmissivity,
        lower_head,
        length,
        conductivity,
    ) = inputs
    log_ratio = np.log(influence_radius / well_radius)
    well_term = 2 * length * upper_transmissivity / (log_ratio * well_radius**2 * conductivity)
    resistance = log_ratio * (1 + well_term + upper_transmissivity / lower_transmissivity)
    return 2 * np.pi * upper_transmissivity * (upper_head - lower_head) / resistance


FUNCTIONS = {
    "branin": (branin, 2),
    "hartmann3": (hartmann3, 3),
    "hartmann6": (hartmann6, 6),
    "borehole": (borehole, 8),
}
