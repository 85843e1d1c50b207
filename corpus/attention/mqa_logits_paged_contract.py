"""The logits of a multi-query indexer for one query a sequence, against a paged FP8 cache."""

from math import inf

from attention_oracle import (
    LOGIT_TOLERANCE,
    gather,
    index_logits,
    padded_cache,
    ragged,
    shuffled_pages,
)

from cake.harness import Bandwidth, Case, Contract, Input, Output

HEADS, D, PAGE = 64, 128, 64


def oracle(q, cache, scales, weights, pages, lengths, B, N, xp):
    logits = xp.full((B, N), -inf, dtype=q.dtype, device=q.device)
    for b, length in enumerate(lengths.tolist()):
        keys, factors = gather(cache, pages[b], length), gather(scales, pages[b], length)
        logits[b, :length] = index_logits(q[b : b + 1], keys, factors, weights[b : b + 1])[0]
    return logits


def padded_scales(random, shape, pages, lengths, xp):
    return abs(padded_cache(random, shape, pages, lengths, xp))


def case(name, lengths):
    return ragged(name, lengths, N=(max(lengths) // PAGE + 1) * PAGE)


contract = Contract(
    arguments=[
        Input("q", "f8e4m3", "B", HEADS, D),
        Input("cache", "f8e4m3", "P", PAGE, D, value=padded_cache),
        Input("scales", "f32", "P", PAGE, value=padded_scales),
        Input("weights", "f32", "B", HEADS),
        Input("pages", "i32", "B", "W", value=shuffled_pages),
        Input("lengths", "i32", "B", value=lambda B, N: [N] * B),
        Output("logits", "f32", "B", "N", tolerance=LOGIT_TOLERANCE),
    ],
    oracle=oracle,
    small={"B": 2, "P": 40, "W": 18, "N": 18 * PAGE},
    shapes=[{"B": 64, "P": 32768, "W": 512, "N": 512 * PAGE}],
    cases=[
        case("one token", [1]),
        case("ragged and empty", [0, 65, 0, 1100, 63]),
        case("all empty", [0, 0]),
        case("whole pages", [64, 1024]),
        case("one past a run", [1025]),
        case("round a page's end", [63, 64, 65, 127]),
        case("one short of a run", [1023]),
        case("several runs", [2100, 1]),
        case("empty at both ends", [0, 130, 0]),
        case("many short sequences", [n % 5 for n in range(19)]),
        Case("one page, shared", {"W": 3, "N": 3 * PAGE}, {"pages": 7}),
        Case("no product above zero", {"W": 2, "N": 2 * PAGE}, {"q": 1, "cache": -1}),
    ],
    baseline=Bandwidth(),
    target="sm_90a",
)
