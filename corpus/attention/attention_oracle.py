"""What the attention contracts share: plain attention in float64, and ways to draw inputs."""

from math import inf

from cake.harness import Tolerance

# The weights are rounded to bf16 before they meet the values. Each is then off by up to 2^-8, and
# an output by a normal error of about 2^-9 of its row's RMS; this allows eight deviations.
OUTPUT_TOLERANCE = Tolerance(2**-8, 2**-6, per_row=True)
LSE_TOLERANCE = Tolerance(1e-5, 1e-5)


def weigh(scores, visible, xp):
    """The softmax of each row over what is visible, and its log-sum-exp: 0 and -inf if nothing."""
    if scores.shape[-1] == 0:
        return scores, scores.sum(-1) - inf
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
