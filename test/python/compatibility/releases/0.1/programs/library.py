"""Uses the Python interface, from writing a kernel to judging and exporting it."""

import operator
import pickle
from pathlib import Path

import ml_dtypes
import numpy as np
from scale import scale

import cake
import cake.export
import cake.harness
import cake.portfolio
from cake import lang as c
from cake.compiler import Source
from cake.judge import Candidate, Judge, Task
from cake.lang import In, InOut, Out, bf16, f32


@cake.kernel(target="sm_90a", grid=lambda M: c.cdiv(M, 64))
def peaks(a: In[bf16, "M", "K"], b: In[bf16, 64, "K"], p: Out[f32, "M"], *, hasty=False):
    K, row = c.size("K", multiple_of=8), 64 * c.cta_id()
    a_tiles = c.smem(bf16, 64, 64, swizzle=128, stages=2)
    b_tiles = c.smem(bf16, 64, 64, swizzle=128, stages=2)
    ring = c.pipeline(2, producer="load", consumers=[c.party("math", by="warp")])
    with c.role("load", warps=1):
        for k in range(0, K, 64):
            slot = ring.acquire()
            c.tma_load(a_tiles[slot], a, at=(row, k), signal=slot)
            c.tma_load(b_tiles[slot], b, at=(0, k), signal=slot, cache="evict_last")
            slot.commit()
    with c.role("math", warps=4) as me:
        total = c.accumulator(f32, 64, 64)
        for _ in range(0, K, 64):
            slot = ring.wait()
            running = c.wgmma(a_tiles[slot].rows(64 * me.index, 64), b_tiles[slot].T, into=total)
            if hasty:
                slot.release()
            total = running.wait()
            if not hasty:
                slot.release()
        odd = c.where(total.column_index() % 2 == 1, total.pin(), 0.0)
        c.store_fragment(p, odd.max(axis=1), at=row)


@cake.kernel(warps=2, grid=lambda N: c.cdiv(N, 64))
def add_up(x: In[f32, "N"], total: InOut[f32, 1]):
    scratch, i = c.smem(f32, 2), 64 * c.cta_id() + c.thread_id()
    part = c.team_reduce(operator.add, c.load(x, at=i, mask=i < x.shape[0]), scratch)
    with c.elect():
        c.atomic_add(total, part, at=0)


@cake.program
def half_sum(x: In[f32, "N"], result: Out[f32, 1]):
    total = c.workspace(f32, 1)
    c.fill(total, 0)
    add_up(x, total)
    scale(total, result, 0.5, warps=1)


def whole_numbers(*shape):
    return np.random.default_rng(shape).integers(-3, 4, shape)


# Checking.
report = cake.check(peaks, shape={"M": 70, "K": 136}, budget=10**7)
assert (report.verdict, report.errors) == ("pass", ()) and report.coverage["cases"]
(finding,) = cake.check(peaks, hasty=True).errors
assert (finding.rule, finding.gate, finding.severity) == ("early-release", "safety", "error")
assert (finding.role, finding.location.line) == ("math", 39) and finding.shape["K"] > 128
assert finding.help and finding.notes[0].message and finding.notes[0].location.file == __file__
assert cake.Finding.from_json(finding.to_json()) == finding
try:
    cake.compile(scale, guarded=False)
except cake.CompileError as error:
    assert isinstance(error, cake.CakeError) and error.findings[0].rule == "out-of-bounds"
else:
    raise AssertionError("a faulty kernel compiled")

# Simulating.
a, b, p = whole_numbers(70, 136), whole_numbers(64, 136), np.empty(70, np.float32)
narrow = [each.astype(ml_dtypes.bfloat16) for each in (a, b)]
assert cake.simulate(peaks, *narrow, p, copies="late", warps="random", seed=1).verdict == "pass"
assert (p == (a @ b.T)[:, 1::2].max(1).clip(0)).all()
x, result = whole_numbers(200).astype(np.float32), np.empty(1, np.float32)
assert cake.simulate(half_sum, x, result).verdict == "pass" and result[0] == x.sum() / 2
try:
    cake.simulate(half_sum, x)
except cake.UsageError:
    pass
else:
    raise AssertionError("an argument was missing")

# Estimating, compiling and exporting.
estimate = cake.cost(scale, shape={"N": 1 << 24}, calibration="h100", hints=False, warps=8)
assert estimate.calibrated and estimate.time_us > 0 and estimate.bottleneck and not estimate.hints
compiled = cake.compile(Source(scale.ir(warps=2), "scale.mlir"), line_info=True)
assert (compiled.name, compiled.target, compiled.cubin[:4]) == ("scale", "sm_90a", b"\x7fELF")
assert compiled.plan["kernels"][0]["threads"] == 64 and compiled.resources["scale"].registers > 0
assert pickle.loads(pickle.dumps(compiled)).ptx == compiled.ptx
assert ".target sm_80" in cake.emit(scale, "ptx", target="sm_80")
cake.export.write(cake.export.package(compiled), Path("exported"))
assert Path("exported/scale.h").is_file()

# The harness.
assert cake.harness.load("rmsnorm").name == "rmsnorm"
assert cake.portfolio.load("scale_portfolio.py").route({"N": 1 << 22}).fallback
with Judge(Task.of("scale_contract.py"), gpu=False) as judge:
    candidate = Candidate.from_file(Path("scale.py"), settings={"guarded": False})
    evaluation = judge.evaluate(candidate, until="gates")
    assert evaluation.refused and evaluation.verdict == "fail" and evaluation.passed("translate")
    assert "[out-of-bounds]" in judge.feedback(evaluation)
