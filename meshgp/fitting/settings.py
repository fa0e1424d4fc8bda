"""The arguments of `fit` that steer the estimation."""

from typing import Any, NamedTuple

from meshgp.solvers.selection import SolverOptions
from meshgp.support.checks import as_count, as_floats
from meshgp.support.errors import InputError


class FitSettings(NamedTuple):
    method: str
    solver: SolverOptions
    seed: Any


def as_extra_variance(extra_noise_sd: Any) -> float | None:
    if extra_noise_sd is None:
        return None
    sd = as_floats(extra_noise_sd, "extra_noise_sd")
    if sd.ndim or not 0 <= sd < float("inf"):
        raise InputError(
            f"must be one number, 0 or more, but is {extra_noise_sd!r}",
            argument="extra_noise_sd",
            remedy="omit it to estimate it, and give noise that differs by row as {noise_sd}",
        )
    return float(sd) ** 2


def as_rank(rank: Any) -> int | None:
    return None if rank is None else as_count(rank, "rank")
