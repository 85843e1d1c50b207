"""What the decoding kernels share: the delta rule token by token, on states held in registers.

The value channels of a state never meet, so a CTA takes a few of one head and a few lanes take
each. All the time goes to moving states. The CTA therefore asks for its part as soon as it knows
the slot; while that travels, the warps turn the tokens' inputs into what the recurrence needs.
The outputs leave together at the end, since writes of less than a sector slow memory down.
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
    minimum,
    precondition,
    rsqrt,
    shuffle_xor,
    size,
    smem,
    store,
    sync_cta,
    sync_warp,
    thread_id,
    unroll,
    vector,
    warp_id,
    warp_reduce,
    where,
)

D, WIDTH = 128, 4
QUERY, KEY, VALUE, DECAY = range(4)


def across(x):
    return (x[0] + x[1]) + (x[2] + x[3])


def products(left, right):
    """The lane's share of a dot product of two lists of vectors."""
    terms = left[0] * right[0]
    for x, y in zip(left[1:], right[1:], strict=True):
        terms = fma(x, y, terms)
    return across(terms)


def unit(x):
    return x * rsqrt(warp_reduce(add, products([x], [x])) + 1e-6)


class Part:
    """A thread's part of a state that is stored value by key, of which `lanes` lanes share a row.

    It is a list for each of the `depth` value channels in `rows`, of a vector for each of the key
    channels in `columns`. Making one declares the grid.
    """

    def __init__(self, G, H, warps, lanes, depth):
        self.warps, self.lanes, self.depth = warps, lanes, depth
        per_warp = 32 // lanes * depth
        self.height = warps * per_warp
        assert D % self.height == 0, "the rows of a CTA must divide a state"
        assert lanes >= WIDTH, "a row needs at least four lanes"
        assert H % G == 0, "the value heads must be a multiple of the key heads"
        grid(D // self.height, H, size("B", max=65535))
        self.sequence, self.head, self.key_head = cta_id(2), cta_id(1), cta_id(1) // (H // G)
        self.top = cta_id(0) * self.height
        self.place, rows = self.arrange(lane_id())
        self.rows_in_cta = [warp_id() * per_warp + row for row in rows]
        self.rows = [self.top + row for row in self.rows_in_cta]
        self.columns = [first + WIDTH * self.place for first in range(0, D, lanes * WIDTH)]

    def arrange(self, lane):
        """The lane's place among those that share its rows, and those rows within the warp's."""
        step = 32 // self.lanes
        return lane % self.lanes, [lane // self.lanes + i * step for i in range(self.depth)]

    def total(self, x):
        return warp_reduce(add, x, lanes=self.lanes)

    def load(self, states, slot, mask=None):
        return [
            [load(states, at=(slot, self.head, r, c), width=WIDTH, mask=mask) for c in self.columns]
            for r in self.rows
        ]

    def store(self, states, slot, part, mask=None):
        for r, row in zip(self.rows, part, strict=True):
            for c, x in zip(self.columns, row, strict=True):
                store(states, x.to(states.dtype), at=(slot, self.head, r, c), mask=mask)


class KeyMajorPart(Part):
    """The same of a state that is stored key by value. Neighbouring lanes fill a sector."""

    def __init__(self, G, H, warps):
        super().__init__(G, H, warps, lanes=16, depth=WIDTH)

    def arrange(self, lane):
        return lane // 2, [WIDTH * (lane % 2) + i for i in range(WIDTH)]

    def total(self, x):
        for distance in (16, 8, 4, 2):
            x += shuffle_xor(x, distance)
        return x

    def load(self, states, slot):
        blocks = [
            [load(states, at=(slot, self.head, c + j, self.rows[0]), width=WIDTH) for j in range(4)]
            for c in self.columns
        ]
        return [[vector([x[i] for x in block]) for block in blocks] for i in range(WIDTH)]

    def store(self, states, slot, part):
        for n, c in enumerate(self.columns):
            for j in unroll(WIDTH):
                x = vector([row[n][j] for row in part]).to(states.dtype)
                store(states, x, at=(slot, self.head, c + j, self.rows[0]))


def channels(tensor, at, mask=None):
    """The lane's four channels of a head, which may have one number for them all."""
    width = tensor.shape[len(at) :]
    if width == (D,):
        return load(tensor, at=(*at, WIDTH * lane_id()), width=WIDTH, mask=mask)
    return vector([load(tensor, at=(*at, *[0] * len(width)), mask=mask)] * WIDTH)


class Tokens:
    """Making it asks for the inputs of a sequence's tokens, which the warps take in turn.

    If there are only one or two, each warp prepares them `alone`, and need not wait for another.
    """

    def __init__(self, part, q, k, v, g, beta, A_log, dt_bias):
        self.part, self.T, self.alone = part, q.shape[1], q.shape[1] <= 2
        assert 1 <= self.T <= 8, "decoding takes 1 to 8 tokens of each sequence"
        self.one_decay = g.shape[3:] != (D,)
        copies, copy = (part.warps, warp_id()) if self.alone else (1, 0)
        self.vectors = smem(f32, copies, self.T, 3 if self.one_decay else 4, D)[copy]
        # Each token's strength, and its first decay.
        self.scalars = smem(f32, copies, self.T, 2)[copy]
        in_turn = [first + warp_id() for first in range(0, self.T, part.warps)]
        self.mine = list(range(self.T)) if self.alone else in_turn
        heads = [part.key_head] * 2 + [part.head] * 3
        self.fetched = [
            [
                channels(x, (part.sequence, t, head), t < self.T)
                for x, head in zip((q, k, g, v, beta), heads, strict=True)
            ]
            for t in self.mine
        ]
        self.A_log, self.bias = A_log[part.head], channels(dt_bias, (part.head,))

    def prepare(self, scale, lower_bound, gate, sigmoid, normalize):
        """Leaves the warp's tokens in shared memory. `wait` must follow."""
        for t, inputs in zip(self.mine, self.fetched, strict=True):
            if t < self.T:
                q, k, g, v, beta = [x.to(f32) for x in inputs]
                if normalize:
                    q, k = unit(q), unit(k)
                decay = exp(log_decay(gate, g, exp(self.A_log), self.bias, lower_bound))
                for kind, x in enumerate((scale * q, k, v, decay)[: self.vectors.shape[1]]):
                    store(self.vectors, x, at=(t, kind, WIDTH * lane_id()))
                strength = logistic(beta[0]) if sigmoid else beta[0]
                store(self.scalars, vector([strength, decay[0]]), at=(t, 0), mask=lane_id() == 0)

    def wait(self):
        if self.alone:
            sync_warp()
        else:
            sync_cta()

    def read(self, t, kind):
        return [load(self.vectors, at=(t, kind, c), width=WIDTH) for c in self.part.columns]

    def advance(self, state, t):
        scalars, keys, following = load(self.scalars, at=(t, 0), width=2), self.read(t, KEY), []
        decays = [scalars[1]] * len(keys) if self.one_decay else self.read(t, DECAY)
        for r, row in zip(self.part.rows, state, strict=True):
            decayed = [x * decay for x, decay in zip(row, decays, strict=True)]
            if self.one_decay:
                # The sum can start before the decay is applied.
                recalled = scalars[1] * self.part.total(products(row, keys))
            else:
                recalled = self.part.total(products(decayed, keys))
            update = scalars[0] * (self.vectors[t, VALUE, r] - recalled)
            following.append([fma(key, update, x) for key, x in zip(keys, decayed, strict=True)])
        return following


class Answers:
    """Keeps each lane's share of each output in shared memory, until a thread adds them up."""

    def __init__(self, tokens):
        self.tokens, self.part = tokens, tokens.part
        # The padding puts neighbouring rows in different banks.
        self.shares = smem(f32, tokens.T, self.part.height, self.part.lanes + WIDTH)

    def keep(self, state, t):
        queries = self.tokens.read(t, QUERY)
        for r, row in zip(self.part.rows_in_cta, state, strict=True):
            self.shares[t, r, self.part.place] = products(row, queries)

    def write(self, o, live=True):
        part, count = self.part, self.tokens.T * self.part.height
        sync_cta()
        for first in unroll(0, count, 32 * part.warps):
            if (i := first + thread_id()) < count:
                t, r = i // part.height, i % part.height
                total = load(self.shares, at=(t, r, 0), width=WIDTH)
                for c in unroll(WIDTH, part.lanes, WIDTH):
                    total += load(self.shares, at=(t, r, c), width=WIDTH)
                out = where(live, across(total), 0.0)
                o[part.sequence, t, part.head, part.top + r] = out.to(bf16)


def widened(state):
    return [[x.to(f32) for x in row] for row in state]


def decode(
    q, k, v, g, beta, A_log, dt_bias, slots, accepted, pool, o, scale, lower_bound,
    *, gate, sigmoid, normalize, warps, lanes, depth,
):  # fmt: skip
    """The body of a kernel over a pool of states, as `decode_workload` describes it.

    The assembler sinks loads towards their use. A warp that others wait for therefore prepares its
    tokens before it asks for the state, so that their loads do not wait behind that of the slot.
    """
    T, part = slots.shape[1], Part(q.shape[2], v.shape[2], warps, lanes, depth)
    precondition(slots, min=-1, max=size("P") - 1, distinct=True)
    if T > 1:
        precondition(accepted, min=1, max=T)
    places = [slots[part.sequence, t] for t in range(T)]
    last = accepted[part.sequence] - 1 if T > 1 else 0
    tokens = Tokens(part, q, k, v, g, beta, A_log, dt_bias)
    if not tokens.alone:
        tokens.prepare(scale, lower_bound, gate, sigmoid, normalize)

    source = places[0]
    for t in unroll(1, T):
        source = where(last == t, places[t], source)
    live = source >= 0
    # The bound changes no value, but spares the checker a proof for each choice.
    state = part.load(pool, minimum(source, pool.shape[0] - 1), mask=live)
    if tokens.alone:
        tokens.prepare(scale, lower_bound, gate, sigmoid, normalize)
    tokens.wait()

    state, answers = widened(state), Answers(tokens)
    for t in range(T):
        place = slots[part.sequence, t]
        state = tokens.advance(state, t)
        part.store(pool, place, state, mask=live & (place >= 0))
        answers.keep(state, t)
    answers.write(o, live)
