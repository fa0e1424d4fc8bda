"""A prior: its kernel, and the spectra that were computed for it."""

from dataclasses import astuple
from typing import Any

from meshgp.domains import Domain
from meshgp.linalg.eigen import Modes
from meshgp.posterior.saving.kernel import get_kernel_state, restore_kernel
from meshgp.priors import Prior, build_prior
from meshgp.priors.expansion import Expansion
from meshgp.priors.spectral import SpectralPrior
from meshgp.priors.sums import SumPrior
from meshgp.priors.tail import Tail
from meshgp.support.checks import as_count

_TAIL_KEYS = ("lower", "upper", "shifts", "steep")


def get_prior_state(prior: Prior, expansions: dict[Expansion, int]) -> dict[str, Any]:
    """`expansions` numbers the distinct ones, and gains those that it lacks."""
    spectral = [part for part in prior.parts if isinstance(part, SpectralPrior)]
    return {
        "kernel": get_kernel_state(prior.kernel),
        "rank": max((part.rank or 0 for part in spectral), default=0) or None,
        "corrections": all(part.has_corrections for part in spectral),
        "spectrum_of_part": [
            expansions.setdefault(x.expansion, len(expansions)) if isinstance(x, SpectralPrior) else None
            for x in prior.parts
        ],
    }


def restore_prior(
    state: dict[str, Any], domain: Domain | None, expansions: list[Expansion], functions: Any
) -> Prior:
    kernel = restore_kernel(state["kernel"], functions)
    rank = None if state["rank"] is None else as_count(state["rank"], "the saved rank")
    terms = [
        build_prior(part, domain)
        if index is None
        else SpectralPrior(part, expansions[index], rank, None, bool(state["corrections"]))
        for part, index in zip(kernel.parts, state["spectrum_of_part"], strict=True)
    ]
    return SumPrior(kernel, tuple(terms)) if terms[1:] else terms[0]


def get_expansion_state(expansion: Expansion) -> dict[str, Any]:
    return {
        "modes": expansion.modes.state(),
        "tail": expansion.tail and dict(zip(_TAIL_KEYS, astuple(expansion.tail), strict=True)),
        "mean_variances": expansion.mean_variances,
    }


def restore_expansion(state: dict[str, Any], domain: Domain) -> Expansion:
    modes = Modes(**state["modes"])
    domain.cache_modes(modes)
    tail = state["tail"] and Tail(*(state["tail"][key] for key in _TAIL_KEYS))
    return Expansion(domain, modes, tail, state["mean_variances"])
