"""Linear finite elements along edges that have lengths."""

import numpy as np

from meshgp.domains.operators import (
    Discretisation,
    build_laplacian,
    build_row_matrix,
    build_selection,
    compute_layer_widths,
    group_rows,
    label_components,
    lump_to_vertices,
)
from meshgp.linalg.pencil import Pencil
from meshgp.support.memory import check_memory
from meshgp.support.types import Floats, Indices, Sparse


def pair_arcs(edges: Indices, lengths: Floats) -> Indices:
    """Return the row of each arc's road. Opposite arcs whose lengths agree to 1e-6 are one road."""
    pairs = group_rows(np.sort(edges))
    order = np.lexsort((lengths, pairs))
    differs = (np.diff(pairs[order]) != 0) | (np.diff(lengths[order]) > 1e-6 * lengths[order][1:])
    groups = np.empty(len(edges), np.int64)
    groups[order] = np.cumulative_sum(differs, include_initial=True)
    # The k-th arc of a group in one direction is paired with the k-th in the other.
    keys = 2 * groups + (edges[:, 0] > edges[:, 1])
    order = np.argsort(keys, kind="stable")
    ranks = np.empty_like(groups)
    ranks[order] = np.arange(len(edges)) - np.searchsorted(keys[order], keys[order])
    _, firsts, roads = np.unique(groups * len(edges) + ranks, return_index=True, return_inverse=True)
    return firsts[roads]


class Lines:
    """Each road divided into `counts` equal elements.

    The unknowns are the junctions, then the interior nodes of the roads, then those of the collars.
    The arrays have one entry for each row of `edges`. `distinct` marks the first arc of each road, and
    `reversed` the arcs that run against it. A road that `is_negligible` merges its nodes into one junction.
    """

    def __init__(
        self, edges: Indices, lengths: Floats, roads: Indices, size: int, spacing: float | None, is_open: bool
    ) -> None:
        self.distinct = roads == np.arange(len(edges))
        self.reversed = edges[:, 0] != edges[roads, 0]
        self.lengths = lengths[roads]
        road_lengths = lengths[self.distinct]
        element_count = max(np.clip(12 * len(road_lengths), 1_000, 20_000), len(road_lengths))
        self.spacing = float(spacing or road_lengths.sum() / element_count)
        check_memory(
            30 * road_lengths.sum() / self.spacing,
            f"Dividing edges at spacing={self.spacing:g}",
            "raise {spacing}",
        )
        self.is_negligible = self.lengths < 1e-3 * min(
            self.spacing, np.median(road_lengths[road_lengths > 0])
        )
        self.junctions = label_components(edges[self.is_negligible, 0], edges[self.is_negligible, 1], size)
        self.ends = self.junctions[edges[roads]]
        min_counts = np.where((self.ends[:, 0] == self.ends[:, 1]) & ~self.is_negligible, 3, 1)
        self.counts = np.maximum(np.ceil(self.lengths / self.spacing - 1e-6).astype(np.int64), min_counts)
        own_counts = self.counts * self.distinct
        self._first_elements = (np.cumsum(own_counts) - own_counts)[roads]
        interior_counts = own_counts - self.distinct
        offsets = self.junctions.max() + 1 + np.cumulative_sum(interior_counts, include_initial=True)
        self._first_unknowns = offsets[roads]
        self.collar_elements, self._collar_widths = self._build_collars(offsets[-1], is_open)
        self.size = int(offsets[-1]) + len(self._collar_widths)

    def _build_collars(self, start: int, is_open: bool) -> tuple[Indices, Floats]:
        """Return the elements (c, 2) and widths (c,) that continue each dead end, numbered from `start`.

        A branch is a maximal path without forks. A collar is as long as its own branch, or as the mean branch
        if that is longer. Longer ones would fill the low spectrum, and outweigh the network itself.
        """
        is_link = self.distinct & ~self.is_negligible
        ends = self.ends[is_link]
        degrees = np.bincount(ends.ravel())[ends]
        if not (is_open and (degrees == 1).any()):
            return np.empty((0, 2), np.int64), np.empty(0)
        links = np.nonzero(degrees == 2)[0]
        branches = label_components(links, len(ends) + ends[degrees == 2], len(ends) + ends.max() + 1)[
            : len(ends)
        ]
        branch_lengths = np.bincount(branches, self.lengths[is_link])
        mean_length = branch_lengths[branch_lengths > 0].mean()
        depths = np.maximum(branch_lengths[branches[np.nonzero(degrees == 1)[0]]], mean_length)
        widths = compute_layer_widths(np.minimum(self.spacing, depths), depths)
        widths *= depths / widths.sum(axis=0)
        collars, layers = np.nonzero(widths.T)
        outer = start + np.arange(len(collars))
        inner = np.where(layers == 0, ends[degrees == 1][collars], outer - 1)
        return np.column_stack([inner, outer]), widths[layers, collars]

    def _get_unknowns(self, rows: Indices, steps: Indices) -> Indices:
        """Return (n, 2): the unknowns at the ends of element `steps` of each road."""
        interior = self._first_unknowns[rows] + steps
        first = np.where(steps == 0, self.ends[rows, 0], interior - 1)
        second = np.where(steps == self.counts[rows] - 1, self.ends[rows, 1], interior)
        return np.column_stack([first, second])

    def discretise(self) -> Discretisation:
        rows = np.repeat(np.arange(len(self.counts)), self.counts * self.distinct)
        own_elements = self._get_unknowns(rows, np.arange(len(rows)) - self._first_elements[rows])
        own_widths = (self.lengths / self.counts)[rows]
        elements = np.vstack([own_elements, self.collar_elements])
        weights = 1 / np.append(np.where(self.is_negligible[rows], np.inf, own_widths), self._collar_widths)
        stiffness = build_laplacian(elements[:, 0], elements[:, 1], weights, self.size)
        measure = lump_to_vertices(own_elements, own_widths, self.size)
        mass = measure + lump_to_vertices(self.collar_elements, self._collar_widths, self.size)
        # An isolated node has no length of its own, and gets the mass of a mean road.
        mass[stiffness.diagonal() == 0] = self.lengths[self.distinct].mean()
        return Discretisation(Pencil(stiffness, mass), measure, build_selection(self.junctions, self.size))

    def find_elements(self, rows: Indices, fractions: Floats) -> tuple[Indices, Floats, Floats]:
        """Return the element, local coordinate and element length, each (n,), at fractions of edges."""
        scaled = np.where(self.reversed[rows], 1 - fractions, fractions) * self.counts[rows]
        steps = np.minimum(scaled.astype(np.int64), self.counts[rows] - 1)
        return self._first_elements[rows] + steps, scaled - steps, self.lengths[rows] / self.counts[rows]

    def build_interpolation(self, rows: Indices, fractions: Floats) -> Sparse:
        """Return (n, U): the field at fractions of edges."""
        elements, local, _ = self.find_elements(rows, fractions)
        unknowns = self._get_unknowns(rows, elements - self._first_elements[rows])
        return build_row_matrix(np.column_stack([1 - local, local]), unknowns, self.size)

    def find_difference_intervals(self, rows: Indices, fractions: Floats) -> tuple[Floats, Floats]:
        """Return the fractions (n, 2) that bound one element's width about each point, and that width."""
        width = 1 / self.counts[rows]
        start = np.clip(fractions - width / 2, 0, 1 - width)
        lengths = np.where(self.is_negligible[rows], np.inf, self.lengths[rows] * width)
        return np.column_stack([start, np.minimum(start + width, 1)]), lengths
