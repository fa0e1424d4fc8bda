"""`fit`: observations in, posterior out."""

from functools import partial
from typing import Any

from meshgp.fitting.diagnostics import report_constant_fields, report_insufficient_rank, report_missed_rows
from meshgp.fitting.estimation import estimate_components
from meshgp.fitting.settings import FitSettings, as_extra_variance, as_rank
from meshgp.fitting.streams import read_stream
from meshgp.gls import METHODS
from meshgp.kernels import Kernel
from meshgp.mean_model import MeanModel, check_identifiable
from meshgp.observations import ObservationSet, arrange_rows
from meshgp.posterior import Model, Posterior
from meshgp.priors import Prior, build_prior, prepare_kernel
from meshgp.solvers import GaussianData
from meshgp.solvers.selection import SolverOptions, rank_solvers
from meshgp.support.checks import as_choice, check_seed
from meshgp.support.errors import InputError, TooLargeError
from meshgp.support.frames import check_planar_columns
from meshgp.support.jax_bridge import find_device
from meshgp.support.schema import TableSchema


def fit(
    where: Any,
    y: Any = None,
    kernel: Kernel | None = None,
    trend: Any = "constant",
    noise_sd: Any = None,
    extra_noise_sd: float | None = None,
    method: str = "bayes",
    rank: int | None = None,
    seed: Any = 0,
    *,
    covariates: Any = None,
    warp: bool = False,
    solver: str | None = None,
    device: Any = None,
) -> Posterior:
    """Fit y = trend + field + noise. A parameter that is given is fixed, and `None` is estimated.

    where: sites or a linear functional on a mesh or graph, or coordinates (n, d). Without `y`, a `Stream`, or
        any iterable of chunks (sites, y[, noise_sd[, covariates]]), which is read once.
    y: (n,), or (n, k) for fields that share the sites and the kernel's shape.
    kernel: by default a Matern whose smoothness, length scales and variance are all estimated.
    trend: "zero", "constant", "linear", "quadratic", a `jax.numpy` function from (n, d) to (n, p), or on a
        domain the trend's columns at every vertex, (vertices, p). No constant is added to the last two.
    noise_sd: the known noise, one number or (n,).
    extra_noise_sd: noise beyond that, shared by all rows.
    method: "bayes" integrates over the estimated parameters; "reml" and "ml" plug in a single estimate.
    rank: keep only this many modes, rounded up to a whole eigenspace. `None` is the whole spectrum.
    seed: of the search's starts and subsets.
    covariates: (n, c), further columns of the trend; `predict` then needs them too.
    warp: on coordinates, learn a stretch of each input as well (see `Warped`).
    solver: "dense", "replicated", "low-rank" or "sparse"; by default the cheapest.
    device: a JAX device or its name, such as "gpu", for the search and the factor.
    """
    options = SolverOptions(solver, None if device is None else find_device(device))
    settings = FitSettings(as_choice(method, "method", METHODS), options, check_seed(seed))
    extra_variance = as_extra_variance(extra_noise_sd)
    bind_prior = partial(_bind_prior, kernel, warp, as_rank(rank), options)
    if y is None and (noise_sd is not None or covariates is not None):
        raise InputError(
            "y is missing", remedy="for a stream, noise_sd and covariates go in the chunks or the Stream"
        )

    schemas = (
        TableSchema.infer(None if y is None else where, "X"),
        TableSchema.infer(covariates, "covariates", allows_categories=True),
        TableSchema.infer(y, "y"),
    )
    check_planar_columns(schemas[0].names)
    if y is None:
        observations, moments, trend = read_stream(where, trend, extra_variance, seed, bind_prior)
    else:
        observations = ObservationSet.validate(
            schemas[0].encode(where), schemas[2].encode(y), noise_sd, schemas[1].encode(covariates)
        )
        moments = None

    # With `moments`, the observations are only a sample of the stream.
    observations, solver_rows = (
        (observations, None) if moments else arrange_rows(observations, extra_variance, seed)
    )
    ordered = observations.select_solver_rows(solver_rows)
    sample = ordered.select_pilot(seed)
    mean = MeanModel.build(trend, sample)
    pilot = mean.build_data(sample, extra_variance)
    data: GaussianData = pilot if sample is ordered else mean.build_data(ordered, extra_variance)
    if moments:
        data = mean.build_statistics(moments, extra_variance)
    check_identifiable(data, schemas[1].encoded_names)

    # Noise of 3% of the data's spread hides the error of approximate modes.
    is_noisy = data.min_known_variance + (extra_variance or 0) > 0.03**2 * pilot.residual_variances.mean()
    prior = bind_prior(sample, data, bool(is_noisy))
    estimated = (*prior.kernel.list_free_parameters(), *["extra_noise_sd"] * (extra_variance is None))
    components = estimate_components(prior, data, pilot, mean, settings)

    input_count = 0 if sample.domain is not None else sample.points.shape[1]
    model = Model(sample.domain, mean, method, input_count, sample.y.ndim == 2, estimated, *schemas)
    post = Posterior(model, components, None if moments else observations, solver_rows)
    report_constant_fields(pilot, prior.kernel)
    if extra_variance == 0 and post.jitter:
        report_missed_rows(post, observations)
    if rank is not None:
        report_insufficient_rank(components[0], pilot, rank)
    return post


def _bind_prior(
    kernel: Kernel | None,
    warp: bool,
    rank: int | None,
    options: SolverOptions,
    sample: ObservationSet,
    data: GaussianData,
    allows_approximate_modes: bool = False,
) -> Prior:
    """Return the prior, or refuse at once a job that no solver can do."""
    if options.device is not None and not data.has_rows:
        raise TooLargeError(
            "with a device, the fit must hold every row, and this stream is too long for that",
            remedy="omit {device}",
        )
    prior = build_prior(
        prepare_kernel(kernel, sample.rows, warp), sample.domain, rank, allows_approximate_modes
    )
    rank_solvers(prior, data, options)
    return prior
