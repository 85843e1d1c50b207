"""The model on kernels whose times follow from the calibration's constants."""

import json

import numpy as np
import pytest

import cake
from cake.compiler import calibrations
from cake.harness.cost import estimate
from cake.harness.kernel import find_kernel
from cake.lang import (
    DynamicTiles,
    In,
    InOut,
    Out,
    atomic_add,
    cta_id,
    exp2,
    f32,
    grid_size,
    i32,
    lane_id,
    load,
    mbarrier,
    precondition,
    role,
    size,
    smem,
    store,
    sync_cta,
    thread_id,
    unroll,
    vector,
)

CARD = calibrations.read(calibrations.SHIPPED / "h100.json")
SMS, CONSTANTS = CARD["multiprocessors"], CARD["constants"]


def cost(source, **options):
    return cake.cost(source, **{"calibration": calibrations.SHIPPED / "h100.json", **options})


def launch_of(found):
    (launch,) = found.to_json()["launches"]
    return launch


def cycles(us):
    return us * 1e3 * CONSTANTS["clock_ghz"]


@cake.kernel(warps=lambda warps: warps, grid=lambda C: C)
def chains(x: InOut[f32, "C", 1024], T: i32, *, warps=16, style="counted"):
    size("T")
    value = x[cta_id(), thread_id()]
    if style == "counted":
        for _ in range(T):
            for _ in unroll(8):
                value = exp2(value)
    elif style == "while":
        trip = 0
        while trip < T:
            for _ in unroll(8):
                value = exp2(value)
            trip += 1
    else:
        for outer in range(T):
            for _ in range(outer):
                value = exp2(value)
    x[cta_id(), thread_id()] = value


@pytest.mark.parametrize("style", ["counted", "while"])
@pytest.mark.parametrize("trips", [10**3, 10**6, 10**9])
def test_a_full_pipe_sets_the_time_at_any_length(style, trips):
    found = cost(chains, shape={"C": SMS, "T": trips}, style=style)
    assert found.bottleneck == "mufu"
    # Each scheduler has four of the warps.
    expected = trips * 8 * 4 * CONSTANTS["mufu_cycles"]
    assert cycles(found.time_us) == pytest.approx(expected, rel=0.03)


def test_a_lone_warp_pays_each_latency():
    found = cost(chains, shape={"C": 1, "T": 10**5}, warps=1)
    assert found.bottleneck == "latency"
    expected = 10**5 * 8 * CONSTANTS["mufu_latency_cycles"]
    assert cycles(found.time_us) == pytest.approx(expected, rel=0.08)


def test_trips_that_grow_are_counted():
    found = cost(chains, shape={"C": SMS, "T": 10**4}, style="triangle")
    expected = 10**8 / 2 * 4 * CONSTANTS["mufu_cycles"]
    assert cycles(launch_of(found)["terms"]["mufu"]) == pytest.approx(expected, rel=0.02)


def test_one_cta_too_many_doubles_the_time():
    even, odd = (cost(chains, shape={"C": ctas, "T": 1000}) for ctas in (SMS, SMS + 1))
    assert odd.time_us == pytest.approx(2 * even.time_us, rel=0.03)
    assert (odd.bottleneck, [hint.rule for hint in odd.hints]) == ("waves", ["poor-last-wave"])
    assert odd.hints[0].time_us == pytest.approx(even.time_us, rel=0.05)


@cake.kernel(warps=8, grid=lambda C: C)
def copy(x: In[f32, "R", 1024], y: Out[f32, "C", 1024]):
    values = load(x, at=(cta_id() % size("R"), 4 * thread_id()), width=4)
    store(y, values, at=(cta_id(), 4 * thread_id()))


@pytest.mark.parametrize("card", sorted(path.stem for path in calibrations.SHIPPED.glob("*.json")))
def test_a_copy_runs_at_the_cards_rate(card):
    path, rows = calibrations.SHIPPED / f"{card}.json", 1 << 22
    found = cost(copy, shape={"R": rows, "C": rows}, calibration=path)
    rate = calibrations.read(path)["constants"]["dram_copy_gbs"]
    assert found.bottleneck == "dram"
    assert found.to_json()["roofline"]["bytes"] == 2 * rows * 4096
    assert found.time_us == pytest.approx(2 * rows * 4096 / rate / 1e3, rel=0.08)
    assert found.roofline_us < found.time_us


def test_what_is_read_again_comes_from_l2():
    rows = 1 << 20
    terms = launch_of(cost(copy, shape={"R": 1024, "C": rows}))["terms"]
    assert terms["dram"] == pytest.approx(rows * 4096 / CONSTANTS["dram_write_gbs"] / 1e3, rel=0.02)


@cake.kernel(warps=16)
def strided(y: Out[f32, 512], *, stride=1, width=1):
    words = smem(f32, 2, 4096)
    store(words, vector([f32(1)] * 4), at=(0, 4 * thread_id()))
    sync_cta()
    total = 0.0
    for trip in range(1000):
        total += sum(load(words, at=(trip % 2, lane_id() * stride * width), width=width))
    y[thread_id()] = total


@pytest.mark.parametrize(
    ("stride", "width", "passes"),
    [(0, 1, 1), (1, 1, 1), (2, 1, 2), (3, 1, 1), (32, 1, 32), (1, 2, 2), (0, 4, 2), (2, 4, 8)],
)
def test_banks_are_counted(stride, width, passes):
    terms = launch_of(cost(strided, stride=stride, width=width))["terms"]
    assert cycles(terms["shared"]) == pytest.approx(16 * 1000 * passes, rel=0.02)


@cake.kernel(warps=16, grid=lambda C: C)
def ragged(x: InOut[f32, "C", 512], lengths: In[i32, "C"], extra: i32):
    precondition(lengths, min=0, max=5000)
    value = x[cta_id(), thread_id()]
    for _ in range(lengths[cta_id()] + extra):
        for _ in unroll(8):
            value = exp2(value)
    x[cta_id(), thread_id()] = value


def test_the_longest_cta_of_the_data_sets_the_time():
    lengths = np.full(SMS, 100, np.int32)
    lengths[77] = 900
    found = cost(ragged, shape={"C": SMS}, data={"lengths": lengths, "extra": 100})
    even = cost(chains, shape={"C": SMS, "T": 1000})
    assert found.time_us == pytest.approx(even.time_us, rel=0.03)
    assert found.bottleneck == "waves"
    assert not found.to_json()["assumptions"]


@cake.kernel(warps=16, grid=lambda C: C)
def segments(x: InOut[f32, "C", 512], ends: In[i32, "G"]):
    precondition(ends, min=0, max=5000, sorted=True)
    value, start = x[cta_id(), thread_id()], 0
    for segment in range(size("G")):
        for _ in range(start, ends[segment]):
            for _ in unroll(8):
                value = exp2(value)
        start = ends[segment]
    x[cta_id(), thread_id()] = value


def test_segments_that_start_where_the_last_ended_are_counted_once():
    ends = np.arange(1, 51, dtype=np.int32) * 40
    found = cost(segments, shape={"C": SMS, "G": 50}, data={"ends": ends})
    whole = cost(chains, shape={"C": SMS, "T": 2000})
    assert found.time_us == pytest.approx(whole.time_us, rel=0.1)


@cake.kernel(warps=16, grid=SMS)
def guarded(x: InOut[f32, SMS, 512], *, counted):
    value, total = x[cta_id(), thread_id()], smem(i32, 1)
    store(total, 0, at=0, mask=thread_id() == 0)
    sync_cta()
    atomic_add(total, 1, at=0)
    sync_cta()
    if total[0] == 0 if counted else value < 0:
        for _ in range(1000):
            for _ in unroll(8):
                value = exp2(value)
    x[cta_id(), thread_id()] = value


@pytest.mark.parametrize("counted", [False, True])
def test_a_rare_branch_is_not_taken_at_its_only_visit(counted):
    """What atomics have counted is data too, and not the zero that it began as."""
    whole = cost(chains, shape={"C": SMS, "T": 1000}).time_us
    once = cost(guarded, counted=counted)
    assert once.time_us < whole / 10
    assert "once in 16 visits" in " ".join(once.to_json()["assumptions"])


def test_missing_data_is_made_up_and_listed():
    found = cost(ragged, shape={"C": SMS})
    longest = cost(chains, shape={"C": SMS, "T": 5000})
    assert found.time_us == pytest.approx(longest.time_us, rel=0.03)
    assumed = " ".join(found.to_json()["assumptions"])
    assert "`lengths`" in assumed
    assert "`extra`" in assumed


@cake.kernel(warps=16, grid=lambda C: C)
def pooled(x: InOut[f32, "C", 512], lengths: In[i32, 16]):
    precondition(lengths, min=0, max=5000)
    each = smem(i32, 16)
    store(each, lengths[thread_id() // 32], at=thread_id() // 32, mask=lane_id() == 0)
    sync_cta()
    value = x[cta_id(), thread_id()]
    for _ in range(sum([each[warp] for warp in range(16)])):
        for _ in unroll(8):
            value = exp2(value)
    x[cta_id(), thread_id()] = value


def test_a_count_that_all_warps_make_together_is_followed():
    found = cost(pooled, shape={"C": SMS}, data={"lengths": np.full(16, 100, np.int32)})
    even = cost(chains, shape={"C": SMS, "T": 1600})
    assert found.time_us == pytest.approx(even.time_us, rel=0.03)


@cake.kernel(grid=SMS)
def dealt(x: InOut[f32, SMS, 512], N: i32, *, dynamic=True):
    size("N")
    tiles = DynamicTiles(N, dealer="deal", followers="math")
    with role("deal", warps=1):
        if dynamic:
            for _ in tiles.deal():
                pass
    with role("math", warps=16) as me:
        value = x[cta_id(), me.thread]
        for _ in tiles.follow() if dynamic else range(cta_id(), N, grid_size()):
            for _ in range(100):
                for _ in unroll(8):
                    value = exp2(value)
        x[cta_id(), me.thread] = value


@pytest.mark.parametrize("waves", [3, 10**4])
def test_tiles_from_a_counter_are_shared_out(waves):
    shape = {"N": waves * SMS}
    dynamic, fixed = (launch_of(cost(dealt, shape=shape, dynamic=on)) for on in (True, False))
    expected = waves * 800 * 4 * CONSTANTS["mufu_cycles"]
    assert cycles(fixed["time_us"]) == pytest.approx(expected, rel=0.05)
    assert dynamic["time_us"] == pytest.approx(fixed["time_us"], rel=0.05)


def test_a_roles_lines_add_up_to_its_life():
    found = estimate(find_kernel("gemm_bf16"), {"K": 32768}, {}, calibration="h100")
    launch = launch_of(found)
    assert found.bottleneck == "tensor"
    assert found.to_json()["roofline"]["flops"] == pytest.approx(2 * 4096 * 4096 * 32768, rel=0.01)
    for times in launch["roles"]:
        for key in "busy_us", "stalled_us":
            assert sum(line[key] for line in times["lines"]) == pytest.approx(times[key])
        assert times["busy_us"] + times["stalled_us"] == pytest.approx(found.time_us, rel=0.08)
    longest = {
        times["role"]: max(times["lines"], key=lambda line: line["stalled_us"])["reason"]
        for times in launch["roles"]
    }
    assert longest == {"load": "ring.empty", "math": "wgmma"}


def test_the_timeline_keeps_each_warps_steps_in_order():
    shape = {"M": 256, "N": 256, "K": 512}
    events = launch_of(estimate(find_kernel("gemm_bf16"), shape, {}, timeline=True))["timeline"]
    assert {e["lane"] for e in events} == {"load", "math[0]", "math[1]", "tensor cores", "copies"}
    assert sum(e["kind"] == "product" for e in events) == 2 * 8
    own = [(e["start_us"], e["end_us"]) for e in events if e["lane"] == "math[1]"]
    assert np.all(np.diff(np.ravel(own)) >= -1e-9)


def test_a_target_without_a_calibration_gets_the_roofline():
    shape = {"M": 8192, "N": 8192, "K": 8192}
    for target, teraflops in ("sm_80", 312), ("sm_100a", 2250):
        found = estimate(find_kernel("gemm_bf16", target), shape, {})
        assert (found.calibrated, found.bottleneck, found.hints) == (False, "tensor", ())
        assert target in found.reason
        assert found.time_us == found.roofline_us
        assert found.time_us == pytest.approx(2 * 8192**3 / teraflops / 1e6, rel=0.02)
    on_hopper = estimate(find_kernel("gemm_bf16", "sm_100a"), shape, {}, calibration="h100")
    assert not on_hopper.calibrated


def test_only_the_kernels_that_need_a_missing_constant_are_not_calibrated(tmp_path):
    path = tmp_path / "partial.json"
    constants = {name: x for name, x in CONSTANTS.items() if name != "wgmma_latency_cycles"}
    path.write_text(json.dumps(CARD | {"constants": constants}))
    found = estimate(find_kernel("gemm_bf16"), {}, {}, calibration=path)
    assert not found.calibrated
    assert "wgmma_latency_cycles" in found.reason
    assert estimate(find_kernel("rmsnorm"), {}, {}, calibration=path).calibrated


def test_a_kernel_that_hangs_has_no_time():
    @cake.kernel(warps=1)
    def hangs():
        never = mbarrier("cta")
        never.wait()

    with pytest.raises(cake.CompileError) as raised:
        cost(hangs)
    assert [finding.rule for finding in raised.value.findings] == ["deadlock"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "lacks C"),
        ({"shape": {"C": 4, "Z": 1}}, "no size `Z`"),
        ({"shape": {"C": 0}}, "C"),
        ({"shape": {"C": 4}, "data": {"x": np.zeros((4, 512), np.float32)}}, "no integer argument"),
        ({"shape": {"C": 4}, "data": {"lengths": np.zeros(5, np.int32)}}, r"shape \[4\]"),
        ({"shape": {"C": 4}, "data": {"lengths": np.zeros(4, np.int64)}}, "i32"),
        ({"shape": {"C": 4}, "data": {"extra": 0.5}}, "extra"),
        ({"shape": {"C": 4}, "data": [1]}, "`data`"),
        ({"shape": {"C": 4}, "hints": "yes"}, "true or false"),
        ({"shape": {"C": 4}, "calibration": "h1"}, "no calibration `h1`"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(cake.UsageError, match=message):
        cost(ragged, **options)
