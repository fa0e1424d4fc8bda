"""`meshgp info FILE`."""

from argparse import Namespace

from meshgp.cli.flags import GRAPH_FLAGS, get_options
from meshgp.cli.messages import announce_step
from meshgp.io.description import describe_file


def run_command(args: Namespace) -> None:
    with announce_step(args, f"reading {args.file}"):
        print(describe_file(args.file, weld=not args.no_weld, **get_options(args, f"decimal {GRAPH_FLAGS}")))
