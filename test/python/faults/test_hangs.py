"""Schedules that can wait for ever, or lose count of a barrier's phases."""

import re

import numpy as np
import pytest

import cake
from cake import lang as c
from cake.lang import In, InOut, Out, bf16, f32, i32

Rows = In[f32, "N", 32]


def produce(ring, tiles, x, count):
    for n in range(count):
        slot = ring.acquire()
        c.tma_load(tiles[slot], x, at=(n, 0), signal=slot)
        slot.commit()


def derived(kernel, **parameters):
    return cake.emit(kernel, "derived", **parameters)


@pytest.mark.parametrize("rows", [8, 16])
def test_announced_bytes_cannot_differ_from_the_box(passes, rows):
    @cake.kernel(warps=1)
    def kernel(x: In[f32, 8, 32]):
        tile = c.smem(f32, rows, 32)
        full = c.mbarrier("cta")
        c.tma_load(tile, x, at=(0, 0), signal=full)
        full.arrive()
        full.wait()

    # Rows beyond the tensor count too.
    assert re.findall(r"mbarrier_expect \S+ bytes (\d+)", derived(kernel)) == [str(rows * 128)]
    passes(kernel)


def test_role_arrives_twice_on_a_named_barrier_after_an_empty_tile(twins):
    @cake.kernel
    def kernel(lengths: In[i32, "N"], *, faulty):
        both = c.named_barrier("first", "second")
        with c.role("first", warps=4):
            for n in range(lengths.shape[0]):
                if faulty and lengths[n] == 0:
                    both.arrive()  # <- barrier-overrun
                else:
                    both.meet()
        with c.role("second", warps=4):
            for _ in range(lengths.shape[0]):
                both.meet()

    twins(kernel)


def test_named_barriers_run_out_with_the_compilers_own(twins):
    @cake.kernel
    def kernel(*, faulty):
        c.named_barrier("math", count=14 if faulty else 13)
        with c.role("math", warps=4, instances=2):  # <- too-many-barriers
            c.sync_team()

    twins(kernel)


def test_register_budgets_exceed_the_launch(twins):
    @cake.kernel
    def kernel(*, faulty):
        budget = 240 if faulty else 160
        with c.role("load", warps=4, registers=24):
            pass
        with c.role("math", warps=4, instances=3, registers=budget):  # <- register-budget
            pass

    twins(kernel)


def test_one_role_grows_and_none_shrinks(twins):
    @cake.kernel
    def kernel(*, faulty):
        with c.role("load", warps=4, registers=None if faulty else 40):
            pass
        with c.role("math", warps=4, instances=2, registers=232):  # <- register-budget
            pass

    twins(kernel)


def test_one_warp_releases_for_siblings_that_may_not_have_waited(twins):
    @cake.kernel
    def kernel(x: Rows, *, faulty):
        tiles = c.smem(f32, 32, stages=2)
        ring = c.pipeline(2, producer="load", consumer=c.party("math", by="elected"))
        with c.role("load", warps=1):
            produce(ring, tiles, x, x.shape[0])
        with c.role("math", warps=4):
            for _ in range(x.shape[0]):
                slot = ring.wait()  # <- barrier-overrun
                if not faulty:
                    c.sync_team()
                slot.release()

    twins(kernel)


def test_cta_exits_before_its_peer_has_released(twins):
    @cake.kernel(cluster=2)
    def kernel(x: In[f32, "N", 32], *, faulty):
        c.size("N", max=4096)
        tiles = c.smem(f32, 2, 32, stages=2)
        ring = c.pipeline(2, producer="load", consumer=c.party("math", source="cluster"))
        with c.role("load", warps=1):
            for n in range(0, x.shape[0], 2):
                slot = ring.acquire()
                c.tma_load(tiles[slot], x, at=(n, 0), signal=slot, multicast="x")
                slot.commit()
            if not faulty:
                ring.drain()
        with c.role("math", warps=1):
            for _ in range(0, x.shape[0], 2):
                ring.wait().release()  # <- in-flight-at-exit

    twins(kernel)


def test_remote_arrival_cannot_precede_the_initialisation(passes):
    @cake.kernel(warps=1, cluster=2)
    def kernel():
        ready = c.mbarrier(c.party("cta", source="peer"))
        ready.arrive(to=1 - c.cluster_rank())
        ready.wait()

    steps = re.findall(r"cake_hw\.(mbarrier_init|cluster_wait|mbarrier_arrive)", derived(kernel))
    assert steps == ["mbarrier_init", "cluster_wait", "mbarrier_arrive"]
    passes(kernel)


def test_cta_barrier_inside_a_role(twins):
    @cake.kernel
    def kernel(*, faulty):
        with c.role("load", warps=1):
            pass
        with c.role("math", warps=4):
            (c.sync_cta if faulty else c.sync_team)()  # <- misplaced

    twins(kernel)


def test_empty_tile_advances_the_phase_without_a_wait(twins):
    @cake.kernel
    def kernel(lengths: In[i32, "N"], *, faulty):
        ready, done = c.mbarrier("load"), c.mbarrier("math")
        with c.role("load", warps=1):
            for n in range(lengths.shape[0]):
                if lengths[n] > 0:
                    ready.arrive()
                    done.wait()
        with c.role("math", warps=1):
            use = 0
            for n in range(lengths.shape[0]):
                if lengths[n] > 0:
                    ready.wait(use=use)  # <- early-wait
                    done.arrive()
                if faulty or lengths[n] > 0:
                    use += 1

    twins(kernel)


def test_role_drains_a_pipeline_that_it_does_not_fill(twins):
    @cake.kernel
    def kernel(x: Rows, *, faulty):
        tiles = c.smem(f32, 32, stages=2)
        ring = c.pipeline(2, producer="load", consumer="math")
        with c.role("load", warps=1):
            produce(ring, tiles, x, x.shape[0])
            ring.drain()
        with c.role("math", warps=1):
            for _ in range(x.shape[0]):
                ring.wait().release()
            if faulty:
                ring.drain()  # <- not-a-party

    twins(kernel)


def test_roles_cannot_meet_on_an_aligned_instruction(passes):
    @cake.kernel
    def kernel():
        both = c.named_barrier("first", "second")
        with c.role("first", warps=4):
            both.meet()
        with c.role("second", warps=4):
            both.meet()

    barriers = re.findall(r"\bbar(?:rier)?\.[\w.]+", cake.emit(kernel, "ptx"))
    assert barriers and set(barriers) == {"barrier.sync"}
    passes(kernel)


def test_consumers_in_turn_pass_a_wait_one_lap_early(twins):
    @cake.kernel
    def kernel(x: Rows, *, faulty):
        # With an even number of stages, each stage belongs to one consumer.
        stages = 3 if faulty else 4
        tiles = c.smem(f32, 32, stages=stages)
        ring = c.pipeline(stages, producer="load", consumer=c.party("math", instances=1))
        with c.role("load", warps=1):
            produce(ring, tiles, x, x.shape[0])
        with c.role("math", warps=1, instances=2) as me:
            ring.skip(me.index)
            for _ in range(me.index, x.shape[0], 2):
                ring.wait().release()  # <- early-wait
                ring.skip(1)

    twins(kernel)


@pytest.mark.parametrize(
    "skips", [lambda k: k == 37, lambda k: k % 16 == 15], ids=["once", "periodically"]
)
def test_release_is_skipped_in_a_late_iteration(twins, skips):
    @cake.kernel
    def kernel(x: Rows, *, faulty):
        tiles = c.smem(f32, 32, stages=2)
        ring = c.pipeline(2, producer="load", consumer="math")
        with c.role("load", warps=1):
            for k in range(x.shape[0]):
                slot = ring.acquire()  # <- deadlock
                c.tma_load(tiles[slot], x, at=(k, 0), signal=slot)
                slot.commit()
        with c.role("math", warps=1):
            for k in range(x.shape[0]):
                slot = ring.wait()
                if not (faulty and skips(k)):
                    slot.release()

    twins(kernel)


def test_cta_spins_on_a_flag_that_a_later_cta_sets(reports):
    @cake.kernel(warps=1, grid=lambda N: N)
    def kernel(flags: InOut[i32, "N"]):
        c.size("N", max=100_000)
        with c.elect():
            c.atomic_add(flags, 1, at=c.cta_id())
            if c.cta_id() + 1 < c.grid_size():
                while c.atomic_add(flags, 0, at=c.cta_id() + 1) == 0:  # <- endless-loop
                    pass

    # Unlike a wait on a counter, a spin of one's own never passes.
    assert cake.check(kernel).verdict != "pass"
    reports(cake.simulate(kernel, np.zeros(8, np.int32), resident_clusters=1))


def test_consumer_rounds_its_trip_count_up_and_the_producer_down(twins):
    @cake.kernel
    def kernel(x: Rows, *, faulty):
        tiles = c.smem(f32, 32, stages=2)
        ring = c.pipeline(2, producer="load", consumer="math")
        N = x.shape[0]
        with c.role("load", warps=1):
            produce(ring, tiles, x, N // 64 if faulty else c.cdiv(N, 64))
        with c.role("math", warps=1):
            for _ in range(0, N, 64):
                ring.wait().release()  # <- deadlock

    twins(kernel)


def test_consumer_holds_more_slots_than_there_are_stages(twins):
    @cake.kernel
    def kernel(x: Rows, *, faulty):
        stages = 1 if faulty else 2
        tiles = c.smem(f32, 32, stages=stages)
        ring = c.pipeline(stages, producer="load", consumer="math")
        with c.role("load", warps=1):
            produce(ring, tiles, x, x.shape[0])
        with c.role("math", warps=1):
            held = ring.wait()
            for _ in range(1, x.shape[0]):
                slot = ring.wait()  # <- party to deadlock
                held.release()
                held = slot

    twins(kernel)


def test_pipelines_are_filled_and_emptied_in_opposite_orders(twins):
    @cake.kernel
    def kernel(x: Rows, *, faulty):
        tiles, others = c.smem(f32, 32, stages=2), c.smem(f32, 32, stages=2)
        keys = c.pipeline(2, producer="load", consumer="math")
        query = c.pipeline(2, producer="load", consumer="math")
        with c.role("load", warps=1):
            if not faulty:
                produce(query, others, x, 1)
            produce(keys, tiles, x, x.shape[0])
            if faulty:
                produce(query, others, x, 1)
        with c.role("math", warps=1):
            query.wait()  # <- party to deadlock
            for _ in range(x.shape[0]):
                keys.wait().release()

    twins(kernel)


def test_second_part_of_a_slot_is_never_committed(twins):
    @cake.kernel
    def kernel(x: Rows, *, faulty):
        tiles = c.smem(f32, 32, stages=2)
        ring = c.pipeline(2, producer="load", consumer="math", parts=2)
        with c.role("load", warps=1):
            slot = ring.acquire()
            slot.commit()
            c.tma_load(tiles[slot], x, at=(0, 0), signal=slot.part(1))
            if not faulty:
                slot.commit(part=1)
        with c.role("math", warps=1):
            ring.wait().wait(part=1)  # <- deadlock

    twins(kernel)


def test_slot_is_released_twice(twins):
    @cake.kernel
    def kernel(x: Rows, *, faulty):
        tiles = c.smem(f32, 32, stages=2)
        ring = c.pipeline(2, producer="load", consumer="math")
        with c.role("load", warps=1):
            produce(ring, tiles, x, x.shape[0])
        with c.role("math", warps=1):
            for _ in range(x.shape[0]):
                slot = ring.wait()
                slot.release()
                if faulty:
                    slot.release()  # <- party to barrier-overrun

    twins(kernel)


def test_cluster_peers_run_unequal_numbers_of_tiles(twins):
    @cake.kernel(warps=1, cluster=2, grid=4)
    def kernel(x: Rows, *, faulty):
        ready = c.mbarrier(c.party("cta", source="cluster"), count=2)
        first = c.cta_id() if faulty else c.cta_id() // 2 * 2
        for step, _ in enumerate(range(first, x.shape[0], 4)):
            ready[step % 2].arrive()
            ready[step % 2].wait()  # <- deadlock
        c.sync_cluster()

    twins(kernel)


def test_barrier_inside_a_loop_that_threads_leave_at_different_times(twins):
    @cake.kernel(warps=4)
    def kernel(x: In[f32, "N"], *, faulty):
        for _ in range(c.thread_id() if faulty else 0, x.shape[0], 128):
            c.sync_cta()  # <- divergence

    twins(kernel)


def test_shuffle_after_the_tail_lanes_have_returned(twins):
    @cake.kernel(warps=1, grid=lambda N: c.cdiv(N, 32))
    def kernel(x: In[f32, "N"], y: Out[f32, "N"], *, faulty):
        i = 32 * c.cta_id() + c.lane_id()
        if faulty and i >= x.shape[0]:
            return
        value = c.shuffle_xor(c.load(x, at=i, mask=i < x.shape[0]), 1)  # <- divergence
        c.store(y, value, at=i, mask=i < x.shape[0])

    twins(kernel)


def test_barrier_under_a_condition_on_each_threads_data(twins):
    @cake.kernel(warps=2)
    def kernel(x: In[f32, 64], *, faulty):
        if x[c.thread_id() if faulty else 0] > 0:  # <- divergence
            c.sync_cta()

    twins(kernel)


def test_product_in_only_some_warps_of_a_warpgroup(twins):
    @cake.kernel(warps=8)
    def kernel(x: In[bf16, 64, 64], *, faulty):
        tile = c.smem(bf16, 64, 64, swizzle=128)
        full = c.mbarrier("cta")
        c.tma_load(tile, x, at=(0, 0), signal=full)
        full.arrive()
        full.wait()
        if c.warp_id() < (6 if faulty else 4):
            c.wgmma(tile, tile).wait()  # <- divergence

    twins(kernel)


def test_loop_never_advances(twins):
    @cake.kernel(warps=1)
    def kernel(x: In[f32, "N"], y: Out[i32, 32], *, faulty):
        low, high = 0, x.shape[0]
        while low < high:  # <- endless-loop
            middle = low + (high - low) // 2
            low = middle if faulty else middle + 1
        y[c.lane_id()] = low

    twins(kernel)
