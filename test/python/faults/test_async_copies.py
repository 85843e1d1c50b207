"""Copies with `cp.async` that are read, overwritten or left before they have landed."""

import numpy as np
import pytest

import cake
from cake import lang as c
from cake.lang import In, Out, bf16, f32

Row, Rows = In[f32, 128], In[f32, "N", 128]


def test_wait_comes_before_the_commit(twins):
    @cake.kernel(target="sm_80", warps=1)
    def kernel(x: Rows, y: Out[f32, "N", 32], *, faulty):
        tiles = c.smem(f32, 128, stages=2)
        c.async_load(tiles[0], x, at=(0, 0))
        c.async_commit()
        c.async_wait()
        for n in range(x.shape[0]):
            c.sync_cta()
            if n + 1 < x.shape[0]:
                c.async_load(tiles[(n + 1) % 2], x, at=(n + 1, 0))
            y[n, c.lane_id()] = tiles[n % 2, c.lane_id()]  # <- shared-race
            if not faulty:
                c.async_commit()
            c.async_wait()
            c.async_commit()

    assert "commit the copy before the wait" in twins(kernel).help


def test_too_many_groups_are_left_pending(twins):
    @cake.kernel(target="sm_80", warps=1)
    def kernel(x: Row, y: Out[f32, 32], *, faulty):
        tiles = c.smem(f32, 128, stages=2)
        for stage in (0, 1):
            c.async_load(tiles[stage], x, at=0)
            c.async_commit()
        c.async_wait(2 if faulty else 1)
        # Each thread reads its own piece, which needs the wait but no barrier.
        piece = c.load(tiles, at=(0, 4 * c.lane_id()), width=4)  # <- shared-race
        c.async_wait()
        y[c.lane_id()] = piece[0] + c.load(tiles, at=(1, 4 * c.lane_id()), width=4)[0]

    twins(kernel)
    x = np.arange(128, dtype=np.float32)
    for copies, right in ("early", True), ("late", False):
        y = np.zeros(32, np.float32)
        cake.simulate(kernel, x, y, faulty=True, copies=copies, keep_going=True)
        assert (y == 2 * x[::4]).all() == right


def test_wait_covers_only_the_threads_own_pieces(twins):
    @cake.kernel(target="sm_80", warps=1)
    def kernel(x: Row, y: Out[f32, 32], *, faulty):
        tile = c.smem(f32, 32)
        c.async_load(tile, x, at=0)
        c.async_commit()
        c.async_wait()
        if not faulty:
            c.sync_warp()
        y[c.lane_id()] = tile[c.lane_id()]  # <- shared-race

    twins(kernel)


def test_two_copies_of_one_thread_are_not_ordered(twins):
    @cake.kernel(target="sm_80", warps=1)
    def kernel(x: Row, *, faulty):
        tile = c.smem(f32, 128)
        c.async_load(tile, x, at=0)
        c.async_commit()
        if not faulty:
            c.async_wait()
        c.async_load(tile, x, at=0)  # <- shared-race
        c.async_commit()
        c.async_wait()

    twins(kernel)


def test_copy_is_in_flight_at_the_exit(twins):
    @cake.kernel(target="sm_80", warps=1)
    def kernel(x: Row, *, faulty):
        c.async_load(c.smem(f32, 128), x, at=0)  # <- in-flight-at-exit
        if not faulty:
            c.async_commit()
        c.async_wait()

    twins(kernel)


def test_commit_of_a_slot_does_not_cover_a_copy_without_a_signal(twins):
    @cake.kernel(target="sm_80")
    def kernel(x: Rows, y: Out[f32, "N", 32], *, faulty):
        tiles = c.smem(f32, 32, stages=2)
        ring = c.pipeline(2, producer="load", consumer="math")
        with c.role("load", warps=1):
            for n in range(x.shape[0]):
                slot = ring.acquire()
                c.async_load(tiles[slot], x, at=(n, 0), signal=None if faulty else slot)
                slot.commit()
        with c.role("math", warps=1):
            for n in range(x.shape[0]):
                slot = ring.wait()
                y[n, c.lane_id()] = tiles[slot, c.lane_id()]  # <- party to shared-race
                slot.release()

    twins(kernel)


def test_one_thread_commits_for_warps_that_have_yet_to_signal(passes):
    @cake.kernel(target="sm_80", warps=2)
    def kernel(x: Row, *, by):
        full = c.mbarrier(c.party("cta", by=by))
        c.async_load(c.smem(f32, 128), x, at=0, signal=full, bytes=8)
        full.arrive()
        full.wait()

    passes(kernel, by="warp")
    assert [f.rule for f in cake.check(kernel, by="elected").findings] == ["barrier-overrun"]


def test_fence_for_wgmma_comes_before_the_copy_has_landed(twins):
    @cake.kernel(warps=4)
    def kernel(x: In[bf16, 64, 64], y: Out[f32, 64, 64], *, faulty):
        tile = c.smem(bf16, 64, 64, swizzle=128)
        c.async_load(tile, x, at=(0, 0))
        c.async_commit()
        c.fence_proxy()
        c.async_wait()
        if not faulty:
            c.fence_proxy()
        c.sync_cta()
        product = c.wgmma(tile, tile.T)  # <- missing-proxy-fence
        c.store_fragment(y, product.wait(), at=(0, 0))

    twins(kernel)


@pytest.mark.parametrize("spoiled", ["row", "column"])
def test_unwritten_operand_spoils_only_its_row_or_column(twins, spoiled):
    @cake.kernel(target="sm_80", warps=1)
    def kernel(x: In[bf16, 16, 16], y: c.InOut[f32, 16, 16], *, faulty):
        whole, part = c.smem(bf16, 16, 16), c.smem(bf16, 16, 16)
        c.async_load(whole, x, at=(0, 0))
        c.async_load(part.rows(0, 11), x, at=(0, 0))
        c.async_commit()
        c.async_wait()
        c.sync_warp()
        a, b = (part, whole) if spoiled == "row" else (whole, part)
        d = c.mma(c.ldmatrix(a, "mma_a"), c.ldmatrix(b.T, "mma_b"))
        mask = (d.row_index() if spoiled == "row" else d.column_index()) < 11 + faulty
        c.store_fragment(y, d, at=(0, 0), mask=mask)  # <- party to uninitialized-read

    twins(kernel)
