"""The sums of the columns of each matrix of a batch. A CTA streams one matrix through a ring."""

import cake
from cake.harness import Contract, Input, Output, Tolerance
from cake.lang import (
    In,
    Out,
    cta_id,
    f32,
    pipeline,
    role,
    smem,
    tma_load,
    unroll,
)

COLUMNS = 128


@cake.kernel(grid=lambda B: B)
def column_sums(
    x: In[f32, "B", "R", COLUMNS], sums: Out[f32, "B", COLUMNS], *, rows: int = 16, stages: int = 4
):
    tiles = smem(f32, rows, COLUMNS, stages=stages)
    ring = pipeline(stages, producer="load", consumer="add")

    with role("load", warps=1):
        for top in range(0, x.shape[1], rows):
            slot = ring.acquire()
            tma_load(tiles[slot], x, at=(cta_id(), top, 0), signal=slot)
            slot.commit()

    with role("add", warps=COLUMNS // 32) as me:
        total = 0.0
        for _ in range(0, x.shape[1], rows):
            slot = ring.wait()
            for row in unroll(rows):
                total += tiles[slot][row, me.thread]
            slot.release()
        sums[cta_id(), me.thread] = total


contract = Contract(
    arguments=[
        Input("x", "f32", "B", "R", COLUMNS),
        Output("sums", "f32", "B", COLUMNS, tolerance=Tolerance(1e-4, 1e-4)),
    ],
    oracle=lambda x: x.sum(1),
    small={"B": 2, "R": 100},
)
