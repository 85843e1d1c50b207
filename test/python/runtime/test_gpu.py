"""The runtime on a real GPU, with kernels that nvcc builds."""

import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from cake import UsageError, runtime
from cake.runtime import DeviceArray, Program, Recorder

pytestmark = pytest.mark.gpu
HEADER = {"format": "cake-plan", "version": 1}


def add_program(cubin):
    matrix = {"dtype": "bf16", "shape": ["M", "N"], "strided": True}
    kernel = {
        "name": "add",
        "sizes": ["M", "N", {"name": "R", "min": 0}],
        "arguments": [
            matrix | {"name": "a"},
            matrix | {"name": "b", "shape": ["R", "N"]},
            matrix | {"name": "c", "access": "out"},
            {"name": "scale", "dtype": "f32"},
        ],
        "grid": [["ceildiv", "M", 8], ["ceildiv", "N", 64]],
        "threads": 128,
        "shared": 100_000,
        "parameters": [
            *({"map": x, "box": [8, 64], "swizzle": 128, "stores": x == "c"} for x in "abc"),
            "scale",
        ],
    }
    return Program(HEADER | {"kernels": [kernel]}, cubin)


def census_program(cubin):
    """Sets `out` to 2^40 + 5, then adds to its first column the CTAs of each rank."""
    counts = {"name": "counts", "dtype": "i32", "shape": [2], "access": "inout"}
    out = {"name": "out", "dtype": "i64", "shape": [2, 3], "access": "inout", "strided": True}
    grid = ["min", ["resident_ctas"], 20]
    kernels = [
        {"name": "count", "arguments": [counts], "grid": [grid], "cluster": [2]},
        {"name": "widen", "arguments": [counts, out]},
    ]
    kernels[0] |= {"threads": 32, "parameters": ["counts"]}
    kernels[1] |= {"threads": 32, "parameters": ["counts", "out", {"stride": 1, "dimension": 0}]}
    steps = [
        {"fill": ["counts", {"bits": 0}]},
        {"fill": ["out", {"integer": 2**40 + 5}]},
        {"launch": "count", "operands": ["counts"]},
        {"launch": "widen", "operands": ["counts", "out"]},
    ]
    program = {"name": "census", "arguments": [out], "workspaces": [counts], "steps": steps}
    return Program(HEADER | {"program": program, "kernels": kernels}, cubin)


CENSUS = [[2**40 + 15, 2**40 + 5, 2**40 + 5, 0]] * 2


@pytest.fixture(scope="module")
def cubin(tmp_path_factory):
    nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    if nvcc is None:
        pytest.skip("needs nvcc")
    path = tmp_path_factory.mktemp("cubin") / "kernels.cubin"
    source = Path(__file__).with_name("kernels.cu")
    subprocess.run([nvcc, "-cubin", "-arch=sm_90a", source, "-o", path], check=True)
    return path.read_bytes()


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("rows", [0, 1, 13, 21])
def test_tensor_maps_clip_and_fill_with_zeros(cubin, rows):
    bf16 = runtime.numpy_dtype("bf16")
    a, b = np.random.default_rng(0).integers(-8, 8, (2, 21, 72)).astype(bf16)
    whole = DeviceArray.from_numpy(np.zeros((22, 96), bf16))
    c = whole.view("bf16", (21, 72), 16, (96, 1))
    add_program(cubin)(DeviceArray.from_numpy(a), DeviceArray.from_numpy(b[:rows]), c, 2)
    expected = np.zeros((22, 96), "f4")
    expected[:21, 8:80] = a
    expected[:rows, 8:80] += 2 * b[:rows].astype("f4")
    assert np.array_equal(whole.numpy().astype("f4"), expected)


def test_threads_share_a_stream_and_its_workspace(cubin):
    census = census_program(cubin)
    outputs = [DeviceArray.from_numpy(np.zeros((2, 4), "i8")) for _ in range(64)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda out: census(out.view("i64", (2, 3), 0, (4, 1))), outputs))
    assert [out.numpy().tolist() for out in outputs] == [CENSUS] * 64


def test_a_graph_captures_first_launches_and_outlives_its_programs(cubin, torch):
    a, b = torch.randint(-8, 8, (2, 100, 128), device="cuda").bfloat16()
    c, out = torch.zeros_like(a), torch.zeros(2, 4, dtype=torch.int64, device="cuda")
    scratch = torch.empty(8, dtype=torch.uint8, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        # The extra byte makes it a cubin that is not loaded yet.
        add_program(cubin + b"\0")(a, b, c, 3.0)
        census_program(cubin)(out[:, :3], workspace=scratch)
        with pytest.raises(UsageError, match="a workspace of its own"):
            census_program(cubin)(out[:, :3])
    assert not c.any()
    with Recorder() as recorder:
        graph.replay()
        ran = recorder.drain()
    assert torch.equal(c, a + 3 * b)
    assert out.tolist() == CENSUS
    assert [r.name for r in ran if r.name in ("add", "count", "widen")] == ["add", "count", "widen"]
    assert len({(r.graph_id, r.correlation) for r in ran}) == 1
    assert ran[0].graph_id != 0


def test_the_default_is_the_frameworks_current_stream(cubin, torch):
    add, a = add_program(cubin), torch.zeros(8, 64, dtype=torch.bfloat16, device="cuda")
    c = torch.empty_like(a)
    with Recorder() as recorder:
        add(a, a, c, 1)
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            a.fill_(1)
            add(torch.nn.Parameter(a), a, c, 1)
        first, fill, second = recorder.drain()
    assert first.stream != fill.stream == second.stream
    assert (c == 2).all()


def test_pytorch_takes_a_device_array(torch):
    array = DeviceArray.from_numpy(np.arange(4, dtype="f4"))
    torch.from_dlpack(array).mul_(2)
    assert array.numpy().tolist() == [0, 2, 4, 6]


@pytest.mark.parametrize("after_another_profiler", [False, True])
def test_cupti_measures_a_known_time(cubin, after_another_profiler):
    kernel = {"name": "spin", "arguments": [{"name": "ns", "dtype": "i64"}], "parameters": ["ns"]}
    spin = Program(HEADER | {"kernels": [kernel | {"threads": 32}]}, cubin)
    if after_another_profiler:
        profiler = pytest.importorskip("torch.profiler")
        with profiler.profile(activities=[profiler.ProfilerActivity.CUDA], acc_events=True):
            spin(1000)
            runtime.synchronize()
    with Recorder() as recorder:
        timing = recorder.measure(lambda: (spin(10**6), spin(10**6)), before=lambda: spin(10**7))
        DeviceArray.from_numpy(np.zeros(4, "f4"))
        assert [activity.kind for activity in recorder.drain()] == ["copy"]
    assert timing.busy_ns == pytest.approx(2e6, rel=0.1)
    assert timing.span_ns >= timing.busy_ns


def test_the_watchdogs_report_outlives_the_context(cubin):
    location = {"file": "gemm.py", "line": 7, "column": 3}
    site = {"kind": "barrier", "kernel": "time_out", "location": location, "notes": []}
    program = Program(HEADER | {"kernels": [{"name": "time_out", "threads": 32}]}, cubin, [site])
    script = "import pickle, sys, cake; pickle.load(sys.stdin.buffer)(); cake.runtime.synchronize()"
    child = subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps(program), capture_output=True
    )
    assert b"gemm.py:7:3: error: [deadlock]" in child.stderr
    assert b"thread 5 of CTA 0" in child.stderr
