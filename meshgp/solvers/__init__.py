"""Solvers: ways to work with C = A K A' + D. They are independent of trends."""

from meshgp.solvers.base import Breakdown, PreparedSystem, Solver, Unsupported
from meshgp.solvers.conditional import Conditional
from meshgp.solvers.data import GaussianData, RowData
from meshgp.solvers.selection import register_solver

__all__ = [
    "Breakdown",
    "Conditional",
    "GaussianData",
    "PreparedSystem",
    "RowData",
    "Solver",
    "Unsupported",
    "register_solver",
]
