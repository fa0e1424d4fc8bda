"""The inputs of a graph: a matrix, a list of edges or a networkx graph."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from meshgp.domains.base import Domain
from meshgp.domains.graphs.crs import convert_to_geocentric
from meshgp.domains.graphs.labels import LabelIndex, check_present, index_edges
from meshgp.domains.graphs.networkx_input import unpack_network
from meshgp.domains.graphs.polylines import Polylines, build_polylines
from meshgp.domains.graphs.weights import as_adjacency, is_asymmetric, symmetrise_arcs
from meshgp.domains.inputs import (
    Arrays,
    as_array,
    as_coordinates,
    as_indices,
    as_named_arrays,
    embed_in_3d,
    has_degree_columns,
)
from meshgp.domains.operators import build_sparse
from meshgp.support.checks import as_choice, as_finite, check_rows, make_read_only
from meshgp.support.errors import InputError, notify
from meshgp.support.frames import align_rows, get_row_labels
from meshgp.support.types import Floats, Indices


class GraphDefinition(Domain):
    """The constructors of `Graph`, and the validated inputs that they store."""

    _state_defaults: ClassVar[dict[str, Any]] = {"boundary": "reflecting"}

    def __init__(
        self,
        adjacency: Any,
        *,
        labels: Any = None,
        coordinates: Any = None,
        normalized: bool = False,
        geographic: bool | None = None,
        point_data: Arrays = None,
    ) -> None:
        if hasattr(adjacency, "loc") and set(getattr(adjacency, "columns", ())) == set(adjacency.index):
            adjacency = adjacency[adjacency.index]
            if labels is None and (labels := get_row_labels(adjacency) or None):
                coordinates, point_data = _align_to_labels(labels, coordinates, point_data)
        arcs = as_adjacency(adjacency)
        edges, weights = symmetrise_arcs(arcs)
        self._initialise(
            arcs.shape[0], edges, weights, None, labels, coordinates, normalized, geographic, point_data
        )
        check_present(self.labels.tolist() if self._label_index else [], "labels")
        if is_asymmetric(arcs):
            notify(
                "is not symmetric: each arc became an edge, with the mean weight of its directions",
                argument="adjacency",
            )

    @classmethod
    def from_edges(
        cls,
        sources: Any,
        targets: Any,
        weights: Any = None,
        lengths: Any = None,
        labels: Any = None,
        coordinates: Any = None,
        **options: Any,
    ) -> Self:
        """Undirected edges between `sources` and `targets`, with `weights` (default 1) or `lengths`.

        `labels` lists all nodes in order. The options are those of `Graph`, `cell_data` with a row for each
        edge, and for edges with lengths:

        - `spacing`: the length of the longest finite element.
        - `boundary`: "open", where the field continues past a dead end, or "reflecting", where it levels off.
        - `geometry`: for each edge None, a WKT LINESTRING, an (m, 2 or 3) array or an object with `.coords`.
        """
        nodes, edges = index_edges(
            sources, targets, labels, None if coordinates is None else len(coordinates)
        )
        if labels is None:
            coordinates, options["point_data"] = _align_to_labels(
                nodes, coordinates, options.get("point_data")
            )
        graph = cls.__new__(cls)
        graph._initialise(len(nodes), edges, weights, lengths, nodes, coordinates, **options)
        return graph

    @classmethod
    def from_networkx(
        cls, G: Any, weight: str | None = None, length: str | None = None, **options: Any
    ) -> Self:
        """A networkx graph, with the edge attribute `weight` or `length`; with neither, every weight is 1.

        Coordinates come from the node attributes "pos", "x" and "y", or "lon" and "lat", and the shapes of
        edges with lengths from their attribute "geometry". Edges are in the order of `G.edges`.
        """
        graph = cls.from_edges(**unpack_network(G, weight, length, options))
        unused = [name for name in ("weight", "length") if name in graph.cell_data]
        if unused and weight is None and length is None:
            choices = " or ".join(f"{{{name}={name!r}}}" for name in unused)
            notify("every edge was given the weight 1", remedy=f"to use the edges' own values, set {choices}")
        weights = 1.0 if graph.weights is None else graph.weights
        shape = (graph.size, graph.size)
        if G.is_directed() and is_asymmetric(
            build_sparse(weights, graph.edges[:, 0], graph.edges[:, 1], shape)
        ):
            notify(
                "the graph is directed, and its direction is lost: each arc became an undirected edge, so an "
                "observation informs the field on both sides",
                remedy="convert it to an undirected graph to accept that",
            )
        return graph

    def _initialise(
        self,
        size: int,
        edges: Any,
        weights: Any,
        lengths: Any,
        labels: Any,
        coordinates: Any,
        normalized: bool = False,
        geographic: bool | None = None,
        point_data: Arrays = None,
        cell_data: Arrays = None,
        spacing: float | None = None,
        boundary: str = "open",
        geometry: Any = None,
        polylines: dict[str, Any] | None = None,
    ) -> None:
        if not size:
            raise InputError("the graph has no nodes")
        self.size = int(size)
        self.dimension = int(lengths is not None)
        self.edges: Indices = make_read_only(as_indices(edges, "edges", size))
        self.lengths = _as_edge_values(lengths, "lengths", len(edges))
        self.weights = _as_edge_values(
            1 if weights is None and lengths is None else weights, "weights", len(edges)
        )
        self._label_index = None if labels is None else LabelIndex(labels)
        self.normalized = bool(normalized)
        self.geographic = has_degree_columns(coordinates) if geographic is None else bool(geographic)
        self.coordinates = (
            None if coordinates is None else as_coordinates(coordinates, "coordinates", self.geographic)
        )
        self.boundary = as_choice(boundary, "boundary", ("open", "reflecting"))
        self._spacing = spacing
        self.point_data = as_named_arrays(point_data, "point_data", size)
        self.cell_data = as_named_arrays(cell_data, "cell_data", len(edges))
        self._check_inputs()
        self.polylines = Polylines(**polylines, embed=self._embed_points) if polylines else None
        if geometry is not None:
            ends = self.require_coordinates("geometry")[self.edges]
            self.polylines = build_polylines(geometry, ends, self._embed_points)

    def _check_inputs(self) -> None:
        for name, rows in (
            ("labels", self.labels),
            ("coordinates", self.coordinates),
        ):
            if rows is not None and len(rows) != self.size:
                raise InputError(
                    f"must have a row for each of {self.size:,} nodes, but has {len(rows):,}", argument=name
                )
        if self._spacing is not None and not (
            self.dimension and isinstance(self._spacing, Real) and self._spacing > 0
        ):
            raise InputError(
                f"must be above 0 and applies only to edges with lengths, but is {self._spacing!r}",
                argument="spacing",
            )
        if self.dimension and (self.weights is not None or self.normalized):
            raise InputError(
                "a graph with lengths takes neither weights nor normalization", remedy="give one or the other"
            )
        if self.lengths is not None and not self.lengths.any():
            raise InputError("a graph with lengths needs an edge whose length is above 0")

    def convert_to_cartesian(self, points: Floats, name: str) -> Floats:
        return convert_to_geocentric(points, name) if self.geographic else points

    def _embed_points(self, points: Floats, name: str) -> Floats:
        return embed_in_3d(self.convert_to_cartesian(points, name))


def _as_edge_values(values: Any, name: str, count: int) -> Floats | None:
    if values is None:
        return None
    array = as_finite(as_array(values, name), name)
    if array.shape not in ((), (count,)):
        raise InputError(
            f"must have one value for each of {count:,} edges, but has shape {array.shape}", argument=name
        )
    array = np.full(count, array)
    check_rows(array < 0, "must not be negative, but is in {rows}", argument=name)
    return make_read_only(array)


def _align_to_labels(labels: Any, coordinates: Any, point_data: Arrays) -> tuple[Any, Arrays]:
    """Match frames and series to `labels` by their index, for when the caller did not choose the order."""
    if isinstance(point_data, Mapping):
        point_data = {name: align_rows(values, labels) for name, values in point_data.items()}
    return align_rows(coordinates, labels), point_data
