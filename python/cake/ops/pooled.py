"""Decoding over a pool of states, as a server keeps them."""

import functools

import torch

from cake.errors import UsageError
from cake.ops.delta_rule import Call, Form


def _decode(
    rule: str,
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    g: torch.Tensor,
    beta: torch.Tensor,
    pool: torch.Tensor,
    slots: torch.Tensor,
    accepted: torch.Tensor | None = None,
    *,
    A_log: torch.Tensor | None = None,
    dt_bias: torch.Tensor | None = None,
    lower_bound: float | None = None,
    scale: float | None = None,
    normalize: bool = True,
    sigmoid: bool = True,
    out: torch.Tensor | None = None,
) -> torch.Tensor:
    """Advances states in `pool` by the T tokens of each sequence, and returns the outputs.

    Sequence b starts from slot `slots[b, accepted[b] - 1]`, by default its first, and leaves its
    state after token t in `slots[b, t]`. A slot of -1 keeps nothing, and a sequence that would
    start from one is padding: its outputs are zero. Other slots must differ from each other.
    """
    if A_log is None and (dt_bias is not None or lower_bound is not None):
        raise UsageError("`dt_bias` and `lower_bound` need `A_log`; without it `g` is a log-decay")
    form = Form(A_log, dt_bias, lower_bound, scale, normalize, sigmoid)
    call = Call(rule, (q, k, v, g, beta), form)
    call.decode(o := call.output(out), pool, slots, accepted)
    return o


kda_decode = functools.partial(_decode, "kda")
gdn_decode = functools.partial(_decode, "gdn")
kda_decode.__doc__ = gdn_decode.__doc__ = _decode.__doc__
