"""h = tanh(h w + x), `S` times over. Each step waits for the last, on a warpgroup's 64 rows.

Where a warpgroup has several such `tiles`, one's tanh overlaps the next one's product.
"""

import cake
from cake.harness import Contract, Input, Output, Tolerance
from cake.lang import (
    In,
    Out,
    bf16,
    cta_id,
    f32,
    grid,
    load_fragment,
    mbarrier,
    role,
    size,
    smem,
    store_fragment,
    tanh,
    tma_load,
    wgmma,
)


@cake.kernel
def fixed_point(
    x: In[bf16, "M", "D"],
    w: In[bf16, "D", "D"],
    h: Out[bf16, "M", "D"],
    *,
    D: int = 64,
    S: int = 64,
    teams: int = 1,
    tiles: int = 1,
):
    rows = 64 * teams * tiles
    grid(size("M", max=2**20, multiple_of=rows) // rows)
    weights = smem(bf16, D, D, swizzle=128)
    ready = mbarrier("load")

    with role("load", warps=1):
        tma_load(weights, w, at=(0, 0), signal=ready)
        ready.arrive()

    with role("math", warps=4, instances=teams) as me:
        tops = [64 * ((cta_id() * teams + me.index) * tiles + tile) for tile in range(tiles)]
        inputs = [load_fragment(x, 64, D, at=(top, 0)) for top in tops]
        state = [given.to(f32) for given in inputs]
        ready.wait()
        for _ in range(S):
            operands = [part.to(bf16).as_operand().pin() for part in state]
            products = [wgmma(operand, weights.T) for operand in operands]
            state = [
                tanh(product.wait() + given.to(f32))
                for product, given in zip(products, inputs, strict=True)
            ]
        for top, part in zip(tops, state, strict=True):
            store_fragment(h, part.to(bf16), at=(top, 0))


def oracle(x, w, S, xp):
    h = x
    for _ in range(S):
        h = xp.tanh(h @ w.T + x)
    return h


contract = Contract(
    arguments=[
        Input("x", "bf16", "M", "D"),
        # Small enough that each step shrinks the errors of the last.
        Input("w", "bf16", "D", "D", value=lambda random, D: random.normal((D, D)) * 0.3 / D**0.5),
        Output("h", "bf16", "M", "D", tolerance=Tolerance(2**-8, 1e-2)),
    ],
    oracle=oracle,
    small={"M": 256, "D": 64, "S": 3},
    flops=lambda M, D, S: 2 * M * D * D * S,
)
