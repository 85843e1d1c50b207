"""y = (x - mean) / sqrt(variance + eps) * weight + bias, along each row, computed in fp32."""

from row_workload import row_contract

from cake.harness import Case, Input, Output, Scalar, Tolerance


def oracle(x, weight, bias, eps):
    centred = x - x.mean(-1)[:, None]
    return centred / ((centred * centred).mean(-1)[:, None] + eps) ** 0.5 * weight + bias


contract = row_contract(
    arguments=[
        Input("x", "bf16", "M", "N"),
        Input("weight", "bf16", "N"),
        Input("bias", "bf16", "N"),
        # Half a unit in the last place, and the error of a mean in fp32 where the bias cancels.
        Output("y", "bf16", "M", "N", tolerance=Tolerance(2**-8 + 1e-4, 1e-4, per_row=True)),
        Scalar("eps", 1e-5),
    ],
    oracle=oracle,
    cases=[
        Case("large eps", {"M": 3}, {"eps": 4.0}),
        Case("large mean", {"M": 3}, {"x": lambda random, shape: 200 + random.normal(shape)}),
        Case("constant rows", {"M": 3, "N": 1000}, {"x": 3}),
        Case("only the bias", {"M": 3, "N": 5001}, {"weight": 0}),
        Case("rows at every alignment", {"M": 65, "N": 201}),
        Case("wide", {"M": 2, "N": 32768}),
    ],
)
