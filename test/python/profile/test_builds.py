import json

import pytest
from relay import relay, twice

import cake
from cake import profile
from cake.cli.main import main
from cake.harness.kernel import find_kernel
from cake.lang import In, Out, f32, lane_id, unroll


def sites(builds, kernel="relay"):
    return builds.layouts[kernel]["sites"]


def lines(site):
    return {stack[0][1] for stack in site["lines"]}


def test_every_wait_has_a_site_with_its_name_and_line(build):
    for named, expected in ((False, {"ring.empty": 21, "ring.full": 29}), (True, {"turn": 27})):
        waits = [site["wait"] for site in sites(build(relay, named=named)) if site["wait"]]
        assert {wait["name"]: wait["frames"][0][1] for wait in waits} == {"sync": 8, **expected}


def test_a_loop_without_waits_is_one_piece_until_it_is_marked(build):
    plain = sites(build(relay))
    assert [lines(site) for site in plain if 17 in lines(site)] == [{16, 17}]
    for mark in (17, "relay.py:17", "profile/relay.py:17"):
        assert len(sites(build(relay, profile.Options(marks=(mark,))))) > len(plain)


def test_roles_keep_their_lines_apart(build):
    assert not any(min(own) < 24 < max(own) for own in map(lines, sites(build(relay))) if own)


def test_the_plain_build_is_the_one_that_ships(build):
    builds = build(relay)
    assert builds.plain.cubin == cake.compile(relay).cubin
    assert "%clock" in builds.instrumented.ptx and "%clock" not in builds.plain.ptx


def test_each_launch_gets_records_of_its_own(build):
    steps = build(twice).instrumented.plan["program"]["steps"]
    assert len({step["operands"][-1]["argument"] for step in steps}) == len(steps) == 3


@pytest.mark.parametrize(
    ("every_warp", "warps"), [(False, [0, 4, 8]), (True, [0, 1, 2, 3, 4, 5, 6, 7, 8])]
)
def test_tracks(build, every_warp, warps):
    builds = build(find_kernel("gemm_bf16").source, profile.Options(every_warp=every_warp))
    assert [track["warp"] for track in builds.layouts["gemm_bf16"]["tracks"]] == warps
    assert builds.side_effects == []


@pytest.mark.parametrize("target", ["sm_80", "sm_100a"])
def test_other_targets_assemble(build, target):
    assert build(relay, target=target).instrumented.target == target


def test_a_spill_that_the_instruments_cause_is_reported(build):
    @cake.kernel(warps=32, occupancy=2)
    def crowded(x: In[f32, "N", 64, 32], y: Out[f32, 64, 32], *, held=16):
        sums = [0.0] * held
        for row in range(x.shape[0]):
            sums = [total + x[row, i, lane_id()] for i, total in enumerate(sums)]
            cake.lang.sync_cta()
        if cake.lang.warp_id() == 0:
            for i in unroll(64):
                y[i, lane_id()] = sums[i % held]

    # A thread has 32 registers. Somewhere the instruments must tip the kernel over.
    effects = (build(crowded, held=held).side_effects for held in range(16, 30, 2))
    assert next(filter(None, effects))[0].startswith("[register-spill] `crowded` spills")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"marks": (3,)}, "cannot mark line 3"),
        ({"marks": ("lay.py:17",)}, "cannot mark line lay.py:17"),
        ({"events": 0}, "`events` needs a whole number from 1"),
        ({"ctas": 5000}, "`ctas` needs a whole number from 1 to 1024"),
        ({"every_warp": "yes"}, "expected boolean"),
    ],
)
def test_bad_options(build, options, message):
    with pytest.raises(cake.UsageError, match=message):
        build(relay, profile.Options(**options))


def test_the_command_builds_without_a_gpu(build, capsys):
    assert main(["profile", "rmsnorm", "--compile-only", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {"side_effects": []}


def test_line_information_reaches_the_cubin(build):
    plain, with_lines = cake.compile(relay), cake.compile(relay, line_info=True)
    assert b"relay.py" in with_lines.cubin and b"relay.py" not in plain.cubin
