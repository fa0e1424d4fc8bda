"""Choosing between a sparse factor and iteration, from an estimate of the fill-in."""

from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from meshgp.linalg.cholesky.analysis import Analysis
from meshgp.linalg.pencil import Pencil
from meshgp.support.types import Floats, Sparse

_MIN_FLOP_BUDGET = 2e10
_analyses: WeakKeyDictionary[Pencil, Analysis | None] = WeakKeyDictionary()


def get_analysis(pencil: Pencil) -> Analysis | None:
    """Return the cached analysis of the stiffness, or None if the fill-in makes iteration cheaper."""
    if pencil not in _analyses:
        _analyses[pencil] = _analyse_if_affordable(pencil)
    return _analyses[pencil]


def _analyse_if_affordable(pencil: Pencil) -> Analysis | None:
    pattern = pencil.stiffness
    if pencil.size**3 / 3 <= _MIN_FLOP_BUDGET:
        return Analysis(pattern)
    levels = _compute_levels(pencil)
    level_sizes = np.bincount(levels.astype(int))
    # Iteration takes a few passes over the matrix for each level, for about a thousand right-hand sides.
    flop_budget = max(_MIN_FLOP_BUDGET, 2e4 * pattern.nnz * len(level_sizes))
    # Each level is a separator, so small levels already show that the fill-in is mild.
    separator_flops = float(level_sizes.max()) ** 3 / 3
    if separator_flops > flop_budget and _extrapolate_flops(pattern, levels) > 4 * flop_budget:
        return None
    analysis = Analysis(pattern)
    return analysis if analysis.flops <= flop_budget else None


def _compute_levels(pencil: Pencil) -> Floats:
    """Return each unknown's breadth-first level, from the node of highest degree in its component."""
    pattern = pencil.stiffness
    by_degree = np.argsort(-np.diff(pattern.indptr), kind="stable")
    roots = by_degree[np.unique(pencil.component_labels[by_degree], return_index=True)[1]]
    unweighted = np.ones(pattern.nnz), pattern.indices.astype(np.int32), pattern.indptr.astype(np.int32)
    return dijkstra(sparse.csr_array(unweighted, pattern.shape), indices=roots, min_only=True)


def _extrapolate_flops(pattern: Sparse, levels: Floats) -> float:
    """Estimate the factor's flops from their growth, at most cubic, between 1/16 and 1/8 of the graph."""
    by_level = np.lexsort((-np.diff(pattern.indptr), levels))
    subgraphs = by_level[: len(levels) // 16], by_level[: len(levels) // 8]
    small_flops, large_flops = (Analysis(pattern[nodes][:, nodes]).flops for nodes in subgraphs)
    return large_flops * min(large_flops / small_flops, 8) ** 3
