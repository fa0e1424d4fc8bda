"""`meshgp validate`."""

from argparse import Namespace
from functools import partial

import numpy as np

import meshgp as mg
from meshgp.cli.arrays import get_location_columns, merge_columns
from meshgp.cli.flags import get_options, reject_flags
from meshgp.cli.messages import announce_step, print_summary
from meshgp.cli.models import load_or_fit_model
from meshgp.cli.outputs import check_format, check_outputs, write_outputs
from meshgp.plot.diagnostics import format_validation


def run_command(args: Namespace) -> None:
    check_outputs(args)
    check_format(args.output)
    model = load_or_fit_model(args, keep_rows=True)
    with announce_step(args, "validating"):
        if isinstance(model, mg.Posterior):
            _validate_posterior(args, model)
        else:
            _validate_emulator(args, model)


def _validate_posterior(args: Namespace, post: mg.Posterior) -> None:
    scores = post.validate(args.folds, seed=args.seed)
    rows = np.arange(len(scores.y))
    results = ({"observation": rows + 1} if post.lines is None else {"line": post.lines}) | {
        "value": scores.y,
        "mean": scores.mean,
        "sd": scores.sd,
        "residual": scores.residuals,
        "suspect": np.isin(rows, scores.suspects),
    }
    has_positions = post.observations.rows.weights is None
    locations = get_location_columns(post, post.observations.points) if has_positions else {}
    columns = merge_columns(locations, results)
    write_outputs(
        {
            args.output: partial(mg.io.write_table, columns=columns),
            args.plot: lambda path: mg.plot.save(mg.plot.leave_one_out(post), path),
        }
    )
    print_summary(args, f"{post}\n")
    title, entries = format_validation(post, scores, max_suspect_count=10)
    print(title, *(f"  {label:<11} {text}" for label, text in entries), sep="\n")


def _validate_emulator(args: Namespace, emulator: mg.Emulator) -> None:
    reject_flags(args, "plot", "does not apply to an emulator")
    scores = emulator.cross_validate(**get_options(args, "folds seed"))
    row_column = {"run": scores.runs} if emulator.lines is None else {"line": emulator.lines[scores.runs]}
    columns = {**row_column, "error": scores.run_errors, "coverage": scores.run_coverage}
    write_outputs({args.output: partial(mg.io.write_table, columns=columns)})
    worst_row = scores.runs[scores.run_errors.argmax()]
    location = f"params[{worst_row}]" if emulator.lines is None else f"line {emulator.lines[worst_row]}"
    print(
        f"Cross-validation of {len(scores.runs):,} runs\n"
        f"  error       {scores.error:.3g} (relative)\n"
        f"  coverage    {scores.coverage:.1%} inside their 95% intervals\n"
        f"  worst run   {location}, with error {scores.run_errors.max():.3g}"
    )
