"""Runs the gates on a kernel, without tensors and without a GPU."""

from __future__ import annotations

import json
import operator
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from cake import _cake
from cake.compiler.source import Source, source_of
from cake.errors import CompileError, UsageError
from cake.findings import Report

if TYPE_CHECKING:
    from cake.lang import Definition


def encode_options(options: Mapping[str, Any]) -> str:
    def as_integer(value: Any) -> int:
        try:
            return operator.index(value)
        except TypeError:
            raise UsageError(f"needs an integer, a flag or a name, but got {value!r}") from None

    return json.dumps(options, default=as_integer)


def split_shape(
    source: object, shape: Mapping[str, int] | None, parameters: dict[str, Any]
) -> dict[str, int]:
    """Moves the entries of `shape` that are compile-time parameters, and returns the sizes."""
    if not isinstance(shape, Mapping | None):
        raise UsageError(f"`shape` needs a value for each name, but got {shape!r}")
    sizes = {str(name): size for name, size in (shape or {}).items()}
    for name in getattr(source, "parameters", ()):
        if name in sizes and parameters.setdefault(name, sizes[name]) != sizes.pop(name):
            raise UsageError(f"`{name}` has one value in the shape and another as a parameter")
    return sizes


def check_ir(ir: str, name: str, shape: Mapping[str, int], budget: int | None) -> Report:
    """Checks IR text that was read from the file `name`."""
    options = encode_options(
        {"shape": {str(size): shape[size] for size in shape}, "budget": budget}
    )
    return Report.from_json(json.loads(_cake.check(ir, name, options)))


def check(
    source: Definition | Source | str,
    /,
    *,
    shape: Mapping[str, int] | None = None,
    budget: int | None = None,
    **parameters: Any,
) -> Report:
    """Checks a kernel or a program for hangs, races, and faults of layout and bounds.

    The sizes that `shape` does not fix range over their declared domains. `budget` is the most
    warp instructions that one case may run; a case that needs more makes the verdict `undecided`.
    `parameters` are the definition's compile-time parameters, and `target`.

    A fault of the kernel is a finding of the report, never an exception.
    """
    sizes = split_shape(source, shape, parameters)
    try:
        ir = source_of(source, parameters)
    except CompileError as error:
        return Report("fail", error.findings)
    return check_ir(ir.text, ir.name, sizes, budget)
