"""Hand-offs through global counters."""

import numpy as np
import pytest

import cake
import cake.lang as c
from cake.lang import In, InOut, Out, f32, i32

SLOTS = 1024


def test_signal_follows_a_wait_for_only_the_read_of_a_bulk_store(twins):
    @cake.kernel(warps=1, grid=2, cooperative=True)
    def kernel(scratch: InOut[f32, 32], y: Out[f32, 32], *, faulty):
        row, stored = c.smem(f32, 32), c.counter()
        if c.cta_id() == 0:
            row[c.lane_id()] = 1.0
            c.fence_proxy()
            c.sync_warp()
            with c.elect():
                c.tma_store(scratch, row, at=0)
                c.tma_commit()
                c.tma_wait(read=faulty)
                stored.signal()
        else:
            stored.wait_until(1)
            y[c.lane_id()] = scratch[c.lane_id()]  # <- global-race

    assert "not only for its read" in twins(kernel).help


@pytest.mark.parametrize("step", [1, -1])
def test_cta_waits_for_a_neighbour_that_need_not_be_resident(twins, step):
    """Even an earlier one: nothing promises the order in which CTAs start."""

    @cake.kernel(warps=1, grid=lambda N: N, cooperative=lambda faulty: not faulty)
    def kernel(N: i32, *, faulty):
        N, started = c.size("N", max=SLOTS), c.counter(SLOTS)
        with c.elect():
            started[c.cta_id()].signal()
            if 0 <= c.cta_id() + step < N:
                started[c.cta_id() + step].wait_until(1)  # <- deadlock

    assert "cooperative" in twins(kernel).help


def test_cooperative_grid_that_does_not_fit_is_refused_at_the_launch():
    @cake.kernel(warps=32, grid=lambda N: N, cooperative=True)
    def kernel(N: i32):
        N, arrived = c.size("N"), c.counter()
        with c.elect():
            arrived.signal()
            arrived.wait_until(N)

    assert cake.simulate(kernel, 2, multiprocessors=2).verdict == "pass"
    with pytest.raises(cake.UsageError, match=r"cooperative grid needs at most .* but got 9"):
        cake.simulate(kernel, 9, multiprocessors=2)


@pytest.mark.parametrize("fault", ["no tickets", "later ticket"])
def test_scan_looks_back_without_the_order_of_tickets(twins, fault):
    @cake.kernel(warps=1, grid=lambda N: N)
    def kernel(y: InOut[f32, "N", 32], *, faulty):
        N = c.size("N", max=SLOTS)
        order, done = c.counter(), c.counter()
        by_id = faulty and fault == "no tickets"
        turn = c.cta_id() if by_id else c.minimum(order.ticket(N), N - 1)
        if faulty and fault == "later ticket":
            turn = N - 1 - turn
        done.wait_until(turn)  # <- deadlock
        if turn > 0:
            y[turn, c.lane_id()] += y[turn - 1, c.lane_id()]
        c.sync_warp()
        with c.elect():
            done.signal()

    twins(kernel)


@pytest.mark.parametrize("missing", ["before the signal", "after the wait", "third signal"])
def test_grid_barrier_leaves_some_threads_out(twins, missing):
    @cake.kernel(warps=2, grid=lambda sms: sms, cooperative=True)
    def kernel(scratch: InOut[f32, SLOTS, 64], y: InOut[f32, SLOTS, 64], *, faulty):
        arrived, me, thread = c.counter(), c.cta_id(), c.thread_id()
        scratch[me, thread] = 1.0  # <- party to global-race
        if not (faulty and missing == "before the signal"):
            c.sync_cta()
        with c.elect():
            arrived.signal()
            few = faulty and missing == "third signal"
            arrived.wait_until(c.minimum(2, c.grid_size()) if few else c.grid_size())
        if not (faulty and missing == "after the wait"):
            c.sync_cta()
        y[me, thread] = scratch[(me + 1) % c.grid_size(), thread]

    twins(kernel)


def test_every_thread_signals_where_one_should(twins):
    @cake.kernel(warps=1, grid=2, cooperative=True)
    def kernel(*, faulty):
        arrived = c.counter()
        if faulty or c.lane_id() == 0:
            arrived.signal()
        arrived.wait_until(2)  # <- early-wait

    twins(kernel)


def test_second_round_of_a_barrier_waits_for_the_count_of_the_first(twins):
    @cake.kernel(warps=1, grid=lambda sms: sms, cooperative=True)
    def kernel(x: InOut[f32, SLOTS, 32], N: i32, *, faulty):
        arrived, me, ctas = c.counter(), c.cta_id(), c.grid_size()

        def meet(number):
            c.sync_warp()
            with c.elect():
                arrived.signal()
            arrived.wait_until(ctas if faulty else number * ctas)

        for step in range(c.size("N", max=1000)):
            value = x[(me + 1) % ctas, c.lane_id()]  # <- party to global-race
            meet(2 * step + 1)
            x[me, c.lane_id()] = value
            meet(2 * step + 2)

    twins(kernel)


def test_cta_leaves_without_its_signal(twins):
    @cake.kernel(warps=1, grid=lambda sms: sms, cooperative=True)
    def kernel(N: i32, *, faulty):
        arrived = c.counter()
        if faulty and c.cta_id() >= c.size("N"):
            return
        with c.elect():
            arrived.signal()
            arrived.wait_until(c.grid_size())  # <- deadlock

    twins(kernel)


@pytest.mark.parametrize("fencer", ["writer", "reader"])
def test_bulk_load_of_another_ctas_stores_lacks_a_proxy_fence(twins, fencer):
    @cake.kernel(warps=1, grid=2, cooperative=True)
    def kernel(scratch: InOut[f32, 32], y: Out[f32, 32], *, faulty):
        row, landed, stored = c.smem(f32, 32), c.mbarrier("cta"), c.counter()
        if c.cta_id() == 1:
            scratch[c.lane_id()] = 1.0
            if fencer == "writer" and not faulty:
                c.fence_proxy("global")
            c.sync_warp()
            with c.elect():
                stored.signal()
        else:
            stored.wait_until(1)
            if fencer == "reader" and not faulty:
                c.fence_proxy("global")
            c.tma_load(row, scratch, at=0, signal=landed)  # <- missing-proxy-fence
            landed.arrive()
            landed.wait()
            y[c.lane_id()] = row[c.lane_id()]

    twins(kernel)


def test_order_passes_through_a_third_cta_only_if_it_waits_first(twins):
    @cake.kernel(warps=1, grid=3, cooperative=True)
    def kernel(scratch: InOut[f32, 1], y: Out[f32, 1], *, faulty):
        hop = c.counter(2)
        with c.elect():
            if c.cta_id() == 0:
                scratch[0] = 1.0
                hop[0].signal()
            elif c.cta_id() == 1:
                hop[0].wait_until(0 if faulty else 1)
                hop[1].signal()
            else:
                hop[1].wait_until(1)
                y[0] = scratch[0]  # <- global-race

    twins(kernel)


def test_there_are_fewer_counters_than_tiles(twins):
    @cake.kernel(warps=1, grid=lambda N: N)
    def kernel(N: i32, *, faulty):
        c.size("N", max=17 if faulty else 16)
        done = c.counter(16)
        done[c.cta_id()].signal()  # <- out-of-bounds

    twins(kernel)


def test_counter_serves_tickets_and_signals(twins):
    @cake.kernel(warps=1)
    def kernel(y: Out[i32, 32], *, faulty):
        work, done = c.counter(), c.counter()
        y[c.lane_id()] = work.ticket(4)
        (work if faulty else done).signal()  # <- type-mismatch

    twins(kernel)


def test_splits_add_to_a_tile_in_turn(passes):
    """Persistent CTAs, tickets, and a counter for each tile."""

    @cake.kernel(warps=1, grid=lambda sms: sms)
    def kernel(x: In[f32, "T", 3, 32], y: Out[f32, "T", 32]):
        T, lane = c.size("T", max=SLOTS), c.lane_id()
        work, added = c.counter(), c.counter(SLOTS)
        item = work.ticket(3 * T)
        while item < 3 * T:
            tile, split = divmod(item, 3)
            added[tile].wait_until(split)
            y[tile, lane] = x[tile, split, lane] + c.load(y, at=(tile, lane), mask=split > 0)
            c.sync_warp()
            with c.elect():
                added[tile].signal()
            item = work.ticket(3 * T)

    passes(kernel)
    x, y = np.arange(5 * 96, dtype=np.float32).reshape(5, 3, 32), np.empty((5, 32), np.float32)
    assert cake.simulate(kernel, x, y, resident_clusters=3, warps="random").verdict == "pass"
    assert (y == x.sum(1)).all()


def test_one_sender_may_run_ahead_of_the_waits(passes):
    @cake.kernel(warps=1, grid=2, cooperative=True)
    def kernel(rows: InOut[f32, "N", 32], y: Out[f32, "N", 32]):
        made = c.counter()
        for n in range(y.shape[0]):
            if c.cta_id() == 0:
                rows[n, c.lane_id()] = 1.0
                c.sync_warp()
                with c.elect():
                    made.signal()
            else:
                made.wait_until(n + 1)
                y[n, c.lane_id()] = rows[n, c.lane_id()]

    passes(kernel)


def test_leader_signals_for_a_peer_that_it_has_not_met(twins):
    @cake.kernel(warps=1, grid=4, cluster=2, cooperative=True)
    def kernel(scratch: InOut[f32, 4, 32], y: Out[f32, 4, 32], *, faulty):
        arrived, me = c.counter(), c.cta_id()
        scratch[me, c.lane_id()] = 1.0  # <- party to global-race
        c.sync_warp() if faulty else c.sync_cluster()
        if c.cluster_rank() == 0:
            with c.elect():
                arrived.signal()
        arrived.wait_until(2)
        y[me, c.lane_id()] = scratch[(me + 2) % 4, c.lane_id()]

    twins(kernel)


def test_loader_signals_before_its_copy_has_read_the_tensor(twins):
    @cake.kernel(warps=1, grid=2, cooperative=True)
    def kernel(x: InOut[f32, 32], y: Out[f32, 32], *, faulty):
        row, landed, taken = c.smem(f32, 32), c.mbarrier("cta"), c.counter()
        if c.cta_id() == 0:
            c.tma_load(row, x, at=0, signal=landed)
            landed.arrive()
            if not faulty:
                landed.wait()
            with c.elect():
                taken.signal()
            landed.wait(0)
            y[c.lane_id()] = row[c.lane_id()]
        else:
            taken.wait_until(1)
            x[c.lane_id()] = 0.0  # <- global-race

    twins(kernel)


def test_role_signals_when_only_one_of_two_teams_has_stored(twins):
    @cake.kernel(grid=2, cooperative=True)
    def kernel(scratch: InOut[f32, 2, 2, 32], y: Out[f32, 2, 32], *, faulty):
        arrived, me = c.counter(), c.cta_id()
        stored = c.mbarrier(c.party("math", instances=1 if faulty else 2))
        with c.role("math", warps=1, instances=2) as team:
            scratch[me, team.index, c.lane_id()] = 1.0  # <- party to global-race
            if not faulty or team.index == 0:
                stored.arrive()
        with c.role("sum", warps=1):
            stored.wait()
            with c.elect():
                arrived.signal()
            arrived.wait_until(2)
            y[me, c.lane_id()] = scratch[1 - me, 0, c.lane_id()] + scratch[1 - me, 1, c.lane_id()]

    twins(kernel)


def test_empty_split_does_not_signal(twins):
    @cake.kernel(warps=1, grid=4, cooperative=True)
    def kernel(lengths: In[i32, 4], *, faulty):
        c.precondition(lengths, min=0, max=100)
        done = c.counter()
        with c.elect():
            if not faulty or lengths[c.cta_id()] > 0:
                done.signal()
            done.wait_until(4)  # <- deadlock

    twins(kernel)


def test_two_ctas_each_wait_before_they_signal(twins):
    @cake.kernel(warps=1, grid=2, cooperative=True)
    def kernel(*, faulty):
        ready, me = c.counter(2), c.cta_id()
        with c.elect():
            if not faulty:
                ready[me].signal()
            ready[1 - me].wait_until(1)  # <- deadlock
            if faulty:
                ready[me].signal()

    twins(kernel)


def test_partial_sums_are_overwritten_while_the_owner_reads_them(twins):
    @cake.kernel(warps=1, grid=2, cooperative=True)
    def kernel(partial: InOut[f32, 32], y: Out[f32, "N", 32], *, faulty):
        full, empty = c.counter(), c.counter()
        for n in range(y.shape[0]):
            if c.cta_id() == 0:
                empty.wait_until(n - 1 if faulty else n)
                partial[c.lane_id()] = 1.0  # <- party to global-race
            else:
                full.wait_until(n + 1)
                y[n, c.lane_id()] = partial[c.lane_id()]
            c.sync_warp()
            with c.elect():
                if c.cta_id() == 0:
                    full.signal()
                else:
                    empty.signal()

    twins(kernel)
