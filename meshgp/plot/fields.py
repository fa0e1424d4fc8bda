"""Figures of scalar fields, on a domain or on one or two inputs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from meshgp.domains import Domain, Sites
from meshgp.plot.content import (
    ColourLayer,
    ObservationMarkers,
    build_layers,
    can_draw_field,
    check_posterior,
    compute_aspect_ratio,
    compute_limits,
    get_axis_names,
    predict_grid,
    predict_scene,
    sample_markers,
    sample_rows,
)
from meshgp.plot.diagnostics import leave_one_out
from meshgp.plot.figures import (
    ACCENT_COLOUR,
    DARK_COLOUR,
    Figure,
    add_colour_bar,
    add_sampling_caption,
    create_figure,
    draw_markers,
    label_axes,
)
from meshgp.plot.scenes.scene import Scene, build_scene
from meshgp.plot.views import View, select_views
from meshgp.posterior import Posterior, Prediction
from meshgp.support.checks import as_floats
from meshgp.support.errors import InputError
from meshgp.support.types import Floats


def overview(post: Posterior, *, covariates: Any = None, **options: Any) -> Figure:
    """Plot `mean_and_sd` with `options`; with over 2 inputs or missing covariates, `leave_one_out`."""
    check_posterior(post)
    if can_draw_field(post, covariates):
        return mean_and_sd(post, covariates=covariates, **options)
    return leave_one_out(post)


def mean_and_sd(
    post: Posterior, *, name: str = "", view: Any = None, bounds: Any = None, covariates: Any = None
) -> Figure:
    """Plot the posterior mean and sd with the observations, on a domain or on one or two inputs.

    name: the name of the quantity, for the titles.
    view: (azimuth, elevation) in degrees, or a list of such pairs.
    bounds: on coordinates, (low, high) for each input.
    covariates: a row for each vertex, or on coordinates a function of the points.
    """
    check_posterior(post)
    markers = sample_markers(post)
    if post.domain is not None:
        scene = build_scene(post.domain)
        layers = build_layers(predict_scene(post, scene, covariates), markers, name, scene.is_drawn)
        return draw_layers(select_views(scene, view), layers, markers)
    grid, prediction = predict_grid(post, bounds, covariates)
    if len(grid) == 1:
        return _draw_curve(prediction, markers, get_axis_names(post)[0], name or "y")
    return draw_grid_layers(post, grid, build_layers(prediction, markers, name), markers)


def values(
    domain: Domain, arrays: Mapping[str, Any], sites: Sites | None = None, *, view: Any = None
) -> Figure:
    """Plot a panel for each named array of shape (domain.size,), with dots at `sites`. NaN is grey."""
    scene = build_scene(domain)
    if not isinstance(arrays, Mapping) or not arrays:
        raise InputError('must be a non-empty dict, such as {"thickness": values}', argument="arrays")
    layers = [_build_array_layer(scene, str(name), array) for name, array in arrays.items()]
    markers = None
    if sites is not None:
        domain.check_own_sites(sites)
        markers = ObservationMarkers(sites[sample_rows(len(sites))], np.zeros(0), np.zeros(0), len(sites))
    return draw_layers(select_views(scene, view), layers, markers)


def _build_array_layer(scene: Scene, name: str, array: Any) -> ColourLayer:
    array = as_floats(array, f"arrays[{name!r}]")
    if array.shape != (len(scene.vertices),):
        raise InputError(
            f"must have a value for each of {len(scene.vertices):,} vertices, but has shape {array.shape}",
            argument=f"arrays[{name!r}]",
        )
    site_values = scene.sites.weights @ np.where(np.isfinite(array), array, np.nan)
    return ColourLayer(name, site_values, compute_limits(site_values[scene.is_drawn]))


def draw_layers(views: list[View], layers: list[ColourLayer], markers: ObservationMarkers | None) -> Figure:
    """Return a figure with a row of panels for each view and a column for each layer."""
    figure, panels = create_figure(len(views), len(layers), max(view.aspect_ratio for view in views))
    for axes_column, layer in zip(panels.T, layers, strict=True):
        colour_scale = add_colour_bar(list(axes_column), layer)
        for axes, view in zip(axes_column, views, strict=True):
            view.draw(axes, layer.values, colour_scale, layer.title if view is views[0] else "")
            if markers:
                positions = view.project_sites(markers.points)
                is_visible = view.is_visible(positions)
                colours = colour_scale.to_rgba(markers.y[is_visible]) if layer.colours_markers else None
                draw_markers(axes, positions[is_visible], colours, len(positions))
    add_sampling_caption(figure, markers)
    return figure


def draw_grid_layers(
    post: Posterior, grid: list[Floats], layers: list[ColourLayer], markers: ObservationMarkers | None
) -> Figure:
    """Return a figure with a panel for each layer of values on a grid of two inputs."""
    aspect_ratio = compute_aspect_ratio(grid)
    figure, panels = create_figure(1, len(layers), aspect_ratio)
    extent = np.ravel([axis[[0, -1]] + (axis[1] - axis[0]) * np.array([-0.5, 0.5]) for axis in grid])
    for axes, layer in zip(panels[0], layers, strict=True):
        colour_scale = add_colour_bar([axes], layer)
        axes.imshow(
            layer.values.reshape(len(grid[0]), -1).T,
            colour_scale.cmap,
            colour_scale.norm,
            extent=extent,
            origin="lower",
            aspect="auto",
            interpolation="bilinear",
        )
        axes.set_box_aspect(aspect_ratio)
        axes.locator_params(nbins=5)
        axes.autoscale(False)
        label_axes(axes, layer.title, *get_axis_names(post))
        if markers:
            colours = colour_scale.to_rgba(markers.y) if layer.colours_markers else None
            draw_markers(axes, markers.points, colours, len(markers.points))
    add_sampling_caption(figure, markers)
    return figure


def _draw_curve(
    prediction: Prediction, markers: ObservationMarkers | None, x_label: str, y_label: str
) -> Figure:
    figure, ((axes,),) = create_figure(1, 1, aspect_ratio=0.6)
    x = np.ravel(prediction.points)
    axes.fill_between(x, *prediction.interval(), color=ACCENT_COLOUR, alpha=0.2, lw=0, label="95% interval")
    axes.plot(x, prediction.mean, color=ACCENT_COLOUR, label="mean")
    if markers:
        axes.errorbar(
            markers.points[:, 0],
            markers.y,
            yerr=1.96 * markers.noise_sd if markers.noise_sd.any() else None,
            fmt="o",
            color=DARK_COLOUR,
            markersize=4 if len(markers.y) < 200 else 1.5,
            linewidth=0.6,
            label="observed",
        )
    axes.set_xlim(x[[0, -1]])
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    label_axes(axes, "", x_label, y_label)
    add_sampling_caption(figure, markers)
    return figure
