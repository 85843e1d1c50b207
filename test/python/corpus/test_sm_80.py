"""The corpus's `mma.sync` variants, on every target that takes them."""

import json

import pytest

import cake
from cake.cli.main import main
from cake.compiler import find_ptxas
from cake.harness.kernel import find_kernel

# The least shapes that go round each ring, since a mutant is simulated under many timings.
SHAPES = {
    "gemm_bf16": "M=70,N=72,K=200",
    "kmeans_assign": "B=1,N=70,K=130,D=64",
    "attention_fwd": "Tq=70,Tk=130,B1=2,H=1,G=1,D=64",
}
pytestmark = pytest.mark.parametrize("name", SHAPES)


def test_passes_the_gates_without_a_finding(name):
    report = cake.check(find_kernel(name, "sm_80").named_ir({}, {}))
    assert report.verdict == "pass" and not report.findings, str(report)


@pytest.mark.parametrize("target", ["sm_80", "sm_86", "sm_89", "sm_120"])
def test_assembles_without_spills(name, target):
    try:
        ptxas = find_ptxas()
    except cake.DeviceError:
        pytest.skip("needs ptxas")
    ptx = cake.emit(find_kernel(name, target).named_ir({}, {}), "ptx")
    assert f".target {target}\n" in ptx and "mma.sync" in ptx
    assert " 0 bytes stack frame, 0 bytes spill stores" in ptxas.assemble(ptx, target)[1]


@pytest.mark.parametrize("on", ["sim", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_matches_its_oracle_on_every_case(name, on):
    options = ["--target", "sm_80", "--forward-compatible", "--cases", "--seed", "0"]
    assert main(["run", name, "--on", on, *options]) == 0


def test_no_mutant_gets_past_the_checker(name, capsys):
    options = ["--target", "sm_80", "--shape", SHAPES[name], "--sample", "20", "--json"]
    assert main(["mutate", name, *options]) == 0
    assert json.loads(capsys.readouterr().out)["counts"]["reported"] > 0
