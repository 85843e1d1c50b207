"""c = a b^T, accumulated in fp32, for any M and for N and K that are multiples of 8."""

from cake.harness import Baseline, Case, Contract, Input, Output, Tolerance


def cublas(a, b, c):
    import torch

    return lambda: torch.matmul(a, b.T, out=c)


def small_integers(random, shape):
    return random.integers(-2, 3, shape)


def rows_of_every_scale(random, M, K):
    return random.normal((M, K)) * 10 ** (50 * random.uniform((M, 1)) - 25)


def positive(random, shape):
    return 1 + random.uniform(shape)


contract = Contract(
    arguments=[
        Input("a", "bf16", "M", "K"),
        Input("b", "bf16", "N", "K"),
        # Half a unit in the last place, and the error of a long sum in fp32.
        Output("c", "bf16", "M", "N", tolerance=Tolerance(2**-8, 5e-4, per_row=True)),
    ],
    oracle=lambda a, b: a @ b.T,
    small={"M": 256, "N": 512, "K": 320},
    shapes=[{"M": 4096, "N": 4096, "K": 4096}, {"M": 8192, "N": 8192, "K": 8192}],
    cases=[
        Case("one row", {"M": 1, "N": 8, "K": 8}),
        Case("tails", {"M": 131, "N": 264, "K": 72}),
        Case("odd tile counts", {"M": 321, "N": 520, "K": 136}),
        Case("long sum", {"M": 65, "N": 72, "K": 2056}),
        Case("many tiles", {"M": 17537, "N": 8, "K": 8}),
        Case("wide", {"M": 3, "N": 4104, "K": 16}),
        Case("integers", {"M": 129, "K": 64}, {"a": small_integers, "b": small_integers}),
        Case("extreme scales", {"M": 129, "K": 64}, {"a": rows_of_every_scale}),
        Case("no cancellation", {"M": 64, "N": 64, "K": 1024}, {"a": positive, "b": positive}),
    ],
    baseline=Baseline("cuBLAS", cublas, packages=["nvidia-cublas"]),
    flops=lambda M, N, K: 2 * M * N * K,
    target="sm_90a",
)
