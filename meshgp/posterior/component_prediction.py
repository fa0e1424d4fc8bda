"""One component's moments at some rows, and those of its gradient."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from meshgp.functionals import LinearFunctional
from meshgp.linalg.dense import matmul
from meshgp.posterior.components import Component
from meshgp.posterior.model import Model
from meshgp.solvers import Conditional
from meshgp.solvers.conditional import Marginals
from meshgp.solvers.gradients import GradientMoments
from meshgp.support.types import Floats, Sparse


class ComponentPrediction:
    """Covariances are unscaled. They add the conditional's, the trend's and the subgrid term's."""

    def __init__(
        self, component: Component, marginals: Marginals, basis: Floats, has_trend_uncertainty: bool
    ) -> None:
        self.component = component
        self.marginals = marginals
        self.rows = marginals.rows
        self.basis = basis
        self.has_trend_uncertainty = has_trend_uncertainty

    @cached_property
    def mean(self) -> Floats:
        return self.component.compute_mean(self.basis, self.marginals.columns)

    @cached_property
    def trend_error(self) -> Floats:
        if not self.has_trend_uncertainty:
            return np.zeros((len(self.rows), 0))
        return self.component.regression.compute_trend_error(self.basis, self.marginals.columns)

    @cached_property
    def _subgrid_features(self) -> Sparse | None:
        return self.component.conditional.prior.compute_subgrid_features(self.rows)

    @cached_property
    def variance(self) -> Floats:
        variance = np.maximum(self.marginals.variance + (self.trend_error**2).sum(axis=1), 0)
        return (
            variance if self._subgrid_features is None else variance + (self._subgrid_features**2).sum(axis=1)
        )

    def compute_covariance(self) -> Floats:
        cov = matmul(
            self.trend_error,
            self.trend_error.T,
            plus=self.component.conditional.compute_covariance(self.rows),
        )
        if self._subgrid_features is not None:
            cov += self._subgrid_features @ self._subgrid_features.T
        cov = cov + cov.T
        cov /= 2
        np.fill_diagonal(cov, np.maximum(cov.diagonal(), 0))
        return cov

    def multiply_covariance(self, other: Self, vectors: Floats) -> Floats:
        product = self.component.conditional.multiply_covariance(self.rows, other.rows, vectors)
        if self._subgrid_features is not None and other._subgrid_features is not None:
            product += (self._subgrid_features @ other._subgrid_features.T) @ vectors
        return matmul(self.trend_error, matmul(other.trend_error.T, vectors), plus=product)

    def draw_errors(self, count: int, rng: np.random.Generator) -> Floats:
        """Return draws with zero mean, (q, count)."""
        trend_draws = rng.standard_normal((self.trend_error.shape[1], count))
        draws = matmul(
            self.trend_error, trend_draws, plus=self.component.conditional.draw_samples(self.rows, count, rng)
        )
        if self._subgrid_features is not None:
            features = self._subgrid_features[:, np.unique(self._subgrid_features.indices)]
            draws += features @ rng.standard_normal((features.shape[1], count))
        return draws


class ComponentGradient:
    """`basis` is the gradient of H, (q, d, p)."""

    def __init__(self, component: Component, moments: GradientMoments, basis: Floats) -> None:
        self.component = component
        self.moments = moments
        self.basis = basis

    @cached_property
    def mean(self) -> Floats:
        return self.component.compute_mean(self.basis, self.moments.columns)

    @cached_property
    def trend_error(self) -> Floats:
        return self.component.regression.compute_trend_error(self.basis, self.moments.columns)


class StencilGradient:
    """`GradientMoments` on a domain, where each axis of the gradient is a functional of the same `nodes`."""

    def __init__(
        self, conditional: Conditional, nodes: LinearFunctional, axes: list[Sparse], rows: Any
    ) -> None:
        self.conditional = conditional
        self.nodes = nodes
        self.axes = axes
        self.rows = rows

    @cached_property
    def columns(self) -> Floats:
        return _apply_axes(self.axes, self.conditional.predict_mean(self.nodes))

    def compute_covariance(self) -> Floats:
        return self.conditional.contract_entries(self.nodes, self.axes, self.axes)

    def compute_value_covariance(self) -> Floats:
        size = len(self.rows)
        axes = [sparse.hstack([axis, sparse.csr_array((size, size))], format="csr") for axis in self.axes]
        values = sparse.eye_array(size, len(self.nodes) + size, k=len(self.nodes), format="csr")
        return self.conditional.contract_entries(self.nodes.join(self.rows), axes, [values])[..., 0]

    def compute_cross_covariance(self) -> Floats:
        at_nodes = self.conditional.multiply_covariance(self.nodes, self.rows, np.eye(len(self.rows)))
        return _apply_axes(self.axes, at_nodes).swapaxes(1, 2)


def differentiate_components(
    model: Model,
    components: tuple[Component, ...],
    rows: LinearFunctional | None,
    vertex_covariates: Floats | None = None,
) -> list[ComponentGradient]:
    """On a domain, `None` is every cell. Covariates are constant, unless they are given at every vertex."""
    parts = None if rows is None else rows.parts
    if model.domain is None:
        assert rows is not None
        trend = model.mean.trend.differentiate(rows.points).swapaxes(0, 1)
        basis = np.pad(trend, ((0, 0), (0, 0), (0, model.mean.covariate_count)))
        moments = [component.conditional.predict_gradient(rows) for component in components]
    else:
        stencil = model.domain.gradient(None if rows is None else rows.points)
        used = np.unique(np.concatenate([axis.indices for axis in stencil.components]))
        axes = [axis[:, used] for axis in stencil.components]
        nodes = LinearFunctional(
            stencil.points.select_rows(used), parts=None if parts is None else np.full(len(used), parts[0])
        )
        covariates = (
            np.zeros((len(used), model.mean.covariate_count))
            if vertex_covariates is None
            else nodes.points.weights @ vertex_covariates
        )
        basis = _apply_axes(axes, model.mean.evaluate(nodes, covariates))
        moments = [StencilGradient(component.conditional, nodes, axes, rows) for component in components]
    return [
        ComponentGradient(*pair, basis * (parts is None)) for pair in zip(components, moments, strict=True)
    ]


def _apply_axes(axes: list[Sparse], values: Floats) -> Floats:
    return np.stack([axis @ values for axis in axes], axis=1)
