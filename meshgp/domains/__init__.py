"""Meshes, graphs and point clouds, and sites on them."""

from meshgp.domains.base import Domain
from meshgp.domains.basis import Basis
from meshgp.domains.clouds.cloud import PointCloud
from meshgp.domains.description import Description
from meshgp.domains.graphs.graph import Graph
from meshgp.domains.meshes.mesh import Mesh
from meshgp.domains.restore import get_domain_state, restore_domain
from meshgp.domains.sites import Sites, Stencil

__all__ = [
    "Basis",
    "Description",
    "Domain",
    "Graph",
    "Mesh",
    "PointCloud",
    "Sites",
    "Stencil",
    "get_domain_state",
    "restore_domain",
]
