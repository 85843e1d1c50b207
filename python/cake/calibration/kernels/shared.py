"""Shared memory."""

from typing import Any

import cake
from cake.lang import (
    InOut,
    bf16,
    cta_id,
    f32,
    fragment,
    i32,
    lane_id,
    ldmatrix,
    load,
    size,
    smem,
    stmatrix,
    store,
    sync_cta,
    sync_warp,
    thread_id,
    unroll,
    vector,
    warp_id,
)

# A warp's accesses in one trip.
ACCESSES = 16
_WARPS = 16


def _mix(total: Any, words: Any) -> Any:
    for word in words:
        total ^= word
    return total


@cake.kernel(warps=_WARPS, grid=lambda C: C)
def shared_loads(sink: InOut[i32, "C", 1024], stride: i32, trips: i32, *, width: int = 1) -> None:
    """Lanes load `width` words each, `stride` such pieces apart."""
    size("stride", min=0, max=32 // width)
    words = smem(i32, 2 * ACCESSES, 1024)
    for row in range(2 * ACCESSES):
        store(words, vector([thread_id(), row]), at=(row, 2 * thread_id()))
    sync_cta()
    total = i32(0)
    for trip in range(trips):
        for step in unroll(ACCESSES):
            at = (trip % ACCESSES + step, lane_id() * stride * width)
            total = _mix(total, load(words, at=at, width=width))
    sink[cta_id(), thread_id()] = total


@cake.kernel(warps=8, grid=lambda C: C)
def shared_stores(sink: InOut[i32, "C", 1024], stride: i32, trips: i32, *, width: int = 1) -> None:
    """Lanes store `width` words each, `stride` such pieces apart."""
    size("stride", max=32 // width)
    size("trips")
    words = smem(i32, 8, 4, 1024)
    column = lane_id() * stride * width
    for trip in range(trips):
        for step in unroll(ACCESSES):
            store(words, vector([trip] * width), at=(warp_id(), (trip + step) % 4, column))
            if step % 4 == 3:
                sync_cta()
    sink[cta_id(), thread_id()] = words[warp_id(), trips % 4, column]


@cake.kernel(warps=1, grid=lambda C: C)
def shared_chase(sink: InOut[i32, "C", 1024], trips: i32) -> None:
    """Each load gives the index of the next."""
    following = smem(i32, 32)
    following[lane_id()] = (lane_id() + 1) % 32
    sync_warp()
    index = lane_id()
    for _ in range(trips):
        for _ in unroll(ACCESSES):
            index = following[index]
    sink[cta_id(), thread_id()] = index


@cake.kernel(warps=8, grid=lambda C: C)
def matrices(
    sink: InOut[i32, "C", 1024], trips: i32, *, stores: bool = False, swizzle: int = 128
) -> None:
    """`ldmatrix` or `stmatrix`, four 8x8 matrices at a time. Unswizzled, eight rows conflict."""
    tiles = smem(bf16, 8, 8, 16, 64, swizzle=swizzle)
    mine = tiles[warp_id()]
    for index in range(8):
        stmatrix(mine[index], fragment(index.to(bf16), bf16, 16, 64, "mma_acc"))
    sync_warp()
    total = i32(0)
    for trip in range(trips):
        for step in unroll(ACCESSES // 4):
            tile = mine[(trip + step) % 8]
            if stores:
                stmatrix(tile, fragment(bf16(1), bf16, 16, 64, "mma_acc"))
            else:
                total = _mix(total, ldmatrix(tile, "mma_acc").unpack().bitcast(i32))
        sync_warp()
    sink[cta_id(), thread_id()] = total + mine[0, 0, lane_id()].to(f32).to(i32)
