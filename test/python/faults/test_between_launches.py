"""Kernels that start while the launch before them still runs."""

import pytest

import cake
import cake.lang as c
from cake.lang import In, Out, f32, i32


@pytest.mark.parametrize("cure", ["wait", "constant"])
def test_one_role_reads_metadata_before_the_wait(twins, cure):
    @cake.kernel
    def kernel(x: In[f32, "N", 32], length: In[i32, 1], y: Out[f32, 32], *, faulty):
        c.precondition(length, min=0, max=x.shape[0])
        if not faulty and cure == "constant":
            c.constant_input(length)
        rows = c.smem(f32, 1, 32, stages=2)
        ring = c.pipeline(2, producer="load", consumer="math")
        with c.role("load", warps=1):
            c.dependency_wait()
            for n in range(length[0]):
                slot = ring.acquire()
                c.tma_load(rows[slot], x, at=(n, 0), signal=slot)
                slot.commit()
        with c.role("math", warps=1):
            if not faulty and cure == "wait":
                c.dependency_wait()
            total = 0.0
            for _ in range(length[0]):  # <- global-race
                slot = ring.wait()
                total += rows[slot][0, c.lane_id()]
                slot.release()
            c.dependency_wait()
            y[c.lane_id()] = total

    assert "`length` while the launch before may still write it" in twins(kernel).message
    assumed = {entry["name"] for entry in cake.check(kernel, faulty=False).coverage["assumptions"]}
    assert ("constant-input" in assumed) == (cure == "constant")


def test_only_the_pipeline_orders_the_output_after_the_wait(twins):
    """That is enough, unless there may be no slot to wait for."""

    @cake.kernel
    def kernel(x: In[f32, "N", 32], y: Out[f32, 32], *, faulty):
        N = c.size("N", min=0 if faulty else 1)
        ring = c.pipeline(2, producer="load", consumer="math")
        with c.role("load", warps=1):
            c.dependency_wait()
            for _ in range(N):
                ring.acquire().commit()
        with c.role("math", warps=1):
            for _ in range(N):
                ring.wait().release()
            y[c.lane_id()] = 0.0  # <- global-race

    assert twins(kernel).shape == {"N": 0}


def test_first_copy_is_issued_ahead_of_the_wait(twins):
    @cake.kernel(warps=1)
    def kernel(weights: In[f32, 32], x: In[f32, 32], y: Out[f32, 32], *, faulty):
        c.constant_input(weights)
        row, landed = c.smem(f32, 32), c.mbarrier("cta")
        c.tma_load(row, x if faulty else weights, at=0, signal=landed)  # <- global-race
        c.dependency_wait()
        landed.arrive()
        landed.wait()
        y[c.lane_id()] = row[c.lane_id()]

    twins(kernel)


def test_one_thread_waits_for_a_warp(twins):
    @cake.kernel(warps=1)
    def kernel(y: Out[f32, 32], *, faulty):
        with c.elect():
            c.dependency_wait()
        if not faulty:
            c.sync_warp()
        y[c.lane_id()] = 0.0  # <- global-race

    twins(kernel)


@cake.kernel(warps=1)
def step(w: In[f32, 32], x: In[f32, 32], y: Out[f32, 32], *, eager=False):
    c.constant_input(w)
    if eager:
        c.launch_dependents()
    weight = w[c.lane_id()]
    c.dependency_wait()
    c.launch_dependents()
    y[c.lane_id()] = weight * x[c.lane_id()]


@pytest.mark.parametrize(
    ("between", "verdict"), [(None, "fail"), ("eager", "fail"), ("patient", "pass")]
)
def test_constant_is_written_by_a_launch_that_may_still_run(between, verdict):
    @cake.program
    def chain(w: In[f32, 32], x: In[f32, 32], y: Out[f32, 32]):
        made, other = c.workspace(f32, 32), c.workspace(f32, 32)
        step(w, x, made)
        if between:
            step(w, x, other, eager=between == "eager")
        step(made, x, y)

    report = cake.check(chain)
    assert report.verdict == verdict, str(report)
    assert [(f.rule, f.resource) for f in report.findings] == [("global-race", "w")][
        : verdict == "fail"
    ]


def test_only_constants_are_loaded_as_read_only():
    """The assembler may move such a load above the wait."""
    loads = [line for line in cake.emit(step, "ptx").splitlines() if "ld.global" in line]
    assert [".nc" in line for line in loads] == [True, False]


def test_output_is_declared_constant(twins):
    @cake.kernel(warps=1)
    def kernel(x: In[f32, 32], y: Out[f32, 32], *, faulty):
        c.constant_input(y if faulty else x)  # <- type-mismatch
        y[c.lane_id()] = x[c.lane_id()]

    twins(kernel)


def test_target_has_no_dependent_launch(twins):
    @cake.kernel(target="sm_80", warps=1)
    def kernel(*, faulty):
        if faulty:
            c.dependency_wait()  # <- unsupported-op

    twins(kernel)


def test_padding_cta_clears_its_output_before_the_dependency_wait(twins):
    @cake.kernel(warps=1, grid=lambda N: N)
    def kernel(x: In[f32, "N", 32], y: Out[f32, "N", 32], valid: i32, *, faulty):
        if not faulty:
            c.dependency_wait()
        if c.cta_id() >= valid:
            y[c.cta_id(), c.lane_id()] = 0.0  # <- global-race
            return
        c.dependency_wait()
        y[c.cta_id(), c.lane_id()] = x[c.cta_id(), c.lane_id()]

    twins(kernel)


def test_cp_async_prefetches_ahead_of_the_dependency_wait(twins):
    @cake.kernel(warps=1)
    def kernel(x: In[f32, 32], y: Out[f32, 32], *, faulty):
        row = c.smem(f32, 32)
        if not faulty:
            c.dependency_wait()
        c.async_load(row, x, at=0)  # <- global-race
        c.async_commit()
        c.dependency_wait()
        c.async_wait()
        c.sync_warp()
        y[c.lane_id()] = row[c.lane_id()]

    twins(kernel)
