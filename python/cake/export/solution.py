"""A package as a FlashInfer-Bench Solution: its sources, behind a Definition's arguments."""

import json
import math
from collections.abc import Mapping
from typing import Any

from cake.errors import UsageError
from cake.export.bindings import usage
from cake.export.interface import Argument, Interface
from cake.export.text import Record, render
from cake.harness.flashinfer import DTYPES, Definition, check_definition

# What supplies an argument: an input or an output of the definition, or a number.
Supplier = str | int | float


def _role(is_tensor: bool, is_output: bool) -> str:
    return "output" if is_output else "input tensor" if is_tensor else "scalar"


def _check_pair(argument: Argument, name: str, spec: Definition, axes: Definition) -> None:
    declared, pair = argument.declared, f"`{argument.name}` and the definition's `{name}`"
    dtype = DTYPES[spec["dtype"]]
    if argument.kind != "tensor":
        if argument.kind == "integer" and not dtype.startswith("i"):
            raise UsageError(f"{pair} need to be integers, but the latter is {dtype}")
        return
    if dtype != declared["dtype"]:
        raise UsageError(f"{pair} need one type, but have {declared['dtype']} and {dtype}")
    shape = [axes[axis].get("value", axis) for axis in spec["shape"]]
    if len(shape) != len(declared["shape"]) or any(
        isinstance(ours, int) and ours != theirs and isinstance(theirs, int)
        for ours, theirs in zip(declared["shape"], shape, strict=True)
    ):
        raise UsageError(f"{pair} need one shape, but have {declared['shape']} and {shape}")


def _check_number(argument: Argument, number: Any) -> None:
    kinds = {"integer": (int,), "real": (int, float), "tensor": ()}[argument.kind]
    if not isinstance(number, kinds) or not -(2**63) < number < 2**63 or math.isnan(number):
        raise UsageError(f"`{argument.name}` cannot be bound to {number!r}")


def pair(
    interface: Interface, definition: Definition, bound: Mapping[str, Supplier]
) -> list[Supplier]:
    """Each argument takes what `bound` says, or its namesake, or else the next one of its role."""
    specs = {**definition["inputs"], **definition["outputs"]}
    roles = {n: _role(s["shape"] is not None, n in definition["outputs"]) for n, s in specs.items()}
    own = {each.name: each for each in interface.arguments}
    if unknown := [name for name in bound if name not in own]:
        raise UsageError(f"there is no argument `{unknown[0]}` to bind; there are {', '.join(own)}")
    chosen = {name: name for name in own if name in specs and name not in bound.values()} | dict(
        bound
    )
    for name, argument in own.items():
        role = _role(argument.kind == "tensor", argument.access == "out")
        # A tensor that is updated in place may be either.
        allowed = (role, "output") if argument.access == "inout" else (role,)
        if name not in chosen:
            left = [n for n in specs if roles[n] in allowed and n not in chosen.values()]
            if not left:
                advice = f"; bind it to a number, as in --bind {name}=1" * (role == "scalar")
                raise UsageError(f"the definition has no {role} left for `{name}`{advice}")
            chosen[name] = left[0]
        if not isinstance(supplier := chosen[name], str):
            _check_number(argument, supplier)
        elif roles.get(supplier) not in allowed:
            raise UsageError(f"the definition has no {role} `{supplier}` for `{name}`")
        else:
            _check_pair(argument, supplier, specs[supplier], definition["axes"])
    if unused := [name for name in specs if name not in chosen.values()]:
        raise UsageError(f"no argument takes the definition's {roles[unused[0]]} `{unused[0]}`")
    return [chosen[name] for name in own]


def _pass(supplier: Supplier, order: list[str]) -> str:
    if isinstance(supplier, str):
        return f"args[{order.index(supplier)}]"
    if isinstance(supplier, int):
        return f"{{.type_index = kTVMFFIInt, .v_int64 = {int(supplier)}}}"
    return f"{{.type_index = kTVMFFIFloat, .v_float64 = {supplier!r}}}"


def write_solution(
    interface: Interface,
    sources: Mapping[str, str],
    definition: Definition | None,
    bound: Mapping[str, Supplier],
    author: str,
) -> str:
    """Without a definition, it is for one of the package's name, with the kernel's arguments."""
    name, arguments = interface.name, interface.arguments
    suppliers: list[Supplier] = [each.name for each in arguments]
    if definition is None:
        if bound:
            raise UsageError("binding arguments needs a definition")
        order = [each.name for each in sorted(arguments, key=lambda each: each.access == "out")]
    else:
        check_definition(definition)
        order = [*definition["inputs"], *definition["outputs"]]
        suppliers = pair(interface, definition, bound)
    ordered = [
        f"      {_pass(supplier, order)}, // {argument.identifier}"
        for argument, supplier in zip(arguments, suppliers, strict=True)
    ]
    entry = f"{name}_solution"
    glue = render(
        "solution.c",
        name=name,
        entry=entry,
        count=len(order),
        arity=len(arguments),
        usage=usage(order),
        ordered="\n".join(ordered) or "      {0},",
    )
    files = {f"{entry}.c": glue, **sources}
    solution: Record = {
        "name": f"cake_{name}_{interface.target}",
        "definition": definition["name"] if definition else name,
        "author": author,
        "description": f"`{interface.title}` for {interface.target}, exported by CAKE.",
        "spec": {
            "language": "cuda",
            "target_hardware": ["cuda"],
            "entry_point": f"{entry}.c::{entry}",
            "dependencies": [],
            "destination_passing_style": True,
            "binding": "tvm-ffi",
        },
        "sources": [{"path": path, "content": content} for path, content in files.items()],
    }
    return json.dumps(solution, indent=2) + "\n"
