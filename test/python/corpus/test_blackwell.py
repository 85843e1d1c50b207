"""The sm_100a kernels, as far as they can be tested without the card."""

import json

import pytest

import cake
from cake.cli.main import main
from cake.harness.kernel import corpus_kernels, find_kernel

TARGET = "sm_100a"
NAMES = ["attention_fwd", "kmeans_assign", "gemm_bf16", "gemm_mxfp8"]
each_kernel = pytest.mark.parametrize("name", NAMES)


def command(capsys, *words):
    status = main([*words, "--target", TARGET, "--json"])
    report = json.loads(capsys.readouterr().out)
    assert status == 0, report
    return report


@each_kernel
def test_passes_the_gates_and_assembles_without_spills(name):
    source = find_kernel(name, TARGET).named_ir({}, {})
    report = cake.check(source)
    assert (report.verdict, [str(finding) for finding in report.findings]) == ("pass", [])
    compiled = cake.compile(source)
    assert [str(finding) for finding in compiled.findings] == []
    assert "tcgen05.mma" in compiled.ptx and "__local_depot" not in compiled.ptx


@each_kernel
def test_cases_are_right_in_the_simulator(capsys, name):
    assert command(capsys, "run", name, "--cases", "--on", "sim", "--seed", "1")["correct"]


@each_kernel
def test_no_mutant_gets_past_the_checker(capsys, name):
    assert command(capsys, "mutate", name, "--sample", "6")["counts"]["reported"] > 0


def test_the_whole_corpus_has_them_only_for_their_target():
    assert [kernel.name for kernel in corpus_kernels(TARGET)] == NAMES
    assert TARGET not in {kernel.target for kernel in corpus_kernels()}


def test_the_list_says_what_has_not_run_on_hardware(capsys):
    main(["list"])
    assert (
        "sm_100a kernels are simulated and assembled, and have not run" in capsys.readouterr().out
    )
