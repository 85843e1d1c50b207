"""Which kernels of the corpus a target gets."""

import pytest

import cake
from cake.cli.main import main
from cake.harness.kernel import corpus_kernels

PORTED = ["attention_fwd", "kmeans_assign", "gemm_bf16"]


@pytest.mark.parametrize(
    ("target", "names"),
    [("sm_80", PORTED), ("sm_120", PORTED), ("sm_100a", [*PORTED, "gemm_mxfp8"])],
)
def test_a_target_gets_only_the_kernels_written_for_it(target, names):
    assert [(k.name, k.target) for k in corpus_kernels(target)] == [(n, target) for n in names]


def test_without_a_target_it_is_hopper():
    assert {kernel.target for kernel in corpus_kernels()} == {"sm_90a"}
    assert [k.path for k in corpus_kernels()] == [k.path for k in corpus_kernels("sm_90a")]


def test_an_unknown_target_is_bad_usage():
    with pytest.raises(cake.UsageError, match="sm_75"):
        corpus_kernels("sm_75")


def test_the_list_says_what_has_not_run_on_hardware(capsys):
    main(["list"])
    assert (
        "sm_100a kernels are simulated and assembled, and have not run" in capsys.readouterr().out
    )
