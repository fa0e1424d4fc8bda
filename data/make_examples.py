"""Write the example data beside this file: python data/make_examples.py"""

from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.integrate import cumulative_trapezoid
from scipy.sparse.csgraph import dijkstra, minimum_spanning_tree
from scipy.spatial import Delaunay, KDTree
from scipy.stats import qmc

import meshgp as mg

HERE = Path(__file__).parent
LENGTH, WIDTH, WAVELENGTH, SPACING = 280.0, 50.0, 70.0, 2.1  # of the sheet before folding, in mm
HOLES = [(35, 16, 4.5), (105, 34, 5.0), (140, 12, 4.5), (175, 14, 4.5), (245, 31, 5.0)]  # centre and radius


def write_table(name, decimals, **columns):
    rounded = {
        key: np.round(values, decimals) if values.dtype.kind == "f" else values
        for key, values in columns.items()
    }
    mg.io.write_table(HERE / name, rounded)


def flat_sheet():
    """Points (along, across) and triangles of a strip with round holes."""
    columns, rows = round(LENGTH / SPACING), round(WIDTH / SPACING / 0.866)
    i, j = np.mgrid[: columns + 2, : rows + 1].reshape(2, -1)
    points = np.unique(np.column_stack([np.clip((i - j % 2 / 2) / columns, 0, 1), j / rows]), axis=0)
    points *= [LENGTH, WIDTH]
    for *centre, radius in HOLES:
        angles = np.linspace(0, 2 * np.pi, round(8 * radius / SPACING), endpoint=False)
        rim = centre + radius * np.column_stack([np.cos(angles), np.sin(angles)])
        points = np.vstack([points[np.linalg.norm(points - centre, axis=1) > radius + SPACING / 2], rim])
    cells = Delaunay(points).simplices
    for *centre, radius in HOLES:
        cells = cells[np.linalg.norm(points[cells].mean(axis=1) - centre, axis=1) > radius]
    return points, cells


def folded(flat):
    """The strip along a meander, whose heading swings so far that neighbouring folds nearly touch."""
    along, across = flat.T
    path = np.linspace(0, LENGTH, 4001)
    heading = 2.03 * np.sin(2 * np.pi * path / WAVELENGTH)
    x, z = (
        np.interp(along, path, cumulative_trapezoid(f(heading), path, initial=0)) for f in (np.cos, np.sin)
    )
    flare = 1 + 0.2 * (across / WIDTH - 0.3) ** 2
    return np.column_stack([(x - LENGTH / 10) * flare, across - WIDTH / 2, z])


def true_field(flat):
    """A temperature that varies along the sheet, and so differs between folds that face each other."""
    along, across = flat.T
    return 20 + 5 * np.sin(along / 21 + across / 16) + 2.5 * np.cos(along / 9.5 - across / 9) + along / 90


def surface(rng):
    flat, cells = flat_sheet()
    mesh = mg.Mesh(np.round(folded(flat) * 256) / 256, cells)
    mg.write_fields(HERE / "folded.vtu", mesh, {"truth": true_field(flat).astype(np.float32)})
    unvisited = np.linalg.norm(flat - [175, 38], axis=1) < 17
    places = flat[rng.choice(cells[~unvisited[cells].any(axis=1)], 200, replace=False)].mean(axis=1)
    x, y, z = (folded(places) + rng.normal(0, 0.15, (200, 3))).T
    sd = rng.uniform(0.1, 0.4, 200)
    write_table("folded_readings.csv", 3, x=x, y=y, z=z, value=rng.normal(true_field(places), sd), sd=sd)


def streets(rng):
    """Junctions and streets of a round town, whose halves meet at three bridges."""
    grid = np.mgrid[-12:13, -9:10].reshape(2, -1).T + rng.normal(0, 0.13, (25 * 19, 2))
    grid = grid[np.hypot(grid[:, 0] / 12.4, grid[:, 1] / 9.4) < 1]
    first, second = KDTree(grid).query_pairs(1.28, output_type="ndarray").T
    first, second = np.array(sorted(zip(first, second, strict=True))).T
    crossing = (grid[first, 0] > 1.5) != (grid[second, 0] > 1.5)
    bridge = crossing & np.isin(np.round(grid[first, 1]), [-6, 1, 7])
    first, second, bridge = (each[bridge | ~crossing] for each in (first, second, bridge))
    costs = rng.uniform(1, 2, len(first))
    tree = minimum_spanning_tree(sparse.csr_array((costs, (first, second)), shape=(len(grid),) * 2))
    kept = (sparse.csr_array(tree)[first, second] > 0) | bridge | (costs < 1.72)
    joined, ends = np.unique([first[kept], second[kept]], return_inverse=True)
    x, y = grid[joined].T
    places = 150 * np.column_stack([x + 1.3 * np.sin(y / 3.5) + 0.7 * (x > 1.5), y + 0.9 * np.sin(x / 4)])
    return np.round(places, 1), *ends.reshape(2, -1)


def network(rng):
    places, first, second = streets(rng)
    lengths = np.linalg.norm(places[first] - places[second], axis=1)
    names = np.array([f"J{number}" for number in range(len(places))])
    jams = KDTree(places).query([[50, -800], [-1100, 500], [900, 500]])[1]
    roads = sparse.csr_array((lengths, (first, second)), shape=(len(places),) * 2)
    speed = 52 - np.array([30, 18, 24]) @ np.exp(-((dijkstra(roads, False, jams) / 650) ** 2))
    write_table("roads.csv", 1, source=names[first], target=names[second], length=lengths)
    write_table("junctions.csv", 2, node=names, x=places[:, 0], y=places[:, 1], truth=speed)
    seen = np.sort(rng.choice(len(places), 70, replace=False))
    write_table(
        "road_readings.csv", 1, node=names[seen], value=rng.normal(speed[seen], 1.5), sd=np.full(70, 1.5)
    )


def amplitude(frequency, damping):
    """The simulator: the amplitude of a driven oscillator, relative to its static deflection."""
    return 1 / np.hypot(1 - frequency**2, 2 * damping * frequency)


def runs(rng):
    box = [0.2, 0.2], [2.0, 0.8]
    design = qmc.LatinHypercube(2, optimization="random-cd", rng=rng).random(30)
    frequency, damping = np.round(qmc.scale(design, *box), 4).T
    write_table("runs.csv", 6, frequency=frequency, damping=damping, value=amplitude(frequency, damping))
    frequency, damping = rng.uniform(*box, (8, 2)).T
    write_table("new_inputs.csv", 2, frequency=frequency, damping=damping)


if __name__ == "__main__":
    for write in (surface, network, runs):
        write(np.random.default_rng(0))
