"""Per-thread accesses, views, exchanges, barriers and programs."""

import functools
import operator

import numpy as np
import pytest

import cake
from cake import lang as c
from cake.lang import In, InOut, Out, bf16, f16, f32, i8, i16, i32, i64, strided


@cake.kernel(warps=1)
def vector_copy(
    x: In["dtype", 30, 32, strided], y: Out["dtype", 32, 32], *, dtype, width, swizzle=None
):
    buffer = c.smem(dtype, 32, 32, swizzle=swizzle)
    row = c.lane_id()
    for column in range(0, 32, width):
        values = c.load(x, at=(row, column), width=width, mask=row < 30, cache="no_allocate")
        c.store(buffer, values, at=(row, column))
    c.sync_warp()
    for column in range(0, 32, width):
        values = c.load(buffer, at=(31 - row, column), width=width)
        c.store(y, c.vector(list(values)[::-1]), at=(row, 32 - width - column), cache="evict_last")


@pytest.mark.parametrize(
    ("dtype", "width", "swizzle"),
    [
        (i8, 1, None),
        (i8, 2, 32),
        (i8, 16, 32),
        (i16, 4, 64),
        (bf16, 2, None),
        (f16, 8, 64),
        (f32, 4, 128),
        (i64, 2, 128),
    ],
    ids=str,
)
def test_vector_accesses(run, numbers, dtype, width, swizzle):
    x, y = numbers(dtype, 30, 64)[:, 16:48], numbers(dtype, 32, 32)
    run(vector_copy, x, y, dtype=dtype, width=width, swizzle=swizzle)
    assert (y == np.pad(x, ((0, 2), (0, 0)))[::-1, ::-1]).all()


@cake.kernel(warps=1)
def views(x: In[i32, 4, 8, 32], y: Out[i32, 5, 32], i: i32):
    c.size("i", max=3)
    dense = c.smem(i32, 4, 8, 32, swizzle=128)
    padded = c.smem(i32, 4, 8, 32, pad=3)
    later = c.alias(dense[2], i32, 32, 8)
    lane = c.lane_id()
    for row in range(32):
        index = *divmod(row, 8), lane
        dense[index] = padded[index] = x[index]
    c.sync_warp()
    y[0, lane] = padded[1:4, i, 8:24][lane % 3, lane // 2]
    y[1, lane] = padded[i].T[lane, 5]
    y[2, lane] = dense.reshape(32, 32)[lane, i]
    y[3, lane] = dense[i].bitcast(i16)[3, 2 * lane + 1].to(i32)
    c.sync_warp()
    later[lane, i] = lane
    c.sync_warp()
    y[4, lane] = later.reshape(256)[(31 - lane) * 8 + i]


def test_views(run, numbers):
    x, y, lane = numbers(i32, 4, 8, 32, limit=2**30), numbers(i32, 5, 32), np.arange(32)
    run(views, x, y, 2)
    sliced = x[1:4, 2, 8:24][lane % 3, lane // 2]
    assert (y == [sliced, x[2, 5], x.reshape(32, 32)[:, 2], x[2, 3] >> 16, 31 - lane]).all()


@cake.kernel(warps=2)
def exchanges(x: In["dtype", 64], y: Out["dtype", 5, 64], votes: Out[i32, 64], *, dtype):
    me = c.thread_id()
    value = x[me]
    y[0, me] = c.shuffle(value, 3 * me)
    y[1, me] = c.shuffle_xor(value, 5)
    y[2, me] = c.shuffle_up(value, 3)
    y[3, me] = c.shuffle_down(value, 7)
    y[4, me] = c.shuffle_xor(c.vector([value, value, -value]), 1)[2]
    votes[me] = c.ballot(value > 0)


@pytest.mark.parametrize("dtype", [i8, bf16, f32, i64], ids=str)
def test_shuffles_and_ballot(run, numbers, dtype):
    x, y, votes = numbers(dtype, 64), numbers(dtype, 5, 64), numbers(i32, 64)
    run(exchanges, x, y, votes, dtype=dtype)
    lane, warps = np.arange(32), x.reshape(2, 32)
    up, down = np.where(lane < 3, lane, lane - 3), np.where(lane > 24, lane, lane + 7)
    expected = [warps[:, source].ravel() for source in (3 * lane % 32, lane ^ 5, up, down)]
    assert (y == [*expected, -warps[:, lane ^ 1].ravel()]).all()
    assert (votes.view(np.uint32) == ((warps > 0) << lane).sum(1).repeat(32)).all()


@cake.kernel(warps=2)
def atomics(
    x: In["dtype", 64], y: InOut["dtype", 2, 8], old: InOut["dtype", 2, 64], *, dtype, atomic
):
    me = c.thread_id()
    cells, own = c.smem(dtype, 8), c.smem(dtype, 64)
    own[me] = old[1, me]
    if me < 8:
        cells[me] = y[1, me]
    c.sync_cta()
    if atomic is not c.atomic_exchange:
        atomic(y, x[me], at=(0, me % 8))
        atomic(cells, x[me], at=me % 8)
    c.sync_cta()
    if me < 8:
        y[1, me] = cells[me]
    # Uncontended, so that the old values are known.
    old[1, me] = atomic(old, x[me], at=(0, me)) - atomic(own, x[me], at=me) + own[me]


ATOMICS = [
    (c.atomic_add, np.add),
    (c.atomic_exchange, lambda old, new: new),
    (c.atomic_min, np.minimum),
    (c.atomic_max, np.maximum),
    (c.atomic_and, np.bitwise_and),
    (c.atomic_or, np.bitwise_or),
    (c.atomic_xor, np.bitwise_xor),
]


@pytest.mark.parametrize(
    ("dtype", "atomic", "combine"),
    [
        pytest.param(dtype, atomic, combine, id=f"{atomic.__name__}-{dtype}")
        for dtype in (i32, i64, f32)
        for atomic, combine in (ATOMICS[:2] if dtype is f32 else ATOMICS)
    ],
)
def test_atomics(run, numbers, dtype, atomic, combine):
    x, y, old = numbers(dtype, 64), numbers(dtype, 2, 8), numbers(dtype, 2, 64)
    totals = (
        y.copy() if atomic is c.atomic_exchange else functools.reduce(combine, x.reshape(8, 8), y)
    )
    expected = np.array([combine(old[0], x), old[0] - old[1] + combine(old[1], x)])
    run(atomics, x, y, old, dtype=dtype, atomic=atomic)
    assert (y == totals).all() and (old == expected).all()


@cake.kernel(warps=1, grid=(4, 3, 2), cluster=(2, 1, 2))
def indices(y: Out[i32, 2, 3, 4, 2]):
    with c.elect():
        place = c.cta_id(2), c.cta_id(1), c.cta_id(0)
        y[*place, 0] = c.cluster_rank()
        y[*place, 1] = 100 * c.grid_size(0) + 10 * c.grid_size(1) + c.grid_size(2)


def test_indices_of_ctas(run, numbers):
    y = numbers(i32, 2, 3, 4, 2)
    run(indices, y)
    z, _, x = np.indices((2, 3, 4))
    assert (y[..., 0] == 2 * z + x % 2).all() and (y[..., 1] == 432).all()


@cake.kernel
def take_turns(y: Out[i32, 6, 128]):
    state = c.smem(i32, 128)
    turn = c.named_barrier("math", count=2)
    with c.role("idle", warps=1, registers=24):
        pass
    with c.role("math", warps=4, instances=2, registers=240) as me:
        if me.index == 1:
            state[me.thread] = me.thread
            turn[0].arrive()
        for step in range(me.index, 6, 2):
            turn[me.index].meet()
            value = 2 * state[127 - me.thread] + step
            c.sync_team()
            state[me.thread] = y[step, me.thread] = value
            if step < 5:
                turn[1 - me.index].arrive()


def test_named_barriers_and_register_budgets(run, numbers):
    y, state = numbers(i32, 6, 128), np.arange(128)
    run(take_turns, y)
    for step in range(6):
        state = 2 * state[::-1] + step
        assert (y[step] == state).all()


@cake.kernel(warps=2, cluster=4)
def pass_round(scratch: InOut[i32, 4, 64], y: Out[i32, 4, 64], *, by, source):
    written = c.mbarrier(c.party("cta", by=by, source=source))
    rank, me = c.cluster_rank(), c.thread_id()
    scratch[rank, me] = 64 * rank + me
    if by == "elected":
        c.sync_cta()
    written.arrive(to=(rank + 1) % 4 if source == "peer" else None)
    written.wait()
    y[rank, me] = scratch[(rank + 3) % 4, 63 - me]
    c.sync_cluster()


@pytest.mark.parametrize("source", ["peer", "cluster"])
@pytest.mark.parametrize("by", ["thread", "warp", "elected"])
def test_remote_arrivals_hand_data_over(run, numbers, by, source):
    y = numbers(i32, 4, 64)
    run(pass_round, numbers(i32, 4, 64), y, by=by, source=source)
    assert (y == np.roll(np.arange(256).reshape(4, 64), 1, 0)[:, ::-1]).all()


@cake.kernel
def alternate(x: In[f32, "N", 2, 32], y: Out[f32, "N", 32]):
    """Two consumers take every other slot, each of which has two parts."""
    tiles = c.smem(f32, 2, 32, stages=4)
    ring = c.pipeline(4, producer="load", consumer=c.party("math", instances=1), parts=2)
    with c.role("load", warps=1):
        for n in range(x.shape[0]):
            slot = ring.acquire()
            c.tma_load(tiles[slot, 0], x, at=(n, 0, 0), signal=slot)
            slot.commit()
            tiles[slot, 1, c.lane_id()] = x[n, 1, c.lane_id()]
            slot.commit(part=1)
        ring.drain()
    with c.role("math", warps=1, instances=2) as me:
        ring.skip(me.index)
        for n in range(me.index, x.shape[0], 2):
            slot = ring.wait()
            slot.wait(part=1)
            y[n, me.thread] = tiles[slot, 0, me.thread] - tiles[slot, 1, 31 - me.thread]
            slot.release()
            ring.skip(1)


def test_pipeline_with_parts_and_skips(run, numbers):
    x, y = numbers(f32, 11, 2, 32), numbers(f32, 11, 32)
    run(alternate, x, y)
    assert (y == x[:, 0] - x[:, 1, ::-1]).all()


@cake.kernel(warps=2, grid=lambda N: c.cdiv(N, 64))
def partial_sums(x: In[f32, "N"], sums: Out[f32, "BLOCKS"], scale: f32):
    c.require(sums.shape[0] == c.cdiv(x.shape[0], 64), "one sum for each block")
    i = 64 * c.cta_id() + c.thread_id()
    total = c.team_reduce(operator.add, c.load(x, at=i, mask=i < x.shape[0]), c.smem(f32, 2))
    with c.elect():
        sums[c.cta_id()] = scale * total


@cake.kernel(warps=1)
def add_to(x: In[f32, "N"], total: InOut[f32, 1], extra: i64):
    for i in range(c.lane_id(), x.shape[0], 32):
        c.atomic_add(total, x[i] + extra.to(f32), at=0)


@cake.program
def scaled_sum(x: In[f32, "N"], total: Out[f32, 1], scale: f32):
    blocks = c.cdiv(x.shape[0], 64)
    sums = c.workspace(f32, blocks)
    c.fill(total, 0.5)
    if blocks > 1:
        partial_sums(x, sums, scale)
        add_to(sums, total, blocks.to(i64))
    else:
        add_to(x, total, -1)


@pytest.mark.parametrize("n", [50, 300])
def test_program_with_workspace_fill_and_guards(run, numbers, n):
    x, total = numbers(f32, n), numbers(f32, 1)
    run(scaled_sum, x, total, 2.0)
    assert total[0] == 0.5 + (2 * x.sum() + 25 if n == 300 else x.sum() - n)


@cake.kernel(warps=2, grid=3)
def claim(claims: InOut[i32, "N", 32]):
    rows, N = c.counter(), claims.shape[0]
    row = rows.ticket(N)
    while row < N:
        claims[row, c.lane_id()] += 1
        row = rows.ticket(N)


@cake.program
def claim_twice(claims: InOut[i32, "N", 32]):
    claim(claims)
    claim(claims)


@pytest.mark.parametrize(("entry", "launches"), [(claim, 1), (claim_twice, 2)])
def test_each_ticket_is_given_once_in_each_launch(run, entry, launches):
    claims = np.zeros((50, 32), np.int32)
    run(entry, claims)
    assert (claims == launches).all()
