"""Gaps in an output whose writes offsets place, and the gaps that are the caller's to avoid."""

import cake
import cake.lang as c
from cake.lang import In, InOut, Out, f32, i32


def sequence_of(offsets):
    c.precondition(offsets, min=0, max=c.size("T", max=2**20), sorted=True)
    c.grid(c.size("B1", min=2, max=1024) - 1)
    return offsets[c.cta_id()], offsets[c.cta_id() + 1]


def test_the_ragged_end_of_each_sequence_is_left_out(twins):
    @cake.kernel(warps=1)
    def kernel(offsets: In[i32, "B1"], y: Out[f32, "T"], *, faulty):
        start, end = sequence_of(offsets)
        if faulty:
            end = start + (end - start) // 32 * 32
        for t in range(start + c.lane_id(), end, 32):
            y[t] = 0.0  # <- unwritten-output

    assert any("`offsets`[0] onwards = 0, " in note.message for note in twins(kernel).notes)


def test_an_empty_sequence_gets_no_result(twins):
    @cake.kernel(warps=1)
    def kernel(x: In[f32, "T"], offsets: In[i32, "B1"], last: Out[f32, "B"], *, faulty):
        c.require(c.size("B") == c.size("B1") - 1, "each sequence has a result")
        start, end = sequence_of(offsets)
        value = c.load(x, at=end - 1, mask=start < end)
        writes = (c.lane_id() == 0) & (start < end if faulty else True)
        c.store(last, value, at=c.cta_id(), mask=writes)  # <- unwritten-output

    twins(kernel)


def test_the_last_sequence_has_no_cta(twins):
    @cake.kernel(warps=1)
    def kernel(ends: In[i32, "B"], y: Out[f32, "T"], *, faulty):
        B, b = c.size("B", min=2, max=1024), c.cta_id()
        c.precondition(ends, min=0, max=c.size("T", max=2**20), sorted=True)
        c.grid(B - 1 if faulty else B)
        for t in range(c.load(ends, at=b - 1, mask=b > 0) + c.lane_id(), ends[b], 32):
            y[t] = 0.0  # <- unwritten-output

    twins(kernel)


def test_every_other_ticket_is_skipped(twins):
    @cake.kernel(warps=1)
    def kernel(offsets: In[i32, "B1"], y: Out[f32, "T"], *, faulty):
        c.precondition(offsets, min=0, max=c.size("T", max=2**20), sorted=True)
        B, taken = c.size("B1", min=2, max=1024) - 1, c.counter()
        c.grid(2)
        while (b := taken.ticket(B)) < B:
            if not faulty or b % 2 == 0:
                for t in range(offsets[b] + c.lane_id(), offsets[b + 1], 32):
                    y[t] = 0.0  # <- unwritten-output

    twins(kernel)


def test_an_index_need_not_cover_its_output(passes):
    @cake.kernel(warps=1)
    def kernel(index: In[i32, 32], y: Out[f32, "T"]):
        c.precondition(index, min=0, max=c.size("T", min=32) - 1, distinct=True)
        y[index[c.lane_id()]] = 0.0

    assert "conditional-write" in [one["name"] for one in passes(kernel).coverage["assumptions"]]


def test_two_launches_may_share_each_sequence(passes):
    @cake.kernel(warps=1)
    def half(offsets: In[i32, "B1"], y: InOut[f32, "T"], *, parity):
        start, end = sequence_of(offsets)
        for t in range(start + parity + 2 * c.lane_id(), end, 64):
            y[t] = 0.0

    @cake.program()
    def both(offsets: In[i32, "B1"], y: Out[f32, "T"]):
        half(offsets, y, parity=0)
        half(offsets, y, parity=1)

    passes(both)
