"""`suggest`: the next points to measure."""

from typing import Any

import numpy as np

from meshgp.design.candidates import (
    as_box,
    build_array_candidates,
    build_domain_candidates,
    drop_known_candidates,
    sample_candidates,
)
from meshgp.design.conditioning import ConditionalCovariance
from meshgp.design.improvement import build_target, check_posterior
from meshgp.design.optimum import optimise_batch
from meshgp.design.shortlist import select_by_improvement
from meshgp.design.variance import select_by_variance
from meshgp.observations import as_noise
from meshgp.support.checks import as_choice, as_count, check_seed, make_read_only
from meshgp.support.errors import InputError
from meshgp.support.progress import report_stage


def suggest(
    post: Any,
    count: int = 1,
    criterion: str = "variance",
    *,
    candidates: Any = None,
    bounds: Any = None,
    region: Any = None,
    noise_sd: Any = None,
    threshold: float | None = None,
    minimize: bool = True,
    covariates: Any = None,
    seed: Any = 0,
) -> Any:
    """Return `count` distinct points: sites on a domain, and coordinates (count, d) on arrays.

    post: a `Posterior`; or an `Emulator`, whose own `suggest` then gets `count`, `bounds` and `seed`; or
        a `Calibration`, for its `suggest_sensors`.
    criterion: "variance" most reduces the variance, averaged by area, volume, length or node; the most
        useful point comes first. "ei" maximises the expected improvement, given `threshold` and `minimize`.
        "sensors" calls an emulator's `suggest_sensors`.
    candidates: the allowed points. On a domain they are sites, a vertex mask, indices or labels, and by
        default every vertex; on arrays they are coordinates.
    bounds: on arrays, (low, high) for each input. Without it, the variance is averaged over the candidates.
    region: on a domain, the vertices over which the variance is averaged; by default all.
    noise_sd: the known noise of the new measurements, one number or one for each candidate. It defaults to
        `post.typical_noise_sd`, and `post.extra_noise_sd` is added.
    covariates: if the model has them, a row for each vertex, or on arrays for each candidate.
    """
    count = as_count(count, "count")
    is_averaged = as_choice(criterion, "criterion", ("variance", "ei", "sensors")) == "variance"
    is_calibration = hasattr(post, "suggest_sensors") and not hasattr(post, "suggest")
    if criterion == "sensors" or is_calibration:
        unused = (region, threshold, covariates, bounds if is_calibration else None)
        if (
            not hasattr(post, "suggest_sensors")
            or criterion == "ei"
            or any(each is not None for each in unused)
        ):
            raise InputError(
                "sensors are placed for an emulator or a calibration",
                remedy="give only {count}, {candidates}, {noise_sd}, {seed} and an emulator's {bounds}",
            )
        options = {} if is_calibration else {"bounds": bounds, "seed": seed}
        return post.suggest_sensors(count, noise_sd, candidates=candidates, **options)
    if hasattr(post, "suggest"):
        if not is_averaged or any(
            each is not None for each in (candidates, region, noise_sd, threshold, covariates)
        ):
            raise InputError(
                "an emulator suggests runs by their variance within a box",
                remedy="give only {count}, {bounds} and {seed}; to optimise an output, fit it alone",
            )
        return post.suggest(count, bounds, seed)

    check_posterior(post)
    target = None if is_averaged else build_target(post, threshold, minimize)
    post = post.field(0) if post.beta.ndim > 1 else post
    noise_sd = post.typical_noise_sd if noise_sd is None else noise_sd
    rng = np.random.default_rng(check_seed(seed))
    box = as_box(post, bounds, candidates, region)
    if post.domain is not None:
        candidate_set = build_domain_candidates(
            post, post.domain, candidates, region, noise_sd, covariates, is_averaged
        )
    elif box is None or candidates is not None:
        candidate_set = build_array_candidates(
            post, candidates, box if is_averaged else None, noise_sd, covariates, rng
        )
    elif target:
        return make_read_only(optimise_batch(post, count, box, target, as_noise(noise_sd, 1)[0], rng))
    else:
        candidate_set = sample_candidates(post, count, box, noise_sd, covariates, rng)
    if count > len(candidate_set.noise_variances):
        raise InputError(
            f"is {count:,}, but there are only {len(candidate_set.noise_variances):,} candidates",
            argument="count",
        )

    if target:
        candidate_set = drop_known_candidates(post, candidate_set, count)
    covariance = ConditionalCovariance(post, candidate_set, count)
    selected = []
    with report_stage("Suggestions", count, "point") as advance:
        for index in (
            select_by_improvement(covariance, target) if target else select_by_variance(covariance, rng)
        ):
            selected.append(int(index))
            advance(1)
    return candidate_set.points[selected] if post.domain else make_read_only(candidate_set.points[selected])
