"""What a package's functions take, as C, Python and people read it."""

from dataclasses import dataclass
from typing import Any

from cake.export.expressions import Term, translate
from cake.export.text import Record, Scope, listed, prose


def c_dtype(dtype: str) -> str:
    return f"CAKE_{dtype.upper()}"


def sizes_of(signature: Record) -> list[Record]:
    """With the defaults filled in."""
    usual = {"min": 1, "max": 2**31 - 1, "multiple_of": 1}
    return [usual | (s if isinstance(s, dict) else {"name": s}) for s in signature.get("sizes", ())]


def title_of(plan: Record) -> str:
    """The author's name: a kernel whose counters need a fill comes in a program `NAME.launch`."""
    program, kernel = plan["program"]["name"], plan["kernels"][0]["name"]
    return str(kernel if program == f"{kernel}.launch" else program)


@dataclass(frozen=True)
class Argument:
    declared: Record
    identifier: str

    @property
    def name(self) -> str:
        return str(self.declared["name"])

    @property
    def kind(self) -> str:
        """`tensor`, `integer` or `real`: the support code has a reader of each name."""
        if "shape" in self.declared:
            return "tensor"
        return "integer" if self.declared["dtype"].startswith("i") else "real"

    @property
    def access(self) -> str:
        return str(self.declared.get("access", "in"))

    @property
    def c_type(self) -> str:
        return {"tensor": "cake_tensor", "integer": "int64_t", "real": "double"}[self.kind]

    @property
    def c_parameter(self) -> str:
        pattern = "const {} *{}" if self.kind == "tensor" else "{} {}"
        return pattern.format(self.c_type, self.identifier)


class Interface:
    """`name` starts each of the package's symbols."""

    def __init__(self, plan: Record, name: str) -> None:
        self.name, self.plan, self.program = name, plan, plan["program"]
        self.title = prose(title_of(plan))
        self.target: str = plan["kernels"][0]["target"]
        scope = Scope([f"{name}_{suffix}" for suffix in ("launch", "workspace_bytes", "error")])
        declared = self.program.get("arguments", ())
        self.arguments = [Argument(each, scope.declare(each["name"])) for each in declared]
        self.identifiers = [argument.identifier for argument in self.arguments]
        self.tensors = [argument for argument in self.arguments if argument.kind == "tensor"]
        self.has_workspace = bool(self.program.get("workspaces"))

    def prototypes(self, prefix: str = "") -> dict[str, str]:
        own = [argument.c_parameter for argument in self.arguments]
        start = f"{prefix}cake_status {self.name}"
        rest = ["void *workspace", "size_t workspace_bytes", "void *stream"]
        return {
            "launch": listed(f"{start}_launch(", own + rest, ")"),
            "measure": listed(f"{start}_workspace_bytes(", [*own, "size_t *bytes"], ")"),
        }

    def _notes(self, tensor: Record) -> list[str]:
        names = {size["name"]: Term(size["name"], 1, 2**31) for size in sizes_of(self.program)}

        def show(expression: Any) -> str:
            return translate(expression, names).text

        shape = f"{tensor['dtype']} [{', '.join(map(show, tensor['shape']))}]"
        notes = [shape, "outer strides are free" if tensor.get("strided") else "contiguous"]
        notes.append(f"aligned to {tensor.get('alignment', 16)} bytes")
        for key, symbol in (("min", ">="), ("max", "<=")):
            notes += [f"elements {symbol} {show(tensor[key])}"] if key in tensor else []
        return notes + [key for key in ("sorted", "distinct", "constant") if tensor.get(key)]

    def describe(self, margin: str) -> str:
        """A line for each argument, size and requirement."""
        width = max(map(len, self.identifiers), default=0)
        lines = []
        for each in self.arguments:
            is_tensor = each.kind == "tensor"
            notes = self._notes(each.declared) if is_tensor else [each.declared["dtype"]]
            lines.append(f"{each.identifier:<{width}}  {each.access:<5}  {', '.join(notes)}")
        for size in sizes_of(self.program):
            step = f", a multiple of {size['multiple_of']}" * (size["multiple_of"] > 1)
            lines.append(f"{size['name']} is from {size['min']} to {size['max']}{step}")
        lines += [f"Required: {each['message']}" for each in self.program.get("requirements", ())]
        return "\n".join(margin + prose(line) for line in lines or ["It has no arguments."])
