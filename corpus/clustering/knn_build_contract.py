"""Each point's K nearest in its own set, itself included, as `knn_search` finds them."""

from distances import flashlib
from knn_workload import STRESS, flashlib_search, nearest_oracle

from cake.harness import Case, Contract, Input, Output

contract = Contract(
    arguments=[
        Input("points", "dtype", "N", "D"),
        Output("neighbours", "i32", "N", "K"),
        Output("distances", "f32", "N", "K"),
    ],
    types={"dtype": "bf16"},
    oracle=lambda points, K, xp: nearest_oracle(points, points, K, xp),
    small={"N": 70, "D": 128, "K": 5},
    shapes=[
        {"N": 65536, "D": 128, "K": 10},
        {"N": 16384, "D": 128, "K": 10},
        {"N": 32768, "D": 64, "K": 32},
    ],
    cases=[
        Case("one point", {"N": 1, "K": 1, "D": 8}),
        Case("all the points", {"N": 33, "K": 33, "D": 40}),
        Case("tails", {"N": 197, "K": 2, "D": 24}),
        Case("half precision", {"N": 20}, settings={"dtype": "f16"}),
        *(Case(name, {"N": 30, "K": 3, "D": 16}, {"points": x}) for name, x in STRESS.items()),
        *(
            Case(f"many {name}", {"N": 9001, "K": 20, "D": 72}, {"points": x}, large=True)
            for name, x in STRESS.items()
            if "points" in name
        ),
    ],
    baseline=flashlib(lambda points, K: flashlib_search(points, points, K)),
    flops=lambda N, D: N * N * D,
    target="sm_90a",
)
