"""IR in generic form, as a tree that may be edited into anything. Types stay text."""

import re
from dataclasses import dataclass, field

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|->|[][(){}<>,]')
_HEAD = re.compile(r'(?:(%\w+)(?::\d+)? = )?"([\w.]+)"\(([^)]*)\) ?(.*)')


@dataclass(eq=False)
class Value:
    type: str


@dataclass(eq=False)
class Block:
    arguments: list = field(default_factory=list)
    ops: list = field(default_factory=list)


@dataclass(eq=False)
class Op:
    name: str
    operands: list = field(default_factory=list)
    results: list = field(default_factory=list)
    # A unit attribute is "unit".
    attributes: dict = field(default_factory=dict)
    # Each is a list of blocks.
    regions: list = field(default_factory=list)

    def clone(self, copies=None):
        copies = {} if copies is None else copies

        def define(values):
            copies.update({value: Value(value.type) for value in values})
            return [copies[value] for value in values]

        operands = [copies.get(value, value) for value in self.operands]
        regions = [
            [Block(define(b.arguments), [op.clone(copies) for op in b.ops]) for b in region]
            for region in self.regions
        ]
        return Op(self.name, operands, define(self.results), dict(self.attributes), regions)

    def blocks(self):
        return [block for region in self.regions for block in region]

    def walk(self):
        """Each op inside, with its block."""
        for block in self.blocks():
            for op in block.ops:
                yield op, block
                yield from op.walk()


def _outside_brackets(text):
    """The brackets and commas after which no bracket is open."""
    depth = 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] in "([{<") - (token[0] in ")]}>")
        if depth == 0 and token[0] in ",)]}>":
            yield token


def split(text):
    cuts = [-1, *(token.start() for token in _outside_brackets(text) if token[0] == ","), len(text)]
    return [text[cuts[n] + 1 : cuts[n + 1]].strip() for n in range(len(cuts) - 1) if text]


def _take_group(text):
    """What the first bracket holds, and what follows it."""
    end = next(_outside_brackets(text)).end()
    return text[1 : end - 1], text[end:].lstrip()


def _entries(text):
    pairs = (entry.partition(" = ") for entry in split(text))
    return {name: value or "unit" for name, _, value in pairs}


def parse(text):
    """Reads what `--mlir-print-op-generic --mlir-print-local-scope` prints."""
    values, top = {}, Block()
    open_ops = [(Op("", regions=[[top]]), None)]

    def finish(op, name, tail):
        if tail.startswith("{"):
            attributes, tail = _take_group(tail)
            op.attributes |= _entries(attributes)
        results = _take_group(tail.removeprefix(": "))[1].removeprefix("-> ")
        op.results = [Value(t) for t in split(results[1:-1] if results[0] == "(" else results)]
        values.update({f"{name}#{n}": value for n, value in enumerate(op.results)})

    for line in filter(None, map(str.strip, text.splitlines())):
        regions = open_ops[-1][0].regions
        if line.startswith("^"):
            pairs = [entry.split(": ", 1) for entry in split(line.partition("(")[2][:-2])]
            values.update({f"{name}#0": Value(kind) for name, kind in pairs})
            regions[-1].append(Block([values[f"{name}#0"] for name, _ in pairs]))
        elif line == "}, {":
            regions.append([])
        elif line.startswith("})"):
            finish(*open_ops.pop(), line[2:].lstrip())
        else:
            name, kind, operands, tail = _HEAD.fullmatch(line).groups()
            op = Op(kind, [values[use if "#" in use else f"{use}#0"] for use in split(operands)])
            if not regions[-1]:
                regions[-1].append(Block())
            regions[-1][-1].ops.append(op)
            if tail.startswith("<"):
                properties, tail = _take_group(tail)
                op.attributes = _entries(properties[1:-1])
            if tail == "({":
                op.regions.append([])
                open_ops.append((op, name))
            else:
                finish(op, name, tail)
    return top.ops[0]


def render(root):
    names, lines = {}, []

    def spell(values):
        return ", ".join(names.setdefault(value, f"%{len(names)}") for value in values)

    def write(op, indent):
        results = f"{spell(op.results)} = " if op.results else ""
        line = f'{indent}{results}"{op.name}"({spell(op.operands)})'
        for position, region in enumerate(op.regions):
            lines.append(f"{indent}}}, {{" if position else f"{line} ({{")
            for number, block in enumerate(region):
                arguments = ", ".join(f"{spell([v])}: {v.type}" for v in block.arguments)
                lines.append(f"{indent}^bb{number}({arguments}):")
                for inner in block.ops:
                    write(inner, indent + "  ")
            line = f"{indent}}})"
        attributes = ", ".join(f"{name} = {value}" for name, value in op.attributes.items())
        types = (", ".join(value.type for value in side) for side in (op.operands, op.results))
        lines.append("{} {{{}}} : ({}) -> ({})".format(line, attributes, *types))

    write(root, "")
    return "\n".join(lines) + "\n"
