"""An exported launcher and the runtime, on one mock driver: same launches, same refusals."""

import ctypes
import math
import random
import re
import shutil
import subprocess
import threading

import pytest

import cake
from cake import export
from cake.compiler.pipeline import plan_of
from cake.export.interface import sizes_of
from cake.harness import corpus
from cake.harness.contract import load_contract
from cake.harness.kernel import find_kernel
from cake.runtime import DeviceArray, numpy_dtype

DTYPES = ("i8", "i16", "i32", "i64", "f8e4m3", "f8e5m2", "f16", "bf16", "f32")
BAD_ARGUMENT, BAD_WORKSPACE, BAD_DEVICE, DRIVER_ERROR = range(1, 5)
STREAM = 0x1230
Extents = ctypes.c_int64 * 8


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("dtype", ctypes.c_int),
        ("rank", ctypes.c_int),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("device", ctypes.c_int),
    )


def to_c(value):
    if not isinstance(value, DeviceArray):
        return ctypes.c_double(value) if isinstance(value, float) else ctypes.c_int64(value)
    dtype = [*map(numpy_dtype, DTYPES)].index(value.dtype) + 1
    layout = len(value.shape), Extents(*value.shape), Extents(*value.strides)
    return ctypes.byref(Tensor(value.address, dtype, *layout, value.device))


def layout_of(kernel):
    types = {each["name"]: numpy_dtype(each["dtype"]) for each in kernel.get("arguments", ())}
    codes = {"pointer": "Q", "size": "i", "stride": "q", "map": "T"}
    return "".join(
        " BH I   Q"[types[each["scalar"]].itemsize]
        if "scalar" in each
        else next(code for key, code in codes.items() if key in each)
        for each in kernel.get("parameters", ())
    )


class Twins:
    """A plan, as the runtime takes it and as a library that is built from its package."""

    def __init__(self, mock, folder, plan, driver=None, warnings="-Wall -Wextra -Werror"):
        if not (compiler := shutil.which("cc") or shutil.which("clang-22")):
            pytest.skip("needs a C compiler")
        record = {"plan": plan, "ptx": "", "watchdog_sites": None, "findings": [], "resources": {}}
        self.mock, self.runtime = mock, cake.Compiled(record, mock.cubin, cached=False)
        mock.layouts |= {each["name"]: layout_of(each) for each in self.runtime.plan["kernels"]}
        export.write(export.package(self.runtime, name="twin"), folder)
        flags = f"-std=c11 {warnings} -shared -fPIC -fsanitize=undefined"
        flags += " -fsanitize-undefined-trap-on-error twin.c -o twin.so -ldl -pthread"
        driver = f'-DCAKE_DRIVER_LIBRARY="{driver or mock.library._name}"'
        subprocess.run([compiler, driver, *flags.split()], cwd=folder, check=True)
        self.library = ctypes.CDLL(folder / "twin.so")
        self.library.twin_error.restype = ctypes.c_char_p

    @property
    def error(self):
        return self.library.twin_error().decode()

    def launch(self, *arguments, workspace=None):
        scratch = (workspace.address, workspace.nbytes) if workspace else (0, 0)
        rest = ctypes.c_void_p(scratch[0]), ctypes.c_size_t(scratch[1]), ctypes.c_void_p(STREAM)
        return self.library.twin_launch(*map(to_c, arguments), *rest)

    def workspace_for(self, *arguments):
        size = ctypes.c_size_t()
        assert self.library.twin_workspace_bytes(*map(to_c, arguments), ctypes.byref(size)) == 0
        assert size.value == self.runtime.workspace_bytes(*arguments)
        return DeviceArray.empty(size.value, "i8")

    def _drain(self):
        """What has reached the driver. Each side has its own zeros for an empty tensor's map."""
        launches, self.mock.launches = self.mock.launches, []
        for each in (p for launch in launches for p in launch.parameters if isinstance(p, dict)):
            if math.prod(each["extents"]) == 1:
                each["address"] = ctypes.string_at(each["address"], 16)
        memsets, self.mock.state.memsets = self.mock.state.memsets, 0
        return launches, memsets

    def compare(self, *arguments, workspace=None):
        """Returns the launches, or the runtime's reason for refusing."""
        refusal = None
        try:
            self.runtime(*arguments, stream=STREAM, workspace=workspace)
        except cake.UsageError as error:
            refusal = str(error).removeprefix(f"{self.runtime.name}: ")
        expected = self._drain()
        status = self.launch(*arguments, workspace=workspace)
        assert self._drain() == expected
        assert (status != 0) == (refusal is not None), refusal or self.error
        return expected[0] if refusal is None else refusal


@pytest.fixture
def twins(mock, tmp_path):
    def make(*kernels, program=None, **options):
        plan = {"format": "cake-plan", "version": 1}
        plan["kernels"] = [{"name": "k", "threads": 128, **kernel} for kernel in kernels]
        return Twins(mock, tmp_path, plan | ({"program": program} if program else {}), **options)

    return make


def tensor(name, dtype, *shape, **more):
    return {"name": name, "dtype": dtype, "shape": shape, **more}


@pytest.mark.parametrize("workload", corpus.workloads(), ids=lambda each: each.name)
def test_the_corpus(mock, tmp_path, workload):
    small = load_contract(workload.contract_path).small
    plan = plan_of(find_kernel(workload.name).named_ir(small, {}))
    mock.state.major = int(re.search(r"\d+", plan["kernels"][0]["target"])[0]) // 10
    twins = Twins(mock, tmp_path, plan)
    arguments = [
        DeviceArray.empty([small.get(extent, extent) for extent in each["shape"]], each["dtype"])
        if "shape" in each
        else (1 if each["dtype"].startswith("i") else 0.3)
        for each in plan["program"]["arguments"]
    ]
    launches = twins.compare(*arguments, workspace=twins.workspace_for(*arguments))
    assert isinstance(launches, list), launches
    assert launches


def test_random_layouts_meet_the_same_checks(twins):
    pair = twins(
        {
            "sizes": [{"name": "M", "min": 0, "max": 6}, {"name": "N", "multiple_of": 2}],
            "arguments": [
                tensor("x", "f32", "M", "N", strided=True, alignment=4),
                tensor("w", "bf16", "N", 8),
                tensor("y", "f32", 2, "M", "N", strided=True, access="out", alignment=8),
            ],
            "requirements": [{"condition": ["ne", "M", "N"], "message": 'is "no" square??/'}],
            "grid": [["add", "M", "N"]],
            "cluster": [2],
            "parameters": [
                *("w", "M", {"stride": "x", "dimension": 0}, {"stride": "y", "dimension": 1}),
                {"map": "x", "box": [2, 8], "swizzle": 32},
                {"map": "y", "box": [1, 2, 16], "swizzle": 64, "stores": True},
            ],
        }
    )
    draw, memory, outcomes = random.Random(0), DeviceArray.empty(1 << 14, "i8"), set()

    def usually(value, *others):
        return value if draw.random() < 0.93 else draw.choice(others)

    def view(dtype, start, *shape):
        shape = [usually(extent, 1, 4) for extent in shape][usually(0, 0, 1) :]
        strides = [usually(1, 1, 0, 2)]
        for extent in shape[:0:-1]:
            strides.insert(0, max(strides[0] * extent + usually(0, 1, 2, 8, 8, -4), 0))
        start = usually(start, 0, 16, 32) + usually(0, 4, 8)
        return memory.view(usually(dtype, dtype, "i16"), shape, start, strides)

    for _ in range(3000):
        M, N = usually(2, 0, 1, 4, 7), usually(4, 2, 3, 6, 8)
        arguments = view("f32", 0, M, N), view("bf16", 4096, N, 8), view("f32", 8192, 2, M, N)
        result = pair.compare(*arguments)
        # Of several faults, the runtime names a wrong dtype first.
        if isinstance(result, str) and all(x.dtype != "i2" for x in arguments[1:]):
            assert pair.error == result
        outcomes.add(re.sub(r"`\w`|[\d, ]+", "", result) if isinstance(result, str) else "launched")
    assert "launched" in outcomes
    assert len(outcomes) >= 16


BINARY = "add sub mul div rem floordiv ceildiv min max and or xor shl shr eq ne lt le".split()  # noqa: SIM905


def test_random_expressions_have_the_same_values(twins):
    draw, count = random.Random(1), 150
    leaves = ["A", "B", "C", "A", "B", ["multiprocessors"], 0, 1, 3, -7, 2**31 - 1, 2**40, -(2**63)]

    def expression(depth):
        if depth == 0 or draw.random() < 0.15:
            return draw.choice(leaves)
        name = draw.choice([*BINARY, "select"])
        return [name, *(expression(depth - 1) for _ in range(2 + (name == "select")))]

    sizes = [{"name": "A", "max": 9}, {"name": "B", "min": 0, "max": 70}, "C", "which"]
    steps = [
        {"launch": "k", "operands": [{"integer": expression(3)}], "guard": ["eq", "which", i + 1]}
        for i in range(count)
    ]
    scalars = [{"name": size["name"], "dtype": "i32"} for size in sizes_of({"sizes": sizes})]
    # Compilers rightly remark on such things as `A == A`.
    pair = twins(
        {"arguments": [{"name": "value", "dtype": "i64"}], "parameters": ["value"]},
        program={"name": "p", "sizes": sizes, "arguments": scalars, "steps": steps},
        warnings="-w",
    )
    refused = 0
    for which in range(1, count + 1):
        for values in ((1, 0, 1), (9, 70, 2**31 - 1), (4, 3, 1000), (7, 33, 5)):
            refused += isinstance(pair.compare(*values, which), str)
    assert 0.1 < refused / (4 * count) < 0.6


def test_numbers_are_rounded_alike(twins):
    names = [f"v_{dtype}" for dtype in DTYPES]
    scalars = [{"name": f"v_{dtype}", "dtype": dtype} for dtype in DTYPES]
    pair, draw = twins({"arguments": scalars, "parameters": names}), random.Random(2)
    reals = [0.0, -0.0, 5e-324, 1e300, 448.0, 464.0, 465.0, 65519.9, 65520.0, math.inf, -math.inf]
    reals += [draw.randint(-4100, 4100) * 2.0 ** draw.randint(-30, 8) for _ in range(150)]
    reals += [draw.randint(1, 2**25) * 2.0 ** draw.randint(-175, 105) for _ in range(60)]
    integers = [sign * 2**bits + off for sign in (1, -1) for bits in (7, 15, 31) for off in (-1, 0)]
    for position, dtype in enumerate(DTYPES):
        for number in integers if dtype.startswith("i") else reals:
            if math.isinf(number) and dtype == "f8e4m3":
                continue
            values = [0, 0, 0, 0, 0.0, 0.0, 0.0, 0.0, 0.0]
            values[position] = number
            if isinstance(result := pair.compare(*values), str):
                assert pair.error == result
    assert pair.compare(0, 0, 0, 0, *[math.nan] * 5)


@pytest.mark.parametrize(
    ("dtype", "bits"), [("i8", 0x81), ("bf16", 0x3F80), ("f32", 7), ("i64", 2**40 + 5), ("i64", 0)]
)
def test_fills_write_the_same_bytes(twins, dtype, bits):
    out = tensor("out", dtype, 2, 3, "N", strided=True, access="out")
    steps = [{"fill": ["out", {"bits": bits}]}]
    sizes = [{"name": "N", "min": 0}]
    pair = twins({}, program={"name": "p", "sizes": sizes, "arguments": [out], "steps": steps})
    for N, strides in ((16, None), (5, (16, 32, 1)), (5, (128, 16, 1)), (0, None)):
        contents = []
        for launch in (pair.runtime, pair.launch):
            memory = DeviceArray.from_numpy(bytearray(b"\xee" * 2048))
            assert not launch(memory.view(dtype, (2, 3, N), 0, strides))
            contents.append(memory.numpy().tobytes())
        assert contents[0] == contents[1]
        assert (contents[0] != b"\xee" * 2048) == (N > 0)


@pytest.fixture
def dispatcher(twins):
    """Its names are ones that C or the generated code has a use for."""
    rows = tensor("do", "f32", "call", access="inout")
    signature = {"sizes": [{"name": "call", "min": 0}], "arguments": [rows]}
    kernel = signature | {"parameters": ["do", "call"], "grid": [["sub", "call", 1]]}
    resident = {"grid": [["add", ["resident_ctas"], ["div", "call", 500]]], "cooperative": True}

    def step(name, operand, **more):
        return {"launch": name, "operands": [operand], **more}

    program = signature | {
        "name": "int",
        "routes": [
            {"name": "few\\", "guard": ["le", "call", 8]},
            {
                "name": "many",
                "guard": ["le", "call", 1000],
                "requirements": [{"condition": ["rem", "call", 7], "message": "not by sevens"}],
            },
        ],
        "workspaces": [
            tensor("part", "f32", ["mul", "call", 3], route=0),
            tensor("frame", "f32", ["multiprocessors"]),
            tensor("part", "f32", 5, route=1, alignment=64),
        ],
        "steps": [
            {"fill": [{"workspace": 1}, {"bits": 0}]},
            step("late", "do"),
            step("late", {"workspace": 0}, route=0),
            step("together", "do", route=1, guard=["lt", 20, "call"]),
            step("late", {"workspace": 2}, route=1),
        ],
    }
    late, together = {"name": "late", "dependent": True}, {"name": "together", **resident}
    return twins(kernel | late, kernel | together, program=program)


def test_routes_workspaces_and_orders(dispatcher):
    def outcome(size):
        rows = DeviceArray.empty(size, "f32")
        result = dispatcher.compare(rows, workspace=DeviceArray.empty(4096, "i8"))
        if isinstance(result, str):
            assert dispatcher.error == result
            return result
        assert dispatcher.workspace_for(rows).nbytes > 0
        return [(each.name, each.overlaps, each.cooperative) for each in result]

    first, later = ("late", False, False), ("late", True, False)
    assert outcome(1) == [first]
    assert outcome(8) == outcome(9) == [first, later]
    assert outcome(30) == [first, ("together", False, True), later]
    assert outcome(14) == "a requirement does not hold: not by sevens, with call=14"
    assert outcome(600).startswith("kernel `together`: a cooperative grid needs")
    assert outcome(1001) == "no route's guard holds, with call=1001"
    assert outcome(0).startswith("kernel `late`: grid.x needs")


def test_bad_workspaces(dispatcher):
    memory = DeviceArray.empty(8192, "i8")
    rows = memory.view("f32", 9, 4096)
    for start, size in ((0, 100), (32, 1024), (4096 - 64, 1024)):
        workspace = memory.view("i8", size, start)
        assert dispatcher.compare(rows, workspace=workspace) == dispatcher.error
        assert dispatcher.launch(rows, workspace=workspace) == BAD_WORKSPACE
    assert dispatcher.launch(rows) == BAD_WORKSPACE


def test_threads_load_once_and_calls_neither_allocate_nor_wait(mock, dispatcher):
    rows = [DeviceArray.empty(9, "f32", device) for device in (0, 1, 0, 1)]
    scratch = [DeviceArray.empty(1024, "i8", each.device) for each in rows]
    allocations, mock.state.capturing, results = mock.state.allocations, 1, {}
    barrier = threading.Barrier(len(rows))

    def work(index):
        barrier.wait()
        statuses = {dispatcher.launch(rows[index], workspace=scratch[index]) for _ in range(20)}
        dispatcher.launch(rows[index].view("f32", index + 2))
        barrier.wait()
        results[index] = statuses, dispatcher.error.rpartition("=")[2]

    threads = [threading.Thread(target=work, args=[index]) for index in range(len(rows))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    mock.state.capturing = 0
    assert results == {index: ({0}, str(index + 2)) for index in range(len(rows))}
    assert (mock.state.loads, mock.state.waits, mock.state.allocations) == (2, 0, allocations)
    seen = {(launch.parameters[0], launch.device) for launch in mock.launches}
    assert seen >= {(each.address, each.device) for each in rows}
    assert len(mock.launches) == 2 * 20 * len(rows)


def test_faults_of_the_device_and_of_the_caller(mock, twins):
    pair = twins({"arguments": [tensor("a", "f32", 4), tensor("b", "f32", 4)]})
    a, other = DeviceArray.empty(4, "f32"), DeviceArray.empty(4, "f32", 1)

    def says(status, message, returned):
        assert (returned, message in pair.error) == (status, True), pair.error

    def raw(first):
        return pair.library.twin_launch(first, to_c(a), None, ctypes.c_size_t(), None)

    says(BAD_DEVICE, "needs GPU 5, but the driver finds only 2", pair.library.twin_load(5))
    mock.state.major = 8
    says(BAD_DEVICE, "compiled for sm_90, but GPU 0 is sm_80", pair.launch(a, a))
    mock.state.major, mock.state.ctas = 9, 0
    says(BAD_DEVICE, "no room for one CTA of `k`", pair.launch(a, a))
    mock.state.ctas = 1
    says(BAD_ARGUMENT, "`b` is on GPU 1, but `a` is on GPU 0", pair.launch(a, other))
    says(BAD_ARGUMENT, "`a` needs a tensor", raw(None))
    says(BAD_ARGUMENT, "`a` needs a tensor", raw(ctypes.byref(Tensor(a.address, 77))))
    says(BAD_ARGUMENT, "address is null", raw(ctypes.byref(Tensor(None, 9, 1, Extents(4)))))
    assert raw(ctypes.byref(Tensor(a.address, 9, 1, Extents(4)))) == 0
    mock.state.fault = 700
    says(DRIVER_ERROR, "could not launch", pair.launch(a, a))
    mock.state.fault = 0


def test_without_a_driver(twins, tmp_path):
    pair = twins({}, driver=tmp_path / "absent.so")
    assert pair.launch() == BAD_DEVICE
    assert "needs NVIDIA's driver" in pair.error
