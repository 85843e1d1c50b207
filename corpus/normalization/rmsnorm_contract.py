"""y = x / sqrt(mean(x^2) + eps) * weight, along each row, computed in fp32."""

from cake.harness import Bandwidth, Case, Contract, Input, Output, Scalar, Tolerance


def oracle(x, weight, eps):
    return x / ((x * x).mean(-1)[:, None] + eps) ** 0.5 * weight


def rows_of_every_scale(random, M, N):
    return random.normal((M, N)) * 10 ** (30 * random.uniform((M, 1)) - 15)


def some_rows_zero(random, M, N):
    return random.normal((M, N)) * random.integers(0, 2, (M, 1))


def outliers(random, shape):
    return random.normal(shape) * (1 + 1000 * (random.uniform(shape) < 0.001))


contract = Contract(
    arguments=[
        Input("x", "bf16", "M", "N"),
        Input("weight", "bf16", "N"),
        # Half a unit in the last place, and the error of fp32 arithmetic.
        Output("y", "bf16", "M", "N", tolerance=Tolerance(2**-8 + 1e-4, 1e-6, per_row=True)),
        Scalar("eps", 1e-6),
    ],
    oracle=oracle,
    small={"M": 16, "N": 8192},
    shapes=[{"M": 32768, "N": 8192}, {"M": 32768, "N": 8191}, {"M": 32768, "N": 5001}],
    cases=[
        Case("one element", {"M": 1, "N": 1}),
        Case("one row", {"M": 1}),
        Case("narrow", {"M": 67, "N": 7}),
        Case("ragged vectors", {"M": 9, "N": 1000}),
        Case("odd width", {"M": 9, "N": 8191}),
        Case("another odd width", {"M": 9, "N": 5001}),
        Case("many rows", {"M": 2200, "N": 64}),
        Case("extreme scales", inputs={"x": rows_of_every_scale}),
        Case("zero rows", inputs={"x": some_rows_zero}),
        Case("outliers", inputs={"x": outliers}),
        Case("large eps", {"M": 3}, {"eps": 4.0}),
    ],
    baseline=Bandwidth(),
    target="sm_90a",
)
