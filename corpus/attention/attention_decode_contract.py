"""One query a sequence against a paged cache, with grouped heads. Padding may hold anything."""

from attention_oracle import (
    OUTPUT_TOLERANCE,
    attend,
    gather,
    padded_cache,
    ragged,
    scaled,
    shuffled_pages,
)

from cake.harness import Bandwidth, Case, Contract, Input, Output, Scalar


def oracle(q, k, v, pages, lengths, scale, H, G, xp):
    o = xp.zeros_like(q)
    for b, length in enumerate(lengths.tolist()):
        keys, values = gather(k, pages[b], length), gather(v, pages[b], length)
        for g in range(G):
            heads = slice(g * H // G, (g + 1) * H // G)
            o[b, heads], _ = attend(q[b, heads], keys[:, g], values[:, g], None, scale, xp)
    return o


def last_pages(P, B, W):
    return [[P - 1 - b * W - w for w in range(W)] for b in range(B)]


TIMED = {"H": 32, "G": 8, "D": 128}

contract = Contract(
    arguments=[
        Input("q", "bf16", "B", "H", "D"),
        Input("k", "bf16", "P", "page", "G", "D", value=padded_cache),
        Input("v", "bf16", "P", "page", "G", "D", value=padded_cache),
        Input("pages", "i32", "B", "W", value=shuffled_pages),
        Input("lengths", "i32", "B", value=lambda B, W, page: [W * page] * B),
        Output("o", "bf16", "B", "H", "D", tolerance=OUTPUT_TOLERANCE),
        Scalar("scale", lambda D: D**-0.5),
    ],
    oracle=oracle,
    small={"B": 2, "H": 8, "G": 2, "D": 128, "P": 20, "page": 64, "W": 9},
    shapes=[
        {**TIMED, "B": 32, "P": 4096, "page": 64, "W": 128},
        {**TIMED, "B": 2, "P": 16384, "page": 16, "W": 8192},
    ],
    cases=[
        ragged("one token", [1]),
        ragged("ragged and empty", [0, 65, 0, 700, 63]),
        ragged("all empty", [0, 0]),
        Case("small pages", {"B": 2, "page": 16, "W": 35, "P": 80}, {"lengths": lambda: [545, 17]}),
        ragged("one key head", [130], H=64, G=1),
        ragged("no groups", [200, 3], H=3, G=3, D=64),
        ragged("sharp scores", [1100], inputs={"q": scaled(30)}),
        ragged("round a page's end", [63, 64, 65, 128]),
        ragged("a last split without keys", [1023, 257], H=4, G=1),
        ragged("many short sequences", [n % 5 for n in range(19)], H=4, G=1),
        ragged("an odd group", [70], H=14, G=2),
        ragged("equal scores", [300], inputs={"q": 0}),
        Case("one page, shared", {"W": 3}, {"pages": 7}),
        Case("pages of 32", {"page": 32, "W": 5, "P": 10}, {"lengths": lambda: [129, 32]}),
        Case(
            "beyond 2^31 elements",
            {"P": 2**15 + 32, "H": 8, "G": 8},
            {"pages": last_pages},
            large=True,
        ),
    ],
    baseline=Bandwidth(),
    target="sm_90a",
)
