"""y = a x."""

from cake.harness import Case, Contract, Input, Output

contract = Contract(
    arguments=[Input("a", "f32", "M", "K"), Input("x", "f32", "K"), Output("y", "f32", "M")],
    oracle=lambda a, x: a @ x,
    small={"M": 16, "K": 300},
    shapes=[{"M": 2048, "K": 8192}],
    cases=[Case("short", {"M": 33, "K": 7})],
)
