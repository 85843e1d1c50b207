"""The delta rule in fp32 NumPy: in chunks with bf16 products, as a kernel does it; and faults."""

import functools
from itertools import pairwise

import ml_dtypes
import numpy as np

CHUNK = 32


def f32(array):
    return np.asarray(array).astype(np.float32)


def rounded(array):
    return f32(array.astype(ml_dtypes.bfloat16))


def squash(x):
    return 0.5 + 0.5 * np.tanh(x / 2)


def activate(q, k, g, beta, A_log, dt_bias, scale, lower_bound, gate, sigmoid, normalize):
    """Queries, keys, log-decays for every channel, and strengths."""
    q, k, g, beta = map(f32, (q, k, g, beta))
    if normalize:
        q, k = (x / np.sqrt((x**2).sum(-1, keepdims=True) + 1e-6) for x in (q, k))
    g = g.reshape(*beta.shape, -1)
    shifted, rate = g + dt_bias.reshape(len(A_log), -1), np.exp(A_log)[:, None]
    if gate == "bounded":
        g = lower_bound * squash(rate * shifted)
    elif gate == "softplus":
        g = -rate * np.logaddexp(shifted, 0)
    return scale * q, k, g + np.zeros(128, np.float32), squash(beta) if sigmoid else beta


def chunk(state, q, k, v, a, b, invert):
    """One head; `state` is key by value."""
    G = a.cumsum(0)
    between = np.exp(np.minimum(G[:, None] - G, 0)) * rounded(k)
    kk, qk = (np.tril(np.einsum("ic,ijc->ij", rounded(x), between)) for x in (k, q))
    inverse = invert(b[:, None] * np.tril(kk, -1))
    residual = v - rounded(k * np.exp(G)) @ rounded(state)
    u = rounded(rounded(inverse * b) @ rounded(residual))
    o = rounded(q * np.exp(G)) @ rounded(state) + rounded(qk) @ u
    return o, np.exp(G[-1])[:, None] * state + rounded(k * np.exp(G[-1] - G)).T @ u


def solve(lower):
    return np.linalg.inv(np.eye(len(lower), dtype=np.float32) + lower)


def prefill(v, cu_seqlens, initial, o, final, has_initial, has_final, invert=solve, **others):
    q, k, a, b = activate(**others)
    for n, (start, end) in enumerate(pairwise(cu_seqlens)):
        for h in range(v.shape[1]):
            state = f32(initial[n, h]).T if has_initial else np.zeros((128, 128), np.float32)
            for first in range(start, end, CHUNK):
                at = slice(first, min(first + CHUNK, end)), h
                o[at], state = chunk(state, q[at], k[at], f32(v[at]), a[at], b[at], invert)
            if has_final:
                final[n, h] = state.T


def decode(v, slots, accepted, pool, o, **others):
    q, k, a, b = activate(**others)
    group = v.shape[2] // q.shape[2]
    o[:] = 0
    for n, h in np.ndindex(v.shape[0], v.shape[2]):
        if (source := slots[n, accepted[n] - 1]) < 0:
            continue
        state = f32(pool[source, h]).T
        for t, slot in enumerate(slots[n]):
            key = k[n, t, h // group]
            state = np.exp(a[n, t, h])[:, None] * state
            state += b[n, t, h] * np.outer(key, f32(v[n, t, h]) - key @ state)
            o[n, t, h] = q[n, t, h // group] @ state
            if slot >= 0:
                pool[slot, h] = state.T


kda_prefill = gdn_prefill = prefill
kda_decode = gdn_decode = decode


def starts_from_the_first_slot(accepted, **others):
    decode(accepted=np.ones_like(accepted), **others)


def takes_padding_for_a_slot(slots, **others):
    decode(slots=np.maximum(slots, 0), **others)


def transposes_the_state(initial, **others):
    prefill(initial=initial.swapaxes(-1, -2), **others)


def ignores_the_offsets(cu_seqlens, **others):
    prefill(cu_seqlens=np.linspace(0, cu_seqlens[-1], len(cu_seqlens), dtype=int), **others)


def clamps_the_gate(g, **others):
    prefill(g=np.maximum(g, -2), **others)


def squaring(lower):
    """(I - L)(I + L^2)(I + L^4)..., whose terms grow like binomials when the keys are alike."""
    identity = np.eye(len(lower), dtype=np.float32)
    inverse, power = identity - lower, rounded(lower)
    for _ in range(CHUNK.bit_length() - 2):
        power = rounded(power @ power)
        inverse = rounded(inverse) @ (identity + power)
    return inverse


inverts_by_squaring = functools.partial(prefill, invert=squaring)
