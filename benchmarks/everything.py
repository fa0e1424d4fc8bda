"""Run every benchmark, each in a separate process so that peak memory is measured separately.

    python benchmarks/everything.py [quick | large]

Each group takes about fifteen minutes on two cores. The peers must be installed:
pylibkriging, smt, emcee, scikit-learn, vtk, meshio and robust-laplacian.
"""

import subprocess
import sys
from pathlib import Path

RUNS = {
    "quick": [
        "kriging.py --sizes 1000 --predict",
        "kriging.py --sizes 50 200 --peers libkriging sklearn smt",
        "fields.py atrium cortex-dense",
        "fields.py fine-atrium",
        "eigenbasis.py 10k 41k 1000-modes",
        "large_n.py",
        "large_n.py memory",
        "decisions.py",
        "decisions.py atrium",
        "emulation.py",
        "emulation.py podi accuracy",
        "geometry.py",
        "files.py",
        "pictures.py",
        "command_line.py",
        "growth.py",
    ],
    "large": [
        "eigenbasis.py 164k igea",
        "eigenbasis.py million",
        "fields.py igea-dense",
        "fields.py million",
        "fields.py hubs",
        "kriging.py --sizes 2000",
        "large_n.py stream 1e6 1e7 1e8",
        "decisions.py igea",
        "emulation.py memory",
        "calibration.py",
    ],
}

if __name__ == "__main__":
    failure_count = 0
    for line in (line for group in sys.argv[1:] or RUNS for line in RUNS[group]):
        print(f"\n## {line}", flush=True)
        process = subprocess.run([sys.executable, *line.split()], cwd=Path(__file__).parent)
        failure_count += process.returncode != 0
    sys.exit(failure_count)
