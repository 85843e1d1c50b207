"""The attention workloads in plain fp32, written apart from their oracles."""

from itertools import pairwise

import numpy as np


def f32(array):
    return array.astype(np.float32)


def softmax(scores, visible):
    scores = np.where(visible, scores, -np.inf)
    lse = np.logaddexp.reduce(scores.astype(np.float64), axis=-1, initial=-np.inf)
    return f32(np.exp(scores - np.where(np.isinf(lse), 0, lse)[..., None])), lse


def packed_weights(q, k, q_offsets, k_offsets, scale, causal):
    """Yields the queries, the keys, the weights and the log-sum-exp of each sequence and head."""
    for (a, b), (c, d) in zip(pairwise(q_offsets), pairwise(k_offsets), strict=True):
        visible = np.tri(b - a, d - c, (d - c) - (b - a), bool) if causal else True
        for h in range(q.shape[1]):
            rows, keys = (slice(a, b), h), (slice(c, d), h * k.shape[1] // q.shape[1])
            yield rows, keys, *softmax(f32(q[rows]) @ f32(k[keys]).T * scale, visible)


def attention_fwd(q, k, v, q_offsets, k_offsets, o, lse, scale, causal):
    for rows, keys, p, logs in packed_weights(q, k, q_offsets, k_offsets, scale, causal):
        o[rows], lse.T[rows] = f32(p.astype(v.dtype)) @ f32(v[keys]), logs


def attention_bwd(q, k, v, o, do, lse, q_offsets, k_offsets, dq, dk, dv, scale, causal):
    sums = np.zeros((2, *k.shape), np.float32)
    for rows, keys, p, _ in packed_weights(q, k, q_offsets, k_offsets, scale, causal):
        delta = np.einsum("td,td->t", f32(do[rows]), f32(o[rows]))
        ds = p * (f32(do[rows]) @ f32(v[keys]).T - delta[:, None]) * scale
        dq[rows] = ds @ f32(k[keys])
        sums[0][keys] += ds.T @ f32(q[rows])
        sums[1][keys] += p.T @ f32(do[rows])
    dk[:], dv[:] = sums


def sparse_attention(q, k, v, counts, blocks, o, scale):
    for b, h, i in np.ndindex(counts.shape):
        rows = slice(128 * i, 128 * i + 128)
        visible = np.isin(np.arange(k.shape[2]) // 128, blocks[b, h, i, : counts[b, h, i]])
        p, _ = softmax(f32(q[b, h, rows]) @ f32(k[b, h]).T * scale, visible)
        o[b, h, rows] = p @ f32(v[b, h])


def tokens(cache, pages, length):
    place, offset = np.divmod(np.arange(length), cache.shape[1])
    return f32(cache[pages[place], offset])


def attention_decode(q, k, v, pages, lengths, o, scale):
    for b, h in np.ndindex(q.shape[:2]):
        g = h * k.shape[2] // q.shape[1]
        keys, values = (tokens(cache[:, :, g], pages[b], lengths[b]) for cache in (k, v))
        o[b, h] = softmax(f32(q[b, h : h + 1]) @ keys.T * scale, True)[0] @ values


def mla_decode(q, cache, pages, lengths, o, scale):
    for b, length in enumerate(lengths):
        keys = tokens(cache, pages[b], length)
        o[b] = softmax(f32(q[b]) @ keys.T * scale, True)[0] @ keys[:, :512]


def mqa_logits(q, k, scales, weights, starts, ends, logits):
    logits[:] = -np.inf
    for t, keys in enumerate(map(slice, starts, ends)):
        logits[t, keys] = np.maximum(f32(k[keys]) @ f32(q[t]).T, 0) @ weights[t] * scales[keys]


def mqa_logits_paged(q, cache, scales, weights, pages, lengths, logits):
    logits[:] = -np.inf
    for b, length in enumerate(lengths):
        keys, factors = (tokens(paged, pages[b], length) for paged in (cache, scales))
        logits[b, :length] = np.maximum(keys @ f32(q[b]).T, 0) @ weights[b] * factors
