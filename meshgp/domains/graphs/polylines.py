"""The shapes of curved edges."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from meshgp.domains.inputs import as_array, is_missing
from meshgp.domains.simplices import compute_norms
from meshgp.support.checks import as_finite, check_rows
from meshgp.support.errors import InputError
from meshgp.support.types import Floats, Indices

_LINESTRING = re.compile(r"(?:SRID=\d+;)?\s*LINESTRING\s*(Z?M?)\s*(?:EMPTY|\((.*)\))\s*", re.I | re.S)

type Embedding = Callable[[Floats, str], Floats]


class Polylines:
    """Edge e runs through `points[offsets[e]:offsets[e + 1]]`, from its first node to its second.

    `points` are in the graph's coordinates, and `cartesian` (P, 3) in the units of distances.
    """

    def __init__(self, points: Floats, offsets: Indices, embed: Embedding) -> None:
        self.points = points
        self.offsets = offsets
        self.cartesian = embed(points, "geometry")
        self.edge_of_point = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))

    @property
    def segments(self) -> Indices:
        """(s, 2): the rows of `points` that each straight segment joins."""
        starts = np.delete(np.arange(len(self.points)), self.offsets[1:] - 1)
        return np.column_stack([starts, starts + 1])

    @cached_property
    def fractions(self) -> Floats:
        """(P,): the arc length from the start of its edge to each point, over that of the whole edge."""
        steps = compute_norms(np.diff(self.cartesian, axis=0, prepend=0))
        steps[self.offsets[:-1]] = 0
        arc_lengths = np.cumsum(steps)
        arc_lengths -= arc_lengths[self.offsets[self.edge_of_point]]
        totals = arc_lengths[self.offsets[self.edge_of_point + 1] - 1]
        return arc_lengths / np.where(totals > 0, totals, 1)

    def find_segments(self, edges: Indices, fractions: Floats) -> tuple[Indices, Floats]:
        """Return the rows (n, 2) of `points` that enclose each fraction of an edge, and their weights."""
        keys = 2 * self.edge_of_point + self.fractions
        ends = np.searchsorted(keys, 2 * edges + fractions)
        ends = ends.clip(self.offsets[edges] + 1, self.offsets[edges + 1] - 1)
        widths = self.fractions[ends] - self.fractions[ends - 1]
        local = (fractions - self.fractions[ends - 1]) / np.where(widths > 0, widths, 1)
        return np.column_stack([ends - 1, ends]), np.column_stack([1 - local, local])

    def separate_roads(self, roads: Indices) -> Indices:
        """Return `roads`, except that two curved arcs whose midpoints differ stay separate roads."""
        edges = np.arange(len(roads))
        rows, weights = self.find_segments(edges, np.full(len(roads), 0.5))
        midpoints = np.einsum("nk,nkd->nd", weights, self.cartesian[rows])
        radii = compute_norms(midpoints - self.cartesian[self.offsets[:-1]])
        is_curved = np.diff(self.offsets) > 2
        differs = compute_norms(midpoints - midpoints[roads]) > 0.01 * radii
        return np.where(is_curved & is_curved[roads] & differs, edges, roads)


def build_polylines(geometry: Any, ends: Floats, embed: Embedding) -> Polylines | None:
    """Return the polylines of the edges whose nodes lie at `ends` (E, 2, D), or None if all are straight.

    An entry of `geometry` may run in either direction. Its end points are moved onto the nodes.
    """
    if isinstance(geometry, str) or len(geometry) != len(ends):
        raise InputError(f"must have one entry for each of {len(ends):,} edges", argument="geometry")
    lines = [_parse_line(entry, row, ends[row]) for row, entry in enumerate(geometry)]
    if not lines:
        return None
    offsets = np.cumsum([0, *map(len, lines)])
    given = Polylines(np.vstack(lines), offsets, embed)
    end_rows = np.column_stack([offsets[:-1], offsets[1:] - 1])
    nodes = embed(ends.reshape(2 * len(ends), -1), "coordinates").reshape(-1, 2, 3)
    forward_gaps = compute_norms(given.cartesian[end_rows] - nodes).max(axis=1)
    backward_gaps = compute_norms(given.cartesian[end_rows] - nodes[:, ::-1]).max(axis=1)
    chords = compute_norms(nodes[:, 1] - nodes[:, 0])
    radii = compute_norms(given.cartesian - given.cartesian[offsets[given.edge_of_point]])
    extents = np.maximum(np.maximum.reduceat(radii, offsets[:-1]), np.median(chords))
    check_rows(
        ~(np.minimum(forward_gaps, backward_gaps) <= 0.25 * extents),
        "does not end at the nodes of its edge in {rows}",
        argument="geometry",
        remedy="give it in the same coordinate system and axis order as the nodes",
    )
    rows = np.arange(offsets[-1])
    mirrored_rows = end_rows.sum(axis=1)[given.edge_of_point] - rows
    is_backward = (backward_gaps < forward_gaps)[given.edge_of_point]
    points = given.points[np.where(is_backward, mirrored_rows, rows)]
    points[end_rows] = ends
    return Polylines(points, offsets, embed) if len(points) > end_rows.size else None


def _parse_line(entry: Any, row: int, ends: Floats) -> Floats:
    """Return the points (m, D) of one entry of `geometry`. A missing entry is the straight line `ends`."""
    if isinstance(entry, str) and (match := _LINESTRING.fullmatch(entry)):
        width = 2 if match[1].upper() == "M" else 3
        entry = [point.split()[:width] for point in match[2].split(",")] if match[2] else None
    if is_missing(entry) or (isinstance(entry, str) and not entry.strip()):
        return ends
    # Shapely's multi-part geometries raise NotImplementedError for `coords`.
    with suppress(InputError, NotImplementedError):
        line = as_finite(as_array(getattr(entry, "coords", entry), "geometry"), "geometry")
        if not line.size:
            return ends
        if line.ndim == 2 and len(line) > 1 and line.shape[1] == 2 < ends.shape[1]:
            first = compute_norms(ends[:, :2] - line[0]).argmin()
            return np.column_stack([line, np.linspace(ends[first, 2], ends[1 - first, 2], len(line))])
        if line.ndim == 2 and len(line) > 1 and line.shape[1] in (2, 3):
            return line[:, : ends.shape[1]]
    raise InputError(
        "is not one line of finite points in {rows}",
        argument="geometry",
        rows=[row],
        remedy="give a WKT LINESTRING, an (m, 2) or (m, 3) array, or None for a straight edge",
    )
