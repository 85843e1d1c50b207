"""Finds the float of a given rank among those of a CTA, a digit at a time, by histograms."""

from cake.lang import (
    atomic_add,
    atomic_exchange,
    f32,
    i32,
    load,
    smem,
    store,
    sync_cta,
    team_scan,
    thread_id,
    vector,
    where,
)

# The digits are bits 31-21, 20-10 and 9-0 of a key. Each thread has 4 bins.
BINS, SHIFTS = 2048, (21, 10, 0)


def _flip(bits):
    return bits ^ (bits >> 31 & 0x7FFFFFFF)


def key_of(x):
    """An integer in the order of the floats. A NaN is the largest."""
    return where(x == x, _flip(x.bitcast(i32)), 0x7FFFFFFF)


def value_of(key):
    return _flip(key).bitcast(f32)


class RadixSelect:
    """The whole CTA makes one, meets a barrier, and can then call it any number of times."""

    def __init__(self, warps):
        assert 4 * 32 * warps == BINS, "needs a thread for every four bins"
        self.counts, self.scratch, self.found = smem(i32, BINS), smem(i32, warps), smem(i32, 2)
        self._clear()

    def _clear(self):
        store(self.counts, vector([i32(0)] * 4), at=4 * thread_id())

    def __call__(self, rank, elements, digits=3):
        """The first `digits` of the `rank`-th largest key, and its rank among those sharing them.

        `elements()` yields each of the thread's keys, with a value that is ignored.
        """
        prefix, first = i32(0), 4 * thread_id()
        for shift, above in zip(SHIFTS[:digits], (None, *SHIFTS), strict=False):
            # Bins count down from the largest digit, which in the first pass has a sign.
            top = BINS // 2 - 1 if above is None else 2 ** (above - shift) - 1
            for key, _ in elements():
                if above is None or (key ^ prefix) >> above == 0:
                    atomic_add(self.counts, 1, at=(top - ((key - prefix) >> shift)) % BINS)
            sync_cta()
            counts = load(self.counts, at=first, width=4)
            self._clear()
            left = rank - team_scan(sum(counts), self.scratch)
            if (left > 0) & (left <= sum(counts)):
                digit, beyond = top - first, True
                for count in counts[:3]:
                    beyond &= left > count
                    digit, left = where(beyond, digit - 1, digit), where(beyond, left - count, left)
                # Only one thread comes here, which the checker cannot know.
                atomic_exchange(self.found, digit, at=0)
                atomic_exchange(self.found, left, at=1)
            sync_cta()
            prefix, rank = prefix + (self.found[0] << shift), self.found[1]
        return prefix, rank
