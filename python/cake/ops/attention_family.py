"""Softmax attention, and the logits of an indexer. `scale` defaults to 1 / sqrt(D).

Offsets, page tables, lengths and lists are int32. Their contents are not checked.
"""

from typing import Any

import torch
from torch import Tensor

from cake.errors import UsageError
from cake.ops.kernels import element_type, expect_shape, extents, launch
from cake.ops.operators import operator

_MLA_VALUE = 512


def _scale(scale: float | None, q: Tensor) -> float:
    return q.shape[-1] ** -0.5 if scale is None else scale


def _packed(q: Tensor, causal: bool) -> dict[str, Any]:
    D = extents("q", q, "T, H, D")[2]
    if D not in (64, 128):
        raise UsageError(f"`q` needs heads of 64 or 128 channels, but has {D}")
    return {"D": D, "dtype": element_type("q", q, "bf16", "f16"), "causal": int(causal)}


@operator()
def attention_bwd(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    o: Tensor,
    do: Tensor,
    lse: Tensor,
    q_offsets: Tensor,
    k_offsets: Tensor,
    causal: bool = False,
    scale: float | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of q, k and v, from the results of `attention_fwd` and the gradient of `o`."""
    parameters = _packed(q, causal)
    dq, dk, dv = (x.new_empty(x.shape) for x in (q, k, v))
    inputs = q, k, v, o, do, lse, q_offsets, k_offsets
    launch("attention_bwd", *inputs, dq, dk, dv, _scale(scale, q), **parameters)
    return dq, dk, dv


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    *tensors, ctx.causal, ctx.scale = inputs
    ctx.save_for_backward(*tensors, *output)
    ctx.mark_non_differentiable(output[1])


def _backward(ctx: Any, do: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    q, k, v, q_offsets, k_offsets, o, lse = ctx.saved_tensors
    gradients = attention_bwd(q, k, v, o, do, lse, q_offsets, k_offsets, ctx.causal, ctx.scale)
    return *gradients, None, None, None, None


@operator(save=_save, backward=_backward)
def attention_fwd(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    q_offsets: Tensor,
    k_offsets: Tensor,
    causal: bool = False,
    scale: float | None = None,
) -> tuple[Tensor, Tensor]:
    """Attention over packed sequences: `o` of [Tq, H, D], and its log-sum-exp of [H, Tq].

    `q` is [Tq, H, D], and `k` and `v` are [Tk, G, D]. Sequence b has the queries from
    `q_offsets[b]` to `q_offsets[b + 1]`; the offsets start at 0 and end at Tq, or at Tk for keys.
    A causal mask is aligned at the ends. `o` has gradients.
    """
    parameters = _packed(q, causal)
    o, lse = q.new_empty(q.shape), q.new_empty((q.shape[1], q.shape[0]), dtype=torch.float32)
    launch("attention_fwd", q, k, v, q_offsets, k_offsets, o, lse, _scale(scale, q), **parameters)
    return o, lse


def attention(
    q: Tensor, k: Tensor, v: Tensor, causal: bool = False, scale: float | None = None
) -> Tensor:
    """`attention_fwd` for a batch: `q` is [B, Sq, H, D], and `k` and `v` are [B, Sk, G, D]."""
    B, Sq, _, D = extents("q", q, "B, Sq, H, D")
    _, Sk, G, _ = extents("k", k, "B, Sk, G, D")
    expect_shape("k", k, B, Sk, G, D)
    expect_shape("v", v, B, Sk, G, D)
    steps = torch.arange(B + 1, dtype=torch.int32, device=q.device)
    packed = q.flatten(0, 1), k.flatten(0, 1), v.flatten(0, 1)
    return attention_fwd(*packed, steps * Sq, steps * Sk, causal, scale)[0].view(q.shape)


@operator()
def sparse_attention(
    q: Tensor, k: Tensor, v: Tensor, counts: Tensor, blocks: Tensor, scale: float | None = None
) -> Tensor:
    """Attention over [B, H, S, D], in which each block of 128 queries has a list of key blocks.

    Query block i sees the blocks `blocks[b, h, i, :counts[b, h, i]]`, which differ from each other.
    """
    D, o = extents("q", q, "B, H, S, D")[3], q.new_empty(q.shape)
    launch("sparse_attention", q, k, v, counts, blocks, o, _scale(scale, q), D=D)
    return o


@operator()
def attention_decode(
    q: Tensor, k: Tensor, v: Tensor, pages: Tensor, lengths: Tensor, scale: float | None = None
) -> Tensor:
    """One query of [H, D] for each sequence, against caches of [P, page, G, D].

    Sequence b has `lengths[b]` tokens, in the pages that `pages[b]` lists.
    """
    _, page, _, D = extents("k", k, "P, page, G, D")
    o = q.new_empty(q.shape)
    launch("attention_decode", q, k, v, pages, lengths, o, _scale(scale, k), D=D, page=page)
    return o


@operator()
def mla_decode(
    q: Tensor, cache: Tensor, pages: Tensor, lengths: Tensor, scale: float | None = None
) -> Tensor:
    """Latent attention from `q` of [B, H, 576] to [B, H, 512], over a cache of [P, 64, 576]."""
    B, H, _ = extents("q", q, "B, H, 576")
    o = q.new_empty((B, H, _MLA_VALUE))
    launch("mla_decode", q, cache, pages, lengths, o, _scale(scale, q), H=H)
    return o


@operator()
def mqa_logits(
    q: Tensor, k: Tensor, scales: Tensor, weights: Tensor, starts: Tensor, ends: Tensor
) -> Tensor:
    """The sum over heads of `weights * relu(scales * q.k)`, as fp32 of [T, N].

    `q` of [T, 64, 128] and `k` of [N, 128] are e4m3. Query t has the keys from `starts[t]` up to
    `ends[t]`, and -inf elsewhere.
    """
    (T, _, _), (N, _) = extents("q", q, "T, 64, 128"), extents("k", k, "N, 128")
    logits = q.new_empty((T, N), dtype=torch.float32)
    launch("mqa_logits", q, k, scales, weights, starts, ends, logits)
    return logits


@operator()
def mqa_logits_paged(
    q: Tensor, cache: Tensor, scales: Tensor, weights: Tensor, pages: Tensor, lengths: Tensor
) -> Tensor:
    """`mqa_logits` for one query of each sequence, over a cache of [P, 64, 128]: [B, 64 W]."""
    (B, W), (_, page, _) = extents("pages", pages, "B, W"), extents("cache", cache, "P, 64, 128")
    logits = q.new_empty((B, W * page), dtype=torch.float32)
    launch("mqa_logits_paged", q, cache, scales, weights, pages, lengths, logits)
    return logits
