"""Thread counts and memory limits, from the environment and from mock cgroup hierarchies."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS)
from threadpoolctl import ThreadpoolController

from meshgp.linalg import threads
from meshgp.support import cgroups
from meshgp.support.errors import TooLargeError
from meshgp.support.memory import check_memory, get_memory_limit

V2_MOUNT = "30 23 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw"
# The files of each system. All allow 2.5 CPUs and 300 MB.
HIERARCHIES = {
    "v2 container": {
        "/proc/self/cgroup": "0::/",
        "/proc/self/mountinfo": V2_MOUNT,
        "/cg/cpu.max": "250000 100000",
        "/cg/memory.max": "300000000",
    },
    "v2 batch job": {
        "/proc/self/cgroup": "0::/slurm/job:7/step/task",
        "/proc/self/mountinfo": f"22 1 8:1 / / rw - ext4  rw\n{V2_MOUNT}",
        "/cg/slurm/cpu.max": "600000 100000",
        "/cg/slurm/job:7/cpu.max": "125000 50000",
        "/cg/slurm/job:7/memory.max": "300000000",
        "/cg/slurm/job:7/step/memory.max": "900000000",
        "/cg/slurm/job:7/step/task/cpu.max": "max 100000",
        "/cg/slurm/job:7/step/task/memory.max": "max",
        "/cg/slurm/job:8/memory.max": "1000",
    },
    "v1 container": {
        "/proc/self/cgroup": "5:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc",
        "/proc/self/mountinfo": (
            "31 23 0:27 /docker/abc /cg/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"
            "32 23 0:28 /docker/abc /cg/memory ro - cgroup cgroup rw,memory"
        ),
        "/cg/cpu,cpuacct/cpu.cfs_quota_us": "250000",
        "/cg/cpu,cpuacct/cpu.cfs_period_us": "100000",
        "/cg/memory/memory.limit_in_bytes": "300000000",
    },
    "v1 batch job": {
        "/proc/self/cgroup": "5:memory:/job/step\n4:cpuset:/other\n3:cpu:/job/step\n0::/",
        "/proc/self/mountinfo": (
            "31 23 0:27 / /v1/cpu rw - cgroup cgroup rw,cpu\n"
            f"32 23 0:28 / /v1/memory rw - cgroup cgroup rw,memory\n{V2_MOUNT}"
        ),
        "/v1/cpu/job/cpu.cfs_quota_us": "250000",
        "/v1/cpu/job/cpu.cfs_period_us": "100000",
        "/v1/cpu/job/step/cpu.cfs_quota_us": "-1",
        "/v1/cpu/job/step/cpu.cfs_period_us": "100000",
        "/v1/cpu/other/cpu.cfs_quota_us": "1000",
        "/v1/cpu/other/cpu.cfs_period_us": "100000",
        "/v1/memory/job/memory.limit_in_bytes": "300000000",
        "/v1/memory/job/step/memory.limit_in_bytes": "9223372036854771712",
    },
}


@pytest.fixture
def system_files(monkeypatch):
    """Mock a system with 16 CPUs and no limit, and return its files, which a test may add to."""
    files = {}
    monkeypatch.setattr(cgroups, "_read_text", lambda path: files.get(path.as_posix(), ""))
    monkeypatch.setattr(os, "cpu_count", lambda: 16)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process_id: range(16), raising=False)
    monkeypatch.setattr(threads, "_get_system_cpu_count", threads._get_system_cpu_count.__wrapped__)
    for name in threads._THREAD_LIMIT_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    return files


@pytest.mark.parametrize("name", HIERARCHIES)
def test_cgroup_limits_apply(system_files, name):
    system_files.update(HIERARCHIES[name])
    assert threads.get_cpu_count() == 3
    assert get_memory_limit() == 300_000_000
    check_memory(37e6, "The job", "use fewer rows")
    with pytest.raises(TooLargeError, match="use fewer rows"):
        check_memory(38e6, "The job", "use fewer rows")


@pytest.mark.parametrize("name", ["OMP_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"])
@pytest.mark.parametrize(
    ("value", "expected"), [("3", 3), (" 4,2", 4), ("64", 16), ("0", 16), ("-1", 16), ("", 16), ("all", 16)]
)
def test_environment_limits_the_cpu_count(system_files, monkeypatch, name, value, expected):
    monkeypatch.setenv(name, value)
    assert threads.get_cpu_count() == expected


def test_affinity_limits_the_cpu_count(system_files, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process_id: {2, 5})
    assert threads.get_cpu_count() == 2


def test_python_cpu_count_limits_the_cpu_count():
    environment = {name: value for name, value in os.environ.items() if "THREAD" not in name}
    script = "from meshgp.linalg.threads import get_cpu_count; assert get_cpu_count() == 1"
    subprocess.run([sys.executable, "-c", script], env=environment | {"PYTHON_CPU_COUNT": "1"}, check=True)


def test_map_parallel_keeps_the_order_and_the_thread_limit(system_files, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    thread_ids = set()

    def square(value):
        thread_ids.add(threading.get_ident())
        return value**2

    results = threads.map_parallel(lambda count: threads.map_parallel(square, range(count)), range(20))
    assert results == [[value**2 for value in range(count)] for count in range(20)]
    assert len(thread_ids) <= 2


def test_blas_thread_count_is_restored_by_another_thread_than_the_one_that_limited_it():
    blas = ThreadpoolController().select(user_api="blas")
    if not blas.lib_controllers:
        pytest.skip("threadpoolctl cannot control this BLAS")

    def get_thread_counts():
        return {info["num_threads"] for info in blas.info()}

    first_limit = threads.limit_blas_threads()
    second_limit = threads.limit_blas_threads()
    with blas.limit(limits=2), ThreadPoolExecutor(1) as other_thread:
        first_limit.__enter__()
        other_thread.submit(second_limit.__enter__).result()
        first_limit.__exit__(None, None, None)
        assert other_thread.submit(get_thread_counts).result() == {1}
        other_thread.submit(second_limit.__exit__, None, None, None).result()
        assert get_thread_counts() == {2}
