"""Thick-restart block Lanczos, run until the lowest modes have converged and none can be missing."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from meshgp.linalg.eigen.krylov import KrylovBasis, NullSpace
from meshgp.linalg.eigen.modes import RawModes, label_eigenspaces, round_to_eigenspace
from meshgp.linalg.eigen.tall import combine_into_columns
from meshgp.linalg.pencil import Pencil
from meshgp.support.progress import report_stage
from meshgp.support.types import Floats

_MAX_RESTARTS = 200


class SpectralTransform(Protocol):
    """A function T of M^-1/2 L M^-1/2 that maps its lowest eigenvalues to the highest."""

    @property
    def block_size(self) -> int:
        """The number of vectors that it takes most efficiently."""

    def __call__(self, rows: Floats) -> Floats:
        """Return T applied to each row."""

    def recover_values(self, thetas: Floats) -> Floats:
        """Return the eigenvalues of the pencil that correspond to the eigenvalues `thetas` of T."""


def solve_lanczos(
    pencil: Pencil,
    transform: SpectralTransform,
    count: int,
    residual_tol: float,
    max_count: int,
    limit: float = np.inf,
) -> RawModes | None:
    """Return the lowest modes, or None if rounding `count` by `round_to_eigenspace` exceeds `max_count`.

    A Krylov space grown from b random vectors holds min(b, multiplicity) directions of each eigenspace.
    So an eigenspace that gave fewer than b is complete, and otherwise a new random block searches for more.
    """
    basis = KrylovBasis(transform, NullSpace(pencil))
    block_size = transform.block_size if count < 512 else max(transform.block_size, 16)
    residual_tol = residual_tol if count else 1e-2  # enough for `next_value` alone
    with report_stage("Eigenbasis", unit="vector") as advance:
        while True:
            locked_values = transform.recover_values(np.diag(basis.projection)[: basis.size])
            found_count, thetas, weights, residuals = _run_to_convergence(
                basis, transform, block_size, count, residual_tol, max_count, limit, advance
            )
            if found_count > max_count:
                return None
            found = slice(found_count)
            values = transform.recover_values(thetas)
            if _count_new_multiplicity(values[found], locked_values) < block_size:
                break
            basis.restart(thetas[found], weights[found], residuals[found])
            block_size = min(2 * block_size, 64)
    # Each vector is T x / theta, which costs nothing and damps the rough part of the error in x.
    weights = np.hstack([weights[found], residuals[found] / thetas[found, None]])
    vectors = np.empty((pencil.size, found_count))
    combine_into_columns(weights, basis.rows[: basis.end], pencil.mass**-0.5, vectors)
    return RawModes(values[found], vectors, float(values[found_count]))


def _run_to_convergence(
    basis: KrylovBasis,
    transform: SpectralTransform,
    block_size: int,
    count: int,
    residual_tol: float,
    max_count: int,
    limit: float,
    advance: Callable[[int], object],
) -> tuple[int, Floats, Floats, Floats]:
    """Extend `basis` from a new random block, until the requested modes and the next one have converged.

    Return the rounded `count`, at once if it exceeds `max_count`, and then `basis.compute_ritz_pairs()`.
    """

    def get_restart_size() -> int:
        """Large enough that a surface never restarts."""
        return min(3 * max(found_count, count) + 30 * block_size, 3 * basis.rows.shape[1] // 5)

    found_count = max(count, basis.size)
    basis.reserve_rows(get_restart_size() + 2 * block_size)
    basis.start_random_block(block_size)
    digits = -np.log10(residual_tol)
    # The first test comes when a surface is about to converge.
    added_size = int((2 + digits / 16) * (found_count - basis.size) + (5 + digits) * block_size)
    restart_count = 0
    while restart_count < _MAX_RESTARTS:
        old_size = basis.size
        basis.extend(min(old_size + added_size, get_restart_size()))
        advance(basis.size - old_size)
        thetas, weights, residuals = basis.compute_ritz_pairs()
        found_count = round_to_eigenspace(transform.recover_values(thetas), count, limit=limit)
        is_converged = np.linalg.norm(residuals, axis=1) <= np.maximum(
            residual_tol * thetas, 1e-14 * thetas[0]
        )
        unconverged_count = found_count + 1 - int(np.sum(is_converged[: found_count + 1]))
        if found_count > max_count or unconverged_count == 0:
            return found_count, thetas, weights, residuals
        if basis.size >= get_restart_size():
            kept = slice((basis.size + 2 * found_count) // 3)
            basis.restart(thetas[kept], weights[kept], residuals[kept])
            restart_count += 1
        added_size = max(
            2 * unconverged_count, basis.size // 16, 2 * block_size, 3 * found_count // 2 - basis.size
        )
    raise ArithmeticError("the eigenbasis did not converge; check for weights that span over 15 orders")


def _count_new_multiplicity(values: Floats, locked_values: Floats) -> int:
    """Return the largest number of directions that `values` add to `locked_values` in one eigenspace."""
    all_values = np.concatenate([values, locked_values])
    increments = np.repeat([1, -1], [len(values), len(locked_values)])
    order = np.argsort(all_values)
    return int(np.bincount(label_eigenspaces(all_values[order]), increments[order]).max(initial=0))
