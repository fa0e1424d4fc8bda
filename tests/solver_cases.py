"""Each solver, on in-memory and on streamed rows. All cases must give the same posterior."""

from dataclasses import dataclass
from unittest.mock import patch

import numpy as np

import meshgp as mg

ALL_MODES = 10**6


@dataclass(frozen=True)
class SolverCase:
    solver: str
    streamed: bool = False

    def __str__(self):
        return f"streamed {self.solver}" if self.streamed else self.solver

    def fit(self, sites, y, kernel=None, *, noise_sd=None, covariates=None, **options):
        """Unless a rank is given, the low-rank solver has every mode. A stream has three blocks."""
        rank = ALL_MODES if self.solver == "low-rank" else None
        options = {"kernel": kernel, "solver": self.solver, "rank": rank} | options
        if not self.streamed:
            return mg.fit(sites, y, noise_sd=noise_sd, covariates=covariates, **options)
        with patch("meshgp.fitting.streams.chunks.BLOCK_ROWS", -(-np.shape(y)[0] // 3)):
            return mg.fit([(sites, y, noise_sd, covariates)], **options)


IN_MEMORY = [SolverCase(solver) for solver in ("dense", "replicated", "low-rank", "sparse")]
SOLVER_CASES = [*IN_MEMORY, SolverCase("low-rank", streamed=True), SolverCase("sparse", streamed=True)]
