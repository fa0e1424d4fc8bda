"""The result of `fit`."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from meshgp.domains import Domain
from meshgp.domains.regions import build_region_functional
from meshgp.kernels import Kernel
from meshgp.observations import ObservationSet, as_noise
from meshgp.posterior.component_prediction import ComponentPrediction, differentiate_components
from meshgp.posterior.components import (
    QUANTILE_SCORES,
    Component,
    centre_means,
    find_modes,
    mix_covariances,
    mix_means,
    select_differentiable,
)
from meshgp.posterior.cross_validation import CrossValidator
from meshgp.posterior.gradient import Gradient
from meshgp.posterior.model import Model, squeeze_shared
from meshgp.posterior.prediction import Prediction
from meshgp.posterior.regions import Totals
from meshgp.posterior.saving import get_posterior_state, restore_state
from meshgp.posterior.summary import format_html_summary, format_text_summary
from meshgp.posterior.updating import append_observations
from meshgp.posterior.validation import LeaveOneOut, Validation, cross_validate, mix_held_out
from meshgp.priors.spectral import SpectralPrior
from meshgp.solvers import Solver
from meshgp.solvers.conditional import Marginals
from meshgp.support.archive import write_archive
from meshgp.support.checks import as_count, as_level, check_seed, make_read_only
from meshgp.support.errors import InputError, notify
from meshgp.support.types import FilePath, Floats, Indices


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """A Gaussian process conditioned on observations, as a mixture of `components`, the first being the mode.

    It is immutable, and in the user's units.
    """

    model: Model
    components: tuple[Component, ...]
    _observations: ObservationSet | None  # None where the rows were streamed
    _solver_rows: Indices | None  # the solver's row for each observation; None is the identity
    _cache: dict[str, Any] = dataclasses.field(
        default_factory=dict
    )  # "variance_cut", and "marginals" at every vertex

    @property
    def solver(self) -> Solver:
        return self.components[0].solver

    @property
    def domain(self) -> Domain | None:
        return self.model.domain

    @cached_property
    def kernel(self) -> Kernel:
        return self.components[0].conditional.prior.kernel.scale_variance(self._scale)

    @property
    def extra_noise_sd(self) -> float:
        return float(np.sqrt(self._scale * self.components[0].conditional.data.extra_variance))

    @property
    def jitter(self) -> float:
        """The variance that had to be added to each observation against rounding; normally 0."""
        return float(self._scale * self.components[0].conditional.jitter)

    @property
    def _scale(self) -> float:
        scales = self.components[0].scales
        return float(scales[0]) if len(scales) == 1 else 1.0

    @cached_property
    def typical_noise_sd(self) -> float:
        """The root mean square of the known `noise_sd`."""
        return float(np.sqrt(self._scale * self.components[0].conditional.data.mean_known_variance))

    @property
    def lines(self) -> Indices | None:
        """The line of each observation in its file, if `named` was given them."""
        return self.model.lines

    @property
    def streamed(self) -> bool:
        """Whether only sums of the rows were kept, so that there are no `observations`."""
        return self._observations is None

    def require_one_field(self, purpose: str) -> None:
        self.model.check_one_field(purpose)

    @property
    def observations(self) -> ObservationSet:
        """The data: `.points`, `.y`, `.noise_sd` and `.covariates`."""
        if self._observations is None:
            raise InputError(
                "this needs the rows themselves, and the model was fitted on a stream, "
                "so it keeps only their sums"
            )
        return self._observations

    @cached_property
    def beta(self) -> Floats:
        """The trend's coefficients, then those of the covariates."""
        beta = self.model.mean.user_transform @ mix_means(self.components, (x.beta for x in self.components))
        return self.model.format_fields(beta, beta.shape[1])

    @cached_property
    def beta_cov(self) -> Floats:
        """Their covariance, (p, p), with a last axis where it differs between the fields."""
        transform = self.model.mean.user_transform
        roots = (
            x.regression.compute_trend_error(transform, np.zeros(transform.shape)) for x in self.components
        )
        deviations = centre_means(self.components, (transform @ x.beta for x in self.components))
        return squeeze_shared(
            mix_covariances(
                self.components, (x @ x.T for x in roots), lambda: (x[:, None] * x for x in deviations)
            )
        )

    @cached_property
    def log_likelihood(self) -> float:
        """At the mode, summed over the fields."""
        likelihoods = np.array(
            [x.regression.compute_log_likelihoods(self.model.method, x.scales) for x in self.components]
        )
        return float(
            np.sum(
                find_modes(self.components)
                * (likelihoods + self.model.mean.compute_log_jacobian(self.model.method))
            )
        )

    @property
    def variance_cut(self) -> float:
        """The fraction of the whole spectrum's prior variance that `rank` omits."""
        if self._cache.get("variance_cut") is None:
            parts = self.components[0].conditional.prior.parts
            self._cache["variance_cut"] = max(
                (x.compute_variance_cut() for x in parts if isinstance(x, SpectralPrior)), default=0.0
            )
        return self._cache["variance_cut"]

    def compute_parameter_intervals(self, level: float = 0.95) -> dict[str, tuple[Any, Any]]:
        """Return an approximate posterior interval, (lower, upper), for each estimated parameter."""
        from scipy.special import ndtri

        score = ndtri((1 + as_level(level)) / 2)
        if self.model.estimated and self.model.method != "bayes":
            raise InputError(
                f"the parameters are plug-in estimates, by {self.model.method!r}",
                remedy="fit again without {method}",
            )
        intervals = {}
        for name, quantiles in self.components[0].quantiles.items():
            power = {"variance": 1, "extra_noise_sd": 0.5}.get(name.rpartition(".")[2], 0)
            ends = np.apply_along_axis(partial(np.interp, [-score, score], QUANTILE_SCORES), 0, quantiles)
            ends *= self._scale**power
            intervals[name] = tuple(ends.tolist() if ends.ndim == 1 else ends)
        return intervals

    def predict(
        self,
        where: Any = None,
        trend_uncertainty: bool = True,
        bias_correct: bool = False,
        *,
        covariates: Any = None,
        noise_sd: Any = None,
        part: int | None = None,
    ) -> Prediction:
        """Return the field at sites, linear functionals or coordinates; `None` is every vertex.

        Without `trend_uncertainty`, beta counts as known (simple kriging). With it, `bias_correct` scales
        variances by n / (n - p). `noise_sd` is that of new observations, for `observed_sd`; it defaults to
        `typical_noise_sd`. `part` selects one term of a sum of kernels, without the trend.
        """
        if (
            bias_correct
            and trend_uncertainty
            and not self.components[0].regression.count_degrees_of_freedom("reml")
        ):
            raise InputError("needs more observations than trend terms", argument="bias_correct")
        rows = self.model.as_rows(where)
        if part is None:
            basis = self.model.mean.evaluate(rows, self.model.as_covariates(covariates, len(rows)))
        elif as_count(part, "part", least=0) < len(self.kernel.parts):
            rows = replace(rows, parts=np.full(len(rows.points), part))
            basis = np.zeros((len(rows), self.model.mean.term_count))
        else:
            raise InputError(
                f"must be below the kernel's {len(self.kernel.parts)} terms, but is {part}", argument="part"
            )
        marginals: list[Marginals] = [
            component.conditional.prepare_marginals(rows) for component in self.components
        ]
        if where is None and part is None:
            marginals = self._cache.setdefault("marginals", marginals)
        predictions = [
            ComponentPrediction(*pair, basis, bool(trend_uncertainty))
            for pair in zip(self.components, marginals, strict=True)
        ]
        known_sd = as_noise(self.typical_noise_sd if noise_sd is None else noise_sd, len(rows))
        return Prediction(self.model, predictions, known_sd**2, bool(trend_uncertainty), bool(bias_correct))

    def gradient(self, where: Any = None, *, covariates: Any = None) -> Gradient:
        """Return the field's gradient as a random vector; on a domain, `None` is every cell.

        `covariates` has a row for each vertex, and their own gradient counts. On arrays they are held.
        """
        self.model.check_one_field("the gradient")
        rows = None if where is None and self.domain is not None else self.model.as_rows(where)
        if rows is not None and rows.weights is not None:
            raise InputError("the gradient needs sites, since a difference or an average has no position")
        count = self.model.mean.covariate_count
        if self.domain is None or not count:
            if covariates is not None:
                raise InputError(
                    "applies to a model on a mesh or graph that was fitted with some", argument="covariates"
                )
        elif (covariates := self.model.as_covariates(covariates, self.domain.size)).shape[1] != count:
            raise InputError(
                f"the gradient includes that of the model's {count} covariates",
                remedy=f"pass {{covariates=}} with values at every vertex, ({self.domain.size}, {count})",
            )
        components = self.components
        if rows is not None and self.domain is None:
            components = select_differentiable(components, rows.points)
        return Gradient(self.domain, rows, differentiate_components(self.model, components, rows, covariates))

    def sample(self, count: int, where: Any = None, seed: Any = 0, *, covariates: Any = None) -> Floats:
        """Return joint draws of the field, (count, q)."""
        return self.predict(where, covariates=covariates).sample(
            as_count(count, "count"), np.random.default_rng(check_seed(seed))
        )

    def leave_one_out(self) -> LeaveOneOut:
        """Use the closed form, with the kernel's parameters held and the trend estimated anew each time."""
        fields = self.observations.fields
        results = [CrossValidator(component).leave_one_out() for component in self.components]
        return mix_held_out(self.model, self.components, results, fields, self._get_solver_rows())

    def validate(self, folds: Any = None, seed: Any = 0) -> Validation:
        """Return scores and suspect observations, with the parameters held.

        `folds` is None for leave-one-out, a number of random folds, or a fold's label for each row.
        """
        return cross_validate(
            self.model, self.components, self.observations.y, self._get_solver_rows(), folds, seed
        )

    def _get_solver_rows(self) -> Indices:
        return np.arange(len(self.observations)) if self._solver_rows is None else self._solver_rows

    def average(self, region: Any = None, *, covariates: Any = None) -> Totals:
        """Return the field's mean over a vertex mask, indices or labels, or over each in a dict of them."""
        return self._integrate(region, covariates, is_average=True)

    def integral(self, region: Any = None, *, covariates: Any = None) -> Totals:
        """As `average`, times the region's area, volume, length or node count."""
        return self._integrate(region, covariates, is_average=False)

    def _integrate(self, region: Any, covariates: Any, is_average: bool) -> Totals:
        if self.domain is None:
            raise InputError(
                "regions need a mesh or graph", remedy="on coordinates, use predict(X).mean and .cov_times"
            )
        rows = build_region_functional(self.domain, region)
        measure = rows.explicit_weights.sum(axis=1)
        rows = rows * (1 / measure) if is_average else rows
        columns = rows.apply(self.model.as_covariates(covariates, self.domain.size)[rows.points.vertices])
        return Totals.from_prediction(
            self.predict(rows, covariates=columns),
            measure,
            tuple(region) if isinstance(region, Mapping) else (),
        )

    def update(self, where: Any, y: Any, noise_sd: Any = None, *, covariates: Any = None) -> Self:
        """Return a posterior with more rows and the same parameters. `noise_sd` defaults to a typical sd."""
        if self.components[0].beta.shape != self.model.mean.offset.shape:
            raise InputError("update the posterior of all the fields, and then select one")
        rows = self.model.as_rows(where)
        noise_sd = self.typical_noise_sd if noise_sd is None else noise_sd
        added = ObservationSet.validate(
            rows, self.model.field_schema.encode(y), noise_sd, self.model.as_covariates(covariates, len(rows))
        )
        observations = self._observations and self._observations.join(added)
        components, extensions = zip(
            *(append_observations(x, self.model.mean, added) for x in self.components), strict=True
        )
        new_rows = self.components[0].regression.row_count + np.arange(len(added))
        solver_rows = None if self._solver_rows is None else np.append(self._solver_rows, new_rows)
        cache = {}
        if "marginals" in self._cache and all(extensions):
            pairs = zip(components, self._cache["marginals"], strict=True)
            cache["marginals"] = [
                component.conditional.prepare_marginals(old.rows, old) for component, old in pairs
            ]
        return type(self)(replace(self.model, lines=None), components, observations, solver_rows, cache)

    def field(self, index: int) -> Self:
        """Return the posterior of one column of `y`."""
        field_count = self.components[0].beta.shape[1]
        if as_count(index, "index", least=0) >= field_count:
            raise InputError(
                f"must be below the number of fields, {field_count}, but is {index}", argument="index"
            )
        components = (component.select_field(index) for component in self.components)
        observations = self._observations and replace(
            self._observations, y=self._observations.fields[:, index]
        )
        model = replace(self.model, has_field_axis=False)
        return type(self)(
            model, tuple(x for x in components if x.weights.any()), observations, self._solver_rows
        )

    def named(self, inputs: Iterable[str] = (), covariates: Iterable[str] = (), lines: Any = None) -> Self:
        """Return this posterior with names for its columns, and each observation's line in its file."""
        model = replace(
            self.model,
            input_schema=replace(self.model.input_schema, names=tuple(inputs)),
            covariate_schema=replace(self.model.covariate_schema, names=tuple(covariates)),
            lines=None if lines is None else make_read_only(np.array(lines)),
        )
        return replace(self, model=model)

    def save(self, path: FilePath) -> None:
        """Write the model, with its domain and observations, to one file for `meshgp.load`."""
        write_archive(path, "posterior", self.state())

    def state(self) -> dict[str, Any]:
        """Return plain data, for `restore_posterior`."""
        state = get_posterior_state(
            self.model, self.components, self._observations, self._observations and self._get_solver_rows()
        )
        return state | {
            "log_likelihood": self.log_likelihood,
            "variance_cut": self._cache.get("variance_cut"),
        }

    def __repr__(self) -> str:
        return format_text_summary(self)

    def _repr_html_(self) -> str:
        return format_html_summary(self)


def restore_posterior(state: dict[str, Any], trend: Any = None, kernel_function: Any = None) -> Posterior:
    """Return the posterior with this state, with no search and no eigenproblem.

    A state holds no code, so a trend function and the functions of CustomKernels must be given again.
    """
    functions = " and ".join(
        name for name, x in (("trend", trend), ("kernel_function", kernel_function)) if x
    )
    try:
        variance_cut = None if state["variance_cut"] is None else float(state["variance_cut"])
        post = Posterior(*restore_state(state, trend, kernel_function), {"variance_cut": variance_cut})
    except (TypeError, IndexError, ValueError) as error:
        if not functions or isinstance(error, InputError):
            raise
        raise InputError(f"{functions} fails on the saved observations: {error}") from error
    value_count = post.components[0].regression.row_count * post.model.mean.offset.shape[1]
    if not np.isclose(post.log_likelihood, state["log_likelihood"], rtol=1e-9, atol=1e-6 * value_count):
        found = (
            f"the log likelihood is {post.log_likelihood:.8g}, "
            f"and was {state['log_likelihood']:.8g} when the model was saved"
        )
        if functions:
            raise InputError(f"with this {functions} {found}", remedy="pass the same function as to fit")
        notify(f"{found}, perhaps by another release of meshgp; predictions may differ too")
    return post
