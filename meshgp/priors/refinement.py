"""How many modes the data can resolve, estimated without solving anything."""

from dataclasses import replace
from typing import Any

import numpy as np

from meshgp.linalg.cholesky import get_analysis
from meshgp.linalg.dense import matmul
from meshgp.linalg.eigen.direct import compute_dense_threshold
from meshgp.priors.expansion import Expansion, add_tail
from meshgp.priors.tail import Tail
from meshgp.support.types import Floats

# For each rank, the fraction of the posterior variance that it may omit. Higher ranks cost much more.
_TRUNCATION_TOLERANCES = {128: 0.01, 256: 0.01, 512: 0.01, 1024: 0.05, 2048: 0.08}
_TAIL_TOLERANCE = 0.03  # of the posterior variance


class SpectrumEstimate:
    """A kernel's `spectrum` at estimates of all the positive `eigenvalues`.

    `total_precision` is the sum of the observations' inverse noise variances.
    """

    def __init__(self, kernel: Any, expansion: Expansion, total_precision: float) -> None:
        domain = expansion.domain
        self.kernel = kernel
        self.expansion = expansion
        self._precision_density = total_precision / domain.total_measure
        self.eigenvalues = expansion.estimate_eigenvalues(
            np.arange(domain.pencil.size - expansion.constants.shape[1])
        )
        self._log_scale = -kernel.compute_log_spectrum(expansion.lowest_eigenvalue, domain.dimension)
        unscaled = np.exp(self.compute_log_spectrum(self.eigenvalues))
        self._log_scale += np.log(kernel.variance / self._compute_mean_variance(unscaled))
        self.spectrum = np.exp(self.compute_log_spectrum(self.eigenvalues))

    def _compute_mean_variance(self, spectrum: Floats) -> float:
        """Average over the user's domain. Estimated modes lie on it as much as the last computed ones do."""
        of_modes = self.expansion.mode_variances[1:]
        count = len(of_modes)
        of_others = of_modes[count // 2 :].mean() if count else 1 / self.expansion.domain.total_measure
        return (
            self.expansion.mode_variances[0]
            + of_modes @ spectrum[:count]
            + of_others * spectrum[count:].sum()
        )

    def compute_log_spectrum(self, eigenvalues: Floats) -> Floats:
        return (
            self.kernel.compute_log_spectrum(eigenvalues, self.expansion.domain.dimension) + self._log_scale
        )

    def compute_posterior(self, spectrum: Floats) -> Floats:
        """Return the posterior variance of each mode, for evenly spread observations."""
        return spectrum / (1 + spectrum * self._precision_density)

    def estimate_truncation_error(self, mode_count: int) -> float:
        """Return the prior variance above `mode_count` modes, relative to the whole posterior variance."""
        return float(self.spectrum[mode_count:].sum() / (self.compute_posterior(self.spectrum).sum() or 1.0))

    def estimate_tail_error(self, mode_count: int) -> float:
        """Return the relative error in the posterior variance of a tail above `mode_count` modes."""
        if mode_count >= len(self.eigenvalues):
            return 0.0
        lower = self.eigenvalues[max(mode_count - 1, 0)]
        tail = Tail.make_specific(lower, self.expansion.domain.pencil.upper_bound, self.compute_log_spectrum)
        coefficients = tail.fit_coefficients(self.compute_log_spectrum)
        fitted = matmul(tail.evaluate_basis(self.eigenvalues[mode_count:]), coefficients)
        exact = self.compute_posterior(self.spectrum)
        return np.abs(self.compute_posterior(np.abs(fitted)) - exact[mode_count:]).sum() / exact.sum()


def find_sufficient_rank(
    kernel: Any, expansion: Expansion, total_precision: float, verify: bool
) -> int | None:
    """Return a rank that holds nearly all the posterior variance, or None. `verify` computes its modes."""
    if not len(expansion.modes.values):
        return None
    estimate = SpectrumEstimate(kernel, expansion, total_precision)
    for mode_count, tolerance in _TRUNCATION_TOLERANCES.items():
        if verify and estimate.estimate_truncation_error(mode_count) <= tolerance:
            computed = replace(expansion, modes=expansion.domain.modes(mode_count))
            estimate = SpectrumEstimate(kernel, computed, total_precision)
        if estimate.estimate_truncation_error(mode_count) <= tolerance:
            return mode_count + expansion.constants.shape[1]
    return None


def refine_tail(kernel: Any, expansion: Expansion, total_precision: float) -> Expansion:
    """Add modes to a fast-decaying spectrum, where the data are precise enough to resolve its tail's error.

    The weights of the resolvents cancel, so in float64 they match an RBF only to about 1e-5 of the variance
    that they represent. The error falls as the tail starts later.
    """
    domain = expansion.domain
    measures = domain.measure[domain.measure > 0]
    density_ratio = measures.mean() / np.quantile(
        measures, 0.05
    )  # small cells may have as many rows as large
    total_precision = min(total_precision, 1e13 / kernel.variance)  # jitter hides anything more precise
    estimate = SpectrumEstimate(kernel, expansion, density_ratio * total_precision)
    errors = []
    for mode_count in _list_mode_counts(expansion, len(estimate.eigenvalues)):
        errors.append(estimate.estimate_tail_error(mode_count))
        if errors[-1] <= _TAIL_TOLERANCE:
            break
    if len(errors) == 1 or errors[-1] > max(_TAIL_TOLERANCE, errors[0] / 2):
        return expansion
    return add_tail(domain, kernel, domain.compute_modes_near(mode_count))


def _list_mode_counts(expansion: Expansion, total_count: int) -> list[int]:
    """Return the expansion's mode count and the affordable larger ones. Searches reuse these few counts."""
    pencil = expansion.domain.pencil
    own_count = len(expansion.modes.values)
    max_count = (
        min(compute_dense_threshold(pencil) - 1, max(1e8 / pencil.size, 384)) if get_analysis(pencil) else 0
    )
    counts = [count for count in (384, 512, 768, 1024, 1536, 2048) if own_count < count <= max_count]
    return [own_count, *counts] + ([total_count] if total_count <= 5000 else [])
