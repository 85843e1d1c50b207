"""Faults that only some sizes, CTAs or data reach."""

import pytest

import cake
from cake import lang as c
from cake.lang import In, InOut, Out, bf16, f32, i32

Rows = In[f32, "N", 32]

CONDITIONS = {
    "one size": lambda N, k: N == 1000,
    "a rare remainder": lambda N, k: N % 97 == 96,
    "the last of many trips": lambda N, k: k == N - 1 and N > 300,
    "a square": lambda N, k: k * k == 144,
    "a bit pattern": lambda N, k: (k ^ 5) & 63 == 40,
    "one CTA": lambda N, k: c.cta_id() == 77,
    "the last CTA": lambda N, k: c.cta_id() == c.grid_size() - 1 and c.cta_id() > 8,
    "a diagonal": lambda N, k: k == c.cta_id() + 20,
    "a quotient": lambda N, k: N // 128 == 3 and k == 0,
}


@pytest.mark.parametrize("condition", CONDITIONS.values(), ids=CONDITIONS)
def test_barrier_is_skipped_only_under_a_rare_condition(twins, condition):
    @cake.kernel(warps=2, grid=lambda B: B)
    def kernel(x: In[f32, "B", "N", 64], y: Out[f32, "B", "N", 64], *, faulty):
        N = c.size("N", max=4096)
        row, me = c.smem(f32, 64), c.thread_id()
        for k in range(N):
            row[me] = x[c.cta_id(), k, me]
            if not (faulty and condition(N, k)):
                c.sync_cta()
            y[c.cta_id(), k, me] = row[63 - me]  # <- party to shared-race
            c.sync_cta()

    twins(kernel)


def test_counter_in_a_variable_skips_a_release_when_it_wraps(twins):
    @cake.kernel(warps=1)
    def kernel(x: Rows, *, faulty):
        ring = c.pipeline(2, producer="cta", consumer="cta")
        since = 0
        for _ in range(x.shape[0]):
            ring.acquire().commit()  # <- deadlock
            slot = ring.wait()
            since += 1
            if since == 24:
                since = 0
                if faulty:
                    continue
            slot.release()

    twins(kernel)


def test_consumer_leaves_early_on_data_while_the_producer_goes_on(twins):
    @cake.kernel
    def kernel(x: Rows, *, faulty):
        tiles = c.smem(f32, 32, stages=2)
        ring = c.pipeline(2, producer="load", consumer="math")
        with c.role("load", warps=1):
            for n in range(x.shape[0]):
                slot = ring.acquire()  # <- deadlock
                c.tma_load(tiles[slot], x, at=(n, 0), signal=slot)
                slot.commit()
        with c.role("math", warps=1):
            for _ in range(x.shape[0]):
                slot = ring.wait()
                done = c.ballot(tiles[slot, c.lane_id()] > 0) == 0
                slot.release()
                if faulty and done:
                    break

    twins(kernel)


def test_first_slot_is_waited_for_although_the_sequence_is_empty(twins):
    @cake.kernel(grid=lambda B: B)
    def kernel(lengths: In[i32, "B"], *, faulty):
        c.precondition(lengths, min=0 if faulty else 1, max=8192)
        ring = c.pipeline(2, producer="load", consumer="math")
        length = lengths[c.cta_id()]
        with c.role("load", warps=1):
            for _ in range(0, length, 128):
                ring.acquire().commit()
        with c.role("math", warps=1):
            ring.wait().release()  # <- deadlock
            for _ in range(128, length, 128):
                ring.wait().release()

    twins(kernel)


def test_roles_disagree_on_the_causal_limit_when_the_lengths_differ(twins):
    @cake.kernel(grid=lambda Q: c.cdiv(Q, 128))
    def kernel(Q: i32, K: i32, *, faulty):
        Q, K = c.size("Q", max=2**16), c.size("K", max=2**16)
        ring = c.pipeline(2, producer="load", consumer="math")
        end = 128 * (c.cta_id() + 1)
        with c.role("load", warps=1):
            for _ in range(0, c.minimum(end, K), 64):
                ring.acquire().commit()
        with c.role("math", warps=1):
            for _ in range(0, c.minimum(end, c.maximum(Q, K) if faulty else K), 64):
                ring.wait().release()  # <- deadlock

    twins(kernel)


def test_last_slot_of_each_tile_is_not_released_in_a_persistent_loop(twins):
    @cake.kernel(grid=lambda sms: sms)
    def kernel(M: i32, K: i32, *, faulty):
        M, K = c.size("M", max=2**20), c.size("K")
        ring = c.pipeline(4, producer="load", consumer="math")
        with c.role("load", warps=1):
            for _ in c.persistent_tiles((M, 128), (128, 128)):
                for _ in range(0, K, 64):
                    ring.acquire().commit()  # <- party to deadlock
        with c.role("math", warps=1):
            for _ in c.persistent_tiles((M, 128), (128, 128)):
                slot = ring.wait()
                for _ in range(64, K, 64):
                    held, slot = slot, ring.wait()
                    held.release()
                if not faulty:
                    slot.release()

    twins(kernel)


def test_accumulator_of_a_tile_without_depth_is_never_written(twins):
    @cake.kernel(warps=4)
    def kernel(y: Out[f32, 128], steps: i32, *, faulty):
        c.size("steps", min=0 if faulty else 1)
        sums = c.smem(f32, 128)
        for step in range(steps):
            sums[c.thread_id()] = 1.0 if step == 0 else sums[c.thread_id()] + 1
        y[c.thread_id()] = sums[c.thread_id()]  # <- uninitialized-read

    twins(kernel)


def test_splits_write_one_output_only_when_there_are_several(twins):
    @cake.kernel(warps=1, grid=lambda N: c.cdiv(N, 4096))
    def kernel(x: In[f32, "N"], y: InOut[f32, 32], *, faulty):
        value = x[4096 * c.cta_id()]
        if faulty:
            y[c.lane_id()] += value  # <- global-race
        else:
            c.atomic_add(y, value, at=c.lane_id())

    twins(kernel)


def test_shift_in_place_reads_what_the_next_cta_writes(twins):
    @cake.kernel(warps=1, grid=lambda N: N - 1)
    def kernel(x: InOut[f32, "N", 32], *, faulty):
        c.size("N", min=2)
        x[c.cta_id(), c.lane_id()] = x[c.cta_id() + int(faulty), c.lane_id()]  # <- global-race

    twins(kernel)


def test_page_table_is_read_one_entry_past_a_full_sequence(twins):
    @cake.kernel(warps=1)
    def kernel(pages: In[i32, "P"], length: In[i32, 1], y: Out[i32, 32], *, faulty):
        c.precondition(length, min=1, max=16 * c.size("P", max=4096))
        last = length[0] // 16 if faulty else (length[0] - 1) // 16
        y[c.lane_id()] = pages[last]  # <- out-of-bounds

    twins(kernel)


def test_index_of_a_maximum_stays_at_its_sentinel_for_some_data():
    @cake.kernel(warps=1)
    def kernel(x: In[f32, "N", 32], y: Out[f32, 32], *, faulty):
        best, index = 0.0, -1 if faulty else 0
        for n in range(x.shape[0]):
            if x[n, c.lane_id()] > best:
                best, index = x[n, c.lane_id()], n
        y[c.lane_id()] = x[index, 0]

    assert cake.check(kernel, faulty=True).verdict != "pass"
    assert cake.check(kernel, faulty=False).verdict != "fail"


def test_cluster_shares_a_copy_but_its_ctas_name_different_tiles(twins):
    @cake.kernel(warps=1, cluster=2)
    def kernel(x: In[bf16, 32, 64], *, faulty):
        tile = c.smem(bf16, 16, 64, swizzle=128)
        full = c.mbarrier("cta")
        row = 16 * c.cluster_rank() if faulty else 0
        c.tma_load(tile, x, at=(row, 0), signal=full, multicast="x")  # <- divergence
        full.arrive()
        full.wait()
        c.sync_cluster()

    twins(kernel)


def test_only_one_cta_of_a_cluster_runs_a_shared_copy(twins):
    @cake.kernel(warps=1, cluster=2)
    def kernel(x: In[bf16, 16, 64], *, faulty):
        tile = c.smem(bf16, 16, 64, swizzle=128)
        full = c.mbarrier("cta")
        if not faulty or c.cluster_rank() == 0:
            c.tma_load(tile, x, (0, 0), signal=full, multicast="x")  # <- barrier-overrun
        full.arrive()
        full.wait()
        c.sync_cluster()

    twins(kernel)


def test_each_instance_of_a_role_issues_the_same_copy(twins):
    @cake.kernel
    def kernel(x: Rows, *, faulty):
        row = c.smem(f32, 32)
        full = c.mbarrier("math")
        with c.role("math", warps=1, instances=2) as me:
            if faulty or me.index == 0:
                c.tma_load(row, x, at=(0, 0), signal=full)  # <- shared-race
            full.arrive()
            full.wait()

    twins(kernel)


def test_store_is_issued_by_each_warp_but_waited_for_by_one(twins):
    @cake.kernel(warps=2)
    def kernel(y: Out[f32, 2, 32], *, faulty):
        rows = c.smem(f32, 2, 32)
        rows[c.warp_id(), c.lane_id()] = 1.0
        c.fence_proxy()
        c.sync_warp()
        with c.elect("warp"):
            c.tma_store(y, rows[c.warp_id()], at=(c.warp_id(), 0))  # <- in-flight-at-exit
            c.tma_commit()
        with c.elect("team" if faulty else "warp"):
            c.tma_wait()

    twins(kernel)


def test_each_role_takes_its_own_tickets(twins):
    @cake.kernel(grid=lambda sms: sms)
    def kernel(N: i32, *, faulty):
        N = c.size("N")
        tiles, chosen = c.counter(), c.smem(i32, 2)
        ring = c.pipeline(2, producer="load", consumer="math")
        with c.role("load", warps=1):
            tile = 0
            while tile < N:
                tile = tiles.ticket(N)
                slot = ring.acquire()  # <- deadlock
                with c.elect():
                    chosen[slot] = tile
                slot.commit()
        with c.role("math", warps=1):
            tile = 0
            while tile < N:
                slot = ring.wait()
                tile = tiles.ticket(N) if faulty else chosen[slot]
                slot.release()

    twins(kernel)


def test_product_is_never_waited_for(twins):
    @cake.kernel(warps=4)
    def kernel(x: In[bf16, 64, 64], *, faulty):
        tile = c.smem(bf16, 64, 64, swizzle=128)
        full = c.mbarrier("cta")
        c.tma_load(tile, x, at=(0, 0), signal=full)
        full.arrive()
        full.wait()
        product = c.wgmma(tile, tile)  # <- in-flight-at-exit
        if not faulty:
            product.wait()

    twins(kernel)


@pytest.mark.parametrize("work", ["loop", "branch"])
def test_a_later_trip_reads_the_wrong_stage_only_if_it_has_work(twins, work):
    @cake.kernel()
    def kernel(x: Rows, lengths: In[i32, "N"], y: InOut[f32, 32], *, faulty):
        N = c.size("N", max=2**20)
        c.precondition(lengths, min=0, max=4)
        rows, ring = c.smem(f32, 32, stages=2), c.pipeline(2, producer="load", consumer="sum")
        with c.role("load", warps=1):
            for n in range(0, N, 8):
                slot = ring.acquire()
                rows[slot][c.lane_id()] = x[n, c.lane_id()]
                slot.commit()
        with c.role("sum", warps=1):
            total = 0.0
            for n in range(0, N, 8):
                slot = ring.wait()
                length = c.shuffle(lengths[n], 0)
                row = rows[0] if faulty else rows[slot]
                if work == "loop":
                    for _ in range(length):
                        total += row[c.lane_id()]
                elif length > 0:
                    total += row[c.lane_id()]
                slot.release()  # <- early-release
            y[c.lane_id()] = total

    twins(kernel)
