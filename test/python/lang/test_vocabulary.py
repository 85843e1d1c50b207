"""Each authored op can be written in Python."""

import re
from pathlib import Path

import pytest

import cake
from cake import lang as c
from cake.lang import In, InOut, Out, align, bf16, f16, f32, i32, i64, strided, unroll

DIALECTS = Path(__file__).parents[3] / "include" / "cake" / "Dialect"


@cake.kernel(cluster=2, occupancy=1)
def gemm(a: In[bf16, "M", "K"], b: In[bf16, "N", "K"], d: Out[bf16, "M", "N"], *, stages=4):
    K = c.size("K", multiple_of=8)
    c.size("N", multiple_of=8)
    c.grid(c.minimum(c.resident_ctas(), 2 * c.cdiv(d.shape[0], 256) * c.cdiv(d.shape[1], 256)))
    a_tiles = c.smem(bf16, 128, 64, swizzle=128, stages=stages)
    b_tiles = c.smem(bf16, 256, 64, swizzle=128, stages=stages)
    staging = c.smem(bf16, 2, 64, 64, swizzle=128)
    ring = c.pipeline(stages, producer="load", consumers=[c.party("math", source="cluster")])

    with c.role("load", warps=4, registers=40):
        for m, n in c.persistent_tiles(d.shape, (128, 256), cluster=2):
            for k in range(0, K, 64):
                slot = ring.acquire()
                c.tma_load(a_tiles[slot], a, at=(m, k), signal=slot, cache="evict_first")
                c.tma_load(b_tiles[slot], b, at=(n, k), signal=slot, multicast="cluster")
                slot.commit()
        ring.drain()

    with c.role("math", warps=4, instances=2, registers=232) as me:
        for m, n in c.persistent_tiles(d.shape, (128, 256), cluster=2):
            rows = slice(64 * me.index, 64 * (me.index + 1))
            slot = ring.wait()
            product = c.wgmma(a_tiles[slot, rows], b_tiles[slot].T)
            for _ in range(64, K, 64):
                held, slot = slot, ring.wait()
                older = product
                product = c.wgmma(a_tiles[slot, rows], b_tiles[slot].T, into=older)
                older.wait()
                held.release()
            result = product.wait().to(bf16)
            slot.release()
            for j in unroll(0, 256, 64):
                c.tma_wait(read=True)
                c.sync_team()
                c.stmatrix(staging[me.index], result[:, j : j + 64])
                c.fence_proxy()
                c.sync_team()
                c.tma_store(d, staging[me.index], at=(m + 64 * me.index, n + j))
                c.tma_commit()
        c.tma_wait()


@cake.kernel(grid=lambda sms: sms)
def hand_offs(x: In[f16, "B", "N", 64, strided], y: InOut[f32, 64, 64, align(32)]):
    tiles = c.smem(f16, 64, 64, swizzle=128, stages=2)
    padded = c.smem(f16, 64, 64, pad=8)
    words = c.alias(tiles[0], i32, 32, 64)
    ring = c.pipeline(2, producer=c.party("load", by="elected"), consumer="math", parts=2)
    ready = c.mbarrier(c.party("load", by="elected", source="peer"), count=2)
    turn = c.named_barrier("math", count=2)
    with c.role("load", warps=1):
        slot = ring.acquire()
        with c.elect("warp"):
            c.tma_load(tiles[slot], x, at=(0, 0, 0), signal=slot.part(1), dims=(1, 2))
        slot.commit(part=1)
        ready[1].arrive(to=c.cluster_rank())
        ring.skip(1, side="producer")
    with c.role("math", warps=4, instances=2) as me:
        ready[me.index].wait(use=0)
        turn[me.index].meet()
        turn[1 - me.index].arrive()
        slot = ring.take()
        slot.wait(part=1)
        acc = c.accumulator(f32, 64, 64)
        p = c.wgmma(c.ldmatrix(padded), tiles[slot], into=acc, accumulate=me.warp > 0)
        q = c.wgmma(acc.to(f16).as_operand().pin(), tiles[slot].T)
        s, t = c.wait_all(p, q, pending=0)
        slot.release(fence=False)
        s = c.where(s.row_index() >= s.column_index(), s, -float("inf"))
        s = c.exp2(s - s.max(partial=True).max())
        best, index = c.reduce(
            lambda u, v: u if u[0] <= v[0] else v,
            c.elementwise(lambda e, j: (c.fma(e, -2, 1), j), t, t.column_index()),
        )
        c.store_fragment(
            y, s + best + c.load_fragment(y, 1, 64, at=(0, 0)), at=(0, 0), mask=index > 0
        )
        columns = c.pack([2 * e for e in t.unpack()], 64, 64).warp_slice().sum(axis=0)
        words.reshape(2048).bitcast(f32)[me.thread] = columns.unpack()[0]
    c.sync_cluster()


@cake.kernel(warps=1, grid=2, cooperative=True)
def across_the_grid(x: In[i32, 1]):
    c.constant_input(x)
    c.launch_dependents()
    c.dependency_wait()
    ready = c.counter(2)
    ready[c.cta_id()].signal()
    ready[1 - c.cta_id()].wait_until(32)


@cake.kernel(warps=lambda warps: warps, grid=lambda N: N)
def per_thread(x: InOut[f32, "N", 8], index: In[i32, "N"], total: InOut[i64, 1], *, warps=2):
    N = x.shape[0]
    c.require(N % 2 == 0 or N < 8, "N is small or even")
    c.precondition(index, min=0, max=N - 1, distinct=True)
    rows = c.counter()
    row = index[c.minimum(rows.ticket(N), N - 1)]
    c.assume(row < c.grid_size(), "one CTA for each row")
    v = c.load(x, at=(row, 0), width=4, mask=c.lane_id() < 4, cache="no_allocate")
    v = c.shuffle_xor(v, 1) * 2 + c.shuffle_down(v[0], 1)
    c.store(x, v.replace(1, 0.5).to(bf16).bitcast(i32).bitcast(bf16).to(f32), at=(row, 4))
    c.atomic_add(total, c.popcount(c.ballot(v[2] > 0)).to(i64), at=0)


@cake.program
def twice(x: InOut[f32, "N", 8], index: In[i32, "N"]):
    total = c.workspace(i64, 1)
    c.fill(total, 0)
    per_thread(x, index, total)
    if c.size("N") > 4 * c.multiprocessors():
        per_thread(x, index, total, warps=4)
    per_thread(x, index=index, total=total, warps=2)


@cake.program
def routed(x: InOut[f32, "N", 8], index: In[i32, "N"]):
    with c.route("any"):
        twice(x, index)


@cake.kernel(target="sm_80", warps=1)
def one_warp(x: In[bf16, 16, 16], y: InOut[f32, 16, 16]):
    tile = c.smem(bf16, 16, 16)
    c.async_load(tile, x, at=(0, 0))
    c.async_commit()
    c.async_wait()
    c.sync_warp()
    a = c.ldmatrix(tile, "mma_a")
    c.store_fragment(y, c.mma(c.movmatrix(a), a.as_operand_b()), at=(0, 0))


@cake.kernel(target="sm_100a", warps=4)
def tensor_memory():
    tile, sums = c.smem(bf16, 128, 64, swizzle=128), c.tmem(f32, 128, 128, stages=2)
    c.tmem_mma(tile, tile.T, into=sums[0])
    c.tmem_copy(sums[1].columns(0, 4), c.smem(f32, 32, 4))
    c.tmem_store(sums[1].bitcast(i32), c.tmem_load(sums[0]).wait().to(i32))
    c.tmem_wait_stores()
    response = c.smem(i32, 4)
    c.cluster_cancel(response, signal=c.mbarrier("cta"))
    c.cluster_query(response)


def authored_ops():
    prefixes = {
        "Cake": "cake",
        "Role": "cake_role",
        "Resource": "cake_res",
        "Barrier": "cake_bar",
        "Pipeline": "cake_pipe",
    }
    for folder, prefix in prefixes.items():
        for path in (DIALECTS / folder).glob("*.td"):
            for name in re.findall(r'^def \w+Op\s*: \w+<"(\w+)"', path.read_text(), re.MULTILINE):
                yield f"{prefix}.{name}"


def test_every_authored_op_has_a_spelling():
    definitions = gemm, hand_offs, twice, routed, one_warp, tensor_memory, across_the_grid
    text = "".join(definition.ir() for definition in definitions)
    ops = set(authored_ops())
    assert len(ops) > 60
    assert ops - set(re.findall(r"\bcake\w*\.\w+", text)) == set()


@pytest.mark.parametrize(
    ("definition", "expected"),
    [
        (gemm, 'cake.size "K" multiple_of 8'),
        (gemm, '"a_tiles" : !cake_res.buffer<4x128x64xbf16, swizzle 128>'),
        (gemm, 'cake_pipe.ring "ring" stages 4 producers ["load"] consumers ["math" from cluster]'),
        (gemm, '-> (!cake_pipe.slot<"ring", consumer>, !cake.token<64x256>)'),
        (gemm, 'target "sm_90a" cluster [2] occupancy 1'),
        (hand_offs, "!cake.tensor<in [B, N, 64] f16, strided>"),
        (hand_offs, "!cake.tensor<inout [64, 64] f32, align 32>"),
        (hand_offs, "!cake_res.buffer<64x64xf16, of 64x72>"),
        (hand_offs, "unfenced"),
        (per_thread, "no_allocate"),
    ],
)
def test_options_reach_the_ir(definition, expected):
    assert expected in definition.ir()


def test_a_program_emits_each_specialisation_once():
    text = twice.ir()
    assert re.findall(r"cake\.kernel @\w+.* warps (\d)", text) == ["2", "4"]
    first, second, third = re.findall(r"cake\.launch (@\w+)", text)
    assert first == third != second


def test_tile_indices_need_no_signed_division():
    assert not re.search("divsi|remsi", gemm.ir())
