"""Barriers, fences, launches, and the start and end of CTAs."""

import cake
from cake.lang import (
    InOut,
    atomic_add,
    cluster_rank,
    cta_id,
    elect,
    f32,
    fence_proxy,
    fill,
    fma,
    grid,
    grid_size,
    i32,
    mbarrier,
    named_barrier,
    party,
    pipeline,
    role,
    size,
    smem,
    sync_cluster,
    sync_cta,
    thread_id,
    unroll,
    workspace,
)

# The barriers, fences or hand-offs in one trip.
REPEATS = 8


@cake.kernel(warps=lambda warps: warps, cluster=lambda cluster: cluster)
def barriers(trips: i32, *, warps: int = 4, cluster: int = 1) -> None:
    """All the warps of a CTA meet, or those of a cluster."""
    for _ in range(trips):
        for _ in unroll(REPEATS):
            if cluster > 1:
                sync_cluster()
            else:
                sync_cta()


@cake.kernel
def ping_pong(trips: i32, *, named: bool = False, warps: int = 1) -> None:
    """Two roles wake each other in turn, so a repeat is two hand-offs."""
    if named:
        there, back = named_barrier("ping", "pong"), named_barrier("ping", "pong", name="back")
    else:
        there, back = mbarrier("ping"), mbarrier("pong", name="back")
    with role("ping", warps=warps):
        for _ in range(trips):
            for _ in unroll(REPEATS):
                there.arrive()
                (back.meet if named else back.wait)()
    with role("pong", warps=warps):
        for _ in range(trips):
            for _ in unroll(REPEATS):
                (there.meet if named else there.wait)()
                back.arrive()


@cake.kernel(cluster=2)
def remote_ping_pong(trips: i32) -> None:
    """The two CTAs of a cluster wake each other in turn."""
    turn = mbarrier(party("play", source="peer"))
    with role("play", warps=1):
        for _ in range(trips):
            if cluster_rank() == 0:
                turn.arrive(to=1)
                turn.wait()
            else:
                turn.wait()
                turn.arrive(to=0)
    sync_cluster()


@cake.kernel(warps=1)
def ready_waits(trips: i32) -> None:
    """Waits for a phase that is long complete."""
    done = mbarrier("cta")
    done.arrive()
    for _ in range(trips):
        for _ in unroll(REPEATS):
            done.wait(use=0)


@cake.kernel
def empty_ring(trips: i32, *, stages: int = 8) -> None:
    """One slot a trip, with nothing in it. Given enough stages, no wait blocks."""
    ring = pipeline(stages, producer="fill", consumer="drain")
    with role("fill", warps=1):
        for _ in range(trips):
            ring.acquire().commit()
    with role("drain", warps=1):
        for _ in range(trips):
            ring.wait().release(fence=False)


@cake.kernel(warps=4)
def fences(sink: InOut[i32, 1024], trips: i32, *, stores: bool = True) -> None:
    """A proxy fence, after a store to shared memory or after nothing."""
    words = smem(i32, 128)
    words[thread_id()] = trips
    for trip in range(trips):
        for step in unroll(REPEATS):
            if stores:
                words[thread_id()] = trip + step
            fence_proxy()
    sink[thread_id()] = words[thread_id()]


@cake.kernel(warps=1, grid=lambda C: C)
def atomics(sink: InOut[i32, "C", 1024], trips: i32) -> None:
    """One thread of each CTA adds to the same word what its last addition returned."""
    with elect():
        value = cta_id()
        for _ in range(trips):
            value = atomic_add(sink, value, at=(0, 0))
        sink[cta_id(), 1] = value


@cake.kernel(warps=lambda warps: warps, cluster=lambda cluster: cluster)
def brief(
    sink: InOut[f32, 1024],
    C: i32,
    trips: i32,
    *,
    warps: int = 4,
    cluster: int = 1,
    kilobytes: int = 0,
) -> None:
    """`C` clusters whose CTAs hold shared memory, wait for 16 multiply-adds a trip, and end."""
    grid(size("C", max=2**20) * cluster)
    value = thread_id().to(f32)
    for _ in range(trips):
        for _ in unroll(16):
            value = fma(value, value, value)
    if kilobytes:
        held = smem(f32, 256 * kilobytes)
        held[thread_id()] = value
        value = held[thread_id()]
    if value < 0 and cta_id() == 0:
        sink[thread_id()] = value


@cake.program
def launches(trips: i32, *, count: int = 1, fills: bool = False) -> None:
    """Kernels in a row, each perhaps after a fill of one word."""
    word = workspace(i32, 1)
    for _ in unroll(count):
        if fills:
            fill(word, 0)
        barriers(trips)


@cake.kernel(warps=1, cluster=lambda cluster: cluster, grid=lambda resident: resident)
def census(found: InOut[i32, 1], *, cluster: int = 2) -> None:
    """How many multiprocessors clusters of this size can use."""
    held = smem(i32, 50 * 1024)
    held[thread_id()] = grid_size()
    if cta_id() == 0 and thread_id() == 0:
        found[0] = held[0]
