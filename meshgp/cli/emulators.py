"""Predicting from an emulator, and writing its fields."""

from argparse import Namespace
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import meshgp as mg
from meshgp.cli.arrays import NamedArrays, compute_field_arrays
from meshgp.cli.messages import show_rows_as_lines
from meshgp.cli.outputs import OutputWriters, check_format, check_outputs
from meshgp.io.output.series import list_series_paths, write_series
from meshgp.io.output.tables import write_npz
from meshgp.io.runs import extract_inputs


def read_new_parameters(
    args: Namespace, domain: Any, names: Sequence[str], parameter_count: int, input_paths: Iterable[Path] = ()
) -> tuple[Any, Any]:
    """Return the parameters (q, d) in --predict and their lines. Check that --output can hold the fields."""
    table = mg.io.read_table(args.predict, decimal=args.decimal, expected=names)
    params = extract_inputs(table, names, parameter_count)
    paths = [args.output]
    if Path(args.output).suffix.lower() == ".pvd":
        if domain is None:
            raise mg.InputError(f"cannot write {args.output} without a mesh", remedy="write .csv or .npz")
        paths = list_series_paths(args.output, len(params))
        check_outputs(args, input_paths, paths)
    check_format(paths[0], domain)
    return params, table.lines


def build_prediction_writers(
    args: Namespace, emulator: mg.Emulator, params: Any, lines: Any
) -> OutputWriters:
    with show_rows_as_lines(args.predict, lines):
        arrays = compute_field_arrays(args, emulator.predict(params))
    suffix = Path(args.output).suffix.lower()
    if suffix == ".npz":
        return {args.output: partial(write_npz, arrays={"params": params} | arrays)}
    runs = [{name: array[row] for name, array in arrays.items()} for row in range(len(params))]
    if suffix == ".pvd":
        return {args.output: partial(write_series, count=len(runs))} | {
            path: partial(write_arrays, emulator.domain, run)
            for path, run in zip(list_series_paths(args.output, len(runs)), runs, strict=True)
        }
    numbered_arrays = {f"{name}_{number}": run[name] for number, run in enumerate(runs, 1) for name in run}
    return {
        args.output: partial(write_arrays, emulator.domain, numbered_arrays if len(runs) > 1 else runs[0])
    }


def write_arrays(domain: Any, arrays: NamedArrays, path: Path) -> None:
    """Write point arrays on `domain`, or a table if it is None."""
    return mg.io.write_table(path, arrays) if domain is None else mg.write_fields(path, domain, arrays)
