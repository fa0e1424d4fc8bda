"""A damaged file of any format gives a result or an InputError that names it."""

import gzip
import re

import numpy as np
import pytest
from shapes import build_square_mesh

import meshgp as mg
from meshgp.io.description import describe_file

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
EXTREME_NUMBERS = [
    str(n).encode() for n in (0, -1, 255, 2**31, 10**12, 10**30, 1e308, np.nan, np.inf, 0.5, "")
]
POINTS = "0 0 0\n1 0 0\n1 1 0\n0 1 0\n"
FACETS = "".join(
    f"facet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 1 1 0\nvertex {corner}\nendloop\nendfacet\n"
    for corner in ("1 0 0", "0 1 0")
)
TEXTS = {
    "m.obj": "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nf 1/1 2/1 3/1\nf -4 -2 -1\nl 1 2\n",
    "m.off": f"OFF\n4 2 0\n{POINTS}3 0 1 2\n4 0 1 2 3\n",
    "text.stl": f"solid s\n{FACETS}endsolid s\n",
    "text.ply": "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\n"
    "property float z\nelement face 2\nproperty list uchar int vertex_indices\nend_header\n"
    f"{POINTS}3 0 1 2\n4 0 1 2 3\n",
    "text.vtk": f"# vtk DataFile Version 4.2\n\nASCII\nDATASET POLYDATA\nPOINTS 4 float\n{POINTS}"
    "POLYGONS 2 9\n3 0 1 2\n4 0 1 2 3\nPOINT_DATA 4\nSCALARS a int 1\n1 2 3 4\n"
    "FIELD f 1\nb 1 4 string\np\nq\nr\ns\n",
    "lines.vtk": f"# vtk DataFile Version 4.2\n\nASCII\nDATASET POLYDATA\nPOINTS 4 float\n{POINTS}"
    "LINES 2 7\n3 0 1 2\n2 2 3\n",
    "v2.msh": "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n3\n1 0 0 0\n2 1 0 0\n3 0 1 0\n$EndNodes\n"
    '$Elements\n1\n1 2 2 1 1 1 2 3\n$EndElements\n$NodeData\n1\n"u"\n0\n3\n0\n1\n1\n2 5\n$EndNodeData\n',
    "v4.msh": f"$MeshFormat\n4.1 0 8\n$EndMeshFormat\n$Nodes\n1 4 1 4\n2 1 0 4\n1\n2\n3\n4\n{POINTS}"
    "$EndNodes\n$Elements\n1 1 1 1\n2 1 3 1\n1 1 2 3 4\n$EndElements\n",
    "m.elem": "2\nTr 0 1 2 7\nQd 0 1 2 3 9\n",
    "m.pts": f"4\n{POINTS}",
    "carto.mesh": "#TriangulatedMeshVersion2.0\n[GeneralAttributes]\nNumVertex = 3\nNumTriangle = 1\n"
    "[VerticesSection]\n0 = 0 0 0 0 0 1 0\n1 = 1 0 0 0 0 1 0\n2 = 0 1 0 0 0 1 0\n"
    "[TrianglesSection]\n0 = 0 1 2 0 0 1 0\n",
    "t.csv": 'Title\n\nx;y;value;note\n1,5;2;3;"a;b"\n4;5;NA;c\n# remark\n7;8;9;d\n',
    "t.txt": "  x   y value\n1.5   2     3\n  4   5     6\n",
    "edges.csv": "source,target,length\n0,1,0.5\n1,2,2\n2,0,1\n",
    "g.edgelist": "# roads\n0 1 {'weight': 0.5}\n1 2 {'weight': 2}\n",
    "g.mtx": "%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n2 1 0.5\n3 2 2\n",
}
WRITTEN = ["binary.ply", "m.vtu", "m.npz", "t.parquet", "g.graphml", "m.vtu.gz", "m.meshgp"]


def write_samples(directory):
    for name, text in TEXTS.items():
        (directory / name).write_text(text)
    mesh = mg.Mesh(*build_square_mesh(3))
    for name in WRITTEN[:4]:
        mg.write_fields(directory / name, mesh, {"a": mesh.vertices[:, 0]})
    mg.write_fields(directory / "g.graphml", mg.Graph(np.ones((3, 3))), {"a": np.ones(3)})
    (directory / "m.vtu.gz").write_bytes(gzip.compress((directory / "m.vtu").read_bytes(), mtime=0))
    mg.fit(mesh.vertices, np.arange(mesh.size), mg.RBF(1.0, 1.0), extra_noise_sd=1).save(
        directory / "m.meshgp"
    )


def corrupt_bytes(data, rng):
    """Truncate, change a byte or a word, insert an extreme number, or delete or duplicate a line."""
    position = rng.integers(len(data))
    numbers = list(re.finditer(rb"\d+", data))
    lines = data.splitlines(True)
    number = numbers[int(len(numbers) * rng.random() ** 2)]
    line = rng.integers(len(lines))
    return [
        data[:position],
        data[:position] + rng.bytes(1) + data[position + 1 :],
        data[:position] + rng.choice([b"\xff\xff\xff\x7f", b"\xff" * 4]) + data[position + 4 :],
        data[: number.start()] + EXTREME_NUMBERS[rng.integers(len(EXTREME_NUMBERS))] + data[number.end() :],
        b"".join(lines[:line] + lines[line:][:1] * rng.choice([0, 2]) + lines[line + 1 :]),
    ][rng.choice([0, 1, 2, 3, 3, 3, 4])]


@pytest.mark.parametrize("name", [*TEXTS, *WRITTEN])
def test_damage_gives_a_result_or_a_clear_error(tmp_path, name):
    write_samples(tmp_path)
    path = tmp_path / name
    rng = np.random.default_rng(0)
    original = path.read_bytes()
    errors = []
    assert describe_file(path)
    for _ in range(40):
        path.write_bytes(corrupt_bytes(original, rng))
        try:
            describe_file(path)
        except mg.InputError as error:
            errors.append(error)
    assert all(str(path.with_suffix("")) in str(error) for error in errors)
    assert not any(isinstance(error.__cause__, MemoryError) for error in errors)
