"""Priors: a kernel bound to arrays or to a domain, in the forms that solvers need."""

from meshgp.priors.base import Gram, PointPrior, Prior
from meshgp.priors.factory import build_prior, prepare_kernel, register_prior
from meshgp.priors.parameter import Parameter, StudentPrior

__all__ = [
    "Gram",
    "Parameter",
    "PointPrior",
    "Prior",
    "StudentPrior",
    "build_prior",
    "prepare_kernel",
    "register_prior",
]
