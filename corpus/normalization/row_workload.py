"""The shapes and the inputs that the contracts on rows share."""

from cake.harness import Bandwidth, Case, Contract


def rows_of_every_scale(random, M, N):
    return random.normal((M, N)) * 10 ** (30 * random.uniform((M, 1)) - 15)


def some_rows_zero(random, M, N):
    return random.normal((M, N)) * random.integers(0, 2, (M, 1))


def outliers(random, shape):
    return random.normal(shape) * (1 + 1000 * (random.uniform(shape) < 0.001))


def row_contract(arguments, oracle, cases):
    return Contract(
        arguments=arguments,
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
            *cases,
        ],
        baseline=Bandwidth(),
        target="sm_90a",
    )
