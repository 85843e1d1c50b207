"""The sum over sources of 2^-|point - source|^2, in four dimensions. A thread has `each` points."""

import cake
from cake.harness import Contract, Input, Output, Tolerance
from cake.lang import (
    In,
    Out,
    cta_id,
    exp2,
    f32,
    fma,
    grid,
    load,
    size,
    smem,
    store,
    sync_cta,
    thread_id,
    unroll,
)


@cake.kernel(warps=lambda warps: warps, occupancy=lambda occupancy: occupancy)
def density(
    points: In[f32, "N", 4],
    sources: In[f32, "K", 4],
    sums: Out[f32, "N"],
    *,
    warps: int = 4,
    each: int = 2,
    together: int = 4,
    occupancy: int = 1,
):
    threads = 32 * warps
    grid(size("N", multiple_of=threads * each) // (threads * each))
    tile = smem(f32, threads, 4)
    mine = [(cta_id() * each + index) * threads + thread_id() for index in range(each)]
    held = [load(points, at=(point, 0), width=4) for point in mine]
    totals = [0.0] * each
    for first in range(0, size("K", multiple_of=threads), threads):
        store(tile, load(sources, at=(first + thread_id(), 0), width=4), at=(thread_id(), 0))
        sync_cta()
        for row in range(0, threads, together):
            for step in unroll(together):
                source = load(tile, at=(row + step, 0), width=4)
                for index in unroll(each):
                    square = 0.0
                    for difference in held[index] - source:
                        square = fma(difference, difference, square)
                    totals[index] += exp2(-square)
        sync_cta()
    for point, total in zip(mine, totals, strict=True):
        sums[point] = total


def oracle(points, sources):
    squares = (points**2).sum(1)[:, None] + (sources**2).sum(1) - 2 * points @ sources.T
    return (2.0**-squares).sum(1)


contract = Contract(
    arguments=[
        Input("points", "f32", "N", 4),
        Input("sources", "f32", "K", 4),
        Output("sums", "f32", "N", tolerance=Tolerance(1e-4, 1e-5)),
    ],
    oracle=oracle,
    small={"N": 2048, "K": 256},
)
