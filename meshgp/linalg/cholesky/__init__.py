"""Supernodal sparse Cholesky factorisation. numba is imported when the first pattern is analysed.

- `analysis` is the interface; `blocks` extends it to quasi-definite block matrices.
- `ordering` and `tree` are the symbolic phase. `tree` describes how a factor is stored.
- `multifrontal` is the numeric phase and the selected inversion; `schedule` runs it on threads.
- `solves` has the triangular solves, with their kernels in `sweeps` and `tiles`.
"""

from meshgp.linalg.cholesky.analysis import Analysis, Factor, NotDefiniteError
from meshgp.linalg.cholesky.blocks import Block, BlockAnalysis
from meshgp.linalg.cholesky.fill import get_analysis

__all__ = ["Analysis", "Block", "BlockAnalysis", "Factor", "NotDefiniteError", "get_analysis"]
