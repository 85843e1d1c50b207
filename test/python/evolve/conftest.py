"""A small workload, and slots that stand in for a child process and for a GPU."""

import copy
from dataclasses import replace

import pytest

from cake.judge import Candidate, Judge, Pool, Task

CONTRACT = '''\
"""The mean of each row's squares."""

from cake.harness import Case, Contract, Input, Output

contract = Contract(
    arguments=[Input("x", "f32", "M", "N"), Output("y", "f32", "M")],
    oracle=lambda x: (x * x).mean(-1),
    small={"M": 128, "N": 8},
    shapes=[{"M": 65536, "N": 64}],
    cases=[
        Case("tail", {"M": 131, "N": 5}),
        Case("huge", inputs={"x": lambda random, shape: 1e15 * random.normal(shape)}),
    ],
)
'''
KERNEL = """\
import cake
from cake.lang import *


@cake.kernel(
    warps=lambda warps: warps,
    grid=lambda M, warps: cdiv(M, 32 * warps),
    space={"warps": (1, 2, 4, 64)},
)
def power(x: In[f32, "M", "N"], y: Out[f32, "M"], *, warps=2):
    M, N = size("M"), size("N")
    row = cta_id() * 32 * warps + thread_id()
    if row < M:
        total = 0.0
        for column in range(N):
            value = x[row, column]
            total = total + value * value
        y[row] = total / N.to(f32)
"""


class InProcess:
    def call(self, function, *args):
        return function(*copy.deepcopy(args))

    def interrupt(self):
        pass

    def stop(self):
        pass


class ScriptedGpu(InProcess):
    """Takes each time from `script(evaluation, fresh)`. None is a wrong result.

    A dictionary has further members of the result.
    """

    def __init__(self, script):
        self.script, self.timed = script, []

    def call(self, function, stage, session, e):
        if stage != "time":
            return replace(e, stage=stage)
        time_us = self.script(e, e.id in self.timed)
        self.timed.append(e.id)
        if time_us is None:
            return replace(e, stage=stage, refused=True, faults=["wrong"])
        if isinstance(time_us, dict):
            return replace(e, stage=stage, **time_us)
        return replace(e, stage=stage, time_us=time_us, times_us=[time_us])


@pytest.fixture(scope="session")
def workload(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workload")
    (folder / "power_contract.py").write_text(CONTRACT)
    (folder / "power.py").write_text(KERNEL)
    return folder


@pytest.fixture(scope="session")
def task(workload):
    return Task.of(workload / "power_contract.py")


@pytest.fixture(scope="session")
def kernel():
    """`kernel(old, new, ...)` is the right kernel with those edits."""

    def edit(*texts, **members):
        text = KERNEL
        for old, new in zip(texts[::2], texts[1::2], strict=True):
            assert old in text
            text = text.replace(old, new)
        return Candidate(text, **members)

    return edit


@pytest.fixture(scope="session")
def make_judge(task):
    """A judge with no child processes of its own, and with a `script` a GPU that follows it."""

    def make(script=None, device="Scripted GPU", task=task, **options):
        gpus = [ScriptedGpu(script)] if script else []
        pool = Pool([InProcess()], gpus, device if script else None, "there is none")
        return Judge(task, pool=pool, **options)

    return make
