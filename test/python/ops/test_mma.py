"""`async_load`, `ldmatrix` and `mma`, as sm_80 has them and as Hopper does."""

import numpy as np
import pytest

import cake
from cake import lang as c
from cake.lang import In, Out, bf16, f16, f32, i8, i32


@pytest.fixture(params=["sm_80", "sm_90a"])
def run_on(request, run):
    return lambda *args, **options: run(*args, target=request.param, **options)


def fetch(*tensors, swizzle=128):
    views = []
    for x in tensors:
        rows, columns = x.shape
        width = max(swizzle, 16) // x.dtype.bytes
        buffer = c.smem(x.dtype, rows, -(-columns // width) * width, swizzle=swizzle)
        c.async_load(buffer, x, at=(0, 0))
        views.append(buffer.columns(0, columns))
    c.async_commit()
    c.async_wait()
    c.sync_cta()
    return views


@cake.kernel(warps=1)
def product(
    a: In["dtype", "A0", "A1"],
    b: In["dtype", "B0", "B1"],
    d: Out["sums", "M", "N"],
    *,
    dtype,
    sums,
    A0,
    A1,
    B0,
    B1,
    M,
    N,
    stored="MK NK",
    swizzle=128,
):
    left, right = fetch(a, b, swizzle=swizzle)
    left = c.ldmatrix(left if "MK" in stored else left.T, "mma_a")
    right = c.ldmatrix(right if "KN" in stored else right.T, "mma_b")
    total = c.mma(left, right)
    # The operands are carried through a loop.
    for _ in range(c.grid_size()):
        total = c.mma(left, right, into=total)
        left = -left
    c.store_fragment(d, total, at=(0, 0))


def multiply(run, a, b, dtype, stored="MK NK", **options):
    sums = i32 if dtype is i8 else f32
    d = np.empty((len(a), b.shape[1]), np.int32 if dtype is i8 else np.float32)
    a = np.ascontiguousarray(a if "MK" in stored else a.T)
    b = np.ascontiguousarray(b if "KN" in stored else b.T)
    sizes = dict(zip(("A0", "A1", "B0", "B1", "M", "N"), a.shape + b.shape + d.shape, strict=True))
    run(product, a, b, d, dtype=dtype, sums=sums, stored=stored, **sizes, **options)
    return d / 2


@pytest.mark.parametrize(
    ("dtype", "stored", "swizzle", "M", "N", "K"),
    [
        (bf16, "MK NK", 128, 32, 24, 128),
        (bf16, "MK KN", 128, 16, 128, 32),
        (f16, "KM KN", 64, 32, 40, 48),
        (f16, "KM NK", 0, 16, 8, 16),
        (f32, "MK NK", 128, 32, 24, 48),
        (i8, "MK NK", 32, 32, 24, 96),
    ],
)
def test_products(run_on, numbers, dtype, stored, swizzle, M, N, K):
    a, b = numbers(dtype, M, K), numbers(dtype, K, N)
    d = multiply(run_on, a, b, dtype, stored, swizzle=swizzle)
    np.testing.assert_array_equal(d, a.astype(np.float64) @ b.astype(np.float64))


def test_tf32_ignores_the_low_bits(run_on):
    a = np.full((16, 16), 1 + 2**-10 + 2**-11 + 2**-12, np.float32)
    d = multiply(run_on, a, np.eye(16, dtype=np.float32), f32)
    assert (d == 1 + 2**-10).all()


def test_accumulator_becomes_operand_a(run_on, numbers):
    @cake.kernel(warps=1)
    def kernel(a: In[f16, 32, 32], b: In[f16, 32, 32], d: Out[f32, 32, 32]):
        left, right = fetch(a, b)
        right = c.ldmatrix(right, "mma_b")
        first = c.mma(c.ldmatrix(left, "mma_a"), right)
        c.store_fragment(d, c.mma(first.to(f16).as_operand(), right), at=(0, 0))

    a, b = numbers(f16, 32, 32, limit=3), numbers(f16, 32, 32, limit=3)
    d = np.empty((32, 32), np.float32)
    run_on(kernel, a, b, d)
    np.testing.assert_array_equal(d, a.astype(np.float32) @ b.astype(np.float32) @ b)


@pytest.mark.parametrize("dtype", [f16, bf16])
def test_movmatrix_transposes(run_on, numbers, dtype):
    @cake.kernel(warps=1)
    def kernel(x: In[dtype, 32, 48], y: Out[dtype, 48, 32], d: Out[f32, 48, 48]):
        tile = c.load_fragment(x, 32, 48, at=(0, 0), layout="mma_acc")
        c.store_fragment(y, c.movmatrix(tile), at=(0, 0))
        c.store_fragment(d, c.mma(c.movmatrix(tile.as_operand()), tile.as_operand_b()), at=(0, 0))

    x, y, d = numbers(dtype, 32, 48), numbers(dtype, 48, 32), numbers(f32, 48, 48)
    run_on(kernel, x, y, d)
    np.testing.assert_array_equal(y, x.T)
    np.testing.assert_array_equal(d, x.T.astype(np.float32) @ x.astype(np.float32))


def test_accumulator_becomes_operand_b(run_on, numbers):
    @cake.kernel(warps=1)
    def kernel(a: In[bf16, 16, 32], b: In[bf16, 32, 24], d: Out[f32, 16, 24]):
        left = c.load_fragment(a, 16, 32, at=(0, 0), layout="mma_acc").as_operand()
        right = c.load_fragment(b, 32, 24, at=(0, 0), layout="mma_acc").as_operand_b()
        c.store_fragment(d, c.mma(left, right), at=(0, 0))

    a, b, d = numbers(bf16, 16, 32), numbers(bf16, 32, 24), numbers(f32, 16, 24)
    run_on(kernel, a, b, d)
    np.testing.assert_array_equal(d, a.astype(np.float32) @ b.astype(np.float32))


@pytest.mark.parametrize(("dtype", "layout"), [(bf16, "mma_acc"), (f32, "mma_a"), (i8, "mma_a")])
def test_a_transpose_is_operand_b_at_no_cost(run_on, numbers, dtype, layout):
    sums = i32 if dtype is i8 else f32

    @cake.kernel(warps=1)
    def kernel(a: In[dtype, 16, 64], b: In[dtype, 32, 64], d: Out[sums, 16, 32]):
        left, right = fetch(a, b)
        right = c.ldmatrix(right, layout).as_operand_b(transposed=True)
        repacked = c.pack(right.unpack(), 64, 32, "mma_b")
        c.store_fragment(d, c.mma(c.ldmatrix(left, "mma_a"), repacked), at=(0, 0))

    a, b, d = numbers(dtype, 16, 64), numbers(dtype, 32, 64), numbers(sums, 16, 32)
    run_on(kernel, a, b, d)
    np.testing.assert_array_equal(d, a.astype(np.float32) @ b.astype(np.float32).T)
    assert "movmatrix" not in cake.emit(kernel, "derived")


@pytest.mark.parametrize(("column", "rules"), [(0, []), (8, ["uninitialized-read"])])
def test_movmatrix_moves_unwritten_elements_along(column, rules):
    @cake.kernel(warps=1)
    def kernel(y: Out[f16, 16, 8]):
        tile = c.smem(f16, 16, 16)
        for i in range(c.lane_id(), 8 * 16, 32):
            tile[i // 16, i % 16] = 1.0
        c.sync_warp()
        turned = c.movmatrix(c.ldmatrix(tile, "mma_acc"))
        c.store_fragment(y, turned[:, column : column + 8], at=(0, 0))

    assert [finding.rule for finding in cake.check(kernel).errors] == rules


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (lambda: c.movmatrix(c.fragment(0, f32, 16, 16, "mma_acc")), "16-bit"),
        (lambda: c.movmatrix(c.fragment(0, f16, 16, 8, "mma_acc")), "whole blocks"),
        (lambda: c.fragment(0, f16, 16, 16, "mma_b").as_operand_b(), "mma_acc or mma_a"),
        (lambda: c.fragment(0, f32, 16, 16, "mma_acc").as_operand_b(transposed=True), "16-bit"),
    ],
)
def test_only_some_tiles_can_be_transposed(body, words):
    @cake.kernel(warps=1)
    def kernel():
        body()

    with pytest.raises(cake.CompileError, match=words):
        cake.emit(kernel, "derived")


@pytest.mark.parametrize("dtype", [i8, f16, f32])
def test_operand_registers_are_those_of_the_isa(run_on, numbers, dtype):
    """PTX ISA 9.1: 9.7.14.5.7 (m16n8k8), 9.7.14.5.8 (m16n8k16) and 9.7.14.5.10 (m16n8k32)."""
    run = 4 // dtype.bytes

    @cake.kernel(warps=1)
    def kernel(x: In[dtype, 16, 32], a: Out[dtype, 32, 16], b: Out[dtype, 32, 8]):
        (view,) = fetch(x)
        for out, held in (a, c.ldmatrix(view, "mma_a")), (b, c.ldmatrix(view[0:8].T, "mma_b")):
            for i, element in enumerate(held.unpack()):
                out[c.lane_id(), i] = element

    x, a, b = numbers(dtype, 16, 32), numbers(dtype, 32, 16), numbers(dtype, 32, 8)
    run_on(kernel, x, a, b)
    lane, i = np.ogrid[:32, :16]
    group, column = lane // 4, lane % 4 * run + i % run
    np.testing.assert_array_equal(a, x[group + i // run % 2 * 8, column + i // (2 * run) * 4 * run])
    np.testing.assert_array_equal(b, x[group, (column + i // run * 4 * run)[:, :8]])


@pytest.mark.parametrize("transposed", [False, True])
def test_ldmatrix_and_sums_have_the_registers_of_the_isa(run_on, numbers, transposed):
    """PTX ISA 9.1: 9.7.14.5.15 (`ldmatrix`), and the accumulator of 9.7.14.5.8."""

    @cake.kernel(warps=1)
    def kernel(x: In[f16, 16, 16], loaded: Out[f16, 32, 8], sums: Out[f32, 32, 8]):
        (view,) = fetch(x)
        a = c.ldmatrix(view.T if transposed else view, "mma_a")
        for out, held in (loaded, a), (sums, c.mma(a, c.ldmatrix(view, "mma_b"))):
            for i, element in enumerate(held.unpack()):
                out[c.lane_id(), i] = element

    x, loaded, sums = numbers(f16, 16, 16), numbers(f16, 32, 8), numbers(f32, 32, 8)
    run_on(kernel, x, loaded, sums)
    lane, i = np.ogrid[:32, :8]
    place = lane // 4 + i // 2 % 2 * 8, lane % 4 * 2 + i % 2 + i // 4 * 8
    a = (x.T if transposed else x).astype(np.float32)
    np.testing.assert_array_equal(loaded, a[place])
    np.testing.assert_array_equal(sums, (a @ x)[place])


@pytest.mark.parametrize(
    ("bytes", "rows", "columns", "options"),
    [(16, 40, 32, {"swizzle": 128}), (8, 5, 6, {"pad": 2}), (4, 70, 8, {}), (4, 3, 1, {})],
)
def test_copies_fill_with_zeros(run_on, numbers, bytes, rows, columns, options):
    @cake.kernel(warps=2)
    def kernel(x: In[i32, 9, 2, 12], y: Out[i32, rows, columns]):
        tile = c.smem(i32, rows, columns, **options)
        c.async_load(tile, x, at=(-1, 1, 8), dims=(0, 2), bytes=bytes)
        c.async_commit()
        c.async_wait()
        c.sync_cta()
        for i in range(c.thread_id(), rows * columns, 64):
            y[i // columns, i % columns] = tile[i // columns, i % columns]

    x, y = numbers(i32, 9, 2, 12), numbers(i32, rows, columns)
    run_on(kernel, x, y)
    np.testing.assert_array_equal(y, np.pad(x[:, 1, 8:], ((1, 70), (0, 32)))[:rows, :columns])


@pytest.mark.parametrize("by", ["warp", "thread"])
def test_copies_feed_a_pipeline(run_on, numbers, by):
    @cake.kernel
    def kernel(x: In[f32, "N", 64], y: Out[f32, "N", 64]):
        rows = c.smem(f32, 64, stages=2)
        ring = c.pipeline(2, producer=c.party("load", by=by), consumer="math")
        with c.role("load", warps=2):
            for n in range(x.shape[0]):
                slot = ring.acquire()
                c.async_load(rows[slot], x, at=(n, 0), signal=slot, bytes=4)
                slot.commit()
            ring.drain()
        with c.role("math", warps=2) as me:
            for n in range(x.shape[0]):
                slot = ring.wait()
                y[n, me.thread] = rows[slot, 63 - me.thread]
                slot.release()

    x, y = numbers(f32, 7, 64), numbers(f32, 7, 64)
    run_on(kernel, x, y)
    np.testing.assert_array_equal(y, x[:, ::-1])
