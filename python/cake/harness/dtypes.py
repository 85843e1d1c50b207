"""What the harness asks about an element type."""

from typing import Any

import numpy as np


def is_integer(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "iu"


def epsilon(dtype: np.dtype[Any]) -> float:
    """The gap between 1 and the next number."""
    if dtype.kind == "f" and dtype.itemsize > 1:
        return float(np.finfo(dtype).eps)
    # It takes most of a second to import, so only the types that need it pay for that.
    import ml_dtypes

    return float(ml_dtypes.finfo(dtype).eps)
