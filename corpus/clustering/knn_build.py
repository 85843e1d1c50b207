"""Each point's k nearest in its own set, itself included: a search with the points as queries."""

from knn_search import search

import cake
from cake.lang import (
    DType,
    In,
    Out,
    align,
    bf16,
    f32,
    i32,
    size,
)


@cake.program(target="sm_90a")
def knn_build(
    points: In["dtype", "N", "D"],
    neighbours: Out[i32, "N", "K", align(4)],
    distances: Out[f32, "N", "K", align(4)],
    *,
    dtype: DType = bf16,
    width: int = 128,
    group: int = 8,
    fused: bool = False,
    abreast: int = 1,
    warps: int = 1,
):
    size("N", max=2**20)
    size("D", min=8, max=width, multiple_of=8)
    search(
        points,
        points,
        neighbours,
        distances,
        width=width,
        dtype=dtype,
        group=group,
        fused=fused,
        abreast=abreast,
        warps=warps,
    )
