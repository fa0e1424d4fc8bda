"""The user's observations: validated, deduplicated and ordered."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from meshgp.domains import Domain, Sites
from meshgp.duplicates import find_copies
from meshgp.functionals import LinearFunctional
from meshgp.support.checks import as_finite, check_rows, make_read_only
from meshgp.support.errors import InputError, notify
from meshgp.support.types import Floats, Indices

MAX_SHUFFLED_ROWS = 50_000
PILOT_ROWS = 5000


@dataclass(frozen=True, eq=False)
class ObservationSet:
    """`y`, (n,) or (n, k), at the functional `rows`, with `noise_sd` (n,) and `covariates` (n, c)."""

    rows: LinearFunctional
    y: Floats
    noise_sd: Floats
    covariates: Floats

    @classmethod
    def validate(cls, where: Any, y: Any, noise_sd: Any = None, covariates: Any = None) -> Self:
        rows = as_functional(where)
        values = np.atleast_1d(as_finite(y, "y"))
        check_rows(~rows.valid, "the sites in {rows} are vertices of no cell", remedy="drop them")
        if values.ndim > 2 or len(values) != len(rows) or values.size == 0:
            problem = f"must have a value, or a row of values, for each of the {len(rows):,} points"
            raise InputError(
                f"{problem}, and there must be some, but it has shape {values.shape}", argument="y"
            )
        return cls(
            rows,
            make_read_only(values.copy()),
            as_noise(noise_sd, len(rows)),
            as_covariates(covariates, len(rows)),
        )

    @property
    def points(self) -> Any:
        """The sites, the coordinates or the linear functional, as given."""
        return self.rows.unwrap()

    @property
    def domain(self) -> Domain | None:
        return self.rows.domain

    @property
    def fields(self) -> Floats:
        return self.y.reshape(len(self.y), -1)

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, indices: Any) -> Self:
        return type(self)(
            self.rows[indices], self.y[indices], self.noise_sd[indices], self.covariates[indices]
        )

    def join(self, other: Self) -> Self:
        if self.y.shape[1:] != other.y.shape[1:]:
            raise InputError(
                f"has shape {other.y.shape}, which does not continue the earlier {self.y.shape}", argument="y"
            )
        pairs = (self.y, other.y), (self.noise_sd, other.noise_sd), (self.covariates, other.covariates)
        return type(self)(
            self.rows.join(other.rows), *(make_read_only(np.concatenate(pair)) for pair in pairs)
        )

    def select_point_values(self) -> Self:
        """Return the observations of the field at one point, without differences, averages and the like."""
        weights = self.rows.weights
        if weights is None:
            return self
        indices = np.flatnonzero((np.diff(weights.indptr) == 1) & (weights.sum(axis=1) == 1))
        return replace(self[indices], rows=self.rows.unweighted[weights.indices[weights.indptr[indices]]])

    def select_solver_rows(self, solver_rows: Indices | None) -> Self:
        """Return the first observation of each of the solver's rows. None is the identity."""
        return self if solver_rows is None else self[np.unique(solver_rows, return_index=True)[1]]

    def select_pilot(self, seed: Any) -> Self:
        """Return rows in random order, so that each prefix is a fair subset. If many, stratify by y."""
        if len(self) <= MAX_SHUFFLED_ROWS:
            return self  # `arrange_rows` has shuffled them
        ranks = ((np.arange(PILOT_ROWS) + 0.5) * len(self) / PILOT_ROWS).astype(int)
        return self[np.random.default_rng(seed).permutation(np.argsort(self.fields[:, 0])[ranks])]

    def get_state(self) -> dict[str, Any]:
        """Return plain arrays, without the domain."""
        return {
            "points": self.rows.points if self.domain is None else self.rows.points.state(),
            "weights": self.rows.weights,
            "y": self.y,
            "noise_sd": self.noise_sd,
            "covariates": self.covariates,
        }

    @classmethod
    def restore(cls, domain: Domain | None, state: dict[str, Any]) -> Self:
        points = (
            as_functional(state["points"]).points
            if domain is None
            else Sites.restore(domain, state["points"])
        )
        return cls.validate(
            LinearFunctional(points, state.get("weights")), state["y"], state["noise_sd"], state["covariates"]
        )


def arrange_rows(
    observations: ObservationSet, extra_variance: float | None, seed: Any
) -> tuple[ObservationSet, Indices | None]:
    """Return the observations and the solver's row for each, or None for the identity.

    Repeats that would make the noise vanish share a row. The order does not depend on the given one.
    """
    originals = np.arange(len(observations))
    exact = np.flatnonzero(observations.noise_sd == 0)
    if extra_variance is None and len(exact):
        subset = observations if len(exact) == len(observations) else observations[exact]
        originals[exact] = exact[find_copies(subset.rows, subset.fields, subset.covariates)]
        if len(copies := np.flatnonzero(originals != np.arange(len(observations)))):
            notify("the site and value in {rows} repeat an earlier row, and count once", rows=copies)
    elif extra_variance == 0 and len(exact):  # a site that is observed twice without noise makes C singular
        groups = observations.rows[exact].unique_indices
        originals[exact] = exact[np.unique(groups, return_index=True)[1]][groups]
        observations = _average_repeats(observations, originals)
    kept = np.flatnonzero(originals == np.arange(len(observations)))
    if len(kept) <= MAX_SHUFFLED_ROWS:
        keys = [observations.noise_sd[kept], *observations.rows.keys[kept].T, observations.fields[kept, 0]]
        kept = kept[np.random.default_rng(seed).permutation(np.lexsort(keys))]
    elif len(kept) == len(observations):
        return observations, None
    solver_rows = np.empty(len(observations), np.intp)
    solver_rows[kept] = np.arange(len(kept))
    return observations, solver_rows[originals]


def _average_repeats(observations: ObservationSet, originals: Indices) -> ObservationSet:
    deviations = observations.fields - observations.fields[originals]
    if not deviations.any():
        return observations
    notify(
        "the values in {rows} differ from earlier ones at the same site, "
        "though there is no noise, so their mean is used",
        rows=np.flatnonzero(deviations.any(axis=1)),
        remedy="omit {extra_noise_sd} to estimate the noise",
    )
    fields = observations.fields.copy()
    np.add.at(fields, originals, deviations / np.bincount(originals)[originals, None])
    return replace(observations, y=make_read_only(fields[originals].reshape(observations.y.shape)))


def as_functional(where: Any) -> LinearFunctional:
    """Accept sites, a linear functional or coordinates."""
    if isinstance(where, LinearFunctional):
        return where if where.parts is None else replace(where, parts=None)
    if isinstance(where, Sites):
        return LinearFunctional(where)
    if isinstance(where, Domain):
        raise InputError("give sites, not the domain itself: domain.at(indices) or domain.locate(points)")
    points = as_finite(where, "X")
    if points.ndim == 1 and np.asarray(where).dtype.kind == "f":
        points = points[:, None]
    if points.ndim != 2 or points.shape[1] == 0:
        raise InputError(
            f"X must be coordinates of shape (n, d), but has shape {points.shape}",
            remedy="for vertex indices use mesh.at(indices), and for one input use X[:, None]",
        )
    return LinearFunctional(make_read_only(np.array(points, order="C")))


def as_noise(noise_sd: Any, row_count: int) -> Floats:
    noise = as_finite(0.0 if noise_sd is None else noise_sd, "noise_sd")
    if noise.shape not in ((), (row_count,)):
        raise InputError(
            f"must be one number or one for each of {row_count:,} rows, but has shape {noise.shape}",
            argument="noise_sd",
        )
    check_rows(
        np.atleast_1d(noise < 0),
        "is negative in {rows}",
        argument="noise_sd",
        remedy="it is a standard deviation",
    )
    return np.broadcast_to(noise.copy(), row_count)


def as_covariates(covariates: Any, row_count: int) -> Floats:
    columns = np.zeros((row_count, 0)) if covariates is None else as_finite(covariates, "covariates")
    if columns.ndim not in (1, 2) or len(columns) != row_count:
        raise InputError(
            f"must have a row for each of {row_count:,} points, but has shape {columns.shape}",
            argument="covariates",
        )
    return make_read_only(np.array(columns if columns.ndim == 2 else columns[:, None]))
