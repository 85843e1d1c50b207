"""What the harness asks about an element type."""

from typing import Any

import ml_dtypes
import numpy as np


def is_integer(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "iu"


def epsilon(dtype: np.dtype[Any]) -> float:
    """The gap between 1 and the next number."""
    return float(ml_dtypes.finfo(dtype).eps)
