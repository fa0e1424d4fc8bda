"""`meshgp emulate PARAMS [DIRECTORY]`."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import meshgp as mg
from meshgp.cli.arrays import NamedArrays, split_columns
from meshgp.cli.emulators import build_prediction_writers, read_new_parameters, write_arrays
from meshgp.cli.flags import reject_flags
from meshgp.cli.messages import announce_step, print_summary, translate_rows
from meshgp.cli.outputs import OutputWriters, check_format, check_outputs, write_outputs
from meshgp.io.result_files import FILE_COLUMNS, find_result_files
from meshgp.io.runs import Frame, choose_input_names
from meshgp.io.simulations import Results, read_npz_runs, read_results
from meshgp.io.source import get_suffix


def run_command(args: Namespace) -> None:
    if bool(args.predict) != bool(args.output):
        args.parser.error("give both --predict, a table of new parameters, and -o, the file for their fields")
    if (get_suffix(args.runs) == ".npz") == bool(args.results):
        args.parser.error("give a table of parameters and a directory of results, or one .npz file")
    check_outputs(args)
    params, results, lines, paths = _read_simulations(args)
    if args.predict:
        new_parameters = read_new_parameters(
            args, results.domain, params.columns, params.values.shape[1], paths
        )
    check_format(args.sobol, results.domain)
    with announce_step(args, "emulating"):
        with translate_rows(partial(_format_runs, lines, paths)):
            emulator = mg.emulate(
                params,
                results.fields,
                results.domain,
                modes=args.modes,
                warp=not args.no_warp,
                seed=args.seed,
            )
        if paths:
            emulator = emulator.with_lines(lines)
        writers: OutputWriters = {args.save: emulator.save}
        if args.predict:
            writers |= build_prediction_writers(args, emulator, *new_parameters)
        if args.sobol:
            writers[args.sobol] = partial(write_arrays, results.domain, _compute_sobol_arrays(args, emulator))
    write_outputs(writers)
    print_summary(args, repr(emulator).strip("<>"))


def _read_simulations(args: Namespace) -> tuple[Frame, Results, Any, list[Path]]:
    """Return the parameters, the results, and each run's line and result file. An .npz has neither."""
    domain = mg.io.read_domain(args.mesh, decimal=args.decimal) if args.mesh else None
    if not args.results:
        reject_flags(args, "inputs", "applies to a table; an .npz has its parameters in the array params")
        params, results = read_npz_runs(args.runs, args.field, domain)
        return Frame((), params), results, None, []
    table = mg.io.read_table(args.runs, decimal=args.decimal, expected=args.inputs or ())
    names = tuple(args.inputs or choose_input_names(table, None, FILE_COLUMNS))
    params = table.matrix(names)
    paths = find_result_files(table, args.results)
    check_outputs(args, paths)
    return Frame(names, params), read_results(paths, args.field, domain), table.lines, paths


def _format_runs(lines: Any, paths: list[Path], rows: Any) -> str:
    return ", ".join(f"line {lines[row]} ({paths[row].name})" if paths else f"params[{row}]" for row in rows)


def _compute_sobol_arrays(args: Namespace, emulator: mg.Emulator) -> NamedArrays:
    indices = emulator.sobol(seed=args.seed)
    return {
        f"{order}_{name}": getattr(indices, order)[axis]
        for axis, name in enumerate(split_columns(emulator.names, emulator.params))
        for order in ("first", "total")
    } | {"variance": indices.variance}
