"""The checker and the search must give each schedule the same verdict."""

import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

import cake

from .generate import generate
from .schedule import Op, Party, Schedule, Slot, Team, to_ir
from .threads import to_threads

SCHEDULES, BATCH = 10_000, 1_000
# The search's faults of memory, which it looks for only where the barriers are sound.
MEMORY_FAULTS = {"race", "unfenced-write", "in-flight-at-exit"}
MEMORY_RULES = {
    "shared-race",
    "global-race",
    "early-release",
    "missing-proxy-fence",
    "in-flight-at-exit",
}
BARRIER_RULES = {"deadlock", "incomplete-phase", "barrier-overrun", "early-wait"}


@pytest.fixture(scope="session")
def search(tmp_path_factory):
    compiler = shutil.which("c++") or shutil.which("clang++")
    if compiler is None:
        pytest.skip("needs a C++ compiler")
    program = tmp_path_factory.mktemp("search") / "search"
    source = Path(__file__).with_name("Search.cpp")
    subprocess.run([compiler, "-std=c++17", "-O2", source, "-o", program], check=True)

    def run(schedules):
        text = "".join(map(to_threads, schedules))
        return subprocess.check_output([program], input=text, text=True).split()

    return run


def half_read(schedule):
    """The buffers whose cells TMA fills, and of which only single warps read their halves."""
    loaded, widths = set(), {}
    for team in schedule.teams:
        for kind, place, elected in team.ops:
            name = f"stages{place.ring}" if isinstance(place, Slot) else "cells"
            if kind == "tma_load":
                loaded.add(name)
            elif kind in ("load", "tma_store"):
                width = 32 * team.warps if kind == "load" and not elected else 64
                widths[name] = max(widths.get(name, 0), width)
    return {name for name in loaded if widths.get(name) == 32}


def agree(schedule, verdict, report):
    unread = {finding.resource for finding in report.findings if finding.rule == "unread-data"}
    if report.verdict == "pass" and unread != half_read(schedule):
        return False
    rules = {finding.rule for finding in report.errors or report.findings} - {"unread-data"}
    if verdict == "sound":
        return report.verdict == "pass" and not rules
    if verdict == "unfenced-read":
        return report.verdict == "pass" and rules == {"unfenced-release"}
    # A fault of a barrier can show first as the race that it allows.
    allowed = MEMORY_RULES if verdict in MEMORY_FAULTS else MEMORY_RULES | BARRIER_RULES
    return report.verdict == "fail" and rules <= allowed


@pytest.mark.parametrize("first", range(0, SCHEDULES, BATCH))
def test_the_checker_agrees_with_the_search(search, first):
    seeds = range(first, first + BATCH)
    schedules = [generate(seed) for seed in seeds]
    verdicts = search(schedules)
    disagreements = [
        f"seed {seed}: the search says {verdict}, and the checker\n{report}\n{to_ir(schedule)}"
        for seed, schedule, verdict in zip(seeds, schedules, verdicts, strict=True)
        if not agree(schedule, verdict, report := cake.check(to_ir(schedule)))
    ]
    assert not disagreements, f"{len(disagreements)} differ; the first is {disagreements[0]}"

    counts = Counter(verdicts)
    assert 0.3 * BATCH < counts["sound"] < 0.7 * BATCH
    assert {"hang", "early-wait", "lapped-wait", "wandering-arrival"} | MEMORY_FAULTS <= set(counts)


STORE, LOAD, FENCE = Op("store", 0, False), Op("load", 0, False), Op("fence")
ARRIVE, WAIT = Op("arrive", 0), Op("wait", 0)
COPY_IN, COPY_OUT = Op("tma_load", 0, 0), [Op("tma_store", 0, 0), Op("tma_commit")]
COPIED = Op("tma_wait", 0, True)


@pytest.mark.parametrize(
    ("first", "second", "by", "verdict"),
    [
        ([STORE, ARRIVE], [WAIT, LOAD], "warp", "sound"),
        ([STORE, ARRIVE], [WAIT, LOAD], "elected", "race"),
        ([ARRIVE, STORE], [WAIT, LOAD], "warp", "race"),
        ([STORE], [WAIT, LOAD], "warp", "hang"),
        ([ARRIVE, ARRIVE], [WAIT], "warp", "lapped-wait"),
        ([ARRIVE, ARRIVE], [], "thread", "excess-arrival"),
        ([ARRIVE, Op("sync", "warp"), ARRIVE], [], "thread", "sound"),
        ([ARRIVE, ARRIVE], [Op("wait", 0, 1)], "warp", "early-wait"),
        ([ARRIVE], [COPY_IN], "warp", "wandering-arrival"),
        ([Op("enter", 0), Op("enter", 0)], [], "warp", "twice-in-a-round"),
        ([STORE, ARRIVE], [WAIT, *COPY_OUT, COPIED], "warp", "unfenced-write"),
        ([STORE, FENCE, ARRIVE], [WAIT, *COPY_OUT, COPIED], "warp", "sound"),
        ([STORE, ARRIVE], [WAIT, FENCE, *COPY_OUT, COPIED], "warp", "sound"),
        ([STORE, FENCE, ARRIVE], [WAIT, *COPY_OUT], "warp", "in-flight-at-exit"),
        ([LOAD, Op("sync", "warp"), COPY_IN, ARRIVE], [WAIT], "warp", "unfenced-read"),
    ],
)
def test_the_search_finds_each_kind_of_fault(search, first, second, by, verdict):
    schedule = Schedule(
        [Team(0, 0, 1, first), Team(1, 0, 1, second)],
        cells=1,
        mbarriers=[[Party(0, 1, by)]],
        named=[[Party(0, 1), Party(1, 1)]],
    )
    assert search([schedule]) == [verdict]
    assert agree(schedule, verdict, cake.check(to_ir(schedule)))
