"""The builder refuses what is malformed with a finding, and stays usable."""

import json
import random
import re
from pathlib import Path

import pytest

from cake import _cake

DIALECTS = Path(__file__).parents[3] / "include" / "cake" / "Dialect"
TYPES = [
    "i32",
    "i1",
    "f32",
    "none",
    "vector<4xf32>",
    "!cake.tensor<inout [N] f32>",
    "!cake_res.buffer<64x64xbf16, swizzle 128>",
    "!cake.fragment<64x64xf32, wgmma_acc>",
    "!cake.token<64x64>",
    "!cake_bar.mbarrier",
    '!cake_pipe.slot<"ring", producer>',
]


def open_kernel(builder, types):
    names = ", ".join(f'"a{i}"' for i in range(len(types)))
    attributes = f'sym_name = "k", target = "sm_90a", names = [{names}]'
    ((block, arguments),) = builder.open("cake.kernel", 0, 0, [], attributes, [", ".join(types)])
    return block, [handle for handle, _ in arguments]


def messages(builder):
    return [finding["message"] for finding in json.loads(builder.take_findings())]


def test_types_are_inferred():
    builder = _cake.Builder()
    block, (tensor, index) = open_kernel(builder, ["!cake.tensor<in [N] bf16>", "i32"])
    attributes = "width = 8 : i32, operandSegmentSizes = array<i32: 1, 1, 0, 0>"
    ((_, type),) = builder.add("cake.load", block, 0, [tensor, index], attributes, None)
    assert type == "vector<8xbf16>"
    assert builder.close("") == []
    assert "width 8" in builder.finish()


@pytest.mark.parametrize(
    ("name", "operands", "attributes", "types", "words"),
    [
        ("cake.nothing", [], "", None, "is not an op"),
        ("arith.addi", [0, 99], "", None, "outside the block"),
        ("arith.addi", [0], "", None, "expected 2 operands"),
        ("vector.to_elements", [0], "", None, "must be vector"),
        ("cake.lane", [], "width = 1", None, "no attribute `width`"),
        ("cake.size", [], "name = 1", None, "name"),
        ("cake.size", [], "", None, "requires attribute 'name'"),
        ("cake.size", [], "name = ", None, "expected attribute"),
        ("cake.size", [], 'name = "N"} junk {', None, "cannot parse"),
        ("cake.size", [], "name = " + "[" * 100_000, None, "brackets"),
        ("cake.lane", [], "", "i32, i32", "one result"),
        ("cake.lane", [], "", "!cake.what", "unknown"),
        ("cake.load", [0], "operandSegmentSizes = array<i32: 1, 5, 0, 0>", None, "operand count"),
        ("scf.for", [0, 0, 0], "", None, "region"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_malformed_op_is_refused_at_its_location(name, operands, attributes, types, words, capfd):
    builder = _cake.Builder()
    block, _ = open_kernel(builder, ["i32"])
    location = builder.location("k.py", 3, 7, 0)
    assert builder.add(name, block, location, operands, attributes, types) is None
    finding = json.loads(builder.take_findings())[-1]
    assert words in finding["message"]
    assert finding["location"] == {"file": "k.py", "line": 3, "column": 7}
    assert builder.close("") == []
    assert name not in builder.finish()
    assert capfd.readouterr().err == ""


def test_blocks_and_values_end_with_their_op():
    builder = _cake.Builder()
    block, (bound,) = open_kernel(builder, ["i32"])
    ((body, ((index, _),)),) = builder.open("scf.for", block, 0, [bound] * 3, "", ["i32"])
    assert builder.finish() is None
    assert builder.close("") is None
    assert builder.add("cake.lane", body, 0, [], "", None) is None
    assert builder.add("arith.addi", block, 0, [index, index], "", None) is None
    expected = ["still open", "terminator", "still open", "outside the block"]
    assert all(a in b for a, b in zip(expected, messages(builder), strict=True))
    builder.discard()
    builder.discard()
    assert builder.close("") is None
    assert "cake.kernel" not in builder.finish()
    assert builder.add("cake.lane", 0, 0, [], "", None) is None


def op_names():
    dialects = {"Cake": "cake", "Role": "cake_role", "Resource": "cake_res"}
    dialects |= {"Barrier": "cake_bar", "Pipeline": "cake_pipe"}
    for folder, prefix in dialects.items():
        for path in sorted((DIALECTS / folder).glob("*.td")):
            for name in re.findall(r'^def \w+Op\s*: \w+<"(\w+)"', path.read_text(), re.MULTILINE):
                yield f"{prefix}.{name}"
    yield from ("scf.for", "scf.if", "scf.while", "scf.yield", "scf.condition", "arith.select")
    yield from ("arith.cmpi", "arith.constant", "arith.extf", "vector.extract", "vector.insert")
    yield from ("vector.to_elements", "vector.from_elements", "vector.bitcast", "vector.broadcast")


ATTRIBUTES = [
    *[""] * 12,
    'name = "x"',
    'ring = "ring"',
    "axis = 1 : i32",
    "value = 1 : i32",
    "predicate = 2 : i64",
    "element = f16",
    "shape = array<i64: 0, -1>",
    "sizes = array<i64: 0, 7, -9>",
    "offsets = array<i64>, sizes = array<i64: 1>",
    "static_position = array<i64: 9>",
    "static_position = array<i64: 0, 0>",
    "layout = #cake<layout wgmma_a>",
    "operandSegmentSizes = array<i32: 1, 1, 0, 0>",
    "operandSegmentSizes = array<i32: 1, 1, 0, 0>",
    "operandSegmentSizes = array<i32: 2, -1, 0>",
]


@pytest.mark.parametrize("seed", range(4))
def test_random_calls_succeed_or_leave_a_finding(seed):
    generator, names = random.Random(seed), list(op_names())
    refused = accepted = 0
    for _ in range(20):
        builder = _cake.Builder()
        block, values = open_kernel(builder, TYPES)
        blocks = [block]
        for _ in range(500):
            operands = generator.choices(values, k=generator.randrange(4))
            op = generator.choice(names), generator.choice(blocks[-2:]), 0, operands
            types = ", ".join(generator.choices(TYPES, k=generator.randrange(3)))
            given = generator.choice([None, types])
            action = generator.random()
            if action < 0.8 or (action > 0.9 and len(blocks) == 1):
                result = builder.add(*op, generator.choice(ATTRIBUTES), given)
            elif action < 0.9:
                result = builder.open(
                    *op, generator.choice(ATTRIBUTES), [types] * generator.randint(1, 2)
                )
                blocks += [result[0][0]] if result else []
            else:
                blocks.pop()
                result = builder.close(given)
            assert (result is None) == bool(messages(builder))
            refused, accepted = refused + (result is None), accepted + (result is not None)
    assert refused > 100 and accepted > 100
