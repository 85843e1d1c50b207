"""One step of Lloyd's algorithm: the labels of `kmeans_assign`, and the means that they give."""

from distances import flashlib, flashlib_module, small_integers
from kmeans_workload import ABSOLUTE, MEANS, RELATIVE, flashlib_update, label_oracle, means_oracle

from cake.harness import Case, Contract, Input, Output


def oracle(x, c, xp, B, K, D):
    """Several labels can be right, so the means are judged by those found, which come first."""
    right, found = label_oracle(x, c, xp, B, K, D), {}

    def right_labels(labels):
        found["labels"] = labels
        return right(labels)

    def right_means(means):
        true = means_oracle(x, found["labels"], c, xp)
        return abs(means - true) <= RELATIVE * abs(true) + ABSOLUTE * (true * true).mean() ** 0.5

    return {"labels": right_labels, "means": right_means}


def flashlib_step(x, c, norms, labels):
    assign = flashlib_module("kmeans", "assign").euclid_assign_triton
    update = flashlib_update(x, labels, c)

    def step():
        assign(x, c, out=labels, c_sq=norms)
        return update()

    return step


contract = Contract(
    arguments=[
        Input("x", "dtype", "B", "N", "D"),
        Input("c", "dtype", "B", "K", "D"),
        Input("norms", "f32", "B", "K", value=lambda c: (c * c).sum(-1)),
        Output("labels", "i32", "B", "N"),
        MEANS,
    ],
    types={"dtype": "bf16"},
    oracle=oracle,
    small={"B": 1, "N": 300, "K": 130, "D": 64},
    shapes=[{"B": 32, "N": 65536, "K": 1024, "D": 128}],
    cases=[
        Case("one point", {"N": 1, "K": 1, "D": 8}),
        Case("tails", {"B": 2, "N": 131, "K": 17, "D": 72}),
        Case("exact ties", {"N": 100}, {"x": small_integers, "c": small_integers}),
        Case("half precision", {"N": 100}, settings={"dtype": "f16"}),
        Case("two teams", {"N": 140, "D": 32}, settings={"width": 32, "teams": 2}),
        Case("wide", {"N": 270, "D": 136}, settings={"width": 192}),
        Case("one centroid", {"N": 257, "K": 1}),
        Case("more centroids than points", {"N": 5, "K": 257}),
        Case("whole tiles", {"N": 256, "K": 128, "D": 128}),
        Case("many small batches", {"B": 7, "N": 3, "K": 2, "D": 16}),
        Case("equal points", {"N": 70, "K": 9}, {"x": 1}),
        Case("equal centroids", {"N": 70, "K": 9}, {"c": 1}),
    ],
    baseline=flashlib(flashlib_step),
    flops=lambda B, N, K, D: 2 * B * N * K * D,
    target="sm_90a",
)
