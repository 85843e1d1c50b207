"""y = x / scale in e4m3, with a scale for each block of 128 columns, as `gemm_fp8` takes them.

A warp takes a stretch of one row, and each half of it one block at a time, 16 bytes to a lane. In
rows of an odd width a block does not start on 16 bytes: the few elements on either side of its
whole vectors go one to a lane. Scales are stored by block and then by row, so the CTA's warps take
neighbouring rows and write their scales together.
"""

import cake
from cake.lang import (
    In,
    Out,
    bf16,
    cdiv,
    cta_id,
    divide,
    f8e4m3,
    f32,
    grid,
    lane_id,
    load,
    maximum,
    minimum,
    require,
    size,
    smem,
    store,
    sync_cta,
    thread_id,
    warp_id,
    warp_reduce,
    where,
)

BLOCK, VECTOR, LANES = 128, 8, 16
LARGEST, FLOOR = 448, 2.0**-100


def pieces_of(row, block, N):
    """The lane's shares of a block, each as (column, width, whether it lies inside)."""
    first, lane = block * BLOCK, lane_id() % LANES
    end = minimum(first + BLOCK, N)
    if N % VECTOR == 0:
        return [(first + VECTOR * lane, VECTOR, first + VECTOR * lane < N)]
    head = row % VECTOR * (-N % VECTOR) % VECTOR
    column = first + head + VECTOR * lane
    body = maximum(end - first - head, 0) // VECTOR * VECTOR
    odd = first + where(lane < head, lane, lane + body)
    return [(column, VECTOR, column + VECTOR <= end), (odd, 1, odd < end)]


def magnitude(values):
    """The largest of a vector's. Halving it keeps two elements in each instruction."""
    half = len(values) // 2
    if half == 0:
        return abs(values[0].to(f32))
    return magnitude(maximum(abs(values[:half]), abs(values[half:])))


@cake.kernel(
    target="sm_90a", warps=lambda rows: rows, space={"rows": (4, 8, 16), "depth": (1, 2, 4, 8)}
)
def quantize_fp8(
    x: In[bf16, "M", "N"],
    y: Out[f8e4m3, "M", "N"],
    scales: Out[f32, "Nt", "M"],
    *,
    N: int = 8192,
    rows: int = 8,
    depth: int = 4,
):
    M, blocks = size("M", max=2**22), cdiv(N, BLOCK)
    require(size("Nt") == blocks, "a row has a scale for each 128 columns")
    stretches = cdiv(blocks, 2 * depth)
    grid(cdiv(M, rows) * stretches)
    band, stretch = divmod(cta_id(), stretches)
    found = smem(f32, 2 * depth, rows)

    row, first = band * rows + warp_id(), stretch * 2 * depth
    mine = [2 * i + lane_id() // LANES for i in range(depth)]
    shares = [pieces_of(row, first + block, N) for block in mine]
    held = [
        [load(x, at=(row, at), width=width, mask=inside & (row < M)) for at, width, inside in share]
        for share in shares
    ]
    for block, share, parts in zip(mine, shares, held, strict=True):
        largest = max(FLOOR, *[magnitude(values) for values in parts])
        scale = warp_reduce(maximum, largest, lanes=LANES) * (1 / LARGEST)
        store(found, scale, at=(block, warp_id()), mask=lane_id() % LANES == 0)
        inverse = divide(1.0, scale, approximate=True)
        for (at, _, inside), values in zip(share, parts, strict=True):
            store(y, (values.to(f32) * inverse).to(f8e4m3), at=(row, at), mask=inside & (row < M))

    sync_cta()
    block, offset = divmod(thread_id(), rows)
    if block < minimum(2 * depth, blocks - first) and band * rows + offset < M:
        scales[first + block, band * rows + offset] = found[block, offset]
