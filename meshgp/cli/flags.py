"""Groups of parsed flags. A group is a string of keywords, separated by spaces."""

from argparse import Namespace
from typing import Any

GRAPH_FLAGS = "weight length nodes source target"
LOCATION_FLAGS = "vertex coordinates edge fraction max_distance drop_far"
DOMAIN_FILE_FLAGS = f"boundary point_data no_weld {GRAPH_FLAGS}"
_DOMAIN_MODEL_FLAGS = "rank ambient ambient_nu ambient_lengthscale ambient_variance"
DOMAIN_ONLY_FLAGS = (
    f"{DOMAIN_FILE_FLAGS} {_DOMAIN_MODEL_FLAGS} gradient speed slower_than on_cells {LOCATION_FLAGS}"
)
RUNS_ONLY_FLAGS = "inputs power product warp derivatives bounds"
MODEL_FLAGS = (
    "value sd inputs covariates kernel nu power product warp lengthscale variance noise_sd extra_noise_sd "
    f"trend method solver device {_DOMAIN_MODEL_FLAGS}"
)


def get_options(args: Namespace, keywords: str) -> dict[str, Any]:
    """Return the values of those flags that were given, so that the others keep the library's defaults."""
    values = {keyword: vars(args).get(keyword) for keyword in keywords.split()}
    return {keyword: value for keyword, value in values.items() if value is not None and value is not False}


def reject_flags(args: Namespace, keywords: str, reason: str) -> None:
    """Exit with a usage error if any of these flags, which would have no effect, was given."""
    for keyword in get_options(args, keywords):
        args.parser.error(f"{args.parser.flags[keyword]} {reason}")
