"""The K largest elements of each row and their columns, in no particular order.

A CTA reads its row once. A sample gives a bound that a few more than K elements are likely to
reach, and those go to shared memory, where a radix select finds the K-th. If too few or too many
reached the bound, as with many ties, the select reads the whole row instead. Every barrier is met
in either case, so the data steers only loads and atomics.
"""

from radix_select import RadixSelect, key_of, value_of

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
    popcount,
    size,
    smem,
    sqrt,
    store,
    sync_cta,
    thread_id,
    trailing_zeros,
    unroll,
    vector,
    where,
)

WARPS, THREADS = 16, 512
# The elements of a sector, and the room for candidates beyond the K.
SECTOR, SPARE = 8, 4096


def put(entries, place, key, column):
    """What does not fit lands on the last entry."""
    entry = vector([key, column]).bitcast(i64)[0]
    atomic_exchange(entries, entry, at=minimum(place, entries.shape[0] - 1, unsigned=True))


def get(entries, place):
    return vector([entries[minimum(place, entries.shape[0] - 1, unsigned=True)]]).bitcast(i32)


def pick(values, index):
    """`values[index]`, by a tree of selects, so that the values stay in registers."""
    if len(values) == 1:
        return values[0]
    pairs = zip(values[::2], values[1::2], strict=True)
    return pick([where(index & 1 == 1, odd, even) for even, odd in pairs], index >> 1)


class Row:
    """The CTA's row, as one thread reads it: `width` elements at a time, and zeros past the end."""

    def __init__(self, x, width):
        self.x, self.width, self.length = x, width, x.shape[1]
        # The elements of a thread's batch. Narrow loads need more registers for their masks.
        self.step = 16 if width == 4 else 8

    def _read(self, firsts, cache=None):
        x, width = self.x, self.width
        at = [((cta_id(), first), first < self.length) for first in firsts]
        return [v for i, mask in at for v in load(x, at=i, width=width, mask=mask, cache=cache)]

    def sector(self, first):
        return self._read([first + i for i in range(0, SECTOR, self.width)])

    def keys(self, sector, first):
        for i, value in enumerate(sector):
            if first + i < self.length:
                yield key_of(value), first + i

    def sectors(self, start, apart):
        """The keys and columns of sectors that lie `apart`, from the CTA's `start`-th on."""
        for first in range((start + thread_id()) * apart, self.length, apart * THREADS):
            yield from self.keys(self.sector(first), first)

    def column(self, first, i):
        """Of element `i` of a batch."""
        return first + i // self.width * self.width * THREADS + i % self.width

    def batch(self, first):
        firsts = [self.column(first, i) for i in range(0, self.step, self.width)]
        return self._read(firsts, "no_allocate")

    def reaching(self, batch, first, bound):
        """A bit for each element of a batch that is not below `bound`."""
        found = i32(0)
        for start in unroll(0, self.step, self.width):
            piece = range(start, start + self.width)
            bits = sum(where(batch[i] < bound, 0, i32(1 << i)) for i in piece)
            found |= where(self.column(first, start) < self.length, bits, 0)
        return found


@cake.kernel(target="sm_90a", warps=WARPS, occupancy=2, grid=lambda M: M)
def topk(
    x: In[f32, "M", "N"],
    values: Out[f32, "M", "K", align(4)],
    columns: Out[i32, "M", "K", align(4)],
    *,
    K: int = 2048,
    width: int = 4,
):
    """Rows are read `width` elements at a time, which must divide N."""
    assert 1 <= K <= 4096, "K is from 1 to 4096"
    assert width in (1, 2, 4), "`width` is 1, 2 or 4"
    N = size("N", min=K, max=2**28, multiple_of=width)
    row, thread = Row(x, width), thread_id()
    candidates, chosen, totals = smem(i64, K + SPARE), smem(i64, K), smem(i32, 3)

    # The sample is a sector for each thread, or one in 32 of a longer row. The first batch
    # follows it at once, and keeps memory busy while the bound is found.
    sparsity = minimum(maximum(N // (SECTOR * THREADS), 1), 32)
    apart = SECTOR * sparsity
    sample, batch = row.sector(thread * apart), row.batch(width * thread)
    select = RadixSelect(WARPS)
    store(totals, 0, at=thread, mask=thread < 3)
    # The checker cannot know which places the data will fill.
    for entries in (candidates, chosen):
        for n in range(thread, entries.shape[0], THREADS):
            entries[n] = 0
    sync_cta()

    def sampled():
        yield from row.keys(sample, thread * apart)
        yield from row.sectors(THREADS, apart)

    # Four standard deviations beyond the rank that the K-th is expected to have in the sample.
    expected = cdiv(K, sparsity)
    rank = expected + 4 * sqrt(expected.to(f32), approximate=True).to(i32) + 8
    bound = value_of(select(minimum(rank, N // sparsity), sampled, digits=2)[0])

    for first in range(width * thread, N, row.step * THREADS):
        following = row.batch(first + row.step * THREADS)
        if (kept := row.reaching(batch, first, bound)) != 0:
            place = atomic_add(totals, popcount(kept), at=0)
            for n in range(minimum(popcount(kept), row.step)):
                i = trailing_zeros(kept) % row.step
                put(candidates, place + n, key_of(pick(batch, i)), row.column(first, i))
                kept &= kept - 1
        batch = following
    sync_cta()
    count = totals[0]

    def elements():
        enough = (count >= K) & (count <= K + SPARE)
        for n in range(thread, where(enough, minimum(count, K + SPARE), 0), THREADS):
            yield get(candidates, n)
        if not enough:
            yield from row.sectors(0, SECTOR)

    # The ties take the first places, as long as those last.
    last, ties = select(K, elements)
    for key, column in elements():
        if key > last:
            put(chosen, ties + atomic_add(totals, 1, at=1), key, column)
        if key == last:
            place = atomic_add(totals, 1, at=2)
            if place < ties:
                put(chosen, place, key, column)
    sync_cta()
    for n in range(thread, K, THREADS):
        key, column = get(chosen, n)
        values[cta_id(), n], columns[cta_id(), n] = value_of(key), column
