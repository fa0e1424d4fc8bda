"""The contract of a solver."""

from collections.abc import Callable, Collection
from typing import Any, ClassVar, NamedTuple

import numpy as np

from meshgp.kernels import Kernel
from meshgp.priors import Prior
from meshgp.solvers.conditional import Conditional
from meshgp.solvers.data import GaussianData
from meshgp.support.errors import InputError
from meshgp.support.types import Floats


class Unsupported(InputError):
    """Why a solver does not apply to a kind of prior or data. It is returned, not raised."""


class Breakdown(InputError):
    """Why a solver failed numerically at some parameters. It is returned, not raised."""


class Directions(NamedTuple):
    """Fixed combinations V of the columns. The likelihood has the gradient of -(|W B V|^2 + k log det C) / 2.

    `apply` multiplies by V on the last axis, k is `field_count`, and `probe` sums V's first k columns.
    """

    apply: Callable[[Floats], Floats]
    probe: Floats
    field_count: int


class LikelihoodGradient(NamedTuple):
    """Derivatives in the kernel's log parameters and in the extra noise variance.

    `working_variates` are optional. They are W dC inv(C) B probe for the same parameters, and for "extra".
    Their products give the average information. They may be longer than the columns of `whitened`, which
    then count as padded with zeros.
    """

    by_kernel: dict[str, Any]
    by_extra_variance: float
    working_variates: dict[str, Floats] | None = None


class PreparedSystem:
    """The work that neither the parameters nor the noise variances nor the columns B change."""

    tolerance = 2e-4  # the gain in log likelihood, for each parameter, that is worth one more evaluation

    def __init__(self, prior: Prior, data: GaussianData) -> None:
        self.prior = prior

    def condition_prior(
        self, kernel: Kernel, data: Any, is_searching: bool = False
    ) -> Conditional | Breakdown:
        """Condition at the parameters in `kernel`, on `data` with the same functionals as when prepared.

        While `is_searching`, guards against rounding stay on, so that the likelihood is continuous.
        """
        raise NotImplementedError

    def differentiate_likelihood(
        self, conditional: Any, directions: Directions, names: Collection[str]
    ) -> LikelihoodGradient:
        """Differentiate at the latest result of `condition_prior`. The default uses central differences."""
        kernel = conditional.prior.kernel
        data = conditional.data

        def evaluate(values: dict[str, Any], extra_variance: float) -> float:
            moved = self.condition_prior(
                kernel.with_parameters(values), data.with_extra_variance(extra_variance), True
            )
            if isinstance(moved, Breakdown):
                moved = conditional
            return (
                -(
                    (directions.apply(moved.whitened) ** 2).sum()
                    + directions.field_count * moved.log_determinant
                )
                / 2
            )

        by_kernel: dict[str, Any] = {name: [] for name in names}
        for name in names:
            value = kernel.parameters()[name]
            for step in 1e-5 * np.eye(np.size(value)).reshape(-1, *np.shape(value)):
                values = [
                    evaluate({name: value * np.exp(sign * step)}, data.extra_variance) for sign in (1, -1)
                ]
                by_kernel[name].append((values[0] - values[1]) / 2e-5)
        noise_step = 1e-5 * (data.extra_variance + data.min_known_variance) or 1e-100
        values = [evaluate({}, data.extra_variance + sign * noise_step) for sign in (1, -1)]
        return LikelihoodGradient(by_kernel, (values[0] - values[1]) / (2 * noise_step))


class Solver:
    """`name` is the value of `solver=`.

    A solver that `needs_rows` gets only `RowData`, and any other may get sufficient statistics. One that
    `supports_jax` has a `condition_prior` that JAX can trace.
    """

    name: ClassVar[str]
    needs_rows: ClassVar[bool] = True
    supports_jax: ClassVar[bool] = False

    def estimate_cost(self, prior: Prior, data: GaussianData) -> float | InputError:
        """Return the cost of one conditioning, where dense kriging costs n^3, or why it is unsupported.

        The prior's parameters and `data.extra_variance` are the current estimates, or None before any.
        """
        raise NotImplementedError

    def adapt_prior(self, prior: Prior, data: GaussianData) -> Prior | Breakdown:
        """Return the approximation of `prior` that this solver works with."""
        return prior

    def prepare_system(self, prior: Prior, data: GaussianData) -> PreparedSystem:
        raise NotImplementedError


def make_noise_error(data: GaussianData, name: str) -> InputError:
    return InputError(
        f"the {name} solver cannot pass exactly through all {data.row_count:,} observations, "
        "but some have zero noise",
        remedy="omit {extra_noise_sd} to estimate it, or give a positive {noise_sd}",
    )


def differentiate_noise(
    data: GaussianData, residual_factor: Floats, trace: float, directions: Directions
) -> float:
    """Return the likelihood's derivative in the extra variance, for a solver with latent variables.

    `residual_factor` is that of the conditional mean with power 2, and `trace` is tr(inv(D) cov inv(D)).
    """
    squared_norm = (directions.apply(residual_factor) ** 2).sum()
    return (squared_norm - directions.field_count * (data.compute_total_precision() - trace)) / 2
