"""y = 2 x. A thread takes `depth` vectors of `width`, interleaved with others or in a run."""

import cake
from cake.harness import Contract, Input, Output
from cake.lang import In, Out, cdiv, cta_id, f32, grid, load, size, store, thread_id, unroll


@cake.kernel(warps=lambda warps: warps)
def double(
    x: In[f32, "N"],
    y: Out[f32, "N"],
    *,
    warps: int = 8,
    width: int = 4,
    depth: int = 2,
    interleaved: bool = True,
):
    N, threads = size("N", multiple_of=4), 32 * warps
    grid(cdiv(N, threads * depth * width))
    across, along = (1, threads) if interleaved else (depth, 1)
    first = cta_id() * threads * depth + thread_id() * across
    places = [(first + piece * along) * width for piece in range(depth)]
    held = [load(x, at=place, width=width, mask=place < N) for place in places]
    for place, values in unroll(zip(places, held, strict=True)):
        store(y, 2 * values, at=place, mask=place < N)


contract = Contract(
    arguments=[Input("x", "f32", "N"), Output("y", "f32", "N")],
    oracle=lambda x: 2 * x,
    small={"N": 5000},
)
