"""VTP and VTU files."""

from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np

from meshgp.io.meshes import raw
from meshgp.io.meshes.cell_types import CellType
from meshgp.io.meshes.vtk_arrays import VtkDocument
from meshgp.io.source import read_bytes
from meshgp.support.errors import InputError, notify
from meshgp.support.types import FilePath

_POLYDATA_TYPES = {  # in the order of their cell data
    "Verts": CellType.POLY_VERTEX,
    "Lines": CellType.POLY_LINE,
    "Polys": CellType.POLYGON,
    "Strips": CellType.STRIP,
}


def read_xml_vtk(path: FilePath) -> raw.RawMesh:
    document = VtkDocument(read_bytes(path))
    dataset = document.root.get("type")
    elements = document.root.findall("*/Piece")
    if dataset not in ("PolyData", "UnstructuredGrid") or not elements:
        raise InputError(f"expected a piece of PolyData or UnstructuredGrid in this {dataset} file")
    pieces = [_read_piece(document, element) for element in elements]
    pieces = [piece for piece in pieces if len(piece.vertices)] or pieces[:1]
    if len(pieces) == 1:
        return pieces[0]
    notify(f"{path} holds {len(pieces)} pieces; their vertices are numbered consecutively")
    starts = raw.compute_offsets([len(piece.vertices) for piece in pieces])
    return raw.RawMesh(
        np.concatenate([piece.vertices for piece in pieces]),
        raw.Cells.concatenate(
            replace(piece.cells, connectivity=piece.cells.connectivity.astype(np.int64) + start)
            for piece, start in zip(pieces, starts, strict=False)
        ),
        raw.concatenate_arrays([piece.point_data for piece in pieces]),
        raw.concatenate_arrays([piece.cell_data for piece in pieces]),
    )


def _read_piece(document: VtkDocument, piece: Element) -> raw.RawMesh:
    point_count = int(piece.attrib["NumberOfPoints"])
    points = next(iter(_read_arrays(document, piece, "Points", point_count).values()), np.empty((0, 3)))
    if len(points) != point_count:
        raise InputError(f"the header declares {point_count:,} points, but the file holds {len(points):,}")
    tags = [tag for tag in (*_POLYDATA_TYPES, "Cells") if int(piece.get(f"NumberOf{tag}", 0))]
    cells = raw.Cells.concatenate(_read_cells(document, piece, tag) for tag in tags)
    point_data = _read_arrays(document, piece, "PointData", point_count)
    return raw.RawMesh(points, cells, point_data, _read_arrays(document, piece, "CellData", len(cells)))


def _read_cells(document: VtkDocument, piece: Element, tag: str) -> raw.Cells:
    cell_count = int(piece.attrib[f"NumberOf{tag}"])
    arrays = _read_arrays(document, piece, tag, cell_count)
    offsets = np.insert(arrays["offsets"], 0, 0)
    if len(offsets) != cell_count + 1:
        raise InputError(f"the header declares {cell_count:,} cells, but the file holds {len(offsets) - 1:,}")
    if tag in _POLYDATA_TYPES:
        return raw.Cells.from_offsets(_POLYDATA_TYPES[tag], arrays["connectivity"], offsets)
    return raw.Cells(arrays["connectivity"], offsets, arrays["types"].astype(np.uint8))


def _read_arrays(document: VtkDocument, piece: Element, tag: str, row_count: int) -> raw.Arrays:
    elements = (element for element in piece.iterfind(f"{tag}/*") if element.tag in ("DataArray", "Array"))
    return raw.collect_arrays(
        (element.get("Name", f"array{index}"), document.read_array(element, row_count))
        for index, element in enumerate(elements)
    )
