"""Runs the examples of docs/runtime.md."""

import json
import re
from pathlib import Path

import pytest

import cake
from cake.runtime import DeviceArray, Program

ROOT = Path(__file__).parents[3]


def example(language):
    text = (ROOT / "docs" / "runtime.md").read_text()
    (code,) = re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    return code


def test_compile_launch_and_time(mock):
    try:
        cake.compiler.find_ptxas()
    except cake.DeviceError as error:
        pytest.skip(str(error))
    scope = {"source": (ROOT / "test/Products/Inputs/fill.mlir").read_text()}
    exec(example("python"), scope)
    assert [launch.name for launch in mock.launches] == ["fill", "fill"]
    assert scope["timing"].span_ns == 1000


@pytest.mark.parametrize(("rows", "grids"), [(0, []), (129, [(2, 1, 1)])])
def test_the_plan(mock, rows, grids):
    program = Program(json.loads(example("json")), mock.cubin)
    program(DeviceArray.empty((rows, 64), "bf16"), DeviceArray.empty(1, "f32"))
    assert [launch.grid for launch in mock.launches] == grids
    assert mock.state.memsets == 1
