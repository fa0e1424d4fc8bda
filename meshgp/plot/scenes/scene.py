"""Any domain as triangles or line segments in space."""

from typing import NamedTuple

import numpy as np

from meshgp.domains import Domain, Graph, Mesh, Sites
from meshgp.domains.base import check_domain
from meshgp.domains.inputs import embed_in_3d
from meshgp.domains.operators import group_rows
from meshgp.support.types import Floats, Indices, Mask


class Scene(NamedTuple):
    """`cells`, (m, 3) or (m, 2), index the `sites`. The first sites are the `vertices`, (size, 3)."""

    vertices: Floats
    sites: Sites
    cells: Indices
    axis_names: tuple[str, ...] = ()  # set only if the scene lies in the plane of the user's x and y
    y_scale: float = 1.0  # the drawn length of a unit of y, over that of a unit of x
    depth_tolerance: float = 0.0  # how far a visible site may lie behind the triangles

    @property
    def is_graph(self) -> bool:
        return self.cells.shape[1] == 2

    @property
    def has_node_values_only(self) -> bool:
        """True for a graph with weights, whose field is undefined along the edges."""
        return self.sites.domain.dimension == 0

    @property
    def is_drawn(self) -> Mask:
        """A mask over the sites: False inside a volume, and at the unused vertices of a mesh."""
        return (np.bincount(self.cells.ravel(), minlength=len(self.sites)) > 0) | self.is_graph

    def compute_positions(self, sites: Sites) -> Floats:
        """Return the positions (n, 3) of `sites` in the scene. On a curved edge they follow the curve."""
        if isinstance(graph := sites.domain, Graph) and graph.polylines:
            return embed_in_3d(sites.positions[:, : 2 if graph.geographic else 3])
        return sites.weights @ self.vertices


def build_scene(domain: Domain) -> Scene:
    if isinstance(domain, Graph):
        return _build_graph_scene(domain)
    check_domain(domain)
    vertices = embed_in_3d(domain.require_coordinates("a picture"))
    axis_names = _select_axis_names(vertices[domain.used])
    if isinstance(domain, Mesh):
        cells = domain.cells if domain.dimension == 2 else _find_boundary_faces(domain.cells)
        return Scene(vertices, domain.everywhere(), cells, axis_names)
    from meshgp.plot.scenes.triangulation import triangulate_cloud  # scipy.spatial is slow to import

    cells, spacing = triangulate_cloud(vertices)
    return Scene(vertices, domain.everywhere(), cells, axis_names, depth_tolerance=spacing / 2)


def _select_axis_names(points: Floats) -> tuple[str, ...]:
    extent = np.ptp(points, axis=0)
    return ("x", "y") if extent[2] <= 1e-6 * extent.max() else ()


def _find_boundary_faces(tetrahedra: Indices) -> Indices:
    faces = tetrahedra[:, [1, 2, 3, 0, 2, 3, 0, 1, 3, 0, 1, 2]].reshape(-1, 3)
    groups = group_rows(np.sort(faces))
    return faces[np.bincount(groups)[groups] == 1]


def _build_graph_scene(graph: Graph) -> Scene:
    sites, cells = _subdivide_edges(graph)
    if graph.coordinates is None:
        from meshgp.plot.scenes.layout import compute_layout  # scipy.spatial is slow to import

        return Scene(embed_in_3d(compute_layout(graph)), sites, cells)
    if graph.geographic:
        y_scale = 1 / max(np.cos(np.radians(graph.coordinates[:, 1].mean())), 0.1)
        return Scene(embed_in_3d(graph.coordinates[:, :2]), sites, cells, ("longitude", "latitude"), y_scale)
    vertices = embed_in_3d(graph.coordinates)
    return Scene(vertices, sites, cells, _select_axis_names(vertices))


def _subdivide_edges(graph: Graph) -> tuple[Sites, Indices]:
    """Split each edge that has a length into up to 12 equal parts, 12,000 in total, and at its bends."""
    edge_indices = np.arange(len(graph.edges))
    part_count = min(12_000 // max(len(edge_indices), 1), 12)
    # Each row is a cut: an edge index, and a fraction of that edge.
    cuts = np.reshape(np.meshgrid(edge_indices, np.linspace(0, 1, part_count + 1)), (2, -1)).T
    if graph.polylines:
        cuts = np.vstack([cuts, np.column_stack([graph.polylines.edge_of_point, graph.polylines.fractions])])
    cuts = cuts[(cuts[:, 1] > 0) & (cuts[:, 1] < 1)]
    if graph.dimension == 0 or not len(cuts):
        return graph.everywhere(), graph.edges
    cut_edges, fractions = cuts[np.lexsort(cuts.T[::-1])].T
    cut_indices = graph.size + np.arange(len(cuts))
    starts = np.insert(cut_indices, cut_edges.searchsorted(edge_indices, "left"), graph.edges[:, 0])
    ends = np.insert(cut_indices, cut_edges.searchsorted(edge_indices, "right"), graph.edges[:, 1])
    sites = graph.everywhere().join(graph.along_edges(cut_edges.astype(int), fractions))
    return sites, np.column_stack([starts, ends])
