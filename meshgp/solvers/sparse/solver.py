"""Assembling and factoring the sparse solver's system."""

from collections.abc import Collection
from typing import Any

import numpy as np

from meshgp.kernels import Kernel
from meshgp.linalg.cholesky import Analysis, BlockAnalysis, Factor, NotDefiniteError, get_analysis
from meshgp.linalg.dense import compute_gram_root
from meshgp.linalg.rational import estimate_fraction_error
from meshgp.linalg.threads import map_parallel
from meshgp.priors import Prior
from meshgp.priors.markov import PrecisionForm, ScaledPencil, compute_band, get_exponent
from meshgp.solvers.base import (
    Breakdown,
    Directions,
    LikelihoodGradient,
    PreparedSystem,
    Solver,
    Unsupported,
    make_noise_error,
)
from meshgp.solvers.conditional import Conditional
from meshgp.solvers.data import GaussianData
from meshgp.solvers.sparse.conditional import SparseConditional
from meshgp.solvers.sparse.gradient import differentiate_likelihood
from meshgp.solvers.sparse.system import (
    PosteriorPrecision,
    expand_information_vector,
    expand_precision,
    unite_patterns,
)
from meshgp.support.errors import InputError
from meshgp.support.memory import find_memory_error
from meshgp.support.types import Floats

BREAK_EVEN_ROW_COUNTS = (2500, 5000)  # at which dense kriging costs as much: for a cheap and a costly factor
SEARCH_TOLERANCE = 3e-4  # on a solve's relative error; the final one is looser, so an optimum stays usable
_SEARCH_POLE_COUNT = 2


class SparseSolver(Solver):
    name = "sparse"
    needs_rows = False

    def estimate_cost(self, prior: Any, data: GaussianData) -> float | InputError:
        if not prior.has_precision_form:
            return Unsupported("Matern kernels with nu + d/2 <= 4 on a mesh or graph, and no rank")
        if not (data.has_rows or data.has_noise):
            return make_noise_error(data, "streaming")
        if prior.feature_count:  # every mode is known, so the other solvers are exact
            return float(BREAK_EVEN_ROW_COUNTS[1] * len(prior.parts)) ** 3
        analysis = get_analysis(prior.parts[0].expansion.domain.pencil)
        if analysis is None:
            return np.inf
        float_count = 2.5 * (3 * len(prior.parts)) ** 2 * analysis.entry_count
        return find_memory_error(
            float_count, "the sparse factor", "use a coarser domain"
        ) or estimate_factor_cost(prior)

    def prepare_system(self, prior: Prior, data: GaussianData) -> PreparedSystem:
        return SparseSystem(prior, data)


def estimate_factor_cost(prior: Any) -> float:
    analysis = get_analysis(prior.parts[0].expansion.domain.pencil)
    cost = np.clip(700 * analysis.flops if analysis else np.inf, *np.power(BREAK_EVEN_ROW_COUNTS, 3.0))
    return float(cost) * len(prior.parts) ** 2


class SparseSystem(PreparedSystem):
    tolerance = 0.002

    def __init__(self, prior: Any, data: GaussianData) -> None:
        super().__init__(prior, data)
        pencil = prior.parts[0].expansion.domain.pencil
        self.pencil = ScaledPencil(pencil)
        # The domain's own analysis serves, unless some rows couple unknowns that share no edge.
        pattern = unite_patterns(pencil.stiffness, expand_precision(data, pencil.size, 0))
        self.analysis = (pattern.nnz == pencil.stiffness.nnz and get_analysis(pencil)) or Analysis(pattern)
        self._block_analyses: dict[bytes, BlockAnalysis] = {}
        self._shifted_factors: tuple[bytes, list[Factor]] = b"", []

    def condition_prior(
        self, kernel: Kernel, data: Any, is_searching: bool = False
    ) -> Conditional | Breakdown:
        """If the accurate form is ill-conditioned, use the one with the search's number of poles."""
        prior = self.prior.with_kernel(kernel)
        pairs = zip(prior.parts, self.prior.kernel.parts, strict=True)
        pole_counts = tuple(
            self._count_poles(part, is_searching, template.nu is None) for part, template in pairs
        )
        fallback = pole_counts if is_searching else (_SEARCH_POLE_COUNT,) * len(pole_counts)
        for counts in dict.fromkeys([pole_counts, fallback]):
            form = PrecisionForm.build(prior.parts, self.pencil, counts)
            if conditional := self._condition_form(prior, form, data, is_searching):
                return conditional
        return Breakdown(
            f"the sparse solver is ill-conditioned at {kernel}, which is too smooth for cells this small",
            remedy="reduce {nu}, coarsen the mesh or set {rank=1000}",
        )

    def _count_poles(self, prior: Any, is_searching: bool, is_nu_free: bool) -> int:
        """Return 0 for an integer alpha. The final count gives the spectrum to 1.5%, if affordable."""
        alpha = get_exponent(prior)
        if abs(alpha - round(alpha)) < 1e-9 and not (is_searching and is_nu_free):
            return 0
        _, lower, upper = compute_band(prior, self.pencil)
        count = _SEARCH_POLE_COUNT
        while not is_searching and count < 5 and estimate_fraction_error(upper / lower, count) > 0.015:
            block_count = len(self.prior.parts) * (max(int(alpha), 1) + count + 1)
            if self.analysis.flops * block_count**3 >= 2.5e11:
                break
            count += 1
        return count

    def _condition_form(
        self, prior: Prior, form: PrecisionForm, data: GaussianData, is_searching: bool
    ) -> SparseConditional | None:
        size = self.pencil.pencil.size
        jitter = 1e-8 * form.concatenate("local_variance").sum()
        jitter *= is_searching or data.min_known_variance + data.extra_variance < jitter
        jittered = data.with_extra_variance(data.extra_variance + jitter)
        if form.signs.tobytes() not in self._block_analyses:
            self._block_analyses[form.signs.tobytes()] = BlockAnalysis(self.analysis, form.signs)
        precision = PosteriorPrecision(
            form, expand_precision(jittered, size), self._block_analyses[form.signs.tobytes()]
        )
        information = expand_information_vector(jittered, size)
        try:
            mode = precision.solve_field(information)
            factors = self._factor_shifts(form)
        except NotDefiniteError:
            return None
        # One step of iterative refinement improves the solve, and shows whether the factor is accurate.
        residual = -form.multiply(mode)
        residual[0] += information - precision.data_precision @ mode[0]
        correction = precision.solve(residual)
        errors, sizes = (np.abs(x[0, data.support]).max(axis=0, initial=0) for x in (correction, mode))
        if np.any(errors > (SEARCH_TOLERANCE if is_searching else 5e-3) * sizes):
            return None
        mode += correction
        residual_factor = jittered.compute_residual_factor(mode[0, data.support])
        return SparseConditional(
            prior=prior,
            data=data,
            log_determinant=precision.factor.logdet
            - form.compute_log_determinant(factors)
            + jittered.compute_log_determinant(),
            whitened=np.vstack([residual_factor, compute_gram_root(form.compute_energy(mode))]),
            jitter=jitter,
            precision=precision,
            mode=mode,
        )

    def _factor_shifts(self, form: PrecisionForm) -> list[Factor]:
        """Return the factors of L + shift M. They are cached for the gradient and new noise variances."""
        shifts: Floats = form.concatenate("shifts") * self.pencil.unit
        if shifts.tobytes() != self._shifted_factors[0]:
            self._shifted_factors = b"", []  # frees their memory first
            self._shifted_factors = (
                shifts.tobytes(),
                map_parallel(self.analysis.factor, map(self.pencil.pencil.add_shift, shifts)),
            )
        return self._shifted_factors[1]

    def differentiate_likelihood(
        self, conditional: Any, directions: Directions, names: Collection[str]
    ) -> LikelihoodGradient:
        return differentiate_likelihood(
            conditional, self._factor_shifts(conditional.precision.form), directions, names
        )
