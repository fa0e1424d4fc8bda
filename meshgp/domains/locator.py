"""Nearest-point queries, with checks of their distance and their units."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from meshgp.domains.inputs import as_points, embed_in_3d, find_axis_columns
from meshgp.domains.sites import Sites
from meshgp.support.checks import as_finite, check_rows
from meshgp.support.errors import InputError, notify
from meshgp.support.types import Floats

# Powers of ten, feet to millimetres, inches to millimetres, metres to feet and inches to centimetres.
_UNIT_FACTORS = (1e6, 1e4, 1e3, 304.8, 1e2, 25.4, 10.0, 1 / 0.3048, 2.54)


@dataclass(frozen=True)
class PointLocator:
    """A domain's nearest-point search.

    `find_sites(points, limit)` takes (n, 3) points, and may return a distance of inf beyond `limit`.
    `box` (2, 3) bounds the domain, in the units of distances. `resolution` is how far a point of the
    domain can be from the searched geometry. If `geographic`, points are longitudes and latitudes.
    """

    find_sites: Callable[[Floats, float], Sites]
    box: Floats
    resolution: float = 0.0
    geographic: bool = False

    @property
    def diagonal(self) -> float:
        return float(np.linalg.norm(self.box[1] - self.box[0]))

    def locate(self, points: Any, max_distance: float | None) -> Sites:
        queries = self._as_queries(points)
        limit = self._compute_limit(max_distance)
        sites = self.find_sites(queries, limit)
        is_far = np.isinf(sites.distance) | (sites.distance > limit)
        if is_far.any():
            distance = self.find_sites(queries[is_far][:1], np.inf).distance[0]
            origin = "the default limit" if max_distance is None else "the given limit"
            check_rows(
                is_far,
                f"points lie further from the domain than {limit:.4g} ({origin}) in {{rows}}; "
                f"the first is {distance:.4g} away",
                remedy="check that both use the same units and frame, raise {max_distance}, or drop those "
                "rows ({max_distance=inf} accepts every point and gives its distance)",
            )
        if max_distance is None and len(queries) > 2 and not self.geographic:
            self._check_units(queries, sites.distance, limit)
        return sites

    def _as_queries(self, points: Any) -> Floats:
        queries = as_finite(np.atleast_2d(as_points(points, "points", self.geographic)), "points")
        is_planar = self.geographic or not self.box[:, 2].any()
        if queries.ndim != 2 or queries.shape[1] not in ((2, 3) if is_planar else (3,)):
            raise InputError(
                f"must have shape {'(n, 2) or ' if is_planar else ''}(n, 3), but has {queries.shape}",
                argument="points",
                remedy="name the third coordinate z" if find_axis_columns(points) else "for indices use at",
            )
        return embed_in_3d(queries)

    def _compute_limit(self, max_distance: Any) -> float:
        if max_distance is None:
            return max(0.1 * self.diagonal, self.resolution)
        if not isinstance(max_distance, Real) or not float(max_distance) >= 0:
            raise InputError(
                f"must be a number of at least 0, or None, but is {max_distance!r}", argument="max_distance"
            )
        rounding = 1e-14 * float(np.abs(self.box).max())
        return float(max_distance) + rounding

    def _check_units(self, points: Floats, distance: Floats, limit: float) -> None:
        """Detect points in a larger unit, which cluster about the origin, where the domain may also be.

        Times the conversion factor, such points span the domain and lie on it. A true cluster elsewhere
        moves off the domain. It is an error if the points as given clearly miss the domain. Otherwise the
        input is ambiguous, and gets a notice.
        """
        extent = float(np.linalg.norm(np.ptp(points, axis=0)))
        sample = slice(None, None, -(-len(points) // 200))
        for factor in _UNIT_FACTORS:
            coverage = factor * extent / (self.diagonal or np.inf)
            if not 0.25 <= coverage <= 1.25:
                continue
            converted = self.find_sites(factor * points[sample], limit).distance
            if not converted.max() <= limit:
                continue
            problem = (
                f"points seem to be in other units than the domain: they span {extent:.3g} and it spans "
                f"{self.diagonal:.3g}, and times {factor:.4g} they fit it"
            )
            remedy = "convert them; if they are right as they are, give {max_distance}"
            if np.median(distance) > max(0.1 * extent, 3 * np.median(converted) / factor, self.resolution):
                raise InputError(problem, remedy=remedy)
            # A cluster with a third of the domain's width is common, so small factors need a better fit.
            tolerance = self.resolution + 1e-3 * self.diagonal
            if factor < 10:
                fits = 3 * converted.mean() + tolerance < distance.mean()
            else:
                fits = converted.mean() < 2 * factor * distance.mean() + tolerance
            if fits and (coverage >= 0.6 or factor >= 100):
                return notify(problem, remedy=remedy)
