"""Checks the inputs of the gated delta rule, and hands them to the kernel that suits them."""

import math
from dataclasses import dataclass
from typing import Any

import torch

from cake.errors import UsageError
from cake.ops.delta_launches import delta_rule_decode, delta_rule_prefill, delta_rule_step
from cake.ops.kernels import element_type, expect_shape

D = 128
# The most tokens of a sequence that the recurrent kernels take.
FEW_TOKENS = 8


@dataclass(frozen=True)
class Form:
    """What the kernel does to its inputs first. Without `A_log`, `g` holds log-decays."""

    A_log: torch.Tensor | None
    dt_bias: torch.Tensor | None
    lower_bound: float | None
    scale: float | None
    normalize: bool
    sigmoid: bool


class Call:
    """Tokens of shape [B, T, heads, ...]. `rule` is "kda" or "gdn"."""

    def __init__(self, rule: str, tokens: tuple[torch.Tensor, ...], form: Form) -> None:
        q, k, v, g, beta = tokens
        for name, tensor in (("q", q), ("k", k), ("v", v)):
            element_type(name, tensor, "bf16")
            if tensor.ndim != 4 or tensor.shape[-1] != D:
                found = list(tensor.shape)
                raise UsageError(f"`{name}` needs shape [B, T, heads, {D}], but has {found}")
        B, T, H, _ = v.shape
        self.B: int = B
        self.T, self.H = T, H
        self.G = q.shape[2]
        if self.G == 0 or H % self.G:
            raise UsageError(f"needs value heads in multiples of its {self.G} key heads, not {H}")
        channels = (D,) if rule == "kda" else ()
        element_type("beta", beta, "bf16", "f32")
        element_type("g", g, "bf16", "f32")
        gate = _gate(form)
        expect_shape("q", q, B, T, self.G, D)
        expect_shape("k", k, B, T, self.G, D)
        expect_shape("g", g, B, T, H, *channels)
        expect_shape("beta", beta, B, T, H)
        self.rule, self.v = rule, v
        A_log = self._weights("A_log", form.A_log, form, H)
        dt_bias = self._weights("dt_bias", form.dt_bias, form, H, *channels)
        self.tokens = [q, k, v, g, beta.to(torch.bfloat16), A_log, dt_bias]
        scale = D**-0.5 if form.scale is None else form.scale
        numbers = float(scale), float(form.lower_bound or 0)
        self.options = (*numbers, gate, bool(form.sigmoid), bool(form.normalize))

    def _weights(self, name: str, given: Any, form: Form, *shape: int) -> torch.Tensor:
        if form.A_log is None:
            return self.v.new_empty(shape, dtype=torch.float32)
        if given is None:
            return self.v.new_zeros(shape, dtype=torch.float32)
        if given.numel() != math.prod(shape):
            raise UsageError(f"`{name}` needs {list(shape)} elements, but has {list(given.shape)}")
        return given.float().reshape(shape)

    def output(self, out: torch.Tensor | None) -> torch.Tensor:
        if out is None:
            return self.v.new_empty(self.v.shape)
        element_type("out", out, "bf16")
        expect_shape("out", out, *self.v.shape)
        if not out.is_contiguous():
            raise UsageError(f"`out` needs to be contiguous, but has strides {out.stride()}")
        return out

    def sequences(self, cu_seqlens: torch.Tensor | None) -> int:
        if cu_seqlens is None:
            return self.B
        element_type("cu_seqlens", cu_seqlens, "i32", "i64")
        if cu_seqlens.ndim != 1 or len(cu_seqlens) < 2:
            raise UsageError(f"`cu_seqlens` needs shape [N + 1], but has {list(cu_seqlens.shape)}")
        if self.B != 1:
            raise UsageError(f"packed sequences need a batch of 1, but got {self.B}")
        return len(cu_seqlens) - 1

    def check_states(self, N: int, initial: Any, final: Any) -> str:
        """Returns their one element type."""
        types = set()
        for name, state in (("initial_state", initial), ("final_state", final)):
            if state is not None:
                types.add(element_type(name, state, "f32", "bf16"))
                expect_shape(name, state, N, self.H, D, D)
        if len(types) > 1:
            raise UsageError("`initial_state` and `final_state` need the same type")
        return types.pop() if types else "f32"

    def prefill(
        self,
        o: torch.Tensor,
        initial: torch.Tensor | None,
        final: torch.Tensor | None,
        cu_seqlens: torch.Tensor | None,
    ) -> None:
        """Any number of tokens. The states are stored value by key, and may be one tensor."""
        state = self.check_states(self.sequences(cu_seqlens), initial, final)
        if self.B * self.T == 0:
            if final is not None:
                final.copy_(final.new_zeros(()) if initial is None else initial)
            return
        if cu_seqlens is None:
            end = self.B * self.T + 1
            cu_seqlens = torch.arange(0, end, self.T, dtype=torch.int32, device=o.device)
        q, k, *others = self.tokens
        if self.G != self.H:
            q, k = (x.repeat_interleave(self.H // self.G, 2) for x in (q, k))
        dtype = torch.float32 if state == "f32" else torch.bfloat16
        initial, final = (
            o.new_empty((0, self.H, D, D), dtype=dtype) if x is None else x
            for x in (initial, final)
        )
        delta_rule_prefill(self.rule, [q, k, *others], cu_seqlens, initial, o, final, *self.options)

    def step(
        self, o: torch.Tensor, initial: torch.Tensor, final: torch.Tensor, key_major: bool
    ) -> None:
        """A few tokens, from one state for each sequence to another."""
        self.check_states(self.B, initial, final)
        delta_rule_step(self.tokens, initial, o, final, key_major, *self.options)

    def decode(
        self, o: torch.Tensor, pool: torch.Tensor, slots: torch.Tensor, accepted: Any
    ) -> None:
        """A few tokens, over a pool of states that are stored value by key."""
        element_type("pool", pool, "f32", "bf16")
        element_type("slots", slots, "i32", "i64")
        slots = slots[:, None] if slots.ndim == 1 else slots
        expect_shape("slots", slots, self.B, self.T)
        if not 1 <= self.T <= FEW_TOKENS:
            raise UsageError(f"needs 1 to {FEW_TOKENS} tokens of each sequence, but got {self.T}")
        if accepted is None:
            # With one token there is no choice, and the kernel does not read it.
            accepted = slots[:, 0] if self.T == 1 else slots.new_ones(self.B)
        element_type("accepted", accepted, "i32", "i64")
        if self.B:
            slots, accepted = slots.int(), accepted.int()
            delta_rule_decode(self.rule, self.tokens, slots, accepted, pool, o, *self.options)


def _gate(form: Form) -> str:
    if form.A_log is None:
        return "given"
    if form.lower_bound is None:
        return "softplus"
    if not -math.inf < form.lower_bound <= 0:
        raise UsageError(f"`lower_bound` needs to be finite and at most 0, not {form.lower_bound}")
    return "bounded"
