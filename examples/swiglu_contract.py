"""y = silu(x gate^T) * (x up^T), with silu(g) = g / (1 + exp(-g)): a gated layer's first half.

The sums are in fp32. M is any size up to 2^20, and N and K are multiples of 8 up to 2^20.
"""

from cake.harness import Baseline, Case, Contract, Input, Output, Tolerance

GATING = """template <typename T> T gating(T g, T u) {
  return float(g) / (1.0f + __expf(-float(g))) * float(u);
}"""


def pytorch(x, gate, up, N):
    import torch
    from torch.cuda.jiterator import _create_jit_fn

    silu, fused = torch.nn.functional.silu, _create_jit_fn(GATING)
    stacked = torch.cat([gate, up])
    return {
        "eager": lambda: {"y": silu(x @ gate.T) * (x @ up.T)},
        "two products, fused gating": lambda: {"y": fused(x @ gate.T, x @ up.T)},
        "one product, fused gating": lambda: {"y": fused(*(x @ stacked.T).split(N, dim=1))},
    }


def oracle(x, gate, up, xp):
    g = x @ gate.T
    return g * (1 + xp.tanh(g / 2)) / 2 * (x @ up.T)


def weights(random, shape, K):
    return random.normal(shape) / K**0.5


contract = Contract(
    arguments=[
        Input("x", "bf16", "M", "K"),
        Input("gate", "bf16", "N", "K", value=weights),
        Input("up", "bf16", "N", "K", value=weights),
        # The baseline rounds to bf16 up to four times.
        Output("y", "bf16", "M", "N", tolerance=Tolerance(2**-6, 4e-3)),
    ],
    oracle=oracle,
    small={"M": 256, "N": 256, "K": 320},
    shapes=[{"M": 4096, "N": 7168, "K": 4096}],
    cases=[
        Case("one row", {"M": 1, "N": 8, "K": 8}),
        Case("tails", {"M": 131, "N": 136, "K": 72}),
        Case("odd tile counts", {"M": 321, "N": 264, "K": 136}),
        Case(
            "saturated gates",
            {"M": 65, "N": 72, "K": 64},
            {"gate": lambda random, shape: 10 * random.normal(shape)},
        ),
    ],
    baseline=Baseline("PyTorch", pytorch, packages=["nvidia-cublas"]),
    flops=lambda M, N, K: 4 * M * N * K,
    target="sm_90a",
)
