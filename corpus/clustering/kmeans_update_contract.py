"""The mean of each cluster's points. An empty cluster keeps its centroid."""

from distances import flashlib, normal
from kmeans_workload import MEANS, flashlib_update, means_oracle

from cake.harness import Case, Contract, Input


def flashlib_configurations(x, labels, c):
    return {f"BLOCK_N={n}": flashlib_update(x, labels, c, BLOCK_N=n) for n in (64, 128, 256, 512)}


def any_label(random, shape, K):
    return random.integers(0, K, shape)


def uneven(random, shape, K):
    """Seven of eight points are in cluster 0."""
    return any_label(random, shape, K) * (random.integers(0, 8, shape) == 0)


contract = Contract(
    arguments=[
        Input("x", "dtype", "B", "N", "D"),
        Input("labels", "i32", "B", "N", value=any_label),
        Input("c", "dtype", "B", "K", "D"),
        MEANS,
    ],
    types={"dtype": "bf16"},
    oracle=means_oracle,
    small={"B": 1, "N": 300, "K": 20, "D": 128},
    shapes=[{"B": 32, "N": 65536, "K": 1024, "D": 128}],
    cases=[
        Case("one point", {"N": 1, "K": 1, "D": 8}),
        Case("empty clusters", {"B": 3, "N": 10, "K": 37}),
        Case("one cluster", {"N": 700}, {"labels": 3}),
        Case("uneven clusters", {"N": 700, "D": 40}, {"labels": uneven}),
        Case(
            "labels that share a bucket",
            {"N": 200, "K": 3000, "D": 8},
            {"labels": lambda random, shape: 1024 * random.integers(0, 3, shape) + 5},
        ),
        Case(
            "labels out of range",
            {},
            {"labels": lambda random, shape, K: random.integers(-3, K + 3, shape)},
        ),
        Case("wide", {"N": 70, "K": 3, "D": 504}),
        Case("half precision", settings={"dtype": "f16"}),
        Case("far from the origin", {}, {"x": normal(1, mean=100)}),
        Case("no point has a cluster", {"N": 70}, {"labels": -1}),
        Case("a cluster for each point", {"N": 70, "K": 70}, {"labels": lambda N: [range(N)]}),
        Case("only the last cluster", {"B": 2, "N": 33, "K": 1025, "D": 8}, {"labels": 1024}),
        Case("full chunks", {"B": 270, "N": 16384, "K": 1500, "D": 24}, large=True),
    ],
    baseline=flashlib(flashlib_configurations),
    target="sm_90a",
)
