"""y = x weight^T + bias, accumulated in fp32, for few rows and a K that is a multiple of 8."""

from gemm_bf16_contract import positive, rows_of_every_scale, small_integers
from gemm_stream_k_contract import sizes

from cake.harness import Baseline, Case, Contract, Input, Output, Tolerance

# (N, K) of routers, low-rank adapters and projections.
LAYERS = (
    (16, 14336),
    (128, 2880),
    (256, 7168),
    (512, 256),
    (1024, 1024),
    (2048, 2048),
    (4096, 3072),
)
ROWS = (1, 8, 16, 32, 64)


def cublas(x, weight, bias, y):
    import torch

    return {
        "addmm": lambda: torch.addmm(bias, x, weight.T, out=y),
        "linear": lambda: {"y": torch.nn.functional.linear(x, weight, bias)},
    }


def zeros(xp, random, shape):
    return xp.zeros_like(random.uniform(shape))


def large(random, shape):
    return 1000 * random.normal(shape)


INTEGERS = dict.fromkeys(("x", "weight", "bias"), small_integers)

contract = Contract(
    arguments=[
        Input("x", "bf16", "M", "K"),
        Input("weight", "bf16", "N", "K"),
        Input("bias", "bf16", "N"),
        # Half a unit in the last place, and the error of a long sum in fp32.
        Output("y", "bf16", "M", "N", tolerance=Tolerance(2**-8, 5e-4, per_row=True)),
    ],
    oracle=lambda x, weight, bias: x @ weight.T + bias,
    small=sizes(5, 24, 264),
    shapes=[sizes(M, N, K) for N, K in LAYERS for M in ROWS],
    cases=[
        Case("one element", sizes(1, 1, 8)),
        Case("no rows", sizes(0, 16, 64)),
        Case("only the bias", sizes(3, 20, 0)),
        Case("tails", sizes(13, 27, 72)),
        Case("several tiles of rows", sizes(67, 19, 136)),
        Case("long sum", sizes(3, 12, 2056)),
        Case("long sum over a cluster", sizes(9, 10, 8200)),
        Case("many outputs over a cluster", sizes(5, 131, 4104)),
        Case("many rows over a cluster", sizes(35, 50, 4104)),
        Case("half a tile of rows over a cluster", sizes(19, 74, 4104)),
        Case("odd outputs with many rows", sizes(35, 343, 1032)),
        Case("a tile and a half of rows", sizes(90, 362, 264)),
        Case("wide", sizes(2, 2050, 16)),
        Case("wide with many rows", sizes(33, 2050, 520)),
        Case("a thousand outputs", sizes(40, 1026, 264)),
        Case("integers", {}, INTEGERS),
        Case("extreme scales", {"M": 17}, {"x": rows_of_every_scale, "bias": zeros}),
        Case("large bias", {}, {"bias": large}),
        Case("no cancellation", sizes(4, 16, 1024), {"x": positive, "weight": positive}),
        Case("ragged and large", sizes(61, 4002, 14328), large=True),
    ],
    baseline=Baseline("cuBLAS", cublas, packages=["nvidia-cublas"]),
    flops=lambda M, N, K: 2 * M * N * K,
    target="sm_90a",
)
