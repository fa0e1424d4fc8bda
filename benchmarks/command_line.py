"""Wall time and peak memory of every command in a new process, against a script on standard libraries.

    python benchmarks/command_line.py [small] [large] [first]

"eigsh" reads the mesh or graph and finds 256 modes, which quLATi and GeometricKernels do before they fit.
"scikit-learn" fits a Matern 5/2 from one start; for `emulate`, to the fields' leading singular vectors.
`first` is the README's command with nothing compiled yet. For the rest, run this twice after installing.
"""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
README_JOB = "fit {data}/folded.vtu {data}/folded_readings.csv -o map.vtu"
COMMANDS = {  # keyed by size, then by peer
    "small": {
        "numpy": ["--help", "--version"],
        "meshio {data}/folded.vtu": ["info {data}/folded.vtu"],
        "eigsh {data}/folded.vtu": [
            f"{README_JOB} --save map.meshgp",
            "predict map.meshgp -o map.vtu",
            "predict map.meshgp --plot map.png",
            "predict map.meshgp --report map.html",
            "validate map.meshgp",
            "suggest map.meshgp -n 10",
        ],
        "eigsh {data}/roads.csv": ["fit {data}/roads.csv {data}/road_readings.csv -o roads.csv"],
        "scikit-learn {data}/runs.csv {data}/new_inputs.csv": [
            "krige {data}/runs.csv --predict {data}/new_inputs.csv"
        ],
        "scikit-learn small.npz parameters.csv": ["emulate small.npz --predict parameters.csv -o fields.vtu"],
    },
    "large": {
        "meshio torus.vtu": ["info torus.vtu"],
        "eigsh torus.vtu": [
            "fit torus.vtu 1000.csv -o map.vtu --speed --save map.meshgp",
            "fit torus.vtu 2000000.csv --rank 256 -o map.vtu",
            "predict map.meshgp -o map.vtu",
            "predict map.meshgp --plot map.png --report map.html",
            "validate map.meshgp",
            "suggest map.meshgp -n 10",
        ],
        "eigsh edges.csv": ["fit edges.csv 1000.csv -o nodes.csv"],
        "scikit-learn runs.csv new.csv": ["krige runs.csv --predict new.csv -o kriged.csv"],
        "scikit-learn large.npz parameters.csv": ["emulate large.npz --predict parameters.csv -o fields.vtu"],
    },
    "first": {"eigsh {data}/folded.vtu": [README_JOB]},
}
PEERS = {
    "numpy": "import numpy",
    "meshio": "import sys, meshio; print(meshio.read(sys.argv[1]))",
    "eigsh": """
import sys, numpy as np, scipy.sparse as sparse, scipy.sparse.linalg as linalg
if sys.argv[1].endswith(".vtu"):
    import meshio
    edges = meshio.read(sys.argv[1]).cells[0].data[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
else:
    ends = np.loadtxt(sys.argv[1], str, delimiter=",", skiprows=1, usecols=(0, 1))
    edges = np.unique(ends, return_inverse=True)[1].reshape(-1, 2)
links = sparse.csc_array((np.ones(len(edges)), edges.T), shape=(edges.max() + 1,) * 2)
linalg.eigsh(sparse.diags_array((links + links.T).sum(axis=0)) - links - links.T, 256, sigma=-1e-8)
""",
    "scikit-learn": """
import sys, warnings, numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
warnings.simplefilter("ignore")
new = np.loadtxt(sys.argv[2], delimiter=",", skiprows=1, ndmin=2)
if sys.argv[1].endswith(".npz"):
    X, fields = map(np.load(sys.argv[1]).get, ["params", "u"])
    outputs = np.linalg.svd(fields, full_matrices=False)[0].T[:10]
else:
    X, outputs = np.split(np.loadtxt(sys.argv[1], delimiter=",", skiprows=1), [-1], axis=1)
    outputs = outputs.T
for y in outputs:
    kernel = 1.0 * kernels.Matern(np.ones(X.shape[1]), nu=2.5)
    GaussianProcessRegressor(kernel, normalize_y=True).fit(X, y).predict(new, return_std=True)
""",
}


def build_torus(side):
    import numpy as np

    index = np.arange(side * side).reshape(side, side)
    a, b, c, d = (np.roll(index, shift, (0, 1)).ravel() for shift in [(0, 0), (1, 0), (1, 1), (0, 1)])
    u, v = 2 * np.pi * np.array(np.divmod(a, side)) / side
    vertices = np.column_stack([(2 + np.cos(v)) * np.cos(u), (2 + np.cos(v)) * np.sin(u), np.sin(v)])
    return vertices, np.vstack([np.column_stack([a, b, c]), np.column_stack([a, c, d])])


def write_inputs(size):
    """Small: 30 simulations on 900 vertices. Large: 100 on 32,400, the same as a graph, and tables."""
    import numpy as np

    import meshgp as mg

    rng = np.random.default_rng(0)
    side, run_count = (30, 30) if size != "large" else (180, 100)
    vertices, faces = build_torus(side)
    params = rng.uniform(0.5, 1.5, (run_count, 3))
    np.savez(size, params=params, vertices=vertices, faces=faces, u=np.sin(params @ vertices.T / 2))
    Path("parameters.csv").write_text("a,b,c\n1,1,1\n")
    if size != "large":
        return
    mg.write_fields("torus.vtu", mg.Mesh(vertices, faces), {})
    edges = faces[: side**2, [0, 1, 1, 2]].reshape(-1, 2)
    mg.io.write_table("edges.csv", {"source": edges[:, 0], "target": edges[:, 1]})
    for name in map(Path, ["1000.csv", "2000000.csv"]):
        observed_vertices = rng.integers(len(vertices), size=int(name.stem))
        mg.io.write_table(
            name,
            {
                "vertex": observed_vertices,
                "value": rng.normal(np.sin(vertices.sum(axis=1))[observed_vertices], 0.1),
            },
        )
    points = rng.random((4, 1000))
    mg.io.write_table(
        "runs.csv", dict(zip("abcd", points, strict=True), value=np.sin(6 * points.prod(axis=0)))
    )
    mg.io.write_table("new.csv", dict(zip("abcd", rng.random((4, 10_000)), strict=True)))


def measure_process(*arguments, env=None):
    """Return seconds and peak MB. A child inherits its parent's peak, so this process imports no NumPy."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL, env=env)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(arguments)}")
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def split_arguments(line):
    return [word.format(data=ROOT / "data") for word in line.split()]


def measure_best(*arguments):
    """Run a job of under 1.5 s twice, and return the faster run."""
    first = measure_process(*arguments)
    return min(first, measure_process(*arguments)) if first[0] < 1.5 else first


def compare_with_peer(peer, lines, run):
    name, *files = split_arguments(peer)
    peer_seconds, peer_megabytes = measure_best("-c", PEERS[name], *files)
    for line in lines:
        seconds, megabytes = run("-m", "meshgp", *split_arguments(line), *["-q"] * (" " in line))
        comparison = f"{name} {peer_seconds:.2f} s, {peer_megabytes:.0f} MB | {peer_seconds / seconds:.2g}x"
        print(
            f"| {line.format(data='data')} | {seconds:.2f} s, {megabytes:.0f} MB | {comparison} |", flush=True
        )


def measure_uncompiled(*arguments):
    return measure_process(*arguments, env=os.environ | {"NUMBA_CACHE_DIR": os.path.abspath("numba")})


def main(sizes):
    compileall.compile_dir(ROOT / "meshgp", quiet=1)  # as pip does
    for size in sizes:
        print(f"\n{size}", flush=True)
        with tempfile.TemporaryDirectory() as directory, chdir(directory):
            measure_process(ROOT / "benchmarks/command_line.py", "--write", size)
            measure_process(
                "-m", "meshgp", *split_arguments(README_JOB), "--speed", "-q"
            )  # fills numba's cache
            for peer, lines in COMMANDS[size].items():
                compare_with_peer(peer, lines, measure_uncompiled if size == "first" else measure_best)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--write"]:
        write_inputs(sys.argv[2])
    else:
        main(sys.argv[1:] or COMMANDS)
