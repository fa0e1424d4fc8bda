"""Simulators of different character on the unit square. Each maps a point of the unit cube to a field."""

from functools import cache

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial import Delaunay

import meshgp as mg


@cache
def square(side):
    plane = np.mgrid[0 : 1 : side * 1j, 0 : 1 : side * 1j].reshape(2, -1).T
    return mg.Mesh(plane, Delaunay(plane).simplices)


def front(x, y, params):
    """A sharp wavy front, whose position, tilt and waviness vary."""
    offset = x - 0.2 - 0.6 * params[0] - 0.3 * (params[1] - 0.5) * (y - 0.5)
    return np.tanh((offset - 0.05 * params[2] * np.sin(6 * y)) / 0.02)


def plume(x, y, params):
    """A Gaussian bump whose position, width and mass vary: peaked, and not of low rank."""
    width = 0.06 * 3 ** params[2]
    squared_distance = (x - 0.2 - 0.6 * params[0]) ** 2 + (y - 0.2 - 0.6 * params[1]) ** 2
    return 4 ** params[3] * np.exp(-squared_distance / 2 / width**2) / width


def darcy(x, y, params):
    """Pressure under uniform recharge, with a log-normal conductivity of eight terms: smooth, many inputs."""
    side = round(len(x) ** 0.5)
    terms = [(i, j) for i in range(3) for j in range(3)][1:]
    waves = [np.cos(np.pi * i * x) * np.cos(np.pi * j * y) / np.hypot(i, j) for i, j in terms]
    conductivity = np.exp(2 * (params - 0.5) @ waves)
    difference = sparse.eye_array(side - 1, side, k=1) - sparse.eye_array(side - 1, side)
    eye = sparse.eye_array(side)
    incidence = sparse.vstack([sparse.kron(difference, eye), sparse.kron(eye, difference)], "csr")
    stiffness = incidence.T @ sparse.diags_array(abs(incidence) @ conductivity / 2) @ incidence
    return spsolve((stiffness + sparse.diags_array(1e3 * (x == 0))).tocsc(), np.full(len(x), 1 / len(x)))


def resonance(x, y, params):
    """The amplitude of a damped, driven membrane: narrow peaks in frequency, and heavy tails."""
    frequency = 3.5 + 4.5 * params[0]
    damping = 0.1 + 0.4 * params[1]
    source = 0.2 + 0.25 * params[2]
    i, j = np.pi * np.mgrid[1:5, 1:5].reshape(2, -1, 1)
    response = np.sin(i * source) * np.sin(j * 0.3) / (i**2 + j**2 - frequency**2 + 1j * damping * frequency)
    return np.abs((response * np.sin(i * x) * np.sin(j * y)).sum(axis=0))


def buckling(x, y, params):
    """A plate that is nearly flat below a critical load, and then snaps to either of two shapes."""
    amplitude = np.sqrt(max(2 * params[0] - 0.6 - 0.4 * params[1], 0))
    return (amplitude * np.sin((1 + (params[1] > 0.6)) * np.pi * x) + 0.2 * params[2] * x * (1 - x)) * np.sin(
        np.pi * y
    )


def arrival(x, y, params):
    """The time of the first of two waves: kinked in the parameters and in space."""
    first = np.hypot(x - 0.4 * params[0], y - params[1]) / (0.5 + params[2])
    return np.minimum(first, 0.5 * params[3] + np.hypot(x - 1, y - params[4]))


def stochastic(x, y, params):
    """Counts with Poisson noise, seeded by the parameters."""
    rate = 200 * (0.2 + params[0]) * np.exp(-3 * params[1] * x - y**2)
    return np.random.default_rng(params.view(np.uint64)).poisson(rate).astype(float)


def layer(x, y, params):
    """A boundary layer, whose width spans two and a half orders but is sampled evenly."""
    return np.exp(-x / (0.003 + params[0])) * (1 + params[1] * np.sin(3 * y)) / np.sqrt(0.003 + params[0])


INPUT_COUNTS = {front: 3, layer: 2, plume: 4, darcy: 8, resonance: 3, buckling: 3, arrival: 5, stochastic: 2}


def simulate_runs(simulator, count, side=25, seed=0):
    """Return uniform random parameters (count, d), and their fields on `square(side)`."""
    design = np.random.default_rng(seed).random((count, INPUT_COUNTS[simulator]))
    x, y = square(side).vertices.T
    fields = np.empty((count, len(x)))
    for field, params in zip(fields, design, strict=True):
        field[:] = simulator(x, y, params)
    return design, fields
