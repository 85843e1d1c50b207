"""The custom ops beneath the functions of the gated delta rule, which check their arguments.

`rule` is "kda" or "gdn". Tokens are [B, T, heads, ...], and states are stored value by key.
"""

from typing import Any

from torch import Tensor

from cake.ops.kernels import element_type, launch
from cake.ops.operators import is_tracing, operator


def _form(g: Tensor, state: Tensor, gate: str, sigmoid: bool, normalize: bool) -> dict[str, Any]:
    types = {"decay": element_type("g", g, "bf16", "f32")}
    types["state"] = element_type("state", state, "f32", "bf16")
    return {**types, "gate": gate, "sigmoid": sigmoid, "normalize": normalize}


@operator(mutates=("o", "final"))
def delta_rule_prefill(
    rule: str,
    tokens: list[Tensor],
    cu_seqlens: Tensor,
    initial: Tensor,
    o: Tensor,
    final: Tensor,
    scale: float,
    lower_bound: float,
    gate: str,
    sigmoid: bool,
    normalize: bool,
) -> None:
    """`tokens` are q, k, v, g, beta, A_log and dt_bias. An absent state is an empty tensor."""
    if is_tracing():
        return
    *packed, A_log, dt_bias = tokens
    if len(initial) and initial.data_ptr() == final.data_ptr():
        initial = initial.clone()
    launch(
        f"{rule}_prefill",
        *(x.flatten(0, 1) for x in packed),
        *(A_log, dt_bias, cu_seqlens, initial, o.view(-1, *o.shape[2:]), final, scale, lower_bound),
        index=element_type("cu_seqlens", cu_seqlens, "i32", "i64"),
        has_initial=len(initial) > 0,
        has_final=len(final) > 0,
        **_form(packed[3], final, gate, sigmoid, normalize),
    )


@operator(mutates=("o", "final"))
def delta_rule_step(
    tokens: list[Tensor],
    initial: Tensor,
    o: Tensor,
    final: Tensor,
    key_major: bool,
    scale: float,
    lower_bound: float,
    gate: str,
    sigmoid: bool,
    normalize: bool,
) -> None:
    """A few tokens. With `key_major`, the states are stored key by value."""
    q, k, v, g, beta, A_log, dt_bias = tokens
    B, T, H, _ = v.shape
    g, dt_bias = g.reshape(B, T, H, -1), dt_bias.reshape(H, -1)
    launch(
        "linear_attention/delta_step.py",
        *(q, k, v, g, beta, A_log, dt_bias, initial, o, final, scale, lower_bound),
        T=T,
        G=q.shape[2],
        H=H,
        C=g.shape[3],
        key_major=key_major,
        **_form(g, final, gate, sigmoid, normalize),
    )


@operator(mutates=("pool", "o"))
def delta_rule_decode(
    rule: str,
    tokens: list[Tensor],
    slots: Tensor,
    accepted: Tensor,
    pool: Tensor,
    o: Tensor,
    scale: float,
    lower_bound: float,
    gate: str,
    sigmoid: bool,
    normalize: bool,
) -> None:
    """A few tokens, over a pool of states."""
    q, _, v, g, *_ = tokens
    launch(
        f"{rule}_decode",
        *(*tokens, slots, accepted, pool, o, scale, lower_bound),
        T=v.shape[1],
        G=q.shape[2],
        H=v.shape[2],
        **_form(g, pool, gate, sigmoid, normalize),
    )
