"""The corpus's kernels as functions on PyTorch tensors, with the arguments of other libraries'.

A call compiles its kernel the first time that it meets a combination of options. It never waits for
the GPU and allocates only through PyTorch, so a CUDA graph can capture it. There are no gradients.
"""

from cake.ops import flash_kda
from cake.ops.fla import (
    chunk_gated_delta_rule,
    chunk_kda,
    fused_recurrent_gated_delta_rule,
    fused_recurrent_kda,
    fused_recurrent_kda_fwd,
)
from cake.ops.kernels import simulated
from cake.ops.pooled import gdn_decode, kda_decode

__all__ = [
    "chunk_gated_delta_rule",
    "chunk_kda",
    "flash_kda",
    "fused_recurrent_gated_delta_rule",
    "fused_recurrent_kda",
    "fused_recurrent_kda_fwd",
    "gdn_decode",
    "kda_decode",
    "simulated",
]
