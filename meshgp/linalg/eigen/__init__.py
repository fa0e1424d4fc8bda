"""The lowest eigenpairs of L phi = lambda M phi. docs/eigenbasis.md describes the methods.

`lowest` chooses among `direct`, `lanczos` and `multilevel`. The iterative solvers work with the symmetric
matrix M^-1/2 L M^-1/2, and hold their vectors as the rows of (k, N) arrays.
"""

from meshgp.linalg.eigen.lowest import compute_lowest_modes
from meshgp.linalg.eigen.modes import EigenpairCache, Modes

__all__ = ["EigenpairCache", "Modes", "compute_lowest_modes"]
