"""Latent attention for one query a sequence: paged keys 576 wide, whose first 512 are values."""

from attention_oracle import (
    OUTPUT_TOLERANCE,
    attend,
    gather,
    padded_cache,
    ragged,
    scaled,
    shuffled_pages,
)

from cake.harness import Bandwidth, Case, Contract, Input, Output, Rate, Scalar

KEY, VALUE, PAGE = 576, 512, 64


def oracle(q, cache, pages, lengths, scale, xp):
    outputs = []
    for b, length in enumerate(lengths.tolist()):
        keys = gather(cache, pages[b], length)
        outputs.append(attend(q[b], keys, keys[:, :VALUE], None, scale, xp)[0])
    return xp.stack(outputs)


def baseline(H):
    return Rate("FlashMLA's published rate", teraflops=660) if H > 64 else Bandwidth()


contract = Contract(
    arguments=[
        Input("q", "bf16", "B", "H", KEY),
        Input("cache", "bf16", "P", PAGE, KEY, value=padded_cache),
        Input("pages", "i32", "B", "W", value=shuffled_pages),
        Input("lengths", "i32", "B", value=lambda B, W: [W * PAGE] * B),
        Output("o", "bf16", "B", "H", VALUE, tolerance=OUTPUT_TOLERANCE),
        Scalar("scale", KEY**-0.5),
    ],
    oracle=oracle,
    small={"B": 2, "H": 128, "P": 12, "W": 5},
    shapes=[{"B": 128, "H": H, "P": 16384, "W": 128} for H in (16, 128)],
    cases=[
        ragged("one token", [1]),
        ragged("ragged and empty", [0, 65, 0, 300, 63], H=16),
        ragged("all empty", [0, 0]),
        ragged("split", [700]),
        ragged("odd heads", [130, 600], H=65),
        ragged("sharp scores", [1100], inputs={"q": scaled(30)}, H=16),
        ragged("round a page's end", [63, 64, 65]),
        ragged("whole pages", [128, 192], H=16),
        ragged("a last split without keys", [1023, 257], H=16),
        ragged("many short sequences", [n % 4 for n in range(11)], H=16),
        ragged("empty between long", [130, 0, 129]),
        ragged("equal scores", [200], inputs={"q": 0}, H=16),
        Case("one page, shared", {"H": 16, "W": 3}, {"pages": 7}),
    ],
    baseline=baseline,
    flops=lambda B, H, W: 2 * B * H * W * PAGE * (KEY + VALUE),
    target="sm_90a",
)
