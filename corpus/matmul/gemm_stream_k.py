"""c = a b^T for shapes with too few tiles to fill the card, or with a poor last wave.

Full waves of tiles are computed whole. The steps along K of the other tiles form one stream, of
which each cluster takes an equal share. It leaves its sums in a workspace, and a second kernel adds
those up, always in the same order. That kernel is launched while the first still runs, and needs no
counter, whose reset would cost more than it does.
"""

from products import sum_products
from staged import finish_stores, store_rows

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
    f32,
    grid,
    i32,
    launch_dependents,
    load,
    maximum,
    minimum,
    multiprocessors,
    party,
    pipeline,
    require,
    role,
    size,
    smem,
    store,
    thread_id,
    tma_load,
    vector,
    where,
    workspace,
)

TILE_M, TILE_K = 128, 64
# A shorter share would cost more to write out than to compute.
LEAST_SHARE = 4
# The elements that a CTA of the second kernel takes in one load.
REACH = 8 * 32 * 4


def count_tiles(height, width):
    M, N = size("M", max=2**14), size("N", max=2**14, multiple_of=8)
    return cdiv(M, height), cdiv(N, width)


def stream():
    """How many tiles are cut, the steps of each, and the steps of each cluster."""
    return size("cut", min=0, max=2**8), size("steps", max=2**13), size("share", max=2**13)


@cake.kernel(target="sm_90a", cluster=lambda cluster: cluster)
def multiply(
    a: In[bf16, "M", "K"],
    b: In[bf16, "N", "K"],
    c: InOut[bf16, "M", "N"],
    parts: InOut[f32, "P", 2, "height", "width"],
    cut: i32,
    steps: i32,
    share: i32,
    *,
    height: int,
    width: int,
    stages: int,
    cluster: int,
):
    rows, columns = count_tiles(height, width)
    cut, steps, share = stream()
    K, workers = size("K", max=2**18, multiple_of=8), size("P", max=2**8)
    require(share <= steps, "a share must not span more than two tiles")
    grid(workers * cluster)

    a_tiles = smem(bf16, TILE_M, TILE_K, swizzle=128, stages=stages)
    b_tiles = smem(bf16, width, TILE_K, swizzle=128, stages=stages)
    # Each math warp writes its own 16 rows, through two buffers in turn.
    results = smem(bf16, 8, 2, 16, 64, swizzle=128)
    sums = alias(results, f32, 8, 2, 16, 32, swizzle=128)
    ring = pipeline(stages, producer="load", consumer=party("math", source="cluster"))
    worker, top = cta_id() // cluster, cluster_rank() * TILE_M
    launch_dependents()

    def stretches():
        """Yields a tile, its steps, and their place among the cluster's parts if it is cut."""
        begin, end = worker * share, worker * share + share
        for tile in range(begin // steps, minimum(cdiv(end, steps), cut)):
            first, last = maximum(begin - tile * steps, 0), minimum(end - tile * steps, steps)
            yield tile, first, last, where(tile * steps > begin, 1, 0)
        for tile in range(cut + worker, rows * columns, workers):
            yield tile, 0, cdiv(K, TILE_K), None

    def origin(tile):
        column, row = divmod(minimum(tile, rows * columns), rows)
        return row * height + top, column * width

    with role("load", warps=1, registers=40):
        for tile, first, last, _ in stretches():
            m, n = origin(tile)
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

        for tile, first, last, place in stretches():
            total = sum_products(ring, operands, last - first)
            if place is None:
                m, n = origin(tile)
                store_rows(c, results[warp], total, m + 16 * warp, n)
            else:
                store_rows(parts, sums[warp], total, worker, place, top + 16 * warp, 0)
        finish_stores()


@cake.kernel(target="sm_90a", warps=8)
def add_parts(
    parts: In[f32, "P", 2, "height", "width"],
    c: InOut[bf16, "M", "N"],
    cut: i32,
    steps: i32,
    share: i32,
    *,
    height: int,
    width: int,
    depth: int,
):
    rows, _ = count_tiles(height, width)
    cut, steps, share = stream()
    pieces = height * width // (2 * REACH)
    grid(maximum(cut, 1) * pieces)
    tile, piece = divmod(cta_id(), pieces)
    spots = [divmod((2 * piece + i) * REACH + 4 * thread_id(), width) for i in range(2)]
    top, left = tile % rows * height, tile // rows * width
    first, last = tile * steps // share, (tile * steps + steps - 1) // share
    # Only the first of these clusters can have had another tile before.
    place = where(tile * steps % share != 0, 1, 0)
    dependency_wait()

    def part(worker, i, j):
        wanted = (worker <= last) & (worker < parts.shape[0]) & (top + i < c.shape[0])
        return load(
            parts, at=(worker, where(worker == first, place, 0), i, j), width=4, mask=wanted
        )

    totals = [vector([f32(0)] * 4)] * 2
    for start in range(first, last + 1, depth):
        loaded = [[part(start + w, *spot) for w in range(depth)] for spot in spots]
        totals = [sum(more, total) for more, total in zip(loaded, totals, strict=True)]
    for (i, j), total in zip(spots, totals, strict=True):
        inside = (top + i < c.shape[0]) & (left + j < c.shape[1])
        store(c, total.to(bf16), at=(top + i, left + j), mask=inside)


@cake.program(target="sm_90a", space={"tile_n": (128, 256), "stages": (3, 4), "cluster": (1, 2)})
def gemm_stream_k(
    a: In[bf16, "M", "K"],
    b: In[bf16, "N", "K"],
    c: Out[bf16, "M", "N"],
    *,
    tile_n: int = 256,
    stages: int = 4,
    cluster: int = 2,
    depth: int = 4,
    even_within: int = 9,
):
    shape = {"height": TILE_M * cluster, "width": tile_n}
    rows, columns = count_tiles(**shape)
    tiles, steps = rows * columns, cdiv(size("K", max=2**18, multiple_of=8), TILE_K)
    workers = maximum(multiprocessors() // cluster, 1)
    rest = tiles % workers
    share = maximum(cdiv(rest * steps, workers), LEAST_SHARE)

    # If every tile is cut alike, clusters read the same operands at the same time and leave one
    # part each. That is worth a share that is an eighth longer, and some steps beyond K.
    even = maximum(cdiv(steps, workers // maximum(rest, 1)), LEAST_SHARE)
    is_even = 8 * even <= even_within * share
    share = minimum(where(is_even, even, share), steps)
    cut = where(share < steps, rest, 0)
    steps = where(is_even, cdiv(steps, even) * even, steps)

    busy = minimum(maximum(cdiv(cut * steps, share), tiles - cut), workers)
    parts = workspace(f32, busy, 2, *shape.values())
    multiply(a, b, c, parts, cut, steps, share, **shape, stages=stages, cluster=cluster)
    if cut > 0:
        add_parts(parts, c, cut, steps, share, **shape, depth=depth)
