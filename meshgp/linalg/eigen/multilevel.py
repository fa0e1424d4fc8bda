"""Modes to a loose tolerance: solve a coarse problem, refine by subspace iteration, and bound the error."""

import mmap
from collections.abc import Callable

import numpy as np

from meshgp.linalg.eigen.bounds import SubspaceGrams, compute_bounded_ritz_pairs
from meshgp.linalg.eigen.krylov import NullSpace
from meshgp.linalg.eigen.modes import RawModes, round_to_eigenspace
from meshgp.linalg.eigen.shift_invert import ShiftedInverse
from meshgp.linalg.eigen.tall import combine_into_columns, compute_float64_gram, compute_inner_products
from meshgp.linalg.pencil import Pencil
from meshgp.linalg.threads import run_concurrently
from meshgp.support.memory import check_memory
from meshgp.support.progress import report_stage
from meshgp.support.types import Array, Floats

_AGGREGATES_PER_MODE = 12
_MAX_AGGREGATE_SIZE = 250  # nodes; smoothing larger ones is slow, and leaves them too rough
_MAX_ITERATIONS = 4
_BATCH_SIZE = 32


def solve_multilevel(
    pencil: Pencil, get_inverse: Callable[[], ShiftedInverse], count: int, tol: float, as_basis: bool
) -> RawModes | None:
    """Return modes whose values are shown to be within `tol`, or None if this fails or Lanczos is as fast."""
    # Guard vectors open a gap between the requested modes and those outside the subspace.
    subspace_size = 16 * -(-(count + count // 8 + 16) // 16)
    aggregate_count = _AGGREGATES_PER_MODE * subspace_size
    if tol < 1e-3 or count < 60 or pencil.size < 3 * aggregate_count:
        return None
    from meshgp.linalg.eigen.coarse import build_coarse_problem

    check_memory(
        1.5 * subspace_size * pencil.size, f"The eigenbasis of {pencil.size:,} nodes", "ask for fewer modes"
    )
    coarse = build_coarse_problem(pencil, max(aggregate_count, pencil.size // _MAX_AGGREGATE_SIZE))
    if coarse is None:
        return None
    nullity = pencil.null_vectors.shape[1]
    null_column_count = nullity if as_basis and nullity <= count else 0
    rows = np.empty((subspace_size, pencil.size), np.float32)
    buffer = np.empty(pencil.size * (null_column_count + subspace_size))
    coarse_vectors, inverse, _ = run_concurrently(
        lambda: coarse.compute_vectors(subspace_size),
        get_inverse,
        lambda: _prefault_pages(rows.ravel(), buffer[: pencil.size * (null_column_count + count)]),
    )
    if coarse_vectors is None:
        return None
    coarse.prolongate_vectors(coarse_vectors, inverse, rows, _BATCH_SIZE)
    modes = _iterate_subspace(rows, inverse, NullSpace(pencil), count, tol)
    if modes is None:
        return None
    basis = buffer[: pencil.size * (null_column_count + len(modes.values))].reshape(pencil.size, -1)
    null_vectors, vectors = np.hsplit(basis, [null_column_count])
    null_vectors[:] = pencil.null_vectors[:, :null_column_count].toarray()
    combine_into_columns(modes.vectors, rows, pencil.mass**-0.5, vectors)
    return modes._replace(vectors=vectors, basis=basis if null_column_count == nullity else None)


def _prefault_pages(*arrays: Array) -> None:
    """Map new memory while the coarse problem leaves a core idle. Over 256 MB would raise the peak."""
    for array in arrays:
        array[: 2**28 // array.itemsize : mmap.PAGESIZE // array.itemsize] = 0


def _iterate_subspace(
    rows: Array, inverse: ShiftedInverse, null_space: NullSpace, count: int, tol: float
) -> RawModes | None:
    """Iterate on `rows` until the bounds meet `tol` or stall. The `vectors` returned are weights on them."""
    gram = compute_inner_products(rows, rows)
    previous_error = 1.0
    for _ in range(_MAX_ITERATIONS):
        grams = SubspaceGrams(gram, _apply_inverse(rows, inverse, null_space), compute_float64_gram(rows))
        ritz_pairs = compute_bounded_ritz_pairs(grams, rows, inverse, null_space)
        if ritz_pairs is None:
            break
        values, weights, errors = ritz_pairs
        stop = round_to_eigenspace(values, count, errors)
        if stop < len(rows) and errors[: stop + 1].max() <= tol:
            return RawModes(values[:stop], weights[:stop], float(values[stop]), errors[:stop])
        if errors[:count].max() > previous_error / 2:
            break
        gram = grams.yy
        previous_error = errors[:count].max()
    return None


def _apply_inverse(rows: Array, inverse: ShiftedInverse, null_space: NullSpace) -> Floats:
    """Overwrite the rows X with Y = T X, and return X Y'. It is symmetric, so one triangle is computed."""
    products = np.zeros((len(rows), len(rows)))
    with report_stage("Eigenbasis", len(rows), "vector") as advance:
        for start in range(0, len(rows), _BATCH_SIZE):
            batch = slice(start, start + _BATCH_SIZE)
            images = inverse(rows[batch])
            null_space.project_out(images)
            products[batch, start:] = compute_inner_products(images, rows[start:])
            rows[batch] = images
            advance(len(images))
    return np.triu(products) + np.triu(products, 1).T
