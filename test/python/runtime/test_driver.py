"""The driver, its devices, their memory, timing and the watchdog."""

import ctypes
import gc
import pickle

import numpy as np
import pytest

from cake import CompileError, DeviceError, KernelFaultError, UsageError, runtime
from cake.runtime import DeviceArray, Recorder, Timing


def test_devices(mock):
    first, second = runtime.devices()
    assert (first.name, first.capability, first.multiprocessors) == ("Mock GPU", 90, 10)
    assert (second.index, second.l2_bytes, second.memory_bytes) == (1, 1 << 20, 1 << 33)
    assert first.runs("sm_90a")
    assert not first.runs("sm_100a")
    assert runtime.driver_version() == "13.1"


def test_a_missing_driver_matters_only_at_the_launch(mock, monkeypatch, tmp_path):
    monkeypatch.setenv("CAKE_CUDA_DRIVER", str(tmp_path / "libabsent.so"))
    kernel = mock.kernel()
    for call in (kernel, runtime.devices, runtime.synchronize):
        with pytest.raises(DeviceError, match=r"needs NVIDIA's driver, but .*libabsent\.so"):
            call()


def test_a_library_that_is_not_a_recent_driver(monkeypatch):
    monkeypatch.setenv("CAKE_CUDA_DRIVER", "libm.so.6")
    with pytest.raises(DeviceError, match=r"CUDA 12 or later, but libm\.so\.6 has no `cuInit`"):
        runtime.devices()


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("devices", 0, "needs a GPU, but NVIDIA's driver finds none"),
        ("init_result", 100, "needs a GPU, but NVIDIA's driver finds none"),
        ("init_result", 803, "could not start NVIDIA's driver: error 803"),
        ("major", 8, r"`k` is compiled for sm_90a, but GPU 0 \(Mock GPU\) is sm_80"),
        ("major", 10, "is sm_100"),
        ("ctas", 0, "GPU 0 has no room for one CTA of `k`"),
    ],
)
def test_an_unsuitable_host(mock, field, value, message):
    setattr(mock.state, field, value)
    with pytest.raises(DeviceError, match=message):
        mock.kernel()()


def test_a_missing_device(mock):
    with pytest.raises(DeviceError, match="needs GPU 2, but the driver finds only 2"):
        mock.kernel().load(2)


def test_a_missing_kernel(mock):
    with pytest.raises(DeviceError, match="could not find the cubin's kernel `absent`"):
        mock.kernel(name="absent")()


def test_a_broken_cubin_never_reaches_the_driver(mock):
    table_past_the_end = mock.cubin[:60] + b"\x09\0\0\0"
    for cubin in (b"", b"x" * 100, mock.cubin[:40], table_past_the_end):
        with pytest.raises(UsageError, match="not a whole ELF file"):
            runtime.Program(mock.kernel().plan, cubin)()
    assert mock.state.loads == 0


@pytest.mark.parametrize("dtype", ["u8", "i64", "bf16", "f8e4m3", "f32"])
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_arrays_go_there_and_back(mock, dtype, shape):
    host = np.arange(int(np.prod(shape))).reshape(shape).astype(runtime.numpy_dtype(dtype)).T
    back = DeviceArray.from_numpy(host).numpy()
    assert (back.dtype, back.shape, back.tobytes()) == (host.dtype, host.shape, host.tobytes())


def test_a_view_shares_memory_and_keeps_it(mock):
    whole = DeviceArray.from_numpy(np.arange(8, dtype="i4"))
    corner = whole.view("i32", (2, 2), 4, (4, 1))
    corner.copy_from(-corner.numpy())
    assert whole.numpy().tolist() == [0, -1, -2, 3, 4, -5, -6, 7]
    capsule = corner.__dlpack__()
    del whole, corner
    gc.collect()
    assert mock.state.frees == 0
    del capsule
    assert mock.state.frees == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: x.view("f32", 4, 4), "a view of 16 bytes at offset 4 does not fit in 16"),
        (lambda x: x.view("f32", (2, 2), 0, (1,)), "needs a stride for each extent"),
        (lambda x: x.view("f32", 1, -4), "`offset` needs whole numbers"),
        (lambda x: x.copy_from(np.zeros(4)), "needs an array of float32"),
        (lambda x: x.from_numpy(np.zeros(4)), "needs one of the dtypes .* but got float64"),
        (lambda x: x.empty(1.5, "f32"), "`shape` needs whole numbers"),
        (lambda x: x.empty((2**40, 2**40), "f32"), "too large to address"),
        (lambda x: x.empty(1, "f32", "cuda"), "`device` needs the index of a GPU"),
    ],
)
def test_misused_arrays(mock, call, message):
    with pytest.raises(UsageError, match=message):
        call(DeviceArray.empty(4, "f32"))


def test_out_of_memory(mock):
    with pytest.raises(DeviceError, match="allocate 68719476736 bytes on GPU 0: out of memory"):
        DeviceArray.empty(1 << 36, "u8")


def test_a_recording_has_kernels_and_copies_in_order(mock):
    kernel, x = mock.kernel(), DeviceArray.empty(4, "f32")
    kernel()
    with Recorder() as recorder:
        x.numpy()
        kernel()
        assert [(a.kind, a.name) for a in recorder.drain()] == [("copy", ""), ("kernel", "k")]
        assert recorder.drain() == []
        kernel()
    with Recorder() as recorder:
        assert recorder.drain() == []


def test_measure_leaves_out_what_comes_before(mock):
    kernel = mock.kernel()
    with Recorder() as recorder:
        timing = recorder.measure(lambda: (kernel(), kernel()), before=kernel)
        assert timing == Timing(span_ns=2500, busy_ns=2000)
        with pytest.raises(UsageError, match="nothing ran on the GPU"):
            recorder.measure(lambda: None)


def test_lost_records_are_an_error(mock):
    with Recorder() as recorder:
        mock.kernel()()
        mock.state.dropped = 3
        with pytest.raises(DeviceError, match="lost the times of 3 operations"):
            recorder.drain()


def test_one_recording_at_a_time(mock):
    with Recorder() as recorder, pytest.raises(UsageError, match="already in progress"), Recorder():
        pass
    with pytest.raises(UsageError, match="no recording is in progress"):
        recorder.drain()


@pytest.mark.parametrize(
    ("path", "message"), [("libabsent.so", "could not load CAKE_CUPTI"), ("libm.so.6", "has no `")]
)
def test_a_missing_cupti(monkeypatch, path, message):
    monkeypatch.setenv("CAKE_CUPTI", path)
    with pytest.raises(DeviceError, match=message):
        runtime.cupti_version()


def site(number, kind):
    location = {"file": "gemm.py", "line": 10 * number, "column": 5}
    return {"site": number, "kind": kind, "kernel": "k", "location": location, "notes": []}


@pytest.mark.parametrize(("number", "rule"), [(1, "deadlock"), (2, "endless-loop")])
def test_a_timeout_names_its_line(mock, number, rule):
    kernel = mock.kernel(sites=[site(1, "mbarrier wait"), site(2, "loop")])
    x = DeviceArray.empty(4, "f32")
    kernel()
    runtime.synchronize()
    (ctypes.c_uint32 * 3).from_address(mock.state.watchdog)[:] = (number, 7, 33)
    mock.state.fault = 719
    for call in (runtime.synchronize, kernel, x.numpy):
        with pytest.raises(CompileError, match=r"gemm\.py:.*thread 33 of CTA 7") as caught:
            call()
        (finding,) = pickle.loads(pickle.dumps(caught.value)).findings
        assert (finding.rule, finding.location.line) == (rule, 10 * number)


def test_l2_is_reset_after_the_work_of_each_gpu_in_use(mock):
    DeviceArray.empty(4, "f32")
    waits = mock.state.waits
    runtime.reset_persisting_l2()
    assert (mock.state.waits - waits, mock.state.resets) == (1, 1)


def test_any_other_fault_is_the_kernels_too(mock):
    mock.kernel(sites=[site(1, "loop")])()
    mock.state.fault = 700
    with pytest.raises(KernelFaultError, match="a kernel faulted on the GPU") as caught:
        runtime.synchronize()
    assert caught.value.exit_status == 1
