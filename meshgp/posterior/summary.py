"""A fitted model in words. `post` is a `Posterior`."""

from html import escape
from typing import Any

import numpy as np

from meshgp.kernels.base import format_value
from meshgp.priors.spectral import SpectralPrior


def format_summary_rows(post: Any) -> dict[str, str]:
    model = post.model
    conditional = post.components[0].conditional
    fields = f" of {post.beta.shape[1]:,} fields" if model.has_field_axis else ""
    inputs = (
        f"on {post.domain!r}"
        if post.domain is not None
        else f"of {model.input_count} input{'s' * (model.input_count > 1)}"
    )
    inputs += f": {', '.join(model.input_names)}" if model.input_names else ""
    trend = model.mean.trend.name
    if model.mean.covariate_count:
        trend += " + " + (" + ".join(model.covariate_names) or f"{model.mean.covariate_count} covariates")
    if post.beta.ndim == 1 and 0 < len(post.beta) <= 12:
        trend += f", beta = {format_value(post.beta)}"
    known_noise = (
        f"noise_sd = {post.typical_noise_sd:.4g} (root mean square), " if post.typical_noise_sd else ""
    )
    spectra = [
        _describe_spectrum(post, part) for part in conditional.prior.parts if isinstance(part, SpectralPrior)
    ]
    rows = {
        "data": f"{conditional.data.row_count:,} observations{fields} {inputs}",
        "kernel": repr(post.kernel),
        "trend": trend,
        "noise": f"{known_noise}extra_noise_sd = {format_value(post.extra_noise_sd)}",
        "estimated": _describe_estimates(post),
        "log likelihood": f"{post.log_likelihood:.3f} ({'ML' if model.method == 'ml' else 'REML'})",
        "solver": ", ".join([post.solver.name, *dict.fromkeys(spectra)]),
    }
    if model.has_field_axis and any(len(x.scales) > 1 or len(x.weights) > 1 for x in post.components):
        rows["fields"] = "their variances differ; see field(index)"
    if post.jitter:
        rows["jitter"] = f"sd {np.sqrt(post.jitter):.2g} was added to each observation, against rounding"
    return rows


def format_text_summary(post: Any) -> str:
    rows = (f"  {name:<16}{text}" for name, text in format_summary_rows(post).items())
    return "\n".join(["Gaussian process posterior", *rows])


def format_html_summary(post: Any) -> str:
    template = "<tr><th style='text-align: left'>{}</th><td style='text-align: left'>{}</td></tr>"
    rows = "".join(template.format(name, escape(text)) for name, text in format_summary_rows(post).items())
    return f"<table><caption>Gaussian process posterior</caption>{rows}</table>"


def _describe_estimates(post: Any) -> str:
    if post.model.method != "bayes" or not post.model.estimated:
        return ", ".join(post.model.estimated) or "nothing"
    ranges = (
        f"{name} {format_value(lower)} to {format_value(upper)}"
        for name, (lower, upper) in post.compute_parameter_intervals(0.95).items()
    )
    return f"{', '.join(ranges)} (95% intervals)"


def _describe_spectrum(post: Any, prior: SpectralPrior) -> str:
    if prior.expansion.tail or np.isinf(prior.expansion.modes.next_value):
        return "whole spectrum"
    return f"{prior.expansion.rank} modes, which cut {100 * post.variance_cut:.3g}% of the prior variance"
