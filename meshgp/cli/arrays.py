"""The named result arrays that the flags request."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import meshgp as mg
from meshgp.io.covariates import select_vertex_covariates
from meshgp.io.output.fields import build_site_columns

type NamedArrays = dict[str, Any]


def compute_field_arrays(args: Namespace, prediction: Any) -> NamedArrays:
    lower, upper = prediction.interval(args.level)
    arrays = {"mean": prediction.mean, "sd": prediction.sd, "lower": lower, "upper": upper}
    if vars(args).get("above") is not None:
        arrays["probability_above"] = prediction.exceedance(args.above)
    return arrays


def needs_gradient(args: Namespace) -> bool:
    return bool(args.gradient or args.speed or args.slower_than)


def compute_gradient_arrays(args: Namespace, post: mg.Posterior, sites: Any) -> NamedArrays:
    """Return arrays at `sites`, or on every cell for None. Magnitude and speed are posterior medians."""
    arrays: NamedArrays = {}
    if not needs_gradient(args):
        return arrays
    gradient = post.gradient(sites, covariates=get_vertex_covariates(post))
    levels = [(1 - args.level) / 2, 0.5, (1 + args.level) / 2]
    if args.gradient:
        arrays["gradient"] = gradient.mean
        arrays |= _name_quantiles("gradient_magnitude", *gradient.magnitude_quantiles(levels))
    if args.speed:
        arrays |= _name_quantiles("speed", *gradient.speed_quantiles(levels))
        arrays |= {"direction": gradient.direction, "direction_sd": gradient.direction_sd}
    if args.slower_than:
        arrays["probability_slower"] = gradient.probability_slower(args.slower_than)
    return arrays | {"gradient_could_be_zero": gradient.could_be_zero(args.level)}


def _name_quantiles(name: str, lower: Any, median: Any, upper: Any) -> NamedArrays:
    return {name: median, f"{name}_lower": lower, f"{name}_upper": upper}


def get_vertex_covariates(post: mg.Posterior) -> Any:
    """Return the model's covariates (size, c) from its domain's point arrays, or None."""
    names = post.model.covariate_names
    return select_vertex_covariates(post.domain, names) if names and post.domain is not None else None


def split_columns(names: Sequence[str], matrix: Any) -> NamedArrays:
    """Return the columns of `matrix` (n, d) by name. Without `names`, they are x1 to xd."""
    names = names or [f"x{index + 1}" for index in range(matrix.shape[1])]
    return {name: matrix[:, index] for index, name in enumerate(names)}


def get_bounds(args: Namespace, names: Sequence[str], points: Any) -> list[Any]:
    """Return (low, high) for each input: from --bounds, or else the range of `points` (n, d)."""
    ranges = {name: (column.min(), column.max()) for name, column in split_columns(names, points).items()}
    for name in args.bounds or {}:
        if name not in ranges:
            raise mg.InputError(f"names {name!r}, but the inputs are {list(ranges)}", argument="bounds")
    return list((ranges | (args.bounds or {})).values())


def get_location_columns(post: mg.Posterior, points: Any) -> NamedArrays:
    return (
        split_columns(post.model.input_names, points) if post.domain is None else build_site_columns(points)
    )


def merge_columns(input_columns: NamedArrays, results: NamedArrays) -> NamedArrays:
    """Return both. An input column with the name of a result gets the prefix 'given_'."""
    result_names = {name.casefold() for name in results}
    return {
        f"given_{name}" if name.casefold() in result_names else name: column
        for name, column in input_columns.items()
    } | results
