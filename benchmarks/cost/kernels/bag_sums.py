"""The sum of the rows that each bag lists. A warp has a bag, and loads `ahead` rows at once."""

import cake
from cake.harness import Contract, Input, Output, Tolerance
from cake.lang import (
    In,
    Out,
    cta_id,
    f32,
    grid,
    i32,
    lane_id,
    load,
    precondition,
    size,
    store,
    unroll,
    vector,
    warp_id,
)

COLUMNS = 128


@cake.kernel(warps=lambda warps: warps)
def bag_sums(
    table: In[f32, "R", COLUMNS],
    bags: In[i32, "B", "L"],
    sums: Out[f32, "B", COLUMNS],
    *,
    warps: int = 4,
    ahead: int = 4,
):
    B, L = size("B", max=2**20, multiple_of=warps), size("L", max=2**10, multiple_of=ahead)
    precondition(bags, min=0, max=size("R") - 1)
    grid(B // warps)
    bag, column = cta_id() * warps + warp_id(), 4 * lane_id()
    total = vector([f32(0)] * 4)
    for first in range(0, L, ahead):
        rows = [bags[bag, first + step] for step in range(ahead)]
        for row in unroll(rows):
            total += load(table, at=(row, column), width=4)
    store(sums, total, at=(bag, column))


def distinct_rows(random, R, B, L):
    return random.uniform((R,)).argsort()[: B * L].reshape(B, L)


contract = Contract(
    arguments=[
        Input("table", "f32", "R", COLUMNS),
        Input("bags", "i32", "B", "L", value=distinct_rows),
        Output("sums", "f32", "B", COLUMNS, tolerance=Tolerance(1e-5, 1e-5)),
    ],
    oracle=lambda table, bags: table[bags].sum(1),
    small={"R": 600, "B": 32, "L": 16},
    traffic=lambda B, L: 4 * B * (L + (L + 1) * COLUMNS),
)
