"""Creating, decorating and saving figures, without pyplot and its global state."""

from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

from meshgp.plot.content import ColourLayer, ObservationMarkers
from meshgp.support.atomic import check_writable, replace_atomically
from meshgp.support.errors import InputError, import_extra
from meshgp.support.types import FilePath

type Figure = Any  # a matplotlib.figure.Figure; matplotlib is optional
DARK_COLOUR = "#1f2933"
ACCENT_COLOUR = "#2a6f97"


def import_matplotlib(module: str) -> Any:
    return import_extra(f"matplotlib.{module}", "plot", "drawing a figure")


def create_figure(row_count: int, column_count: int, aspect_ratio: float) -> tuple[Figure, Any]:
    """Return a figure and its axes (row_count, column_count). `aspect_ratio` is a panel's height / width."""
    panel_height = 4.2 * min(max(aspect_ratio, 0.3), 1.15)
    size_inches = (5.2 * column_count, panel_height * row_count + 0.9)
    figure = import_matplotlib("figure").Figure(size_inches, dpi=150, layout="compressed")
    # Notebooks display a figure that pyplot does not manage only if it has this method.
    figure._repr_png_ = partial(_render_png, figure)
    return figure, figure.subplots(row_count, column_count, squeeze=False)


def _render_png(figure: Figure) -> bytes:
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    return buffer.getvalue()


def label_axes(axes: Any, title: str = "", x_label: str = "", y_label: str = "") -> None:
    """Set the labels as literal text: a dollar sign starts no formula."""
    axes.set_title(title, loc="left", parse_math=False)
    axes.set_xlabel(x_label, parse_math=False)
    axes.set_ylabel(y_label, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)


def add_colour_bar(axes_column: list[Any], layer: ColourLayer) -> Any:
    """Add a colour bar beside a column of axes, and return its ScalarMappable."""
    norm = import_matplotlib("colors").Normalize(*layer.limits)
    colour_scale = import_matplotlib("cm").ScalarMappable(norm, layer.colour_map)
    colour_bar = axes_column[0].figure.colorbar(
        colour_scale,
        ax=axes_column,
        extend="max" if layer.is_clipped else "neither",
        shrink=0.8 / len(axes_column) ** 0.7,
        aspect=24,
        pad=0.03,
    )
    colour_bar.outline.set_visible(False)
    return colour_scale


def draw_markers(axes: Any, positions: Any, colours: Any, total_count: int) -> None:
    """Draw circles in `colours`, or dark dots for None. `total_count`, with hidden ones, sets their size."""
    area = min(22, 3500 / max(total_count, 1) + 3)
    scatter = partial(axes.scatter, *positions.T[:2], zorder=3)
    if colours is None:
        scatter(s=area / 4, color=DARK_COLOUR, linewidths=0)
    else:
        scatter(s=area * 1.6, color=DARK_COLOUR, linewidths=0, snap=False)
        scatter(s=area, color=colours, edgecolors="white", linewidths=area**0.5 / 7, snap=False)


def add_sampling_caption(figure: Figure, markers: ObservationMarkers | None) -> None:
    if markers and markers.total_count > len(markers.points):
        figure.supxlabel(
            f"{len(markers.points):,} of {markers.total_count:,} observations are drawn", fontsize="small"
        )


def check_picture(path: FilePath) -> None:
    """Raise the error that `save` would raise for `path`, before a long computation."""
    import_matplotlib("figure")
    if Path(path).suffix.lower() not in (".png", ".pdf", ".svg", ".jpg", ".jpeg"):
        raise InputError(
            f"cannot write the picture {path}",
            remedy="end its name with .png, .pdf, .svg, .jpg or .jpeg",
        )
    check_writable(path)


def save(figure: Figure, path: FilePath) -> None:
    """Write a figure atomically, in the format of the path's suffix."""
    check_picture(path)
    # Level 3 takes half the time of the default, for a file 20% larger.
    options = {"pil_kwargs": {"compress_level": 3}} if Path(path).suffix.lower() == ".png" else {}
    with replace_atomically(path) as temporary_path:
        figure.savefig(temporary_path, bbox_inches="tight", **options)
