"""Kimi Delta Attention for T new tokens of each sequence; `recurrent` has the schedule."""

from recurrent import D, decode

import cake
from cake.lang import DType, In, InOut, Out, align, bf16, f32, i32, strided


@cake.kernel(target="sm_90a", warps=lambda warps: warps)
def kda_decode(
    q: In[bf16, "B", "T", "G", D],
    k: In[bf16, "B", "T", "G", D],
    v: In[bf16, "B", "T", "H", D],
    g: In["decay", "B", "T", "H", D],
    beta: In[bf16, "B", "T", "H", align(2)],
    A_log: In[f32, "H", align(4)],
    dt_bias: In[f32, "H", D],
    slots: In[i32, "B", "T", align(4)],
    accepted: In[i32, "B", align(4)],
    pool: InOut["state", "P", "H", D, D, strided],
    o: Out[bf16, "B", "T", "H", D],
    scale: f32,
    lower_bound: f32,
    *,
    T: int = 1,
    G: int = 16,
    H: int = 32,
    decay: DType = bf16,
    state: DType = f32,
    gate: str = "bounded",
    sigmoid: bool = True,
    normalize: bool = True,
    warps: int = 4,
    lanes: int = 16,
    depth: int = 2,
):
    decode(
        q, k, v, g, beta, A_log, dt_bias, slots, accepted, pool, o, scale, lower_bound,
        gate=gate, sigmoid=sigmoid, normalize=normalize, warps=warps, lanes=lanes, depth=depth,
    )  # fmt: skip
