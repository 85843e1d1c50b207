"""Gated DeltaNet over whole sequences: the schedule of `chunked`, with one decay for each head.

That decay is a factor of a token, so the tiles of keys and queries serve as they arrive, and the
decay between two tokens is an exponential of its own. No gate is too steep.
"""

from chunked import LOG2_E, Chunks, Decayed, across, add_squares, dots, square
from gates import log_decay

import cake
from cake.lang import (
    DType,
    In,
    Out,
    align,
    bf16,
    elect,
    exp,
    exp2,
    f32,
    i32,
    ldmatrix,
    maximum,
    where,
)


class HeadGate:
    def __init__(self, chunks, form, g, A_log, dt_bias, lower_bound):
        self.chunks, self.form, self.g = chunks, form, g
        self.A_log, self.dt_bias, self.lower_bound = A_log, dt_bias, lower_bound

    def begin(self):
        self.rate, self.bias = exp(self.A_log[self.chunks.head]), self.dt_bias[self.chunks.head]

    def fetch(self, token):
        return self.chunks.by_token(self.g, token), self.chunks.end - token

    def copy(self, slot, token):
        pass

    def pad(self, slot, token):
        pass

    def restored(self, stage):
        return self.chunks.keys(stage)

    def apply(self, slot, fetched):
        chunks, (g, tokens_left), (_, row, column) = self.chunks, fetched, square()
        logs = LOG2_E * log_decay(self.form, g.to(f32), self.rate, self.bias, self.lower_bound)
        # Below 2^-128 a decay is zero in any case, and the sums keep their precision.
        steps = across(where(row < tokens_left, maximum(logs, -128.0), 0.0))
        so_far, rest = where(column <= row, steps, 0.0).sum(), where(column > row, steps, 0.0).sum()
        between, whole = exp2(so_far - across(so_far)), exp2((so_far + rest).unpack()[0])
        with elect():
            chunks.decays[slot.stage, 0] = whole
        k, q = ldmatrix(chunks.keys(slot), "mma_acc"), ldmatrix(chunks.queries(slot), "mma_acc")
        products = dots(k, k) * between, dots(q, k) * between
        return Decayed(*products, add_squares(k), add_squares(q), exp2(so_far), exp2(rest))


@cake.kernel(target="sm_90a")
def gdn_prefill(
    q: In[bf16, "T", "H", 128],
    k: In[bf16, "T", "H", 128],
    v: In[bf16, "T", "H", 128],
    g: In["decay", "T", "H", align(4)],
    beta: In[bf16, "T", "H", align(2)],
    A_log: In[f32, "H", align(4)],
    dt_bias: In[f32, "H", align(4)],
    cu_seqlens: In["index", "N1", align(8)],
    initial: In["state", "Ni", "H", 128, 128],
    o: Out[bf16, "T", "H", 128],
    final: Out["state", "Nf", "H", 128, 128],
    scale: f32,
    lower_bound: f32,
    *,
    state: DType = f32,
    index: DType = i32,
    decay: DType = bf16,
    gate: str = "softplus",
    has_initial: bool = True,
    has_final: bool = True,
    normalize: bool = True,
    sigmoid: bool = True,
    stages: int = 8,
    preparers: int = 4,
):
    chunks = Chunks(cu_seqlens, stages=stages, preparers=preparers, decays=1)
    gates = HeadGate(chunks, gate, g, A_log, dt_bias, lower_bound)
    chunks.run(
        gates, q, k, v, beta, initial, o, final, scale,
        has_initial=has_initial, has_final=has_final, normalize=normalize, sigmoid=sigmoid,
    )  # fmt: skip
