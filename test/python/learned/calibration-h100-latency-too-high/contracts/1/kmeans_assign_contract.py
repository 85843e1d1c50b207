"""For each point, the index of its nearest centroid. The lowest index wins a tie."""

import functools
import importlib
import importlib.util
import sys

from cake.harness import Baseline, Case, Contract, Input, Output

FP32_ROUNDOFF = 2.0**-24


def repeats_an_earlier_row(rows, squares, xp):
    apart = squares[:, None] + squares - 2 * rows @ rows.T > 2.0**-40 * squares[:, None]
    first_close = (apart * 1).argmin(-1)
    index = xp.arange(len(rows), device=rows.device)
    return (first_close < index) & (rows[first_close] == rows).all(-1)


def oracle(x, c, xp, B, K, D):
    """Accepts a label whose distance is within fp32 rounding of the least."""
    squares = (c * c).sum(-1)
    # With small whole numbers fp32 makes no error, so exactly one label is right.
    whole = bool((x == x.round()).all() and (c == c.round()).all())
    exact = whole and 3 * D * max(abs(x).max(), abs(c).max()) ** 2 < 2**24
    nearest = [(squares[b] - 2 * x[b] @ c[b].T).argmin(-1) for b in range(B)]
    repeats = [repeats_an_earlier_row(c[b], squares[b], xp) for b in range(B)]

    def score(b, labels):
        """The squared distance less the point's own norm, and a bound on its error in fp32."""
        products = x[b] * c[b][labels]
        error = D * FP32_ROUNDOFF * (squares[b][labels] + 2 * abs(products).sum(-1))
        return squares[b][labels] - 2 * products.sum(-1), error

    best = [score(b, nearest[b]) for b in range(B)]

    def right(b, labels):
        if exact:
            return labels == nearest[b]
        valid = labels.clip(0, K - 1)
        (found, error), (least, least_error) = score(b, valid), best[b]
        # Equal centroids tie however the arithmetic rounds.
        return (labels == valid) & ~repeats[b][valid] & (found <= least + error + least_error)

    return lambda labels: xp.stack([right(b, labels[b]) for b in range(B)])


def import_flashlib_assign():
    """Imports flashlib's Triton kernel without the CuTe DSL, which its `kmeans` package loads."""
    package = "flashlib.primitives.kmeans"
    if package not in sys.modules:
        sys.modules[package] = importlib.util.module_from_spec(importlib.util.find_spec(package))
    return importlib.import_module(f"{package}.triton.assign").euclid_assign_triton


def flashlib_configurations(x, c, norms, labels):
    """flashlib's own choice, and the grid of its autotuner from tiles of 64 points up."""
    assign = functools.partial(import_flashlib_assign(), x, c, out=labels, c_sq=norms)
    configurations = {"heuristic": assign}
    for points, warps in (64, 4), (128, 4), (128, 8), (256, 8):
        for centroids in 32, 64, 128:
            for stages in 1, 2, 4:
                label = f"BLOCK_N={points},BLOCK_K={centroids},warps={warps},stages={stages}"
                configurations[label] = functools.partial(
                    assign, BLOCK_N=points, BLOCK_K=centroids, num_warps=warps, num_stages=stages
                )
    return configurations


def small_integers(random, shape):
    return random.integers(-1, 2, shape)


def repeated_centroids(random, B, K, D):
    return random.normal((B, 37, D))[:, random.integers(0, 37, (K,))]


def points_on_centroids(random, c, N, K):
    return c[:, random.integers(0, K, (N,))]


def mixed_magnitudes(random, shape):
    return random.normal(shape) * 1e-6 ** random.integers(0, 2, shape)


def normal(scale, mean=0):
    return lambda random, shape: mean + scale * random.normal(shape)


contract = Contract(
    arguments=[
        Input("x", "dtype", "B", "N", "D"),
        Input("c", "dtype", "B", "K", "D"),
        Input("norms", "f32", "B", "K", value=lambda c: (c * c).sum(-1)),
        Output("labels", "i32", "B", "N"),
    ],
    types={"dtype": "bf16"},
    oracle=oracle,
    small={"B": 2, "N": 512, "K": 256, "D": 128},
    shapes=[{"B": 32, "N": 65536, "K": 1024, "D": 128}],
    cases=[
        Case("one point", {"B": 1, "N": 1, "K": 1}),
        Case("few centroids", {"B": 3, "N": 65, "K": 3}),
        Case("tails", {"B": 3, "N": 321, "K": 131}),
        Case("long rows", {"B": 1, "N": 70, "K": 1153}),
        Case("many batches", {"B": 271, "N": 3, "K": 5}),
        Case("narrow", {"N": 257, "K": 129, "D": 64}),
        Case("half precision", {"N": 257, "K": 129}, settings={"dtype": "f16"}),
        Case("exact ties", {"N": 300, "K": 300}, {"x": small_integers, "c": small_integers}),
        Case("all tied", {"N": 100, "K": 300}, {"x": 0, "c": 1}),
        Case("repeated centroids", {"N": 300, "K": 300}, {"c": repeated_centroids}),
        Case("points on centroids", {"N": 300, "K": 300}, {"x": points_on_centroids}),
        # The origin is nearer than any centroid, so the zeros that fill a tail must not win.
        Case("far centroids", {"N": 100, "K": 130}, {"c": normal(1, mean=10)}),
        Case("mixed magnitudes", {"N": 300}, {"c": mixed_magnitudes}),
        Case("huge", {"N": 100, "K": 130}, {"x": normal(1e17), "c": normal(1e17)}),
        Case("tiny", {"N": 100, "K": 130}, {"x": normal(1e-15), "c": normal(1e-15)}),
    ],
    baseline=Baseline("flashlib", flashlib_configurations, packages=["flashlib", "triton"]),
    flops=lambda B, N, K, D: 2 * B * N * K * D,
    target="sm_90a",
)
