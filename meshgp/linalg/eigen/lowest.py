"""The choice among the eigensolvers."""

from functools import cache, partial
from numbers import Real

import numpy as np

from meshgp.linalg.cholesky import get_analysis
from meshgp.linalg.eigen.direct import compute_dense_threshold, refine_extreme_values, solve_dense
from meshgp.linalg.eigen.lanczos import solve_lanczos
from meshgp.linalg.eigen.modes import Modes, RawModes
from meshgp.linalg.eigen.multilevel import solve_multilevel
from meshgp.linalg.eigen.shift_invert import build_iterative_inverse, build_shifted_inverse
from meshgp.linalg.eigen.tall import compute_inner_products, scale_columns
from meshgp.linalg.pencil import Pencil
from meshgp.linalg.threads import limit_blas_threads
from meshgp.support.checks import as_count
from meshgp.support.errors import InputError


def compute_lowest_modes(
    pencil: Pencil, count: int, tol: float | None = None, limit: float = np.inf, as_basis: bool = False
) -> Modes:
    """Return the lowest `count` eigenpairs of L phi = lambda M phi, without the null space.

    `count` is rounded up to a whole eigenspace, and capped at the number that exist. An eigenspace that would
    end past `limit` is omitted instead. `tol` bounds the relative error of each eigenvalue; None asks for
    1e-8 or better, and for residuals as small. The vectors are contiguous, unless `as_basis` lets a solver
    write them straight into `Modes.basis`.
    """
    count = as_count(count, "count", least=0)
    if tol is not None and not (isinstance(tol, Real) and 0 < tol < 1):
        raise InputError(f"must be a relative error between 0 and 1, or None, but is {tol!r}", argument="tol")
    modes = _solve_sparse(pencil, count, tol, limit, as_basis) or solve_dense(pencil, count, limit)
    # A random reference fixes the signs. The largest entry would not: symmetric domains have ties.
    reference = np.random.default_rng(0).standard_normal((1, pencil.size))
    with limit_blas_threads():
        projections = compute_inner_products(reference, modes.vectors.T)[0]
    scale_columns(modes.vectors, np.where(projections < 0, -1.0, 1.0))
    return Modes(tol=tol, **modes._asdict())


def _solve_sparse(
    pencil: Pencil, count: int, tol: float | None, limit: float, as_basis: bool
) -> RawModes | None:
    """Return None if the modes are so large a fraction of the spectrum that LAPACK is faster."""
    max_count = compute_dense_threshold(pencil)
    if count >= max_count:
        return None
    run_lanczos = partial(solve_lanczos, pencil, count=count, max_count=max_count, limit=limit)
    with limit_blas_threads():
        if analysis := get_analysis(pencil):
            get_inverse = cache(
                lambda: build_shifted_inverse(
                    pencil, count, lambda s: analysis.factor(pencil.add_shift(s)).solve
                )
            )
            modes = solve_multilevel(pencil, get_inverse, count, tol, as_basis) if tol else None
            if modes is None or len(modes.values) > limit:
                modes = run_lanczos(get_inverse(), residual_tol=5e-9)
        else:
            from meshgp.linalg.eigen.filters import build_chebyshev_filter

            # L magnifies the rough part of an error, which a filter does not damp: hence a lower tolerance.
            transform = build_chebyshev_filter(pencil, count) or build_iterative_inverse(pencil, count)
            modes = run_lanczos(transform, residual_tol=2e-10)
    if modes is not None:
        refine_extreme_values(pencil, modes.values, modes.vectors)
    return modes
