"""The picked cases find faults that only some sizes, CTAs or data have."""

import numpy as np
import pytest

import cake
from cake import lang as c
from cake.lang import In, Out, f32, i32

STAGES = 3


def ring_kernel(skips, **options):
    """A pipeline whose consumer leaves its release out where `skips(k, tile, M, K)`."""

    @cake.kernel(**{"grid": lambda M, sms: c.minimum(sms, c.cdiv(M, 8)), **options})
    def ring_copy(x: In[f32, "M", "K"]):
        M, K = c.size("M"), c.size("K", multiple_of=4)
        tiles = c.smem(f32, 8, 32, stages=STAGES)
        ring = c.pipeline(STAGES, producer="load", consumer="use")
        with c.role("load", warps=1):
            for tile in range(c.cta_id(), c.cdiv(M, 8), c.grid_size()):
                for k in range(c.cdiv(K, 32)):
                    slot = ring.acquire()
                    c.tma_load(tiles[slot], x, at=(8 * tile, 32 * k), signal=slot)
                    slot.commit()
        with c.role("use", warps=1):
            for tile in range(c.cta_id(), c.cdiv(M, 8), c.grid_size()):
                for k in range(c.cdiv(K, 32)):
                    slot = ring.wait()
                    if not skips(k, tile, M, K):
                        slot.release()

    return ring_copy


def rules(report):
    return [finding.rule for finding in report.findings]


def test_each_loop_makes_every_trip_count_up_to_twice_round_the_ring():
    report = cake.check(ring_kernel(lambda *_: False, grid=lambda sms: sms))
    assert (report.verdict, report.findings) == ("pass", ())
    assert report.coverage["bounded"]
    loops = [set(loop["trips"]) for loop in report.coverage["loops"]]
    wanted = set(range(1, 2 * STAGES + 2))
    assert len(loops) == 4
    assert all(trips >= wanted for trips in loops)
    assert 0 in loops[0]
    assert len(report.coverage["cases"]) < 40


RARE = {
    "k is 37": (lambda k, tile, M, K: k == 37, lambda shape: shape["K"] > 37 * 32),
    "k % 16 is 15": (lambda k, tile, M, K: k % 16 == 15, lambda shape: shape["K"] > 15 * 32),
    "the last short trip": (lambda k, tile, M, K: k == 2 * STAGES, lambda s: s["K"] > 6 * 32),
    "M above 100000": (lambda k, tile, M, K: M > 100000, lambda shape: shape["M"] == 100001),
    "K above 100000": (lambda k, tile, M, K: K > 100000, lambda shape: shape["K"] == 100004),
    "CTA 1000": (lambda k, tile, M, K: c.cta_id() == 1000, lambda shape: shape["M"] > 8000),
    "tile 77": (lambda k, tile, M, K: tile == 77, lambda shape: shape["M"] > 77 * 8),
    "one remainder": (lambda k, tile, M, K: M % 1009 == 617, lambda s: s["M"] % 1009 == 617),
    "two sizes": (lambda k, tile, M, K: M == 3 * K + 5, lambda s: s["M"] == 3 * s["K"] + 5),
    "a product": (lambda k, tile, M, K: (k * k == 529) & (tile > 9), lambda s: s["K"] > 23 * 32),
}


@pytest.mark.parametrize("name", RARE)
def test_a_release_that_is_rarely_skipped_is_found(name):
    skips, shows = RARE[name]
    report = cake.check(ring_kernel(skips))
    assert rules(report) == ["deadlock"], report
    assert shows(report.findings[0].shape), report


def test_the_witness_is_small_and_the_same_each_time():
    kernel = ring_kernel(lambda k, tile, M, K: k == 0)
    first, second = cake.check(kernel), cake.check(kernel)
    assert first.to_json() == second.to_json()
    shape = first.errors[0].shape
    assert -(-shape["M"] // 8) * -(-shape["K"] // 32) == STAGES + 1


def test_a_side_that_cannot_be_reached_is_proved_dead():
    report = cake.check(ring_kernel(lambda k, tile, M, K: (32 * k >= K) | (K % 4 == 1)))
    assert report.verdict == "pass", report
    assert "dead-side" in {claim["name"] for claim in report.coverage["proved"]}


def test_a_side_that_is_neither_reached_nor_dead_is_undecided():
    report = cake.check(ring_kernel(lambda k, tile, M, K: c.popcount(M) == 29))
    assert (report.verdict, rules(report)) == ("undecided", ["undecided"]), report


def test_a_budget_that_runs_out_is_undecided():
    report = cake.check(ring_kernel(lambda *_: False), budget=200)
    assert (report.verdict, rules(report)) == ("undecided", ["undecided"]), report


def counting_kernel(at):
    @cake.kernel()
    def counting(x: In[f32, "M", "K"]):
        ring = c.pipeline(2, producer="make", consumer="use")
        with c.role("make", warps=1):
            for _ in range(x.shape[0]):
                for _ in range(0, x.shape[1], 32):
                    ring.acquire().commit()
        with c.role("use", warps=1):
            count = 0
            for _ in range(x.shape[0]):
                for _ in range(0, x.shape[1], 32):
                    slot = ring.wait()
                    count += 1
                    if count != at:
                        slot.release()

    return counting


def test_a_count_that_runs_on_across_loops_reaches_its_constant():
    assert rules(cake.check(counting_kernel(50))) == ["deadlock"]
    assert cake.check(counting_kernel(10**6)).verdict == "undecided"


def test_a_small_shape_is_run_whole_and_is_not_bounded():
    kernel = ring_kernel(lambda k, tile, M, K: k == 37, grid=lambda M: c.cdiv(M, 8))
    report = cake.check(kernel, shape={"M": 20, "K": 128})
    assert (report.verdict, report.coverage["bounded"]) == ("pass", False)
    assert all(case["shape"] == {"M": 20, "K": 128} for case in report.coverage["cases"])


def steps(report):
    return sum(case["steps"] for case in report.coverage["cases"])


def test_a_large_shape_costs_no_more_than_a_smaller_one():
    kernel = ring_kernel(lambda *_: False)
    small, large = (cake.check(kernel, shape={"M": n, "K": n}) for n in (8192, 81920))
    assert small.verdict == large.verdict == "pass"
    assert steps(large) <= steps(small)
    assert large.coverage["bounded"]
    assert "stand-in-sizes" in {entry["name"] for entry in large.coverage["assumptions"]}


def test_a_large_shape_is_blamed_for_its_own_faults_only():
    shape = {"M": 4096, "K": 8192}
    report = cake.check(ring_kernel(lambda k, tile, M, K: k == 37), shape=shape)
    assert [(f.rule, f.shape) for f in report.findings] == [("deadlock", shape)]
    assert cake.check(ring_kernel(lambda k, tile, M, K: K < 512), shape=shape).verdict == "pass"


def test_cluster_peers_get_unequal_work():
    @cake.kernel(warps=1, cluster=2, grid=lambda resident: resident)
    def peers(x: In[f32, "N"], *, paired=False):
        N = c.size("N", max=2**20)
        first = c.cta_id() - c.cluster_rank() if paired else c.cta_id()
        done = c.mbarrier(c.party("cta", source="peer"))
        for _ in range(first, 2 * N + (N > 1000).to(i32), c.grid_size()):
            done.arrive(to=1 - c.cluster_rank())
            done.wait()
            c.sync_cluster()

    report = cake.check(peers)
    assert report.verdict == "fail"
    assert report.errors[0].shape["N"] >= 1000
    assert cake.check(peers, paired=True).verdict == "pass"


@cake.kernel()
def segments(starts: In[i32, "B"], x: In[f32, "T", 32], *, skip_empty=False, longest=None):
    T = c.size("T")
    c.precondition(starts, min=0, max=T, sorted=True)
    tiles = c.smem(f32, 8, 32, stages=2)
    ring = c.pipeline(2, producer="load", consumer="use")
    with c.role("load", warps=1):
        for b in range(starts.shape[0] - 1):
            for t in range(starts[b], starts[b + 1], 8):
                slot = ring.acquire()
                c.tma_load(tiles[slot], x, at=(t, 0), signal=slot)
                slot.commit()
    with c.role("use", warps=1):
        for b in range(starts.shape[0] - 1):
            if skip_empty and starts[b] == starts[b + 1]:
                ring.skip(1)
            for _ in range(starts[b], starts[b + 1], 8):
                slot = ring.wait()
                if longest is None or starts[b + 1] - starts[b] != longest:
                    slot.release()


def test_data_that_steers_is_sampled_and_solved_for():
    report = cake.check(segments)
    assert report.verdict == "pass", report
    assert {"precondition", "sampled-data"} <= {a["name"] for a in report.coverage["assumptions"]}
    assert cake.check(segments, skip_empty=True).verdict == "fail"
    assert rules(cake.check(segments, longest=777)) == ["deadlock"]


def test_a_scalar_that_steers_is_solved_for():
    @cake.kernel(warps=2)
    def flagged(mode: i32):
        if mode != 12345 or c.warp_id() == 0:
            c.sync_cta()

    (finding,) = cake.check(flagged).errors
    assert finding.shape == {"mode": 12345}


def test_cases_keep_to_requirements_and_assumptions():
    @cake.kernel(warps=1)
    def square(y: Out[f32, "M", "N"]):
        M, N = y.shape
        c.require(M == 3 * N, "M is three times N")
        c.assume(N % 7 == 3, "N leaves 3")
        for i in range(c.lane_id(), 3 * N, 32):
            for j in range(N):
                y[i, j] = 0.0

    report = cake.check(square)
    assert report.verdict == "pass", report
    shapes = [case["shape"] for case in report.coverage["cases"]]
    assert shapes
    assert all(s["M"] == 3 * s["N"] and s["N"] % 7 == 3 for s in shapes)
    with pytest.raises(cake.UsageError, match="M is three times N"):
        cake.check(square, shape={"M": 4, "N": 3})


def test_a_shape_that_no_device_launches_is_a_fault():
    @cake.kernel(warps=1, grid=lambda B: (1, B))
    def batched(y: Out[f32, "B", 32]):
        y[c.cta_id(1), c.lane_id()] = 0.0

    assert cake.check(batched).verdict == "pass"
    assert rules(cake.check(batched, shape={"B": 65536})) == ["launch-limit"]


@cake.kernel(warps=1, grid=lambda N: c.cdiv(N, 32))
def double(x: In[f32, "N"], y: Out[f32, "N"], *, least=1):
    i = c.cta_id() * 32 + c.lane_id()
    if i < c.size("N", min=least):
        y[i] = 2.0 * x[i]


@cake.program
def twice(x: In[f32, "L"], y: Out[f32, "L"], *, least=1, first=True):
    between = c.workspace(f32, c.size("L", max=1000))
    if first:
        double(x, between)
    double(between, y, least=least)


def test_a_program_is_checked_with_its_kernels():
    report = cake.check(twice)
    assert report.verdict == "pass", report
    assert "twice" in {case["entry"] for case in report.coverage["cases"]}
    assert rules(cake.check(twice, least=2000)) == ["type-mismatch"]
    assert rules(cake.check(twice, first=False)) == ["uninitialized-read"]
    sizes = {
        n
        for case in cake.check(twice, shape={"L": 70}).coverage["cases"]
        for n in case["shape"].values()
    }
    assert sizes == {70}


def test_a_witness_fails_in_the_simulator_too():
    kernel = ring_kernel(RARE["k is 37"][0])
    shape = cake.check(kernel).errors[0].shape
    x = np.zeros((shape["M"], shape["K"]), np.float32)
    assert rules(cake.simulate(kernel, x, multiprocessors=1)) == ["deadlock"]


@pytest.mark.parametrize(
    ("grid", "skipped", "least"),
    [
        (lambda: 1, -1, 33),
        (lambda N: c.minimum(c.cdiv(N, 32), 100), -1, 3201),
        (lambda N: c.cdiv(N, 32), 5000, 5001),
    ],
    ids=["one CTA", "a capped grid", "one element"],
)
def test_a_gap_in_an_output_that_only_larger_sizes_have_is_found(grid, skipped, least):
    @cake.kernel(warps=1, grid=grid)
    def filling(y: Out[f32, "N"]):
        i = c.cta_id() * 32 + c.lane_id()
        c.store(y, 0.0, at=i, mask=(i < y.shape[0]) & (i != skipped))

    (finding,) = cake.check(filling).findings
    assert finding.rule == "unwritten-output"
    assert least <= finding.shape["N"] <= least + 1


def test_an_empty_grid_is_right_only_for_empty_outputs():
    @cake.kernel(warps=1, grid=lambda N, slack: (N + slack) // 32)
    def filling(y: Out[f32, "N"], *, slack=31):
        i = c.cta_id() * 32 + c.lane_id()
        c.store(y, 0.0, at=i, mask=i < c.size("N", min=0))

    assert cake.check(filling).verdict == "pass"
    assert cake.check(filling, shape={"N": 0}).verdict == "pass"
    assert rules(cake.check(filling, shape={"N": 1}, slack=0)) == ["unwritten-output"]


def test_a_kernel_that_is_long_at_its_least_sizes_still_runs_on_several_ctas():
    @cake.kernel(warps=1, grid=lambda N: N)
    def racing(x: In[f32, "N"], y: Out[i32, 32]):
        for _ in range(5000):
            c.sync_warp()
        y[c.lane_id()] = c.cta_id()

    assert rules(cake.check(racing)) == ["global-race"]


@pytest.mark.parametrize(("hasty", "rules"), [(False, []), (True, ["shared-race"])])
def test_trip_count_that_passes_through_shuffles_goes_round_the_ring(hasty, rules):
    @cake.kernel()
    def stream(x: In[f32, "N", 32], ends: In[i32, 32]):
        c.precondition(ends, min=0, max=c.size("N"))
        tiles = c.smem(f32, 64, 32, stages=STAGES)
        ring = c.pipeline(STAGES, producer="load", consumer="use")
        end = c.shuffle(c.warp_reduce(c.maximum, ends[c.lane_id()]), 0)
        with c.role("load", warps=1):
            for row in range(0, end, 64):
                slot = ring.acquire()
                c.tma_load(tiles[slot], x, at=(row, 0), signal=slot)
                slot.commit()
        with c.role("use", warps=1):
            for _ in range(0, end, 64):
                slot = ring.wait()
                tiles[0 if hasty else slot.stage][0, c.lane_id()] = 0.0
                slot.release()

    report = cake.check(stream)
    assert [finding.rule for finding in report.findings] == rules
    assert hasty or all(
        max(loop["trips"]) > 2 * STAGES for loop in report.to_json()["coverage"]["loops"]
    )
