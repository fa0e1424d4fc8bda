"""Refusing a job that cannot fit in memory, before it starts."""

import psutil

from meshgp.support.cgroups import read_memory_limits
from meshgp.support.errors import TooLargeError

_MAX_UNCHECKED_BYTES = 2**27


def get_memory_limit() -> int:
    """Return the least, in bytes, of physical memory, the cgroup limits, `ulimit -v` and `ulimit -d`."""
    limits = [psutil.virtual_memory().total, *read_memory_limits()]
    if hasattr(psutil, "RLIMIT_AS"):
        limits += [psutil.Process().rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA)]
    return min(limit for limit in limits if limit > 0)


def find_memory_error(float_count: float, job: str, remedy: str) -> TooLargeError | None:
    """Return the error for a job that holds `float_count` float64 values at once, if they cannot fit."""
    byte_count = 8 * float_count
    if byte_count <= _MAX_UNCHECKED_BYTES or byte_count <= (limit := get_memory_limit()):
        return None
    problem = (
        f"{job} needs about {byte_count / 1e9:,.1f} GB of memory, and {limit / 1e9:,.1f} GB is available"
    )
    return TooLargeError(problem, remedy=remedy)


def check_memory(float_count: float, job: str, remedy: str) -> None:
    if error := find_memory_error(float_count, job, remedy):
        raise error
