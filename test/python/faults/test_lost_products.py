"""Loops over the depth of a product that do not add it up."""

import cake
from cake import lang as c
from cake.lang import In, Out, bf16, f32, i32


def fill(tile, x):
    c.async_load(tile, x, at=(0, 0))
    c.async_commit()
    c.async_wait()


def test_wgmma_without_into(twins):
    @cake.kernel(warps=4)
    def kernel(x: In[bf16, 64, 64], y: Out[f32, 64, 64], steps: i32, *, faulty=False):
        tile = c.smem(bf16, 64, 64, swizzle=128)
        fill(tile, x)
        c.fence_proxy()
        c.sync_cta()
        total = c.accumulator(f32, 64, 64)
        for _ in range(c.size("steps")):
            total = c.wgmma(tile, tile.T, into=None if faulty else total).wait()  # <- unread-data
        c.store_fragment(y, total, at=(0, 0))

    assert "into=" in twins(kernel).help


def test_a_scaled_mma_that_is_not_added(twins):
    @cake.kernel(warps=1)
    def kernel(x: In[bf16, 16, 16], y: Out[f32, 16, 16], steps: i32, *, faulty=False):
        tile = c.smem(bf16, 16, 16, swizzle=32)
        fill(tile, x)
        c.sync_cta()
        total = c.fragment(0, f32, 16, 16, "mma_acc")
        for _ in range(c.size("steps")):
            a, b = c.ldmatrix(tile, "mma_a"), c.ldmatrix(tile.T, "mma_b")
            part = 0.5 * c.mma(a, b)  # <- unread-data
            total = part if faulty else total + part
        c.store_fragment(y, total, at=(0, 0))

    twins(kernel)


def test_a_product_that_its_own_trip_uses_may_be_replaced(passes):
    @cake.kernel(warps=1)
    def kernel(x: In[bf16, 16, 16], y: Out[f32, 2, 16, 16], steps: i32):
        tile = c.smem(bf16, 16, 16, swizzle=32)
        fill(tile, x)
        c.sync_cta()
        last = largest = c.fragment(0, f32, 16, 16, "mma_acc")
        for _ in range(c.size("steps")):
            last = c.mma(c.ldmatrix(tile, "mma_a"), c.ldmatrix(tile.T, "mma_b"))
            largest = c.maximum(largest, last)
        c.store_fragment(y, last, at=(0, 0, 0))
        c.store_fragment(y, largest, at=(1, 0, 0))

    passes(kernel)
