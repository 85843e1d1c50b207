"""Atomics on shared memory, which order nothing and guard only each other."""

import numpy as np
import pytest

import cake
import cake.lang as c
from cake.lang import In, Out, f32, i32


def bin_of(x):
    return x[c.thread_id()].bitcast(i32) >> 23 & 63


@pytest.mark.parametrize("missing", ["after clearing", "before reading"])
def test_histogram_lacks_a_barrier(twins, missing):
    @cake.kernel(warps=2)
    def kernel(keys: In[i32, 64], y: Out[i32, 64], *, faulty):
        c.precondition(keys, min=0, max=63)
        counts = c.smem(i32, 64)
        counts[c.thread_id()] = 0
        if not (faulty and missing == "after clearing"):
            c.sync_cta()
        c.atomic_add(counts, 1, at=keys[c.thread_id()])  # <- party to shared-race
        if not (faulty and missing == "before reading"):
            c.sync_cta()
        y[c.thread_id()] = counts[c.thread_id()]

    twins(kernel)


@pytest.mark.parametrize("faulty", [False, True])
def test_unordered_histogram_of_floats_never_passes(faulty):
    @cake.kernel(warps=2)
    def kernel(x: In[f32, 64], y: Out[i32, 64]):
        counts = c.smem(i32, 64)
        counts[c.thread_id()] = 0
        c.sync_cta()
        c.atomic_add(counts, 1, at=bin_of(x))
        if not faulty:
            c.sync_cta()
        y[c.thread_id()] = counts[c.thread_id()]

    assert (cake.check(kernel).verdict != "pass") == faulty
    report = cake.simulate(kernel, np.ones(64, np.float32), np.empty(64, np.int32))
    assert [finding.rule for finding in report.findings] == ["shared-race"] * faulty


def test_counts_are_never_cleared(twins):
    @cake.kernel(warps=1)
    def kernel(x: In[i32, 32], y: Out[i32, 32], *, faulty):
        total = c.smem(i32, 1)
        if not faulty:
            total[0] = 0
        c.sync_warp()
        c.atomic_max(total, x[c.lane_id()], at=0)
        c.sync_warp()
        y[c.lane_id()] = total[0]  # <- uninitialized-read

    twins(kernel)


def test_last_warp_to_count_itself_reads_what_the_others_stored(twins):
    @cake.kernel(warps=2)
    def kernel(x: In[f32, 2], y: Out[f32, 1], *, faulty):
        parts, done = c.smem(f32, 2), c.smem(i32, 1)
        c.store(done, 0, at=0, mask=c.thread_id() == 0)
        c.sync_cta()
        c.store(parts, x[c.warp_id()], at=c.warp_id(), mask=c.lane_id() == 0)
        if not faulty:
            c.sync_cta()
        if c.lane_id() == 0:
            c.atomic_add(done, 1, at=0)
        if c.thread_id() == 0:
            y[0] = parts[0] + parts[1]  # <- party to shared-race

    twins(kernel)


def test_list_of_survivors_overflows():
    @cake.kernel(warps=2)
    def kernel(x: In[f32, 64], *, faulty):
        kept, count = c.smem(i32, 32), c.smem(i32, 1)
        if c.warp_id() == 0:
            kept[c.lane_id()], count[0] = 0, 0
        c.sync_cta()
        if x[c.thread_id()] > 0:
            place = c.atomic_add(count, 1, at=0)
            c.atomic_exchange(kept, c.thread_id(), at=place if faulty else place % 32)

    assert [cake.check(kernel, faulty=f).verdict for f in (False, True)] == ["pass", "undecided"]
    report = cake.simulate(kernel, np.ones(64, np.float32), faulty=True)
    assert [finding.rule for finding in report.findings] == ["out-of-bounds"]


@pytest.mark.parametrize(("cleared", "verdict"), [(True, "pass"), (False, "undecided")])
def test_data_may_leave_places_of_a_list_unwritten(cleared, verdict):
    @cake.kernel(warps=1)
    def kernel(x: In[f32, 32], y: Out[i32, 32]):
        cells = c.smem(i32, 64)
        c.store(cells, c.vector([i32(0)] * 2), at=2 * c.lane_id(), mask=cleared)
        c.sync_warp()
        c.atomic_exchange(cells, 1, at=bin_of(x))
        c.sync_warp()
        y[c.lane_id()] = cells[c.lane_id()]

    assert cake.check(kernel).verdict == verdict
    report = cake.simulate(kernel, np.ones(32, np.float32), np.empty(32, np.int32))
    assert [finding.rule for finding in report.errors] == ["uninitialized-read"] * (not cleared)


def test_counts_leave_through_tma_without_a_fence(twins):
    @cake.kernel(warps=1)
    def kernel(x: In[f32, 32], y: Out[i32, 64], *, faulty):
        counts = c.smem(i32, 64)
        c.store(counts, c.vector([i32(0)] * 2), at=2 * c.lane_id())
        c.fence_proxy()
        c.sync_warp()
        c.atomic_add(counts, 1, at=c.lane_id() // 2)
        if not faulty:
            c.fence_proxy()
        c.sync_warp()
        c.tma_store(y, counts, at=0)  # <- missing-proxy-fence
        c.tma_commit()
        c.tma_wait()

    twins(kernel)
