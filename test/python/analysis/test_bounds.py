"""Bounds and overflow hold, or fail with a witness, at all sizes."""

import pytest

import cake
from cake import lang as c
from cake.lang import In, InOut, Out, f32, i32


def rules(report):
    return [finding.rule for finding in report.findings]


def assert_proved(kernel, **parameters):
    report = cake.check(kernel, **parameters)
    assert report.verdict == "pass", report
    claims = ("in-bounds", "no-overflow", "nonzero-divisor")
    assert [claim for claim in report.coverage["unproved"] if claim["name"] in claims] == []
    assert "in-bounds" in {claim["name"] for claim in report.coverage["proved"]}


def test_vectors_need_a_size_that_they_divide():
    @cake.kernel(warps=4, grid=lambda M: M)
    def rows(x: In[f32, "M", "N"], y: InOut[f32, "M", "N"], *, reach=0):
        N = c.size("N", multiple_of=4)
        for j in range(4 * c.thread_id(), N + reach, 512):
            c.store(y, c.load(x, at=(c.cta_id(), j), width=4), at=(c.cta_id(), j))

    assert_proved(rows)
    assert set(rules(cake.check(rows, reach=1))) == {"out-of-bounds"}


def test_a_fault_that_needs_a_huge_size_is_found_with_that_size():
    @cake.kernel(warps=1, grid=lambda N: c.cdiv(N, 32))
    def late(y: InOut[f32, "N"]):
        i = c.cta_id() * 32 + c.lane_id()
        c.store(y, 0.0, at=i + i // 50_000_000, mask=i < y.shape[0])

    (finding,) = cake.check(late).findings
    assert (finding.rule, finding.resource) == ("out-of-bounds", "y")
    assert finding.shape["N"] > 50_000_000
    assert cake.check(late, shape={"N": 50_000_000}).verdict == "pass"


@cake.kernel(warps=1, grid=lambda B: B)
def flat(x: In[f32, "B", "H"], y: InOut[f32, "T"], *, most=2**30):
    c.size("B", max=most)
    i = c.cta_id() * c.size("H", max=most) + c.lane_id()
    c.store(y, 0.0, at=i, mask=(i < y.shape[0]) & (c.lane_id() < x.shape[1]))


def test_an_offset_that_passes_two_to_the_31_is_reported_where_it_is_computed():
    (finding,) = cake.check(flat).findings
    assert finding.rule == "index-overflow"
    assert (finding.shape["B"] - 1) * finding.shape["H"] + 31 >= 2**31
    assert finding.notes[0].location.line == finding.location.line + 1
    assert_proved(flat, most=2**15)


def test_a_tile_origin_can_overflow():
    @cake.kernel(warps=1, grid=lambda B: B)
    def origins(x: In[f32, "T", 32], counts: In[f32, "B"], *, most=2**30):
        c.size("B", max=most)
        tile = c.smem(f32, 8, 32)
        landed = c.mbarrier(c.party("cta", by="elected"))
        c.tma_load(tile, x, at=(c.cta_id() * 8, 0), signal=landed)
        landed.arrive()
        landed.wait()

    (finding,) = cake.check(origins).findings
    assert (finding.rule, finding.shape["B"]) == ("index-overflow", 2**28 + 1)
    assert cake.check(origins, most=2**28).verdict == "pass"


def test_a_loop_can_overflow_in_its_last_step():
    @cake.kernel(warps=1)
    def stepping(y: InOut[f32, "N"], *, most=2**31 - 1):
        for i in range(c.lane_id(), c.size("N", max=most), 32):
            y[i] = 0.0

    assert rules(cake.check(stepping)) == ["index-overflow"]
    assert_proved(stepping, most=2**31 - 32)


def test_the_tiles_of_a_tensor_that_fits_in_memory_can_be_counted():
    @cake.kernel(warps=1, grid=lambda sms: sms)
    def tiled(y: InOut[f32, "M", "N"]):
        across = c.cdiv(y.shape[1], 64)
        for tile in range(c.cta_id(), c.cdiv(y.shape[0], 64) * across, c.grid_size()):
            with c.elect():
                y[tile // across * 64, tile % across * 64] = 0.0

    assert_proved(tiled)
    assert "tensor-size" in {entry["name"] for entry in cake.check(tiled).coverage["assumptions"]}


def test_carried_offsets_while_loops_and_guarded_differences_are_followed():
    @cake.kernel(warps=1)
    def walking(x: In[f32, "M"], y: InOut[f32, "N"], *, slack=0):
        M, N = x.shape[0], y.shape[0]
        with c.elect():
            offset = 0
            for _ in range(N // 64):
                y[offset + 63 + slack] = 0.0
                offset += 64
            i = N - 1
            while i >= 0:
                y[i] = 1.0
                i -= 3
            if N < M:
                y[0] = x[M - N]

    assert_proved(walking)
    assert rules(cake.check(walking, slack=1)) == ["out-of-bounds"]


def test_a_hash_may_wrap():
    @cake.kernel(warps=1, grid=lambda N: N)
    def hashed(x: In[f32, "N"], table: InOut[f32, 1024]):
        c.atomic_add(table, 1.0, at=(c.cta_id() * 1640531527 + c.lane_id()) & 1023)

    assert_proved(hashed)


@cake.kernel(warps=1)
def gather(picks: In[i32, 32], x: In[f32, "N"], y: Out[f32, 32], *, how=""):
    N = x.shape[0]
    if how in ("declared", "off by one"):
        c.precondition(picks, min=0, max=N - 1 if how == "declared" else N)
    i = picks[c.lane_id()]
    if how == "assumed":
        c.assume((i >= 0) & (i < N), "picks are in range")
    y[c.lane_id()] = c.load(x, at=i, mask=(i >= 0) & (i < N)) if how == "masked" else x[i]


@pytest.mark.parametrize("how", ["declared", "assumed", "masked"])
def test_an_index_from_data_is_proved_by_what_is_said_of_it(how):
    assert_proved(gather, how=how)


@pytest.mark.parametrize("how", ["", "off by one"])
def test_an_index_from_data_fails_with_the_data_that_shows_it(how):
    (finding,) = cake.check(gather, how=how).findings
    assert finding.rule == "out-of-bounds"
    assert "`picks[0]` holds 1" in finding.message


def test_sorted_data_gives_lengths_that_are_not_negative():
    @cake.kernel(warps=1, grid=lambda B: B - 1)
    def lengths(starts: In[i32, "B"], counts: InOut[i32, 101], *, ordered=True):
        c.precondition(starts, min=0, max=100, sorted=ordered)
        c.atomic_add(counts, 1, at=starts[c.cta_id() + 1] - starts[c.cta_id()])

    assert_proved(lengths)
    assert rules(cake.check(lengths, ordered=False)) == ["out-of-bounds"]


def test_what_is_not_followed_is_listed_and_left_to_the_cases():
    @cake.kernel(warps=1)
    def doubling(y: InOut[f32, "N"]):
        i = 1
        while i <= y.shape[0] // 2:
            i *= 2
        with c.elect():
            y[i - 1] = 0.0

    report = cake.check(doubling)
    assert (report.verdict, report.coverage["bounded"]) == ("pass", True), report
    assert "in-bounds" in {claim["name"] for claim in report.coverage["unproved"]}


def test_an_index_under_a_branch_on_data_is_confirmed_by_the_machine():
    @cake.kernel(warps=1, grid=lambda N: N)
    def sometimes(x: In[f32, "N"], y: InOut[f32, 5000]):
        if x[c.cta_id()] > 0.0:
            c.atomic_add(y, 1.0, at=c.cta_id())

    (finding,) = cake.check(sometimes).findings
    assert (finding.rule, finding.shape) == ("out-of-bounds", {"N": 5001})


def test_views_are_checked_for_each_instance_of_a_role():
    @cake.kernel()
    def halves(*, rows=32):
        tile = c.smem(f32, rows, 32)
        with c.role("idle", warps=1):
            c.sync_warp()
        with c.role("fill", warps=2, instances=2) as me:
            tile.rows(16 * me.index, 16)[me.warp, c.lane_id()] = 0.0

    assert_proved(halves)
    (finding,) = cake.check(halves, rows=31).findings
    assert (finding.rule, finding.role, finding.resource) == ("out-of-bounds", "fill", "tile")
