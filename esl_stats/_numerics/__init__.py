"""Numerical routines on float64 arrays, without labels or input validation."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Indices = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]
type Labels = NDArray[Any]  # values of any type, such as class labels

EPS = float(np.finfo(np.float64).eps)
