"""Hands an input to every part of the library that takes one, and says how far it got.

A refusal is fine. A crash is not, nor is IR that CAKE writes and then cannot read.
"""

import contextlib
import functools
import json
import math
import re

import numpy as np

import cake
from cake import _cake
from cake.compiler import calibrations
from cake.compiler.simulate import describe_argument
from cake.runtime.memory import numpy_dtype

from .seeds import ROOT

NAME = "input.mlir"
BUDGET = json.dumps({"budget": 3000})
BUILDS = [{}, {"line_info": True}, {"watchdog": True}, {"profile": {}}]
MOST_ELEMENTS = 1 << 16


@functools.cache
def card():
    whole = calibrations.read(calibrations.locate("h100"))
    return {name: value for name, value in whole.items() if name != "measurements"}


def lower(text, **options):
    return json.loads(_cake.lower(text, NAME, json.dumps(options)))


def small_shape(program):
    """Each size at 64, or as near as its domain allows."""
    shape = {}
    for size in program.get("sizes", ()):
        size = {"name": size} if isinstance(size, str) else size
        step, least = size.get("multiple_of", 1), max(size.get("min", 1), 64)
        most = size.get("max", 2**31 - 1)
        shape[size["name"]] = min(-(-least // step), most // step) * step
    return shape


def simulate(text, program):
    shape, values = small_shape(program), []
    # A simulation takes the memory that it is asked for.
    numbers = re.findall(r"\d+", json.dumps(program.get("workspaces", [])))
    if max(map(int, numbers), default=0) > MOST_ELEMENTS:
        return
    for argument in program.get("arguments", ()):
        if "shape" not in argument:
            values.append(shape.get(argument["name"], 1))
            continue
        extents = [shape.get(extent, extent) for extent in argument["shape"]]
        if math.prod(max(extent, 1) for extent in extents) > MOST_ELEMENTS:
            return
        values.append(np.ones(extents, numpy_dtype(argument["dtype"])))
    _cake.simulate(text, NAME, [describe_argument("", value) for value in values], BUDGET)


def estimate(text, shape, calibration):
    _cake.cost(text, NAME, {}, json.dumps({"shape": shape, "calibration": calibration}))


def blames_a_pass(result, text):
    """Whether MLIR's verifier has refused an op that the input does not hold."""
    ops = (re.match(r"'([\w.]+)' op", finding["message"]) for finding in result["findings"])
    return any(op and op[1] not in text for op in ops)


def take_ir(text):
    if (printed := lower(text, emit="mlir")["text"]) is None:
        return "refused"
    again = lower(printed, emit="mlir")
    assert again["text"], f"printed IR does not parse: {again['findings'][0]['message']}"
    with contextlib.suppress(cake.UsageError):
        _cake.check(text, NAME, BUDGET)
    derived = lower(text, emit="derived")
    assert not blames_a_pass(derived, text), f"derivation: {derived['findings'][0]['message']}"
    if derived["text"] is None:
        return "verified"
    program = derived["plan"]["program"]
    with contextlib.suppress(cake.UsageError):
        simulate(text, program)
    with contextlib.suppress(cake.UsageError):
        estimate(text, small_shape(program), card())
    with contextlib.suppress(cake.UsageError, cake.CompileError):
        _cake.list_mutations(text, NAME)
    lowered = lower(text, **BUILDS[len(text) % len(BUILDS)])
    assert not blames_a_pass(lowered, text), f"lowering: {lowered['findings'][0]['message']}"
    return "lowered" if lowered["text"] else "derived"


def take_plan(text):
    try:
        normal = _cake.normalize_plan(text)
    except cake.UsageError:
        return "refused"
    assert _cake.normalize_plan(normal) == normal, "a plan's normal form changes"
    return "verified"


def take_calibration(text):
    kernel = (ROOT / "test/Transforms/derive-gemm.mlir").read_text()
    try:
        estimate(kernel, dict.fromkeys("MNK", 256), json.loads(text))
    except cake.UsageError:
        return "refused"
    return "verified"


# By the ending of the input's file.
TARGETS = {".mlir": take_ir, ".plan": take_plan, ".calibration": take_calibration}
