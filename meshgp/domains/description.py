"""A summary of a domain's size and defects."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Description:
    """`cells` counts edges on a graph. `holes` counts the connected components of a mesh's boundary.

    `extent` is the bounding box's size, and `defects` counts each kind of defect that is present.
    """

    kind: str
    dimension: int
    vertices: int
    cells: int
    measure: float
    extent: tuple[float, ...] | None
    pieces: int
    holes: int | None
    defects: dict[str, int]

    def __str__(self) -> str:
        rows = {
            "kind": self.kind,
            "vertices": f"{self.vertices:,}",
            "cells" if self.dimension > 1 else "edges": self.cells and f"{self.cells:,}",
            ("", "length", "area", "volume")[self.dimension]: self.dimension and f"{self.measure:.6g}",
            "extent": self.extent and " x ".join(f"{side:.4g}" for side in self.extent),
            "pieces": f"{self.pieces:,}",
            "boundaries" if self.dimension == 3 else "holes": self.holes is not None and f"{self.holes:,}",
            "defects": ", ".join(f"{name}: {count:,}" for name, count in self.defects.items()) or "none",
        }
        return "\n".join(f"{name:<12}{text}" for name, text in rows.items() if text)
