"""Imports a FlashInfer-Bench Definition as a contract.

A Definition names axes, inputs and outputs, and has a PyTorch function `run` as its reference.
It leaves the values of variable axes and of scalars to its workloads, so those are given here.
"""

import ast
import json
import pprint
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cake.errors import DeviceError, UsageError
from cake.harness import dtypes
from cake.harness.contract import (
    Baseline,
    Case,
    Contract,
    Function,
    Input,
    Output,
    Scalar,
    Shape,
    Tensor,
    Tolerance,
    taking,
)
from cake.harness.loading import read_json
from cake.runtime import numpy_dtype

Definition = Mapping[str, Any]

DTYPES = {
    "float32": "f32",
    "float16": "f16",
    "bfloat16": "bf16",
    "float8_e4m3fn": "f8e4m3",
    "float8_e4m3": "f8e4m3",
    "float8_e5m2": "f8e5m2",
    "int64": "i64",
    "int32": "i32",
    "int16": "i16",
    "int8": "i8",
}
# The most that a variable axis is in the small shape.
_SMALL = 8


def check_definition(definition: Any) -> None:
    members = {"name": str, "axes": dict, "inputs": dict, "outputs": dict, "reference": str}
    for name, kind in members.items():
        if not isinstance(definition, dict) or not isinstance(definition.get(name), kind):
            what = "a string" if kind is str else "an object"
            raise UsageError(f"a FlashInfer-Bench definition needs `{name}`, as {what}")
    for name, axis in definition["axes"].items():
        form = (axis.get("type"), type(axis.get("value"))) if isinstance(axis, dict) else None
        if form not in (("const", int), ("var", type(None))):
            raise UsageError(
                f"the axis `{name}` needs to be `var`, or `const` with an integer `value`, "
                f"but is {json.dumps(axis)}"
            )
    for name, spec in (*definition["inputs"].items(), *definition["outputs"].items()):
        if not isinstance(spec, dict) or not isinstance(spec.get("shape", 0), list | None):
            raise UsageError(f"`{name}` needs a `shape`, which is a list of axes or null")
        if str(spec.get("dtype")) not in DTYPES:
            known = ", ".join(DTYPES)
            raise UsageError(f"`{name}` has the dtype {spec.get('dtype')}, but CAKE has {known}")
        if unknown := [a for a in spec["shape"] or () if str(a) not in definition["axes"]]:
            raise UsageError(f"`{name}` has the axis `{unknown[0]}`, which is not declared")
    try:
        body = ast.parse(definition["reference"]).body
    except (SyntaxError, ValueError) as error:
        raise UsageError(f"the definition's `reference` is not Python: {error}") from None
    if not any(isinstance(node, ast.FunctionDef) and node.name == "run" for node in body):
        raise UsageError("the definition's `reference` needs a function `run`")


def _holds(definition: Definition, sizes: Shape) -> bool:
    """Constraints on the inputs' contents are left to whoever makes the inputs."""
    axes = {name: axis.get("value") for name, axis in definition["axes"].items()} | dict(sizes)
    for constraint in definition.get("constraints") or ():
        code = compile(constraint, "<constraint>", "eval")
        if set(code.co_names) <= set(axes) and not eval(code, {}, axes):
            return False
    return True


def _argument(name: str, spec: Definition, definition: Definition, value: Any) -> Tensor | Scalar:
    dtype = DTYPES[spec["dtype"]]
    element = numpy_dtype(dtype)
    shape = [definition["axes"][axis].get("value", axis) for axis in spec["shape"] or ()]
    if name in definition["outputs"]:
        # The reference rounds its own result, and perhaps its steps, so it is no exact oracle.
        unit = None if dtypes.is_integer(element) else max(2 * dtypes.epsilon(element), 1e-4)
        tolerance = Tolerance(min(unit, 0.5), min(unit / 2, 0.25)) if unit else None
        return Output(name, dtype, *(shape or [1]), tolerance=tolerance)
    if shape and value is None and dtypes.is_integer(element):
        raise UsageError(
            f"the definition does not say what the integer tensor `{name}` holds; write a contract "
            f"that calls `cake.harness.flashinfer.make_contract` with `values={{'{name}': ...}}`"
        )
    if shape:
        return Input(name, dtype, *shape, value=value)
    if value is None:
        raise UsageError(f"the definition leaves the scalar `{name}` open; use --set {name}=VALUE")
    return Scalar(name, value if callable(value) or dtypes.is_integer(element) else float(value))


def _reference(definition: Definition) -> tuple[Any, Function]:
    """PyTorch, and a function from the inputs by name to the outputs by name."""
    try:
        import torch
    except ImportError as error:
        raise DeviceError(f"a FlashInfer-Bench reference needs PyTorch: {error}") from None
    scope: dict[str, Any] = {}
    exec(compile(definition["reference"], "<reference>", "exec"), scope)

    def run(inputs: Mapping[str, Any]) -> dict[str, Any]:
        result = scope["run"](*(inputs[name] for name in definition["inputs"]))
        if not isinstance(result, Mapping):
            listed = result if isinstance(result, tuple | list) else [result]
            result = dict(zip(definition["outputs"], listed, strict=True))
        return {name: torch.atleast_1d(torch.as_tensor(each)) for name, each in result.items()}

    return torch, run


def make_contract(
    definition: Definition,
    shape: Shape,
    values: Mapping[str, Any] | None = None,
    small: Shape | None = None,
) -> Contract:
    """`shape` has the timed value of each variable axis. Constant axes become constants.

    `values` gives the scalars, and makes those inputs for which normal numbers will not do, as an
    `Input`'s `value` does. The reference is both the oracle and the baseline.
    """
    check_definition(definition)
    variable = [name for name, axis in definition["axes"].items() if axis["type"] == "var"]
    if set(shape) != set(variable):
        needed = ",".join(f"{name}=..." for name in variable) or "nothing"
        raise UsageError(f"the definition's variable axes need values: use --shape with {needed}")
    if not _holds(definition, shape):
        raise UsageError(f"the shape breaks the constraints {definition['constraints']}")
    specs = {**definition["inputs"], **definition["outputs"]}
    arguments = [_argument(n, spec, definition, (values or {}).get(n)) for n, spec in specs.items()]
    if small is None:
        small = {name: min(size, _SMALL) for name, size in shape.items()}
        small = small if _holds(definition, small) else shape
    ragged = {"ones": dict.fromkeys(variable, 1), "odd": {n: 2 * s + 1 for n, s in small.items()}}

    def oracle(xp: Any, **inputs: Any) -> dict[str, Any]:
        torch, run = _reference(definition)
        for each in arguments:
            if isinstance(each, Tensor) and each.is_input:
                dtype = getattr(torch, numpy_dtype(each.dtype).name)
                inputs[each.name] = torch.as_tensor(inputs[each.name]).to(dtype)
        outputs = {n: t.double() if t.is_floating_point() else t for n, t in run(inputs).items()}
        return {n: each.cpu().numpy() if xp is np else each for n, each in outputs.items()}

    def baseline(**inputs: Any) -> Function:
        run = _reference(definition)[1]
        return lambda: run(inputs)

    return Contract(
        arguments=arguments,
        oracle=taking(["xp", *definition["inputs"]], oracle),
        small=small,
        shapes=[shape],
        cases=[
            Case(n, sizes) for n, sizes in ragged.items() if sizes and _holds(definition, sizes)
        ],
        baseline=Baseline("the reference", taking(list(definition["inputs"]), baseline), ["torch"]),
    )


def read_definition(path: Path) -> Definition:
    definition: Definition = read_json(path)
    check_definition(definition)
    return definition


def convert(path: Path, shape: Shape, settings: Mapping[str, Any]) -> tuple[str, str]:
    """The workload's name, and the text of a contract's file that holds the definition."""
    definition = read_definition(path)
    values = {name: value for name, value in settings.items() if name in definition["inputs"]}
    about = f"{definition.get('description') or ''}\nIt computes:\n{definition['reference']}"
    lines = [
        repr(about.strip()),
        "from cake.harness.flashinfer import make_contract",
        f"definition = {pprint.pformat(definition, sort_dicts=False)}",
        f"contract = make_contract(definition, shape={dict(shape)}, values={values})",
    ]
    return re.sub(r"\W", "_", definition["name"], flags=re.ASCII), "\n\n".join(lines) + "\n"
