"""Per-thread code: lanes, tensors, loops and programs."""

import numpy as np
import pytest
from twins import blank, expect_finding, small, verify

import cake
from cake import lang as c
from cake.lang import In, InOut, Out, f32, i32


@cake.kernel(warps=2, grid=1)
def exchange(x: In[f32, 64], y: Out[f32, 64], *, fault=""):
    scratch = c.smem(f32, 64)
    me = c.thread_id()
    scratch[me // 2 if fault == "same_place" else me] = x[me]  # at: same_place other_warp
    scratch[me] = scratch[me] + 1  # at: other_warp
    if fault == "divergent":
        if me % 2 == 0:
            c.sync_warp()  # at: divergent
    elif fault != "no_sync":
        c.sync_warp()
    y[me] = scratch[me ^ (32 if fault == "other_warp" else 1)]  # at: no_sync other_warp


@pytest.mark.parametrize(
    ("fault", "rules"),
    [
        (None, None),
        ("no_sync", "shared-race"),
        ("other_warp", "shared-race"),
        ("same_place", "shared-race"),
        ("divergent", "divergence"),
    ],
)
def test_lanes_are_threads(fault, rules):
    x = small(64, dtype=np.float32)
    verify(exchange, [x, blank(64)], fault, rules, expected=x[np.arange(64) ^ 1] + 1)


@cake.kernel(grid=1)
def hand_over(y: Out[i32, 32], *, fault=""):
    scratch = c.smem(i32, 32)
    ready = c.mbarrier(c.party("give", by="elected"))
    with c.role("give", warps=1):
        scratch[c.lane_id()] = c.lane_id()
        if fault != "no_sync":
            c.sync_warp()
        ready.arrive()
    with c.role("take", warps=1):
        ready.wait()
        y[c.lane_id()] = scratch[c.lane_id()]  # at: no_sync


@pytest.mark.parametrize(("fault", "rules"), [(None, None), ("no_sync", "shared-race")])
def test_an_arrival_speaks_only_for_its_own_lane(fault, rules):
    verify(hand_over, [blank(32, dtype=np.int32)], fault, rules, expected=np.arange(32))


@cake.kernel(grid=1)
def rounds(y: Out[i32, 1], *, fault=""):
    there, back = c.named_barrier("give", "take"), c.named_barrier("give", "take")
    with c.role("give", warps=4):
        for n in range(3):
            there.arrive()  # at: no_answer
            if fault != "no_answer" or n != 1:
                back.meet()
    with c.role("take", warps=4):
        for n in range(3):
            there.meet()
            if fault != "no_answer" or n != 1:
                back.arrive()
        with c.elect():
            y[0] = 1


@pytest.mark.parametrize(("fault", "rules"), [(None, None), ("no_answer", "barrier-overrun")])
def test_rounds_of_a_named_barrier(fault, rules):
    verify(rounds, [blank(1, dtype=np.int32)], fault, rules, expected=[1])


@cake.kernel(warps=1)
def scale(x: In[f32, "N"], y: Out[f32, "N"], *, fault=""):
    N = x.shape[0]
    c.grid(N // 32 if fault == "no_tail" else c.cdiv(N, 32))
    at = (31 if fault == "overlap" else 32) * c.cta_id() + c.lane_id()
    if at < N or fault == "no_mask":
        y[at] = 2 * x[at]  # at: no_mask no_tail overlap


@pytest.mark.parametrize(
    ("fault", "rules"),
    [
        (None, None),
        ("no_mask", "out-of-bounds"),
        ("no_tail", "unwritten-output"),
        ("overlap", "global-race"),
    ],
)
def test_ctas_share_an_output(fault, rules):
    x = small(70, dtype=np.float32)
    verify(scale, [x, blank(70)], fault, rules, shape={"N": 70}, expected=2 * x)


@cake.kernel(warps=1, grid=1)
def collatz(y: Out[i32, 32], *, fault=""):
    n, steps, low, high = c.lane_id() + (0 if fault == "from_zero" else 1), i32(0), i32(0), i32(1)
    while n != 1:  # at: from_zero
        if n % 2 == 0:
            n = n // 2
            steps += 1
        else:
            n = (3 * n + 1) // 2
            steps += 2
            low, high = high, low
        low, high = high, low
    divisor = c.lane_id() + (0 if fault == "by_zero" else 1)
    y[c.lane_id()] = 2 * steps + low + 1000 * (64 // divisor)  # at: by_zero


@pytest.mark.parametrize(
    ("fault", "rules"),
    [(None, None), ("from_zero", "endless-loop"), ("by_zero", "division-by-zero")],
)
def test_lanes_leave_a_loop_one_by_one(fault, rules):
    def steps(n):
        return 0 if n == 1 else 1 + steps(3 * n + 1 if n % 2 else n // 2)

    expected = [2 * steps(n) + steps(n) % 2 + 1000 * (64 // n) for n in range(1, 33)]
    verify(collatz, [blank(32, dtype=np.int32)], fault, rules, expected=expected)


@cake.kernel(warps=2, grid=1)
def poll(y: Out[i32, 1], *, fault=""):
    flag = c.smem(i32, 1)
    with c.elect():
        flag[0] = 0
    c.sync_cta()
    if c.thread_id() == 0:
        while c.atomic_add(flag, 0, at=0) == 0:  # at: never_set
            pass
        y[0] = 1
    if c.thread_id() == 32 and fault != "never_set":
        c.atomic_add(flag, 1, at=0)


def test_a_poll_gives_way_to_its_writer():
    y = blank(1, dtype=np.int32)
    assert (cake.simulate(poll, y).verdict, y[0]) == ("pass", 1)
    expect_finding(cake.simulate(poll, y, fault="never_set"), "endless-loop", "never_set")


def test_the_check_cannot_tell_whether_a_poll_ends():
    assert cake.check(poll).verdict == "undecided"


def test_a_budget_that_runs_out_is_undecided():
    report = cake.simulate(collatz, blank(32, dtype=np.int32), budget=100)
    assert (report.verdict, [f.rule for f in report.findings]) == ("undecided", ["undecided"])


@cake.kernel(warps=1, grid=lambda N: c.cdiv(N, 32))
def add_up(x: In[f32, "N"], total: InOut[f32, 1]):
    at = 32 * c.cta_id() + c.lane_id()
    c.atomic_add(total, c.load(x, at=at, mask=at < x.shape[0]), at=0)  # at: no_fill


@cake.kernel(warps=1, grid=1)
def copy_one(x: In[f32, 1], y: Out[f32, 1]):
    y[0] = x[0]  # at: no_launch


@cake.program
def total_of(x: In[f32, "N"], y: Out[f32, 1], *, fault=""):
    total = c.workspace(f32, 1)
    if not fault:
        c.fill(total, 0)
    if fault != "no_launch":
        add_up(x, total)
    copy_one(total, y)


def test_a_program_carries_its_workspace():
    x = small(70, dtype=np.float32)
    verify(total_of, [x, blank(1)], shape={"N": 70}, expected=[x.sum()])


@pytest.mark.parametrize("fault", ["no_fill", "no_launch"])
def test_a_workspace_starts_unwritten(fault):
    report = cake.simulate(total_of, small(70, dtype=np.float32), blank(1), fault=fault)
    expect_finding(report, "uninitialized-read", fault)


@cake.kernel(warps=1, grid=3)
def drawn(y: Out[i32, "N", 32], *, fault=""):
    rows = c.counter()
    row = rows.ticket(y.shape[0])
    while row < y.shape[0]:
        y[row // 4 * 4 if fault == "shared_row" else row, c.lane_id()] = row  # at: shared_row
        row = rows.ticket(y.shape[0])


def test_each_ticket_is_drawn_once():
    expected = np.arange(7)[:, None].repeat(32, 1)
    verify(drawn, [blank(7, 32, dtype=np.int32)], shape={"N": 7}, expected=expected)
    report = cake.check(drawn, shape={"N": 7}, fault="shared_row")
    expect_finding(report, "global-race", "shared_row")


@cake.kernel(warps=1, grid=1)
def all_lanes(y: Out[i32, 1], *, fault=""):
    total = c.smem(i32, 1)
    total[0] = 5
    value = total[0]
    if fault != "no_sync":
        c.sync_warp()
    total[0] = value + 1  # at: no_sync
    y[0] = total[0]


@pytest.mark.parametrize(("fault", "rules"), [(None, None), ("no_sync", "shared-race")])
def test_lanes_may_write_alike_but_not_update_alike(fault, rules):
    verify(all_lanes, [blank(1, dtype=np.int32)], fault, rules, expected=[6])
