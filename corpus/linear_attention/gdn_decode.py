"""Gated DeltaNet for T new tokens of each sequence; `recurrent` has the schedule."""

from recurrent import D, decode

import cake
from cake.lang import DType, In, InOut, Out, align, bf16, f32, i32


@cake.kernel(target="sm_90a", warps=lambda warps: warps)
def gdn_decode(
    q: In[bf16, "B", "T", "G", D],
    k: In[bf16, "B", "T", "G", D],
    v: In[bf16, "B", "T", "H", D],
    g: In["decay", "B", "T", "H", align(4)],
    beta: In[bf16, "B", "T", "H", align(2)],
    A_log: In[f32, "H", align(4)],
    dt_bias: In[f32, "H", align(4)],
    slots: In[i32, "B", "T", align(4)],
    accepted: In[i32, "B", align(4)],
    pool: InOut["state", "P", "H", D, D],
    o: Out[bf16, "B", "T", "H", D],
    scale: f32,
    lower_bound: f32,
    *,
    T: int = 1,
    G: int = 16,
    H: int = 32,
    decay: DType = bf16,
    state: DType = f32,
    gate: str = "softplus",
    sigmoid: bool = True,
    normalize: bool = True,
    warps: int = 8,
    lanes: int = 16,
    depth: int = 2,
):
    decode(
        q, k, v, g, beta, A_log, dt_bias, slots, accepted, pool, o, scale, lower_bound,
        gate=gate, sigmoid=sigmoid, normalize=normalize, warps=warps, lanes=lanes, depth=depth,
    )  # fmt: skip
