"""Graphs: nodes joined by weights, or a network of lines with lengths."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from meshgp.domains.description import Description
from meshgp.domains.graphs.crs import interpolate_degrees
from meshgp.domains.graphs.definition import GraphDefinition
from meshgp.domains.graphs.edge_tree import EdgeTree
from meshgp.domains.graphs.lines import Lines, pair_arcs
from meshgp.domains.graphs.weights import build_weighted_operator
from meshgp.domains.inputs import as_array, as_index_list, reject_mask
from meshgp.domains.locator import PointLocator
from meshgp.domains.operators import (
    Discretisation,
    build_selection,
    build_sparse,
    group_rows,
    label_components,
    lump_to_vertices,
    normalise_rows,
)
from meshgp.domains.simplices import compute_measures
from meshgp.domains.sites import Sites, Stencil
from meshgp.support.checks import as_finite, check_rows, make_read_only
from meshgp.support.errors import InputError
from meshgp.support.types import Floats, Indices, Sparse


class Graph(GraphDefinition):
    """Nodes joined by the weights in `adjacency` (n, n), dense or sparse: a greater weight means more alike.

    `normalized` takes I - D^-1/2 W D^-1/2 for D - W. With `geographic`, coordinates are longitude and
    latitude, and `locate` and `Ambient` measure in metres; by default the names of their columns decide.
    For edges with lengths use `from_edges` or `from_networkx`.
    """

    @property
    def spacing(self) -> float | None:
        """The length of the longest finite element, whether it was given or chosen."""
        return None if self.lengths is None else self._lines.spacing

    def state(self) -> dict[str, Any]:
        names = ["size", "edges", "weights", "lengths", "coordinates", "normalized", "geographic", "spacing"]
        names += ["boundary", "point_data", "cell_data"]
        return {
            "kind": "graph",
            "labels": self._label_index and self.labels.tolist(),
            "polylines": self.polylines
            and {"points": self.polylines.points, "offsets": self.polylines.offsets},
        } | {name: getattr(self, name) for name in names}

    def _get_definition(self) -> tuple[Any, ...]:
        roads = [self._lines.distinct] if self.polylines and self.dimension else []
        return self.size, self.edges, self.weights, self.lengths, self.normalized, self.spacing, *roads

    def _get_operator_variant(self) -> str:
        return "-open" if self.dimension and len(self._lines.collar_elements) else ""

    @cached_property
    def labels(self) -> Any:
        return super().labels if self._label_index is None else self._label_index.values

    def _find_nodes(self, labels: Any, name: str) -> Indices:
        if self._label_index is None:
            return as_index_list(labels, name, self.size)
        return self._label_index.find_nodes(labels, name)

    def at(self, labels: Any) -> Sites:
        """Return sites at the nodes with these labels; in a graph without labels, with these indices."""
        if hasattr(labels, "dtype") or (isinstance(labels, list) and set(map(type, labels)) <= {int, float}):
            reject_mask(np.asarray(labels), "labels", self.size)
        return Sites.at_vertices(self, self._find_nodes(labels, "labels"))

    @cached_property
    def _lines(self) -> Lines:
        if self.lengths is None:
            raise InputError(
                "a graph with weights has values at its nodes only, so no gradient and nothing between them",
                remedy="build it with lengths, by naming them with {length}",
            )
        roads = pair_arcs(self.edges, self.lengths)
        if self.polylines:
            roads = self.polylines.separate_roads(roads)
        return Lines(self.edges, self.lengths, roads, self.size, self._spacing, self.boundary == "open")

    def _discretise(self) -> Discretisation:
        if self.weights is None:
            return self._lines.discretise()
        return build_weighted_operator(self.edges, self.weights, self.size, self.normalized)

    @cached_property
    def vertex_measure(self) -> Floats:
        if self.lengths is None:
            return make_read_only(np.ones(self.size))
        return make_read_only(lump_to_vertices(self.edges, self.lengths * self._lines.distinct, self.size))

    def along(self, u: Any, v: Any, fraction: Any) -> Sites:
        """Return sites at `fraction` of the way from the nodes labelled `u` to their neighbours `v`."""
        fractions, u, v = _broadcast_fractions(fraction, self._find_nodes(u, "u"), self._find_nodes(v, "v"))
        roads = np.flatnonzero(self._lines.distinct)
        keys = np.sort(self.edges[roads]) @ [self.size, 1]
        order = np.argsort(keys)
        queries = np.minimum(u, v) * self.size + np.maximum(u, v)
        first = np.searchsorted(keys[order], queries)
        counts = np.searchsorted(keys[order], queries, "right") - first
        check_rows(counts == 0, "u and v are not joined by an edge in {rows}")
        check_rows(
            counts > 1,
            "u and v are joined by several edges in {rows}",
            remedy="select one by its row among the edges, as along_edges does",
        )
        rows = roads[order[first]]
        return self._build_edge_sites(rows, np.where(self.edges[rows, 0] == u, fractions, 1 - fractions))

    def along_edges(self, edge: Any, fraction: Any) -> Sites:
        """Return sites at `fraction` of the way along the rows `edge` of `edges`, from their first node."""
        fractions, rows = _broadcast_fractions(
            fraction, as_index_list(edge, "edge", len(self._lines.lengths))
        )
        return self._build_edge_sites(rows, fractions)

    def _build_edge_sites(self, rows: Indices, fractions: Floats) -> Sites:
        return Sites(
            self, self.edges[rows], np.column_stack([1 - fractions, fractions]), rows, np.zeros(len(rows))
        )

    def compute_positions(self, sites: Sites) -> Floats:
        corners = self.require_coordinates("the position of a site")[sites.corners]
        weights = sites.barycentric_weights.copy()
        on_edge = sites.cells >= 0
        if self.polylines and on_edge.any():
            rows, weights[on_edge] = self.polylines.find_segments(sites.cells[on_edge], weights[on_edge, 1])
            corners[on_edge] = self.polylines.points[rows]
        return (
            interpolate_degrees(corners, weights)
            if self.geographic
            else np.einsum("nk,nkd->nd", weights, corners)
        )

    def locate_in_elements(self, sites: Sites) -> tuple[Indices, Floats, Floats] | None:
        if self.lengths is None:
            return None
        elements, local, lengths = self._lines.find_elements(sites.cells, sites.barycentric_weights[:, -1])
        on_edge = sites.cells >= 0
        return np.where(on_edge, elements, -1), local * on_edge, lengths * on_edge

    def build_site_matrix(self, sites: Sites) -> Sparse:
        on_edge = sites.cells >= 0
        if not on_edge.any():
            return super().build_site_matrix(sites)
        at_nodes = build_selection(np.where(on_edge, -1, sites.corners[:, 0]), self.size) @ self.readout
        on_edges = self._lines.build_interpolation(sites.cells, sites.barycentric_weights[:, 1])
        return (
            at_nodes + sparse.diags_array(on_edge.astype(float), format="csr") @ on_edges
        ).sorted_indices()

    def gradient(self, sites: Sites | None = None) -> Stencil:
        """Return one component: the slope from an edge's first node to its second; by default, at midpoints.

        At a node it is the mean of the one-sided slopes on the node's edges.
        """
        lines = self._lines
        sites = self.along_edges(np.arange(len(self.edges)), 0.5) if sites is None else sites
        self.check_own_sites(sites)
        inner = np.flatnonzero(sites.cells >= 0)
        # End 2 e + k is that of edge e at its node k.
        ends = np.flatnonzero(np.repeat(lines.distinct & ~lines.is_negligible, 2))
        incidence = build_sparse(1.0, self.edges.ravel()[ends], ends, (self.size, self.edges.size))
        incidence = build_selection(np.where(sites.cells < 0, sites.corners[:, 0], -1), self.size) @ incidence
        ends = np.unique(incidence.indices)
        rows = np.append(sites.cells[inner], ends // 2)
        bounds, lengths = lines.find_difference_intervals(
            rows, np.append(sites.barycentric_weights[inner, -1], ends % 2)
        )
        differences = sparse.kron(sparse.diags_array(1 / lengths), [[-1.0, 1.0]], "csr")
        averages = sparse.hstack(
            [build_selection(inner, len(sites)).T, normalise_rows(incidence[:, ends])], "csr"
        )
        return Stencil(self._build_edge_sites(np.repeat(rows, 2), bounds.ravel()), [averages @ differences])

    @cached_property
    def _tree(self) -> tuple[EdgeTree, float]:
        """The search tree, and its resolution: with weights it holds only the nodes."""
        points = self._embed_points(self.require_coordinates("locate"), "coordinates")
        if self.dimension or not len(self.edges):
            return EdgeTree(points, self.edges, self.polylines), 0.0
        return EdgeTree(points, self.edges[:0], None), float(
            np.median(compute_measures(points[self.edges]))
        ) / 2

    def _build_locator(self) -> PointLocator:
        tree, resolution = self._tree

        def find_sites(points: Floats, limit: float) -> Sites:
            return Sites(self, *tree.find_nearest(self._embed_points(points, "points"), limit))

        return PointLocator(find_sites, tree.segments.box, resolution, self.geographic)

    def describe(self) -> Description:
        roads = np.sort(self.edges[self._lines.distinct]) if self.dimension else self.edges
        links = self.edges if self.weights is None else self.edges[self.weights > 0]
        components = label_components(links[:, 0], links[:, 1], self.size)
        defects = {
            "isolated nodes": np.sum(np.bincount(components) == 1),
            "loops": np.sum(links[:, 0] == links[:, 1]),
            "parallel edges": len(roads) - len(np.unique(group_rows(roads))),
        }
        kind = f"graph with {'lengths' if self.dimension else 'weights'}"
        return self._build_description(kind, len(self.edges), components, None, defects)

    def __repr__(self) -> str:
        kind = "lengths" if self.dimension else "weights"
        return f"Graph({self.size:,} nodes, {len(self.edges):,} edges with {kind})"


def _broadcast_fractions(fraction: Any, *indices: Indices) -> tuple[Any, ...]:
    """Return the validated fractions and the indices, broadcast to one length."""
    fractions = np.atleast_1d(as_finite(as_array(fraction, "fraction"), "fraction"))
    shapes = [array.shape for array in (*indices, fractions)]
    if fractions.ndim > 1 or len(set(shapes) - {(1,)}) > 1:
        raise InputError(f"edges and fraction must be flat lists of one length, but have shapes {shapes}")
    is_outside = (fractions < 0) | (fractions > 1)
    check_rows(is_outside, "must lie between 0 and 1, but does not in {rows}", argument="fraction")
    return tuple(np.array(array) for array in np.broadcast_arrays(fractions, *indices))
