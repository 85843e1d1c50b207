"""The hardware's layouts, and poison on its way through them."""

import ml_dtypes
import numpy as np
import pytest
from twins import blank, small, verify

import cake
from cake import lang as c
from cake.lang import In, InOut, Out, bf16, f16, f32


@cake.kernel(warps=4, grid=1)
def product(
    a: In[f16, 64, 64], b: In[f16, 64, 64], d: Out[f32, 64, 64], *, swizzle=128, left="", right=""
):
    a_tile = c.smem(f16, 64, 64, swizzle=swizzle)
    b_tile = c.smem(f16, 64, 64, swizzle=swizzle)
    c.stmatrix(a_tile, c.load_fragment(a, 64, 64, at=(0, 0)))
    c.store_fragment(b_tile, c.load_fragment(b, 64, 64, at=(0, 0)))
    c.fence_proxy()
    c.sync_cta()
    first = c.ldmatrix(a_tile) if left == "registers" else a_tile.T if left == "T" else a_tile
    c.store_fragment(d, c.wgmma(first, b_tile.T if right == "T" else b_tile).wait(), at=(0, 0))


@pytest.mark.parametrize("swizzle", [32, 64, 128])
@pytest.mark.parametrize("left", ["", "T", "registers"])
@pytest.mark.parametrize("right", ["", "T"])
def test_operands_of_every_form(swizzle, left, right):
    a, b = small(64, 64, dtype=np.float16), small(64, 64, dtype=np.float16, seed=1)
    expected = (a.T if left == "T" else a).astype(np.float64) @ (b.T if right else b)
    options = {"swizzle": swizzle, "left": left, "right": right}
    verify(product, [a, b, blank(64, 64)], expected=expected, **options)


@cake.kernel(warps=4, grid=1)
def tails(a: In[bf16, 64, 64], b: In[bf16, 64, 64], d: Out[f32, 64, 64], *, fault=""):
    a_tile = c.smem(bf16, 64, 64, swizzle=128)
    b_tile = c.smem(bf16, 64, 64, swizzle=128)
    plain = c.alias(b_tile, bf16, 64, 64)
    left, right = c.load_fragment(a, 64, 64, at=(0, 0)), c.load_fragment(b, 64, 64, at=(0, 0))
    c.store_fragment(a_tile, left)
    tail = right.row_index() + 0 * right.column_index() < 60
    c.store_fragment(plain if fault == "unswizzled" else b_tile, right, mask=tail)
    if fault != "no_fence":
        c.fence_proxy()
    if fault == "warp_sync":
        c.sync_warp()
    else:
        c.sync_cta()
    s = c.wgmma(a_tile, b_tile.T).wait()  # at: unswizzled no_fence warp_sync
    inside = s.column_index() < 60
    s = s * c.where(inside, 1.0, 0.0) if fault == "times_zero" else c.where(inside, s, 0.0)
    c.store_fragment(d, s, at=(0, 0))  # at: times_zero


@pytest.mark.parametrize(
    ("fault", "rules"),
    [
        (None, None),
        ("times_zero", "uninitialized-read"),
        ("unswizzled", "layout-mismatch"),
        ("no_fence", "missing-proxy-fence"),
    ],
)
def test_an_unwritten_tail(fault, rules):
    a, b = small(64, 64), small(64, 64, seed=1)
    expected = a.astype(np.float64) @ b.astype(np.float64).T
    expected[:, 60:] = 0
    verify(tails, [a, b, blank(64, 64)], fault, rules, expected=expected)


def test_operand_b_needs_every_warp():
    assert [f.rule for f in cake.check(tails, fault="warp_sync").findings] == ["shared-race"]


@cake.kernel(warps=4, grid=1)
def own_rows(a: In[bf16, 64, 64], d: Out[f32, 64, 64], *, fault=""):
    a_tile = c.smem(bf16, 64, 64, swizzle=128)
    b_tile = c.smem(bf16, 64, 64, swizzle=128)
    tile = c.load_fragment(a, 64, 64, at=(0, 0))
    c.stmatrix(b_tile, tile)
    c.fence_proxy()
    c.sync_cta()
    c.stmatrix(a_tile, tile)
    c.fence_proxy()
    if fault != "no_warp_sync":
        c.sync_warp()
    running = c.wgmma(a_tile, b_tile)  # at: no_warp_sync
    if fault == "sync_before_wait":
        c.sync_cta()
    result = running.wait()
    if fault != "sync_before_wait":
        c.sync_cta()
    c.stmatrix(b_tile, tile)  # at: sync_before_wait
    c.store_fragment(d, result, at=(0, 0))


@pytest.mark.parametrize(
    ("fault", "rules"),
    [(None, None), ("no_warp_sync", "shared-race"), ("sync_before_wait", "shared-race")],
)
def test_a_warp_reads_only_its_own_rows_of_a(fault, rules):
    a = small(64, 64)
    expected = a.astype(np.float64) @ a.astype(np.float64)
    verify(own_rows, [a, blank(64, 64)], fault, rules, expected=expected)


@cake.kernel(warps=4, grid=1)
def clipped(x: In[bf16, 64, 64], y: Out[bf16, "M", 64], *, fault=""):
    tile = c.smem(bf16, 64, 64, swizzle=128)
    value = c.load_fragment(x, 64, 64, at=(0, 0))
    c.store_fragment(tile, value, mask=value.row_index() + 0 * value.column_index() < 40)
    c.fence_proxy()
    c.sync_cta()
    c.tma_store(y, tile, at=(0, 0))  # at: too_long
    c.tma_commit()
    c.tma_wait()


@pytest.mark.parametrize(
    ("rows", "fault", "rules"), [(40, None, None), (41, "too_long", "uninitialized-read")]
)
def test_a_store_drops_the_poison_that_it_clips(rows, fault, rules):
    x, y = small(64, 64), blank(rows, 64, dtype=ml_dtypes.bfloat16)
    verify(clipped, [x, y], fault, rules, shape={"M": rows}, expected=x[:rows].astype(np.float64))


@cake.kernel(warps=4, grid=1)
def narrow(a: In["dtype", 64, 128], b: In["dtype", 64, 128], d: Out[f32, 64, 64], *, dtype=None):
    a_tile = c.smem(dtype, 64, 128, swizzle=128)
    b_tile = c.smem(dtype, 64, 128, swizzle=128)
    for tile, source in ((a_tile, a), (b_tile, b)):
        for row in range(c.thread_id() // 8, 64, 16):
            at = (row, c.thread_id() % 8 * 16)
            c.store(tile, c.load(source, at=at, width=16), at=at)
    c.fence_proxy()
    c.sync_cta()
    c.store_fragment(d, c.wgmma(a_tile, b_tile.T).wait(), at=(0, 0))


@pytest.mark.parametrize(
    ("name", "dtype"), [("f8e4m3", ml_dtypes.float8_e4m3fn), ("f8e5m2", ml_dtypes.float8_e5m2)]
)
def test_operands_of_eight_bits(name, dtype):
    a = (small(64, 128, dtype=np.float32) / 256).astype(dtype)
    b = (small(64, 128, dtype=np.float32, seed=1) * 96).astype(dtype)
    expected = a.astype(np.float64) @ b.astype(np.float64).T
    verify(narrow, [a, b, blank(64, 64)], expected=expected, dtype=name)


@cake.kernel(warps=1, grid=3)
def accumulate(y: InOut[f32, 32], *, fault=""):
    row = c.smem(f32, 32)
    row[c.lane_id()] = (c.lane_id() + c.cta_id()).to(f32)
    c.fence_proxy()
    c.sync_warp()
    c.tma_store(y, row, at=0, reduce=None if fault else "add")  # at: overwrite
    c.tma_commit()
    c.tma_wait()


@pytest.mark.parametrize(("fault", "rules"), [(None, None), ("overwrite", "global-race")])
def test_reductions_of_ctas_do_not_conflict(fault, rules):
    verify(accumulate, [blank(32)], fault, rules, expected=3 * np.arange(32) + 3 - 77)


@cake.kernel(warps=1, grid=1)
def double_buffered(y: Out[f32, 32], *, fault=""):
    old, new = c.smem(f32, 32), c.smem(f32, 32)
    old[c.lane_id()] = c.lane_id().to(f32)
    for _ in range(3):
        if fault != "no_sync":
            c.sync_warp()
        new[c.lane_id()] = old[(c.lane_id() + 1) % 32]  # at: no_sync
        old, new = new, old
    y[c.lane_id()] = old[c.lane_id()]


@pytest.mark.parametrize(("fault", "rules"), [(None, None), ("no_sync", "shared-race")])
def test_buffers_that_swap(fault, rules):
    verify(double_buffered, [blank(32)], fault, rules, expected=(np.arange(32) + 3) % 32)
