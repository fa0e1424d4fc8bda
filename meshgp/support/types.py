"""Type aliases."""

from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Indices = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]
type Array = Any  # a numpy array, a JAX array or a JAX tracer
type Sparse = Any  # a scipy.sparse.csr_array; SciPy ships no types for it
type FilePath = str | PathLike[str]
