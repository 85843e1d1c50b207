"""Gradients in tensors whose float64 oracle would not fit a GPU."""

import pytest

import cake
from cake.harness import corpus
from cake.harness.compare import compare
from cake.harness.loading import load_module


@pytest.fixture
def torch():
    """Gives its memory back, for the commands that later tests start."""
    yield (module := pytest.importorskip("torch"))
    module.cuda.empty_cache()


@pytest.mark.gpu
def test_a_sequence_beyond_two_to_the_31_elements(torch):
    kernel, contract = (
        load_module(corpus.root() / "attention" / f"attention_bwd{suffix}.py")
        for suffix in ("", "_contract")
    )
    skipped, tail, H, D = 2**19, 300, 32, 128
    # The first sequence has only queries, the second only keys, and the third is the tail.
    offsets = [[0, skipped, skipped, skipped + tail], [0, 0, skipped, skipped + tail]]
    q, k, v, o, do, dq, dk, dv = (
        torch.randn(skipped + tail, H, D, dtype=torch.bfloat16, device="cuda") for _ in range(8)
    )
    lse = torch.full((H, skipped + tail), -torch.inf, device="cuda")

    def wide(*tensors):
        return [tensor[skipped:].double() for tensor in tensors]

    alone = (torch.tensor([0, tail]), torch.tensor([0, tail]), D**-0.5, 1, torch)
    o[skipped:] = contract.forward_output(*wide(q, k, v), *alone)
    lse[:, skipped:] = contract.forward_lse(*wide(q, k), *alone)
    expected = contract.oracle(*wide(q, k, v, o, do), *alone)

    on_device = [torch.tensor(x, dtype=torch.int32, device="cuda") for x in offsets]
    compiled = cake.compile(kernel.attention_bwd, causal=1)
    compiled(q, k, v, o, do, lse, *on_device, dq, dk, dv, D**-0.5)
    torch.cuda.synchronize()
    for name, found in {"dq": dq, "dk": dk, "dv": dv}.items():
        assert not found[:skipped].any()
        assert compare(name, *wide(found), expected[name], contract.TOLERANCE) == []
