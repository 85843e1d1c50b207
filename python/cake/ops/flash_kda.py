"""Stands in for the package `flash_kda`."""

import torch

from cake.errors import UsageError
from cake.ops.delta_rule import Call, Form


def fwd(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    g: torch.Tensor,
    beta: torch.Tensor,
    scale: float,
    out: torch.Tensor,
    A_log: torch.Tensor,
    dt_bias: torch.Tensor,
    lower_bound: float,
    initial_state: torch.Tensor | None = None,
    final_state: torch.Tensor | None = None,
    cu_seqlens: torch.Tensor | None = None,
) -> None:
    """Kimi Delta Attention with the bounded gate, into `out` and `final_state`.

    `g` and `beta` are logits, `q` and `k` are normalised, and states are stored value by key.
    """
    for name, value in (("out", out), ("A_log", A_log), ("lower_bound", lower_bound)):
        if value is None:
            raise UsageError(f"`{name}` cannot be None")
    form = Form(A_log, dt_bias, lower_bound, scale, normalize=True, sigmoid=True)
    call = Call("kda", (q, k, v, g, beta), form)
    call.prefill(call.output(out), initial_state, final_state, cu_seqlens)
