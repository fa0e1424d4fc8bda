"""Functions of a domain's Laplacian as weighted sums of fixed matrices.

Over the unknowns, sum_i S(lambda_i) phi_i phi_i' is written as

    w_0 P P'  +  sum_i w_i phi_i phi_i'  +  sum_j c_j inv(L + s_j M)

with P the constants on each connected component and phi_i the computed modes. The last sum is the `Tail`.
It represents all other modes, and w = S - t subtracts it from the computed ones. Without a tail this is the
truncated model. A vector of weights is [w_0, w_1 .. w_m, c_1 .. c_J].
"""

from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from meshgp.domains import Domain
from meshgp.kernels import Matern
from meshgp.linalg.cholesky import get_analysis
from meshgp.linalg.dense import get_namespace, matmul
from meshgp.linalg.eigen import Modes
from meshgp.linalg.resolvents import Resolvents, build_resolvents
from meshgp.priors.tail import MAX_DECAY_EXPONENT, LogSpectrum, Tail
from meshgp.support.types import Array, Floats, Indices, Sparse

MAX_FULL_SPECTRUM_SIZES = (1200, 2600)  # unknowns up to which every mode is computed: slow and fast decay
MODE_COUNTS = (64, 256)  # above those sizes
MIN_APPROXIMATE_SIZE = 40_000  # unknowns from which multilevel modes are faster


@dataclass(frozen=True, eq=False)
class Expansion:
    domain: Domain
    modes: Modes
    tail: Tail | None
    saved_mean_variances: Floats | None = None

    @property
    def constants(self) -> Sparse:
        return self.domain.pencil.null_vectors

    @property
    def rank(self) -> int:
        return self.constants.shape[1] + len(self.modes.values)

    @property
    def lowest_eigenvalue(self) -> float:
        return 0.0 if self.constants.shape[1] else self.modes.first_value

    @cached_property
    def resolvents(self) -> Resolvents:
        assert self.tail
        return build_resolvents(self.domain.pencil, self.tail.shifts)

    def __getstate__(self) -> dict[str, Any]:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return state | {
            "saved_mean_variances": self.__dict__.get("mean_variances", self.saved_mean_variances)
        }

    def estimate_eigenvalues(self, indices: Indices) -> Floats:
        """Return the positive eigenvalues with these indices, approximately.

        Past the computed ones they follow a power law: Weyl's, or on a graph that of the last half. The
        highest modes are local to single cells, so their values stay close to the sorted local ones.
        """
        known = self.modes.values if len(self.modes.values) else np.array([self.modes.first_value])
        measured_exponent = np.log2(known[-1] / known[(len(known) - 1) // 2]) or 1.0
        exponent = 2 / self.domain.dimension if self.domain.dimension > 1 else measured_exponent
        estimates = known[-1] * ((indices + 1) / len(known)) ** exponent
        diagonal_quotients = np.sort(self.domain.pencil.diagonal_quotients)
        ceilings = 2 * diagonal_quotients.take(indices, mode="clip")
        estimates = np.clip(estimates, 0.75 * ceilings * (indices / len(diagonal_quotients)) ** 2, ceilings)
        return np.where(
            indices < len(known), known.take(indices, mode="clip"), np.maximum(estimates, known[-1])
        )

    def split_weights(self, weights: Array) -> tuple[Array, Array, Array]:
        """Return the weights of the constants, of the modes and of the resolvents."""
        end = 1 + len(self.modes.values)
        return weights[0], weights[1:end], weights[end:]

    def compute_weights(self, log_spectrum: LogSpectrum) -> Array:
        """Return the weights for a decreasing spectrum S, relative to its value at the lowest eigenvalue."""
        eigenvalues = np.append(self.lowest_eigenvalue, self.modes.values)
        log_maximum = log_spectrum(self.lowest_eigenvalue)
        xp = get_namespace(log_maximum)
        spectrum = xp.exp(log_spectrum(eigenvalues) - log_maximum)
        if self.tail is None:
            return spectrum
        coefficients = self.tail.fit_coefficients(lambda grid: log_spectrum(grid) - log_maximum)
        return xp.concatenate([spectrum - self.tail.evaluate_basis(eigenvalues) @ coefficients, coefficients])

    @cached_property
    def mode_variances(self) -> Floats:
        """The leading `mean_variances`: those of the constants and of each mode."""
        fractions = self.domain.measure / self.domain.total_measure
        of_modes = np.einsum("i,ij,ij->j", fractions, self.modes.vectors, self.modes.vectors)
        return np.append((fractions @ self.constants**2).sum(), of_modes)

    @cached_property
    def mean_variances(self) -> Floats:
        """The diagonal of each matrix, averaged over the user's domain."""
        if self.saved_mean_variances is not None:
            return self.saved_mean_variances
        if not self.tail:
            return self.mode_variances
        fractions = self.domain.measure / self.domain.total_measure
        diagonals = self.resolvents.compute_entries(sparse.eye_array(len(fractions), format="csr"))
        return np.append(self.mode_variances, matmul(diagonals, fractions))

    def multiply(self, weights: Floats, vectors: Floats) -> Floats:
        """Return the weighted sum of the matrices, times `vectors` (unknowns, k)."""
        constant_weight, mode_weights, coefficients = self.split_weights(weights)
        result = matmul(self.modes.vectors, mode_weights[:, None] * matmul(self.modes.vectors.T, vectors))
        result += self.constants @ (constant_weight * (self.constants.T @ vectors))
        if self.tail:
            result += self.resolvents.apply(coefficients, vectors)
        return result

    def evaluate_features(self, rows: Sparse) -> Floats:
        """Return the constants and the modes at `rows` (n, unknowns), as (n, rank)."""
        return np.hstack([(rows @ self.constants).toarray(), rows @ self.modes.vectors])

    @cached_property
    def feature_indices(self) -> Array:
        """The index among the weights of each feature."""
        return np.append(np.zeros(self.constants.shape[1], int), 1 + np.arange(len(self.modes.values)))


def has_fast_decay(kernel: Any, dimension: int) -> bool:
    """Return whether the spectrum decays too fast for the general shifts and for a sparse precision."""
    if isinstance(kernel, Matern):
        return isinstance(kernel.nu, float) and kernel.nu + dimension / 2 > MAX_DECAY_EXPONENT * (1 + 1e-9)
    return True


def truncate_spectrum(domain: Domain, rank: int) -> Expansion:
    return Expansion(domain, domain.modes(max(rank - domain.pencil.null_vectors.shape[1], 0)), None)


def expand_spectrum(domain: Domain, kernel: Any, allows_approximate_modes: bool = False) -> Expansion:
    """Return an expansion of the whole spectrum."""
    is_fast = has_fast_decay(kernel, domain.dimension)
    size = domain.pencil.size
    mode_count = size
    if size > MAX_FULL_SPECTRUM_SIZES[is_fast]:
        # A graph that cannot be factored is so well connected that the tail can start at the first mode.
        mode_count = MODE_COUNTS[is_fast] if get_analysis(domain.pencil) else 0
    is_approximate = (
        allows_approximate_modes and not is_fast and domain.dimension == 2 and size > MIN_APPROXIMATE_SIZE
    )
    return add_tail(domain, kernel, domain.compute_modes_near(mode_count, 1e-2 if is_approximate else None))


def add_tail(domain: Domain, kernel: Any, modes: Modes) -> Expansion:
    """Return the expansion with these modes. The domain caches a general one, and with it the factors."""
    tail = None
    if np.isfinite(modes.next_value):
        lower = modes.values[-1] if len(modes.values) else 0.9 * modes.next_value
        upper = domain.pencil.upper_bound
        if has_fast_decay(kernel, domain.dimension) and isinstance(kernel.lengthscale, float):
            log_spectrum = partial(kernel.compute_log_spectrum, dimension=domain.dimension)
            return Expansion(domain, modes, Tail.make_specific(lower, upper, log_spectrum))
        tail = Tail.make_general(lower, upper)
    return domain.derived_cache.setdefault(
        (Expansion, len(modes.values), modes.tol), Expansion(domain, modes, tail)
    )
