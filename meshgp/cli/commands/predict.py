"""`meshgp predict MODEL`."""

from argparse import Namespace

import meshgp as mg
from meshgp.cli.emulators import build_prediction_writers, read_new_parameters
from meshgp.cli.flags import DOMAIN_ONLY_FLAGS, RUNS_ONLY_FLAGS, reject_flags
from meshgp.cli.models import load_model
from meshgp.cli.outputs import check_format, check_outputs, write_outputs
from meshgp.cli.predictions import prepare_domain_outputs, write_domain_outputs, write_runs_outputs


def run_command(args: Namespace) -> None:
    check_outputs(args)
    model = load_model(args, args.model)
    if not isinstance(model, mg.Posterior):
        _predict_from_emulator(args, model)
    elif model.domain is None:
        _predict_from_runs(args, model)
    else:
        reject_flags(args, RUNS_ONLY_FLAGS, "applies to a model of runs; on a mesh or graph, use --gradient")
        locations = prepare_domain_outputs(args, model.domain, model.model.covariate_names)
        write_domain_outputs(args, model, locations, print_map=not (args.plot or args.report))


def _predict_from_runs(args: Namespace, post: mg.Posterior) -> None:
    reject_flags(args, DOMAIN_ONLY_FLAGS, "applies to a model on a mesh or graph")
    if not args.predict and (args.output or not (args.plot or args.report)):
        args.parser.error(f"{args.model} is a model of runs, so it needs --at, a table of inputs")
    check_format(args.output)
    names = post.model.input_names
    new_table = mg.io.read_table(args.predict, decimal=args.decimal, expected=names) if args.predict else None
    write_runs_outputs(args, post, new_table)


def _predict_from_emulator(args: Namespace, emulator: mg.Emulator) -> None:
    reject_flags(args, f"{DOMAIN_ONLY_FLAGS} derivatives above plot report", "does not apply to an emulator")
    if not (args.predict and args.output):
        args.parser.error(f"{args.model} is an emulator, so it needs --at, a table of parameters, and -o")
    params, lines = read_new_parameters(args, emulator.domain, emulator.names, emulator.params.shape[1])
    write_outputs(build_prediction_writers(args, emulator, params, lines))
