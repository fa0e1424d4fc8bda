"""The whole suite runs in one single-threaded process for each CPU. Named tests run in one process."""

import os
from pathlib import Path

import pytest

import meshgp

MAX_WORKER_COUNT = 4  # each worker compiles the kernels itself, so more gain little

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Subprocesses then import the same copy of the package, and share its compiled kernels.
package_parent = str(Path(meshgp.__file__).parents[1])
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [package_parent, os.environ.get("PYTHONPATH")]))


@pytest.hookimpl(tryfirst=True)
def pytest_xdist_auto_num_workers(config):
    return 0 if config.option.file_or_dir else min(os.process_cpu_count(), MAX_WORKER_COUNT)
