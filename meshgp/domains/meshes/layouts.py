"""Detection of cell arrays in another program's layout, which would otherwise form a wrong mesh."""

import numpy as np

from meshgp.domains.simplices import compute_norms
from meshgp.support.errors import InputError
from meshgp.support.types import Floats, Indices


def reject_transposed(cells: Indices) -> None:
    """A polygon may be padded with its last corner, but does not often return to earlier ones."""
    if len(cells) in (3, 4) and cells.shape[1] > 8:
        return_count = sum(np.count_nonzero(row != np.roll(row, 1)) - len(np.unique(row)) for row in cells)
        if return_count > 0.1 * cells.size:
            raise InputError(
                f"has shape {cells.shape}, but needs a row for each cell",
                argument="cells",
                remedy="pass cells.T",
            )


def reject_count_or_tag_column(cells: Indices) -> None:
    """A column of corners has a distinct value for every 7 cells or so. One for every 30 is too few."""
    for column, others, position, meaning, remedy in (
        (cells[:, 0], cells[:, 1:], "first", "the number of corners, as VTK writes it", "pass cells[:, 1:]"),
        (cells[:, -1], cells[:, :-1], "last", "a region's tag", "pass cells[:, :-1]"),
    ):
        values = np.flatnonzero(np.bincount(column))
        is_repetitive = len(cells) > 1 and len(values) <= max(len(cells) // 30, 1)
        if is_repetitive and np.isin(values, others).any() and not _is_fan(cells):
            raise InputError(
                f"the {position} column of cells hardly varies, so it seems to be {meaning}", remedy=remedy
            )


def _is_fan(cells: Indices) -> bool:
    """The apex of a fan fills a column too, but occurs exactly once in every cell."""
    apex = np.bincount(cells[:10_000].ravel()).argmax()
    return bool(((cells == apex).sum(axis=1) == 1).all())


def reject_non_polygons(points: Floats, polygons: Indices, triangles: Indices, parents: Indices) -> None:
    """A polygon has the turning number 1, and its `triangles` (by `parents`) have similar normals."""
    step = 1 + len(polygons) // 10_000
    corners = points[polygons[::step]]
    is_sampled = parents % step == 0
    spans = points[triangles[is_sampled, 1:]] - points[triangles[is_sampled, :1]]
    areas = np.cross(spans[:, 0], spans[:, 1])
    totals = np.zeros((len(corners), 4))
    np.add.at(totals, parents[is_sampled] // step, np.column_stack([areas, compute_norms(areas)]))
    normals = totals[:, :3]
    is_folded = compute_norms(normals) < 0.7 * totals[:, 3]
    sides = np.roll(corners, -1, axis=1) - corners
    next_sides = np.roll(sides, -1, axis=1)
    sines = np.vecdot(np.cross(sides, next_sides), normals[:, None])
    angles = np.arctan2(sines, np.vecdot(sides, next_sides) * compute_norms(normals)[:, None])
    if np.mean(is_folded | (angles.sum(axis=1) > 3 * np.pi)) > 0.5:
        raise InputError(
            f"the {polygons.shape[1]} columns of cells are read as a polygon's corners, but outline none",
            remedy="split hexahedra and prisms into tetrahedra, and give only the corners of curved cells",
        )
