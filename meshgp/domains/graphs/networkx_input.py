"""Conversion of a networkx graph to the arguments of `Graph.from_edges`."""

from contextlib import suppress
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from meshgp.domains.graphs.crs import is_geographic_crs
from meshgp.support.errors import InputError

type Attributes = list[dict[str, Any]]


def unpack_network(
    network: Any, weight: str | None, length: str | None, options: dict[str, Any]
) -> dict[str, Any]:
    """Return the arguments, with edges in the order of `network.edges`. `options` override them."""
    if not hasattr(network, "adj"):
        raise InputError(f"expected a networkx graph, but got a {type(network).__name__}")
    nodes = [attributes for _, attributes in network.nodes(data=True)]
    # One flat list, since a list of tuples would trigger the garbage collector repeatedly.
    flat = list(chain.from_iterable(network.edges(data=True)))
    edges = flat[2::3]
    inputs: dict[str, Any] = {
        "sources": flat[0::3],
        "targets": flat[1::3],
        "labels": list(network),
        "point_data": _collect_numeric_attributes(nodes),
        "cell_data": _collect_numeric_attributes(edges),
    }
    for role, name in ("weight", weight), ("length", length):
        try:
            inputs[f"{role}s"] = None if name is None else [attributes[name] for attributes in edges]
        except KeyError:
            row = next(row for row, attributes in enumerate(edges) if name not in attributes)
            raise InputError(
                f"is {name!r}, but the edge {tuple(flat[3 * row : 3 * row + 2])} has no such attribute; "
                f"it has {list(edges[row])}",
                argument=role,
            ) from None
    if "coordinates" not in options and (found := _find_coordinates(nodes)):
        inputs["coordinates"], is_named_as_degrees = found
        if options.get("geographic") is None:
            options = options | {
                "geographic": is_named_as_degrees or is_geographic_crs(network.graph.get("crs"))
            }
        if length is not None and any("geometry" in attributes for attributes in edges):
            inputs["geometry"] = [attributes.get("geometry") for attributes in edges]
    return inputs | options


def _find_coordinates(nodes: Attributes) -> tuple[Any, bool] | None:
    """Return the first attributes that give every node 2 or 3 numbers, and whether they name degrees."""
    for names in ("pos",), ("x", "y", "z"), ("x", "y"), ("lon", "lat"), ("longitude", "latitude"):
        with suppress(KeyError, TypeError, ValueError):
            points = np.array([[node[name] for name in names] for node in nodes], float).reshape(
                len(nodes), -1
            )
            if points.shape[1] in (2, 3) and np.isfinite(points).all():
                return points, names[0].startswith("lon")
    return None


def _collect_numeric_attributes(items: Attributes) -> dict[str, Any]:
    """Return the attributes that are numbers wherever they are present, with NaN elsewhere."""
    names = [name for name in dict.fromkeys(chain.from_iterable(items)) if isinstance(name, str)]
    columns = {name: [attributes.get(name, np.nan) for attributes in items] for name in names}
    return {
        name: np.array(column, dtype=float)
        for name, column in columns.items()
        if all(issubclass(value_type, Real) for value_type in set(map(type, column)))
    }
