"""What the check use makes of data that it does not have."""

import numpy as np
import pytest
from twins import blank, describe, expect_clean, expect_finding

import cake
from cake import lang as c
from cake.lang import In, InOut, Out, f32, i32


@cake.kernel(grid=1)
def ragged(lengths: In[i32, 3], y: Out[f32, 32], *, fault=""):
    c.precondition(lengths, min=0, max=100)
    rows = c.smem(f32, 32, stages=2)
    pipe = c.pipeline(2, producer="give", consumer="take")
    with c.role("give", warps=1):
        for n in range(3):
            for _ in range(c.cdiv(lengths[n], 16)):
                slot = pipe.acquire()  # at: other_count
                rows[slot, c.lane_id()] = 1.0
                slot.commit()
        pipe.drain()  # at: other_count
    with c.role("take", warps=1):
        total = f32(0)
        for n in range(3):
            for _ in range(0, lengths[n] - (15 if fault == "other_count" else 0), 16):
                slot = pipe.wait()
                total += rows[slot, c.lane_id()]
                slot.release()
        y[c.lane_id()] = total


def test_roles_agree_on_a_count_that_both_load():
    expect_clean(cake.check(ragged))
    expect_finding(cake.check(ragged, fault="other_count"), "deadlock", "other_count")


def test_the_simulator_tests_preconditions():
    report = cake.simulate(ragged, np.array([1, 101, 3], np.int32), blank(32))
    assert [f.rule for f in report.findings] == ["broken-assumption"]
    assert "`lengths`[1]" in report.findings[0].message


@cake.kernel(warps=2, grid=1)
def converged(x: In[f32, 64], y: InOut[f32, 64], *, fault=""):
    scratch = c.smem(f32, 2)
    mine = x[c.thread_id()]
    if fault == "per_lane":
        largest = mine
    elif fault == "per_warp":
        largest = c.warp_reduce(c.maximum, mine)
    else:
        largest = c.team_reduce(c.maximum, mine, scratch)
    if largest > 1:  # at: per_lane
        c.sync_cta()  # at: per_warp
        y[c.thread_id()] = mine / largest


def test_a_reduction_makes_a_condition_uniform():
    expect_clean(cake.check(converged))
    expect_finding(cake.check(converged, fault="per_lane"), "divergence", "per_lane")
    expect_finding(cake.check(converged, fault="per_warp"), "deadlock|divergence", "per_warp")


@cake.kernel(warps=1, grid=1)
def both_arms(x: In[f32, 32], y: Out[f32, 32], *, fault=""):
    scratch = c.smem(f32, 32)
    me = c.lane_id()
    value = x[me]
    if value > 0:
        value = value * 2
    elif fault == "poison":
        value = scratch[me]
    elif fault == "bounds":
        value = x[me + 1]  # at: bounds
    while value > 100:  # at: poison stuck
        if fault != "stuck":
            value = value / 2
        y[me] = value
    y[me] = value


def test_a_data_branch_runs_both_arms():
    expect_clean(cake.check(both_arms))
    expect_finding(cake.check(both_arms, fault="poison"), "uninitialized-read", "poison")
    expect_finding(cake.check(both_arms, fault="bounds"), "out-of-bounds", "bounds")
    expect_finding(cake.check(both_arms, fault="stuck"), "endless-loop", "stuck")


@cake.kernel(warps=1, grid=1)
def histogram(x: In[f32, 32], y: InOut[i32, 16], *, bound="mask"):
    bucket = x[c.lane_id()].to(i32)
    if bound == "mask":
        c.atomic_add(y, 1, at=bucket & 15)
    elif bound == "branch":
        if bucket >= 0 and bucket < 16:
            c.atomic_add(y, 1, at=bucket)
    elif bound == "assume":
        c.assume(bucket >= 0 and bucket < 16, "the data lies from 0 to 16")
        c.atomic_add(y, 1, at=bucket)
    else:
        c.atomic_add(y, 1, at=bucket)


@pytest.mark.parametrize("bound", ["mask", "branch", "assume"])
def test_a_range_proves_an_index(bound):
    expect_clean(cake.check(histogram, bound=bound))


def test_an_unbounded_index_is_no_pass():
    report = cake.check(histogram, bound="none")
    assert report.verdict != "pass", describe(report)


@cake.kernel(warps=1, grid=2)
def scatter(index: In[i32, 64], y: InOut[i32, 64], *, fault=""):
    c.precondition(index, min=0, max=64 if fault == "too_far" else 63, distinct=fault != "repeats")
    at = 32 * c.cta_id() + c.lane_id()
    y[index[at]] = at  # at: too_far repeats


def test_preconditions_decide_a_scatter():
    expect_clean(cake.check(scatter))
    expect_finding(cake.check(scatter, fault="repeats"), "global-race", "repeats")
    expect_finding(cake.check(scatter, fault="too_far"), "out-of-bounds", "too_far")


@cake.kernel(warps=1, grid=1)
def positive_part(x: In[f32, 32], index: In[i32, 32], y: Out[f32, 32], *, fault=""):
    c.precondition(index, min=0, max=31)
    me = c.lane_id()
    value = x[index[me]]
    if fault != "short" or me < 31:
        if value > 0:
            y[me] = value  # at: one_arm short
        elif fault != "one_arm":
            y[me] = 0.0


@pytest.mark.parametrize("fault", ["one_arm", "short"])
def test_gaps_show_beside_unknown_data(fault):
    expect_clean(cake.check(positive_part))
    expect_finding(cake.check(positive_part, fault=fault), "unwritten-output", fault)


@cake.kernel(grid=1)
def count_from_a_float(x: In[f32, 1], y: InOut[f32, 1]):
    turn = c.named_barrier("left", "right")
    with c.role("left", warps=1):
        for _ in range(c.cdiv(c.minimum(x[0].to(i32), 5), 2)):
            turn.meet()
    with c.role("right", warps=1):
        for _ in range(0, c.minimum(x[0].to(i32), 5), 2):
            turn.meet()


def test_roles_agree_on_a_count_that_they_derive_differently():
    expect_clean(cake.check(count_from_a_float))


@cake.kernel(warps=1, grid=1)
def search(table: In[f32, 64], x: In[f32, 32], y: Out[f32, 32]):
    low = i32(0)
    for step in c.unroll(6):
        middle = low + (32 >> step)
        low = c.where(table[middle] < x[c.lane_id()], middle, low)
    y[c.lane_id()] = table[low]


def test_ranges_follow_a_search_of_fixed_steps():
    expect_clean(cake.check(search))


@cake.kernel(warps=1, grid=1)
def insert(x: In[f32, 32], y: Out[f32, 32]):
    best, me = c.smem(f32, 4, 32), c.lane_id()
    for row in c.unroll(4):
        best[row, me] = 0.0
    row = i32(3)
    while row > 0 and x[me] > best[row - 1, me]:
        best[row, me] = best[row - 1, me]
        row -= 1
    best[row, me] = x[me]
    y[me] = best[0, me]


def test_a_store_to_an_unknown_place_is_undecided_once():
    report = cake.check(insert)
    assert (report.verdict, [f.resource for f in report.findings]) == ("undecided", ["best"])


@cake.kernel(warps=1, grid=1)
def walks_a_vote(x: In[f32, 32], y: Out[f32, 32], *, fault=""):
    mine, total = x[c.lane_id()], f32(0)
    lanes = c.ballot(mine > 0.0)
    if fault == "own_lane":
        lanes &= 1 << c.lane_id()
    while lanes != 0:  # at: own_lane
        total += c.shuffle(mine, c.trailing_zeros(lanes))
        lanes &= lanes - 1
    y[c.lane_id()] = total


def test_shuffles_in_a_loop_on_data_need_only_that_the_lanes_agree():
    report = cake.check(walks_a_vote)
    expect_clean(report)
    assert "sampled-data" not in [a["name"] for a in report.coverage["assumptions"]]
    expect_finding(cake.check(walks_a_vote, fault="own_lane"), "divergence", "own_lane")
