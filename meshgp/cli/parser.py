"""The commands and their arguments."""

from argparse import SUPPRESS, Action, ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from difflib import get_close_matches
from functools import partial
from typing import Any, NoReturn

from meshgp.cli.converters import (
    parse_count,
    parse_fold_count,
    parse_names,
    parse_number,
    parse_path,
    parse_positive,
    parse_ranges,
)
from meshgp.cli.options import (
    add_column_flags,
    add_domain_flags,
    add_general_flags,
    add_location_flags,
    add_model_flags,
    add_output_flags,
    add_result_flags,
)

_FIELD_FORMATS = ".vtu, .ply, .gii, .graphml, .csv, .tsv, .parquet or .npz"
_TABLE_FORMATS = ".csv, .tsv, .parquet or .npz"


class CommandParser(ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        formatter_class = partial(RawDescriptionHelpFormatter, max_help_position=30)
        super().__init__(**settings, allow_abbrev=False, formatter_class=formatter_class)

    @property
    def flags(self) -> dict[str, str]:
        """The flag of each keyword."""
        keywords = [action.dest for action in self._actions if action.option_strings]
        return {keyword: f"--{keyword.replace('_', '-')}" for keyword in keywords}

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}; see '{self.prog} --help'\n")


class _VersionAction(Action):
    """Unlike action="version", this imports the package metadata only on use."""

    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"meshgp {version('meshgp')}")
        parser.exit()


def parse_arguments(argv: Sequence[str]) -> Namespace:
    """Return the arguments. Their attribute `parser` is the `CommandParser` of the command."""
    parser = _build_parser()
    if not argv:
        parser.exit(2, parser.format_help())
    args, unknown = parser.parse_known_args(argv)
    if unknown:
        matches = get_close_matches(unknown[0].partition("=")[0], args.parser.flags.values(), 1, 0.7)
        hint = f" (did you mean {matches[0]}?)" if matches else ""
        args.parser.error(f"unknown argument {unknown[0]}{hint}")
    return args


def _build_parser() -> CommandParser:
    parser = CommandParser(
        prog="meshgp",
        description="Gaussian processes on meshes and graphs: measurements in, a map with uncertainty out.",
        epilog="start with:\n  meshgp fit surface.ply readings.csv -o map.vtu\n  meshgp COMMAND --help",
    )
    parser.add_argument(
        "--version", action=_VersionAction, nargs=0, default=SUPPRESS, help="show the version"
    )
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True, title="commands")
    for name, (add_arguments, purpose, usage) in _COMMANDS.items():
        subparser = subparsers.add_parser(
            name, help=purpose, description=f"{purpose.capitalize()}.", usage=f"%(prog)s {usage} [options]"
        )
        subparser.set_defaults(parser=subparser)
        add_arguments(subparser)
    return parser


def _add_fit_arguments(parser: CommandParser) -> None:
    parser.add_argument(
        "domain", type=parse_path, metavar="DOMAIN", help="a surface, volume, point cloud or graph"
    )
    parser.add_argument(
        "observations",
        type=parse_path,
        metavar="OBSERVATIONS",
        help="a table with the columns x, y, z (or vertex, or node), value, and optionally sd",
    )
    add_output_flags(parser, _FIELD_FORMATS, "a table of locations (default: every vertex)", can_save=True)
    add_result_flags(parser, for_domains=True, for_runs=False)
    add_column_flags(parser, for_runs=False)
    add_location_flags(parser)
    add_domain_flags(parser)
    add_model_flags(parser, for_domains=True, for_runs=False)
    add_general_flags(parser)


def _add_krige_arguments(parser: CommandParser) -> None:
    parser.add_argument(
        "runs",
        type=parse_path,
        metavar="RUNS",
        help="a table of inputs and an output: value, y, or the one column that NEW lacks",
    )
    add_output_flags(
        parser,
        f"{_TABLE_FORMATS} (default: CSV on standard output)",
        "a table of inputs to predict at",
        can_save=True,
    )
    add_result_flags(parser, for_domains=False, for_runs=True)
    add_column_flags(parser, for_runs=True)
    add_model_flags(parser, for_domains=False, for_runs=True)
    add_general_flags(parser)


def _add_predict_arguments(parser: CommandParser) -> None:
    parser.add_argument("model", type=parse_path, metavar="MODEL", help="a file from --save")
    add_output_flags(
        parser,
        f"{_FIELD_FORMATS} (default: CSV on standard output)",
        "a table of locations, inputs or parameters (default: every vertex)",
    )
    add_result_flags(parser, for_domains=True, for_runs=True)
    add_location_flags(parser)
    add_general_flags(parser, has_seed=False)


def _add_model_source_arguments(parser: CommandParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        type=parse_path,
        metavar="FILE",
        help="a mesh or graph and its observations, a table of runs, or a saved model",
    )
    add_column_flags(parser, for_runs=True)
    add_location_flags(parser)
    add_domain_flags(parser)
    add_model_flags(parser, for_domains=True, for_runs=True)
    add_general_flags(parser)


def _add_validate_arguments(parser: CommandParser) -> None:
    add_output_flags(parser, f"each row's prediction and residual: {_TABLE_FORMATS}")
    parser.add_argument(
        "--folds", type=parse_fold_count, metavar="K", help="default: leave one out; 5 for an emulator"
    )
    parser.add_argument("--plot", type=parse_path, metavar="PNG", help="draw the leave-one-out diagnostics")
    _add_model_source_arguments(parser)


def _add_suggest_arguments(parser: CommandParser) -> None:
    add_output_flags(parser, f"{_TABLE_FORMATS} (default: CSV on standard output)")
    add_flag = parser.add_argument
    add_flag("-n", "--count", type=parse_count, default=1, metavar="N", help="of locations (default: 1)")
    add_flag(
        "--criterion",
        choices=["variance", "ei", "sensors"],
        help="reduce variance (default), seek the minimum, or place sensors to calibrate an emulator",
    )
    add_flag("--maximize", action="store_true", help="with ei, seek the maximum")
    add_flag("--threshold", type=parse_number, metavar="T", help="with ei, the value to improve on")
    add_flag("--candidates", type=parse_path, metavar="TABLE", help="the allowed locations (default: all)")
    add_flag("--bounds", type=parse_ranges, metavar="A=0:1,B=2:5", help="of inputs (default: their range)")
    _add_model_source_arguments(parser)


def _add_info_arguments(parser: CommandParser) -> None:
    parser.add_argument("file", type=parse_path, metavar="FILE", help="a mesh, graph, table or saved model")
    add_domain_flags(parser, for_fitting=False)
    add_general_flags(parser, has_seed=False)


def _add_emulate_arguments(parser: CommandParser) -> None:
    add_flag = parser.add_argument
    add_flag("runs", type=parse_path, metavar="PARAMS", help="a table of parameters, or an .npz of all runs")
    add_flag("results", nargs="?", type=parse_path, metavar="DIRECTORY", help="a result file for each row")
    add_output_flags(
        parser,
        f"{_FIELD_FORMATS}; .pvd for a series in ParaView",
        "a table of parameters to predict for",
        can_save=True,
    )
    add_flag("--field", metavar="NAME", help="the point array to emulate (default: the only one)")
    add_flag("--mesh", type=parse_path, metavar="FILE", help="the mesh or graph, if the results lack it")
    add_flag("--inputs", type=parse_names, metavar="A,B", help="the parameters (default: all numbers)")
    add_flag("--modes", type=parse_count, metavar="K", help="the maximum number of modes (default: chosen)")
    add_flag("--no-warp", action="store_true", help="estimate no warp of the parameters")
    add_flag("--sobol", type=parse_path, metavar="FILE", help="write maps of each parameter's Sobol indices")
    add_general_flags(parser)


def _add_calibrate_arguments(parser: CommandParser) -> None:
    add_flag = parser.add_argument
    add_flag("model", type=parse_path, metavar="MODEL", help="an emulator, from meshgp emulate --save")
    add_flag("observations", type=parse_path, metavar="OBSERVATIONS", help="a table of locations and values")
    add_output_flags(parser, f"the posterior draws: {_TABLE_FORMATS}")
    add_flag("--value", metavar="COLUMN", help="the values; for a vector field, U,V (default: value)")
    add_flag(
        "--sd", metavar="COLUMN", help="their known noise; or SU,SV (default: sd or noise_sd, if present)"
    )
    add_flag("--noise-sd", type=parse_positive, metavar="SD", help="the known noise (default: estimated)")
    add_flag("--discrepancy", choices=["matern", "rbf"], help="a kernel for the simulator's own error")
    add_flag("--bounds", type=parse_ranges, metavar="A=0:1,B=2:5", help="of the prior (default: the runs')")
    add_flag("--draws", type=parse_count, metavar="N", help="their number (default: 2000)")
    add_flag("--max-steps", type=parse_count, metavar="N", help="of the sampler (default: 4000)")
    add_location_flags(parser)
    add_general_flags(parser)


# The function that adds the arguments, the purpose, and the usage.
_COMMANDS = {
    "fit": (_add_fit_arguments, "map measurements on a mesh or graph", "DOMAIN OBSERVATIONS -o FILE"),
    "krige": (_add_krige_arguments, "predict a computer experiment, or scattered data", "RUNS --predict NEW"),
    "emulate": (
        _add_emulate_arguments,
        "predict a simulator's whole field",
        "PARAMS [DIRECTORY] --predict NEW -o FILE",
    ),
    "calibrate": (
        _add_calibrate_arguments,
        "estimate a simulator's parameters from observations",
        "MODEL OBSERVATIONS [-o FILE]",
    ),
    "predict": (_add_predict_arguments, "predict from a saved model", "MODEL [--at NEW] [-o FILE]"),
    "validate": (
        _add_validate_arguments,
        "score a model by cross-validation, and list suspect rows",
        "(DOMAIN OBSERVATIONS | RUNS | MODEL)",
    ),
    "suggest": (
        _add_suggest_arguments,
        "choose where to measure next",
        "(DOMAIN OBSERVATIONS | RUNS | MODEL) -n N",
    ),
    "info": (_add_info_arguments, "describe a file: size, extent, components, defects and arrays", "FILE"),
}
