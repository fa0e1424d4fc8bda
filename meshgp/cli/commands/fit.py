"""`meshgp fit DOMAIN OBSERVATIONS`."""

from argparse import Namespace

from meshgp.cli.messages import print_message, print_summary
from meshgp.cli.models import fit_observations, read_domain
from meshgp.cli.outputs import check_outputs
from meshgp.cli.predictions import prepare_domain_outputs, write_domain_outputs


def run_command(args: Namespace) -> None:
    check_outputs(args)
    domain = read_domain(args, args.domain)
    locations = prepare_domain_outputs(args, domain, args.covariates or ())
    post = fit_observations(args, domain, args.observations)
    write_domain_outputs(args, post, locations)
    print_summary(args, post, has_printed_table=args.predict and not args.output)
    if not (args.output or args.predict or args.save or args.plot or args.report):
        print_message("note: no file was written; for the map, add -o map.vtu")
