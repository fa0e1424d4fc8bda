"""The posterior covariance after further measurements, which does not depend on their values."""

import numpy as np

from meshgp.design.candidates import CandidateSet
from meshgp.kernels import Ambient
from meshgp.linalg.dense import matmul
from meshgp.posterior import Posterior
from meshgp.support.memory import check_memory
from meshgp.support.types import Floats, Indices


class ConditionalCovariance:
    """K - V'V over `candidates.points`, where V gains a row with each of up to `count` measurements."""

    def __init__(self, post: Posterior, candidates: CandidateSet, count: int) -> None:
        points = candidates.points
        check_memory(
            (count + 1000) * len(points),
            f"selecting {count:,} of {len(points):,} points",
            "lower {count}, and update the posterior between batches",
        )
        self.post = post
        self.candidates = candidates
        self.count = count
        self.selected: list[int] = []
        # At every vertex, the posterior may have cached its mean and variance.
        is_everywhere = post.domain is not None and np.array_equal(
            points.corners, post.domain.everywhere().corners
        )
        self.field = post.predict(None if is_everywhere else points, covariates=candidates.covariates)
        self.variances = self.field.variance[: len(candidates.noise_variances)].copy()
        # With less noise than this, the information in a measurement is rounding error.
        min_noise_variance = max(1e-9 * self.variances.max(), np.finfo(float).tiny)
        self.noise_variances = np.maximum(candidates.noise_variances, min_noise_variance)
        # Whether the kernel is evaluated for each pair of points, not applied to the whole domain.
        self.is_pairwise = post.domain is None or any(isinstance(part, Ambient) for part in post.kernel.parts)
        self._updates = np.empty((count, len(points)))

    def multiply_columns(self, indices: Indices, weights: Floats) -> Floats:
        """Return the covariance of all points with the distinct points `indices`, times `weights`."""
        if self.is_pairwise:
            points = self.candidates.points[indices]
            other = self.post.predict(points, covariates=self.candidates.covariates[indices])
            product = self.field.cov_times(weights, other)
        else:
            padded_weights = np.zeros((len(self.candidates.points), weights.shape[1]))
            padded_weights[indices] = weights
            product = self.field.cov_times(padded_weights)
        updates = self._updates[: len(self.selected)]
        return product - matmul(updates.T, matmul(updates[:, indices], weights)) if self.selected else product

    def compute_columns(self, indices: Indices, is_dense: bool) -> Floats:
        """Return the columns `indices`. With `is_dense`, all of K is formed and cached."""
        if not is_dense:
            return self.multiply_columns(indices, np.eye(len(indices)))
        updates = self._updates[: len(self.selected)]
        columns = self.field.cov[indices].T
        return columns - matmul(updates.T, updates[:, indices]) if self.selected else columns

    def add_measurement(self, index: int, column: Floats) -> Floats:
        """Select a candidate, given its covariance with all points, and return the new row of V."""
        variance = max(column[index], self.variances[index])
        update = column / np.sqrt(variance + self.noise_variances[index])
        self._updates[len(self.selected)] = update
        self.variances = np.maximum(self.variances - update[: len(self.variances)] ** 2, 0)
        self.selected.append(int(index))
        return update
