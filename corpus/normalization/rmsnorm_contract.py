"""y = x / sqrt(mean(x^2) + eps) * weight, along each row, computed in fp32."""

from row_workload import row_contract

from cake.harness import Case, Input, Output, Scalar, Tolerance


def oracle(x, weight, eps):
    return x / ((x * x).mean(-1)[:, None] + eps) ** 0.5 * weight


contract = row_contract(
    arguments=[
        Input("x", "bf16", "M", "N"),
        Input("weight", "bf16", "N"),
        # Half a unit in the last place, and the error of fp32 arithmetic.
        Output("y", "bf16", "M", "N", tolerance=Tolerance(2**-8 + 1e-4, 1e-6, per_row=True)),
        Scalar("eps", 1e-6),
    ],
    oracle=oracle,
    cases=[
        Case("large eps", {"M": 3}, {"eps": 4.0}),
    ],
)
