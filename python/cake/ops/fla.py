"""Stands in for the forward functions of `fla.ops.kda` and `fla.ops.gated_delta_rule`.

Names, order and defaults are those of fla 0.5. Where fla ignores a keyword that it does not know,
these functions refuse it.
"""

from typing import Any

import torch
from torch import Tensor

from cake.errors import UsageError
from cake.ops.delta_rule import FEW_TOKENS, Call, D, Form

Result = tuple[Tensor, Tensor | None]

# They choose how fla computes, and not what.
_HINTS = ("chunk_size", "cu_seqlens_cpu", "disable_recompute", "safe_gate")
_UNSUPPORTED = (
    "allow_neg_eigval",
    "cp_context",
    "gk",
    "gv",
    "head_first",
    "return_intermediate_states",
)


class _Request:
    """Takes what all the functions below have, and then their other options until none is left."""

    def __init__(
        self,
        rule: str,
        tokens: tuple[Tensor, ...],
        inputs: tuple[bool, bool, float | None],
        states: tuple[Tensor | None, bool, bool, Tensor | None],
        /,
        **left: Any,
    ) -> None:
        self.left = left
        normalize, sigmoid, scale = inputs
        self.initial, self.keeps_final, value_first, self.cu_seqlens = states
        for name in _UNSUPPORTED:
            if (value := left.pop(name, None)) is not None and value is not False:
                raise UsageError(f"the option `{name}` is not supported")
        fused = left.pop("use_gate_in_kernel", False)
        A_log, dt_bias = left.pop("A_log", None), left.pop("dt_bias", None)
        lower_bound = left.pop("lower_bound") if rule == "kda" else None
        if fused and A_log is None:
            raise UsageError("`use_gate_in_kernel` needs `A_log`")
        if fused and left.get("safe_gate") and lower_bound is None:
            raise UsageError("`safe_gate` with `use_gate_in_kernel` needs `lower_bound`")
        form = Form(A_log if fused else None, dt_bias, lower_bound, scale, normalize, sigmoid)
        self.call = Call(rule, tokens, form)
        self.value_first = left.pop("transpose_state_layout", False) or value_first

    def _finish(self) -> None:
        if unknown := [name for name in self.left if name not in _HINTS]:
            raise UsageError(f"the option `{unknown[0]}` is not supported")

    def _turned(self, state: Tensor | None) -> Tensor | None:
        return state if state is None or self.value_first else state.mT

    def run(self, out: Tensor | None = None) -> Result:
        self._finish()
        call, o = self.call, self.call.output(out)
        N = call.sequences(self.cu_seqlens)
        call.check_states(N, self.initial, None)
        initial = None if self.initial is None else self.initial.float()
        few = self.cu_seqlens is None and 0 < call.T <= FEW_TOKENS and N > 0
        final = None
        if self.keeps_final or (few and initial is not None):
            final = o.new_empty((N, call.H, D, D), dtype=torch.float32)
        if few and initial is not None:
            call.step(o, initial, final, key_major=not self.value_first)
            return o, final if self.keeps_final else None
        call.prefill(o, self._turned(initial), final, self.cu_seqlens)
        final = self._turned(final)
        return o, None if final is None else final.contiguous()

    def run_in_place(self, out: Tensor | None, slots: Tensor | None, accepted: Any) -> Result:
        pool = self.initial
        if pool is None:
            raise UsageError("`inplace_final_state` needs `initial_state`")
        if slots is None:
            self.keeps_final = True
            o, final = self.run(out)
            return o, pool.copy_(final)
        self._finish()
        if self.cu_seqlens is not None:
            raise UsageError("`ssm_state_indices` needs inputs of [B, T, ...], not `cu_seqlens`")
        if not self.value_first:
            raise UsageError("`ssm_state_indices` needs `state_v_first=True`")
        self.call.decode(o := self.call.output(out), pool, slots, accepted)
        return o, pool


def chunk_kda(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    scale: float | None = None,
    initial_state: Tensor | None = None,
    output_final_state: bool = False,
    use_qk_l2norm_in_kernel: bool = False,
    use_gate_in_kernel: bool = False,
    use_beta_sigmoid_in_kernel: bool = False,
    allow_neg_eigval: bool = False,
    safe_gate: bool = False,
    lower_bound: float | None = None,
    disable_recompute: bool = False,
    return_intermediate_states: bool = False,
    state_v_first: bool = False,
    cu_seqlens: Tensor | None = None,
    cu_seqlens_cpu: Tensor | None = None,
    cp_context: object = None,
    **kwargs: Any,
) -> Result:
    """Kimi Delta Attention: the outputs, and if asked for, the final states in fp32."""
    return _Request(
        "kda",
        (q, k, v, g, beta),
        (use_qk_l2norm_in_kernel, use_beta_sigmoid_in_kernel, scale),
        (initial_state, output_final_state, state_v_first, cu_seqlens),
        use_gate_in_kernel=use_gate_in_kernel,
        allow_neg_eigval=allow_neg_eigval,
        safe_gate=safe_gate,
        lower_bound=lower_bound,
        return_intermediate_states=return_intermediate_states,
        cp_context=cp_context,
        **kwargs,
    ).run()


def fused_recurrent_kda(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    A_log: Tensor | None = None,
    dt_bias: Tensor | None = None,
    scale: float | None = None,
    initial_state: Tensor | None = None,
    output_final_state: bool = False,
    use_qk_l2norm_in_kernel: bool = False,
    use_gate_in_kernel: bool = False,
    use_beta_sigmoid_in_kernel: bool = False,
    allow_neg_eigval: bool = False,
    lower_bound: float | None = None,
    state_v_first: bool = False,
    cu_seqlens: Tensor | None = None,
    **kwargs: Any,
) -> Result:
    """The same as `chunk_kda`: both choose their kernel by the number of tokens."""
    return _Request(
        "kda",
        (q, k, v, g, beta),
        (use_qk_l2norm_in_kernel, use_beta_sigmoid_in_kernel, scale),
        (initial_state, output_final_state, state_v_first, cu_seqlens),
        use_gate_in_kernel=use_gate_in_kernel,
        allow_neg_eigval=allow_neg_eigval,
        A_log=A_log,
        dt_bias=dt_bias,
        lower_bound=lower_bound,
        **kwargs,
    ).run()


def fused_recurrent_kda_fwd(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    A_log: Tensor | None = None,
    dt_bias: Tensor | None = None,
    initial_state: Tensor | None = None,
    scale: float | None = None,
    output_final_state: bool = False,
    inplace_final_state: bool = True,
    state_v_first: bool = False,
    cu_seqlens: Tensor | None = None,
    ssm_state_indices: Tensor | None = None,
    num_accepted_tokens: Tensor | None = None,
    use_qk_l2norm_in_kernel: bool = False,
    use_gate_in_kernel: bool = False,
    use_beta_sigmoid_in_kernel: bool = False,
    allow_neg_eigval: bool = False,
    lower_bound: float | None = None,
    out: Tensor | None = None,
    **kwargs: Any,
) -> Result:
    """`fused_recurrent_kda` in place; with `ssm_state_indices`, over a pool as in `kda_decode`."""
    request = _Request(
        "kda",
        (q, k, v, g, beta),
        (use_qk_l2norm_in_kernel, use_beta_sigmoid_in_kernel, scale),
        (initial_state, output_final_state, state_v_first, cu_seqlens),
        use_gate_in_kernel=use_gate_in_kernel,
        allow_neg_eigval=allow_neg_eigval,
        A_log=A_log,
        dt_bias=dt_bias,
        lower_bound=lower_bound,
        **kwargs,
    )
    if ssm_state_indices is None and num_accepted_tokens is not None:
        raise UsageError("`num_accepted_tokens` needs `ssm_state_indices`")
    if inplace_final_state:
        return request.run_in_place(out, ssm_state_indices, num_accepted_tokens)
    if ssm_state_indices is not None:
        raise UsageError("`ssm_state_indices` needs `inplace_final_state=True`")
    return request.run(out)


def chunk_gated_delta_rule(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    scale: float | None = None,
    initial_state: Tensor | None = None,
    output_final_state: bool = False,
    use_qk_l2norm_in_kernel: bool = False,
    use_beta_sigmoid_in_kernel: bool = False,
    allow_neg_eigval: bool = False,
    state_v_first: bool = False,
    cu_seqlens: Tensor | None = None,
    cu_seqlens_cpu: Tensor | None = None,
    cp_context: object = None,
    **kwargs: Any,
) -> Result:
    """Gated DeltaNet: the outputs, and if asked for, the final states in fp32."""
    return _Request(
        "gdn",
        (q, k, v, g, beta),
        (use_qk_l2norm_in_kernel, use_beta_sigmoid_in_kernel, scale),
        (initial_state, output_final_state, state_v_first, cu_seqlens),
        allow_neg_eigval=allow_neg_eigval,
        cp_context=cp_context,
        **kwargs,
    ).run()


def fused_recurrent_gated_delta_rule(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor | None = None,
    gk: Tensor | None = None,
    gv: Tensor | None = None,
    beta: Tensor | None = None,
    scale: float | None = None,
    initial_state: Tensor | None = None,
    output_final_state: bool = False,
    use_qk_l2norm_in_kernel: bool = False,
    use_gate_in_kernel: bool = False,
    A_log: Tensor | None = None,
    dt_bias: Tensor | None = None,
    use_beta_sigmoid_in_kernel: bool = False,
    allow_neg_eigval: bool = False,
    state_v_first: bool = False,
    cu_seqlens: Tensor | None = None,
    **kwargs: Any,
) -> Result:
    """As `chunk_gated_delta_rule`. Without `g` nothing decays, and `beta` defaults to 1."""
    if g is None and not use_gate_in_kernel:
        g = v.new_zeros(v.shape[:-1])
    if beta is None:
        beta = v.new_ones(v.shape[:-1])
    return _Request(
        "gdn",
        (q, k, v, g, beta),
        (use_qk_l2norm_in_kernel, use_beta_sigmoid_in_kernel, scale),
        (initial_state, output_final_state, state_v_first, cu_seqlens),
        use_gate_in_kernel=use_gate_in_kernel,
        allow_neg_eigval=allow_neg_eigval,
        A_log=A_log,
        dt_bias=dt_bias,
        gk=gk,
        gv=gv,
        **kwargs,
    ).run()
