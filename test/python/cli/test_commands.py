import re
import shutil

import pytest


def test_list(cake):
    entry = {
        "name": "kmeans_assign",
        "family": "clustering",
        "targets": ["sm_90a", "sm_100a", "sm_80"],
    }
    entry["not_run_on_hardware"] = ["sm_100a"]
    assert entry in cake.json("list")
    assert re.search(
        r"^gemm_bf16 +matmul +sm_90a, sm_100a, sm_80$", cake("list").stdout, re.MULTILINE
    )


def test_target_chooses_a_workloads_variant(cake):
    family = cake.folder / "corpus/vectors"
    family.mkdir(parents=True)
    for name in ("axpy.py", "axpy_contract.py"):
        shutil.copy(cake.folder / name, family)
    text = (family / "axpy.py").read_text()
    (family / "axpy_sm_90a.py").write_text(text.replace("def axpy", "def tuned"))
    cake.environment["CAKE_CORPUS"] = str(family.parent)
    assert cake.json("run", "axpy")["kernel"] == "axpy"
    assert cake.json("run", "axpy", "--target", "sm_90a")["kernel"] == "tuned"


@pytest.mark.parametrize(
    ("kind", "mark"),
    [
        ("mlir", "cake.kernel @axpy"),
        ("derived", "cake_hw.kernel"),
        ("nvvm", "llvm.func @axpy"),
        ("llvm", "define"),
        ("ptx", ".entry axpy"),
    ],
)
def test_build_writes_text_to_stdout(cake, kind, mark):
    assert mark in cake("build", "axpy.py", "--emit", kind).stdout


def test_build_writes_a_cubin(cake):
    assert cake("build", "axpy.py", "--emit", "cubin").stdout == ""
    assert (cake.folder / "axpy.cubin").read_bytes().startswith(b"\x7fELF")


@pytest.mark.parametrize("option", ["--set", "--shape"])
def test_parameter_changes_the_build(cake, option):
    assert re.search(r"ntid 64\b", cake("build", "axpy.py", option, "warps=2").stdout)


@pytest.mark.parametrize(("kind", "status"), [("mlir", 0), ("ptx", 1), ("cubin", 1)])
def test_gates_stop_a_build(cake, kind, status):
    cake.edit("axpy.py", "i < x.shape[0]", "i <= x.shape[0]")
    result = cake("build", "axpy.py", "--emit", kind, status=status)
    assert ("[out-of-bounds]" in result.stderr) == bool(status)


def test_doctor_names_what_is_missing(cake):
    report = cake.json("doctor")
    assert report["ptxas"]["found"]
    assert not report["driver"]["found"]
    assert "libcuda.so.1" in report["driver"]["detail"]


def test_doctor_names_the_gpu(cake_mock):
    assert "Mock GPU (sm_90), which runs sm_90a" in cake_mock("doctor").stdout
