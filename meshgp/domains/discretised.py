"""The operator of a domain, its identity, and its cached eigenpairs."""

import hashlib
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from meshgp.domains.operators import Discretisation
from meshgp.linalg.eigen import EigenpairCache, Modes, compute_lowest_modes
from meshgp.linalg.pencil import Pencil
from meshgp.support.checks import make_read_only
from meshgp.support.errors import InputError
from meshgp.support.types import Floats, Mask, Sparse


class DiscretisedDomain(ABC):
    """A domain with `size` vertices and U internal unknowns.

    The unknowns omit unused vertices and those held at zero, and add the nodes of collars and refined edges.
    """

    size: int

    @abstractmethod
    def _discretise(self) -> Discretisation: ...

    @abstractmethod
    def _get_definition(self) -> tuple[Any, ...]:
        """Return the inputs and options that `definition_hash` covers."""

    def _get_operator_variant(self) -> str:
        """Return the name of any further option that changes the operator, but leaves sites valid."""
        return ""

    @cached_property
    def definition_hash(self) -> str:
        """A hash that is the same on every machine. Domains with equal hashes can exchange sites."""
        digest = hashlib.sha256(type(self).__name__.encode())
        for part in self._get_definition():
            digest.update(repr(part.shape if isinstance(part, np.ndarray) else part).encode())
            if isinstance(part, np.ndarray):
                digest.update(np.ascontiguousarray(part, "<f8").data)
        return digest.hexdigest()

    @property
    def fingerprint(self) -> str:
        """Domains with equal fingerprints have the same operator."""
        return self.definition_hash + self._get_operator_variant()

    @cached_property
    def used(self) -> Mask:
        """(size,): False for the vertices of a mesh that are in no cell."""
        return make_read_only(np.ones(self.size, bool))

    @cached_property
    def discretisation(self) -> Discretisation:
        return self._discretise()

    @property
    def pencil(self) -> Pencil:
        """Stiffness and mass over the unknowns."""
        return self.discretisation.pencil

    @property
    def measure(self) -> Floats:
        """(U,): the domain's own area, volume, length or node count at each unknown."""
        return make_read_only(self.discretisation.measure)

    @property
    def readout(self) -> Sparse:
        """(size, U): vertex values from the unknowns."""
        return self.discretisation.readout

    @cached_property
    def _eigenpairs(self) -> EigenpairCache:
        return EigenpairCache()

    def modes(self, count: int, tol: float | None = None, as_basis: bool = False) -> Modes:
        """Return and cache the lowest modes apart from the constants, in whole eigenspaces.

        `as_basis` stores new modes beside the constants, so that a `Basis` needs no copy.
        """
        modes = self._eigenpairs.find_modes(count, tol)
        modes = modes or self._eigenpairs.add(compute_lowest_modes(self.pencil, count, tol, np.inf, as_basis))
        return modes.truncate(count)

    def compute_modes_near(self, count: int, tol: float | None = None) -> Modes:
        """As `modes`, but stop below an eigenspace that would more than double `count`, even at no modes."""
        limit = 2 * count
        modes = self._eigenpairs.find_modes(count, tol, limit)
        modes = modes or self._eigenpairs.add(
            compute_lowest_modes(self.pencil, count, tol, limit), count, limit
        )
        return modes.truncate(count, limit)

    def cache_modes(self, modes: Modes) -> None:
        """Use `modes` for later requests that they cover."""
        if modes.vectors.shape != (self.pencil.size, len(modes.values)):
            raise InputError(
                f"modes {modes.vectors.shape} do not fit {self!r}, with {self.pencil.size:,} unknowns"
            )
        self._eigenpairs.add(modes)
