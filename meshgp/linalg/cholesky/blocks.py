"""Symmetric matrices of B by B blocks, each of which lies within one analysed (N, N) pattern.

Unknown i of block b has index b N + i. Each block has a sign, and the matrix must be positive semidefinite
on the positive blocks and negative semidefinite on the others. Every pivot then has its block's sign or is
zero, so the pattern's own ordering serves with no pivoting (Vanderbei's quasi-definite matrices).
Later blocks are eliminated first, which must leave no zero pivot.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from meshgp.linalg.cholesky.analysis import Analysis, Factor
from meshgp.support.types import Floats, Indices, Sparse


class Block(NamedTuple):
    """`weight` times a symmetric (N, N) `matrix`, at block (row, column) and at (column, row)."""

    row: int
    column: int
    weight: float
    matrix: Sparse


class BlockAnalysis(Analysis):
    """The supernodes of `base`, each made B times as wide and as high, for block `signs` (B,)."""

    def __init__(self, base: Analysis, signs: Floats) -> None:
        block_count = len(signs)
        size = len(base.order)
        by_supernode = np.argsort(np.tile(base.solver.column_nodes, block_count), kind="stable")
        blocks = block_count - 1 - by_supernode // size
        supernodes = base._supernodes._replace(
            order=blocks * size + base.order[by_supernode % size],
            widths=block_count * base._supernodes.widths,
            heights=block_count * base._supernodes.heights,
        )
        # A supernode's columns share their rows, so edges to the first block give the whole structure.
        indptr, neighbours = base._adjacency
        adjacency = (
            np.cumulative_sum(np.tile(np.diff(indptr), block_count), include_initial=True),
            np.tile(neighbours, block_count),
        )
        self._set_structure(adjacency, supernodes, np.asarray(signs, float)[blocks], 6 * block_count)

    def factor_sum(self, blocks: Iterable[Block]) -> Factor:
        """Factorise the sum of `blocks`."""
        self.check_memory(1)
        values = np.zeros(self.entry_count)
        for block in blocks:
            values[self.find_entry_indices(block)] += block.weight * block.matrix.data
        return self.factor_in_place(values)

    def find_entry_indices(self, block: Block) -> Indices:
        """Return the index in a factor's values of each entry of `block.matrix`."""
        return self.locate_subpattern(self.embed_block(block.matrix, block.row, block.column))

    def embed_block(self, matrix: Sparse, row: int = 0, column: int = 0) -> Sparse:
        """Return the (B N, B N) matrix that is `matrix` at block (row, column) and zero elsewhere."""
        size = matrix.shape[0]
        total_size = len(self.order)
        indptr = np.pad(matrix.indptr, (row * size, total_size - (row + 1) * size), mode="edge")
        return sparse.csr_array((matrix.data, matrix.indices + column * size, indptr), (total_size,) * 2)
