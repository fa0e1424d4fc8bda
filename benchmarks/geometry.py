"""Building domains and locating points: python geometry.py [small] [large] [million]

The peers are VTK, libigl, robust-laplacian, networkx and SciPy.
The default is the first two sizes. None needs data.
"""

import sys

import igl
import networkx as nx
import numpy as np
import robust_laplacian
from rows import benchmark_job, build_shell
from scipy import sparse
from scipy.spatial import Delaunay, cKDTree

import meshgp as mg


def compute_vtk_distances(vertices, faces, points):
    """The whole loop runs in C++."""
    from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray, vtk_to_numpy
    from vtkmodules.vtkCommonCore import vtkDoubleArray, vtkPoints
    from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
    from vtkmodules.vtkFiltersCore import vtkImplicitPolyDataDistance

    mesh = vtkPolyData()
    nodes = vtkPoints()
    cells = vtkCellArray()
    nodes.SetData(numpy_to_vtk(vertices, deep=True))
    cells.SetData(3, numpy_to_vtkIdTypeArray(faces.astype(np.int64).ravel(), deep=True))
    mesh.SetPoints(nodes)
    mesh.SetPolys(cells)
    distance = vtkImplicitPolyDataDistance()
    result = vtkDoubleArray()
    distance.SetInput(mesh)
    distance.FunctionValue(numpy_to_vtk(points, deep=True), result)
    return np.abs(vtk_to_numpy(result))


def benchmark_meshes(size, count):
    vertices, faces = build_shell(size)
    rng = np.random.default_rng(0)
    diagonal = np.linalg.norm(np.ptp(vertices, axis=0))
    surface_points = rng.choice(vertices, count)
    noise = rng.normal(0, diagonal, (count, 3))
    peer = "robust-laplacian"
    benchmark_job(
        f"operator of {len(faces):,} faces",
        lambda: mg.Mesh(vertices, faces).pencil,
        peer,
        lambda: robust_laplacian.mesh_laplacian(vertices, faces),
    )
    benchmark_job(
        f"operator of a cloud of {len(vertices):,} points",
        lambda: mg.PointCloud(vertices).pencil,
        peer,
        lambda: robust_laplacian.point_cloud_laplacian(vertices),
    )

    def benchmark_locate(title, points):
        benchmark_job(
            f"locate {len(points):,} points {title}",
            lambda: mg.Mesh(vertices, faces).locate(points, np.inf).distance,
            "VTK",
            lambda: compute_vtk_distances(vertices, faces, points),
            lambda actual, expected: f"differ by {np.abs(actual - expected).max() / diagonal:.0e}",
        )

    near = surface_points + 0.01 * noise
    benchmark_locate("near the mesh", near)
    benchmark_job(
        f"locate {count:,} points near the mesh, against libigl",
        lambda: mg.Mesh(vertices, faces).locate(near, np.inf),
        "libigl",
        lambda: igl.point_mesh_squared_distance(near, vertices, faces),
    )
    benchmark_locate("ten diameters away", (surface_points + 10 * noise)[::100])
    benchmark_job(
        f"locate {count:,} points on the cloud",
        lambda: mg.PointCloud(vertices).locate(near, np.inf),
        "nearest point only",
        lambda: cKDTree(vertices).query(near),
    )


def benchmark_volumes(size, count):
    rng = np.random.default_rng(0)
    points = rng.random((size, 3))
    queries = rng.uniform(0.1, 0.9, (count, 3))
    cells = Delaunay(points).simplices
    benchmark_job(f"operator of {len(cells):,} tetrahedra", lambda: mg.Mesh(points, cells).pencil)
    benchmark_job(f"locate {count:,} points in them", lambda: mg.Mesh(points, cells).locate(queries))


def benchmark_graphs(size, count):
    vertices, faces = build_shell(size)
    edges = np.vstack([faces[::2, :2], faces[::2, 1:]])
    lengths = np.linalg.norm(np.subtract(*vertices[edges.T]), axis=1)
    network = nx.Graph()
    adjacency = sparse.coo_array((lengths, tuple(edges.T)), (len(vertices),) * 2)
    network.add_weighted_edges_from(zip(*edges.T.tolist(), lengths.tolist(), strict=True))
    adjacency = (adjacency + adjacency.T).tocsr()
    title = f"operator of {len(edges):,} edges"
    laplacian = ("networkx", lambda: nx.laplacian_matrix(network))
    benchmark_job(
        f"{title}, from networkx", lambda: mg.Graph.from_networkx(network, "weight").pencil, *laplacian
    )
    benchmark_job(f"{title}, from a list", lambda: mg.Graph.from_edges(*edges.T, lengths).pencil, *laplacian)
    benchmark_job(f"{title}, from a matrix", lambda: mg.Graph(adjacency).pencil, *laplacian)

    def build_roads():
        return mg.Graph.from_edges(*edges.T, lengths=lengths, coordinates=vertices)

    benchmark_job(f"{title} with lengths", lambda: build_roads().pencil, *laplacian)
    graph = build_roads()
    points = np.random.default_rng(0).choice(vertices, count) + 0.01
    benchmark_job(f"locate {count:,} points on them", lambda: graph.locate(points, np.inf))


def benchmark_all(size, count):
    benchmark_meshes(size, count)
    benchmark_volumes(size // 4, count)
    benchmark_graphs(size, count)


def benchmark_million():
    vertices, faces = build_shell(10**6)
    mesh = benchmark_job(f"Mesh of {len(vertices):,} vertices", lambda: mg.Mesh(vertices, faces))
    benchmark_job("the same, and its operator", lambda: mg.Mesh(vertices, faces).pencil)
    benchmark_job("locate a million points", lambda: mesh.locate(vertices + 0.01))


JOBS = {
    "small": lambda: benchmark_all(2500, 1000),
    "large": lambda: benchmark_all(160_000, 100_000),
    "million": benchmark_million,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or ["small", "large"]:
        JOBS[name]()
