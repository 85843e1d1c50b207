"""The K largest elements of each row and their columns, in no particular order.

A CTA reads its row once. A sample gives a bound that a few more than K elements are likely to
reach, and those go to shared memory, where a radix select finds the K-th. If too few or too many
reached the bound, as with many ties, the select reads the whole row instead. Every barrier is met
in either case, so the data steers only loads and atomics.
"""

import cake
from cake.lang import (
    In,
    Out,
    align,
    atomic_add,
    atomic_exchange,
    cdiv,
    cta_id,
    f32,
    i32,
    i64,
    load,
    maximum,
    minimum,
    require,
    size,
    smem,
    sqrt,
    store,
    sync_cta,
    team_scan,
    thread_id,
    vector,
    where,
)

WARPS, THREADS = 16, 512
MOST, CANDIDATES = 4096, 8192
# Each thread has 4 bins. The digits are bits 31-21, 20-10 and 9-0 of a key.
BINS, SHIFTS = 4 * THREADS, (21, 10, 0)
SAMPLED = 8


def flip(bits):
    """Between a float's bits and an integer of the same order. It is its own inverse."""
    return bits ^ (bits >> 31 & 0x7FFFFFFF)


def key_of(x):
    """A NaN is the largest."""
    return where(x == x, flip(x.bitcast(i32)), 0x7FFFFFFF)


def entry_of(x, column):
    return vector([x.bitcast(i32), column]).bitcast(i64)[0]


def fields_of(entry):
    bits, column = vector([entry]).bitcast(i32)
    return bits.bitcast(f32), column


class Select:
    """A radix select by the whole CTA."""

    def __init__(self):
        self.counts, self.scratch, self.found = smem(i32, BINS), smem(i32, WARPS), smem(i32, 2)

    def __call__(self, rank, elements, shifts):
        """The `rank`-th largest key, down to the last of `shifts`, and its rank among equals."""
        prefix, first = i32(0), 4 * thread_id()
        for shift, above in zip(shifts, (None, *shifts), strict=False):
            store(self.counts, vector([i32(0)] * 4), at=first)
            sync_cta()
            store(self.found, 0, at=thread_id(), mask=thread_id() < 2)
            # Bins count down from the largest digit, which in the first pass has a sign.
            top = BINS // 2 - 1 if above is None else 2 ** (above - shift) - 1
            for x, _ in elements():
                key = key_of(x) - prefix
                if above is None or key >> above == 0:
                    atomic_add(self.counts, 1, at=(top - (key >> shift)) % BINS)
            sync_cta()
            counts = load(self.counts, at=first, width=4)
            before = team_scan(sum(counts), self.scratch)
            for i, count in enumerate(counts):
                if (before < rank) & (rank <= before + count):
                    atomic_exchange(self.found, top - first - i, at=0)
                    atomic_exchange(self.found, rank - before, at=1)
                before += count
            sync_cta()
            prefix, rank = prefix + (self.found[0] << shift), self.found[1]
        return prefix, rank


@cake.kernel(
    target="sm_90a", warps=WARPS, occupancy=2, grid=lambda M: M, space={"ahead": (4, 8, 12)}
)
def topk(
    x: In[f32, "M", "N"],
    values: Out[f32, "M", "K", align(4)],
    columns: Out[i32, "M", "K", align(4)],
    *,
    width: int = 4,
    ahead: int = 12,
):
    """Rows are read `width` elements at a time, which must divide N, and `ahead` in a batch."""
    N, K = size("N", max=2**28, multiple_of=width), size("K", max=MOST)
    require(K <= N, "needs at least K columns")
    row, thread = cta_id(), thread_id()
    candidates, chosen, totals = smem(i64, CANDIDATES), smem(i64, MOST), smem(i32, 3)
    select = Select()
    store(totals, 0, at=thread, mask=thread < 3)
    # Only for the checker, which cannot know which places the atomics will fill.
    for buffer in (candidates, chosen):
        for n in range(2 * thread, buffer.shape[0], 2 * THREADS):
            store(buffer, vector([i64(0)] * 2), at=n)

    def fetch(firsts):
        """Each element at these places, with its column. Past the end, that is N or more."""
        held = [load(x, at=(row, first), width=width, mask=first < N) for first in firsts]
        return [
            (piece[i], first + i)
            for first, piece in zip(firsts, held, strict=True)
            for i in range(width)
        ]

    def batches():
        for first in range(width * thread, N, ahead * THREADS):
            yield fetch([first + i * THREADS for i in range(0, ahead, width)])

    # Each thread samples one sector. The rank is four standard deviations beyond the K-th's.
    apart = maximum(N // (SAMPLED * THREADS), 1) * SAMPLED
    sample = fetch([thread * apart + i for i in range(0, SAMPLED, width)])
    expected = cdiv(K * SAMPLED, apart)
    rank = expected + 4 * sqrt(expected.to(f32), approximate=True).to(i32) + 8

    def sampled():
        for value, column in sample:
            if column < N:
                yield value, column

    bound = flip(
        select(minimum(rank, minimum(N, SAMPLED * THREADS)), sampled, SHIFTS[:2])[0]
    ).bitcast(f32)
    for batch in batches():
        kept = [~(value < bound) & (column < N) for value, column in batch]
        if (count := sum(where(keep, 1, 0) for keep in kept)) > 0:
            place = atomic_add(totals, count, at=0)
            for keep, element in zip(kept, batch, strict=True):
                if keep:
                    atomic_exchange(candidates, entry_of(*element), at=place % CANDIDATES)
                place += where(keep, 1, 0)
    sync_cta()
    count = totals[0]

    def elements():
        enough = (count >= K) & (count <= CANDIDATES)
        for n in range(thread, where(enough, count, 0), THREADS):
            yield fields_of(candidates[n % CANDIDATES])
        if not enough:
            for column in range(thread, N, THREADS):
                yield x[row, column], column

    last, ties = select(K, elements, SHIFTS)
    for value, column in elements():
        if (key := key_of(value)) >= last:
            # The ties take the first places, as long as those last.
            place = atomic_add(totals, 1, at=where(key == last, 1, 2))
            if (key > last) | (place < ties):
                at = where(key == last, place, ties + place) % MOST
                atomic_exchange(chosen, entry_of(value, column), at=at)
    sync_cta()
    for n in range(thread, K, THREADS):
        values[row, n], columns[row, n] = fields_of(chosen[n])
