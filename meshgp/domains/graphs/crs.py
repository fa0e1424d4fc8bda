"""Coordinate reference systems, and longitude and latitude."""

import re
from typing import Any

import numpy as np

from meshgp.support.checks import check_rows
from meshgp.support.errors import InputError
from meshgp.support.types import Floats

_EARTH_RADIUS = 6_371_009.0  # metres


def is_geographic_crs(crs: Any) -> bool:
    """Return whether coordinates in `crs` are longitude and latitude. None and "" are planar.

    `crs` is anything that pyproj accepts: an EPSG code, "EPSG:4269", PROJ or WKT text, or a CRS object.
    """
    if crs is None or crs == "":
        return False
    import pyproj

    # pyproj deprecates "+init=epsg:4326", and cannot parse the "{'init': 'epsg:4326'}" of old OSMnx files.
    if match := re.search(r"init\W+(epsg:\d+)", str(crs), re.IGNORECASE):
        crs = match[1]
    try:
        system = pyproj.CRS.from_user_input(crs)
    except pyproj.exceptions.CRSError:
        raise InputError(
            f"the crs {crs!r} is not a known coordinate reference system",
            remedy="give an EPSG code, PROJ text or WKT",
        ) from None
    axis = system.axis_info[0]
    if system.is_geographic and not np.isclose(axis.unit_conversion_factor, np.radians(1)):
        raise InputError(
            f"the crs {crs!r} has the angular unit {axis.unit_name}",
            remedy="transform the coordinates to degrees or project them",
        )
    return system.is_geographic


def convert_to_geocentric(degrees: Floats, name: str) -> Floats:
    """Return (n, 3) in metres from the Earth's centre, for rows of longitude and latitude."""
    check_rows(
        np.abs(degrees[:, :2]) > [360, 90],
        "must be longitude, then latitude, in degrees, but is out of range in {rows}",
        argument=name,
    )
    longitude, latitude = np.radians(degrees[:, :2]).T
    x = np.cos(latitude) * np.cos(longitude)
    y = np.cos(latitude) * np.sin(longitude)
    return _EARTH_RADIUS * np.column_stack([x, y, np.sin(latitude)])


def interpolate_degrees(corners: Floats, weights: Floats) -> Floats:
    """Return the means (n, D) of `corners` (n, k, D), with longitudes unwrapped about the heaviest corner."""
    reference = corners[np.arange(len(corners)), weights.argmax(axis=1), :1]
    unwrapped = corners.copy()
    unwrapped[..., 0] -= 360 * np.round((corners[..., 0] - reference) / 360)
    return np.einsum("nk,nkd->nd", weights, unwrapped)
