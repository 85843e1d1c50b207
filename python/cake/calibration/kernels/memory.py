"""L1, L2 and DRAM, through loads and stores, `cp.async` and TMA.

A streaming kernel makes `passes` over `T` tiles for each of its `C` CTAs. From one pass to the next
a reader moves on by `turn` CTAs, so that what it reads again is in L2 but not in its own L1.
"""

from collections.abc import Iterator
from typing import Any

import cake
from cake.lang import (
    In,
    InOut,
    async_commit,
    async_load,
    async_wait,
    bf16,
    cta_id,
    elect,
    fence_proxy,
    grid,
    i32,
    load,
    party,
    pipeline,
    role,
    size,
    smem,
    store,
    sync_cta,
    thread_id,
    tma_commit,
    tma_load,
    tma_store,
    tma_wait,
    unroll,
    vector,
)


def _declare_sizes(cluster: int = 1) -> None:
    grid(size("C", max=2**18, multiple_of=cluster))
    size("T", max=2**16)
    size("passes", max=2**10)


def _tiles(passes: Any, turn: Any, first: Any) -> Iterator[tuple[Any, Any]]:
    """Yields a tile's first two indices, starting with the tiles of CTA `first`."""
    for number in range(passes):
        owner = (first + number * turn) % size("C")
        for tile in range(size("T")):
            yield tile, owner


@cake.kernel(warps=1)
def chase(source: In[i32, "T", "pitch"], sink: InOut[i32, 1024], passes: i32, zero: i32) -> None:
    """One word of each row, at an address that depends on the load before."""
    size("zero", min=0, max=1)
    size("pitch", min=2)
    word = i32(0)
    for _ in range(passes):
        for row in range(size("T")):
            word = source[row, word & zero]
    sink[thread_id()] = word


@cake.kernel(warps=8)
def stream(
    source: In[i32, "T", "C", "depth", 256, "pitch"],
    target: InOut[i32, "T", "C", "depth", 256, "pitch"],
    passes: i32,
    turn: i32,
    *,
    reads: int = 4,
    writes: int = 0,
    depth: int = 4,
    width: int = 4,
    pitch: int = 4,
) -> None:
    """Of a tile's `depth` pieces, each thread loads `reads` and then stores `writes`.

    A piece is `width` words, and those of neighbouring lanes are `pitch` words apart.
    """
    _declare_sizes()
    size("turn", min=0, max=2**10)
    total = vector([thread_id()] * width)
    for tile, owner in _tiles(passes, turn, cta_id()):
        for piece in unroll(reads):
            total ^= load(source, at=(tile, owner, piece, thread_id(), 0), width=width)
        for piece in unroll(writes):
            store(target, total, at=(tile, cta_id(), piece, thread_id(), 0))
    if not writes:
        # Random data all but never gives this sum, but the loads must be done to know.
        store(target, total, at=(0, cta_id(), 0, thread_id(), 0), mask=sum(total) == 0x5A5A5A5B)


@cake.kernel(warps=4)
def async_stream(
    source: In[bf16, "T", "C", "rows", 64],
    passes: i32,
    turn: i32,
    *,
    rows: int = 128,
    stages: int = 4,
) -> None:
    """`cp.async`, with `stages` tiles in flight."""
    _declare_sizes()
    size("turn", min=0, max=2**10)
    tiles = smem(bf16, rows, 64, swizzle=128, stages=stages)
    stage = 0
    for tile, owner in _tiles(passes, turn, cta_id()):
        async_load(tiles[stage], source, at=(tile, owner, 0, 0))
        async_commit()
        async_wait(stages - 1)
        stage = (stage + 1) % stages
    async_wait()


@cake.kernel(cluster=lambda cluster: cluster)
def tma_loads(
    source: In[bf16, "T", "C", "rows", "pitch"],
    passes: i32,
    turn: i32,
    share: i32,
    period: i32,
    *,
    rows: int = 128,
    columns: int = 64,
    pitch: int = 64,
    boxes: int = 1,
    stages: int = 4,
    cluster: int = 1,
) -> None:
    """A ring that is released as soon as it is full. A slot takes `boxes` copies.

    Where `pitch` exceeds `columns`, a tile takes several slots, from left to right. Each run of
    `share` CTAs reads the same tiles, and so do runs that are `period` apart.
    """
    _declare_sizes(cluster)
    size("turn", min=0, max=2**10)
    size("share", multiple_of=cluster)
    size("period")
    tiles = smem(bf16, rows, columns, swizzle=128 if columns == 64 else None, stages=stages)
    consumer = party("drain", source="cluster" if cluster > 1 else "local")
    ring = pipeline(stages, producer="load", consumer=consumer)
    height = rows // boxes
    with role("load", warps=1):
        for tile, owner in _tiles(passes, turn, cta_id() // share % period):
            for left in range(0, pitch, columns):
                slot = ring.acquire()
                for top in unroll(0, rows, height):
                    tma_load(
                        tiles[slot].rows(top, height),
                        source,
                        at=(tile, owner, top, left),
                        signal=slot,
                        multicast="cluster" if cluster > 1 else None,
                    )
                slot.commit()
        ring.drain()
    with role("drain", warps=1):
        for _ in range(passes * size("T")):
            for _ in range(0, pitch, columns):
                ring.wait().release(fence=False)


@cake.kernel(warps=4)
def tma_stores(
    target: InOut["dtype", "T", "C", "rows", 64],
    passes: i32,
    *,
    dtype: Any = bf16,
    rows: int = 128,
    pending: int = 4,
    read: bool = True,
    add: bool = False,
) -> None:
    """Stores or adds one buffer again and again, and waits for all but `pending` of the copies."""
    _declare_sizes()
    tile = smem(dtype, rows, 64)
    for index in range(thread_id(), rows * 64, 128):
        tile[index // 64, index % 64] = index.to(dtype)
    fence_proxy()
    sync_cta()
    with elect():
        for _ in range(passes):
            for number in range(size("T")):
                tma_store(target, tile, at=(number, cta_id(), 0, 0), reduce="add" if add else None)
                tma_commit()
                tma_wait(pending, read=read)
            tma_wait()
