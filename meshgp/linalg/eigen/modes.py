"""Sets of lowest eigenpairs, their cache, and the rule that says where an eigenspace ends."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from meshgp.support.checks import make_read_only
from meshgp.support.types import Floats, Indices

_DEFAULT_TOL = 1e-8


def label_eigenspaces(values: Floats, errors: Floats | None = None) -> Indices:
    """Number the eigenspaces of ascending `values` from 0.

    Neighbours share one if they agree to 1e-6, or if their relative `errors` cannot tell them apart.
    """
    lower_bounds = values if errors is None else values / (1 + errors)
    is_separated = lower_bounds[1:] > values[:-1] + 1e-6 * np.abs(values[:-1])
    return np.cumulative_sum(is_separated, include_initial=True)[: len(values)]


def round_to_eigenspace(
    values: Floats, count: int, errors: Floats | None = None, limit: float = np.inf
) -> int:
    """Round `count` up to the end of an eigenspace, or down if that exceeds `limit`; at most len(values)."""
    labels = label_eigenspaces(values, errors)
    last_label = labels[:count].max(initial=-1)
    start, stop = np.searchsorted(labels, [last_label, last_label + 1]).tolist()
    return stop if stop <= limit else start


class RawModes(NamedTuple):
    """A solver's result: the fields of `Modes`, still writable and with arbitrary signs."""

    values: Floats
    vectors: Floats
    next_value: float
    errors: Floats | None = None
    basis: Floats | None = None


@dataclass(frozen=True, eq=False)
class Modes:
    """The lowest eigenpairs of a pencil, without its null space.

    `values` (m,) ascend, and `vectors` (N, m) are M-orthonormal. `next_value` estimates the first omitted
    eigenvalue, and is inf if there is none. `tol` is the requested accuracy.
    `errors` (m,), unless the values are exact, bound the relative amount by which each is too high.
    `basis`, if the solver made one, holds the null vectors and then `vectors`, which share its memory.
    """

    values: Floats
    vectors: Floats
    next_value: float
    tol: float | None = None
    errors: Floats | None = None
    basis: Floats | None = None

    def __post_init__(self) -> None:
        for name in ("values", "vectors", "errors", "basis"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, make_read_only(getattr(self, name)))

    def state(self) -> dict[str, Any]:
        """Return the arguments that rebuild these modes."""
        return {name: value for name, value in vars(self).items() if name != "basis"}

    __getstate__ = state

    @property
    def first_value(self) -> float:
        """The lowest positive eigenvalue; inf if there is none."""
        return float(self.values[0]) if len(self.values) else self.next_value

    def truncate(self, count: int, limit: float = np.inf) -> "Modes":
        """Return a view of the lowest `count` modes, rounded as by `round_to_eigenspace`."""
        count = round_to_eigenspace(self.values, count, self.errors, limit)
        if count == len(self.values):
            return self
        return Modes(
            values=self.values[:count],
            vectors=self.vectors[:, :count],
            next_value=float(self.values[count]),
            tol=self.tol,
            errors=None if self.errors is None else self.errors[:count],
            basis=self.basis,
        )


class EigenpairCache:
    """Sets of modes of one pencil, none of which can replace another."""

    def __init__(self) -> None:
        self._mode_sets: list[Modes] = []
        self._truncated: dict[tuple[int, float], Modes] = {}  # by the count and limit that were requested

    def find_modes(self, count: int, tol: float | None, limit: float = np.inf) -> Modes | None:
        """Return a cached set that contains the result of `compute_lowest_modes` for these arguments."""
        truncated = self._truncated.get((count, limit))
        if truncated and _satisfies_request(truncated, 0, tol):
            return truncated
        return next((modes for modes in self._mode_sets if _satisfies_request(modes, count, tol)), None)

    def add(self, modes: Modes, count: int = 0, limit: float = np.inf) -> Modes:
        """Cache and return `modes`, which are fewer than `count` only if `limit` truncated them."""
        if not _satisfies_request(modes, count, modes.tol):
            self._truncated[count, limit] = modes
        others = [
            other for other in self._mode_sets if not _satisfies_request(modes, len(other.values), other.tol)
        ]
        self._mode_sets = [modes, *others]
        return modes


def _satisfies_request(modes: Modes, count: int, tol: float | None) -> bool:
    requested_tol = _DEFAULT_TOL if tol is None else tol
    is_accurate = isinstance(requested_tol, Real) and (modes.tol or _DEFAULT_TOL) <= requested_tol < 1
    return is_accurate and (len(modes.values) >= count or modes.next_value == np.inf)
