"""The simulator's own error: a Gaussian field on the domain, whose unknown parameters lie on a grid."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from meshgp.domains import Sites
from meshgp.emulation.calibration.observations import SensorData
from meshgp.fitting import prior_covariance
from meshgp.kernels import Kernel, SpectralKernel
from meshgp.kernels.base import check_kernel
from meshgp.support.errors import InputError
from meshgp.support.types import Floats


def build_grids(kernel: Kernel | None, sites: Any) -> dict[str, Floats]:
    """Return the equally likely values of each parameter that is `None`, with the variance last.

    Length scales are multiples of 1 / sqrt(lambda_1), the domain's own scale. Variances are relative.
    """
    if kernel is None:
        return {}
    check_kernel(kernel)
    if not isinstance(sites, Sites):
        raise InputError("needs an emulator on a mesh or graph", argument="discrepancy")
    unknown = [name for name, value in kernel.parameters().items() if value is None]
    if unknown and not isinstance(kernel, SpectralKernel):
        raise InputError(
            f"must be a Matern or RBF, or have every parameter given, but is {kernel}",
            argument="discrepancy",
        )
    eigenvalue = sites.domain.compute_modes_near(1).first_value
    grids = {
        "nu": np.array([0.5, 1.5, 2.5]),
        "lengthscale": np.geomspace(0.1, 3, 6) / np.sqrt(eigenvalue if np.isfinite(eigenvalue) else 1),
        "variance": np.geomspace(1e-5, 3, 16),
    }
    return {name: grid for name, grid in grids.items() if name in unknown}


def generate_covariances(
    kernel: Kernel | None, sites: Any, grids: dict[str, Floats], data: SensorData
) -> Iterator[Floats]:
    """Yield the covariance of the observed values at each grid point, in C order.

    The components are independent. An unknown variance is relative to the square of `data.scales`.
    """
    if kernel is None:
        yield np.zeros((1, 1))
        return
    rows, components = np.nonzero(data.is_observed)
    variances = data.scales[components] ** 2 if "variance" in grids else 1.0
    scaling = np.equal.outer(components, components) * variances
    shape_grids = {name: [1.0] if name == "variance" else grid.tolist() for name, grid in grids.items()}
    for values in product(*shape_grids.values()):
        parameters = dict(zip(shape_grids, values, strict=True))
        covariance = prior_covariance(sites, kernel.with_parameters(parameters))[np.ix_(rows, rows)] * scaling
        yield from (factor * covariance for factor in grids.get("variance", [1.0]))
