"""Generates kernels without branches, together with what each of their lines must give."""

import contextlib
import random
import re

import numpy as np

from . import reference
from .reference import FLOATS, INTEGERS, LANES, NAMES, OPERATIONS, SHUFFLES, TYPES, need

STORED = (*INTEGERS, *FLOATS)
INPUTS, STEPS = 3, 80
_FLOAT_EDGES = [0.0, -0.0, 0.5, 1.5, -2.5, 448, 65504, 1e-6, 1e-39, 2.0**31, -(2.0**63), np.inf]


class Kernel:
    """It has a tensor for each type, whose first rows are inputs, and whose others are results."""

    def __init__(self, seed):
        self.name, self.random = f"line_{seed}", random.Random(seed)
        self.lines, self.values = [], {}
        # For each row of each tensor, the line that it comes from and its right contents.
        self.rows = {name: [] for name in STORED}
        with np.errstate(all="ignore"):
            self.define("c.lane_id()", LANES.astype(np.int32))
            for name in STORED:
                for row in range(INPUTS):
                    data = np.array([self.number(name, row) for _ in LANES]).astype(TYPES[name])
                    self.rows[name].append(("an input", data))
                    self.define(f"{name}s[{row}, v0]", data)
            first = len(self.values)
            while len(self.values) < first + STEPS:
                with contextlib.suppress(reference.Unspecified):
                    self.define(*self.random.choice(self.KINDS)(self))
        # Results that are not stored leave the optimiser something to combine.
        for variable in self.random.sample(list(self.values)[first:], STEPS * 3 // 4):
            self.store(variable)

    def number(self, name, wildness):
        """At wildness 0 small and positive, and at 2 often an edge of its type."""
        luck, bits = self.random.random(), 8 * TYPES[name].itemsize
        if name in FLOATS:
            if wildness == 2 and luck < 0.5:
                return self.random.choice([*_FLOAT_EDGES, -np.inf, np.nan])
            return self.random.uniform(-wildness, 2) * 10 ** self.random.uniform(-wildness, 2)
        top = 2 ** (bits - 1)
        if wildness == 2 and luck < 0.4:
            return self.random.choice([0, 1, -1, top - 1, -top, top // 2])
        if wildness == 0:
            return self.random.randint(1, 7)
        return self.random.randrange(-top, top) >> self.random.randrange(bits)

    def define(self, text, value):
        need(value[0].size <= 8)
        variable = f"v{len(self.values)}"
        self.lines.append(f"{variable} = {text}")
        self.values[variable] = value

    def store(self, variable):
        value, line = self.values[variable], self.lines[int(variable[1:])]
        if value.dtype == bool:
            variable, value = f"{variable}.to(c.i8)", value.astype(np.int8)
        rows = self.rows[NAMES[value.dtype]]
        for position, column in enumerate(value.reshape(32, -1).T):
            element = variable if value.ndim == 1 else f"{variable}[{position}]"
            self.lines.append(f"{NAMES[value.dtype]}s[{len(rows)}, v0] = {element}")
            rows.append((line, column))

    def pick(self, wanted=lambda value: True):
        """A variable, by preference a recent one, and its value."""
        found = [pair for pair in self.values.items() if wanted(pair[1])]
        need(found != [])
        return self.random.choice(found[-self.random.choice([4, 99]) :])

    def partner(self, first, dtype=None):
        """A variable that can stand beside `first`, and its value broadcast."""
        dtype, shapes = dtype or first.dtype, (first.shape, (32,))
        text, value = self.pick(lambda x: x.dtype == dtype and x.shape in shapes)
        return text, np.broadcast_to(value.T, first.shape[::-1]).T.copy()

    def constant(self, first):
        name = NAMES[first.dtype]
        if name == "i1":
            number = self.random.random() < 0.5
        elif name in FLOATS:
            number = self.random.choice([0.0, -0.0, 1.0, -1.0, 2.0, 0.5, 3.0, -0.375, 100.0])
        else:
            number = self.number(name, self.random.choice([0, 0, 1, 2]))
        return f"({number})", np.full(first.shape, number, first.dtype)

    def operation(self):
        operands = [self.pick()]
        first = operands[0][1]
        spelling, meaning = self.random.choice(list(OPERATIONS[NAMES[first.dtype]].items()))
        while len(operands) < spelling.count("{}"):
            operands.append(self.random.choice([self.partner, self.partner, self.constant])(first))
        if self.random.random() < 0.2:
            operands.reverse()
        if re.search("//|%|cdiv", spelling) and operands[1][0] in self.values:
            # The gates refuse a division that some input would make one by zero.
            operands[1] = f"({operands[1][0]} | 1)", operands[1][1] | 1
        texts, values = zip(*operands, strict=True)
        return spelling.format(*texts), meaning(*values)

    def choice(self):
        a, x = self.pick()
        (b, y), (condition, holds) = self.partner(x), self.partner(x, TYPES["i1"])
        return f"c.where({condition}, {a}, {b})", np.where(holds, x, y)

    def conversion(self):
        (a, x), name = self.pick(), self.random.choice(list(TYPES))
        unsigned = self.random.random() < 0.3
        return f"{a}.to(c.{name}, unsigned={unsigned})", reference.convert(x, TYPES[name], unsigned)

    def narrowing(self):
        (a, x), name = self.pick(reference.is_float), self.random.choice(["f8e4m3", "f8e5m2"])
        return f"{a}.to(c.{name}).to(c.{NAMES[x.dtype]})", reference.through_float8(x, name)

    def bitcast(self):
        (a, x), name = self.pick(lambda x: x.dtype != bool), self.random.choice(STORED)
        value = reference.bitcast(x, TYPES[name])
        # What a signalling NaN does is the hardware's affair.
        need(value == value)
        return f"{a}.bitcast(c.{name})", value

    def gathering(self):
        items = [self.pick(lambda x: x.ndim == 1)]
        items += [self.partner(items[0][1]) for _ in range(self.random.choice([0, 1, 1, 2, 3, 7]))]
        texts, values = zip(*items, strict=True)
        return f"c.vector([{', '.join(texts)}])", np.stack(values, axis=1)

    def indexing(self):
        a, x = self.pick(lambda x: x.ndim == 2)
        at, luck = self.random.randrange(-x.shape[1], x.shape[1]), self.random.randrange(3)
        if luck < 2:
            return (f"{a}[{at}:]", x[:, at:].copy()) if luck else (f"{a}[{at}]", x[:, at].copy())
        (b, element), changed = self.partner(x[:, 0]), x.copy()
        changed[:, at] = element
        return f"{a}.replace({at}, {b})", changed

    def shuffle(self):
        (a, x), (name, source) = self.pick(), self.random.choice(list(SHUFFLES.items()))
        text = lane = self.random.randrange(32)
        if self.random.random() < 0.5:
            b, y = self.partner(self.values["v0"])
            text, lane = f"{b} & 31", y & 31
        return f"c.{name}({a}, {text})", x[source(lane)]

    def ballot(self):
        a, x = self.partner(self.values["v0"], TYPES["i1"])
        return f"c.ballot({a})", np.full(32, (x << LANES).sum()).astype(np.int32)

    KINDS = (
        *[operation] * 16,
        *[conversion, gathering] * 3,
        *[choice, bitcast, indexing, shuffle] * 2,
        narrowing,
        ballot,
    )

    def source(self):
        tensors = (
            f"{name}s: c.InOut[c.{name}, {len(rows)}, 32]" for name, rows in self.rows.items()
        )
        head = "import cake\nimport cake.lang as c\n@cake.kernel(warps=1)\n"
        return "\n    ".join([f"{head}def {self.name}({', '.join(tensors)}):", *self.lines]) + "\n"

    def inputs(self):
        tensors = [np.stack([data for _, data in rows]) for rows in self.rows.values()]
        for tensor in tensors:
            tensor[INPUTS:] = 77
        return tensors

    def disagreements(self, tensors):
        """A line for each row that differs in any bit, other than those of a NaN."""
        found = []
        for rows, tensor in zip(self.rows.values(), tensors, strict=True):
            for (line, right), got in zip(rows, tensor, strict=True):
                same = reference.unsigned(got) == reference.unsigned(right.copy())
                for lane in np.flatnonzero(~same & ((got == got) | (right == right)))[:1]:
                    operands = {
                        name: self.values[name][lane] for name in re.findall(r"\bv\d+", line)
                    }
                    found.append(
                        f"{self.name}: `{line}` gives {got[lane]} in lane {lane}: {operands}"
                    )
        return found
