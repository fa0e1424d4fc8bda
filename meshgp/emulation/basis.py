"""The proper orthogonal decomposition (POD) of the runs.

The m outputs are the flattened field. They are split into blocks, which are decomposed separately, so that
neither the unit nor the difficulty of one block affects another.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import svd

from meshgp.domains import Domain
from meshgp.linalg.dense import compute_triangular_root, matmul
from meshgp.support.memory import check_memory
from meshgp.support.types import Floats, Indices, Sparse

_ROUNDING_ERROR = 1e-13
_MAX_BLOCK_COUNT = 6


@dataclass(frozen=True, eq=False)
class ModeBasis:
    """Run i is `mean + scores[i] @ vectors`, up to rounding."""

    mean: Floats  # (m,), NaN at absent outputs
    vectors: Floats  # (r, m), 0 at absent outputs
    scores: Floats  # (runs, r)
    measure: Floats  # (m,), the weights of the inner product
    shape: tuple[int, ...]  # of one field

    @cached_property
    def absent_indices(self) -> Indices:
        return np.flatnonzero(np.isnan(self.mean))

    def select_modes(self, indices: Indices) -> "ModeBasis":
        return replace(self, vectors=self.vectors[indices], scores=self.scores[:, indices])

    def combine_modes(self, scores: Floats) -> Floats:
        """Return `scores @ vectors`, from (..., r) to (..., m)."""
        outputs = matmul(scores.reshape(-1, scores.shape[-1]), self.vectors)
        return outputs.reshape(*scores.shape[:-1], -1)

    def reshape_outputs(self, outputs: Floats) -> Floats:
        """Return (..., m) as (..., *shape), after writing NaN to its absent outputs."""
        outputs[..., self.absent_indices] = np.nan
        return outputs.reshape(*outputs.shape[:-1], *self.shape)

    def reconstruct_fields(self, scores: Floats) -> Floats:
        outputs = self.combine_modes(scores)
        outputs += self.mean
        return self.reshape_outputs(outputs)

    def apply_matrix(self, matrix: Sparse) -> "ModeBasis":
        """Return the basis of `matrix @ field`, applied to each component. It is not orthonormal."""
        mean = matrix @ self.mean.reshape(self.shape)
        vectors = np.array([matrix @ vector.reshape(self.shape) for vector in self.vectors])
        vectors = np.where(np.isnan(mean), 0, vectors).reshape(len(vectors), -1)
        variances = matmul(self.scores, vectors).var(axis=0)
        return ModeBasis(mean.ravel(), vectors, self.scores, _invert_variances(variances), mean.shape)


def decompose_fields(
    fields: Floats, domain: Domain | None, may_split: bool
) -> tuple[ModeBasis, list[Floats]]:
    """Return the orthonormal basis, whose modes are ordered by block, and each block's scores.

    This overwrites `fields`.
    """
    outputs = fields.reshape(len(fields), -1)
    first_run = outputs[0].copy()
    outputs -= first_run  # makes a constant output exactly 0
    outputs[:, np.isnan(first_run)] = 0
    offset = outputs.mean(axis=0)
    outputs -= offset
    variances = np.einsum("ij,ij->j", outputs, outputs) / len(outputs)
    variances = variances.reshape(fields.shape[1], -1)
    measure = _compute_measure(variances, domain)

    blocks = _split_outputs(variances, domain) if may_split else [slice(None)]
    check_memory((3 + len(blocks)) * outputs.size, "the decomposition", "use fewer runs or vertices")
    block_scores = [_compute_scores(outputs[:, block] * np.sqrt(measure[block])) for block in blocks]
    scores = np.hstack(block_scores)
    vectors = np.zeros((scores.shape[1], outputs.shape[1]))
    ends = np.cumsum([part.shape[1] for part in block_scores])
    for block, part, rows in zip(blocks, block_scores, np.split(vectors, ends[:-1]), strict=True):
        pseudoinverse = (part / np.sum(part**2, axis=0)).T
        rows[:, block] = matmul(pseudoinverse, outputs[:, block])
    return ModeBasis(first_run + offset, vectors, scores, measure, fields.shape[1:]), block_scores


def _split_outputs(variances: Floats, domain: Domain | None) -> list[slice]:
    """Return a block for each of a few plain outputs, or of a few components, or else a single block.

    `variances` is (vertices, components). Constant outputs and components need no block.
    """
    outputs = np.flatnonzero(variances)
    if domain is None and 0 < len(outputs) <= _MAX_BLOCK_COUNT:
        return [slice(index, index + 1) for index in outputs]
    components = np.flatnonzero(variances.any(axis=0))
    if 0 < len(components) <= _MAX_BLOCK_COUNT:
        return [slice(index, None, variances.shape[1]) for index in components]
    return [slice(None)]


def _compute_measure(variances: Floats, domain: Domain | None) -> Floats:
    """Return inner product weights (m,) in which the unit of each plain output or component cancels."""
    if domain is None:
        return _invert_variances(variances.ravel())
    if variances.shape[1] == 1:
        return domain.vertex_measure
    component_variances = np.average(variances, axis=0, weights=domain.vertex_measure)
    return np.outer(domain.vertex_measure, _invert_variances(component_variances)).ravel()


def _invert_variances(variances: Floats) -> Floats:
    """Return 1 / variances, with a floor that keeps pure rounding error from counting as an output."""
    typical_variance = np.median(variances[variances > 0]) if variances.any() else 1.0
    return 1 / np.maximum(variances, _ROUNDING_ERROR**2 * typical_variance)


def _compute_scores(outputs: Floats) -> Floats:
    """Return U S of the SVD of centred `outputs`, (runs, rank), with rank >= 1 and reproducible signs."""
    left, singular_values, _ = svd(compute_triangular_root(outputs.T))
    rank = np.sum(singular_values > _ROUNDING_ERROR * singular_values[0])
    rank = np.clip(rank, 1, len(outputs) - 1)
    signs = np.sign(left[np.abs(left).argmax(axis=0), np.arange(len(left))])
    scores = left * signs * np.where(singular_values > 0, singular_values, 1)
    return scores[:, :rank]
