import numpy as np
import pytest

import cake
from cake import lang as c
from cake.lang import In, InOut, Out, bf16, f8e4m3, f8e5m2, f16, f32, i32


def fetch(*tensors, swizzle=128):
    """Copies whole tensors to buffers, which TMA pads with zeros to whole panels."""
    full = c.mbarrier(c.party("cta", by="elected"))
    views = []
    for x in tensors:
        rows, columns = x.shape
        width = 128 // x.dtype.bytes
        buffer = c.smem(x.dtype, rows, -(-columns // width) * width, swizzle=swizzle)
        c.tma_load(buffer, x, at=(0, 0), signal=full)
        views.append(buffer.columns(0, columns))
    full.arrive()
    full.wait()
    return views


def wide(x):
    return x.astype(np.float32)


@cake.kernel(warps=4)
def product(
    a: In["dtype", "A0", "A1"],
    b: In["dtype", "B0", "B1"],
    d: Out[f32, "M", "N"],
    *,
    dtype,
    A0,
    A1,
    B0,
    B1,
    M,
    N,
    a_from,
    b_from,
    swizzle,
):
    left, right = fetch(a, b, swizzle=swizzle)
    if a_from == "MN":
        left = left.T
    elif a_from == "registers":
        left = c.load_fragment(a, A0, A1, at=(0, 0), layout="wgmma_a")
    c.store_fragment(d, c.wgmma(left, right.T if b_from == "K" else right).wait(), at=(0, 0))


def multiply(run, a, b, dtype, a_from, b_from, swizzle, **tolerance):
    """`a_from` and `b_from` name the dimension that is contiguous in shared memory."""
    d = np.empty((a.shape[0], b.shape[1]), np.float32)
    a, b = a.T.copy() if a_from == "MN" else a, b.T.copy() if b_from == "K" else b
    sizes = dict(zip(("A0", "A1", "B0", "B1", "M", "N"), a.shape + b.shape + d.shape, strict=True))
    options = {"dtype": dtype, "a_from": a_from, "b_from": b_from, "swizzle": swizzle}
    run(product, a, b, d, **sizes, **options, **tolerance)
    return d


@pytest.mark.parametrize("swizzle", [32, 64, 128])
@pytest.mark.parametrize("b_from", ["K", "MN"])
@pytest.mark.parametrize("a_from", ["K", "MN", "registers"])
def test_layouts(run, numbers, a_from, b_from, swizzle):
    dtype = f16 if swizzle == 64 else bf16
    a, b = numbers(dtype, 128, 80, limit=9), numbers(dtype, 80, 96, limit=9)
    assert (multiply(run, a, b, dtype, a_from, b_from, swizzle) == wide(a) @ wide(b)).all()


@pytest.mark.parametrize("b_from", ["K", "MN"])
@pytest.mark.parametrize(("m", "n", "k"), [(64, 8, 16), (64, 256, 32), (192, 40, 256)])
def test_shapes(run, numbers, m, n, k, b_from):
    a, b = numbers(f16, m, k, limit=9), numbers(f16, k, n, limit=9)
    assert (multiply(run, a, b, f16, "K", b_from, 128) == wide(a) @ wide(b)).all()


@pytest.mark.parametrize(("dtype", "swizzle"), [(f8e4m3, 128), (f8e5m2, 64), (f8e4m3, 32)], ids=str)
def test_8_bit_operands(run, numbers, dtype, swizzle):
    a, b = numbers(dtype, 64, 160, limit=4), numbers(dtype, 160, 24, limit=4)
    assert (multiply(run, a, b, dtype, "K", "K", swizzle) == wide(a) @ wide(b)).all()


def test_sums_agree_within_rounding(run):
    a, b = np.random.default_rng(0).standard_normal((2, 64, 64)).astype(np.float16)
    d = multiply(run, a.copy(), b.copy(), f16, "K", "K", 128, atol=2e-5)
    np.testing.assert_allclose(d, wide(a) @ wide(b), atol=2e-5)


@cake.kernel(warps=8)
def windows(a: In[bf16, 128, 128], d: Out[f32, 2, 128, 32], k: i32, n: i32):
    c.assume(k == 16 or k == 96, "the depth stays inside an atom")
    c.assume(n == 32 or n == 72, "the columns stay inside an atom")
    (tile,) = fetch(a)
    row = c.warp_id() // 4 * 64
    left = tile[row : row + 64, k : k + 32]
    first = c.wgmma(left, tile[n : n + 32, k : k + 32].T)
    second = c.wgmma(left, tile[k : k + 32, n : n + 32])
    for index, result in enumerate(c.wait_all(first, second)):
        c.store_fragment(d, result, at=(index, row, 0))


@pytest.mark.parametrize(("k", "n"), [(16, 32), (96, 72)])
def test_operands_that_start_inside_a_panel(run, numbers, k, n):
    a, d = numbers(bf16, 128, 128, limit=9), numbers(f32, 2, 128, 32)
    run(windows, a, d, k, n)
    left = wide(a[:, k : k + 32])
    assert (d[0] == left @ wide(a[n : n + 32, k : k + 32]).T).all()
    assert (d[1] == left @ wide(a[k : k + 32, n : n + 32])).all()


@cake.kernel(warps=4)
def chained(a: In[f16, 64, 64], d: InOut[f32, 64, 64], steps: i32, keep: i32):
    c.size("steps", max=4)
    (tile,) = fetch(a)
    start = c.load_fragment(d, 64, 64, at=(0, 0))
    newer = c.wgmma(tile.columns(0, 16), tile.rows(0, 16), into=start, accumulate=keep != 0)
    for k in range(16, 16 * steps, 16):
        older = newer
        newer = c.wgmma(tile.columns(k, 16), tile.rows(k, 16), into=older)
        older.wait()
    c.store_fragment(d, newer.wait(), at=(0, 0))


@pytest.mark.parametrize(("steps", "keep"), [(1, 0), (4, 1)])
def test_chained_tokens_and_run_time_accumulate(run, numbers, steps, keep):
    a, d = numbers(f16, 64, 64, limit=9), numbers(f32, 64, 64)
    expected = keep * d + wide(a[:, : 16 * steps]) @ wide(a[: 16 * steps])
    run(chained, a, d, steps, keep)
    assert (d == expected).all()


@cake.kernel(warps=4)
def product_of_products(a: In[f16, 64, 64], d: Out[f32, 64, 64]):
    (tile,) = fetch(a)
    first = c.wgmma(c.ldmatrix(tile), tile.T)
    other = c.wgmma(tile, tile)
    scores = first.wait().to(f16).as_operand()
    c.store_fragment(d, c.wgmma(scores[:, 32:], tile.rows(0, 32), into=other).wait(), at=(0, 0))


def test_accumulator_as_operand_with_another_product_in_flight(run, numbers):
    a, d = numbers(f16, 64, 64, limit=3), numbers(f32, 64, 64)
    run(product_of_products, a, d)
    a = wide(a)
    assert (d == a @ a + (a @ a.T)[:, 32:] @ a[:32]).all()


@cake.kernel(warps=4)
def sparse_product(
    a: In["dtype", "A0", "A1"],
    places: In[i32, 128, "W"],
    b: In["dtype", "B0", "B1"],
    d: Out[f32, "M", "N"],
    *,
    dtype,
    A0,
    A1,
    W,
    B0,
    B1,
    M,
    N,
    a_from,
    b_from,
    swizzle,
):
    left, right = fetch(a, b, swizzle=swizzle)
    if a_from == "MN":
        left = left.T
    elif a_from == "registers":
        left = c.load_fragment(a, A0, A1, at=(0, 0), layout="wgmma_a")
    words = [places[c.thread_id(), n] for n in range(W)]
    result = c.wgmma(left, right.T if b_from == "K" else right, sparse=words).wait()
    c.store_fragment(d, result, at=(0, 0))


def deal_places(places, dtype):
    """The threads' words for the places of Mx(K/2) elements."""
    places = np.pad(places, ((0, 0), (0, -places.shape[1] % 32)))
    shifts = 2 * np.arange(16)
    # Block, warp, half of its rows, row, 64 of K, and then the columns.
    tiles = places.reshape(len(places) // 64, 4, 2, 8, -1, 32)
    if dtype.bytes == 2:
        held = tiles.reshape(*tiles.shape[:-1], 4, 8).transpose(1, 3, 5, 0, 4, 2, 6)
    else:
        held = tiles.reshape(*tiles.shape[:-1], 2, 16).transpose(1, 3, 5, 2, 0, 4, 6)
    return (held.reshape(128, -1, 16) << shifts).sum(-1).astype(np.int32)


def multiply_sparse(run, a, places, b, dtype, a_from="K", b_from="K", swizzle=128):
    words, d = deal_places(places, dtype), np.empty((a.shape[0], b.shape[1]), np.float32)
    a, b = a.T.copy() if a_from == "MN" else a, b.T.copy() if b_from == "K" else b
    sizes = dict(zip(("A0", "A1", "B0", "B1", "M", "N"), a.shape + b.shape + d.shape, strict=True))
    options = {"dtype": dtype, "a_from": a_from, "b_from": b_from, "swizzle": swizzle}
    run(sparse_product, a, words, b, d, W=words.shape[1], **sizes, **options)
    return d


@pytest.mark.parametrize(
    ("dtype", "a_from", "b_from", "swizzle", "k"),
    [
        (bf16, "K", "K", 128, 160),
        (f16, "MN", "K", 64, 96),
        (bf16, "registers", "MN", 128, 128),
        (f16, "K", "MN", 32, 32),
        (f8e4m3, "K", "K", 128, 192),
        (f8e5m2, "K", "K", 64, 64),
    ],
    ids=str,
)
def test_sparse_operand(run, numbers, dtype, a_from, b_from, swizzle, k):
    a, b = numbers(dtype, 128, k // 2, limit=4), numbers(dtype, k, 40, limit=4)
    shuffled = np.random.default_rng(1).random((128, k // 4, 4)).argsort(-1)
    places = np.sort(shuffled[..., :2]).reshape(a.shape)
    dense = np.zeros((128, k), np.float32)
    np.put_along_axis(dense, np.arange(k // 2) // 2 * 4 + places, wide(a), 1)
    d = multiply_sparse(run, a, places, b, dtype, a_from, b_from, swizzle)
    assert (d == dense @ wide(b)).all()


def test_sparse_product_does_not_touch_the_rows_of_b_that_it_skips(run, numbers):
    a, b = numbers(f16, 64, 16, limit=4), numbers(f16, 32, 8, limit=4)
    b[0::2] = np.nan
    d = multiply_sparse(run, a, np.tile([1, 3], (64, 8)), b, f16)
    assert (d == wide(a) @ wide(b[1::2])).all()


@cake.kernel(warps=4)
def sparse_steps(
    a: In[f16, 64, 64],
    places: In[i32, 4, 128],
    d: Out[f32, 64, 64],
    *,
    depth=32,
    words=1,
    swizzle=128,
    overlap=False,
):
    (tile,) = fetch(a, swizzle=swizzle)

    def start(step, into):
        sparse = [places[step, c.thread_id()]] * words
        return c.wgmma(tile.columns(0, depth), tile.T, sparse=sparse, into=into)

    newer = start(0, None)
    for step in range(1, 4):
        older = newer
        if not overlap:
            older.wait()
        newer = start(step, older)
    c.store_fragment(d, newer.wait(), at=(0, 0))


@pytest.mark.parametrize(
    ("parameters", "rules"),
    [
        ({}, []),
        ({"depth": 64}, ["type-mismatch"]),
        ({"words": 2}, ["type-mismatch"]),
        ({"swizzle": 32}, ["split-swizzle-atom"]),
        ({"overlap": True}, ["accumulator-in-flight"]),
    ],
    ids=str,
)
def test_misused_sparse_product(parameters, rules):
    assert [finding.rule for finding in cake.check(sparse_steps, **parameters).errors] == rules


@pytest.mark.parametrize(("word", "rules"), [(0x44444444, []), (0x44445444, ["instruction-form"])])
def test_sparse_places_must_differ(numbers, word, rules):
    places = np.full((4, 128), 0x44444444, np.int32)
    places[2, 77] = word
    report = cake.simulate(sparse_steps, numbers(f16, 64, 64), places, numbers(f32, 64, 64))
    assert [finding.rule for finding in report.errors] == rules
