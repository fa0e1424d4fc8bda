"""The gradient of the posterior mean, as arrows."""

from typing import Any

import numpy as np

from meshgp.domains import Graph, Sites
from meshgp.plot.content import (
    ColourLayer,
    check_posterior,
    compute_limits,
    predict_grid,
    predict_scene,
)
from meshgp.plot.fields import draw_grid_layers, draw_layers
from meshgp.plot.figures import DARK_COLOUR, Figure
from meshgp.plot.scenes.scene import build_scene
from meshgp.plot.views import View, select_views
from meshgp.posterior import Posterior
from meshgp.support.errors import InputError
from meshgp.support.types import Floats

_ARROWS_PER_SIDE = 24


def gradient(post: Posterior, *, view: Any = None, bounds: Any = None, covariates: Any = None) -> Figure:
    """Plot the gradient of the mean on a mesh, a point cloud, a graph with lengths or two inputs.

    The options are those of `mean_and_sd`. On two inputs, the gradient holds the covariates constant.
    """
    check_posterior(post)
    if post.domain is None:
        return _draw_on_grid(post, bounds, covariates)
    scene = build_scene(post.domain)
    views = select_views(scene, view)
    figure = draw_layers(views, [_build_mean_layer(predict_scene(post, scene, covariates).mean)], None)
    arrows = [_compute_arrows(post, panel_view, covariates) for panel_view in views]
    reference_norm = _compute_reference_norm(np.vstack([vectors for _, vectors in arrows]))
    for axes, panel_view, (positions, vectors) in zip(figure.axes, views, arrows, strict=False):
        _draw_arrows(axes, positions, vectors / reference_norm, panel_view.extent.max() / _ARROWS_PER_SIDE)
    return figure


def _draw_on_grid(post: Posterior, bounds: Any, covariates: Any) -> Figure:
    if post.model.input_count != 2:
        raise InputError(
            f"gradient arrows need a domain or 2 inputs, but the model has {post.model.input_count}"
        )
    grid, prediction = predict_grid(post, bounds, covariates)
    figure = draw_grid_layers(post, grid, [_build_mean_layer(prediction.mean)], None)
    axes = figure.axes[0]
    positions = np.reshape(np.meshgrid(*(axis[3::6] for axis in grid)), (2, -1)).T
    # With steps of equal length on the page, the arrows are perpendicular to the contours.
    steps = np.ptp(grid, axis=1) / [1, axes.get_box_aspect()] / 20
    vectors = post.gradient(positions).mean * steps
    _draw_arrows(axes, positions, vectors / _compute_reference_norm(vectors), steps)
    return figure


def _build_mean_layer(mean: Floats) -> ColourLayer:
    return ColourLayer("mean and its gradient", mean, compute_limits(mean))


def _compute_arrows(post: Posterior, view: View, covariates: Any) -> tuple[Floats, Floats]:
    """Return visible positions (n, 3) and the gradient at them (n, 3), in view coordinates."""
    domain = view.scene.sites.domain
    if isinstance(domain, Graph):
        sites = _subsample_sites(domain.along_edges(np.arange(len(domain.edges)), 0.5), view)
        start, end = (view.scene.compute_positions(domain.along_edges(sites.cells, f)) for f in (0.49, 0.51))
        tangents = end - start
        tangents /= np.maximum(np.linalg.norm(tangents, axis=1, keepdims=True), 1e-300)
        vectors = post.gradient(sites, covariates=covariates).mean * tangents
    else:
        sites = _subsample_sites(domain.at(np.flatnonzero(view.scene.is_drawn)), view)
        vectors = post.gradient(sites, covariates=covariates).mean
    return view.project_sites(sites), view.rotate_vectors(vectors)


def _subsample_sites(sites: Sites, view: View) -> Sites:
    """Return the most central visible site in each cell of a square grid on the page."""
    positions = view.project_sites(sites)
    visible_indices = np.flatnonzero(view.is_visible(positions))
    offsets = positions[visible_indices, :2] - positions[:, :2].min(axis=0)
    offsets *= _ARROWS_PER_SIDE / view.extent.max()
    order = np.argsort(np.linalg.norm(offsets % 1 - 0.5, axis=1))
    cell_indices = offsets[order].astype(int) @ [_ARROWS_PER_SIDE + 1, 1]
    _, first_indices = np.unique(cell_indices, return_index=True)
    return sites[visible_indices[order[first_indices]]]


def _compute_reference_norm(vectors: Floats) -> float:
    return float(np.quantile(np.linalg.norm(vectors, axis=1), 0.9)) or 1.0


def _draw_arrows(axes: Any, positions: Floats, vectors: Floats, unit_length: Any) -> None:
    """A vector of norm 1 spans `unit_length`, a number or one for each axis. Norms are clipped at 1.5."""
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    arrows = unit_length * vectors[:, :2] / np.maximum(norms / 1.5, 1)
    axes.quiver(
        *positions.T[:2],
        *arrows.T,
        angles="xy",
        scale_units="xy",
        scale=1,
        pivot="middle",
        color="white",
        edgecolor=DARK_COLOUR,
        linewidth=0.35,
        width=0.005,
        headwidth=3.5,
        zorder=4,
    )
