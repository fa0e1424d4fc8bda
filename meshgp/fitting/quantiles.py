"""Approximate marginal quantiles of the parameters: split normal, in their logarithms."""

import numpy as np

from meshgp.fitting.inference import LocalModel, Objective
from meshgp.fitting.integration import compute_principal_axes, find_contour, has_few_rows
from meshgp.fitting.search_space import NOISE, SearchSpace
from meshgp.posterior.components import QUANTILE_SCORES
from meshgp.support.types import Floats

_RADIUS = 2.0


def compute_quantiles(level: Objective, mode: Floats, model: LocalModel) -> dict[str, Floats]:
    """Return each free parameter's value at each of `QUANTILE_SCORES`, on the first axis."""
    space = level.space
    mode_scale = level.get_profiled_scale(mode)

    def measure_end(axis: Floats) -> dict[str, Floats]:
        if has_few_rows(level):
            point = find_contour(level, mode, axis, _RADIUS)[0]
            return _measure(space, point, level.get_profiled_scale(point))
        point = np.clip(mode + _RADIUS * axis, *space.bounds)
        return _measure(space, point, mode_scale * float(np.exp(model.log_scale_gradient @ (point - mode))))

    pairs = [(measure_end(axis), measure_end(-axis)) for axis in compute_principal_axes(model.precision)]
    if space.is_profiled:
        step = _RADIUS * np.sqrt(2 / max(level.count_degrees_of_freedom(), 1))
        pairs.append(tuple(_measure(space, mode, mode_scale * np.exp(x)) for x in (step, -step)))  # type: ignore[arg-type]
    limits = [_measure(space, bound, mode_scale) for bound in space.bounds]

    quantiles = {}
    for name, centre in _measure(space, mode, mode_scale).items():
        deviations = np.array([[end[name] - centre for end in pair] for pair in pairs]) / _RADIUS
        lower_sd = np.linalg.norm(deviations.min(axis=1, initial=0), axis=0)
        upper_sd = np.linalg.norm(deviations.max(axis=1, initial=0), axis=0)
        scores = QUANTILE_SCORES.reshape(-1, *[1] * centre.ndim)
        values = centre + scores * np.where(scores < 0, lower_sd, upper_sd)
        if name == NOISE:
            quantiles[name] = np.sqrt(np.maximum(np.exp(values) - space.min_known_variance, 0))
        elif name in space.variance_names:
            quantiles[name] = np.exp(values)
        else:
            values = np.clip(values, limits[0][name], limits[1][name])
            quantiles[name] = values if space.parameters[name].is_signed else np.exp(values)
    return quantiles


def _measure(space: SearchSpace, point: Floats, scale: float) -> dict[str, Floats]:
    """Return signed parameters as they are, and the logarithms of the others and of the least noise."""
    kernel, extra_variance = space.decode_result(point, scale)
    signed_names = {name for name, parameter in space.parameters.items() if parameter.is_signed}
    values = {name: kernel.parameters()[name] for name in space.kernel_names}
    if NOISE in space.slices:
        values[NOISE] = extra_variance + space.min_known_variance
    return {name: np.asarray(x if name in signed_names else np.log(x)) for name, x in values.items()}
