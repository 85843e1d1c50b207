"""What the contracts of clustering and search share."""

import importlib
import importlib.util
import sys

from cake.harness import Baseline

FP32_ROUNDOFF = 2.0**-24
# An oracle holds this many distances at a time.
BLOCK = 2**28


def scores(rows, others, squares, xp):
    """Yields |other|^2 - 2 row.other, for a block of the rows at a time."""
    step = max(BLOCK // len(others), 1)
    for first in range(0, len(rows), step):
        block = rows[first : first + step]
        if xp.__name__ == "torch":
            yield xp.addmm(squares, block, others.T, alpha=-2)
        else:
            yield squares - 2 * block @ others.T


def flashlib_module(primitive, name):
    """Imports flashlib's Triton kernels without the CuTe DSL, which their package loads."""
    package = f"flashlib.primitives.{primitive}"
    if package not in sys.modules:
        sys.modules[package] = importlib.util.module_from_spec(importlib.util.find_spec(package))
    return importlib.import_module(f"{package}.triton.{name}")


def flashlib(configurations):
    return Baseline("flashlib", configurations, packages=["flashlib", "triton"])


def small_integers(random, shape):
    return random.integers(-1, 2, shape)


def normal(scale, mean=0):
    return lambda random, shape: mean + scale * random.normal(shape)
