"""`cake export`: the package builds with CMake, and its bindings reach the driver."""

import ctypes
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cake
from cake.cli.main import main
from cake.runtime import DeviceArray, toolkit

ROOT = Path(__file__).parents[3]
DEFINITION = {
    "name": "rmsnorm_h72",
    "op_type": "rmsnorm",
    "axes": {"batch": {"type": "var"}, "hidden": {"type": "const", "value": 72}},
    "inputs": {
        "weight": {"shape": ["hidden"], "dtype": "bfloat16"},
        "hidden_states": {"shape": ["batch", "hidden"], "dtype": "bfloat16"},
    },
    "outputs": {"output": {"shape": ["batch", "hidden"], "dtype": "bfloat16"}},
    "reference": "def run(weight, hidden_states): ...",
}


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def export(tmp_path):
    (tmp_path / "definition.json").write_text(json.dumps(DEFINITION))

    def call(*words, N=72, solves=False):
        words += ("--definition", tmp_path / "definition.json") * solves
        words += ("--shape", f"N={N}", "-o", tmp_path / "a package")
        return main(["export", "rmsnorm", *map(str, words)])

    call.folder = tmp_path / "a package"
    return call


@pytest.fixture
def launches(cxx, tmp_path, monkeypatch):
    """A mock driver, and the first few bytes of each launch's first four parameters."""
    path = tmp_path / "libmock.so"
    source = ROOT / "test/python/runtime/MockDriver.cpp"
    cxx("-shared", "-fPIC", "-Wl,-Bsymbolic", source, "-o", path)
    monkeypatch.setenv("CAKE_CUDA_DRIVER", str(path))
    monkeypatch.setenv("CFLAGS", f'-Wall -Wextra -Werror -DCAKE_DRIVER_LIBRARY=\\"{path}\\"')
    seen = []

    @ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3, ctypes.POINTER(ctypes.c_void_p))
    def record(name, device, config, parameters):
        seen.append([ctypes.string_at(parameters[index], 4) for index in range(4)])

    # The callback follows 13 integers and an address.
    state = (ctypes.c_void_p * 9).in_dll(ctypes.CDLL(path), "mock")
    state[8] = ctypes.cast(record, ctypes.c_void_p).value
    yield seen
    state[8] = None


def build(folder, *options):
    if not shutil.which("cmake"):
        pytest.skip("needs CMake")
    ptxas = f"-DPTXAS={cake.compiler.find_ptxas().path}"
    run(
        "cmake", "-B", "build", ptxas, f"-DPython_EXECUTABLE={sys.executable}", *options, cwd=folder
    )
    run("cmake", "--build", "build", cwd=folder)


def arguments(rows=3):
    return [DeviceArray.empty(shape, "bf16") for shape in ((rows, 72), 72, (rows, 72))]


def test_cmake_builds_the_runtimes_cubin_and_the_tvm_ffi_module(export, launches):
    tvm_ffi = pytest.importorskip("tvm_ffi")
    assert export() == 0
    build(export.folder, "-DRMSNORM_TVM_FFI=ON")
    compiled = cake.compile(cake.harness.kernel.find_kernel("rmsnorm").named_ir({"N": 72}, {}))
    library = export.folder / "build/librmsnorm.so"
    assert b".text.rmsnorm" in library.read_bytes()
    assert not re.search("libcake|libcuda", run("ldd", library))

    module = tvm_ffi.load_module(str(export.folder / "build/rmsnorm_tvm_ffi.so"))
    x, weight, y = tensors = arguments()
    compiled(*tensors, 0.25)
    x, weight, y = map(tvm_ffi.from_dlpack, tensors)
    module.rmsnorm(x, weight, y, 0.25)
    assert launches == [launches[0]] * 2
    assert module.rmsnorm_workspace_bytes(x, weight, y, 0.25) == 0
    with pytest.raises(ValueError, match="the output `y` overlaps `x`"):
        module.rmsnorm(x, weight, x, 0.25)
    with pytest.raises(ValueError, match=r"needs 4 arguments \(x, weight, y, eps\)"):
        module.rmsnorm(x)
    with pytest.raises(TypeError, match="`eps` needs a number"):
        module.rmsnorm(x, weight, y, "small")
    with pytest.raises(TypeError, match="`x` needs a tensor on a CUDA device"):
        module.rmsnorm(tvm_ffi.from_dlpack(tensors[1].numpy().view("i2")), weight, y, 0.25)
    compile((export.folder / "rmsnorm_torch.py").read_text(), "rmsnorm_torch.py", "exec")


def test_two_static_packages_link_into_one_program(export, tmp_path):
    for name in ("first", "second"):
        assert export("--name", name) == 0
        export.folder.rename(tmp_path / name)
    (tmp_path / "main.cpp").write_text(
        '#include "first.h"\n#include "second.h"\n'
        "int main() { return first_launch(0, 0, 0, 0, 0, 0, 0) != CAKE_BAD_ARGUMENT ||\n"
        "                    !*first_error() || *second_error(); }"
    )
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(both C CXX)\n"
        "add_subdirectory(first)\nadd_subdirectory(second)\n"
        "add_executable(main main.cpp)\ntarget_link_libraries(main first second)\n"
    )
    build(tmp_path, "-DBUILD_SHARED_LIBS=OFF", "-DFIRST_ASSEMBLE=OFF")
    run(tmp_path / "build/main")
    assert b".entry rmsnorm" in (tmp_path / "build/main").read_bytes()


def test_the_solution_builds_as_flashinfer_bench_builds_it(export, launches, tmp_path):
    tvm_ffi = pytest.importorskip("tvm_ffi")
    builder = pytest.importorskip("tvm_ffi.cpp")
    assert export("--bind", "eps=0.25", solves=True) == 0
    solution = json.loads((export.folder / "solution.json").read_text())
    assert solution["definition"] == "rmsnorm_h72"
    folder = tmp_path / "solution"
    (folder / "support").mkdir(parents=True)
    for source in solution["sources"]:
        (folder / source["path"]).write_text(source["content"])
    library = builder.build(
        name="solution",
        cpp_files=[str(path) for path in folder.glob("*.c")],
        extra_include_paths=[str(folder)],
        extra_cflags=[f'-DCAKE_DRIVER_LIBRARY=\\"{tmp_path}/libmock.so\\"'],
        build_directory=str(folder),
    )
    path, _, symbol = solution["spec"]["entry_point"].partition("::")
    assert (folder / path).exists()
    x, weight, y = tensors = arguments()
    tvm_ffi.load_module(library)[symbol](*map(tvm_ffi.from_dlpack, (weight, x, y)))
    kernel = cake.harness.kernel.find_kernel("rmsnorm")
    cake.compile(kernel.named_ir({"N": 72}, {}))(*tensors, 0.25)
    assert launches == [launches[0]] * 2


@pytest.mark.parametrize(
    ("words", "options", "message"),
    [
        ((), {"solves": True}, "no scalar left for `eps`; bind it to a number"),
        (("--bind", "eps=1"), {"solves": True, "N": 64}, "need one shape"),
        (("--bind", "epsilon=1"), {"solves": True}, "no argument `epsilon`"),
        (("--bind", "eps=1,x=output"), {"solves": True}, "no input tensor `output` for `x`"),
        (("--bind", "eps=1,x=2"), {"solves": True}, "`x` cannot be bound to 2"),
        (("--bind", "eps=1"), {}, "needs a definition"),
        (("--name", "int"), {}, "needs a name that C, Python and CMake allow"),
        (("--name", "../up"), {}, "needs a name that C, Python and CMake allow"),
    ],
)
def test_bad_input_writes_nothing(export, capsys, words, options, message):
    assert export(*words, **options) == 2
    assert message in capsys.readouterr().err
    assert not export.folder.exists()


def test_edits_are_not_overwritten(export, capsys):
    assert export(N=64) == export(N=72) == 0
    header, launcher = export.folder / "rmsnorm.h", export.folder / "rmsnorm.c"
    launcher.write_text("// mine")
    assert export(N=64) == 2
    assert "rmsnorm.c is not as an export left it" in capsys.readouterr().err
    assert launcher.read_text() == "// mine"
    assert "[M, 72]" in header.read_text()
    assert export("--force", "--json", N=64) == 0
    assert "rmsnorm.ptx" in json.loads(capsys.readouterr().out)["files"]
    assert "[M, 64]" in header.read_text()


def test_a_kernel_with_counters_keeps_its_name(tmp_path):
    assert main(["export", "mqa_logits", "-o", str(tmp_path)]) == 0
    assert "cake_fill(" in (tmp_path / "mqa_logits.c").read_text()


def test_a_faulty_kernel_is_not_exported(tmp_path):
    assert main(["export", "gemm_bf16", "--set", "stages=40", "-o", str(tmp_path / "out")]) == 1
    assert not (tmp_path / "out").exists()


def test_the_manuals_c_compiles(tmp_path):
    text = (ROOT / "docs/export.md").read_text()
    words = re.search(r"^cake (export gemm_bf16 -o) ", text, re.MULTILINE)[1].split()
    assert main([*words, str(tmp_path)]) == 0
    (tmp_path / "use.c").write_text(re.search(r"```c\n(.*?)```", text, re.DOTALL)[1])
    run("cc", "-Wall", "-Werror", "-fsyntax-only", tmp_path / "use.c")


@pytest.mark.gpu
def test_the_examples_without_cake(tmp_path):
    pytest.importorskip("torch")
    roots = toolkit.named_roots() + toolkit.usual_roots()
    if not (nvcc := next((r / "bin/nvcc" for r in roots if (r / "bin/nvcc").exists()), None)):
        pytest.skip("needs nvcc")
    run(sys.executable, ROOT / "benchmarks/exported.py", "build", tmp_path)
    examples, names = ROOT / "examples/export", ("gemm_bf16", "knn_search")
    linked = [x for n in names for x in (f"-I{tmp_path / n}", tmp_path / n / f"build/lib{n}.so")]
    linked += [f"-Xlinker=-rpath={tmp_path / name}/build" for name in names]
    run(nvcc, examples / "main.c", *linked, "-o", tmp_path / "main")
    assert "right answers" in run(tmp_path / "main")
    hidden = "import sys, runpy; sys.modules['cake'] = None; sys.argv.pop(0); "
    hidden += "runpy.run_path(sys.argv[0], run_name='__main__')"
    assert "not importable" in run(sys.executable, "-c", hidden, examples / "main.py", tmp_path)
