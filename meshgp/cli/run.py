"""Running a command, and turning each failure into one line of text and an exit status."""

import atexit
import gc
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module

from meshgp.cli.messages import format_message, print_message, print_warnings
from meshgp.cli.parser import parse_arguments
from meshgp.cli.signals import handle_signals, raise_exit
from meshgp.support.progress import show_progress


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv`, by default that of this process, and return the exit status."""
    if argv is None:
        # Garbage collection over the objects of SciPy and numba, on import and at exit, takes 0.3 s.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    args = parse_arguments(sys.argv[1:] if argv is None else argv)
    try:
        _run_command(args)
    except KeyboardInterrupt:
        print_message("interrupted")
        return 130  # 128 + SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again at exit
        return 141  # 128 + SIGPIPE
    except Exception as error:
        if os.environ.get("MESHGP_TRACEBACK"):
            raise
        print_message(f"error: {format_message(error, args.parser.flags)}")
        return 1
    return 0


def _run_command(args: Namespace) -> None:
    """The other termination signals are handled only in `write_outputs`, so that they stop native code."""
    with (
        handle_signals(raise_exit, ("SIGTERM", "SIGHUP")),
        print_warnings(args.parser.flags),
        show_progress(not args.quiet, bars=sys.stderr.isatty()),
    ):
        import_module(f"meshgp.cli.commands.{args.command}").run_command(args)
    sys.stdout.flush()
