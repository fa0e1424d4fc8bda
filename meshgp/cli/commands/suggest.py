"""`meshgp suggest`."""

from argparse import Namespace
from typing import Any

import meshgp as mg
from meshgp.cli.arrays import (
    NamedArrays,
    get_bounds,
    get_location_columns,
    get_vertex_covariates,
    split_columns,
)
from meshgp.cli.calibration import calibrate_emulator, load_emulator, read_outputs
from meshgp.cli.flags import (
    DOMAIN_FILE_FLAGS,
    DOMAIN_ONLY_FLAGS,
    LOCATION_FLAGS,
    MODEL_FLAGS,
    get_options,
    reject_flags,
)
from meshgp.cli.messages import announce_step, print_summary, show_rows_as_lines
from meshgp.cli.models import load_or_fit_model
from meshgp.cli.outputs import check_format, check_outputs, output_table
from meshgp.io.output.fields import build_site_columns
from meshgp.io.runs import extract_inputs
from meshgp.io.site_tables import read_site_table


def run_command(args: Namespace) -> None:
    if args.criterion != "ei":
        reject_flags(args, "maximize threshold", "needs --criterion ei")
    check_outputs(args)
    check_format(args.output)
    if args.criterion == "sensors":
        output_table(args, _suggest_sensors(args), {})
        return
    model = load_or_fit_model(args, keep_rows=False)
    with announce_step(args, "choosing"):
        if isinstance(model, mg.Posterior):
            output_table(args, _suggest_locations(args, model), {})
            print_summary(args, model, has_printed_table=not args.output)
        else:
            reject_flags(args, f"{DOMAIN_ONLY_FLAGS} criterion candidates", "does not apply to an emulator")
            params = model.suggest(args.count, get_bounds(args, model.names, model.params), args.seed)
            output_table(args, split_columns(model.names, params), {})


def _suggest_locations(args: Namespace, post: mg.Posterior) -> NamedArrays:
    options = get_options(args, "count criterion threshold seed")
    options |= {"minimize": not args.maximize, "covariates": get_vertex_covariates(post)}
    if post.domain is not None:
        reject_flags(args, "bounds", "applies to runs; on a mesh or graph, give --candidates")
    if args.candidates:
        reject_flags(args, "bounds", "and --candidates are mutually exclusive")
        lines, candidate_options = _read_candidates(args, post)
        with show_rows_as_lines(args.candidates, lines):
            return get_location_columns(post, mg.design.suggest(post, **options | candidate_options))
    if post.domain is None:
        if post.model.covariate_names:
            raise mg.InputError(
                "the covariates are unknown between the runs",
                remedy="give {candidates}, a table that has them",
            )
        options["bounds"] = get_bounds(args, post.model.input_names, post.observations.rows.points)
    return get_location_columns(post, mg.design.suggest(post, **options))


def _read_candidates(args: Namespace, post: mg.Posterior) -> tuple[Any, dict[str, Any]]:
    """Return the file lines of the candidates, and the options of `suggest` that hold them."""
    if post.domain is not None:
        locations = read_site_table(
            args.candidates, post.domain, **get_options(args, f"decimal {LOCATION_FLAGS}")
        )
        return locations.table.lines, {"candidates": locations.sites}
    table = mg.io.read_table(args.candidates, decimal=args.decimal, expected=post.model.input_names)
    return table.lines, {
        "candidates": extract_inputs(table, post.model.input_names, post.model.input_count),
        "covariates": table.matrix(post.model.covariate_names),
    }


def _suggest_sensors(args: Namespace) -> NamedArrays:
    """Place sensors for an emulator, or further ones given a table of observations."""
    path, *observation_paths = args.files
    if len(observation_paths) > 1:
        args.parser.error("with --criterion sensors, give an emulator and at most one table of observations")
    allowed = {"noise_sd", "value", "sd"} if observation_paths else {"noise_sd"}
    unused = [keyword for keyword in f"{MODEL_FLAGS} {DOMAIN_FILE_FLAGS}".split() if keyword not in allowed]
    reject_flags(args, " ".join(unused), "does not apply to --criterion sensors")
    model = emulator = load_emulator(args, path)
    options = get_options(args, "count criterion noise_sd seed")
    if args.candidates and emulator.domain is None:
        options["candidates"] = read_outputs(args, args.candidates)[1]
    elif args.candidates:
        location_options = get_options(args, f"decimal {LOCATION_FLAGS}")
        options["candidates"] = read_site_table(args.candidates, emulator.domain, **location_options).sites
    if observation_paths:
        model = calibrate_emulator(args, emulator, observation_paths[0])
        print_summary(args, model, has_printed_table=not args.output)
    else:
        options["bounds"] = get_bounds(args, emulator.names, emulator.params)
    with announce_step(args, "choosing"):
        sites = mg.design.suggest(model, **options)
    return {"output": sites} if emulator.domain is None else build_site_columns(sites)
