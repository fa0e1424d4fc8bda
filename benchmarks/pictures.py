"""Drawing and saving pictures and reports, beside matplotlib's and networkx's own functions.

    python benchmarks/pictures.py

Each peer draws the same panels at the same size, and saves them as PNG.
"""

import tempfile
from functools import partial
from pathlib import Path

import networkx
import numpy as np
from command_line import build_torus
from harness import best_time, get_peak_gb, report
from matplotlib.figure import Figure

import meshgp as mg

VIEW = (-60, 55)


def time_saving(draw, path):
    return best_time(lambda: mg.plot.save(draw(), path), repeats=2)[0]


def time_peer_saving(draw, path, **axes_options):
    def job():
        figure = Figure((5.2, 4.5), dpi=150, layout="compressed")
        axes = figure.add_subplot(**axes_options)
        figure.colorbar(draw(axes), ax=axes)
        figure.savefig(path, bbox_inches="tight")

    return best_time(job, repeats=1)[0]


def benchmark_surface(side, path):
    mesh = mg.Mesh(*build_torus(side))
    field = np.sin(mesh.vertices.sum(axis=1))

    def draw_trisurf(axes):
        axes.view_init(*VIEW[::-1])
        faces = axes.plot_trisurf(*mesh.vertices.T, triangles=mesh.cells, cmap="viridis")
        faces.set_array(field[mesh.cells].mean(axis=1))
        return faces

    seconds = time_saving(partial(mg.plot.values, mesh, {"field": field}, view=VIEW), path)
    peer_seconds = time_peer_saving(draw_trisurf, path, projection="3d")
    report(f"surface of {mesh.size:,} vertices", seconds, "plot_trisurf", peer_seconds)


def benchmark_network(side, path):
    grid = networkx.convert_node_labels_to_integers(networkx.grid_2d_graph(side, side))
    graph = mg.Graph.from_networkx(grid)
    field = np.sin(np.arange(side**2) / side)

    def draw(axes):
        positions = networkx.spring_layout(grid, seed=0)
        networkx.draw_networkx_edges(grid, positions, ax=axes)
        return networkx.draw_networkx_nodes(grid, positions, node_color=field, node_size=10, ax=axes)

    seconds = time_saving(partial(mg.plot.values, graph, {"field": field}), path)
    report(
        f"graph of {graph.size:,} nodes, with its layout", seconds, "networkx", time_peer_saving(draw, path)
    )


def benchmark_posterior(side, path):
    """These include the prediction or the validation that they show, and have no peer."""
    mesh = mg.Mesh(*build_torus(side))
    rng = np.random.default_rng(0)
    observed_vertices = rng.choice(mesh.size, 500, replace=False)
    post = mg.fit(
        mesh.at(observed_vertices), rng.normal(np.sin(mesh.vertices[observed_vertices].sum(axis=1)), 0.1)
    )
    for draw in mg.plot.mean_and_sd, mg.plot.gradient, mg.plot.leave_one_out:
        report(f"{draw.__name__}, {mesh.size:,} vertices", time_saving(partial(draw, post), path))
    page = path.with_suffix(".html")
    seconds, _ = best_time(partial(mg.plot.report, post, page), repeats=2)
    report(f"report, {mesh.size:,} vertices", seconds, note=f"{page.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        for job, sides in (
            (benchmark_network, (15, 50)),
            (benchmark_posterior, (50, 150)),
            (benchmark_surface, (60, 400)),
        ):
            for side in sides:
                job(side, Path(directory, "picture.png"))
    print(f"Peak memory, the peers' included: {get_peak_gb():.1f} GB")
