"""What each arm is told of registers, of the assembler's warnings and of a measurement."""

import re
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from cake.harness import Baseline
from cake.harness.bench import Measurement, Setting
from cake.judge import Candidate, Evaluation, Task, cuda, feedback, stages, translate
from cake.manual import Manual

needs_nvcc = pytest.mark.skipif(shutil.which("nvcc") is None, reason="needs nvcc")
ASYNCHRONOUS = "leaves every wgmma asynchronous"
PRODUCT = """\
/* launch {"name": "power", "grid": [1], "threads": 256, "parameters": ["x", "y", "M", "N"]} */
extern "C" __global__ __launch_bounds__(256, 1) void power(float *x, float *y, int M, int N) {
  if (threadIdx.x >= 128) { asm volatile("setmaxnreg.dec.sync.aligned.u32 24;"); return; }
  float a = x[0], b = x[1], c = x[2], d = x[3];
  long descriptor = M;
  for (int k = 0; k < N; ++k) {
    asm volatile("wgmma.fence.sync.aligned;");
    asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {%0, %1, %2, %3}, %4, %4, "
                 "1, 1, 1, 0, 0;" : "+f"(a), "+f"(b), "+f"(c), "+f"(d) : "l"(descriptor));
    // MEDDLE
    asm volatile("wgmma.commit_group.sync.aligned;");
    asm volatile("wgmma.wait_group.sync.aligned 0;" : "+f"(a), "+f"(b), "+f"(c), "+f"(d));
  }
  y[threadIdx.x] = a + b + c + d;
}
"""


def compiled(task, candidate):
    session = stages.Session(task, 0, 1, None, False)
    e = stages.run_stage("translate", session, Evaluation(candidate))
    assert not e.refused, feedback.render(e, True)
    e = stages.run_stage("compile", session, e)
    assert not e.refused, feedback.render(e, True)
    return e


def test_registers_come_with_the_roles_budgets():
    path = Path(translate.__file__).parents[3] / "corpus/matmul/gemm_bf16.py"
    said = feedback.render(compiled(Task.of("gemm_bf16"), Candidate.from_file(path)), False)
    assert "168 registers at launch, then budgets (load 40, math 232), 0 bytes spilled" in said
    assert ASYNCHRONOUS in said


def test_the_bare_arm_hears_from_the_assembler(task):
    bad = re.search(r"```python\n(.*?)```", Manual().page("rules/serialized-wgmma"), re.S)[1]
    e = compiled(task, Candidate(bad))
    bare, whole = feedback.render(e, False), feedback.render(e, True)
    assert bare.count("one at a time") == whole.count("one at a time") == 1
    assert "[serialized-wgmma]" not in bare and ASYNCHRONOUS not in bare + whole


@needs_nvcc
def test_the_cuda_arm_hears_from_nvcc_and_the_assembler(task):
    good = compiled(task, Candidate(PRODUCT, "cuda"))
    assert ASYNCHRONOUS in feedback.render(good, True) and good.budgets == {"power": {"dec": 24}}
    meddling = PRODUCT.replace("// MEDDLE", "int unused; y[k] = a; a *= x[k];")
    said = feedback.render(compiled(task, Candidate(meddling, "cuda")), True)
    assert re.search("ptxas.*(serialized|injected)", said) and ASYNCHRONOUS not in said
    assert 'variable "unused"' in said


def test_a_measurement_has_its_spread_and_its_baseline(task, kernel, monkeypatch):
    bench = SimpleNamespace(
        measure=lambda build, rounds: Measurement([], [10, 11, 12, 13, 14], [20, 22, 24, 26, 28]),
        problem=SimpleNamespace(baseline=Baseline("PyTorch", dict)),
        setting=Setting({}, "eager"),
    )
    monkeypatch.setattr(stages, "_bench", lambda session: bench)
    session = stages.Session(task, 0, 5, "GPU", True)
    first = stages.run_stage("time", session, Evaluation(kernel(), build=object()))
    said = feedback.render(first, False)
    assert "half of its 5 calls took 11.0 to 13.0 us" in said
    assert "the speedup over PyTorch (eager) is 2.000 to 2.000 (95%)" in said
    assert stages.run_stage("time", session, replace(first)).series == first.series
    monkeypatch.setattr(stages, "_SERIES_S", 1e-6)
    assert stages.run_stage("time", session, replace(first)).series != first.series


@needs_nvcc
def test_the_ptx_in_the_cuda_guide_assembles(task):
    """Each `$n` is a register of the type that its instruction needs there."""
    types = {
        "mbarrier.init": "rr", "mbarrier.arrive.expect_tx": "rr", "mapa": "rrr",
        "mbarrier.arrive.shared": "r", "mbarrier.try_wait": "rr", "createpolicy": "l",
        "cp.async.bulk.tensor.2d.shared": "rlrrr", "cp.async.bulk.tensor.2d.global": "lrrr",
        "wgmma.mma_async": "ffffll", "stmatrix": "rrrrr",
    }  # fmt: skip
    lines = re.findall(r"`([a-z]+\.[^`]*;)`", cuda.GUIDE)
    code = []
    for line in lines:
        kinds = next((kinds for start, kinds in types.items() if line.startswith(start)), "")
        for number, kind in enumerate(kinds):
            line = line.replace(f"${number}", f"{kind}{number}")
        code.append(line)
    head = ".reg .pred p; .reg .b32 r<5>; .reg .b64 l<6>; .reg .f32 f<4>;"
    start = PRODUCT.partition("  if (")[0]
    compiled(task, Candidate(f'{start} asm volatile("{{{head} {" ".join(code)}}}"); }}', "cuda"))
    assert len(lines) > 15
