"""y[t] = gate[t] * y[t - 1] + x[t]. A thread has a channel, and loads `ahead` steps at once."""

import cake
from cake.harness import Contract, Input, Output, Tolerance
from cake.lang import In, Out, cta_id, f32, fma, grid, size, thread_id, unroll


@cake.kernel(warps=lambda warps: warps)
def recurrence(
    gate: In[f32, "T", "N"],
    x: In[f32, "T", "N"],
    y: Out[f32, "T", "N"],
    *,
    warps: int = 2,
    ahead: int = 8,
):
    T, N = size("T", max=2**15, multiple_of=32), size("N", max=2**20, multiple_of=32 * warps)
    grid(N // (32 * warps))
    channel, state = cta_id() * 32 * warps + thread_id(), 0.0
    for first in range(0, T, ahead):
        held = [(gate[first + step, channel], x[first + step, channel]) for step in range(ahead)]
        for step in unroll(ahead):
            state = fma(held[step][0], state, held[step][1])
            y[first + step, channel] = state


def oracle(gate, x, T):
    y = x + 0
    for t in range(1, T):
        y[t] += gate[t] * y[t - 1]
    return y


contract = Contract(
    arguments=[
        Input("gate", "f32", "T", "N", value=lambda random, shape: random.uniform(shape)),
        Input("x", "f32", "T", "N"),
        Output("y", "f32", "T", "N", tolerance=Tolerance(1e-5, 1e-5)),
    ],
    oracle=oracle,
    small={"T": 32, "N": 512},
)
