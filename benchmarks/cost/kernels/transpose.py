"""y = x^T, through a square tile in shared memory whose rows have `pad` spare words."""

import cake
from cake.harness import Contract, Input, Output
from cake.lang import In, Out, cta_id, f32, grid, size, smem, sync_cta, thread_id, unroll


@cake.kernel(warps=lambda warps: warps)
def transpose(
    x: In[f32, "M", "N"], y: Out[f32, "N", "M"], *, side: int = 32, warps: int = 4, pad: int = 1
):
    M, N = (size(name, max=2**15, multiple_of=64) for name in ("M", "N"))
    grid(N // side, M // side)
    tile = smem(f32, side, side, pad=pad)
    top, left = cta_id(1) * side, cta_id(0) * side
    places = [divmod(first + thread_id(), side) for first in range(0, side * side, 32 * warps)]
    for row, column in unroll(places):
        tile[row, column] = x[top + row, left + column]
    sync_cta()
    for row, column in unroll(places):
        y[left + row, top + column] = tile[column, row]


contract = Contract(
    arguments=[Input("x", "f32", "M", "N"), Output("y", "f32", "N", "M")],
    oracle=lambda x: x.T,
    small={"M": 64, "N": 128},
)
