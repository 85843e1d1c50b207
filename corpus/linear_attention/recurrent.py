"""What the decoding kernels share: the delta rule token by token, on states held in registers.

A state is stored value by key, and its rows never meet, so a CTA takes a few rows of one head and
a few lanes take each row. All the time goes to moving states. The CTA therefore asks for its rows
as soon as it knows their slot; while they travel, each warp turns one token's inputs into what the
rows need, and leaves that in shared memory.
"""

from operator import add

from gates import log_decay, logistic

from cake.lang import (
    bf16,
    cta_id,
    exp,
    f32,
    fma,
    grid,
    lane_id,
    load,
    maximum,
    minimum,
    precondition,
    require,
    rsqrt,
    size,
    smem,
    store,
    sync_cta,
    unroll,
    vector,
    warp_id,
    warp_reduce,
    where,
)

D, WIDTH = 128, 4
QUERY, KEY, VALUE, DECAY = range(4)


def dot(left, right, lanes):
    """Of two rows that lie across `lanes` lanes, as lists of vectors."""
    terms = left[0] * right[0]
    for x, y in zip(left[1:], right[1:], strict=True):
        terms = fma(x, y, terms)
    return warp_reduce(add, (terms[0] + terms[1]) + (terms[2] + terms[3]), lanes=lanes)


def unit(x):
    return x * rsqrt(dot([x], [x], 32) + 1e-6)


def channels(tensor, at, mask=None):
    """The lane's part of a head's channels, or the number that stands for them all."""
    if len(tensor.shape) == len(at):
        return vector([load(tensor, at=at, mask=mask)] * WIDTH)
    return load(tensor, at=(*at, WIDTH * lane_id()), width=WIDTH, mask=mask)


def decode(
    q, k, v, g, beta, A_log, dt_bias, slots, accepted, pool, o, scale, lower_bound,
    *, gate, sigmoid, normalize, warps, lanes, depth, reads, writes,
):  # fmt: skip
    """The body of a kernel of `warps` warps, in which `lanes` lanes share `depth` rows."""
    T, rows = slots.shape[1], warps * 32 // lanes * depth
    assert 1 <= T <= 8, "decoding takes 1 to 8 tokens of each sequence"
    assert D % rows == 0, "the rows of a CTA must divide a state"
    B, G, H = size("B", max=65535), size("G", max=1024), size("H", max=1024)
    require(H % G == 0, "the value heads must be a multiple of the key heads")
    precondition(slots, min=-1, max=size("P") - 1, distinct=True)
    precondition(accepted, min=1, max=T)
    grid(D // rows, H, B)
    tokens, strengths = smem(f32, T, 4, D), smem(f32, T)

    head, b, lane = cta_id(1), cta_id(2), lane_id()
    key_head = minimum(head // maximum(H // G, 1), G - 1)
    places = [slots[b, t] for t in range(T)]
    last = accepted[b] - 1 if T > 1 else 0
    rate, bias = A_log[head], channels(dt_bias, (head,))
    mine = [first + warp_id() for first in range(0, T, warps)]
    fetched = [
        [channels(x, (b, t, h), t < T) for x, h in ((q, key_head), (k, key_head))]
        + [channels(x, (b, t, head), t < T) for x in (v, g, beta)]
        for t in mine
    ]

    source = places[0]
    for t in unroll(1, T):
        source = where(last == t, places[t], source)
    # The bound changes no value, but spares the checker a proof for each choice.
    live, source = source >= 0, minimum(source, pool.shape[0] - 1)
    top = cta_id(0) * rows + warp_id() * (rows // warps) + lane // lanes
    my_rows = [top + i * (32 // lanes) for i in range(depth)]
    columns = [first + lane % lanes * WIDTH for first in range(0, D, lanes * WIDTH)]
    held = [
        [load(pool, at=(source, head, r, c), width=WIDTH, mask=live, cache=reads) for c in columns]
        for r in my_rows
    ]

    for t, inputs in zip(mine, fetched, strict=True):
        if t < T:
            query, key, value, logits, strength = [x.to(f32) for x in inputs]
            if normalize:
                query, key = unit(query), unit(key)
            decay = exp(log_decay(gate, logits, exp(rate), bias, lower_bound))
            for part, x in ((QUERY, scale * query), (KEY, key), (VALUE, value), (DECAY, decay)):
                store(tokens, x, at=(t, part, WIDTH * lane))
            store(
                strengths, logistic(strength[0]) if sigmoid else strength[0], at=t, mask=lane == 0
            )
    sync_cta()

    def shared(t, part):
        return [load(tokens, at=(t, part, c), width=WIDTH) for c in columns]

    state = [[x.to(f32) for x in row] for row in held]
    for t, place in enumerate(places):
        decays, keys = shared(t, DECAY), shared(t, KEY)
        for i, r in enumerate(my_rows):
            row = [x * decay for x, decay in zip(state[i], decays, strict=True)]
            update = strengths[t] * (tokens[t, VALUE, r] - dot(row, keys, lanes))
            state[i] = [fma(key, update, x) for key, x in zip(keys, row, strict=True)]
            for x, c in zip(state[i], columns, strict=True):
                at, kept = (place, head, r, c), live & (place >= 0)
                store(pool, x.to(pool.dtype), at=at, mask=kept, cache=writes)
        queries = shared(t, QUERY)
        for row, r in zip(state, my_rows, strict=True):
            out = where(live, dot(row, queries, lanes), 0.0)
            store(o, out.to(bf16), at=(b, t, head, r), mask=lane % lanes == 0)
