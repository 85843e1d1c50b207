"""Runs of a small workload, judged for real except that their times are made up."""

from dataclasses import replace

import pytest

from cake.evolve import RunFolder
from cake.judge import Candidate, Judge, LocalPool, Task
from cake.learn import Replay

CONTRACT = """\
from cake.harness import Contract, Input, Output

contract = Contract(
    arguments=[Input("x", "f32", "N"), Output("y", "f32", "N")],
    oracle=lambda x: x * x + 1,
    small={"N": 100},
    shapes=[{"N": 1 << 22}],
)
"""
KERNEL = """\
import cake
from cake.lang import In, Out, assume, cdiv, cta_id, f32, fma, thread_id


@cake.kernel(warps=lambda warps: warps, grid=lambda N, warps: cdiv(N, 32 * warps))
def square(x: In[f32, "N"], y: Out[f32, "N"], *, warps=2):
    # One element for each thread.
    i = cta_id() * 32 * warps + thread_id()
    if i < x.shape[0]:
        value = x[i]
        result = fma(value, value, 1.0)
        y[i] = result
"""


@pytest.fixture(scope="session")
def pool():
    yield (shared := LocalPool("sm_90a", gpu=False, jobs=1))
    shared.close()


@pytest.fixture(scope="session")
def replay(pool):
    return Replay(pool)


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
def make_run(tmp_path_factory, pool):
    """Takes candidates, or pairs of a candidate and its time, and gives the run's folder."""
    (contract := tmp_path_factory.mktemp("task") / "square_contract.py").write_text(CONTRACT)
    judge = Judge(task := Task.of(contract), pool=pool)

    def make(*entries, log=None):
        with RunFolder.create(path := tmp_path_factory.mktemp("run"), task) as folder:
            for number, entry in enumerate(entries, 1):
                candidate, time_us = entry if isinstance(entry, tuple) else (entry, None)
                e = replace(judge.evaluate(candidate), id=f"c{number:04}")
                if time_us:
                    timed = {"time_us": time_us, "times_us": [time_us] * 3}
                    e = replace(e, stage="time", device="NVIDIA H100 80GB HBM3", **timed)
                folder.record(e)
            if log:
                folder.note("log", kind="turn", data={"calls": [{"text": log}]})
        return path

    return make
