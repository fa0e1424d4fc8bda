"""The sum of independent priors."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any, Self

import numpy as np
from scipy import sparse

from meshgp.functionals import LinearFunctional
from meshgp.kernels import Kernel
from meshgp.kernels.base import add_prefixes, select_prefix
from meshgp.priors.base import Gram, GramDerivatives, Prior
from meshgp.priors.parameter import Parameter
from meshgp.support.types import Array, Floats, Indices, Sparse


@dataclass(frozen=True, eq=False)
class SumPrior(Prior):
    """Covariances add. Solvers concatenate the parts' features, and join their precisions by blocks."""

    terms: tuple[Prior, ...]

    @property
    def parts(self) -> tuple[Prior, ...]:
        return self.terms

    def with_kernel(self, kernel: Kernel) -> Self:
        terms = [term.with_kernel(part) for term, part in zip(self.terms, kernel.parts, strict=True)]
        return type(self)(kernel, tuple(terms))

    def describe_parameters(self, *arguments: Any) -> dict[str, Parameter]:
        parts = [term.describe_parameters(*arguments) for term in self.terms]
        # Equal hyperpriors would merge terms of one kind, so each expects a shorter scale than the last.
        kinds = [type(term.kernel) for term in self.terms]
        for index, part in enumerate(parts):
            if "lengthscale" in part and (prior := part["lengthscale"].prior):
                centre = prior.centre / 8 ** kinds[:index].count(kinds[index])
                part["lengthscale"] = replace(part["lengthscale"], prior=prior._replace(centre=centre))
        return add_prefixes(
            [
                {name: _lift_multiplier(x, index) for name, x in part.items()}
                for index, part in enumerate(parts)
            ]
        )

    def compute_covariance(self, a: LinearFunctional, b: LinearFunctional) -> Array:
        return _add_all(
            term.compute_covariance(select_part(a, index), select_part(b, index))
            for index, term in enumerate(self.terms)
        )

    def prepare_gram(self, rows: LinearFunctional) -> Callable[[Kernel], Gram]:
        functions = [term.prepare_gram(rows) for term in self.terms]

        def compute_gram(kernel: Kernel) -> Gram:
            grams = [function(part) for function, part in zip(functions, kernel.parts, strict=True)]

            def pullback(cotangent: Floats, probe: Floats, names: Collection[str]) -> GramDerivatives:
                parts = [
                    gram.pullback(cotangent, probe, select_prefix(dict.fromkeys(names), index))
                    for index, gram in enumerate(grams)
                ]
                gradient = add_prefixes([part.gradient for part in parts])
                if rows.domain is None:
                    gradient["points"] = sum(part.gradient.get("points", 0) for part in parts)
                return GramDerivatives(gradient, add_prefixes([part.products for part in parts]))

            return Gram(_add_all(gram.matrix for gram in grams), pullback)

        return compute_gram

    def compute_entries(self, points: LinearFunctional, first: Indices, second: Indices) -> Floats:
        entries = np.zeros(len(first))
        for index, term in enumerate(self.terms):
            is_selected = _mask_part(points, index)
            if is_selected.any():
                entries += (
                    term.compute_entries(points, first, second) * is_selected[first] * is_selected[second]
                )
        return entries

    def multiply_covariance(self, a: LinearFunctional, b: LinearFunctional, vectors: Floats) -> Floats:
        return _add_all(
            term.multiply_covariance(select_part(a, index), select_part(b, index), vectors)
            for index, term in enumerate(self.terms)
        )

    def draw_samples(self, rows: LinearFunctional, count: int, rng: np.random.Generator) -> Floats:
        return _add_all(
            term.draw_samples(select_part(rows, index), count, rng) for index, term in enumerate(self.terms)
        )

    def differentiate_covariance(self, a: Floats, b: Floats) -> Floats:
        return _add_all(term.differentiate_covariance(a, b) for term in self.terms)

    def compute_gradient_value_covariance(self, points: Floats) -> Floats:
        return _add_all(term.compute_gradient_value_covariance(points) for term in self.terms)

    def compute_gradient_covariance(self, points: Floats) -> Floats:
        return _add_all(term.compute_gradient_covariance(points) for term in self.terms)

    @property
    def feature_count(self) -> int | None:
        counts = [term.feature_count for term in self.terms]
        return None if None in counts else _add_all(counts)

    @property
    def has_precision_form(self) -> bool:
        return all(term.has_precision_form for term in self.terms)

    def refine(self, total_precision: float) -> Self:
        return replace(self, terms=tuple(term.refine(total_precision) for term in self.terms))

    def covers(self, other: Self) -> bool:
        return all(term.covers(other_term) for term, other_term in zip(self.terms, other.terms, strict=True))

    def mark_observed(self, support: Indices) -> Self:
        return replace(self, terms=tuple(term.mark_observed(support) for term in self.terms))

    def compute_subgrid_features(self, rows: LinearFunctional) -> Sparse | None:
        parts = [
            term.compute_subgrid_features(select_part(rows, index)) for index, term in enumerate(self.terms)
        ]
        parts = [features for features in parts if features is not None]
        return sparse.hstack(parts, format="csr") if parts else None

    @property
    def block_size(self) -> int:
        return max(term.block_size for term in self.terms)

    @property
    def gram_matrix_count(self) -> int:
        return sum(term.gram_matrix_count for term in self.terms)

    @property
    def has_estimated_entries(self) -> bool:
        return any(term.has_estimated_entries for term in self.terms)

    def find_local_order(self, rows: LinearFunctional) -> Indices | None:
        orders = (term.find_local_order(rows) for term in self.terms)
        return next((order for order in orders if order is not None), None)


def replace_parts(prior: Prior, parts: Iterable[Prior]) -> Prior:
    """Return `prior` with other priors for the terms of its kernel."""
    terms = tuple(parts)
    return SumPrior(prior.kernel, terms) if len(terms) > 1 else terms[0]


def select_part(rows: LinearFunctional, index: int) -> LinearFunctional:
    """Return the functional that `rows` applies to the term `index` of a sum."""
    if rows.parts is None or (is_selected := _mask_part(rows, index)).all():
        return rows
    return LinearFunctional(
        rows.points, rows.explicit_weights @ sparse.diags_array(is_selected * 1.0, format="csr")
    )


def _mask_part(rows: LinearFunctional, index: int) -> Any:
    return np.ones(len(rows.points), bool) if rows.parts is None else np.isin(rows.parts, (-1, index))


def _lift_multiplier(parameter: Parameter, index: int) -> Parameter:
    """Make a part's multiplier a function of the whole sum."""
    if (multiplier := parameter.multiplier) is None:
        return parameter
    return replace(parameter, multiplier=lambda kernel: multiplier(kernel.parts[index]))


def _add_all(values: Iterable[Array]) -> Array:
    return reduce(add, values)
