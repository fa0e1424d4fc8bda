"""The pair (L, M) of the eigenproblem L phi = lambda M phi."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from meshgp.support.types import Floats, Indices, Sparse


@dataclass(frozen=True, eq=False)
class Pencil:
    """A symmetric positive semidefinite `stiffness` (N, N) and a positive diagonal `mass` (N,).

    The stiffness is in canonical CSR form and stores its whole diagonal. On each connected component it is
    either definite, or singular with the constants as its only null vectors.
    """

    stiffness: Sparse
    mass: Floats

    @property
    def size(self) -> int:
        return len(self.mass)

    def add_shift(self, shift: float) -> Sparse:
        """Return L + shift M."""
        return sparse.csr_array(self.stiffness + sparse.diags_array(shift * self.mass))

    @cached_property
    def component_labels(self) -> Indices:
        """The connected component of each unknown, numbered from 0."""
        return connected_components(self.stiffness != 0, directed=False)[1]

    @cached_property
    def null_vectors(self) -> Sparse:
        """The null vectors, (N, nullity): one M-normalised indicator for each singular component."""
        has_row_sum = np.abs(self.stiffness.sum(axis=1)) > 1e-12 * abs(self.stiffness).sum(axis=1)
        is_singular = np.bincount(self.component_labels, has_row_sum) == 0
        entries = np.bincount(self.component_labels, self.mass)[self.component_labels] ** -0.5
        indicators = sparse.csc_array((entries, (np.arange(self.size), self.component_labels)))
        return sparse.csr_array(indicators[:, np.flatnonzero(is_singular)])

    @property
    def diagonal_quotients(self) -> Floats:
        """The Rayleigh quotients L_ii / M_i of the unknowns that are not isolated."""
        quotients = self.stiffness.diagonal() / self.mass
        return quotients[quotients > 0]

    @cached_property
    def median_value(self) -> float:
        """An estimate of the median eigenvalue: the eigenvalue of a typical single cell."""
        return float(np.median(self.diagonal_quotients))

    @cached_property
    def upper_bound(self) -> float:
        """A bound on the spectrum: max (inv(M) |L| x)_i / x_i, for any positive x (Collatz, Wielandt)."""
        magnitudes = abs(self.stiffness)
        vector = np.sqrt(self.mass.min() / self.mass)
        for _ in range(10):
            image = magnitudes @ vector / self.mass
            bound = np.max(image / vector)
            vector = np.maximum(image / (bound or 1), 1e-30)
        return 1.02 * float(bound)
