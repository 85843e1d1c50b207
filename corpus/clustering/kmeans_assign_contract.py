"""For each point, the index of its nearest centroid. The lowest index wins a tie."""

import functools

from distances import flashlib, flashlib_module, normal, small_integers
from kmeans_workload import label_oracle

from cake.harness import Case, Contract, Input, Output


def flashlib_configurations(x, c, norms, labels):
    """flashlib's own choice, and the grid of its autotuner from tiles of 64 points up."""
    function = flashlib_module("kmeans", "assign").euclid_assign_triton
    assign = functools.partial(function, x, c, out=labels, c_sq=norms)
    configurations = {"heuristic": assign}
    for points, warps in (64, 4), (128, 4), (128, 8), (256, 8):
        for centroids in 32, 64, 128:
            for stages in 1, 2, 4:
                label = f"BLOCK_N={points},BLOCK_K={centroids},warps={warps},stages={stages}"
                configurations[label] = functools.partial(
                    assign, BLOCK_N=points, BLOCK_K=centroids, num_warps=warps, num_stages=stages
                )
    return configurations


def repeated_centroids(random, B, K, D):
    return random.normal((B, 37, D))[:, random.integers(0, 37, (K,))]


def points_on_centroids(random, c, N, K):
    return c[:, random.integers(0, K, (N,))]


def mixed_magnitudes(random, shape):
    return random.normal(shape) * 1e-6 ** random.integers(0, 2, shape)


contract = Contract(
    arguments=[
        Input("x", "dtype", "B", "N", "D"),
        Input("c", "dtype", "B", "K", "D"),
        Input("norms", "f32", "B", "K", value=lambda c: (c * c).sum(-1)),
        Output("labels", "i32", "B", "N"),
    ],
    types={"dtype": "bf16"},
    oracle=label_oracle,
    small={"B": 2, "N": 512, "K": 256, "D": 128},
    shapes=[{"B": 32, "N": 65536, "K": 1024, "D": 128}],
    cases=[
        Case("one point", {"B": 1, "N": 1, "K": 1}),
        Case("few centroids", {"B": 3, "N": 65, "K": 3}),
        Case("tails", {"B": 3, "N": 321, "K": 131}),
        Case("long rows", {"B": 1, "N": 70, "K": 1153}),
        Case("many batches", {"B": 271, "N": 3, "K": 5}),
        Case("narrow", {"N": 257, "K": 129, "D": 64}),
        Case("very narrow", {"N": 257, "K": 129, "D": 24}),
        Case("wide", {"B": 1, "N": 130, "K": 129, "D": 200}),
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
    baseline=flashlib(flashlib_configurations),
    flops=lambda B, N, K, D: 2 * B * N * K * D,
    target="sm_90a",
)
