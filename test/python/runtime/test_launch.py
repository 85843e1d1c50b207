"""What reaches the driver when a launch is good."""

import ctypes
import pickle
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cake import UsageError
from cake.runtime import DeviceArray, numpy_dtype

empty = DeviceArray.empty


def tensor(name, *shape, dtype="f32", **fields):
    return {"name": name, "dtype": dtype, "shape": shape, **fields}


def copier(mock, **fields):
    return mock.kernel(
        "T",
        sizes=[{"name": "M", "min": 0}, "N"],
        arguments=[tensor("x", "M", "N", dtype="bf16", strided=True)],
        parameters=[{"map": "x", "box": [128, 64], "swizzle": 128}],
        **fields,
    )


def test_every_kind_of_parameter(mock):
    kernel = mock.kernel(
        "QfiqT",
        sizes=["M", "N"],
        arguments=[
            tensor("x", "M", "N", dtype="bf16", strided=True),
            tensor("y", "M", access="out"),
            {"name": "alpha", "dtype": "f32"},
        ],
        grid=[["ceildiv", "M", 128], 3],
        shared=200_000,
        parameters=[
            *("y", "alpha", "N"),
            {"stride": "x", "dimension": 0},
            {"map": "x", "box": [128, 64], "swizzle": 128},
        ],
    )
    x = empty((300, 96), "bf16").view("bf16", (300, 72), 32, (96, 1))
    y = empty(300, "f32")
    kernel(x, y, 0.5, stream=77)
    (launch,) = mock.launches
    assert (launch.grid, launch.block, launch.cluster) == ((3, 3, 1), (128, 1, 1), None)
    assert (launch.shared, launch.stream) == (200_000, 77)
    assert launch.parameters[:4] == [y.address, 0.5, 72, 96]
    assert launch.parameters[4] == {
        "address": x.address,
        "dtype": 9,
        "swizzle": 3,
        "extents": [72, 300],
        "box": [64, 128],
        "strides": [192],
    }


@pytest.mark.parametrize(
    ("dtype", "code", "value", "expected"),
    [
        ("i8", "b", -128, -128),
        ("i32", "i", np.int64(-7), -7),
        ("i32", "i", True, 1),
        ("i64", "q", 2**40, 2**40),
        ("f16", "e", 1.5, 1.5),
        ("bf16", "H", 1.01171875, 0x3F82),
        ("f32", "f", 3, 3.0),
        ("f32", "f", np.float32(0.25), 0.25),
        ("f32", "f", -np.inf, -np.inf),
    ],
)
def test_numbers_take_the_declared_type(mock, dtype, code, value, expected):
    mock.kernel(code, arguments=[{"name": "s", "dtype": dtype}], parameters=["s"])(value)
    assert mock.launches[0].parameters == [expected]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        (["multiprocessors"], 10),
        (["resident_ctas"], 20),
        (["add", ["div", -7, 2], ["mul", "n", 2]], 11),
        (["sub", 0, ["floordiv", -7, 2]], 4),
        (["sub", "n", ["rem", -7, 4]], 10),
        (["min", ["ceildiv", "n", 2], ["max", 3, 5]], 4),
        (["xor", ["or", "n", 8], ["and", "n", 5]], 10),
        (["shr", ["shl", "n", 4], 2], 28),
        (["add", ["add", ["eq", "n", 7], ["ne", "n", 7]], ["le", "n", 7]], 2),
        (["select", ["lt", "n", 7], ["div", 1, 0], 9], 9),
    ],
)
def test_expressions(mock, expression, value):
    mock.kernel(sizes=["n"], arguments=[{"name": "n", "dtype": "i32"}], grid=[expression])(7)
    assert mock.launches[0].grid == (value, 1, 1)


def test_a_persistent_grid_has_whole_clusters(mock):
    mock.kernel(grid=[["resident_ctas"]], cluster=[2])()
    assert (mock.launches[0].grid, mock.launches[0].cluster) == ((8, 1, 1), (2, 1, 1))


def test_a_cooperative_grid_is_launched_as_one_or_refused(mock):
    arguments = [{"name": "n", "dtype": "i32"}]
    kernel = mock.kernel(
        sizes=["n"], arguments=arguments, grid=["n"], cluster=[2], cooperative=True
    )
    kernel(8)
    with pytest.raises(UsageError, match="at most the 8 CTAs"):
        kernel(10)
    assert [(launch.cooperative, launch.cluster) for launch in mock.launches] == [(True, (2, 1, 1))]


def test_a_dependent_launch_overlaps_a_kernel_but_no_fill(mock):
    late, plain = {"launch": "late"}, {"launch": "plain"}
    program = {
        "name": "p",
        "workspaces": [tensor("counts", 3, dtype="i32")],
        "steps": [late, plain, late, {"fill": ["counts", {"bits": 0}]}, late, late],
    }
    mock.program(program, {"name": "late", "dependent": True}, {"name": "plain"})()
    assert [launch.overlaps for launch in mock.launches] == [True, False, True, False, True]


def test_a_launch_neither_allocates_nor_waits_and_reuses_maps(mock):
    kernel, x = copier(mock), empty((256, 64), "bf16")
    for _ in range(3):
        kernel(x)
    state = mock.state
    assert (state.loads, state.encodes, state.allocations, state.waits) == (1, 1, 1, 0)


def test_a_map_is_reused_only_for_the_same_address_shape_and_strides(mock):
    kernel, x = copier(mock), empty(4096, "bf16")
    forms = [(rows, at, pitch) for rows in (2, 3, 4) for at in (0, 16) for pitch in (64, 72)]
    for rows, at, pitch in forms + forms[::-1]:
        kernel(x.view("bf16", (rows, 64), at, (pitch, 1)))
        (seen,) = mock.launches[-1].parameters
        assert (seen["address"], seen["extents"]) == (x.address + at, [64, rows])
        assert seen["strides"] == [2 * pitch]


def test_the_stride_of_a_single_row_does_not_matter(mock):
    copier(mock)(empty(511, "bf16").view("bf16", (1, 511), 0, (3, 1)))
    assert mock.launches[0].parameters[0]["strides"] == [1024]


def test_an_empty_grid_launches_nothing(mock):
    copier(mock, grid=["M"])(empty((0, 64), "bf16"))
    assert mock.launches == []


def test_the_map_of_an_empty_tensor_covers_zeros(mock):
    copier(mock)(empty((0, 64), "bf16"))
    (seen,) = mock.launches[0].parameters
    assert seen["extents"] == [1, 1]
    assert ctypes.string_at(seen["address"], 16) == bytes(16)


def test_the_first_launch_can_be_captured(mock):
    x = empty((0, 64), "bf16")
    mock.state.capturing = 1
    copier(mock, sites=[{"site": 1}])(x)
    assert len(mock.launches) == 1


def test_runs_on_the_tensors_device_and_restores_the_context(mock):
    copier(mock)(empty((8, 64), "bf16", device=1))
    current = ctypes.c_void_p(1)
    mock.library.cuCtxGetCurrent(ctypes.byref(current))
    assert (mock.launches[0].device, current.value) == (1, None)


def test_equal_cubins_load_once(mock):
    for _ in range(2):
        mock.kernel().load()
    assert mock.state.loads == 1


def test_a_program_pickles_after_a_launch(mock):
    kernel = mock.kernel(grid=[5])
    kernel()
    pickle.loads(pickle.dumps(kernel))()
    assert [launch.grid[0] for launch in mock.launches] == [5, 5]


def test_threads_share_a_program(mock):
    kernel, x = copier(mock, grid=["M"]), empty((64, 64), "bf16")
    kernel.load()
    rows = list(range(1, 41)) * 10
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda count: kernel(x.view("bf16", (count, 64))), rows))
    assert sorted(launch.grid[0] for launch in mock.launches) == sorted(rows)
    assert all(launch.parameters[0]["extents"][1] == launch.grid[0] for launch in mock.launches)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [("i8", -3), ("bf16", 1.5), ("f32", -2.5), ("i64", -1), ("i64", 2**40 + 5)],
)
@pytest.mark.parametrize("strides", [(24, 8, 1), (48, 16, 1), (64, 16, 1), (16, 48, 1)])
def test_a_fill_writes_its_elements_and_nothing_else(mock, dtype, value, strides):
    element = numpy_dtype(dtype)
    bits = int.from_bytes(np.array(value, element).tobytes(), "little")
    y = tensor("y", 2, 3, 8, dtype=dtype, access="out", strided=True, alignment=8)
    steps = [{"fill": ["y", {"bits": bits}]}]
    expected = np.full(128, 7, element)
    whole = DeviceArray.from_numpy(expected)
    program = mock.program({"name": "p", "arguments": [y], "steps": steps})
    program(whole.view(dtype, (2, 3, 8), 0, strides))
    byte_strides = [stride * element.itemsize for stride in strides]
    np.ndarray((2, 3, 8), element, expected.view(np.uint8), 0, byte_strides)[...] = value
    assert whole.numpy().tobytes() == expected.tobytes()
    if strides == (24, 8, 1) and value != 2**40 + 5:
        assert mock.state.memsets == 1


@pytest.fixture
def pipeline(mock):
    """Zeroes counts, runs `first` and, if there are many rows, `second`."""
    mock.layouts = {"first": "QQ", "second": "Qi"}
    first = {
        "name": "first",
        "sizes": ["M"],
        "arguments": [tensor("a", "M"), tensor("b", "M", access="out")],
        "parameters": ["a", "b"],
    }
    second = {
        "name": "second",
        "arguments": [tensor("c", 3, dtype="i32", access="inout"), {"name": "n", "dtype": "i32"}],
        "sizes": [{"name": "n", "max": 1000}],
        "parameters": ["c", "n"],
    }
    program = {
        "name": "p",
        "sizes": ["M"],
        "arguments": [tensor("x", "M")],
        "workspaces": [tensor("counts", 3, dtype="i32"), tensor("partial", "M")],
        "steps": [
            {"fill": ["counts", {"integer": "M"}]},
            {"launch": "first", "operands": ["x", "partial"]},
            {
                "launch": "second",
                "operands": ["counts", {"integer": ["mul", "M", 2]}],
                "guard": ["lt", 8, "M"],
            },
        ],
    }
    return mock.program(program, first, second)


def test_steps_run_in_order_on_the_callers_workspace(mock, pipeline):
    x = empty(10, "f32")
    assert pipeline.workspace_bytes(x) == 256 + 40
    scratch = empty(296, "u8")
    mock.state.capturing = 1
    pipeline(x, workspace=scratch)
    mock.state.capturing = 0
    assert [(launch.name, launch.parameters) for launch in mock.launches] == [
        ("first", [x.address, scratch.address + 256]),
        ("second", [scratch.address, 20]),
    ]
    assert struct.unpack("3i", scratch.numpy()[:12]) == (10, 10, 10)


def test_a_guard_skips_its_step(mock, pipeline):
    pipeline(empty(8, "f32"))
    assert [launch.name for launch in mock.launches] == ["first"]


def routed(mock, **changes):
    x = {"name": "x", "dtype": "f32", "shape": ["N"]}
    odd = {"condition": ["rem", "N", 2], "message": "N is odd"}
    program = {
        "name": "p",
        "sizes": ["N"],
        "arguments": [x],
        "routes": [
            {"name": "short", "guard": ["le", "N", 4]},
            {"name": "long", "guard": ["le", "N", 8], "requirements": [odd]},
        ],
        "workspaces": [
            {"name": name, "dtype": "f32", "shape": [size], "route": route}
            for route, (name, size) in enumerate([("few", 10), ("many", 1000)])
        ],
        "steps": [
            {"launch": "a", "operands": ["few"], "route": 0},
            {"launch": "b", "operands": ["many"], "route": 1},
        ],
    }
    mock.layouts |= {"a": "", "b": ""}
    kernels = [{"name": name, "sizes": ["N"], "arguments": [x]} for name in "ab"]
    return mock.program(program | changes, *kernels)


def test_a_call_runs_and_pays_for_one_route(mock):
    program, tensors = routed(mock), [empty(4, "f32"), empty(5, "f32")]
    assert [program.workspace_bytes(x) for x in tensors] == [40, 4000]
    for x in tensors:
        program(x)
    for size, message in (6, "N is odd, with N=6"), (9, "no route's guard holds, with N=9"):
        with pytest.raises(UsageError, match=message):
            program(empty(size, "f32"))
    assert [launch.name for launch in mock.launches] == ["a", "b"]


def test_a_workspace_stays_in_its_route(mock):
    with pytest.raises(UsageError, match="uses `many` outside that workspace's route"):
        routed(mock, steps=[{"launch": "a", "operands": ["many"], "route": 0}])


def test_nothing_is_queued_unless_every_step_is_good(mock, pipeline):
    with pytest.raises(UsageError, match="p: kernel `second`: `n` needs n from 1 to 1000, but got"):
        pipeline(empty(501, "f32"))
    assert (mock.launches, mock.state.memsets) == ([], 0)


def test_each_stream_keeps_a_workspace_that_grows(mock, pipeline):
    small, large = empty(4, "f32"), empty(8, "f32")
    for x, stream in [(small, 5), (small, 5), (small, 6), (large, 5), (small, 5)]:
        pipeline(x, stream=stream)
    used = [launch.parameters[1] for launch in mock.launches]
    assert used[0] == used[1] != used[2] != used[3] == used[4]
    assert (mock.state.allocations - 2, mock.state.frees, mock.state.waits) == (3, 1, 0)


def test_a_captured_launch_needs_its_own_workspace(mock, pipeline):
    x = empty(4, "f32")
    mock.state.capturing = 1
    with pytest.raises(UsageError, match="captures needs a workspace of its own, of 272 bytes"):
        pipeline(x)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda pool: pool.view("u8", 271), "needs a workspace of 272 bytes, but got 271"),
        (lambda pool: pool.view("u8", 300, 4), "workspace needs an address that is a multiple"),
        (lambda pool: pool.view("u8", 300, 768), "the workspace overlaps `x`"),
        (lambda pool: pool.view("u8", 300, 0, (2,)), "`workspace` needs to be contiguous"),
        (lambda pool: np.zeros(300), "`workspace` needs to be on a CUDA device"),
        (lambda pool: empty(300, "u8", 1), "`workspace` is on GPU 1, but `x` is on GPU 0"),
        (lambda pool: 300, "`workspace` needs a tensor"),
    ],
)
def test_a_bad_workspace(pipeline, make, message):
    pool = empty(2048, "u8")
    with pytest.raises(UsageError, match=message):
        pipeline(pool.view("f32", 4, 1024), workspace=make(pool))
