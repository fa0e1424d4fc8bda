"""A command's output files: checked before the computation, and replaced together after it."""

from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import meshgp as mg
from meshgp.cli.flags import get_options
from meshgp.cli.signals import defer_signals, handle_signals, raise_exit
from meshgp.io.meshes.cardiac import get_carp_paths
from meshgp.io.output.tables import get_table_writer, print_table
from meshgp.io.output.target import open_output_path
from meshgp.support.atomic import check_writable

type OutputWriters = dict[Any, Callable[[Path], object]]  # by path; a path of None is skipped


def check_outputs(args: Namespace, more_inputs: Iterable[Any] = (), more_outputs: Iterable[Any] = ()) -> None:
    """Refuse an output path that is not writable, is an input, is repeated or has the wrong suffix."""
    inputs = get_options(args, "domain observations runs model predict nodes point_data mesh candidates")
    outputs = get_options(args, "output save plot report sobol")
    named_inputs = [*inputs.values(), *vars(args).get("files", ()), *more_inputs]
    input_paths = [path for name in named_inputs for path in get_carp_paths(name) if path.exists()]
    targets = set()
    for output in [*outputs.values(), *more_outputs]:
        target = check_writable(output)
        if target.exists() and any(map(target.samefile, input_paths)):
            raise mg.InputError(f"cannot write {output}: it is one of the inputs", remedy="use another name")
        if target in targets:
            raise mg.InputError(f"{output} is named for two outputs", remedy="give each its own file")
        targets.add(target)
    if "plot" in outputs:
        mg.plot.check_picture(args.plot)
    if "report" in outputs and Path(args.report).suffix.lower() not in (".html", ".htm"):
        raise mg.InputError(f"cannot write the report {args.report}", remedy="end its name with .html")


def check_format(path: Any, domain: Any = None) -> None:
    """Refuse a path whose format cannot hold fields on `domain`, or a table if `domain` is None."""
    if path and domain is None:
        get_table_writer(path)
    elif path:
        mg.io.check_output(path, domain)


def write_outputs(writers: OutputWriters) -> None:
    """Call each writer with a temporary path. Replace the outputs only if all succeed.

    Signals are deferred while temporary directories are created and while the outputs are replaced.
    """
    with handle_signals(raise_exit), ExitStack() as stack:
        for path in filter(None, writers):
            with defer_signals():
                temporary_path = stack.enter_context(open_output_path(path))
            try:
                writers[path](temporary_path)
            except mg.InputError as error:
                error.problem = error.problem.replace(str(temporary_path), str(path))
                raise
        with defer_signals():
            stack.close()


def output_table(args: Namespace, columns: Mapping[str, Any], other_writers: OutputWriters) -> None:
    """Write `columns` to --output, or else to standard output, along with the other outputs."""
    write_outputs({args.output: partial(mg.io.write_table, columns=columns)} | other_writers)
    if not args.output:
        print_table(columns)
