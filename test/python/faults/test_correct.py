"""Correct schedules that a cautious checker would refuse."""

import numpy as np
import pytest

import cake
from cake import lang as c
from cake.lang import In, InOut, Out, bf16, f32, i32

Rows = In[f32, "N", 32]
Square = Out[f32, 64, 64]


def produce(ring, tiles, x):
    for n in range(x.shape[0]):
        slot = ring.acquire()
        c.tma_load(tiles[slot], x, at=(n, *[0] * (x.ndim - 1)), signal=slot)
        slot.commit()


def copy_in(view, x):
    full = c.mbarrier("cta")
    c.tma_load(view, x, at=[0] * x.ndim, signal=full)
    full.arrive()
    full.wait()


def copy_out(y, view):
    c.tma_store(y, view, at=[0] * y.ndim)
    c.tma_commit()
    c.tma_wait()


def test_named_barrier_counts_those_who_wait(passes):
    @cake.kernel
    def kernel(y: Out[f32, 128]):
        row = c.smem(f32, 128)
        written = c.named_barrier("writer", "reader")
        with c.role("writer", warps=4):
            row[c.thread_id()] = 1.0
            written.arrive()
        with c.role("reader", warps=4):
            written.meet()
            y[c.thread_id()] = row[127 - c.thread_id()]

    assert cake.emit(kernel, "derived").count("threads 256") == 2
    passes(kernel)


def test_bytes_land_before_they_are_announced_while_an_arrival_holds_the_phase(passes):
    # The peer's half of the multicast can land before this CTA has run the copy.
    @cake.kernel(warps=1, cluster=2)
    def kernel(x: In[f32, 2, 32], y: Out[f32, 2, 32]):
        tile = c.smem(f32, 2, 32)
        full, turn = c.mbarrier("cta"), c.mbarrier(c.party("cta", source="peer"))
        rank = c.cluster_rank()
        if rank == 1:
            turn.wait()
        c.tma_load(tile, x, at=(0, 0), signal=full, multicast="x")
        if rank == 0:
            turn.arrive(to=1)
        full.arrive()
        full.wait()
        y[rank, c.lane_id()] = tile[1 - rank, c.lane_id()]
        c.sync_cluster()

    passes(kernel)


def test_fence_stands_on_the_issuing_side_of_the_barrier(passes):
    @cake.kernel(warps=4)
    def kernel(y: Out[f32, 128]):
        row = c.smem(f32, 128)
        row[c.thread_id()] = 1.0
        c.sync_cta()
        with c.elect():
            c.fence_proxy()
            copy_out(y, row)

    passes(kernel)


def test_producer_fences_for_an_unfenced_release(passes):
    @cake.kernel
    def kernel(x: Rows, y: Out[f32, "N", 32]):
        tiles = c.smem(f32, 32, stages=2)
        ring = c.pipeline(2, producer="load", consumer="math")
        with c.role("load", warps=1):
            for n in range(x.shape[0]):
                slot = ring.acquire()
                c.fence_proxy()
                c.tma_load(tiles[slot], x, at=(n, 0), signal=slot)
                slot.commit()
        with c.role("math", warps=1):
            for n in range(x.shape[0]):
                slot = ring.wait()
                y[n, c.lane_id()] = tiles[slot, c.lane_id()]
                slot.release(fence=False)

    passes(kernel)


def test_reads_through_different_proxies(passes):
    @cake.kernel(warps=4)
    def kernel(x: In[bf16, 64, 64], copy: Out[bf16, 64, 64], y: Square):
        tile = c.smem(bf16, 64, 64, swizzle=128)
        copy_in(tile, x)
        product = c.wgmma(tile, tile)
        copy_out(copy, tile)
        own = c.ldmatrix(tile.T, "wgmma_acc")
        c.store_fragment(y, product.wait() + own.to(f32), at=(0, 0))

    passes(kernel)


def test_atomics_on_one_address(passes):
    @cake.kernel(warps=4, grid=lambda N: N)
    def kernel(x: In[i32, "N", 128], total: InOut[i32, 1]):
        cell = c.smem(i32, 1)
        with c.elect():
            cell[0] = 0
        c.sync_cta()
        c.atomic_add(cell, x[c.cta_id(), c.thread_id()], at=0)
        c.sync_cta()
        c.atomic_max(total, cell[0], at=0)

    passes(kernel)


def test_aliases_with_ordered_lifetimes(passes):
    @cake.kernel(warps=4)
    def kernel(x: In[bf16, 128, 64], y: Square):
        tile = c.smem(bf16, 128, 64, swizzle=128)
        staging = c.alias(tile, f32, 64, 64)
        copy_in(tile, x)
        result = c.wgmma(tile.rows(0, 64), tile.rows(64, 64)).wait()
        c.sync_cta()
        c.store_fragment(staging, result)
        c.fence_proxy()
        c.sync_cta()
        copy_out(y, staging)

    passes(kernel)


def test_register_budgets_below_the_launch(passes):
    @cake.kernel
    def kernel():
        with c.role("load", warps=1, registers=24):
            pass
        with c.role("math", warps=4, instances=2, registers=192):
            pass

    passes(kernel)


def test_one_warpgroup_waits_and_a_named_barrier_orders_the_other(passes):
    @cake.kernel
    def kernel(x: In[f32, "N", 128], y: Out[f32, "N", 2, 128]):
        tiles = c.smem(f32, 128, stages=3)
        ring = c.pipeline(3, producer="load", consumer="math")
        both = c.named_barrier("math")
        with c.role("load", warps=1):
            produce(ring, tiles, x)
        with c.role("math", warps=4, instances=2) as me:
            for n in range(x.shape[0]):
                slot = ring.wait() if me.index == 0 else ring.take()
                both.meet()
                y[n, me.index, me.thread] = tiles[slot, me.thread]
                slot.release()

    passes(kernel)


@pytest.mark.parametrize("declare", [c.named_barrier, c.mbarrier], ids=["named", "mbarrier"])
def test_barriers_primed_at_the_start_with_arrivals_left_over(passes, declare):
    @cake.kernel
    def kernel(y: Out[i32, "N", 2, 32]):
        cells = c.smem(i32, 32)
        named = declare is c.named_barrier
        turn = declare(c.party("math", instances=None if named else 1), count=2)
        with c.role("math", warps=1, instances=2) as me:
            if me.index == 1:
                cells[me.thread] = 0
                turn[0].arrive()
            for n in range(y.shape[0]):
                (turn[me.index].meet if named else turn[me.index].wait)()
                cells[me.thread] += 1
                y[n, me.index, me.thread] = cells[me.thread]
                turn[1 - me.index].arrive()

    passes(kernel)


def test_own_rows_of_operand_a_after_only_a_fence_and_a_warp_sync(passes):
    @cake.kernel(warps=4)
    def kernel(x: In[bf16, 64, 64], y: Square):
        a, b = c.smem(bf16, 64, 64, swizzle=128), c.smem(bf16, 64, 64, swizzle=128)
        copy_in(b, x)
        c.stmatrix(a, c.load_fragment(x, 64, 64, at=(0, 0)))
        c.fence_proxy()
        c.sync_warp()
        c.store_fragment(y, c.wgmma(a, b).wait(), at=(0, 0))

    passes(kernel)


def test_steps_of_depth_inside_one_swizzle_atom(passes):
    @cake.kernel(warps=4)
    def kernel(x: In[bf16, 64, 64], y: Square):
        tile = c.smem(bf16, 64, 64, swizzle=128)
        copy_in(tile, x)
        acc = c.accumulator(f32, 64, 64)
        for k in range(0, 64, 16):
            acc = c.wgmma(tile.columns(k, 16), tile.columns(k, 16).T, into=acc).wait()
        c.store_fragment(y, acc, at=(0, 0))

    passes(kernel)


def test_unwritten_memory_that_a_select_drops(passes):
    @cake.kernel(warps=1)
    def kernel(x: In[f32, "N"], y: Out[f32, 32]):
        row = c.smem(f32, 32)
        inside = c.lane_id() < x.shape[0]
        if inside:
            row[c.lane_id()] = x[c.lane_id()]
        y[c.lane_id()] = c.where(inside, row[c.lane_id()] * 2, 0)

    passes(kernel)


def test_unwritten_keys_whose_scores_a_mask_drops(passes):
    @cake.kernel(warps=4)
    def kernel(q: In[bf16, 64, 64], k: In[bf16, "N", 64], y: Square):
        N = c.size("N", max=64)
        keys = c.smem(bf16, 64, 64, swizzle=128)
        tile = c.load_fragment(k, 64, 64, at=(0, 0))
        c.store_fragment(keys, tile, mask=tile.row_index() < N)
        c.fence_proxy()
        c.sync_cta()
        scores = c.wgmma(c.load_fragment(q, 64, 64, at=(0, 0), layout="wgmma_a"), keys.T).wait()
        c.store_fragment(y, c.where(scores.column_index() < N, scores, 0), at=(0, 0))

    passes(kernel)


def test_one_role_fills_and_empties_its_own_pipeline(passes):
    @cake.kernel(warps=4)
    def kernel(x: In[f32, "N", 128], y: Out[f32, "N", 128]):
        tiles = c.smem(f32, 128, stages=3)
        ring = c.pipeline(3, producer="cta", consumer="cta")
        for n in range(x.shape[0] + 2):
            if n < x.shape[0]:
                slot = ring.acquire()
                c.tma_load(tiles[slot], x, at=(n, 0), signal=slot)
                slot.commit()
            if n >= 2:
                full = ring.wait()
                y[n - 2, c.thread_id()] = tiles[full, 127 - c.thread_id()]
                full.release()

    passes(kernel)


def test_three_roles_in_a_chain_that_ends_in_bulk_stores(passes):
    @cake.kernel
    def kernel(x: Rows, y: Out[f32, "N", 32]):
        inputs, outputs = c.smem(f32, 32, stages=2), c.smem(f32, 32, stages=3)
        loaded = c.pipeline(2, producer="load", consumer="math")
        computed = c.pipeline(3, producer="math", consumer=c.party("store", by="elected"))
        with c.role("load", warps=1):
            produce(loaded, inputs, x)
        with c.role("math", warps=1):
            for _ in range(x.shape[0]):
                source, target = loaded.wait(), computed.acquire()
                outputs[target, c.lane_id()] = inputs[source, c.lane_id()] + 1
                source.release()
                target.commit()
        with c.role("store", warps=1), c.elect():
            for n in range(x.shape[0]):
                slot = computed.wait()
                c.tma_store(y, outputs[slot], at=(n, 0))
                c.tma_commit()
                c.tma_wait(read=True)
                slot.release()

    passes(kernel)


def test_trip_counts_from_sorted_offsets(passes):
    @cake.kernel(grid=lambda B: B - 1)
    def kernel(x: Rows, offsets: In[i32, "B"], y: Out[f32, "S", 32]):
        c.size("B", min=2)
        c.require(y.shape[0] == offsets.shape[0] - 1, "one sum for each sequence")
        c.precondition(offsets, min=0, max=x.shape[0], sorted=True)
        tiles = c.smem(f32, 32, stages=2)
        ring = c.pipeline(2, producer="load", consumer="math")
        with c.role("load", warps=1):
            for n in range(offsets[c.cta_id()], offsets[c.cta_id() + 1]):
                slot = ring.acquire()
                c.tma_load(tiles[slot], x, at=(n, 0), signal=slot)
                slot.commit()
        with c.role("math", warps=1):
            total = 0.0
            for _ in range(offsets[c.cta_id() + 1] - offsets[c.cta_id()]):
                slot = ring.wait()
                total += tiles[slot, c.lane_id()]
                slot.release()
            y[c.cta_id(), c.lane_id()] = total

    passes(kernel)


def test_producer_ends_the_stream_with_a_flag_in_shared_memory(passes):
    @cake.kernel
    def kernel(work: In[i32, "N"], total: InOut[i32, 1]):
        items = c.smem(i32, 2)
        ring = c.pipeline(2, producer="scheduler", consumer="math")
        with c.role("scheduler", warps=1):
            for n in range(work.shape[0] + 1):
                if n == work.shape[0] or work[n] > 0:
                    slot = ring.acquire()
                    with c.elect():
                        items[slot] = n if n < work.shape[0] else -1
                    slot.commit()
        with c.role("math", warps=2):
            while True:
                slot = ring.wait()
                item = items[slot]
                slot.release()
                if item < 0:
                    break
                c.atomic_add(total, work[item], at=0)

    passes(kernel)


def test_barrier_under_a_condition_that_a_reduction_made_uniform(passes):
    @cake.kernel(warps=2)
    def kernel(x: In[f32, 64], y: Out[f32, 64]):
        scratch = c.smem(f32, 2)
        value = x[c.thread_id()]
        if c.team_reduce(c.maximum, value, scratch) > 8:
            value -= c.team_reduce(c.minimum, value, scratch)
        y[c.thread_id()] = value

    passes(kernel)


def test_shuffles_under_a_vote(passes):
    @cake.kernel(warps=2)
    def kernel(x: In[f32, "N", 64], y: Out[f32, 64]):
        top = 0.0
        for n in range(x.shape[0]):
            value = x[n, c.thread_id()]
            if c.ballot(value > top) != 0:
                top = c.warp_reduce(c.maximum, value)
        y[c.thread_id()] = top

    passes(kernel)


def test_scatter_through_distinct_indices(passes):
    @cake.kernel(warps=1, grid=lambda N: c.cdiv(N, 32))
    def kernel(order: In[i32, "N"], y: InOut[i32, "N"]):
        c.precondition(order, min=0, max=y.shape[0] - 1, distinct=True)
        i = 32 * c.cta_id() + c.lane_id()
        if i < y.shape[0]:
            y[order[i]] = i

    passes(kernel)


def test_negative_indices_may_repeat_among_distinct_ones(passes):
    @cake.kernel(warps=1)
    def kernel(order: In[i32, 32], y: InOut[i32, 32], *, shift=0):
        c.precondition(order, min=-1, max=30, distinct=True)
        place = order[c.lane_id()] + shift
        if place >= 0:
            y[place] = c.lane_id()

    passes(kernel)
    order, y = np.array([7] + [-1] * 31, np.int32), np.ones(32, np.int32)
    assert cake.simulate(kernel, order, y).verdict == "pass" and y[7] == 0
    assert [f.rule for f in cake.check(kernel, shift=1).errors] == ["global-race"]


def test_tree_reduction_in_shared_memory(passes):
    @cake.kernel(warps=4)
    def kernel(x: In[f32, 128], y: Out[f32, 1]):
        cells, me = c.smem(f32, 128), c.thread_id()
        cells[me] = x[me]
        half = 64
        while half > 0:
            if half >= 32:
                c.sync_cta()
            else:
                c.sync_warp()
            if me < half:
                cells[me] += cells[me + half]
            half //= 2
        if me == 0:
            y[0] = cells[0]

    passes(kernel)


def test_hash_that_wraps_before_it_is_masked(passes):
    @cake.kernel(warps=1, grid=lambda N: N)
    def kernel(table: In[f32, 1024], y: Out[f32, "N", 32]):
        y[c.cta_id(), c.lane_id()] = table[(c.cta_id() * 1103515245 + 12345) & 1023]

    passes(kernel)
