"""y = a x."""

from cake.harness import Bandwidth, Case, Contract, Input, Output, Scalar, Tolerance

contract = Contract(
    version=1,
    arguments=[
        Input("x", "f32", "N", value=lambda random, shape: random.uniform(shape) + 1),
        Output("y", "f32", "N", tolerance=Tolerance(1e-6, 0, per_row=False, floor=0)),
        Scalar("a", 2.5),
    ],
    oracle=lambda x, a, xp: a * xp.abs(x),
    small={"N": 256},
    shapes=[{"N": 1 << 20}],
    cases=[Case("tail", {"N": 33}, inputs={"a": 4.0}), Case("long", {"N": 1 << 28}, large=True)],
    baseline=Bandwidth(),
    flops=lambda N: 0,
    traffic=lambda N: 8 * N,
    target="sm_90a",
)
