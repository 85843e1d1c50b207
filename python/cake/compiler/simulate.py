"""Runs a kernel on NumPy arrays, without a GPU."""

from __future__ import annotations

import json
import numbers
from typing import TYPE_CHECKING, Any, Literal

from cake import _cake
from cake.compiler.check import encode_options
from cake.compiler.source import Source, source_of
from cake.errors import CompileError, UsageError
from cake.findings import Report

if TYPE_CHECKING:
    from cake.lang import Definition

Timing = Literal["early", "late", "random"]

_DTYPES = {
    "int8": "i8",
    "int16": "i16",
    "int32": "i32",
    "int64": "i64",
    "float8_e4m3fn": "f8e4m3",
    "float8_e5m2": "f8e5m2",
    "float16": "f16",
    "bfloat16": "bf16",
    "float32": "f32",
}


def describe_argument(name: str, value: Any) -> int | float | _cake.HostArray:
    # NumPy takes longer to import than a kernel takes to check.
    import numpy as np

    if isinstance(value, numbers.Integral):
        if not -(2**63) <= int(value) < 2**63:
            raise UsageError(f"argument {name} does not fit in 64 bits: {value}")
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    if not isinstance(value, np.ndarray):
        kind = type(value).__name__
        raise UsageError(f"argument {name} needs a NumPy array or a number, but got {kind}")
    if not value.dtype.isnative:
        raise UsageError(f"argument {name} needs the machine's own byte order")
    width = max(value.itemsize, 1)
    if any(stride % width for stride in value.strides):
        raise UsageError(
            f"argument {name} needs strides of whole elements, but has {value.strides} bytes"
        )
    return (
        _DTYPES.get(value.dtype.name, value.dtype.name),
        value.ctypes.data,
        value.flags.writeable,
        list(value.shape),
        [stride // width for stride in value.strides],
    )


def simulate(
    source: Definition | Source | str,
    /,
    *args: Any,
    seed: int = 0,
    warps: Timing = "early",
    copies: Timing = "late",
    products: Timing = "late",
    eager_role: str | None = None,
    lazy_role: str | None = None,
    multiprocessors: int | None = None,
    resident_clusters: int | None = None,
    keep_going: bool = False,
    budget: int | None = None,
    **parameters: Any,
) -> Report:
    """Runs a kernel or a program on NumPy arrays and numbers, and writes its outputs in place.

    The run is judged by the order that its synchronisation guarantees, so a race is a finding
    even when the outputs are right. The other options choose among the timings that it allows:

    - `warps`: `early` favours low warps and low ranks, and `late` high ones.
    - `copies`, `products`: when TMA copies and `wgmma` take effect.
    - `seed` decides the timings that are `random`.
    - `eager_role` runs whenever it can, and `lazy_role` only when nothing else can.
    - `multiprocessors` sizes a persistent grid, of which `resident_clusters` run side by side.
    - `keep_going` runs on after an error, as the hardware would.
    - `budget` is the most warp instructions to run; beyond it the verdict is `undecided`.

    `parameters` are the definition's compile-time parameters, and `target`. Arguments that do not
    fit the signature raise `UsageError`.
    """
    options = {
        "seed": seed,
        "warps": warps,
        "copies": copies,
        "products": products,
        "eager_role": eager_role,
        "lazy_role": lazy_role,
        "multiprocessors": multiprocessors,
        "resident_clusters": resident_clusters,
        "keep_going": keep_going,
        "budget": budget,
    }
    try:
        ir = source_of(source, parameters)
    except CompileError as error:
        return Report("fail", error.findings)
    values = [describe_argument(str(position), value) for position, value in enumerate(args, 1)]
    return Report.from_json(
        json.loads(_cake.simulate(ir.text, ir.name, values, encode_options(options)))
    )
