"""What each target has, and what it is told in place of what it lacks."""

import pytest

import cake
from cake import lang as c
from cake.compiler import find_ptxas
from cake.lang import In, InOut, bf16, f32


def needs_ptxas():
    try:
        find_ptxas()
    except cake.DeviceError:
        pytest.skip("needs ptxas")


@cake.kernel(target="sm_80", warps=4)
def kernel(x: In[bf16, 64, 64], y: InOut[f32, 16, 6], *, use=None):
    tile = c.smem(bf16, 64, 64, swizzle=128)
    if use:
        use(tile, x, y)


def refusal(use, target="sm_80"):
    with pytest.raises(cake.CompileError) as raised:
        cake.emit(kernel, "ptx", target=target, use=use)
    return raised.value.findings[0]


@pytest.mark.parametrize(
    ("target", "use", "alternative"),
    [
        ("sm_80", lambda t, x, _: c.tma_load(t, x, (0, 0), signal=c.mbarrier("cta")), "async_load"),
        ("sm_86", lambda *_: c.fence_proxy(), "async_load"),
        ("sm_89", lambda t, *_: c.stmatrix(t, c.ldmatrix(t)), "store_fragment"),
        ("sm_120", lambda t, *_: c.wgmma(t, t.T).wait(), "`mma`"),
        ("sm_80", lambda t, x, y: c.store(y, 0.0, (c.cluster_rank(), 0)), "independent CTAs"),
    ],
)
def test_a_missing_op_names_its_alternative(target, use, alternative):
    finding = refusal(use, target)
    assert finding.rule == "unsupported-op" and target in finding.message
    assert alternative in finding.help


@pytest.mark.parametrize(
    ("use", "text"),
    [
        (lambda t, x, _: c.async_load(t, x, (0, 0), bytes=2), "4, 8 or 16 bytes"),
        (lambda t, x, _: c.async_load(t.T, x, (0, 0)), "not transposed"),
        (lambda t, x, _: c.async_load(t.columns(0, 4), x, (0, 0)), "do not fill the rows"),
        (lambda t, x, y: c.async_load(c.smem(f32, 16, 4), y, (0, 0)), "needs an `in` tensor"),
        (lambda t, *_: c.mma(c.ldmatrix(t, "mma_a"), c.ldmatrix(t, "mma_a")), "needs the layouts"),
        (
            lambda t, *_: c.mma(c.ldmatrix(t, "mma_a"), c.ldmatrix(t[0:32], "mma_b")),
            "cannot multiply",
        ),
        (lambda *_: c.ldmatrix(c.smem(f32, 16, 16), "mma_b"), "only 16-bit elements"),
        (lambda *_: c.ldmatrix(c.smem(c.i8, 16, 16), "mma_a"), "32 bytes of depth"),
        (lambda t, *_: c.ldmatrix(t, "mma_a").to(f32), "keeps the width"),
        (lambda t, *_: c.ldmatrix(t, "mma_b").max(), "cannot work on an mma_b"),
        (lambda t, *_: c.ldmatrix(t, "mma_b")[0:16], "cannot work on an mma_b"),
        (lambda t, *_: c.load_fragment(t, 64, 64, layout="mma_a"), "cannot work on an mma_a"),
    ],
)
def test_forms_that_the_hardware_lacks(use, text):
    assert text in refusal(use).message


@pytest.mark.parametrize(
    ("target", "kilobytes"), [("sm_80", 163), ("sm_86", 99), ("sm_89", 99), ("sm_120", 99)]
)
def test_shared_memory_is_the_targets_own(target, kilobytes):
    rest = (kilobytes - 8) * 1024
    assert f".target {target}" in cake.emit(
        kernel, "ptx", target=target, use=lambda *_: c.smem(c.i8, rest)
    )
    assert refusal(lambda *_: c.smem(c.i8, rest + 16), target).rule == "smem-overflow"


def test_ptx_goes_forward_only_on_request():
    needs_ptxas()
    exact, forward = cake.compile(kernel), cake.compile(kernel, forward_to="sm_90a")
    assert (exact.target, forward.target) == ("sm_80", "sm_90a")
    assert exact.ptx == forward.ptx and exact.cubin != forward.cubin


@pytest.mark.parametrize(
    ("target", "to", "text"),
    [
        ("sm_86", "sm_80", "that or a newer"),
        ("sm_90a", "sm_120", "no other architecture"),
        ("sm_80", "sm_99", "unknown target"),
    ],
)
def test_ptx_does_not_go_everywhere(target, to, text):
    needs_ptxas()
    with pytest.raises(cake.UsageError, match=text):
        cake.compile(kernel, target=target, forward_to=to)


@pytest.mark.gpu
def test_a_cubin_does_not_load_on_another_architecture():
    with pytest.raises(cake.DeviceError, match="is compiled for sm_80"):
        cake.compile(kernel).load()
