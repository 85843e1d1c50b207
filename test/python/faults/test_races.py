"""Accesses that nothing orders. Most of these kernels give the right answer on a quiet GPU."""

import pytest

import cake
from cake import lang as c
from cake.lang import In, InOut, Out, bf16, f32, i32

Rows = In[f32, "N", 32]
Tiles = In[bf16, "N", 64, 64]
Square = Out[f32, 64, 64]


def produce(ring, tiles, x):
    for n in range(x.shape[0]):
        slot = ring.acquire()
        c.tma_load(tiles[slot], x, at=(n, *[0] * (x.ndim - 1)), signal=slot)
        slot.commit()


def test_only_proxy_fence_is_in_a_loop_that_may_not_run(twins):
    @cake.kernel(warps=1)
    def kernel(y: Out[f32, 32], steps: i32, *, faulty):
        c.size("steps", min=0 if faulty else 1)
        row = c.smem(f32, 32)
        row[c.lane_id()] = 1.0
        c.sync_cta()
        for _ in range(steps):
            c.fence_proxy()
        c.sync_cta()
        c.tma_store(y, row, at=0)  # <- missing-proxy-fence
        c.tma_commit()
        c.tma_wait()

    assert twins(kernel).shape == {"steps": 0}


def test_release_opts_out_of_the_fence_before_a_refill(twins):
    @cake.kernel
    def kernel(x: Rows, y: Out[f32, "N", 32], *, faulty):
        tiles = c.smem(f32, 32, stages=2)
        ring = c.pipeline(2, producer="load", consumer="math")
        with c.role("load", warps=1):
            produce(ring, tiles, x)
        with c.role("math", warps=1):
            for n in range(x.shape[0]):
                slot = ring.wait()
                y[n, c.lane_id()] = tiles[slot, c.lane_id()]
                slot.release(fence=not faulty)  # <- unfenced-release

    assert twins(kernel).severity == "warning"


def test_warpgroups_sync_before_their_products_have_finished(twins):
    @cake.kernel(warps=8)
    def kernel(x: Tiles, *, faulty):
        tile = c.smem(bf16, 64, 64, swizzle=128)
        full = c.mbarrier(c.party("cta", by="elected"))
        for n in range(x.shape[0]):
            c.tma_load(tile, x, at=(n, 0, 0), signal=full)  # <- shared-race
            full.arrive()
            full.wait()
            product = c.wgmma(tile, tile)
            if faulty:
                c.sync_cta()
            product.wait()
            if not faulty:
                c.sync_cta()

    twins(kernel)


def test_slot_of_the_product_still_in_flight_is_released(twins):
    @cake.kernel
    def kernel(x: Tiles, y: Square, *, faulty):
        tiles = c.smem(bf16, 64, 64, swizzle=128, stages=3)
        ring = c.pipeline(3, producer="load", consumer="math")
        with c.role("load", warps=1):
            produce(ring, tiles, x)
        with c.role("math", warps=4):
            slot = ring.wait()
            product = c.wgmma(tiles[slot], tiles[slot])
            if faulty:
                product.wait()
                slot.release()
            for _ in range(1, x.shape[0]):
                held, slot, older = slot, ring.wait(), product
                product = c.wgmma(tiles[slot], tiles[slot], into=older)
                older.wait()
                (slot if faulty else held).release()  # <- early-release
            c.store_fragment(y, product.wait(), at=(0, 0))

    finding = twins(kernel)
    assert (finding.role, finding.resource) == ("math", "ring")


def test_operand_b_is_read_before_the_other_warps_have_stored_it(twins):
    @cake.kernel(warps=4)
    def kernel(x: In[bf16, 64, 64], y: Square, *, faulty):
        p = c.smem(bf16, 64, 64, swizzle=128)
        a = c.load_fragment(x, 64, 64, at=(0, 0), layout="wgmma_a")
        c.stmatrix(p, a)
        c.fence_proxy()
        (c.sync_warp if faulty else c.sync_team)()
        product = c.wgmma(a, p)  # <- party to shared-race
        c.store_fragment(y, product.wait(), at=(0, 0))

    twins(kernel)


def test_operand_is_stored_and_synced_but_not_fenced(twins):
    @cake.kernel(warps=4)
    def kernel(x: In[bf16, 64, 64], y: Square, *, faulty):
        p = c.smem(bf16, 64, 64, swizzle=128)
        c.stmatrix(p, c.load_fragment(x, 64, 64, at=(0, 0)))
        if not faulty:
            c.fence_proxy()
        c.sync_team()
        product = c.wgmma(p, p)  # <- missing-proxy-fence
        c.store_fragment(y, product.wait(), at=(0, 0))

    twins(kernel)


def test_wait_is_on_the_first_stages_barrier_whatever_the_stage(twins):
    @cake.kernel(warps=1)
    def kernel(x: In[f32, 2, 32], y: Out[f32, 2, 32], *, faulty):
        tiles = c.smem(f32, 32, stages=2)
        full = c.mbarrier("cta", count=2)
        for stage in range(2):
            c.tma_load(tiles[stage], x, at=(stage, 0), signal=full[stage])
            full[stage].arrive()
        for stage in range(2):
            full[0 if faulty else stage].wait(use=0)
            y[stage, c.lane_id()] = tiles[stage, c.lane_id()]  # <- shared-race
        full[1].wait(use=0)

    twins(kernel)


def test_tensor_map_cannot_be_rewritten():
    @cake.kernel(warps=1)
    def kernel(x: Rows):
        row = c.smem(f32, 32)
        full = c.mbarrier("cta")
        c.tma_load(row, x, at=(0, 0), signal=full)
        full.arrive()
        full.wait()

    # A map is no value of the language. It is a parameter that only copies and the prefetch read.
    assert "map" not in kernel.ir().split("#loc")[0]
    uses = [line for line in cake.emit(kernel, "derived").splitlines() if "%arg" in line]
    assert "tensor_map" in uses[0]
    assert [use.split()[0] for use in uses[1:]] == ["cake_hw.prefetch_map", "cake_hw.tma_load"]


def test_one_lane_stores_and_another_arrives(twins):
    @cake.kernel
    def kernel(y: Out[f32, 32], *, faulty):
        cell = c.smem(f32, 32)
        ready = c.mbarrier(c.party("writer", by="elected"))
        with c.role("writer", warps=1):
            cell[c.lane_id()] = 1.0
            if not faulty:
                c.sync_warp()
            ready.arrive()
        with c.role("reader", warps=1):
            ready.wait()
            y[c.lane_id()] = cell[1]  # <- shared-race

    twins(kernel)


def test_peer_is_signalled_when_a_bulk_store_has_only_read_its_source(twins):
    @cake.kernel(warps=1, cluster=2)
    def kernel(scratch: InOut[f32, 32], y: Out[f32, 32], *, faulty):
        row = c.smem(f32, 32)
        stored = c.mbarrier(c.party("cta", source="peer"))
        if c.cluster_rank() == 0:
            row[c.lane_id()] = 1.0
            c.fence_proxy()
            c.sync_warp()
            c.tma_store(scratch, row, at=0)
            c.tma_commit()
            c.tma_wait(read=faulty)
            stored.arrive(to=1)
        else:
            stored.wait()
            y[c.lane_id()] = scratch[c.lane_id()]  # <- global-race
        c.sync_cluster()

    twins(kernel)


def test_slot_is_committed_before_its_second_copy_is_issued(twins):
    @cake.kernel
    def kernel(x: Rows, *, faulty):
        tiles = c.smem(f32, 2, 32, stages=2)
        ring = c.pipeline(2, producer="load", consumer="math")
        with c.role("load", warps=1):
            for n in range(x.shape[0]):
                slot = ring.acquire()
                c.tma_load(tiles[slot, 0], x, at=(n, 0), signal=slot)
                if faulty:
                    slot.commit()
                c.tma_load(tiles[slot, 1], x, at=(n, 0), signal=slot)  # <- barrier-overrun
                if not faulty:
                    slot.commit()
        with c.role("math", warps=1):
            for _ in range(x.shape[0]):
                ring.wait().release()

    twins(kernel)


def test_slot_is_read_after_its_release(twins):
    @cake.kernel
    def kernel(x: Rows, y: Out[f32, "N", 32], *, faulty):
        tiles = c.smem(f32, 32, stages=2)
        ring = c.pipeline(2, producer="load", consumer="math")
        with c.role("load", warps=1):
            produce(ring, tiles, x)
        with c.role("math", warps=1):
            for n in range(x.shape[0]):
                slot = ring.wait()
                if faulty:
                    slot.release()  # <- early-release
                y[n, c.lane_id()] = tiles[slot, c.lane_id()]
                if not faulty:
                    slot.release()

    twins(kernel)


def test_multicast_refills_a_stage_that_only_its_own_cta_has_released(twins):
    @cake.kernel(cluster=2)
    def kernel(x: In[f32, "N", 2, 32], *, faulty):
        tiles = c.smem(f32, 2, 32, stages=2)
        source = "local" if faulty else "cluster"
        ring = c.pipeline(2, producer="load", consumer=c.party("math", source=source))
        with c.role("load", warps=1):
            for n in range(x.shape[0]):
                slot = ring.acquire()
                at = n, 0, 0
                c.tma_load(tiles[slot], x, at, signal=slot, multicast="x")  # <- shared-race
                slot.commit()
        with c.role("math", warps=1):
            for _ in range(x.shape[0]):
                ring.wait().release()
        c.sync_cluster()

    twins(kernel)


@pytest.mark.parametrize("missing", ["wait", "commit", "sync"])
def test_staging_buffer_is_rewritten_while_a_store_reads_it(twins, missing):
    @cake.kernel(warps=2)
    def kernel(y: Out[f32, "N", 64], *, faulty):
        row = c.smem(f32, 64)
        for n in range(y.shape[0]):
            if not (faulty and missing == "wait"):
                c.tma_wait(read=True)
            if not (faulty and missing == "sync"):
                c.sync_cta()
            row[c.thread_id()] = 1.0  # <- party to shared-race
            c.fence_proxy()
            c.sync_cta()
            c.tma_store(y, row, at=(n, 0))
            if not (faulty and missing == "commit"):
                c.tma_commit()
        c.tma_commit()
        c.tma_wait()

    twins(kernel)


def test_double_buffered_stores_leave_one_group_too_many_in_flight(twins):
    @cake.kernel(warps=1)
    def kernel(y: Out[f32, "N", 32], *, faulty):
        rows = c.smem(f32, 32, stages=2)
        for n in range(y.shape[0]):
            c.tma_wait(2 if faulty else 1, read=True)
            c.sync_warp()
            rows[n % 2, c.lane_id()] = 1.0  # <- shared-race
            c.fence_proxy()
            c.sync_warp()
            c.tma_store(y, rows[n % 2], at=(n, 0))
            c.tma_commit()
        c.tma_wait(read=True)

    twins(kernel)


def test_cta_exits_while_a_store_reads_its_memory(twins):
    @cake.kernel(warps=1)
    def kernel(y: Out[f32, 32], *, faulty):
        row = c.smem(f32, 32)
        row[c.lane_id()] = 1.0
        c.fence_proxy()
        c.sync_warp()
        c.tma_store(y, row, at=0)  # <- in-flight-at-exit
        c.tma_commit()
        if not faulty:
            c.tma_wait(read=True)

    twins(kernel)


def test_producer_fetches_one_tile_more_than_is_consumed(twins):
    @cake.kernel
    def kernel(x: Rows, *, faulty):
        tiles = c.smem(f32, 32, stages=2)
        ring = c.pipeline(2, producer="load", consumer="math")
        with c.role("load", warps=1):
            for n in range(x.shape[0] + int(faulty)):
                slot = ring.acquire()
                c.tma_load(tiles[slot], x, at=(n, 0), signal=slot)  # <- in-flight-at-exit
                slot.commit()
        with c.role("math", warps=1):
            for _ in range(x.shape[0]):
                ring.wait().release()

    twins(kernel)


def test_epilogue_reuses_a_stage_that_the_other_warpgroup_still_reads(twins):
    @cake.kernel
    def kernel(x: Tiles, *, faulty):
        tiles = c.smem(bf16, 64, 64, swizzle=128, stages=2)
        staging = c.alias(tiles, bf16, 2, 64, 64, swizzle=128)
        ring = c.pipeline(2, producer="load", consumer="math")
        both = c.named_barrier("math")
        with c.role("load", warps=1):
            produce(ring, tiles, x)
        with c.role("math", warps=4, instances=2) as me:
            acc = c.accumulator(f32, 64, 64)
            for _ in range(x.shape[0]):
                slot = ring.wait()
                acc = c.wgmma(tiles[slot], tiles[slot], into=acc).wait()
                slot.release()
            (c.sync_team if faulty else both.meet)()
            c.stmatrix(staging[me.index], acc.to(bf16))  # <- party to shared-race

    twins(kernel)


def test_accumulator_is_taken_with_a_pending_count_that_is_too_high(twins):
    @cake.kernel(warps=4)
    def kernel(x: In[bf16, 64, 64], y: Square, *, faulty):
        tile = c.smem(bf16, 64, 64, swizzle=128)
        full = c.mbarrier("cta")
        c.tma_load(tile, x, at=(0, 0), signal=full)
        full.arrive()
        full.wait()
        first, second = c.wgmma(tile, tile), c.wgmma(tile, tile.T)
        result = first.wait(pending=2 if faulty else 1)  # <- accumulator-in-flight
        c.store_fragment(y, result + second.wait(), at=(0, 0))

    twins(kernel)


def test_reduction_scratch_is_reused_without_a_second_barrier(twins):
    @cake.kernel(warps=4)
    def kernel(x: In[f32, "N", 128], y: Out[f32, "N", 128], *, faulty):
        scratch = c.smem(f32, 4)
        for n in range(x.shape[0]):
            value = x[n, c.thread_id()]
            top = c.team_reduce(c.maximum, value, scratch, reuse=not faulty)  # <- shared-race
            y[n, c.thread_id()] = value - top

    twins(kernel)


def test_lanes_exchange_through_memory_with_only_a_shuffle_between(twins):
    @cake.kernel(warps=1)
    def kernel(y: Out[i32, 32], *, faulty):
        cells = c.smem(i32, 32)
        cells[c.lane_id()] = c.lane_id()
        other = c.shuffle_xor(c.lane_id(), 1)
        if not faulty:
            c.sync_warp()
        y[c.lane_id()] = cells[other]  # <- shared-race

    twins(kernel)


def test_histogram_is_counted_without_atomics(twins):
    @cake.kernel(warps=1)
    def kernel(keys: In[i32, 32], y: Out[i32, 32], *, faulty):
        c.precondition(keys, min=0, max=31)
        counts = c.smem(i32, 32)
        counts[c.lane_id()] = 0
        c.sync_warp()
        key = keys[c.lane_id()]
        if faulty:
            counts[key] += 1  # <- shared-race
        else:
            c.atomic_add(counts, 1, at=key)
        c.sync_warp()
        y[c.lane_id()] = counts[c.lane_id()]

    twins(kernel)


def test_ctas_write_overlapping_tiles(twins):
    @cake.kernel(warps=2, grid=lambda N: c.cdiv(N, 32))
    def kernel(y: Out[i32, "N"], *, faulty):
        i = 32 * c.cta_id() + c.thread_id()
        if i < y.shape[0] and (faulty or c.thread_id() < 32):
            y[i] = c.cta_id()  # <- global-race

    twins(kernel)


def test_copy_reads_global_memory_that_the_cta_stored_without_a_fence(twins):
    @cake.kernel(warps=1)
    def kernel(scratch: InOut[f32, 32], *, faulty):
        row = c.smem(f32, 32)
        full = c.mbarrier("cta")
        scratch[c.lane_id()] = 1.0
        c.fence_proxy("shared" if faulty else "global")
        c.sync_warp()
        c.tma_load(row, scratch, at=0, signal=full)  # <- missing-proxy-fence
        full.arrive()
        full.wait()

    twins(kernel)
