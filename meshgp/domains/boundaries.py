"""Boundary conditions, for any operator whose boundary facets are known."""

import numpy as np

from meshgp.domains.collar.layers import build_collar
from meshgp.domains.operators import Discretisation
from meshgp.linalg.pencil import Pencil
from meshgp.support.errors import InputError
from meshgp.support.types import Floats, Indices

BOUNDARIES = ("open", "reflecting", "zero")


def apply_boundary(
    reflecting: Discretisation, points: Floats, facets: Indices, boundary: str
) -> Discretisation:
    """`points` (U, 3) are the unknowns' positions, and `facets` the boundary's segments or triangles."""
    if boundary == "reflecting" or not len(facets):
        return reflecting
    return _add_collar(reflecting, points, facets) if boundary == "open" else _fix_at_zero(reflecting, facets)


def _add_collar(inner: Discretisation, points: Floats, facets: Indices) -> Discretisation:
    collar_stiffness, collar_mass = build_collar(inner.pencil, points, facets)
    padding = (0, len(collar_mass) - inner.pencil.size)
    stiffness = inner.pencil.stiffness.copy()
    stiffness.resize(collar_stiffness.shape)
    readout = inner.readout.copy()
    readout.resize(readout.shape[0], len(collar_mass))
    pencil = Pencil(stiffness + collar_stiffness, collar_mass + np.pad(inner.pencil.mass, padding))
    return Discretisation(pencil, np.pad(inner.measure, padding), readout)


def _fix_at_zero(whole: Discretisation, facets: Indices) -> Discretisation:
    free = np.delete(np.arange(whole.pencil.size), facets.ravel())
    if not len(free):
        raise InputError(
            "'zero' leaves nothing free, since every vertex is on the boundary",
            argument="boundary",
            remedy="use a finer domain",
        )
    pencil = Pencil(whole.pencil.stiffness[free][:, free].sorted_indices(), whole.pencil.mass[free])
    return Discretisation(pencil, whole.measure[free], whole.readout[:, free])
