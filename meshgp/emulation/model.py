"""The model of the whole field: a basis, and a `BlockModel` for the scores of each of its blocks.

Over all blocks there are r modes, of which k are kriged.
"""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from meshgp.domains import Domain
from meshgp.emulation.basis import ModeBasis, decompose_fields
from meshgp.emulation.block import BlockModel, BlockPrediction, EmulatorSettings, fit_block
from meshgp.emulation.parameters import ParameterSpace
from meshgp.emulation.variance import ErrorVarianceModel
from meshgp.linalg.threads import limit_blas_threads
from meshgp.support.types import Floats, Indices, Mask


@dataclass(frozen=True, eq=False)
class FieldModel:
    space: ParameterSpace
    basis: ModeBasis
    blocks: tuple[BlockModel, ...]

    @cached_property
    def block_indices(self) -> Indices:
        """The block of each mode, (r,)."""
        return np.repeat(np.arange(len(self.blocks)), [block.residuals.shape[1] for block in self.blocks])

    @cached_property
    def group_indices(self) -> Indices:
        """The group of each kriged mode, (k,), with the groups numbered over all blocks."""
        group_sizes = np.concatenate([block.group_sizes for block in self.blocks])
        return np.repeat(np.arange(len(group_sizes)), group_sizes)

    @cached_property
    def kriged_indices(self) -> Indices:
        """The index in `basis` of each kriged mode, (k,)."""
        is_kriged = [np.arange(block.residuals.shape[1]) < len(block.scales) for block in self.blocks]
        return np.flatnonzero(np.concatenate(is_kriged))

    @cached_property
    def kriged_basis(self) -> ModeBasis:
        return self.basis.select_modes(self.kriged_indices)

    @cached_property
    def errors(self) -> Floats:
        """(runs, k). The blocks share the runs, so their errors keep their correlation."""
        return np.hstack([block.errors for block in self.blocks])

    @cached_property
    def residuals(self) -> Floats:
        """(runs, r)."""
        return np.hstack([block.residuals for block in self.blocks])

    @cached_property
    def group_weights(self) -> Floats:
        """Each group's contribution to the field's squared error when its kriging sd is 1."""
        vectors = self.kriged_basis.vectors
        squared_norms = np.einsum("km,km,m->k", vectors, vectors, self.basis.measure)
        return np.bincount(self.group_indices, squared_norms * np.sum(self.errors**2, axis=0))

    @cached_property
    def variance_model(self) -> ErrorVarianceModel:
        """Its terms are the groups' kriging errors, then the blocks' truncation errors."""
        return ErrorVarianceModel(
            (self.errors, self.kriged_basis.vectors, self.group_indices),
            (self.residuals, self.basis.vectors, self.block_indices),
        )

    def predict_scores(self, params: Floats) -> "ScorePrediction":
        points = params[:, self.space.is_varying]
        return ScorePrediction([block.predict_scores(points) for block in self.blocks])

    def is_extrapolated(self, params: Floats) -> Mask:
        """Return a mask (q,) of the rows that are too far outside the runs for the error model."""
        points = params[:, self.space.is_varying]
        return np.any([block.is_extrapolated(points) for block in self.blocks], axis=(0, 2))


@dataclass(frozen=True, eq=False)
class ScorePrediction:
    """The kriged scores of all blocks at q sets of parameters."""

    blocks: list[BlockPrediction]

    @cached_property
    def mean(self) -> Floats:
        """(q, k)."""
        return np.hstack([prediction.apply_fallback("mean") for prediction in self.blocks])

    @cached_property
    def sd(self) -> Floats:
        """(q, groups)."""
        return np.hstack([prediction.sd for prediction in self.blocks])

    @cached_property
    def truncation_sd(self) -> Floats:
        """(q, blocks). The modes miss more of a field whose parameters are far from every run."""
        variances = [np.polyval(each.block.residual_line, each.sd[:, -1] ** 2) for each in self.blocks]
        return np.sqrt(np.column_stack(variances))

    @property
    def jacobian(self) -> Floats:
        """(q, d, k), in the parameters that vary."""
        return np.dstack([prediction.apply_fallback("jacobian") for prediction in self.blocks])

    def compute_covariances(self) -> Floats:
        """Return the covariance over the parameters whose diagonal is `sd**2`, (groups, q, q)."""
        covariances = [np.atleast_3d(group.cov)[..., 0] for each in self.blocks for group in each.groups]
        stacked = np.array(covariances, order="C")
        np.einsum("gii->ig", stacked)[:] = self.sd**2
        return stacked


def fit_field_model(
    space: ParameterSpace, fields: Floats, domain: Domain | None, settings: EmulatorSettings
) -> FieldModel:
    """Fit validated runs. This overwrites `fields`."""
    basis, block_scores = decompose_fields(fields, domain, may_split=settings.modes is None)
    points = space.params[:, space.is_varying]
    # On small matrices, BLAS threads cost more than they save.
    with limit_blas_threads() if len(points) < 300 else nullcontext():
        return FieldModel(space, basis, tuple(fit_block(points, scores, settings) for scores in block_scores))
