"""Attention in which each block of 128 queries sees its own list of blocks of 128 keys."""

from attention_oracle import OUTPUT_TOLERANCE, attend, count_up, scaled

from cake.harness import Baseline, Case, Contract, Input, Output, Scalar

BLOCK = 128


def oracle(q, k, v, counts, blocks, scale, B, H, S, Q, W, xp):
    o = xp.zeros_like(q)
    listed = count_up(W, q, xp) < counts[..., None]
    chosen = ((blocks[..., None] == count_up(Q, q, xp)) & listed[..., None]).any(-2)
    block_of = count_up(S, q, xp) // BLOCK
    for b in range(B):
        for h in range(H):
            visible = chosen[b, h][block_of][:, block_of]
            o[b, h], _ = attend(q[b, h], k[b, h], v[b, h], visible, scale, xp)
    return o


def flex_attention(q, k, v, counts, blocks, scale, S, Q, W):
    """Every listed block is declared full, so that FlexAttention evaluates no mask."""
    import torch
    from torch.nn.attention import flex_attention as flex

    lists = torch.nn.functional.pad(blocks, (0, Q - W))
    mask = flex.BlockMask.from_kv_blocks(
        torch.zeros_like(counts), torch.zeros_like(lists), counts, lists, BLOCK, seq_lengths=(S, S)
    )
    compiled = torch.compile(flex.flex_attention, dynamic=False)

    def configuration(**options):
        return lambda: {
            "o": compiled(q, k, v, block_mask=mask, scale=scale, kernel_options=options)
        }

    tuned = {"BLOCK_M": 128, "BLOCK_N": 128, "num_warps": 8, "num_stages": 3}
    configurations = {
        "default": configuration(),
        "128x128": configuration(**tuned),
        "128x128, TMA": configuration(**tuned, USE_TMA=True),
    }
    # PyTorch's compiler must not run on several threads at once.
    for call in configurations.values():
        call()
    return configurations


def ragged_counts(random, B, H, Q, W):
    """The lists of a head have every length from 0 to W about equally often."""
    order = random.uniform((B, H, Q)).argsort(-1)
    return (order * W + (Q - 1) // 2) // max(Q - 1, 1) if Q > 1 else order + W


def distinct_blocks(random, B, H, Q, W):
    return random.uniform((B, H, Q, Q)).argsort(-1)[..., :W]


TIMED = {"B": 2, "H": 16, "S": 8192, "D": 128, "Q": 64}
TWO = {"H": 1, "S": 200, "Q": 2, "W": 2}

contract = Contract(
    arguments=[
        Input("q", "bf16", "B", "H", "S", "D"),
        Input("k", "bf16", "B", "H", "S", "D"),
        Input("v", "bf16", "B", "H", "S", "D"),
        Input("counts", "i32", "B", "H", "Q", value=ragged_counts),
        Input("blocks", "i32", "B", "H", "Q", "W", value=distinct_blocks),
        Output("o", "bf16", "B", "H", "S", "D", tolerance=OUTPUT_TOLERANCE),
        Scalar("scale", lambda D: D**-0.5),
    ],
    oracle=oracle,
    small={"B": 1, "H": 2, "S": 512, "D": 128, "Q": 4, "W": 4},
    shapes=[{**TIMED, "W": 32}],
    cases=[
        Case("one token", {"S": 1, "Q": 1, "W": 1}),
        Case("ragged last block", {"B": 2, "S": 300, "Q": 3, "W": 3}),
        Case("all empty", {"S": 130, "Q": 2, "W": 1}, {"counts": 0}),
        Case("all full", {"H": 1, "S": 770, "Q": 7, "W": 7}, {"counts": 7}),
        Case("narrow", {"S": 257, "Q": 3, "W": 2, "D": 64}),
        Case("sharp scores", inputs={"q": scaled(30)}),
        Case("one whole block", {"H": 1, "S": 128, "Q": 1, "W": 1}),
        Case("one short of a block", {"H": 1, "S": 127, "Q": 1, "W": 1}),
        Case("only a last block of one key", {**TWO, "S": 129}, {"counts": 1, "blocks": 1}),
        Case("only the first block", TWO, {"counts": 1, "blocks": 0}),
        Case("an empty list first", TWO, {"counts": lambda: [[[0, 2]]]}),
        Case("an empty list last", TWO, {"counts": lambda: [[[2, 0]]]}),
        Case("equal scores", TWO, {"q": 0}),
    ],
    baseline=Baseline("FlexAttention", flex_attention, packages=["triton"]),
    flops=lambda B, H, Q, W, D: 2 * B * H * Q * W * BLOCK * BLOCK * D,
    target="sm_90a",
)
