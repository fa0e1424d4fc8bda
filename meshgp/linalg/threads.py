"""Worker threads for kernels that release the GIL. No thread outlives a call, so forking is safe."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from operator import call
from threading import Lock, current_thread
from typing import Any

from threadpoolctl import OpenBLASController, ThreadpoolController

from meshgp.support.cgroups import read_cpu_quotas

_WORKER_PREFIX = "meshgp-worker"
_THREAD_LIMIT_VARIABLES = (
    "OMP_NUM_THREADS",
    "OMP_THREAD_LIMIT",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "SLURM_CPUS_PER_TASK",
)


def get_cpu_count() -> int:
    """Return how many threads may run: the least that the system, affinity and environment allow."""
    limits = [_get_system_cpu_count()]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    for name in _THREAD_LIMIT_VARIABLES:
        value = os.environ.get(name, "").partition(",")[0].strip()  # OpenMP lists one for each nesting level
        if value.isdecimal() and int(value) > 0:
            limits.append(int(value))
    return min(limits)


@cache
def _get_system_cpu_count() -> int:
    """Return the CPU count, capped by PYTHON_CPU_COUNT (through `os.cpu_count`) and by cgroup quotas."""
    return math.ceil(min([os.cpu_count() or 1, *read_cpu_quotas()]))


def map_parallel[Task, Result](job: Callable[[Task], Result], tasks: Iterable[Task]) -> list[Result]:
    """Return `job(task)` for each task, in order. A call from within a job runs serially."""
    tasks = list(tasks)
    is_serial = len(tasks) < 2 or current_thread().name.startswith(_WORKER_PREFIX)
    if is_serial or (cpu_count := get_cpu_count()) == 1:
        return [job(task) for task in tasks]
    with ThreadPoolExecutor(cpu_count, _WORKER_PREFIX, _get_blas_limiter(os.getpid()).limit_worker) as pool:
        return list(pool.map(job, tasks))


def run_concurrently(*jobs: Callable[[], Any]) -> list[Any]:
    """Return the results of `jobs`, which start in this order."""
    return map_parallel(call, jobs)


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Within this block, BLAS runs on its calling thread alone. Blocks may nest and overlap."""
    limiter = _get_blas_limiter(os.getpid())
    limiter.acquire()
    try:
        with _find_blas(per_thread=True).limit(limits=1):
            yield
    finally:
        limiter.release()


class _BlasLimiter:
    """A reference-counted limit on the BLAS libraries that have one thread count for the whole process."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._holder_count = 0

    def acquire(self) -> None:
        with self._lock:
            if self._holder_count == 0:
                self._limit = _find_blas(per_thread=False).limit(limits=1)
                # threadpoolctl ignores every thread but the one that set the limit, until that thread
                # gives up control. The last holder, which restores the count, may be another thread.
                OpenBLASController.clear_controlling_thread()
            self._holder_count += 1

    def release(self) -> None:
        with self._lock:
            self._holder_count -= 1
            if self._holder_count == 0:
                self._limit.restore_original_limits()
                OpenBLASController.clear_controlling_thread()

    def limit_worker(self) -> None:
        """Extend the limit to a new worker thread, which inherits no per-thread count."""
        if self._holder_count:
            _find_blas(per_thread=True).limit(limits=1)


@cache
def _get_blas_limiter(process_id: int) -> _BlasLimiter:
    """Return this process's limiter. A forked child gets its own: the parent's lock may have been held."""
    return _BlasLimiter()


@cache
def _find_blas(per_thread: bool) -> ThreadpoolController:
    """Return the libraries whose thread count is per thread (MKL, OpenBLAS on OpenMP), or the others."""
    import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS)

    libraries = ThreadpoolController().select(user_api="blas")
    paths = [
        info["filepath"]
        for info in libraries.info()
        if per_thread == (info["internal_api"] == "mkl" or _is_openmp_openblas(info))
    ]
    return libraries.select(filepath=paths)


def _is_openmp_openblas(info: dict[str, Any]) -> bool:
    return info["internal_api"] == "openblas" and info["threading_layer"] == "openmp"


_get_blas_limiter(os.getpid())  # created on import, so that two threads cannot each create one
