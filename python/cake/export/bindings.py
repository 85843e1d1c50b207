"""The TVM-FFI and PyTorch bindings of a package, over its C interface."""

from collections.abc import Sequence

from cake.export.interface import Interface
from cake.export.text import listed, quote, render


def usage(names: Sequence[str]) -> str:
    """What a call with another number of arguments is told, as a C literal."""
    return quote(f"needs {len(names)} arguments ({', '.join(names)})")


def write_tvm_ffi(interface: Interface) -> str:
    name, arguments = interface.name, interface.arguments
    reads = [
        f"cake_ffi_{each.kind}(&args[{index}], {quote(each.name)}, &given->{each.identifier})"
        for index, each in enumerate(arguments)
    ]
    passed = ["&" * (each.kind == "tensor") + f"given->{each.identifier}" for each in arguments]
    members = [f"  {each.c_type} {each.identifier};" for each in arguments]
    rest = ["workspace.data", "workspace.bytes", "stream"]
    return render(
        "tvm_ffi.c",
        name=name,
        program=interface.title,
        count=len(arguments),
        members="\n".join(members) or "  char none;",
        reads=" &&\n         ".join(reads) or "args || given",
        usage=usage([each.name for each in arguments]),
        device=f"given->{interface.tensors[0].identifier}.device" if interface.tensors else -1,
        has_workspace=f"/*the plan has a workspace=*/{str(interface.has_workspace).lower()}",
        measure=listed(f"{name}_workspace_bytes(", [*passed, "bytes"], ")", 9).lstrip(),
        launch=listed(f"{name}_launch(", passed + rest, ")", 13).lstrip(),
    )


def write_torch(interface: Interface) -> str:
    arguments, tensors = interface.arguments, interface.tensors
    outputs = [each.identifier for each in tensors if each.access != "in"]
    types = {"tensor": "Tensor", "integer": "SymInt", "real": "float"}
    schema = [
        types[each.kind] + f"(a{index}!)" * (each.access != "in") + f" {each.identifier}"
        for index, each in enumerate(arguments)
    ]
    current = '_torch.device("cuda", _torch.cuda.current_device())'
    return render(
        "torch.py",
        name=interface.name,
        program=interface.title,
        signature=interface.describe("    "),
        arguments=", ".join(interface.identifiers),
        parameters="".join(f"{identifier}, " for identifier in interface.identifiers),
        conversions="\n".join(f"        _{a.kind}({a.name!r}, {a.identifier})," for a in arguments),
        mutated=repr([*outputs, "workspace"]),
        schema=", ".join([*schema, "Tensor(w!)? workspace"]),
        device=f"{tensors[0].identifier}.device" if tensors else current,
        has_workspace=interface.has_workspace,
    )
