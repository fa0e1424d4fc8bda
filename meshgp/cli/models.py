"""Fitting or loading the model that a command's files and flags specify."""

from argparse import Namespace
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

import meshgp as mg
from meshgp.cli.flags import (
    DOMAIN_FILE_FLAGS,
    DOMAIN_ONLY_FLAGS,
    GRAPH_FLAGS,
    LOCATION_FLAGS,
    MODEL_FLAGS,
    RUNS_ONLY_FLAGS,
    get_options,
    reject_flags,
)
from meshgp.cli.messages import announce_step, show_rows_as_lines
from meshgp.fitting.streams.chunks import BLOCK_ROWS
from meshgp.io.domains import DOMAIN_SUFFIXES, add_fields
from meshgp.io.runs import Runs, extract_runs
from meshgp.io.saved import is_saved
from meshgp.io.source import get_suffix
from meshgp.support.errors import notify
from meshgp.support.frames import check_planar_columns

# The class, and the flags that do not apply to it.
_KERNELS = {
    "matern": (mg.Matern, "power"),
    "rbf": (mg.RBF, "nu product power"),
    "power-exponential": (mg.PowerExponential, "nu product"),
}


class LineIndex:
    """The file line of each row of a stream, stored only where line - row changes."""

    def __init__(self) -> None:
        self.row_count = 0
        self.breakpoints: list[Any] = []  # arrays (2, k) of rows and their offsets

    def append_lines(self, lines: Any) -> None:
        rows = self.row_count + np.arange(len(lines))
        is_breakpoint = np.append(True, np.diff(lines) != 1)
        self.breakpoints.append(np.array([rows[is_breakpoint], (lines - rows)[is_breakpoint]]))
        self.row_count += len(lines)

    def __getitem__(self, rows: Any) -> Any:
        starts, offsets = np.hstack(self.breakpoints)
        return rows + offsets[np.searchsorted(starts, rows, side="right") - 1]


def load_or_fit_model(args: Namespace, keep_rows: bool) -> Any:
    """Return the posterior or emulator of `args.files`: a saved model, a domain and observations, or runs."""
    path, *other_paths = args.files
    if not other_paths and is_saved(path):
        reject_flags(args, f"{MODEL_FLAGS} {DOMAIN_FILE_FLAGS}", "cannot change a saved model; give the data")
        return load_model(args, path)
    if len(other_paths) == 1:
        reject_flags(args, RUNS_ONLY_FLAGS, "applies to a table of runs, not to a mesh or graph")
        return fit_observations(args, read_domain(args, path), other_paths[0], keep_rows)
    if other_paths or get_suffix(path) in DOMAIN_SUFFIXES:
        args.parser.error("give a mesh or graph and its observations, a table of runs, or a saved model")
    reject_flags(args, DOMAIN_ONLY_FLAGS, "applies to a mesh or graph, not to a table of runs")
    return fit_runs(args, read_runs(args, path)[0])


def load_model(args: Namespace, path: str) -> Any:
    with announce_step(args, f"reading {path}"):
        model = mg.load(path)
    if isinstance(model, mg.Posterior) and model.model.mean.covariate_count != len(
        model.model.covariate_names
    ):
        raise mg.InputError(
            f"the covariates in {path} have no names",
            remedy="in Python, save post.named(covariates=[...]) instead",
        )
    return model


def check_table_path(args: Namespace, path: str, usage: str) -> None:
    """Exit with a usage error if `path` is a saved model or a mesh, not a table."""
    if get_suffix(path) in DOMAIN_SUFFIXES or is_saved(path):
        args.parser.error(f"{path} is not a table; {usage}")


def read_domain(args: Namespace, path: str) -> Any:
    if is_saved(path):
        args.parser.error(f"{path} was saved by meshgp; give a mesh or graph file, or use meshgp predict")
    with announce_step(args, f"reading {path}"):
        options = get_options(args, f"boundary decimal {GRAPH_FLAGS}")
        domain = mg.io.read_domain(path, weld=not args.no_weld, **options)
    if args.point_data:
        add_fields(domain, args.point_data)
    if domain.dimension == 0:
        reject_flags(args, "boundary", "does not apply to a graph with weights")
    return domain


def fit_observations(args: Namespace, domain: Any, path: str, keep_rows: bool = False) -> mg.Posterior:
    """Fit the table in `path`. One of over `BLOCK_ROWS` rows is streamed, unless `keep_rows` is set."""
    check_table_path(args, path, "give the mesh or graph first, and then its observations")
    settings = _get_fit_settings(args)
    options = get_options(args, f"value sd covariates decimal {LOCATION_FLAGS}")
    lines = LineIndex()

    def unpack_chunk(chunk: Any) -> tuple[Any, ...]:
        lines.append_lines(chunk.lines)
        return chunk.sites, chunk.y, select_noise_sd(args, chunk.noise_sd), chunk.covariates

    with announce_step(args, f"reading {path}"):
        if keep_rows:
            where, y, noise_sd, covariates = unpack_chunk(mg.io.read_observations(path, domain, **options))
            settings |= {"y": y, "noise_sd": noise_sd, "covariates": covariates}
        else:
            where = _prefetch(map(unpack_chunk, mg.io.iter_observations(path, domain, BLOCK_ROWS, **options)))
    with announce_step(args, "fitting"), show_rows_as_lines(path, lines):
        post = mg.fit(where, **settings)
    return post.named(
        covariates=args.covariates or (),
        lines=None if post.streamed else lines[np.arange(lines.row_count)],
    )


def _prefetch(chunks: Iterator[Any]) -> Iterator[Any]:
    """Read the first chunk now. Unlike a list, its iterator releases it once it is consumed."""
    return chain(iter([next(chunks)]), chunks)


def read_runs(args: Namespace, path: str, new_path: str | None = None) -> tuple[Runs, Any]:
    """Return the runs in `path`, and the table of new inputs in `new_path` or None."""
    check_table_path(args, path, "use meshgp fit for a mesh or graph, and meshgp predict for a saved model")
    table = mg.io.read_table(
        path, decimal=args.decimal, expected=[args.value or "value", *(args.inputs or ())]
    )
    new_table = mg.io.read_table(new_path, decimal=args.decimal, expected=table.names) if new_path else None
    runs = extract_runs(table, new_table, **get_options(args, "value sd inputs covariates"))
    check_planar_columns(runs.inputs.columns)
    if new_table is not None:
        new_table.matrix([*runs.inputs.columns, *(args.covariates or ())])  # refuse bad cells before the fit
    return runs, new_table


def fit_runs(args: Namespace, runs: Runs) -> mg.Posterior:
    settings = _get_fit_settings(args)
    noise_sd = select_noise_sd(args, runs.noise_sd)
    with announce_step(args, "fitting"), show_rows_as_lines(runs.table.path, runs.table.lines):
        post = mg.fit(runs.inputs, runs.y, noise_sd=noise_sd, covariates=runs.covariates, **settings)
    return post.named(runs.inputs.columns, args.covariates or (), runs.table.lines)


def select_noise_sd(args: Namespace, column: Any) -> Any:
    if args.noise_sd is not None and column is not None:
        notify("overrides the table's sd column", argument="noise_sd")
    return column if args.noise_sd is None else args.noise_sd


def _get_fit_settings(args: Namespace) -> dict[str, Any]:
    kernel_name = args.kernel or "matern"
    kernel_class, inapplicable_flags = _KERNELS[kernel_name]
    reject_flags(args, inapplicable_flags, f"does not apply to --kernel {kernel_name}")
    kernel = kernel_class(**get_options(args, "lengthscale variance nu product power"))
    if options := get_options(args, "ambient ambient_nu ambient_lengthscale ambient_variance"):
        if args.ambient == "rbf":
            reject_flags(args, "ambient_nu", "does not apply to --ambient rbf")
        ambient_class, _ = _KERNELS[options.pop("ambient", "matern")]
        parameters = {keyword.removeprefix("ambient_"): value for keyword, value in options.items()}
        kernel += mg.Ambient(ambient_class(**parameters))
    return {"kernel": kernel} | get_options(args, "trend extra_noise_sd method rank seed warp solver device")
