"""`fit` as a scikit-learn regressor."""

from copy import copy
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from meshgp.domains import Domain
from meshgp.domains.base import check_domain
from meshgp.fitting import fit
from meshgp.kernels import Kernel
from meshgp.support.checks import as_choice, as_floats
from meshgp.support.errors import InputError, import_extra
from meshgp.support.schema import TableSchema
from meshgp.support.types import Floats

if TYPE_CHECKING:
    from sklearn import base
    from sklearn.utils import validation
else:
    base = import_extra("sklearn.base", "sklearn", "meshgp.sklearn")
    validation = import_extra("sklearn.utils.validation", "sklearn", "meshgp.sklearn")


class MeshGPRegressor(base.MultiOutputMixin, base.RegressorMixin, base.BaseEstimator):
    """Gaussian-process regression. The parameters are those of `meshgp.fit`, with `random_state` for `seed`.

    X holds coordinates. With a `domain`, `sites` says what it holds: "vertices" is one column of vertex
    indices or node labels, and "points" is coordinates, which are located within `max_distance`.
    After `fit`, `posterior_` is the whole posterior and `kernel_` its kernel.
    """

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        domain: Domain | None = None,
        sites: str | None = None,
        max_distance: float | None = None,
        trend: Any = "constant",
        noise_sd: float | None = None,
        extra_noise_sd: float | None = None,
        method: str = "bayes",
        rank: int | None = None,
        warp: bool = False,
        solver: str | None = None,
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.domain = domain
        self.sites = sites
        self.max_distance = max_distance
        self.trend = trend
        self.noise_sd = noise_sd
        self.extra_noise_sd = extra_noise_sd
        self.method = method
        self.rank = rank
        self.warp = warp
        self.solver = solver
        self.random_state = random_state

    def fit(self, X: Any, y: Any, noise_sd: Any = None) -> Self:
        """`noise_sd` (n,) gives each row its own known noise, in place of the estimator's."""
        if self.domain is not None:
            check_domain(self.domain)
            as_choice(self.sites, "sites", ("vertices", "points"))
        elif self.sites is not None:
            raise InputError("needs a domain", argument="sites", remedy="give {domain=}, or leave it out")
        validation.validate_data(self, X, y, skip_check_array=True)
        array, y = validation.check_X_y(
            _convert_for_validation(X, "X"),
            _convert_for_validation(y, "y"),
            dtype=self._input_dtype,
            multi_output=True,
            y_numeric=True,
            ensure_min_samples=2,
            estimator=self,
        )
        self.posterior_ = fit(
            self._locate_rows(X, array),
            y,
            self.kernel,
            self.trend,
            noise_sd=self.noise_sd if noise_sd is None else noise_sd,
            extra_noise_sd=self.extra_noise_sd,
            method=self.method,
            rank=self.rank,
            seed=_draw_seed(self.random_state),
            warp=self.warp,
            solver=self.solver,
        )
        self.kernel_ = self.posterior_.kernel
        return self

    def predict(self, X: Any, return_std: bool = False, return_cov: bool = False) -> Any:
        """Return the mean, and optionally the field's sd or covariance. k targets add a last axis."""
        if return_std and return_cov:
            raise InputError("at most one of return_std and return_cov may be true")
        points = self._validate_new_rows(X)
        prediction = self.posterior_.predict(points)
        mean = prediction.mean.copy()
        if return_cov and mean.ndim > 1:
            fields = map(self.posterior_.field, range(mean.shape[1]))
            return mean, np.dstack([field.predict(points).cov for field in fields])
        if return_cov or return_std:
            return mean, np.copy(prediction.cov if return_cov else prediction.sd)
        return mean

    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> Floats:
        """Return joint draws of the field, (q, n_samples) or (q, k, n_samples)."""
        points = self._validate_new_rows(X)
        draws = self.posterior_.sample(n_samples, points, _draw_seed(random_state))
        return np.moveaxis(draws, 0, -1).copy()

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the coefficient of determination."""
        return super().score(X, _convert_for_validation(y, "y"), sample_weight)

    def __sklearn_clone__(self) -> Self:
        """Share the immutable domain among clones, so that its modes are computed once."""
        without_domain = copy(self).set_params(domain=None)
        return base.BaseEstimator.__sklearn_clone__(without_domain).set_params(domain=self.domain)

    @property
    def _input_dtype(self) -> Any:
        return None if self.sites == "vertices" else np.float64

    def _validate_new_rows(self, X: Any) -> Any:
        validation.check_is_fitted(self)
        array = validation.check_array(
            _convert_for_validation(X, "X"), dtype=self._input_dtype, input_name="X"
        )
        validation.validate_data(self, X, reset=False, skip_check_array=True)
        return self._locate_rows(X, array)

    def _locate_rows(self, X: Any, array: Any) -> Any:
        """Return sites or coordinates. `X` itself is passed on if it has column names or time units."""
        if self.domain is not None and self.sites == "vertices":
            if array.shape[1] != 1:
                raise InputError(f"must have one column of vertices, but has {array.shape[1]}", argument="X")
            return self.domain.at(array[:, 0])
        schema = TableSchema.infer(X, "X")
        points = X if schema.names or schema.has_times else array
        return points if self.domain is None else self.domain.locate(points, self.max_distance)


def _convert_for_validation(values: Any, name: str) -> Any:
    """Return masked entries as NaN and times as numbers, as scikit-learn would misread or refuse them."""
    rows = values if isinstance(values, list | tuple) else [values]
    if any(isinstance(row, np.ma.MaskedArray) and np.ma.is_masked(row) for row in rows):
        return as_floats(values, name)
    schema = TableSchema.infer(values, name)
    return schema.encode(values) if schema.has_times else values


def _draw_seed(random_state: Any) -> Any:
    if isinstance(random_state, int | np.integer):
        return random_state
    return validation.check_random_state(random_state).randint(2**31 - 1)
