"""Each query's K nearest points and their squared distances, nearest first. Ties go either way."""

from distances import flashlib
from knn_workload import STRESS, flashlib_search, nearest_oracle

from cake.harness import Case, Contract, Input, Output

contract = Contract(
    arguments=[
        Input("queries", "dtype", "Q", "D"),
        Input("points", "dtype", "N", "D"),
        Output("neighbours", "i32", "Q", "K"),
        Output("distances", "f32", "Q", "K"),
    ],
    types={"dtype": "bf16"},
    oracle=nearest_oracle,
    small={"Q": 5, "N": 1100, "D": 128, "K": 10},
    shapes=[
        {"Q": 1, "N": 2**20, "D": 128, "K": 10},
        {"Q": 128, "N": 2**20, "D": 128, "K": 10},
        {"Q": 4096, "N": 2**18, "D": 128, "K": 10},
    ],
    cases=[
        Case("one point", {"Q": 1, "N": 1, "K": 1, "D": 8}),
        Case("all the points", {"Q": 2, "N": 64, "K": 64, "D": 40}),
        Case("many queries", {"Q": 197, "N": 131, "K": 3, "D": 32}),
        Case("many tiles", {"Q": 2, "N": 9001, "K": 7, "D": 32}),
        Case("many tiles and neighbours", {"Q": 1, "N": 17001, "K": 49, "D": 16}),
        Case("stripes", {"Q": 1, "N": 66001, "K": 5, "D": 8}, settings={"width": 32, "abreast": 2}),
        Case(
            "wide",
            {"Q": 2, "N": 200, "D": 200},
            settings={"width": 256, "fused": False, "group": 32},
        ),
        Case("half precision", {"N": 300, "K": 17}, settings={"dtype": "f16"}),
        *(
            Case(name, {"Q": 2, "N": 8500, "K": 20, "D": 16}, {"queries": x, "points": x})
            for name, x in STRESS.items()
        ),
        Case("a long search", {"Q": 333, "N": 1_000_003, "K": 33, "D": 72}, large=True),
    ],
    baseline=flashlib(flashlib_search),
    flops=lambda Q, N, D: 2 * Q * N * D,
    target="sm_90a",
)
