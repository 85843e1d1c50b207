"""Each copy is checked against ordinary accesses, so a load and a store cannot cancel out."""

import math

import numpy as np
import pytest

import cake
from cake import lang as c
from cake.lang import In, InOut, Out, bf16, f16, f32, i8, i32, i64, strided


def elements(view):
    """Deals the elements of `view` out to one warpgroup, as positions and as indices."""
    for position in range(c.thread_id(), math.prod(view.shape), 128):
        yield (
            position,
            tuple(
                position // math.prod(view.shape[axis + 1 :]) % extent
                for axis, extent in enumerate(view.shape)
            ),
        )


def copy_in(view, x, at, **options):
    full = c.mbarrier(c.party("cta", by="elected"))
    c.tma_load(view, x, at=at, signal=full, **options)
    full.arrive()
    full.wait()


def copy_out(x, view, at, **options):
    c.fence_proxy()
    c.sync_cta()
    c.tma_store(x, view, at=at, **options)
    c.tma_commit()
    c.tma_wait()


def kernels(dtype, shape, tile, swizzle, dims):
    options = [strided] if len(shape) > 1 else []
    source, target = In[(dtype, *shape, *options)], InOut[(dtype, *shape, *options)]

    @cake.kernel(warps=4)
    def load(x: source, flat: Out[dtype, math.prod(tile)], *, at):
        buffer = c.smem(dtype, *tile, swizzle=swizzle)
        copy_in(buffer, x, at, dims=dims)
        for position, index in elements(buffer):
            flat[position] = buffer[index]

    @cake.kernel(warps=4)
    def store(x: target, flat: In[dtype, math.prod(tile)], *, at):
        buffer = c.smem(dtype, *tile, swizzle=swizzle)
        for position, index in elements(buffer):
            buffer[index] = flat[position]
        copy_out(x, buffer, at, dims=dims)

    return load, store


def window(shape, tile, at, dims):
    """The indices of a tile's elements that lie inside the tensor, and which elements those are."""
    extents = np.ones(len(shape), int)
    extents[list(dims or range(-len(tile), 0))] = tile
    indices = np.indices(extents).reshape(len(shape), -1) + np.array(at)[:, None]
    inside = ((indices >= 0) & (indices < np.array(shape)[:, None])).all(axis=0)
    return tuple(indices[:, inside]), inside


# Element type, tensor, tile, swizzle, origin, dims.
COPIES = {
    "plain": (f32, (20, 40), (6, 12), None, (3, 8), None),
    "swizzle-32": (f16, (40, 64), (24, 16), 32, (5, 8), None),
    "swizzle-64": (bf16, (40, 64), (24, 32), 64, (5, 8), None),
    "swizzle-128": (bf16, (40, 128), (24, 64), 128, (5, 8), None),
    "panels-32": (f32, (16, 64), (16, 24), 32, (0, 4), None),
    "panels-64": (i8, (16, 256), (16, 192), 64, (0, 16), None),
    "panels-128": (i64, (16, 64), (16, 32), 128, (0, 2), None),
    "tails": (bf16, (21, 72), (16, 128), 128, (8, 16), None),
    "wholly-outside": (f32, (8, 32), (8, 32), 128, (8, 0), None),
    "rank-1": (i32, (100,), (64,), None, (48,), None),
    "rank-3": (f16, (3, 20, 64), (2, 8, 64), 128, (1, 4, 0), None),
    "rank-4-dims": (bf16, (2, 20, 3, 64), (16, 64), 128, (1, 8, 2, 0), (1, 3)),
    "rank-5": (f32, (2, 3, 2, 5, 8), (2, 2, 2, 4, 4), None, (0, 2, 0, 2, 4), None),
}
copies = pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)


@copies
def test_load(run, numbers, copy):
    dtype, shape, tile, swizzle, at, dims = copy
    x, flat = numbers(dtype, *shape), numbers(dtype, math.prod(tile))
    run(kernels(dtype, shape, tile, swizzle, dims)[0], x, flat, at=at)
    indices, inside = window(shape, tile, at, dims)
    assert (flat[inside] == x[indices]).all() and not flat[~inside].any()


@copies
def test_store(run, numbers, copy):
    dtype, shape, tile, swizzle, at, dims = copy
    x, flat = numbers(dtype, *shape), numbers(dtype, math.prod(tile))
    expected = x.copy()
    indices, inside = window(shape, tile, at, dims)
    expected[indices] = flat[inside]
    run(kernels(dtype, shape, tile, swizzle, dims)[1], x, flat, at=at)
    assert (x == expected).all()


def test_load_before_the_start_of_a_strided_tensor(run, numbers):
    x, flat = numbers(f16, 12, 80)[:, 8:45], numbers(f16, 16 * 64)
    run(kernels(f16, x.shape, (16, 64), 128, None)[0], x, flat, at=(-2, -8))
    assert (flat.reshape(16, 64) == np.pad(x, ((2, 2), (8, 19)))).all()


@cake.kernel(warps=4)
def halves(x: In[bf16, 32, 128], y: Out[bf16, 32, 128]):
    tiles = c.smem(bf16, 32, 128, swizzle=128, stages=2)
    full = c.mbarrier(c.party("cta", by="elected"))
    c.tma_load(tiles[1].rows(0, 8), x, at=(24, 0), signal=full, cache="evict_first")
    c.tma_load(tiles[1].rows(8, 24), x, at=(0, 0), signal=full, cache="evict_last")
    full.arrive()
    full.wait()
    for column in c.unroll(0, 128, 64):
        c.tma_store(y, tiles[1].columns(column, 64), at=(0, 64 - column), cache="evict_first")
        c.tma_commit()
    c.tma_wait(1, read=True)
    c.tma_wait()


def test_views_of_rows_and_of_panels(run, numbers):
    x, y = numbers(bf16, 32, 128), numbers(bf16, 32, 128)
    run(halves, x, y)
    assert (y == np.roll(x, (8, 64), (0, 1))).all()


@cake.kernel(warps=4, cluster=lambda cluster: cluster)
def shared_load(x: In[f16, 8, 32, 128], y: Out[f16, "CTAS", 4096], *, cluster, axis, swizzle):
    c.size("CTAS", min=math.prod(cluster), max=math.prod(cluster))
    buffer = c.smem(f16, 32, 128, swizzle=swizzle)
    # The CTAs that share a copy name the same tile.
    tile = 0
    if axis != "cluster":
        tile = sum(c.cta_id(name) << bit for bit, name in enumerate("xyz") if name != axis)
    copy_in(buffer, x, (tile, 0, 0), multicast=axis)
    for position, index in elements(buffer):
        y[c.cluster_rank(), position] = buffer[index]
    c.sync_cluster()


@pytest.mark.parametrize(
    ("cluster", "axis", "swizzle", "tiles"),
    [
        ((2, 2, 2), "x", 128, [0, 0, 2, 2, 4, 4, 6, 6]),
        ((2, 2, 2), "y", 64, [0, 1, 0, 1, 4, 5, 4, 5]),
        ((2, 2, 2), "z", None, [0, 1, 2, 3, 0, 1, 2, 3]),
        ((2, 2), "cluster", 128, [0] * 4),
        ((8,), "x", None, [0] * 8),
    ],
)
def test_multicast(run, numbers, cluster, axis, swizzle, tiles):
    x, y = numbers(f16, 8, 32, 128), numbers(f16, len(tiles), 4096)
    run(shared_load, x, y, cluster=cluster, axis=axis, swizzle=swizzle)
    assert (y == x[tiles].reshape(y.shape)).all()


@cake.kernel(warps=4, grid=3)
def reduce_tiles(x: In["dtype", 3, 1024], y: InOut["dtype", 12, 64], *, dtype, reduce):
    buffer = c.smem(dtype, 16, 64, swizzle=128)
    for position, index in elements(buffer):
        buffer[index] = x[c.cta_id(), position]
    copy_out(y, buffer, (0, 0), reduce=reduce)


@pytest.mark.parametrize(
    ("dtype", "reduce"),
    [(f32, "add"), (bf16, "add"), (i32, "add"), (f16, "min"), (i32, "min"), (bf16, "max")],
    ids=str,
)
def test_reductions_from_several_ctas(run, numbers, dtype, reduce):
    x, y = numbers(dtype, 3, 1024, limit=50), numbers(dtype, 12, 64, limit=50)
    combine = {"add": np.sum, "min": np.min, "max": np.max}[reduce]
    expected = combine([y, *x.reshape(3, 16, 64)[:, :12]], axis=0)
    run(reduce_tiles, x, y, dtype=dtype, reduce=reduce)
    assert (y == expected).all()
