"""It states no version."""

from cake.harness import Contract, Input, Output

contract = Contract(
    arguments=[
        Input("x", "bf16", 128, "K"),
        Output("g", "f32", 128, 128),
        Output("flag", "i32", 1),
    ],
    oracle=lambda x, xp: {"g": x @ x.T, "flag": xp.ones(1)},
    small={"K": 200},
    shapes=[{"K": 1024}],
)
