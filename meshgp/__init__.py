"""Gaussian processes on meshes and graphs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from meshgp.domains import Basis as Basis
    from meshgp.domains import Graph as Graph
    from meshgp.domains import Mesh as Mesh
    from meshgp.domains import PointCloud as PointCloud
    from meshgp.domains import Sites as Sites
    from meshgp.emulation import Emulator as Emulator
    from meshgp.emulation import emulate as emulate
    from meshgp.fitting import Stream as Stream
    from meshgp.fitting import fit as fit
    from meshgp.fitting import log_likelihood as log_likelihood
    from meshgp.fitting import prior_covariance as prior_covariance
    from meshgp.fitting import sample_prior as sample_prior
    from meshgp.io import as_domain as as_domain
    from meshgp.io import load as load
    from meshgp.io import read_graph as read_graph
    from meshgp.io import read_mesh as read_mesh
    from meshgp.io import write_fields as write_fields
    from meshgp.kernels import RBF as RBF
    from meshgp.kernels import Ambient as Ambient
    from meshgp.kernels import CustomKernel as CustomKernel
    from meshgp.kernels import Matern as Matern
    from meshgp.kernels import PowerExponential as PowerExponential
    from meshgp.kernels import Warped as Warped
    from meshgp.kernels import White as White
    from meshgp.posterior import Posterior as Posterior
    from meshgp.posterior import Prediction as Prediction
    from meshgp.support.errors import InputError as InputError
    from meshgp.support.errors import Notice as Notice
    from meshgp.support.errors import TooLargeError as TooLargeError
    from meshgp.support.progress import show_progress as show_progress

# Each name is imported on first use, so that the command line and small scripts start quickly.
_HOMES = {
    "domains": "Basis Graph Mesh PointCloud Sites",
    "emulation": "Emulator emulate",
    "fitting": "Stream fit log_likelihood prior_covariance sample_prior",
    "io": "as_domain load read_graph read_mesh write_fields",
    "kernels": "RBF Ambient CustomKernel Matern PowerExponential Warped White",
    "posterior": "Posterior Prediction",
    "support.errors": "InputError Notice TooLargeError",
    "support.progress": "show_progress",
}
_SUBPACKAGES = ("design", "io", "plot", "sklearn")
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"meshgp.{name}")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'meshgp' has no attribute {name!r}")
    return globals().setdefault(name, getattr(import_module(f"meshgp.{_HOME_OF[name]}"), name))


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES]
