"""Writes a warp's rows of an accumulator through shared memory and TMA."""

from cake.lang import (
    elect,
    fence_proxy,
    stmatrix,
    store_fragment,
    sync_warp,
    tma_commit,
    tma_store,
    tma_wait,
    unroll,
)


def store_rows(tensor, buffers, result, *origin):
    """`buffers` are the warp's own, of 16 rows each, and are used in turn."""
    (count, _, width), (*outer, left) = buffers.shape, origin
    put = stmatrix if tensor.dtype.bits == 16 else store_fragment
    for first in unroll(0, result.shape[1], width):
        staging = buffers[first // width % count]
        # If the last call ended with this buffer, its latest store still reads it.
        follows_itself = first == 0 and result.shape[1] // width % count != 0
        with elect("warp"):
            tma_wait(pending=0 if follows_itself else count - 1, read=True)
        sync_warp()
        put(staging, result.warp_slice()[:, first : first + width].to(tensor.dtype))
        fence_proxy()
        sync_warp()
        with elect("warp"):
            tma_store(tensor, staging, at=(*outer, left + first))
            tma_commit()


def finish_stores():
    with elect("warp"):
        tma_wait(pending=0, read=True)
