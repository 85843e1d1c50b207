"""The library's helpers and the mathematical functions, in the simulator."""

import math
import operator

import numpy as np
import pytest

import cake
from cake import lang as c
from cake.lang import In, InOut, Out, bf16, f16, f32, i32, i64


def simulate(definition, *arguments, **parameters):
    report = cake.simulate(definition.ir(**parameters), *arguments)
    assert not report.errors, report.render()


@cake.kernel(warps=lambda warps: warps)
def reductions(x: In[i32, "N"], y: Out[i32, 4, "N"], *, warps=4):
    scratch = c.smem(i32, warps)
    i = c.thread_id()
    y[0, i] = c.team_reduce(operator.add, x[i], scratch)
    y[1, i] = c.team_reduce(max, x[i], scratch, reuse=False)
    y[2, i] = c.warp_reduce(c.minimum, x[i], lanes=8)
    y[3, i] = c.warp_reduce(lambda a, b: a if a[0] > b[0] else b, (x[i], c.lane_id()))[1]


@pytest.mark.parametrize("warps", [1, 3, 4])
def test_reductions(warps):
    x = np.random.default_rng(warps).permutation(32 * warps).astype(np.int32) - 40
    y = np.zeros((4, x.size), np.int32)
    simulate(reductions, x, y, warps=warps)
    assert (y[0] == x.sum()).all()
    assert (y[1] == x.max()).all()
    assert (y[2] == x.reshape(-1, 8).min(1).repeat(8)).all()
    assert (y[3] == x.reshape(-1, 32).argmax(1).repeat(32)).all()


@cake.kernel(warps=1, cluster=lambda cluster: cluster, grid=lambda G: G)
def visit(tiles: InOut[i32, "G", "T", 2], M: i32, N: i32, *, group=8, cluster=1):
    origins = c.persistent_tiles((c.size("M"), c.size("N")), (32, 64), group=group, cluster=cluster)
    for turn, (row, column) in enumerate(origins):
        with c.elect():
            c.store(tiles, c.vector([row, column]), at=(c.cta_id(), turn, 0))


@pytest.mark.parametrize(("group", "cluster"), [(1, 1), (4, 1), (4, 2), (1, 2)])
@pytest.mark.parametrize("shape", [(1, 1), (210, 130), (256, 64)])
def test_persistent_tiles_cover_the_shape_once(shape, group, cluster):
    tiles = np.full((4, 8, 2), -1, np.int32)
    simulate(visit, tiles, *shape, group=group, cluster=cluster)
    rows = range(0, math.ceil(shape[0] / (32 * cluster)) * 32 * cluster, 32)
    expected = [(row, column) for row in rows for column in range(0, shape[1], 64)]
    band = 32 * max(group, cluster)
    expected.sort(key=lambda origin: (origin[0] // band, origin[1], origin[0]))
    in_turn = [tuple(origin) for origin in tiles.transpose(1, 0, 2).reshape(-1, 2).tolist()]
    assert in_turn == expected + [(-1, -1)] * (len(in_turn) - len(expected))


@cake.kernel(warps=4)
def log_sum_exp(x: In[f32, 64, "N"], y: Out[f32, 2, 64]):
    softmax = c.OnlineSoftmax(64, 0.5)
    for first in range(0, c.size("N", multiple_of=8), 8):
        softmax.update(c.load_fragment(x, 64, 8, at=(0, first)))
    for row, result in enumerate(softmax.finish()):
        c.store_fragment(y, result, at=(row, 0))


def test_online_softmax_is_carried_through_a_loop():
    x = np.random.default_rng(0).normal(0, 4, (64, 24)).astype(np.float32)
    x[1, :8] = x[2] = -np.inf
    y = np.zeros((2, 64), np.float32)
    simulate(log_sum_exp, x, y)
    np.testing.assert_allclose(y[1], np.logaddexp.reduce(0.5 * x, axis=1), rtol=1e-5)
    assert y[0, 2] == 0


FLOAT_FUNCTIONS = {
    "exp": (c.exp, np.exp),
    "exp2": (c.exp2, np.exp2),
    "log": (lambda x: c.log(abs(x)), lambda x: np.log(abs(x))),
    "log2": (lambda x: c.log2(abs(x)), lambda x: np.log2(abs(x))),
    "roots": (lambda x: c.sqrt(x * x) + c.rsqrt(x**2), lambda x: abs(x) + 1 / abs(x)),
    "angles": (lambda x: c.sin(x) + 2 * c.cos(x), lambda x: np.sin(x) + 2 * np.cos(x)),
    "tanh": (c.tanh, np.tanh),
    "erf": (c.erf, np.vectorize(math.erf)),
    "rounding": (
        lambda x: c.floor(x) + 10 * c.ceil(x) + 100 * c.round_even(x),
        lambda x: np.floor(x) + 10 * np.ceil(x) + 100 * np.rint(x),
    ),
    "copysign": (lambda x: c.copysign(3, -x), lambda x: np.copysign(3, -x)),
    "fma": (lambda x: c.fma(x, 2, 1 / x), lambda x: 2 * x + 1 / x),
    "clamp": (lambda x: c.minimum(c.maximum(x, -1), 2, 3), lambda x: np.clip(x, -1, 2)),
    "where": (
        lambda x: c.where(~(x > 1) & (x != -0.5), x, 7),
        lambda x: np.where((x <= 1) & (x != -0.5), x, 7),
    ),
    "conversions": (
        lambda x: x.to(f16).to(bf16).to(f32) + x.to(i32).to(i64).to(f32) + (x < 0).to(f32),
        lambda x: x + np.trunc(x) + (x < 0),
    ),
}


@pytest.mark.parametrize("name", FLOAT_FUNCTIONS)
def test_scalars_vectors_and_fragments_agree_with_numpy(name):
    function, reference = FLOAT_FUNCTIONS[name]

    @cake.kernel(warps=1)
    def apply(x: In[f32, 16, 8], y: Out[f32, 3, 16, 8]):
        row, column = divmod(4 * c.lane_id(), 8)
        for j in range(column, column + 4):
            y[0, row, j] = function(x[row, j])
        c.store(y, function(c.load(x, at=(row, column), width=4)), at=(1, row, column))
        tile = c.load_fragment(x, 16, 8, at=(0, 0), layout="mma_acc")
        c.store_fragment(y, function(tile), at=(2, 0, 0))

    x = (np.delete(np.arange(-64, 65), 64) / 16).astype(np.float32).reshape(16, 8)
    y = np.zeros((3, 16, 8), np.float32)
    simulate(apply, x, y)
    np.testing.assert_allclose(y, np.broadcast_to(reference(x), y.shape), rtol=1e-3, atol=1e-5)


def bit_functions(x):
    counts = c.popcount(x), c.leading_zeros(x), c.trailing_zeros(x)
    return *counts, c.shift_right_unsigned(x, 3), c.maximum(x, 5, unsigned=True)


def test_bit_functions_agree_with_their_constant_forms():
    @cake.kernel(warps=1)
    def apply(x: In[i32, 32], y: Out[i32, 32, 5]):
        for j, value in enumerate(bit_functions(x[c.lane_id()])):
            y[c.lane_id(), j] = value

    x = np.arange(-16, 16, dtype=np.int32) * 12
    y = np.zeros((32, 5), np.int32)
    simulate(apply, x, y)
    assert y[15].tolist() == [29, 0, 2, (2**32 - 12) >> 3, -12]
    assert y.tolist() == [list(bit_functions(value)) for value in x.tolist()]


@cake.kernel(warps=1)
def packed_tiles(offsets: In[i32, "B1"], found: Out[i32, "P", 2, 3, 3], T: i32, *, reverse=False):
    c.size("B1", min=2, max=64)
    tiles = c.PackedTiles(offsets, c.size("T", max=1024), 4)
    c.grid(3 * c.size("P", max=1024))
    number, head = divmod(c.cta_id(), 3)
    answers = (*tiles.rows(number), tiles.count), tiles.banded(c.cta_id(), 3, 2, reverse)
    with c.elect():
        for i, j in [(i, j) for i in range(2) for j in range(3)]:
            found[number, i, head, j] = answers[i][j]


@pytest.mark.parametrize("reverse", [False, True])
def test_packed_tiles(reverse):
    offsets = np.array([0, 0, 7, 8, 8, 17], np.int32)
    starts = [[0], [0, 4], [7, 11], [8], [8, 12, 16]]
    found = np.empty((9, 2, 3, 3), np.int32)
    simulate(packed_tiles, offsets, found, 17, reverse=reverse)
    assert found[:, 0, 0].tolist() == [
        [row, offsets[b + 1], 9] for b, rows in enumerate(starts) for row in rows
    ]
    assert found[:, 1].reshape(-1, 3).tolist() == [
        [b, row, head]
        for b, rows in enumerate(starts)
        for band in ([0, 1], [2])
        for row in sorted(rows, reverse=reverse)
        for head in band
    ]


@cake.kernel(warps=3, grid=1)
def scanned(x: In[i32, 96], y: Out[i32, 96]):
    y[c.thread_id()] = c.team_scan(x[c.thread_id()], c.smem(i32, 3))


def test_team_scan_sums_the_earlier_threads():
    x, y = np.random.default_rng(0).integers(-9, 9, 96, np.int32), np.empty(96, np.int32)
    assert cake.simulate(scanned, x, y).verdict == "pass"
    assert (y == x.cumsum() - x).all()
