"""The gated delta rule over chunks of 16 tokens, for `kda_prefill` and `gdn_prefill`.

A CTA takes one head of one sequence. Each chunk passes four roles in one stage of shared memory:

    load      copies q, k and v.
    prepare   does all that needs no state. Its warps take the chunks in turn.
    state     holds S^T in the accumulators of two warpgroups, 64 value channels in each.
    store     writes the outputs, which `state` has left in the place of v.

With G the running sum of the log-decays, E its last row, and r and s the factors that normalise a
key and a query, `prepare` leaves Kd = k e^G, Qd = q e^G, Kr = k e^(E-G) and two 16x16 matrices:

    T = (I + diag(beta) L)^-1 diag(beta)      L = strict_lower(r Kd (r k e^-G)^T)
    W = scale M T                             M = lower(s Qd (r k e^-G)^T)

That leaves `state` three rounds of products:

    R = V - r Kd S        O = scale s Qd S + W R        S = e^E S + Kr^T (r T R)

Factors of a token, such as r, never touch a tile. They go into T and W, or onto a product's result.

The two kernels differ in their gate. It has `begin()` and `fetch(token)` for its loads from global
memory, `copy(slot, token)` and `pad(slot, token)` for a tile of its own, `apply(slot, fetched)` to
give the chunk's `Decayed`, and `restored(stage)` for the tile that holds Kr.
"""

from dataclasses import dataclass
from math import e, log2
from typing import Any

from gates import logistic

from cake.lang import (
    accumulator,
    bf16,
    cdiv,
    cta_id,
    f16,
    f32,
    fence_proxy,
    fma,
    fragment,
    grid,
    i32,
    lane_id,
    ldmatrix,
    load,
    load_fragment,
    maximum,
    mbarrier,
    minimum,
    mma,
    pack,
    party,
    pipeline,
    precondition,
    require,
    role,
    rsqrt,
    shuffle,
    size,
    smem,
    stmatrix,
    store,
    store_fragment,
    sync_warp,
    tma_load,
    unroll,
    vector,
    wait_all,
    wgmma,
    where,
)

CHUNK, D = 16, 128
LOG2_E = log2(e)


def dots(a, b, into=None):
    """`into + a @ b^T` for 16-bit accumulators, which need not move to be either operand."""
    return mma(a.as_operand(), b.as_operand_b(transposed=True), into=into)


def across(rows):
    """A value for each of 16 rows, as one for each column."""
    held, first = rows.unpack(), 8 * (lane_id() % 4)
    return pack([shuffle(x, first + 4 * i) for x in held for i in range(2)], 1, CHUNK, "mma_acc")


def add_squares(tile, sums=None):
    """Adds up each row's squares, in every column of a narrow accumulator."""
    ones = fragment(1, tile.dtype, tile.shape[1], 8, "mma_b")
    return mma((tile * tile).as_operand(), ones, into=sums)


def square():
    """Zeros for each pair of a chunk's tokens, with the row and the column of each."""
    zeros = fragment(0, f32, CHUNK, CHUNK, "mma_acc")
    return zeros, zeros.row_index(), zeros.column_index()


def invert(lower):
    """(I - lower)^-1 and its transpose, for a strictly lower triangle.

    Inverted diagonal blocks are joined in pairs. Each step gives entries of the true inverse, which
    are at most 1, where a series of powers would cancel large terms for near-parallel keys.
    """
    _, row, column = square()
    lower = lower.to(f16)
    unit = where(row == column, f32(1), f32(0))
    pairs = where(row ^ column == 1, lower, 0.0)
    inverse, turned = unit + pairs.to(f32), dots(unit.to(f16), pairs, into=unit)
    for width in (2, 4, 8):
        between = dots(turned.to(f16), where((row ^ column) // width == 1, lower, 0.0)).to(f16)
        inverse, turned = (
            dots(inverse.to(f16), between, into=inverse),
            dots(between, inverse.to(f16), into=turned),
        )
    return inverse, turned


@dataclass
class Decayed:
    """What a gate makes of a chunk. Its tiles of Kd, Qd and Kr may lack a factor for each token."""

    key_key: Any  # Kd (k e^-G)^T
    query_key: Any  # Qd (k e^-G)^T
    key_squares: Any  # from `add_squares`
    query_squares: Any
    from_start: Any  # what Kd and Qd lack
    to_end: Any  # what Kr lacks


class Chunks:
    """Declare it before the roles, then call `run`. A state has `decays` different decays."""

    def __init__(self, cu_seqlens, *, stages: int, preparers: int, decays: int):
        assert preparers in (4, 6), "4 warps fill a warpgroup, and 6 fill two with the small roles"
        assert stages % preparers == 0, "a stage keeps its warp: `preparers` must divide `stages`"
        self.tokens = size("T", max=2**26)
        self.sequences = size("N1", min=2, max=2**16) - 1
        precondition(cu_seqlens, min=0, max=self.tokens, sorted=True)
        grid(size("H", max=1024), self.sequences)
        self.head, self.sequence = cta_id(0), cta_id(1)
        self.start, self.end = (cu_seqlens[self.sequence + i].to(i32) for i in range(2))
        self.count = cdiv(maximum(self.end - self.start, 0), CHUNK)

        self.stages, self.preparers = stages, preparers
        self.keys_queries = smem(bf16, 2 * CHUNK, D, swizzle=128, stages=stages)
        self.values = smem(bf16, CHUNK, D, swizzle=128, stages=stages)
        self.matrices = smem(bf16, 2, CHUNK, CHUNK, swizzle=32, stages=stages)
        self.factors = smem(f32, 2, CHUNK, stages=stages)
        self.decays = smem(f32, decays, stages=stages)
        one = party("prepare", instances=1)
        self.ring = pipeline(stages, producer="load", consumers=[one, "store"])
        self.prepared = mbarrier(one, count=stages)
        self.advanced = mbarrier("state", count=stages)

    def keys(self, stage):
        return self.keys_queries[stage].rows(0, CHUNK)

    def queries(self, stage):
        return self.keys_queries[stage].rows(CHUNK, CHUNK)

    def copy(self, tile, tensor, token, slot):
        tma_load(tile, tensor, at=(token, self.head, 0), dims=(0, 2), signal=slot)

    def by_token(self, tensor, token):
        """A chunk of a [T, H] tensor, as a vector of rows."""
        at, inside = (token, self.head), square()[1] < self.end - token
        return load_fragment(tensor, CHUNK, 1, at=at, dims=(0,), layout="mma_acc", mask=inside)

    def pad(self, tile, token, value):
        """Overwrites the rows that belong to a later sequence, whatever they hold."""
        for row in range(minimum(maximum(self.end - token, 0), CHUNK), CHUNK):
            store(tile, vector([tile.dtype(value)] * 4), at=(row, 4 * lane_id()))
        sync_warp()

    def run(
        self, gate, q, k, v, beta, initial, o, final, scale,
        *, has_initial, has_final, normalize, sigmoid,
    ):  # fmt: skip
        for name, present, what in (("Ni", has_initial, "initial"), ("Nf", has_final, "final")):
            wanted = "a state for each sequence" if present else "no states"
            count = self.sequences if present else 0
            require(size(name, min=0) == count, f"`{what}` must have {wanted}")
        large, middle, small = (168, 136, 40) if self.preparers == 4 else (144, 112, 112)

        with role("load", warps=1, registers=small):
            for n in range(self.count):
                slot, token = self.ring.acquire(), self.start + n * CHUNK
                gate.copy(slot, token)
                self.copy(self.keys(slot), k, token, slot)
                self.copy(self.queries(slot), q, token, slot)
                self.copy(self.values[slot], v, token, slot)
                slot.commit()

        with role("prepare", warps=1, instances=self.preparers, registers=middle) as me:
            gate.begin()
            self.ring.skip(me.index)
            for n in range(me.index, self.count, self.preparers):
                token = self.start + n * CHUNK
                betas, fetched = self.by_token(beta, token), gate.fetch(token)
                slot = self.ring.wait()
                if self.end - token < CHUNK:
                    for tile in (self.keys(slot), self.queries(slot), self.values[slot]):
                        self.pad(tile, token, 0)
                    gate.pad(slot, token)
                decayed = gate.apply(slot, fetched)
                betas = logistic(betas.to(f32)) if sigmoid else betas.to(f32)
                self.solve(slot, decayed, betas, scale, normalize)
                fence_proxy()
                self.prepared[slot].arrive()
                slot.release(fence=False)
                self.ring.skip(self.preparers - 1)

        with role("state", warps=4, instances=2, registers=large) as me:
            at = (self.sequence, self.head, 64 * me.index, 0)
            state = accumulator(f32, 64, D)
            if has_initial:
                state = load_fragment(initial, 64, D, at=at).to(f32)
            for n in range(self.count):
                use, stage = divmod(n, self.stages)
                self.prepared[stage].wait(use)
                state = self.advance(state, stage, 64 * me.index, gate.restored(stage))
                self.advanced[stage].arrive()
            if has_final:
                store_fragment(final, state.to(final.dtype), at=at)

        with role("store", warps=1, registers=small):
            self.write(o)

    def solve(self, stage, decayed, betas, scale, normalize):
        """Leaves r T and W in the stage, and the factors of Kd S and Qd S."""
        _, row, column = square()

        def unit(squares):
            return rsqrt(pack(list(squares.unpack())[::2], CHUNK, 1, "mma_acc") + 1e-6)

        r, s = unit(decayed.key_squares) if normalize else 1.0, unit(decayed.query_squares)
        r_across, betas_across = across(r) if normalize else 1.0, across(betas)
        lower = where(column < row, decayed.key_key * r_across * (-betas * r), 0.0)
        inverse, turned = invert(lower)
        # M is normalised in any case, so that f16 holds it.
        scores = where(column <= row, decayed.query_key * r_across * s, 0.0)
        mixed = dots(scores.to(f16), turned.to(f16)) * (betas_across * scale)
        stmatrix(self.matrices[stage, 0], (inverse * betas_across * (r * decayed.to_end)).to(bf16))
        stmatrix(self.matrices[stage, 1], (mixed if normalize else mixed / s).to(bf16))
        lacking = fragment(1, f32, CHUNK, 1, "mma_acc") * decayed.from_start
        store_fragment(self.factors[stage, 0], lacking * -r)
        store_fragment(self.factors[stage, 1], lacking * (scale * s if normalize else scale))

    def advance(self, state, stage, channel, restored):
        """One chunk of one warpgroup. Everything is transposed: rows are value channels."""
        recalled = wgmma(state.to(bf16).as_operand(), self.keys_queries[stage].T)
        values, decays = self.values[stage].columns(channel, 64).T, self.decays[stage]
        given = ldmatrix(values, "wgmma_acc").to(f32)
        of_keys, of_queries = (load_fragment(self.factors[stage, i], 1, CHUNK) for i in range(2))
        both = recalled.wait()
        state = state * (load_fragment(decays, 1, D) if decays.shape[0] == D else decays[0])
        residual = fma(both[:, :CHUNK], of_keys, given).to(bf16).as_operand()
        from_state = both[:, CHUNK:] * of_queries
        update = wgmma(residual, self.matrices[stage, 0].T)
        outputs = wgmma(residual, self.matrices[stage, 1].T, into=from_state)
        update, outputs = wait_all(update, outputs)
        following = wgmma(update.to(bf16).as_operand(), restored, into=state)
        stmatrix(values, outputs.to(bf16))
        return following.wait()

    def write(self, o):
        """Half a warp writes a row. Rows before the first sequence and after the last are zero."""
        above, column = lane_id() // 16, 8 * (lane_id() % 16)

        def put(values, token, end):
            store(o, values, at=(token + above, self.head, column), mask=token + above < end)

        for n in range(self.count):
            slot = self.ring.take()
            self.advanced[slot].wait(n // self.stages)
            for top in unroll(0, CHUNK, 8):
                rows = range(top, top + 8, 2)
                held = [load(self.values[slot], at=(row + above, column), width=8) for row in rows]
                for row, values in zip(rows, held, strict=True):
                    put(values, self.start + n * CHUNK + row, self.end)
            slot.release()
        before = (0, where(self.sequence == 0, self.start, 0))
        after = (self.end, where(self.sequence == self.sequences - 1, self.tokens, 0))
        for first, end in (before, after):
            for token in range(first, end, 2):
                put(vector([bf16(0)] * 8), token, end)
