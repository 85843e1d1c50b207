import numpy as np
import pytest

import cake
from cake import lang as c
from cake.lang import In, InOut, Out, bf16, f16, f32, i8, i32, i64


def warps_of(layout):
    return 1 if layout == "mma_acc" else 4


def held_by_threads(tile, warps):
    """The elements of each thread in register order, after the figures of the PTX manual."""
    rows, columns = tile.shape
    # Block, warp, half, lane / 4; then run, lane % 4, neighbour.
    parts = tile.reshape(rows // (16 * warps), warps, 2, 8, columns // 8, 4, 2)
    return parts.transpose(1, 3, 5, 0, 4, 2, 6).reshape(32 * warps, -1)


def copy(target, source, threads):
    rows, columns = source.shape
    for position in range(c.thread_id(), rows * columns, threads):
        index = divmod(position, columns)
        target[index] = source[index]


@cake.kernel(warps=lambda layout: warps_of(layout))
def through_registers(
    x: In["dtype", 128, 128],
    held: Out["dtype", "THREADS", "HELD"],
    y: Out["dtype", 128, 128],
    *,
    dtype,
    THREADS,
    HELD,
    layout,
    matrices,
    transposed,
    swizzle,
    pad,
    window,
):
    """Loads a window of a buffer, shows each thread's registers, and stores them negated."""
    buffer = c.smem(dtype, 128, 128, swizzle=swizzle, pad=pad)
    copy(buffer, x, THREADS)
    c.sync_cta()
    row, rows, column, columns = window
    view = (buffer.T if transposed else buffer)[row : row + rows, column : column + columns]
    if matrices:
        tile = c.ldmatrix(view, layout)
    else:
        tile = c.load_fragment(view, rows, columns, layout=layout)
    for register, value in enumerate(tile.unpack()):
        held[c.thread_id(), register] = value
    c.sync_cta()
    negated = c.pack(-tile.pin().unpack(), rows, columns, layout)
    (c.stmatrix if matrices else c.store_fragment)(view, negated)
    c.sync_cta()
    copy(y, buffer, THREADS)


@pytest.mark.parametrize("transposed", [False, True], ids=["plain", "transposed"])
@pytest.mark.parametrize(
    ("matrices", "dtype", "layout", "swizzle", "pad", "window"),
    [
        (True, bf16, "wgmma_a", 128, 0, (0, 128, 64, 64)),
        (True, f16, "wgmma_acc", 64, 0, (32, 64, 32, 96)),
        (True, f16, "mma_acc", 32, 0, (16, 32, 16, 48)),
        (True, bf16, "mma_acc", 128, 0, (72, 16, 24, 32)),
        (True, bf16, "wgmma_acc", None, 8, (8, 64, 8, 32)),
        (False, f32, "wgmma_acc", 128, 0, (32, 64, 32, 72)),
        (False, f32, "mma_acc", 32, 0, (8, 16, 8, 24)),
        (False, f16, "mma_acc", 128, 0, (70, 16, 18, 24)),
        (False, i8, "wgmma_acc", 64, 0, (64, 64, 64, 16)),
        (False, i64, "mma_acc", None, 1, (3, 32, 5, 8)),
    ],
    ids=str,
)
def test_between_views_and_registers(
    run, numbers, matrices, dtype, layout, swizzle, pad, window, transposed
):
    row, rows, column, columns = window
    threads = 32 * warps_of(layout)
    x, y = numbers(dtype, 128, 128), numbers(dtype, 128, 128)
    held = numbers(dtype, threads, rows * columns // threads)
    sizes = {"dtype": dtype, "THREADS": threads, "HELD": held.shape[1], "window": window}
    storage = {"transposed": transposed, "swizzle": swizzle, "pad": pad}
    run(through_registers, x, held, y, layout=layout, matrices=matrices, **sizes, **storage)
    tile = (x.T if transposed else x)[row : row + rows, column : column + columns]
    assert (held == held_by_threads(tile, warps_of(layout))).all()
    tile *= -1
    assert (y == x).all()


@cake.kernel(warps=4)
def masked_copy(x: In["dtype", "M", "N"], y: InOut["dtype", "M", "N"], *, dtype, even, mask):
    c.size("M", max=100)
    c.size("N", max=100, multiple_of=2 if even else 1)
    tile = c.fragment(0, dtype, 64, 32)
    masks = [mask(tile.row_index(), tile.column_index(), side) for side in (0, 1)]
    tile = c.load_fragment(x, 64, 32, at=(-3, -2), mask=masks[0], cache="evict_first")
    c.store_fragment(y, tile + 1, at=(-3, -2), mask=masks[1])


MASKS = {
    "none": lambda row, column, side: None,
    "rows": lambda row, column, side: row % 3 != side,
    "columns": lambda row, column, side: column % 3 != side,
    "tile": lambda row, column, side: (row + column) % 3 != side,
}


@pytest.mark.parametrize("mask", MASKS.values(), ids=MASKS)
@pytest.mark.parametrize(("dtype", "columns"), [(bf16, 26), (f32, 27)], ids=["pairs", "singles"])
def test_tiles_in_tensors_with_tails_and_masks(run, numbers, dtype, columns, mask):
    x, y = numbers(dtype, 50, columns), numbers(dtype, 50, columns)
    row, column = np.indices(x.shape) + np.array([3, 2])[:, None, None]
    loads, stores = (True if (m := mask(row, column, side)) is None else m for side in (0, 1))
    expected = np.where(stores, np.where(loads, x, 0) + 1, y)
    run(masked_copy, x, y, dtype=dtype, even=columns % 2 == 0, mask=mask)
    assert (y == expected).all()


@cake.kernel(warps=4)
def vectors(x: In[f16, 60, 3, 20], outer: Out[f16, 64, 24], back: Out[f16, 2, 64]):
    line = c.smem(f16, 64)
    rows = c.load_fragment(x, 64, 1, at=(0, 1, 5), dims=(0,))
    columns = c.load_fragment(x, 1, 24, at=(7, 2, 0))
    tile = c.load_fragment(x, 64, 24, at=(0, 0, 0), dims=(0, 2))
    c.store_fragment(outer, rows * columns + tile, at=(0, 0))
    c.store_fragment(line, rows)
    c.sync_cta()
    c.store_fragment(back, c.load_fragment(line, 1, 64), at=(0, 0))
    c.store_fragment(back, rows.row_index().to(f16), at=(1, 0))


def test_vectors_broadcast_and_change_direction(run, numbers):
    x, outer, back = numbers(f16, 60, 3, 20, limit=9), numbers(f16, 64, 24), numbers(f16, 2, 64)
    run(vectors, x, outer, back)
    x = np.pad(x, ((0, 4), (0, 0), (0, 4)))
    assert (outer == np.outer(x[:, 1, 5], x[7, 2]) + x[:, 0]).all()
    assert (back == [x[:, 1, 5], np.arange(64)]).all()


@cake.kernel(warps=4)
def row_reductions(x: In["dtype", 128, 40], y: Out["dtype", 3, 128], at: Out[i32, 128], *, dtype):
    tile = c.load_fragment(x, 128, 40, at=(0, 0))
    c.store_fragment(y, tile.max(), at=(0, 0))
    parts = tile[:, :8].sum(partial=True) + tile[:, 8:].sum(partial=True)
    c.store_fragment(y, parts.sum(), at=(1, 0))
    pairs = c.elementwise(lambda value, column: (value, column), tile, tile.column_index())
    least, where = c.reduce(
        lambda a, b: a if a[0] < b[0] or (a[0] == b[0] and a[1] < b[1]) else b, pairs
    )
    c.store_fragment(y, least, at=(2, 0))
    c.store_fragment(at, where, at=0)


@pytest.mark.parametrize("dtype", [f32, f16, i64], ids=str)
def test_reductions_of_rows(run, numbers, dtype):
    x, y, at = numbers(dtype, 128, 40, limit=20), numbers(dtype, 3, 128), numbers(i32, 128)
    run(row_reductions, x, y, at, dtype=dtype)
    assert (y == [x.max(1), x.sum(1), x.min(1)]).all()
    assert (at == x.argmin(1)).all()


@cake.kernel(warps=4)
def column_reductions(x: In["dtype", 128, 40], y: Out["dtype", 2, 4, 24], *, dtype):
    mine = c.load_fragment(x, 128, 40, at=(0, 0))[64:, 16:].warp_slice()
    c.store_fragment(y, mine.sum(axis=0), at=(0, c.warp_id(), 0))
    c.store_fragment(y, mine.min(axis=0, partial=True).min(axis=0), at=(1, c.warp_id(), 0))


@pytest.mark.parametrize("dtype", [i32, bf16], ids=str)
def test_reductions_of_the_columns_of_a_slice(run, numbers, dtype):
    x, y = numbers(dtype, 128, 40, limit=9), numbers(dtype, 2, 4, 24)
    run(column_reductions, x, y, dtype=dtype)
    parts = x[64:, 16:].reshape(4, 16, 24)
    assert (y == [parts.sum(1), parts.min(1)]).all()


@cake.kernel
def coordinates(y: Out[i32, 3, 64, 16]):
    # The role of one warp comes after the others, whatever the order here.
    with c.role("single", warps=1):
        tile = c.fragment(0, i32, 64, 16, "mma_acc")
        c.store_fragment(y, tile.row_index() * 16 + tile.column_index(), at=(2, 0, 0))
    with c.role("groups", warps=4, instances=2) as me:
        tile = c.fragment(0, i32, 64, 16)
        c.store_fragment(y, tile.row_index() * 16 + tile.column_index(), at=(me.index, 0, 0))


def test_coordinates_in_each_role(run, numbers):
    y = numbers(i32, 3, 64, 16)
    run(coordinates, y)
    assert (y == np.arange(1024).reshape(64, 16)).all()
