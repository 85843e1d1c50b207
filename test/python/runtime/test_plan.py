"""The plan's JSON: what parses is safe for every later stage."""

import copy
import json
import re

import pytest

from cake import UsageError, _cake

SIZES = ["M", {"name": "N", "min": 0, "max": 4096, "multiple_of": 8}]
X = {"name": "x", "dtype": "bf16", "shape": ["M", "N"], "strided": True, "alignment": 32}
IDS = {"name": "ids", "dtype": "i32", "shape": ["M"], "min": 0, "max": "N", "sorted": True}
Y = {"name": "y", "dtype": "f32", "shape": ["M"], "access": "out"}
PLAN = {
    "format": "cake-plan",
    "version": 1,
    "program": {
        "name": "p",
        "sizes": SIZES,
        "arguments": [X, IDS, Y],
        "workspaces": [{"name": "w", "dtype": "i64", "shape": [["multiprocessors"]]}],
        "steps": [
            {"fill": [{"workspace": "w"}, {"bits": 2**64 - 1}]},
            {
                "launch": "k",
                "operands": [{"argument": "x"}, {"argument": "y"}, {"integer": "N"}],
                "guard": ["lt", 0, "N"],
            },
        ],
    },
    "kernels": [
        {
            "name": "k",
            "target": "sm_90a",
            "sizes": SIZES,
            "arguments": [X, Y, {"name": "n", "dtype": "i32"}],
            "requirements": [{"condition": ["le", "N", "M"], "message": 'N <= M, "always"'}],
            "grid": [["min", ["resident_ctas"], "M"], 1, 1],
            "cluster": [2, 1, 1],
            "threads": 384,
            "shared": 1024,
            "registers": 168,
            "parameters": [
                {"pointer": "y"},
                {"scalar": "n"},
                {"size": "M"},
                {"stride": "x", "dimension": 0},
                {"map": "x", "box": [128, 64], "swizzle": 128, "stores": True},
            ],
        }
    ],
}


def normalize(plan):
    return json.loads(_cake.normalize_plan(json.dumps(plan)))


def changed(path, value):
    plan = node = copy.deepcopy(json.loads(json.dumps(PLAN)))
    *parents, last = (int(key) if key.isdigit() else key for key in path.split("."))
    for key in parents:
        node = node[key]
    node[last] = value
    return plan


def test_the_normal_form_is_kept():
    assert normalize(PLAN) == PLAN


def test_shorthands_and_defaults():
    text = """{'format':'cake-plan','version':1,'kernels':[{'name':'k','sizes':['M'],'threads':384,
      'arguments':[{'name':'x','dtype':'f32','shape':['M']},{'name':'s','dtype':'f32'}],
      'parameters':['x','s','M']}]}"""
    plan = json.loads(_cake.normalize_plan(text))
    (kernel,) = plan["kernels"]
    assert kernel["parameters"] == [{"pointer": "x"}, {"scalar": "s"}, {"size": "M"}]
    assert (kernel["grid"], kernel["registers"], kernel["target"]) == ([1, 1, 1], 168, "sm_90a")
    operands = [{"argument": "x"}, {"argument": "s"}]
    assert plan["program"]["steps"] == [{"launch": "k", "operands": operands}]


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("version", 2, "needs format version 1, but got 2"),
        ("format", "other", "needs format `cake-plan`"),
        ("kernels.0.thread", 1, "`plan.kernels[0]` has the unknown member `thread`"),
        ("kernels.0.target", "sm_20", "unknown target `sm_20`"),
        ("kernels.0.threads", 100, "`plan.kernels[0].threads` needs whole warps"),
        ("kernels.0.threads", 2048, "needs a value from 32 to 1024, but got 2048"),
        ("kernels.0.shared", 1 << 20, "needs a value from 0 to 232448"),
        ("kernels.0.cluster", [4, 4], "needs at most 8 CTAs, but got 16"),
        ("kernels.0.grid", [1, 1, 1, 1], "needs at most 3 axes"),
        ("kernels.0.grid.0", ["add", 1], "needs 2 operands for `add`, but got 1"),
        ("kernels.0.grid.0", ["pow", 1, 2], "unknown operator `pow`"),
        ("kernels.0.grid.0", "K", "names the unknown size `K`"),
        ("kernels.0.grid.0", 1.5, "needs an integer, but got 1.5"),
        ("kernels.0.sizes", [*SIZES, "K"], "has no argument that sets size `K`"),
        ("kernels.0.sizes", [*SIZES, "M"], "declares size `M` again"),
        ("kernels.0.sizes.0", {"name": "M", "max": 7, "multiple_of": 8}, "has no multiple of 8"),
        ("kernels.0.arguments.0.dtype", "f64", "unknown dtype `f64`"),
        ("kernels.0.arguments.0.shape.0", ["add", "M", 1], "needs extents that are sizes or"),
        ("kernels.0.arguments.0.alignment", 24, "needs a power of two"),
        ("kernels.0.arguments.0.sorted", True, "only an integer tensor"),
        ("kernels.0.parameters.0", {"pointer": 3}, "needs a value from 0 to 2, but got 3"),
        ("kernels.0.parameters.0", {"pointer": "n"}, "cannot be the pointer of scalar `n`"),
        ("kernels.0.parameters.3.dimension", 2, "needs a value from 0 to 1"),
        ("kernels.0.parameters.4.box", [64], "needs a box of 2 dimensions"),
        ("kernels.0.parameters.4.box", [512, 64], "needs a value from 1 to 256"),
        ("kernels.0.parameters.4.box", [8, 4], "rows that are a multiple of 16 bytes, but got 8"),
        ("kernels.0.parameters.4.swizzle", 64, "within the swizzle's 64 bytes, but got 128"),
        ("program.steps.1.launch", "other", "launches the unknown kernel `other`"),
        ("program.steps.1.operands", ["x"], "needs 3 operands for `k`, but got 1"),
        ("program.steps.1.operands.1", "ids", "passes the input `ids` as the output `y`"),
        ("program.steps.1.guard", ["resident_ctas"], "outside a kernel's grid"),
        ("program.steps.0.fill.0", "x", "can only fill an output or a workspace"),
    ],
)
def test_a_fault_is_named_with_its_place(path, value, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        normalize(changed(path, value))


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "is not JSON"), ("{", "is not JSON"), ("[" * 100_000, "nested more than 200 deep")],
    ids=["empty", "cut", "deep"],
)
def test_text_that_is_no_plan(text, message):
    with pytest.raises(UsageError, match=message):
        _cake.normalize_plan(text)


def paths(node, prefix=""):
    children = node.items() if isinstance(node, dict) else enumerate(node)
    for key, child in children:
        yield f"{prefix}{key}"
        if isinstance(child, dict | list):
            yield from paths(child, f"{prefix}{key}.")


def test_any_one_change_is_refused_or_round_trips():
    accepted = 0
    for path in paths(PLAN):
        for value in (None, -1, 0, 2**63, 1e300, "", "M", "é" * 40, [], [[]], {}, True):
            try:
                plan = normalize(changed(path, value))
            except UsageError:
                continue
            accepted += 1
            assert normalize(plan) == plan
    assert accepted > 0
