"""c = a b^T for shapes with too few tiles to fill the card, or with a poor last wave.

The steps along K of all tiles form one stream, of which each cluster takes an equal share. A tile
that lies within one share is written out at once. Of any other, each cluster leaves its sum in a
workspace, and a second kernel adds those up, always in the same order. That kernel is launched
while the first still runs, and needs no counter, whose reset would cost more than it does.
"""

from products import sum_products

import cake
from cake.lang import (
    In,
    InOut,
    Out,
    alias,
    bf16,
    cdiv,
    cluster_rank,
    cta_id,
    dependency_wait,
    elect,
    f32,
    fence_proxy,
    grid,
    i32,
    launch_dependents,
    load,
    maximum,
    minimum,
    multiprocessors,
    party,
    pipeline,
    role,
    size,
    smem,
    stmatrix,
    store,
    store_fragment,
    sync_warp,
    thread_id,
    tma_commit,
    tma_load,
    tma_store,
    tma_wait,
    unroll,
    vector,
    where,
    workspace,
)

TILE_M, TILE_K = 128, 64
# A shorter share would cost more to write out than to compute.
LEAST_SHARE = 4
# How many of a tile's parts the second kernel loads at once.
DEPTH = 4


def count_tiles(height, width):
    M, N = size("M", max=2**14), size("N", max=2**14, multiple_of=8)
    return cdiv(M, height), cdiv(N, width)


def stream():
    """The steps of each tile, and of each cluster."""
    return size("steps", max=2**13), size("share", max=2**22)


@cake.kernel(target="sm_90a", cluster=lambda cluster: cluster)
def multiply(
    a: In[bf16, "M", "K"],
    b: In[bf16, "N", "K"],
    c: InOut[bf16, "M", "N"],
    parts: InOut[f32, "P", 2, "height", "width"],
    steps: i32,
    share: i32,
    *,
    height: int,
    width: int,
    stages: int,
    cluster: int,
):
    rows, columns = count_tiles(height, width)
    steps, share = stream()
    size("K", max=2**18, multiple_of=8)
    grid(size("P", max=2**8) * cluster)

    a_tiles = smem(bf16, TILE_M, TILE_K, swizzle=128, stages=stages)
    b_tiles = smem(bf16, width, TILE_K, swizzle=128, stages=stages)
    # Each math warp writes its own 16 rows, through two buffers in turn.
    results = smem(bf16, 8, 2, 16, 64, swizzle=128)
    sums = alias(results, f32, 8, 2, 16, 32, swizzle=128)
    ring = pipeline(stages, producer="load", consumer=party("math", source="cluster"))
    worker, top = cta_id() // cluster, cluster_rank() * TILE_M
    launch_dependents()

    def stretches():
        """For each tile of the share: its origin, its steps, and whether one came before."""
        begin = worker * share
        end = minimum(begin + share, rows * columns * steps)
        for tile in range(begin // steps, minimum(cdiv(end, steps), rows * columns)):
            column, row = divmod(tile, rows)
            first, last = maximum(begin - tile * steps, 0), minimum(end - tile * steps, steps)
            yield row * height + top, column * width, first, last, tile * steps > begin

    with role("load", warps=1, registers=40):
        for m, n, first, last, _ in stretches():
            for step in range(first, last):
                slot, k = ring.acquire(), step * TILE_K
                tma_load(a_tiles[slot], a, at=(m, k), signal=slot)
                tma_load(b_tiles[slot], b, at=(n, k), signal=slot, multicast="cluster")
                slot.commit()
        ring.drain()

    with role("math", warps=4, instances=2, registers=232) as me:
        warp = 4 * me.index + me.warp

        def operands(slot):
            return a_tiles[slot].rows(64 * me.index, 64), b_tiles[slot].T

        def write(total, buffers, put, tensor, *origin):
            *outer, left = origin
            for turn in unroll(width // buffers.shape[-1]):
                staging, first = buffers[warp, turn % 2], turn * buffers.shape[-1]
                with elect("warp"):
                    tma_wait(pending=1, read=True)
                sync_warp()
                put(staging, total[:, first : first + buffers.shape[-1]].to(buffers.dtype))
                fence_proxy()
                sync_warp()
                with elect("warp"):
                    tma_store(tensor, staging, at=(*outer, left + first))
                    tma_commit()

        for m, n, first, last, is_later in stretches():
            total = sum_products(ring, operands, last - first).warp_slice()
            if last - first == steps:
                write(total, results, stmatrix, c, m + 16 * warp, n)
            else:
                place = where(is_later, 1, 0)
                write(total, sums, store_fragment, parts, worker, place, top + 16 * warp, 0)
        with elect("warp"):
            tma_wait(pending=0, read=True)


@cake.kernel(target="sm_90a", warps=8)
def add_parts(
    parts: In[f32, "P", 2, "height", "width"],
    c: InOut[bf16, "M", "N"],
    steps: i32,
    share: i32,
    *,
    height: int,
    width: int,
):
    rows, columns = count_tiles(height, width)
    steps, share = stream()
    band = 8 * 32 * 8 // width
    grid(rows * columns * (height // band))
    tile, within = divmod(cta_id(), height // band)
    # A thread takes four columns in each half of a row.
    half = width // 2
    i, j = divmod(within * band * half + 4 * thread_id(), half)
    m, n = tile % rows * height + i, tile // rows * width + j
    first, last = tile * steps // share, (tile * steps + steps - 1) // share
    # Only the first of these clusters can have had another tile before.
    place = where(tile * steps % share != 0, 1, 0)
    dependency_wait()

    def part(worker, left):
        at = worker, where(worker == first, place, 0), i, j + left
        return load(parts, at=at, width=4, mask=(worker <= last) & (worker < parts.shape[0]))

    if first != last and m < c.shape[0]:
        totals = [vector([f32(0)] * 4)] * 2
        for start in range(first, last + 1, DEPTH):
            loaded = [[part(start + w, left) for w in range(DEPTH)] for left in (0, half)]
            totals = [sum(more, total) for more, total in zip(loaded, totals, strict=True)]
        for left, total in zip((0, half), totals, strict=True):
            store(c, total.to(bf16), at=(m, n + left), mask=n + left < c.shape[1])


@cake.program(target="sm_90a", space={"tile_n": (128, 256), "stages": (3, 4), "cluster": (1, 2)})
def gemm_stream_k(
    a: In[bf16, "M", "K"],
    b: In[bf16, "N", "K"],
    c: Out[bf16, "M", "N"],
    *,
    tile_n: int = 256,
    stages: int = 4,
    cluster: int = 2,
):
    tile = {"height": TILE_M * cluster, "width": tile_n}
    rows, columns = count_tiles(**tile)
    tiles, steps = rows * columns, cdiv(size("K", max=2**18, multiple_of=8), TILE_K)
    workers = maximum(multiprocessors() // cluster, 1)
    share = maximum(cdiv(tiles * steps, workers), LEAST_SHARE)

    # If every tile is cut alike, clusters read the same operands at the same time and leave one
    # part each. That is worth a share that is an eighth longer, and some steps beyond K.
    even = cdiv(steps, maximum(workers // tiles, 1))
    is_even = (share <= even) & (8 * even <= 9 * share)
    share = where(is_even, even, share)
    steps = where(is_even, cdiv(steps, even) * even, steps)

    parts = workspace(f32, cdiv(tiles * steps, share), 2, *tile.values())
    multiply(a, b, c, parts, steps, share, **tile, stages=stages, cluster=cluster)
    add_parts(parts, c, steps, share, **tile)
