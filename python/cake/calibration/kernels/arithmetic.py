"""The arithmetic pipes, shuffles and the instruction cache."""

from collections.abc import Callable
from typing import Any

import cake
from cake.lang import (
    InOut,
    bf16,
    cta_id,
    exp2,
    f32,
    fma,
    i32,
    maximum,
    minimum,
    rsqrt,
    shuffle_xor,
    thread_id,
    unroll,
    vector,
    warp_id,
    where,
)

# The operations in one trip of `chains`, over all of a warp's chains.
OPERATIONS = 128


def _paired(value: Any) -> Any:
    return vector([value]).bitcast(bf16)


# Each takes a chain's last two values and a run-time constant, in a form that no compiler folds.
_ON_FLOATS: dict[str, Callable[[Any, Any, Any], Any]] = {
    "fma": lambda a, b, k: fma(b, k, a),
    "add": lambda a, b, k: b + a,
    "exp2": lambda a, b, k: exp2(b),
    "rsqrt": lambda a, b, k: rsqrt(b),
    "divide": lambda a, b, k: k / b,
    # Without `abs`, a value would be converted alone and used twice.
    "narrow": lambda a, b, k: vector([abs(a), b]).to(bf16).bitcast(f32)[0],
    "to_integer": lambda a, b, k: b.to(i32).bitcast(f32),
    "to_float": lambda a, b, k: b.bitcast(i32).to(f32),
    "half_fma": lambda a, b, k: fma(_paired(b), _paired(k), _paired(a)).bitcast(f32)[0],
    "shuffle": lambda a, b, k: shuffle_xor(b, 1),
    # Two instructions each.
    "min_max": lambda a, b, k: minimum(maximum(b, k), a),
    "compare_select": lambda a, b, k: where(b < k, a, b),
    "fma_max": lambda a, b, k: maximum(fma(b, k, k), a),
    "fma_exp2": lambda a, b, k: exp2(fma(b, k, a)),
    "narrow_exp2": lambda a, b, k: exp2(vector([abs(a), b]).to(bf16).bitcast(f32)[0]),
}
_ON_INTEGERS: dict[str, Callable[[Any, Any, Any], Any]] = {
    "integer_multiply": lambda a, b, k: b * a + k,
    "integer_divide": lambda a, b, k: maximum(b, 0) // maximum(k, 1) + a,
    # Two instructions.
    "integer_add_xor": lambda a, b, k: (b + k) ^ a,
}
OPERATORS = _ON_FLOATS | _ON_INTEGERS


def advance_chains(op: str, count: int, operations: int, trips: Any, one: Any) -> Any:
    dtype = i32 if op in _ON_INTEGERS else f32
    seeds = [(one * (chain + 1) + thread_id().to(f32)).to(dtype) for chain in range(count + 1)]
    older, newer = seeds[1:], seeds[:-1]
    constant = (3 * one).to(dtype)
    for _ in range(trips):
        for step in unroll(operations):
            chain = step % count
            result = OPERATORS[op](older[chain], newer[chain], constant)
            older[chain], newer[chain] = newer[chain], result
    return sum(newer).to(f32)


@cake.kernel(warps=16, grid=lambda C: C)
def chains(
    sink: InOut[f32, "C", 1024],
    warps: i32,
    trips: i32,
    one: f32,
    *,
    op: str = "fma",
    count: int = 1,
    operations: int = OPERATIONS,
) -> None:
    """The first `warps` warps each advance `count` independent chains of `op`."""
    if warp_id() < warps:
        sink[cta_id(), thread_id()] = advance_chains(op, count, operations, trips, one)


@cake.kernel(warps=1)
def branches(sink: InOut[f32, 1024], trips: i32, one: f32) -> None:
    """A loop whose trips cannot be counted in advance, and so cannot be unrolled."""
    total, count = 0.0, 0
    while (total < trips.to(f32)) & (count < trips):
        total += one
        count += 1
    sink[thread_id()] = total
