"""The exact GELU: x times the normal distribution function of x."""

import math

from cake.harness import Case, Contract, Input, Output


def oracle(xp, x):
    erf = xp.erf if hasattr(xp, "erf") else xp.vectorize(math.erf)
    return 0.5 * x * (1 + erf(x / math.sqrt(2)))


contract = Contract(
    arguments=[Input("x", "f32", "N"), Output("y", "f32", "N")],
    oracle=oracle,
    small={"N": 300},
    shapes=[{"N": 1 << 24}],
    cases=[Case("wide", inputs={"x": lambda random, shape: 5 * random.normal(shape)})],
)
