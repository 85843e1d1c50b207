"""Compares an output with its reference, element by element, on NumPy or PyTorch arrays."""

import math
from typing import Any

import numpy as np

from cake.errors import UsageError
from cake.harness import dtypes
from cake.harness.arrays import Array, DType
from cake.harness.contract import Tolerance


def default_tolerance(dtype: DType) -> Tolerance | None:
    """Exact for integers. For floats, a unit in the last place and room to accumulate in fp32."""
    if dtypes.is_integer(dtype):
        return None
    return Tolerance(relative=max(dtypes.epsilon(dtype), 1e-5), absolute=1e-4)


def _within(output: Array, reference: Array, tolerance: Tolerance | None) -> Array:
    equal = output == reference
    if tolerance is None:
        return equal
    # An infinite reference is matched exactly, and must not widen the bound on the others.
    finite = abs(reference) < math.inf
    squares = reference * reference
    squares[~finite] = 0
    mean = squares.mean(-1)[..., None] if tolerance.per_row else squares.mean()
    if tolerance.floor:
        mean = mean.clip(tolerance.floor**2 * float(squares.mean()))
    bound = tolerance.relative * abs(reference) + tolerance.absolute * mean**0.5
    return equal | (finite & (abs(output - reference) <= bound))


def compare(name: str, output: Array, reference: Any, tolerance: Tolerance | None) -> list[str]:
    """Describes the wrong elements, if there are any. A NaN is never right."""
    total = math.prod(output.shape)
    if total == 0:
        return []
    with np.errstate(invalid="ignore"):
        right = reference(output) if callable(reference) else _within(output, reference, tolerance)
    if tuple(np.shape(right)) != tuple(output.shape):
        raise UsageError(
            f"the oracle's mask for `{name}` needs shape {tuple(output.shape)}, "
            f"but has {tuple(np.shape(right))}"
        )
    wrong = total - int(right.sum())
    if wrong == 0:
        return []
    first = int((right.reshape(-1) * 1).argmin())
    index = tuple(int(i) for i in np.unravel_index(first, tuple(output.shape)))
    message = (
        f"{wrong} of {total} elements of `{name}` are wrong; "
        f"the first, at {list(index)}, is {output[index].item():.7g}"
    )
    if not callable(reference):
        message += f" and should be {reference[index].item():.7g}"
    if nans := int((output != output).sum()):
        message += f"; {nans} are NaN, as unwritten elements are"
    return [message]
