"""An orthonormal block Krylov basis outside a pencil's null space, and an operator's projection on it."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from meshgp.linalg.eigen.tall import combine_rows, compute_inner_products, subtract_product
from meshgp.linalg.pencil import Pencil
from meshgp.support.memory import check_memory
from meshgp.support.types import Array, Floats

_MAX_ORTHOGONALITY_LOSS = 2e-8


class NullSpace:
    """The orthonormal null vectors of M^-1/2 L M^-1/2. A few are stored densely, which is faster."""

    def __init__(self, pencil: Pencil) -> None:
        self.vector_length, dimension = pencil.null_vectors.shape
        self._sparse = (pencil.null_vectors * np.sqrt(pencil.mass)[:, None]).T.tocsr()
        self._dense = self._sparse.toarray() if dimension <= 4 else None

    def project_out(self, rows: Array) -> Floats:
        """Remove the null space from `rows` in place, and return the coefficients, (len(rows), dimension)."""
        if self._dense is None:
            coefficients = self._sparse @ rows.T
            rows -= (self._sparse.T @ coefficients).T
            return coefficients.T
        coefficients = compute_inner_products(rows, self._dense)
        # Less than 1e-9 would change no digit of a float32 row of about unit length.
        if rows.dtype == float or np.abs(coefficients).max(initial=0) > 1e-9:
            subtract_product(rows, coefficients, self._dense)
        return coefficients


class KrylovBasis:
    """Block Lanczos: T Q[:size] = H[:size, :end] Q[:end], where end = size + block_size.

    T is `operator`, Q the orthonormal `rows`, and H the lower triangle of `projection`. Q is orthogonal to
    `null_space`, which is invariant under T.

    Reorthogonalisation is periodic: the three-term recurrence runs alone for several blocks, which are then
    orthogonalised against the whole basis in one product. While the loss of orthogonality is below sqrt(eps),
    H stays the projection of T to working precision (Simon's theorem on semi-orthogonal bases).
    """

    def __init__(self, operator: Callable[[Floats], Floats], null_space: NullSpace) -> None:
        self._operator = operator
        self._null_space = null_space
        self._rng = np.random.default_rng(0)
        self.rows = np.empty((0, null_space.vector_length))
        self.projection = np.zeros((0, 0))
        self.size = self.block_size = 0
        self._coupled_start = 0  # the first row that the newest block is coupled to
        self._period = 2  # steps between reorthogonalisations

    @property
    def end(self) -> int:
        return self.size + self.block_size

    def reserve_rows(self, capacity: int) -> None:
        old_capacity, length = self.rows.shape
        if capacity > old_capacity:
            check_memory(capacity * length, f"The eigenbasis of {length:,} nodes", "ask for fewer modes")
            rows = np.empty((capacity, length))
            rows[: self.end] = self.rows[: self.end]
            self.rows = rows
            self.projection = np.pad(self.projection, (0, capacity - old_capacity))

    def start_random_block(self, block_size: int) -> None:
        """Continue from random vectors. The first `size` rows must span an invariant subspace."""
        self.reserve_rows(self.size + block_size)
        self.projection[self.size :] = self.projection[:, self.size :] = 0
        self.block_size = block_size
        self._coupled_start = self.size
        block = self._rng.standard_normal((block_size, self.rows.shape[1]))
        self.rows[self.size : self.end] = self._orthonormalise(block, self.size)

    def extend(self, min_size: int) -> None:
        self.reserve_rows(min_size + 2 * self.block_size)
        while self.size < min_size:
            remaining_steps = -((self.size - min_size) // self.block_size)
            if not self._try_recurrence(min(self._period, remaining_steps)):
                self._take_orthogonalised_step()

    def compute_ritz_pairs(self) -> tuple[Floats, Floats, Floats]:
        """Return descending Ritz values, and rows of weights on Q[:size] and residuals on Q[size:end]."""
        thetas, weights = linalg.eigh(self.projection[: self.size, : self.size], driver="evd")
        weights = np.ascontiguousarray(weights.T[::-1])
        return thetas[::-1], weights, weights @ self.projection[self.size : self.end, : self.size].T

    def restart(self, thetas: Floats, weights: Floats, residuals: Floats) -> None:
        """Thick restart: shrink to these Ritz pairs, and continue from the newest block."""
        size = len(thetas)
        combine_rows(weights, self.rows[: self.size], self.rows[:size])
        self.rows[size : size + self.block_size] = self.rows[self.size : self.end]
        self.size = size
        self._coupled_start = 0
        self.projection[:] = 0
        self.projection[:size, :size] = np.diag(thetas)
        self.projection[size : self.end, :size] = residuals.T

    def _try_recurrence(self, step_count: int) -> bool:
        """Take up to `step_count` steps, keep those that stay semi-orthogonal, and return whether any did."""
        old_size = self.size
        old_coupled_start = self._coupled_start
        for _ in range(step_count):
            next_block = self.rows[self.end : self.end + self.block_size]
            coupling = _run_cholesky_qr(self._compute_residual_block(), next_block)
            if coupling is None:
                break
            self._append_block(coupling)
        if self.size == old_size:
            return False
        kept_count = self._reorthogonalise(old_size + self.block_size)
        self.size = old_size + kept_count * self.block_size
        self._coupled_start = self.size - self.block_size if kept_count else old_coupled_start
        return kept_count > 0

    def _take_orthogonalised_step(self) -> None:
        """Take a step that survives a rank-deficient residual block, by adding random directions to it."""
        residuals = self._compute_residual_block()
        scale = np.abs(self.projection[self.size : self.end, self._coupled_start : self.end]).max()
        noise = self._rng.standard_normal(residuals.shape)
        noise *= np.finfo(float).eps * scale / np.sqrt(noise.shape[1])
        block = self._orthonormalise(residuals + noise, self.end)
        self.rows[self.end : self.end + self.block_size] = block
        self._append_block(compute_inner_products(block, residuals))

    def _compute_residual_block(self) -> Floats:
        """Return T times the newest block, minus its components along that block and those coupled to it."""
        newest = slice(self.size, self.end)
        coupled = slice(self._coupled_start, self.end)
        images = self._operator(self.rows[newest])
        diagonal_block = compute_inner_products(images, self.rows[newest])
        self.projection[newest, newest] = (diagonal_block + diagonal_block.T) / 2
        subtract_product(images, self.projection[newest, coupled], self.rows[coupled])
        return images

    def _append_block(self, coupling: Floats) -> None:
        self._coupled_start = self.size
        self.size += self.block_size
        self.projection[self.size : self.end, self._coupled_start : self.size] = coupling

    def _orthonormalise(self, block: Floats, row_count: int) -> Floats:
        """Return orthonormal rows that span what `block` adds to Q[:row_count]."""
        for _ in range(2):
            self._null_space.project_out(block)
            subtract_product(
                block, compute_inner_products(block, self.rows[:row_count]), self.rows[:row_count]
            )
            if _run_cholesky_qr(block, block) is None:
                block = linalg.qr(block.T, mode="economic", overwrite_a=True, check_finite=False)[0].T
        return block

    def _reorthogonalise(self, start: int) -> int:
        """Orthogonalise the leading semi-orthogonal blocks from row `start`, and return their count."""
        new_rows = self.rows[start : self.end]
        null_overlaps = self._null_space.project_out(new_rows)
        overlaps = compute_inner_products(new_rows, self.rows[: self.end])
        gram = overlaps[:, start:]
        gram[:] = np.tril(gram, -1) + np.diag(np.diag(gram) - 1) / 2  # Gram-Schmidt, to first order
        block_count = len(new_rows) // self.block_size
        losses = np.abs(np.hstack([overlaps, null_overlaps])).reshape(block_count, -1).max(axis=1)
        kept_count = int(np.sum(np.maximum.accumulate(losses) <= _MAX_ORTHOGONALITY_LOSS))
        self._adapt_period(losses, kept_count)
        count = kept_count * self.block_size
        subtract_product(new_rows[:count], overlaps[:count, : start + count], self.rows[: start + count])
        return kept_count

    def _adapt_period(self, losses: Floats, kept_count: int) -> None:
        """The loss of orthogonality grows geometrically: stop a step short of its limit, or at 8 steps."""
        growth = losses[-1] / max(losses[-2], np.finfo(float).eps) if len(losses) > 1 else 1e3
        if kept_count < len(losses):
            self._period = max(kept_count, 1)
        elif len(losses) == self._period and 3 * growth * losses[-1] < _MAX_ORTHOGONALITY_LOSS:
            self._period = min(kept_count + 1, 8)


def _run_cholesky_qr(block: Floats, out: Floats) -> Floats | None:
    """Write orthonormal rows with block = R' out, and return R; None if `block` is too ill-conditioned."""
    gram = compute_inner_products(block, block)
    eigenvalues = np.linalg.eigvalsh(gram)
    if eigenvalues[0] <= 1e-5 * eigenvalues[-1]:
        return None
    lower = linalg.cholesky(gram, lower=True)
    combine_rows(np.linalg.inv(lower), block, out)
    return lower.T
