"""How the search treats one parameter of a prior."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from meshgp.kernels import Kernel
from meshgp.linalg.dense import get_namespace
from meshgp.support.types import Array, Floats


class StudentPrior(NamedTuple):
    """A density of the search's coordinate x. `centre` is in the parameter's unit, and `scale` is in x.

    One that `is_required` applies to plug-in estimates too, which would otherwise fit chance.
    """

    centre: float
    scale: float
    degrees_of_freedom: float = 4
    is_required: bool = False


@dataclass(frozen=True, eq=False)
class Parameter:
    """The search moves x, and the value is `unit * exp(x)`, or `unit * x` if it `is_signed`.

    - `unit` is a vector if the parameter has a value for each input. `bounds` and `starts` are ranges in it.
    - `prior` is the hyperprior. None is uniform in x.
    - `offset`, for a length scale, is the inverse square below which the likelihood is nearly constant.
    - `multiplier`, for a variance, is a further factor that is analytic in the kernel's other parameters.
    """

    unit: Any
    bounds: tuple[float, float]
    starts: tuple[float, float]
    prior: StudentPrior | None = None
    is_signed: bool = False
    offset: float = 0.0
    multiplier: Callable[[Kernel], Array] | None = None

    @property
    def typical_value(self) -> Any:
        return self.decode(self.encode(self.starts).mean())

    def encode(self, values: Any) -> Floats:
        """Return x for `values` in `unit`."""
        return np.asarray(values, float) if self.is_signed else np.log(values)

    def decode(self, position: Array) -> Array:
        return self.unit * (position if self.is_signed else get_namespace(position).exp(position))


def make_variance_parameter(data_variance: float) -> Parameter:
    return Parameter(data_variance, (1e-10, 1e12), (0.3, 3), StudentPrior(1, 2))


def describe_coordinate_parameters(
    kernel: Kernel, extents: Any, data_variance: float
) -> dict[str, Parameter]:
    """Return the usual ranges. `extents` is a vector for a length scale per input, or else one number."""
    ones = np.ones(np.shape(extents))
    diagonal = np.sqrt(ones.size)
    known = {
        "variance": make_variance_parameter(data_variance),
        "lengthscale": Parameter(
            extents, (1e-5, 1e4), (0.04 * diagonal, diagonal), StudentPrior(0.25 * diagonal, 1, 2)
        ),
        "nu": Parameter(1.0, (0.25, 20.0), (1.5, 3.5), StudentPrior(1, 0.7, 2)),
        "power": Parameter(ones, (0.1, 2), (1.2, 1.9), StudentPrior(1.7, 0.5)),
    }
    # Any other parameter may be a pure number or a length, so its ranges span both.
    low = min(0.3, 0.3 * np.min(extents))
    high = max(3, np.max(extents))
    prior = StudentPrior(np.sqrt(low * high), max(2, np.log(high / low) / 2))
    other = Parameter(1.0, (1e-4 * low, 1e4 * high), (low, high), prior)
    return {name: known.get(name, other) for name in kernel.parameters()}


def measure_extents(points: Floats) -> Floats:
    """Return the range of the bulk of each column, so that one outlying row does not set the scale."""
    extents = np.ptp(points, axis=0)
    bulk_extents = 5 * np.ptp(np.quantile(points, [0.1, 0.9], axis=0), axis=0)
    extents = np.where(bulk_extents > 0, np.minimum(extents, bulk_extents), extents)
    return np.where(extents > 0, extents, np.where(points[0] != 0, np.abs(points[0]), 1))
