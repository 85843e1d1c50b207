"""Rings of TMA loads and products, in one CTA and in a cluster."""

import ml_dtypes
import numpy as np
import pytest
from twins import blank, small, verify

import cake
from cake import lang as c
from cake.lang import In, Out, bf16, f32, unroll


@cake.kernel(grid=1)
def ring(x: In[f32, "N", 32], y: Out[f32, 4, 32], *, fault=""):
    tiles = c.smem(f32, 4, 32, stages=2)
    pipe = c.pipeline(2, producer="load", consumer="math")
    with c.role("load", warps=1):
        for row in range(0, x.shape[0] + (4 if fault == "extra_load" else 0), 4):
            slot = pipe.acquire()  # at: no_release rare_release
            if fault == "late_copy":
                slot.commit()
            c.tma_load(tiles[slot], x, at=(row, 0), signal=slot)  # at: extra_load late_copy
            if fault == "two_commits":
                slot.commit()
            if fault not in ("no_commit", "late_copy"):
                slot.commit()  # at: two_commits
    with c.role("math", warps=4) as me:
        total = f32(0)
        for row in range(0, x.shape[0] + (4 if fault == "extra_wait" else 0), 4):
            slot = pipe.take() if fault == "no_wait" else pipe.wait()  # at: no_commit extra_wait
            if fault == "release_first":
                slot.release()  # at: release_first
            total += tiles[slot, me.warp, c.lane_id()]  # at: no_wait
            if fault == "rare_release":
                if row != 8:
                    slot.release()
            elif fault not in ("no_release", "release_first"):
                slot.release(fence=fault != "unfenced")
            if fault == "two_releases":
                slot.release()  # at: two_releases
        y[me.warp, c.lane_id()] = total


def verify_ring(fault=None, rules=None, rows=22):
    x = small(rows, 32, dtype=np.float32)
    expected = [x[n::4].sum(0) for n in range(4)]
    return verify(ring, [x, blank(4, 32)], fault, rules, shape={"N": rows}, expected=expected)


@pytest.mark.parametrize("rows", [1, 8, 22])
def test_a_ring(rows):
    verify_ring(rows=rows)


@pytest.mark.parametrize(
    ("fault", "rules"),
    [
        ("no_release", "deadlock"),
        ("no_commit", "deadlock"),
        ("extra_wait", "deadlock"),
        ("extra_load", "in-flight-at-exit"),
        ("two_commits", "barrier-overrun"),
        ("two_releases", "barrier-overrun"),
        ("late_copy", "barrier-overrun"),
        ("release_first", "early-release"),
    ],
)
def test_faults_of_a_ring(fault, rules):
    if fault == "late_copy":
        report = cake.check(ring, shape={"N": 22}, fault=fault)
        assert [f.rule for f in report.findings] in ([rules], ["shared-race"])
    else:
        verify_ring(fault, rules)


def test_a_deadlock_names_every_party():
    (finding,) = verify_ring("no_release", "deadlock").findings
    assert (finding.role, finding.resource, finding.stage) == ("load", "pipe", 0)
    assert "0 of 4 arrivals" in finding.message
    assert any("`math` waits here" in note.message for note in finding.notes)


def test_a_read_before_the_wait_is_a_race_and_not_an_unwritten_read():
    report = cake.check(ring, shape={"N": 4}, fault="no_wait")
    assert [f.rule for f in report.findings] == ["shared-race"]


def test_an_unfenced_release_warns():
    report = cake.check(ring, shape={"N": 22}, fault="unfenced")
    assert (report.verdict, [f.rule for f in report.findings]) == ("pass", ["unfenced-release"])


def test_a_late_copy_really_is_late():
    x, y = small(4, 32, dtype=np.float32), blank(4, 32)
    cake.simulate(ring, x, y, fault="no_wait", keep_going=True, eager_role="load", copies="late")
    assert np.isnan(y).all()
    cake.simulate(ring, x, y, fault="no_wait", keep_going=True, eager_role="load", copies="early")
    np.testing.assert_array_equal(y, x)


@cake.kernel(cluster=2)
def gemm(a: In[bf16, "M", "K"], b: In[bf16, 128, "K"], d: Out[bf16, "M", 128], *, fault=""):
    K = c.size("K", multiple_of=8)
    c.grid(2 * c.cdiv(d.shape[0], 256))
    a_tiles = c.smem(bf16, 128, 64, swizzle=128, stages=2)
    b_tiles = c.smem(bf16, 128, 64, swizzle=128, stages=2)
    staging = c.smem(bf16, 2, 64, 64, swizzle=128)
    pipe = c.pipeline(2, producer="load", consumers=[c.party("math", source="cluster")])
    m = 128 * c.cta_id()
    with c.role("load", warps=4, registers=40):
        for k in range(0, K, 64):
            slot = pipe.acquire()
            c.tma_load(a_tiles[slot], a, at=(m, k), signal=slot)
            c.tma_load(b_tiles[slot], b, at=(0, k), signal=slot, multicast="cluster")
            slot.commit()
        if fault != "no_drain":
            pipe.drain()
    with c.role("math", warps=4, instances=2, registers=232) as me:
        rows = slice(64 * me.index, 64 * (me.index + 1))
        slot = pipe.wait()
        product = c.wgmma(a_tiles[slot, rows], b_tiles[slot].T)
        for _ in range(64, K, 64):
            held, slot = slot, pipe.wait()
            older = product
            product = c.wgmma(a_tiles[slot, rows], b_tiles[slot].T, into=older)
            if fault == "release_in_flight":
                held.release()  # at: release_in_flight
            older.wait()
            if fault != "release_in_flight":
                held.release()  # at: no_drain
        result = product.wait().to(bf16)
        slot.release()  # at: no_drain
        for j in unroll(0, 128, 64):
            if fault != "no_store_wait":
                c.tma_wait(read=True)
            if fault != "no_sync_after_wait":
                c.sync_team()
            tile = result[:, j : j + 64]
            c.stmatrix(staging[me.index], tile)  # at: no_store_wait no_sync_after_wait no_commit
            if fault not in ("no_fence", "fence_after_sync"):
                c.fence_proxy()
            c.sync_team()
            if fault == "fence_after_sync":
                c.fence_proxy()
            at = (m + 64 * me.index, j)
            source = staging[me.index]
            c.tma_store(d, source, at=at)  # at: no_fence no_final_wait no_sync_after_wait
            if fault != "no_commit":
                c.tma_commit()
        if fault != "no_final_wait":
            c.tma_wait(read=True)


def verify_gemm(fault=None, rules=None, M=200, K=328):
    a, b = small(M, K), small(128, K, seed=1)
    expected = (a.astype(np.float32) @ b.astype(np.float32).T).astype(ml_dtypes.bfloat16)
    arguments = [a, b, blank(M, 128, dtype=ml_dtypes.bfloat16)]
    shape = {"M": M, "K": K}
    return verify(gemm, arguments, fault, rules, shape=shape, expected=expected.astype(np.float64))


@pytest.mark.parametrize(("M", "K"), [(1, 8), (200, 328), (300, 64)])
def test_a_product_in_a_cluster(M, K):
    verify_gemm(M=M, K=K)


@pytest.mark.parametrize(
    ("fault", "rules"),
    [
        ("fence_after_sync", None),
        ("release_in_flight", "early-release"),
        ("no_drain", "in-flight-at-exit"),
        ("no_fence", "missing-proxy-fence"),
        ("no_store_wait", "shared-race"),
        ("no_sync_after_wait", "shared-race"),
        ("no_commit", "shared-race"),
        ("no_final_wait", "in-flight-at-exit"),
    ],
)
def test_faults_of_a_product(fault, rules):
    verify_gemm(fault, rules)


@cake.kernel(grid=1)
def ping_pong(x: In[f32, 32, 32], y: Out[f32, 32, 32], *, fault=""):
    tiles = c.smem(f32, 4, 32, stages=3)
    pipe = c.pipeline(3, producer="load", consumer=c.party("math", instances=1))
    turn = c.named_barrier("math", count=2)
    with c.role("load", warps=1):
        for row in range(0, 32, 4):
            slot = pipe.acquire()
            c.tma_load(tiles[slot], x, at=(row, 0), signal=slot)
            slot.commit()
    with c.role("math", warps=4, instances=2) as me:
        pipe.skip(me.index)
        if fault != "no_turns" and me.index == 1:
            turn[0].arrive()
        for row in range(4 * me.index, 32, 8):
            if fault != "no_turns":
                turn[me.index].meet()
            slot = pipe.wait()  # at: no_turns
            if fault != "no_turns":
                turn[1 - me.index].arrive()
            y[row + me.warp, c.lane_id()] = tiles[slot, me.warp, c.lane_id()]
            slot.release()
            pipe.skip(1)


@pytest.mark.parametrize(("fault", "rules"), [(None, None), ("no_turns", "early-wait")])
def test_consumers_that_take_turns(fault, rules):
    x = small(32, 32, dtype=np.float32)
    verify(ping_pong, [x, blank(32, 32)], fault, rules, expected=x)


@cake.kernel(grid=1)
def one_waiter(x: In[f32, 24, 32], y: Out[f32, 24, 32], *, fault=""):
    tiles = c.smem(f32, 4, 32, stages=2)
    pipe = c.pipeline(2, producer="load", consumer=c.party("math", by="elected"))
    with c.role("load", warps=1):
        for row in range(0, 24, 4):
            slot = pipe.acquire()
            c.tma_load(tiles[slot], x, at=(row, 0), signal=slot)  # at: no_sync
            slot.commit()
    with c.role("math", warps=4) as me:
        for row in range(0, 24, 4):
            slot = pipe.take()
            if me.warp == 0 or fault == "no_sync":
                slot.wait()  # at: no_sync
            if fault != "no_sync":
                c.sync_team()
            y[row + me.warp, c.lane_id()] = tiles[slot, me.warp, c.lane_id()]  # at: no_sync
            c.fence_proxy()
            if fault != "no_sync":
                c.sync_team()
            slot.release()  # at: no_sync


@pytest.mark.parametrize(
    ("fault", "rules"), [(None, None), ("no_sync", "early-release|barrier-overrun")]
)
def test_one_warp_waits_and_releases_for_all(fault, rules):
    x = small(24, 32, dtype=np.float32)
    verify(one_waiter, [x, blank(24, 32)], fault, rules, expected=x)
