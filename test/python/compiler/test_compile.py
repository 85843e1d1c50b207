"""`cake.compile` and `cake.emit`, on kernels written in the derived dialect."""

import errno
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import cake
from cake import _cake, runtime
from cake.compiler import Source, cache, cache_dir, find_ptxas, pipeline
from cake.compiler.ptxas import AssemblyError, Ptxas


def kernel(body, *, extent=32, threads=32, registers=64):
    out = f"{{'name':'out','dtype':'i32','shape':[{extent}],'access':'inout'}}"
    fields = f"'threads':{threads},'registers':{registers},'shared':16,'parameters':['out']"
    return f"""cake_hw.kernel @fill plan "{{'name':'fill','arguments':[{out}],{fields}}}"
        roles [] buffers [] mbarriers [] named [] {{
    ^bb0(%out: !cake_hw.pointer):
      %true = arith.constant true
      %zero = arith.constant 0 : i32
      %thread = cake_hw.thread_id
      %at = arith.extui %thread : i32 to i64
      {body}
    }}"""


STORE = "cake_hw.store_global %thread, %out[%at] if %true : i32"
FILL = kernel(STORE)
OUT_OF_BOUNDS = kernel(STORE, extent=31)
HANGS = {
    "loop": """scf.while : () -> () {
        %seen = cake_hw.atomic_global add %zero, %out[%at] : i32
        %waiting = arith.cmpi eq, %seen, %zero : i32
        scf.condition(%waiting)
      } do {
        scf.yield
      }""",
    "mbarrier wait": """%first = arith.cmpi eq, %thread, %zero : i32
      scf.if %first {
        cake_hw.mbarrier_init %zero arrivals 1
      }
      cake_hw.barrier %zero threads 128
      cake_hw.mbarrier_wait cta %zero phase %zero""",
    "barrier": """%some = arith.constant 64 : i32
      %early = arith.cmpi ult, %thread, %some : i32
      %id = arith.extui %early : i1 to i32
      cake_hw.barrier %id threads 128""",
}
# In each of 100 rounds, every thread counts itself and then reads the count.
ROUNDS = """%one = arith.constant 1 : i32
      %rounds = arith.constant 100 : i32
      %counter = arith.constant 128 : i64
      scf.for %round = %zero to %rounds step %one : i32 {
        %before = cake_hw.atomic_global add %one, %out[%counter] : i32
        cake_hw.barrier %one threads 128
        %seen = cake_hw.atomic_global add %zero, %out[%counter] : i32
        %sum = cake_hw.atomic_global add %seen, %out[%at] : i32
        cake_hw.barrier %zero threads 128
      }"""


@pytest.fixture(autouse=True)
def fresh_folders(tmp_path, monkeypatch):
    try:
        find_ptxas()
    except cake.DeviceError as error:
        pytest.skip(str(error))
    monkeypatch.setenv("CAKE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", str(Path(cake.__file__).parents[1]))
    monkeypatch.chdir(tmp_path)


def entries():
    return list((cache_dir() / "compiled").iterdir())


def test_a_compiled_kernel():
    compiled = pickle.loads(pickle.dumps(cake.compile(FILL)))
    assert (compiled.name, compiled.target, compiled.findings) == ("fill", "sm_90a", ())
    assert (compiled.ptx, compiled.cubin) == (cake.emit(FILL, "ptx"), cake.emit(FILL, "cubin"))
    assert compiled.cubin.startswith(b"\x7fELF")
    assert compiled.plan["kernels"][0]["threads"] == 32
    used = compiled.resources["fill"]
    assert 0 < used.registers <= 64
    assert (used.stack_bytes, used.shared_bytes) == (0, 16)


@pytest.mark.parametrize(
    ("kind", "mark"),
    [("mlir", "cake_hw."), ("derived", "cake_hw."), ("nvvm", "nvvm."), ("llvm", "define ")],
)
def test_emit(kind, mark):
    assert mark in cake.emit(FILL, kind)


def test_the_gates_refuse_what_emit_still_shows():
    for _ in range(2):
        with pytest.raises(cake.CompileError) as caught:
            cake.compile(Source(OUT_OF_BOUNDS, "bad.mlir"))
        (finding,) = caught.value.findings
        assert (finding.rule, finding.location.file) == ("out-of-bounds", "bad.mlir")
    assert ".entry fill" in cake.emit(OUT_OF_BOUNDS, "ptx")


def test_the_gates_run_beside_the_assembler(monkeypatch):
    both = threading.Barrier(2, timeout=60)
    assemble, gates = Ptxas.assemble, pipeline.run_gates
    monkeypatch.setattr(Ptxas, "assemble", lambda *args: (both.wait(), assemble(*args))[1])
    monkeypatch.setattr(pipeline, "run_gates", lambda *args: (both.wait(), gates(*args))[1])
    assert cake.compile(FILL).name == "fill"


def test_undecided_warns_on_every_compile(monkeypatch):
    finding = cake.Finding("undecided", "safety", "warning", "the budget ran out")
    monkeypatch.setattr(pipeline, "run_gates", lambda *_: cake.Report("undecided", (finding,)))
    for cached in (False, True):
        with pytest.warns(cake.UndecidedWarning, match="the budget ran out"):
            compiled = cake.compile(FILL)
        assert (compiled.cached, compiled.findings) == (cached, (finding,))


@pytest.mark.parametrize(
    "text", ["", "nonsense", FILL[:-20], FILL.replace("fill", "WARP_SZ"), "\udc80\0"]
)
def test_malformed_ir(text):
    with pytest.raises(cake.CompileError) as caught:
        cake.compile(text)
    assert caught.value.findings[0].rule == "invalid-ir"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cake.compile(print), "needs a kernel, a program or IR text"),
        (lambda: cake.compile(FILL, stages=2), "IR text has no parameters, but got stages"),
        (lambda: cake.compile(FILL, watchdog_ms=0), "`watchdog_ms` needs a positive"),
        (lambda: cake.compile(FILL, watchdog_ms="1"), "`watchdog_ms` needs an integer"),
        (lambda: cake.emit(FILL, "sass"), "but not 'sass'"),
    ],
)
def test_misuse(call, message):
    with pytest.raises(cake.UsageError, match=message):
        call()


def test_spills_are_found_at_the_kernel():
    count = range(60)
    body = ["%step = arith.constant 32 : i64", "%a0 = arith.addi %at, %step : i64"]
    for i in count:
        body += [
            f"%v{i} = cake_hw.atomic_global add %thread, %out[%a{i}] : i32",
            f"%a{i + 1} = arith.addi %a{i}, %step : i64",
        ]
    body += [f"%w{i} = cake_hw.atomic_global add %v{59 - i}, %out[%a{i}] : i32" for i in count]
    tight, roomy = (
        cake.compile(Source(kernel("\n".join(body), extent=2048, registers=n), "k.mlir"))
        for n in (24, 128)
    )
    assert [(f.rule, str(f.location)) for f in tight.findings] == [("register-spill", "k.mlir:1:1")]
    assert tight.resources["fill"].spill_store_bytes > 0
    assert roomy.findings == ()


def test_a_failure_of_the_assembler_leaves_a_reproducer(monkeypatch):
    def fail(*_):
        raise AssemblyError("unknown symbol")

    monkeypatch.setattr(Ptxas, "assemble", fail)
    with pytest.raises(cake.InternalError, match="unknown symbol") as caught:
        cake.compile(FILL)
    (path,) = Path("cake-repro").glob("*.mlir")
    assert str(path) in str(caught.value)
    assert path.read_text() == FILL
    assert ".entry fill" in path.with_suffix(".ptx").read_text()


def test_without_ptxas_the_kernels_faults_still_come_first(monkeypatch):
    monkeypatch.setenv("CAKE_PTXAS", "absent")
    with pytest.raises(cake.CompileError):
        cake.compile(OUT_OF_BOUNDS)
    with pytest.raises(cake.DeviceError, match=r"needs ptxas 12\.8 or later"):
        cake.compile(FILL)


def test_another_process_finds_the_entry_and_imports_no_numpy():
    cake.compile(FILL)
    script = "import cake, sys; print(cake.compile(sys.argv[1]).cached, 'numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script, FILL]) == b"True False\n"


def test_the_key_has_the_ir_the_options_and_the_tools(monkeypatch):
    assert [cake.compile(FILL).cached for _ in range(2)] == [False, True]
    assert not cake.compile(kernel(STORE, extent=64)).cached
    assert not cake.compile(FILL, watchdog=True).cached
    assert not cake.compile(FILL, line_info=True).cached
    monkeypatch.setattr(_cake, "build_id", "another")
    assert not cake.compile(FILL).cached
    monkeypatch.setattr(pipeline, "find_ptxas", lambda: Ptxas(find_ptxas().path, "99.0.0"))
    assert not cake.compile(FILL).cached


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-1],
        lambda data: data.replace(b'"threads": 32', b'"threads": 64'),
        lambda data: data.replace(b"cake-cache 1", b"cake-cache 2"),
    ],
)
def test_a_damaged_entry_is_rebuilt(damage):
    cubin = cake.compile(FILL).cubin
    (path,) = entries()
    path.write_bytes(damage(path.read_bytes()))
    again = cake.compile(FILL)
    assert (again.cached, again.cubin) == (False, cubin)
    assert cake.compile(FILL).cached


@pytest.mark.parametrize("folder", ["", "file/cache"])
def test_a_cache_that_is_off_or_cannot_be_made(monkeypatch, folder):
    Path("file").touch()
    monkeypatch.setenv("CAKE_CACHE_DIR", folder)
    assert [cake.compile(FILL).cached for _ in range(2)] == [False, False]
    assert list(Path().iterdir()) == [Path("file")]


def test_a_full_disk_leaves_nothing_behind(monkeypatch):
    def write_half(path, data):
        with path.open("wb") as file:
            file.write(data[: len(data) // 2])
        raise OSError(errno.ENOSPC, "no space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_half)
    assert cake.compile(FILL).name == "fill"
    assert entries() == []


def test_an_entry_cut_anywhere_is_missed():
    cache.store("key", {"number": 1}, b"cubin\n" * 4)
    (path,) = entries()
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        assert cache.load("key") is None
    path.write_bytes(whole)
    assert cache.load("key") == ({"number": 1}, b"cubin\n" * 4)


def test_processes_that_compile_one_kernel_at_once():
    script = """import cake, sys
sys.stdin.read()
sys.stdout.buffer.write(cake.compile(sys.argv[1]).cubin)"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    children = [subprocess.Popen([sys.executable, "-c", script, FILL], **pipes) for _ in range(4)]
    with ThreadPoolExecutor(len(children)) as pool:
        cubins = set(pool.map(lambda child: child.communicate(b"")[0], children))
    compiled = cake.compile(FILL)
    assert compiled.cached and cubins == {compiled.cubin} and len(entries()) == 1


def test_readers_see_whole_entries_while_others_write():
    def write_then_read(number):
        cache.store("key", {"number": number}, bytes([number]) * 200_000)
        record, cubin = cache.load("key")
        return cubin == bytes([record["number"]]) * 200_000

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(write_then_read, range(100)))
    assert len(entries()) == 1


@pytest.mark.gpu
@pytest.mark.parametrize("watchdog", [False, True])
def test_barriers_hold_with_and_without_the_watchdog(watchdog):
    out = runtime.DeviceArray.from_numpy(np.zeros(129, "i4"))
    cake.compile(kernel(ROUNDS, extent=129, threads=128), watchdog=watchdog)(out)
    assert out.numpy().tolist() == [128 * sum(range(101))] * 128 + [128 * 100]


@pytest.mark.gpu
@pytest.mark.parametrize("kind", HANGS)
def test_the_watchdog_stops_a_hang_at_its_line(monkeypatch, kind):
    monkeypatch.setattr(pipeline, "run_gates", lambda *_: cake.Report("pass"))
    source = kernel(HANGS[kind] + ' loc("hang.py":4:2)', extent=128, threads=128)
    compiled = pickle.dumps(cake.compile(source, watchdog=True, watchdog_ms=50))
    script = """import cake, numpy, pickle, sys
flags = cake.runtime.DeviceArray.from_numpy(numpy.zeros(128, "i4"))
pickle.load(sys.stdin.buffer)(flags)
cake.runtime.synchronize()"""
    command = [sys.executable, "-c", script]
    child = subprocess.run(command, input=compiled, capture_output=True, timeout=60)
    assert b"hang.py:4:2: error:" in child.stderr
    assert f"ran out of time in this {kind}".encode() in child.stderr
