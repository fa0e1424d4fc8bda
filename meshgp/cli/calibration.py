"""Calibrating a saved emulator from a table of observations."""

from argparse import Namespace
from functools import reduce
from typing import Any

import numpy as np

import meshgp as mg
from meshgp.cli.arrays import get_bounds
from meshgp.cli.flags import LOCATION_FLAGS, get_options, reject_flags
from meshgp.cli.messages import announce_step, show_rows_as_lines
from meshgp.cli.models import check_table_path, load_model, select_noise_sd
from meshgp.domains import Sites
from meshgp.io.observations import read_noise_sd, read_values


def load_emulator(args: Namespace, path: str) -> Any:
    emulator = load_model(args, path)
    if not isinstance(emulator, mg.Emulator):
        raise mg.InputError(f"{path} is not an emulator", remedy="save one with meshgp emulate --save")
    return emulator


def read_outputs(args: Namespace, path: str) -> tuple[Any, Any]:
    """Return the table, and its column `output`: the indices that locate rows without a domain."""
    reject_flags(args, LOCATION_FLAGS, "does not apply to an emulator without a mesh; use a column 'output'")
    table = mg.io.read_table(path, decimal=args.decimal, expected=["output"])
    return table, table.read_finite("output")


def calibrate_emulator(args: Namespace, emulator: mg.Emulator, path: str) -> Any:
    """Each component's values are read separately, so a row of y has one value that is not missing."""
    check_table_path(args, path, "give the emulator first, and then the observations")
    component_shape = emulator.modes.shape[2:]
    component_count = int(np.prod(component_shape))
    value_names = (args.value or "value").split(",") if component_count > 1 else [args.value or "value"]
    sd_names = args.sd.split(",") if args.sd and component_count > 1 else [args.sd]
    if len(value_names) != component_count or len(sd_names) not in (1, component_count):
        args.parser.error(f"the field has {component_count} components; name a column for each with --value")
    parts = [
        _read_component(args, emulator.domain, path, name, sd_names[index % len(sd_names)])
        for index, name in enumerate(value_names)
    ]
    sites, values, noise_sds, lines = zip(*parts, strict=True)
    components = np.repeat(np.arange(component_count), list(map(len, values)))
    y = np.full((len(components), component_count), np.nan)
    y[np.arange(len(y)), components] = np.concatenate(values)

    options = get_options(args, "draws max_steps seed")
    if kernel_name := vars(args).get("discrepancy"):
        options["discrepancy"] = mg.Matern() if kernel_name == "matern" else mg.RBF()
    with announce_step(args, "calibrating"), show_rows_as_lines(path, np.concatenate(lines)):
        return emulator.calibrate(
            np.concatenate(sites) if emulator.domain is None else reduce(Sites.join, sites),
            y.reshape(-1, *component_shape),
            select_noise_sd(args, None if noise_sds[0] is None else np.concatenate(noise_sds)),
            bounds=get_bounds(args, emulator.names, emulator.params),
            **options,
        )


def _read_component(args: Namespace, domain: Any, path: str, value: str, sd: str | None) -> tuple[Any, ...]:
    """Return the sites, values, noise sd and file lines."""
    if domain is None:
        table, indices = read_outputs(args, path)
        return indices, read_values(table, value), read_noise_sd(table, sd), table.lines
    options = get_options(args, f"decimal {LOCATION_FLAGS}")
    observations = mg.io.read_observations(path, domain, value=value, sd=sd, **options)
    return observations.sites, observations.y, observations.noise_sd, observations.lines
