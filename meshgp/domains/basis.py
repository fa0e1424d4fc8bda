"""The lowest eigenfunctions of a domain, at its vertices."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from meshgp.domains.discretised import DiscretisedDomain
from meshgp.linalg.eigen import Modes
from meshgp.support.archive import write_archive
from meshgp.support.checks import make_read_only
from meshgp.support.types import FilePath, Floats


@dataclass(frozen=True, eq=False, repr=False)
class Basis:
    """The `count` lowest solutions of L phi = lambda M phi: the domain's constants, then its `modes`."""

    domain: DiscretisedDomain
    modes: Modes
    count: int

    @cached_property
    def values(self) -> Floats:
        """(m,), ascending."""
        zeros = np.zeros(self.domain.pencil.null_vectors.shape[1])
        return make_read_only(np.append(zeros, self.modes.values)[: self.count])

    @cached_property
    def vectors(self) -> Floats:
        """(size, m), with NaN at unused vertices."""
        readout = self.domain.readout
        size, unknown_count = readout.shape
        is_identity = size <= unknown_count and not (readout != sparse.eye_array(size, unknown_count)).nnz
        if self.modes.basis is not None and is_identity:
            return self.modes.basis[:size, : self.count]
        constants = self.domain.pencil.null_vectors[:, : self.count]
        constant_count = constants.shape[1]
        vectors = np.empty((size, self.count))
        vectors[:, :constant_count] = (readout @ constants).toarray()
        # In blocks, since a sparse product copies all of its dense operand when that is a slice.
        for start in range(0, size, 2**13):
            block = readout[start : start + 2**13]
            unknowns = np.unique(block.indices)
            modes = self.modes.vectors[unknowns, : self.count - constant_count]
            vectors[start : start + 2**13, constant_count:] = block[:, unknowns] @ modes
        vectors[~self.domain.used] = np.nan
        return make_read_only(vectors)

    @property
    def fingerprint(self) -> str:
        return self.domain.fingerprint

    def save(self, path: FilePath) -> None:
        """Write a file for `domain.load_basis`."""
        content = {"fingerprint": self.fingerprint, "count": self.count, "modes": self.modes.state()}
        write_archive(path, "basis", content)

    def __repr__(self) -> str:
        return f"Basis({self.count:,} modes of {self.domain!r})"
