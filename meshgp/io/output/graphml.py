"""Writing a graph and its arrays as GraphML, with the edges in their own order and orientation."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meshgp.io.meshes.raw import Arrays
from meshgp.io.output.columns import is_text, quote_xml_attribute
from meshgp.support.errors import InputError
from meshgp.support.types import Indices


def write_graphml(
    path: Path,
    labels: NDArray[Any],
    edges: Indices,
    node_data: Arrays,
    edge_data: Arrays,
    polylines: Any,
) -> None:
    """The file is directed if there are opposite arcs, since undirected they would be parallel edges."""
    ids = [quote_xml_attribute(str(label)) for label in labels]
    if repeated := [text for text, count in Counter(ids).items() if count > 1]:
        raise InputError(f"several labels have the text {repeated[0]}", remedy="rename those nodes")
    if polylines is not None:
        edge_data = {"geometry": _format_wkt(polylines)} | edge_data
    arcs = [(source, target) for source, target in edges.tolist() if source != target]
    is_directed = not set(arcs).isdisjoint(arc[::-1] for arc in arcs)
    endpoints = [f"source={ids[source]} target={ids[target]}" for source, target in edges.tolist()]
    with open(path, "w", encoding="utf-8") as file:
        file.writelines(
            [
                '<?xml version="1.0" encoding="UTF-8"?>\n',
                '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n',
                *_format_keys("node", node_data),
                *_format_keys("edge", edge_data),
                f'<graph edgedefault="{"directed" if is_directed else "undirected"}">\n',
                *_format_elements("node", [f"id={text}" for text in ids], node_data),
                *_format_elements("edge", endpoints, edge_data),
                "</graph>\n</graphml>\n",
            ]
        )


def _format_wkt(polylines: Any) -> NDArray[Any]:
    """Return a LINESTRING for each edge. The type is object, since fixed-width text would pad them all."""
    points = [" ".join(map(repr, point)) for point in polylines.points.tolist()]
    bounds = zip(polylines.offsets[:-1], polylines.offsets[1:], strict=True)
    return np.array([f"LINESTRING ({', '.join(points[start:stop])})" for start, stop in bounds], object)


def _format_keys(tag: str, columns: Arrays) -> Iterator[str]:
    for index, (name, column) in enumerate(columns.items()):
        kind = {"f": "double", "i": "long", "u": "long"}.get(column.dtype.kind, "string")
        quoted_name = quote_xml_attribute(name)
        yield f'<key id="{tag}{index}" for="{tag}" attr.name={quoted_name} attr.type="{kind}"/>\n'


def _format_elements(tag: str, attributes: list[str], columns: Arrays) -> Iterator[str]:
    spellings = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}  # Both Java and Python read these.
    texts = [
        [quote_xml_attribute(text)[1:-1] for text in column.tolist()]
        if is_text(column)
        else [spellings.get(text, text) for text in map(str, column.tolist())]
        for column in columns.values()
    ]
    for row, attribute in enumerate(attributes):
        data = "".join(f'<data key="{tag}{index}">{column[row]}</data>' for index, column in enumerate(texts))
        yield f"<{tag} {attribute}>{data}</{tag}>\n"
