"""Cluster launch control, in the simulator and through the assembler. It has never met a GPU."""

import numpy as np
import pytest

import cake
from cake import lang as c
from cake.lang import Out, f32, i32


@cake.kernel(target="sm_100a", cluster=lambda cluster: cluster)
def owners(y: Out[i32, "N", "cluster"], *, cluster=1, every=None):
    """Each tile gets the id of the CTA that took it."""
    c.grid(cluster * c.size("N", max=2**20))
    tiles = c.StolenTiles("deal", "work", cluster=cluster)
    with c.role("deal", warps=1):
        for _ in tiles.deal():
            pass
    with c.role("work", warps=2):
        for count, number in enumerate(tiles.follow()):
            if every is not None and count == every:
                break
            with c.elect():
                y[number, c.cluster_rank()] = c.cta_id()


@pytest.mark.parametrize("cluster", [1, 2, 4])
def test_each_tile_is_taken_once(cluster):
    y = np.full((9, cluster), -1, np.int32)
    report = cake.simulate(owners, y, cluster=cluster, multiprocessors=cluster)
    assert report.verdict == "pass" and not report.findings, str(report)
    assert (y % cluster == np.arange(cluster)).all() and (y // cluster == y[:, :1] // cluster).all()
    assert 1 < len(np.unique(y[:, 0])) < len(y)

    report = cake.check(owners, cluster=cluster)
    assert report.verdict == "pass" and not report.findings, str(report)
    compiled = cake.compile(owners, cluster=cluster)
    assert "clusterlaunchcontrol.try_cancel" in compiled.ptx and not compiled.findings
    assert (".multicast::cluster::all" in compiled.ptx) == (cluster > 1)


@pytest.mark.parametrize("shape", [{}, {"N": 100_000}])
def test_the_checker_takes_enough_tiles_to_go_round_the_ring(shape):
    assert cake.check(owners, shape=shape, every=4).verdict == "fail"


def test_a_cluster_that_starts_by_itself_races_with_the_first():
    @cake.kernel(target="sm_100a", grid=lambda N: N)
    def kernel(y: Out[i32, 1], x: c.In[i32, "N"]):
        tiles = c.StolenTiles("deal", [])
        with c.role("deal", warps=1):
            for number in tiles.deal():
                with c.elect():
                    y[0] = x[number]

    assert [finding.rule for finding in cake.check(kernel).errors] == ["global-race"]


@cake.kernel(target="sm_100a", warps=1, grid=(4, 3), cluster=2)
def places(y: Out[i32, 3, 4], *, producer="cluster", consumer="cluster", fence=True, again=False):
    responses = c.smem(i32, 4, stages=1)
    asks, reads = (c.party("cta", source=source) for source in (producer, consumer))
    ring = c.pipeline(1, producer=asks, consumer=reads)
    column, row, more = c.cta_id(0), c.cta_id(1), True
    while more:
        with c.elect():
            y[row, column] = 10 * row + column
        for _ in c.unroll(1 + again):
            slot = ring.acquire()
            c.cluster_cancel(responses[slot], signal=slot)
            slot.commit()
            slot = ring.wait()
            more, (column, row, _) = c.cluster_query(responses[slot])
            slot.release(fence=fence)
    ring.drain()


def test_a_cta_takes_the_place_of_its_own_rank():
    y = np.empty((3, 4), np.int32)
    assert cake.simulate(places, y, multiprocessors=2).verdict == "pass"
    assert (y == np.add.outer([0, 10, 20], range(4))).all()
    assert not cake.check(places).findings


@pytest.mark.parametrize(
    ("fault", "rules"),
    [
        ({"producer": "local"}, {"barrier-overrun"}),
        ({"consumer": "local"}, {"barrier-overrun", "early-release", "shared-race"}),
        ({"fence": False}, {"unfenced-release"}),
        ({"again": True}, {"misplaced"}),
    ],
)
def test_faults(fault, rules):
    findings = cake.check(places, **fault).findings
    assert findings and {finding.rule for finding in findings} <= rules


def test_a_response_is_four_words():
    @cake.kernel(target="sm_100a", warps=1)
    def kernel():
        c.cluster_query(c.smem(f32, 4))

    with pytest.raises(cake.CompileError, match="four i32"):
        cake.emit(kernel, "derived")


def test_hopper_names_the_alternative():
    with pytest.raises(cake.CompileError, match="DynamicTiles") as caught:
        cake.emit(owners.ir("sm_90a"), "derived")
    assert [finding.rule for finding in caught.value.findings] == ["unsupported-op"]


def test_a_finding_calls_a_response_by_its_name():
    (finding,) = cake.check(places, fence=False).findings
    assert "the response to a request" in finding.message
