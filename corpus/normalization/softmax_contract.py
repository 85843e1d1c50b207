"""y = exp(x) / sum(exp(x)), along each row, computed in fp32."""

from math import inf

from row_workload import row_contract

from cake.harness import Case, Input, Output, Tolerance


def oracle(x, xp):
    powers = xp.exp(x - xp.amax(x, -1)[:, None])
    return powers / powers.sum(-1)[:, None]


def causal(random, M, N, xp):
    """Each row ends in minus infinity, the first after one element."""
    x = random.normal((M, N))
    rows, columns = (xp.arange(n, device=x.device) for n in (M, N))
    return xp.where(columns <= 1000 * rows[:, None], x, -inf)


def only_the_end(random, M, N, xp):
    x = random.normal((M, N))
    return xp.where(xp.arange(N, device=x.device) >= N - 3, x, -inf)


contract = row_contract(
    arguments=[
        Input("x", "bf16", "M", "N"),
        # Half a unit in the last place, and the error of the hardware's exponential.
        Output("y", "bf16", "M", "N", tolerance=Tolerance(2**-8 + 1e-4, 1e-6, per_row=True)),
    ],
    oracle=oracle,
    cases=[
        Case("masked", {"M": 9}, {"x": causal}),
        Case(
            "far below zero",
            {"M": 3, "N": 1001},
            {"x": lambda random, shape: random.normal(shape) - 200},
        ),
        Case("all tied", {"M": 3, "N": 1000}, {"x": 7}),
        Case("the lowest number", {"M": 3, "N": 1000}, {"x": -3.38e38}),
        Case("masked but for the end", {"M": 9, "N": 5001}, {"x": only_the_end}),
        Case("rows at every alignment", {"M": 65, "N": 201}),
        Case("wide", {"M": 2, "N": 32768}),
    ],
)
