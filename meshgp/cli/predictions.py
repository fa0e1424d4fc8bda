"""Predicting from a posterior at the locations that the flags specify, and writing the outputs."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import meshgp as mg
from meshgp.cli.arrays import (
    compute_field_arrays,
    compute_gradient_arrays,
    get_location_columns,
    get_vertex_covariates,
    merge_columns,
    needs_gradient,
    split_columns,
)
from meshgp.cli.flags import LOCATION_FLAGS, get_options, reject_flags
from meshgp.cli.messages import announce_step, show_rows_as_lines
from meshgp.cli.outputs import OutputWriters, check_format, output_table, write_outputs
from meshgp.io.covariates import select_vertex_covariates
from meshgp.io.runs import extract_inputs
from meshgp.io.site_tables import read_site_table


def prepare_domain_outputs(args: Namespace, domain: Any, covariates: Sequence[str]) -> Any:
    """Raise the errors that the outputs would raise after the fit. Return the locations in --at, or None."""
    if not needs_gradient(args):
        reject_flags(args, "on_cells", "needs --gradient, --speed or --slower-than")
    else:
        if args.predict or Path(args.output or "").suffix.lower() not in (".vtu", ".ply", ".npz", ".graphml"):
            reject_flags(args, "on_cells", "needs a whole map in a .vtu, .ply, .graphml or .npz file")
        domain.gradient(domain.everywhere()[domain.used.argmax()])
    if args.plot or args.report or needs_gradient(args) or (args.output and not args.predict):
        select_vertex_covariates(domain, covariates)
    check_format(args.output, None if args.predict else domain)
    options = get_options(args, f"decimal {LOCATION_FLAGS}")
    return read_site_table(args.predict, domain, covariates=covariates, **options) if args.predict else None


def write_domain_outputs(
    args: Namespace, post: mg.Posterior, locations: Any, print_map: bool = False
) -> None:
    """Predict at `locations`, or else at every vertex if there is an --output or `print_map` is set."""
    writers = _build_model_writers(args, post, vars(args).get("value") or "")
    with announce_step(args, "predicting"):
        if locations:
            with show_rows_as_lines(args.predict, locations.table.lines):
                arrays = compute_field_arrays(
                    args, post.predict(locations.sites, covariates=locations.covariates)
                )
                arrays |= compute_gradient_arrays(args, post, locations.sites)
            output_table(args, merge_columns(locations.table.get_output_columns(), arrays), writers)
        elif args.output or print_map:
            _write_map(args, post, post.domain, writers)
        else:
            write_outputs(writers)


def _write_map(args: Namespace, post: mg.Posterior, domain: Any, writers: OutputWriters) -> None:
    point_data = compute_field_arrays(args, post.predict(covariates=get_vertex_covariates(post)))
    cell_data = {}
    if args.on_cells:
        cell_data = compute_gradient_arrays(args, post, None)
    else:
        point_data |= compute_gradient_arrays(args, post, domain.everywhere())
    if args.output:
        write_outputs(
            {args.output: lambda path: mg.write_fields(path, domain, point_data, cell_data)} | writers
        )
    else:
        output_table(args, get_location_columns(post, domain.everywhere()) | point_data, writers)


def write_runs_outputs(args: Namespace, post: mg.Posterior, new_table: Any, name: str = "") -> None:
    """Predict at the rows of `new_table`, unless it is None. `name` is that of the output column."""
    writers = _build_model_writers(args, post, name)
    if new_table is None:
        return write_outputs(writers)
    model = post.model
    points = extract_inputs(new_table, model.input_names, model.input_count)
    covariates = new_table.matrix(model.covariate_names)
    with announce_step(args, "predicting"), show_rows_as_lines(args.predict, new_table.lines):
        prediction = post.predict(points, covariates=covariates)
        arrays = compute_field_arrays(args, prediction)
        if args.derivatives:
            for statistic in ("mean", "sd"):
                columns = split_columns(model.input_names, getattr(prediction.derivatives, statistic))
                arrays |= {f"d{statistic}_d{input_name}": column for input_name, column in columns.items()}
    output_table(args, merge_columns(new_table.get_output_columns(), arrays), writers)


def _build_model_writers(args: Namespace, post: mg.Posterior, name: str) -> OutputWriters:
    """Return the writers of --save, --plot and --report."""
    covariates = get_vertex_covariates(post) if args.plot or args.report else None
    return {
        vars(args).get("save"): post.save,
        args.plot: lambda path: mg.plot.save(mg.plot.overview(post, name=name, covariates=covariates), path),
        args.report: lambda path: mg.plot.report(post, path, name=name, covariates=covariates),
    }
