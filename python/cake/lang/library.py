"""Helpers written in the language. Their ops carry the line that calls them."""

from collections.abc import Callable, Iterator
from typing import Any

from cake.lang.functions import cdiv, maximum, minimum
from cake.lang.interpreter.loops import unroll
from cake.lang.sync import sync_team
from cake.lang.threads import cluster_rank, cta_id, grid_size, lane_id, shuffle_xor, warp_id

Combiner = Callable[[Any, Any], Any]


def warp_reduce(combine: Combiner, value: Any, *, lanes: int = 32) -> Any:
    """Combines `value` over each run of `lanes` lanes of a full warp; every lane gets the result.

    `value` is a scalar, a vector or a tuple of those. `combine` is associative and commutative.
    """
    assert lanes in (1, 2, 4, 8, 16, 32), (
        f"`lanes` must be a power of two up to 32, but got {lanes}"
    )
    for step in unroll(1, lanes.bit_length()):
        value = combine(value, shuffle_xor(value, lanes >> step))
    return value


def team_reduce(combine: Combiner, value: Any, scratch: Any, *, reuse: bool = True) -> Any:
    """Combines a scalar over the team; every thread gets the result.

    `scratch` is a view with exactly one element for each warp of the team. A second barrier makes
    it safe to write again, unless `reuse` is false.
    """
    assert len(scratch.shape) == 1, (
        "`scratch` must have one dimension, with an element for each warp"
    )
    warps = scratch.shape[0]
    value = warp_reduce(combine, value)
    if warps == 1:
        return value
    if lane_id() == 0:
        scratch[warp_id()] = value
    sync_team()
    if warps & (warps - 1) == 0:
        value = warp_reduce(combine, scratch[lane_id() % warps], lanes=warps)
    else:
        value = scratch[0]
        for warp in unroll(1, warps):
            value = combine(value, scratch[warp])
    if reuse:
        sync_team()
    return value


def persistent_tiles(
    shape: tuple[Any, Any], tile: tuple[int, int], *, group: int = 8, cluster: int = 1
) -> Iterator[tuple[Any, Any]]:
    """Yields the (row, column) origins of this CTA's tiles, in a persistent grid of one dimension.

    Tiles are taken column by column within bands of `group` tile rows, so that those in flight
    share their operands in L2. The `cluster` CTAs of a cluster take consecutive rows of one column,
    and equally many tiles; at the lower edge, a CTA's tile may lie wholly outside `shape`.
    """
    height, width = tile
    assert group >= 1 and cluster >= 1, "`group` and `cluster` must be at least 1"
    # With sizes up to 2**20, there are then at most 2**30 tiles.
    assert height * width >= 1024, f"a tile needs 1024 elements or more, but got {height}x{width}"
    rows, columns = cdiv(shape[0], height * cluster), cdiv(shape[1], width)
    band = max(group // cluster, 1)
    for index in range(cta_id() // cluster, rows * columns, grid_size() // cluster):
        if band == 1:
            row, column = divmod(index, columns)
        else:
            band_index, offset = divmod(index, band * columns)
            first = band_index * band
            # The last band may be shorter. The lower bound only makes the division unsigned.
            column, row = divmod(offset, maximum(minimum(rows - first, band), 1))
            row += first
        if cluster > 1:
            row = row * cluster + cluster_rank()
        yield row * height, column * width
