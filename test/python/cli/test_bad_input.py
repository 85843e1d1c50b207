"""Bad input gets a message that names its cause. The fixture fails on any traceback."""

import pytest


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "required: COMMAND"),
        ("bake", "invalid choice"),
        ("run kmeans_asign", "did you mean `kmeans_assign`"),
        ("run missing.py", "cannot read missing.py: No such file"),
        ("build missing.mlir", "cannot read missing.mlir: No such file"),
        ("build axpy.cu", "not a corpus kernel, a .py file or a .mlir file"),
        ("build axpy.py::other", "has no kernel `other`; it has axpy"),
        ("build axpy_contract.py", "defines no `cake.kernel`"),
        ("build axpy.py --emit sass", "invalid choice"),
        ("build axpy.py -o missing/axpy.ptx", "cannot write missing/axpy.ptx"),
        ("build axpy.py --set warp=2", "no compile-time parameter `warp`; it has warps"),
        ("build axpy.py --set warps=many", "`warps` needs a value like its default, 4"),
        ("build axpy.py --set warps=1,2", "needs one value for `warps`"),
        ("build axpy.py --set warps", "needs NAME=VALUE"),
        ("build axpy.py --set warps=1 --shape warps=2", "is 2 in the shape, but is set to 1"),
        ("run axpy.py --shape N=-1", "needs a whole number"),
        ("run axpy.py --shape N=1.5", "needs a whole number"),
        ("run axpy.py --shape N=1,N=2", "`N` is given twice"),
        ("run axpy.py --shape M=1", "no size `M`; it has N"),
        ("run axpy.py --shape N=0", "`x` needs"),
        ("run axpy.py --shape N=1000000000000000", "cannot allocate"),
        ("run axpy.py --timeout 0", "from 1 to"),
        ("run axpy.py --contract nothing", "not a corpus workload or a .py file"),
        ("run axpy.py --contract axpy.py", "needs a variable `contract`"),
        ("run axpy.py --on sim --compare", "cannot go with --on sim"),
        ("run axpy.py --on gpu", "driver"),
        ("run axpy.py --compare", "driver"),
        ("bench axpy.py", "driver"),
        ("bench axpy.py --set stages=3,4", "no kernel here has a compile-time parameter `stages`"),
        ("bench axpy.py -o axpy.py", "axpy.py is not JSON"),
    ],
)
def test_bad_usage(cake, words, message):
    result = cake(*words.split(), status=2)
    assert message in result.stderr
    assert result.stdout == ""


def test_error_is_json_too(cake):
    assert "missing.py" in cake.json("run", "missing.py", status=2)["error"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"def broken(:\n", "bad.py:1: invalid Python"),
        (b"\nimport no_such_module\n", "bad.py:2: ModuleNotFoundError"),
        (b"raise SystemExit(0)\n", "bad.py:1: SystemExit"),
        (b"\xff\xfe", "not UTF-8"),
        (b"\0", "bad.py"),
        (b"", "defines no `cake.kernel`"),
    ],
)
def test_broken_python_file(cake, content, message):
    (cake.folder / "bad.py").write_bytes(content)
    assert message in cake("build", "bad.py", status=2).stderr


def test_folder_in_place_of_a_file(cake):
    (cake.folder / "folder.py").mkdir()
    assert "Is a directory" in cake("build", "folder.py", status=2).stderr


def test_several_kernels_need_a_choice(cake):
    text = (cake.folder / "axpy.py").read_text()
    (cake.folder / "two.py").write_text(text + text.replace("def axpy", "def twin"))
    assert "choose one with two.py::NAME" in cake("build", "two.py", status=2).stderr
    assert "@twin" in cake("build", "two.py::twin", "--emit", "mlir").stdout


@pytest.mark.parametrize("command", ["build", "run"])
def test_unsupported_python_is_reported_at_its_line(cake, command):
    cake.edit(
        "axpy.py", "    if i <", "    try:\n        pass\n    finally:\n        pass\n    if i <"
    )
    assert "axpy.py:8:5: error:" in cake(command, "axpy.py", status=1).stderr


@pytest.mark.parametrize("command", ["build", "run"])
def test_malformed_ir_is_reported_at_its_line(cake, command):
    (cake.folder / "axpy.mlir").write_text("// A comment.\ncake.kernel @axpy(\n")
    assert "axpy.mlir:2:" in cake(command, "axpy.mlir", status=1).stderr


def test_ir_has_no_parameters(cake):
    cake("build", "axpy.py", "--emit", "mlir", "-o", "axpy.mlir")
    assert "it has none" in cake("build", "axpy.mlir", "--set", "warps=1", status=2).stderr


def test_ir_keeps_its_target(cake):
    (cake.folder / "old.mlir").write_text('cake.kernel @old() target "sm_80" warps 1 {}')
    assert "is IR for sm_80" in cake("build", "old.mlir", "--target", "sm_90a", status=2).stderr


def test_unknown_target(cake):
    assert "sm_90a" in cake("build", "axpy.py", "--target", "sm_1", status=2).stderr


def test_kernel_without_a_contract(cake):
    (cake.folder / "axpy_contract.py").unlink()
    assert "write axpy_contract.py" in cake("run", "axpy.py", status=2).stderr


@pytest.mark.parametrize("on", ["sim", "gpu"])
@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('Input("x", "f32"', 'Input("x", "f16"', ["`x`", "f32", "f16"]),
        ('Input("x", "f32", "N")', 'Input("x", "f32", 1)', ["`y`", "N", "1024"]),
        ('Scalar("a", 2.5)', 'Scalar("a", 2.5), Scalar("b", 1)', ["3 arguments", "4"]),
    ],
)
def test_contract_that_does_not_fit_the_kernel(cake_mock, on, old, new, words):
    cake_mock.edit("axpy_contract.py", old, new)
    message = cake_mock("run", "axpy.py", "--on", on, status=2).stderr.splitlines()[-1]
    assert all(word in message for word in words), message


@pytest.mark.parametrize("words", ["run axpy.py --on gpu", "bench axpy.py"])
def test_gpu_of_another_architecture(cake_mock, words):
    message = cake_mock(*words.split(), status=2, MOCK_GPU="ampere").stderr
    assert "needs a GPU that runs sm_90a, but the Mock GPU is sm_80" in message


def test_bench_without_pytorch(cake_mock):
    (cake_mock.folder / "torch.py").write_text("raise ImportError('not installed')")
    path = f"{cake_mock.folder}:{cake_mock.environment['PYTHONPATH']}"
    assert "needs PyTorch" in cake_mock("bench", "axpy.py", status=2, PYTHONPATH=path).stderr


def test_missing_assembler(cake):
    words = ("build", "axpy.py", "--emit", "cubin")
    assert "ptxas" in cake(*words, status=2, CAKE_PTXAS="/missing/ptxas").stderr
    assert not cake.json("doctor", status=2, CAKE_PTXAS="/missing/ptxas")["ptxas"]["found"]
