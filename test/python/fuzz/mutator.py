"""Mutates IR by its structure, so that most results parse, and many verify."""

import functools
import json
import re
from collections import defaultdict

from .texts import ELEMENTS, INTEGERS, ODD_ELEMENTS, mutate_json, mutate_text
from .tree import Block, Op, Value, render, split

ODD_TYPES = [
    *ODD_ELEMENTS,
    *("vector<f32>", "vector<2x2xi32>", "vector<[4]xf32>", "vector<3xi1>", "vector<1xi32>"),
    *("vector<4xindex>", "vector<1000000000xi32>", "tensor<4xf32>", "memref<?xi32>", "tuple<>"),
]
ODD_ATTRIBUTES = [
    *("unit", "true", '""', '"\\FF\\00"', '"a b"', "[]", "[[]]", "[1]", '["x"]', "{}", "{a = 1}"),
    *("1.5 : f32", "1 : i128", "array<i64>", "array<i32>", "@missing", "@a::@b", "i32", "() -> ()"),
]
# Ops of the loaded dialects that are not part of the language.
FOREIGN_OPS = [
    *("scf.parallel", "scf.forall", "scf.index_switch", "scf.execute_region", "scf.reduce"),
    *("vector.transfer_read", "vector.transfer_write", "vector.mask", "vector.contract"),
    *("vector.shuffle", "arith.index_cast", "math.clampf", "builtin.module", "ub.poison"),
]


def _read_plan(attribute):
    text = re.sub(r"\\(\w\w)", lambda code: chr(int(code[1], 16)), attribute[1:-1])
    return json.loads(text if '"' in text else text.replace("'", '"'))


def _write_plan(plan):
    return '"{}"'.format(json.dumps(plan).replace("\\", "\\5C").replace('"', "\\22"))


class Pool:
    """The ops, types and attributes of the seeds, as spare parts."""

    def __init__(self, modules):
        self.ops = defaultdict(list)
        types, attributes = set(ELEMENTS), defaultdict(set)
        for module in modules:
            size = sum(1 for _ in module.walk())
            for op, _ in module.walk():
                self.ops[op.name].append((module, op, size))
                types.update(value.type for value in (*op.operands, *op.results))
                for name, value in op.attributes.items():
                    attributes[op.name].add((name, value))
        self.names, self.types = sorted(self.ops), sorted(types)
        self.attributes = {name: sorted(attributes[name]) for name in self.names}
        values = {value for pairs in attributes.values() for _, value in pairs if len(value) < 200}
        self.values = sorted(values)
        self.words = sorted(set(re.findall(r"[a-z]\w+", " ".join([*types, *values]))))

    def choose(self, random):
        """A module and one of its ops. Each kind of op is as likely, and small modules are more."""
        # A derived kernel's plan and tables hold as much as many ops.
        entries = self.ops["cake_hw.kernel" if random.random() < 0.1 else random.choice(self.names)]
        return random.choices(entries, [1 / size for _, _, size in entries])[0][:2]


class Mutant:
    """A copy of a seed. Each edit changes `op` or its surroundings, if it can."""

    def __init__(self, pool, random):
        self.pool, self.random = pool, random
        seed, op = pool.choose(random)
        position = [inner for inner, _ in seed.walk()].index(op)
        self.module = seed.clone()
        self.op, self.block = list(self.module.walk())[position]

    def visible(self):
        """The values that are defined before `op`, and in its scope."""

        def search(op, values):
            for block in op.blocks():
                seen = [*values, *block.arguments]
                for inner in block.ops:
                    if (found := seen if inner is self.op else search(inner, seen)) is not None:
                        return found
                    seen += inner.results
            return None

        return search(self.module, []) or []

    def insert(self, op):
        self.block.ops.insert(self.block.ops.index(self.op), op)
        return op

    def constant(self, kind):
        if re.search(r"f\d", kind):
            number = self.random.choice(["0.0", "-1.5", "1.0e38"])
        else:
            bits = re.search(r"i(\d+)", kind)
            limit = 2 ** (int(bits[1]) if bits else 64) / 2
            number = self.random.choice([n for n in INTEGERS if -limit <= n < limit])
        value = f"dense<{number}> : {kind}" if "<" in kind else f"{number} : {kind}"
        return self.insert(Op("arith.constant", [], [Value(kind)], {"value": value})).results[0]

    def value_like(self, old):
        """Another value of the same type, or else a constant, or else any."""
        visible = self.visible()
        same = [value for value in visible if value.type == old.type and value is not old]
        if not old.type.startswith("!") and (not same or self.random.random() < 0.5):
            return self.constant(old.type)
        family = [v for v in visible if v.type.partition("<")[0] == old.type.partition("<")[0]]
        return self.random.choice(same or family or visible or [old])

    def other_type(self, kind):
        luck = self.random.random()
        if luck < 0.55:
            return mutate_text(self.random, kind, self.pool.words)
        if luck < 0.8:
            family = [t for t in self.pool.types if t.partition("<")[0] == kind.partition("<")[0]]
            return self.random.choice(family if len(family) > 1 else self.pool.types)
        return self.random.choice(self.random.choice([self.pool.types, ODD_TYPES]))

    def values(self):
        inner = [value for block in self.op.blocks() for value in block.arguments]
        return [*self.op.operands, *self.op.results, *inner]

    def replace_operand(self):
        if operands := self.op.operands:
            at = self.random.randrange(len(operands))
            operands[at] = self.value_like(operands[at])

    def retype_operand(self):
        if operands := self.op.operands:
            at = self.random.randrange(len(operands))
            operands[at] = self.value_like(Value(self.other_type(operands[at].type)))

    def count_operands(self):
        operands, step = self.op.operands, self.random.choice([1, 1, -1, -1, -99])
        at = self.random.randint(0, len(operands))
        sizes = self.op.attributes.get("operandSegmentSizes", "")
        counts = [int(count) for count in split(sizes[11:-1]) if count.isdigit()]
        if counts:
            segment = self.random.randrange(len(counts))
            at, step = sum(counts[:segment]), max(step, -counts[segment])
            counts[segment] += step
            self.op.attributes["operandSegmentSizes"] = f"array<i32: {str(counts)[1:-1]}>"
        if step > 0:
            operands.insert(at, self.random.choice(operands or [self.constant("i32")]))
        else:
            del operands[at : at - step]

    def count_results(self):
        owners = [self.op.results, *(block.arguments for block in self.op.blocks())]
        values = self.random.choice(owners)
        if values and self.random.random() < 0.5:
            self.forget([values.pop()])
        else:
            values.append(Value(self.random.choice([v.type for v in self.values()] or ["i32"])))

    def retype_value(self):
        if values := self.values():
            value = self.random.choice(values)
            value.type = self.other_type(value.type)

    def retype_everywhere(self):
        """Changes one type in all places, which keeps most ops consistent."""
        if not (values := self.values()):
            return
        old = self.random.choice(values).type
        new = self.other_type(old)
        replace = functools.partial(re.compile(rf"(?<![\w.]){re.escape(old)}").sub, lambda _: new)
        for op, block in self.module.walk():
            for value in (*op.results, *block.arguments):
                value.type = new if value.type == old else value.type
            op.attributes = {name: replace(value) for name, value in op.attributes.items()}

    def change_attribute(self):
        if not self.op.attributes:
            return
        name, value = self.random.choice(list(self.op.attributes.items()))
        luck = self.random.random()
        if name == "plan" and value.startswith('"{') and value in self.known(name) and luck < 0.9:
            value = _write_plan(mutate_json(self.random, _read_plan(value)))
        elif luck < 0.7:
            value = mutate_text(self.random, value, self.pool.words)
        elif luck < 0.8:
            value = self.random.choice(self.known(name) or ODD_ATTRIBUTES)
        else:
            value = self.random.choice(self.random.choice([self.pool.values, ODD_ATTRIBUTES]))
        self.op.attributes[name] = value

    def known(self, name):
        return [value for key, value in self.pool.attributes.get(self.op.name, ()) if key == name]

    def toggle_attribute(self):
        if pairs := self.pool.attributes.get(self.op.name):
            name, value = self.random.choice(pairs)
            if self.op.attributes.pop(name, None) is None:
                self.op.attributes[name] = value

    def rename(self):
        self.op.name = self.random.choice(self.random.choice([self.pool.names, FOREIGN_OPS]))

    def forget(self, values):
        """Gives the users of `values` others."""
        others = {value: self.value_like(value) for value in values}
        for op, _ in self.module.walk():
            op.operands = [others.get(value, value) for value in op.operands]

    def drop(self):
        self.forget(self.op.results)
        self.block.ops.remove(self.op)

    def duplicate(self):
        self.insert(self.op.clone())

    def move(self):
        block = self.random.choice([block for _, block in self.module.walk()])
        if block not in [inner for _, inner in self.op.walk()]:
            self.block.ops.remove(self.op)
            self.block = block
            block.ops.insert(self.random.randint(0, max(len(block.ops) - 1, 0)), self.op)

    def graft(self):
        """Puts in an op of another seed, with the ops that define what is missing here."""
        donor, op = self.pool.choose(self.random)
        makers = {value: inner for inner, _ in donor.walk() for value in inner.results}
        copies, visible = {}, self.visible()

        def bring(op, depth):
            for value in op.operands:
                if same := [other for other in visible if other.type == value.type]:
                    copies[value] = self.random.choice(same)
                elif value in makers and depth < 3:
                    bring(makers[value], depth + 1)
                else:
                    copies[value] = self.value_like(value)
            self.insert(op.clone(copies))

        bring(op, 0)

    def wrap(self):
        """Puts the op, or a copy if it has results, in a branch or a loop."""
        inner = self.op.clone() if self.op.results else self.op
        body = Block([], [inner, Op("scf.yield")])
        if self.random.random() < 0.5:
            self.insert(Op("scf.if", [self.value_like(Value("i1"))], regions=[[body], []]))
        else:
            body.arguments.append(Value("i32"))
            bounds = [self.value_like(Value("i32")) for _ in range(3)]
            self.insert(Op("scf.for", bounds, regions=[[body]]))
        if inner is self.op:
            self.block.ops.remove(inner)

    def carry(self):
        """Hands an operand on through a branch or a loop, which hides where it came from."""
        if not (operands := self.op.operands):
            return
        at = self.random.randrange(len(operands))
        old, other = operands[at], self.value_like(operands[at])
        results, luck = [Value(old.type)], self.random.random()
        if luck < 0.4:
            arms = [[Block([], [Op("scf.yield", [value])])] for value in (old, other)]
            self.insert(Op("scf.if", [self.value_like(Value("i1"))], results, regions=arms))
        elif luck < 0.8:
            body = Block([Value("i32"), Value(old.type)], [Op("scf.yield", [other])])
            bounds = [self.value_like(Value("i32")) for _ in range(3)]
            self.insert(Op("scf.for", [*bounds, old], results, regions=[[body]]))
        else:
            self.insert(Op("arith.select", [self.value_like(Value("i1")), old, other], results))
        operands[at] = results[0]

    def change_region(self):
        if not (regions := self.op.regions):
            return
        region = self.random.choice(regions)
        luck = self.random.randrange(5)
        if luck == 0:
            region.clear()
        elif luck == 1:
            region.append(Block([], [op.clone() for op in region[0].ops[-1:]] if region else []))
        elif luck == 2 and region:
            del region[0].ops[: self.random.choice([-1, None])]
        elif luck == 3:
            regions.reverse()
        else:
            regions.append(self.op.clone().regions[0])

    # With how often each is tried.
    EDITS = (
        *[change_attribute] * 5,
        *[replace_operand, retype_everywhere] * 3,
        *[retype_operand, retype_value, count_operands, toggle_attribute, graft, carry] * 2,
        *(count_results, rename, drop, duplicate, move, wrap, change_region, change_region),
    )


def mutate(pool, random):
    """The text of a seed with one edit, or now and then a few."""
    mutant = Mutant(pool, random)
    text = render(mutant.module)
    for _ in range(random.choice([1, 1, 1, 2, 2, 3])):
        before = text
        while text == before and mutant.op in mutant.block.ops:
            random.choice(Mutant.EDITS)(mutant)
            text = render(mutant.module)
    return text
