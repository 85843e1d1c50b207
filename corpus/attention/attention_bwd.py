"""The gradients of attention, with `attention_fwd`'s conventions and a positive scale.

With p = exp(scale q k^T - lse), delta = rowsum(do * o) and ds = p * (do v^T - delta):

    dv = p^T do        dk = scale ds^T q        dq = scale ds k

`prepare` computes delta. In `gradients` a CTA keeps 128 keys, 64 for each math warpgroup, and
streams the queries past them. It works on p and ds transposed, so that they are operand A of dv and
dk while still in registers. Only dq needs all the keys, so the warpgroups exchange ds through
shared memory and each multiplies half of dq^T. They do so one step late: neither waits for the
other, and one's exponentials meet the other's products. TMA adds dq, in no fixed order, to fp32
sums that keep the layout of the registers until `finish` rounds and transposes them.
"""

from math import e, inf, log2
from operator import add

import cake
from cake.lang import (
    In,
    InOut,
    Out,
    PackedTiles,
    accumulator,
    align,
    bf16,
    cdiv,
    cta_id,
    elect,
    elementwise,
    exp2,
    f32,
    fence_proxy,
    fill,
    grid,
    i32,
    lane_id,
    load,
    load_fragment,
    maximum,
    pack,
    pipeline,
    require,
    role,
    size,
    smem,
    stmatrix,
    store,
    store_fragment,
    sync_team,
    sync_warp,
    thread_id,
    tma_commit,
    tma_load,
    tma_store,
    tma_wait,
    unroll,
    wait_all,
    warp_reduce,
    wgmma,
    where,
    workspace,
)

KEYS = 128
LOG2_E = log2(e)


def tiles_of(offsets, tokens, tile):
    size("B1", min=2, max=2**16)
    return PackedTiles(offsets, size(tokens, max=2**26), tile)


def half_of_dq(team, D, tile):
    """The first of a warpgroup's 64 channels, the first of its queries, and their number."""
    return (64 * team, 0, tile) if D == 128 else (0, tile // 2 * team, tile // 2)


@cake.kernel(target="sm_90a", warps=8)
def prepare(
    o: In["dtype", "Tq", "H", "D"],
    do: In["dtype", "Tq", "H", "D"],
    lse: In[f32, "H", "Tq", align(4)],
    q_offsets: In[i32, "B1", align(4)],
    stats: Out[f32, "H", "P", 2, "tile"],
    scale: f32,
    *,
    D: int,
    dtype,
    tile: int,
):
    """Gives each tile of queries -lse / scale and -delta. Padding, and masked rows, get p = 0."""
    grid(size("P", max=2**21), size("H", max=1024))
    number, head = cta_id(0), cta_id(1)
    first, end = tiles_of(q_offsets, "Tq", tile).rows(number)
    lanes = D // 8
    rows = [above + thread_id() // lanes for above in range(0, tile, 256 // lanes)]
    column = 8 * (thread_id() % lanes)

    def piece(x, row):
        return load(x, at=(first + row, head, column), width=8, mask=first + row < end).to(f32)

    deltas = [warp_reduce(add, sum(piece(o, row) * piece(do, row)), lanes=lanes) for row in rows]
    for row, delta in zip(rows, deltas, strict=True):
        store(stats, -delta, at=(head, number, 1, row), mask=column == 0)
    if (row := thread_id()) < tile:
        log = lse[head, first + row] if first + row < end else -inf
        stats[head, number, 0, row] = where(log > -inf, -log / scale, -inf)


@cake.kernel(target="sm_90a")
def gradients(
    q: In["dtype", "Tq", "H", "D"],
    k: In["dtype", "Tk", "G", "D"],
    v: In["dtype", "Tk", "G", "D"],
    do: In["dtype", "Tq", "H", "D"],
    stats: In[f32, "H", "P", 2, "tile"],
    q_offsets: In[i32, "B1", align(4)],
    k_offsets: In[i32, "B1", align(4)],
    dq_sums: InOut[f32, "H", "P", 8, "pieces", 128],
    dk: Out["dtype", "Tk", "G", "D"],
    dv: Out["dtype", "Tk", "G", "D"],
    scale: f32,
    *,
    D: int,
    dtype,
    tile: int,
    pieces: int,
    causal: int,
    band: int,
):
    H, G = size("H", max=1024), size("G", max=1024)
    queries, keys = tiles_of(q_offsets, "Tq", tile), tiles_of(k_offsets, "Tk", KEYS)
    grid(keys.count * G)

    k_tile = smem(dtype, KEYS, D, swizzle=128)
    v_tile = smem(dtype, KEYS, D, swizzle=128)
    q_tiles = smem(dtype, tile, D, swizzle=128, stages=2)
    do_tiles = smem(dtype, tile, D, swizzle=128, stages=2)
    ds_tiles = smem(dtype, tile, KEYS, swizzle=128, stages=2)
    dq_tiles = smem(f32, 8, pieces, 128)
    stat_tiles = smem(f32, 2, tile, stages=2)
    resident = pipeline(1, producer="load", consumer="math")
    ring = pipeline(2, producer="load", consumer="math")
    exchange = pipeline(2, producer="math", consumer="math")

    b, first_key, group = keys.banded(cta_id(), G, band)
    (q_start, q_end), k_end = queries.span(b), keys.span(b)[1]
    first_tile = queries.first(b)
    # Under a causal mask, this query of the sequence is the first to see `first_key`.
    diagonal = (q_end - q_start) - (k_end - first_key)
    begin = maximum(diagonal, 0) // tile if causal else 0
    end = where(first_key < k_end, cdiv(maximum(q_end - q_start, 0), tile), 0)

    # Each head of the group brings those tiles. One flat loop needs fewer registers than two.
    first_head, steps = group * (H // G), H // G * (end - begin)

    def following(head, index):
        return (head + 1, begin) if index + 1 == end else (head, index + 1)

    with role("load", warps=1, registers=24):
        slot = resident.acquire()
        tma_load(k_tile, k, at=(first_key, group, 0), dims=(0, 2), signal=slot)
        tma_load(v_tile, v, at=(first_key, group, 0), dims=(0, 2), signal=slot)
        slot.commit()
        head, index = first_head, begin
        for _ in range(steps):
            slot = ring.acquire()
            at = (q_start + index * tile, head, 0)
            tma_load(q_tiles[slot], q, at=at, dims=(0, 2), signal=slot)
            tma_load(do_tiles[slot], do, at=at, dims=(0, 2), signal=slot)
            tma_load(stat_tiles[slot], stats, at=(head, first_tile + index, 0, 0), signal=slot)
            slot.commit()
            head, index = following(head, index)

    with role("math", warps=4, instances=2, registers=240) as me:
        mine, warp = 64 * me.index, 4 * me.index + me.warp
        top = first_key + mine
        channel, query, width = half_of_dq(me.index, D, tile)

        def mask(scores, index):
            unseen = diagonal + mine - index * tile if causal else -64
            if unseen > -64 or k_end - top < 64:
                # The pins keep this rare arithmetic from taking registers outside the branch.
                key, columns = scores.row_index().pin(), scores.column_index()
                visible = key < k_end - top
                if causal:
                    # Counted from a thread's own first column, the columns are constants.
                    own = columns.unpack()[0]
                    visible = columns - own >= (where(visible, unseen + key, tile) - own).pin()
                scores = where(visible, scores, -inf)
            return scores

        def spread(stat):
            """An accumulator that starts from one value a query. No other register holds those."""
            return elementwise(
                lambda _, x: x, accumulator(f32, 64, tile), load_fragment(stat, 1, tile)
            )

        def start_dq(both):
            return wgmma(k_tile.columns(channel, 64).T, ds_tiles[both].rows(query, width).T)

        def add_to_dq(product, head, index):
            """Each warp sends its own part, so that it waits for no other."""
            with elect("warp"):
                tma_wait(read=True)
            sync_warp()
            values = product.wait().unpack()
            for i in unroll(pieces):
                store(dq_tiles, values[4 * i : 4 * i + 4], at=(warp, i, 4 * lane_id()))
            fence_proxy()
            sync_warp()
            with elect("warp"):
                at = (head, first_tile + index, warp, 0, 0)
                tma_store(dq_sums, dq_tiles[warp], at=at, reduce="add")
                tma_commit()

        def step(dk_sum, dv_sum, index, earlier=None):
            """Adds one tile to dk and dv, and the `earlier` one, (head, index), to dq."""
            slot = ring.wait()
            minus_lse = mask(spread(stat_tiles[slot, 0]), index)
            minus_delta = spread(stat_tiles[slot, 1]).pin()
            scores = wgmma(k_tile.rows(mine, 64), q_tiles[slot].T, into=minus_lse)
            dp = wgmma(v_tile.rows(mine, 64), do_tiles[slot].T, into=minus_delta)
            p = exp2(scores.wait() * (scale * LOG2_E)).pin()
            ds = (p * dp.wait()).to(dtype)
            dv_next = wgmma(p.to(dtype).as_operand(), do_tiles[slot], into=dv_sum)
            half = exchange.acquire()
            stmatrix(ds_tiles[half].columns(mine, 64).T, ds)
            half.commit()
            if earlier:
                both = exchange.wait()
                dq = start_dq(both)
            dk_next = wgmma(ds.as_operand(), q_tiles[slot], into=dk_sum)
            if earlier:
                add_to_dq(dq, *earlier)
                both.release()
            sums = wait_all(dk_next, dv_next)
            # The commit's fence already follows the reads of `stat_tiles`.
            slot.release(fence=False)
            return sums

        dk_sum, dv_sum = accumulator(f32, 64, D), accumulator(f32, 64, D)
        resident.wait()
        if steps > 0:
            head, index = first_head, begin
            dk_sum, dv_sum = step(dk_sum, dv_sum, index)
            for _ in range(1, steps):
                earlier = head, index
                head, index = following(head, index)
                dk_sum, dv_sum = step(dk_sum, dv_sum, index, earlier)
            add_to_dq(start_dq(exchange.wait()), head, index)

        inside = dk_sum.row_index() < k_end - top
        store_fragment(dk, (dk_sum * scale).to(dtype), at=(top, group, 0), dims=(0, 2), mask=inside)
        store_fragment(dv, dv_sum.to(dtype), at=(top, group, 0), dims=(0, 2), mask=inside)
        with elect("warp"):
            tma_wait(read=True)


@cake.kernel(target="sm_90a")
def finish(
    dq_sums: In[f32, "H", "P", 8, "pieces", 128],
    q_offsets: In[i32, "B1", align(4)],
    dq: Out["dtype", "Tq", "H", "D"],
    scale: f32,
    *,
    D: int,
    dtype,
    tile: int,
    pieces: int,
):
    """Reads the sums back into the registers that they came from, and writes them as rows."""
    grid(size("P", max=2**21), size("H", max=1024))
    number, head = cta_id(0), cta_id(1)
    queries = tiles_of(q_offsets, "Tq", tile)
    require(size("P") >= queries.count, "each tile of queries needs its sums")
    staging = smem(dtype, 2, 8 * pieces, 64, swizzle=128)

    with role("half", warps=4, instances=2) as me:
        channel, query, width = half_of_dq(me.index, D, tile)
        at = (head, number, 4 * me.index + me.warp)
        held = [load(dq_sums, at=(*at, i, 4 * lane_id()), width=4) for i in range(pieces)]
        first, end = queries.rows(number)
        sums = pack([x for piece in held for x in piece], 64, width)
        stmatrix(staging[me.index].T, (sums * scale).to(dtype))
        sync_team()
        for above in unroll(0, width, 16):
            row, column = above + me.thread // 8, 8 * (me.thread % 8)
            values = load(staging, at=(me.index, row, column), width=8)
            token = first + query + row
            store(dq, values, at=(token, head, channel + column), mask=token < end)


@cake.program(target="sm_90a", space={"band": (1, 2, 4, 8)})
def attention_bwd(
    q: In["dtype", "Tq", "H", "D"],
    k: In["dtype", "Tk", "G", "D"],
    v: In["dtype", "Tk", "G", "D"],
    o: In["dtype", "Tq", "H", "D"],
    do: In["dtype", "Tq", "H", "D"],
    lse: In[f32, "H", "Tq", align(4)],
    q_offsets: In[i32, "B1", align(4)],
    k_offsets: In[i32, "B1", align(4)],
    dq: Out["dtype", "Tq", "H", "D"],
    dk: Out["dtype", "Tk", "G", "D"],
    dv: Out["dtype", "Tk", "G", "D"],
    scale: f32,
    *,
    D: int = 128,
    dtype=bf16,
    causal: int = 0,
    band: int = 2,
):
    assert D in (64, 128), f"the heads must be 64 or 128 wide, but are {D}"
    H, G = size("H", max=1024), size("G", max=1024)
    require(H % G == 0, "the query heads must be a multiple of the key heads")
    # As many queries as the registers hold; a thread has `pieces` vectors of 4 of each tile's dq.
    tile = 80 if D == 128 else 128
    pieces = tile * D // 1024
    queries, _ = tiles_of(q_offsets, "Tq", tile), tiles_of(k_offsets, "Tk", KEYS)
    stats = workspace(f32, H, queries.count, 2, tile)
    dq_sums = workspace(f32, H, queries.count, 8, pieces, 128)
    common = {"D": D, "dtype": dtype, "tile": tile}

    prepare(o, do, lse, q_offsets, stats, scale, **common)
    fill(dq_sums, 0)
    arguments = (q, k, v, do, stats, q_offsets, k_offsets, dq_sums, dk, dv, scale)
    gradients(*arguments, **common, pieces=pieces, causal=causal, band=band)
    finish(dq_sums, q_offsets, dq, scale, **common, pieces=pieces)
