"""Combines values over a warp or a team."""

from collections.abc import Callable
from operator import add
from typing import Any

from cake.lang.functions import where
from cake.lang.interpreter.loops import unroll
from cake.lang.memory import load, store
from cake.lang.sync import sync_team
from cake.lang.threads import lane_id, shuffle_up, shuffle_xor, warp_id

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


def team_scan(value: Any, scratch: Any) -> Any:
    """The sum of an integer over the team's earlier threads.

    `scratch` has an element for each warp, and may be written again after the team's next barrier.
    """
    total, lane = value, lane_id()
    for distance in (1, 2, 4, 8, 16):
        total += where(lane >= distance, shuffle_up(total, distance), 0)
    store(scratch, total, at=warp_id(), mask=lane == 31)
    sync_team()
    totals = load(scratch, at=lane, mask=lane < scratch.shape[0])
    return total - value + warp_reduce(add, where(lane < warp_id(), totals, 0))
