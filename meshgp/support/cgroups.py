"""The CPU and memory limits that Linux control groups (Docker, Kubernetes, SLURM) set on this process."""

from collections.abc import Iterator
from os.path import relpath
from pathlib import Path


def read_memory_limits() -> list[int]:
    """Return the limits, in bytes, of this process's cgroup and of its ancestors."""
    return [
        limit
        for directory in _find_directories("memory")
        for limit in _read_integers(directory / "memory.max", directory / "memory.limit_in_bytes")
    ]


def read_cpu_quotas() -> Iterator[float]:
    """Yield the quotas, in CPUs, of this process's cgroup and of its ancestors."""
    for directory in _find_directories("cpu"):
        paths = [directory / name for name in ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
        match _read_integers(*paths):
            case [quota, period]:
                yield quota / period


def _find_directories(controller: str) -> Iterator[Path]:
    """Yield the directories of this process's cgroup and of its visible ancestors, in cgroup v2 and v1."""
    for membership in _read_text(Path("/proc/self/cgroup")).splitlines():
        _, controllers, cgroup = membership.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        for mount in _read_text(Path("/proc/self/mountinfo")).splitlines():
            _, _, _, root, mount_point, *fields, options = mount.split(" ")
            is_v1_mount = fields[-2] == "cgroup" and controller in options.split(",")
            is_v2_mount = fields[-2] == "cgroup2"
            # In a container, only the part of the hierarchy below `root` is mounted.
            if is_v1_mount if controllers else is_v2_mount:
                relative = Path(relpath(cgroup, root))
                yield from (mount_point / ancestor for ancestor in (relative, *relative.parents))


def _read_integers(*paths: Path) -> list[int]:
    """Return the non-negative integers in these files. An absent limit is written as "max" or -1."""
    return [int(word) for path in paths for word in _read_text(path).split() if word.isdecimal()]


def _read_text(path: Path) -> str:
    """Return the file's content, or "" where the system has no such file."""
    try:
        return path.read_text(encoding="utf-8", errors="surrogateescape")
    except OSError:
        return ""
