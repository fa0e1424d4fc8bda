"""Orthographic views of a scene. A direction is (azimuth, elevation) in degrees, with z up."""

from typing import Any

import numpy as np

from meshgp.domains import Sites
from meshgp.plot.figures import import_matplotlib, label_axes
from meshgp.plot.scenes.raster import DepthBuffer
from meshgp.plot.scenes.scene import Scene
from meshgp.support.checks import as_finite
from meshgp.support.errors import InputError
from meshgp.support.types import Floats, Mask

type Direction = tuple[float, float]
TOP_DIRECTION = (-90.0, 90.0)
_RESOLUTION = 1000  # pixels along the longer side


class View:
    """A scene in view coordinates: right, up and towards the viewer."""

    def __init__(self, scene: Scene, direction: Direction) -> None:
        self.scene = scene
        self.rotation = compute_rotation(direction)
        self.points = self.project_sites(scene.sites)
        self.extent = np.ptp(self.points[scene.is_drawn, :2], axis=0)
        width, height = self.extent
        self.aspect_ratio = scene.y_scale * height / width if width else 1.0
        self.axis_names = scene.axis_names if direction == TOP_DIRECTION else ()
        self.buffer = None if scene.is_graph else DepthBuffer(self.points, scene.cells, _RESOLUTION)

    def rotate_vectors(self, vectors: Floats) -> Floats:
        return np.einsum("ij,nj->ni", self.rotation, vectors)

    def project_sites(self, sites: Sites) -> Floats:
        return self.rotate_vectors(self.scene.compute_positions(sites))

    def is_visible(self, points: Floats) -> Mask:
        """Return a mask over `points` (n, 3) in view coordinates. A graph hides nothing."""
        if self.buffer is None:
            return np.ones(len(points), bool)
        return self.buffer.is_visible(points, self.scene.depth_tolerance)

    def draw(self, axes: Any, values: Floats, colour_scale: Any, title: str) -> None:
        """Draw `values`, one for each site of the scene."""
        if self.buffer is None:
            self._draw_graph(axes, values, colour_scale)
        else:
            self._draw_surface(axes, self.buffer, values, colour_scale)
        axes.set_aspect(self.scene.y_scale, "datalim" if self.scene.is_graph else "box")
        label_axes(axes, title, *self.axis_names)
        axes.locator_params(nbins=5)
        if not self.axis_names:
            axes.set_axis_off()

    def _draw_surface(self, axes: Any, buffer: DepthBuffer, values: Floats, colour_scale: Any) -> None:
        colours = _map_colours(colour_scale, buffer.interpolate(values))
        if not self.axis_names:
            colours[:, :3] = colours[:, :3] * buffer.brightness[:, None]
        image = np.full((*buffer.is_covered.shape, 4), (255, 255, 255, 0), np.uint8)
        image.view(np.uint32)[buffer.is_covered] = colours.view(np.uint32)
        axes.imshow(image, extent=buffer.extent, origin="lower")

    def _draw_graph(self, axes: Any, values: Floats, colour_scale: Any) -> None:
        scene = self.scene
        node_count = len(scene.vertices)
        cells = scene.cells[np.argsort(self.points[scene.cells, 2].sum(axis=1), kind="stable")]
        segments = self.points[cells, :2]
        width = float(np.clip(60 / node_count**0.5, 0.3, 4))
        style = {"capstyle": "round", "rasterized": len(cells) > 20_000}
        # One polyline, broken by NaN, draws much faster than a line for each segment.
        polyline = np.pad(segments, [(0, 0), (0, 1), (0, 0)], constant_values=np.nan)
        axes.plot(
            *polyline.reshape(-1, 2).T,
            color="#6b7785",
            linewidth=width / 3 if scene.has_node_values_only else width * 1.35,
            solid_capstyle="round",
            zorder=1,
        )
        nodes = np.arange(node_count)
        if not scene.has_node_values_only:
            colours = _map_colours(colour_scale, values[cells].mean(axis=1)) / 255
            collections = import_matplotlib("collections")
            axes.add_collection(collections.LineCollection(segments, colors=colours, lw=width, **style))
            nodes = nodes[~np.isin(nodes, cells)]  # only isolated nodes need a dot
        axes.scatter(
            *self.points[nodes, :2].T,
            color=_map_colours(colour_scale, values[nodes]) / 255,
            s=(3 * width) ** 2,
            linewidths=width / 8,
            edgecolors="#6b7785",
            zorder=2,
            **style,
        )


def _map_colours(colour_scale: Any, values: Floats) -> Any:
    """Return RGBA bytes (n, 4). NaN is grey."""
    norm = colour_scale.norm
    fractions = (values - norm.vmin) / (norm.vmax - norm.vmin)
    return colour_scale.cmap.with_extremes(bad="#c8ccd0")(fractions, bytes=True)


def compute_rotation(direction: Direction) -> Floats:
    """Return the matrix (3, 3) whose rows point right, up and towards the viewer."""
    cos_azimuth, cos_elevation = np.cos(np.radians(direction))
    sin_azimuth, sin_elevation = np.sin(np.radians(direction))
    rows = [
        [-sin_azimuth, cos_azimuth, 0],
        [-sin_elevation * cos_azimuth, -sin_elevation * sin_azimuth, cos_elevation],
        [cos_elevation * cos_azimuth, cos_elevation * sin_azimuth, sin_elevation],
    ]
    return np.round(rows, 15)


def select_direction(scene: Scene) -> Direction:
    """Return the top view of a flat scene, or else an oblique view with nearly the largest silhouette."""
    points = scene.compute_positions(scene.sites)
    extent = np.ptp(points[scene.is_drawn], axis=0)
    if scene.axis_names or (scene.is_graph and extent[2] <= 0.1 * extent.max()):
        return TOP_DIRECTION
    candidates = [(azimuth, elevation) for elevation in (25, 55) for azimuth in (-60, -20, 30, -110)]
    if scene.is_graph:
        return candidates[0]
    buffers = (DepthBuffer(points @ compute_rotation(angles).T, scene.cells, 64) for angles in candidates)
    areas = np.array([buffer.is_covered.sum() * buffer.pixel_size**2 for buffer in buffers])
    return candidates[np.argmax(areas >= 0.9 * areas.max())]


def select_views(scene: Scene, view: Any) -> list[View]:
    """Return a view for each direction in `view`.

    For None, return the default view, and the opposite one if it adds over 25% of the sites.
    """
    if view is not None:
        directions = np.atleast_2d(as_finite(view, "view"))
        if directions.shape[1:] != (2,) or not len(directions):
            raise InputError(
                f"must be (azimuth, elevation) in degrees, or a list of such pairs, but is {view!r}",
                argument="view",
            )
        return [View(scene, tuple(direction)) for direction in directions.tolist()]
    azimuth, elevation = select_direction(scene)
    front = View(scene, (azimuth, elevation))
    is_hidden = scene.is_drawn & ~front.is_visible(front.points)
    min_count = 0.25 * scene.is_drawn.sum()
    if is_hidden.sum() > min_count:
        back = View(scene, (azimuth + 180, -elevation))
        if back.is_visible(back.points[is_hidden]).sum() > min_count:
            return [front, back]
    return [front]
