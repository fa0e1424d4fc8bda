"""`meshgp krige RUNS --predict NEW`."""

from argparse import Namespace

from meshgp.cli.flags import reject_flags
from meshgp.cli.messages import print_summary
from meshgp.cli.models import fit_runs, read_runs
from meshgp.cli.outputs import check_format, check_outputs
from meshgp.cli.predictions import write_runs_outputs


def run_command(args: Namespace) -> None:
    if not args.predict:
        reject_flags(args, "output derivatives above", "needs --predict, a table of inputs to predict at")
    check_outputs(args)
    check_format(args.output)
    runs, new_table = read_runs(args, args.runs, args.predict)
    post = fit_runs(args, runs)
    write_runs_outputs(args, post, new_table, runs.output)
    summary = f"{post}\n  {'output':<16}{runs.output}"
    print_summary(args, summary, has_printed_table=args.predict and not args.output)
