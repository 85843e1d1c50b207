"""The K largest elements of each row and their columns, in any order. Ties go either way."""

from math import inf

from cake.harness import Baseline, Case, Contract, Input, Output


def in_order(values, xp):
    return values.sort(-1).values if xp.__name__ == "torch" else xp.sort(values, -1)


def oracle(x, M, N, K, xp):
    """The columns must be different ones that hold the values, which are judged first."""
    true, found = in_order(x, xp)[:, N - K :], {}

    def whole_rows(right, like):
        return right.all(-1)[:, None] & (like == like)

    def right_values(values):
        found["values"] = values
        return whole_rows(in_order(values, xp) == true, values)

    def right_columns(columns):
        rows, valid = xp.arange(M, device=x.device)[:, None], columns.clip(0, N - 1)
        ordered = in_order(columns, xp)
        different = whole_rows(ordered[:, 1:] > ordered[:, :-1], columns)
        return different & (columns == valid) & (x[rows, valid] == found["values"])

    return {"values": right_values, "columns": right_columns}


def torch_topk(x, K):
    def call(ordered):
        values, columns = x.topk(K, sorted=ordered)
        return {"values": values, "columns": columns}

    return {"unsorted": lambda: call(False), "sorted": lambda: call(True)}


def positions(random, shape, xp):
    zeros = 0 * random.normal(shape)
    return zeros + xp.arange(shape[1], device=zeros.device)


def misleading(random, shape, xp):
    """Every second run of 8 is larger, so an even sample misjudges the rest."""
    return random.normal(shape) + 100 * (positions(random, shape, xp) // 8 % 2 == 0)


def mostly_masked(random, shape, xp):
    return xp.where(random.uniform(shape) < 0.01, random.normal(shape), -inf)


def some_infinite(random, shape, xp):
    x = random.normal(shape)
    return xp.where(abs(x) > 2.5, x * inf, x)


contract = Contract(
    arguments=[
        Input("x", "f32", "M", "N"),
        Output("values", "f32", "M", "K", repeatable=False),
        Output("columns", "i32", "M", "K", repeatable=False),
    ],
    oracle=oracle,
    small={"M": 1, "N": 9000, "K": 100},
    shapes=[{"M": 256, "N": 131072, "K": 2048}],
    cases=[
        Case("one element", {"M": 3, "N": 1, "K": 1}, settings={"width": 1}),
        Case("odd width", {"M": 2, "N": 1001, "K": 17}, settings={"width": 1}),
        Case("the whole row", {"N": 4096, "K": 4096}),
        Case("the largest", {"K": 1}),
        Case("all tied", inputs={"x": -2}),
        Case("few values", inputs={"x": lambda random, shape: random.integers(-3, 3, shape)}),
        Case("rising", inputs={"x": positions}),
        Case("a misleading sample", {"K": 4000}, {"x": misleading}),
        Case("mostly masked", {"K": 500}, {"x": mostly_masked}),
        Case("close together", inputs={"x": lambda random, shape: 1 + 1e-5 * random.normal(shape)}),
        Case(
            "falling", {"N": 20000}, {"x": lambda random, shape, xp: -positions(random, shape, xp)}
        ),
        Case("a tail", {"M": 2, "N": 16388}),
        Case("infinities", inputs={"x": some_infinite}),
        Case("zeros of both signs", inputs={"x": lambda random, shape: 0 * random.normal(shape)}),
        Case("subnormal", inputs={"x": lambda random, shape: 1e-42 * random.normal(shape)}),
        Case(
            "ties at the last place",
            inputs={"x": lambda random, shape: (8 * random.normal(shape)).round()},
        ),
        Case("a long row", {"N": 140000}),
        Case(
            "long ties",
            {"M": 300, "N": 2**17, "K": 2048},
            {"x": lambda random, shape: random.integers(0, 9, shape)},
            large=True,
        ),
    ],
    baseline=Baseline("torch.topk", torch_topk, packages=["torch"]),
    target="sm_90a",
)
