"""Random arithmetic gives the same bits in NumPy, in the simulator and on a GPU."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

import cake
from cake.runtime.memory import DeviceArray

from .reference import OPERATIONS, SHUFFLES


def test_the_simulator_agrees_with_numpy(straight_lines):
    wrong = []
    for kernel, ir in straight_lines:
        tensors = kernel.inputs()
        report = cake.simulate(ir, *tensors)
        assert report.verdict == "pass", str(report)
        wrong += kernel.disagreements(tensors)
    assert not wrong, "\n".join(wrong)


def test_a_wrong_bit_is_noticed(straight_lines):
    kernel, ir = straight_lines[0]
    tensors = kernel.inputs()
    cake.simulate(ir, *tensors)
    tensors[0][-1, 5] ^= 1
    (message,) = kernel.disagreements(tensors)
    assert "lane 5" in message


def test_every_spelling_is_generated(straight_lines):
    text = "\n".join(line for kernel, _ in straight_lines for line in kernel.lines)
    used = re.sub(r"\(v\d+ \| 1\)|\bv\d+", "{}", text).splitlines()
    for spelling in {spelling for table in OPERATIONS.values() for spelling in table}:
        assert f"{{}} = {spelling}" in used
    assert all(f"c.{name}(" in text for name in (*SHUFFLES, "ballot", "where", "vector"))


@pytest.mark.filterwarnings("ignore::cake.errors.UndecidedWarning")
def test_they_pass_the_gates_and_assemble(straight_lines):
    for kernel, ir in straight_lines[:6]:
        assert cake.compile(ir).name == kernel.name


@pytest.mark.gpu
@pytest.mark.filterwarnings("ignore::cake.errors.UndecidedWarning")
def test_the_gpu_agrees_with_numpy(straight_lines):
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        programs = list(threads.map(cake.compile, [ir for _, ir in straight_lines]))
    wrong = []
    for (kernel, _), program in zip(straight_lines, programs, strict=True):
        operands = [DeviceArray.from_numpy(tensor) for tensor in kernel.inputs()]
        program(*operands)
        wrong += kernel.disagreements([operand.numpy() for operand in operands])
    assert not wrong, "\n".join(wrong)
