"""The geometry and the values that the page's viewer draws, as JSON."""

import json
from base64 import b64encode
from typing import Any

import numpy as np

from meshgp.plot.content import (
    ColourLayer,
    ObservationMarkers,
    build_layers,
    compute_aspect_ratio,
    get_axis_names,
    predict_grid,
    predict_scene,
    sample_markers,
)
from meshgp.plot.scenes.scene import Scene, build_scene
from meshgp.plot.views import TOP_DIRECTION, compute_rotation, select_direction
from meshgp.posterior import Posterior
from meshgp.support.types import Floats, Indices

# Nine stops of each of matplotlib's maps (viridis: van der Walt and Smith; YlOrBr: ColorBrewer).
_COLOUR_STOPS = {
    "viridis": "440154 472d7b 3b528b 2c728e 21918c 28ae80 5ec962 addc30 fde725",
    "YlOrBr": "ffffe5 fff7bc fee391 fec44f fe9929 ec7014 cc4c02 993404 662506",
}


def encode_viewer_data(post: Posterior, name: str, bounds: Any, covariates: Any) -> str:
    """Return JSON that contains no '<', so that no label can close the enclosing script element."""
    markers = sample_markers(post)
    if post.domain is None:
        grid, prediction = predict_grid(post, bounds, covariates)
        layers = build_layers(prediction, markers, name)
        data = _encode_grid(post, grid, prediction.points, markers)
    else:
        scene = build_scene(post.domain)
        layers = build_layers(predict_scene(post, scene, covariates), markers, name, scene.is_drawn)
        data = _encode_scene(scene, markers)
    data["layers"] = [_encode_layer(layer, markers) for layer in layers]
    data["observationCount"] = markers.total_count if markers else 0
    return json.dumps(data).replace("<", "\\u003c")


def _encode_scene(scene: Scene, markers: ObservationMarkers | None) -> dict[str, Any]:
    labels = scene.sites.domain.labels
    scales = [1, scene.y_scale, 1]
    points = scene.compute_positions(scene.sites) * scales
    marker_points = scene.compute_positions(markers.points) * scales if markers else np.zeros((0, 3))
    return _encode_geometry(points, scene.cells, marker_points, scene.is_drawn) | {
        "rotation": compute_rotation(select_direction(scene)).ravel().tolist(),
        "isFlat": bool(scene.axis_names) or not np.ptp(points[:, 2]),
        "hasNodeValuesOnly": scene.has_node_values_only,
        "vertexCount": len(labels),
        # A graph's integer labels need not equal its indices.
        "labels": None if np.array_equal(labels, np.arange(len(labels))) else list(map(str, labels)),
    }


def _encode_grid(
    post: Posterior, grid: list[Floats], points: Any, markers: ObservationMarkers | None
) -> dict[str, Any]:
    size = len(grid[0])
    projection = np.eye(2, 3) * [1, compute_aspect_ratio(grid), 0] / np.ptp(grid, axis=1)[:, None]
    corners = np.arange(size**2).reshape(size, size)[:-1, :-1].reshape(-1, 1)
    cells = (corners + np.array([0, size, size + 1, 0, size + 1, 1])).reshape(-1, 3)
    marker_points = markers.points @ projection if markers else np.zeros((0, 3))
    return _encode_geometry(points @ projection, cells, marker_points, slice(None)) | {
        "rotation": compute_rotation(TOP_DIRECTION).ravel().tolist(),
        "isFlat": True,
        "grid": [
            {"name": name, "values": axis.tolist()}
            for name, axis in zip(get_axis_names(post), grid, strict=True)
        ],
    }


def _encode_geometry(points: Floats, cells: Indices, marker_points: Floats, is_drawn: Any) -> dict[str, Any]:
    """Scale the points into the unit ball, where float32 suffices for any units and offset."""
    centre = (points[is_drawn].min(axis=0) + points[is_drawn].max(axis=0)) / 2
    radius = np.linalg.norm(points[is_drawn] - centre, axis=1).max() or 1.0
    return {
        "points": _encode_array((points - centre) / radius),
        "markerPoints": _encode_array((marker_points - centre) / radius),
        "cells": _encode_array(cells, "<u4"),
        "cornerCount": cells.shape[1],
    }


def _encode_layer(layer: ColourLayer, markers: ObservationMarkers | None) -> dict[str, Any]:
    """Normalise the values, so that the limits map to 0 and 1."""
    low, high = layer.limits
    return {
        "title": layer.title,
        "limits": layer.limits,
        "isClipped": layer.is_clipped,
        "colourStops": _COLOUR_STOPS[layer.colour_map].split(),
        "values": _encode_array((layer.values - low) / (high - low)),
        "markerValues": (
            _encode_array((markers.y - low) / (high - low)) if markers and layer.colours_markers else None
        ),
    }


def _encode_array(array: Any, dtype: str = "<f4") -> str:
    return b64encode(np.asarray(array, dtype).tobytes()).decode()
