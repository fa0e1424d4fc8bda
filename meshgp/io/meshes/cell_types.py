"""Cell types, and the positions of their nodes in a reference element.

Types have VTK's codes. Higher-order Gmsh elements order their nodes differently, so they have Gmsh's codes
plus `GMSH_OFFSET`. In the tables a digit is a corner, and a word is the edge, face or solid that they span.
Reference elements have unit edges, so every face that two of them can share is a regular polygon.
"""

from enum import IntEnum
from functools import cache

import numpy as np

from meshgp.support.errors import InputError
from meshgp.support.types import Floats

CellType = IntEnum(
    "CellType",
    "VERTEX POLY_VERTEX LINE POLY_LINE TRIANGLE STRIP POLYGON PIXEL QUAD "
    "TETRA VOXEL HEXAHEDRON WEDGE PYRAMID PENTAGONAL_PRISM HEXAGONAL_PRISM",
)
GMSH_OFFSET = 1000
VTK8_LAGRANGE_HEXAHEDRON = 172  # type 72 as VTK 8 wrote it, with the last two edges swapped

# Type: its linear type, and the entities whose centroids are its other nodes.
_FIXED_TYPES = {
    21: (CellType.LINE, "01"),
    22: (CellType.TRIANGLE, "01 12 20"),
    23: (CellType.QUAD, "01 12 23 30"),
    24: (CellType.TETRA, "01 12 20 03 13 23"),
    25: (CellType.HEXAHEDRON, "01 12 23 30 45 56 67 74 04 15 26 37"),
    26: (CellType.WEDGE, "01 12 20 34 45 53 03 14 25"),
    27: (CellType.PYRAMID, "01 12 23 30 04 14 24 34"),
    28: (CellType.QUAD, "01 12 23 30 02"),
    29: (CellType.HEXAHEDRON, "01 12 23 30 45 56 67 74 04 15 26 37 07 16 05 27 02 46 06"),
    30: (CellType.QUAD, "01 23"),
    31: (CellType.WEDGE, "01 12 20 34 45 53"),
    32: (CellType.WEDGE, "01 12 20 34 45 53 03 14 25 04 15 23"),
    33: (CellType.HEXAHEDRON, "01 12 23 30 45 56 67 74 04 15 26 37 07 16 05 27"),
    34: (CellType.TRIANGLE, "01 12 20 012"),
    35: (CellType.LINE, "001 011"),
    37: (CellType.PYRAMID, "01 12 23 30 04 14 24 34 02 014 124 234 304 01234"),
    # Only a linear Bezier cell passes through all of its control points.
    75: (CellType.LINE, ""),
    76: (CellType.TRIANGLE, ""),
    77: (CellType.QUAD, ""),
    78: (CellType.TETRA, ""),
    79: (CellType.HEXAHEDRON, ""),
    80: (CellType.WEDGE, ""),
}
# VTK's Lagrange cells whose entities hold grids of nodes. A word is an origin, then the end of each axis.
_GRID_TYPES = {
    68: (CellType.LINE, "01"),
    70: (CellType.QUAD, "01 12 32 03 013"),
    72: (CellType.HEXAHEDRON, "01 12 32 03 45 56 76 47 04 15 26 37 034 125 014 327 013 457 0134"),
    VTK8_LAGRANGE_HEXAHEDRON: (
        CellType.HEXAHEDRON,
        "01 12 32 03 45 56 76 47 04 15 37 26 034 125 014 327 013 457 0134",
    ),
    73: (CellType.WEDGE, "01 12 20 34 45 53 03 14 25 013 124 205"),  # complete up to order 2
}
# The entities of cells whose interior nodes form a smaller cell of the same shape.
_NESTED_ENTITIES = {
    "vtk": {
        CellType.TRIANGLE: "01 12 20 012",
        CellType.TETRA: "01 12 20 03 13 23 013 231 032 021 0123",
    },
    "gmsh": {
        CellType.LINE: "01",
        CellType.TRIANGLE: "01 12 20 012",
        CellType.QUAD: "01 12 23 30 0123",
        CellType.TETRA: "01 12 20 30 32 31 021 013 032 312 0123",
        CellType.HEXAHEDRON: "01 03 04 12 15 23 26 37 45 47 56 67 0321 0154 0473 1265 2376 4567 01234567",
        CellType.WEDGE: "01 02 03 12 14 25 34 35 45 0143 0352 1254",  # complete up to order 2
        CellType.PYRAMID: "01 03 04 12 14 23 24 34 0321",  # complete up to order 2
    },
}
# Gmsh's codes by order from 2: of complete elements, and of those with nodes on their edges only.
_GMSH_CODES = {
    CellType.LINE: ([8, 26, 27, 28, *range(62, 67)], []),
    CellType.TRIANGLE: ([9, 21, 23, 25, *range(42, 47)], [9, 20, 22, 24, *range(52, 57)]),
    CellType.QUAD: ([10, 36, 37, 38, *range(47, 52)], [16, 39, 40, 41, *range(57, 62)]),
    CellType.TETRA: ([11, 29, 30, 31, *range(71, 76)], [11, 137, 32, 33, *range(79, 84)]),
    CellType.HEXAHEDRON: ([12, *range(92, 99)], [17, *range(99, 106)]),
    CellType.WEDGE: ([13], [18, *range(111, 118)]),
    CellType.PYRAMID: ([14], [19, *range(125, 132)]),
}


def build_type_error(description: str) -> InputError:
    return InputError(
        f"cells of type {description} are not supported", remedy="export triangles or tetrahedra"
    )


@cache
def find_reference_nodes(cell_type: int, node_count: int) -> Floats:
    """Return the positions (node_count, dimension) of a cell's nodes, in the order that files list them."""
    if cell_type > GMSH_OFFSET:
        return generate_gmsh_nodes(cell_type - GMSH_OFFSET)
    for order in range(1, 3 if cell_type == 73 else 11):
        nodes = _generate_vtk_nodes(cell_type, order)
        if len(nodes) == node_count:
            return nodes
    raise build_type_error(f"{cell_type} (in VTK's numbering) with {node_count} nodes")


def generate_gmsh_nodes(code: int) -> Floats:
    for shape, (complete_codes, serendipity_codes) in _GMSH_CODES.items():
        for codes in complete_codes, serendipity_codes:
            if code in codes:
                order = codes.index(code) + 2
                return _generate_nested_nodes("gmsh", shape, _CORNERS[shape], order, codes is complete_codes)
    raise build_type_error(f"{code} (in Gmsh's numbering)")


def _generate_vtk_nodes(cell_type: int, order: int) -> Floats:
    """Return no nodes for an unknown type. Only Lagrange types depend on `order`."""
    if shape := {69: CellType.TRIANGLE, 71: CellType.TETRA}.get(cell_type):
        return _generate_nested_nodes("vtk", shape, _CORNERS[shape], order)
    linear_type, words = (_FIXED_TYPES | _GRID_TYPES).get(cell_type, (cell_type, ""))
    corners = _CORNERS.get(linear_type, np.empty((0, 0)))
    entities = _select_entities(corners, words)
    if cell_type in _GRID_TYPES:
        return np.vstack([corners, *(_fill_grid(entity, order) for entity in entities)])
    return np.vstack([corners, *(entity.mean(axis=0) for entity in entities)])


def _generate_nested_nodes(
    convention: str, shape: CellType, corners: Floats, order: int, is_complete: bool = True
) -> Floats:
    """Return the corners, the interior nodes of each edge, and then those of each face and the solid."""
    if order <= 0:
        return corners[: int(order == 0)]
    nodes = [corners]
    for entity in _select_entities(corners, _NESTED_ENTITIES[convention][shape]):
        if len(entity) == 2:
            nodes.append(_fill_grid(entity, order))
        elif is_complete:
            face_shape = CellType.TRIANGLE if len(entity) == 3 else CellType.QUAD
            inner_shape = shape if len(entity) == len(corners) else face_shape
            inner_order = order - {CellType.TRIANGLE: 3, CellType.TETRA: 4}.get(inner_shape, 2)
            centroid = entity.mean(axis=0)
            inner_corners = centroid + (entity - centroid) * inner_order / order
            nodes.append(_generate_nested_nodes(convention, inner_shape, inner_corners, inner_order))
    return np.vstack(nodes)


def _fill_grid(entity: Floats, order: int) -> Floats:
    """Return the interior grid nodes between entity[0] and the axis ends entity[1:], first axis fastest."""
    axes = entity[1:] - entity[0]
    steps = np.argwhere(np.ones([order - 1] * len(axes)))[:, ::-1] + 1
    return entity[0] + steps @ axes / order


def _select_entities(corners: Floats, words: str) -> list[Floats]:
    return [corners[list(map(int, word))] for word in words.split()]


def _build_polygon(side_count: int) -> Floats:
    angles = 2 * np.pi * np.arange(side_count) / side_count
    return np.column_stack([np.cos(angles), np.sin(angles)]) / (2 * np.sin(np.pi / side_count))


def _build_prism(side_count: int) -> Floats:
    return np.vstack([np.insert(_build_polygon(side_count), 2, height, axis=1) for height in (0, 1)])


def _build_pyramid(side_count: int) -> Floats:
    base = _build_prism(side_count)[:side_count]
    return np.vstack([base, [0, 0, np.sqrt(1 - base[0] @ base[0])]])


_CORNERS: dict[int, Floats] = {
    CellType.LINE: np.array([[0.0], [1.0]]),
    CellType.TRIANGLE: _build_polygon(3),
    CellType.PIXEL: _build_polygon(4)[[0, 1, 3, 2]],
    CellType.QUAD: _build_polygon(4),
    CellType.TETRA: _build_pyramid(3),
    CellType.VOXEL: _build_prism(4)[[0, 1, 3, 2, 4, 5, 7, 6]],
    CellType.HEXAHEDRON: _build_prism(4),
    CellType.WEDGE: _build_prism(3),
    CellType.PYRAMID: _build_pyramid(4),
    CellType.PENTAGONAL_PRISM: _build_prism(5),
    CellType.HEXAGONAL_PRISM: _build_prism(6),
}
