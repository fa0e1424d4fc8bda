"""Conversion of a domain to plain data, and back."""

from typing import Any

from meshgp.domains.base import Domain
from meshgp.domains.clouds.cloud import PointCloud
from meshgp.domains.graphs.graph import Graph
from meshgp.domains.meshes.mesh import Mesh
from meshgp.domains.operators import Discretisation
from meshgp.linalg.pencil import Pencil


def get_domain_state(domain: Domain) -> dict[str, Any]:
    """Return `domain.state()`, with object arrays as lists, since numpy would pickle them."""
    state = domain.state()
    for group in state.keys() & {"point_data", "cell_data"}:
        state[group] = {
            name: array.tolist() if array.dtype.hasobject else array for name, array in state[group].items()
        }
    return state


def restore_domain(state: dict[str, Any], operator: dict[str, Any] | None = None) -> Domain:
    """Return the domain with this `state()`, without repeating its notices.

    With `operator`, the state of its discretisation, the unknowns are those that saved modes refer to.
    """
    classes: dict[str, type[Domain]] = {"mesh": Mesh, "graph": Graph, "cloud": PointCloud}
    domain = classes[state["kind"]].from_state(state)
    if operator is not None:
        pencil = Pencil(operator["stiffness"], operator["mass"])
        domain.discretisation = Discretisation(pencil, operator["measure"], operator["readout"])
    return domain
