"""The ranges of a Matern's or an RBF's parameters on a domain."""

from dataclasses import replace
from typing import Any

import numpy as np

from meshgp.kernels import Matern
from meshgp.linalg.dense import get_namespace
from meshgp.priors.expansion import Expansion
from meshgp.priors.parameter import Parameter, StudentPrior, make_variance_parameter
from meshgp.priors.tail import MAX_DECAY_EXPONENT
from meshgp.support.types import Array


def describe_spectral_parameters(
    kernel: Any, expansion: Expansion, row_count: int, data_variance: float
) -> dict[str, Parameter]:
    """The length scale runs from below a cell's size to well above the domain's, about 1 / sqrt(lambda_1)."""
    domain = expansion.domain
    first_eigenvalue = expansion.modes.first_value
    known = {
        "variance": make_variance_parameter(data_variance),
        "nu": Parameter(1.0, (0.25, MAX_DECAY_EXPONENT - domain.dimension / 2), (1, 2), StudentPrior(1, 0.7)),
        "lengthscale": Parameter(1.0, (1, 1), (1, 1)),
    }
    if np.isfinite(first_eigenvalue):
        cell_size = min(np.sqrt(first_eigenvalue / domain.pencil.median_value), 1)
        starts = (min(4 * cell_size, 0.5), 3)
        known["lengthscale"] = Parameter(
            float(first_eigenvalue**-0.5), (0.1 * cell_size, 10), starts, StudentPrior(0.7, 0.9), offset=0.3
        )
        if isinstance(kernel, Matern):
            values = {name: value or known[name].typical_value for name, value in kernel.parameters().items()}
            multiplier = VarianceReparametrisation(expansion, row_count, kernel.with_parameters(values))
            known["variance"] = replace(known["variance"], multiplier=multiplier)
    return {name: known[name] for name in kernel.parameters()}


class VarianceReparametrisation:
    """The ratio of a Matern's variance to its spectrum at the resolved scales, relative to a `reference`.

    Data determine the spectrum at the scales that they resolve, and hardly its integral, the variance. The
    search moves the former, which straightens a ridge in the likelihood.
    """

    def __init__(self, expansion: Expansion, row_count: int, reference: Matern) -> None:
        size = expansion.domain.pencil.size if expansion.tail else len(expansion.modes.values)
        edges = np.unique(np.geomspace(1, size + 1, 40).round().astype(int)) - 1
        indices = np.append(min(row_count, size) // 8, (edges[:-1] + edges[1:]) // 2)
        # A resolved eigenvalue comes first. Each of the others represents `counts` modes.
        self.eigenvalues = np.insert(expansion.estimate_eigenvalues(indices), 1, expansion.lowest_eigenvalue)
        self.counts = np.append(expansion.constants.shape[1], np.diff(edges))
        self.dimension = expansion.domain.dimension
        self.reference_ratio = self._compute_ratio(reference)

    def __call__(self, kernel: Any) -> Array:
        return self._compute_ratio(kernel) / self.reference_ratio

    def _compute_ratio(self, kernel: Matern) -> Array:
        log_spectrum = kernel.compute_log_spectrum(self.eigenvalues, self.dimension)
        return self.counts @ get_namespace(log_spectrum).exp(log_spectrum[1:] - log_spectrum[0])
