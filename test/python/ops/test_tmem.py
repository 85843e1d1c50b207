"""Tensor memory, in the simulator and through the assembler. These have never met a GPU."""

import numpy as np
import pytest

import cake
from cake import lang as c
from cake.lang import In, Out, bf16, f8e4m3, f8e5m2, f16, f32, i8, i32

blackwell = cake.kernel(target="sm_100a", warps=4)


def run(kernel, *args, **parameters):
    report = cake.simulate(kernel, *args, **parameters)
    assert report.verdict == "pass" and not report.findings, str(report)
    assert not cake.compile(kernel, **parameters).findings


def fetch(x, at=(0, 0), rows=None, swizzle=128):
    full = c.mbarrier(c.party("cta", by="elected"))
    buffer = c.smem(x.dtype, rows or x.shape[0], x.shape[1], swizzle=swizzle)
    c.tma_load(buffer, x, at=at, signal=full)
    full.arrive()
    full.wait()
    return buffer


def finish(d, sums):
    done = c.mbarrier(c.party("cta", by="mma"))
    done.arrive()
    done.wait()
    c.store_fragment(d, c.tmem_load(sums).wait(), at=(0, 0))


def wide(x):
    return x.astype(np.float32)


@pytest.mark.parametrize(("dtype", "N"), [(f32, 8), (f32, 152), (i32, 24), (bf16, 48), (i8, 32)])
def test_a_stage_gives_back_what_was_stored(numbers, dtype, N):
    @blackwell
    def kernel(x: In["dtype", 128, "N"], y: Out["dtype", 128, "N"], *, dtype, N):
        cells = c.tmem(dtype, 128, N, stages=2)
        c.tmem_store(cells[1], c.load_fragment(x, 128, N, at=(0, 0), layout="tmem"))
        c.tmem_store(cells[0], c.fragment(0, dtype, 128, N, "tmem"))
        c.tmem_wait_stores()
        c.store_fragment(y, c.tmem_load(cells[1]).wait(), at=(0, 0))

    x, y = numbers(dtype, 128, N), numbers(dtype, 128, N)
    run(kernel, x, y, dtype=dtype, N=N)
    assert (x == y).all()


def test_a_thread_holds_whole_rows(numbers):
    @blackwell
    def kernel(x: In[f32, 256, 32], y: Out[f32, 256, 16], own: Out[f32, 128]):
        tile = c.load_fragment(x, 256, 32, at=(0, 0), layout="tmem")
        part = tile[:, 8:24]
        shifted = part - tile.max(axis=1) + (part.row_index() * part.column_index()).to(f32)
        c.store_fragment(y, shifted, at=(0, 0))
        own[c.thread_id()] = tile[128:, :].unpack()[5]

    x, y, own = numbers(f32, 256, 32), numbers(f32, 256, 16), numbers(f32, 128)
    run(kernel, x, y, own)
    assert (y == x[:, 8:24] - x.max(1, keepdims=True) + np.outer(range(256), range(16))).all()
    assert (own == x[128:, 5]).all()


@pytest.mark.parametrize(
    ("dtype", "a_form", "b_form", "swizzle"),
    [
        (bf16, "MxK", "NxK", 128),
        (f16, "KxM", "KxN", 128),
        (bf16, "KxM", "NxK", 64),
        (f16, "MxK", "KxN", 32),
        (bf16, "tmem", "KxN", 128),
        (f8e4m3, "MxK", "NxK", 128),
        (f8e5m2, "MxK", "NxK", 64),
    ],
)
def test_product(numbers, dtype, a_form, b_form, swizzle):
    @blackwell
    def kernel(a: In["dtype", 128, 128], b: In["dtype", 128, 128], d: Out[f32, 128, 128], *, dtype):
        sums = c.tmem(f32, 128, 128)
        if a_form == "tmem":
            left = c.tmem(dtype, 128, 128)
            c.tmem_store(left, c.load_fragment(a, 128, 128, at=(0, 0), layout="tmem"))
            c.tmem_wait_stores()
            c.sync_cta()
        else:
            left = fetch(a, swizzle=swizzle)
        right = fetch(b, swizzle=swizzle)
        left, right = left.T if a_form == "KxM" else left, right.T if b_form == "NxK" else right
        c.tmem_mma(left, right, into=sums, accumulate=False)
        c.tmem_mma(left, right, into=sums)
        finish(d, sums)

    a, b = (numbers(dtype, 128, 128, limit=4) for _ in range(2))
    d = numbers(f32, 128, 128)
    run(kernel, a, b, d, dtype=dtype)
    assert (
        d == 2 * wide(a.T if a_form == "KxM" else a) @ wide(b.T if b_form == "NxK" else b)
    ).all()


@blackwell
def scaled(
    a: In[f8e4m3, 128, 128], b: In[f8e4m3, 256, 128], s: In[i8, 96, 16], d: Out[f32, 128, 256]
):
    sums, scales = c.tmem(f32, 128, 256), c.tmem(i32, 128, 24, stages=1)[0].bitcast(i8)
    c.tmem_copy(scales.columns(0, 48), fetch(s, swizzle=None))
    both = scales.columns(0, 16), scales.columns(16, 32)
    c.tmem_mma(fetch(a), fetch(b).T, into=sums, accumulate=False, scales=both)
    done = c.mbarrier(c.party("cta", by="mma"))
    done.arrive()
    done.wait()
    for left in range(0, 256, 64):
        c.store_fragment(d, c.tmem_load(sums.columns(left, 64)).wait(), at=(0, left))


def test_block_scales(numbers):
    a, b = numbers(f8e4m3, 128, 128, limit=4), numbers(f8e4m3, 256, 128, limit=4)
    exponents, d = numbers(i32, 384, 4, limit=2), numbers(f32, 128, 256)
    tiles = (exponents + 127).reshape(3, 4, 32, 4).transpose(0, 2, 1, 3).reshape(96, 16)
    run(scaled, a, b, tiles.astype(np.int8), d)
    factors = np.repeat(2.0**exponents, 32, axis=1)
    assert (d == (wide(a) * factors[:128]) @ (wide(b) * factors[128:]).T).all()


@pytest.mark.parametrize("source", ["local", "cluster"])
def test_a_pair_shares_one_product(numbers, source):
    @cake.kernel(target="sm_100a", warps=4, cluster=2)
    def kernel(a: In[bf16, 256, 64], b: In[bf16, 64, 64], d: Out[f32, 256, 64]):
        sums = c.tmem(f32, 128, 64, pair=True)
        done = c.mbarrier(c.party("cta", by="mma", source=source))
        rank = c.cluster_rank()
        left, right = fetch(a, (128 * rank, 0), 128), fetch(b, (32 * rank, 0), 32)
        c.sync_cluster()
        if rank == 0:
            c.tmem_mma(left, right.T, into=sums, accumulate=False)
            done.arrive()
        done.wait()
        c.store_fragment(d, c.tmem_load(sums).wait(), at=(128 * rank, 0))

    a, b, d = numbers(bf16, 256, 64, limit=4), numbers(bf16, 64, 64), numbers(f32, 256, 64)
    run(kernel, a, b, d)
    assert (d == wide(a) @ wide(b).T).all()


@cake.kernel(target="sm_100a", warps=4, cluster=(2, 2))
def pairs(a: In[bf16, 512, 64], b: In[bf16, 64, 64], d: Out[f32, 512, 64], *, pair=True):
    """Two pairs multiply by the same `b`, which CTAs of equal parity fetch together."""
    sums = c.tmem(f32, 128, 64, pair=True)
    left, right = (c.smem(bf16, rows, 64, swizzle=128) for rows in (128, 32))
    full = c.mbarrier(c.party("cta", by="elected"))
    done = c.mbarrier(c.party("cta", by="mma"))
    rank = c.cluster_rank()
    c.tma_load(left, a, at=(128 * rank, 0), signal=full, pair=pair, cache="evict_first")
    c.tma_load(right, b, at=(rank % 2 * 32, 0), signal=full, pair=True, multicast="y")
    if rank % 2 == 0:
        full.arrive()
        full.wait()
        c.tmem_mma(left, right.T, into=sums, accumulate=False)
        done.arrive()
    done.wait()
    c.store_fragment(d, c.tmem_load(sums).wait(), at=(128 * rank, 0))


def test_the_copies_of_a_pair_signal_its_even_cta(numbers):
    a, b, d = numbers(bf16, 512, 64, limit=4), numbers(bf16, 64, 64), numbers(f32, 512, 64)
    run(pairs, a, b, d)
    assert (d == wide(a) @ wide(b).T).all()
    assert "shared-race" in [finding.rule for finding in cake.check(pairs, pair=False).errors]


def test_a_warp_may_skip_an_access_on_a_products_result(numbers):
    @blackwell
    def kernel(x: In[bf16, 128, 64], d: Out[f32, 128, 128], *, waits=True):
        sums, tile = c.tmem(f32, 128, 128), fetch(x)
        c.tmem_mma(tile, tile.T, into=sums, accumulate=False)
        done = c.mbarrier(c.party("cta", by="mma"))
        done.arrive()
        done.wait()
        first = sums.columns(0, 8)
        values = c.tmem_load(first).wait()
        if c.ballot(values.max().unpack()[0] > 0) != 0:
            c.tmem_store(first, -values)
            if waits:
                c.tmem_wait_stores()
        c.store_fragment(d, c.tmem_load(sums).wait(), at=(0, 0))

    x, d = numbers(bf16, 128, 64, limit=4), numbers(f32, 128, 128)
    x[64:] = 0
    run(kernel, x, d)
    assert (d == wide(x) @ wide(x).T * np.where(np.arange(128) < 8, -1, 1)).all()
    assert cake.check(kernel).verdict == "pass"
    assert [finding.rule for finding in cake.check(kernel, waits=False).errors] == ["tmem-race"]


def tile(rows=128, dtype=bf16, swizzle=128):
    return c.smem(dtype, rows, 128, swizzle=swizzle)


def sums(**options):
    return c.tmem(f32, 128, 128, **options)


@pytest.mark.parametrize(
    ("body", "rule", "words"),
    [
        (lambda: c.wgmma(tile(64), tile()), "unsupported-op", "`tmem_mma`"),
        (lambda: c.tmem(f32, 64, 8), "invalid-ir", "128 rows"),
        (lambda: sums()[0], "type-mismatch", "no stages"),
        (lambda: sums(stages=2)[2], "out-of-bounds", "index 2"),
        (lambda: sums().columns(100, 32), "out-of-bounds", "100"),
        (lambda: sums().bitcast(bf16).columns(1, 8), "misaligned", "column 1"),
        (lambda: c.tmem_load(sums(stages=2)), "type-mismatch", "choose a stage"),
        (lambda: c.tmem_store(sums(), c.accumulator(f32, 128, 128)), "type-mismatch", "tmem>"),
        (lambda: c.tmem_mma(tile(64), tile(), into=sums()), "instruction-form", "M=64"),
        (lambda: c.tmem_mma(tile(swizzle=0), tile(), into=sums()), "layout-mismatch", "swizzle"),
        (lambda: c.tmem_mma(tile(), tile(64).T, into=sums()), "type-mismatch", "64 columns"),
        (lambda: c.tmem_mma(tile(), tile(dtype=f16), into=sums()), "type-mismatch", "multiply"),
        (lambda: c.tmem_copy(sums(), tile(dtype=f32)), "instruction-form", "16 bytes"),
        (lambda: sums(pair=True), "launch-limit", "even"),
        (lambda: (sums(), sums(pair=True)), "instruction-form", "or none"),
        (lambda: c.mbarrier(c.party("cta", by="mma")), "not-a-party", "no tensor memory"),
        (lambda: c.ldmatrix(tile(), "tmem"), "instruction-form", "`load_fragment`"),
    ],
)
def test_misuse_is_a_finding(body, rule, words):
    @blackwell
    def kernel():
        body()

    with pytest.raises(cake.CompileError) as caught:
        cake.emit(kernel, "derived")
    (finding,) = caught.value.findings
    assert finding.rule == rule and words in str(finding), str(finding)


def test_hopper_names_its_own_product():
    with pytest.raises(cake.CompileError, match="`wgmma`"):
        cake.emit(scaled.ir("sm_90a"), "derived")
