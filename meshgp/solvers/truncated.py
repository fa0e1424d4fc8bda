"""The low-rank solver on as many modes as the data can resolve, for fields too smooth for the sparse one."""

from typing import Any

from meshgp.priors import Prior
from meshgp.priors.refinement import find_sufficient_rank
from meshgp.priors.spectral import SpectralPrior
from meshgp.priors.sums import replace_parts
from meshgp.solvers.base import Breakdown, Unsupported, make_noise_error
from meshgp.solvers.data import GaussianData
from meshgp.solvers.low_rank import LowRankSolver
from meshgp.solvers.sparse import estimate_factor_cost
from meshgp.support.errors import InputError


class TruncatedSolver(LowRankSolver):
    def estimate_cost(self, prior: Prior, data: GaussianData) -> float | InputError:
        """It needs an eigensolve and omits some variance, so it ranks just after the sparse solver."""
        parts: Any = prior.parts
        if prior.feature_count or not all(isinstance(part, SpectralPrior) for part in parts):
            return Unsupported("Matern or RBF kernels on a mesh or graph")
        if not data.has_noise:
            return make_noise_error(data, self.name)
        cost = 1.01 * estimate_factor_cost(prior)
        is_estimated = data.extra_variance is not None and not prior.kernel.list_free_parameters()
        if not is_estimated or (data.has_rows and data.row_count**3 < cost):
            return 4 * cost
        ranks = _find_ranks(prior, data, verify=False)
        if None in ranks:
            return _make_breakdown()
        expansion = parts[0].expansion
        mode_count = max(ranks) - expansion.constants.shape[1]
        return cost if mode_count <= max(512, 7e7 / expansion.domain.pencil.size) else 4 * cost

    def adapt_prior(self, prior: Prior, data: GaussianData) -> Prior | Breakdown:
        is_estimated = data.extra_variance is not None and not prior.kernel.list_free_parameters()
        ranks = _find_ranks(prior, data, verify=True) if is_estimated else [None]
        if None in ranks:
            return _make_breakdown()
        parts: Any = prior.parts
        return replace_parts(prior, (part.truncate(rank) for part, rank in zip(parts, ranks, strict=True)))


def _find_ranks(prior: Any, data: GaussianData, verify: bool) -> list[Any]:
    precision = data.compute_total_precision()
    return [find_sufficient_rank(part.kernel, part.expansion, precision, verify) for part in prior.parts]


def _make_breakdown() -> Breakdown:
    return Breakdown(
        "the data resolve more than 2,048 modes of this kernel", remedy="use a Matern kernel, or set {rank}"
    )
