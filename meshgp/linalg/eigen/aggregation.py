"""Smoothed aggregation on any graph, with evenly sized aggregates of a requested number."""

import heapq
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from meshgp.linalg.jit import as_kernel_input, compiled
from meshgp.linalg.pencil import Pencil
from meshgp.linalg.threads import get_cpu_count, map_parallel
from meshgp.support.types import Floats, Indices, Sparse

_MAX_PRODUCTS_PER_NODE = 600  # in the Galerkin product; a surface takes about 150


def build_prolongators(pencil: Pencil, aggregate_count: int) -> tuple[Sparse, Sparse | None]:
    """Return the tentative prolongator, whose columns are the aggregates' indicators, and the smoothed one.

    The latter is None if it fills in.
    """
    pencil = _isolate_hubs(pencil)
    # Raise the masses until the spectrum ends at 1, so that smoothing is stable. Aggregates are measured with
    # the same masses, so each spans the distance that the smoother can cross.
    mass = np.maximum(abs(pencil.stiffness).sum(axis=1), pencil.median_value * pencil.mass)
    labels, hop_counts = _find_aggregates(pencil.stiffness, mass, aggregate_count)
    indptr = np.arange(pencil.size + 1, dtype=np.int32)
    tentative = sparse.csr_array((np.ones(pencil.size), labels.astype(np.int32), indptr))
    degree = round(2.1 * hop_counts.mean())
    return tentative, _smooth_prolongator(pencil.stiffness, mass, tentative, degree)


def multiply_sparse(left: Sparse, right: Sparse) -> Sparse:
    """Return left @ right, with the rows divided among the threads."""
    ends = np.linspace(0, left.shape[0], get_cpu_count() + 1).astype(int)
    return sparse.vstack(map_parallel(lambda span: left[slice(*span)] @ right, pairwise(ends)), format="csr")


def _isolate_hubs(pencil: Pencil) -> Pencil:
    """Remove the edges of a few nodes of high degree, through which smoothing would fill in."""
    degrees = np.diff(pencil.stiffness.indptr)
    is_hub = degrees > 10 * np.median(degrees)
    if not 0 < is_hub.mean() < 0.01:
        return pencil
    mask = sparse.diags_array(1.0 * ~is_hub)
    masked = mask @ pencil.stiffness @ mask
    removed_sums = pencil.stiffness.sum(axis=1) - masked.sum(axis=1)
    return Pencil(sparse.csr_array(masked + sparse.diags_array(removed_sums)), pencil.mass)


def _find_aggregates(stiffness: Sparse, mass: Floats, count: int) -> tuple[Indices, Indices]:
    """Search for the radius that gives about `count` aggregates, starting from that for a surface.

    An edge's length is sqrt(mass / weight): its true length on a grid, and long for a weak connection.
    """
    mass_sums = np.repeat(mass, np.diff(stiffness.indptr)) + mass[stiffness.indices]
    lengths = np.full(len(mass_sums), np.inf)
    np.sqrt(np.divide(mass_sums, -2 * stiffness.data, out=lengths, where=stiffness.data < 0), out=lengths)
    # A breadth-first order packs the centres evenly.
    order = as_kernel_input(reverse_cuthill_mckee(stiffness, symmetric_mode=True), np.int64)
    graph = as_kernel_input(stiffness.indptr, np.int64), as_kernel_input(stiffness.indices, np.int32)
    sample = lengths[np.isfinite(lengths)][:: 1 + len(mass) // 10_000]
    radius = np.median(sample) * np.sqrt(len(mass) / count)
    for _ in range(6):
        labels, hop_counts = _aggregate_within_radius(*graph, lengths, order, radius)
        count_ratio = (labels.max() + 1) / count
        if 0.85 < count_ratio < 1.25:
            break
        radius *= np.sqrt(count_ratio)
    return labels, hop_counts


def _smooth_prolongator(stiffness: Sparse, mass: Floats, prolongator: Sparse, degree: int) -> Sparse | None:
    """Apply the polynomial in inv(M) L that minimises the bound on the columns' energy."""
    scaled = sparse.diags_array(1 / mass) @ stiffness
    identity = sparse.eye_array(len(mass), format="csr")
    node_degrees = np.diff(stiffness.indptr)
    for root in np.sin(np.pi * np.arange(degree, 0, -1) / (2 * degree + 1)) ** 2:
        prolongator = multiply_sparse(identity - scaled / root, prolongator)
        row_sizes = np.diff(prolongator.indptr).astype(float)
        if np.mean(row_sizes * np.maximum(row_sizes, node_degrees)) > _MAX_PRODUCTS_PER_NODE:
            return None
    return prolongator


@compiled
def _aggregate_within_radius(
    indptr: Indices, neighbours: Indices, lengths: Floats, order: Indices, radius: float
) -> tuple[Indices, Indices]:
    """Return the nearest centre of each node of a CSR graph, and the number of edges on the path to it.

    Each node in `order` becomes a centre if none lies within `radius`, and starts a Dijkstra search.
    """
    distances = np.full(len(order), radius)
    labels = np.full(len(order), -1)
    hop_counts = np.zeros(len(order), np.int64)
    label = 0
    for centre in order:
        if labels[centre] >= 0:
            continue
        distances[centre] = 0.0
        labels[centre] = label
        heap = [(0.0, np.int64(centre))]
        while heap:
            distance, node = heapq.heappop(heap)
            if distance > distances[node]:
                continue
            for edge in range(indptr[node], indptr[node + 1]):
                neighbour = np.int64(neighbours[edge])
                if distance + lengths[edge] < distances[neighbour]:
                    distances[neighbour] = distance + lengths[edge]
                    labels[neighbour] = label
                    hop_counts[neighbour] = hop_counts[node] + 1
                    heapq.heappush(heap, (distances[neighbour], neighbour))
        label += 1
    return labels, hop_counts
