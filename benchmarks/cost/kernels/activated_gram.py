"""tanh(x)^T tanh(x) for each matrix of a batch, by three roles: load, activate and multiply."""

import cake
from cake.harness import Contract, Input, Output, Tolerance
from cake.lang import (
    In,
    Out,
    accumulator,
    bf16,
    cta_id,
    f32,
    fence_proxy,
    load,
    pipeline,
    role,
    smem,
    store,
    store_fragment,
    tanh,
    tma_load,
    unroll,
    wgmma,
)

COLUMNS, VECTOR = 64, 8


@cake.kernel(grid=lambda B: B)
def activated_gram(
    x: In[bf16, "B", "R", COLUMNS],
    gram: Out[f32, "B", COLUMNS, COLUMNS],
    *,
    rows: int = 128,
    warps: int = 8,
    stages: int = 4,
):
    raw_tiles = smem(bf16, rows, COLUMNS, swizzle=128, stages=stages)
    active_tiles = smem(bf16, rows, COLUMNS, swizzle=128, stages=2)
    raw = pipeline(stages, producer="load", consumer="activate")
    active = pipeline(2, producer="activate", consumer="math")

    with role("load", warps=1):
        for top in range(0, x.shape[1], rows):
            slot = raw.acquire()
            tma_load(raw_tiles[slot], x, at=(cta_id(), top, 0), signal=slot)
            slot.commit()

    with role("activate", warps=warps) as me:
        row, column = me.thread // VECTOR, me.thread % VECTOR * VECTOR
        for _ in range(0, x.shape[1], rows):
            source, target = raw.wait(), active.acquire()
            for first in unroll(0, rows, me.threads // VECTOR):
                values = load(raw_tiles[source], at=(first + row, column), width=VECTOR)
                store(active_tiles[target], tanh(values.to(f32)).to(bf16), at=(first + row, column))
            fence_proxy()
            target.commit()
            source.release(fence=False)

    with role("math", warps=4):
        total = accumulator(f32, COLUMNS, COLUMNS)
        for _ in range(0, x.shape[1], rows):
            slot = active.wait()
            total = wgmma(active_tiles[slot].T, active_tiles[slot], into=total).wait()
            slot.release()
        store_fragment(gram, total, at=(cta_id(), 0, 0))


contract = Contract(
    arguments=[
        Input("x", "bf16", "B", "R", COLUMNS),
        Output("gram", "f32", "B", COLUMNS, COLUMNS, tolerance=Tolerance(2**-8, 5e-3)),
    ],
    oracle=lambda x, xp: xp.tanh(x).mT @ xp.tanh(x),
    small={"B": 2, "R": 300},
    flops=lambda B, R: 2 * B * R * COLUMNS**2,
)
