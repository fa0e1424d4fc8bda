"""From a kernel to its prior."""

from collections.abc import Callable
from dataclasses import replace
from functools import singledispatch
from typing import Any

import numpy as np

from meshgp.domains import Domain
from meshgp.functionals import LinearFunctional
from meshgp.kernels import (
    Ambient,
    CustomKernel,
    Kernel,
    Matern,
    SpectralKernel,
    Stationary,
    Sum,
    Warped,
    White,
    Wrapper,
)
from meshgp.kernels.base import check_kernel
from meshgp.priors.base import Prior
from meshgp.priors.custom import CustomPrior
from meshgp.priors.euclidean import EuclideanPrior
from meshgp.priors.expansion import expand_spectrum, truncate_spectrum
from meshgp.priors.mapped import AmbientPrior, WarpedPrior
from meshgp.priors.spectral import SpectralPrior
from meshgp.priors.sums import SumPrior
from meshgp.priors.white import WhiteNoisePrior
from meshgp.support.errors import InputError


@singledispatch
def bind_kernel(kernel: Kernel, domain: Domain | None) -> Prior:
    """Return the prior of one term of a kernel, other than a spectral one. `domain` is None on arrays."""
    raise InputError(f"no prior is registered for the kernel {kernel}", remedy="see register_prior")


def register_prior(kernel_type: type[Kernel], bind: Callable[[Any, Domain | None], Prior]) -> None:
    """Make `fit` and `load` use the prior `bind(kernel, domain)` for kernels of this type."""
    bind_kernel.register(kernel_type, bind)


def _register_coordinate_prior(kernel_type: type[Kernel], bind: Callable[[Any], Prior]) -> None:
    def bind_on_arrays(kernel: Kernel, domain: Domain | None) -> Prior:
        if domain is not None:
            remedy = "on a mesh or graph, use Matern, RBF or Ambient(it)"
            raise InputError(f"{kernel} is a kernel of coordinates", remedy=remedy)
        return bind(kernel)

    register_prior(kernel_type, bind_on_arrays)


def _bind_ambient(kernel: Ambient, domain: Domain | None) -> Prior:
    if domain is None:
        raise InputError(
            f"{kernel} needs sites on a mesh or graph", remedy="on coordinates, use its inner kernel"
        )
    return AmbientPrior(kernel, build_prior(kernel.kernel, None))


_register_coordinate_prior(Stationary, EuclideanPrior)
_register_coordinate_prior(CustomKernel, CustomPrior)
_register_coordinate_prior(Warped, lambda kernel: WarpedPrior(kernel, build_prior(kernel.kernel, None)))
register_prior(Ambient, _bind_ambient)
register_prior(White, lambda kernel, domain: WhiteNoisePrior(kernel))


def build_prior(
    kernel: Kernel, domain: Domain | None, rank: int | None = None, allows_approximate_modes: bool = False
) -> Prior:
    """Bind `kernel` to a domain or, for None, to arrays. `rank` truncates each spectral term."""
    is_spectral = [
        isinstance(part, SpectralKernel) and not getattr(part, "product", False) for part in kernel.parts
    ]
    if rank is not None and (domain is None or not any(is_spectral)):
        raise InputError(
            "applies only to a Matern or RBF kernel on a mesh or graph", argument="rank", remedy="omit it"
        )
    terms = [
        _bind_spectral(part, domain, rank, allows_approximate_modes)
        if flag and domain is not None
        else bind_kernel(part, domain)
        for part, flag in zip(kernel.parts, is_spectral, strict=True)
    ]
    return SumPrior(kernel, tuple(terms)) if isinstance(kernel, Sum) else terms[0]


def _bind_spectral(kernel: Any, domain: Domain, rank: int | None, allows_approximate_modes: bool) -> Prior:
    if np.ndim(kernel.lengthscale):
        raise InputError(
            f"must be one number on a mesh or graph, but is {kernel.lengthscale}", argument="lengthscale"
        )
    if rank is not None:
        return SpectralPrior(kernel, truncate_spectrum(domain, rank), rank)
    return SpectralPrior(kernel, expand_spectrum(domain, kernel, allows_approximate_modes))


def prepare_kernel(kernel: Kernel | None, rows: LinearFunctional, warp: bool = False) -> Kernel:
    """Apply the defaults to the argument `kernel`, and check it against the inputs of `rows`."""
    kernel = Matern() if kernel is None else kernel
    check_kernel(kernel)
    if warp and rows.domain is not None:
        raise InputError("applies to coordinates, not to sites on a mesh or graph", argument="warp")
    return _match_inputs(Warped(kernel) if warp else kernel, rows.points)


def _match_inputs(kernel: Kernel, points: Any) -> Kernel:
    """Check that vectors of parameters match the coordinates, and give each warp their bounding box."""
    if isinstance(kernel, Sum):
        return Sum(tuple(_match_inputs(part, points) for part in kernel.parts))
    if not isinstance(points, np.ndarray):
        return _match_inputs(kernel, points.cartesian) if isinstance(kernel, Ambient) else kernel
    for name, value in kernel.parameters().items():
        if np.shape(value) not in ((), (points.shape[1],)):
            raise InputError(
                f"has {len(value)} values, but there are {points.shape[1]} inputs", argument=name
            )
    if isinstance(kernel, Warped) and kernel.box is None:
        kernel = replace(kernel, box=np.array([points.min(axis=0), points.max(axis=0)]))
    return (
        replace(kernel, kernel=_match_inputs(kernel.kernel, points))
        if isinstance(kernel, Wrapper)
        else kernel
    )
