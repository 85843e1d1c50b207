"""Writes a plan as C: a function for each kernel, and one for the program that calls them."""

from collections.abc import Sequence
from typing import Any

from cake.export.expressions import Term, translate
from cake.export.interface import Interface, c_dtype, sizes_of
from cake.export.text import Record, Scope, listed, prose, quote, render
from cake.targets import TARGETS


def _position(reference: str | int, items: Sequence[Record]) -> int:
    """A plan refers to an item by its name, or by its position where the name is shared."""
    if isinstance(reference, int):
        return reference
    return [item["name"] for item in items].index(reference)


def _flag(value: object) -> str:
    return "true" if value else "false"


class _Function:
    """The body of a C function that checks a signature."""

    def __init__(self, signature: Record, scope: Scope) -> None:
        self.signature, self.scope = signature, scope
        self.lines: list[str] = []
        self.indent = 2
        self.arguments: list[Record] = signature.get("arguments", [])
        self.values = [scope.declare(argument["name"]) for argument in self.arguments]
        self.sizes = {
            size["name"]: Term(scope.declare(size["name"]), size["min"], size["max"])
            for size in sizes_of(signature)
        }

    def add(self, *lines: str) -> None:
        self.lines += [" " * self.indent + line if line else "" for line in lines]

    def add_list(self, before: str, items: Sequence[str], after: str) -> None:
        self.lines.append(listed(before, items, after, self.indent))

    def evaluate(self, expression: Any) -> str:
        return translate(expression, self.sizes).text

    def value(self, reference: str | int) -> str:
        return self.values[_position(reference, self.arguments)]

    def _row(self, argument: Record, value: str) -> str:
        if "shape" in argument:
            flags = "CAKE_OUT" if argument.get("access", "in") != "in" else "CAKE_IN"
            flags += " | CAKE_STRIDED" * argument.get("strided", False)
            extents = argument["shape"]
            layout = f"{flags}, {argument.get('alignment', 16)}, {len(extents)}"
        else:
            sets_size = argument["dtype"] == "i32" and argument["name"] in self.sizes
            layout, extents = "CAKE_SCALAR, 0, 0", [argument["name"]] * sets_size
        shape = ", ".join(
            f"{{&{self.sizes[each].text}, 0}}" if each in self.sizes else f"{{NULL, {each}}}"
            for each in extents or [0]
        )
        start = f"{quote(argument['name'])}, &{value}, {c_dtype(argument['dtype'])}"
        return f"    {{{start}, {layout}, {{{shape}}}}},"

    def bind(self, binder: str) -> None:
        if self.sizes:
            self.add_list("int64_t ", [f"{size.text} = 0" for size in self.sizes.values()], ";")
            self.add("const cake_size sizes[] = {")
            for size in sizes_of(self.signature):
                name, domain = size["name"], f"{size['min']}, {size['max']}, {size['multiple_of']}"
                self.add(f"    {{{quote(name)}, &{self.sizes[name].text}, {domain}}},")
            self.add("};")
        if self.arguments:
            rows = map(self._row, self.arguments, self.values)
            self.add("const cake_argument arguments[] = {", *rows, "};")
        sizes = "CAKE_LIST(sizes)" if self.sizes else "NULL, 0"
        arguments = "CAKE_LIST(arguments)" if self.arguments else "NULL, 0"
        self.add(f"const cake_frame frame = {{call, {sizes}, {arguments}}};")
        self.add(f"if (!{binder}(&frame))", "  return;")
        self.require(self.signature)

    def require(self, owner: Record) -> None:
        for each in owner.get("requirements", ()):
            condition = translate(["ne", each["condition"], 0], self.sizes)
            if (plain := translate(each["condition"], self.sizes)).is_flag:
                condition = plain
            self.add_list("cake_require(", ["&frame", condition.text, quote(each["message"])], ");")

    def define(self, name: str, parameters: Sequence[str]) -> str:
        head = listed(f"static void {name}(", ["cake_call *call", *parameters], ") {")
        return "\n".join([head, *self.lines, "}"])


class _Kernel(_Function):
    def _parameter(self, parameter: Record) -> str:
        if "size" in parameter:
            return self.sizes[parameter["size"]].text
        if "pointer" in parameter:
            return f"{self.value(parameter['pointer'])}.data"
        if "scalar" in parameter:
            return f"{self.value(parameter['scalar'])}.bits"
        if "stride" in parameter:
            return f"{self.value(parameter['stride'])}.strides[{parameter['dimension']}]"
        tensor = self.value(parameter["map"])
        name = self.scope.declare(f"{tensor}_map")
        tiling = f".box = {{{', '.join(map(str, parameter['box']))}}}"
        tiling += f", .swizzle = {parameter.get('swizzle', 0)}"
        tiling += ", .stores = true" * parameter.get("stores", False)
        self.add(f"cake_map {name};")
        operands = [f"&{name}", quote(parameter["map"]), f"&{tensor}", f"(cake_tiling){{{tiling}}}"]
        self.add_list("cake_encode(", ["call", *operands], ");")
        return name

    def write(self, function: str, index: int, is_step: bool) -> str:
        kernel = self.signature
        if is_step:
            self.add(f"call->step = cake_kernels[{index}].name;")
        self.bind("cake_bind_kernel")
        self.add("")
        grid = [self.evaluate(axis) for axis in kernel["grid"]]
        if any(_mentions(axis, "resident_ctas") for axis in kernel["grid"]):
            self.add(f"const int64_t resident_ctas = call->gpu->resident_ctas[{index}];")
        self.add_list("const int64_t grid[] = {", grid, "};")
        self.add(f"cake_check_grid(&frame, {index}, grid);")
        parameters = [f"&{self._parameter(each)}" for each in kernel.get("parameters", ())]
        self.add_list("void *parameters[] = {", parameters or ["NULL"], "};")
        self.add(f"cake_launch(call, {index}, grid, parameters);")
        return self.define(function, [f"cake_value {value}" for value in self.values])


def _mentions(expression: Any, name: str) -> bool:
    if not isinstance(expression, list):
        return False
    return expression[0] == name or any(_mentions(each, name) for each in expression[1:])


class _Program(_Function):
    """Each route is written out whole, with the workspaces and steps that all routes share."""

    def __init__(self, plan: Record, functions: Sequence[str]) -> None:
        super().__init__(plan["program"], Scope(functions))
        self.kernels, self.functions = plan["kernels"], functions
        self.workspaces: list[Record] = self.signature.get("workspaces", [])
        self.parts: dict[int, str] = {}

    def _tensor(self, operand: Record) -> tuple[Record, str]:
        """The declaration and the variable of an argument or a workspace."""
        if "argument" in operand:
            position = _position(operand["argument"], self.arguments)
            return self.arguments[position], self.values[position]
        position = _position(operand["workspace"], self.workspaces)
        return self.workspaces[position], self.parts[position]

    def _operand(self, operand: Record, wanted: Record) -> str:
        dtype = c_dtype(wanted["dtype"])
        if "bits" in operand:
            bits = operand["bits"] % 2**64
            is_plain = wanted["dtype"].startswith("i") and bits < 2**31
            return f"cake_bits({dtype}, {bits if is_plain else hex(bits)})"
        if "integer" in operand:
            number = self.evaluate(operand["integer"])
            return f"cake_integer(call, {quote(wanted['name'])}, {dtype}, {number})"
        return self._tensor(operand)[1]

    def _step(self, step: Record) -> None:
        if guarded := "guard" in step:
            self.add(f"if ({self._condition(step['guard'])})")
        self.indent += 2 * guarded
        if "fill" in step:
            declared, variable = self._tensor(step["fill"][0])
            value = self._operand(step["fill"][1], declared)
            self.add_list("cake_fill(", ["call", f"&{variable}", value], ");")
        else:
            index = _position(step["launch"], self.kernels)
            wanted = self.kernels[index].get("arguments", ())
            operands = map(self._operand, step.get("operands", ()), wanted)
            self.add_list(f"{self.functions[index]}(", ["call", *operands], ");")
        self.indent -= 2 * guarded

    def _condition(self, expression: Any) -> str:
        term = translate(expression, self.sizes)
        return term.text if term.is_flag else self.evaluate(["ne", expression, 0])

    def _steps(self, route: int | None) -> None:
        scope, self.parts = Scope(self.scope.taken), {}
        steps = [s for s in self.signature.get("steps", ()) if s.get("route", route) == route]
        operands = [each for s in steps for each in s.get("operands", s.get("fill", ()))]
        used = {_position(o["workspace"], self.workspaces) for o in operands if "workspace" in o}
        for position, part in enumerate(self.workspaces):
            if part.get("route", route) != route:
                continue
            self.parts[position] = variable = scope.declare(part["name"])
            extents = ", ".join(map(self.evaluate, part["shape"])) or "0"
            layout = f"{c_dtype(part['dtype'])}, {part.get('alignment', 16)}, {len(part['shape'])}"
            items = ["&frame", quote(part["name"]), layout, f"(int64_t[]){{{extents}}}"]
            result = f"cake_value {variable} = " * (position in used)
            self.add_list(f"{result}cake_take(", items, ");")
        alignment = max((part.get("alignment", 16) for part in self.workspaces), default=1)
        self.add(f"if (!cake_begin_steps(&frame, {alignment}))", "  return;")
        for step in steps:
            self._step(step)

    def write(self) -> str:
        copies = [f"{value} = values[{index}]" for index, value in enumerate(self.values)]
        self.add_list("cake_value " if copies else "(void)values", copies, ";")
        self.bind("cake_bind")
        self.add("")
        routes = self.signature.get("routes", ())
        for index, route in enumerate(routes):
            self.add(f"{'} else ' * (index > 0)}if ({self._condition(route['guard'])}) {{")
            self.indent += 2
            self.add(f"// {prose(route['name'])}")
            self.require(route)
            self._steps(index)
            self.indent -= 2
        if routes:
            self.add("} else {", "  cake_no_route(&frame);", "}")
        else:
            self._steps(None)
        return self.define("cake_program", ["cake_value *values"])


def _table_row(kernel: Record) -> str:
    cluster = ", ".join(map(str, kernel.get("cluster", (1, 1, 1))))
    shape = f"{kernel['threads']}, {kernel.get('shared', 0)}, {{{cluster}}}"
    order = f"{_flag(kernel.get('cooperative'))}, {_flag(kernel.get('dependent'))}"
    return f"    {{{quote(kernel['name'])}, {shape}, {order}}},"


def write_header(interface: Interface) -> str:
    return render(
        "header.h",
        name=interface.name,
        guard=f"CAKE_PACKAGE_{interface.name}_H",
        program=interface.title,
        target=interface.target,
        signature=interface.describe("//   "),
        **interface.prototypes("CAKE_EXPORTED "),
    )


def write_launcher(interface: Interface) -> str:
    plan, kernels = interface.plan, interface.plan["kernels"]
    scope = Scope(f"{interface.name}_{s}" for s in ("launch", "workspace_bytes", "load", "error"))
    names = [scope.declare(f"step_{kernel['name']}") for kernel in kernels]
    launched = {step.get("launch") for step in interface.program.get("steps", ())}
    functions = [
        _Kernel(kernel, Scope()).write(name, index, kernel["name"] != interface.program["name"])
        for index, (kernel, name) in enumerate(zip(kernels, names, strict=True))
        if kernel["name"] in launched
    ]
    # Statements, since C leaves the order of an initialiser's calls open.
    views = [f"  cake_value values[{max(len(interface.arguments), 1)}];"]
    for index, each in enumerate(interface.arguments):
        reader = "view" if each.kind == "tensor" else each.kind
        dtype = "" if each.kind == "tensor" else f"{c_dtype(each.declared['dtype'])}, "
        operands = f"call, {quote(each.name)}, {dtype}{each.identifier}"
        views.append(f"  values[{index}] = cake_{reader}({operands});")
    parameters = ["cake_call *call", *(each.c_parameter for each in interface.arguments)]
    return render(
        "launcher.c",
        name=interface.name,
        program=interface.title,
        capability=TARGETS[interface.target].capability,
        count=len(kernels),
        table="\n".join(map(_table_row, kernels)),
        functions="\n\n".join([*functions, _Program(plan, names).write()]),
        run=listed("static cake_status cake_start(", parameters, ")"),
        views="\n".join(views),
        start=f"cake_start({', '.join(['&call', *interface.identifiers])})",
        **interface.prototypes(),
    )
