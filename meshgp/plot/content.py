"""The predictions, observations and colour limits that the figures and the report share."""

from typing import Any, NamedTuple

import numpy as np

from meshgp.observations import as_covariates
from meshgp.plot.scenes.scene import Scene
from meshgp.posterior import Posterior, Prediction
from meshgp.support.checks import as_floats
from meshgp.support.errors import InputError
from meshgp.support.frames import as_bounds
from meshgp.support.types import Floats, Indices

_MAX_MARKER_COUNT = 2000


class ObservationMarkers(NamedTuple):
    """A sample of at most 2,000 of `total_count` observations."""

    points: Any
    y: Floats
    noise_sd: Floats
    total_count: int


class ColourLayer(NamedTuple):
    """Values, and the colour map that spans their `limits`."""

    title: str
    values: Floats
    limits: tuple[float, float]
    colour_map: str = "viridis"
    colours_markers: bool = False  # whether the observed y are drawn on the same scale
    is_clipped: bool = False  # whether drawn values exceed the upper limit


def check_posterior(post: Posterior) -> None:
    """Refuse anything but the posterior of one field."""
    if not isinstance(post, Posterior):
        raise InputError(
            f"must be the result of fit, but has type {type(post).__name__}",
            argument="post",
            remedy="for arrays, use plot.values",
        )
    post.require_one_field("a picture")


def can_draw_field(post: Posterior, covariates: Any) -> bool:
    """Return whether the model has at most 2 inputs, and all the covariates that it needs."""
    has_covariates = covariates is not None or not post.model.mean.covariate_count
    return post.model.input_count <= 2 and has_covariates


def sample_rows(row_count: int) -> Indices:
    """Return a fixed random sample of row indices, in increasing order."""
    sample_size = min(row_count, _MAX_MARKER_COUNT)
    return np.sort(np.random.default_rng(0).choice(row_count, sample_size, replace=False))


def sample_markers(post: Posterior) -> ObservationMarkers | None:
    """Return the observations to draw, or None if the model holds no values at points."""
    if post.streamed or not len(data := post.observations.select_point_values()):
        return None
    rows = sample_rows(len(data.y))
    return ObservationMarkers(data.points[rows], data.y[rows], data.noise_sd[rows], len(data.y))


def predict_scene(post: Posterior, scene: Scene, covariates: Any) -> Prediction:
    """Predict at the scene's sites. `covariates` has a row for each vertex."""
    domain = scene.sites.domain
    if covariates is not None:
        covariates = post.model.covariate_schema.encode(covariates)
        covariates = as_floats(covariates, "covariates")
        if covariates.shape[:1] == (domain.size,):
            covariates = np.where(domain.used, covariates.T, 0).T
        covariates = scene.sites.weights @ as_covariates(covariates, domain.size)
    sites = None if len(scene.sites) == domain.size else scene.sites
    return post.predict(sites, covariates=covariates)


def predict_grid(post: Posterior, bounds: Any, covariates: Any) -> tuple[list[Floats], Prediction]:
    """Return a grid's axes, and the prediction on it with the last input varying fastest.

    `covariates` is a function from points (q, d) to their covariates (q, c).
    """
    input_count = post.model.input_count
    if input_count > 2:
        raise InputError(
            f"the model has {input_count} inputs, but a picture shows 1 or 2",
            remedy="use plot.leave_one_out",
        )
    if covariates is not None and not callable(covariates):
        raise InputError(
            "must be a function of the points (q, d), for a model on coordinates",
            argument="covariates",
        )
    if bounds is None:
        bounds = compute_padded_limits(*post.observations.rows.points.T)
    bounds = as_bounds(bounds, input_count, post.model.input_names, may_hold=False)
    grid = [np.linspace(low, high, 400 if input_count == 1 else 120) for low, high in bounds]
    if input_count == 1:
        # The interval closes at a noise-free observation, which a regular grid would miss.
        observed_points = post.observations.rows.points[:_MAX_MARKER_COUNT]
        grid[0] = np.union1d(grid[0], observed_points.clip(*bounds[0]))
    points = np.stack(np.meshgrid(*grid, indexing="ij"), axis=-1).reshape(-1, input_count)
    return grid, post.predict(points, covariates=covariates and covariates(points))


def get_axis_names(post: Posterior) -> tuple[str, ...]:
    return post.model.input_names or (("x",) if post.model.input_count == 1 else ("x1", "x2"))


def compute_aspect_ratio(grid: list[Floats]) -> float:
    """Return height / width: to scale if the two inputs have similar ranges, as on a map."""
    ratio = float(np.ptp(grid[1]) / np.ptp(grid[0]))
    return ratio if 0.5 <= ratio <= 2 else 0.85


def compute_limits(values: Floats) -> tuple[float, float]:
    """Return the range of the finite values, widened if they are constant up to rounding."""
    finite_values = values[np.isfinite(values)]
    if not len(finite_values):
        return -1.0, 1.0
    low = float(finite_values.min())
    high = float(finite_values.max())
    if high - low > 1e-13 * abs(high):
        return low, high
    margin = 0.05 * abs(high) or 1.0
    return low - margin, high + margin


def compute_padded_limits(*arrays: Any) -> Floats:
    """Return each array's limits with a margin of 4% at both ends, shape (len(arrays), 2)."""
    limits = np.array([compute_limits(np.ravel(array)) for array in arrays])
    return limits + 0.04 * np.diff(limits) * [-1, 1]


def build_layers(
    prediction: Prediction,
    markers: ObservationMarkers | None,
    name: str,
    is_drawn: Any = slice(None),
) -> list[ColourLayer]:
    """Return the layers of the mean and the sd, with limits from the points where `is_drawn`."""
    prefix = f"{name}: " if name else ""
    y_range = np.quantile(markers.y, [0.05, 0.95]) if markers else np.zeros(0)
    mean_limits = compute_limits(np.append(prediction.mean[is_drawn], y_range))
    drawn_sd = prediction.sd[is_drawn]
    # A few outliers, such as isolated nodes, must not take up the whole scale.
    max_sd = 2 * np.quantile(drawn_sd, 0.98)
    return [
        ColourLayer(f"{prefix}mean", prediction.mean, mean_limits, colours_markers=True),
        ColourLayer(
            f"{prefix}standard deviation",
            prediction.sd,
            compute_limits(np.minimum(drawn_sd, max_sd)),
            colour_map="YlOrBr",
            is_clipped=bool(drawn_sd.max() > max_sd),
        ),
    ]
