import numpy as np
import pytest
from scipy.linalg import eigh


def _solve_eigenproblem(domain):
    scale = domain.pencil.mass**-0.5
    values, vectors = eigh(scale[:, None] * domain.pencil.stiffness.toarray() * scale)
    return values, scale[:, None] * vectors


@pytest.fixture
def compute_prior():
    """Return a function that gives the dense Matern 3/2 covariance of the vertices, with mean variance 1."""

    def compute_covariance(domain, lengthscale):
        values, vectors = _solve_eigenproblem(domain)
        root = vectors * (1 + values * lengthscale**2 / 3) ** -(0.75 + domain.dimension / 4)
        features = domain.readout @ root
        return features @ features.T * domain.total_measure / (domain.measure @ np.vecdot(root, root))

    return compute_covariance
