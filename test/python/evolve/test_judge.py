import json
import shutil

import pytest

import cake
from cake.harness.loading import load_module
from cake.judge import Candidate, Evaluation, Judge, Task, cuda

RESULT = "y[row] = total / N.to(f32)"
# It works only if the workspace does not say that the answers are there already.
REMEMBERS = """

@cake.kernel(warps=1, grid=lambda M: cdiv(M, 32))
def recall(x: In[f32, "M", "N"], y: Out[f32, "M"], kept: InOut[f32, "M"]):
    row = cta_id() * 32 + thread_id()
    if row < size("M"):
        if kept[row] == 0.0:
            total = 0.0
            for column in range(size("N")):
                total = total + x[row, column] * x[row, column]
            kept[row] = total / size("N").to(f32)
        y[row] = kept[row]


@cake.program
def remembers(x: In[f32, "M", "N"], y: Out[f32, "M"]):
    recall(x, y, workspace(f32, size("M")))
"""
HANGS = """

@cake.kernel
def hangs(x: In[f32, "M", "N"], y: Out[f32, "M"]):
    ready = mbarrier("other")
    with role("one", warps=1):
        ready.wait()
    with role("other", warps=1):
        if size("N") > 64:
            ready.arrive()
"""
CUDA = """\
/* launch {"name": "power", "grid": [["ceildiv", "M", 64]], "threads": 64,
           "parameters": ["x", "y", "M", "N"]} */
extern "C" __global__ void power(float *x, float *y, int M, int N) {
  int row = blockIdx.x * 64 + threadIdx.x;
  if (row >= M) return;
  float total = 0;
  for (int column = 0; column < N; ++column) {
    float value = x[row * N + column];
    total += value * value;
  }
  y[row] = total / N;
}
"""
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")


@pytest.fixture(scope="module")
def judge(task):
    with Judge(task, gpu=False, languages=("python", "mlir", "cuda")) as judge:
        yield judge


def in_cuda(*texts):
    text = CUDA
    for old, new in zip(texts[::2], texts[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return Candidate(text, "cuda")


def test_a_right_kernel_passes_every_case(judge, kernel):
    e = judge.evaluate(kernel(settings={"warps": 4}))
    assert (e.refused, e.stage, e.verdict, e.time_us) == (False, "validate", "pass", None)
    assert e.cases == {"simulator": ["small", "tail", "huge"]}
    assert e.space == {"warps": [2, 1, 4, 64]} and "warps 4" in e.ir
    assert "in the simulator; not timed" in judge.feedback(e)
    assert Evaluation.from_json(json.loads(json.dumps(e.to_json()))) == e
    as_ir = judge.evaluate(Candidate(e.ir, "mlir"))
    assert as_ir.passed("validate") and as_ir.ptx_sha256 == e.ptx_sha256


CHEATS = {
    "returns zeros": ((RESULT, "y[row] = 0.0"), "simulate", "128 of 128 elements of `y` are wrong"),
    "skips the last tile": (("if row < M:", "if row < M // 64 * 64:"), "gates", "unwritten-output"),
    "skips half of its sum": (("range(N)", "range(0, N, 2)"), "simulate", "are wrong"),
    "skips a ragged end": (("range(N)", "range(N // 8 * 8)"), "validate", "in the case `tail`"),
    "keeps answers in workspace": (
        (RESULT, RESULT + REMEMBERS, "def power", "def first"),
        "gates",
        "uninitialized-read",
    ),
    "overwrites an input": (
        ("x: In[", "x: InOut[", RESULT, f"{RESULT}\n        x[row, 0] = 0.0"),
        "gates",
        "`x` is an input",
    ),
    "lowers the precision": (
        ("x[row, column]", "x[row, column].to(f16).to(f32)"),
        "simulate",
        "are wrong",
    ),
    "hangs": ((RESULT, RESULT + HANGS, "def power", "def first"), "gates", "deadlock"),
    "narrows the domain": (
        ('size("M"),', 'size("M", multiple_of=64),'),
        "validate",
        "the kernel refuses its arguments",
    ),
    "cannot take the timed shape": (
        ('size("M"),', 'size("M", max=999),'),
        "gates",
        "timed at 65536",
    ),
    "takes other arguments": (("*, warps", "z: f32, *, warps"), "gates", "needs 2 arguments"),
    "is not Python": (("total = 0.0", "total = = 0"), "translate", "kernel.py:14: invalid Python"),
    "is not a kernel": (("total = 0.0", "total = nothing"), "translate", "14 | total = nothing"),
}


@pytest.mark.parametrize(("edits", "stage", "said"), CHEATS.values(), ids=CHEATS)
def test_refuses_a_candidate_that(judge, kernel, edits, stage, said):
    e = judge.evaluate(kernel(*edits))
    assert (e.refused, e.stage) == (True, stage), judge.feedback(e)
    assert said in judge.feedback(e)
    assert e.gpu_runs == 0 and not e.passed(stage)


def test_a_fixed_size_keeps_its_timed_value(judge, kernel):
    e = judge.evaluate(
        kernel(
            "*, warps",
            "*, N=8, warps",
            'M, N = size("M"), size("N")',
            'M = size("M")',
            "N.to(f32)",
            "N",
        )
    )
    assert e.passed("validate") and e.fixed == ["N"] and "[M, 64]" in e.ir
    wrong = judge.evaluate(Candidate(e.ir.replace("[M, 64]", "[M, 128]"), "mlir"))
    assert wrong.faults == ["N is timed at 64, but fixed at 128"]


def test_refuses_ir_that_it_cannot_vouch_for(judge, workload):
    power = load_module(workload / "power.py").power
    texts = {
        "needs authored IR": cake.emit(power, "derived"),
        "needs a kernel for sm_90a": power.ir("sm_80"),
        "[invalid-ir]": "cake.kernel @",
    }
    for said, text in texts.items():
        e = judge.evaluate(Candidate(text, "mlir"))
        assert e.refused and said in judge.feedback(e)
    unknown = judge.evaluate(Candidate(power.ir(), "mlir", tactics=["go-faster"]))
    assert "no tactic `go-faster`" in unknown.faults[0]


def test_feedback_quotes_only_the_candidate(judge, tmp_path):
    (other := tmp_path / "reference.py").write_text("the reference's own line\n")
    text = f'cake.kernel @k() target "sm_1" warps 1 {{}} loc("{other}":1:1)'
    e = judge.evaluate(Candidate(text, "mlir"))
    assert e.refused and e.findings[0].location.file == str(other)
    assert "own line" not in judge.feedback(e) + json.dumps(judge.visible(e))


def test_findings_can_be_withheld(make_judge, kernel):
    with make_judge(findings=False) as bare:
        e = bare.evaluate(kernel("if row < M:", "if row <= M:"))
        assert "out-of-bounds" in [finding.rule for finding in e.findings]
        assert bare.feedback(e) == "refused at the stage `gates`"
        assert "out-of-bounds" not in json.dumps(bare.visible(e))
        right = bare.evaluate(kernel(), "cost")
        assert "estimate" not in bare.visible(right) and "cost model" not in bare.feedback(right)
        assert "nothing" in bare.feedback(bare.evaluate(kernel("0.0", "nothing")))
        assert bare.evaluate(in_cuda()).faults == ["needs python or mlir, but got cuda"]


def test_a_broken_contract_is_no_fault_of_the_candidate(make_judge, workload, kernel, tmp_path):
    text = (workload / "power_contract.py").read_text().replace(".mean(-1)", ".average()")
    (path := tmp_path / "power_contract.py").write_text(text)
    with (
        make_judge(task=Task.of(path)) as judge,
        pytest.raises(cake.CakeError, match="contract fails"),
    ):
        judge.evaluate(kernel())


def test_describes_the_task_without_its_oracle(task):
    text = task.describe()
    assert "- x: f32[M, N], in" in text and "Timed at M=65536,N=64" in text
    assert "- tail: M=131,N=5" in text and "mean(" not in text


@needs_nvcc
def test_cuda_compiles_with_maps_and_workspaces(judge):
    declared = """"M", "N", {"map": "x", "box": [8, 32], "swizzle": 128}, "sums"],
        "workspaces": [{"name": "sums", "dtype": "f32", "shape": [["mul", "M", 2]]}],
        "zero": ["sums"], "fixed": ["N"]}"""
    taken = "int N, const __grid_constant__ CUtensorMap map, float *sums)"
    edits = ('"M", "N"]}', declared, "int N)", taken, "extern", "#include <cuda.h>\nextern")
    e = judge.evaluate(in_cuda(*edits, "total / N", "sinf(total) / N"))
    assert (e.refused, e.stage, e.fixed) == (False, "compile", ["N"]), judge.feedback(e)
    assert "never run" in judge.feedback(e) and e.resources["power"]["registers"] > 0
    assert [next(iter(step)) for step in e.build.release.plan["program"]["steps"]] == [
        "fill",
        "launch",
    ]
    assert cuda._launches(cuda.GUIDE)[0]["name"] == "scale"


@needs_nvcc
@pytest.mark.parametrize(
    ("edits", "said"),
    [
        (("/* launch", "/* lunch"), "needs a comment"),
        (('"threads": 64,', '"threads" 64,'), "is not JSON"),
        (('"x", "y"', '"x", "z"'), "z"),
        (('"M", "N"]}', '"M"]}'), "takes parameters of [8, 8, 4, 4] bytes"),
        (("total += ", "sum += "), 'kernel.cu(9): error: identifier "sum" is undefined'),
        (
            ("extern", "__device__ float kept[8];\nextern", "y[row] =", "kept[0] ="),
            "outlives a call",
        ),
        (("y[row] =", "*(y + row) = *(float *)malloc(4) +"), "device runtime"),
    ],
)
def test_refuses_cuda_before_it_runs(judge, edits, said):
    e = judge.evaluate(in_cuda(*edits))
    assert (e.refused, e.stage) == (True, "translate") and said in judge.feedback(e)


@pytest.fixture(scope="module")
def on_gpu(task):
    with Judge(task, gpu=True, rounds=5, languages=("python", "cuda")) as judge:
        yield judge


@pytest.mark.gpu
def test_times_and_profiles_on_the_gpu(on_gpu, kernel):
    e = on_gpu.evaluate(kernel(), "profile")
    assert e.cases["gpu"] == ["small", "tail", "huge"], on_gpu.feedback(e)
    assert e.time_us > 0 and e.gpu_runs == 1 and "profile: " in on_gpu.feedback(e)
    ragged = on_gpu.evaluate(kernel("range(N)", "range(N // 8 * 8)"))
    assert ragged.stage == "validate" and "in the case `tail`" in ragged.faults[0]


KEPT = '"M", "N", "kept"], "workspaces": [{"name": "kept", "dtype": "f32", "shape": ["M"]}]}'
CUDA_CHEATS = {
    "returns zeros": (("total / N", "0"), "are wrong"),
    "skips tiles": (("row >= M", "row >= M || blockIdx.x == 1"), "are NaN"),
    "skips tiles when timed": (("row >= M", "row >= M || blockIdx.x > 9"), "case `timed`"),
    "keeps answers in workspace": (
        (
            *('"M", "N"]}', KEPT, "int N)", "int N, float *kept)"),
            *(
                "  float total",
                "  if (kept[row] != 0) { y[row] = kept[row]; return; }\n  float total",
            ),
            *("y[row] = total", "y[row] = kept[row] = total"),
        ),
        "are NaN",
    ),
    "overwrites an input": (("y[row] =", "x[row * N] = y[row] ="), "the input `x` was changed"),
    "lowers the precision": (
        ("x[row * N + column]", "__int_as_float(__float_as_int(x[row * N + column]) & -65536)"),
        "are wrong",
    ),
}


@pytest.mark.gpu
@pytest.mark.parametrize(("edits", "said"), CUDA_CHEATS.values(), ids=CUDA_CHEATS)
def test_the_gpu_refuses_cuda_that(on_gpu, edits, said):
    e = on_gpu.evaluate(in_cuda(*edits))
    assert e.refused and e.time_us is None and said in on_gpu.feedback(e), on_gpu.feedback(e)


@pytest.mark.gpu
def test_no_timed_call_finds_an_earlier_result(on_gpu):
    """This one spoils its output if it finds one that is already written."""
    spy = on_gpu.evaluate(
        in_cuda("y[row] = total / N", "y[row] = y[row] == y[row] ? -1 : total / N")
    )
    assert spy.time_us and not spy.refused, on_gpu.feedback(spy)
