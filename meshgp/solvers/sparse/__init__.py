"""The sparse-precision solver, for many observations of Matern fields that a few modes cannot represent."""

from meshgp.solvers.sparse.solver import SparseSolver, estimate_factor_cost

__all__ = ["SparseSolver", "estimate_factor_cost"]
