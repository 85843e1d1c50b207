"""The largest magnitude in each column, as for the scales of a quantisation."""

from cake.harness import Case, Contract, Input, Output

contract = Contract(
    arguments=[Input("x", "f32", "M", "N"), Output("y", "f32", "N")],
    oracle=lambda xp, x: xp.amax(abs(x), 0),
    small={"M": 11, "N": 130},
    shapes=[{"M": 512, "N": 32768}],
    cases=[Case("one row", {"M": 1, "N": 5})],
)
