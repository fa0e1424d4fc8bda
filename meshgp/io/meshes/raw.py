"""A mesh as a file holds it, with cells of any type."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meshgp.support.errors import InputError
from meshgp.support.types import Indices

type Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Cells:
    """Cell i has type `types[i]` and the vertices `connectivity[offsets[i]:offsets[i + 1]]`."""

    connectivity: Indices
    offsets: Indices
    types: Indices

    def __post_init__(self) -> None:
        offsets = self.offsets
        if any(array.dtype.kind not in "iu" or array.ndim != 1 for array in (self.connectivity, offsets)):
            raise InputError("the cells' vertex indices are not integers")
        is_spanning = len(offsets) == len(self) + 1 and offsets[0] == 0
        if not is_spanning or offsets[-1] != len(self.connectivity) or (offsets[1:] < offsets[:-1]).any():
            raise InputError("the cells' offsets do not match their connectivity; the file is damaged")

    def __len__(self) -> int:
        return len(self.types)

    @classmethod
    def from_offsets(cls, cell_type: int, connectivity: Indices, offsets: Indices) -> "Cells":
        return cls(connectivity, offsets, np.full(len(offsets) - 1, cell_type, np.min_scalar_type(cell_type)))

    @classmethod
    def from_rows(cls, cell_type: int, rows: NDArray[Any]) -> "Cells":
        return cls.from_offsets(cell_type, rows.ravel(), np.arange(0, rows.size + 1, rows.shape[1]))

    @classmethod
    def concatenate(cls, blocks: Iterable["Cells"] = ()) -> "Cells":
        blocks = list(filter(len, blocks)) or [cls.from_rows(0, np.empty((0, 1), int))]
        if len(blocks) == 1:
            return blocks[0]
        return cls(
            np.concatenate([block.connectivity for block in blocks], dtype=np.int64),
            compute_offsets(np.concatenate([np.diff(block.offsets) for block in blocks], dtype=np.int64)),
            np.concatenate([block.types for block in blocks]),
        )


@dataclass(frozen=True)
class RawMesh:
    """A point cloud has no cells, and a file of arrays alone has vertices of shape (n, 0)."""

    vertices: NDArray[Any]
    cells: Cells = field(default_factory=Cells.concatenate)
    point_data: Arrays = field(default_factory=dict)
    cell_data: Arrays = field(default_factory=dict)

    def __post_init__(self) -> None:
        for arrays, row_count, noun in [
            (self.point_data, len(self.vertices), "vertices"),
            (self.cell_data, len(self.cells), "cells"),
        ]:
            for name, array in arrays.items():
                if len(array) != row_count:
                    raise InputError(f"the array {name!r} has {len(array):,} rows for {row_count:,} {noun}")

    @classmethod
    def from_point_data(cls, arrays: Arrays) -> "RawMesh":
        return cls(np.empty((max(map(len, arrays.values()), default=0), 0)), point_data=arrays)


def compute_offsets(sizes: Sequence[int] | NDArray[Any]) -> Indices:
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def concatenate_ranges(starts: Indices, sizes: Indices, step: int = 1) -> Indices:
    """Return starts[i] + step * (0, ..., sizes[i] - 1) for each i, end to end."""
    offsets = compute_offsets(sizes)
    return np.repeat(starts - step * offsets[:-1], sizes) + np.arange(0, step * offsets[-1], step)


def concatenate_arrays(blocks: Sequence[Arrays]) -> Arrays:
    """Return the arrays that every block has, end to end."""
    names = [name for name in blocks[0] if all(name in block for block in blocks)]
    return {name: np.concatenate([block[name] for block in blocks]) for name in names}


def collect_arrays(named_arrays: Iterable[tuple[str, NDArray[Any]]]) -> Arrays:
    """Return every array by name. Repeats of 'u', such as its time steps, become 'u_2', 'u_3' and so on."""
    arrays: Arrays = {}
    for name, array in named_arrays:
        candidates = (f"{name}_{number}" if number > 1 else name for number in range(1, len(arrays) + 2))
        arrays[next(candidate for candidate in candidates if candidate not in arrays)] = array
    return arrays
