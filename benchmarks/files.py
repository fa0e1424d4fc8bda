"""Reading and writing every family of formats, beside the usual library for each.

    python benchmarks/files.py [meshes] [text] [graphs] [tables] [output]

meshgp also checks what it reads and builds the domain, which the peers of meshes and tables do not.
"""

import gc
import sys
import tempfile
import timeit
import warnings
from contextlib import chdir
from functools import partial

import meshio
import networkx
import nibabel
import numpy as np
import pandas
import pyvista
import scipy.io
import trimesh
from harness import report

import meshgp as mg
from meshgp.io.meshes.formats import read_raw_mesh

TRIMESH = "trimesh", partial(trimesh.load, process=False)
MESHIO = "meshio", meshio.read
VTK = "VTK", pyvista.read


def build_square_mesh(side):
    x, y = np.indices((side, side)).reshape(2, -1) / side
    i = (np.arange(side - 1)[:, None] * side + np.arange(side - 1)).ravel()
    cells = np.vstack([np.c_[i, i + side, i + 1], np.c_[i + 1, i + side, i + side + 1]])
    return mg.Mesh(np.c_[x, y, np.sin(5 * x) * y], cells)


def measure_seconds(task, name):
    """The best of three runs, or of one that takes over a second. Fresh memory makes the first slow."""
    run = timeit.Timer(partial(task, name), setup=gc.enable)
    seconds = run.timeit(1)
    return min(seconds, *run.repeat(2, 1)) if seconds < 1 else seconds


def compare_with_peers(task, name, run_meshgp, *peers, note=""):
    """One row, beside the fastest of the peers."""
    seconds, peer = min((measure_seconds(run, name), peer) for peer, run in peers)
    report(f"{task}, {name}", measure_seconds(run_meshgp, name), peer, seconds, note)


def benchmark_reader(mesh, name, *peers):
    note = f"parsing alone {measure_seconds(read_raw_mesh, name):.2g} s"
    compare_with_peers(f"read {mesh.size:,} vertices", name, mg.read_mesh, *peers, note=note)


def benchmark_meshes():
    mesh = build_square_mesh(1000)
    for name, peer in [("m.ply", TRIMESH), ("m.vtu", MESHIO)]:
        mg.write_fields(name, mesh, {"mean": mesh.vertices[:, 2]})
        benchmark_reader(mesh, name, peer)
    mesh = build_square_mesh(500)
    surface = pyvista.make_tri_mesh(np.array(mesh.vertices), np.array(mesh.cells))
    for name in "zlib.vtp", "binary.vtk", "binary.stl":  # VTK welds an STL file's corners too
        surface.save(name)
        benchmark_reader(mesh, name, VTK)
    mg.write_fields("m.gii", mesh, {})
    benchmark_reader(mesh, "m.gii", ("nibabel", nibabel.load))
    nibabel.freesurfer.write_geometry("lh.pial", mesh.vertices, mesh.cells)
    benchmark_reader(mesh, "lh.pial", ("nibabel", nibabel.freesurfer.read_geometry))
    mg.write_fields("m.npz", mesh, {})
    benchmark_reader(mesh, "m.npz", ("numpy", lambda name: dict(np.load(name))))


def benchmark_text():
    mesh = build_square_mesh(200)
    meshio_mesh = meshio.Mesh(mesh.vertices, [("triangle", mesh.cells.astype(np.int32))])
    for name, write, *peers in [
        ("m.obj", meshio.obj.write, TRIMESH, VTK),
        ("m.off", meshio.off.write, TRIMESH, MESHIO),
        ("text.ply", partial(meshio.ply.write, binary=False), VTK),
        ("text.stl", meshio.stl.write, VTK),
        ("text.vtk", lambda name, _: pyvista.wrap(meshio_mesh).save(name, binary=False), VTK, MESHIO),
        ("m.msh", partial(meshio.gmsh.write, binary=False), ("meshio", meshio.gmsh.read)),
        ("medit.mesh", meshio.medit.write, MESHIO),
    ]:
        write(name, meshio_mesh)
        benchmark_reader(mesh, name, *peers)
    np.savetxt("m.pts", mesh.vertices, "%f", header=str(mesh.size), comments="")
    np.savetxt("m.elem", mesh.cells, "Tr %d %d %d 1", header=str(len(mesh.cells)), comments="")
    load = partial(np.loadtxt, skiprows=1)
    benchmark_reader(
        mesh, "m.pts", ("loadtxt", lambda name: (load(name), load("m.elem", int, usecols=(1, 2, 3))))
    )
    write_carto("carto.mesh", mesh)
    benchmark_reader(
        mesh, "carto.mesh", ("loadtxt", partial(np.loadtxt, comments=list("#[N"), usecols=(2, 3, 4)))
    )


def write_carto(name, mesh):
    with open(name, "w") as file:
        file.write("#TriangulatedMeshVersion2.0\n[GeneralAttributes]\n")
        file.write(f"NumVertex = {mesh.size}\nNumTriangle = {len(mesh.cells)}\n")
        for section, rows, kind in ("Vertices", mesh.vertices, " %f"), ("Triangles", mesh.cells, " %d"):
            file.write(f"[{section}Section]\n")
            np.savetxt(file, np.c_[: len(rows), rows], "%d =" + kind * 3 + " 0.000 0.000 1.000 0")


def build_network(edges):
    rng = np.random.default_rng(0)
    ends = np.unique(np.sort(rng.integers(edges // 3, size=(edges, 2))), axis=0)
    frame = pandas.DataFrame({"source": ends[:, 0], "target": ends[:, 1], "weight": rng.random(len(ends))})
    return frame, networkx.from_pandas_edgelist(frame, edge_attr=True)


def benchmark_graphs():
    frame, graph = build_network(200_000)
    read = partial(mg.read_graph, weight="weight")
    compare_read = partial(compare_with_peers, "read 200,000 edges")
    frame.to_csv("edges.csv", index=False)
    from_frame = partial(networkx.from_pandas_edgelist, edge_attr=True)
    compare_read("edges.csv", read, ("pandas and networkx", lambda name: from_frame(pandas.read_csv(name))))
    networkx.write_weighted_edgelist(graph, "g.edgelist")
    compare_read("g.edgelist", read, ("networkx", networkx.read_weighted_edgelist))
    scipy.io.mmwrite("g.mtx", networkx.adjacency_matrix(graph))
    compare_read("g.mtx", read, ("mmread", lambda name: scipy.io.mmread(name, spmatrix=False).tocsr()))
    graph = build_network(50_000)[1]
    run_meshgp = partial(mg.write_fields, domain=mg.as_domain(graph), point_data={})
    compare_with_peers(
        "write 50,000 edges", "g.graphml", run_meshgp, ("networkx", partial(networkx.write_graphml, graph))
    )
    compare_with_peers("read 50,000 edges", "g.graphml", read, ("networkx", networkx.read_graphml))


def benchmark_tables():
    mesh = build_square_mesh(300)
    rng = np.random.default_rng(0)
    for rows, name, write, read in [
        (4_000_000, "t.csv", None, pandas.read_csv),
        (4_000_000, "t.parquet", None, pandas.read_parquet),
        (300_000, "commas.csv", {"sep": ";", "decimal": ","}, partial(pandas.read_csv, sep=";", decimal=",")),
        (300_000, "aligned.txt", "%8d %12.6f %12.6f", partial(pandas.read_csv, sep=r"\s+")),
        (20_000, "t.xlsx", None, partial(pandas.read_excel, engine="openpyxl")),
    ]:
        columns = {"vertex": rng.integers(mesh.size, size=rows), "value": rng.normal(size=rows)}
        write_rows(name, pandas.DataFrame(columns | {"sd": rng.random(rows)}), write)
        run_meshgp = lambda name: sum(map(len, mg.io.iter_observations(name, mesh)))  # noqa: E731
        compare_with_peers(f"read {rows:,} observations", name, run_meshgp, ("pandas", read))


def write_rows(name, frame, style):
    if name.endswith(".xlsx"):
        frame.to_excel(name, index=False)
    elif isinstance(style, str):
        np.savetxt(name, frame, style, header=" ".join(frame), comments="")
    elif style:
        frame.to_csv(name, index=False, **style)
    else:
        mg.io.write_table(name, frame)


def benchmark_output():
    mesh = build_square_mesh(500)
    points = np.array(mesh.vertices)
    cells = np.array(mesh.cells)
    fields = {"mean": np.sin(points.sum(axis=1)), "sd": np.cos(points.sum(axis=1))}
    meshio_mesh = meshio.Mesh(points, [("triangle", cells.astype(np.int32))], fields)
    frame = pandas.DataFrame(points, columns=list("xyz")).assign(**fields)
    shape = trimesh.Trimesh(points, cells, vertex_attributes=fields, process=False)
    parts = [array.astype("f4") for array in (points, *fields.values())] + [cells.astype("i4")]
    image = nibabel.GiftiImage(darrays=list(map(nibabel.gifti.GiftiDataArray, parts)))
    for name, peer in [
        ("m.vtu", ("meshio", partial(meshio_mesh.write, compression=None))),
        ("m.ply", ("trimesh", shape.export)),
        ("m.gii", ("nibabel", image.to_filename)),
        ("m.csv", ("pandas", frame.to_csv)),
        ("m.parquet", ("pandas", frame.to_parquet)),
        ("m.npz", ("numpy", partial(np.savez, vertices=points, cells=cells, **fields))),
    ]:
        run_meshgp = partial(mg.write_fields, domain=mesh, point_data=fields)
        compare_with_peers(f"write {mesh.size:,} vertices", name, run_meshgp, peer)


GROUPS = {
    "meshes": benchmark_meshes,
    "text": benchmark_text,
    "graphs": benchmark_graphs,
    "tables": benchmark_tables,
    "output": benchmark_output,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", mg.Notice)
    for group in sys.argv[1:] or GROUPS:
        with tempfile.TemporaryDirectory() as directory, chdir(directory):
            GROUPS[group]()
