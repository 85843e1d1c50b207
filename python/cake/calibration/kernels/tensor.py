"""The tensor cores. Their operands are random, since what they multiply decides their power."""

from typing import Any

import cake
from cake.calibration.kernels.arithmetic import OPERATIONS, advance_chains
from cake.lang import (
    In,
    InOut,
    accumulator,
    async_commit,
    async_load,
    async_wait,
    bf16,
    cta_id,
    exp2,
    f32,
    fma,
    fragment,
    grid_size,
    i32,
    ldmatrix,
    load,
    mbarrier,
    mma,
    named_barrier,
    pipeline,
    role,
    size,
    smem,
    sync_cta,
    thread_id,
    tma_load,
    unroll,
    warp_id,
    wgmma,
)


def _total(tile: Any) -> Any:
    return sum(tile.unpack())


@cake.kernel(grid=lambda C: C)
def products(
    source: In["dtype", 512, "row"],
    sink: InOut[f32, "C", 1024],
    trips: i32,
    *,
    dtype: Any = bf16,
    row: int = 64,
    n: int = 256,
    steps: int = 4,
    teams: int = 2,
    a: str = "shared",
    b: str = "k_major",
    wait: bool = False,
    pause: int = 0,
) -> None:
    """Each team starts `steps` instructions of 64 x `n` a trip; with `wait`, on idle tensor cores.

    A trip lasts at least as long as `pause` multiply-adds that depend on each other.
    """
    k = steps * row // 4
    a_tile = smem(dtype, 64 * teams, row, swizzle=128)
    b_tile = smem(dtype, *((n, row) if b == "k_major" else (row, n)), swizzle=128)
    ready = mbarrier("load")

    with role("load", warps=1):
        tma_load(a_tile, source, at=(0, 0), signal=ready)
        if b == "k_major":
            tma_load(b_tile, source, at=(256, 0), signal=ready)
        else:
            for left in unroll(0, n, row):
                tma_load(b_tile.columns(left, row), source, at=(256 + left, 0), signal=ready)
        ready.arrive()

    with role("math", warps=4, instances=teams) as me:
        ready.wait()
        left_operand = a_tile.rows(64 * me.index, 64).columns(0, k)
        if a == "registers":
            left_operand = ldmatrix(left_operand)
        right_operand = b_tile.columns(0, k).T if b == "k_major" else b_tile.rows(0, k)
        idle = factor = 1 / (me.thread + 2).to(f32)
        if wait:
            result = accumulator(f32, 64, n)
            for _ in range(trips):
                result = wgmma(left_operand, right_operand, into=result).wait()
        else:
            product = wgmma(left_operand, right_operand)
            for _ in range(1, trips):
                following = wgmma(left_operand, right_operand, into=product)
                for _ in unroll(pause):
                    idle = fma(idle, factor, factor)
                product.wait()
                product = following
            result = product.wait()
        sink[cta_id(), 128 * me.index + me.thread] = _total(result) + idle


@cake.kernel(grid=lambda C: C)
def crowded_products(
    source: In[bf16, 512, 64],
    sink: InOut[f32, "C", 1024],
    trips: i32,
    rounds: i32,
    one: f32,
    *,
    op: str = "fma",
) -> None:
    """Full tensor cores, beside 8 warps that do `rounds` of `op`, or of loads of shared memory."""
    a_tile, b_tile = (smem(bf16, 128, 64, swizzle=128, name=name) for name in "ab")
    ready = mbarrier("load")

    with role("math", warps=4, instances=2) as me:
        ready.wait()
        mine = a_tile.rows(64 * me.index, 64)
        product = wgmma(mine, b_tile.T)
        for _ in range(1, trips):
            following = wgmma(mine, b_tile.T, into=product)
            product.wait()
            product = following
        sink[cta_id(), 128 * me.index + me.thread] = _total(product.wait())

    with role("crowd", warps=8) as me:
        ready.wait()
        if op == "load":
            mixed = i32(0)
            for number in range(rounds):
                for step in unroll(8):
                    at = (me.thread // 8 % 4 + 8 * (number % 8 + step), me.thread % 8 * 8)
                    for word in load(b_tile, at=at, width=8).bitcast(i32):
                        mixed ^= word
            result = mixed.to(f32)
        else:
            result = advance_chains(op, 8, OPERATIONS, rounds, one)
        sink[cta_id(), 256 + me.thread] = result

    with role("load", warps=1):
        tma_load(a_tile, source, at=(0, 0), signal=ready)
        tma_load(b_tile, source, at=(256, 0), signal=ready)
        ready.arrive()


@cake.kernel(grid=lambda C: C)
def fed_products(
    source: In[bf16, "T", 256, 64],
    sink: InOut[f32, "C", 1024],
    trips: i32,
    *,
    rows: int = 256,
) -> None:
    """Full tensor cores, while TMA replaces `rows` rows of operand B from L2 on every trip."""
    tiles = size("T", max=2**16)
    size("C", max=2**10)
    size("trips", max=2**16)
    a_tile = smem(bf16, 128, 64, swizzle=128)
    b_tiles = smem(bf16, 256, 64, swizzle=128, stages=4)
    ready = mbarrier("load")
    ring = pipeline(4, producer="load", consumer="math")

    with role("load", warps=1):
        tma_load(a_tile, source, at=(0, 0, 0), signal=ready)
        for stage in unroll(4):
            tma_load(b_tiles[stage], source, at=(0, 0, 0), signal=ready)
        ready.arrive()
        ready.wait()
        for trip in range(trips):
            slot = ring.acquire()
            tile = (trip * grid_size() + cta_id()) % tiles
            tma_load(b_tiles[slot].rows(0, rows), source, at=(tile, 0, 0), signal=slot)
            slot.commit()

    with role("math", warps=4, instances=2) as me:
        mine = a_tile.rows(64 * me.index, 64)
        ready.wait()
        slot = ring.wait()
        product = wgmma(mine, b_tiles[slot].T)
        for _ in range(1, trips):
            next_slot = ring.wait()
            following = wgmma(mine, b_tiles[next_slot].T, into=product)
            product.wait()
            slot.release()
            slot, product = next_slot, following
        sink[cta_id(), 128 * me.index + me.thread] = _total(product.wait())


@cake.kernel(warps=8, grid=lambda C: C)
def warp_products(
    source: In[bf16, 512, 64],
    sink: InOut[f32, "C", 1024],
    warps: i32,
    trips: i32,
    *,
    m: int = 64,
    n: int = 64,
) -> None:
    """The first `warps` warps multiply `m` x `n` x 64 a trip with `mma.sync`, from registers."""
    tile = smem(bf16, 128, 64, swizzle=128)
    async_load(tile, source, at=(0, 0))
    async_commit()
    async_wait()
    sync_cta()
    operands = [
        (
            ldmatrix(tile.rows(0, m).columns(k, 16), "mma_a"),
            ldmatrix(tile.rows(64, n).columns(k, 16).T, "mma_b"),
        )
        for k in (0, 16)
    ]
    result = fragment(0.0, f32, m, n, "mma_acc")
    if warp_id() < warps:
        for _ in range(trips):
            for pair in operands * 2:
                result = mma(*pair, into=result)
    sink[cta_id(), thread_id()] = _total(result)


@cake.kernel(grid=lambda C: C)
def queued_products(
    source: In[bf16, 512, 256], sink: InOut[f32, "C", 1024], trips: i32, *, steps: int = 16
) -> None:
    """Once `steps` instructions are issued, other warps start a pause that outlasts them."""
    a_tile = smem(bf16, 64, 256, swizzle=128)
    b_tile = smem(bf16, 128, 256, swizzle=128)
    ready = mbarrier("load")
    there, back = named_barrier("math", "other"), named_barrier("math", "other", name="back")
    with role("math", warps=4) as me:
        ready.wait()
        mine = a_tile.columns(0, 16 * steps)
        result = accumulator(f32, 64, 128)
        for _ in range(trips):
            product = wgmma(mine, b_tile.columns(0, 16 * steps).T, into=result)
            there.arrive()
            result = product.wait()
            back.meet()
        sink[cta_id(), me.thread] = _total(result)
    with role("other", warps=4) as me:
        idle = 1 / (me.thread + 2).to(f32)
        for _ in range(trips):
            there.meet()
            for _ in range(30):
                for _ in unroll(2):
                    idle = exp2(idle)
            back.arrive()
        sink[cta_id(), 256 + me.thread] = idle
    with role("load", warps=1):
        tma_load(a_tile, source, at=(0, 0), signal=ready)
        tma_load(b_tile, source, at=(256, 0), signal=ready)
        ready.arrive()
