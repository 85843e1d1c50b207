"""What the attention contracts share: plain attention in float64, and ways to draw inputs."""

from math import inf, nan

from cake.harness import Case, Tolerance

# The weights are rounded to bf16 before they meet the values. Each is then off by up to 2^-8, and
# an output by a normal error of about 2^-9 of its row's RMS; this allows eight deviations.
OUTPUT_TOLERANCE = Tolerance(2**-8, 2**-6, per_row=True)
LSE_TOLERANCE = Tolerance(1e-5, 1e-5)


def weigh(scores, visible, xp):
    """The softmax of each row over what is visible, and its log-sum-exp: 0 and -inf if nothing."""
    if scores.shape[-1] == 0:
        return scores, scores.sum(-1) - inf
    if visible is not None:
        scores = xp.where(visible, scores, -inf)
    peak = xp.amax(scores, -1)
    weights = xp.exp(scores - xp.where(peak > -inf, peak, 0)[..., None])
    # The largest weight is 1, unless the row is empty.
    total = weights.sum(-1).clip(1)
    return weights / total[..., None], peak + xp.log(total)


def attend(q, k, v, visible, scale, xp):
    """The output and the log-sum-exp of one head."""
    weights, lse = weigh(scale * q @ k.T, visible, xp)
    return weights @ v, lse


def count_up(n, like, xp):
    """0 to n - 1, on the device of `like`."""
    return xp.arange(n, device=like.device)


def causal_mask(queries, keys, like, xp):
    """The last query sees all the keys."""
    return count_up(keys, like, xp) <= count_up(queries, like, xp)[:, None] + keys - queries


def scaled(factor):
    return lambda random, shape: factor * random.normal(shape)


def offsets(*lengths):
    return lambda: [sum(lengths[:b]) for b in range(len(lengths) + 1)]


def packed(name, queries, keys=None, inputs=None, **shape):
    """The case `name`, full and causal."""
    keys = keys or queries
    shape |= {"Tq": sum(queries), "Tk": sum(keys), "B1": len(queries) + 1}
    inputs = {"q_offsets": offsets(*queries), "k_offsets": offsets(*keys), **(inputs or {})}
    return [
        Case(name, {**shape, "causal": 0}, inputs),
        Case(f"{name}, causal", {**shape, "causal": 1}, inputs),
    ]


def shuffled_pages(random, B, W, P):
    """Every sequence has pages of its own, scattered over the cache."""
    return random.uniform((P,)).argsort()[: B * W].reshape(B, W)


def padded_cache(random, shape, pages, lengths, xp):
    """Normal numbers in the places of the sequences' tokens, and NaN everywhere else."""
    cache = random.normal(shape)
    unused = xp.ones(shape[:2], dtype=bool, device=pages.device)
    tokens = count_up(pages.shape[1] * shape[1], pages, xp).reshape(-1, shape[1])
    unused[pages] = tokens >= lengths[:, None, None]
    cache[unused] = nan
    return cache


def gather(cache, pages, length):
    """The tokens of one sequence."""
    return cache[pages].reshape(-1, *cache.shape[2:])[:length]


def ragged(name, lengths, page=64, inputs=None, **shape):
    """A case of a paged cache with these lengths."""
    W = max(*lengths, 1) // page + 1
    shape |= {"B": len(lengths), "W": W, "P": len(lengths) * W + 3}
    return Case(name, shape, {"lengths": lambda: lengths, **(inputs or {})})


def index_logits(q, k, scales, weights):
    """The weighted sum over heads, for queries [T, heads, D] and keys [N, D]."""
    return (weights[:, :, None] * (q @ k.T * scales).clip(0)).sum(1)


def positive_scales(random, shape):
    return 0.5 + random.uniform(shape)


# Hopper's tensor cores keep about 13 bits of a running sum of FP8 products.
LOGIT_TOLERANCE = Tolerance(2**-10, 2**-9)
