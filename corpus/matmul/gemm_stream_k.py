"""c = a b^T for shapes with too few tiles to fill the card, or with a poor last wave.

Full waves of tiles are computed whole, and the clusters share out the steps along K of the rest.
Adding up their parts takes several microseconds, which a tile of another width may save. So the
program estimates the time of each, in steps of one column, and takes the least.
"""

from typing import NamedTuple

from stream_k_kernels import TILE_K, add_parts, count_tiles, multiply

import cake
from cake.lang import (
    In,
    Out,
    Scalar,
    bf16,
    cdiv,
    f32,
    maximum,
    minimum,
    multiprocessors,
    size,
    where,
    workspace,
)

# By the CTAs of a cluster and the width of their tile: the stages, and the time of a step.
TILES = {(1, 128): (6, 175), (2, 128): (6, 140), (2, 176): (5, 188), (2, 256): (4, 268)}
# The time of the second launch, and that of a part for each of its columns.
LAUNCH_TIME, PART_TIME = 2000, 7
L2_ELEMENTS = 2**24
# Shorter shares, or more of them to a tile, would take longer to add up than to compute.
LEAST_SHARE, MOST_PARTS = 4, 16


class Plan(NamedTuple):
    time: Scalar
    cut: Scalar
    steps: Scalar
    share: Scalar
    workers: Scalar


def plan(cluster, width, step_time):
    M, N, K = size("M"), size("N"), size("K", max=2**18, multiple_of=8)
    rows, columns = count_tiles(cluster, width)
    steps, workers = cdiv(K, TILE_K), maximum(multiprocessors() // cluster, 1)
    waves, rest = divmod(rows * columns, workers)

    # If every tile is cut alike, clusters read the same operands at the same time, and leave one
    # part each. With equal shares they leave two, and each reads for itself, so L2 must hold all.
    least = minimum(maximum(cdiv(steps, MOST_PARTS), LEAST_SHARE), steps)
    even = maximum(cdiv(steps, workers // maximum(rest, 1)), least)
    equal = maximum(cdiv(rest * steps, workers), least)
    even_time = even * step_time + LAUNCH_TIME + PART_TIME * width
    equal_time = equal * step_time + LAUNCH_TIME + 2 * PART_TIME * width
    is_even = (even_time <= equal_time) | (M + N > L2_ELEMENTS // K)
    cut_time = where(is_even, even_time, equal_time)
    whole_time = where(rest > 0, steps * step_time, 0)
    time = waves * steps * step_time + minimum(whole_time, cut_time)

    cut, share = where(cut_time < whole_time, rest, 0), where(is_even, even, equal)
    steps = where(is_even, cdiv(steps, even) * even, steps)
    busy = minimum(maximum(cdiv(cut * steps, share), rows * columns - cut), workers)
    return Plan(time, cut, steps, share, busy)


@cake.program(target="sm_90a")
def gemm_stream_k(
    a: In[bf16, "M", "K"],
    b: In[bf16, "N", "K"],
    c: Out[bf16, "M", "N"],
    *,
    tile_n: int = 0,
    cluster: int = 0,
):
    """`tile_n` and `cluster`, unless 0, narrow the choice of tiles."""
    tiles = [tile for tile in TILES if cluster in (0, tile[0]) and tile_n in (0, tile[1])]
    assert tiles, f"`cluster` and `tile_n` must fit one of {list(TILES)}"
    plans = {tile: plan(*tile, TILES[tile][1]) for tile in tiles}
    parts = workspace(f32, maximum(multiprocessors(), 2), 2, 8, 16, 256)

    def launch_fastest(tile, *others):
        time, cut, steps, share, workers = plans[tile]
        if others and any(plans[other].time < time for other in others):
            launch_fastest(*others)
        else:
            options = {"cluster": tile[0], "width": tile[1]}
            multiply(a, b, c, parts, cut, steps, share, workers, **options, stages=TILES[tile][0])
            if cut > 0:
                add_parts(parts, c, cut, steps, share, **options)

    launch_fastest(*tiles)
