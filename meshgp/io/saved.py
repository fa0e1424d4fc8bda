"""Loading saved models."""

from typing import Any

from meshgp.io.source import get_suffix
from meshgp.support.archive import is_archive, read_archive
from meshgp.support.errors import InputError
from meshgp.support.types import FilePath


def is_saved(path: FilePath) -> bool:
    return get_suffix(path) == ".meshgp" or is_archive(path)


def load(path: FilePath, *, trend: Any = None, kernel_function: Any = None) -> Any:
    """Return the model that `save` wrote. The file holds no code, so loading it runs none.

    trend: the trend function, if the model was fitted with one.
    kernel_function: the function of its CustomKernel; for several, a list from left to right.
    """
    with read_archive(path) as (kind, state):
        if kind == "posterior":
            from meshgp.posterior import restore_posterior

            return restore_posterior(state, trend, kernel_function)
        if kind != "emulator":
            remedy = (
                "in Python, open it with domain.load_basis(path)" if kind == "basis" else "upgrade meshgp"
            )
            raise InputError(f"{path} holds a saved {kind}, which is not a model", remedy=remedy)
        if trend is not None or kernel_function is not None:
            raise InputError("an emulator has no trend or kernel_function", remedy="leave them out")
        from meshgp.emulation import Emulator

        return Emulator.restore(state)
