"""Held-out scores of the candidate kernels on real data, as the tables of docs/accuracy.md.

python benchmarks/scores.py [SET ...] [--kernels NAME ...]
"""

import argparse
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import DATA_DIRECTORY

import meshgp as mg

EXAMPLE_DIRECTORY = Path(__file__).resolve().parents[1] / "data"
KERNELS = {
    "default": ("Matern()", mg.Matern()),
    "1": ("Matern(1)", mg.Matern(1)),
    "1.5": ("Matern(1.5)", mg.Matern(1.5)),
    "2.5": ("Matern(2.5)", mg.Matern(2.5)),
    "sum": ("Matern() + Ambient(Matern(1.5))", mg.Matern() + mg.Ambient(mg.Matern(1.5))),
    "ambient-1.5": ("Ambient(Matern(1.5))", mg.Ambient(mg.Matern(1.5))),
    "ambient": ("Ambient(Matern())", mg.Ambient(mg.Matern())),
}
METALS = ("Cd", "Co", "Cr", "Cu", "Ni", "Pb", "Zn")


@dataclass(frozen=True)
class Split:
    """With known noise, `truth` is the field itself. Without, it is held-out observations."""

    training: mg.Sites
    y: np.ndarray
    test: mg.Sites
    truth: np.ndarray
    noise_sd: Any = None

    def compute_errors_and_sds(self, kernel: Any) -> tuple[np.ndarray, np.ndarray]:
        prediction = mg.fit(self.training, self.y, kernel, noise_sd=self.noise_sd).predict(self.test)
        sd = prediction.observed_sd if self.noise_sd is None else prediction.sd
        return prediction.mean - self.truth, sd


def build_split(sites: mg.Sites, values: np.ndarray, training: np.ndarray, test: np.ndarray) -> Split:
    return Split(sites[training], values[training], sites[test], values[test])


def split_atrium(field: str, count: int) -> Iterator[Split]:
    mesh = mg.read_mesh(DATA_DIRECTORY / "la_fibernet/LA_model.vtk")
    truth = mesh.point_data[field]
    for rng in map(np.random.default_rng, range(3)):
        rows = rng.choice(mesh.size, count, replace=False)
        yield Split(mesh.at(rows), truth[rows] + rng.normal(0, 1, count), mesh.everywhere(), truth, 1)


def split_cortex(field: str) -> Iterator[Split]:
    mesh = mg.read_mesh(DATA_DIRECTORY / "fsaverage5/pial_left.gii.gz")
    (values,) = mg.io.read_fields(DATA_DIRECTORY / f"fsaverage5/{field}_left.gii.gz").values()
    order = np.random.default_rng(0).permutation(mesh.size)
    yield build_split(mesh.everywhere(), values, order[:1500], order[1500:3500])


def split_clinical() -> Iterator[Split]:
    mesh = mg.read_mesh(DATA_DIRECTORY / "la_openep/openep_mesh_2_dense.vtk")
    values = mesh.point_data["LAT"]
    for rng in map(np.random.default_rng, range(3)):
        order = rng.permutation(np.flatnonzero(np.isfinite(values)))
        yield build_split(mesh.everywhere(), values, order[:1000], order[1000:])


def split_roads() -> Iterator[Split]:
    graph = mg.read_graph(
        DATA_DIRECTORY / "pems/edges.csv", length="length_m", nodes=DATA_DIRECTORY / "pems/nodes.csv"
    )
    data = mg.io.read_observations(DATA_DIRECTORY / "pems/observations.csv", graph, value="speed_mph")
    folds = np.random.default_rng(0).permutation(len(data.y)) % 5
    for fold in range(5):
        yield build_split(data.sites, data.y, folds != fold, folds == fold)


def split_folded() -> Iterator[Split]:
    mesh = mg.read_mesh(EXAMPLE_DIRECTORY / "folded.vtu")
    data = mg.io.read_observations(EXAMPLE_DIRECTORY / "folded_readings.csv", mesh)
    yield Split(data.sites, data.y, mesh.everywhere(), mesh.point_data["truth"], data.noise_sd)


def format_scores(errors: np.ndarray, sds: np.ndarray) -> str:
    """Format the RMSE, the mean negative log density, and the fraction of errors within 1.96 sd."""
    z = errors / sds
    log_score = np.mean(z**2 / 2 + np.log(np.sqrt(2 * np.pi) * sds))
    return f"{np.sqrt(np.mean(errors**2)):#.3g} | {log_score:.3f} | {np.mean(np.abs(z) < 1.96):.3f}"


def compare_kernels(name: str, kernels: list[str]) -> None:
    splits = list(FIELDS[name]())
    for label, kernel in (KERNELS[key] for key in kernels):
        errors, sds = np.hstack([split.compute_errors_and_sds(kernel) for split in splits])
        print(f"| {name} | `{label}` | {format_scores(errors, sds)} |", flush=True)


def stack_columns(table: Any, *names: str) -> np.ndarray:
    return np.column_stack([table.numbers(name) for name in names])


def score_meuse() -> None:
    table = mg.io.read_table(DATA_DIRECTORY / "kriging/meuse.csv")
    X = stack_columns(table, "x", "y")
    y = np.log(table.numbers("zinc"))
    for label, covariates in ("none", None), ("sqrt(dist)", np.sqrt(table.numbers("dist"))):
        leave_one_out = mg.fit(X, y, covariates=covariates).leave_one_out()
        print(
            f"| meuse | log zinc | {label} | {format_scores(leave_one_out.mean - y, leave_one_out.sd)} |",
            flush=True,
        )


def build_indicators(tables: list[Any], factors: tuple[str, ...]) -> list[np.ndarray | None]:
    """For each table, a column for every level of the factors but the first, which the constant covers."""
    levels = [(name, level) for name in factors for level in sorted(set(tables[0].text(name)))[1:]]
    return [
        np.column_stack([np.asarray(table.text(name)) == level for name, level in levels]).astype(float)
        if levels
        else None
        for table in tables
    ]


def score_jura() -> None:
    tables = [mg.io.read_table(DATA_DIRECTORY / f"kriging/jura_{part}.csv") for part in ("pred", "val")]
    X, new = (stack_columns(table, "Xloc", "Yloc") for table in tables)
    for metal in METALS:
        y, truth = (np.log(table.numbers(metal)) for table in tables)
        for factors in (), ("Landuse",), ("Rock",), ("Landuse", "Rock"):
            training, test = build_indicators(tables, factors)
            prediction = mg.fit(X, y, covariates=training).predict(new, covariates=test)
            scores = format_scores(prediction.mean - truth, prediction.observed_sd)
            print(f"| jura | log {metal} | {', '.join(factors) or 'none'} | {scores} |", flush=True)


FIELDS = {
    "plain-250": partial(split_atrium, "activation_times", 250),
    "plain-1000": partial(split_atrium, "activation_times", 1000),
    "scar-250": partial(split_atrium, "activation_times_scar", 250),
    "scar-1000": partial(split_atrium, "activation_times_scar", 1000),
    "clinical": split_clinical,
    "thick": partial(split_cortex, "thick"),
    "sulc": partial(split_cortex, "sulc"),
    "roads": split_roads,
    "folded": split_folded,
}
SOILS = {"meuse": score_meuse, "jura": score_jura}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"of {', '.join(FIELDS | SOILS)}")
    parser.add_argument("--kernels", nargs="+", choices=KERNELS, default=list(KERNELS))
    arguments = parser.parse_args()
    if unknown := set(arguments.sets) - set(FIELDS | SOILS):
        parser.error(f"no such set: {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore", mg.Notice)
    for name in arguments.sets or FIELDS | SOILS:
        if name in SOILS:
            SOILS[name]()
        else:
            compare_kernels(name, arguments.kernels)
