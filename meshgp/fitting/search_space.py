"""The free parameters as one vector without units."""

from typing import Any

import numpy as np

from meshgp.fitting.fields import has_free_scale
from meshgp.fitting.transform import ShiftedLogTransform
from meshgp.kernels import Kernel
from meshgp.linalg.complex_step import compute_log_derivative
from meshgp.linalg.dense import get_namespace
from meshgp.priors import Parameter, Prior, StudentPrior
from meshgp.priors.parameter import measure_extents
from meshgp.solvers import GaussianData, RowData
from meshgp.support.checks import make_read_only
from meshgp.support.types import Array, Floats

NOISE = "extra_noise_sd"


class SearchSpace:
    """The coordinates of the search: `slices` gives those of each of the free `parameters`.

    If the scale is free, it `is_profiled`: the first variance is held, and the likelihood's own best scale
    multiplies all variances in the end. The extra noise variance comes last. It is searched as its sum with
    the least known variance, so that it can reach zero.
    """

    def __init__(self, prior: Prior, data: GaussianData, pilot: RowData) -> None:
        self.kernel = prior.kernel
        self.kernel_names = self.kernel.list_free_parameters()
        self.variance_names = self.kernel.list_variances()
        self.extra_variance = data.extra_variance
        self.min_known_variance = data.min_known_variance
        self.row_count = data.row_count
        self.is_profiled = has_free_scale(self.kernel, data)
        given_variance = sum(self.kernel.parameters()[name] or 0 for name in self.variance_names)
        variances = (
            pilot.residual_variances.mean(),
            data.mean_known_variance,
            data.extra_variance,
            given_variance,
            1.0,
        )
        self.data_variance = float(next(filter(None, variances)))

        described = prior.describe_parameters(
            pilot.rows, data.row_count, _measure_inputs(pilot), self.data_variance
        )
        self.parameters = {name: described[name] for name in self.kernel_names}
        self.multipliers = {name: x.multiplier for name, x in self.parameters.items() if x.multiplier}
        if self.is_profiled:
            held_name = self.variance_names[0]
            self.kernel = self.kernel.with_parameters({held_name: self.parameters.pop(held_name).unit})
        if data.extra_variance is None:
            floor = self.min_known_variance / self.data_variance or 1e-15
            bounds = floor, floor + (1e6 if self.is_profiled else 1e2)
            noise_prior = StudentPrior(_guess_noise_ratio(data, pilot, self.data_variance), 2)
            starts = floor + 1e-5, floor + 0.3
            self.parameters[NOISE] = Parameter(self.data_variance, bounds, starts, noise_prior)

        sizes = [np.size(parameter.unit) for parameter in self.parameters.values()]
        ends = np.cumsum([0, *sizes]).tolist()
        self.slices = {name: slice(*ends[index : index + 2]) for index, name in enumerate(self.parameters)}
        self.size = ends[-1]
        self.bounds, self.start_range = (
            np.repeat(
                np.reshape([x.encode(getattr(x, name)) for x in self.parameters.values()], (-1, 2)),
                sizes or 0,
                axis=0,
            ).T
            for name in ("bounds", "starts")
        )

    def decode(self, point: Array) -> tuple[Kernel, Array]:
        """Return the kernel and the extra noise variance."""
        values = {
            name: parameter.decode(
                point[self.slices[name] if np.ndim(parameter.unit) else self.slices[name].start]
            )
            for name, parameter in self.parameters.items()
        }
        extra_variance = self.extra_variance
        if extra_variance is None:
            extra_variance = get_namespace(point).maximum(values.pop(NOISE) - self.min_known_variance, 0.0)
        kernel = self.kernel.with_parameters(values)
        variances = {
            name: kernel.parameters()[name] * multiplier(kernel)
            for name, multiplier in self.multipliers.items()
        }
        return kernel.with_parameters(variances) if variances else kernel, extra_variance

    def decode_result(self, point: Floats, scale: float) -> tuple[Kernel, float]:
        """Return the kernel and the extra variance, multiplied by `scale`, in floats and read-only arrays."""
        kernel, extra_variance = self.decode(point)
        values = {name: kernel.parameters()[name] for name in self.kernel_names}
        kernel = kernel.with_parameters(
            {name: make_read_only(x) if np.ndim(x) else float(x) for name, x in values.items()}
        )
        is_at_zero = (
            self.min_known_variance and NOISE in self.slices and point[-1] <= self.bounds[0, -1] + 1e-12
        )
        return kernel.scale_variance(scale), 0.0 if is_at_zero else float(extra_variance * scale)

    def pull_back(
        self, by_kernel: dict[str, Any], by_extra: Any, kernel: Kernel, extra_variance: float
    ) -> Floats:
        """Apply the chain rule from the log parameters, at the values that `decode` gave, to the point.

        What is differentiated has the shape of `by_extra`, which is the last axis of the result.
        """
        shape = np.shape(by_extra)
        by_name = by_kernel | {NOISE: by_extra * (extra_variance + self.min_known_variance)}
        gradient = np.empty((self.size, *shape))
        for name, indices in self.slices.items():
            rows = np.reshape(by_name[name], (-1, *shape))
            gradient[indices] = rows if np.ndim(self.parameters[name].unit) else rows.sum(axis=0)
        for variance_name, multiplier in self.multipliers.items():
            prefix = variance_name.removesuffix("variance")
            for name in self.slices.keys() & {prefix + "nu", prefix + "lengthscale"}:
                slope = compute_log_derivative(
                    lambda value, name=name, multiplier=multiplier: np.log(
                        multiplier(kernel.with_parameters({name: value}))
                    ),  # type: ignore[misc]
                    kernel.parameters()[name],
                )
                gradient[self.slices[name]] += slope * np.reshape(by_name[variance_name], (-1, *shape))
        return gradient

    def make_transform(self, point: Floats, unexplained_variance: float, scale: float) -> ShiftedLogTransform:
        """`unexplained_variance` is a typical row's, given those before it. Much less noise has no effect."""
        fraction = unexplained_variance / self.data_variance
        data_fraction = min(fraction * scale, 1)
        powers = np.ones(self.size)
        offsets = np.zeros(self.size)
        for name, indices in self.slices.items():
            if name == NOISE or (name in self.variance_names and len(self.variance_names) > 1):
                offsets[indices] = 0.5 * fraction * data_fraction**0.3
            elif name.endswith("lengthscale"):
                powers[indices] = -2
                offsets[indices] = self.parameters[name].offset + 0.03 * data_fraction * np.exp(
                    -2 * point[indices].min()
                )
        return ShiftedLogTransform(self.bounds, powers, offsets)

    def scale_variances(self, point: Floats, scale: float) -> Floats:
        """Return the point with its free variances multiplied by `scale`."""
        scaled = point.copy()
        for name in self.slices.keys() & {*self.variance_names, NOISE}:
            scaled[self.slices[name]] += np.log(scale)
        return np.clip(scaled, *self.bounds)


def _guess_noise_ratio(data: GaussianData, pilot: RowData, data_variance: float) -> float:
    """Return the centre of the prior of the noise variance, relative to the field's.

    Given noise is expected to be most of it. Where every vertex is observed, noise cannot be told from a
    rough field, and only a centre near one half gives intervals that hold in either case.
    """
    if data.mean_known_variance:
        return (data.min_known_variance or data.mean_known_variance) / data_variance
    domain = pilot.rows.domain
    observed_fraction = (
        0 if domain is None else min(len(data.support), data.row_count, domain.size) / domain.size
    )
    return (0.15 + 0.65 * observed_fraction**2) ** 2


def _measure_inputs(pilot: RowData) -> Any:
    """Return the extent of each input on arrays, or one for the whole of a domain."""
    domain = pilot.rows.domain
    if domain is None:
        return measure_extents(pilot.rows.points)
    return (
        1.0 if domain.coordinates is None else float(np.ptp(pilot.rows.points.cartesian, axis=0).max()) or 1.0
    )
