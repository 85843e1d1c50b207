"""The two kernels of `gemm_stream_k`.

The first `cut` tiles have `steps` steps along K each. Those form one stream, of which each cluster
takes `share`, and leaves its sums in `parts` as its registers hold them. It then takes turns at the
other tiles, which it computes whole. The second kernel adds up the parts, always in the same order.
It is launched while the first still runs, and needs no counter, whose reset would be a launch too.

`parts` is indexed by CTA, by its first or second tile, by warp, and by block of 16 columns.
"""

import math

from products import sum_products
from staged import finish_stores, store_rows

import cake
from cake.lang import (
    In,
    InOut,
    bf16,
    cdiv,
    cluster_rank,
    cta_id,
    dependency_wait,
    f32,
    grid,
    i32,
    lane_id,
    launch_dependents,
    load,
    minimum,
    pack,
    party,
    pipeline,
    require,
    role,
    size,
    smem,
    store,
    store_fragment,
    tma_load,
    unroll,
    vector,
    warp_id,
    where,
)

TILE_M, TILE_K = 128, 64


def count_tiles(cluster, width):
    M, N = size("M", max=2**14), size("N", max=2**14, multiple_of=8)
    return cdiv(M, TILE_M * cluster), cdiv(N, width)


def origin(tile, rank, cluster, width):
    column, row = divmod(tile, count_tiles(cluster, width)[0])
    return (row * cluster + rank) * TILE_M, column * width


def stream():
    return size("cut", min=0, max=2**8), size("steps", max=2**13), size("share", max=2**13)


@cake.kernel(target="sm_90a", cluster=lambda cluster: cluster)
def multiply(
    a: In[bf16, "M", "K"],
    b: In[bf16, "N", "K"],
    c: InOut[bf16, "M", "N"],
    parts: InOut[f32, "P", 2, 8, 16, 256],
    cut: i32,
    steps: i32,
    share: i32,
    workers: i32,
    *,
    width: int,
    stages: int,
    cluster: int,
):
    tiles = math.prod(count_tiles(cluster, width))
    cut, steps, share = stream()
    K, workers = size("K", max=2**18, multiple_of=8), size("workers", max=2**8)
    require(workers * cluster <= size("P"), "needs room for the parts of each CTA")
    require(share <= steps, "a share must not span more than two tiles")
    grid(workers * cluster)

    a_tiles = smem(bf16, TILE_M, TILE_K, swizzle=128, stages=stages)
    b_tiles = smem(bf16, width, TILE_K, swizzle=128, stages=stages)
    piece = math.gcd(width, 64)
    c_tiles = smem(bf16, 8, 128 // piece, 16, piece, swizzle=2 * piece)
    ring = pipeline(stages, producer="load", consumer=party("math", source="cluster"))
    worker, rank = cta_id() // cluster, cluster_rank()
    launch_dependents()

    def stretches():
        """Yields a tile's origin, its steps, and if it is cut, which of the cluster's parts."""
        head, begin = divmod(worker * share, steps)
        for place in range(minimum(where(begin + share > steps, 2, 1), cut - head)):
            first, last = where(place == 0, begin, 0), begin + share - place * steps
            yield *origin(head + place, rank, cluster, width), first, minimum(last, steps), place
        for tile in range(cut + worker, tiles, workers):
            yield *origin(tile, rank, cluster, width), 0, cdiv(K, TILE_K), None

    with role("load", warps=1):
        for m, n, first, last, _ in stretches():
            for step in range(first, last):
                slot, k = ring.acquire(), step * TILE_K
                tma_load(a_tiles[slot], a, at=(m, k), signal=slot)
                tma_load(b_tiles[slot], b, at=(n, k), signal=slot, multicast="cluster")
                slot.commit()
        ring.drain()

    with role("math", warps=4, instances=2) as me:
        warp = 4 * me.index + me.warp

        def operands(slot):
            return a_tiles[slot].rows(64 * me.index, 64), b_tiles[slot].T

        for m, n, first, last, place in stretches():
            total = sum_products(ring, operands, last - first)
            if place is None:
                store_rows(c, c_tiles[warp], total, m + 16 * warp, n)
            elif m + 16 * warp < c.shape[0]:
                held = list(total.unpack())
                for i in unroll(width // 8):
                    at = cta_id(), place, warp, i // 2, i % 2 * 128 + 4 * lane_id()
                    store(parts, vector(held[4 * i : 4 * i + 4]), at=at)
        finish_stores()


@cake.kernel(target="sm_90a", warps=8)
def add_parts(
    parts: In[f32, "P", 2, 8, 16, 256],
    c: InOut[bf16, "M", "N"],
    cut: i32,
    steps: i32,
    share: i32,
    *,
    width: int,
    cluster: int,
    depth: int = 8,
):
    """Each warp takes a block of 16x16, and loads `depth` of its parts at once."""
    cut, steps, share = stream()
    grid(width // 16, cluster, cut)
    block, rank, tile = (cta_id(axis) for axis in range(3))
    m, n = origin(tile, rank, cluster, width)
    m, n = m + 16 * warp_id(), n + 16 * block
    first, last = tile * steps // share, (tile * steps + steps - 1) // share
    # Only the first of these clusters can have had another tile before.
    place = where(tile * steps % share != 0, 1, 0)
    dependency_wait()

    def part(worker, half):
        cta = worker * cluster + rank
        at = cta, where(worker == first, place, 0), warp_id(), block, half + 4 * lane_id()
        return load(parts, at=at, width=4, mask=(worker <= last) & (cta < parts.shape[0]))

    if m < c.shape[0]:
        totals = [vector([f32(0)] * 4)] * 2
        for start in range(first, last + 1, depth):
            loaded = [[part(start + w, half) for w in range(depth)] for half in (0, 128)]
            totals = [sum(more, total) for more, total in zip(loaded, totals, strict=True)]
        sums = pack([*totals[0], *totals[1]], 16, 16, "mma_acc")
        store_fragment(c, sums.to(bf16), at=(m, n))
