"""Loads and stores of the shared memory of other CTAs."""

import numpy as np
import pytest

import cake
from cake import lang as c
from cake.lang import In, Out, f32, i32


@cake.kernel(warps=1, cluster=4, grid=8)
def transpose_over_ctas(x: In["dtype", 8, 128], y: Out["dtype", 8, 128], *, dtype, pull):
    """Each quarter of a warp names another CTA, and one of them its own."""
    row = c.smem(dtype, 128)
    rank, mine = c.cluster_rank(), 4 * c.lane_id()
    peer, theirs = mine // 32, 32 * rank + mine % 32
    values = c.load(x, at=(c.cta_id(), mine), width=4)
    if pull:
        c.store(row, values, at=mine)
        c.sync_cluster()
        values = c.load(row, at=theirs, width=4, peer=peer)
        c.sync_cluster()
    else:
        c.sync_cluster()
        c.store(row, values, at=theirs, peer=peer)
        c.sync_cluster()
        values = c.load(row, at=mine, width=4)
    c.store(y, values, at=(c.cta_id(), mine))


@pytest.mark.parametrize("pull", [False, True])
@pytest.mark.parametrize("dtype", [c.bf16, f32], ids=str)
def test_lanes_reach_different_ctas(run, numbers, dtype, pull):
    x, y = numbers(dtype, 8, 128), numbers(dtype, 8, 128)
    run(transpose_over_ctas, x, y, dtype=dtype, pull=pull)
    assert (y == x.reshape(2, 4, 4, 32).swapaxes(1, 2).reshape(8, 128)).all()


@cake.kernel(warps=1, cluster=lambda ctas: ctas)
def look_ahead(y: Out[i32, "ctas", 32], *, ctas):
    row, rank = c.smem(i32, 32), c.cluster_rank()
    row[c.lane_id()] = 100 * rank + c.lane_id()
    c.sync_cluster()
    peer = rank + c.lane_id() % 2
    y[rank, c.lane_id()] = c.load(row, at=31 - c.lane_id(), peer=peer, mask=peer < ctas)
    c.sync_cluster()


@pytest.mark.parametrize("ctas", [1, 3])
def test_masked_lanes_may_name_no_cta(run, numbers, ctas):
    y = numbers(i32, ctas, 32)
    run(look_ahead, y, ctas=ctas)
    peer = np.arange(ctas)[:, None] + np.arange(32) % 2
    assert (y == np.where(peer < ctas, 100 * peer + np.arange(32)[::-1], 0)).all()


@cake.kernel(warps=1, cluster=2)
def push_then_copy(x: In[f32, 2, 32], y: Out[f32, 2, 32]):
    """An mbarrier hands the data over, and shows that the receiver has yet to exit."""
    row, rank = c.smem(f32, 32), c.cluster_rank()
    landed = c.mbarrier(c.party("cta", source="peer"))
    c.store(row, x[rank, c.lane_id()], at=c.lane_id(), peer=1 - rank)
    c.fence_proxy()
    landed.arrive(to=1 - rank)
    landed.wait()
    c.tma_store(y, row, at=(rank, 0))
    c.tma_commit()
    c.tma_wait()


def test_stores_are_handed_to_tma(run, numbers):
    x, y = numbers(f32, 2, 32), numbers(f32, 2, 32)
    run(push_then_copy, x, y)
    assert (y == x[::-1]).all()


def test_proxy_fence_covers_the_cluster():
    ptx = cake.emit(push_then_copy, "ptx")
    assert "st.shared::cluster" in ptx and "fence.proxy.async.shared::cluster" in ptx


def test_peer_is_slower_than_own_memory():
    @cake.kernel(warps=1, cluster=2)
    def chase(y: Out[i32, 2, 32], *, far):
        links, at = c.smem(i32, 32), c.lane_id()
        links[at] = at
        c.sync_cluster()
        for _ in range(100):
            at = c.load(links, at=at % 32, peer=1 - c.cluster_rank() if far else None)
        y[c.cluster_rank(), c.lane_id()] = at
        c.sync_cluster()

    near, far = (cake.cost(chase, far=far).time_us for far in (False, True))
    assert far > 2 * near
