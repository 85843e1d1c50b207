"""What the dense and the paged logits share: from products to one logit for each key."""

from cake.lang import fma, unroll, wgmma

HEADS, D = 64, 128


def dots_of(keys, heads, step):
    """The tensor cores keep 13 bits of a sum, so each `step` depths are added to it in fp32."""
    assert step in (32, 64, 128), "a step has 32, 64 or 128 depths"

    def part(first):
        return wgmma(keys.columns(first, step), heads.columns(first, step).T).wait()

    dots = part(0)
    for first in unroll(step, D, step):
        dots = (dots + part(first)).pin()
    return dots


def logits_of(dots, weights, scales):
    """`dots` has a row for each key and a column for each head of one query."""
    total = None
    for head in unroll(0, HEADS, 8):
        # x + |x| is twice relu(x), and an addition issues twice as often as a maximum.
        part, weight = dots[:, head : head + 8], weights[:, head : head + 8]
        twice = part + abs(part)
        total = twice * weight if total is None else fma(twice, weight, total)
    return total.sum(axis=1) * (0.5 * scales)
