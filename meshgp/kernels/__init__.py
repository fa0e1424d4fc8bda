"""Kernels: immutable sets of parameters, with their formulas. They are independent of data and domains."""

from meshgp.kernels.base import Kernel, Sum, Wrapper
from meshgp.kernels.custom import CustomKernel
from meshgp.kernels.stationary import RBF, Matern, PowerExponential, SpectralKernel, Stationary, White
from meshgp.kernels.wrappers import Ambient, Warped

__all__ = [
    "RBF",
    "Ambient",
    "CustomKernel",
    "Kernel",
    "Matern",
    "PowerExponential",
    "SpectralKernel",
    "Stationary",
    "Sum",
    "Warped",
    "White",
    "Wrapper",
]
