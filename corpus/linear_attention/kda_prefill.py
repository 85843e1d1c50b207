"""Kimi Delta Attention over whole sequences: `chunked`'s schedule, with a decay for each channel.

The running sum of a chunk's log-decays is a product with a triangle of ones. It starts from half of
its range, so that e^G and e^-G both fit bf16, and the products take that offset out again. A
token's decay counts as at least 2^-13, a 32nd of bf16's precision, which keeps that range to 2^208.
"""

from math import inf

from chunked import CHUNK, LOG2_E, Chunks, D, Decayed, add_squares, dots, square
from gates import log_decay

import cake
from cake.lang import (
    DType,
    In,
    Out,
    align,
    bf16,
    ceil,
    divide,
    exp,
    exp2,
    f16,
    f32,
    fma,
    fragment,
    i32,
    instance_id,
    lane_id,
    ldmatrix,
    load,
    load_fragment,
    maximum,
    minimum,
    pack,
    shuffle,
    smem,
    stmatrix,
    store,
    store_fragment,
    sync_warp,
    tanh,
    unroll,
    where,
)

STEEPEST = 13.0
# Channels are prepared this many at a time.
WIDTH = 16


def last_row(tile):
    held = tile.unpack()
    lower = [held[4 * block + 2 + i] for block in range(tile.shape[1] // 8) for i in range(2)]
    return pack([shuffle(x, 28 + lane_id() % 4) for x in lower], 1, tile.shape[1], "mma_acc")


class ChannelGate:
    """Turns the tiles of k and q into Kd and Qd, and that of g into Kr if it has the room."""

    def __init__(self, chunks, form, g, A_log, dt_bias, lower_bound):
        self.chunks, self.form, self.g = chunks, form, g
        self.A_log, self.dt_bias, self.lower_bound = A_log, dt_bias, lower_bound
        self.gates = smem(g.dtype, CHUNK, D, swizzle=128, stages=chunks.stages)
        # A copy for each warp, which has no registers to spare for it.
        self.biases = smem(f32, chunks.preparers, D)
        self.kept = self.gates
        if g.dtype != bf16:
            self.kept = smem(bf16, CHUNK, D, swizzle=128, stages=chunks.stages)

    def begin(self):
        head = self.chunks.head
        self.rate = exp(self.A_log[head])
        self.bias, at = self.biases[instance_id()], 4 * lane_id()
        store(self.bias, load(self.dt_bias, at=(head, at), width=4), at=at)
        sync_warp()

    def fetch(self, token):
        return None

    def copy(self, slot, token):
        self.chunks.copy(self.gates[slot], self.g, token, slot)

    def pad(self, slot, token):
        self.chunks.pad(self.gates[slot], token, 0 if self.form == "given" else -inf)

    def restored(self, stage):
        return self.kept[stage]

    def steps(self, slot, first):
        """The base-2 log-decays of some channels, as rows, in f16."""
        view = self.gates[slot].columns(first, WIDTH).T
        bias = load_fragment(self.bias[first : first + WIDTH], WIDTH, 1, layout="mma_acc")
        if view.dtype == bf16:
            g = ldmatrix(view, "mma_acc").to(f32)
        else:
            g = load_fragment(view, WIDTH, CHUNK, layout="mma_acc")
        if self.form == "bounded":
            # As a tanh, the logistic function takes one special instruction and not two.
            half, rate = 0.5 * LOG2_E * self.lower_bound, 0.5 * self.rate
            logs = fma(tanh(fma(g, rate, rate * bias)), half, half)
        else:
            logs = LOG2_E * log_decay(self.form, g, self.rate, bias, self.lower_bound)
        return maximum(logs.to(f16), -STEEPEST)

    def apply(self, slot, _):
        chunks, (_, row, column) = self.chunks, square()
        steepest = f32(STEEPEST)
        if self.form == "bounded":
            steepest = minimum(-LOG2_E * self.lower_bound, steepest)
        # As a whole number, it leaves channels that hardly decay with factors that bf16 holds.
        offset, triangle = ceil(CHUNK / 2 * steepest), where(column <= row, f16(1), f16(0))

        def running_sums(first):
            start = fragment(offset, f32, CHUNK, WIDTH, "mma_acc")
            return dots(triangle, self.steps(slot, first), into=start)

        key_key = query_key = key_squares = query_squares = None
        following = running_sums(0)
        for first in unroll(0, D, WIDTH):
            tiles = chunks.keys(slot), chunks.queries(slot), self.kept[slot]
            keys, queries, restored = (tile.columns(first, WIDTH) for tile in tiles)
            k, q, sums = ldmatrix(keys, "mma_acc"), ldmatrix(queries, "mma_acc"), following
            # No load can rise above the stores below, so the next channels start here.
            if first + WIDTH < D:
                following = running_sums(first + WIDTH)
            decay = exp2(sums)
            whole, growth = last_row(decay), divide(1.0, decay, approximate=True)
            kd, qd = k * decay.to(bf16), q * decay.to(bf16)
            ki = k * growth.to(bf16)
            key_squares, query_squares = add_squares(k, key_squares), add_squares(q, query_squares)
            key_key, query_key = dots(kd, ki, key_key), dots(qd, ki, query_key)
            stmatrix(keys, kd)
            stmatrix(queries, qd)
            # In fp32 the two factors cancel for the last tokens, which matter most to the state.
            stmatrix(restored, k * (growth * whole).to(bf16))
            store_fragment(chunks.decays[slot, first : first + WIDTH], whole)
        sync_warp()
        at, back = (slot.stage, 4 * lane_id()), exp2(-offset)
        store(chunks.decays, load(chunks.decays, at=at, width=4) * back, at=at)
        return Decayed(key_key, query_key, key_squares, query_squares, from_start=back, to_end=1.0)


@cake.kernel(target="sm_90a")
def kda_prefill(
    q: In[bf16, "T", "H", 128],
    k: In[bf16, "T", "H", 128],
    v: In[bf16, "T", "H", 128],
    g: In["decay", "T", "H", 128],
    beta: In[bf16, "T", "H", align(2)],
    A_log: In[f32, "H", align(4)],
    dt_bias: In[f32, "H", 128],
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
    gate: str = "bounded",
    has_initial: bool = True,
    has_final: bool = True,
    normalize: bool = True,
    sigmoid: bool = True,
    stages: int = 12,
    preparers: int = 6,
):
    if decay != bf16:
        # Wider gates leave room for fewer stages.
        stages, preparers = 8, 4
    chunks = Chunks(cu_seqlens, stages=stages, preparers=preparers, decays=D)
    gates = ChannelGate(chunks, gate, g, A_log, dt_bias, lower_bound)
    chunks.run(
        gates, q, k, v, beta, initial, o, final, scale,
        has_initial=has_initial, has_final=has_final, normalize=normalize, sigmoid=sigmoid,
    )  # fmt: skip
