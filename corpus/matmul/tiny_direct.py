"""y = x weight^T + bias for the least sizes, where the time is a few trips to memory.

Operands go from memory straight into `mma`, with no barrier before the products. A sum does not
care for the order of its terms, so each lane takes 16 consecutive bytes of a row, of `x` and of
`weight` alike, in place of the columns that `mma` would give it. The warps of a cluster share out
K, and add their tiles up first within each CTA, and then in the first CTA's shared memory.
"""

import cake
from cake.lang import (
    In,
    Out,
    align,
    bf16,
    cdiv,
    cluster_rank,
    cta_id,
    dependency_wait,
    f32,
    fragment,
    grid,
    lane_id,
    launch_dependents,
    load,
    mma,
    pack,
    size,
    smem,
    store,
    store_fragment,
    sync_cluster,
    sync_cta,
    thread_id,
    unroll,
    warp_id,
)

ROWS = 16
# The four lanes that share a row load 8 elements each.
STEP = 32


def domain():
    return (
        size("M", min=0, max=2**16),
        size("N", max=2**20),
        size("K", min=0, max=2**20, multiple_of=8),
    )


def multiply(xs, weights, total):
    """One step, on the lane's piece of every eighth row of both operands."""
    for k in unroll(0, 8, 4):
        a = [piece[k + pair + i] for pair in (0, 2) for piece in xs for i in (0, 1)]
        b = [piece[k + i] for piece in weights for i in range(4)]
        total = mma(pack(a, ROWS, 16, "mma_a"), pack(b, 16, 8 * len(weights), "mma_b"), into=total)
    return total


@cake.kernel(
    target="sm_90a",
    warps=lambda warps: warps,
    cluster=lambda splits: splits,
    space={"outputs": (8, 16), "warps": (8, 16), "depth": (1, 2, 4), "splits": (1, 2, 4, 8)},
)
def direct(
    x: In[bf16, "M", "K"],
    weight: In[bf16, "N", "K"],
    bias: In[bf16, "N", align(2)],
    y: Out[bf16, "M", "N"],
    *,
    outputs: int = 8,
    warps: int = 8,
    depth: int = 4,
    splits: int = 1,
):
    M, N, K = domain()
    grid(cdiv(N, outputs) * splits, cdiv(M, ROWS))
    of_warps = smem(f32, warps, ROWS, outputs)
    of_ctas = smem(f32, splits, ROWS * outputs)

    m, n, rank = cta_id(1) * ROWS, cta_id() // splits * outputs, cluster_rank()
    # The elements of the tile that this thread adds up.
    mine = [first + thread_id() for first in range(0, ROWS * outputs, 32 * warps)]
    spots = [divmod(element, outputs) for element in mine]
    wanted = [(i < ROWS) & (m + i < M) & (n + j < N) for i, j in spots]
    column = n + thread_id() % outputs
    dependency_wait()
    launch_dependents()
    offset = load(bias, at=column, mask=column < N)

    def pieces(tensor, first, count, k, cache=None):
        lines = [first + i + lane_id() // 4 for i in range(0, count, 8)]
        inside = [(line < tensor.shape[0]) & (k < K) for line in lines]
        return [
            load(tensor, at=(line, k), width=8, mask=mask, cache=cache)
            for line, mask in zip(lines, inside, strict=True)
        ]

    total = fragment(0.0, f32, ROWS, outputs, "mma_acc")
    reach = depth * STEP
    for start in range((warp_id() * splits + rank) * reach, K, warps * splits * reach):
        ks = [start + STEP * i + lane_id() % 4 * 8 for i in range(depth)]
        weights = [pieces(weight, n, outputs, k, "no_allocate") for k in ks]
        xs = [pieces(x, m, ROWS, k) for k in ks]
        for i in unroll(depth):
            total = multiply(xs[i], weights[i], total)
    store_fragment(of_warps[warp_id()], total)
    # The cluster's barrier also shows that the first CTA has started.
    sync_cluster() if splits > 1 else sync_cta()

    sums = [
        sum(load(of_warps, at=(w, *spot), mask=mask) for w in range(warps))
        for spot, mask in zip(spots, wanted, strict=True)
    ]
    if splits > 1:
        for element, mask, part in zip(mine, wanted, sums, strict=True):
            store(of_ctas, part, at=(rank, element), mask=mask, peer=0)
        sync_cluster()
        wanted = [mask & (rank == 0) for mask in wanted]
        sums = [
            sum(load(of_ctas, at=(r, element), mask=mask) for r in range(splits))
            for element, mask in zip(mine, wanted, strict=True)
        ]
    for (i, _), mask, result in zip(spots, wanted, sums, strict=True):
        store(y, (result + offset.to(f32)).to(bf16), at=(m + i, column), mask=mask)
