"""`meshgp calibrate MODEL OBSERVATIONS`."""

from argparse import Namespace
from functools import partial

import meshgp as mg
from meshgp.cli.arrays import NamedArrays, merge_columns, split_columns
from meshgp.cli.calibration import calibrate_emulator, load_emulator
from meshgp.cli.messages import print_summary
from meshgp.cli.outputs import check_format, check_outputs, write_outputs


def run_command(args: Namespace) -> None:
    check_outputs(args)
    check_format(args.output)
    emulator = load_emulator(args, args.model)
    calibration = calibrate_emulator(args, emulator, args.observations)
    nuisance = {} if calibration.noise_sd is None else {"noise_sd": calibration.noise_sd}
    nuisance |= {f"discrepancy_{name}": draws for name, draws in calibration.discrepancy.items()}
    nuisance_columns: NamedArrays = {}
    for name, draws in nuisance.items():
        matrix = draws.reshape(len(draws), -1)
        names = [f"{name}_{index + 1}" for index in range(matrix.shape[1])] if draws.ndim > 1 else [name]
        nuisance_columns |= split_columns(names, matrix)
    columns = merge_columns(split_columns(emulator.names, calibration.samples), nuisance_columns)
    write_outputs({args.output: partial(mg.io.write_table, columns=columns)})
    print_summary(args, calibration)
