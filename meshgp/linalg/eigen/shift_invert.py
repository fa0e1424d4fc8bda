"""The shift-and-invert transform, with a shift that suits the spectrum in any units."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from meshgp.linalg.eigen.krylov import NullSpace
from meshgp.linalg.eigen.tall import transpose_to_columns, transpose_to_rows
from meshgp.linalg.pencil import Pencil
from meshgp.support.types import Array, Floats

type Solve = Callable[[Floats], Floats]  # applies inv(L + shift M) to columns (N, k)


@dataclass(frozen=True)
class ShiftedInverse:
    """The `SpectralTransform` T = shift M^1/2 inv(L + shift M) M^1/2; theta = shift / (lambda + shift)."""

    solve: Solve
    root_mass: Floats
    shift: float
    block_size: int

    def __call__(self, rows: Array) -> Array:
        """Return T applied to each row, in the dtype of `rows`."""
        images = np.empty(rows.shape, rows.dtype)
        solution = self.solve(transpose_to_columns(rows, self.root_mass))
        transpose_to_rows(solution, self.shift * self.root_mass, images)
        return images

    def recover_values(self, thetas: Floats) -> Floats:
        return self.shift / np.maximum(thetas, np.finfo(float).eps) - self.shift


def _count_modes_below_shift(count: int) -> float:
    """Return how many modes should lie below the shift: a tenth of those requested.

    A higher shift clusters their transformed values, and a lower one costs orthogonality.
    """
    return 0.1 * max(count, 16)


def estimate_shift(pencil: Pencil, count: int) -> float:
    """Return the shift for a surface, where Weyl's law gives lambda_j = pi j / N times the median value."""
    return np.pi * pencil.median_value * _count_modes_below_shift(min(count, pencil.size)) / pencil.size


def build_shifted_inverse(
    pencil: Pencil, count: int, build_solve: Callable[[float], Solve], block_size: int = 8
) -> ShiftedInverse:
    """Start from the shift for a surface, and lower it while too many modes lie below it.

    Their number is about trace(T^2) outside the null space, which random probes estimate (Hutchinson).
    """
    shift = estimate_shift(pencil, count)
    min_shift = 1e-13 * pencil.median_value
    target_count = _count_modes_below_shift(count)
    probes = np.random.default_rng(0).standard_normal((8, pencil.size))
    NullSpace(pencil).project_out(probes)
    while True:
        inverse = ShiftedInverse(build_solve(shift), np.sqrt(pencil.mass), shift, block_size)
        trace = float(np.sum(inverse(probes) ** 2)) / len(probes)
        if trace < 6 * target_count or shift <= min_shift:
            return inverse
        shift = max(shift * max((target_count / trace) ** 2, 1e-3), min_shift)


def build_iterative_inverse(pencil: Pencil, count: int) -> ShiftedInverse:
    """As `build_shifted_inverse`, with conjugate gradients for the solves."""
    from meshgp.linalg.intrinsics import SIMD_WIDTH
    from meshgp.linalg.iterative.conjugate_gradients import ConjugateGradientSolver

    def build_solve(shift: float) -> Solve:
        solver = ConjugateGradientSolver(pencil, np.array([shift]))
        return lambda rhs: solver.solve_sum(np.ones(1), rhs[solver.order])[solver.inverse_order]

    return build_shifted_inverse(pencil, count, build_solve, SIMD_WIDTH)
