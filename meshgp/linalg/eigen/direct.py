"""Small problems, and large fractions of a spectrum: LAPACK on each connected component."""

import numpy as np
from scipy import linalg, sparse

from meshgp.linalg.eigen.modes import RawModes, round_to_eigenspace
from meshgp.linalg.eigen.shift_invert import estimate_shift
from meshgp.linalg.pencil import Pencil
from meshgp.support.memory import check_memory
from meshgp.support.types import Floats, Indices


def compute_dense_threshold(pencil: Pencil) -> int:
    """Return the mode count from which LAPACK is faster: 0 up to 1,200 nodes, and otherwise a sixth."""
    cost = np.sum(np.bincount(pencil.component_labels).astype(float) ** 3)
    return 0 if cost <= 1200**3 else int(np.sqrt(cost / pencil.size) / 6)


def solve_dense(pencil: Pencil, count: int, limit: float = np.inf) -> RawModes:
    """Return the lowest modes, with `count` and `limit` as in `round_to_eigenspace`."""
    groups = _group_components(pencil)
    entry_count = sum(len(nodes) ** 2 for nodes in groups)
    check_memory(4 * entry_count, f"Finding so many modes of {pencil.size:,} nodes", "ask for fewer")
    spectra = [
        _compute_spectrum(Pencil(pencil.stiffness[nodes][:, nodes], pencil.mass[nodes]), count)
        for nodes in groups
    ]
    values = np.concatenate([*(group_values for group_values, _ in spectra), [np.inf]])
    order = np.argsort(values, kind="stable")
    count = round_to_eigenspace(values[order[:-1]], count, limit=limit)
    check_memory(pencil.size * count, f"Keeping {count:,} modes of {pencil.size:,} nodes", "ask for fewer")
    vectors = np.zeros((pencil.size, count))
    group_ends = np.cumsum([len(group_values) for group_values, _ in spectra], dtype=int)
    group_ranks = np.split(np.argsort(order), group_ends)[:-1]
    for nodes, (_, group_vectors), ranks in zip(groups, spectra, group_ranks, strict=True):
        columns = ranks[ranks < count]
        vectors[np.ix_(nodes, columns)] = group_vectors[:, : len(columns)]
    return RawModes(values[order[:count]], vectors, float(values[order[count]]))


def refine_extreme_values(pencil: Pencil, values: Floats, vectors: Floats) -> None:
    """Recompute the eigenvalues far from the median, which rounding perturbs, and sort again, in place.

    Each is x'L x = sum_i row_sums[i] x_i^2 - sum_{i<j} L_ij (x_i - x_j)^2, in which nothing cancels.
    """
    is_extreme = (values < 1e-6 * pencil.median_value) | (values > 1e3 * pencil.median_value)
    if not is_extreme.any():
        return
    edges = sparse.triu(pencil.stiffness, k=1, format="coo")
    row_sums = pencil.stiffness.sum(axis=1)
    row_sums[np.abs(row_sums) < 1e-14 * pencil.stiffness.diagonal()] = 0
    values[is_extreme] = [
        np.sum(row_sums * x**2) - np.sum(edges.data * (x[edges.row] - x[edges.col]) ** 2)
        for x in vectors[:, is_extreme].T
    ]
    order = np.argsort(values, kind="stable")
    moved = np.flatnonzero(order != np.arange(len(order)))
    values[moved] = values[order[moved]]
    vectors[:, moved] = vectors[:, order[moved]]


def _group_components(pencil: Pencil) -> list[Indices]:
    """Return the nodes of each component, with tiny ones grouped. Isolated nodes have no modes."""
    nodes = np.flatnonzero(pencil.stiffness.diagonal() > 0)
    nodes = nodes[np.argsort(pencil.component_labels[nodes], kind="stable")]
    component_starts = np.flatnonzero(np.diff(pencil.component_labels[nodes], prepend=-1))
    group_starts = component_starts[np.unique(component_starts // 128, return_index=True)[1]]
    return list(np.split(nodes, group_starts)[1:])


def _compute_spectrum(pencil: Pencil, count: int) -> tuple[Floats, Floats]:
    """Return all eigenpairs outside the null space, from -T for the T of `ShiftedInverse`.

    In M^-1/2 L M^-1/2 itself, tiny masses would give huge eigenvalues, whose rounding hides the low modes.
    """
    shift = estimate_shift(pencil, count)
    root_mass = np.sqrt(pencil.mass)
    factor, _ = linalg.cho_factor(pencil.add_shift(shift).toarray().T, lower=False, overwrite_a=True)
    inverse, _ = linalg.lapack.dpotri(factor, overwrite_c=True)
    inverse *= -shift * root_mass
    inverse *= root_mass[:, None]
    null_vectors = (pencil.null_vectors * root_mass[:, None]).toarray()
    if null_vectors.size:  # moves them from -1, beside the lowest modes, to +1, outside the spectrum
        inverse = linalg.blas.dsyrk(2.0, null_vectors, beta=1.0, c=inverse, overwrite_c=True)
    thetas, vectors = linalg.eigh(inverse, lower=False, overwrite_a=True, driver="evd")
    rank = pencil.size - null_vectors.shape[1]
    values = shift / np.maximum(-thetas[:rank], np.finfo(float).eps) - shift
    vectors = vectors[:, :rank] / root_mass[:, None]
    refine_extreme_values(pencil, values, vectors)
    return values, vectors
