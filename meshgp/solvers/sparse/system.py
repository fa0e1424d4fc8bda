"""The posterior precision Q = P + A' inv(D) A, where P is the prior's block matrix."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from meshgp.linalg.cholesky import Analysis, Block, BlockAnalysis, Factor
from meshgp.priors.markov import PrecisionForm
from meshgp.solvers.data import GaussianData
from meshgp.support.types import Floats, Sparse


@dataclass(frozen=True, eq=False)
class PosteriorPrecision:
    """Q has B by B blocks of size N. `data_precision`, (N, N), is added to the first."""

    form: PrecisionForm
    data_precision: Sparse
    analysis: BlockAnalysis

    @property
    def blocks(self) -> list[Block]:
        return [*self.form.blocks.values(), Block(0, 0, 1.0, self.data_precision)]

    @cached_property
    def factor(self) -> Factor:
        return self.analysis.factor_sum(self.blocks)

    def solve(self, right_side: Floats) -> Floats:
        """Return inv(Q) right_side, both (B, N, c)."""
        return self.factor.solve(right_side.reshape(-1, right_side.shape[2])).reshape(right_side.shape)

    def solve_field(self, loads: Floats) -> Floats:
        """Solve for `loads`, (N, c), on the first block alone."""
        return self.solve(np.pad(loads[None], ((0, len(self.form.signs) - 1), (0, 0), (0, 0))))

    def compute_entries(self, pattern: Sparse) -> Floats:
        """Return the entries of inv(Q) on a CSR pattern, (B N, B N)."""
        if pattern.nnz == 0:
            return np.zeros(0)
        rows, columns = pattern.tocoo().coords
        size = self.data_precision.shape[0]
        if max(rows.max(), columns.max()) < size and (cached := self._field_inverse[rows, columns]).all():
            return cached
        if self.analysis.locate_pattern(pattern).min() >= 0:
            return self.factor.compute_inverse_entries(pattern)
        folded = sparse.csr_array((np.ones(len(rows)), (rows % size, columns % size)), (size, size))
        wider = BlockAnalysis(Analysis(self._get_pattern() + folded), self.form.signs)
        return wider.factor_sum(self.blocks).compute_inverse_entries(pattern)

    def _get_pattern(self) -> Sparse:
        return unite_patterns(self.form.pencil.pencil.stiffness, self.data_precision)

    @cached_property
    def _field_inverse(self) -> Sparse:
        """The selected inverse on the first block."""
        inverse = self._get_pattern()
        inverse.data = self.factor.compute_inverse_entries(self.analysis.embed_block(inverse))
        return inverse

    def draw_samples(self, count: int, rng: np.random.Generator) -> Floats:
        """Return draws of the latent vector, (B N, count), which are valid on the fields' blocks.

        If Q = [[H, B'], [B, -G]] by signs, the response to loads of covariance diag(H, G) has the covariance
        inv(H + B' inv(G) B) on the positive blocks, as inv(Q) has.
        """
        covariance, factor = self._load_covariance
        return self.factor.solve(
            covariance @ factor.colour_noise(rng.standard_normal((covariance.shape[0], count)))
        )

    @cached_property
    def _load_covariance(self) -> tuple[Sparse, Factor]:
        """diag(H, G), and the factor of diag(H, -G) with signs in place of the zeros on its diagonal."""
        signs = self.form.signs
        size = self.data_precision.shape[0]
        blocks = [block for block in self.blocks if signs[block.row] == signs[block.column]]
        upper: Sparse = sum(
            sparse.triu(weight * self.analysis.embed_block(matrix, row, column))
            for row, column, weight, matrix in blocks
        )
        # The data's precision is only semidefinite, and so is that of a difference of two fields.
        is_later_field = np.repeat(np.isin(np.arange(len(signs)), self.form.field_blocks[1:]), size)
        ridge = upper.diagonal() * is_later_field
        ridge[:size] = self.data_precision.diagonal()
        signed = upper + sparse.triu(upper, 1).T + sparse.diags_array(1e-10 * ridge)
        pivots = np.repeat(signs, size)
        factor = self.analysis.factor(signed + sparse.diags_array(pivots * (signed.diagonal() == 0)))
        return sparse.csr_array(sparse.diags_array(pivots) @ signed), factor


def unite_patterns(*matrices: Sparse) -> Sparse:
    """Return a matrix that is positive wherever any of the matrices stores an entry, even a zero."""
    return sum(sparse.csr_array((np.ones(x.nnz), x.indices, x.indptr), x.shape) for x in matrices)


def expand_precision(data: GaussianData, size: int, power: int = 1) -> Sparse:
    """Return A' W A over all `size` unknowns."""
    entries = data.compute_precision(power).tocoo()
    return sparse.csr_array(
        (entries.data, (data.support[entries.row], data.support[entries.col])), (size, size)
    )


def expand_information_vector(data: GaussianData, size: int, power: int = 1) -> Floats:
    """Return A' W B over all `size` unknowns."""
    on_support = data.compute_information_vector(power)
    expanded = np.zeros((size, on_support.shape[1]))
    expanded[data.support] = on_support
    return expanded
