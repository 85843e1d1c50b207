"""Accesses to a peer's shared memory that race, or that miss the peer's life."""

import pytest

import cake
from cake import lang as c
from cake.lang import In, Out, f32, i32

Pair = Out[f32, 2, 32]


def test_peer_is_written_before_it_has_started(twins):
    @cake.kernel(warps=1, cluster=2)
    def kernel(y: Pair, *, faulty):
        row, rank = c.smem(f32, 32), c.cluster_rank()
        if not faulty:
            c.sync_cluster()
        c.store(row, 1.0, at=c.lane_id(), peer=1 - rank)  # <- shared-race
        c.sync_cluster()
        y[rank, c.lane_id()] = row[c.lane_id()]

    assert "need not have started" in twins(kernel).message


@pytest.mark.parametrize("reader", [0, 1])
def test_peer_exits_while_it_is_read(twins, reader):
    @cake.kernel(warps=1, cluster=2)
    def kernel(y: Out[f32, 32], *, faulty):
        row = c.smem(f32, 32)
        row[c.lane_id()] = 1.0
        c.sync_cluster()
        if c.cluster_rank() == reader:
            y[c.lane_id()] = c.load(row, at=c.lane_id(), peer=1 - reader)  # <- in-flight-at-exit
        if not faulty:
            c.sync_cluster()

    twins(kernel)


def test_only_the_cta_meets_before_it_reads_what_a_peer_sent(twins):
    @cake.kernel(warps=2, cluster=2)
    def kernel(y: Out[f32, 2, 64], *, faulty):
        row, rank = c.smem(f32, 64), c.cluster_rank()
        c.sync_cluster()
        c.store(row, 1.0, at=c.thread_id(), peer=1 - rank)  # <- party to shared-race
        c.sync_cta() if faulty else c.sync_cluster()
        y[rank, c.thread_id()] = row[c.thread_id()]
        c.sync_cluster()

    twins(kernel)


def test_two_ctas_send_to_one_place(twins):
    @cake.kernel(warps=1, cluster=2)
    def kernel(y: Pair, *, faulty):
        rows, rank = c.smem(f32, 2, 32), c.cluster_rank()
        c.sync_cluster()
        place = 0 if faulty else rank, c.lane_id()
        c.store(rows, rank.to(f32), at=place, peer=0)  # <- shared-race
        c.sync_cluster()
        y[rank, c.lane_id()] = c.load(rows, at=place, peer=0)
        c.sync_cluster()

    twins(kernel)


def test_buffer_is_refilled_while_a_peer_reads_it(twins):
    @cake.kernel(warps=1, cluster=2)
    def kernel(y: Pair, *, faulty):
        row, rank, total = c.smem(f32, 32), c.cluster_rank(), 0.0
        for _ in range(2):
            row[c.lane_id()] = total + 1
            c.sync_cluster()
            total = c.load(row, at=c.lane_id(), peer=1 - rank)  # <- party to shared-race
            if not faulty:
                c.sync_cluster()
        y[rank, c.lane_id()] = total
        c.sync_cluster()

    twins(kernel)


def test_peer_has_written_nothing_there(twins):
    @cake.kernel(warps=1, cluster=2)
    def kernel(y: Pair, *, faulty):
        row, rank = c.smem(f32, 32), c.cluster_rank()
        if rank == 0:
            row[c.lane_id()] = 1.0
        c.sync_cluster()
        value = c.load(row, at=c.lane_id(), peer=int(faulty))  # <- party to uninitialized-read
        y[rank, c.lane_id()] = value
        c.sync_cluster()

    twins(kernel)


def test_rank_lies_outside_the_cluster(twins):
    @cake.kernel(warps=1, cluster=2)
    def kernel(*, faulty):
        row, peer = c.smem(f32, 32), c.cluster_rank() + 1
        c.sync_cluster()
        c.store(row, 1.0, at=c.lane_id(), peer=peer if faulty else peer % 2)  # <- out-of-bounds
        c.sync_cluster()

    twins(kernel)


def test_rank_from_unknown_data_is_undecided():
    @cake.kernel(warps=1, cluster=2)
    def kernel(x: In[f32, 2]):
        rows, rank = c.smem(i32, 2, 32), c.cluster_rank()
        c.sync_cluster()
        c.store(rows, 1, at=(rank, c.lane_id()), peer=x[rank].to(i32) % 2)
        c.sync_cluster()

    assert cake.check(kernel).verdict == "undecided"


@pytest.mark.parametrize(
    ("target", "shared", "rule"),
    [("sm_90a", False, "type-mismatch"), ("sm_80", True, "unsupported-op")],
)
def test_peer_needs_a_buffer_and_clusters(target, shared, rule):
    @cake.kernel(warps=1, target=target)
    def kernel(y: Out[f32, 32]):
        row = c.smem(f32, 32)
        c.store(row if shared else y, 1.0, at=c.lane_id(), peer=0)

    with pytest.raises(cake.CompileError) as error:
        cake.emit(kernel, "ptx")
    assert [finding.rule for finding in error.value.findings] == [rule]
